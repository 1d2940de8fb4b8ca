"""What else is known of objects or of workers: further columns, each of numbers or of classes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.features import numbers_in
from trainables.data.readers.ids import MISSING, as_ids
from trainables.data.readers.layouts import WORKERS
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.formats import read_only_table
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import NoHeaderError, Table
from trainables.errors import InputError, about, counted, listing, quoted, without_repeats

MOST_ATTRIBUTES = 100
#: Notices are stored and shared with a run. Those about participants begin with this key in place
#: of the file's path, and quote no cell.
PARTICIPANTS_KEY = "data.workers"
_BLANK = {"", *MISSING} - {"none"}  # Which is a class, as in "musical training: none".
#: Cells that are numbers to Python and codes or words to people.
_NO_QUANTITY = re.compile(r"0\d|.*_|true|false", re.IGNORECASE)
_LIKE_A_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*")
_KEYS = (*WORKERS, "id")


def attributes_in(
    table: Table, taken: Collection[int], notes: list[str], private: bool = False
) -> pd.DataFrame:
    """Return a table's named columns other than those at the `taken` positions."""
    positions: dict[str, int] = {}
    table = replace(table, source=PARTICIPANTS_KEY) if private else table
    for position, name in enumerate(table.header):
        if name and position not in taken and not name.startswith("__index_level_"):
            positions.setdefault(name, position)
    if len(positions) > MOST_ATTRIBUTES:
        notes.append(
            f"{table.source}: of its {len(positions):,} further columns, the first "
            f"{MOST_ATTRIBUTES} are used."
        )
    used = list(positions.items())[:MOST_ATTRIBUTES]
    return pd.DataFrame(
        {name: _typed(table, at, notes, private) for name, at in used}, index=range(table.rows)
    )


def _typed(table: Table, position: int, notes: list[str], private: bool) -> "pd.Series[Any]":
    column = Column.of(table.cells(position))
    blank, numbers = column.each(lambda cell: cell.lower() in _BLANK), numbers_in([column])[:, 0]
    are_codes, others = any(map(_NO_QUANTITY.match, column.held())), ~(blank | np.isfinite(numbers))
    if are_codes or others.any():
        if not are_codes and column.each(_LIKE_A_NUMBER.fullmatch).sum() > (~blank).sum() / 2:
            row = int(others.argmax())
            cell = "a cell" if private else quoted(column[row])
            notes.append(
                f"{table.source}, {table.places([row])[0]}: {cell} is no plain "
                f"number, so {quoted(table.header[position])} is read as classes. For a quantity, "
                "write numbers as in -1003.5, and leave other cells empty."
            )
        return pd.Series(column.each(str, object), dtype="string").mask(blank)
    whole = (numbers[~blank] % 1 == 0).all() and (np.abs(numbers[~blank]) < 2**53).all()
    return pd.Series(numbers).astype("Int64" if whole else "float64")


def read_participants(path: Path, workers: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """Return a row for each of the `workers`, which is blank for one whom the file lacks."""
    if not workers:
        raise InputError(
            f"{path}: describes workers, and the answers have no worker column. Name it in "
            "data.columns.worker."
        )
    try:
        raw = read_only_table(path, _is_header, "worker")
    except NoHeaderError as error:
        if not error.header:
            raise
        raise InputError(
            f"{path}: a table of workers has the column worker, and at least one more. "
            f"This has: {listing(error.header)}."
        ) from None
    with about(path):
        key = next(filter(None, map(Header(raw.header).find, _KEYS)))
    ids = pd.Series(as_ids(key.read(raw), set(workers)).each(str, object), dtype=object)
    table = attributes_in(raw, [key.position], notes, private=True)
    faults = [*raw.faults, *raw.misfits]
    rows = table.set_axis(range(table.shape[1]), axis=1).assign(id=ids)[ids.isin(workers)]
    ids = rows.drop_duplicates()["id"]
    if not (faults or len(ids)):
        faults.append(
            f'{path}: its column "{key.name}" has none of the answers\' workers, such as '
            f"{quoted(workers[0])}. Spell the ids as the answers do."
        )
    twice = ids[ids.duplicated()]
    faults += [
        f"{raw.source}, {place}: the worker {quoted(each)} has other values on an earlier row. "
        "Keep one row for each worker."
        for place, each in zip(raw.places(twice.index.tolist()), twice, strict=True)
    ]
    if faults:
        raise InputError(*without_repeats(faults))
    if missing := sorted(set(workers) - set(ids)):
        notes.append(
            f"{PARTICIPANTS_KEY}: no row for {counted(len(missing), 'worker')}: "
            f"{listing(missing, 5)}."
        )
    return table.loc[ids.index].set_axis(ids).reindex(list(workers)).reset_index(drop=True)


def _is_header(names: Sequence[str]) -> bool:
    return sum(map(bool, names)) > 1 and any(map(Header(names).has, _KEYS))
