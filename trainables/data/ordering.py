"""Sorting rows of small whole numbers, several times faster than `np.lexsort` does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.readers.tables.column import Column


def sorting(columns: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """The order that sorts by the first column, then the second, ... Equal rows keep their order.

    As many columns as fit are packed into one number with the row's place, last columns first.
    """
    rows = len(columns[0])
    places = np.arange(rows)
    if _in_order(columns):
        return places
    order: NDArray[np.int64] | None = None
    remaining = list(columns)
    while remaining:
        shift = place_bits = (rows - 1).bit_length()
        key = places.copy()
        while remaining:
            least, most = int(remaining[-1].min()), int(remaining[-1].max())
            if shift + (most - least).bit_length() > 63 and shift > place_bits:
                break
            column = remaining.pop()
            part = np.subtract(column if order is None else column[order], least, dtype=np.int64)
            part <<= shift
            key |= part
            shift += (most - least).bit_length()
        key.sort()
        key &= (1 << place_bits) - 1
        order = key if order is None else order[key]
    return places if order is None else order


def _in_order(columns: Sequence[NDArray[Any]]) -> bool:
    tied: NDArray[np.bool_] | bool = True
    for column in columns:
        if (tied & (column[1:] < column[:-1])).any():
            return False
        tied &= column[1:] == column[:-1]
    return True


def sorted_codes(table: pd.DataFrame) -> list[NDArray[np.int32]]:
    """Columns of text, in the order of their names, as numbers that sort as the text does."""
    return [Column.joined([Column.of_series(table[name])]).codes for name in sorted(table.columns)]


def ranks(columns: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """Each row's place, from 0, among the distinct rows in sorted order."""
    order = sorting(columns)
    new = np.zeros(len(order), dtype=bool)
    for column in columns:
        ordered = column[order]
        new[1:] |= ordered[1:] != ordered[:-1]
    found = np.empty(len(order), np.int64)
    found[order] = np.cumsum(new)
    return found
