"""The rows of all of a study's files, each marked with its answer or with why it has none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from trainables.data.answers import ROLES, Mask
from trainables.data.readers import choices
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import CHECK, INCOMPLETE, USABLE, Codes, Positions
from trainables.data.readers.form import Checks
from trainables.data.readers.ids import as_ids, matches, meant_as_written, stems
from trainables.data.readers.layouts import BLANK, NEITHER
from trainables.data.readers.validation.platforms import unwanted_rows
from trainables.data.text_columns import TextColumn, concatenate, constant, distinct, map_cells
from trainables.errors import counted, listing, without_repeats

#: `data.where`: the values to keep, by column.
Where = Mapping[str, Sequence[str]]


class JoinedRows:
    """The concatenated rows of a study's files, after filtering by `data.where`.

    `kept` marks these rows among all rows. `shown` holds each row's three objects, in columns that
    share their categories. `position` is the position among them of the object that the worker
    picked, or BLANK, TIE or NEITHER. `reason` is USABLE, or says why the row is skipped.

    `marked` is a mask of the rows that `data.checks` selects. `unwanted` counts the rows dropped as
    previews or rejected work. `empty_selections` has a fault for each filter in `data.where` or
    `data.checks` that selects no row.
    """

    def __init__(
        self, files: Sequence[AnswerTable], where: Where, checks: Checks | None, are_questions: bool
    ) -> None:
        self.files, self.layout = files, files[0].layout
        self._starts = np.cumsum([0, *map(len, files)])
        self.kept, marked = np.ones(self._starts[-1], bool), np.zeros(self._starts[-1], bool)
        self.empty_selections: list[str] = []
        for name, values in where.items():
            self.kept &= self._select(name, values, f"data.where.{name} keeps")
        if checks:
            marked = self._select(checks["column"], checks["values"], "data.checks marks")
        self.has_workers = [
            file.worker is not None and distinct(file.worker[rows]) != [""]
            for file, rows in zip(files, np.split(self.kept, self._starts[1:-1]), strict=True)
        ]
        first = np.concatenate([file.first_rows for file in files])
        self.filtered = int((first & ~self.kept).sum())
        self.unwanted: dict[str, int] = {}
        for reason, rows in () if are_questions else unwanted_rows(files, where).items():
            self.unwanted[reason] = int((first & self.kept & rows).sum())
            self.kept &= ~rows
        if self.layout.ranking:  # A check is one question, however many options it has.
            self.kept &= first | ~marked
        self._rows = np.flatnonzero(self.kept)
        self.first, self.marked = first[self.kept], marked[self.kept]
        self.question = np.cumsum(first)[self.kept] - 1  # Counted through all files, kept or not.
        self.worker = self._joined([file.worker for file in files]) if self.has_workers[0] else None
        objects = concatenate([file.columns[role] for role in range(3) for file in files])
        self.shown = [objects[role * len(self.kept) + self._rows] for role in range(3)]
        self.answer = self._joined([file.columns[3] for file in files])
        needs_answers = not are_questions or any(file.layout.implies_answers for file in files)
        self._read_answers(lenient=not needs_answers)
        blank = (self.position == BLANK) & needs_answers
        if needs_answers and self.worker is not None:
            blank |= self.worker == ""
        self.reason = choices.reasons(self.layout.query, self.shown, self.position, blank)
        self.reason[self.marked] = np.where(blank, INCOMPLETE, CHECK)[self.marked]
        if any(file.faults is not None for file in files):
            faulty = self._joined([file.faults for file in files]) != ""
            self.position[faulty], self.reason[faulty & ~self.marked] = NEITHER, USABLE

    @property
    def answered(self) -> Mask:
        """The usable rows whose answer is one of their options."""
        return np.asarray((self.reason == USABLE) & (self.position >= 0))

    @cached_property
    def meant(self) -> Positions:
        """Like `position`, but with the options swapped where workers picked the less alike."""
        opposite = self.in_files([file.layout.asked == "less_alike" for file in self.files])
        return np.where(opposite & (self.position > 0), 3 - self.position, self.position)

    def extra(self, name: str) -> TextColumn:
        """Return one of the further columns, which is blank for a file that lacks it."""
        columns = (file.extra.get(name) for file in self.files)
        return self._joined([None if column is None else as_ids(column) for column in columns])

    def in_files(self, marked: Sequence[bool]) -> Mask:
        """Expand a flag for each file into a flag for each row."""
        return np.repeat(np.array(marked), np.diff(self._starts)).take(self._rows)

    def origin(self, row: int) -> tuple[AnswerTable, int]:
        """Return the file of a row, and the row's number in that file."""
        number = np.searchsorted(self._starts, self._rows[row], side="right") - 1
        return self.files[number], int(self._rows[row] - self._starts[number])

    def place(self, row: int) -> str:
        """Say where a row is, as in `answers.csv, line 214`."""
        file, own_row = self.origin(row)
        return f"{file.source}, {file.place(own_row)}"

    def example(self, rows: Mask) -> str:
        """Describe the first of some answers in a sentence, so that the user can check its meaning.

        For votes, it describes the first majority, because a minority's answer would sound
        reversed.
        """
        row, share = int(rows.argmax()), ""
        if not self.first.all() or self.layout.votes:
            row, share = self._with_its_share(rows)
        file, own_row = self.origin(row)
        ids = [f'"{column[row]}"' for column in self.shown]
        chosen, layout = ids.pop(self.meant[row]), file.layout
        found = f"{ids[0]} and {ids[1]} most alike, and {chosen} the odd one"
        if layout.query == "anchored":
            found = f"{ids[0]} more like {chosen} than like {ids[1]}"
        elif layout.asked == "most_central":
            found = f"{chosen} the most central, between {ids[0]} and {ids[1]}"
        place = self.place(row) if len(self.files) > 1 else file.place(own_row)
        who = "a worker" if self.worker is None else f'worker "{self.worker[row]}"'
        is_coded = self.codes[file] and not (share or layout.ranking or layout.pair)
        code = f" ({file.names[3]} is {file.columns[3][own_row]})" if is_coded else share
        return f"{place}: {who} found {found}{code}."

    def _with_its_share(self, rows: Mask) -> tuple[int, str]:
        """Choose an example among derived answers. Return its row, and a phrase with counts."""
        numbers = np.flatnonzero(rows)
        question = self.question[numbers]
        total = np.bincount(question)[question]
        if self.layout.ranking:
            return int(numbers[0]), f" (1 of {counted(total[0], 'answer')} in that ranking)"
        side = 3 * question + self.position[numbers]
        same = np.bincount(side)[side]
        majority = (2 * same > total).argmax()
        return int(
            numbers[majority]
        ), f" ({same[majority]:,} of {counted(total[majority], 'vote')})"

    def _select(self, name: str, values: Sequence[str], purpose: str) -> Mask:
        """Mark the rows of all files that have one of some values in a further column."""
        columns = [file.extra[name] for file in self.files]
        selected = np.concatenate([matches(column, values) for column in columns])
        if len(selected) and not selected.any():
            self.empty_selections.append(
                f"{listing((file.source for file in self.files), 3)}: {purpose} no row, as no cell "
                f"is {' or '.join(values)}. The column holds: {listing(distinct(*columns))}."
            )
        return selected

    def _joined(self, columns: Sequence[TextColumn | None]) -> TextColumn:
        """Join the kept rows of a column of each file, with blanks for a file that has none."""
        parts = zip(columns, self.files, strict=True)
        whole = [constant("", len(file)) if part is None else part for part, file in parts]
        return concatenate(whole)[self._rows]

    def _read_answers(self, lenient: bool) -> None:
        """Set `position`, and for each file the `codes` by which its answers were read."""
        asked = ~choices.without_options(self.shown)
        objects = set(distinct(*(column[asked] for column in self.shown)))
        self.position = np.empty(len(self.answer), np.int8)
        self.codes: dict[AnswerTable, Codes] = {}
        # Files of one layout are read together, as a short file may not reveal what its codes are.
        for columns in dict.fromkeys(file.layout.columns for file in self.files):
            alike = [file for file in self.files if file.layout.columns == columns]
            rows = self.in_files([file.layout.columns == columns for file in self.files])
            shown = [column[rows] for column in self.shown]
            self.position[rows], codes = choices.positions(
                alike[0].layout, shown, self.answer[rows], objects, lenient
            )
            self.codes |= dict.fromkeys(alike, codes)
        if any(file.layout.rejected for file in self.files):
            rejected = [file.columns[4] if file.layout.rejected else None for file in self.files]
            wrong = choices.wrongly_rejected(self.shown, self.position, self._joined(rejected))
            self.position[wrong] = NEITHER


def validate(
    files: Sequence[AnswerTable],
    where: Where | None = None,
    checks: Checks | None = None,
    model_ids: tuple[Collection[str], Collection[str]] | None = None,
) -> JoinedRows:
    """Join files of one query type, and mark each row with its answer or why it has none.

    Ids are normalised consistently across the files. `model_ids` holds the objects and workers of a
    fitted model, whose spelling is kept. If it is given, the rows are questions to predict and need
    no answer.
    """
    objects, workers = model_ids or ((), ())
    meant = meant_as_written(column for file in files for column in file.columns[:3]).union(objects)
    meant |= meant_as_written(
        (column for file in files for column in file.columns[3:]), answers=True
    )
    meant_workers = meant_as_written(file.worker for file in files if file.worker).union(workers)
    file_names = [column for file in files if file.layout.stems for column in file.columns[:3]]
    stem = stems(distinct(*file_names), set(objects))

    def with_ids(file: AnswerTable) -> AnswerTable:
        columns = [
            as_ids(column, meant, answers=role >= 3 and file.layout.has_sides)
            for role, column in enumerate(file.columns)
        ]
        if file.layout.stems:
            columns = [map_cells(column, lambda cell: stem.get(cell, cell)) for column in columns]
        worker = None if file.worker is None else as_ids(file.worker, meant_workers)
        return replace(file, columns=columns, worker=worker)

    return JoinedRows([*map(with_ids, files)], where or {}, checks, model_ids is not None)


def mixed_kinds(files: Sequence[AnswerTable], has_workers: Sequence[bool]) -> list[str]:
    """Return a fault for each file that differs from the first in its query or its workers."""
    kinds = {}
    for file, has_worker in zip(files, has_workers, strict=True):
        is_central = file.layout.asked == "most_central"
        roles = "the most central" if is_central else listing(ROLES[file.layout.query])
        kinds[file.source] = f"{roles}, worker" if has_worker else roles
    return without_repeats(
        f"{source}: holds {kind}, but {files[0].source} holds {kinds[files[0].source]}. All files "
        "of one run must hold the same kind of question, and either all or none of them must have "
        "a worker column."
        for source, kind in kinds.items()
        if kind != kinds[files[0].source]
    )
