"""L-BFGS as specified in `descent`. The caller evaluates the loss at each trial point."""

import math
from typing import Any, NamedTuple

import numpy as np

from trainables.compiling.functions import compiled
from trainables.compiling.lanes import (
    WIDE,
    Pointer,
    Singles,
    aligned,
    at,
    store,
    total,
    wide,
    wide_of,
)
from trainables.crowdste import descent
from trainables.crowdste.descent import MEMORY, TOLERANCE, WINDOW
from trainables.data.answers import Floats

_STATE = np.dtype(
    [(name, np.int64) for name in ("status", "passes", "iterations", "most", "stored")]
    + [(name, np.float64) for name in ("loss", "slope", "length", "scale")]
)


class LBFGS(NamedTuple):
    """The state of L-BFGS. `inverse` is the diagonal preconditioner, and 0 for padding."""

    trial: Singles  # the point at which to evaluate the loss next
    trial_gradient: Singles  # and its gradient there
    point: Singles  # the best so far
    gradient: Singles
    direction: Singles
    inverse: Singles
    steps: Singles  # a ring buffer of the latest steps, with a free slot for the next
    changes: Singles  # the changes of the gradient over those steps
    products: Floats  # of each step with its change
    weights: Floats
    recent: Floats  # a ring buffer of the latest losses
    state: Any

    @classmethod
    def of(cls, size: int, max_iterations: int) -> "LBFGS":
        """Return the state for `size` parameters, which is a whole number of vectors."""
        rows, state = aligned((8 + 2 * MEMORY) * size).reshape(-1, size), np.zeros(1, _STATE)
        state["most"] = min(max_iterations, 2**62)
        singles, floats = [*rows[:6], *rows[6:].reshape(2, -1)], np.zeros((2, MEMORY + 1))
        return cls._make([*singles, *floats, np.zeros(WINDOW), state])


@compiled
def advance(lbfgs: LBFGS, loss: float) -> None:
    """Given the loss and gradient at the `trial` point, set the next point or the final status."""
    state, size = lbfgs.state[0], len(lbfgs.point)
    state.passes += 1
    first, length = state.passes == 1, 1.0
    product, spread, promised = _compare(lbfgs, state.stored % (MEMORY + 1))
    if promised < math.inf and loss < (
        math.inf if first else state.loss + descent.ENOUGH * state.length * state.slope
    ):
        if not first:
            if product > 0 and spread > 0:
                at(lbfgs.products, 0)[state.stored % (MEMORY + 1)] = product
                state.scale = product / spread
                state.stored += 1
            else:
                length = descent.STRIDE * state.length
            state.iterations += 1
        for n in range(0, size, WIDE):
            store(lbfgs.point, n, wide(lbfgs.trial, n))
            store(lbfgs.gradient, n, wide(lbfgs.trial_gradient, n))
        recent = at(lbfgs.recent, state.iterations % WINDOW)
        if state.iterations >= WINDOW and recent[0] - loss <= TOLERANCE * max(loss, 1.0):
            state.status = descent.CONVERGED
        elif state.iterations >= state.most:
            state.status = descent.UNCONVERGED
        state.loss = recent[0] = loss
        state.slope, state.length = _set_direction(lbfgs), length
    elif first:
        state.status = descent.DIVERGED
    else:
        state.length /= descent.STRIDE
    size_of_loss = max(state.loss, 1.0)
    while state.status == descent.RUNNING and not (
        descent.RESOLUTION * size_of_loss < -state.slope * state.length < math.inf
    ):
        if state.stored:
            state.stored = 0
            state.slope, state.length = _set_direction(lbfgs), 1.0
        else:  # No step helps. This is a minimum only if the slope is nearly 0.
            flat = -state.slope <= TOLERANCE * size_of_loss
            state.status = descent.CONVERGED if flat else descent.UNCONVERGED
    for n in range(0, size, WIDE):
        store(lbfgs.trial, n, wide(lbfgs.point, n) + state.length * wide(lbfgs.direction, n))


@compiled
def _compare(lbfgs: LBFGS, slot: int) -> tuple[float, float, float]:
    """Store the step s and gradient change y. Return s.y, y.Dy and g.Dg, with D the `inverse`."""
    size = len(lbfgs.point)
    product = spread = promised = wide_of(0)
    for n in range(0, size, WIDE):
        gradient, inverse = wide(lbfgs.trial_gradient, n), wide(lbfgs.inverse, n)
        step, change = (
            wide(lbfgs.trial, n) - wide(lbfgs.point, n),
            gradient - wide(lbfgs.gradient, n),
        )
        store(lbfgs.steps, slot * size + n, step)
        store(lbfgs.changes, slot * size + n, change)
        product += step * change
        spread += change * inverse * change
        promised += gradient * inverse * gradient
    return total(product), total(spread), total(promised)


@compiled
def _set_direction(lbfgs: LBFGS) -> float:
    """Set the direction by the two-loop recursion, and return the slope along it."""
    state, size, direction = lbfgs.state[0], len(lbfgs.point), at(lbfgs.direction, 0)
    products, weights, gradient = at(lbfgs.products, 0), at(lbfgs.weights, 0), at(lbfgs.gradient, 0)
    oldest = max(state.stored - MEMORY, 0)
    for n in range(0, size, WIDE):
        store(direction, n, wide_of(0))
    weight, added = -1.0, gradient
    for age in range(state.stored - 1, oldest - 1, -1):
        slot = age % (MEMORY + 1)
        found = _sweep(direction, weight, added, at(lbfgs.steps, slot * size), size)
        weights[slot] = found / products[slot]
        weight, added = -weights[slot], at(lbfgs.changes, slot * size)
    scale = state.scale if state.stored else 1.0
    for n in range(0, size, WIDE):
        plain = wide(direction, n) + weight * wide(added, n)
        store(direction, n, plain * wide(lbfgs.inverse, n) * scale)
    weight, added = 0.0, gradient
    for age in range(oldest, state.stored):
        slot = age % (MEMORY + 1)
        found = _sweep(direction, weight, added, at(lbfgs.changes, slot * size), size)
        weight, added = weights[slot] - found / products[slot], at(lbfgs.steps, slot * size)
    return _sweep(direction, weight, added, gradient, size)


@compiled
def _sweep(target: Pointer, weight: float, added: Pointer, other: Pointer, size: int) -> float:
    """Add `weight` * `added` to the target, and return its product with `other`, in one loop."""
    product = wide_of(0)
    for n in range(0, size, WIDE):
        values = wide(target, n) + weight * wide(added, n)
        store(target, n, values)
        product += values * wide(other, n)
    return float(total(product))
