"""L-BFGS with a diagonal preconditioner, which SciPy's does not take, and a compiled recursion."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit

from trainables.data.answers import Floats

Objective = Callable[[Floats], tuple[float, Floats]]

#: A fit has converged once its loss falls by less than this share over WINDOW iterations.
TOLERANCE = 1e-5
WINDOW = 10
_MEMORY = 8
_LINE_SEARCH_STEPS = 40


class DivergedError(ArithmeticError):
    """The loss or its gradient is not a finite number."""


@dataclass(frozen=True, eq=False)
class Minimum:
    point: Floats
    loss: float
    iterations: int
    converged: bool


@np.errstate(all="ignore")  # A step that overflows is simply too long.
def minimise(
    objective: Objective,
    point: Floats,
    curvature: Floats,
    max_iterations: int,
    tolerance: float = TOLERANCE,
) -> Minimum:
    """Descend from `point`. `curvature` is a rough positive guess at the Hessian's diagonal."""
    loss, gradient = objective(point)
    if not (math.isfinite(loss) and np.isfinite(gradient).all() and np.isfinite(curvature).all()):
        raise DivergedError("the loss or its gradient is not finite. Use less extreme settings")
    steps, changes = np.empty((2, _MEMORY, len(point)))
    products, inverse = np.empty(_MEMORY), 1 / curvature
    recent, stored = deque([loss], maxlen=WINDOW + 1), 0
    for iteration in range(1, max_iterations + 1):
        direction = _direction(gradient, steps, changes, products, stored, inverse)
        found = _line_search(objective, point, loss, float(gradient @ direction), direction)
        if found is None:
            if stored:  # The remembered curvature may be misleading: try once without it.
                stored = 0
                continue
            # No step helps. That is a minimum only if the gradient promises next to nothing.
            promised = float(gradient @ (inverse * gradient))
            return Minimum(point, loss, iteration, promised <= tolerance * max(loss, 1))
        new_point, loss, new_gradient = found
        step, change = new_point - point, new_gradient - gradient
        if (product := step @ change) > 0:
            slot = stored % _MEMORY
            steps[slot], changes[slot], products[slot] = step, change, product
            stored += 1
        point, gradient = new_point, new_gradient
        recent.append(loss)
        if len(recent) > WINDOW and recent[0] - loss <= tolerance * max(loss, 1):
            return Minimum(point, loss, iteration, True)
    return Minimum(point, loss, max_iterations, False)


def _line_search(
    objective: Objective, point: Floats, loss: float, slope: float, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """A step that meets the weak Wolfe conditions, else any that lowers the loss, else None."""
    if not slope < 0:
        return None
    too_short, length, too_long, found = 0.0, 1.0, math.inf, None
    for _ in range(_LINE_SEARCH_STEPS):
        candidate = point + length * direction
        new_loss, gradient = objective(candidate)
        new_slope = gradient @ direction
        if new_loss < loss + 1e-4 * length * slope and math.isfinite(new_slope):
            found, too_short = (candidate, new_loss, gradient), length
            if new_slope >= 0.9 * slope:
                break
        else:
            too_long = length
        length = 3 * length if too_long == math.inf else too_short + (too_long - too_short) / 3
    return found


@njit(fastmath=True, error_model="numpy", cache=True)
def _direction(
    gradient: Floats, steps: Floats, changes: Floats, products: Floats, stored: int, inverse: Floats
) -> Floats:
    """The two-loop recursion over a ring of the latest steps and gradient changes."""
    memory, size = steps.shape
    direction, weights = np.empty(size), np.empty(memory)
    for n in range(size):
        direction[n] = -gradient[n]
    oldest, scale = max(stored - memory, 0), 1.0
    for age in range(stored - 1, oldest - 1, -1):
        slot = age % memory
        weights[slot] = _dot(steps[slot], direction) / products[slot]
        _add(direction, -weights[slot], changes[slot])
    if stored:
        slot, total = (stored - 1) % memory, 0.0
        for n in range(size):
            total += changes[slot, n] ** 2 * inverse[n]
        scale = products[slot] / total
    for n in range(size):
        direction[n] *= scale * inverse[n]
    for age in range(oldest, stored):
        slot = age % memory
        _add(
            direction, weights[slot] - _dot(changes[slot], direction) / products[slot], steps[slot]
        )
    return direction


@njit(fastmath=True, cache=True)
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@njit(fastmath=True, cache=True)
def _add(target: Floats, weight: float, source: Floats) -> None:
    for n in range(len(target)):
        target[n] += weight * source[n]
