"""Convert rows in which a worker picked the two most alike of three objects to odd one out."""

from dataclasses import replace

import numpy as np

from trainables.data.readers.answer_table import AnswerTable, row_faults
from trainables.data.readers.choices import is_blank
from trainables.data.readers.derived.rankings import items_of
from trainables.data.readers.form import Form, position_codes
from trainables.data.readers.ids import as_ids, meant_as_written
from trainables.data.text_columns import from_codes, per_cell
from trainables.errors import listing, quoted

#: The values of the derived answer column, and their positions among the objects.
_POSITIONS = {"a": 0, "b": 1, "c": 2}


def from_pairs(file: AnswerTable, form: Form) -> AnswerTable:
    """Replace the picks, which follow the three columns of objects, by the odd one.

    A pick is an id, or a position if `data.choice` says so.
    """
    objects, rows = file.columns[:3], np.arange(len(file))
    meant = meant_as_written(objects)
    shown = np.column_stack([np.asarray(as_ids(column, meant)) for column in objects])
    if form.choice in ("from_0", "from_1"):
        shown[:] = list(position_codes(form.choice, range(3)))
    picks = [as_ids(pick, meant, answers=True) for pick in items_of(file.columns[3:], file.source)]
    picked, unknown = np.zeros(shown.shape, bool), np.zeros((len(picks), len(rows)), bool)
    for number, pick in enumerate(picks):
        fitting = (shown == np.asarray(pick)[:, None]) & ~picked & (shown != "")
        picked[rows, fitting.argmax(axis=1)] |= fitting.any(axis=1)
        unknown[number] = ~fitting.any(axis=1) & ~per_cell(pick, is_blank)

    def fault(row: int) -> str:
        cells = " and ".join(quoted(str(pick[row])) for pick in picks)
        return f"the picks {cells} are not two of the row's three objects."

    odd = np.where(picked.sum(axis=1) == 2, picked.argmin(axis=1), 3)
    return replace(
        file,
        layout=replace(file.layout, codes=_POSITIONS),
        names=[*file.names[:3], f"[{listing(file.names[3:])}]"],
        columns=[*objects, from_codes(odd, [*_POSITIONS, ""])],
        faults=row_faults(np.asarray(unknown.any(axis=0) | picked.all(axis=1)), fault),
    )
