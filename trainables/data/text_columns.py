"""Functions on columns of text, which are `pandas.Categorical` with "" for a blank cell.

A function of a cell is called once for each category, however many rows hold it.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    TextColumn: TypeAlias = pd.Categorical[str]
else:
    TextColumn = pd.Categorical


def from_codes(codes: NDArray[np.integer], values: Sequence[str]) -> TextColumn:
    """Return the column whose row i is `values[codes[i]]`. Values may repeat."""
    merged, categories = pd.factorize(np.array(values, dtype=object))
    dtype: Any = pd.CategoricalDtype(pd.Index(categories, dtype=object))
    return cast(TextColumn, pd.Categorical.from_codes(merged[codes], dtype=dtype, validate=False))


def constant(value: str, rows: int) -> TextColumn:
    return from_codes(np.zeros(rows, np.int8), [value])


def distinct(*columns: TextColumn) -> list[str]:
    """Return the categories that occur in some row of the columns, each once."""
    found: list[str] = []
    for column in columns:
        occurs = np.zeros(len(column.categories), dtype=bool)
        occurs[column.codes] = True
        found += column.categories.to_numpy()[occurs].tolist()
    return list(dict.fromkeys(found))


def per_cell(
    column: TextColumn, function: Callable[[str], Any], dtype: type = bool
) -> NDArray[Any]:
    """Return an array with the function's result for every row."""
    return np.array([*map(function, column.categories.tolist())], dtype).take(column.codes)


def map_cells(column: TextColumn, function: Callable[[str], str]) -> TextColumn:
    """Like `Categorical.map`, but the result is categorical also where cells become equal."""
    return from_codes(column.codes, [*map(function, column.categories.tolist())])


def factorize(columns: Sequence[TextColumn]) -> tuple[NDArray[np.int32], list[str]]:
    """Return the codes of the concatenated columns, and their sorted distinct values."""
    values = sorted(distinct(*columns))
    index = pd.Index(values, dtype=object)
    codes = [index.get_indexer(column.categories)[column.codes] for column in columns]
    return np.concatenate(codes, dtype=np.int32), values


def concatenate(columns: Sequence[TextColumn]) -> TextColumn:
    """Concatenate columns. The result's categories are sorted, and all of them are used."""
    return from_codes(*factorize(columns))


def interleave(columns: Sequence[TextColumn]) -> TextColumn:
    """Return the first row of each column, then the second row of each, and so on."""
    if len(columns) == 1:
        return columns[0]
    codes, values = factorize(columns)
    return from_codes(codes.reshape(len(columns), -1).T.ravel(), values)
