"""Conversion between the user's ids, which may be integers, and a model's, which are text."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pandas as pd

from trainables.data.answers import ROLES
from trainables.data.readers.tables.cells import as_text
from trainables.errors import InputError, listing

_COLUMNS = {
    "object": {
        "object",
        "neighbour",
        "object_1",
        "object_2",
        *ROLES["anchored"],
        *ROLES["odd_one_out"],
    },
    "worker": {"worker"},
}


def with_integer_ids(table: pd.DataFrame, kinds: Collection[str]) -> pd.DataFrame:
    """Return a copy of a table, with integers in its columns of some kinds of id."""
    names = [name for kind in kinds for name in _COLUMNS[kind] if name in table]
    return table.astype({name: "Int64" if table[name].hasnans else "int64" for name in names})


def indices_of(objects: Sequence[str], wanted: Iterable[Any] | None, owner: str) -> list[int]:
    """Return the indices of some ids, given as text or numbers, among a list of objects."""
    known = {name: at for at, name in enumerate(objects)}
    if isinstance(wanted, str) or not isinstance(wanted, Iterable | None):
        raise InputError(f"objects must be a list of ids, got {wanted!r}.")
    names = known if wanted is None else dict.fromkeys(map(as_text, wanted))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"Not among the {owner}'s objects: {listing(map(repr, unknown))}.")
    return [known[name] for name in names]
