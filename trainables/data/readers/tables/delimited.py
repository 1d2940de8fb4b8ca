"""Delimited text.

Python's csv module defines what a file means and where its faults are. Arrow is many times faster
but lenient about quotes, so it reads only files that are regular throughout.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from trainables.data.readers import limits
from trainables.data.readers.tables.column import Cells
from trainables.data.readers.tables.table import TOP, Table, Wanted, misfit, numbered, width_of
from trainables.errors import MOST_ROWS_NAMED, counted

SEPARATORS = ",;\t|"
#: Mechanical Turk ends its header with two columns that its rows have no cells for.
_FOR_THE_REQUESTER = ["approve", "reject"]
_COMMENT = re.compile(rb"(?<![^\r\n])#(?: [^\r\n]*|(?=[\r\n]))")
#: More rows at a time would keep the garbage collector busy.
_BATCH = 300

csv.field_size_limit(2**31 - 1)  # A jsPsych cell may hold a whole image.


@dataclass(frozen=True)
class _Body:
    """The rows of a text, which begin at byte `offset` and on line `line`."""

    source: str
    content: bytes
    offset: int
    line: int
    separator: str

    def records(self, faults: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Each record that has any content, with the line it starts on, up to any broken quote."""
        reader = _reader(_lines(self.content, self.offset), self.separator)
        line = self.line
        try:
            for record in reader:
                cells = [*map(str.strip, record)]
                if any(cells):
                    yield line, cells
                line = self.line + reader.line_num
        except csv.Error as error:
            faults.append(
                f"{self.source}, line {line}: not valid CSV ({error}). "
                "Look for a stray quotation mark."
            )

    def places(self, rows: Sequence[int]) -> list[str]:
        lines = [line for line, _ in islice(self.records([]), max(rows, default=-1) + 1)]
        return [f"line {lines[row]}" for row in rows]


def delimited_table(source: str, content: bytes, wanted: Wanted) -> Table:
    """`content` is UTF-8."""
    if len(content) > 4 * limits.ROWS:
        _refuse_long(source, content)
    if wanted is None and b"#" in content:
        content = _COMMENT.sub(b"", content)
    header, body, above = _find_header(source, content, wanted)
    _, first = next(body.records([]), (0, []))
    if [name.casefold() for name in header[-2:]] == _FOR_THE_REQUESTER and len(first) < len(header):
        header[-2:] = ["", ""]
    if _has_row_names(header, body):
        header.insert(0, "")
    names = header[: width_of(header)]
    if (regular := _read_regular(body, header)) is not None:
        return Table(source, names, len(regular), regular.column, body.places, above)
    _refuse_long(source, content)
    faults: list[str] = []
    lines, columns = _read_any(body, header, wanted is None, faults)
    return Table(
        source,
        names,
        len(lines),
        columns.__getitem__,
        lambda rows: [f"line {lines[row]}" for row in rows],
        above,
        faults=faults,
    )


def _refuse_long(source: str, content: bytes) -> None:
    ends = max(content.count(end) for end in (b"\n", b"\r"))
    limits.refuse_above(limits.ROWS, ends - 1, source, "rows")


def _lines(content: bytes, offset: int = 0) -> Iterator[str]:
    stream = io.BytesIO(content)
    stream.seek(offset)
    return io.TextIOWrapper(stream, encoding="utf-8", newline="")


def _reader(lines: Iterator[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _find_header(source: str, content: bytes, wanted: Wanted) -> tuple[list[str], _Body, int]:
    """The first line that is the wanted header with any separator, and how many rows precede it."""
    top: list[list[str]] = []
    offset, declared = 0, ""
    for number, line in enumerate(_lines(content), 1):
        start, offset = offset, offset + len(line.encode())
        if not line.strip().strip(SEPARATORS + '" '):
            continue
        if not top and (said := re.fullmatch(r'"?sep=([,;\t|: ])"?[,;\t]*\s*', line, re.I)):
            declared = said[1]
            continue
        present = sorted(filter(line.count, SEPARATORS), key=line.count, reverse=True)
        readings = []
        for separator in declared or present or " ":
            limits.refuse_above(limits.COLUMNS, line.count(separator), source, "columns")
            lines = _lines(content, start)
            reader = _reader(islice(lines, TOP), separator)
            try:
                cells = [cell.strip() for cell in next(reader)]
            except csv.Error:
                continue
            if wanted is None:
                if width_of(cells) >= 3 and _goes_on(content, offset, separator):
                    body = _Body(source, content, start, number, separator)
                    return numbered(width_of(cells)), body, len(top)
                readings.append(cells)
                continue
            if cells[0] == "#" and separator == " ":  # NumPy's mark of a header is no column.
                del cells[0]
            if wanted(cells):
                end = start + len("".join(islice(_lines(content, start), reader.line_num)).encode())
                return (
                    cells,
                    _Body(source, content, end, number + reader.line_num, separator),
                    len(top),
                )
            readings.append(cells)
        top.append(readings[0] if readings and not line.startswith("# ") else [line.strip()])
        if len(top) == TOP:
            break
    raise misfit(source, top)


def _goes_on(content: bytes, offset: int, separator: str) -> bool:
    """Whether the next line has the separator too, as it would not after most titles."""
    return separator in next(filter(str.strip, _lines(content, offset)), separator)


def _has_row_names(header: Sequence[str], body: _Body) -> bool:
    """R's write.table numbers the rows in a first column, and gives the header no cell for it."""
    count = 0
    for count, (_, cells) in enumerate(islice(body.records([]), TOP), 1):
        if len(cells) != len(header) + 1 or cells[0] != str(count):
            return False
        if count == 1 and not cells[-1]:
            return False
    return count >= 3


def _read_regular(body: _Body, header: Sequence[str]) -> Cells | None:
    """None unless all rows fit the header and are equally long, with quotes around whole cells."""
    _, first = next(body.records([]), (0, []))
    if len(first) < width_of(header):
        return None
    text = pa.py_buffer(body.content).slice(body.offset)
    quoted = body.content.find(b'"', body.offset) >= 0
    if (quoted or body.separator == " ") and not _well_formed(text, body.separator):
        return None
    names = numbered(len(first))

    def ragged(row: Any) -> str:
        return "error" if row.text.replace(body.separator, "").strip() else "skip"

    try:
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=text.size > 2**20),
            pyarrow.csv.ParseOptions(
                delimiter=body.separator, newlines_in_values=quoted, invalid_row_handler=ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not all(_empty(column).all() for column in table.columns[len(header) :]):
        return None
    empty = np.ones(len(table), dtype=bool)
    for column in table.columns:
        empty &= _empty(column)
        if not empty.any():
            return table
    return table.filter(~empty)


def _empty(column: Cells) -> NDArray[np.bool_]:
    return np.asarray(pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column)))


def _well_formed(text: pa.Buffer, separator: str) -> bool:
    between = f"\\x{ord(separator):02x}"
    # Between spaces no cell is empty, as a run of them is one separator.
    cell = f'(?:"(?:[^"]|"")*"|[^"{between}\\r\\n]{"+" if separator == " " else "*"})'
    row = f"(?:{cell}(?:{between}{cell})*)?"
    offsets = pa.array([0, text.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, text])
    return bool(pc.match_substring_regex(whole, f"\\A{row}(?:[\\r\\n]{row})*\\z")[0].as_py())


def _read_any(
    body: _Body, header: Sequence[str], unnamed: bool, faults: list[str]
) -> tuple[list[int], list[Cells]]:
    """The lines and the columns of the rows that fit the header. The others go to `faults`."""
    named, lines, misfits = width_of(header), [], 0
    chunks: list[list[Cells]] = [[] for _ in range(named)]
    records = body.records(faults)
    while batch := list(islice(records, _BATCH)):
        rows = []
        for line, cells in batch:
            if len(cells) >= named and not any(cells[len(header) :]):
                lines.append(line)
                rows.append(cells)
            elif (misfits := misfits + 1) <= MOST_ROWS_NAMED:
                faults.append(
                    f"{body.source}, line {line}: {counted(len(cells), 'cell')} where the "
                    f"{'first row' if unnamed else 'header'} has {len(header)}. "
                    "Give every column a cell, and quote cells that hold the separator."
                )
        for column, chunk in zip(chunks, zip(*rows, strict=False), strict=False):
            column.append(pa.array(chunk, pa.large_string()))
    if misfits > MOST_ROWS_NAMED:
        faults.append(
            f"{body.source}: {counted(misfits - MOST_ROWS_NAMED, 'more row')} like these."
        )
    return lines, [pa.chunked_array(column, pa.large_string()) for column in chunks]
