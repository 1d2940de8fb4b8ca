"""The checks and output that `--check` adds to the overview of every search."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from search.config.plan import Plan
from search.config.sources import input_paths
from search.config.spec import Resources
from search.config.summary import (
    counts_line,
    data_summary,
    layout_lines,
    notices,
    overview,
    reading_summary,
)
from search.config.warnings import warnings_on
from search.engine import allowance
from search.engine.nodes import requests, require
from search.engine.ray.local import LocalRay
from search.pipeline import memory
from search.pipeline.folders import check_folder
from search.store.outputs import check_output, write_output
from trainables.data.answers import Answers, Indices
from trainables.data.readers.rows import Rows, notices_on
from trainables.data.signal import Signal
from trainables.data.splits import TEST
from trainables.errors import InputError, counted
from trainables.quick_fit import held_out_predictions

_NOTABLE_BYTES = 10**8
#: A quick fit must beat chance by this many standard errors: a one-sided test at the 5% level.
_SIGNIFICANT = 1.645
_FEWEST_ANSWERS, _ALWAYS = 500, 0.95


def quick_score(plan: Plan) -> Signal:
    """Cross-validate one small model on the scorable answers outside the test split."""
    answers, split = plan.dataset.answers, plan.split
    rows = np.flatnonzero((split.fold != TEST) & split.scorable)
    cluster = answers.question_clusters() if plan.spec.split.by == "object" else split.cluster
    return Signal.of(answers.take(rows), cluster[rows], held_out_predictions)


def _warnings(plan: Plan, score: Signal) -> list[str]:
    found = warnings_on(plan)
    if score.over_chance < _SIGNIFICANT:
        cause = "The answers may be too few to tell, or the file is misread"
        if len(score.answers) >= _FEWEST_ANSWERS:
            cause = "The file may be misread, or the workers guessed"
        found.append(
            f"A quick fit is not clearly better than chance: it predicts {score}. {cause}. Check "
            "that the example below Layout says what that worker really chose."
        )
    elif score.popularity_accuracy >= _ALWAYS and score.over_popularity < _SIGNIFICANT:
        found.append(
            f"One fixed order of the objects predicts {score.popularity_accuracy:.0%} of held-out "
            "answers, whatever else was shown. The column of answers may hold something else, such "
            "as the option that sorts first."
        )
    return found


def as_json(plan: Plan, score: Signal, further: Sequence[str] = ()) -> dict[str, Any]:
    answers, warnings = plan.dataset.answers, _warnings(plan, score)
    return data_summary(plan) | {
        "example": plan.dataset.rows.example,
        "answers_per_object": _spread(answers.per_object()),
        "answers_per_worker": _spread(answers.per_worker()) if answers.workers else None,
        "quick_fit": {"accuracy": score.accuracy, "chance": score.chance},
        "groups": int(answers.groups().max()) + 1,
        "notices": [*warnings, *notices(plan), *further],
        "warnings": warnings,
    }


def refused_as_json(rows: Rows) -> dict[str, Any]:
    """Summarise the rows that were read before the study was refused."""
    answers = Answers.from_table(rows.query, rows.table)
    return reading_summary(answers, rows) | {"example": rows.example, "notices": notices_on(rows)}


def refused_as_lines(rows: Rows) -> list[str]:
    return [
        f"Data    {counts_line(Answers.from_table(rows.query, rows.table), rows)}",
        *layout_lines(rows),
        *(f"Note    {notice}" for notice in notices_on(rows)),
    ]


def as_lines(plan: Plan, score: Signal) -> list[str]:
    answers, rows = plan.dataset.answers, plan.dataset.rows
    lines = [f"Objects each in {_range(answers.per_object())} answers"]
    if answers.workers:
        lines.append(f"Workers each gave {_range(answers.per_worker())} answers")
    if rows.conduct is not None and len(rates := rows.conduct["pass_rate"].dropna()):
        lines.append(
            f"Checks  {counted(len(rates), 'worker')} had attention checks, and passed "
            f"{rates.min():.0%} to {rates.max():.0%} of them (median {rates.median():.0%})"
        )
    if rows.timing:
        lines.append(f"Time    {rows.timing}")
    sizes = np.bincount(answers.groups())
    lines.append(
        f"Graph   the objects form {len(sizes):,} connected components, of {_range(sizes)} objects"
        if len(sizes) > 1
        else "Graph   the triplets connect all objects"
    )
    lines.append(f"Signal  a quick fit predicts {score}")
    if (size := memory.largest_fit(plan)[0]) >= _NOTABLE_BYTES:
        fit, results = memory.amount(size), memory.amount(memory.for_results(plan))
        lines.append(f"Memory  about {fit} for the largest fit, and {results} for the report")
    return [*overview(plan), *lines, *(f"Note    {notice}" for notice in notices(plan))]


def last_lines(plan: Plan, score: Signal) -> list[str]:
    if not (warnings := _warnings(plan, score)):
        return ["No problems found."]
    said = "A search would start, but its results may mean nothing. Resolve the warning first."
    return [*(f"Warning {warning}" for warning in warnings), said]


def check_folder_and_machine(plan: Plan, folder: Path, is_given: bool, is_local: bool) -> list[str]:
    """Raise InputError if the search would refuse the folder or the machine, and return notices.

    A problem with the default folder is only a notice, because the user may still pass --out. So is
    a problem with a batch system's login node, because the search will probably run elsewhere.
    """
    try:
        found = _check_machine(plan) if is_local else []
    except InputError as error:
        if not allowance.is_login_node():
            raise
        said = "A batch job may have what this login node lacks. Here, the search would stop:"
        found = [f"{said} {fault}" for fault in error.faults]
    try:
        return [*found, *check_folder(folder, plan)]
    except InputError as error:
        if is_given:
            raise
        said = "Without --out, the search would stop:"
        return [*found, *(f"{said} {fault}" for fault in error.faults)]


def _check_machine(plan: Plan) -> list[str]:
    found = memory.require(plan)[1]
    if plan.resources != Resources(slots=plan.resources.slots):  # The defaults fit any machine.
        machine = LocalRay().capacity()
        asked = requests(plan.families, plan.resources, machine)
        require(asked.values(), machine, plan.spec.source)
    return found


def write_workers(plan: Plan, out: Path) -> int:
    """Write the table of each worker's statistics, and return the number of workers."""
    if (conduct := plan.dataset.rows.conduct) is None:
        raise InputError(
            f"{out}: a table of workers needs a file of answers with a worker column. Pass one "
            "with --data, and name the column in data.columns.worker."
        )
    check_output(out, [plan.spec.source, *input_paths(plan.spec.data)], "--workers")
    write_output(out, conduct.round(4), "--workers")
    return len(conduct)


def _spread(counts: Indices) -> dict[str, float]:
    return {"min": int(counts.min()), "median": float(np.median(counts)), "max": int(counts.max())}


def _range(counts: Indices) -> str:
    if counts.min() == counts.max():
        return f"{counts.min():,}"
    return f"{counts.min():,} to {counts.max():,} (median {np.median(counts):,.0f})"
