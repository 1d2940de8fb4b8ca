"""The split of a plan: as the search space gives it, or as the study's design requires."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from search.config.spec import OwnRows, SplitSpec
from trainables.data.answers import Mask
from trainables.data.dataset import Dataset
from trainables.data.readers.ids import matches
from trainables.data.readers.layouts import CHAIN
from trainables.data.splits import TEST, Split, make_split
from trainables.data.text_columns import distinct
from trainables.errors import InputError, counted, listing

#: A split cannot score a study if more than this share of the scored answers show an unseen object.
MOST_UNSEEN = 0.5
CHAINS = (
    "The questions come in chains: each question repeats the pair that was just chosen, which "
    "reveals the previous answer."
)
_DISJOINT = "Most objects are in so few triplets that a split by triplet could not score them."


def split_of(dataset: Dataset, spec: SplitSpec, seed: int) -> Split:
    """Return the split that a resolved `split` block describes."""
    if spec.by == "auto":
        raise ValueError("split.by has not been resolved")
    return make_split(dataset, spec.by, test_of(dataset, spec), spec.folds, seed)


def test_of(dataset: Dataset, spec: SplitSpec) -> float | Mask:
    """Return the share of the test split, or a mask of the user's own test rows."""
    return _own_rows(dataset, spec.test) if isinstance(spec.test, OwnRows) else spec.test


def on_adaptive(dataset: Dataset, split: Split) -> list[str]:
    """Return a notice on how the split treats answers to adaptive questions, if there are any."""
    if not (adaptive := int(dataset.adaptive.sum())):
        return []
    harder = "to adaptive questions, which are harder than average"
    if split.unscored is None:
        return [
            f"{counted(adaptive, 'answer')} of {len(split.fold):,} are {harder}. There are too few "
            "other answers, so these are scored too, and the scores understate the models."
        ]
    withheld = int((split.unscored & (split.fold == TEST)).sum())
    but = f" Only the saved model uses the {withheld:,} that could reveal a test answer."
    return [
        f"{counted(int(split.unscored.sum()), 'answer')} are {harder}. They train the models, and "
        f"are kept out of the test split and the validation scores.{but if withheld else ''}"
    ]


def resolved(
    dataset: Dataset, spec: SplitSpec, seed: int, embeds_unseen: bool
) -> tuple[SplitSpec, list[str]]:
    """Resolve `by: auto`, and return the new keys with a notice unless the result is `triplet`.

    The result is the first split that can score the study, or else the first that can be made.
    `embeds_unseen` means that all models can score objects that are absent from training.
    """
    if spec.by != "auto":
        return spec, []
    possible = []
    for candidate in _candidates(dataset, spec):
        with suppress(InputError):
            split = split_of(dataset, candidate, seed)
            possible.append(candidate)
            if embeds_unseen or split.unseen_share(dataset.answers) <= MOST_UNSEEN:
                possible = [candidate]
                break
    chosen = next(iter(possible), next(_candidates(dataset, spec)))
    if chosen.by == "triplet":
        return chosen, []
    unit = chosen.by if isinstance(chosen.by, str) else f"[{listing(chosen.by)}]"
    hold_out = ", with a single hold-out" if chosen.folds != spec.folds else ""
    cause = CHAINS if dataset.rows.chain_split else _DISJOINT
    meaning = ", which asks how well new workers are predicted" if unit == "worker" else ""
    return chosen, [f"{cause} So the split is by {unit}{hold_out}{meaning}."]


def _candidates(dataset: Dataset, spec: SplitSpec) -> Iterator[SplitSpec]:
    chains = dataset.rows.chain_split
    units = [chains] if chains else ["triplet", "worker"]
    units += [[CHAIN]] if chains == "worker" else []
    counts = [spec.folds] if "folds" in spec.model_fields_set else [spec.folds, 1]
    for by in units:
        for folds in counts if by == "worker" and not chains else counts[:1]:
            yield spec.model_copy(update={"by": by, "folds": folds})


def _own_rows(dataset: Dataset, rows: OwnRows) -> Mask:
    column = pd.Categorical(dataset.rows.extra[rows.column])
    faults = [
        f'split.test.values has "{value}", which no usable row has in column "{rows.column}". '
        f"The column holds: {listing(distinct(column))}."
        for value in rows.values
        if not matches(column, [value]).any()
    ]
    if faults:
        raise InputError(*faults)
    return matches(column, rows.values)
