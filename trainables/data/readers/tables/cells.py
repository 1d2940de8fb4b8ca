"""Typed cells as text."""

import json
import math
from typing import Any

import numpy as np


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
