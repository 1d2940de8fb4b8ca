"""Time one loss and gradient in the compiled backend and in torch autograd, on one core."""

import timeit
from collections.abc import Callable

import numpy as np

from benchmarks.real_data import ANCHORED, answers_file
from search.config.plan import make_plan
from trainables.crowdste.parameters import Shapes
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings

DIM = 10
SIMULATED = "data.simulate={answers: 10000, objects: 50}"


def autograd(problem: Problem, shapes: Shapes, vector: np.ndarray) -> Callable[[], object]:
    """Return the torch objective, in float32 like the compiled backend."""
    import torch

    from benchmarks.speed.autograd import loss

    answers = problem.answers
    triplets, worker = torch.tensor(answers.triplets), torch.tensor(answers.worker)
    point = torch.tensor(vector, dtype=torch.float32, requires_grad=True)
    return lambda: torch.autograd.grad(loss(point, shapes, answers.query, triplets, worker), point)


def seconds(problem: Problem, settings: Settings) -> tuple[float, float]:
    """Return the median times of the compiled backend and of autograd."""
    shapes = problem.shapes(settings)
    vector, kernel = np.random.default_rng(0).normal(0, 0.3, shapes.size), problem.kernel(shapes)
    kernel(vector)
    calls = ((kernel.again, 50), (autograd(problem, shapes, vector), 3))
    rounds = [[timeit.timeit(call, number=n) / n for call, n in calls] for _ in range(8)]
    return tuple(np.median(rounds[1:], axis=0))


def _measure(matrix: bool) -> str:
    plans = {"simulated": make_plan("crowdste", (), [SIMULATED])}
    plans |= {
        f"`{name}`": make_plan("crowdste", [str(answers_file(name))])
        for name in (*ANCHORED, "glyphs")
    }
    cells = []
    for name, plan in plans.items():
        problem = Problem(plan.dataset.answers)
        variants = [
            each for each in plan.variants if (each.switches["ability"] == "matrix") == matrix
        ]
        ours, stock = np.transpose(
            [seconds(problem, Settings.of({**each.switches, "dim": DIM})) for each in variants]
        )
        ratios, nanoseconds = stock / ours, np.median(ours) / len(problem.answers) * 1e9
        cells.append(f"{name} {min(ratios):.0f} to {max(ratios):.0f} ({nanoseconds:.1f} ns)")
    return ", ".join(cells)


def without_matrices() -> str:
    return _measure(matrix=False)


def with_matrices() -> str:
    return _measure(matrix=True)
