"""How many fits the crowdste search needs to do as well as a whole random search.

Both run without Ray, with two packs under way, as on two slots. Fits count when they are delivered.
"""

import math
import multiprocessing
import tempfile
from collections import deque
from pathlib import Path

import numpy as np

from benchmarks.real_data import ANCHORED, answers_file
from search.config.plan import make_plan
from search.engine.trials import SearchTrials
from search.store.checkpoints import KeptTrials
from search.study.scoring import validation_folds
from search.study.study import Study
from trainables.registry import FAMILIES

SEEDS, TRIALS, SLOTS = range(10), 240, 2
RANDOM = ("search.sampler=random", "search.pruner=none")


def progress(
    name: str, seed: int, options: tuple[str, ...] = (), goal: float = 0
) -> tuple[int, float]:
    """Return the number of fits and the best validation loss, at the end or at the `goal`."""
    options = (f"search.seed={seed}", f"search.trials={TRIALS}", *options)
    plan = make_plan("crowdste", [str(answers_file(name))], options)
    folds, fits, best = validation_folds(plan.dataset.answers, plan.split), 0, math.inf
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder, "journal"), plan.variants, plan.search, plan.split.folds)
        work = SearchTrials(study, plan.split, plan.budget, KeptTrials(Path(folder)), lambda: None)
        under_way: deque = deque()
        while best > goal and (under_way or work.remaining):
            while len(under_way) < SLOTS and (pack := work.next_pack(SLOTS)):
                stopped: set[int] = set()
                under_way.append((stopped, pack.run(FAMILIES[pack.family], folds, "cpu", stopped)))
            stopped, deliveries = under_way.popleft()
            delivery = next(deliveries)
            fits += len(delivery.results)
            stopped.update(work.receive(delivery.results, "here"))
            best = study.leaders[0].outcome.val_log_loss if study.leaders else best
            if not delivery.ends_pack:
                under_way.append((stopped, deliveries))
    return fits, best


def share(name: str, seed: int) -> float:
    """Return our fits as a fraction of random search's, or infinity if we never match it."""
    whole, goal = progress(name, seed, RANDOM)
    fits, best = progress(name, seed, goal=goal)
    return fits / whole if best <= goal else math.inf


def measure() -> str:
    with multiprocessing.get_context("spawn").Pool() as pool:
        tasks = [(name, seed) for name in ANCHORED for seed in SEEDS]
        shares = np.reshape(pool.starmap(share, tasks, chunksize=1), (len(ANCHORED), -1))
    by_set = ", ".join(
        f"{name} {np.median(row):.2f}" for name, row in zip(ANCHORED, shares, strict=True)
    )
    missed = f"{np.isinf(shares).sum()} of {shares.size} searches never got there"
    return f"{np.median(shares):.2f} of them ({by_set}). {missed}"
