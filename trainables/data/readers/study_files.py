"""Stage 2 of reading: the answers in each of a study's tables, by that table's layout."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, zip_longest

import numpy as np

from trainables.data.answers import DIRECTIONS
from trainables.data.ordering import ranks
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.direction_marks import mark_in
from trainables.data.readers.extraction import extract_answers
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.indices import with_distinct_names
from trainables.data.readers.layout_choice import with_agreeing_layouts
from trainables.data.readers.layouts import FILE
from trainables.data.readers.opening import OpenedFiles, UnrecognisedFile
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.archives import SUFFIXES
from trainables.data.readers.tables.header import Header, NotNestedError
from trainables.data.readers.tables.table import NoHeaderError, SourceTable
from trainables.data.text_columns import constant, factorize
from trainables.errors import InputError, counted, listing, without_repeats

_SUFFIXES = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})+(?=$|, sheet )", re.I)
#: A file with fewer rows is not reported as a copy, as its answers may match by chance.
_SHORTEST_COPY = 10


@dataclass(frozen=True)
class StudyFiles:
    """The `files` whose answers could be extracted, and what was wrong with the others.

    The `unrecognised` files may hold answers too, and `advice` writes their error messages later.
    `without_lists` are the tables in which a name such as `choices.0` refers to cells that are not
    lists.
    """

    files: Sequence[AnswerTable]
    notices: Sequence[str]
    faults: Sequence[str]
    unrecognised: Sequence[UnrecognisedFile]
    without_lists: Sequence[SourceTable]


def apply_layouts(opened: OpenedFiles, extra: Mapping[str, str]) -> StudyFiles:
    """Extract every table's answers and `extra` columns. Unrelated tables are ignored."""
    folders: dict[str, list[AnswerTable]] = defaultdict(list)
    faults, others, without_lists, rows = [*opened.faults], [*opened.unrecognised], [], 0
    for file, table, matcher in opened.tables:
        try:
            folders[file.within or file.source].append(
                answers := _answers_in(table, matcher, extra)
            )
            rows += len(answers)
        except NoHeaderError as error:
            others.append(UnrecognisedFile(file, error))
        except InputError as error:
            faults += error.faults
            if isinstance(error, NotNestedError):
                without_lists.append(table)
        limits.refuse_above(limits.ROWS, rows, file.source, "rows in all")
    faults = without_repeats(faults)
    for folder, files in folders.items():
        if len(layouts := {file.layout.columns: file for file in files}.values()) > 1:
            faults.append(
                f"{folder}: holds answers in several layouts, which may be copies of each other: "
                f"{listing(f'{file.source} ({file.layout.name})' for file in layouts)}. "
                "Name the files to read."
            )
    passed_over, unrecognised = [*opened.passed_over], []
    for other in others:
        if _may_hold_answers(other.error, folders[other.file.within or other.file.source]):
            unrecognised.append(other)
        else:
            passed_over.append(other.error.source)
    files = with_distinct_names([file for files in folders.values() for file in files])
    notices = _notices(files, passed_over)
    return StudyFiles(
        _with_names(files, FILE in extra), notices, faults, unrecognised, without_lists
    )


def without_suffixes(name: str) -> str:
    """Return a file's name without its extensions, as the special column `$file` gives it."""
    return _SUFFIXES.sub("", name)


def _answers_in(
    table: SourceTable, matcher: LayoutMatcher, extra: Mapping[str, str]
) -> AnswerTable:
    """Extract a table's answers in the first layout that its rows agree with."""
    direction, asked = mark_in(table, matcher), matcher.form.question
    # Answers whose `direction` column shows that they were converted are not converted again. When
    # predicting, `asked` describes the model's training file, so any mark overrides it.
    if asked and direction in (DIRECTIONS.values() if matcher.query else [DIRECTIONS[asked]]):
        matcher = LayoutMatcher(
            matcher.columns, replace(matcher.form, question=None), matcher.query
        )
    matcher, notices = with_agreeing_layouts(table, matcher)
    file = extract_answers(table, matcher, extra)
    return replace(file, direction=direction, notices=[*file.notices, *notices])


def _may_hold_answers(other: NoHeaderError, neighbours: Sequence[AnswerTable]) -> bool:
    """Return True unless an unrecognised table is clearly unrelated to the neighbouring answers.

    It may hold answers if it has most of the neighbours' object columns, or if it has the same
    width and no header.
    """
    header = Header(other.header)
    return not neighbours or any(
        sum(header.has(name) or header.has(name.rpartition(".")[0] or name) for name in names) > 1
        or (other.is_data and len(other.header) == width)
        for names, width in {(tuple(file.names[:3]), len(file.table.header)) for file in neighbours}
    )


def _notices(files: Sequence[AnswerTable], passed_over: Sequence[str]) -> list[str]:
    notices = [notice for file in files for notice in file.notices]
    if len(notices) > 5:
        notices[5:] = [f"{counted(len(notices) - 5, 'more note')} on other files."]
    if names := listing(passed_over, 5):
        notices.insert(0, f"Ignored, because no answers were found there: {names}.")
    if copies := listing(_copies([file for file in files if len(file)]), 5):
        notices.append(
            "The answers in these files are also in other files, and every copy is counted: "
            f"{copies}."
        )
    return notices


def _copies(files: Sequence[AnswerTable]) -> list[str]:
    """Name the files whose answers are all in other files too, such as an earlier download."""
    if len(files) < 2:
        return []
    columns = [factorize([file.columns[role] for file in files])[0] for role in range(4)]
    workers = [file.worker for file in files if file.worker is not None]
    if len(workers) == len(files):
        columns.append(factorize(workers)[0])
    by_file = np.split(ranks(columns), np.cumsum([*map(len, files)])[:-1])
    if len(workers) == len(files):
        holders = np.bincount(np.concatenate([np.unique(answers) for answers in by_file]))
        copied = [bool((holders[answers] > 1).all()) for answers in by_file]
    else:  # Workers often agree, so without worker ids only identical files are copies.
        equal = Counter(answers.tobytes() for answers in by_file)
        copied = [equal[answers.tobytes()] > 1 for answers in by_file]
    return [file.source for file in compress(files, copied) if len(file) >= _SHORTEST_COPY]


def _with_names(files: Sequence[AnswerTable], as_column: bool) -> list[AnswerTable]:
    """Set each file's value of `$file`: its stem, or part of its path if stems repeat."""
    paths = [without_suffixes(file.source).replace(os.sep, "/") for file in files]
    books = Counter(path.partition(", sheet ")[0] for path in paths)
    paths = [book if books[book := path.partition(", sheet ")[0]] == 1 else path for path in paths]
    names = [path.rpartition("/")[2] for path in paths]
    if len(set(names)) < len(set(paths)):
        split = [path.split("/") for path in paths]
        shared = next(depth for depth, same in enumerate(zip_longest(*split)) if len(set(same)) > 1)
        names = ["/".join(parts[shared:]) for parts in split]
    named = []
    for file, name in zip(files, names, strict=True):
        column = constant(name := name.encode(errors="replace").decode(), len(file))
        worker = column if file.worker is None and file.worker_name else file.worker
        extra = {**file.extra, FILE: column} if as_column else file.extra
        named.append(replace(file, worker=worker, extra=extra, name=name))
    return named
