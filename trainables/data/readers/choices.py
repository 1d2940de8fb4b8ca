"""Which of a row's objects its answer names, and which rows are answers at all."""

from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from trainables.data.answers import Indices, Mask, Query
from trainables.data.readers.form import SIDES, codes_of
from trainables.data.readers.ids import MISSING
from trainables.data.readers.layouts import BLANK, NEITHER, TIE, Layout
from trainables.data.text_columns import TextColumn, distinct, per_cell

Positions = NDArray[np.int8]
Codes = Mapping[str, int]

USABLE, INCOMPLETE, CHECK, TIED, INVALID = range(5)
#: A row is skipped under the first of these reasons that applies.
REASONS = {INCOMPLETE: "blank", CHECK: "attention_check", TIED: "tie", INVALID: "stray"}
#: What an answer may say in place of an option, unless an object has that name.
_WORDS = {
    **dict.fromkeys(["tie", "notsure", "not sure", "unsure"], TIE),
    **dict.fromkeys(["", "skip", "skipped", *MISSING], BLANK),
}


def positions(
    layout: Layout,
    shown: Sequence[TextColumn],
    answer: TextColumn,
    objects: Container[str],
    lenient: bool,
) -> tuple[Positions, Codes]:
    """Return each answer as a position, BLANK, TIE or NEITHER, and the codes that were used.

    The `shown` columns share their categories. With `lenient`, the answers are read as ids if the
    layout's codes do not fit them.
    """
    if layout.codes:
        coded = by_codes(answer, layout.codes)
        if not lenient or NEITHER not in coded:
            return coded, layout.codes
    named = by_id(layout, shown, answer, objects)
    wrong = named == NEITHER
    if layout.codes:
        return (coded, layout.codes) if wrong.any() else (named, {})
    open_to_codes = layout.codes is None and wrong.sum() > (named >= 0).sum()
    if open_to_codes and (codes := _evident(layout, answer)):
        return by_codes(answer, codes), codes
    return named, {}


def distinct_answers(cells: Iterable[str]) -> list[str]:
    """Return the distinct answers, without those that mean a blank or a tie."""
    return sorted({cell for cell in cells if _word(cell) == NEITHER})


def without_options(shown: Sequence[TextColumn]) -> Mask:
    """Mark the rows with NA on both sides, as R writes a question that was not asked."""
    _, second, third = shown
    missing = per_cell(second, lambda cell: cell.casefold() in MISSING)
    return np.asarray(missing & (second.codes == third.codes))


def reasons(
    query: Query, shown: Sequence[TextColumn], position: Positions, blank: Mask
) -> Positions:
    """Return USABLE for each row, or why it is skipped. `blank` marks known incomplete rows."""
    first, second, third = (column.codes for column in shown)
    blank = blank | without_options(shown)
    for column in shown:
        blank = blank | (column == "")
    same_options = second == third
    check = (first == second) | (first == third) | (same_options & (query == "odd_one_out"))
    tie = same_options | (position == TIE)
    return np.select([blank, check, tie], np.array([INCOMPLETE, CHECK, TIED], np.int8), USABLE)


def wrongly_rejected(
    shown: Sequence[TextColumn], position: Positions, rejected: TextColumn
) -> Mask:
    """Mark the anchored rows whose rejected object is given, and is not the other option."""
    _, left, right = shown
    other = np.where(position == 1, right.codes, left.codes)
    return np.asarray((position > 0) & (rejected != "") & (_codes_in(left, rejected) != other))


def is_blank(cell: str) -> bool:
    return _word(cell) == BLANK


def _word(cell: str) -> int:
    return _WORDS.get(cell.casefold(), NEITHER)


def _codes_in(objects: TextColumn, column: TextColumn) -> Indices:
    """Return the code that each cell of a column has among the objects, or else -1."""
    return np.where(
        column == "", -1, objects.categories.get_indexer(column.categories)[column.codes]
    )


def by_codes(answer: TextColumn, codes: Codes) -> Positions:
    """Read answers as codes, ignoring case if possible, because jsPsych's versions differ in it."""
    folded = {key.casefold(): position for key, position in codes.items()}
    known = (folded if len(folded) == len(codes) else {}) | dict(codes)

    def position(cell: str) -> int:
        spellings = (cell, cell.casefold(), cell.removesuffix(".0"))
        return next((known[key] for key in spellings if key in known), _word(cell))

    return per_cell(answer, position, np.int8)


def by_id(
    layout: Layout, shown: Sequence[TextColumn], answer: TextColumn, objects: Container[str]
) -> Positions:
    """Read answers as ids. Where an object is called "tie" or "NA", the word is that object."""
    chosen = _codes_in(shown[0], answer)
    found: Positions = per_cell(
        answer, lambda cell: NEITHER if cell and cell in objects else _word(cell), np.int8
    )
    for position in reversed(layout.options):
        np.putmask(found, chosen == shown[position].codes, position)
    return found


def _evident(layout: Layout, answer: TextColumn) -> Codes | None:
    """Return codes if the answers are clearly sides, or odd-one-out positions from 0 or from 1."""
    cells = {cell.casefold() for cell in distinct_answers(distinct(answer))}
    if cells <= SIDES[layout.query].keys():
        return SIDES[layout.query]
    fitting = [
        codes
        for codes in (codes_of(layout, "from_0"), codes_of(layout, "from_1"))
        if cells <= codes.keys() and cells != {"0", "1"}
    ]
    return fitting[0] if layout.query == "odd_one_out" and len(fitting) == 1 else None
