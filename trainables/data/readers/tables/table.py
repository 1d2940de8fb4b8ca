"""The table that every format is read into, and how its header is found among the first rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import mode
from typing import Any

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.column import Cells, text_cells
from trainables.errors import InputError

#: Says whether a row is the header that is looked for. None stands for a file without a header.
HeaderTest = Callable[[Sequence[str]], bool] | None
#: Says where some rows, given in ascending order, are in their file, as in `line 214`.
Places = Callable[[Sequence[int]], list[str]]

#: A header is looked for in this many rows that are not empty.
TOP = 100


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file that are not empty. Without a header, columns are called 1, 2, ..."""

    source: str
    header: Sequence[str]
    rows: int
    cells: Callable[[int], Cells]  # Reads the column at a position.
    places: Places
    rows_above: int = 0  # Titles and other rows before the header.
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # These say why the rest could not be read.
    misfits: list[str] = field(default_factory=list)  # A fault for each malformed row left out.
    other_parts: list["NoHeaderError"] = field(default_factory=list)  # Other sheets or lists.
    #: Only a data frame has this. It says whether the column at a position is one of numbers.
    holds_numbers: Callable[[int], bool] | None = None

    def __post_init__(self) -> None:
        limits.refuse_above(limits.ROWS, self.rows, self.source, "rows")
        limits.refuse_above(limits.COLUMNS, len(self.header), self.source, "columns")

    def top(self, rows: int = TOP) -> "Table":
        """Return the first rows as a table of their own, on which a reading is quickly tried."""
        cells = cache(lambda position: self.cells(position)[:rows])
        return Table(self.source, self.header, min(self.rows, rows), cells, self.places)


class NoHeaderError(InputError):
    """A file is sound as far as is known, but lacks the header that is looked for.

    `header` is the row most like a header, or empty. `is_data` says that this row looks like data.
    """

    def __init__(
        self, source: str, header: Sequence[str], is_data: bool = False, why: str = ""
    ) -> None:
        why = why or "no header found. The file needs one, and rows below it"
        super().__init__(f"{source}: {why}.")
        self.source, self.header, self.is_data = source, header, is_data


@contextmanager
def refusing_damage(source: str, what: str, remedy: str = "Copy it again") -> Iterator[None]:
    """Turn any error in the block into an InputError, as file libraries raise many kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{source}: damaged {what} ({cause}). {remedy}.") from None


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def places_by(unit: str, numbers: Sequence[int] | None = None) -> Places:
    """Name rows by a unit, such as `record`, and by their numbers, which by default count up."""
    return lambda rows: [f"{unit} {numbers[row] if numbers else row + 1}" for row in rows]


def width_of(row: Sequence[str]) -> int:
    """Count the cells of a row up to the last one that is not empty."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def lacks_row_names(header: Sequence[str], top: Sequence[Sequence[str]]) -> bool:
    """Say whether a first column numbers the rows and has no name, as R's write.table has it."""
    counts_up = [row[0] for row in top] == numbered(len(top))
    is_wider = len(top) >= 3 and bool(top[0][-1]) and {*map(len, top)} == {len(header) + 1}
    return counts_up and is_wider


def no_header(source: str, top: Sequence[Sequence[str]]) -> NoHeaderError:
    """Return the error for a file's top rows, of which the first of usual width is the header."""
    if not top:
        return NoHeaderError(source, [])
    usual, rows = mode(map(width_of, top)), list(top)
    start = next(at for at, row in enumerate(rows) if width_of(row) >= usual)
    if start and lacks_row_names(rows[start - 1], rows[start:]):
        start -= 1
        rows[start] = ["", *rows[start]]
    first = rows[start][: width_of(rows[start])]
    below = {cell for row in rows[start + 1 :] if width_of(row) >= usual for cell in row}
    is_data = 2 * sum(is_number(cell) or cell in below for cell in first if cell) > len(first)
    return NoHeaderError(source, first, is_data)


def _of_rows(
    source: str, header: Sequence[str], rows: Sequence[Sequence[str]], places: Places
) -> Table:
    def cells(position: int) -> Cells:
        return text_cells([row[position] if position < len(row) else "" for row in rows])

    return Table(source, header, len(rows), cells, places)


def named_table(table: Table, is_header: HeaderTest) -> Table:
    """Check a table whose columns always have names, or number them if no header is expected."""
    if is_header is None:
        return replace(table, header=numbered(len(table.header)))
    if not is_header(table.header):
        raise NoHeaderError(table.source, table.header)
    return table


def grid_table(
    source: str, grid: Sequence[Sequence[Any]], is_header: HeaderTest, unit: str
) -> Table:
    """Find the table in rows of typed cells. `unit` is what messages call such a row."""
    texts = ([as_text(cell) for cell in row] for row in grid)
    filled = {number: row for number, row in enumerate(texts, 1) if any(row)}
    rows, top = list(filled.values()), list(filled.values())[:TOP]
    if is_header is None and rows:
        usual = mode(map(width_of, top))
        above = next(at for at, row in enumerate(top) if width_of(row) >= min(usual, 3))
        header, start = numbered(max(map(width_of, rows))), above
    else:
        fitting = (at for at, row in enumerate(top) if is_header and is_header(row))
        if (above := next(fitting, -1)) < 0:
            raise no_header(source, top)
        header, start = top[above], above + 1
    table = _of_rows(source, header, rows[start:], places_by(unit, list(filled)[start:]))
    return replace(table, rows_above=above)
