"""JSON and JSON Lines, in the shapes that experiments, pandas and R write.

`pandas.json_normalize` is not used: beside a missing value it rounds long ids to floats.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.next_export import next_records
from trainables.data.readers.tables.table import (
    HeaderTest,
    NoHeaderError,
    SourceTable,
    grid_table,
    labelled,
    named_table,
)
from trainables.errors import InputError, listing, see_recipe

SUFFIXES = (".json", ".jsonl", ".ndjson")
START = re.compile(rb'\s*(\[\s*[\[{]|\{\s*")')
_SPACE = re.compile(r"\s*")


def json_table(source: str, content: bytes, is_header: HeaderTest) -> SourceTable:
    """Return the table of a UTF-8 text that holds one JSON value, or several in a row."""
    values, lines = _parse(source, content)
    if len(values) != 1:
        return _from_list(source, values, is_header, lines)
    if isinstance(values[0], list):
        return _from_list(source, values[0], is_header)
    if isinstance(values[0], dict):
        return _from_object(source, values[0], is_header)
    raise NoHeaderError(source, [])


def _parse(source: str, content: bytes) -> tuple[list[Any], list[int]]:
    """Return the values of a text, and the lines that they start on."""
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
        depth = _depth(values) - 1
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, line {error.lineno}, column {error.colno}: not valid JSON "
            f"({error.msg.removesuffix(' at')}). Fix it there, or export it again."
        ) from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{source}, line {line}: a number is too long. Export it again.") from None
    except RecursionError:
        depth = limits.NESTING + 1
    limits.refuse_above(limits.NESTING, depth, source, "levels of nesting")
    return values, lines


def _depth(value: list[Any] | dict[str, Any]) -> int:
    items = value.values() if isinstance(value, dict) else value
    return 1 + max([_depth(item) for item in items if isinstance(item, (list, dict))], default=0)


def _from_list(
    source: str, items: list[Any], is_header: HeaderTest, lines: Sequence[int] = ()
) -> SourceTable:
    """Read a list of rows, of records, or of lists of records, which may start on known lines."""
    if items and all(isinstance(item, list) for item in items):
        if not any(isinstance(cell, dict) for item in items for cell in item):
            return grid_table(source, items, is_header, "record")
        lines = [line for line, item in zip(lines, items, strict=False) for _ in item]
        items = list(chain.from_iterable(items))
    labels = lines or range(1, len(items) + 1)
    return _from_records(source, items, is_header, "line" if lines else "record", labels)


def _from_object(source: str, value: dict[str, Any], is_header: HeaderTest) -> SourceTable:
    """Read the one table that an object holds, or else the object as a single record."""
    if (export := next_records(source, value)) is not None:
        return _from_records(source, export[0], is_header, "participant", export[1])
    errors, others, tables = [], [], {}
    lists = _lists_of_rows(value, named=is_header is not None)
    for name, rows in lists.items():
        try:
            tables[name] = _from_list(source, rows, is_header)
        except NoHeaderError as error:
            errors.append(error)
            others.append(
                NoHeaderError(f"{source}, list {as_text(name)}", error.header, error.is_data)
            )
    rows_of = (tables if len(tables) == 1 else lists).keys()
    beside = _parallel(
        value, [name for name in rows_of if "columns" not in value and name in value]
    )
    found = f"holds parallel lists, with an item for each question ({listing(beside)})"
    if beside and len(tables) != 1:
        why = f"{found}, and no table. {see_recipe('Parallel lists')}"
        raise NoHeaderError(source, [], why=why.removesuffix("."))
    if len(tables) > 1:
        raise InputError(
            f"{source}: several lists could hold the data ({listing(tables, 5)}). Save the right "
            "ones as one list."
        )
    if tables:
        ((name, table),) = tables.items()
        notice = (
            f"{source}: {found}, and only {as_text(name)} is read. Any answers in the other lists "
            f"are missed. {see_recipe('Parallel lists')}"
        )
        return replace(table, other_parts=others, notices=[notice] if beside else [])
    try:
        return _from_list(source, [value], is_header)
    except NoHeaderError as error:
        raise max([*errors, error], key=lambda failure: len(failure.header)) from None


def _parallel(value: Mapping[str, Any], names: Collection[str]) -> list[str]:
    """Return the names of parallel lists: two or more as long as one of the lists in `names`."""
    lengths = {key: len(part) for key, part in value.items() if isinstance(part, list)}
    bare = {lengths[name] for name in names if isinstance(value[name][0], list)} - {1}
    for length in sorted(bare, reverse=True):
        if len(alike := [as_text(key) for key in lengths if lengths[key] == length]) > 1:
            return alike
    return []


def _lists_of_rows(value: Mapping[str, Any], named: bool) -> dict[str, list[Any]]:
    """Return the lists of rows that an object may stand for, below their header if `named`."""
    parts, header = list(value.values()), [list(value)] if named else []
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return {"data": [value["columns"], *value["data"]] if named else value["data"]}
    if parts and all(isinstance(part, dict) for part in parts):
        keys = dict.fromkeys(chain.from_iterable(parts))
        if not all(key.isdecimal() for key in keys):
            return {"rows": parts}
        return {"columns": header + [[part.get(key) for part in parts] for key in keys]}
    if nested := _inner_lists(value):
        return nested
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return {"columns": [*header, *map(list, zip(*parts, strict=True))]}
    return {}


def _inner_lists(value: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return an object's lists of rows. Other keys, such as a worker id, are added to each."""
    shared = {name: part for name, part in value.items() if not isinstance(part, list)}
    return {
        name: [shared | item if isinstance(item, dict) else item for item in part]
        for name, part in value.items()
        if isinstance(part, list) and part and isinstance(part[0], dict | list)
    }


def _from_records(
    source: str, records: list[Any], is_header: HeaderTest, unit: str, labels: Sequence[int | str]
) -> SourceTable:
    """Read a list of objects. Messages locate a record by the `unit` and its label."""
    others = [row for row, record in enumerate(records) if not isinstance(record, dict)]
    if len(others) == len(records):
        raise NoHeaderError(source, [], why="holds no records. Save a list with an object per row")
    if others:
        raise InputError(
            f"{source}, {unit} {labels[others[0]]}: {json.dumps(records[others[0]])[:40]} is not "
            "an object, as the other records are. Remove it."
        )
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    header = [as_text(key) for key in keys]
    if is_header and not is_header(header):  # Perhaps there is a record per participant.
        inner = [_inner_lists(record) for record in records]
        if len({name for lists in inner for name in lists}) == 1:
            outer = [labels[row] for row, lists in enumerate(inner) for _ in chain(*lists.values())]
            items = [item for lists in inner for item in chain(*lists.values())]
            with suppress(NoHeaderError):
                return _from_records(source, items, is_header, unit, outer)
        raise NoHeaderError(source, header)
    absent = len(records) * len(keys) - sum(map(len, records))
    limits.refuse_above(limits.ABSENT_CELLS, absent, source, "cells missing from short records")
    frame = labelled(pd.DataFrame(records, columns=keys, dtype=object), header, labels)
    return named_table(SourceTable(source, frame, unit), is_header)
