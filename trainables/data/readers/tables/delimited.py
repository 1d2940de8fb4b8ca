"""Delimited text, such as CSV, parsed by Python's csv module.

The parsers of pandas and Arrow are faster. But they give no line numbers, and they accept a
misplaced quotation mark, which silently merges rows.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.table import (
    TOP,
    HeaderTest,
    SourceTable,
    labelled,
    lacks_row_names,
    no_header,
    numbered,
    width_of,
)
from trainables.errors import InputError, counted

SEPARATORS = ",;\t|"
#: Mechanical Turk ends its header with two columns that its rows have no cells for.
_FOR_THE_REQUESTER = ["approve", "reject"]
_COMMENT = re.compile(rb"(?<![^\r\n])#(?: [^\r\n]*|(?=[\r\n]))")
#: Rows are converted in batches to Arrow arrays, which hold text in far less memory than Python.
_BATCH_ROWS = 1000


class _Start(NamedTuple):
    """How a text's table begins: its rows start at byte `offset`, which is on line `line`."""

    header: list[str]
    separator: str
    offset: int
    line: int
    rows_above: int


@contextmanager
def _long_cells() -> Iterator[None]:
    """Temporarily lift csv's limit on cell size, because a jsPsych cell may hold a whole image."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@_long_cells()
def delimited_table(source: str, content: bytes, is_header: HeaderTest) -> SourceTable:
    """Find the header and the separator of a UTF-8 text, and read the rows below."""
    if len(content) > 4 * limits.ROWS:
        ends = max(content.count(b"\n"), content.count(b"\r"))
        limits.refuse_above(limits.ROWS, ends - 1, source, "rows")
    if is_header is None and b"#" in content:
        content = _COMMENT.sub(b"", content)
    start = _find_start(source, content, is_header)
    header = _fitted_header(content, start)
    named, width = width_of(header), len(header)
    reader = _reader(_lines(content, start.offset), start.separator)
    line, lines, faults, malformed = start.line, [], [], []
    batch: list[str] = []  # The cells of the current batch of rows, as one flat list.
    batches = []
    try:
        for cells in reader:
            if len(cells) >= named and (len(cells) <= width or _is_empty(cells[width:])):
                if cells[0].strip() or not _is_empty(cells):
                    lines.append(line)
                    batch += cells[:named]
            elif not _is_empty(cells):
                malformed.append(
                    f"{source}, line {line}: {counted(len(cells), 'cell')} where the "
                    f"{'header' if is_header else 'first row'} has {width}. Give every column a "
                    "cell, and quote cells that hold the separator."
                )
            if len(batch) == _BATCH_ROWS * named:
                batches.append(_as_columns(batch, named))
                batch = []
            line = start.line + reader.line_num
    except csv.Error as error:
        faults.append(
            f"{source}, line {line}: not valid CSV ({error}). Look for a stray quotation mark."
        )
    batches.append(_as_columns(batch, named))
    columns = map(pa.chunked_array, zip(*batches, strict=True))
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))))
    frame = labelled(frame, header[:named], np.array(lines, np.int64))
    return SourceTable(source, frame, "line", start.rows_above, faults=faults, malformed=malformed)


def _lines(content: bytes, offset: int = 0) -> Iterator[str]:
    stream = io.BytesIO(content)
    stream.seek(offset)
    return io.TextIOWrapper(stream, encoding="utf-8", newline="")


def _reader(lines: Iterator[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _is_empty(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _as_columns(cells: list[str], width: int) -> list[pa.Array]:
    return [pa.array(cells[position::width], pa.large_string()) for position in range(width)]


def _find_start(source: str, content: bytes, is_header: HeaderTest) -> _Start:
    """Find the first line that is a header with any separator, or else the first row of data."""
    top: list[tuple[str, list[str]]] = []  # Each line's likeliest separator, and its cells.
    end, declared, broken = 0, "", 0
    for number, line in enumerate(_lines(content), 1):
        start, end = end, end + len(line.encode())
        if not line.strip().strip(SEPARATORS + '" '):
            continue
        if not top and (said := re.fullmatch(r'"?sep=([,;\t|: ])"?[,;\t]*\s*', line, re.I)):
            declared = said[1]
            continue
        present = sorted(filter(line.count, SEPARATORS), key=line.count, reverse=True)
        readings = []
        for separator in declared or present or " ":
            limits.refuse_above(limits.COLUMNS, line.count(separator), source, "columns")
            reader = _reader(islice(_lines(content, start), TOP), separator)
            try:
                cells = [cell.strip() for cell in next(reader)]
            except csv.Error:
                names = [name.strip('" \r\n') for name in line.split(separator)]
                if is_header and is_header(names):
                    broken = broken or number
                continue
            if is_header and cells[0] == "#" and separator == " ":  # NumPy starts a header with #.
                del cells[0]
            if is_header and is_header(cells):
                start += len("".join(islice(_lines(content, start), reader.line_num)).encode())
                # In a table with one column, spaces belong to the cells.
                separator = "," if (separator, width_of(cells)) == (" ", 1) else separator
                return _Start(cells, separator, start, number + reader.line_num, len(top))
            # A title, unlike a row of data, is rarely followed by a line with its separator.
            following = next(filter(str.strip, _lines(content, end)), separator)
            if is_header is None and width_of(cells) >= 3 and separator in following:
                return _Start(numbered(width_of(cells)), separator, start, number, len(top))
            readings.append((separator, cells))
        is_row = readings and not line.startswith("# ")
        top.append(readings[0] if is_row else ("", [line.strip()]))
        if len(top) == TOP:
            break
    if broken:
        raise InputError(
            f"{source}, line {broken}: the header is not valid CSV. Look for a stray quotation "
            "mark, or for spaces after one."
        )
    usual = mode(separator for separator, _ in top) if top else ""
    # A line with other separators than the rest is a title, and has one cell.
    raise no_header(source, [cells if used == usual else cells[:1] for used, cells in top])


def _fitted_header(content: bytes, start: _Start) -> list[str]:
    """Correct the header of a program known to write more or fewer names than a row has cells."""
    header, top = start.header, list[list[str]]()
    rows = (
        row for row in _reader(_lines(content, start.offset), start.separator) if not _is_empty(row)
    )
    with suppress(csv.Error):
        top.extend([cell.strip() for cell in row] for row in islice(rows, TOP))
    last_two = [name.casefold() for name in header[-2:]] if any(header[:-2]) else []
    if last_two == _FOR_THE_REQUESTER and (not top or len(top[0]) < len(header)):
        header = [*header[:-2], "", ""]
    return ["", *header] if lacks_row_names(header, top) else header
