"""Tables of features, objects or workers, in which the column of ids is found by its values."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trainables.data.images import composed
from trainables.data.readers.ids import as_ids, stems
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.formats import only_file, read_tables, with_any_header
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.header import Header, squashed
from trainables.data.readers.tables.table import NoHeaderError, Table, is_number
from trainables.errors import InputError, about, listing, quoted, without_repeats

#: A side table's file, or the data frame that stands in its place.
Source = Path | Frame
#: For each object or worker of the answers, the ways to write it, in order of preference.
Spellings = Sequence[Sequence[str]]

#: What pandas, R and readr call an index that had no name.
_UNNAMED = re.compile(r"|__index_level_\d+__|Unnamed: \d+(\.\d+)?|\.\.\.\d+")
#: Names that an index often gets, but that may also be a real column's.
_LIKE_AN_INDEX = ("index", "level_0", "x", "row", "rownames")


@dataclass(frozen=True)
class Kind:
    """What a table's rows stand for, and the `names` that mark its column of ids."""

    noun: str
    names: Sequence[str]


@dataclass(frozen=True, eq=False)
class SideTable:
    """A table, the position of its column of ids (`key`), and the id in each row."""

    table: Table
    key: int
    ids: list[str]

    @property
    def key_name(self) -> str:
        return self.table.header[self.key]

    def others(self) -> list[int]:
        """Return the positions of the columns that are neither the ids nor a leftover index."""
        every = range(len(self.table.header))
        return [at for at in every if at != self.key and not _is_index(self.table, at)]


def read_side_table(
    source: Source, kind: Kind, spellings: Spellings, skipped: Collection[str] | None = None
) -> SideTable:
    """Read a table about the objects or workers of some answers.

    A table of new objects need not have any of those. It is read with `skipped`, the names of the
    columns that cannot be the ids.
    """
    table = _table(source, kind, spellings)
    if faults := [*table.faults, *table.misfits]:
        raise InputError(*without_repeats(faults))
    with about(table.source):
        key = _id_column(table, kind, spellings, skipped)
    known = {each for some in spellings for each in some}
    cells = as_ids(Column.of(table.cells(key)), known)
    short = stems(cells.held(), known)
    ids = cells.each(lambda cell: short.get(cell, cell), object).tolist()
    if skipped is None and _UNNAMED.fullmatch(table.header[key]):
        require_same_start(table.source, ids, spellings, kind.noun)
    return SideTable(table, key, ids)


def require_same_start(source: object, ids: Sequence[str], spellings: Spellings, noun: str) -> None:
    """Refuse row numbers as ids if the answers may count from another number than the rows do."""
    own = [some[0] for some in spellings]
    start = _first_row_number(ids)
    if start is None or not all(map(str.isdecimal, own)) or ("0" in own) == (start == 0):
        return
    raise InputError(
        f"{source}: its {len(ids):,} rows have no ids, only row numbers from {start}, and the "
        f"{noun}s of the answers run from {min(map(int, own))} to {max(map(int, own))}. So it is "
        f"not clear which row is which {noun}. Give a table with the column id, as from "
        f"pd.DataFrame(rows).assign(id=range(FIRST, FIRST + {len(ids)})), where FIRST is the id "
        "of the first row."
    )


def near_matches(missing: Iterable[str], ids: Iterable[str]) -> str:
    """Return a sentence on the table's ids that differ from missing ones in spelling alone."""
    by_key = {_loose(each): each for each in ids}
    pairs = [
        f"{quoted(by_key[_loose(each)])} for {quoted(each)}"
        for each in missing
        if _loose(each) in by_key
    ]
    return f"The table has {listing(pairs, 5)}. Spell the ids as the answers do." if pairs else ""


def _table(source: Source, kind: Kind, spellings: Spellings) -> Table:
    """Find the header by a known name of the ids, or else take the first row of full width."""
    if isinstance(source, Frame):
        frame = source.frame
        names = ["" if name is None else str(name) for name in frame.index.names]
        flat = frame.reset_index(names=names, allow_duplicates=True).set_axis(frame.index)
        return read_tables(Frame(flat, source.source), lambda names: True)[0]
    file, known = only_file(source, kind.noun), {each for some in spellings for each in some}

    def is_header(names: Sequence[str]) -> bool:
        has_name = sum(map(bool, names)) > 1 and any(map(Header(names).has, kind.names))
        return has_name and names[0] not in known - {*kind.names}

    with suppress(NoHeaderError):
        return read_tables(file, is_header)[0]
    table = with_any_header(file)
    if table.rows and not all(table.header[1:]):  # It may only group the names in the next row.
        below = [Column.of(table.cells(at)[:1])[0] for at in range(len(table.header))]
        if all(below[1:]) and known.isdisjoint(below) and not any(map(is_number, below)):
            return with_any_header(file, header=below)
    return table


def _id_column(
    table: Table, kind: Kind, spellings: Spellings, skipped: Collection[str] | None
) -> int:
    """Return the position of the column that holds the ids. A name only settles a doubt."""
    header = Header(table.header)
    named = [field.position for name in kind.names if (field := header.find(name))]
    columns = [at for at, name in enumerate(table.header) if name not in (skipped or ())]
    if skipped is not None and named:
        return named[0]
    # One object's id may be another's name, and then stands for the first.
    ranked = (
        (rank, each, at) for at, some in enumerate(spellings) for rank, each in enumerate(some)
    )
    wanted = {_loose(each): at for _, each, at in sorted(ranked, reverse=True)}
    rows = {at: _rows_by_id(table, at, wanted, at in named) for at in columns}
    most = max(map(len, rows.values()), default=0)
    fitting = [at for at in rows if 2 * len(rows[at]) >= max(most, 1)]
    if chosen := [at for at in named if at in fitting]:
        return chosen[0]
    if skipped is not None and (texts := [at for at in columns if _is_text(table, at)]):
        return max(texts, key=lambda at: len(rows[at]))
    fitting = [at for at in fitting if skipped is not None or 2 * len(rows[at]) >= len(spellings)]
    # Row numbers serve only if they fit best, and no other column is called the ids.
    may_count = {at: len(rows[at]) == most and not named for at in fitting}
    fitting = [at for at in fitting if may_count[at] or not _is_index(table, at)]
    fitting.sort(key=lambda at: (-len(rows[at]), _is_index(table, at)))
    rivals = [at for at in fitting if not rows[at].items() <= rows[fitting[0]].items()]
    if rivals:
        both = (quoted(table.header[at] or "the index") for at in (fitting[0], rivals[0]))
        raise InputError(
            f"the columns {' and '.join(both)} could both hold the {kind.noun}s' ids. Call the "
            f"right one {kind.names[0]}."
        )
    if not fitting and skipped is not None:
        fitting = [at for at in columns if skipped or _is_index(table, at)][-1:]
    if not fitting:
        raise InputError(
            f"no column holds the {kind.noun}s of the answers, such as {quoted(spellings[0][0])}. "
            f"Add the column {kind.names[0]}, with the ids spelt as in the answers. The header is "
            f"{listing(filter(None, table.header), 8)}."
        )
    name = table.header[fitting[0]]
    if wanted.get(_loose(name), -1) not in (-1, *rows[fitting[0]]):
        raise InputError(
            f"has no header, as its first row describes {quoted(name)}. Add a row that names the "
            "columns."
        )
    return fitting[0]


def _rows_by_id(table: Table, at: int, wanted: dict[str, int], is_named: bool) -> dict[int, int]:
    """Map each object or worker that a column holds to its first row, if the column may be ids."""
    top = Column.of(table.cells(at)[:20]).held()
    if any(is_number(cell) and "." in cell and _loose(cell) not in wanted for cell in top):
        has_fractions = any(is_number(key) and "." in key for key in wanted)
        if not (has_fractions or any(cell.endswith(".0") for cell in top)):
            return {}  # Measurements, of which a table may have thousands of columns.
    found = Column.of(table.cells(at)).each(lambda cell: wanted.get(_loose(cell), -1), int).tolist()
    rows = {each: row for row, each in reversed(list(enumerate(found))) if each >= 0}
    repeats = sum(each >= 0 for each in found) - len(rows)
    return rows if is_named or repeats <= max(len(rows) // 10, len(rows) > 2) else {}


def _loose(cell: str) -> str:
    """Reduce an id to what stays the same in other letter case, spacing or number format."""
    if is_number(cell):
        return cell.lstrip("0") if cell.isdecimal() else f"{float(cell):.15g}".lstrip("0")
    stem = stems([cell])[cell]
    return _loose(stem) if stem != cell else squashed(composed(cell)) or " "


def _is_text(table: Table, at: int) -> bool:
    cells = Column.of(table.cells(at)[:20]).held()
    return not any(is_number(each.replace(",", ".")) for each in cells) and any(cells)


def _is_index(table: Table, at: int) -> bool:
    name = table.header[at]
    if _UNNAMED.fullmatch(name):
        return True
    if name.casefold() not in _LIKE_AN_INDEX or name == "x":
        return False
    cells = Column.of(table.cells(at)).each(str, object).tolist()
    is_numbering = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return is_numbering and (name != "X" or _first_row_number(cells) is not None)


def _first_row_number(cells: Sequence[str]) -> int | None:
    """Return 0 or 1 if some cells count the rows from there."""
    counts = ((start, map(str, range(start, start + len(cells)))) for start in (0, 1))
    return next((start for start, numbers in counts if list(cells) == list(numbers)), None)
