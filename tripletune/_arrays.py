"""Triplets as cblearn and scikit-learn pass them: three columns `X`, and perhaps responses `y`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trainables.data.answers import ROLES, Indices, Query
from trainables.data.readers.ids import are_integers
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.frames import Frame, column_of
from trainables.errors import InputError, counted, listing

ARRAY_LAYOUTS: dict[Query, str] = {"anchored": "cblearn", "odd_one_out": "things"}
_TRUTHS, _SIGNS = {"true", "false", "1", "0"}, {"1", "0", "-1"}


def with_layout(frame: Frame, y: ArrayLike | None, query: Query) -> tuple[Frame, str | None]:
    """Return triplets with `y` as their answers unless they have some, and any array's layout."""
    table = frame.frame
    if not frame.has_header and table.shape[1] != 3:
        raise InputError(
            f"{frame}: has {counted(table.shape[1], 'column')} without names, and a triplet has 3: "
            "anchor, chosen, other. Pass responses as y, or say what each column is with "
            "read_answers(..., layout=...) or read_answers(..., columns=...)."
        )
    if not frame.has_header and (table.select_dtypes("float") % 1 > 0).to_numpy().any():
        raise InputError(
            f"{frame}: holds fractions, which are measurements and no ids. Give the triplets, as "
            "whole numbers or as text."
        )
    if y is None:
        return frame, None if frame.has_header else ARRAY_LAYOUTS[query]
    if (responses := np.asarray(y)).shape != (len(table),):
        raise InputError(
            f"y must have an answer for each of the {counted(len(table), 'row')} of {frame}, and "
            f"has the shape {responses.shape}."
        )
    if not frame.has_header:
        table = table.set_axis(ROLES[query][:3], axis=1)
    for *shown, answer in ROLES.values():
        if set(shown) <= set(table.columns) and answer not in table:
            given = pd.Series(responses, table.index)
            chosen, times = _chosen(table, given) if "left" in shown else (given, 1)
            table = table.assign(**{answer: chosen.to_numpy()})
            return replace(frame, frame=table.iloc[np.arange(len(table)).repeat(times)]), None
    return frame, None


def _chosen(table: pd.DataFrame, y: "pd.Series[Any]") -> "tuple[pd.Series[Any], Indices | int]":
    """Return the option that each response stands for, and how often it was given.

    Booleans and whole numbers are cblearn's codes, unless most of the numbers are an option's id.
    """
    cells = column_of(y)
    values = set(cells.held()) - {""}
    if not (values <= _TRUTHS or are_integers(values)):
        return y, 1
    text, left, right = (
        column_of(each).each(str, object) for each in (y, table["left"], table["right"])
    )
    are_ids = (text == left) | (text == right)
    if not values <= _TRUTHS | _SIGNS and are_ids.mean() > 0.5:
        return y, 1
    codes = {"": 0, "true": 1, "false": -1, "0": -1 if values <= _TRUTHS else 0}
    count = cells.each(lambda cell: codes[cell] if cell in codes else int(cell), np.int64)
    chosen = np.select([count > 0, count < 0, text != ""], [left, right, "tie"], "")
    if are_ids.all() and (chosen != text).any():
        raise InputError(
            f"y holds {listing(sorted(values))}, which may be the chosen ids or cblearn's codes. "
            "Pass booleans, with True where the second column was chosen."
        )
    times = np.maximum(abs(count), 1)
    limits.refuse_above(limits.ROWS, int(times.sum(dtype=float)), "y", "rows")
    return pd.Series(chosen), times
