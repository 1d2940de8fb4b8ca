"""A table's header, whose columns are found by name regardless of case and punctuation."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.table import SourceTable
from trainables.data.text_columns import TextColumn, distinct, map_cells
from trainables.errors import InputError, quoted, suggest

_PUNCTUATION = re.compile(r"[\W_]+")


class NotNestedError(InputError):
    """A name such as `choices.0` selects a part of a cell, but the cells are not lists or JSON."""


@dataclass(frozen=True)
class Field:
    """A column of a table, and the keys that select a part of each cell that is a list or JSON."""

    position: int
    name: str
    keys: tuple[str, ...] = ()

    def read(self, table: SourceTable) -> TextColumn:
        column = table.column(self.position)
        if not self.keys:
            return column
        if any(cells := distinct(column)) and all(nested(cell) is None for cell in cells):
            raise NotNestedError(
                f'{table.source}: no column "{self.name}", and the cells of '
                f'"{table.header[self.position]}" are neither lists in brackets nor JSON. They '
                f"hold text such as {quoted(max(cells, key=len))}."
            )
        return map_cells(column, self._inside)

    def _inside(self, cell: str) -> str:
        try:
            value = nested(cell)
            for key in self.keys:
                value = value[int(key)] if isinstance(value, list) else value[key]
            return as_text(value)
        except (ValueError, LookupError, TypeError, RecursionError):
            return ""


class Header:
    """The names of a table's columns."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._positions: dict[tuple[int, str], list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            for spelling in _spellings(name):
                self._positions[spelling].append(position)

    def find(self, name: str) -> Field | None:
        """Find a column by the closest spelling of its name, or a part of one as in `choices.0`."""
        parts = name.split(".")
        for end in range(len(parts), 0, -1):
            stem, keys = ".".join(parts[:end]), tuple(parts[end:])
            for spelling in filter(self._positions.get, _spellings(stem) if stem else []):
                position, *others = self._positions[spelling]
                if others:
                    raise InputError(
                        f'{len(others) + 1} columns are called "{stem}". Rename all but one.'
                    )
                return Field(position, ".".join([self.names[position], *keys]), keys)
        return None

    def has(self, name: str) -> bool:
        """Say whether at least one column has this name, in any spelling."""
        return _spellings(name)[-1] in self._positions

    def lacking(self, name: str, key: str) -> list[str]:
        """Return a fault if the column `name`, which the `data` key `key` asks for, is missing."""
        if self.find(name):
            return []
        return [f'no column "{name}" for {key}. {suggest(name, self.names)}']

    def fillings(self, pattern: str) -> list[str]:
        """Return the texts that the `*` of a name such as `Q*` stands for, column by column."""
        before, _, after = (re.escape(part) for part in pattern.partition("*"))
        matches = (re.fullmatch(f"{before}(.+){after}", name, re.I) for name in self.names)
        return list(dict.fromkeys(match[1] for match in matches if match))


def squashed(name: str) -> str:
    """Drop letter case and punctuation from a name, which R and people often change."""
    return _PUNCTUATION.sub("", name.casefold()) or name


def _spellings(name: str) -> list[tuple[int, str]]:
    """Return a name's spellings, numbered from the strictest to the loosest."""
    return list(enumerate([name, name.casefold(), squashed(name)]))


def nested(cell: str) -> Any:
    """Return the list or the object in a cell, as JSON or Python writes it, or else None."""
    for parse in (json.loads, _python_literal) if cell.startswith(("[", "{", "(")) else ():
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return parse(cell)
    return None


def _python_literal(cell: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # A backslash, as in a path, causes a warning.
        value = ast.literal_eval(cell)
    return list(value) if isinstance(value, tuple) else value
