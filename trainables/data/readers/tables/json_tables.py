"""JSON and JSON Lines, in the shapes that experiments, pandas and R write."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from trainables.data.readers import limits
from trainables.data.readers.tables.column import Cells, text_cells
from trainables.data.readers.tables.next_export import next_records
from trainables.data.readers.tables.table import (
    MisfitError,
    Places,
    Table,
    Wanted,
    grid_table,
    named_table,
)
from trainables.errors import InputError, listing

SUFFIXES = (".json", ".jsonl", ".ndjson")
START = re.compile(rb'\s*(\[\s*[\[{]|\{\s*")')
_SPACE = re.compile(r"\s*")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")


def json_table(source: str, content: bytes, wanted: Wanted) -> Table:
    """`content` is UTF-8, with one value or several in a row."""
    values, lines = _values(source, content)
    if len(values) == 1:
        return _document(source, values[0], wanted)
    if values and all(isinstance(value, list) for value in values):
        if not any(isinstance(item, dict) for value in values for item in value):
            return grid_table(source, values, wanted, "record")
        lines = [line for line, value in zip(lines, values, strict=True) for _ in value]
        values = list(chain.from_iterable(values))
    return _records(source, values, wanted, lambda rows: [f"line {lines[row]}" for row in rows])


def _values(source: str, content: bytes) -> tuple[list[Any], list[int]]:
    """Each value with the line that it starts on."""
    if _depth(content) > limits.NESTING:  # Which may be brackets within text.
        depth = _depth(re.sub(rb'"[^"\\]*(?:\\.[^"\\]*)*"?', b"", content))
        limits.refuse_above(limits.NESTING, depth, source, "levels of nesting")
    text = content.decode().replace("\r\n", "\n").replace("\r", "\n")
    decode, values, lines = json.JSONDecoder().raw_decode, [], []
    line, start, end = 1, 0, 0
    try:
        while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
            line, start = line + text.count("\n", start, gap.end()), gap.end()
            value, end = decode(text, start)
            values.append(value)
            lines.append(line)
            limits.refuse_above(limits.ROWS, len(values), source, "rows")
        if _HALF_A_CHARACTER.search(text):  # Alone, it can be neither stored nor printed.
            whole = json.dumps(values, ensure_ascii=False).encode(errors="backslashreplace")
            values = json.loads(re.sub(rb"(?<!\\)((?:\\\\)*)\\ud", rb"\1\\\\ud", whole))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}, column {error.colno}: not valid JSON "
            f"({error.msg.removesuffix(' at')}). Mend it there, or export it again."
        ) from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{source}, line {line}: too deep a nesting or too long a number. Export it again."
        ) from None
    return values, lines


def _depth(content: bytes) -> int:
    opens = np.frombuffer(content.translate(None, _NOT_BRACKETS), np.uint8) & 2
    deepest = depth = 0
    for start in range(0, len(opens), 2**20):
        levels = depth + np.cumsum(opens[start : start + 2**20].astype(np.int8) - 1)
        deepest, depth = max(deepest, int(levels.max())), int(levels[-1])
    return deepest


def _document(source: str, value: Any, wanted: Wanted) -> Table:
    if isinstance(value, list):
        if value and all(isinstance(item, list) for item in value):
            if not any(isinstance(item, dict) for row in value for item in row):
                return grid_table(source, value, wanted, "record")
            value = list(chain.from_iterable(value))
        return _records(source, value, wanted, _by_number)
    if not isinstance(value, dict):
        raise MisfitError(source, [])
    if (exported := next_records(source, value)) is not None:
        return _records(source, exported[0], wanted, exported[1])
    misfits, beside, tables = [], [], {}
    for name, shape in _shapes(value, named=wanted is not None).items():
        try:
            tables[name] = _document(source, shape, wanted)
        except MisfitError as error:
            misfits.append(error)
            beside.append(MisfitError(f"{source}, list {name}", error.header, error.bare))
    if len(tables) > 1:
        raise InputError(
            f"{source}: several lists could be meant ({listing(tables, 5)}). Save the right ones "
            "as one list."
        )
    if tables:
        return replace(next(iter(tables.values())), beside=beside)
    try:
        return _records(source, [value], wanted, _by_number)
    except MisfitError as error:
        raise max([*misfits, error], key=lambda each: len(each.header)) from None


def _shapes(value: Mapping[str, Any], named: bool) -> dict[str, list[Any]]:
    """The lists of rows that an object may stand for, below their header if `named`."""
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return {"data": [value["columns"]] * named + value["data"]}
    if parts and all(isinstance(part, dict) for part in parts):
        keys = dict.fromkeys(chain.from_iterable(parts))
        if not all(key.isdecimal() for key in keys):
            return {"rows": parts}
        return {
            "columns": [list(value)] * named + [[part.get(key) for part in parts] for key in keys]
        }
    if nested := _inner_lists(value):
        return nested
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return {"columns": [list(value)] * named + [*map(list, zip(*parts, strict=True))]}
    return {}


def _inner_lists(value: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Its lists of rows. What stands beside them, such as the participant, holds for each row."""
    beside = {name: part for name, part in value.items() if not isinstance(part, list)}
    return {
        name: [beside | item if isinstance(item, dict) else item for item in part]
        for name, part in value.items()
        if isinstance(part, list) and part and isinstance(part[0], dict | list)
    }


def _by_number(rows: Sequence[int]) -> list[str]:
    return [f"record {row + 1}" for row in rows]


def _records(source: str, records: Sequence[Any], wanted: Wanted, places: Places) -> Table:
    others = [row for row, record in enumerate(records) if not isinstance(record, dict)]
    if len(others) == len(records):
        raise MisfitError(source, [], why="holds no records. Save a list with an object per row")
    if others:
        raise InputError(
            f"{source}, {places(others[:1])[0]}: {json.dumps(records[others[0]])[:40]} is not an "
            "object, as the other records are. Remove it."
        )
    keys = list(dict.fromkeys(chain.from_iterable(records)))

    def cells(position: int) -> Cells:
        return text_cells([record.get(keys[position]) for record in records])

    header = [key.strip() for key in keys]
    if wanted and not wanted(header):  # Perhaps a record per participant.
        inner = [(row, _inner_lists(record)) for row, record in enumerate(records)]
        if len({name for _, lists in inner for name in lists}) == 1:
            rows = [
                (row, item) for row, lists in inner for items in lists.values() for item in items
            ]
            outer = [row for row, _ in rows]
            with suppress(MisfitError):
                return _records(
                    source,
                    [item for _, item in rows],
                    wanted,
                    lambda some: places([outer[at] for at in some]),
                )
    return named_table(Table(source, header, len(records), cells, places), wanted)
