"""Rows below the header that are headers too."""

import re
from dataclasses import replace

import numpy as np

from trainables.data.readers.picked import Picked
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.names import Found, Header, squashed
from trainables.data.readers.tables.table import Table, is_number
from trainables.errors import InputError, counted, listing

_IMPORT_ID = re.compile(r"""\{["']ImportId""")


def below_qualtrics(table: Table, header: Header, answer: Found | None) -> Table:
    """Qualtrics puts each question's text below its name, and in text files an ImportId as well."""

    def top(position: int) -> list[str]:
        return list(Column.of(table.cells(position)[:2]).each(str, object))

    responses = [at for at, name in enumerate(header.names) if squashed(name) == "responseid"]
    count = 0
    for position in responses[:1] or ([answer.position] if answer else []):
        cells = top(position)
        count = max((row for row, cell in enumerate(cells, 1) if _IMPORT_ID.match(cell)), default=0)
        if responses and cells and not count:  # "Response ID", in the survey's language.
            is_label = bool(cells[0]) and not re.search(r"\d|^R_", cells[0])
            count = int(is_label and all(cell.startswith("R_") for cell in cells[1:]))
    if not count:
        return table
    return replace(
        table,
        rows=table.rows - count,
        cells=lambda position: table.cells(position)[count:],
        places=lambda rows: table.places([row + count for row in rows]),
    )


def without_repeats(picked: Picked) -> Picked:
    """Of files that were pasted together. An object that is called as a column is in other rows."""
    names = {squashed(name) for name in picked.header if name and not is_number(name)}
    repeats = np.ones(len(picked), dtype=bool)
    for column in picked.objects[:4]:
        if repeats.any() and any(column.values):
            repeats &= column.each(lambda cell: squashed(cell) in names)
    if repeats.all() or not repeats.any():
        return picked
    shown = picked.objects[:3]
    here, elsewhere = (
        {cell for column in shown for cell in column.take(rows).held()}
        for rows in (repeats, ~repeats)
    )
    answered = picked.layout.has_sides and here & set(picked.objects[3].take(repeats).held())
    if here & elsewhere or answered:
        return picked
    for row in np.flatnonzero(repeats).tolist():
        cells = [column[row] for column in picked.objects if any(column.values)]
        named = [
            name
            for name, column in zip(picked.names, picked.objects, strict=True)
            if any(column.values)
        ]
        if list(map(squashed, cells)) != list(map(squashed, named)):
            raise InputError(
                f"{picked.source}, {picked.places([row])[0]}: another header begins here, with "
                f"{listing(cells[:3])} in the place of {listing(named[:3])}. Save the parts as "
                "separate files."
            )
    picked = picked.take(np.flatnonzero(~repeats))
    return picked.noted(f"{counted(repeats.sum(), 'repeat')} of the header passed over.")
