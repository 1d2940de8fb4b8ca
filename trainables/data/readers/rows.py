"""A study's usable rows in the plain layout, with all that was counted and noticed in reading."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from trainables.data.answers import DIRECTION, Mask, Query
from trainables.data.readers.layouts import Question
from trainables.errors import MOST_SHOWN, counted, listing


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable answers in the order read. `table` has the plain layout, and `extra` the columns kept.

    Whatever workers were `asked`, the answer in `table` is the more alike option, or the odd one.
    Ids are text.
    """

    query: Query
    table: pd.DataFrame
    extra: pd.DataFrame
    skipped: dict[str, int] = field(default_factory=dict)
    filtered: int = 0
    excluded: dict[str, str] = field(default_factory=dict)  # The reason, by worker left out.
    layout: str | None = None  # This and the next three tell a person what was read.
    example: str | None = None
    timing: str | None = None
    notes: list[str] = field(default_factory=list)
    conduct: pd.DataFrame | None = None  # A row for every worker, also for those left out.
    chain_split: list[str] | str | None = None  # The split that keeps any chains together.
    used: Mask | None = None  # These rows among all that were read, if each gave one answer.
    integer_ids: Sequence[str] = ()  # "object" or "worker", if a data frame had those as numbers.
    asked: Question = "more_alike"
    questions: int | None = None  # How many were answered, if each gave several answers.
    strays: Sequence[str] = ()  # Where the skipped invalid rows are, and what is wrong.
    reversal: str | None = None  # A warning, if the file shows that the answers are reversed.
    direction: str | None = None  # What the column DIRECTION should say of these answers.
    is_direction_given: bool = False  # Whether the user has said what workers were asked.
    warnings: Sequence[str] = ()  # Other signs that the file is misread.


def with_direction(rows: Rows) -> pd.DataFrame:
    """Return the table with a column that keeps a later `data.question` from turning it again."""
    return rows.table.assign(**{DIRECTION: rows.direction}) if rows.direction else rows.table


def notices_on(rows: Rows) -> list[str]:
    """List what the user should know about how their answers were read."""
    found = list(rows.notes)
    if rows.filtered:
        found.append(f"data.where left out {counted(rows.filtered, 'row')}.")
    found += notices_on_skipped(rows)
    if rows.excluded:
        reasons = Counter(rows.excluded.values())
        found.append(
            f"Left out {counted(len(rows.excluded), 'worker')} "
            f"({'; '.join(f'{count:,} {reason}' for reason, count in reasons.items())}): "
            f"{listing(rows.excluded)}."
        )
    return found


def notices_on_skipped(rows: Rows) -> list[str]:
    """Count the rows that were skipped, and name the first few invalid ones."""
    counts = [f"Rows skipped: {describe_skipped(rows.skipped)}."] if rows.skipped else []
    return counts + [f"Skipped as invalid: {fault}" for fault in rows.strays[:MOST_SHOWN]]


def describe_skipped(skipped: Mapping[str, int]) -> str:
    """Put the counts of skipped rows in words, as in `5 blank, 519 attention check`."""
    return listing(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())
