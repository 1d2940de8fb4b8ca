"""How long a study's answers took. Nothing is fitted to it, so a fault counts only in screening."""

from dataclasses import dataclass

import numpy as np

from trainables.data.answers import Floats, Mask
from trainables.data.readers.choices import REASONS
from trainables.data.readers.marking import Sheet

#: A median outside these seconds is taken as a sign that a column's unit is not what it seems.
_PLAUSIBLE = (0.05, 300)
_UNITS = {"s": "seconds", "ms": "milliseconds"}
_ASK = "set data.time_unit to s or ms"


@dataclass(frozen=True, eq=False)
class Timing:
    """A time for each row of a sheet, in seconds if `known`. `said` is their source or fault."""

    said: str
    values: Floats | None = None
    known: bool = False


def timing(sheet: Sheet, declared: bool) -> Timing:
    """A blank row has no time. A unit that the user has `declared` is not doubted."""
    timed = [file.times for file in sheet.files if file.times]
    if not timed:
        return Timing("no column of times (data.columns.time names one)")
    answered = sheet.reason != REASONS.index("blank") + 1
    if fault := _first_unread(sheet, answered):
        return Timing(fault)
    units, name = {each.unit for each in timed}, f'"{timed[0].column}"'
    if None in units and len(units) > 1:
        return Timing(f"the unit is known for some files only; {_ASK}")
    parts = [
        file.times.values if file.times else np.full(len(file), np.nan) for file in sheet.files
    ]
    values = np.where(answered, np.concatenate(parts)[sheet.origin], np.nan)
    in_ms = sheet.of_files([bool(file.times and file.times.unit == "ms") for file in sheet.files])
    seconds = np.where(in_ms, values / 1000, values)
    if np.isnan(values).all():
        return Timing(f"the column {name} holds no times")
    median = float(np.nanmedian(seconds))
    if not (unit := timed[0].unit):
        return Timing(f"the unit of {name} is not known (median {median:,.4g}); {_ASK}", values)
    if not declared and not _PLAUSIBLE[0] <= median <= _PLAUSIBLE[1]:
        return Timing(
            f"{name} should be in {_UNITS[unit]}, but the median answer would then take "
            f"{median:,.4g} s; {_ASK}",
            values if len(units) == 1 else None,
        )
    return Timing(
        f"{name}, in {_UNITS[unit]}; the median answer took {median:,.4g} s", seconds, True
    )


def _first_unread(sheet: Sheet, answered: Mask) -> str | None:
    unread = [
        file.times.unread.each(bool) if file.times else np.zeros(len(file), bool)
        for file in sheet.files
    ]
    for file, (row,) in sheet.by_file(
        np.flatnonzero(answered & np.concatenate(unread)[sheet.origin])[:1]
    ):
        cell = file.times and file.times.unread[row]
        return (
            f'{file.source}, {file.places([row])[0]}: the time "{cell}" is not a plain number '
            "such as 1234.5"
        )
    return None
