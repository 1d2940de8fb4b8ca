"""Comparing a run's conditions: reading their column, running the test, and making the tables."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from search.analysis import AnalysedRun
from search.config.sources import load_study
from search.config.spec import DataSpec
from search.findings.comparison import LEVEL, Comparison
from search.findings.conditions import Conditions, Tested
from search.findings.ids import with_integer_ids
from trainables.data.answers import Answers
from trainables.data.objects import renamed
from trainables.data.readers.tables.cells import as_text
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.header import Header
from trainables.errors import InputError, counted, listing, quoted, suggest
from trainables.registry import REFERENCE
from trainables.stats.geometry import numbered_columns

FEWEST_PERMUTATIONS, MOST_PERMUTATIONS = 19, 100_000
MOST_CONDITIONS = 8
_AGAIN = "Give the run's answers, with that column: --data FILE, or answers= in Python."


def compare(
    run: AnalysedRun,
    by: str,
    groups: Sequence[str],
    given: Sequence[str] | Frame,
    permutations: int,
    on_done: Callable[[], None] = lambda: None,
) -> Comparison:
    """Compare the conditions in the column `by`: those named in `groups`, or else all of them.

    A column of the answers is read from the run's files, or from those that are `given`.
    """
    if not (
        isinstance(permutations, int) and FEWEST_PERMUTATIONS <= permutations <= MOST_PERMUTATIONS
    ):
        raise InputError(
            f"permutations must be from {FEWEST_PERMUTATIONS} to {MOST_PERMUTATIONS:,}, "
            f"got {permutations}."
        )
    dimensions = run.reported_dimension  # This is known without loading the selected model.
    if not dimensions and run.findings:
        dimensions = max(run.findings.model.dimensions, 1)
    if not dimensions:
        raise InputError(
            f"{run.path}: has no embedding yet. Repeat its search command to finish it."
        )
    answers, values = _column(run, by, given)
    names = _names(values, groups, by)
    condition = pd.Index(names).get_indexer(values)
    answers, condition, notices = _comparable(answers, condition, names, by)
    configuration = REFERENCE.quick_model(dimensions, bool(answers.workers))
    conditions = Conditions(answers, condition, REFERENCE, configuration, run.search.seed)
    with threadpool_limits(1):
        tested = conditions.test(permutations, on_done)
    parts = [answers.take(condition == number) for number in range(len(names))]
    workers = [int(np.count_nonzero(each.per_worker())) for each in parts]
    design = _design(answers, conditions)
    if design == "between" and (ways := _ways(workers)) <= 1 / LEVEL:
        notices.append(
            "There are too few workers for any difference to be significant at the 5% level, as "
            f"they can be assigned to the conditions in only {counted(ways, 'way')}."
        )
    usual = pd.Series([each.correlation for each in tested.if_equal]).quantile([0, 0.5, 1])
    typed = run.data.integer_ids
    return Comparison(
        by=by,
        groups=names,
        correlation=tested.observed.correlation,
        p_value=tested.p_value,
        objects=with_integer_ids(_objects(tested, answers), typed),
        maps=with_integer_ids(_maps(tested, answers, names), typed),
        details={
            "answers": [*map(len, parts)],
            "workers": workers,
            "design": design,
            "permutations": permutations,
            "correlation_if_equal": dict(zip(("low", "median", "high"), usual, strict=True)),
            "variant": REFERENCE.variant(configuration),
            "description": REFERENCE.describe(configuration).plain_name,
            "dimensions": dimensions,
            "seed": run.search.seed,
            "notices": notices,
        },
    )


def _column(
    run: AnalysedRun, by: str, given: Sequence[str] | Frame
) -> tuple[Answers, "pd.Index[str]"]:
    """Return the run's answers, possibly reordered, and each answer's value in the column."""
    if found := Header(list(run.participants.columns)).find(by):
        cells = run.participants.iloc[:, found.position].astype(object)
        texts = pd.Index([*map(as_text, cells.where(cells.notna(), None))], dtype=object)
        return run.answers, texts[run.answers.worker]
    keys = run.manifest.spec.data | dict.fromkeys(["images", "features", "workers"])
    frame = given if isinstance(given, Frame) else None
    if frame or given:
        keys |= {"path": None if frame else given, "dataset": None, "simulate": None}
    known = f" data.workers has: {listing(run.participants)}." if run.participants.size else ""
    if not (frame or keys.get("path")):
        raise InputError(
            f"{run.path}: has no file in which to find the column {quoted(by)}.{known} {_AGAIN}"
        )
    data = DataSpec.model_validate(keys | {"objects": None})
    try:
        _, dataset = load_study(data, {by: "the comparison"}, frame, brief=True)
    except InputError as error:
        lost = any("no such file" in fault for fault in error.faults)
        raise InputError(
            *error.faults, *filter(None, [known.strip(), _AGAIN if lost else None])
        ) from None
    table = renamed(dataset.rows.table.astype(str), run.answers.query, run.names)
    for each in (table, dataset.rows.table):  # A frame from read_answers has the names already.
        answers = Answers.from_table(dataset.rows.query, each)
        if answers.fingerprint() == run.data.fingerprint:
            return answers, pd.Index(dataset.rows.extra[by], dtype=object)
    source = frame or listing(data.path or ())
    raise InputError(
        f"{source}: these are not the answers that {run.path} was searched on. {_AGAIN}"
    )


def _names(values: "pd.Index[str]", groups: Sequence[str], by: str) -> list[str]:
    held = sorted(set(values) - {""})
    if faults := [
        f"No answer has {quoted(each)} in the column {quoted(by)}. {suggest(each, held)}"
        for each in groups
        if each not in held
    ]:
        raise InputError(*faults)
    names = list(dict.fromkeys(groups)) or held
    if not 2 <= len(names) <= MOST_CONDITIONS:
        remedy = "Name some with --groups" if len(held) > 1 else "Choose another column"
        raise InputError(
            f"A comparison takes 2 to {MOST_CONDITIONS} conditions, but the column {quoted(by)} "
            f"gives {len(names):,}: {listing(names, 8) or 'it is blank'}. {remedy}."
        )
    return names


def _comparable(
    answers: Answers, condition: Any, names: Sequence[str], by: str
) -> tuple[Answers, Any, list[str]]:
    """Return the answers about objects that every condition saw, their conditions, and notices."""
    kept = condition >= 0
    others, before = int((~kept).sum()), -1
    while before != (before := kept.sum()):
        seen = [answers.take(kept & (condition == each)).per_object() for each in range(len(names))]
        kept &= np.all(seen, axis=0)[answers.triplets].all(axis=1)
    if not kept.any():
        raise InputError(
            f"The conditions in {quoted(by)} ({listing(names)}) were asked about different "
            "objects, so they cannot be compared. Choose another column, or other --groups."
        )
    reasons = {
        f"whose {by} is blank or is not among those compared": others,
        "about objects that some condition never saw": len(kept) - others - int(kept.sum()),
    }
    said = [
        f"Left out: {counted(count, 'answer')} {why}." for why, count in reasons.items() if count
    ]
    return answers.take(kept), condition[kept], said


def _design(answers: Answers, conditions: Conditions) -> str:
    if not answers.workers:
        return "no workers"
    several = int(conditions.saw_several.sum())
    return (
        "between"
        if not several
        else "within"
        if several == np.count_nonzero(answers.per_worker())
        else "mixed"
    )


def _ways(sizes: Sequence[int]) -> int:
    """Count the ways to partition workers into conditions of these sizes, ignoring their names."""
    orders = math.prod(map(math.factorial, [*sizes, *pd.Series(sizes).value_counts()]))
    return math.factorial(sum(sizes)) // orders


def _objects(tested: Tested, answers: Answers) -> pd.DataFrame:
    """Return each object's shift and p-value, and whether it moved.

    An object that moved also raises the scores of others, so a small p-value is not enough. The
    shift must also exceed those of all the permuted fits.
    """
    shifts, usual = tested.observed.shifts, pd.DataFrame([each.shifts for each in tested.if_equal])
    is_clear = (tested.object_p_values <= LEVEL) & (tested.p_value <= LEVEL)
    return pd.DataFrame(
        {"object": pd.Series(answers.objects, dtype=object), "shift": shifts}
        | {"shift_if_equal": usual.mean(), "p_value": tested.object_p_values}
        | {"moved": is_clear & (shifts > usual.max())}
    )


def _maps(tested: Tested, answers: Answers, names: Sequence[str]) -> pd.DataFrame:
    ids = {"object": pd.Series(answers.objects, dtype=object)}
    tables = (
        pd.DataFrame(
            ids | {"condition": name, "group": answers.groups() + 1} | numbered_columns("x", points)
        )
        for name, points in zip(names, tested.observed.points, strict=True)
    )
    return pd.concat(tables, ignore_index=True)
