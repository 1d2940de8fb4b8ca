"""The columns that a study needs from one table, with a row per answer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np
import pyarrow as pa

from trainables.data.answers import FROM_QUESTION, Floats, Indices, Mask
from trainables.data.readers import header_rows
from trainables.data.readers.conduct.platforms import marking_fields
from trainables.data.readers.conduct.times import Times, read_times
from trainables.data.readers.derived.pairs import PLACES, from_pairs
from trainables.data.readers.derived.rankings import from_rankings
from trainables.data.readers.derived.votes import from_signed_counts, from_votes
from trainables.data.readers.form import SIDES, Form
from trainables.data.readers.header_match import Match, Matcher
from trainables.data.readers.ids import MISSING, from_savetxt
from trainables.data.readers.indices import two_winners
from trainables.data.readers.layouts import CHAIN, FILE, MLDS, Layout
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.header import Field, Header, squashed
from trainables.data.readers.tables.table import (
    TOP,
    NoHeaderError,
    Places,
    Table,
    is_number,
    numbered,
)
from trainables.errors import InputError, about, collecting, counted, listing

_MEASURED = re.compile(r"-?\d+\.\d{6,}(e[+-]\d+)?")


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """One file's answers. `columns` has the three objects, the answer, and any rejected option.

    A column that the file lacks is all blank. Votes and rankings give several rows for one of the
    file's, and `first` then marks the first of each. `faults` says what is wrong with a row, where
    the file alone shows that.
    """

    source: str
    header: Sequence[str]
    layout: Layout
    names: Sequence[str]  # What the file calls the `columns`.
    columns: Sequence[Column]
    worker: Column | None  # Still None where the file's name is to be the worker.
    worker_name: str | None
    extra: Mapping[str, Column]
    times: Times
    places: Places
    notes: list[str]
    integer_ids: Sequence[str] = ()  # "object" or "worker", if a data frame has those as numbers.
    first: Mask | None = None
    faults: Column | None = None
    misfits: Sequence[str] = ()  # A fault for each row that had too many or too few cells.
    guess: Floats | None = None  # In a ranking, a given option's chance of coming first.
    name: str = ""  # What `$file` stands for.
    indices: Sequence[Column] = ()  # The `columns` again, if the layout also has them as indices.
    direction: str | None = None  # The file's own word on its direction.

    def __len__(self) -> int:
        return len(self.columns[0])

    def note(self, sentence: str) -> None:
        self.notes.append(f"{self.source}: {sentence}")

    def take(self, rows: Indices) -> AnswerTable:
        """Return some of the rows, which must be in ascending order and may repeat."""
        places = self.places
        return replace(
            self,
            columns=[column.take(rows) for column in self.columns],
            worker=None if self.worker is None else self.worker.take(rows),
            extra={name: column.take(rows) for name, column in self.extra.items()},
            times=self.times.take(rows),
            indices=[column.take(rows) for column in self.indices],
            faults=None if self.faults is None else self.faults.take(rows),
            places=lambda some: places(rows[list(some)].tolist()),
        )


def answer_table(table: Table, matcher: Matcher, extra: Mapping[str, str]) -> AnswerTable:
    """Take a table's questions. `extra` maps further columns to the keys that ask for them."""
    form = matcher.form
    if form.layout:
        table = _without_empty_columns(table)
    header = Header(table.header)
    with about(table.source):
        faults: list[str] = []
        extra = {name: key for name, key in extra.items() if name not in (FILE, CHAIN)}
        fields = {name: field for name in extra if (field := header.find(name))}
        with collecting(faults):
            match = matcher.match(header)
        faults += [fault for name, key in extra.items() for fault in header.lacking(name, key)]
        if faults:
            raise InputError(*faults)
        first = next(iter(match.questions.values()))
        if form.layout:
            used = [*first, match.times[0], match.workers[0], *fields.values()]
            _require_meanings(header, match.layout, used)
        if FROM_QUESTION in header.names and (field := header.find(FROM_QUESTION)):
            fields[FROM_QUESTION] = field
        if not matcher.query:
            fields |= marking_fields(header, extra)
    _refuse_quadruples(table, header, match)
    table = header_rows.without_qualtrics_labels(table, first[match.shown])
    file = _by_question(table, match, fields)
    if table.rows_above:
        file.note(f"{counted(table.rows_above, 'row')} above the table passed over.")
    if not form.has_header:
        file = _checked_without_header(file, bool(table.holds_numbers)) if len(file) else file
    elif all(map(is_number, file.names)) and not form.header:
        if table.rows_above:  # Then the numbers were found in an answer.
            raise NoHeaderError(table.source, table.header, is_data=True)
        file.note(
            f"The row {listing(table.header)} is taken as the header. If it is an answer, set "
            "data.header: false."
        )
    else:
        file = _without_repeated_headers(_with_indices(file, table, header), match)
    return _with_a_row_per_answer(file, match.shown, form)


def _without_empty_columns(table: Table) -> Table:
    filled = [
        position
        for position in range(len(table.header))
        # Only a column that is empty at the top is looked at in full.
        if any(any(Column.of(table.cells(position)[:rows]).held()) for rows in (TOP, None))
    ]
    return replace(table, header=numbered(len(filled)), cells=lambda at: table.cells(filled[at]))


def _require_meanings(header: Header, layout: Layout, used: Sequence[Field | None]) -> None:
    """Refuse a column that the layout does not explain, as it may say which option won."""
    positions = {field.position for field in used if field}
    if rest := [name for at, name in enumerate(header.names) if at not in positions]:
        raise InputError(
            f"the layout {layout.name} gives no meaning to column {listing(rest)}. Choose a layout "
            f"that does, name it as in data.columns: {{worker: {rest[0]}}}, or number the columns "
            "under data.header: false."
        )


def _refuse_quadruples(table: Table, header: Header, match: Match) -> None:
    """Refuse MLDS's other design, whose answers mean nothing for any three of its objects."""
    is_triad = {*map(squashed, match.layout.columns)} < {*map(squashed, MLDS.columns), "s4"}
    if is_triad and not match.layout.ranking and all(map(header.has, (*MLDS.columns, "S4"))):
        fourth = _read(table, [field := header.find("S4")])[field]
        if {cell.casefold() for cell in fourth.held()} - {"", *MISSING}:
            why = (
                "holds MLDS quadruples, which compare the pair S1, S2 with the pair S3, S4. Pairs "
                "of pairs are not supported, and no three of these columns make a triplet. Only "
                "triads (resp, S1, S2, S3) can be read"
            )
            raise NoHeaderError(table.source, [], why=why)


def _by_question(table: Table, match: Match, extra: Mapping[str, Field]) -> AnswerTable:
    fillings, count, places = list(match.questions), len(match.questions), table.places
    limits.refuse_above(limits.ROWS, table.rows * count, table.source, "rows")
    roles = list(zip(*match.questions.values(), strict=True))
    read = _read(table, [*chain(*match.questions.values()), *match.workers, *extra.values()])

    def with_question(rows: Sequence[int]) -> list[str]:
        pairs = zip(places([row // count for row in rows]), rows, strict=True)
        return [f"{place}, question {fillings[row % count]}" for place, row in pairs]

    columns = [Column.interleaved([read[field] for field in role]) for role in roles]
    layout, answers, worker = match.layout, roles[match.shown], match.workers[0]
    spelt = zip_longest((role[0] for role in roles), layout.columns)
    worker_name = worker.name if worker else "the file's name" if FILE in layout.workers else None
    workers = [read[field] for field in match.workers]
    is_own_column = bool(worker) and tuple(match.workers) == answers
    if worker and worker.name not in layout.workers and "*" in layout.workers[0]:
        worker_name = f"{'the name of ' * is_own_column}{layout.workers[0]}"
        if is_own_column:
            workers = [Column.filled(field.name, table.rows) for field in answers if field]
    ids = {"object": roles[0][0], "worker": None if is_own_column else worker}
    holds_numbers = table.holds_numbers or (lambda position: False)
    return AnswerTable(
        table.source,
        table.header,
        layout,
        [field.name if field and count == 1 else name for field, name in spelt],
        columns,
        Column.interleaved(workers) if worker else None,
        worker_name,
        {name: Column.interleaved([read[field]] * count) for name, field in extra.items()},
        read_times(table, match, columns[match.shown]),
        with_question if count > 1 else places,
        list(table.notes),
        [kind for kind, field in ids.items() if field and holds_numbers(field.position)],
        misfits=table.misfits,
    )


def _read(table: Table, fields: Sequence[Field | None]) -> dict[Field | None, Column]:
    """Read fields, those of a large table in threads, as Arrow releases Python's lock."""
    distinct = [field for field in dict.fromkeys(fields) if field]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each = pool.map if table.rows > 50_000 else map
        columns = each(lambda field: field.read(table), distinct)
        return {None: Column.filled("", table.rows), **dict(zip(distinct, columns, strict=True))}


def _checked_without_header(file: AnswerTable, is_array: bool) -> AnswerTable:
    """Give a file whole numbers as ids, unless it has a header after all or holds no answers."""
    first = [column[0] for column in file.columns[:3]]
    said = f"{file.source}, {file.places([0])[0]}: {listing(first)}"
    if not is_array and header_rows.starts_with_header(file.columns[:3]):
        raise InputError(
            f"{said} looks like a header or a title, and the space says that there is none. Remove "
            "that row, or remove data.layout and data.header."
        )
    worker = None if file.worker is None else from_savetxt([file.worker])[0]
    file = replace(file, columns=from_savetxt(file.columns), worker=worker)
    if any(map(_MEASURED.fullmatch, file.columns[0].held())):
        raise InputError(f"{said} are measurements and no ids. Give only the table of answers.")
    if first == ["0", "1", "2"] and not is_array:
        file.note(
            "The first row, 0, 1, 2, is read as an answer. If it is the header that pandas "
            "writes, remove it."
        )
    return file


def _without_repeated_headers(file: AnswerTable, match: Match) -> AnswerTable:
    repeats = header_rows.repeated_headers(file.header, file.columns, file.layout.has_sides)
    if not repeats.any():
        return file
    present = [at for at, column in enumerate(file.columns) if any(column.values)]
    spelt = [file.names]
    if len(match.questions) > 1:  # Then those names have a *, and each question has its own.
        spelt = [[each.name if each else "" for each in own] for own in match.questions.values()]
    for row in np.flatnonzero(repeats).tolist():
        names = [spelt[row % len(spelt)][at] for at in present]
        cells = [file.columns[at][row] for at in present]
        if list(map(squashed, cells)) != list(map(squashed, names)):
            raise InputError(
                f"{file.source}, {file.places([row])[0]}: another header begins here, with "
                f"{listing(cells[:3])} in the place of {listing(names[:3])}. Save the parts as "
                "separate files."
            )
    file.note(f"{counted(repeats.sum() // len(spelt), 'repeat')} of the header passed over.")
    return file.take(np.flatnonzero(~repeats))


def _with_indices(file: AnswerTable, table: Table, header: Header) -> AnswerTable:
    fields = [header.find(name) for name in file.layout.indices]
    if not fields or not all(fields[:3]) or not len(file):
        return file
    indices = [field.read(table) if field else Column.filled("", table.rows) for field in fields]
    faults = two_winners(file.columns, indices, (file.layout.indices[3], file.names[3]))
    return replace(file, indices=indices, faults=faults)


def _with_a_row_per_answer(file: AnswerTable, shown: int, form: Form) -> AnswerTable:
    """Turn rows of pairs, votes or rankings into as many rows as they hold answers."""
    layout, names = file.layout, file.names
    if layout.pair:
        derived = from_pairs(file.columns, form, file.source)
        names, layout = [*names[:3], f"[{listing(names[3:])}]"], replace(layout, codes=PLACES)
        return replace(
            file, layout=layout, names=names, columns=derived.columns, faults=derived.faults
        )
    if layout.counts:
        derived = from_signed_counts(file.columns, file.source)
    elif layout.votes:
        derived = from_votes(file.columns, names, list(layout.votes), file.source)
    elif layout.ranking:
        right = form.checks["answer"] if form.checks else None
        is_option = squashed(right or "") in map(squashed, names[:shown])
        expected = None if is_option else file.extra.get(right or "")
        derived = from_rankings(
            file.columns, names, shown, layout.ranking, form, file.source, expected
        )
        if right and derived.expected:
            file = replace(file, extra={**file.extra, right: derived.expected})
        options = f"[{listing(names[1:shown], 10)}]"
        names = [names[0], options, options, f"[{listing(names[shown:], 10)}]"]
    else:
        return file
    return replace(
        file.take(derived.rows),
        layout=layout if layout.counts else replace(layout, codes=SIDES["anchored"]),
        names=names,
        columns=derived.columns,
        first=np.diff(derived.rows, prepend=-1) > 0,
        faults=derived.faults and derived.faults.take(derived.rows),
        guess=None if derived.guess is None else derived.guess[derived.rows],
    )
