"""How busy 32 logical slots on two nodes are, with trials that sleep in place of fitting.

    .venv/bin/python -m benchmarks.cluster.busy [SECONDS...]

Utilisation is the total time asleep divided by 32 times the elapsed time. It is given for the whole
command, from the first trial to the last, and from the moment that all 32 slots have started.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from tests.clusters import cluster
from tests.searches import Search

SLOTS, FOLDS, MINUTES = 32, 5, 4
SECONDS_A_TRIAL = (10, 2, 0.5)


def measure(ray, folder, seconds):
    trials = int(SLOTS * 60 * MINUTES / max(seconds, 2))
    space = f"""
split: {{folds: {FOLDS}}}
space: {{toy: {{skill: {{low: 0.1, high: 0.9}}, sleep: {seconds / FOLDS}}}}}
search: {{sampler: tpe, pruner: none, trials: {trials}}}
"""
    search, began = Search(folder, space, ray), time.time()
    process = search.start()
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    whole, steps = time.time() - began, search.step_table()
    steps = steps[steps["answers"] == steps["answers"].min()]  # Without the final fits.
    assert len(steps) == trials * FOLDS
    ends = steps["began"] + steps["sleep"]

    def busy(since):
        return (ends - steps["began"].clip(lower=since)).clip(lower=0).sum() / (
            SLOTS * (ends.max() - since)
        )

    starts = steps.groupby("pid")["began"].min().sort_values()
    return {
        "seconds a trial": seconds,
        "trials": trials,
        "seconds": round(whole),
        "whole command": steps["sleep"].sum() / (SLOTS * whole),
        "first trial to last": busy(starts.iloc[0]),
        "once all have started": busy(starts.iloc[:SLOTS].max()),
    }


def main():
    chosen = [*map(float, sys.argv[1:])] or SECONDS_A_TRIAL
    with cluster(cpus=0) as ray, tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            ray.add(SLOTS // 2)
        rows = [measure(ray, Path(folder, str(seconds)), seconds) for seconds in chosen]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
