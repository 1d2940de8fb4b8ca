"""A table's answers, taken from the columns of its layout."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from trainables.data.answers import FROM_QUESTION
from trainables.data.readers import header_rows
from trainables.data.readers.answer_table import AnswerTable, read_fields
from trainables.data.readers.derived.pairs import from_pairs
from trainables.data.readers.derived.rankings import from_rankings
from trainables.data.readers.derived.votes import from_signed_counts, from_votes
from trainables.data.readers.header_match import HeaderMatch, LayoutMatcher
from trainables.data.readers.ids import MISSING, from_savetxt
from trainables.data.readers.indices import with_index_faults
from trainables.data.readers.layouts import CHAIN, FILE, MLDS, Layout
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.frames import holds_numbers
from trainables.data.readers.tables.header import Field, Header, squashed
from trainables.data.readers.tables.table import NoHeaderError, SourceTable, is_number, named_table
from trainables.data.text_columns import constant, distinct, interleave
from trainables.errors import InputError, about, collecting, counted, listing

_MEASURED = re.compile(r"-?\d+\.\d{6,}(e[+-]\d+)?")


def extract_answers(
    table: SourceTable, matcher: LayoutMatcher, extra: Mapping[str, str]
) -> AnswerTable:
    """Read a table in the first layout that fits. `extra` maps further columns to their keys."""
    form = matcher.form
    if form.layout:
        filled = [any(distinct(table.column(position))) for position in range(len(table.header))]
        table = named_table(replace(table, frame=table.frame.loc[:, filled]), None)
    header = Header(table.header)
    with about(table.source):
        faults: list[str] = []
        extra = {name: key for name, key in extra.items() if name not in (FILE, CHAIN)}
        names = [*extra, FROM_QUESTION] if FROM_QUESTION in header.names else extra
        fields = {name: field for name in names if (field := header.find(name))}
        with collecting(faults):
            match = matcher.match(header)
        faults += [fault for name, key in extra.items() for fault in header.lacking(name, key)]
        if faults:
            raise InputError(*faults)
        first = next(iter(match.questions.values()))
        if form.layout:
            used = [*first, match.times[0], match.workers[0], *fields.values()]
            _require_meanings(header, match.layout, used)
    _refuse_quadruples(table, header, match.layout)
    table = header_rows.without_qualtrics_labels(table, first[match.shown])
    file = _by_question(table, match, fields)
    if table.rows_above:
        file = file.with_notice(f"Ignored {counted(table.rows_above, 'row')} above the table.")
    if not form.has_header:
        file = _checked_without_header(file) if len(file) else file
    elif all(map(is_number, file.names)) and not form.header:
        if table.rows_above:  # The row that matched is an answer, not a header.
            raise NoHeaderError(table.source, table.header, is_data=True)
        file = file.with_notice(
            f"The row {listing(table.header)} is taken as the header. If it is an answer, set "
            "data.header: false."
        )
    else:
        file = header_rows.without_repeated_headers(with_index_faults(file))
    if file.layout.pair:
        return from_pairs(file, form)
    if file.layout.ranking:
        return from_rankings(file, match.shown, file.layout.ranking, form)
    if file.layout.votes:
        return from_votes(file, list(file.layout.votes))
    return from_signed_counts(file) if file.layout.counts else file


def _require_meanings(header: Header, layout: Layout, used: Sequence[Field | None]) -> None:
    """Refuse a column that the layout does not explain, as it may say which option won."""
    positions = {field.position for field in used if field}
    if rest := [name for position, name in enumerate(header.names) if position not in positions]:
        raise InputError(
            f"the layout {layout.name} gives no meaning to column {listing(rest)}. Choose a layout "
            f"that uses the column, give it a role as in data.columns: {{worker: {rest[0]}}}, or "
            "set data.header: false and give all the columns by number."
        )


def _refuse_quadruples(table: SourceTable, header: Header, layout: Layout) -> None:
    """Refuse MLDS quadruples, whose answers cannot be converted to triplets."""
    is_triad = {*map(squashed, layout.columns)} < {*map(squashed, MLDS.columns), "s4"}
    if is_triad and not layout.ranking and all(map(header.has, (*MLDS.columns, "S4"))):
        fourth = distinct(read_fields(table, [header.find("S4")]))
        if {cell.casefold() for cell in fourth} - {"", *MISSING}:
            why = (
                "holds MLDS quadruples, which compare the pair S1, S2 with the pair S3, S4. Pairs "
                "of pairs are not supported, and no three of these columns make a triplet. Only "
                "triads (resp, S1, S2, S3) can be read"
            )
            raise NoHeaderError(table.source, [], why=why)


def _by_question(table: SourceTable, match: HeaderMatch, extra: Mapping[str, Field]) -> AnswerTable:
    """Return a row for each question, of which a row of the table may hold several."""
    layout, count = match.layout, len(match.questions)
    limits.refuse_above(limits.ROWS, table.rows * count, table.source, "rows")
    roles = list(zip(*match.questions.values(), strict=True))
    names = zip_longest((fields[0] for fields in roles), layout.columns)
    answers, worker = roles[match.shown], match.workers[0]
    worker_name = worker.name if worker else "the file's name" if FILE in layout.workers else None
    workers = read_fields(table, match.workers) if worker else None
    is_own_column = bool(worker) and tuple(match.workers) == answers
    if worker and worker.name not in layout.workers and "*" in layout.workers[0]:
        worker_name = layout.workers[0]
        if is_own_column:
            worker_name = f"the name of {worker_name}"
            workers = interleave([constant(field.name, table.rows) for field in answers if field])
    ids = {"object": roles[0][0], "worker": None if is_own_column else worker}
    return AnswerTable(
        table,
        match,
        layout,
        np.arange(table.rows * count),
        [field.name if field and count == 1 else name for field, name in names],
        [read_fields(table, fields) for fields in roles],
        workers,
        worker_name,
        {name: field.read(table).repeat(count) for name, field in extra.items()},
        table.notices,
        [kind for kind, field in ids.items() if field and holds_numbers(table, field.position)],
    )


def _checked_without_header(file: AnswerTable) -> AnswerTable:
    """Restore integer ids in a file without a header, and check that it holds only answers."""
    first = file.cells(0)[:3]
    said = f"{file.source}, {file.place(0)}: {listing(first)}"
    if not file.table.is_in_memory and header_rows.starts_with_header(file.columns[:3]):
        raise InputError(
            f"{said} looks like a header or a title, but the search space says that there is none. "
            "Remove that row, or remove data.layout and data.header."
        )
    worker = None if file.worker is None else from_savetxt([file.worker])[0]
    file = replace(file, columns=from_savetxt(file.columns), worker=worker)
    if any(map(_MEASURED.fullmatch, distinct(file.columns[0]))):
        raise InputError(f"{said} look like measurements, not ids. Give only the table of answers.")
    if first == ["0", "1", "2"] and not file.table.is_in_memory:
        return file.with_notice(
            "The first row, 0, 1, 2, is read as an answer. If it is the header that pandas "
            "writes, remove it."
        )
    return file
