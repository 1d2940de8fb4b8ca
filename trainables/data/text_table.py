"""A delimited text file as a table of text cells, indexed by line number."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from trainables.data.faults import InputError

SEPARATORS = ",;\t|"
_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1": "a Parquet file",
}


def read_text_table(path: Path, faults: list[str], noun: str = "answer") -> pd.DataFrame:
    """The file's rows, without spaces around cells. A row that does not fit is added to `faults`.

    Rows with nothing in them are not rows. Raises InputError where no table can be read at all.
    `noun` is what a row stands for.
    """
    text = _decode(path, _content(path, noun), noun)
    first_line = text.lstrip().replace("\r", "\n").partition("\n")[0]
    records = _records(path, text, max(SEPARATORS, key=first_line.count), faults)
    _, header = next(records, (0, []))
    if not header:
        raise InputError(f"{path}: no header found. The file needs one, and a row per {noun}.")
    named = max(position for position, name in enumerate(header, 1) if name)
    lines, rows = [], []
    for line, cells in records:
        if len(cells) < named or any(cells[len(header) :]):
            faults.append(
                f"{path}, line {line}: {len(cells)} cells where the header has {len(header)}. "
                "Give every column a cell, and quote cells that hold the separator."
            )
        else:
            lines.append(line)
            rows.append(cells[:named])
    return pd.DataFrame(rows, index=lines, columns=header[:named], dtype=object)


def _content(path: Path, noun: str) -> bytes:
    try:
        content = path.read_bytes()
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path}: no such file. Check the path of the {noun}s.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Name a CSV file.") from None
    if content.startswith(_GZIP):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: damaged gzip file ({error}). Copy it again.") from None
    for mark, name in _OTHER_FORMATS.items():
        if content.startswith(mark):
            raise InputError(f"{path}: this is {name}. Save the {noun}s as CSV.")
    return content


def _decode(path: Path, content: bytes, noun: str) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: byte 0x{content[error.start]:02x} is not valid "
            f"{error.encoding.upper()}. Save the file as CSV in UTF-8."
        ) from None
    if "\0" in text:
        raise InputError(f"{path}: this is not text. Save the {noun}s as CSV in UTF-8.")
    return text


def _records(
    path: Path, text: str, separator: str, faults: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Each record that has any content, with the line it starts on, up to any broken quote."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        faults.append(
            f"{path}, line {line}: not valid CSV ({error}). Look for a stray quotation mark."
        )
