"""The accuracy of the search space `auto` on objects without training answers."""

from benchmarks.bayes.things import CLIP
from benchmarks.tables import print_table
from benchmarks.unseen import DINO, images_of, one_set

#: Model selection sees only the training objects, and validates on a subset of them.
SELECTION = {"split.by": "object", "split.test": 0, "split.folds": 1, "search.diagnostics": False}


def measure() -> None:
    studies = [("things", {"features": str(CLIP)}, {"features": CLIP})]
    for name in ("shoes", "shapes"):
        studies.append((name, images_of(name) | {"features": DINO}, images_of(name)))
    print_table([one_set(*each, "auto", overrides=SELECTION) for each in studies])
