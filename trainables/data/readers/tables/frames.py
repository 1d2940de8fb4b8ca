"""Data frames and arrays that a program holds in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trainables.data.readers.tables.table import (
    HeaderTest,
    NoHeaderError,
    SourceTable,
    labelled,
    named_table,
)

_NUMBERS = ("integer", "floating", "mixed-integer-float")


@dataclass(frozen=True, eq=False)
class Frame:
    """A data frame that is given instead of a file.

    `source` is what messages call it. `names` maps ids to the names, from a table of objects, that
    have already replaced them in the frame.
    """

    frame: pd.DataFrame
    source: str
    names: Mapping[str, str] = field(default_factory=dict)
    within: None = None

    def __str__(self) -> str:
        return self.source

    @property
    def has_header(self) -> bool:
        """Whether its columns have names, rather than pandas's default column numbers."""
        return not all(isinstance(name, int) for name in self.frame.columns.tolist())


def frame_table(given: Frame, is_header: HeaderTest) -> SourceTable:
    """Return a data frame's table. Messages name a row by its label in the index."""
    frame = with_native_types(given.frame)
    # After `set_index`, a column of the answers may be a level of the index.
    for level, name in enumerate(frame.index.names if is_header else []):
        if name and name not in frame.columns:
            frame = frame.assign(**{str(name): frame.index.get_level_values(level)})
    header = [str(name).strip() for name in frame.columns]
    if is_header and not given.has_header:
        raise NoHeaderError(given.source, header, is_data=True)
    frame = labelled(frame, header, frame.index)
    return named_table(SourceTable(given.source, frame, "index", is_in_memory=True), is_header)


def with_native_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert half floats and numbers of the other byte order, which pandas cannot factorize."""
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype) and (dtype == np.float16 or not dtype.isnative):
            native = np.float32 if dtype.char == "e" else dtype.newbyteorder("=")
            frame = frame.copy(deep=False)
            frame.isetitem(position, frame.iloc[:, position].to_numpy().astype(native))
    return frame


def holds_numbers(table: SourceTable, position: int) -> bool:
    """Return True if a program passed this column as numbers, and not as text."""
    if not table.is_in_memory:
        return False
    column = table.frame.iloc[:, position]
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return pd.api.types.infer_dtype(values) in _NUMBERS
