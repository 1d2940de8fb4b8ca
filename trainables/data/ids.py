"""Ids are text. The one exception: a program that saves whole numbers as floats adds `.0`."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import TypeAlias

import pandas as pd

from trainables.data.answers import Mask

Column: TypeAlias = "pd.Series[str]"

_POINT_ZERO = re.compile(r"-?\d+\.0")


def as_ids(column: Column, meant: Container[str] = ()) -> Column:
    """Drop `.0` where the whole column has it, except from the ids that are `meant` to have it."""
    if not _saved_as_floats(column):
        return column
    ids = {cell: cell if cell in meant else cell.removesuffix(".0") for cell in column.unique()}
    return column.map(ids).astype(object)


def meant_as_written(columns: Iterable[Column]) -> set[str]:
    """The ids in columns that were not saved as floats, such as `2.0` beside `2.5`.

    A short column may hold only such ids by chance, and must not make other objects of them.
    """
    return {cell for each in columns if not _saved_as_floats(each) for cell in each.unique()}


def matches(column: Column, values: Sequence[str]) -> Mask:
    """Which cells are among the values that a space names. Whole numbers may carry a `.0`."""
    ids = as_ids(column)
    if all(cell.removeprefix("-").isdecimal() for cell in ids.unique() if cell):
        values = [value.removesuffix(".0") for value in values]
    return ids.isin(values).to_numpy()


def _saved_as_floats(column: Column) -> bool:
    return all(_POINT_ZERO.fullmatch(cell) for cell in column if cell)
