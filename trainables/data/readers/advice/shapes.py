"""Recognise files that no `data` key can describe, and point to a pandas recipe for each."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import mode

from trainables.data.readers.ids import MISSING
from trainables.data.readers.tables.table import SourceTable, is_number
from trainables.data.text_columns import per_cell
from trainables.errors import listing, quoted, see_recipe

#: The cells of a table's first rows, by column.
Cells = Mapping[str, Sequence[str]]

_BETWEEN_ITEMS = re.compile(r"[\s,;|]+")
_MOST_COLUMNS = 200


def cells_of(sample: SourceTable) -> dict[str, list[str]]:
    """Return a sample's named columns, with a blank for each way to write a missing value."""
    return {
        name: per_cell(sample.column(position), _or_blank, object).tolist()
        for position, name in enumerate(sample.header[:_MOST_COLUMNS])
        if name and sample.header.count(name) == 1
    }


def packed_cells(source: str, cells: Cells) -> list[str]:
    """Return a message if four or more columns pack several questions into each row's cells."""
    counts: dict[tuple[int, ...], list[str]] = {}
    for name, column in cells.items():
        counts.setdefault(tuple(map(_count_items, column)), []).append(name)
    for items, names in counts.items():
        if len(names) >= 4 and 2 * sum(count > 1 for count in items) > len(items):
            row = items.index(most := max(items))
            return [
                f"{source}: the cells of {listing(names, 8)} each pack up to {most} items, as in "
                f"{quoted(cells[names[0]][row])}. Each row seems to hold several questions, with "
                "one item for each in these cells. Such a file cannot be read directly. "
                f"{see_recipe('Packed cells')}"
            ]
    return []


def rows_per_question(source: str, cells: Cells) -> list[str]:
    """Return a message if some columns are filled only in every n-th row, once per question."""
    steps: dict[int, list[str]] = {}
    for name, column in cells.items():
        filled = [row for row, cell in enumerate(column) if cell]
        gaps = [after - before for before, after in pairwise(filled)]
        step = mode(gaps) if len(gaps) >= 2 else 1
        if step > 1 and gaps.count(step) >= 0.8 * len(gaps):
            steps.setdefault(step, []).append(name)
    return [
        f"{source}: only one row in {step} has anything in {listing(names, 5)}, so a question "
        f"seems to take {step} rows. Such a file cannot be read directly. "
        + see_recipe("Several rows for a question")
        for step, names in steps.items()
    ][:1]


def _count_items(cell: str) -> int:
    """Count the items of a cell. Unlike the parts of a date, all are numbers or none is."""
    items = _BETWEEN_ITEMS.split(cell.strip("[] "))
    return len(items) if len({*map(is_number, items)}) == 1 and ":" not in cell else 1


def _or_blank(cell: str) -> str:
    return "" if cell.casefold() in MISSING else cell
