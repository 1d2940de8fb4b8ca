"""Rows in which a worker picked the two most alike of three objects, as the odd one's place."""

from collections.abc import Sequence

import numpy as np

from trainables.data.readers.choices import is_blank
from trainables.data.readers.derived.answers import Derived
from trainables.data.readers.derived.rankings import items_of
from trainables.data.readers.form import Form
from trainables.data.readers.ids import as_ids, meant_as_written
from trainables.data.readers.tables.column import Column
from trainables.errors import quoted

#: The values of the derived answer column, and their positions among the objects.
PLACES = {"a": 0, "b": 1, "c": 2}


def from_pairs(columns: Sequence[Column], form: Form, source: str) -> Derived:
    """Return the odd ones of three columns of objects, and of the picks in the columns after them.

    A pick is an id, or a position if `data.choice` says so.
    """
    meant, rows = meant_as_written(columns[:3]), np.arange(len(columns[0]))
    shown = np.column_stack([as_ids(each, meant).each(str, object) for each in columns[:3]])
    if form.choice in ("from_0", "from_1"):
        shown[:] = [str(at + (form.choice == "from_1")) for at in range(3)]
    picks = [as_ids(each, meant, answers=True) for each in items_of(columns[3:], source)]
    picked, unknown = np.zeros(shown.shape, bool), np.zeros((len(picks), len(rows)), bool)
    for number, pick in enumerate(picks):
        fitting = (shown == pick.each(str, object)[:, None]) & ~picked & (shown != "")
        picked[rows, fitting.argmax(axis=1)] |= fitting.any(axis=1)
        unknown[number] = ~fitting.any(axis=1) & ~pick.each(is_blank)

    def fault(row: int) -> str:
        cells = " and ".join(quoted(pick[row]) for pick in picks)
        return f"the picks {cells} are not two of the row's three objects."

    answer = np.where(picked.sum(axis=1) == 2, picked.argmin(axis=1), 3).astype(np.int32)
    faults = Column.sparse(np.asarray(unknown.any(axis=0) | picked.all(axis=1)), fault)
    return Derived(rows, [*columns[:3], Column([*PLACES, ""], answer)], faults)
