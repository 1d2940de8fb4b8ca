"""The answers that the rows of one table give."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainables.data.answers import Floats, Indices
from trainables.data.readers.tables.column import Column

#: The values of a derived answer column. A code is a place in this list.
ANSWERS = ("left", "right", "tie", "")
LEFT, RIGHT, EVEN, NO_ANSWER = range(4)


@dataclass(frozen=True, eq=False)
class Derived:
    """Each row of a table gives at least one answer here, if only a blank one to be counted."""

    rows: Indices  # (answers,): the row of the table, in ascending order
    columns: Sequence[Column]  # (answers,): the three objects, and the answer
    faults: Column | None = None  # (rows of the table,): what is wrong with a row, if anything
    guess: Floats | None = None  # (rows of the table,): a given option's chance of coming first
    expected: Column | None = None  # (rows of the table,): a check's right answer, as an id
