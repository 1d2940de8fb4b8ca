"""How many dimensions the answers need: the best validation loss at each number in use.

A search spends its trials where the loss is lowest, and so tries few dimensions badly. The winner's
configuration is therefore also fitted with less and less room.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from search.ranking.comparisons import validation_difference
from search.ranking.records import Record
from trainables.data.answers import Answers, Floats
from trainables.data.splits import Split
from trainables.registry import FAMILIES
from trainables.stats.metrics import log_loss

_LADDER = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256, 512)
_DIFFERENCE = ("diff_best", "diff_best_low", "diff_best_high")
COLUMNS = (
    {"dim": "int64"}
    | dict.fromkeys(["val_log_loss", *_DIFFERENCE], "float64")
    | {"tie": "boolean", "variant": "string", "trial": "Int64"}
)


@dataclass(frozen=True, eq=False)
class Validated:
    """A configuration's log-probabilities, fold after fold, and the dimensions that it used."""

    record: Record
    dimensions: int
    log_probabilities: Floats


def best_at_each(records: Iterable[Record]) -> list[Record]:
    """Return the complete trial with the lowest log loss for each number of dimensions in use."""
    best: dict[int, Record] = {}
    for each in sorted(
        records, key=lambda one: (one.outcome.val_log_loss or 0, one.proposal.trial)
    ):
        if each.outcome.state == "complete" and each.outcome.dimensions is not None:
            best.setdefault(each.outcome.dimensions, each)
    return list(best.values())


def narrower(winner: Record) -> list[Record]:
    """Return the winner with room for fewer dimensions, under numbers that no trial has."""
    proposal, found = winner.proposal, []
    for room in (each for each in _LADDER if each < (winner.outcome.dimensions or 0)):
        if configuration := FAMILIES[proposal.family].within(proposal.configuration, room):
            number = -(1000 * proposal.trial + room)
            found.append(
                replace(
                    winner, proposal=replace(proposal, trial=number, configuration=configuration)
                )
            )
    return found


def compare(
    fits: Sequence[Validated], answers: Answers, split: Split, unit: str
) -> list[dict[str, Any]]:
    """Return a row for each number of dimensions, with its paired difference from the best."""
    best: dict[int, Validated] = {}
    for each in sorted(fits, key=lambda one: log_loss(one.log_probabilities)):
        best.setdefault(each.dimensions, each)
    difference, found = validation_difference(answers, split, unit), []
    for count, each in sorted(best.items()):
        proposal, lowest = each.record.proposal, next(iter(best.values())).log_probabilities
        between = difference(each.log_probabilities, lowest)
        ends = (None if np.isnan(value) else value for value in vars(between).values())
        found.append(
            {"dim": count, "val_log_loss": log_loss(each.log_probabilities)}
            | dict(zip(_DIFFERENCE, ends, strict=True))
            | {"tie": between.holds_zero, "variant": proposal.variant}
            | {"trial": proposal.trial if proposal.trial >= 0 else None}
        )
    return found


def by_dimensions(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(COLUMNS)
