"""A study's answers in canonical order, beside the rows they were read from."""

from __future__ import annotations

from dataclasses import dataclass, replace

from trainables.data.answers import Answers
from trainables.data.reading import Rows


@dataclass(frozen=True, eq=False)
class Dataset:
    """Row i of `rows.table` and `rows.extra` is answer i of `answers`."""

    answers: Answers
    rows: Rows

    @classmethod
    def from_rows(cls, rows: Rows) -> Dataset:
        """Sort the rows, so that no split or fit depends on their order in the file."""
        table, extra = rows.table.reset_index(drop=True), rows.extra.reset_index(drop=True)
        if len(extra.columns):  # Equal answers may still differ in a column that the split uses.
            extra = extra.sort_values(sorted(extra.columns))
            table = table.loc[extra.index]
        answers = Answers.from_table(rows.query, table)
        order = answers.canonical_order()
        table, extra = (frame.iloc[order].reset_index(drop=True) for frame in (table, extra))
        return cls(answers.take(order), replace(rows, table=table, extra=extra))
