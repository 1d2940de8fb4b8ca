"""Small builders that many tests share."""

import itertools
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random
from threading import current_thread, main_thread
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd

from search.engine.packs import run_here
from search.engine.trials import SearchTrials
from search.store.checkpoints import KeptTrials
from search.study.scoring import validation_folds
from search.study.study import Study
from trainables.data.answers import PAIRS, ROLES, Answers
from trainables.data.dataset import Dataset
from trainables.data.sources.simulate import Simulation, simulate
from trainables.registry import FAMILIES

ROOT = Path(__file__).resolve().parents[1]
QUERIES = ("anchored", "odd_one_out")
SWITCHES = [
    {"kernel": kernel, "ability": ability, "difficulty": difficulty}
    for kernel, ability, difficulty in itertools.product(
        ("gaussian", "student_t"), ("none", "scalar", "matrix"), (False, True)
    )
]
VARIANTS = {
    "ste",
    "tste",
    *(f"crowd-{base}-{end}" for base in ("ste", "tste") for end in ("s", "m", "d", "s-d", "m-d")),
}
#: Generous, as Ray's workers run at low priority on a busy machine.
PATIENCE = 400


def sweep(cases, seed=""):
    """All the cases of a long sweep, or under `make quick` a seeded sixth of them."""
    cases = list(cases)
    if not os.environ.get("TRIPLETUNE_QUICK"):
        return cases
    return Random(seed).sample(cases, -(-len(cases) // 6))


def variant_id(switches):
    return FAMILIES["crowdste"].variant(switches)


def simulated_answers(**simulation):
    return Dataset.from_rows(simulate(Simulation(**simulation)).rows).answers


def planted_views(query, objects=24, attributes=2, workers=6, count=3000, seed=0):
    """A crowd in which each worker judges by one attribute. Attributes are an image's colours."""
    random = np.random.default_rng(seed)
    values = random.random((objects, attributes))
    shown = np.argsort(random.random((count, objects)), axis=1)[:, :3]
    worker, preferred = random.integers(workers, size=count), np.arange(workers) % attributes
    seen = values[shown, preferred[worker, None]][:, PAIRS[query]]
    distance = 30 * np.abs(seen[..., 0] - seen[..., 1])
    pair = (random.gumbel(size=distance.shape) - distance).argmax(axis=1)
    answer = shown[np.arange(count), pair + 1 if query == "anchored" else 2 - pair]
    ids = np.array([f"o{number:02}" for number in range(objects)])
    table = pd.DataFrame(ids[np.column_stack([shown, answer])], columns=list(ROLES[query]))
    table["worker"] = [f"w{number:02}" for number in worker]
    images = np.zeros((objects, 8, 8, 3), np.uint8)
    images[..., :attributes] = 255 * values[:, None, None]
    answers = Answers.from_table(query, table)
    return SimpleNamespace(
        table=table, answers=answers, attributes=values, preferred=preferred, images=images
    )


def reports_of(work, folds):
    """Do the work in this process, and return every report that a family made."""
    seen = []

    def watched(fit):
        def watched_fit(*arguments):
            for reports in fit(*arguments):
                if current_thread() is main_thread():  # An earlier search may have left one.
                    seen.extend(reports)
                yield reports

        return watched_fit

    with ExitStack() as patches:
        for family in FAMILIES.values():
            patches.enter_context(patch.object(family, "fit", watched(family.fit)))
        run_here(work, folds)
    return seen


def open_search(plan, folder, budget=None):
    folder.mkdir(exist_ok=True)
    study = Study(folder / "journal", plan.variants, plan.search, plan.split.folds)
    budget = budget or plan.budget
    return study, SearchTrials(study, plan.split, budget, KeptTrials(folder), lambda: None)


def search_here(plan, folder, budget=None):
    """The plan's search without Ray. Returns the study."""
    study, searching = open_search(plan, folder, budget)
    folds = validation_folds(plan.dataset.answers, plan.split, plan.search.metric)
    run_here(searching, plan.with_inputs(folds))
    return study


def start(module, *arguments, cwd, env=None):
    """Start a command as a shell would, in a process group of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def command(module, *arguments, cwd, env=None):
    return finish(start(module, *arguments, cwd=cwd, env=env))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def prose_of(page):
    """A page's markup without its scripts and the content of its pictures."""
    return re.sub(r'(?s)<script.*</script>|src="[^"]*"', "", page.read_text("utf-8"))
