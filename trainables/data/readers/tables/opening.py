"""A file's format, told by its content."""

from collections.abc import Sequence
from pathlib import Path

from trainables.data.readers.tables import arrays, json_tables, workbooks
from trainables.data.readers.tables.delimited import delimited_table
from trainables.data.readers.tables.encoding import as_utf8
from trainables.data.readers.tables.table import Table, Wanted
from trainables.data.readers.tables.unpacking import ZIP, File, Unpacker
from trainables.errors import InputError


def tables_of(
    file: File, wanted: Wanted, sheets: Sequence[str] = (), sheets_key: str | None = None
) -> list[Table]:
    """One table, or a workbook's `sheets`. Raises MisfitError if no header is the wanted one."""
    source, content = file.source, file.content
    if content.startswith((*ZIP, workbooks.XLS)):
        return workbooks.workbook_tables(source, content, wanted, sheets, sheets_key)
    if content.startswith(arrays.PARQUET):
        return [arrays.parquet_table(source, content, wanted)]
    if content.startswith(arrays.NUMPY):
        return [arrays.numpy_table(source, content, wanted)]
    notes: list[str] = []
    content = as_utf8(source, content, notes)
    is_json = json_tables.START.match(content) or (
        file.suffix in json_tables.SUFFIXES and not content[:1].isalpha()
    )
    table = (json_tables.json_table if is_json else delimited_table)(source, content, wanted)
    table.notes.extend(notes)
    return [table]


def only_table(path: Path, wanted: Wanted, noun: str) -> Table:
    """The table of a path that holds a single one. `noun` is what a row stands for."""
    faults: list[str] = []
    files = list(Unpacker(noun, faults).files([path]))
    if faults:
        raise InputError(*faults)
    if len(files) > 1:
        raise InputError(f"{path}: holds {len(files):,} files. Name the one with the {noun}s.")
    return tables_of(files[0], wanted)[0]
