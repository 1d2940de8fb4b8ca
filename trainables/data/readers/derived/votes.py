"""Rows that count the votes for each option, as that many answers."""

import re
from collections.abc import Sequence

import numpy as np

from trainables.data.answers import Indices
from trainables.data.readers.derived.answers import ANSWERS, LEFT, NO_ANSWER, RIGHT, Derived
from trainables.data.readers.ids import MISSING
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.column import Column
from trainables.errors import InputError, quoted

_COUNT = re.compile(r"(\d{1,12})(\.0{1,2})?", re.ASCII)  # 1.000 may be a thousand.
_BLANK, _NO_COUNT = -1, -2


def from_votes(
    columns: Sequence[Column], names: Sequence[str], roles: Sequence[str], source: str
) -> Derived:
    """Return an answer for each vote. The last two columns are counts, with the given `roles`.

    Beside the other option's count, a blank is 0, as pandas and spreadsheets leave it in pivoting.
    """
    *shown, first, second = columns
    counts = np.column_stack([column.each(_count, np.int64) for column in (first, second)])
    unread, votes = (counts == _NO_COUNT).any(axis=1), np.maximum(counts, 0)
    if roles[1] == "votes":
        _refuse_flags(counts[(counts >= 0).all(axis=1)], names[3:], roles[0], source)
        votes[:, 1] -= votes[:, 0]
        votes = votes[:, ::-1] if roles[0] == "right_votes" else votes
        votes[(counts == _BLANK).any(axis=1)] = 0
    wrong = unread | (votes < 0).any(axis=1)
    votes[wrong] = 0

    def fault(row: int) -> str:
        cells = [f"{names[at]} {quoted(columns[at][row])}" for at in (3, 4)]
        if unread[row]:
            return f"{cells[counts[row].argmin()]} is no count of votes, which is a whole number."
        return f"{cells[0]} is more than {cells[1]}, which counts all votes."

    cells = _repeated(np.column_stack([votes, ~votes.any(axis=1)]).ravel(), source)
    rows, answer = cells // 3, np.array([LEFT, RIGHT, NO_ANSWER], np.int32)[cells % 3]
    derived = [*(column.take(rows) for column in shown), Column(ANSWERS, answer)]
    return Derived(rows, derived, Column.sparse(wrong, fault))


def from_signed_counts(columns: Sequence[Column], source: str) -> Derived:
    """Repeat each row as often as cblearn's count says, and keep only that count's sign."""
    *shown, answer = columns
    count = {cell: int(cell) for cell in answer.values if re.fullmatch(r"-?\d{1,12}", cell)}
    rows = _repeated(answer.each(lambda cell: abs(count.get(cell) or 1), np.int64), source)
    signs = answer.mapped(lambda cell: str(np.sign(count[cell])) if cell in count else cell)
    return Derived(rows, [column.take(rows) for column in (*shown, signs)])


def _refuse_flags(counts: Indices, names: Sequence[str], role: str, source: str) -> None:
    """Refuse an option that never has more than one of many votes: its column marks the winner."""
    if len(counts) >= 10 and set(counts[:, 0]) == {0, 1} and np.median(counts[:, 1]) >= 4:
        side, other = ("left", "right") if role == "left_votes" else ("right", "left")
        raise InputError(
            f'{source}: "{names[0]}" is only ever 0 or 1, while "{names[1]}" counts up to '
            f"{counts[:, 1].max():,} votes. So it seems to mark the winner, and not to count. Name "
            f"it as choice in data.columns, and set data.choice to {{1: {side}, 0: {other}}}."
        )


def _count(cell: str) -> int:
    if found := _COUNT.fullmatch(cell):
        return int(found[1])
    return _BLANK if not cell or cell.casefold() in MISSING else _NO_COUNT


def _repeated(times: Indices, source: str) -> Indices:
    limits.refuse_above(limits.ROWS, int(times.sum(dtype=float)), source, "rows")
    return np.repeat(np.arange(len(times)), times)
