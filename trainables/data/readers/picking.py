"""From a table to the columns that a study needs, with a row per question."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from trainables.data.readers import bare, headers, limits
from trainables.data.readers.locating import Located, Locator
from trainables.data.readers.picked import Picked
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.names import Found, Header, cells_of, column_of
from trainables.data.readers.tables.table import MisfitError, Table, is_number
from trainables.data.readers.times import Times, numbers
from trainables.errors import MOST_ROWS_NAMED, InputError, counted, listing, suggest


def pick(table: Table, locator: Locator, further: Mapping[str, str]) -> Picked:
    """`further` maps other columns to the key of the space that asks for each."""
    form = locator.form
    if form.layout:
        table = bare.without_empty_columns(table)
    header = Header(table.header)
    located, others = _find(table.source, header, locator, further)
    if form.layout:
        bare.require_meanings(table, located, others)
    table = headers.below_qualtrics(table, header, located.questions[0].objects[3])
    picked = _by_question(table, located, others)
    if table.above:
        picked = picked.noted(f"{counted(table.above, 'row')} above the table passed over.")
    if not form.has_header:
        picked = bare.as_answers(picked)
    elif all(map(is_number, picked.names)) and not form.header:
        if table.above:  # Then the numbers were found in an answer.
            raise MisfitError(table.source, table.header, bare=True)
        picked = picked.noted(
            f"The row {listing(table.header)} is taken as the header. If it is an answer, set "
            "data.header: false."
        )
    else:
        if located.layout.indices:
            picked = _named_or_indexed(picked, table, header)
        picked = headers.without_repeats(picked)
    return _counted_out(picked) if located.layout.counts else picked


def _find(
    source: str, header: Header, locator: Locator, further: Mapping[str, str]
) -> tuple[Located, dict[str, Found]]:
    faults: list[str] = []
    try:
        found = {name: each for name in further if (each := header.find(name))}
        faults = [
            f'no column "{name}" for {key}. {suggest(name, header.names)}'
            for name, key in further.items()
            if name not in found
        ]
        located = locator.locate(header)
    except InputError as error:
        faults = error.faults + faults
    if faults:
        raise InputError(*(f"{source}: {fault}" for fault in faults))
    return located, found


def _by_question(table: Table, located: Located, further: Mapping[str, Found]) -> Picked:
    layout, questions = located.layout, located.questions
    count, places = len(questions), table.places
    limits.refuse_above(limits.ROWS, table.rows * count, table.source, "rows")
    objects_found = (found for question in questions for found in question.objects)
    read = _columns(table, [*objects_found, located.worker, *further.values()])

    def stacked(found: Sequence[Found | None]) -> Column:
        return _in_turns([read[each] for each in found])

    def with_question(rows: Sequence[int]) -> list[str]:
        pairs = zip(places([row // count for row in rows]), rows, strict=True)
        return [f"{place}, question {questions[row % count].filling}" for place, row in pairs]

    objects = [stacked(found) for found in zip(*(each.objects for each in questions), strict=True)]
    spelt = zip(questions[0].objects, layout.named, strict=True)
    return Picked(
        table.source,
        table.header,
        layout,
        [found.name if found and count == 1 else name for found, name in spelt],
        objects,
        stacked([located.worker] * count) if located.worker else None,
        located.worker.name if located.worker else "the file's name" if located.per_file else None,
        {name: stacked([found] * count) for name, found in further.items()},
        _times(table, located, objects[3]),
        with_question if count > 1 else places,
        table.notes,
    )


def _in_turns(columns: Sequence[Column]) -> Column:
    """Each one's first row, then each one's second, ..."""
    if len(columns) == 1:
        return columns[0]
    joined = Column.joined(columns)
    return Column(joined.values, joined.codes.reshape(len(columns), -1).T.ravel())


def _columns(table: Table, wanted: Sequence[Found | None]) -> dict[Found | None, Column]:
    """Side by side in a large table: Arrow leaves Python's lock alone while it codes a column."""
    distinct = [found for found in dict.fromkeys(wanted) if found]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each = pool.map if table.rows > 50_000 else map
        columns = each(partial(column_of, table), distinct)
        return {None: Column.filled("", table.rows), **dict(zip(distinct, columns, strict=True))}


def _times(table: Table, located: Located, answers: Column) -> Times | None:
    found = [each.time for each in located.questions if each.time]
    if len(found) < len(located.questions):
        return None
    read = {each: numbers(cells_of(table, each)) for each in dict.fromkeys(found)}
    values = np.column_stack([read[each][0] for each in found])
    if len(read) < len(found):  # One time for the whole row is shared by its answers.
        values /= np.maximum(answers.each(bool).reshape(values.shape).sum(axis=1), 1)[:, None]
    return Times(
        found[0].name, values.ravel(), _in_turns([read[each][1] for each in found]), located.unit
    )


def _named_or_indexed(picked: Picked, table: Table, header: Header) -> Picked:
    """Salmon cuts a name out of an object's HTML, and may leave nothing or the same for two."""
    found = [header.find(name) for name in picked.layout.indices]
    if not all(found[:3]) or not len(picked):
        return picked
    indices = [column_of(table, each) if each else Column.filled("", table.rows) for each in found]
    _require_one_winner(picked, indices)
    index, name = Column.joined(indices[:3]), Column.joined(picked.objects[:3])
    name_of = np.zeros(len(index.values), np.int32)
    name_of[index.codes] = name.codes
    names = [
        name.values[code] for each, code in zip(index.values, name_of.tolist(), strict=True) if each
    ]
    # Indices with several names are those of several experiments, or of a row with a blank.
    if (name_of[index.codes] != name.codes).any() or len(set(names) - {""}) == len(names):
        return picked
    return replace(picked, names=picked.layout.indices, objects=indices).noted(
        f"The names in {listing(picked.names[:3])} do not tell all objects apart, so the ids are "
        f"those in {listing(picked.layout.indices[:3])}."
    )


def _require_one_winner(picked: Picked, indices: Sequence[Column]) -> None:
    """The indices and the names of a row must have the same side win."""

    def lean(columns: Sequence[Column]) -> NDArray[np.int8]:
        left, right, winner = Column.joined(columns[1:4]).codes.reshape(3, -1)
        return np.asarray((winner == right).astype(np.int8) - (winner == left))

    rows = np.flatnonzero(lean(indices) * lean(picked.objects) < 0)[:MOST_ROWS_NAMED].tolist()
    if rows:
        raise InputError(
            *(
                f'{picked.source}, {place}: {picked.layout.indices[3]} "{indices[3][row]}" and '
                f'{picked.names[3]} "{picked.objects[3][row]}" are different options.'
                for row, place in zip(rows, picked.places(rows), strict=True)
            )
        )


def _counted_out(picked: Picked) -> Picked:
    """A row for each time that an answer was given."""
    *shown, answer = picked.objects
    count = {cell: int(cell) for cell in answer.values if re.fullmatch(r"-?\d{1,12}", cell)}
    times = answer.each(lambda cell: abs(count.get(cell) or 1), np.int64)
    limits.refuse_above(limits.ROWS, int(times.sum(dtype=float)), picked.source, "rows")
    signs = answer.mapped(lambda cell: str(np.sign(count[cell])) if cell in count else cell)
    return replace(picked, objects=[*shown, signs]).take(np.repeat(np.arange(len(picked)), times))
