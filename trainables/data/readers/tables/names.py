"""Finding a column by its name, as people and programs respell it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trainables.data.readers.tables.column import Cells, Column, as_text
from trainables.data.readers.tables.table import Table
from trainables.errors import InputError

_PUNCTUATION = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Found:
    """A column, and the keys that lead into its cells where these hold JSON."""

    position: int
    name: str
    keys: tuple[str, ...] = ()


def squashed(name: str) -> str:
    """R writes `Time (s)` as `Time..s.`, and people `worker_id` as `Worker ID`."""
    return _PUNCTUATION.sub("", name.casefold()) or name


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._spellings: list[dict[str, list[int]]] = [{}, {}, {}]
        for position, name in enumerate(names):
            for known, spelling in zip(self._spellings, _spellings(name), strict=True):
                known.setdefault(spelling, []).append(position)

    def find(self, name: str) -> Found | None:
        """As it is spelt, in another letter case, with other punctuation, or as in `choices.0`."""
        parts = name.split(".")
        for end in range(len(parts), 0, -1):
            stem = ".".join(parts[:end])
            for known, spelling in zip(self._spellings, _spellings(stem), strict=True):
                positions = known.get(spelling, []) if stem else []
                if len(positions) > 1:
                    raise InputError(
                        f'{len(positions)} columns are called "{stem}". Rename all but one.'
                    )
                if positions:
                    keys = tuple(parts[end:])
                    return Found(positions[0], ".".join([self.names[positions[0]], *keys]), keys)
        return None

    def has(self, name: str) -> bool:
        """Once or several times."""
        return squashed(name) in self._spellings[-1]

    def fillings(self, pattern: str) -> list[str]:
        """What the `*` of a name stands for, column by column."""
        before, _, after = (re.escape(part) for part in pattern.partition("*"))
        matches = (re.fullmatch(f"{before}(.+){after}", name, re.I) for name in self.names)
        return list(dict.fromkeys(match[1] for match in matches if match))


def cells_of(table: Table, found: Found) -> Cells | Column:
    cells = table.cells(found.position)
    if not found.keys:
        return cells
    column = Column.of(cells)
    if any(column.held()) and not any(cell.startswith(("[", "{")) for cell in column.held()):
        raise InputError(
            f'{table.source}: no column "{found.name}", and no cell of '
            f'"{table.header[found.position]}" holds JSON. '
            "Check the name."
        )
    return column.mapped(lambda cell: _inside(cell, found.keys))


def column_of(table: Table, found: Found) -> Column:
    cells = cells_of(table, found)
    return cells if isinstance(cells, Column) else Column.of(cells)


def _spellings(name: str) -> tuple[str, str, str]:
    return name, name.casefold(), squashed(name)


def _inside(cell: str, keys: Sequence[str]) -> str:
    try:
        value: Any = json.loads(cell) if cell.startswith(("[", "{")) else None
        for key in keys:
            value = value[int(key)] if isinstance(value, list) else value[key]
        return as_text(value).encode(errors="backslashreplace").decode()
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
