"""A study's usable rows in the plain layout, with the counts and notices from reading them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from trainables.data.answers import DIRECTION, Mask, Query
from trainables.data.readers.layouts import Question
from trainables.errors import MOST_SHOWN, counted, listing

#: What a skipped row is called in a sentence, by its key in `Rows.skipped` and in run folders.
_SKIPPED_NOUNS = {
    "blank": "incomplete row",
    "attention_check": "attention check",
    "tie": "tie",
    "stray": "invalid row",
    "preview": "survey preview answer",
    "rejected": "rejected answer",
}


@dataclass(frozen=True, eq=False)
class Rows:
    """The usable answers, in the order in which they were read.

    `table` has the plain layout, and `extra` holds the further columns that were kept. Whatever
    workers were `asked`, the answer in `table` is the more alike option, or the odd one. Ids are
    text.
    """

    query: Query
    table: pd.DataFrame
    extra: pd.DataFrame
    skipped: dict[str, int] = field(default_factory=dict)
    filtered: int = 0
    excluded: dict[str, str] = field(default_factory=dict)  # The reason for each excluded worker.
    layout: str | None = None  # This and the next three fields describe the input to the user.
    example: str | None = None
    timing: str | None = None
    notes: list[str] = field(default_factory=list)
    conduct: pd.DataFrame | None = None  # A row for every worker, also for those left out.
    chain_split: list[str] | str | None = None  # The split that keeps any chains together.
    used: Mask | None = None  # Marks these rows among all rows read, if each gave one answer.
    integer_ids: Sequence[str] = ()  # "object" or "worker", if a data frame had those as numbers.
    asked: Question = "more_alike"
    questions: int | None = None  # The number of questions, if each gave several answers.
    strays: Sequence[str] = ()  # The location and the fault of each skipped invalid row.
    reversal: str | None = None  # A warning, if the file shows that the answers are reversed.
    direction: str | None = None  # What the column DIRECTION should say of these answers.
    is_direction_given: bool = False  # Whether the user has said what workers were asked.
    warnings: Sequence[str] = ()  # Other signs that the file is misread.


def with_direction(rows: Rows) -> pd.DataFrame:
    """Return the table with a column that keeps a later `data.question` from reversing it again."""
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
    counts = [f"Skipped {describe_skipped(rows.skipped)}."] if rows.skipped else []
    return counts + [f"Skipped as invalid: {fault}" for fault in rows.strays[:MOST_SHOWN]]


def describe_skipped(skipped: Mapping[str, int]) -> str:
    """Put the counts of skipped rows in words, as in `2,234 attention checks and 5 ties`."""
    counts = [counted(count, _SKIPPED_NOUNS.get(key, key)) for key, count in skipped.items()]
    return " and ".join(filter(None, [", ".join(counts[:-1]), *counts[-1:]]))
