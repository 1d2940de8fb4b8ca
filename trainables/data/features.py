"""Features: a vector of numbers for each object, read from a table or a NumPy file."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.images import composed
from trainables.data.readers.ids import as_ids, stems
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.formats import read_only_table
from trainables.data.readers.tables.header import Field, Header
from trainables.data.readers.tables.table import NoHeaderError, Table, refusing_damage
from trainables.errors import InputError, about, counted, listing, quoted, without_repeats

#: With the shape (objects, features).
Vectors = NDArray[np.floating]

MOST_FEATURES = 8192
_INDEX = "__index_level_0__"  # As pandas calls an index without a name in Parquet.
_ID_COLUMNS = ("id", "object", _INDEX)
#: Beyond this a square overflows 32 bits.
_LARGEST = 1e18
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE][+-]?\d+)?")
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True, eq=False)
class Features:
    """Some objects' vectors, and where they came from, so that new objects can get the like.

    A table gives their `columns`. A pretrained `model` `reads` either "images" or "names".
    `images` maps the stems of image files to their objects, where those have other names.
    """

    vectors: Vectors = field(repr=False)
    fingerprint: str
    columns: Sequence[str] = ()
    model: str | None = None
    reads: str | None = None
    images: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, vectors: Vectors, columns: Sequence[str] = ()) -> Self:
        content = json.dumps(list(columns)).encode() + vectors.tobytes()
        return cls(vectors, hashlib.sha256(content).hexdigest(), columns)

    @property
    def origin(self) -> dict[str, Any]:
        """All but the vectors, in the form of JSON."""
        known: dict[str, Any] = {
            "model": self.model,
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
    """The rows of a file of features. Its numbers are checked only for the rows that are taken.

    `numbers` is NaN where a cell holds none, and `table` is None for a NumPy file.
    """

    path: Path
    ids: Sequence[str]
    numbers: NDArray[np.floating]
    columns: Sequence[str] = ()
    table: Table | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.suffix.lower() == ".npy":
            return cls(path, [*map(str, range(len(numbers := _array(path))))], numbers)
        table = _table(path)
        with about(path):
            key = next(filter(None, map(Header(table.header).find, _ID_COLUMNS)), Field(0, ""))
        ids = as_ids(key.read(table)).each(str, object)
        # A first column without a name is the index of pandas or R: the ids, or else row numbers.
        named = [
            (at, name)
            for at, name in enumerate(table.header)
            if name not in ("", _INDEX) and at != key.position
        ]
        _require_width(path, len(named))
        columns = [name for _, name in named]
        if twice := [name for name, count in Counter(columns).items() if count > 1]:
            raise InputError(f"{path}: several columns are called {listing(twice)}. Rename them.")
        numbers = numbers_in([Column.of(table.cells(at)) for at, _ in named])
        return cls(path, ids.tolist(), numbers, columns, table)

    @property
    def objects(self) -> list[str]:
        """The distinct ids, in the file's order."""
        return list(dict.fromkeys(filter(None, self.ids)))

    def rows_of(self, spellings: Sequence[Sequence[str]]) -> list[list[int]]:
        """Return each object's rows, under the first of its spellings that has any."""
        rows: dict[str, list[int]] = {}
        known = {each for some in spellings for each in some}
        short = stems(set(self.ids), known)
        for row, cell in enumerate(self.ids):
            rows.setdefault(composed(short[cell]), []).append(row)
        return [next(filter(None, map(rows.get, map(composed, some))), []) for some in spellings]

    def features(self, spellings: Sequence[Sequence[str]]) -> Features:
        """Return the features of some objects, or raise InputError that names every fault."""
        found, faults = self.rows_of(spellings), []
        if missing := [some[0] for some, rows in zip(spellings, found, strict=True) if not rows]:
            remedy = "Give every object a row."
            if self.table is None:
                remedy = (
                    f"A NumPy file's ids are its row numbers, 0 to {len(self.ids) - 1:,}. For "
                    "other ids, save a CSV with the column id."
                )
            faults.append(
                f"{self.path}: no features for {counted(len(missing), 'object')}: "
                f"{listing(missing)}. {remedy}"
            )
        for first, *others in filter(None, found):
            faults += self._bad_numbers(first)
            faults += [
                f"{self._place(row)}: the id {quoted(self.ids[row])} has other features on "
                f"{self._place(first, '')}. Keep one row for it."
                for row in others
                if not np.array_equal(self.numbers[row], self.numbers[first], equal_nan=True)
            ]
        if faults:
            raise InputError(*without_repeats(faults))
        taken = self.numbers[[rows[0] for rows in found]]
        return Features.of(np.ascontiguousarray(taken, float), self.columns)

    def like(self, origin: Mapping[str, Any]) -> Self:
        """Return the file with the columns that a model was fitted to, in their order."""
        wanted, count = origin.get("columns"), origin["count"]
        if wanted and self.columns:
            if lacking := [name for name in wanted if name not in self.columns]:
                raise InputError(
                    f"{self.path}: lacks these columns, which the model was fitted to: "
                    f"{listing(lacking)}. Add them."
                )
            order = pd.Index(self.columns).get_indexer(pd.Index(wanted))
            return replace(self, numbers=self.numbers[:, order], columns=wanted)
        if self.numbers.shape[1] != count:
            raise InputError(
                f"{self.path}: has {counted(self.numbers.shape[1], 'feature')}, and the model was "
                f"fitted to {count:,}. Make them in the same way as those."
            )
        return self

    def _bad_numbers(self, row: int) -> list[str]:
        bad = np.flatnonzero(~(np.abs(self.numbers[row], dtype=float) < _LARGEST))
        if not len(bad):
            return []
        name, cell = f"column {bad[0]}", str(self.numbers[row, bad[0]])
        if self.table:
            name = quoted(self.columns[bad[0]])
            position = list(self.table.header).index(self.columns[bad[0]])
            cell = Column.of(self.table.cells(position))[row]
        more = f", and so in {counted(len(bad) - 1, 'more column')}" * (len(bad) > 1)
        return [
            f"{self._place(row)}: {name} of {quoted(self.ids[row])} is "
            f"{quoted(cell) if cell else 'empty'}{more}. A feature is a finite number, with a "
            "point for decimals: fill it in, or drop the column."
        ]

    def _place(self, row: int, source: str | None = None) -> str:
        place = self.table.places([row])[0] if self.table else f"row {row}"
        return place if source == "" else f"{self.path}, {place}"


def examine(features: Features, objects: Sequence[str], source: object) -> list[str]:
    """Return notices on features that say less than it seems. Refuse those that say nothing."""
    vectors, said = features.vectors, []
    constant = np.flatnonzero((vectors == vectors[0]).all(axis=0)).tolist()
    if len(constant) == vectors.shape[1]:
        raise InputError(
            f"{source}: all objects have the same features. Give features that tell them apart."
        )
    if constant and not features.model:  # The margins of images, say, are no news.
        names = [features.columns[at] if features.columns else f"column {at}" for at in constant]
        said.append(
            f"These features are the same for all objects, and unused: {listing(names, 5)}."
        )
    alike: dict[bytes, list[str]] = {}
    for name, vector in zip(objects, vectors, strict=True):
        alike.setdefault(vector.tobytes(), []).append(name)
    if sets := [
        " = ".join(each[:3]) + " = ..." * (len(each) > 3) for each in alike.values() if each[1:]
    ]:
        said.append(f"These objects have equal features: {listing(sets, 5)}.")
    return said


def _array(path: Path) -> NDArray[np.floating]:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    with refusing_damage(str(path), "NumPy file", "Save it again as an array of numbers"):
        array = np.lib.format.open_memmap(path, "r")  # Which opens no pickle.
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{path}: holds {array.dtype} in the shape {array.shape}. Save numbers, with a row for "
            "each object."
        )
    _require_width(path, array.shape[1])
    return array


def _table(path: Path) -> Table:
    try:
        table = read_only_table(path, _is_header, "feature")
    except NoHeaderError as error:
        if not error.header:
            raise
        raise InputError(
            f"{path}: a table of features has the column id, and columns of numbers. "
            f"This has: {listing(error.header, 8)}."
        ) from None
    if faults := [*table.faults, *table.misfits]:
        raise InputError(*without_repeats(faults))
    return table


def _is_header(names: Sequence[str]) -> bool:
    indexed = len(names) > 1 and not names[0] and all(names[1:])
    return indexed or any(map(Header(names).has, _ID_COLUMNS))


def _require_width(path: Path, width: int) -> None:
    if not 1 <= width <= MOST_FEATURES:
        raise InputError(
            f"{path}: has {counted(width, 'feature')}. Give from 1 to {MOST_FEATURES:,} columns of "
            "numbers, or the leading principal components of more."
        )


def numbers_in(columns: Sequence[Column]) -> NDArray[np.floating]:
    """Return some columns as numbers, with NaN where a cell holds none.

    A comma is a decimal mark if some cell shows that it is, and none has a point. Otherwise a cell
    such as 1,200 is in doubt.
    """
    cells = [cell for each in columns for cell in each.values]
    commas = not any("." in cell for cell in cells) and any(map(_DECIMAL_COMMA.fullmatch, cells))

    def number(cell: str) -> float:
        try:
            return float(_TRUTH.get(cell.lower()) or (cell.replace(",", ".") if commas else cell))
        except ValueError:
            return np.nan

    return np.column_stack([each.each(number, float) for each in columns])
