"""Statistics of each worker's behaviour, and the screening rules that exclude workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from trainables.data.answers import ROLES, Indices, Mask
from trainables.data.readers import choices
from trainables.data.readers.choices import INVALID, REASONS, USABLE
from trainables.data.readers.conduct.checks import CheckResults
from trainables.data.readers.conduct.times import ResponseTimes
from trainables.data.readers.ids import matches
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.data.text_columns import TextColumn, from_codes
from trainables.errors import InputError, listing, suggest


@dataclass(frozen=True)
class Screening:
    """The rules for excluding workers. A worker passes any rule whose statistic they lack."""

    exclude: Sequence[str] = ()
    min_seconds: float | None = None
    min_pass_rate: float | None = None
    min_answers: int | None = None
    min_median_seconds: float | None = None
    max_side_bias: float | None = None


def excused_rows(worker: TextColumn | None, screening: Screening) -> Mask | bool:
    """Mark the rows of the workers who are excluded by name, whose faults do not count."""
    if worker is None:
        if screening == Screening():
            return False
        raise InputError(
            "data.exclude_workers and data.screen need a worker column, and there is none. "
            "Name it in data.columns.worker."
        )
    known = worker.categories.tolist()
    # An unknown id is an error, because a misspelt worker would silently stay in the data.
    if faults := [
        f'data.exclude_workers has "{name}", who is not in the answers. ' + suggest(name, known)
        for name in screening.exclude
        if name not in worker.categories and not _listed(known, [name]).any()
    ]:
        raise InputError(*faults)
    return _listed(known, screening.exclude).take(worker.codes)


def screen(
    joined: JoinedRows,
    worker: TextColumn,
    screening: Screening,
    timing: ResponseTimes,
    checks: CheckResults,
) -> tuple[pd.DataFrame, Mask]:
    """Return the table of workers, and a mask of the usable rows of those who stay."""
    table = _conduct(joined, worker, timing, checks)
    reasons = _left_out(table, screening, timing)
    usable = (joined.reason == USABLE) & (reasons == "")[worker.codes]
    if not usable.any():
        raise InputError(
            "no usable rows: all workers with answers are left out "
            f"({listing(sorted(set(reasons) - {''}))}). Loosen data.screen or data.exclude_workers."
        )
    present = (np.bincount(worker.codes, minlength=len(table)) > 0) & (table["worker"] != "")
    return table.assign(left_out=reasons)[present].reset_index(drop=True), usable


def _listed(names: Sequence[str], exclude: Sequence[str]) -> Mask:
    return matches(from_codes(np.arange(len(names)), names), exclude)


def _conduct(
    joined: JoinedRows, worker: TextColumn, timing: ResponseTimes, results: CheckResults
) -> pd.DataFrame:
    """Return a row of statistics for each worker. Times cover all rows that are not blank."""
    query, count = joined.layout.query, len(worker.categories)

    def tally(kind: Indices | choices.Positions, kinds: int, rows: Mask | slice) -> Indices:
        cells = (worker.codes.astype(np.int64) * kinds + kind)[rows]
        return np.bincount(cells, minlength=count * kinds).reshape(count, kinds)

    answers, blank, checks, ties = tally(joined.reason, len(REASONS) + 1, slice(None)).T[:INVALID]
    who = worker.codes[results.rows]
    asked, passed = np.bincount(who, minlength=count), np.bincount(who, results.passed, count)
    mean_time = median_time = np.full(count, np.nan)
    if timing.values is not None:
        grouped = pd.Series(timing.values).groupby(pd.Series(worker), observed=False)
        mean_time, median_time = grouped.mean().to_numpy(), grouped.median().to_numpy()
    sided = joined.answered & joined.in_files([file.layout.has_sides for file in joined.files])
    options = list(joined.layout.options)
    sides = tally(joined.position, 3, sided)[:, options]
    # Where one column holds every answer of every worker, the file was sorted by the answer.
    total = np.where(np.count_nonzero(sides.sum(axis=0)) > 1, sides.sum(axis=1), 0)
    figures = {
        "worker": pd.Series(worker.categories, dtype=object),
        "answers": answers,
        "blank": blank,
        "ties": ties,
        "checks": checks,
        "pass_rate": passed / np.where(asked, asked, np.nan),
        "mean_time": mean_time,
        "median_time": median_time,
        "time_unit": "" if timing.values is None else "s" if timing.known else "unknown",
        "side": np.where(total, np.array(ROLES[query])[options][sides.argmax(axis=1)], ""),
        "side_bias": sides.max(axis=1) / np.where(total, total, np.nan) - 1 / len(options),
    }
    return pd.DataFrame(figures)


def _left_out(
    table: pd.DataFrame, screening: Screening, timing: ResponseTimes
) -> NDArray[np.object_]:
    """Return the reasons to leave out each worker of the table, or an empty text for none."""
    faults = []
    for key in ("min_seconds", "min_median_seconds"):
        if getattr(screening, key) is not None and not timing.known:
            faults.append(f"data.screen.{key} needs times in a known unit: {timing.description}.")
    if screening.max_side_bias is not None and table["side_bias"].isna().all():
        faults.append(
            "data.screen.max_side_bias needs the side on which each option was shown, and the file "
            "does not record it. Remove this key."
        )
    if screening.min_pass_rate is not None and table["pass_rate"].isna().all():
        faults.append(
            "data.screen.min_pass_rate needs attention checks (rows that show an object twice), "
            "and there are none. Remove this key, change data.where so that it keeps the checks, "
            "or mark the checks and their correct answer with data.checks."
        )
    if faults:
        raise InputError(*faults)
    most_bias = 1 if screening.max_side_bias is None else screening.max_side_bias
    tests: dict[str, ArrayLike] = {
        "listed": _listed(table["worker"].tolist(), screening.exclude),
        "too fast": (table["mean_time"] < (screening.min_seconds or 0))
        | (table["median_time"] < (screening.min_median_seconds or 0)),
        "one-sided": table["side_bias"].round(9) > most_bias,
        "failed checks": table["pass_rate"] < (screening.min_pass_rate or 0),
        "too few answers": table["answers"] < (screening.min_answers or 0),
    }
    failed = np.column_stack(list(tests.values())).tolist()
    return np.array([", ".join(compress(tests, row)) for row in failed], dtype=object)
