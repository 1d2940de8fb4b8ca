"""evaluation.csv: each leaderboard row's embedding against the objects' labels.

It is made after the selection, which never sees a label.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from search.ranking.records import Record
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Mask
from trainables.data.dataset import Dataset
from trainables.data.splits import TEST, Split
from trainables.registry import FAMILIES
from trainables.stats.categories import category_accuracy
from trainables.stats.evaluation import measures


def evaluation_table(
    dataset: Dataset,
    split: Split,
    leaders: Sequence[Record],
    models: Mapping[int, bytes],
    places_new: bool,
    seed: int,
) -> pd.DataFrame:
    """Return a row of measures for each of the `leaders`, which come in the order of their ranks.

    `models` are those that scored the test split, by trial. `places_new` says that all of them
    can embed new objects. They are then judged on objects that training never saw, if there are
    enough such objects.
    """
    answers, given = dataset.answers, np.array(dataset.labels, dtype=object)
    labelled, labels = given != "", pd.factorize(given, sort=True)[0]
    seen = answers.take(split.fold != TEST).per_object() > 0
    unseen = places_new and _enough(labels, labelled & ~seen, labelled & seen)
    scored = labelled & ~seen if unseen else labelled
    rows = []
    for rank, record in enumerate(leaders, 1):
        proposal = record.proposal
        if proposal.trial not in models:
            continue
        model = FAMILIES[proposal.family].load(models[proposal.trial])
        points = _points(model.tables(answers)["embedding"], answers)
        training = (points[labelled & seen], labels[labelled & seen]) if unseen else None
        row = {"rank": rank, "variant": proposal.variant, "trial": proposal.trial}
        row |= {"scope": "unseen" if unseen else "all", "objects": int(scored.sum())}
        row |= {"classes": len(np.unique(labels[scored]))}
        row |= measures(points[scored], labels[scored], seed, training)
        if isinstance(model, MapModel):
            # A model that embeds new objects can also compare objects of different components.
            groups = np.zeros_like(labels) if unseen else answers.groups()
            row["category_accuracy"] = category_accuracy(
                model, list(np.where(scored, given, "")), groups
            )
        rows.append(row)
    return pd.DataFrame(rows)


def _enough(labels: np.ndarray, unseen: Mask, seen: Mask) -> bool:
    """Say whether the objects that only the test split shows can be judged on their own."""
    classes = len(np.unique(labels[unseen]))
    return bool(classes > 1 and unseen.sum() >= 3 * classes and seen.any())


def _points(embedding: pd.DataFrame, answers: Answers) -> Floats:
    """Return each object's coordinates in all views, end to end."""
    views = (
        view.set_index("object").filter(regex=r"^x\d+$") for _, view in embedding.groupby("view")
    )
    return np.hstack([view.loc[list(answers.objects)].to_numpy() for view in views])
