"""The column DIRECTION, which keeps `data.question` from reversing the same answers twice."""

import re
from collections.abc import Sequence

from trainables.data.answers import DIRECTION, DIRECTIONS, LOOKS_REVERSED, ROLES, TURNED_FIRST
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.form import Form
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.tables.table import SourceTable
from trainables.data.text_columns import distinct
from trainables.errors import InputError

#: A merge in pandas may add the suffix _x or _y to the name.
_NAME = re.compile(f"{DIRECTION}(_[xy])?", re.I)
_MARKS = set(DIRECTIONS.values())


def mark_in(table: SourceTable, matcher: LayoutMatcher) -> str | None:
    """Return the mark in the DIRECTION column of a table in the plain layout, if it has one."""
    names, question = table.header, matcher.form.question
    if not any(set(roles) <= set(names) for roles in ROLES.values()):
        return None
    columns = [
        table.column(position) for position, name in enumerate(names) if _NAME.fullmatch(name)
    ]
    if not columns:  # The answers stored in a run folder are already in the right direction.
        is_stored = matcher.query and {"answer", "fold"} <= {*names}
        return DIRECTIONS["more_alike"] if is_stored else None
    candidates = (set(distinct(column)) for column in columns)
    cells = max(candidates, key=lambda held: len(held & {LOOKS_REVERSED, *_MARKS}))
    if LOOKS_REVERSED in cells:
        return LOOKS_REVERSED
    marks = [mark for mark in TURNED_FIRST if mark in cells]
    is_clear = len(cells) == 1 or (matcher.query and cells <= _MARKS)
    if marks and not is_clear and question not in (None, "more_alike"):
        raise InputError(
            f'{table.source}: its column "{DIRECTION}" is {marks[0]} in some rows only, so it is '
            f"not clear which rows the question {question} applies to. Read each part with its own "
            "question, and then combine the parts."
        )
    return marks[0] if marks and cells <= _MARKS else None


def is_direction_given(files: Sequence[AnswerTable], form: Form) -> bool:
    """Return True if `data.question` or a mark in every file says what workers were asked."""
    return bool(form.question) or all(file.direction in _MARKS for file in files)


def mark_for(files: Sequence[AnswerTable], form: Form) -> str | None:
    """Return the mark for answers whose direction has been converted or confirmed, if any."""
    marks = {DIRECTIONS[file.layout.asked] for file in files if file.layout.asked != "more_alike"}
    if not (marks or is_direction_given(files, form)):
        return None
    marks |= {file.direction for file in files if file.direction}
    return next((mark for mark in TURNED_FIRST if mark in marks), DIRECTIONS["more_alike"])
