"""A column of text, in which each distinct cell is handled once however often it occurs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from trainables.data.readers.tables.cells import as_text

#: An Arrow array of numbers or of text, whole or in chunks, and perhaps dictionary-encoded.
Cells = Any


def is_plain(kind: pa.DataType) -> bool:
    """Say whether Arrow can dictionary-encode a type, and cast it to a number."""
    floats, texts = (pa.float32(), pa.float64()), (pa.string(), pa.large_string())
    return bool(pa.types.is_integer(kind) or kind in floats or kind in texts)


def text_cells(cells: Sequence[Any]) -> Cells:
    return pa.array([as_text(cell) for cell in cells], pa.large_string())


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `values[codes[i]]`. A value may stand twice in `values`, or in no row."""

    values: Sequence[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, cells: Cells) -> Column:
        if not len(cells):  # pyarrow 23 cannot combine an array of no chunks.
            return cls.filled("", 0)
        coded = cells.dictionary_encode()
        if isinstance(coded, pa.ChunkedArray):
            coded = coded.combine_chunks()
        distinct = coded.dictionary
        if distinct.type == pa.float32():  # Or 1.1 would be 1.100000023841858.
            distinct = distinct.cast(pa.string()).cast(pa.float64())
        values, codes = [*map(as_text, distinct.to_pylist())], coded.indices.cast(pa.int32())
        if codes.null_count:
            values, codes = [*values, ""], codes.fill_null(len(values))
        return cls(values, codes.to_numpy())

    @classmethod
    def of_series(cls, series: pd.Series[Any]) -> Column:
        """Return the column of a series of text, whose cells are taken as they are."""
        coded = series.array if isinstance(series.array, pd.Categorical) else pd.Categorical(series)
        return cls(coded.categories.tolist(), np.asarray(coded.codes, np.int32))

    @classmethod
    def filled(cls, value: str, rows: int) -> Column:
        return cls([value], np.zeros(rows, np.int32))

    @classmethod
    def sparse(cls, rows: NDArray[np.bool_], cell: Callable[[int], str]) -> Column:
        """Return a column that is blank but in the marked rows, whose cells a function gives."""
        values = ["", *map(cell, np.flatnonzero(rows).tolist())]
        return cls(values, (np.cumsum(rows) * rows).astype(np.int32))

    @classmethod
    def joined(cls, columns: Sequence[Column]) -> Column:
        """Put columns end to end. The values are sorted, and each stands once and in some row."""
        values = sorted(dict.fromkeys(chain.from_iterable(each.held() for each in columns)))
        code = {value: number for number, value in enumerate(values)}
        parts = [column.each(lambda cell: code.get(cell, 0), np.int32) for column in columns]
        return cls(values, np.concatenate(parts))

    @classmethod
    def interleaved(cls, columns: Sequence[Column]) -> Column:
        """Return the first row of each column, then the second row of each, and so on."""
        if len(columns) == 1:
            return columns[0]
        joined = cls.joined(columns)
        return cls(joined.values, joined.codes.reshape(len(columns), -1).T.ravel())

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def held(self) -> list[str]:
        """Return the values that some row holds, each once."""
        return self._held

    @cached_property
    def _held(self) -> list[str]:
        used = np.zeros(len(self.values), dtype=bool)
        used[self.codes] = True
        return list(dict.fromkeys(compress(self.values, used.tolist())))

    def take(self, rows: NDArray[Any] | slice) -> Column:
        every_row = isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all()
        return self if every_row else Column(self.values, self.codes[rows])

    def mapped(self, change: Callable[[str], str]) -> Column:
        return Column([change(value) for value in self.values], self.codes)

    def each(self, function: Callable[[str], Any], dtype: type = bool) -> NDArray[Any]:
        """Return an array with the function's result for every row."""
        return np.array([*map(function, self.values)], dtype).take(self.codes, mode="wrap")

    def cells(self) -> Cells:
        return pa.DictionaryArray.from_arrays(self.codes, text_cells(self.values))

    def categorical(self) -> pd.Categorical[Any]:
        """Return the column for pandas. No value may stand twice, as `joined` ensures."""
        kind = pd.CategoricalDtype(pd.Index(list(self.values), dtype=object))
        return pd.Categorical.from_codes(self.codes, dtype=kind)
