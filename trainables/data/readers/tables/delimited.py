"""Delimited text, such as CSV.

Python's csv module defines what a text means, and on which lines its faults are. Alone it takes
some ten times as long as `pandas.read_csv`. Arrow and pandas alone pass over a stray quotation mark
and give no line numbers. So Arrow reads the rows where both readers must agree, and csv the rest.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.table import (
    TOP,
    HeaderTest,
    Table,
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
#: More rows at a time would keep the garbage collector busy.
_BATCH = 300

csv.field_size_limit(2**31 - 1)  # A jsPsych cell may hold a whole image.


@dataclass(frozen=True)
class _Body:
    """The rows below a header, which begin at byte `offset` of a text and on line `line`."""

    source: str
    content: bytes
    offset: int
    line: int
    separator: str
    header: list[str]

    def records(self, faults: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the first line and the cells of each filled row, up to any broken quote."""
        reader = _reader(_lines(self.content, self.offset), self.separator)
        line = self.line
        try:
            for record in reader:
                if any(cells := [*map(str.strip, record)]):
                    yield line, cells
                line = self.line + reader.line_num
        except csv.Error as error:
            faults.append(
                f"{self.source}, line {line}: not valid CSV ({error}). "
                "Look for a stray quotation mark."
            )

    def rows(self, faults: list[str], misfits: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the records that fit the header, and add a fault to `misfits` for each other."""
        named, width = width_of(self.header), len(self.header)
        model = "first row" if self.header == numbered(width) else "header"
        for line, cells in self.records(faults):
            if len(cells) >= named and not any(cells[width:]):
                yield line, cells
            else:
                misfits.append(
                    f"{self.source}, line {line}: {counted(len(cells), 'cell')} where the {model} "
                    f"has {width}. Give every column a cell, and quote cells that hold the "
                    "separator."
                )

    def places(self, rows: Sequence[int]) -> list[str]:
        lines = [line for line, _ in islice(self.rows([], []), max(rows, default=-1) + 1)]
        return [f"line {lines[row]}" for row in rows]


def delimited_table(source: str, content: bytes, is_header: HeaderTest) -> Table:
    """Find the header and the separator of a UTF-8 text, and read the rows below."""
    if len(content) > 4 * limits.ROWS:
        ends = max(content.count(b"\n"), content.count(b"\r"))
        limits.refuse_above(limits.ROWS, ends - 1, source, "rows")
    if is_header is None and b"#" in content:
        content = _COMMENT.sub(b"", content)
    body, above = _find_header(source, content, is_header)
    _mend_header(body.header, [cells for _, cells in islice(body.records([]), TOP)])
    faults: list[str] = []
    misfits: list[str] = []
    rows = _read_regular(body) or _read_any(body, faults, misfits)
    header = body.header[: width_of(body.header)]
    return Table(source, header, len(rows), rows.column, body.places, above, [], faults, misfits)


def _lines(content: bytes, offset: int = 0) -> Iterator[str]:
    stream = io.BytesIO(content)
    stream.seek(offset)
    return io.TextIOWrapper(stream, encoding="utf-8", newline="")


def _reader(lines: Iterator[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _find_header(source: str, content: bytes, is_header: HeaderTest) -> tuple[_Body, int]:
    """Find the first line that is a header with any separator, and count the rows above it."""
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
                if is_header and is_header(
                    [each.strip('" \r\n') for each in line.split(separator)]
                ):
                    broken = broken or number
                continue
            if is_header and cells[0] == "#" and separator == " ":  # NumPy's mark of a header.
                del cells[0]
            if is_header and is_header(cells):
                start += len("".join(islice(_lines(content, start), reader.line_num)).encode())
                below = number + reader.line_num
                return _Body(source, content, start, below, separator, cells), len(top)
            # After most titles, the next line does not have the same separator.
            following = next(filter(str.strip, _lines(content, end)), separator)
            if is_header is None and width_of(cells) >= 3 and separator in following:
                header = numbered(width_of(cells))
                return _Body(source, content, start, number, separator, header), len(top)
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
    raise no_header(source, [cells if each == usual else cells[:1] for each, cells in top])


def _mend_header(header: list[str], top: list[list[str]]) -> None:
    """Fit a header to its first rows, where a known program writes more or fewer names."""
    last_two = [name.casefold() for name in header[-2:]]
    if last_two == _FOR_THE_REQUESTER and (not top or len(top[0]) < len(header)):
        header[-2:] = ["", ""]
    if lacks_row_names(header, top):
        header.insert(0, "")


def _read_regular(body: _Body) -> pa.Table | None:
    """Read with Arrow, if all rows fit the header, are equally long and quote only whole cells."""
    _, first = next(body.records([]), (0, []))
    text, width = pa.py_buffer(body.content).slice(body.offset), len(first)
    quoted = body.content.find(b'"', body.offset) >= 0
    if (quoted or body.separator == " ") and not _well_formed(text, body.separator):
        return None
    names = numbered(max(width, width_of(body.header)))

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
    if not all(_empty(column).all() for column in table.columns[len(body.header) :]):
        return None
    if _empty(table[0]).any():
        return table.filter(~np.all([_empty(column) for column in table.columns], axis=0))
    return table


def _empty(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column)))


def _well_formed(text: pa.Buffer, separator: str) -> bool:
    """Say whether every quotation mark of a text belongs to a cell that is quoted as a whole."""
    between = f"\\x{ord(separator):02x}"
    # Between spaces no cell is empty, as a run of them is one separator.
    cell = f'(?:"(?:[^"]|"")*"|[^"{between}\\r\\n]{"+" if separator == " " else "*"})'
    row = f"(?:{cell}(?:{between}{cell})*)?"
    offsets = pa.array([0, text.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, text])
    return bool(pc.match_substring_regex(whole, f"\\A{row}(?:[\\r\\n]{row})*\\z")[0].as_py())


def _read_any(body: _Body, faults: list[str], misfits: list[str]) -> pa.Table:
    """Read with the csv module, which takes any text and names the rows that do not fit."""
    names, rows, batches = numbered(width_of(body.header)), body.rows(faults, misfits), []
    while batch := [cells for _, cells in islice(rows, _BATCH)]:
        batches.append(pa.array(batch, pa.list_(pa.string())))
    lists = pa.chunked_array(batches, pa.list_(pa.string()))
    return pa.table({name: pc.list_element(lists, at) for at, name in enumerate(names)})
