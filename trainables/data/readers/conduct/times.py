"""Response times. No model uses them, so a faulty time is an error only if screening needs it."""

import re
from dataclasses import dataclass

import numpy as np

from trainables.data.answers import Floats, Mask
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import INCOMPLETE
from trainables.data.readers.ids import MISSING
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.data.text_columns import distinct, per_cell

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)", re.ASCII | re.I)
#: In 1,234 the comma may separate thousands. It is read as a decimal mark only if the column also
#: has a cell such as 1,23, and has no decimal points.
_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})")
#: A median outside this range, in seconds, suggests that the assumed unit is wrong.
_PLAUSIBLE = (0.05, 300)
_UNITS = {"s": "seconds", "ms": "milliseconds"}
_ASK = "set data.time_unit to s or ms"


@dataclass(frozen=True, eq=False)
class ResponseTimes:
    """A study's response times, in seconds if their unit is `known`.

    `description` tells the user where the times came from, or why they cannot be used.
    """

    description: str
    values: Floats | None = None
    known: bool = False


def response_times(joined: JoinedRows, is_unit_given: bool) -> ResponseTimes:
    """Return each row's time, or NaN if it is blank. A unit given by the user is trusted."""
    timed = [file.match for file in joined.files if all(file.match.times)]
    if not timed or not (field := timed[0].times[0]):
        return ResponseTimes("no column of response times (name one in data.columns.time)")
    answered = (joined.reason != INCOMPLETE) & joined.first  # Count a ranking's time only once.
    by_file = zip(*map(_times_in, joined.files), strict=True)
    values, is_text = (np.concatenate(parts)[joined.kept] for parts in by_file)
    if (wrong := np.flatnonzero(answered & is_text)).size:
        file, row = joined.origin(wrong[0])
        return ResponseTimes(
            f'{joined.place(wrong[0])}: the time "{file.read(file.match.times)[row]}" is not a '
            "plain number such as 1234.5"
        )
    units, name = {match.unit for match in timed}, f'"{field.name}"'
    if None in units and len(units) > 1:
        return ResponseTimes(f"the unit is known for some files only; {_ASK}")
    values[~answered] = np.nan
    if np.isnan(values).all():
        return ResponseTimes(f"the column {name} holds no times")
    in_ms = joined.in_files([file.match.unit == "ms" for file in joined.files])
    seconds = np.where(in_ms, values / 1000, values)
    median = float(np.nanmedian(seconds))
    if not (unit := timed[0].unit):
        return ResponseTimes(
            f"the unit of {name} is not known (median {median:,.4g}); {_ASK}", values
        )
    if not is_unit_given and not _PLAUSIBLE[0] <= median <= _PLAUSIBLE[1]:
        return ResponseTimes(
            f"{name} should be in {_UNITS[unit]}, but the median answer would then take "
            f"{median:,.4g} s; {_ASK}",
            values if len(units) == 1 else None,
        )
    description = f"{name}, in {_UNITS[unit]}; the median answer took {median:,.4g} s"
    return ResponseTimes(description, seconds, known=True)


def _times_in(file: AnswerTable) -> tuple[Floats, Mask]:
    """Return each answer's time or NaN, and a mask of the cells that hold non-numeric text."""
    fields = file.match.times if all(file.match.times) else [None for _ in file.match.times]
    cells = distinct(column := file.read(fields))
    has_commas = any(map(_DECIMAL_COMMA.fullmatch, cells)) and not any(
        "." in cell for cell in cells
    )

    def number(cell: str) -> float:
        cell = cell.replace(",", ".") if has_commas else cell
        return float(cell) if _NUMBER.fullmatch(cell) else np.nan

    values = per_cell(column, number, float)
    is_text = np.isnan(values) & per_cell(
        column, lambda cell: cell and cell.casefold() not in MISSING
    )
    values[np.isinf(values) | (values < 0)] = np.nan  # Salmon writes -1 for no time.
    if len(set(fields)) < len(fields):  # Divide a row's single time equally among its answers.
        answers = np.bincount(file.table_rows, (file.columns[3] != "") & file.first_rows)
        values /= answers.clip(1)[file.table_rows]
    return values, is_text
