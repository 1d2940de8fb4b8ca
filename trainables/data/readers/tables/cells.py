"""Typed cells and columns as text or as numbers."""

import json
import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from trainables.data.text_columns import TextColumn, from_codes


def as_text(cell: Any) -> str:
    """Return a typed cell as a text file would have it: 7.0 is `7`, and NaN is empty."""
    if isinstance(cell, str) and cell.isascii():
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if isinstance(cell, np.ndarray):  # As pandas reads a list from Parquet.
        cell = cell.tolist()
    if isinstance(cell, (bool, list, dict)):
        cell = json.dumps(cell, default=str, ensure_ascii=False)
    # JSON can hold half of a surrogate pair, which can be neither stored nor printed.
    return str(cell).strip().encode(errors="backslashreplace").decode()


def text_column(series: "pd.Series[Any]") -> TextColumn:
    """Return a series of any type as text, with "" for a missing value."""
    # Among mixed objects, factorize would merge 1 and True. It cannot take Arrow's lists at all.
    if series.dtype != object or pd.api.types.infer_dtype(series) == "string":
        with suppress(NotImplementedError):
            codes, values = pd.factorize(series)
            is_float = series.dtype.kind == "f"
            cells = as_floats(pd.Series(values)) if is_float else values.to_numpy(object)
            return from_codes(codes, [*map(as_text, cells.tolist()), ""])
    rows = zip(series.tolist(), series.isna().tolist(), strict=True)
    texts = ["" if is_missing else as_text(cell) for cell, is_missing in rows]
    return from_codes(np.arange(len(texts)), texts)


def as_floats(series: "pd.Series[Any]") -> NDArray[np.float64]:
    """Return a series of numbers as floats, with NaN for a missing value."""
    values = series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype.kind != "f" or getattr(series.dtype, "itemsize", 8) > 4:
        return values
    # Convert through the shortest decimal text, or a 32-bit 1.1 would become 1.100000023841858.
    return np.asarray(pa.array(values.astype(np.float32)).cast(pa.string()).cast(pa.float64()))
