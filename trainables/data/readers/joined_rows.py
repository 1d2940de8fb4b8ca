"""The rows of all of a study's files, each marked with its answer or with why it has none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from trainables.data.answers import ROLES, Indices, Mask
from trainables.data.readers import choices
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import CHECK, INCOMPLETE, USABLE, Codes, Positions
from trainables.data.readers.conduct.platforms import MARKS
from trainables.data.readers.form import Checks
from trainables.data.readers.ids import as_ids, matches, meant_as_written, stems
from trainables.data.readers.layouts import BLANK, NEITHER
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.header import squashed
from trainables.errors import InputError, counted, listing, without_repeats


class JoinedRows:
    """The rows of some files that `data.where` keeps, end to end.

    `kept` marks them among all rows. For each of them, `shown` has the three objects, in columns
    that share their values. `position` is the place among these of the one that the worker picked,
    or BLANK, TIE or NEITHER, and `reason` is USABLE or says why the row is skipped. `marked` are
    the rows that `data.checks` names. `unwanted` counts the rows that a platform's marks left out.
    """

    def __init__(
        self,
        files: Sequence[AnswerTable],
        where: Mapping[str, Sequence[str]],
        faults: list[str],
        needs_answers: bool = True,
        checks: Checks | None = None,
    ) -> None:
        if not files:
            raise InputError(*faults)
        self.files, self.layout = files, files[0].layout
        # A value of `where` may be in a file that could not be read.
        kept = _kept_rows(files, where, [] if faults else faults)
        self.kept = np.concatenate(kept)
        first = np.concatenate([_first_rows(file) for file in files])
        self.filtered = int((first & ~self.kept).sum())
        self.unwanted: dict[str, int] = {}
        for reason, rows in _unwanted_rows(files).items():
            self.unwanted[reason] = int((first & self.kept & rows).sum())
            self.kept &= ~rows
        self._question = np.cumsum(first) - 1
        marked = np.concatenate(_marked_rows(files, checks, [] if faults else faults))
        if self.layout.ranking:  # A check is one question, however many options it has.
            self.kept &= first | ~marked
        self.first, self.marked = first[self.kept], marked[self.kept]
        has_workers = _require_one_kind(files, kept, faults)
        self.worker = self._joined([file.worker for file in files]) if has_workers else None
        objects = Column.joined([file.columns[at] for at in range(3) for file in files])
        self.shown = [
            Column(objects.values, codes).take(self.kept) for codes in objects.codes.reshape(3, -1)
        ]
        self.answer = self._joined([file.columns[3] for file in files])
        self._read_answers(lenient=not needs_answers)
        blank = (self.position == BLANK) & needs_answers
        if needs_answers and self.worker is not None:
            blank |= ~self.worker.each(bool)
        self.reason = choices.reasons(self.layout.query, self.shown, self.position, blank)
        self.reason[self.marked] = np.where(blank, INCOMPLETE, CHECK)[self.marked]
        if any(file.faults for file in files):
            faulty = self._joined([file.faults for file in files]).each(bool)
            self.position[faulty], self.reason[faulty & ~self.marked] = NEITHER, USABLE

    @property
    def answered(self) -> Mask:
        """The usable rows whose answer is one of their options."""
        return np.asarray((self.reason == USABLE) & (self.position >= 0))

    @cached_property
    def meant(self) -> Positions:
        """`position`, but that of the other option where workers picked the less alike."""
        opposite = self.in_files([file.layout.asked == "less_alike" for file in self.files])
        return np.where(opposite & (self.position > 0), 3 - self.position, self.position)

    def extra(self, name: str) -> Column:
        """Return one of the further columns, which is blank for a file that lacks it."""
        columns = (file.extra.get(name) for file in self.files)
        return self._joined([None if each is None else as_ids(each) for each in columns])

    def questions(self) -> Indices:
        """Return for each row the number of its question among those of all files, kept or not."""
        return np.asarray(self._question[self.kept])

    def in_files(self, marked: Sequence[bool]) -> Mask:
        """Turn a mark for each file into a mark for each row."""
        return np.repeat(np.array(marked), [*map(len, self.files)])[self.kept]

    def place(self, row: int) -> str:
        """Say where a row stands, as in `answers.csv, line 214`."""
        ((file, _, place),) = self.origins(np.array([row]))
        return f"{file.source}, {place}"

    def example(self, rows: Mask) -> str:
        """Tell the first of some answers as a sentence, which shows whether it was understood.

        Of votes, it tells the first majority, as a minority would sound like the reverse.
        """
        row, share = int(rows.argmax()), ""
        if not self.first.all() or self.layout.votes:
            row, share = self._with_its_share(rows)
        ((file, own, place),) = self.origins(np.array([row]))
        ids = [f'"{column[row]}"' for column in self.shown]
        chosen, layout = ids.pop(self.meant[row]), file.layout
        found = f"{ids[0]} and {ids[1]} most alike, and {chosen} the odd one"
        if layout.query == "anchored":
            found = f"{ids[0]} more like {chosen} than like {ids[1]}"
        elif layout.asked == "most_central":
            found = f"{chosen} the most central, between {ids[0]} and {ids[1]}"
        source = f"{file.source}, " if len(self.files) > 1 else ""
        who = "a worker" if self.worker is None else f'worker "{self.worker[row]}"'
        is_coded = self.codes[file] and not (share or layout.ranking or layout.pair)
        code = f" ({file.names[3]} is {file.columns[3][own]})" if is_coded else share
        return f"{source}{place}: {who} found {found}{code}."

    def _with_its_share(self, rows: Mask) -> tuple[int, str]:
        """Choose among derived answers, and say how many its row of the file gave."""
        some = np.flatnonzero(rows)
        origin = np.cumsum(self.first)[some]
        total = np.bincount(origin)[origin]
        if self.layout.ranking:
            return int(some[0]), f" (1 of {counted(total[0], 'answer')} in that ranking)"
        side = 3 * origin + self.position[some]
        same = np.bincount(side)[side]
        at = (2 * same > total).argmax()
        return int(some[at]), f" ({same[at]:,} of {counted(total[at], 'vote')})"

    def _joined(self, columns: Sequence[Column | None]) -> Column:
        parts = zip(columns, self.files, strict=True)
        whole = [Column.filled("", len(file)) if each is None else each for each, file in parts]
        return Column.joined(whole).take(self.kept)

    def origins(self, rows: Indices) -> list[tuple[AnswerTable, int, str]]:
        """Return for each of some ascending rows its file, and its number and its place there."""
        rows, origins = np.flatnonzero(self.kept)[rows], []
        for file in self.files:
            own = rows[(rows >= 0) & (rows < len(file))].tolist()
            origins += [(file, *each) for each in zip(own, file.places(own), strict=True)]
            rows = rows - len(file)
        return origins

    def _read_answers(self, lenient: bool) -> None:
        """Set `position`, and for each file the `codes` by which its answers were read."""
        asked = ~choices.without_options(self.shown)
        objects = {cell for column in self.shown for cell in column.take(asked).held()}
        self.position = np.empty(len(self.answer), np.int8)
        self.codes: dict[AnswerTable, Codes] = {}
        # Files of one layout are read together: a short one may not show what its codes are.
        for columns in dict.fromkeys(file.layout.columns for file in self.files):
            alike = [file for file in self.files if file.layout.columns == columns]
            rows = self.in_files([file.layout.columns == columns for file in self.files])
            shown = [column.take(rows) for column in self.shown]
            self.position[rows], codes = choices.positions(
                alike[0].layout, shown, self.answer.take(rows), objects, lenient
            )
            self.codes |= dict.fromkeys(alike, codes)
        rejected = [file.columns[4] if file.layout.rejected else None for file in self.files]
        if any(rejected):
            wrong = choices.wrongly_rejected(self.shown, self.position, self._joined(rejected))
            self.position[wrong] = NEITHER


def with_ids(
    files: Sequence[AnswerTable], objects: Collection[str] = (), workers: Collection[str] = ()
) -> list[AnswerTable]:
    """Spell ids as all files together mean them. A fitted model's given ids stay as they are."""
    meant = meant_as_written(each for file in files for each in file.columns[:3]).union(objects)
    meant |= meant_as_written((each for file in files for each in file.columns[3:]), answers=True)
    meant_workers = meant_as_written(file.worker for file in files if file.worker).union(workers)
    file_names = [each for file in files if file.layout.stems for each in file.columns[:3]]
    stem = stems({cell for each in file_names for cell in each.held()}, set(objects))

    def ids(file: AnswerTable, at: int) -> Column:
        column = as_ids(file.columns[at], meant, answers=at >= 3 and file.layout.has_sides)
        return column.mapped(lambda cell: stem.get(cell, cell)) if file.layout.stems else column

    return [
        replace(
            file,
            columns=[ids(file, at) for at in range(len(file.columns))],
            worker=None if file.worker is None else as_ids(file.worker, meant_workers),
        )
        for file in files
    ]


def _first_rows(file: AnswerTable) -> Mask:
    return np.ones(len(file), dtype=bool) if file.first is None else file.first


def _unwanted_rows(files: Sequence[AnswerTable]) -> dict[str, Mask]:
    """Mark the previews and the rejected work among the rows of all files."""
    found: dict[str, Mask] = {}
    for name, mark in MARKS.items():
        if any(name in file.extra for file in files):
            parts = [file.extra.get(name, Column.filled("", len(file))) for file in files]
            cells = Column.joined(parts).mapped(lambda cell: squashed(cell.removesuffix(".0")))
            found[mark.reason] = found.get(mark.reason, False) | cells.each(mark.cells.__contains__)
    return found


def _marked_rows(
    files: Sequence[AnswerTable], checks: Checks | None, faults: list[str]
) -> list[Mask]:
    if not checks:
        return [np.zeros(len(file), dtype=bool) for file in files]
    return _rows_with(files, checks["column"], checks["values"], "data.checks marks", faults)


def _rows_with(
    files: Sequence[AnswerTable], name: str, values: Sequence[str], what: str, faults: list[str]
) -> list[Mask]:
    """Mark each file's rows that have one of some values in a column. To find none is a fault."""
    found = [matches(file.extra[name], values) for file in files]
    if any(map(len, found)) and not any(each.any() for each in found):
        held = dict.fromkeys(cell for file in files for cell in file.extra[name].held())
        faults.append(
            f"{listing((file.source for file in files), 3)}: {what} no row, "
            f"as no cell is {' or '.join(values)}. The column holds: {listing(held)}."
        )
    return found


def _kept_rows(
    files: Sequence[AnswerTable], where: Mapping[str, Sequence[str]], faults: list[str]
) -> list[Mask]:
    kept = [np.ones(len(file), dtype=bool) for file in files]
    for name, values in where.items():
        found = _rows_with(files, name, values, f"data.where.{name} keeps", faults)
        kept = [before & now for before, now in zip(kept, found, strict=True)]
    return kept


def _require_one_kind(files: Sequence[AnswerTable], kept: list[Mask], faults: list[str]) -> bool:
    """Check that the files agree in their roles, and say whether they have any worker."""
    kinds = {}
    for file, rows in zip(files, kept, strict=True):
        workers = file.worker is not None and file.worker.take(rows).held() != [""]
        central = ["the most central"] * (file.layout.asked == "most_central")
        kinds[file.source] = [*(central or ROLES[file.layout.query]), *["worker"] * workers]
    first, expected = next(iter(kinds.items()))
    faults += without_repeats(
        f"{source}: holds {listing(kind)}, but {first} holds {listing(expected)}. Files of one run "
        "need the same kind of query, and workers in all or none."
        for source, kind in kinds.items()
        if kind != expected
    )
    if len({file.layout.query for file in files}) > 1:
        raise InputError(*faults)
    return "worker" in expected
