"""Attributes of objects or workers: extra columns, each holding either numbers or categories."""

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
#: Notices are stored in the run folder, which may be shared. For privacy, notices about the
#: participants' table begin with this key instead of the file's path, and never quote a cell.
PARTICIPANTS_KEY = "data.workers"
_BLANK = {"", *MISSING} - {"none"}  # "none" is a category, as in "musical training: none".
#: Cells that could be parsed as numbers, but that people mean as codes or words.
_NO_QUANTITY = re.compile(r"0\d|.*_|true|false", re.IGNORECASE)
_LIKE_A_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*")
_WORKERS = RowKind("worker", (*WORKERS, "id", "participant_number", "subject_number"))


def attributes_in(
    side: SideTable, rows: Indices, taken: Collection[int], private: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Return the attributes in some `rows` of a table, and any notices.

    The columns at the `taken` positions are left out. Only the given rows decide whether a column
    holds numbers, so a row of units below the header does no harm.
    """
    positions: dict[str, int] = {}
    table = replace(side.table, source=PARTICIPANTS_KEY) if private else side.table
    notices = [f"{table.source}: {side.doubt}"] if side.doubt else []
    for position in side.others():
        if position not in taken:
            positions.setdefault(table.header[position], position)
    if len(positions) > MOST_ATTRIBUTES:
        notices.append(
            f"{table.source}: the table has {len(positions):,} attribute columns, and only the "
            f"first {MOST_ATTRIBUTES} are used."
        )
    used = list(positions.values())[:MOST_ATTRIBUTES]
    columns = {}
    for position, numbers in zip(used, numbers_in(table, used, rows, private).T, strict=True):
        column = table.column(position)[rows]
        columns[table.header[position]], bad_row = _typed(column, numbers)
        if bad_row is not None:
            notices.append(
                f"{table.source}, {table.place(rows[bad_row])}: "
                f"{'a cell' if private else quoted(str(column[bad_row]))} is not a plain number, "
                f"so {quoted(table.header[position])} is read as categories. To have it read as "
                "numbers, write them like -1003.5, and leave the other cells empty."
            )
    return pd.DataFrame(columns, index=range(len(rows))).set_axis(rows), notices


def _typed(column: TextColumn, numbers: Floats) -> "tuple[pd.Series[Any], int | None]":
    """Return a column as numbers or as categories, and possibly a row to report.

    The row is the first whose cell is not a number, in a column whose cells mostly look like
    numbers.
    """
    blank = per_cell(column, lambda cell: cell.lower() in _BLANK)
    are_codes, others = (
        any(map(_NO_QUANTITY.match, distinct(column))),
        ~(blank | np.isfinite(numbers)),
    )
    if are_codes or others.any():
        is_mostly_numbers = (
            not are_codes and per_cell(column, _LIKE_A_NUMBER.fullmatch).sum() > sum(~blank) / 2
        )
        classes = pd.Series(np.asarray(column), dtype="string").mask(blank)
        return classes, int(others.argmax()) if is_mostly_numbers else None
    whole = (numbers[~blank] % 1 == 0).all() and (np.abs(numbers[~blank]) < 2**53).all()
    return pd.Series(numbers).astype("Int64" if whole else "float64"), None


def read_participants(source: Source, workers: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return a row of attributes for each worker (blank if the table lacks them), and notices."""
    if not workers:
        raise InputError(
            f"{source}: this table describes workers, but the answers have no worker column. Name "
            "that column in data.columns.worker."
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
        f"{side.table.source}, {side.table.place(row)}: the worker {quoted(worker)} has different "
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
