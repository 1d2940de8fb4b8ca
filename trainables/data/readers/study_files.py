"""The files of a study: those that hold answers, those that do not, and copies among them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, zip_longest
from pathlib import Path

import numpy as np

from trainables.data.answers import DIRECTION, DIRECTIONS, LOOKS_REVERSED, ROLES, TURNED_FIRST
from trainables.data.ordering import ranks
from trainables.data.readers.advice import hints, shapes
from trainables.data.readers.advice.lines import Adviser
from trainables.data.readers.answer_table import AnswerTable, answer_table
from trainables.data.readers.form import Form
from trainables.data.readers.header_match import Matcher
from trainables.data.readers.indices import about_shared_names, shared_names, told_apart
from trainables.data.readers.layouts import FILE
from trainables.data.readers.rehearsal import with_agreeing_layouts
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.archives import SUFFIXES, File, Unpacker
from trainables.data.readers.tables.column import Cells, Column, text_cells
from trainables.data.readers.tables.formats import read_tables, with_any_header
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.header import Header, NotNestedError
from trainables.data.readers.tables.table import NoHeaderError, Table, numbered, places_by
from trainables.errors import MOST_SHOWN, InputError, collecting, counted, listing, without_repeats

_SUFFIXES = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})+(?=$|, sheet )", re.I)
#: A merge in pandas may add an ending to the name.
_DIRECTION = re.compile(f"{DIRECTION}(_[xy])?", re.I)
#: A file with fewer rows may lie within another by chance.
_SHORTEST_COPY = 10
_ASKED = {
    "more_alike": "",
    "less_alike": ", where workers picked the less alike",
    "most_central": ", where workers picked the most central",
}


def read_files(
    paths: Sequence[Path] | Frame,
    matcher: Matcher,
    extra: Mapping[str, str],
    adviser: Adviser,
    faults: list[str],
) -> tuple[list[AnswerTable], list[str]]:
    """Return the files that can be read and notes on them. Unrelated tables are passed over."""
    unpacker = Unpacker("answer", faults)
    groups: dict[str, list[AnswerTable]] = defaultdict(list)
    unmatched: list[tuple[File | Frame, NoHeaderError]] = []
    rows, seeks_checks = 0, not (matcher.query or matcher.form.checks)
    for file in [paths] if isinstance(paths, Frame) else unpacker.files(paths):
        group = file.within or file.source
        try:
            tables, own_matcher = _tables(file, matcher)
            for table in tables:
                faults += table.faults
                unmatched += [(file, error) for error in table.other_parts]
                groups[group].append(read := _answers_in(table, own_matcher, extra))
                if seeks_checks and not rows:  # The first file speaks for all.
                    read.notes.extend(hints.about_checks(table, read, extra))
                rows += len(read)
        except NoHeaderError as error:
            unmatched.append((file, error))
        except InputError as error:
            faults += error.faults
        limits.refuse_above(limits.ROWS, rows, file.source, "rows in all")

    faults[:], passed = without_repeats(faults), unpacker.passed_over
    kinds: dict[object, list[tuple[File | Frame, NoHeaderError]]] = defaultdict(list)
    for file, other in unmatched:
        neighbours = groups[file.within or file.source]
        if neighbours and not _is_related(other, neighbours):
            passed.append(other.source)
        else:  # A thousand participants' files need one explanation.
            kinds[len(other.header) if other.is_data else tuple(other.header)].append((file, other))
    explained = list(kinds.values())
    for alike in explained[:MOST_SHOWN]:
        faults += _explained(alike[0][1], [file for file, _ in alike], matcher, adviser)
    if rest := [alike[0][1].source for alike in explained[MOST_SHOWN:]]:
        faults.append(f"... and {counted(len(rest), 'more file')} like these: {listing(rest, 5)}.")
    for group, files in groups.items():
        if len(layouts := {each.layout.columns: each for each in files}) > 1:
            faults.append(
                f"{group}: holds answers in several layouts, which may be copies of each other: "
                f"{listing(f'{each.source} ({each.layout.name})' for each in layouts.values())}. "
                "Name the files to read."
            )
    files = [each for group in groups.values() for each in group]
    files = _with_distinct_names(files)
    notes = [note for each in files for note in each.notes]
    if len(notes) > 5:
        notes[5:] = [f"{counted(len(notes) - 5, 'more note')} on other files."]
    if passed:
        notes.insert(0, f"Passed over, as no answers were found there: {listing(passed, 5)}.")
    if copies := listing(_copies([each for each in files if len(each)]), 5):
        notes.append(f"The same answers are in other files too, and count each time: {copies}.")
    return _with_names(files, FILE in extra), notes


def describe_files(files: Sequence[AnswerTable]) -> str:
    """Name each layout with its columns, as in `NEXT (anchor = Center, left = Left, ...)`."""
    said = []
    for file in {each.layout.columns: each for each in files}.values():
        names = [file.names[at] for at in (0, 1, 3)] if file.layout.ranking else file.names
        roles = dict(zip(file.layout.roles, names, strict=False))
        roles |= {"worker": file.worker_name} if file.worker_name else {}
        columns = (name if name == role else f"{role} = {name}" for role, name in roles.items())
        said.append(f"{file.layout.name} ({listing(columns)}){_ASKED[file.layout.asked]}")
    return "; ".join(said) + (f", in {counted(len(files), 'table')}" if len(files) > 1 else "")


def without_suffixes(name: str) -> str:
    """Return a file's name as `$file` has it."""
    return _SUFFIXES.sub("", name)


def _answers_in(table: Table, matcher: Matcher, extra: Mapping[str, str]) -> AnswerTable:
    """Read a table in the first layout that its rows agree with, or say what else it holds."""
    direction = _direction_of(table, matcher)
    asked = matcher.form.question
    if asked and direction in DIRECTIONS.values():
        # In predicting, the question is that of the model's own file, and not the user's word.
        is_applied = matcher.query or direction == DIRECTIONS[asked]
        matcher = matcher.without_question() if is_applied else matcher
    matcher, notes = with_agreeing_layouts(table, matcher)
    try:
        file = answer_table(table, matcher, extra)
    except NotNestedError as error:
        found = shapes.rows_per_question(table.source, shapes.cells_of(table.top()))
        raise InputError(*error.faults, *found) from None
    file.notes.extend(notes)
    return replace(file, direction=direction)


def _direction_of(table: Table, matcher: Matcher) -> str | None:
    """Return what a table in the plain layout says of its own direction, if anything."""
    names = list(table.header)
    if not any(set(roles) <= set(names) for roles in ROLES.values()):
        return None
    columns = [at for at, name in enumerate(names) if _DIRECTION.fullmatch(name)]
    if not columns:  # A run's own answers need no such column to be predicted.
        is_stored = matcher.query and {"answer", "fold"} <= {*names}
        return DIRECTIONS["more_alike"] if is_stored else None
    cells = [set(Column.of(table.cells(at)).held()) for at in columns]
    held = max(cells, key=lambda some: len(some & {LOOKS_REVERSED, *DIRECTIONS.values()}))
    if LOOKS_REVERSED in held:
        return LOOKS_REVERSED
    marks = [each for each in TURNED_FIRST if each in held]
    if marks and len(held) > 1 and matcher.form.question not in (None, "more_alike"):
        is_clear = matcher.query and held <= set(DIRECTIONS.values())
        if not is_clear:
            raise InputError(
                f'{table.source}: its column "{DIRECTION}" is {marks[0]} in some rows only, so it '
                f"is not clear which rows the question {matcher.form.question} is for. Read each "
                "part with its own question, and then put them together."
            )
    return marks[0] if marks and held <= set(DIRECTIONS.values()) else None


def _tables(file: File | Frame, matcher: Matcher) -> tuple[list[Table], Matcher]:
    """Open a file. Questions may have a header or other sheets where the run's answers had not."""
    form = matcher.form
    if matcher.query and not form.has_header:
        with suppress(NoHeaderError):
            return _tables(file, Matcher({}, Form(), matcher.query))
    is_header = matcher.is_header if form.has_header else None
    if matcher.query and form.sheet:
        with suppress(InputError):
            return read_tables(file, is_header, form.sheet), matcher
        return read_tables(file, is_header), matcher
    return read_tables(file, is_header, form.sheet or (), "data.sheet"), matcher


def _is_related(other: NoHeaderError, files: Sequence[AnswerTable]) -> bool:
    """Say whether a table has most object columns of its neighbours, or lacks only their header."""
    header = Header(other.header)
    return any(
        sum(header.has(name) or header.has(name.rpartition(".")[0] or name) for name in names) > 1
        or (other.is_data and len(other.header) == width)
        for names, width in {(tuple(file.names[:3]), len(file.header)) for file in files}
    )


def _explained(
    error: NoHeaderError, files: Sequence[File | Frame], matcher: Matcher, adviser: Adviser
) -> list[str]:
    """Say why some files with the same unknown header cannot be read, and how they could be."""
    source, names, sheets = error.source, error.header, matcher.form.sheet or ()
    if not names:
        return error.faults
    if matcher.query:
        return [f"{source}: {matcher.needs(names)}"]
    absent: list[str] = []
    with collecting(absent):
        absent = [] if error.is_data else matcher.absent(Header(names))
    if absent:
        return without_repeats(f"{source}: {fault}" for fault in absent)
    tables = []
    for file in files:
        with suppress(InputError):
            table = read_tables(file, None, sheets)[0] if error.is_data else None
            tables.append(table or with_any_header(file, sheets, names))
    alike = [each for each in tables if each.header == tables[0].header]
    empty = Table(
        source, numbered(len(names)) if error.is_data else names, 0, _no_cells, places_by("row")
    )
    if error.is_data:
        return adviser.for_no_header(source, alike or [empty])
    return adviser.for_header(source, names, alike or [empty])


def _no_cells(position: int) -> Cells:
    return text_cells([])


def _with_distinct_names(files: list[AnswerTable]) -> list[AnswerTable]:
    """Tell apart the objects that share a name: in all files alike, if their indices agree."""

    def shared_in(some: Sequence[AnswerTable]) -> dict[str, list[str]] | None:
        names = Column.joined([each for file in some for each in file.columns[:3]])
        return shared_names(
            names, Column.joined([each for file in some for each in file.indices[:3]])
        )

    indexed = [file for file in files if file.indices]
    in_all, found = shared_in(indexed) if indexed else None, []
    for file in files:
        if file.indices and (shared := shared_in([file]) if in_all is None else in_all):
            pairs = zip(file.columns, file.indices, strict=True)
            if in_all is None or file is indexed[0]:
                file.note(about_shared_names(shared))
            file = replace(file, columns=[told_apart(*pair, shared) for pair in pairs])
        found.append(file)
    return found


def _copies(files: Sequence[AnswerTable]) -> list[str]:
    """Name the files whose answers are all in other files too, such as an earlier download."""
    if len(files) < 2:
        return []
    columns = [Column.joined([file.columns[at] for file in files]) for at in range(4)]
    workers = [file.worker for file in files if file.worker is not None]
    if len(workers) == len(files):
        columns.append(Column.joined(workers))
    kinds = np.split(ranks([each.codes for each in columns]), np.cumsum([*map(len, files)])[:-1])
    if len(workers) == len(files):
        holders = np.bincount(np.concatenate([np.unique(each) for each in kinds]))
        copied = [bool((holders[each] > 1).all()) for each in kinds]
    else:  # People often agree, so without workers only equal files count.
        equal = Counter(each.tobytes() for each in kinds)
        copied = [equal[each.tobytes()] > 1 for each in kinds]
    return [file.source for file in compress(files, copied) if len(file) >= _SHORTEST_COPY]


def _with_names(files: Sequence[AnswerTable], as_column: bool) -> list[AnswerTable]:
    """Give each file what `$file` stands for: its stem, or its path if stems repeat."""
    paths = [without_suffixes(file.source).replace(os.sep, "/") for file in files]
    books = Counter(path.partition(", sheet ")[0] for path in paths)
    paths = [book if books[book := path.partition(", sheet ")[0]] == 1 else path for path in paths]
    names = [path.rpartition("/")[2] for path in paths]
    if len(set(names)) < len(set(paths)):
        parts = [path.split("/") for path in paths]
        shared = next(at for at, same in enumerate(zip_longest(*parts)) if len(set(same)) > 1)
        names = ["/".join(each[shared:]) for each in parts]
    named = []
    for file, name in zip(files, names, strict=True):
        column = Column.filled(name.encode(errors="replace").decode(), len(file))
        worker = column if file.worker is None and file.worker_name else file.worker
        extra = {**file.extra, FILE: column} if as_column else file.extra
        named.append(replace(file, worker=worker, extra=extra, name=column.values[0]))
    return named
