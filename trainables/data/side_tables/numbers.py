"""Columns of text as numbers, with decimal points or decimal commas."""

import re
from collections.abc import Sequence

import numpy as np

from trainables.data.answers import Floats, Indices
from trainables.data.readers.tables.cells import as_floats, text_column
from trainables.data.readers.tables.table import SourceTable
from trainables.data.text_columns import TextColumn, distinct, map_cells, per_cell
from trainables.errors import InputError, quoted

_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE][+-]?\d+)?")
_WITH_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_HUNDREDS = re.compile(r"-?[1-9]\d\d")
_TRUTH = {"true": "1", "false": "0"}


def numbers_in(
    table: SourceTable, positions: Sequence[int], rows: Indices, private: bool = False
) -> Floats:
    """Return some cells as numbers, with the shape (rows, positions) and NaN where there is none.

    Commas are read as decimal marks only if some cell is unambiguous, as 1,25 is and 1,200 is not.
    An error about a `private` table quotes no cell.
    """
    found = np.empty((len(rows), len(positions)))
    texts: dict[int, TextColumn] = {}
    for place, position in enumerate(positions):
        cells = table.frame.iloc[:, position].take(rows)
        if cells.dtype.kind in "iuf":
            found[:, place] = as_floats(cells)
        else:
            texts[place] = text_column(cells)
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for cell in distinct(*texts.values()))
    for place, column in texts.items():
        pointed = [cell for cell in distinct(column) if "." in cell]
        is_doubtful = pointed and all(map(_WITH_THOUSANDS.fullmatch, pointed))
        if is_doubtful and (commas or any(map(_HUNDREDS.fullmatch, distinct(column)))):
            row = int(rows[(column == pointed[0]).argmax()])
            raise InputError(
                f"{table.source}, {table.place(row)}: the point in "
                f"{'a cell' if private else quoted(pointed[0])} of "
                f"{quoted(table.header[positions[place]])} may mark thousands or decimals. Save "
                "the table without thousands separators, and with one decimal mark throughout."
            )
        if commas and not pointed:
            column = map_cells(column, lambda cell: cell.replace(",", "."))
        found[:, place] = per_cell(column, _number, float)
    return found


def _number(cell: str) -> float:
    try:
        return float(_TRUTH.get(cell.lower(), cell))
    except ValueError:
        return np.nan
