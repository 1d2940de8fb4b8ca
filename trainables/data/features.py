"""Features: a vector of numbers for each object, read from a table or an array."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.header import squashed
from trainables.data.readers.tables.table import SourceTable, refusing_damage
from trainables.data.side_tables.numbers import numbers_in
from trainables.data.side_tables.reading import (
    RowKind,
    Source,
    Spellings,
    near_matches,
    read_side_table,
    require_same_start,
    rows_of,
)
from trainables.errors import InputError, counted, listing, quoted, without_repeats

#: With the shape (objects, features).
Vectors = NDArray[np.floating]

MOST_FEATURES = 8192
_OBJECTS = RowKind("object", ("id", "object"))
#: The square of a much larger value would overflow a 32-bit float.
_LARGEST = 1e18


@dataclass(frozen=True, eq=False)
class Features:
    """The objects' feature vectors and their origin, which new objects' features must match.

    Features from a table have its `columns`. Features from a pretrained `model` record its
    `revision`, and whether it `reads` "images" or "names". `images` maps the stems of image files
    to the names of their objects, where the two differ.
    """

    vectors: Vectors = field(repr=False)
    fingerprint: str
    columns: Sequence[str] = ()
    model: str | None = None
    reads: str | None = None
    images: Mapping[str, str] = field(default_factory=dict)
    revision: str | None = None

    @classmethod
    def of(cls, vectors: Vectors, columns: Sequence[str] = ()) -> Self:
        content = json.dumps(list(columns)).encode() + vectors.tobytes()
        return cls(vectors, hashlib.sha256(content).hexdigest(), columns)

    @property
    def origin(self) -> dict[str, Any]:
        """Everything except the vectors, in a form that can be saved as JSON."""
        known: dict[str, Any] = {
            "model": self.model,
            "revision": self.revision,
            "reads": self.reads,
            "columns": list(self.columns),
        }
        known |= {"images": dict(self.images)}
        whole = {"count": self.vectors.shape[1], "fingerprint": self.fingerprint}
        return whole | {key: value for key, value in known.items() if value}

    @classmethod
    def restored(cls, vectors: Vectors, origin: Mapping[str, Any]) -> Self:
        return cls(vectors, **{key: value for key, value in origin.items() if key != "count"})


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """A table or an array of features. Only the rows that are used need to hold numbers.

    `content` is either the array, or a table whose features are in the columns at `positions`.
    """

    source: Source
    ids: Sequence[str]
    content: Vectors | SourceTable
    positions: Sequence[int] = ()
    columns: Sequence[str] = ()
    doubt: str | None = None  # A notice, if the choice of the id column is uncertain.

    @classmethod
    def read(
        cls, source: Source, spellings: Spellings, fitted: Mapping[str, Any] | None = None
    ) -> Self:
        """Read a file of features for the objects in `spellings`.

        `fitted` is the `Features.origin` of a fitted model. With it, the file may describe any
        objects, and the features are the columns that the model was fitted to, in the same order.
        """
        if (array := bare_array(source)) is not None:
            ids = [*map(str, range(len(array)))]
            if fitted is None:
                require_same_start(source, ids, spellings, "object")
                _refuse_own_ids(source, array, spellings)
            _require_width(source, array.shape[1], fitted)
            return cls(source, ids, array)
        wanted = (fitted or {}).get("columns")
        side = read_side_table(source, _OBJECTS, spellings, fitted)
        header = side.table.header
        positions = [
            position
            for position in side.others()
            if squashed(header[position]) not in _OBJECTS.names
        ]
        names = [header[position] for position in positions]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{source}: several columns are called {listing(twice)}. Rename them.")
        if isinstance(source, Frame) and not source.has_header:
            names = []
        elif wanted:
            if lacking := [name for name in wanted if name not in header]:
                raise InputError(
                    f"{source}: lacks these columns, which the model was fitted to: "
                    f"{listing(lacking)}. Add them."
                )
            names, positions = wanted, [header.index(name) for name in wanted]
        _require_width(source, len(positions), fitted)
        return cls(source, side.ids, side.table, positions, names, side.doubt)

    @property
    def has_ids(self) -> bool:
        """Whether the ids are the file's own, and not the row numbers of an array."""
        return isinstance(self.content, SourceTable)

    @property
    def objects(self) -> list[str]:
        """The distinct ids, in the file's order."""
        return list(dict.fromkeys(filter(None, self.ids)))

    def features(self, spellings: Spellings) -> Features:
        """Return the features of some objects, or raise InputError that names every fault."""
        found, faults = rows_of(self.ids, spellings), []
        if missing := [some[0] for some, rows in zip(spellings, found, strict=True) if not rows]:
            remedy = near_matches(missing, self.ids) or "Give every object a row."
            if not self.has_ids:
                remedy = (
                    f"An array's ids are its row numbers, 0 to {len(self.ids) - 1:,}. For other "
                    "ids, give a table with a column named id."
                )
            faults.append(
                f"{self.source}: no features for {counted(len(missing), 'object')}: "
                f"{listing(missing)}. {remedy}"
            )
        taken = np.array(sorted({row for rows in found for row in rows}), np.int64)
        numbers = dict(zip(taken.tolist(), self._numbers(taken), strict=True))
        for first, *others in filter(None, found):
            faults += self._bad_numbers(first, numbers[first])
            faults += [
                f"{self.source}, {self._place(row)}: the id {quoted(self.ids[row])} has different "
                f"features on {self._place(first)}. Keep one row for each id."
                for row in others
                if not np.array_equal(numbers[row], numbers[first], equal_nan=True)
            ]
        if faults:
            raise InputError(*without_repeats(faults))
        return Features.of(np.array([numbers[rows[0]] for rows in found], float), self.columns)

    def _numbers(self, rows: NDArray[np.int64]) -> Vectors:
        if isinstance(self.content, SourceTable):
            return numbers_in(self.content, self.positions, rows)
        return self.content[rows]

    def _bad_numbers(self, row: int, numbers: Vectors) -> list[str]:
        bad = np.flatnonzero(~(np.abs(numbers, dtype=float) < _LARGEST))
        if not len(bad):
            return []
        name, cell = f"column {bad[0]}", str(numbers[bad[0]])
        if isinstance(table := self.content, SourceTable):
            position = self.positions[bad[0]]
            name = quoted(table.header[position])
            cell = table.cells(position)[row]
        others = len(bad) - 1
        more = f", with the same problem in {counted(others, 'more column')}" if others else ""
        return [
            f"{self.source}, {self._place(row)}: {name} of {quoted(self.ids[row])} is "
            f"{quoted(cell) if cell else 'empty'}{more}. A feature must be a finite number, with a "
            "point as the decimal mark. Fill in the cell, or drop the column."
        ]

    def _place(self, row: int) -> str:
        return self.content.place(row) if isinstance(self.content, SourceTable) else f"row {row}"


def examine(
    features: Features, objects: Sequence[str], source: object, uses_constants: bool = False
) -> list[str]:
    """Return notices about constant features, and about objects with identical features.

    Raise InputError if all the objects have the same features.
    """
    vectors, said = features.vectors, []
    constant = np.flatnonzero((vectors == vectors[0]).all(axis=0)).tolist()
    if len(constant) == vectors.shape[1]:
        raise InputError(
            f"{source}: all objects have the same features. Give features that tell them apart."
        )
    # Some constant features are normal in a pretrained model's output, and need no notice.
    if constant and not (features.model or uses_constants):
        names = [
            features.columns[index] if features.columns else f"column {index}" for index in constant
        ]
        said.append(
            "These features are the same for all objects, so they are not used: "
            f"{listing(names, 5)}."
        )
    alike: dict[bytes, list[str]] = {}
    for name, vector in zip(objects, vectors, strict=True):
        alike.setdefault(vector.tobytes(), []).append(name)
    shown = ([*names[:3], "..."] if len(names) > 3 else names for names in alike.values())
    if sets := [" = ".join(names) for names in shown if len(names) > 1]:
        said.append(f"These objects have equal features: {listing(sets, 5)}.")
    return said


def bare_array(source: Source) -> Vectors | None:
    """Return the numbers of a .npy file or of a data frame without any labels, or else None."""
    if isinstance(source, Frame):
        frame = source.frame
        is_numbered = frame.index.equals(pd.RangeIndex(len(frame))) and not frame.index.name
        if source.has_header or not is_numbered:
            return None
        array = frame.to_numpy()
        return array if array.dtype.kind in "biuf" else None
    if source.suffix.lower() != ".npy":
        return None
    if not source.is_file():
        raise InputError(f"{source}: no such file.")
    with refusing_damage(str(source), "NumPy file", "Save it again as an array of numbers"):
        array = np.lib.format.open_memmap(source, "r")  # This never loads a pickle.
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{source}: holds {array.dtype} in the shape {array.shape}. Save numbers, with a row "
            "for each object."
        )
    return array


def _refuse_own_ids(source: Source, array: Vectors, spellings: Spellings) -> None:
    """Refuse an array whose first column holds the ids in another order, as after reset_index."""
    first = [f"{number:.15g}" for number in array[:, :1].ravel().tolist()]
    is_other_order = first != [*map(str, range(len(first)))] and array.shape[1] > 1
    if (
        is_other_order
        and 5 <= len(first) == len({*first})
        and {*first} >= {own[0] for own in spellings}
    ):
        raise InputError(
            f"{source}: its first column holds the objects' ids, but an array's ids are its row "
            "numbers, which differ. Give a table with a column named id."
        )


def _require_width(source: Source, width: int, fitted: Mapping[str, Any] | None) -> None:
    if fitted and width != fitted["count"]:
        raise InputError(
            f"{source}: has {counted(width, 'feature')}, but the model was fitted to "
            f"{fitted['count']:,}. Compute the features in the same way as for the fit."
        )
    if not 1 <= width <= MOST_FEATURES:
        raise InputError(
            f"{source}: has {counted(width, 'feature')}. Give from 1 to {MOST_FEATURES:,} columns "
            "of numbers. If you have more, use their leading principal components."
        )
