"""A column of times as numbers."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from trainables.data.answers import Floats, Indices
from trainables.data.readers.ids import MISSING
from trainables.data.readers.layouts import Unit
from trainables.data.readers.tables.column import Cells, Column, is_plain

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True, eq=False)
class Times:
    """A time per row, or NaN. `unread` has the cells that are no number, and is otherwise blank."""

    column: str
    values: Floats
    unread: Column
    unit: Unit | None

    def take(self, rows: Indices) -> "Times":
        return replace(self, values=self.values[rows], unread=self.unread.take(rows))


def numbers(cells: Cells | Column) -> tuple[Floats, Column]:
    """The times, and the cells that cannot be read. Salmon's -1 is no time."""
    unread = Column.filled("", len(cells))
    try:
        if isinstance(cells, Column) or not is_plain(cells.type):
            raise pa.ArrowInvalid
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        column = cells if isinstance(cells, Column) else Column.of(cells)
        # 1,234 may be a thousand. Beside 1,23 and no point, it is not.
        if not any("." in cell for cell in column.values) and any(
            re.fullmatch(r"\d+,(\d{1,2}|\d{4,})", cell) for cell in column.values
        ):
            column = column.mapped(lambda cell: cell.replace(",", "."))
        values = column.each(lambda cell: float(cell) if _NUMBER.fullmatch(cell) else np.nan, float)
        unread = column.mapped(
            lambda cell: "" if _NUMBER.fullmatch(cell) or cell.casefold() in MISSING else cell
        )
    return np.where(np.isfinite(values) & (values >= 0), values, np.nan), unread
