"""Rows among the answers that are really headers or titles."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainables.data.answers import Mask
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.header import Field, squashed
from trainables.data.readers.tables.table import Table, is_number

_IMPORT_ID = re.compile(r"""\{["']ImportId""")


def without_qualtrics_labels(table: Table, answer: Field | None) -> Table:
    """Drop the rows below a header in which Qualtrics gives each question's text and ImportId."""
    responses = [at for at, name in enumerate(table.header) if squashed(name) == "responseid"]
    count = 0
    for position in responses[:1] or ([answer.position] if answer else []):
        cells = list(Column.of(table.cells(position)[:2]).each(str, object))
        count = max((row for row, cell in enumerate(cells, 1) if _IMPORT_ID.match(cell)), default=0)
        if responses and cells and not count:  # "Response ID", in the survey's language.
            is_label = bool(cells[0]) and not re.search(r"\d|^R_", cells[0])
            count = int(is_label and all(cell.startswith("R_") for cell in cells[1:]))
    return replace(
        table,
        rows=table.rows - count,
        cells=lambda position: table.cells(position)[count:],
        places=lambda rows: table.places([row + count for row in rows]),
    )


def repeated_headers(header: Sequence[str], columns: Sequence[Column], has_sides: bool) -> Mask:
    """Mark the headers of files that were pasted together, given the objects and the answer.

    An object may be called as a column is. It is then in other rows too, or is its row's answer.
    """
    names = {squashed(name) for name in header if name and not is_number(name)}
    repeats = np.ones(len(columns[0]), dtype=bool)
    for column in columns[:4]:
        if repeats.any() and any(column.values):
            repeats &= column.each(lambda cell: squashed(cell) in names)
    if repeats.any():
        here, elsewhere = _cells(columns[:3], repeats), _cells(columns[:3], ~repeats)
        answers = _cells(columns[3:4], repeats) if has_sides else set()
        repeats &= not repeats.all() and here.isdisjoint(elsewhere | answers)
    return repeats


def starts_with_header(shown: Sequence[Column]) -> bool:
    """Say whether the first row of objects is too unlike the rest to be an answer."""
    first, below = [column[0] for column in shown], _cells(shown, slice(1, None))
    words_over_numbers = not any(map(is_number, first)) and all(map(is_number, below - {""}))
    never_again = len(set(first) - below) >= 2 and len(shown[0]) > 3 * len(below)
    return bool(below) and (words_over_numbers or never_again)


def _cells(columns: Sequence[Column], rows: Mask | slice) -> set[str]:
    return {cell for column in columns for cell in column.take(rows).held()}
