"""Tables without a header, in which nothing but the cells can show that a space is wrong."""

import re
from collections.abc import Mapping
from dataclasses import replace

from trainables.data.readers.ids import from_savetxt
from trainables.data.readers.locating import Located
from trainables.data.readers.picked import Picked
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.names import Found
from trainables.data.readers.tables.table import TOP, Table, is_number, numbered
from trainables.errors import InputError, listing

_MEASURED = re.compile(r"-?\d+\.\d{6,}(e[+-]\d+)?")


def without_empty_columns(table: Table) -> Table:
    """Those that are empty at the top are looked at in full."""
    filled = [
        position
        for position in range(len(table.header))
        if any(any(Column.of(table.cells(position)[:rows]).held()) for rows in (TOP, None))
    ]
    return replace(table, header=numbered(len(filled)), cells=lambda at: table.cells(filled[at]))


def require_meanings(table: Table, located: Located, further: Mapping[str, Found]) -> None:
    """A convention must account for every column: a fourth may turn the first three around."""
    first = located.questions[0]
    found = (*first.objects, first.time, located.worker, *further.values())
    used = {each.position for each in found if each}
    if rest := [name for at, name in enumerate(table.header) if at not in used]:
        raise InputError(
            f"{table.source}: the layout {located.layout.name} gives no meaning to column "
            f"{listing(rest)}. Choose a layout that does, name it as in data.columns: "
            f"{{worker: {rest[0]}}}, or number the columns under data.header: false."
        )


def as_answers(picked: Picked) -> Picked:
    """With whole numbers as ids, unless the table has a header after all or is no answers."""
    if not len(picked):
        return picked
    first = [column[0] for column in picked.objects[:3]]
    below = {cell for column in picked.objects[:3] for cell in column.take(slice(1, None)).held()}
    words_over_numbers = (
        below and not any(map(is_number, first)) and all(map(is_number, below - {""}))
    )
    strangers = len(set(first) - below) >= 2 and len(picked) > 3 * len(below) > 0
    said = f"{picked.source}, {picked.places([0])[0]}: {listing(first)}"
    if words_over_numbers or strangers:
        raise InputError(
            f"{said} looks like a header or a title, and the space says that there is none. Remove "
            "that row, or remove data.layout and data.header."
        )
    worker = None if picked.worker is None else from_savetxt([picked.worker])[0]
    picked = replace(picked, objects=from_savetxt(picked.objects), worker=worker)
    if any(_MEASURED.fullmatch(cell) for cell in picked.objects[0].held()):
        raise InputError(f"{said} are measurements and no ids. Give only the table of answers.")
    if first == ["0", "1", "2"]:
        picked = picked.noted(
            "The first row, 0, 1, 2, is read as an answer. If it is the header that pandas "
            "writes, remove it."
        )
    return picked
