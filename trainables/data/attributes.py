"""What else is known of objects or of workers: further columns, each of numbers or of classes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.answers import Floats, Indices
from trainables.data.readers.ids import MISSING
from trainables.data.readers.layouts import WORKERS
from trainables.data.side_tables.numbers import numbers_in
from trainables.data.side_tables.reading import (
    RowKind,
    SideTable,
    Source,
    near_matches,
    read_side_table,
)
from trainables.data.text_columns import TextColumn, distinct, per_cell
from trainables.errors import InputError, counted, listing, quoted, without_repeats

MOST_ATTRIBUTES = 100
#: Notices are stored and shared with a run. Those about participants begin with this key in place
#: of the file's path, and quote no cell.
PARTICIPANTS_KEY = "data.workers"
_BLANK = {"", *MISSING} - {"none"}  # Which is a class, as in "musical training: none".
#: Cells that are numbers to Python and codes or words to people.
_NO_QUANTITY = re.compile(r"0\d|.*_|true|false", re.IGNORECASE)
_LIKE_A_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*")
_WORKERS = RowKind("worker", (*WORKERS, "id", "participant_number", "subject_number"))


def attributes_in(
    side: SideTable, rows: Indices, taken: Collection[int], private: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Return some rows of a table's further columns, except at the `taken` positions, and notices.

    Only these rows decide whether a column holds numbers, so a row of units does no harm.
    """
    positions: dict[str, int] = {}
    table = replace(side.table, source=PARTICIPANTS_KEY) if private else side.table
    notices = [f"{table.source}: {side.doubt}"] if side.doubt else []
    for position in side.others():
        if position not in taken:
            positions.setdefault(table.header[position], position)
    if len(positions) > MOST_ATTRIBUTES:
        notices.append(
            f"{table.source}: of its {len(positions):,} further columns, the first "
            f"{MOST_ATTRIBUTES} are used."
        )
    used = list(positions.values())[:MOST_ATTRIBUTES]
    columns = {}
    for position, numbers in zip(used, numbers_in(table, used, rows, private).T, strict=True):
        column = table.column(position)[rows]
        columns[table.header[position]], spoiler = _typed(column, numbers)
        if spoiler is not None:
            notices.append(
                f"{table.source}, {table.place(rows[spoiler])}: "
                f"{'a cell' if private else quoted(str(column[spoiler]))} is no plain number, so "
                f"{quoted(table.header[position])} is read as classes. For a quantity, write "
                "numbers as in -1003.5, and leave other cells empty."
            )
    return pd.DataFrame(columns, index=range(len(rows))).set_axis(rows), notices


def _typed(column: TextColumn, numbers: Floats) -> "tuple[pd.Series[Any], int | None]":
    """Return a column as numbers or classes, and any row that alone keeps it from being numbers."""
    blank = per_cell(column, lambda cell: cell.lower() in _BLANK)
    are_codes, others = (
        any(map(_NO_QUANTITY.match, distinct(column))),
        ~(blank | np.isfinite(numbers)),
    )
    if are_codes or others.any():
        is_spoilt = (
            not are_codes and per_cell(column, _LIKE_A_NUMBER.fullmatch).sum() > sum(~blank) / 2
        )
        classes = pd.Series(np.asarray(column), dtype="string").mask(blank)
        return classes, int(others.argmax()) if is_spoilt else None
    whole = (numbers[~blank] % 1 == 0).all() and (np.abs(numbers[~blank]) < 2**53).all()
    return pd.Series(numbers).astype("Int64" if whole else "float64"), None


def read_participants(source: Source, workers: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each of the `workers`, blank for one whom the table lacks, and notices."""
    if not workers:
        raise InputError(
            f"{source}: describes workers, and the answers have no worker column. Name it in "
            "data.columns.worker."
        )
    side = read_side_table(source, _WORKERS, [[worker] for worker in workers])
    ids = pd.Series(side.ids, dtype=object)
    missing = sorted(set(workers) - set(ids))
    if near := near_matches(missing, set(ids) - set(workers)):
        raise InputError(f"{source}: no row for {counted(len(missing), 'worker')}. {near}")
    table, notices = attributes_in(side, np.flatnonzero(ids.isin(workers)), (), private=True)
    ids = table.set_axis(range(table.shape[1]), axis=1).assign(id=ids).drop_duplicates()["id"]
    twice = ids[ids.duplicated()]
    if faults := [
        f"{side.table.source}, {side.table.place(row)}: the worker {quoted(worker)} has other "
        "values on an earlier row. Keep one row for each worker."
        for row, worker in zip(twice.index, twice, strict=True)
    ]:
        raise InputError(*without_repeats(faults))
    if missing:
        notices.append(
            f"{PARTICIPANTS_KEY}: no row for {counted(len(missing), 'worker')}: "
            f"{listing(missing, 5)}."
        )
    return table.loc[ids.index].set_axis(ids).reindex(list(workers)).reset_index(drop=True), notices
