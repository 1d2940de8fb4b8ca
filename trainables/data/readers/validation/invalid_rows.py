"""Invalid rows, which contradict their layout. They are refused, or skipped on request."""

import numpy as np

from trainables.data.answers import Mask
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import INVALID, USABLE, Codes
from trainables.data.readers.layouts import BLANK, LAYOUTS, NEITHER, TIE
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.errors import MOST_SHOWN, counted, quoted, without_repeats

#: If more than this share of the rows are invalid, and more than MOST_SHOWN, the file is being
#: misinterpreted. Skipping them would hide that: reading positions from 0 instead of from 1 still
#: leaves two rows in three looking valid.
_MOST_INVALID = 0.2
#: A run records at most this many invalid rows individually.
_MOST_RECORDED = 1000
_RECOGNISED = {layout.name for layout in LAYOUTS}


class InvalidRows:
    """The `rows` whose answer names none of their options, and those of the wrong length.

    The `excused` rows are those of workers who are left out anyway.
    """

    def __init__(self, joined: JoinedRows, excused: Mask | bool = False) -> None:
        answered = (joined.reason == USABLE) & joined.first & ~np.asarray(excused)
        self._joined, self.rows = joined, np.flatnonzero(answered & (joined.position == NEITHER))
        self._malformed = [fault for file in joined.files for fault in file.table.malformed]
        self.count = len(self.rows) + len(self._malformed)
        self.total = int(answered.sum()) + len(self._malformed)

    @property
    def are_few(self) -> bool:
        """Whether the invalid rows are few enough to be accidents in a correctly read file."""
        return self.count < self.total and self.count <= max(_MOST_INVALID * self.total, MOST_SHOWN)

    def faults(self, most: int = MOST_SHOWN) -> list[str]:
        """Return a fault for each of the first few rows, and count the others."""
        faults = self._described(most)
        if more := len(self.rows) - len(faults):
            faults.append(f"... and {counted(more, 'more row')} like these.")
        return [*without_repeats(self._malformed), *faults]

    def with_remedy(self, skips: bool) -> list[str]:
        """Return the faults. The last offers to skip the rows, or says why that is not done."""
        *faults, last = self.faults()
        if self.are_few:
            them = "this row" if self.count == 1 else f"these {self.count:,} rows"
            last += f" To leave {them} out and have that recorded, set data.bad_rows: skip."
        elif skips:
            last += (
                f" data.bad_rows is skip, but {self.count:,} of {counted(self.total, 'row')} are "
                "invalid. That is too many to skip, and suggests that the search space names the "
                "wrong columns or codes."
            )
        name = self._joined.layout.name
        if not self.are_few and len(self.rows) > MOST_SHOWN and name in _RECOGNISED:
            last += f' If the layout is not "{name}", name the columns in data.columns.'
        return [*faults, last]

    def skip(self) -> list[str]:
        """Mark the rows as skipped, and return their locations and faults for the run's record."""
        self._joined.reason[self.rows] = INVALID
        return [*self._malformed, *self._described(_MOST_RECORDED)][:_MOST_RECORDED]

    def _described(self, most: int) -> list[str]:
        codes, origins = self._joined.codes, map(self._joined.origin, self.rows[:most])
        return [
            f"{file.source}, {file.place(row)}: {_contradiction(file, codes[file], row)}"
            for file, row in origins
        ]


def _contradiction(file: AnswerTable, codes: Codes, row: int) -> str:
    """Say why a row's answer names none of its options."""
    if file.faults is not None and file.faults[row]:
        return str(file.faults[row])
    layout, names, cells = file.layout, file.names, file.cells(row)
    first, second, third = (f"{names[role]} ({quoted(cells[role])})" for role in range(3))
    answer = f"{names[3]} {quoted(cells[3])}"
    if codes:
        words = {BLANK: "a blank", TIE: "a tie", **dict(enumerate(names[:3]))}
        meanings = (f"{key} for {words[position]}" for key, position in codes.items())
        return f"{answer} must be {' or '.join(meanings)}."
    if cells[3] in (cells[position] for position in layout.options):
        return f"{answer} and {names[4]} {quoted(cells[4])} are not {second} and {third}."
    if layout.query == "anchored":
        return f"{answer} is neither {second} nor {third}."
    return f"{answer} is none of {first}, {second} and {third}."
