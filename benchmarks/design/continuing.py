"""What a pilot saves a search: `python -m benchmarks.design.continuing [auto] [crowdste]`.

A pilot has the answers of a random third of a real set's workers. Three searches of all answers
then share the split that continues it: a fresh one, and with a third of its trials another fresh
one and one that starts from the pilot. They run in this process, one trial after another.
"""

import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial

import numpy as np

import tripletune as tt
from benchmarks.parts import run_parts
from benchmarks.real_data import OUT, answers_file
from benchmarks.tables import print_table
from search.analysis import AnalysedRun
from search.config.plan import Plan, make_plan
from search.engine.backends import Backend
from search.pipeline import pilots
from search.pipeline.searching import run_on
from search.reporting.terminal import Terminal

SETS, SEEDS = ("shapes", "fruit", "faces"), (1, 2)
TRIALS = {"auto": "auto", "crowdste": 120}


def searched(plan: Plan, label: str) -> AnalysedRun:
    shutil.rmtree(folder := OUT / f"continuing-{label}", ignore_errors=True)
    with redirect_stdout(sys.stderr):
        run_on(Backend(), plan, folder, Terminal())
    return AnalysedRun(folder)


def loss(run: AnalysedRun) -> float:
    return run.board.winner.outcome.score("log_loss")


def row(space: str, name: str, seed: int) -> dict[str, str]:
    keys = [f"search.trials={TRIALS[space]}", f"search.seed={seed}", "search.diagnostics=false"]
    answers = tt.read_answers(answers_file(name))
    workers = np.random.default_rng(seed).permutation(np.array(answers["worker"].unique()))
    first = answers[answers["worker"].isin(workers[: len(workers) // 3])]
    first.to_csv(file := OUT / "continuing-pilot.csv", index=False)
    pilot = searched(make_plan(space, [str(file)], keys), "pilot")

    plan = make_plan(space, [str(answers_file(name))], keys, inherited=pilots.split_keys(pilot))
    plan = pilots.continued(plan, pilot)
    fresh = searched(replace(plan, pilot=None), "fresh")
    third = len(fresh.records) // 3
    short = searched(replace(plan, pilot=None).with_trials(third), "short")
    continued = searched(plan.with_trials(third), "continued")
    return {
        "Search space": f"`{space}`",
        "Set": f"`{name}`",
        "Seed": str(seed),
        "Trials": str(len(fresh.records)),
        "Their loss": f"{loss(fresh):.4f}",
        "A third, with `--from`": f"{loss(continued) / loss(fresh) - 1:+.2%}",
        "A third, fresh": f"{loss(short) / loss(fresh) - 1:+.2%}",
    }


def table(space: str) -> None:
    print_table([row(space, name, seed) for name in SETS for seed in SEEDS])


if __name__ == "__main__":
    run_parts({space: partial(table, space) for space in TRIALS})
