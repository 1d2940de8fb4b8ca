"""Which rows of a plain table are answers, and which object each answer names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trainables.data.answers import Mask, Query
from trainables.data.ids import Column
from trainables.data.layouts import Layout


def usable_rows(
    table: pd.DataFrame, query: Query, need_answer: bool
) -> tuple[Mask, dict[str, int]]:
    """Which rows are usable, and the others counted under the first reason that applies."""
    cells = table.to_numpy(dtype=object)
    first, second, third, answer = cells.T[:4]
    same_options = second == third
    says_tie = np.array([cell.casefold() == "tie" for cell in answer], dtype=bool)
    # Where an object is called "tie", the word is that object.
    says_tie &= ~pd.Index(answer).isin(cells[:, :3].ravel())
    reasons = {
        "blank": ((cells if need_answer else cells[:, :3]) == "").any(axis=1),
        "attention_check": (first == second)
        | (first == third)
        | (same_options & (query == "odd_one_out")),
        "tie": same_options | says_tie,
    }
    usable, skipped = np.ones(len(table), dtype=bool), {}
    for reason, applies in reasons.items():
        if count := int((usable & applies).sum()):
            skipped[reason] = count
        usable &= ~applies
    return usable, skipped


def chosen_ids(table: pd.DataFrame, layout: Layout) -> Column:
    """The id that each row's answer names; empty where it names none of the row's options."""
    answer = table.iloc[:, 3]
    chosen = pd.Series("", index=table.index, dtype=object)
    for position in (1, 2) if layout.query == "anchored" else (0, 1, 2):
        option = table.iloc[:, position]
        codes = [code for code, coded in layout.codes.items() if coded == position]
        chosen = chosen.mask(answer.isin(codes) if codes else answer == option, option)
    return chosen


def contradiction(row: Sequence[str], layout: Layout) -> str:
    """Why a row's answer names none of its options."""
    first, second, third = (
        f'{name} ("{cell}")' for name, cell in zip(layout.shown, row, strict=False)
    )
    said = f'{layout.answer} "{row[3]}"'
    if layout.codes:
        meanings = (f"{code} for {layout.shown[at]}" for code, at in layout.codes.items())
        return f"{said} must be {' or '.join(meanings)}."
    if layout.query == "anchored":
        return f"{said} is neither {second} nor {third}."
    return f"{said} is none of {first}, {second} and {third}."
