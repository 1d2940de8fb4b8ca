"""Measure how many trials a search saves by starting from a pilot. It takes about 40 minutes.

    python -m benchmarks.design.continuing [auto] [short] [long]

A pilot has the answers of a random third of a real set's workers. Four searches of all answers then
share the split that continues it: two fresh ones, and with a third of the trials another
fresh one and one that starts from the pilot. They run in this process, without Ray.
"""

import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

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

SETS = ("shapes", "fruit", "faces")
#: Each part's search space, trials and seeds.
PARTS = {
    "auto": ("auto", "auto", (21, 22)),
    "short": ("crowdste", 120, (21, 22, 23, 24)),
    "long": ("crowdste", 720, (21,)),
}


def searched(plan: Plan, label: str) -> AnalysedRun:
    shutil.rmtree(folder := OUT / f"continuing-{label}", ignore_errors=True)
    with redirect_stdout(sys.stderr):
        run_on(Backend(), plan, folder, Terminal())
    return AnalysedRun(folder)


def loss(run: AnalysedRun) -> float:
    return run.board.winner.outcome.score("log_loss")


def compared(part: str, name: str, seed: int) -> dict[str, float]:
    """Return the fresh search's trials, and each other search's loss relative to its loss."""
    space, trials, _ = PARTS[part]
    keys = [f"search.trials={trials}", f"search.seed={seed}", "search.diagnostics=false"]
    answers = tt.read_answers(answers_file(name))
    workers = np.random.default_rng(seed).permutation(np.array(answers["worker"].unique()))
    first = answers[answers["worker"].isin(workers[: len(workers) // 3])]
    first.to_csv(file := OUT / f"continuing-{part}.csv", index=False)
    pilot = searched(make_plan(space, [str(file)], keys), f"{part}-pilot")

    plan = make_plan(space, [str(answers_file(name))], keys, inherited=pilots.split_keys(pilot))
    plan = pilots.continued(plan, pilot)
    fresh = searched(without := replace(plan, pilot=None), f"{part}-fresh")
    reseeded = replace(plan.spec, search=plan.search.model_copy(update={"seed": seed + 100}))
    others = {
        "A third, with `--from`": plan.with_trials(third := len(fresh.records) // 3),
        "A third, fresh": without.with_trials(third),
        "All, fresh with another seed": replace(without, spec=reseeded),
    }
    found = {key: loss(searched(other, part)) / loss(fresh) - 1 for key, other in others.items()}
    return {"Trials": len(fresh.records)} | found


def table(part: str) -> None:
    cases = [(name, seed) for name in SETS for seed in PARTS[part][2]]
    found = pd.DataFrame(
        [compared(part, *case) for case in cases], [f"`{name}`, {seed}" for name, seed in cases]
    )
    found.loc["Mean"] = found.mean()
    print_table(
        [
            {"Set, seed": label, "Trials": f"{row.pop('Trials'):.0f}"}
            | {key: f"{value:+.2%}" for key, value in row.items()}
            for label, row in found.to_dict("index").items()
        ]
    )


if __name__ == "__main__":
    run_parts({part: partial(table, part) for part in PARTS})
