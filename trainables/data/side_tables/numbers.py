"""Columns of text as numbers, with decimal points or decimal commas."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from trainables.data.answers import Floats, Indices
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.table import Table
from trainables.errors import InputError, quoted

_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE][+-]?\d+)?")
_WITH_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_HUNDREDS = re.compile(r"-?[1-9]\d\d")
_TRUTH = {"true": "1", "false": "0"}


def numbers_in(
    table: Table, positions: Sequence[int], rows: Indices, private: bool = False
) -> Floats:
    """Return some cells as numbers, with the shape (rows, positions) and NaN where there is none.

    A comma is a decimal mark if some cell shows that it is, as 1,200 alone does not. An error about
    a `private` table quotes no cell.
    """
    found = np.empty((len(rows), len(positions)))
    texts: dict[int, Column] = {}
    for place, at in enumerate(positions):
        cells = table.cells(at)
        if pa.types.is_float32(cells.type):  # Or 1.1 would be 1.100000023841858.
            found[:, place] = np.asarray(cells.take(rows).cast(pa.string()).cast(pa.float64()))
        elif pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            found[:, place] = np.asarray(cells.take(rows).cast(pa.float64(), safe=False))
        else:
            texts[place] = Column.of(cells.take(rows))
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for each in texts.values() for cell in each.held())
    for place, column in texts.items():
        pointed = [cell for cell in column.held() if "." in cell]
        is_doubtful = pointed and all(map(_WITH_THOUSANDS.fullmatch, pointed))
        if is_doubtful and (commas or any(map(_HUNDREDS.fullmatch, column.held()))):
            row = int(rows[column.each(pointed[0].__eq__).argmax()])
            raise InputError(
                f"{table.source}, {table.places([row])[0]}: the point in "
                f"{'a cell' if private else quoted(pointed[0])} of "
                f"{quoted(table.header[positions[place]])} may mark thousands or decimals. Save "
                "the table without thousands separators, and with one decimal mark throughout."
            )
        if commas and not pointed:
            column = column.mapped(lambda cell: cell.replace(",", "."))
        found[:, place] = column.each(_number, float)
    return found


def _number(cell: str) -> float:
    try:
        return float(_TRUTH.get(cell.lower(), cell))
    except ValueError:
        return np.nan
