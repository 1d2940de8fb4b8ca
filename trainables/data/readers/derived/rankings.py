"""Questions with any number of options, as the anchored answers that they imply.

An option that was picked is more like the anchor than each that was picked later, or not at all.
So a full ranking of 8 options gives 28 answers, and the first 2 of 8 give 7 + 6.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trainables.data.answers import Indices, Mask
from trainables.data.readers.choices import is_blank
from trainables.data.readers.derived.answers import ANSWERS, EVEN, LEFT, NO_ANSWER, RIGHT, Derived
from trainables.data.readers.form import Form
from trainables.data.readers.ids import MISSING, as_ids, meant_as_written
from trainables.data.readers.layouts import Ranking
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.header import nested, squashed
from trainables.errors import quoted

#: The rank of an option that was not picked, and of a place in which no option stood.
_LAST, _ABSENT = 2**30, -1
_RANK = re.compile(r"(\d{1,6})(\.0)?", re.ASCII)
_MOST_OPTIONS = 1000


def from_rankings(
    columns: Sequence[Column],
    names: Sequence[str],
    shown: int,
    ranking: Ranking,
    form: Form,
    source: str,
    expected: Column | None = None,
) -> Derived:
    """Return the answers of rows whose first `shown` columns are the anchor and the options.

    `expected` has the right answers of checks, written as the picks are or as ids.
    """
    options, answers = items_of(columns[1:shown], source), items_of(columns[shown:], source)
    options += [Column.filled("", len(columns[0]))] * (2 - len(options))
    options = _without_padding(options, columns[0])
    meant = meant_as_written([columns[0], *options])
    objects = Column.joined([as_ids(each, meant) for each in (columns[0], *options)])
    anchor, *_ = codes = objects.codes.reshape(1 + len(options), -1)
    answers = [as_ids(each, meant, answers=True) for each in answers]
    present = np.array([*map(bool, objects.values)], bool)[offered := codes[1:].T]
    if ranking.are_ranks:
        ranks, faults = _as_given(answers, present)
    else:
        places = _places(answers, objects.values, offered, names[1:shown], form)
        ranks, faults = _in_order(answers, places, present)
    ranks[faults.each(bool)] = _LAST
    ranks[~present] = _ABSENT
    rows, left, right, answer = _pairs(ranks, offered == anchor[:, None], source)
    derived = (anchor[rows], offered[rows, left], offered[rows, right])
    as_columns = [Column(objects.values, each) for each in derived]
    if expected is not None:
        (place,) = _places([as_ids(expected, meant)], objects.values, offered, names[1:shown], form)
        own = offered[np.arange(len(place)), place]
        codes = np.where(place >= 0, own, len(objects.values) + expected.codes).astype(np.int32)
        expected = Column([*objects.values, *expected.values], codes)
    as_columns.append(Column(ANSWERS, answer.astype(np.int32)))
    return Derived(rows, as_columns, faults, 1 / present.sum(axis=1).clip(1), expected)


def items_of(columns: Sequence[Column], source: str) -> list[Column]:
    """Return the columns, or for a single one whose cells are lists, a column for each item."""
    lists = [nested(cell) for cell in columns[0].values] if len(columns) == 1 else []
    width = max((len(each) for each in lists if isinstance(each, list)), default=len(columns))
    limits.refuse_above(_MOST_OPTIONS, width, source, "options in a question")
    limits.refuse_above(limits.ROWS, width * len(columns[0]), source, "options in all")
    if not any(isinstance(each, list) for each in lists):
        return list(columns)
    pairs = zip(lists, columns[0].values, strict=True)
    cells = [each if isinstance(each, list) else [cell] for each, cell in pairs]
    return [
        Column([as_text(each[at]) if at < len(each) else "" for each in cells], columns[0].codes)
        for at in range(max(width, 1))
    ]


def _without_padding(options: list[Column], anchor: Column) -> list[Column]:
    """Blank a word such as R's NA, if it only ever fills the end of a row and is no anchor."""
    words = {cell for each in options for cell in each.held() if cell.casefold() in MISSING}
    words -= set(anchor.held())
    for before, after in pairwise(options):
        words -= set(before.take(~after.each({"", *words}.__contains__)).held())
    return [each.mapped(lambda cell: "" if cell in words else cell) for each in options]


def _places(
    picks: Sequence[Column],
    objects: Sequence[str],
    offered: NDArray[np.int32],
    names: Sequence[str],
    form: Form,
) -> Indices:
    """Return where among its row's options each pick stood, or -1, with shape (picks, rows).

    A pick is a position if `data.choice` says so. Otherwise it is an id, unless no pick is one and
    they are the names of the options' columns.
    """
    code = {name: at for at, name in enumerate(objects) if name}
    held = {cell for column in picks for cell in column.held() if not is_blank(cell)}
    if form.choice in ("from_0", "from_1"):
        place = {str(at + (form.choice == "from_1")): at for at in range(offered.shape[1])}
    elif not form.choice and len(names) > 1 and held.isdisjoint(code) and form.has_header:
        place = {squashed(name): at for at, name in enumerate(names)}
        picks = [column.mapped(squashed) for column in picks]
    else:
        ids = (column.each(lambda cell: code.get(cell, -1), np.int32) for column in picks)
        found = (offered == each[:, None] for each in ids)
        return np.array([np.where(each.any(axis=1), each.argmax(axis=1), -1) for each in found])
    return np.array([column.each(lambda cell: place.get(cell, -1), np.int64) for column in picks])


def _in_order(picks: Sequence[Column], places: Indices, present: Mask) -> tuple[Indices, Column]:
    """Return each option's rank from the picks, and a fault for each row that has a wrong pick."""
    rows, ranks = np.arange(len(present)), np.full(present.shape, _LAST)
    unknown, repeated, late = np.zeros((3, *places.shape), dtype=bool)
    ended = np.zeros(len(present), dtype=bool)
    for rank, (column, place) in enumerate(zip(picks, places, strict=True)):
        found = (place >= 0) & present[rows, place]
        blank = column.each(is_blank) & ~found
        unknown[rank], late[rank] = ~found & ~blank, found & ended
        repeated[rank] = found & (ranks[rows, place] != _LAST)
        ranks[rows[found], place[found]] = rank
        ended |= blank
    wrong = unknown | repeated | late

    def fault(row: int) -> str:
        pick = quoted(picks[rank := int(wrong[:, row].argmax())][row])
        if not unknown[rank, row]:
            return f"{pick} is picked {'twice' if repeated[rank, row] else 'after a blank pick'}."
        return f"the pick {pick} is none of the row's options." + pick.strip('"').isdecimal() * (
            " If picks are positions, set data.choice to from_0 or from_1. If the numbers are each "
            "option's rank, name their columns as ranks in data.columns."
        )

    return ranks, Column.sparse(wrong.any(axis=0), fault)


def _as_given(columns: Sequence[Column], present: Mask) -> tuple[Indices, Column]:
    """Return each option's rank from its own column, and a fault for each row with a wrong one."""

    def rank(cell: str) -> int:
        given = int(found[1]) if (found := _RANK.fullmatch(cell)) else 0
        return _LAST if is_blank(cell) else given * (given <= len(columns))

    ranks = np.zeros((len(present), max(len(columns), present.shape[1])), np.int64)
    for at, column in enumerate(columns):
        ranks[:, at] = column.each(rank, np.int64)
    wrong = ranks == 0

    def fault(row: int) -> str:
        if len(columns) != present.shape[1]:
            return f"{present.shape[1]} options have {len(columns)} ranks. Name one for each."
        cell = quoted(columns[int(wrong[row].argmax())][row])
        return f"the rank {cell} must be a whole number from 1 to {len(columns)}, or blank."

    faulty = wrong.any(axis=1) | (len(columns) != present.shape[1])
    return ranks[:, : present.shape[1]], Column.sparse(faulty, fault)


def _pairs(ranks: Indices, is_anchor: Mask, source: str) -> Indices:
    """Return the row, the two options' places and the answer of every pair whose ranks differ.

    A row that offers its anchor is an attention check, and gives just one pair: the anchor, and
    the first pick or another option. A row without any pair gives a tie or a blank.
    """
    rows, present = np.arange(len(ranks)), ranks != _ABSENT
    answered = (present & (ranks < _LAST)).any(axis=1)
    is_check = (is_anchor & present).any(axis=1)
    left, found, total = np.where(is_check, is_anchor.argmax(axis=1), present.argmax(axis=1)), [], 0
    pending = np.where(present & ~is_check[:, None], ranks, _LAST)
    while len(some := np.flatnonzero(pending.min(axis=1, initial=_LAST) < _LAST)):
        best = pending[some].argmin(axis=1)
        at, worse = np.nonzero(ranks[some] > ranks[some, best][:, None])
        limits.refuse_above(limits.ROWS, total := total + len(at), source, "rows")
        pending[some, best], best = _LAST, best[at]
        sides = np.minimum(best, worse), np.maximum(best, worse)
        found.append([some[at], *sides, np.where(best < worse, LEFT, RIGHT)])

    others = np.where(present, ranks, _LAST + 1)
    others[rows, left] = _LAST + 2
    right = others.argmin(axis=1)
    order = np.sign(ranks[rows, right] - ranks[rows, left])
    answer = np.where(answered, np.array([EVEN, LEFT, RIGHT])[order], NO_ANSWER)
    unpaired = np.ones(len(ranks), dtype=bool)
    for each in found:
        unpaired[each[0]] = False
    found.append([each[unpaired] for each in (rows, left, right, answer)])
    pairs = np.concatenate(found, axis=1)
    return np.asarray(pairs[:, np.argsort(pairs[0], kind="stable")])
