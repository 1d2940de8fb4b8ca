"""Exports that have both a name and an index for each object, as Salmon's and NEXT's do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.readers.answer_table import AnswerTable, row_faults
from trainables.data.readers.ids import stems
from trainables.data.text_columns import TextColumn, concatenate, factorize, from_codes
from trainables.errors import listing, quoted

#: The indices of each name that is blank or stands for several objects.
SharedNames = dict[str, list[str]]


def with_index_faults(file: AnswerTable) -> AnswerTable:
    """Mark as invalid the rows whose indices and names disagree on which option won."""
    if not (indices := _indices_of(file)):
        return file
    faults = row_faults(
        _winning_side(indices) * _winning_side(file.columns) < 0,
        lambda row: (
            f'{file.layout.indices[3]} "{indices[3][row]}" and {file.names[3]} '
            f'"{file.columns[3][row]}" are different options.'
        ),
    )
    return replace(file, faults=faults)


def with_distinct_names(files: Sequence[AnswerTable]) -> list[AnswerTable]:
    """Give distinct names to objects that share one, consistently across files if indices agree."""
    indexed = [file for file in files if _indices_of(file)]
    in_all, found = _shared_names(indexed) if indexed else None, {file: file for file in files}
    for file in indexed:
        if shared := _shared_names([file]) if in_all is None else in_all:
            pairs = zip(file.columns, _indices_of(file), strict=True)
            found[file] = replace(file, columns=[_told_apart(*pair, shared) for pair in pairs])
            if in_all is None or file is indexed[0]:
                found[file] = found[file].with_notice(_describe(shared))
    return list(found.values())


def _indices_of(file: AnswerTable) -> list[TextColumn]:
    """Return the file's `columns` as indices, or nothing if it has none."""
    fields = [file.match.header.find(name) for name in file.layout.indices]
    return [file.read([field]) for field in fields] if all(fields[:3]) and len(file) else []


def _winning_side(columns: Sequence[TextColumn]) -> NDArray[np.int8]:
    left, right, winner = factorize(columns[1:4])[0].reshape(3, -1)
    return np.asarray((winner == right).astype(np.int8) - (winner == left))


def _shared_names(files: Sequence[AnswerTable]) -> SharedNames | None:
    """Return the shared names, or None if an index has several names, as in merged experiments."""
    names = concatenate([column for file in files for column in file.columns[:3]])
    indices = concatenate([column for file in files for column in _indices_of(file)[:3]])
    pairs = pd.DataFrame({"name": names, "index": indices}).drop_duplicates()
    pairs = pairs[pairs["index"] != ""].sort_values("index").astype(object)
    if not pairs["index"].is_unique:
        return None
    shared = pairs[pairs["name"].duplicated(keep=False) | (pairs["name"] == "")]
    return {str(name): list(own) for name, own in shared.groupby("name", sort=False)["index"]}


def _told_apart(names: TextColumn, indices: TextColumn, shared: SharedNames) -> TextColumn:
    """Add the index to the `shared` names, as in `Elm (4)`. A blank name becomes the index."""
    short = stems(shared)
    new = {
        index: f"{short[name]} ({index})" if name else index
        for name, own in shared.items()
        for index in own
    }
    rows = names.isin(list(shared)) & indices.isin(list(new))
    codes = np.where(rows, len(names.categories) + indices.codes.astype(np.int32), names.codes)
    return from_codes(
        codes, [*names.categories, *(new.get(index, "") for index in indices.categories)]
    )


def _describe(shared: SharedNames) -> str:
    said = (
        f"{quoted(name) if name else 'no name'} ({listing(own, 4).replace(', ', ' and ')})"
        for name, own in shared.items()
    )
    return (
        "Some objects have the same name or none, and are told apart by their indices: "
        f"{listing(said, 5)}."
    )
