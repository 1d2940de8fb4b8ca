"""The order and the ranks of rows whose columns hold whole numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.text_columns import factorize


def sorting(columns: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """Return the stable order that sorts rows by the first column, then the second, and so on."""
    keys = [np.subtract(column, column.min(initial=0), dtype=np.int64) for column in columns]
    # NumPy sorts keys of up to 16 bits by radix, which is several times faster.
    return np.lexsort([key.astype(np.min_scalar_type(key.max(initial=0))) for key in keys[::-1]])


def shuffled_within(stretch: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return a deterministic order that sorts rows by `stretch` and shuffles equal values."""
    return sorting([stretch, np.random.default_rng(0).integers(2**12, size=len(stretch))])


def sorted_codes(table: pd.DataFrame) -> list[NDArray[np.int32]]:
    """Return each text column as integer codes that sort like the text, in order of column name."""
    return [factorize([pd.Categorical(table[name])])[0] for name in sorted(table.columns)]


def ranks(columns: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """Return each row's rank, from 0, among the distinct rows in sorted order."""
    order = sorting(columns)
    new = np.zeros(len(order), dtype=bool)
    for column in columns:
        ordered = column[order]
        new[1:] |= ordered[1:] != ordered[:-1]
    found = np.empty(len(order), np.int64)
    found[order] = np.cumsum(new)
    return found
