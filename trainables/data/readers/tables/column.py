"""A column of text, in which each distinct cell is handled once however often it occurs."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

#: An Arrow array of numbers or of text, whole or in chunks, and perhaps coded.
Cells = Any


def as_text(cell: Any) -> str:
    """A typed cell as a text file would have it. A whole number has no `.0`, and NaN is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, default=str, ensure_ascii=False)
    return str(cell)


def is_plain(kind: pa.DataType) -> bool:
    """Whether Arrow can code a type, and cast it to a number."""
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
        coded = cells.dictionary_encode()
        if isinstance(coded, pa.ChunkedArray):
            # pyarrow 23 cannot combine no chunks.
            coded = (
                coded.combine_chunks()
                if len(coded)
                else pa.array([], cells.type).dictionary_encode()
            )
        distinct = coded.dictionary
        if distinct.type == pa.float32():  # Or 1.1 would be 1.100000023841858.
            distinct = distinct.cast(pa.string()).cast(pa.float64())
        values, codes = [*map(as_text, distinct.to_pylist())], coded.indices.cast(pa.int32())
        if codes.null_count:
            values, codes = [*values, ""], codes.fill_null(len(values))
        return cls(values, codes.to_numpy())

    @classmethod
    def of_series(cls, series: pd.Series[Any]) -> Column:
        """Text that is taken as it is."""
        coded = series.astype("category").cat
        return cls(coded.categories.tolist(), np.asarray(coded.codes, np.int32))

    @classmethod
    def filled(cls, value: str, rows: int) -> Column:
        return cls([value], np.zeros(rows, np.int32))

    @classmethod
    def joined(cls, columns: Sequence[Column]) -> Column:
        """End to end. The values are sorted, and each stands once and in some row."""
        values = sorted(dict.fromkeys(chain.from_iterable(column.held() for column in columns)))
        code = dict(zip(values, range(len(values)), strict=True))
        codes, start = np.empty(sum(map(len, columns)), np.int32), 0
        for column in columns:
            part, start = codes[start : start + len(column)], start + len(column)
            if column.values == values:
                part[:] = column.codes
            else:
                new = np.array([code.get(value, 0) for value in column.values], np.int32)
                new.take(column.codes, out=part, mode="wrap")
        return cls(values, codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def held(self) -> list[str]:
        """The distinct cells."""
        return self._held

    @cached_property
    def _held(self) -> list[str]:
        used, step = np.zeros(len(self.values), dtype=bool), max(len(self.values), 2**16)
        for start in range(0, len(self), step):
            used[self.codes[start : start + step]] = True
            if used.all():
                break
        return list(dict.fromkeys(compress(self.values, used.tolist())))

    def take(self, rows: NDArray[Any] | slice) -> Column:
        whole = isinstance(rows, slice) and rows == slice(None)
        return self if whole else Column(self.values, self.codes[rows])

    def mapped(self, change: Callable[[str], str]) -> Column:
        return Column([change(value) for value in self.values], self.codes)

    def each(self, function: Callable[[str], Any], dtype: type = bool) -> NDArray[Any]:
        """The function's result for every row."""
        results: NDArray[Any] = np.array([*map(function, self.values)], dtype)
        if len(results) and (results == results[0]).all():
            return np.full(len(self), results[0], dtype)
        return results.take(self.codes, mode="wrap")

    def categorical(self) -> pd.Categorical[Any]:
        """Of a `joined` column."""
        kind = pd.CategoricalDtype(pd.Index(list(self.values), dtype=object))
        return pd.Categorical.from_codes(self.codes, dtype=kind)
