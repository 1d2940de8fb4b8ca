"""Compare the peak memory of large fits and their reports with the search's own estimates.

python -m benchmarks.memory

The answers are random, and the fits take few steps, as neither changes the memory.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import print_table
from search.config.plan import make_plan
from search.pipeline import memory
from search.study.scoring import validation_folds
from trainables.contract import Fit

CROWDSTE = {"crowdste": {"dim": 16, "max_iterations": 3, "difficulty": True}}
TWELVE = {
    "crowdste": {"dim": 4, "max_iterations": 3, "kernel": {"choices": ["gaussian", "student_t"]}}
    | {"ability": {"choices": ["none", "scalar", "matrix"]}}
    | {"difficulty": {"choices": [False, True]}}
}
BAYES = {"bayes": {"features": True, "ability": "weights", "dim": 16, "steps": 20}}
#: A name, the objects, features and answers, and the search space.
STUDIES = (
    ("Crowd-STE, 12 variants", 100, 0, 1_000_000, TWELVE),
    ("Crowd-STE", 2000, 0, 200_000, CROWDSTE),
    ("Bayesian", 5000, 768, 1_000_000, BAYES),
)


def write_study(folder, objects, features, answers, space):
    random = np.random.default_rng(0)
    shown = random.integers(objects, size=(answers, 3))
    table = pd.DataFrame(shown, columns=[*"abc"]).assign(odd=shown[:, 2])
    table.assign(worker=random.integers(100, size=answers)).to_parquet(folder / "answers.parquet")
    data = {"path": "answers.parquet"}
    if features:
        np.save(folder / "features.npy", random.normal(size=(objects, features)))
        data["features"] = "features.npy"
    keys = {"data": data, "space": space, "search": {"diagnostics": False}}
    (folder / "space.yaml").write_text(json.dumps(keys))
    return folder / "space.yaml"


def peak_of(*arguments):
    """Run this module in a new process, and return its peak bytes, excluding its children."""
    command = [sys.executable, "-m", "benchmarks.memory", *map(str, arguments)]
    return int(subprocess.check_output(command, text=True).split()[-1])


def fit_folds(space):
    plan = make_plan(space)
    proposal = memory.largest_fit(plan)[1]
    folds = plan.with_inputs(validation_folds(plan.dataset.answers, plan.split))
    pack = [Fit(0, fold, proposal.configuration, 0) for fold in range(plan.split.folds)]
    for (report,) in plan.families[0].fit(pack, folds, (), "cpu"):
        assert not report.error, report.error


def search(space):
    from search import run

    assert run.main([space, f"--out={Path(space).with_name('run')}"]) == 0


def row(name, objects, features, answers, space):
    with tempfile.TemporaryDirectory() as folder:
        path = write_study(Path(folder), objects, features, answers, space)
        plan = make_plan(str(path))
        sizes = {
            "A fit's process": peak_of("fit_folds", path),
            "Its estimate": memory.largest_fit(plan)[0] + memory.PROCESS,
            "The search's process": peak_of("search", path),
            "The estimate": memory.for_results(plan),
        }
    counts = {"Objects": objects, "Features": features, "Answers": answers}
    found = {"Model": name} | {key: f"{count:,}" for key, count in counts.items()}
    print(found := found | {key: memory.amount(size) for key, size in sizes.items()}, flush=True)
    return found


if __name__ == "__main__":
    if sys.argv[1:]:
        {"fit_folds": fit_folds, "search": search}[sys.argv[1]](sys.argv[2])
        print(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    else:
        print_table([row(*each) for each in STUDIES])
