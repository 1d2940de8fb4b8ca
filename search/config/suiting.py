"""Which variants of a space suit a study, and why the others do not."""

from collections.abc import Mapping, Sequence

from search.config.domains import Choices
from search.config.space import Space, Variant, family_of
from search.config.spec import SearchSpec, SplitSpec
from trainables.contract import Size
from trainables.data.dataset import Dataset
from trainables.errors import listing

_NO_WORKERS = "The answers have no worker column (data.columns.worker names one)"
_NO_FEATURES = "The objects have no features (data.features names some)"
_BY_OBJECT = "A split by object scores only models that can place new objects"
#: What to say if a reason is the only one, and leaves no variant.
_NONE_LEFT = {
    _NO_WORKERS: "every variant of the space models workers, and the answers have no worker "
    "column. Name it in data.columns.worker, or add variants that do without.",
    _NO_FEATURES: "every variant of the space reads features, and there are none. Pass a file with "
    "--features or data.features, or add variants that do without.",
}


def without_workers(space: Space) -> tuple[Space, list[str]]:
    """Put each hyperparameter that `needs_workers` at its default, and return notices too."""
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
    """Return the variants to leave out, each with the first half of a sentence that says why."""
    answers, found = dataset.answers, {}
    for variant in variants:
        family, switches = variant.family, variant.switches
        slow = family.cost(switches, Size.of(answers)).slow_part
        if family.describe(switches).models_workers and not answers.workers:
            found[variant] = _NO_WORKERS
        elif variant.reads_features and not dataset.features:
            found[variant] = _NO_FEATURES
        elif slow and search.skip_slow:
            found[variant] = f"Fitting {slow} takes too long (search.skip_slow: false allows it)"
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
    """Say why a space has no variant for a study."""
    first, *others = dict.fromkeys(left_out.values())
    if not others and first in _NONE_LEFT:
        return _NONE_LEFT[first]
    return " ".join(["no variant of the space suits this study.", *notices_on_left_out(left_out)])


def input_faults(variants: Sequence[Variant], dataset: Dataset, split: SplitSpec) -> list[str]:
    """Name the variants that lack their images, or that the split cannot score."""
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
            f"or an image encoder these variants cannot place them: {listing(others)}. Split by "
            "triplet, or give the space auto some features with --features or data.features."
        )
    return faults
