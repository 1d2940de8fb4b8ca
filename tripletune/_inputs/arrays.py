"""Triplets as cblearn and scikit-learn pass them: three columns `X`, and perhaps responses `y`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from trainables.data.answers import ROLES, Indices, Query
from trainables.data.readers.ids import are_integers
from trainables.data.readers.rows import Rows
from trainables.data.readers.tables import limits
from trainables.data.readers.tables.cells import text_column
from trainables.data.readers.tables.frames import Frame
from trainables.data.text_columns import distinct, per_cell
from trainables.errors import InputError, counted, listing

ARRAY_LAYOUTS: dict[Query, str] = {"anchored": "cblearn", "odd_one_out": "things"}
_TRUTHS, _SIGNS = {"true", "false"}, {"1", "-1"}
_BOOLEANS = "Pass booleans, with True where the first option was chosen, or pass the chosen ids."


def with_layout(frame: Frame, y: ArrayLike | None, query: Query) -> tuple[Frame, str | None]:
    """Return the triplets with `y` added as their answers, and the layout if they are an array."""
    table = frame.frame
    if not frame.has_header and table.shape[1] != 3:
        raise InputError(
            f"{frame}: has {counted(table.shape[1], 'column')} without names, and a triplet has 3: "
            "anchor, chosen, other. Pass responses as y, or say what each column is with "
            "read_answers(..., layout=...) or read_answers(..., columns=...)."
        )
    if not frame.has_header and (table.select_dtypes("float") % 1 > 0).to_numpy().any():
        raise InputError(
            f"{frame}: holds fractions, which look like measurements rather than ids. Give the "
            "triplets as whole numbers or as text."
        )
    if y is None:
        return frame, None if frame.has_header else ARRAY_LAYOUTS[query]
    if (responses := np.asarray(y)).shape != (len(table),):
        raise InputError(
            f"y must have an answer for each of the {counted(len(table), 'row')} of {frame}, but "
            f"has the shape {responses.shape}."
        )
    index = y.index if isinstance(y, pd.Series) and frame.has_header else table.index
    if not index.equals(table.index) and index.isin(table.index).all():
        raise InputError(
            f"y has the index of {frame} in another order, and rows are matched by position. Pass "
            "y.loc[X.index], or y.to_numpy() if the positions are right."
        )
    if not frame.has_header:
        table = table.set_axis(ROLES[query][:3], axis=1)
    given = pd.Series(responses, table.index)
    for *shown, answer in ROLES.values():
        if set(shown) <= set(table.columns) and answer not in table:
            chosen, times = _chosen(table, given) if "left" in shown else (given, 1)
            table = table.assign(**{answer: chosen.to_numpy()})
            return replace(frame, frame=table.iloc[np.arange(len(table)).repeat(times)]), None
    if not _repeats_the_answers(table, given):
        raise InputError(
            f"y would be ignored, as {frame} has its own answers or lacks the columns anchor, "
            "left and right. Leave y out, or pass just those three columns as X."
        )
    return frame, None


def labels_in(y: ArrayLike, rows: Rows) -> NDArray[Any] | None:
    """Return the value of `y` that stands for each option, if `y` codes options by position."""
    given, (*shown, answer) = pd.Series(np.asarray(y)), ROLES[rows.query]
    values, options = set(distinct(text_column(given))) - {""}, shown[rows.query == "anchored" :]
    if rows.used is None or len(rows.used) != len(given) or are_chosen_ids(y, rows):
        return None
    if rows.query == "anchored" and values <= _TRUTHS:
        return np.array([True, False])
    if rows.query == "anchored" and values <= _SIGNS:
        return np.array([1, -1])
    if rows.skipped.get("tie"):  # A scorer would count ties as errors.
        return None
    chosen = rows.table[answer].to_numpy(object)
    labels = [given[rows.used][chosen == rows.table[role].to_numpy(object)] for role in options]
    if all(option_labels.nunique() == 1 for option_labels in labels) and pd.concat(
        labels
    ).nunique() == len(options):
        return np.array([option_labels.iloc[0] for option_labels in labels])
    return None


def are_chosen_ids(y: ArrayLike, rows: Rows) -> bool:
    given = _texts(pd.Series(np.asarray(y)))
    if rows.used is None or len(rows.used) != len(given):
        return False
    return bool((given[rows.used] == rows.table[ROLES[rows.query][3]].to_numpy(object)).all())


def _texts(series: "pd.Series[Any]") -> NDArray[np.object_]:
    return np.asarray(text_column(series))


def _repeats_the_answers(table: pd.DataFrame, y: "pd.Series[Any]") -> bool:
    """Return True if `y` equals the table's answer column, or any column in another layout."""
    if set(ROLES["anchored"]) <= set(table.columns):
        chosen, times = _chosen(table, y)
        return bool(np.all(times == 1) and (_texts(chosen) == _texts(table["choice"])).all())
    names = ["odd"] if set(ROLES["odd_one_out"]) <= set(table.columns) else table.columns
    return any((_texts(y) == _texts(column)).all() for _, column in table[names].items())


def _chosen(table: pd.DataFrame, y: "pd.Series[Any]") -> "tuple[pd.Series[Any], Indices | int]":
    """Return the option that each response stands for, and how often it was given.

    Booleans and signed whole numbers are cblearn's codes, unless the numbers are the options' ids.
    """
    cells = text_column(y)
    values = set(distinct(cells)) - {""}
    if not (values <= _TRUTHS or are_integers(values)):
        return y, 1
    text, left, right = map(_texts, (y, table["left"], table["right"]))
    are_ids = ((text == left) | (text == right))[text != ""]
    if not values <= _TRUTHS | _SIGNS and are_ids.mean() > 0.9:
        return y, 1
    codes = {"": 0, "true": 1, "false": -1}
    count = per_cell(cells, lambda cell: codes[cell] if cell in codes else int(cell), np.int64)
    if not values <= _TRUTHS | _SIGNS and _may_be_positions(count[text != ""]):
        raise InputError(
            f"y holds {listing(sorted(values, key=int), 6)}, which may be positions, counts or "
            f"codes for true and false. {_BOOLEANS}"
        )
    chosen = np.select([count > 0, count < 0, text != ""], [left, right, "tie"], "")
    if are_ids.all() and (chosen != text).any():
        raise InputError(
            f"y holds {listing(sorted(values))}, which may be the chosen ids or cblearn's codes. "
            "Pass booleans, with True where the first option was chosen."
        )
    times = np.maximum(abs(count), 1)
    limits.refuse_above(limits.ROWS, int(times.sum(dtype=float)), "y", "rows")
    return pd.Series(chosen), times


def _may_be_positions(numbers: Indices) -> bool:
    """Return True if the numbers may be positions of options, rather than signed counts.

    They may be positions if none is negative. They may also be if they are 0 and 1, or 1 and 2,
    with one rare negative value that could mark a missing answer.
    """
    counts = pd.Series(numbers).value_counts()
    negative, others = counts[counts.index < 0], counts[counts.index >= 0]
    is_marker = len(negative) == 1 and set(others.index) in ({0, 1}, {1, 2})
    return negative.empty or bool(is_marker and negative.iloc[0] < others.min())
