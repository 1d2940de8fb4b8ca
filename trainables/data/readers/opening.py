"""Stage 1 of reading: find the header of each file, and read the rows below into a data frame."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from trainables.data.readers.form import Form
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.archives import File, Unpacker
from trainables.data.readers.tables.formats import read_tables
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.table import NoHeaderError, SourceTable
from trainables.errors import InputError


class UnrecognisedFile(NamedTuple):
    """A file, or a sheet or list in it, whose header fits no layout."""

    file: File | Frame
    error: NoHeaderError


@dataclass(frozen=True)
class OpenedFiles:
    """Each table with its file and the matcher that found its header, and the files without one."""

    tables: Sequence[tuple[File | Frame, SourceTable, LayoutMatcher]]
    unrecognised: Sequence[UnrecognisedFile]
    passed_over: Sequence[str]
    faults: Sequence[str]


def open_tables(paths: Sequence[Path] | Frame, matcher: LayoutMatcher) -> OpenedFiles:
    """Read files, folders and archives into tables whose headers the `matcher` accepts."""
    unpacker, rows = Unpacker("answer"), 0
    tables, unrecognised, faults = [], [], list[str]()
    for file in [paths] if isinstance(paths, Frame) else unpacker.files(paths):
        try:
            found, used = _tables_in(file, matcher)
        except NoHeaderError as error:
            unrecognised.append(UnrecognisedFile(file, error))
        except InputError as error:
            faults += error.faults
        else:
            tables += [(file, table, used) for table in found]
            unrecognised += [UnrecognisedFile(file, error) for error in found[0].other_parts]
            faults += [fault for table in found for fault in table.faults]
            rows += sum(table.rows for table in found)
            limits.refuse_above(limits.ROWS, rows, file.source, "rows in all")
    return OpenedFiles(tables, unrecognised, unpacker.passed_over, unpacker.faults + faults)


def _tables_in(
    file: File | Frame, matcher: LayoutMatcher
) -> tuple[list[SourceTable], LayoutMatcher]:
    """Read a file's tables.

    A file of questions to predict may have a header although the run's answers had none, and its
    sheets may have different names.
    """
    form = matcher.form
    if matcher.query and not form.has_header:
        with suppress(NoHeaderError):
            return _tables_in(file, LayoutMatcher({}, Form(), matcher.query))
    is_header = matcher.is_header if form.has_header else None
    if matcher.query and form.sheet:
        with suppress(InputError):
            return read_tables(file, is_header, form.sheet), matcher
        return read_tables(file, is_header), matcher
    return read_tables(file, is_header, form.sheet or (), "data.sheet"), matcher
