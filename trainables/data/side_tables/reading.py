"""Tables of features, objects or workers, in which the column of ids is found by its values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from trainables.data.images import composed
from trainables.data.readers.ids import as_ids, stems
from trainables.data.readers.tables.cells import text_column
from trainables.data.readers.tables.formats import only_file, read_tables, with_any_header
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.header import Header, squashed
from trainables.data.readers.tables.table import NoHeaderError, SourceTable, is_number
from trainables.data.text_columns import TextColumn, distinct, per_cell
from trainables.errors import InputError, about, listing, quoted, without_repeats

#: A side table's file, or a data frame given instead of a file.
Source = Path | Frame
#: For each object or worker of the answers, the ways to write it, in order of preference.
Spellings = Sequence[Sequence[str]]

#: What pandas, R and readr call an index that had no name.
_UNNAMED = re.compile(r"|__index_level_\d+__|Unnamed: \d+(\.\d+)?|\.\.\.\d+")
#: Names that an index often gets, but that may also be a real column's.
_LIKE_AN_INDEX = ("index", "level_0", "x", "row", "rownames")


@dataclass(frozen=True)
class RowKind:
    """What a table's rows stand for, and the `names` that mark its column of ids."""

    noun: str
    names: Sequence[str]


@dataclass(frozen=True, eq=False)
class SideTable:
    """A table, the position of its column of ids (`key`), and the id in each row.

    `doubt` is a notice for the user, if the wrong column may have been taken for the ids.
    """

    table: SourceTable
    key: int
    ids: list[str]
    doubt: str | None = None

    @property
    def key_name(self) -> str:
        return self.table.header[self.key]

    def others(self) -> list[int]:
        """Return the positions of the columns that are neither the ids nor a leftover index."""
        every = range(len(self.table.header))
        return [
            column for column in every if column != self.key and not _is_index(self.table, column)
        ]


def read_side_table(
    source: Source, kind: RowKind, spellings: Spellings, fitted: Mapping[str, Any] | None = None
) -> SideTable:
    """Read a table about the objects or workers of some answers.

    To read a table of new objects, pass the `Features.origin` of the model as `fitted`. The table
    then need not contain any object of the answers.
    """
    table = _table(source, kind, spellings)
    if faults := [*table.faults, *table.malformed]:
        raise InputError(*without_repeats(faults))
    with about(table.source):
        header = Header(table.header)
        named = [field.position for name in kind.names if (field := header.find(name))]
        if fitted is None:
            key, doubt = _id_column(table, kind, named, spellings)
        else:
            key, doubt = (named or [_new_id_column(table, spellings, fitted)])[0], None
    ids = ids_in(table.column(key), spellings)
    if fitted is None and _UNNAMED.fullmatch(table.header[key]):
        require_same_start(table.source, ids, spellings, kind.noun)
    return SideTable(table, key, ids, doubt)


def ids_in(column: TextColumn, spellings: Spellings) -> list[str]:
    """Return some cells as ids, without any `.0` or file extension that the answers do not have."""
    known = set(chain(*spellings))
    cells = as_ids(column, known)
    short = stems(distinct(cells), known)
    return list(per_cell(cells, lambda cell: short.get(cell, cell), object))


def rows_of(ids: Sequence[str], spellings: Spellings) -> list[list[int]]:
    """Return each object's rows, under the first of its spellings that has any."""
    rows: dict[str, list[int]] = {}
    for row, cell in enumerate(ids):
        rows.setdefault(composed(cell), []).append(row)
    return [next(filter(None, map(rows.get, map(composed, some))), []) for some in spellings]


def require_same_start(source: object, ids: Sequence[str], spellings: Spellings, noun: str) -> None:
    """Refuse row numbers as ids if only one of the rows and the answers' ids starts at 0."""
    own = [some[0] for some in spellings]
    start = _first_row_number(ids)
    if start is None or not all(map(str.isdecimal, own)) or ("0" in own) == (start == 0):
        return
    raise InputError(
        f"{source}: its {len(ids):,} rows have no ids, only row numbers from {start}, and the "
        f"{noun}s of the answers run from {min(map(int, own))} to {max(map(int, own))}. So it is "
        f"not clear which row is which {noun}. Give a table with a column named id, such as "
        f"pd.DataFrame(rows).assign(id=range(FIRST, FIRST + {len(ids)})), where FIRST is the id of "
        "the first row."
    )


def near_matches(missing: Iterable[str], ids: Iterable[str]) -> str:
    """Return a sentence on the table's ids that differ from missing ones in spelling alone."""
    by_key = {_loose(cell): cell for cell in ids}
    pairs = [
        f"{quoted(by_key[_loose(absent)])} for {quoted(absent)}"
        for absent in missing
        if _loose(absent) in by_key
    ]
    return f"The table has {listing(pairs, 5)}. Spell the ids as the answers do." if pairs else ""


def _table(source: Source, kind: RowKind, spellings: Spellings) -> SourceTable:
    """Find the header by a known name of the ids, or else take the first row of full width."""
    if isinstance(source, Frame):
        frame = source.frame
        names = ["" if name is None else str(name) for name in frame.index.names]
        flat = frame.reset_index(names=names, allow_duplicates=True).set_axis(frame.index)
        return read_tables(Frame(flat, source.source), lambda names: True)[0]
    file, known = only_file(source, kind.noun), set(chain(*spellings))

    def is_header(names: Sequence[str]) -> bool:
        has_name = sum(map(bool, names)) > 1 and any(map(Header(names).has, kind.names))
        return has_name and names[0] not in known - {*kind.names}

    with suppress(NoHeaderError):
        return read_tables(file, is_header)[0]
    table = with_any_header(file)
    if table.rows and not all(table.header[1:]):  # These may be headings above the real names.
        below = list(text_column(table.frame.iloc[0]))
        if all(below[1:]) and known.isdisjoint(below) and not any(map(is_number, below)):
            return with_any_header(file, header=below)
    return table


def _id_column(
    table: SourceTable, kind: RowKind, named: Sequence[int], spellings: Spellings
) -> tuple[int, str | None]:
    """Return the position of the id column, and a notice if unsure. `named` columns come first."""
    wanted = _by_loose_id(spellings)
    rows = {
        column: _rows_by_id(table, column, wanted, column in named)
        for column in range(len(table.header))
    }
    most = max(map(len, rows.values()), default=0)
    fitting = [column for column in named if 2 * len(rows[column]) >= max(most, 1)][:1]
    for column in sorted(rows, key=lambda column: (-len(rows[column]), _is_index(table, column))):
        # Use row numbers only if they match best, and no column is named like an id column.
        may_serve = not _is_index(table, column) or (len(rows[column]) == most and not named)
        if column not in fitting and may_serve and 2 * len(rows[column]) >= len(spellings):
            fitting.append(column)
    if not fitting:
        raise InputError(
            f"no column holds the {kind.noun}s of the answers, such as {quoted(spellings[0][0])}. "
            f"Add the column {kind.names[0]}, with the ids spelt as in the answers. The header is "
            f"{listing(filter(None, table.header), 8)}."
        )
    key, name = fitting[0], table.header[fitting[0]]
    rivals = [column for column in fitting if not rows[column].items() <= rows[key].items()]
    if rivals and key not in named:
        raise _ambiguous(table, [key, *rivals], kind)
    if wanted.get(_loose(name), -1) not in (-1, *rows[key]):
        raise InputError(
            f"has no header, as its first row describes {quoted(name)}. Add a row that names the "
            "columns."
        )
    said = f"The ids are taken from the column {quoted(name)}"
    if full := [column for column in rivals if len(rows[column]) == len(spellings)]:
        return (
            key,
            f"{said}, though {quoted(table.header[full[0]])} holds the same ids in a different "
            "order.",
        )
    is_guess = (
        key not in named and not _is_index(table, key) and all(map(is_number, filter(None, wanted)))
    )
    return (
        key,
        f"{said}, because its numbers match the ids of the {kind.noun}s." if is_guess else None,
    )


def _new_id_column(table: SourceTable, spellings: Spellings, fitted: Mapping[str, Any]) -> int:
    """Return the only non-feature column that can hold ids, or else the column of row numbers."""
    every = range(len(table.header))
    indices = [column for column in every if _is_index(table, column)]
    spare = [column for column in every if table.header[column] not in fitted.get("columns", ())]
    spare = indices if len(every) - len(indices) == fitted["count"] else spare
    cells = {column: table.cells(column) for column in spare}
    counting = [
        column for column in indices if _first_row_number(cells.get(column, ())) is not None
    ]
    are_numbers, wanted = all(is_number(some[0]) for some in spellings), _by_loose_id(spellings)
    fitting = [
        column
        for column in spare
        if column not in counting and len(set(cells[column])) == table.rows
    ]
    for is_likely in (
        lambda column: not any(is_number(cell) and "." in cell for cell in cells[column]),
        lambda column: all(map(is_number, cells[column])) == are_numbers,
        lambda column: all(_loose(cell) in wanted for cell in cells[column]),
    ):
        fitting = [*filter(is_likely, fitting)] or fitting
    if len({tuple(cells[column]) for column in fitting}) > 1:
        raise _ambiguous(table, fitting, RowKind("object", ["id"]))
    if not (fitting or counting):
        raise InputError("no column holds the objects' ids. Add a column named id.")
    return (fitting or counting)[0]


def _ambiguous(table: SourceTable, columns: Sequence[int], kind: RowKind) -> InputError:
    both = (
        quoted(table.header[column]) if table.header[column] else "the index"
        for column in columns[:2]
    )
    return InputError(
        f"{' and '.join(both)} could both hold the {kind.noun}s' ids. Rename the right one to "
        f"{kind.names[0]}."
    )


def _by_loose_id(spellings: Spellings) -> dict[str, int]:
    """Map each loose spelling to its object. If one object's id is another's name, the id wins."""
    ranked = (
        (rank, spelling, number)
        for number, own in enumerate(spellings)
        for rank, spelling in enumerate(own)
    )
    return {_loose(spelling): number for _, spelling, number in sorted(ranked, reverse=True)}


def _rows_by_id(
    table: SourceTable, column: int, wanted: dict[str, int], is_named: bool
) -> dict[int, int]:
    """Map each object or worker that a column holds to its first row, if the column may be ids."""
    top = distinct(text_column(table.frame.iloc[:20, column]))
    if any(is_number(cell) and "." in cell and _loose(cell) not in wanted for cell in top):
        has_fractions = any(is_number(key) and "." in key for key in wanted)
        if not (has_fractions or any(cell.endswith(".0") for cell in top)):
            return {}  # Skip measurements early, as there may be thousands of such columns.
    found = per_cell(table.column(column), lambda cell: wanted.get(_loose(cell), -1), int).tolist()
    rows = {number: row for row, number in reversed(list(enumerate(found))) if number >= 0}
    repeats = sum(number >= 0 for number in found) - len(rows)
    return rows if is_named or repeats <= max(len(rows) // 10, len(rows) > 2) else {}


def _loose(cell: str) -> str:
    """Reduce an id to what stays the same in other letter case, spacing or number format."""
    if is_number(cell):
        return cell.lstrip("0") if cell.isdecimal() else f"{float(cell):.15g}".lstrip("0")
    stem = stems([cell])[cell]
    return _loose(stem) if stem != cell else squashed(composed(cell)) or " "


def _is_index(table: SourceTable, column: int) -> bool:
    name = table.header[column]
    if _UNNAMED.fullmatch(name):
        return True
    if name.casefold() not in _LIKE_AN_INDEX or name == "x":
        return False
    cells = table.cells(column)
    is_numbering = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return is_numbering and (name != "X" or _first_row_number(cells) is not None)


def _first_row_number(cells: Sequence[str]) -> int | None:
    """Return 0 or 1 if the cells are consecutive row numbers that start there, or else None."""
    counts = ((start, map(str, range(start, start + len(cells)))) for start in (0, 1))
    return next((start for start, numbers in counts if list(cells) == list(numbers)), None)
