"""A square matrix of the objects' distances or similarities, read from a table or an array."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from trainables.data.answers import Floats, Indices
from trainables.data.features import Vectors, bare_array
from trainables.data.readers.tables.cells import text_column
from trainables.data.readers.tables.formats import only_file, read_tables, with_any_header
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.table import NoHeaderError, SourceTable, is_number
from trainables.data.side_tables.numbers import numbers_in
from trainables.data.side_tables.reading import (
    Source,
    Spellings,
    ids_in,
    near_matches,
    require_same_start,
    rows_of,
)
from trainables.errors import InputError, counted, listing, quoted, without_repeats

#: The two triangles may differ by this share of the largest value, to allow for 32-bit rounding.
ROUNDING = 1e-5
#: The id column is looked for among this many of the first candidate columns, and the last one.
_MOST_TRIED = 5
#: About this many objects are sampled to decide whether a table is a matrix.
_SAMPLE = 100


@dataclass(frozen=True, eq=False)
class MatrixFile:
    """An array or a table, with its row and column ids. A table's values are at `positions`."""

    source: Source
    content: Vectors | SourceTable
    rows: Sequence[str]
    columns: Sequence[str]
    positions: Sequence[int] = ()

    @classmethod
    def read(cls, source: Source, spellings: Spellings) -> Self:
        """Read a file without checking its values.

        A table has ids in its header and in one column. Without such a column, its rows are in the
        order of the header.
        """
        if (array := bare_array(source)) is not None and _has_no_labels(source):
            rows, columns = ([*map(str, range(size))] for size in array.shape)
            return cls(source, array, rows, columns)
        table = _table(source, spellings)
        if faults := [*table.faults, *table.malformed]:
            raise InputError(*without_repeats(faults))
        names = _as_ids(table.header, spellings)
        positions = [at for at, name in enumerate(names) if name or any(table.cells(at))]
        taken = {at for own in rows_of(names, spellings) for at in own}
        others = [at for at in positions if at not in taken and not is_number(names[at])]
        ids = {at: _as_ids(table.cells(at), spellings) for at in others[:_MOST_TRIED] + others[-1:]}
        key = max(ids, key=lambda at: _known(ids[at], spellings), default=None)
        if key is not None and len(positions) == table.rows:
            key = key if 2 * _known(ids[key], spellings) > len(spellings) else None
        positions = [position for position in positions if position != key]
        columns = _as_ids([table.header[at] for at in positions], spellings)
        if key is None and len(columns) != table.rows:
            raise InputError(
                f"{source}: is not square, or has no ids. Put the objects' ids in the first row "
                "and in the first column, and leave the corner empty."
            )
        file = cls(source, table, columns if key is None else ids[key], columns, positions)
        return file._with_ids_of_one_side(spellings)

    def _with_ids_of_one_side(self, spellings: Spellings) -> Self:
        """Use one axis's ids for both rows and columns, if that makes the values symmetric.

        The other axis may hold mere row numbers, or names that R has changed.
        """
        if len(self.rows) != len(self.columns):
            return self
        counting = [[*map(str, range(start, start + len(self.rows)))] for start in (0, 1)]
        sides = [
            ids for ids in (self.rows, self.columns) if _known(ids, spellings) == len(spellings)
        ]
        if len(sides) == 2:
            if _is_symmetric(self._sample(spellings)):
                return self
            sides = [ids for ids in sides if ids not in counting]
        if len(sides) != 1:
            return self
        matched = replace(self, rows=sides[0], columns=sides[0])
        return matched if _is_symmetric(matched._sample(spellings)) else self

    def _sample(self, spellings: Spellings) -> Floats:
        """Return the values for a sample of objects. It is empty unless both axes have most ids."""
        sides = zip(rows_of(self.rows, spellings), rows_of(self.columns, spellings), strict=True)
        shared = np.array([(rows[0], columns[0]) for rows, columns in sides if rows and columns])
        if 2 * len(shared) <= len(spellings):
            return np.empty((0, 0))
        return self._numbers(*shared[:: 1 + len(shared) // _SAMPLE].T)

    def is_matrix(self, spellings: Spellings) -> bool:
        """Return True if the file is meant as a matrix, rather than as a vector for each object.

        It is a matrix if most columns are named after objects. Numeric column names prove nothing,
        so otherwise the values must be symmetric, or be square with a constant diagonal.
        """
        names = [name for name in self.columns if not is_number(name)]
        if 2 * _known(names, spellings) > max(len(self.columns) / 2, len(spellings)):
            return True
        values, is_square = self._sample(spellings), len(self.rows) == len(self.columns)
        return _is_symmetric(values) or (is_square and len(np.unique(values.diagonal())) == 1)

    def matrix(self, spellings: Spellings) -> Floats:
        """Return the matrix of the given objects, or raise InputError. Other cells are ignored."""
        if len(self.rows) != len(self.columns):
            raise InputError(
                f"{self.source}: is not square, as it has {counted(len(self.rows), 'row')} and "
                f"{counted(len(self.columns), 'column')} of values. Give a row and a column for "
                "each object, as scipy.spatial.distance.squareform does."
            )
        if not isinstance(self.content, SourceTable):
            require_same_start(self.source, self.rows, spellings, "object")
        rows = self._indices(self.rows, spellings, "row")
        values = self._numbers(rows, columns := self._indices(self.columns, spellings, "column"))

        def cell(row: int, column: int) -> str:
            shown = f"{values[row, column]:.8g}"
            if isinstance(self.content, SourceTable):
                shown = self.content.cells(self.positions[columns[column]])[rows[row]]
            ids = quoted(self.rows[rows[row]]), quoted(self.columns[columns[column]])
            return f"row {ids[0]}, column {ids[1]} is {quoted(shown) if shown else 'empty'}"

        if len(bad := np.argwhere(~np.isfinite(values))):
            raise InputError(
                f"{self.source}: is not finite in {counted(len(bad), 'cell')}: {cell(*bad[0])}. "
                "Put a number in every cell, also on the diagonal and in both triangles."
            )
        if len(bad := np.argwhere(np.abs(values - values.T) > ROUNDING * np.abs(values).max())):
            raise InputError(
                f"{self.source}: is not symmetric: {cell(*bad[0])}, and {cell(*bad[0][::-1])}. "
                "Check that the rows and the columns have the right ids, or make the two triangles "
                "equal."
            )
        return np.asarray(values / 2 + values.T / 2)

    def _indices(self, ids: Sequence[str], spellings: Spellings, side: str) -> Indices:
        found = rows_of(ids, spellings)
        if missing := [some[0] for some, own in zip(spellings, found, strict=True) if not own]:
            remedy = near_matches(missing, ids) or (
                f"Its {side}s are {listing(ids, 3)}. Give every object a row and a column."
            )
            if not isinstance(self.content, SourceTable):
                remedy = (
                    f"An array's ids are its row numbers, 0 to {len(ids) - 1:,}. For other ids, "
                    "give a table that has them in its header and its index or first column."
                )
            raise InputError(
                f"{self.source}: no {side} for {counted(len(missing), 'object')}: "
                f"{listing(missing)}. {remedy}"
            )
        if twice := [ids[own[0]] for own in found if len(own) > 1]:
            raise InputError(f"{self.source}: several {side}s for {listing(twice)}. Keep one.")
        return np.array([own[0] for own in found])

    def _numbers(self, rows: Indices, columns: Indices) -> Floats:
        if isinstance(self.content, SourceTable):
            return numbers_in(self.content, [self.positions[at] for at in columns], rows)
        return np.asarray(self.content[np.ix_(rows, columns)], float)


def _is_symmetric(values: Floats) -> bool:
    rounding = ROUNDING * np.abs(values[np.isfinite(values)]).max(initial=0)
    return bool(rounding) and np.allclose(values, values.T, 0, rounding, equal_nan=True)


def _as_ids(cells: Sequence[str], spellings: Spellings) -> list[str]:
    return ids_in(text_column(pd.Series(cells, dtype=object)), spellings)


def _known(ids: Sequence[str], spellings: Spellings) -> int:
    """Count the objects that occur in `ids`."""
    return sum(map(bool, rows_of(_as_ids(ids, spellings), spellings)))


def _has_no_labels(source: Source) -> bool:
    columns = source.frame.columns if isinstance(source, Frame) else pd.RangeIndex(0)
    return columns.equals(pd.RangeIndex(len(columns)))


def _table(source: Source, spellings: Spellings) -> SourceTable:
    """Return a table. A data frame's index becomes its first column, unless it only counts rows."""
    if not isinstance(source, Frame):
        file, half = only_file(source, "object"), len(spellings) / 2
        with suppress(NoHeaderError):
            return read_tables(file, lambda names: len(names) > half < _known(names, spellings))[0]
        return with_any_header(file)
    frame = source.frame.rename(columns=str)
    if not frame.index.equals(pd.RangeIndex(len(frame))) or {*frame} == {*frame.index.map(str)}:
        flat = frame.set_axis(frame.index.to_flat_index())
        frame = flat.reset_index(names="", allow_duplicates=True)
    return read_tables(Frame(frame, source.source), lambda names: True)[0]
