"""The supported file formats, which are recognised by a file's content."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from trainables.data.readers.tables import arrays, json_tables, workbooks
from trainables.data.readers.tables.archives import ZIP, File, Unpacker
from trainables.data.readers.tables.delimited import delimited_table
from trainables.data.readers.tables.frames import Frame, frame_table
from trainables.data.readers.tables.table import HeaderTest, NoHeaderError, SourceTable
from trainables.errors import InputError

_NOT_READ = {
    rb"\x80[\x02-\x05]": "a pickle, which is never opened as it can run code",
    rb"MATLAB \d": "a MATLAB file of version 7.3, and only files saved with -v7 can be read",
    rb"RD[XA][23]\n|X\n\0\0": "an R data file",
    rb"\$FL[23]": "an SPSS file",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "an archive, but not zip, tar or gzip",
}
_NOT_ASCII = re.compile(r'[^\s,;|"]*[^\0-\x7f][^\s,;|"]*')


def read_tables(
    file: File | Frame,
    is_header: HeaderTest,
    sheets: Sequence[str] = (),
    sheets_key: str | None = None,
) -> list[SourceTable]:
    """Return a file's table, or a workbook's named sheets. Raise NoHeaderError if none fits."""
    if isinstance(file, Frame):
        return [frame_table(file, is_header)]
    source, content = file.source, file.content
    if content.startswith((*ZIP, workbooks.XLS)):
        return workbooks.workbook_tables(source, content, is_header, sheets, sheets_key)
    if content.startswith(arrays.PARQUET):
        return [arrays.parquet_table(source, content, is_header)]
    if content.startswith(arrays.NUMPY):
        return [arrays.numpy_table(source, content, is_header)]
    for start, name in _NOT_READ.items():
        if re.match(start, content, re.DOTALL):
            raise InputError(f"{source}: this is {name}. Save its table as CSV.")
    content, notices = as_utf8(source, content)
    named_json = PurePosixPath(source.lower().removesuffix(".gz")).suffix in json_tables.SUFFIXES
    is_json = json_tables.START.match(content) or (named_json and not content[:1].isalpha())
    table = (json_tables.json_table if is_json else delimited_table)(source, content, is_header)
    return [replace(table, notices=[*table.notices, *notices])]


def as_utf8(source: str, content: bytes) -> tuple[bytes, list[str]]:
    """Return a text as UTF-8 without a byte order mark, and a notice if it was Windows-1252."""
    encoding = json.detect_encoding(content)
    # Invalid bytes beside valid UTF-8 are damage, which Windows-1252 would garble.
    is_windows = encoding == "utf-8" and content.decode(errors="ignore").isascii()
    not_text = (
        f"{source}: this is not a text file, or it contains a NUL character. Save it as CSV in "
        "UTF-8."
    )
    if encoding == "utf-8" and b"\0" in content:
        raise InputError(not_text)
    try:
        text = content.decode("cp1252" if is_windows else encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, errors="replace")
        line = len(re.findall(r"\r\n?|\n", before)) + 1
        raise InputError(
            f"{source}, line {line}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{encoding.removesuffix('-sig').upper()}. Save the file as CSV in UTF-8."
        ) from None
    if "\0" in text:
        raise InputError(not_text)
    if not is_windows or text.isascii():
        return text.encode(), []
    first = next(index for index, character in enumerate(text) if not character.isascii())
    word = _NOT_ASCII.findall(text[max(first - 20, 0) : first + 20])[0]
    return text.encode(), [
        f'{source}: Not UTF-8, so it was read as Windows-1252. Check that "{word}" is spelt '
        "correctly."
    ]


def with_any_header(
    file: File | Frame, sheets: Sequence[str] = (), header: Sequence[str] = ()
) -> SourceTable:
    """Return a file's table under some `header`, by default its first row of the usual width."""
    try:
        if not header:
            return read_tables(file, lambda names: False, sheets)[0]
    except NoHeaderError as error:
        if not any(header := error.header):
            raise
    filled = [*filter(None, header)]
    return read_tables(file, lambda names: [*filter(None, names)] == filled, sheets)[0]


def only_file(path: Path, noun: str) -> File:
    """Return the file at a path that must hold just one. `noun` is what a row stands for."""
    unpacker = Unpacker(noun)
    files = list(unpacker.files([path]))
    if unpacker.faults:
        raise InputError(*unpacker.faults)
    if len(files) > 1:
        raise InputError(f"{path}: holds {len(files):,} files. Name the one with the {noun}s.")
    return files[0]
