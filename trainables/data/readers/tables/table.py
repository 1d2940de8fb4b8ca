"""The data frame that every format is read into, and how its header is found in the first rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import mode
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.cells import as_text, text_column
from trainables.data.text_columns import TextColumn
from trainables.errors import InputError

#: Says whether a row is the header that is looked for. None stands for a file without a header.
HeaderTest = Callable[[Sequence[str]], bool] | None

#: A header is looked for in this many rows that are not empty.
TOP = 100


@dataclass(frozen=True, eq=False)
class SourceTable:
    """The rows of a file that are not empty, as a data frame with the file's own types.

    Without a header, the columns are called 1, 2, ... Messages locate a row by the `unit` and its
    label in the index, as in `line 214`.
    """

    source: str
    frame: pd.DataFrame
    unit: str = "row"
    rows_above: int = 0  # Titles and other rows before the header.
    notices: Sequence[str] = ()
    faults: Sequence[str] = ()  # Why the rest of the file could not be read.
    malformed: Sequence[str] = ()  # A fault for each row with too many or too few cells.
    other_parts: Sequence["NoHeaderError"] = ()  # The file's other sheets or lists.
    is_in_memory: bool = False  # Whether a program passed it as a data frame or an array.
    _columns: dict[int, TextColumn] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        limits.refuse_above(limits.ROWS, self.rows, self.source, "rows")
        limits.refuse_above(limits.COLUMNS, len(self.header), self.source, "columns")

    @cached_property
    def header(self) -> list[str]:
        return self.frame.columns.tolist()

    @property
    def rows(self) -> int:
        return len(self.frame)

    def column(self, position: int) -> TextColumn:
        """Return a column as text. Only the columns that are needed are ever converted."""
        if position not in self._columns:
            with refusing_damage(self.source, f'column "{self.header[position]}"'):
                self._columns[position] = text_column(self.frame.iloc[:, position])
        return self._columns[position]

    def cells(self, position: int) -> list[str]:
        return list(np.asarray(self.column(position)))

    def place(self, row: int) -> str:
        return f"{self.unit} {self.frame.index[[row]].tolist()[0]}".lstrip()

    def take(self, rows: slice | NDArray[np.int64]) -> Self:
        return replace(self, frame=self.frame.iloc[rows])

    def head(self, rows: int = TOP) -> "SourceTable":
        """Return the first rows as a sample, without the notices and faults of the whole file."""
        return SourceTable(self.source, self.frame.head(rows), self.unit)


class NoHeaderError(InputError):
    """A file appears undamaged, but lacks the expected header."""

    def __init__(
        self, source: str, header: Sequence[str], is_data: bool = False, why: str = ""
    ) -> None:
        why = why or "no header found. The file needs one, and rows below it"
        super().__init__(f"{source}: {why}.")
        self.source, self.header, self.is_data = source, header, is_data


@contextmanager
def refusing_damage(source: str, what: str, remedy: str = "Copy it again") -> Iterator[None]:
    """Turn any error in the block into an InputError, as file libraries raise many types."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{source}: damaged {what} ({cause}). {remedy}.") from None


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def labelled(frame: pd.DataFrame, header: Sequence[str], index: Any = None) -> pd.DataFrame:
    """Return a frame with the given header and row labels. By default, rows count from 1."""
    index = pd.RangeIndex(1, len(frame) + 1) if index is None else index
    return frame.set_axis(pd.Index(header, dtype=object), axis=1).set_axis(index)


def width_of(row: Sequence[str]) -> int:
    """Count the cells of a row up to the last one that is not empty."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def lacks_row_names(header: Sequence[str], top: Sequence[Sequence[str]]) -> bool:
    """Say whether a first column numbers the rows and has no name, as R's write.table has it."""
    counts_up = [row[0] for row in top] == numbered(len(top))
    is_wider = len(top) >= 3 and bool(top[0][-1]) and {*map(len, top)} == {len(header) + 1}
    return counts_up and is_wider


def no_header(source: str, top: Sequence[Sequence[str]]) -> NoHeaderError:
    """Return the error for a file without the expected header, given its `top` rows.

    The first row of the usual width is reported as the likely header.
    """
    if not top:
        return NoHeaderError(source, [])
    usual, rows = mode(map(width_of, top)), list(top)
    start = next(index for index, row in enumerate(rows) if width_of(row) >= usual)
    if start and lacks_row_names(rows[start - 1], rows[start:]):
        start -= 1
        rows[start] = ["", *rows[start]]
    first = rows[start][: width_of(rows[start])]
    below = {cell for row in rows[start + 1 :] if width_of(row) >= usual for cell in row}
    is_data = 2 * sum(is_number(cell) or cell in below for cell in first if cell) > len(first)
    return NoHeaderError(source, first, is_data)


def named_table(table: SourceTable, is_header: HeaderTest) -> SourceTable:
    """Check a table whose columns always have names, or number them if no header is expected."""
    if is_header is None:
        return replace(table, frame=table.frame.set_axis(numbered(len(table.header)), axis=1))
    if not is_header(table.header):
        raise NoHeaderError(table.source, table.header)
    return table


def grid_table(
    source: str, grid: Sequence[Sequence[Any]], is_header: HeaderTest, unit: str
) -> SourceTable:
    """Find the table in rows of typed cells. `unit` is what messages call such a row."""
    texts = ([as_text(cell) for cell in row] for row in grid)
    filled = {number: row for number, row in enumerate(texts, 1) if any(row)}
    rows, top = list(filled.values()), list(filled.values())[:TOP]
    width = max(map(width_of, rows), default=0)
    if is_header is None and rows:
        usual = mode(map(width_of, top))
        above = next(index for index, row in enumerate(top) if width_of(row) >= min(usual, 3))
        header, start = numbered(width), above
    else:
        fitting = (index for index, row in enumerate(top) if is_header and is_header(row))
        if (above := next(fitting, -1)) < 0:
            raise no_header(source, top)
        header, start = top[above][:width], above + 1
    absent = sum(max(len(header) - len(row), 0) for row in rows[start:])
    limits.refuse_above(limits.ABSENT_CELLS, absent, source, "cells missing from short rows")
    body = [(row + [""] * (len(header) - len(row)))[: len(header)] for row in rows[start:]]
    frame = pd.DataFrame(body, columns=range(len(header)), dtype=object)
    return SourceTable(source, labelled(frame, header, list(filled)[start:]), unit, above)
