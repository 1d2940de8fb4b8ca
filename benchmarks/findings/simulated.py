"""The report's findings in simulated studies, searched by the command's own code without Ray.

Unless a design says otherwise, a study has 30 equally difficult objects in two to four dimensions,
and 40 workers whose log abilities have a standard deviation of 0.5. Half of the studies are odd
one out. The search space `matrix` ensures that the winner has dimension weights for each worker.
"""

import io
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import tripletune as tt
from benchmarks.findings.crowds import study
from benchmarks.tables import print_table
from search import run
from search.analysis import AnalysedRun
from search.engine import backends
from search.pipeline import derived_files, searching
from trainables.data.answers import Answers
from trainables.registry import FAMILIES

#: The methods' constants were chosen on seeds below 1,000.
FIRST, STUDIES = (
    int(os.environ.get(name, each)) for name, each in (("FIRST", 1000), ("STUDIES", 100))
)
SPACES = {
    "crowdste": ("crowdste", "--trials=96"),
    "matrix": ("crowdste", "--trials=40", "--set=space.crowdste.ability=matrix"),
    "bayes-w": (
        "auto",
        "--set=space={bayes: {ability: weights, dim: 8}}",
        "--set=search.diagnostics=false",
        "--set=split.folds=3",
    ),
}


@contextmanager
def searched(table: pd.DataFrame, *options: str) -> Iterator[tt.Run]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(backends, "connect", backends.in_process),
        patch.object(derived_files, "try_report", return_value=[]),
        patch.object(derived_files, "write_tables"),
        patch.object(searching.Search, "_write_tables"),
        patch("os.fsync"),
        redirect_stdout(io.StringIO()),
    ):
        table.to_csv(file := Path(scratch, "answers.csv"), index=False)
        assert run.main([*options, f"--data={file}", f"--out={scratch}/run"]) == 0
        yield tt.load(f"{scratch}/run")


def in_each_study(measure: Callable[[int], object], first: int = FIRST) -> np.ndarray:
    with multiprocessing.get_context("spawn").Pool() as pool:
        return np.array(pool.map(measure, range(first, first + STUDIES), chunksize=1), float).T


def divided(seed: int, space: str, **crowd: float) -> list[float]:
    planted = study(seed, **crowd)
    with searched(planted.table, *SPACES[space]) as found:
        groups, stored = found.viewpoints()["viewpoint"], AnalysedRun(found.path)
        rand = adjusted_rand_score(planted.of_worker, groups)
        return [rand, groups.max(), stored.findings.people.differ]


def viewpoints() -> None:
    rows = []
    for crowd, space, design in (
        ("Two clusters, 4 to 1", "crowdste", {"attention": 4}),
        ("Two clusters, 4 to 1", "bayes-w", {"attention": 4}),
        ("The same, abilities spread twice as widely", "matrix", {"attention": 4, "spread": 1}),
        ("Two clusters, 2 to 1", "matrix", {"attention": 2}),
        ("Uniform", "crowdste", {}),
        ("Uniform", "matrix", {}),
        ("Uniform", "bayes-w", {}),
        ("Each worker has weights of their own", "matrix", {"own": 0.5}),
    ):
        rand, groups, differ = in_each_study(partial(divided, space=space, **design))
        rows.append(
            {
                "Crowd": crowd,
                "Search": f"`{space}`",
                "Said to differ": f"{differ.sum():.0f}",
                "Divided": f"{(groups > 1).sum()}",
                "Into two": f"{(groups == 2).sum()}",
                "Mean adjusted Rand index": f"{rand.mean():.3f}" if "attention" in design else "",
            }
        )
        print_table(rows[-1:])
    print_table(rows)


def compared(seed: int, **crowd: float) -> list[float]:
    planted = study(seed, **crowd)
    with searched(planted.table, "crowdste", "--trials=12", "--set=split.folds=2") as found:
        result = found.compare("condition")
    has_moved = (planted.points[0] != planted.points[1]).any(axis=1)
    named = result.objects["moved"].to_numpy()
    return [result.p_value <= 0.05, named[has_moved].sum(), named[~has_moved].any()]


def conditions() -> None:
    rows = []
    for name, design in (
        ("Equal, between workers", {}),
        ("Equal, within workers", {"within": True}),
        (
            "Equal; one has a quarter of the workers, at half the ability",
            {"second": 0.25, "second_care": 0.5},
        ),
        ("Equal, within workers; one at half the ability", {"within": True, "second_care": 0.5}),
        ("6 of 30 objects moved, between workers", {"moved": 0.2}),
        ("6 of 30 objects moved, within workers", {"moved": 0.2, "within": True}),
        ("1 of 30 objects moved, between workers", {"moved": 0.03}),
    ):
        rejected, right, wrong = in_each_study(partial(compared, answers=4000, **design))
        rows.append(
            {
                "Conditions": name,
                "Rejected at 5%": f"{rejected.sum():.0f}",
                "Moved objects named, on average": f"{right.mean():.1f}"
                if "moved" in design
                else "",
                "Studies that name an unmoved object": f"{wrong.sum():.0f}",
            }
        )
        print_table(rows[-1:])
    print_table(rows)


def truth_of(found: tt.Run, more: pd.DataFrame) -> list[float]:
    """Fit the winner to its training answers and `more`, and score it on the run's test answers."""
    stored = AnalysedRun(found.path)
    winner, curve = stored.board.winner.proposal, found.learning_curve()
    training, test = (
        stored.rows[(stored.rows["fold"] == "test") == each] for each in (False, True)
    )
    shown = list(more.columns[:3])
    tested = set(map(frozenset, test[shown].to_numpy()))
    more = more[[frozenset(each) not in tested for each in more[shown].to_numpy()]]
    results = []
    for row in curve[curve["projected"]].itertuples():
        table = pd.concat([test, training, more[: row.training_answers - len(training)]])
        answers = Answers.from_table(stored.answers.query, table[more.columns])
        is_test = np.arange(len(table)) < len(test)
        model, _ = FAMILIES[winner.family].fit_model(
            winner.configuration, answers.take(~is_test), winner.seed
        )
        loss = -model.log_probabilities(answers.triplets[is_test], answers.worker[is_test])[
            :, 0
        ].mean()
        is_whole = len(table) - len(test) >= 0.97 * row.training_answers
        actual = loss - row.score + row.change if is_whole else np.nan
        results += [row.change, row.change_low, row.change_high, actual]
    return results


def projected(seed: int, objects: int, answers: int) -> list[float]:
    table = study(seed, objects=objects, answers=6 * answers).table.drop(columns="condition")
    with searched(table[:answers], "crowdste", "--trials=36") as found:
        return truth_of(found, table[answers:])


def projection() -> None:
    rows = []
    for objects, answers in ((30, 2000), (30, 8000), (100, 6000)):
        found = in_each_study(partial(projected, objects=objects, answers=answers))
        row = {"Objects": str(objects), "Answers": f"{answers:,}"}
        for times, (change, low, high, actual) in (("Twice", found[:4]), ("Four times", found[4:])):
            row |= {
                f"{times}: covered": str(((low <= actual) & (actual <= high)).sum()),
                f"{times}: projected, actual": f"{change.mean():+.4f}, {actual.mean():+.4f}",
                f"{times}: width": f"{(high - low).mean():.4f}",
            }
        rows.append(row)
    print_table(rows)
