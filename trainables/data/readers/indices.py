"""Exports that have both a name and an index for each object, as Salmon's and NEXT's do."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trainables.data.readers.ids import stems
from trainables.data.readers.tables.column import Column
from trainables.errors import listing, quoted


def two_winners(
    names: Sequence[Column], indices: Sequence[Column], headings: tuple[str, str]
) -> Column:
    """Find fault with the rows in which one side wins by the indices and the other by the names."""

    def side(columns: Sequence[Column]) -> NDArray[np.int8]:
        left, right, winner = Column.joined(columns[1:4]).codes.reshape(3, -1)
        return np.asarray((winner == right).astype(np.int8) - (winner == left))

    return Column.sparse(
        side(indices) * side(names) < 0,
        lambda row: (
            f'{headings[0]} "{indices[3][row]}" and {headings[1]} "{names[3][row]}" are different '
            "options."
        ),
    )


def shared_names(names: Column, indices: Column) -> dict[str, list[str]] | None:
    """Return the indices of each name that is blank or stands for several objects.

    Return None if an index has several names, as where experiments were put together.
    """
    by_name = defaultdict(list)
    pairs = np.unique(np.int64(len(names.values)) * indices.codes + names.codes)
    for index, name in zip(*np.divmod(pairs, len(names.values)), strict=True):
        if indices.values[index]:
            by_name[names.values[name]].append(indices.values[index])
    if sum(map(len, by_name.values())) > len(set(indices.held()) - {""}):
        return None
    return {name: own for name, own in by_name.items() if len(own) > 1 or not name}


def told_apart(names: Column, indices: Column, shared: dict[str, list[str]]) -> Column:
    """Add the index to the `shared` names, as in `Elm (4)`. A blank name becomes the index."""
    short = stems(shared)
    new = {
        index: f"{short[name]} ({index})" if name else index
        for name, own in shared.items()
        for index in own
    }
    rows = names.each(shared.__contains__) & indices.each(new.__contains__)
    codes = np.where(rows, len(names.values) + indices.codes, names.codes).astype(np.int32)
    return Column([*names.values, *(new.get(each, "") for each in indices.values)], codes)


def about_shared_names(shared: dict[str, list[str]]) -> str:
    said = (
        f"{quoted(name) if name else 'no name'} ({listing(own, 4).replace(', ', ' and ')})"
        for name, own in shared.items()
    )
    return (
        "Some objects have the same name or none, and are told apart by their indices: "
        f"{listing(said, 5)}."
    )
