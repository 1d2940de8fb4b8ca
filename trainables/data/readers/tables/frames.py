"""Data frames and arrays that a program holds in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from trainables.data.readers.tables.column import Cells, Column, text_cells
from trainables.data.readers.tables.table import HeaderTest, NoHeaderError, Table, named_table

_NUMBERS = ("integer", "floating", "mixed-integer-float")


@dataclass(frozen=True, eq=False)
class Frame:
    """A data frame that stands where a file would.

    `source` is what messages call it. `names` maps ids to the names from a table of objects that
    have already taken their place.
    """

    frame: pd.DataFrame
    source: str
    names: Mapping[str, str] = field(default_factory=dict)
    within: None = None

    def __str__(self) -> str:
        return self.source

    @property
    def has_header(self) -> bool:
        """Whether its columns have names, and not the numbers that pandas gives an array's."""
        return not all(isinstance(name, int) for name in self.frame.columns.tolist())


def frame_table(given: Frame, is_header: HeaderTest) -> Table:
    """Return a data frame's table. Messages name a row by its label in the index."""
    frame = given.frame
    columns: list[tuple[Any, pd.Series[Any]]]
    columns = [(name, frame.iloc[:, at]) for at, name in enumerate(frame.columns)]
    if is_header:  # After `set_index`, a column of the answers may be a level of the index.
        columns += [
            (name, frame.index.get_level_values(at).to_series())
            for at, name in enumerate(frame.index.names)
            if name and name not in frame.columns
        ]
    table = Table(
        given.source,
        [str(name).strip() for name, _ in columns],
        len(frame),
        lambda position: _cells(columns[position][1]),
        lambda rows: [f"index {label}" for label in frame.index[list(rows)].tolist()],
        holds_numbers=lambda position: _holds_numbers(columns[position][1]),
    )
    if is_header and not given.has_header:
        raise NoHeaderError(given.source, table.header, is_data=True)
    return named_table(table, is_header)


def column_of(series: "pd.Series[Any]") -> Column:
    """Return a series of any type as text, as it would be read in a data frame."""
    return Column.of(_cells(series))


def _holds_numbers(column: "pd.Series[Any]") -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return pd.api.types.infer_dtype(values) in _NUMBERS


def _cells(column: "pd.Series[Any]") -> Cells:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        native = np.float32 if column.dtype == np.float16 else column.dtype.newbyteorder("=")
        return pa.array(column.to_numpy().astype(native, copy=False))
    if isinstance(column.array, pd.arrays.ArrowStringArray):
        return pa.array(column)
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # Lists and dicts, as jsPsych's records hold them.
        return text_cells(column.astype(object).where(column.notna(), None).tolist())
    return pa.DictionaryArray.from_arrays(codes, text_cells(distinct.tolist()), mask=codes < 0)
