"""One fit to simulated answers of the number and shape of THINGS."""

import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.real_data import OUT
from benchmarks.speed.apart import in_new_process, peak_bytes
from benchmarks.speed.passes import autograd
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings
from trainables.data.answers import Answers
from trainables.data.sources.simulate import Simulation, simulate

CROWD = Simulation(query="odd_one_out", answers=5_000_000, objects=1854, workers=12_000, dim=10)
SETTINGS = Settings.of({"dim": 50, "ability": "scalar"})
#: Autograd would need over 10 GB for all the answers, so it gets one in this many.
EVERY = 10


def draw(path: Path) -> Answers:
    """Save the answers, and return their ids."""
    answers = Answers.from_table(CROWD.query, simulate(CROWD).rows.table)
    np.savez(path, triplets=answers.triplets, worker=answers.worker)
    return answers.take(np.arange(0))


def fit(ids: Answers, path: Path) -> str:
    answers, began = replace(ids, **np.load(path)), time.perf_counter()
    problem = Problem(answers)
    minimum = problem.minimum(SETTINGS, seed=0)
    seconds, memory = time.perf_counter() - began, peak_bytes()
    assert minimum.converged
    shapes = problem.shapes(SETTINGS)
    kernel = problem.kernel(shapes)
    kernel(minimum.point)
    sample = Problem(answers.take(np.arange(0, len(answers), EVERY)))
    calls = (kernel.again, autograd(sample, shapes, minimum.point))
    ours, stock = np.median(
        [[timeit.timeit(each, number=1) for each in calls] for _ in range(5)], 0
    )
    return (
        f"{memory / 1e9:.1f} GB, and {EVERY * stock / ours:.0f} times ({ours:.2f} s a pass). "
        f"The fit takes {seconds:.0f} s for {minimum.passes} passes"
    )


def measure() -> str:
    path = OUT / "things.npz"
    try:
        return in_new_process(fit, in_new_process(draw, path), path)
    finally:
        path.unlink(missing_ok=True)
