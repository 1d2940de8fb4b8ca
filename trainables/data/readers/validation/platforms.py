"""Rows that a crowdsourcing platform marks as survey previews or as rejected assignments."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from trainables.data.answers import Mask
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.tables.header import squashed
from trainables.data.text_columns import per_cell
from trainables.errors import InputError


class PlatformMark(NamedTuple):
    """Matches rows whose `column`, once `squashed`, is in `cells`, if the header has `beside`."""

    reason: str
    column: str
    cells: Collection[str]
    beside: str


#: Qualtrics exports its status as words or numbers.
_MARKS = (
    PlatformMark("preview", "Status", {"surveypreview", "surveytest"}, "Status"),
    PlatformMark("preview", "Status", {"1", "2", "9", "17"}, "ResponseId"),
    PlatformMark("preview", "DistributionChannel", {"preview", "test"}, "DistributionChannel"),
    PlatformMark("rejected", "AssignmentStatus", {"rejected"}, "AssignmentStatus"),
)


def unwanted_rows(files: Sequence[AnswerTable], where: Collection[str]) -> dict[str, Mask]:
    """Mark previews and rejected rows by reason, unless `data.where` names the reason's column."""
    decided = {mark.reason for mark in _MARKS if squashed(mark.column) in map(squashed, where)}
    found: dict[str, Mask] = {}
    for mark in (mark for mark in _MARKS if mark.reason not in decided):
        rows = np.concatenate([_marked_rows(file, mark) for file in files])
        found[mark.reason] = found.get(mark.reason, False) | rows
    return found


def _marked_rows(file: AnswerTable, mark: PlatformMark) -> Mask:
    with suppress(InputError):  # The user did not name this column, so ignore a duplicate.
        if file.match.header.has(mark.beside) and (field := file.match.header.find(mark.column)):
            cells = field.read(file.table)[file.table_rows]
            return per_cell(cells, lambda cell: squashed(cell.removesuffix(".0")) in mark.cells)
    return np.zeros(len(file), dtype=bool)
