"""Rows among the answers that are really headers or titles."""

import re
from collections.abc import Sequence

import numpy as np

from trainables.data.answers import Mask
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.tables.header import Field, squashed
from trainables.data.readers.tables.table import SourceTable, is_number
from trainables.data.text_columns import TextColumn, distinct, per_cell
from trainables.errors import InputError, counted, listing

_IMPORT_ID = re.compile(r"""\{["']ImportId""")


def without_qualtrics_labels(table: SourceTable, answer: Field | None) -> SourceTable:
    """Drop the rows below a header in which Qualtrics gives each question's text and ImportId."""
    responses = [
        position for position, name in enumerate(table.header) if squashed(name) == "responseid"
    ]
    count = 0
    for position in responses[:1] or ([answer.position] if answer else []):
        cells = list(table.column(position)[:2])
        count = max((row for row, cell in enumerate(cells, 1) if _IMPORT_ID.match(cell)), default=0)
        if responses and cells and not count:  # "Response ID", in the survey's language.
            is_label = bool(cells[0]) and not re.search(r"\d|^R_", cells[0])
            count = int(is_label and all(cell.startswith("R_") for cell in cells[1:]))
    return table.take(slice(count, None)) if count else table


def without_repeated_headers(file: AnswerTable) -> AnswerTable:
    """Drop repeated headers from concatenated files. Refuse a header whose columns differ."""
    if not (repeats := _header_rows(file)).any():
        return file
    questions = list(file.match.questions.values())
    for row in np.flatnonzero(repeats).tolist():
        fields = questions[row % len(questions)]
        names = [field.name for field in fields if field]
        cells = [cell for cell, field in zip(file.cells(row), fields, strict=True) if field]
        if list(map(squashed, cells)) != list(map(squashed, names)):
            raise InputError(
                f"{file.source}, {file.place(row)}: another header begins here, with "
                f"{listing(cells[:3])} instead of {listing(names[:3])}. Save the parts as separate "
                "files."
            )
    count = counted(int(repeats.sum()) // len(questions), "repeat")
    return file.take(np.flatnonzero(~repeats)).with_notice(f"Ignored {count} of the header.")


def _header_rows(file: AnswerTable) -> Mask:
    """Mark the rows whose objects and answer are all names of columns.

    An object may have the same name as a column. It is recognised because it also occurs in other
    rows, or is its row's answer.
    """
    names = {squashed(name) for name in file.table.header if name and not is_number(name)}
    repeats = np.ones(len(file), dtype=bool)
    for column in file.columns[:4]:
        if repeats.any() and any(column.categories):
            repeats &= per_cell(column, lambda cell: squashed(cell) in names)
    if repeats.any():
        here, elsewhere = _cells(file.columns[:3], repeats), _cells(file.columns[:3], ~repeats)
        answers = _cells(file.columns[3:4], repeats) if file.layout.has_sides else set()
        repeats &= not repeats.all() and here.isdisjoint(elsewhere | answers)
    return repeats


def starts_with_header(shown: Sequence[TextColumn]) -> bool:
    """Say whether the first row of objects is too unlike the rest to be an answer."""
    first, below = [str(column[0]) for column in shown], _cells(shown, slice(1, None))
    words_over_numbers = not any(map(is_number, first)) and all(map(is_number, below - {""}))
    never_again = len(set(first) - below) >= 2 and len(shown[0]) > 3 * len(below)
    return bool(below) and (words_over_numbers or never_again)


def _cells(columns: Sequence[TextColumn], rows: Mask | slice) -> set[str]:
    return set(distinct(*(column[rows] for column in columns)))
