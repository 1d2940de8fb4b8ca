"""Questions with any number of options, as the anchored answers that they imply.

An option that was picked is more like the anchor than each that was picked later, or not at all.
So a full ranking of 8 options gives 28 answers, and the first 2 of 8 give 7 + 6.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

import numpy as np
from numpy.typing import NDArray

from trainables.data.answers import Indices, Mask
from trainables.data.readers.answer_table import (
    DERIVED_ANSWERS,
    EVEN,
    LEFT,
    NO_ANSWER,
    RIGHT,
    AnswerTable,
    row_faults,
)
from trainables.data.readers.choices import is_blank
from trainables.data.readers.form import SIDES, Form, position_codes
from trainables.data.readers.ids import MISSING, as_ids, meant_as_written
from trainables.data.readers.layouts import RankingColumns
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.header import nested, squashed
from trainables.data.text_columns import (
    TextColumn,
    constant,
    distinct,
    factorize,
    from_codes,
    map_cells,
    per_cell,
)
from trainables.errors import listing, quoted

#: _LAST is the rank of an option that was not picked, and _ABSENT that of an empty option cell.
_LAST, _ABSENT = 2**30, -1
_RANK = re.compile(r"(\d{1,6})(\.0)?", re.ASCII)
_MOST_OPTIONS = 1000


def from_rankings(
    file: AnswerTable, shown: int, ranking: RankingColumns, form: Form
) -> AnswerTable:
    """Return the answers of rows whose first `shown` columns are the anchor and the options."""
    anchors, names = file.columns[0], file.names
    options = items_of(file.columns[1:shown], file.source)
    options += [constant("", len(file))] if len(options) < 2 else []
    options = _without_padding(options, anchors)
    meant = meant_as_written([anchors, *options])
    codes, objects = factorize([as_ids(column, meant) for column in (anchors, *options)])
    codes = codes.reshape(1 + len(options), -1)
    anchor, offered = codes[0], codes[1:].T
    present = np.array([*map(bool, objects)], bool)[offered]
    picks = [
        as_ids(pick, meant, answers=True) for pick in items_of(file.columns[shown:], file.source)
    ]
    if ranking.are_ranks:
        ranks, faults = _as_given(picks, present)
    else:
        ranks, faults = _in_order(
            picks, _pick_positions(picks, objects, offered, names[1:shown], form), present
        )
    ranks[faults != ""] = _LAST
    ranks[~present] = _ABSENT
    rows, left, right, answer = _pairs(ranks, offered == anchor[:, None], file.source)
    columns = [
        from_codes(role, objects)
        for role in (anchor[rows], offered[rows, left], offered[rows, right])
    ]

    extra = dict(file.extra)
    key = (form.checks["answer"] if form.checks else None) or ""
    if key in extra and squashed(key) not in map(squashed, names[:shown]):
        # The correct answers of attention checks may be written like the picks. Convert them to
        # ids.
        (place,) = _pick_positions(
            [as_ids(extra[key], meant)], objects, offered, names[1:shown], form
        )
        unchanged = len(objects) + extra[key].codes.astype(np.int32)
        codes = np.where(place >= 0, offered[np.arange(len(file)), place], unchanged)
        extra[key] = from_codes(codes, [*objects, *extra[key].categories])
    option_names = f"[{listing(names[1:shown], 10)}]"
    return replace(
        file,
        layout=replace(file.layout, codes=SIDES["anchored"]),
        names=[names[0], option_names, option_names, f"[{listing(names[shown:], 10)}]"],
        extra=extra,
        faults=faults,
        guess=1 / present.sum(axis=1).clip(1),
    ).expanded(rows, [*columns, from_codes(answer, DERIVED_ANSWERS)])


def items_of(columns: Sequence[TextColumn], source: str) -> list[TextColumn]:
    """Return the columns, or for a single one whose cells are lists, a column for each item."""
    cells = columns[0].categories.tolist() if len(columns) == 1 else []
    lists = {cell: items for cell in cells if isinstance(items := nested(cell), list)}
    width = max(map(len, lists.values()), default=len(columns))
    limits.refuse_above(_MOST_OPTIONS, width, source, "options in a question")
    limits.refuse_above(limits.ROWS, width * len(columns[0]), source, "options in all")
    if not lists:
        return list(columns)
    rows = (lists.get(cell, [cell]) or [""] for cell in cells)
    by_item = zip_longest(*rows)
    return [from_codes(columns[0].codes, [*map(as_text, items)]) for items in by_item]


def _without_padding(options: list[TextColumn], anchor: TextColumn) -> list[TextColumn]:
    """Blank out padding such as R's NA: a word that only ends rows and is never an anchor."""
    words = {cell for cell in distinct(*options) if cell.casefold() in MISSING}
    words -= set(distinct(anchor))
    for before, after in pairwise(options):
        words -= set(distinct(before[~after.isin(["", *words])]))
    return [map_cells(column, lambda cell: "" if cell in words else cell) for column in options]


def _pick_positions(
    picks: Sequence[TextColumn],
    objects: Sequence[str],
    offered: NDArray[np.int32],
    names: Sequence[str],
    form: Form,
) -> Indices:
    """Return each pick's position among its row's options, or -1, with shape (picks, rows).

    A pick is a position if `data.choice` says so. Otherwise it is an id, unless no pick matches an
    id. The picks are then read as the names of the options' columns.
    """
    code = {name: number for number, name in enumerate(objects) if name}
    held = {cell for cell in distinct(*picks) if not is_blank(cell)}
    if form.choice in ("from_0", "from_1"):
        place = position_codes(form.choice, range(offered.shape[1]))
    elif not form.choice and len(names) > 1 and held.isdisjoint(code) and form.has_header:
        place = {squashed(name): position for position, name in enumerate(names)}
        picks = [map_cells(column, squashed) for column in picks]
    else:
        ids = (per_cell(column, lambda cell: code.get(cell, -1), np.int32) for column in picks)
        found = (offered == pick[:, None] for pick in ids)
        return np.array([np.where(same.any(axis=1), same.argmax(axis=1), -1) for same in found])
    return np.array(
        [per_cell(column, lambda cell: place.get(cell, -1), np.int64) for column in picks]
    )


def _in_order(
    picks: Sequence[TextColumn], places: Indices, present: Mask
) -> tuple[Indices, TextColumn]:
    """Return each option's rank from the picks, and a fault for each row that has a wrong pick."""
    rows, ranks = np.arange(len(present)), np.full(present.shape, _LAST)
    unknown, repeated, late = np.zeros((3, *places.shape), dtype=bool)
    ended = np.zeros(len(present), dtype=bool)
    for rank, (column, place) in enumerate(zip(picks, places, strict=True)):
        found = (place >= 0) & present[rows, place]
        blank = per_cell(column, is_blank) & ~found
        unknown[rank], late[rank] = ~found & ~blank, found & ended
        repeated[rank] = found & (ranks[rows, place] != _LAST)
        ranks[rows[found], place[found]] = rank
        ended |= blank
    wrong = unknown | repeated | late

    def fault(row: int) -> str:
        pick = quoted(str(picks[rank := int(wrong[:, row].argmax())][row]))
        if not unknown[rank, row]:
            return f"{pick} is picked {'twice' if repeated[rank, row] else 'after a blank pick'}."
        remedy = (
            " If picks are positions, set data.choice to from_0 or from_1. If the numbers are each "
            "option's rank, name their columns as ranks in data.columns."
        )
        is_number = pick.strip('"').isdecimal()
        return f"the pick {pick} is not one of the row's options.{remedy if is_number else ''}"

    return ranks, row_faults(wrong.any(axis=0), fault)


def _as_given(columns: Sequence[TextColumn], present: Mask) -> tuple[Indices, TextColumn]:
    """Return each option's rank from its own column, and a fault for each row with a wrong one."""

    def rank(cell: str) -> int:
        given = int(found[1]) if (found := _RANK.fullmatch(cell)) else 0
        return _LAST if is_blank(cell) else given if given <= len(columns) else 0

    ranks = np.zeros((len(present), max(len(columns), present.shape[1])), np.int64)
    for position, column in enumerate(columns):
        ranks[:, position] = per_cell(column, rank, np.int64)
    wrong = ranks == 0

    def fault(row: int) -> str:
        if len(columns) != present.shape[1]:
            return (
                f"{present.shape[1]} options have {len(columns)} ranks. Name one rank column for "
                "each option."
            )
        cell = quoted(str(columns[int(wrong[row].argmax())][row]))
        return f"the rank {cell} must be a whole number from 1 to {len(columns)}, or blank."

    faulty = wrong.any(axis=1) | (len(columns) != present.shape[1])
    return ranks[:, : present.shape[1]], row_faults(faulty, fault)


def _pairs(ranks: Indices, is_anchor: Mask, source: str) -> Indices:
    """Return the row, the two options' positions and the answer of every pair whose ranks differ.

    A row that offers its anchor is an attention check, and gives just one pair: the anchor, and the
    first pick or another option. A row without any pair gives a tie or a blank.
    """
    rows, present = np.arange(len(ranks)), ranks != _ABSENT
    answered = (present & (ranks < _LAST)).any(axis=1)
    is_check = (is_anchor & present).any(axis=1)
    left, found, total = np.where(is_check, is_anchor.argmax(axis=1), present.argmax(axis=1)), [], 0
    pending = np.where(present & ~is_check[:, None], ranks, _LAST)
    while len(some := np.flatnonzero(pending.min(axis=1, initial=_LAST) < _LAST)):
        best = pending[some].argmin(axis=1)
        row, worse = np.nonzero(ranks[some] > ranks[some, best][:, None])
        limits.refuse_above(limits.ROWS, total := total + len(row), source, "rows")
        pending[some, best], best = _LAST, best[row]
        sides = np.minimum(best, worse), np.maximum(best, worse)
        found.append([some[row], *sides, np.where(best < worse, LEFT, RIGHT)])

    others = np.where(present, ranks, _LAST + 1)
    others[rows, left] = _LAST + 2
    right = others.argmin(axis=1)
    order = np.sign(ranks[rows, right] - ranks[rows, left])
    answer = np.where(answered, np.array([EVEN, LEFT, RIGHT])[order], NO_ANSWER)
    unpaired = np.ones(len(ranks), dtype=bool)
    for paired, *_ in found:
        unpaired[paired] = False
    found.append([part[unpaired] for part in (rows, left, right, answer)])
    pairs = np.concatenate(found, axis=1)
    return np.asarray(pairs[:, np.argsort(pairs[0], kind="stable")])
