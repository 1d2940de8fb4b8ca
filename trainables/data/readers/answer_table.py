"""The columns that a study needs from one table, with a row per answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trainables.data.answers import Floats, Indices, Mask
from trainables.data.readers.header_match import HeaderMatch
from trainables.data.readers.layouts import Layout
from trainables.data.readers.tables.header import Field
from trainables.data.readers.tables.table import SourceTable
from trainables.data.text_columns import TextColumn, constant, from_codes, interleave

#: The cells of an answer column that is derived from votes or a ranking, and their codes.
DERIVED_ANSWERS = ("left", "right", "tie", "")
LEFT, RIGHT, EVEN, NO_ANSWER = range(4)


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """One file's answers. `columns` has the three objects, the answer, and any rejected option.

    A column that the file lacks is all blank. Votes and rankings expand one row of the file into
    several answers, and `first` then marks the first answer from each row. `faults` describes each
    invalid row that can be detected from this file alone.
    """

    table: SourceTable
    match: HeaderMatch
    layout: Layout  # The match's layout, with the codes of any derived answers.
    origin: Indices  # Each answer's question, numbered through the table row by row.
    names: Sequence[str]  # What the file calls the `columns`.
    columns: Sequence[TextColumn]
    worker: TextColumn | None  # None, until it is filled in, if the file's name is the worker.
    worker_name: str | None
    extra: Mapping[str, TextColumn]
    notices: Sequence[str]
    integer_ids: Sequence[str] = ()  # "object" or "worker", if a data frame has those as numbers.
    first: Mask | None = None
    faults: TextColumn | None = None
    guess: Floats | None = None  # In a ranking, the chance of guessing which option is first.
    name: str = ""  # What `$file` stands for.
    direction: str | None = None  # What the file's column DIRECTION says.

    def __len__(self) -> int:
        return len(self.origin)

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def table_rows(self) -> Indices:
        return self.origin // len(self.match.questions)

    @property
    def first_rows(self) -> Mask:
        return np.ones(len(self), dtype=bool) if self.first is None else self.first

    def read(self, fields: Sequence[Field | None]) -> TextColumn:
        """Read further cells for each answer, given a field for each question of a row."""
        return read_fields(self.table, fields)[self.origin]

    def place(self, row: int) -> str:
        """Say where an answer is in its file, as in `line 214` or `line 3, question 12`."""
        questions = list(self.match.questions)
        table_row, question = divmod(int(self.origin[row]), len(questions))
        place = self.table.place(table_row)
        return f"{place}, question {questions[question]}" if len(questions) > 1 else place

    def cells(self, row: int) -> list[str]:
        return [str(column[row]) for column in self.columns]

    def with_notice(self, sentence: str) -> Self:
        return replace(self, notices=[*self.notices, f"{self.source}: {sentence}"])

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            origin=self.origin[rows],
            columns=[column[rows] for column in self.columns],
            worker=None if self.worker is None else self.worker[rows],
            extra={name: column[rows] for name, column in self.extra.items()},
            first=None if self.first is None else self.first[rows],
            faults=None if self.faults is None else self.faults[rows],
            guess=None if self.guess is None else self.guess[rows],
        )

    def expanded(self, rows: Indices, columns: Sequence[TextColumn]) -> Self:
        """Return a table of derived answers. `rows` gives each one's source row, ascending."""
        repeated = replace(self, columns=()).take(rows)
        return replace(repeated, columns=columns, first=np.diff(rows, prepend=-1) > 0)


def read_fields(table: SourceTable, fields: Sequence[Field | None]) -> TextColumn:
    """Read a field for each question of a row, row by row. An absent field is blank."""
    return interleave(
        [field.read(table) if field else constant("", table.rows) for field in fields]
    )


def row_faults(faulty: Mask, describe: Callable[[int], str]) -> TextColumn:
    """Return a column with the description of each faulty row, and blanks in the other rows."""
    descriptions = map(describe, np.flatnonzero(faulty).tolist())
    return from_codes(np.where(faulty, np.cumsum(faulty), 0), ["", *descriptions])
