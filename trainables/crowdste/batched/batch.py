"""The grouping of fits into batches, and the minimisation of a batch."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from trainables.crowdste import descent
from trainables.crowdste.batched.folds import DeviceFolds
from trainables.crowdste.batched.objective import BatchItem, BatchObjective, common_shapes
from trainables.crowdste.batched.optimiser import BatchLBFGS
from trainables.crowdste.descent import Minimum
from trainables.crowdste.parameters import Shapes
from trainables.devices import without_tf32

#: About how many floats a batch may hold at once: 2 GB.
MOST_FLOATS = 2**29
#: The number of passes between checks for finished fits. Each check has to wait for the GPU.
_PASSES_PER_CHECK = 8


def batches(data: DeviceFolds, items: Sequence[BatchItem]) -> Iterator[list[int]]:
    """Yield the item indices of each batch.

    Fits with matrix ability get separate batches, and fits of similar `dim` are batched together.
    """
    order = sorted(range(len(items)), key=lambda number: -items[number].settings.dim)
    for matrix in (False, True):
        rest = [n for n in order if (items[n].settings.ability == "matrix") == matrix]
        while rest:
            each = _floats(data, common_shapes(data, [items[n] for n in rest]))
            count = max(MOST_FLOATS // each, 1)
            yield rest[:count]
            rest = rest[count:]


def _floats(data: DeviceFolds, shapes: Shapes) -> int:
    """Estimate how many floats autograd and the optimiser keep for one fit."""
    dim, pairs = shapes.settings.dim, data.pairs
    floats = 10 * pairs.of_answer.numel() + (4 * descent.MEMORY + 16) * shapes.size
    if shapes.settings.ability == "matrix":
        seen, worker, pairs, _ = data.worker_points
        floats += 6 * seen.numel() * dim + 3 * len(worker) * dim**2
    return floats + 5 * pairs.ends.numel() * dim


@np.errstate(over="ignore")
@without_tf32()  # TF32's rounding would exceed the gains that the line search compares.
def minimise(data: DeviceFolds, items: Sequence[BatchItem]) -> list[Minimum | None]:
    """Return each fit's minimum, or None if it diverged.

    Finished fits are dropped from the batch whenever at least half of its fits have finished.
    """
    shapes = common_shapes(data, items)
    positions = [item.positions(shapes) for item in items]
    start, inverse = np.zeros((2, len(items), shapes.size), np.float32)
    for row, item in enumerate(items):
        problem, own = item.problem, item.problem.shapes(item.settings)
        start[row, positions[row]] = problem.start(own, item.seed)
        inverse[row, positions[row]] = 1 / problem.curvature(own)
    most = np.array([min(each.settings.max_iterations, 2**62) for each in items])
    lbfgs = BatchLBFGS(*map(data.tensor, (start, inverse, most)))
    left = np.arange(len(items))
    found: list[Minimum | None] = [None] * len(items)
    while len(left):
        objective = BatchObjective(data, [items[number] for number in left.tolist()], shapes)
        running = np.ones(len(left), bool)
        while running.sum() > len(left) // 2:
            for _ in range(_PASSES_PER_CHECK):
                lbfgs.advance(*objective(lbfgs.trial))
            running = (lbfgs.status == descent.RUNNING).cpu().numpy()
        collapsed = lbfgs.point.clone()
        collapsed[:, : shapes.objects * shapes.settings.dim] = 0
        losses = torch.stack([lbfgs.recent[:, 0], objective(collapsed)[0]], dim=1).tolist()
        counts = torch.stack([lbfgs.passes, lbfgs.status], dim=1).tolist()
        for row in np.flatnonzero(~running).tolist():
            (passes, status), number = counts[row], left[row]
            point = (collapsed if descent.collapses(*losses[row]) else lbfgs.point)[row]
            vector = point.cpu().numpy()[positions[number]].astype(float)
            if status != descent.DIVERGED:
                converged = status == descent.CONVERGED
                found[number] = Minimum(vector, min(losses[row]), passes, converged)
        lbfgs.keep(data.tensor(np.flatnonzero(running)))
        left = left[running]
    return found
