"""Normalise ids. They are read as text, except for floats such as `7.0` and for file names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from decimal import Decimal

from trainables.data.answers import Mask
from trainables.data.text_columns import TextColumn, distinct, map_cells
from trainables.errors import listing

#: How programs write a missing value. In a column of ids, these are ordinary names.
MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "undefined"})

_POINT_ZERO = re.compile(r"-?\d+\.0")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SAVETXT = re.compile(r"-?\d+\.0+|-?\d\.\d{6,}e[+-]\d\d")
_MEDIA_FILE = re.compile(
    r"(?:.*/)?(.+)\.(?:png|jpe?g|gif|bmp|webp|svg|tiff?|mp4|mov|webm)", re.I | re.S
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]\d\d)?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d 00:00:00")
_NO_VALUE = re.compile("|".join([*MISSING, "#[A-Z/0]+[!?]"]), re.I)


def as_ids(column: TextColumn, meant: Container[str] = (), answers: bool = False) -> TextColumn:
    """Drop `.0` where the whole column has it, except from the ids that are `meant` to have it.

    If the column holds `answers`, words for a tie or a blank are ignored in deciding this.
    """
    if not _saved_as_floats(column, answers):
        return column
    return map_cells(column, lambda cell: cell if cell in meant else cell.removesuffix(".0"))


def meant_as_written(columns: Iterable[TextColumn], answers: bool = False) -> set[str]:
    """Return the ids that are meant to end in `.0`, such as `2.0` in a column with `2.5`.

    Another, short column may hold only such ids by chance. Dropping their `.0` there would turn
    them into different objects.
    """
    written = (column for column in columns if not _saved_as_floats(column, answers))
    return {cell for cell in distinct(*written) if cell.endswith(".0")}


def from_savetxt(columns: Sequence[TextColumn]) -> list[TextColumn]:
    """Restore integers if every cell is one in `np.savetxt`'s format, like 7.000000000000e+00."""
    cells = set(distinct(*columns)) - {"", "nan"}
    if not all(_SAVETXT.fullmatch(cell) and float(cell).is_integer() for cell in cells):
        return list(columns)
    whole = {cell: str(int(float(cell))) for cell in cells}
    return [map_cells(column, lambda cell: whole.get(cell, "")) for column in columns]


def stems(names: Collection[str], known: Container[str] = ()) -> dict[str, str]:
    """Map file names to their stems, except for `known` names and names that share a stem."""
    found = {
        name: match[1] if (match := _MEDIA_FILE.fullmatch(name)) and name not in known else name
        for name in names
    }
    uses = Counter(found.values())
    return {name: stem if uses[stem] == 1 else name for name, stem in found.items()}


def matches(column: TextColumn, values: Sequence[str]) -> Mask:
    """Mark the cells that are among the given `values`. Whole numbers may carry a `.0`."""
    ids = as_ids(column)
    if all(cell.removeprefix("-").isdecimal() for cell in distinct(ids) if cell):
        values = [value.removesuffix(".0") for value in values]
    return ids.isin(list(values))


def are_integers(ids: Iterable[str]) -> bool:
    """Say whether all ids survive conversion to an integer and back, which `007` does not."""
    return all(map(_INTEGER.fullmatch, ids))


def doubts(ids: Sequence[str], noun: str) -> list[str]:
    """Return notices about ids that are used as written, but that may be mistakes."""
    spellings = defaultdict(list)
    for name in ids:
        folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spellings[Decimal(folded) if _NUMBER.fullmatch(folded) else folded].append(name)
    alike = [" and ".join(map(ascii, same)) for same in spellings.values() if len(same) > 1]
    missing, dates = [*filter(_NO_VALUE.fullmatch, ids)], [*filter(_DATE.fullmatch, ids)]
    return [
        sentence.format(noun=noun, ids=listing(found, 5))
        for found, sentence in (
            (alike, "These {noun} ids look alike, but are treated as different: {ids}."),
            (missing, "These {noun} ids look like missing values, but are read as names: {ids}."),
            (
                dates,
                "These {noun} ids are dates, perhaps because a spreadsheet converted ids such as "
                "1-3-2: {ids}.",
            ),
        )
        if found
    ]


def _saved_as_floats(column: TextColumn, answers: bool = False) -> bool:
    ignored = {"", "tie", *MISSING} if answers else {""}
    cells = (cell for cell in distinct(column) if cell.casefold() not in ignored)
    return all(map(_POINT_ZERO.fullmatch, cells))
