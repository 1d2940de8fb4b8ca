"""A square matrix of the objects' distances or similarities, read from a table or an array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trainables.data.answers import Floats, Indices
from trainables.data.features import Vectors, bare_array
from trainables.data.readers.tables.formats import only_file, read_tables, with_any_header
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.table import SourceTable, is_number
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

#: The two triangles may differ by this share of the largest value, as in 32 bits they often do.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class MatrixFile:
    """An array, or a table whose numbers start at the column `first`, with the ids of its sides."""

    source: Source
    content: Vectors | SourceTable
    rows: Sequence[str]
    columns: Sequence[str]
    first: int = 0

    @classmethod
    def read(cls, source: Source, spellings: Spellings) -> Self:
        """Read a file without judging it. A table's ids are in its header, and its first column."""
        if (array := bare_array(source)) is not None:
            rows, columns = ([*map(str, range(size))] for size in array.shape)
            return cls(source, array, rows, columns)
        table = _table(source)
        if faults := [*table.faults, *table.malformed]:
            raise InputError(*without_repeats(faults))
        header = ids_in(pd.Categorical(table.header), spellings)
        if len(header) == table.rows and any(rows_of(header[:1], spellings)):
            return cls(source, table, header, header)
        columns = ids_in(pd.Categorical(table.header[1:]), spellings)
        return cls(source, table, ids_in(table.column(0), spellings), columns, 1)

    def is_matrix(self, spellings: Spellings) -> bool:
        """Say whether this was meant as a matrix, and not as a vector for each object.

        It was if most columns are named after objects. Numbers do not show that, so then it must be
        square, and symmetric or with one value on its diagonal.
        """
        names = [name for name in self.columns if not is_number(name)]
        if 2 * sum(map(bool, rows_of(names, spellings))) > max(
            len(self.columns), len(spellings) / 2
        ):
            return True
        if len(self.rows) != len(self.columns):
            return False
        values = self._numbers(*[np.arange(len(self.rows))] * 2)
        has_equal_diagonal = len(np.unique(values.diagonal())) == 1
        return has_equal_diagonal or np.allclose(values, values.T, 1e-3, 1e-6, equal_nan=True)

    def matrix(self, spellings: Spellings) -> Floats:
        """Return the values for some objects, or raise InputError. Others may hold anything."""
        if (
            isinstance(table := self.content, SourceTable)
            and self.first
            and is_number(table.header[0])
        ):
            raise InputError(
                f"{self.source}: has no header. Put the objects' ids in the first row and in "
                "the first column, and leave the corner empty."
            )
        if len(self.rows) != len(self.columns):
            raise InputError(
                f"{self.source}: is not square, as it has {counted(len(self.rows), 'row')} and "
                f"{counted(len(self.columns), 'column')} of values. Give a row and a column for "
                "each object, as scipy.spatial.distance.squareform does."
            )
        if not isinstance(self.content, SourceTable):
            require_same_start(self.source, self.rows, spellings, "object")
        rows = self._places(self.rows, spellings, "row")
        values = self._numbers(rows, columns := self._places(self.columns, spellings, "column"))

        def cell(row: int, column: int) -> str:
            shown = f"{values[row, column]:.8g}"
            if isinstance(self.content, SourceTable):
                shown = self.content.cells(self.first + columns[column])[rows[row]]
            ids = quoted(self.rows[rows[row]]), quoted(self.columns[columns[column]])
            return f"row {ids[0]}, column {ids[1]} is {quoted(shown) if shown else 'empty'}"

        if len(bad := np.argwhere(~np.isfinite(values))):
            raise InputError(
                f"{self.source}: is not finite in {counted(len(bad), 'cell')}: {cell(*bad[0])}. "
                "Put a number in every cell, also on the diagonal and in both triangles."
            )
        if len(bad := np.argwhere(np.abs(values - values.T) > _ROUNDING * np.abs(values).max())):
            raise InputError(
                f"{self.source}: is not symmetric: {cell(*bad[0])}, and {cell(*bad[0][::-1])}. "
                "Make the two triangles equal, as by (matrix + matrix.T) / 2."
            )
        return np.asarray(values / 2 + values.T / 2)

    def _places(self, ids: Sequence[str], spellings: Spellings, side: str) -> Indices:
        found = rows_of(ids, spellings)
        if missing := [some[0] for some, own in zip(spellings, found, strict=True) if not own]:
            remedy = near_matches(missing, ids) or "Give every object a row and a column."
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
            return numbers_in(self.content, (self.first + columns).tolist(), rows)
        return np.asarray(self.content[np.ix_(rows, columns)], float)


def _table(source: Source) -> SourceTable:
    """Return a table. A data frame's index is its first column, unless that holds the ids."""
    if not isinstance(source, Frame):
        return with_any_header(only_file(source, "object"))
    frame = source.frame.rename(columns=str)
    if not frame.index.equals(pd.RangeIndex(len(frame))) or {*frame} == {*frame.index.map(str)}:
        frame = frame.set_axis(frame.index.to_flat_index()).reset_index(
            names="", allow_duplicates=True
        )
    return read_tables(Frame(frame, source.source), lambda names: True)[0]
