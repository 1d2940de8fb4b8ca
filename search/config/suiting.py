"""Which variants of a search space suit a study, and why the others do not."""

from collections.abc import Mapping, Sequence

from search.config.domains import Choices
from search.config.space import Space, Variant, family_of
from search.config.spec import SearchSpec, SplitSpec
from trainables.contract import Size
from trainables.data.dataset import Dataset
from trainables.errors import listing

# The methods section quotes each reason up to " (", so keys and remedies go in the parenthesis.
_NO_WORKERS = "The answers have no worker column (name one in data.columns.worker)"
_NO_FEATURES = "No features of the objects were given (add them with --features or data.features)"
_BY_OBJECT = "A split by object scores only models that can embed new objects"
#: The error message if one of these reasons alone rules out every variant.
_NONE_LEFT = {
    _NO_WORKERS: "every variant of the search space models workers, and the answers have no worker "
    "column. Name it in data.columns.worker, or add variants that do not model workers.",
    _NO_FEATURES: "every variant of the search space needs features, and there are none. Pass a "
    "file with --features or data.features, or add variants that need no features.",
}


def without_workers(space: Space) -> tuple[Space, list[str]]:
    """Reset each hyperparameter that `needs_workers` to its default, with a notice for each."""
    notes = []
    narrowed = {name: dict(domains) for name, domains in space.items()}
    for name, domains in narrowed.items():
        for setting in (own for own in family_of(name, domains).settings if own.needs_workers):
            if domains[setting.name] != (default := Choices((setting.default,))):
                domains[setting.name] = default
                notes.append(f"{_NO_WORKERS}, so space.{name}.{setting.name} is {setting.default}.")
    return narrowed, notes


def unsuited(
    variants: Sequence[Variant],
    dataset: Dataset,
    split: SplitSpec,
    search: SearchSpec,
) -> dict[Variant, str]:
    """Return the variants to leave out, each with a clause that gives the reason."""
    answers, found = dataset.answers, {}
    for variant in variants:
        family, switches = variant.family, variant.switches
        slow = family.cost(switches, Size.of(answers)).slow_part
        if family.describe(switches).models_workers and not answers.workers:
            found[variant] = _NO_WORKERS
        elif variant.reads_features and not dataset.features:
            found[variant] = _NO_FEATURES
        elif slow and search.skip_slow:
            remedy = "set search.skip_slow: false to allow it"
            found[variant] = f"Fitting {slow} would take too long ({remedy})"
    rest = [variant for variant in variants if variant not in found]
    if split.by == "object" and any(variant.all_embed_new for variant in rest):
        found |= {variant: _BY_OBJECT for variant in rest if not variant.any_embeds_new}
    return found


def notices_on_left_out(left_out: Mapping[Variant, str]) -> list[str]:
    return [
        f"{reason}, so these variants are left out: "
        f"{listing(variant.name for variant, own in left_out.items() if own == reason)}."
        for reason in dict.fromkeys(left_out.values())
    ]


def none_left(left_out: Mapping[Variant, str]) -> str:
    """Return the error message for a search space in which no variant suits the study."""
    first, *others = dict.fromkeys(left_out.values())
    if not others and first in _NONE_LEFT:
        return _NONE_LEFT[first]
    said = "no variant of the search space suits this study."
    return " ".join([said, *notices_on_left_out(left_out)])


def input_faults(variants: Sequence[Variant], dataset: Dataset, split: SplitSpec) -> list[str]:
    """Return error messages for variants that lack images, or that the split cannot score."""
    faults = []
    readers = [variant.name for variant in variants if variant.reads_images]
    if readers and not dataset.images:
        faults.append(
            f"these variants read images, and there are none: {listing(readers)}. Pass a folder "
            "with --images or data.images, or choose an encoder that needs none, such as table."
        )
    others = [variant.name for variant in variants if not variant.all_embed_new]
    if others and split.by == "object":
        faults.append(
            'split.by is "object", which scores objects that training never saw. Without features '
            f"or an image encoder these variants cannot embed them: {listing(others)}. Split by "
            "triplet, or use the search space auto with --features or data.features."
        )
    return faults
