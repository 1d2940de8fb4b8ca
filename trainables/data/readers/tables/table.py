"""What every format is read into, and how a header is found among a file's first rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import mode
from typing import Any

from trainables.data.readers import limits
from trainables.data.readers.tables.column import Cells, as_text, text_cells
from trainables.errors import InputError

#: Whether some names are the header that is looked for. None: the file has no header.
Wanted = Callable[[Sequence[str]], bool] | None
#: Where rows are, for a person: `line 214`. The rows come in ascending order.
Places = Callable[[Sequence[int]], list[str]]

#: A header is looked for in this many rows that are not empty.
TOP = 100


@dataclass(frozen=True, eq=False)
class Table:
    """Without a header, columns are called 1, 2, ... `cells` gives a column by its position.

    Rows with nothing in them are not rows. `faults` name rows that are left out as malformed,
    and `above` counts those that precede the table. `beside` are the file's other sheets or lists.
    """

    source: str
    header: Sequence[str]
    rows: int
    cells: Callable[[int], Cells]
    places: Places
    above: int = 0
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    beside: list["MisfitError"] = field(default_factory=list)

    def __post_init__(self) -> None:
        limits.refuse_above(limits.ROWS, self.rows, self.source, "rows")
        limits.refuse_above(limits.COLUMNS, len(self.header), self.source, "columns")


class MisfitError(InputError):
    """A file that is sound as far as is known, and lacks the header that is looked for.

    `header` is its likeliest one, and empty if it holds no table. `bare` says that it is data.
    """

    def __init__(
        self, source: str, header: Sequence[str], bare: bool = False, why: str = ""
    ) -> None:
        why = why or "no header found. The file needs one, and rows below it"
        super().__init__(f"{source}: {why}.")
        self.source, self.header, self.bare = source, header, bare


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def width_of(row: Sequence[str]) -> int:
    """Up to the last cell that is not empty."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def misfit(source: str, top: Sequence[Sequence[str]]) -> MisfitError:
    """The first row that is as wide as most are would be the header, unless it is like the rest."""
    if not top:
        return MisfitError(source, [])
    usual = mode(map(width_of, top))
    first, *rest = (row[: width_of(row)] for row in top if width_of(row) >= usual)
    below = {cell for row in rest for cell in row}
    as_data = sum(is_number(cell) or cell in below for cell in first if cell)
    return MisfitError(source, first, bare=2 * as_data > len(first))


def named_table(table: Table, wanted: Wanted) -> Table:
    """For formats whose columns always have names. Without a header they count by position."""
    if wanted is None:
        header = numbered(len(table.header))
        return Table(table.source, header, table.rows, table.cells, table.places)
    if not wanted(table.header):
        raise MisfitError(table.source, table.header)
    return table


def grid_table(source: str, grid: Sequence[Sequence[Any]], wanted: Wanted, unit: str) -> Table:
    """From rows of typed cells, which are numbered from 1 and called `unit`."""
    texts = ([as_text(cell) for cell in row] for row in grid)
    found = [(number, row) for number, row in enumerate(texts, 1) if any(row)]
    top = [row for _, row in found[:TOP]]
    if wanted is None and found:
        usual = mode(map(width_of, top))
        above = next(at for at, row in enumerate(top) if width_of(row) >= min(usual, 3))
        header, found = numbered(max(width_of(row) for _, row in found)), found[above:]
    else:
        fitting = (at for at, row in enumerate(top) if wanted and wanted(row))
        if (above := next(fitting, -1)) < 0:
            raise misfit(source, top)
        header, found = top[above], found[above + 1 :]
    numbers = [number for number, _ in found]
    return Table(
        source,
        header,
        len(found),
        lambda at: text_cells([row[at] if at < len(row) else "" for _, row in found]),
        lambda rows: [f"{unit} {numbers[row]}" for row in rows],
        above,
    )
