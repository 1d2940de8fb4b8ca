"""How long the answers took. Nothing is fitted to times, so a fault counts only in screening."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from trainables.data.answers import Floats, Indices, Mask
from trainables.data.readers.header_match import HeaderMatch
from trainables.data.readers.ids import MISSING
from trainables.data.readers.layouts import Unit
from trainables.data.readers.tables.cells import as_floats
from trainables.data.readers.tables.header import Field
from trainables.data.readers.tables.table import SourceTable
from trainables.data.text_columns import (
    TextColumn,
    concatenate,
    constant,
    distinct,
    interleave,
    map_cells,
    per_cell,
)

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
#: A median outside these seconds is taken as a sign that a column's unit is not what it seems.
_PLAUSIBLE = (0.05, 300)
_UNITS = {"s": "seconds", "ms": "milliseconds"}
_ASK = "set data.time_unit to s or ms"


@dataclass(frozen=True, eq=False)
class FileTimes:
    """A time or NaN for each row of one file. `unread` holds the cells that are not numbers."""

    values: Floats
    unread: TextColumn
    column: str | None = None
    unit: Unit | None = None

    def take(self, rows: Indices) -> "FileTimes":
        return replace(self, values=self.values[rows], unread=self.unread[rows])


@dataclass(frozen=True, eq=False)
class StudyTimes:
    """A study's times, in seconds if their unit is `known`, with words on their source or fault."""

    description: str
    values: Floats | None = None
    known: bool = False


def read_times(table: SourceTable, match: HeaderMatch, answers: TextColumn) -> FileTimes:
    """Return the time of each question. A single time for a whole row is shared by its answers."""
    fields = [field for field in match.times if field]
    if len(fields) < len(match.times):
        return FileTimes(np.broadcast_to(np.nan, len(answers)), constant("", len(answers)))
    read = {field: _numbers(table, field) for field in dict.fromkeys(fields)}
    values = np.column_stack([read[field][0] for field in fields])
    values[~np.isfinite(values) | (values < 0)] = np.nan  # Salmon writes -1 for no time.
    if len(read) < len(fields):
        values /= np.maximum((answers != "").reshape(values.shape).sum(axis=1), 1)[:, None]
    unread = interleave([read[field][1] for field in fields])
    return FileTimes(values.ravel(), unread, fields[0].name, match.unit)


def _numbers(table: SourceTable, field: Field) -> tuple[Floats, TextColumn]:
    cells = table.frame.iloc[:, field.position]
    if not field.keys and cells.dtype.kind in "iufU":
        with suppress(pa.ArrowException):  # Plain numbers are quick, however many differ.
            return as_floats(cells), constant("", table.rows)
    column = field.read(table)
    texts = distinct(column)
    # 1,234 may be a thousand. Beside 1,23 and no point, it is not.
    decimal_comma = any(re.fullmatch(r"\d+,(\d{1,2}|\d{4,})", cell) for cell in texts)
    if decimal_comma and not any("." in cell for cell in texts):
        column = map_cells(column, lambda cell: cell.replace(",", "."))
    numbers = {cell: float(cell) for cell in column.categories if _NUMBER.fullmatch(cell)}
    unread = map_cells(
        column, lambda cell: "" if cell in numbers or cell.casefold() in MISSING else cell
    )
    return per_cell(column, lambda cell: numbers.get(cell, np.nan), float), unread


def join_times(
    files: Sequence[FileTimes],
    kept: Mask,
    answered: Mask,
    place: Callable[[int], str],
    declared: bool,
) -> StudyTimes:
    """Return the times of the rows that are `kept` of all files, with NaN unless `answered`.

    `place` says where such a row stands. A unit that the user has `declared` is not doubted.
    """
    timed = [file for file in files if file.column]
    if not timed:
        return StudyTimes("no column of times (data.columns.time names one)")
    unread = concatenate([file.unread for file in files])[kept]
    if (wrong := np.flatnonzero(answered & (unread != ""))).size:
        row = int(wrong[0])
        return StudyTimes(
            f'{place(row)}: the time "{unread[row]}" is not a plain number such as 1234.5'
        )
    units, name = {file.unit for file in timed}, f'"{timed[0].column}"'
    if None in units and len(units) > 1:
        return StudyTimes(f"the unit is known for some files only; {_ASK}")
    values = np.where(answered, np.concatenate([file.values for file in files])[kept], np.nan)
    in_ms = np.concatenate([np.full(len(file.values), file.unit == "ms") for file in files])
    seconds = np.where(in_ms[kept], values / 1000, values)
    if np.isnan(values).all():
        return StudyTimes(f"the column {name} holds no times")
    median = float(np.nanmedian(seconds))
    if not (unit := timed[0].unit):
        return StudyTimes(f"the unit of {name} is not known (median {median:,.4g}); {_ASK}", values)
    if not declared and not _PLAUSIBLE[0] <= median <= _PLAUSIBLE[1]:
        return StudyTimes(
            f"{name} should be in {_UNITS[unit]}, but the median answer would then take "
            f"{median:,.4g} s; {_ASK}",
            values if len(units) == 1 else None,
        )
    description = f"{name}, in {_UNITS[unit]}; the median answer took {median:,.4g} s"
    return StudyTimes(description, seconds, known=True)
