"""Expand rows that count the votes for each option into one answer for each vote."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainables.data.answers import Indices
from trainables.data.readers.answer_table import (
    DERIVED_ANSWERS,
    LEFT,
    NO_ANSWER,
    RIGHT,
    AnswerTable,
    row_faults,
)
from trainables.data.readers.form import SIDES
from trainables.data.readers.ids import MISSING
from trainables.data.readers.tables import limits
from trainables.data.text_columns import from_codes, map_cells, per_cell
from trainables.errors import InputError, quoted

_COUNT = re.compile(r"(\d{1,12})(\.0{1,2})?", re.ASCII)  # 1.000 may be a thousand.
_BLANK, _NO_COUNT = -1, -2


def from_votes(file: AnswerTable, roles: Sequence[str]) -> AnswerTable:
    """Return an answer for each vote. The last two columns are counts, with the given `roles`.

    A blank next to the other option's count means 0, because pivot tables in pandas and
    spreadsheets leave such cells blank.
    """
    columns, names = file.columns, file.names
    counts = np.column_stack([per_cell(column, _count, np.int64) for column in columns[3:]])
    unread, votes = (counts == _NO_COUNT).any(axis=1), np.maximum(counts, 0)
    if roles[1] == "votes":
        _refuse_flags(counts[(counts >= 0).all(axis=1)], names[3:], roles[0], file.source)
        votes[:, 1] -= votes[:, 0]
        votes = votes[:, ::-1] if roles[0] == "right_votes" else votes
        votes[(counts == _BLANK).any(axis=1)] = 0
    wrong = unread | (votes < 0).any(axis=1)
    votes[wrong] = 0

    def fault(row: int) -> str:
        cells = [f"{names[role]} {quoted(file.cells(row)[role])}" for role in (3, 4)]
        if unread[row]:
            return (
                f"{cells[counts[row].argmin()]} is not a count of votes, which must be a whole "
                "number."
            )
        return f"{cells[0]} is more than {cells[1]}, which counts all votes."

    # A row without votes gives one blank answer, so that it is counted as skipped.
    tallies = np.column_stack([votes, ~votes.any(axis=1)]).ravel()
    rows, side = np.divmod(_repeated(tallies, file.source), 3)
    answer = from_codes(np.array([LEFT, RIGHT, NO_ANSWER])[side], DERIVED_ANSWERS)
    layout = replace(file.layout, codes=SIDES["anchored"])
    file = replace(file, layout=layout, faults=row_faults(wrong, fault))
    return file.expanded(rows, [*(column[rows] for column in columns[:3]), answer])


def from_signed_counts(file: AnswerTable) -> AnswerTable:
    """Repeat each row as often as cblearn's count says, and keep only that count's sign."""
    *shown, answer = file.columns
    count = {cell: int(cell) for cell in answer.categories if re.fullmatch(r"-?\d{1,12}", cell)}
    rows = _repeated(
        per_cell(answer, lambda cell: abs(count.get(cell) or 1), np.int64), file.source
    )
    signs = map_cells(answer, lambda cell: str(np.sign(count[cell])) if cell in count else cell)
    return file.expanded(rows, [column[rows] for column in (*shown, signs)])


def _refuse_flags(counts: Indices, names: Sequence[str], role: str, source: str) -> None:
    """Refuse a column of votes that is only ever 0 or 1 out of many, as it marks the winner."""
    if len(counts) >= 10 and set(counts[:, 0]) == {0, 1} and np.median(counts[:, 1]) >= 4:
        side, other = ("left", "right") if role == "left_votes" else ("right", "left")
        raise InputError(
            f'{source}: "{names[0]}" is only ever 0 or 1, while "{names[1]}" counts up to '
            f"{counts[:, 1].max():,} votes. So it seems to mark the winner, and not to count "
            f"votes. Name it as choice in data.columns, and set data.choice to {{1: {side}, 0: "
            f"{other}}}."
        )


def _count(cell: str) -> int:
    if found := _COUNT.fullmatch(cell):
        return int(found[1])
    return _BLANK if not cell or cell.casefold() in MISSING else _NO_COUNT


def _repeated(times: Indices, source: str) -> Indices:
    limits.refuse_above(limits.ROWS, int(times.sum(dtype=float)), source, "rows")
    return np.repeat(np.arange(len(times)), times)
