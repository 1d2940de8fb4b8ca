"""L-BFGS as specified in `descent`, for many fits at once and without data-dependent branches."""

import math

import torch
from torch import Tensor, where
from torch.linalg import vecdot

from trainables.crowdste import descent
from trainables.crowdste.descent import MEMORY, TOLERANCE, WINDOW


class BatchLBFGS:
    """The state of L-BFGS, in which every tensor has a row for each fit.

    `start` and the preconditioner `inverse` have the shape (fits, size). The history holds the
    latest step first, and its empty slots have a `weight` of 0.
    """

    def __init__(self, start: Tensor, inverse: Tensor, max_iterations: Tensor) -> None:
        (fits, size), zeros, counts = start.shape, start.new_zeros, max_iterations.new_zeros
        self.trial = self.point = start
        self.inverse, self.most = inverse, max_iterations
        self.gradient, self.direction = zeros(fits, size), zeros(fits, size)
        self.steps, self.changes = zeros(fits, MEMORY, size), zeros(fits, MEMORY, size)
        self.weight = zeros(fits, MEMORY)  # 1 / (step . change of gradient)
        self.scale = self.length = start.new_ones(fits)
        self.slope = zeros(fits)
        self.recent = start.new_full((fits, WINDOW + 1), math.inf, dtype=torch.float64)  # Losses.
        self.iterations = self.passes = counts(fits)
        self.status = counts(fits) + descent.RUNNING

    def keep(self, rows: Tensor) -> None:
        """Drop all fits but those in these rows."""
        vars(self).update({name: tensor[rows] for name, tensor in vars(self).items()})

    def advance(self, loss: Tensor, gradient: Tensor) -> None:
        """Given the losses and gradients at the `trial` points, set the next points or a status."""
        running, first = self.status == descent.RUNNING, self.passes == 0
        self.passes = self.passes + running
        enough = loss < self.recent[:, 0] + descent.ENOUGH * self.length * self.slope
        taken = running & enough & vecdot(gradient * self.inverse, gradient).isfinite()
        curved = self._remember(taken & ~first, self.trial - self.point, gradient - self.gradient)
        self.point = _where_rows(taken, self.trial, self.point)
        self.gradient = _where_rows(taken, gradient, self.gradient)
        self.recent = _pushed(taken, loss, self.recent)
        self.iterations = self.iterations + (taken & ~first)
        size_of_loss = self.recent[:, 0].clamp(min=1)
        self._end(first & ~taken, descent.DIVERGED)
        level = self.recent[:, WINDOW] - self.recent[:, 0] <= TOLERANCE * size_of_loss
        self._end(taken & level, descent.CONVERGED)
        self._end(self.iterations >= self.most, descent.UNCONVERGED)

        longer = where(first | curved, 1.0, self.length * descent.STRIDE)
        self.length = where(taken, longer, self.length / descent.STRIDE)
        self._set_direction(self._two_loop_direction())
        forgets = self._stuck(size_of_loss) & (self.weight[:, 0] > 0)
        self.weight, self.scale = self.weight * ~forgets[:, None], where(forgets, 1.0, self.scale)
        self.length = where(forgets, 1.0, self.length)
        self._set_direction(_where_rows(forgets, -self.inverse * self.gradient, self.direction))
        stuck = self._stuck(size_of_loss)
        self._end(stuck & (-self.slope <= TOLERANCE * size_of_loss), descent.CONVERGED)
        self._end(stuck, descent.UNCONVERGED)
        self.trial = torch.addcmul(self.point, self.length[:, None], self.direction)

    def _remember(self, moved: Tensor, step: Tensor, change: Tensor) -> Tensor:
        """Store the accepted steps that found positive curvature, and return a mask of them."""
        product, spread = vecdot(step, change), vecdot(change * self.inverse, change)
        curved: Tensor = moved & (product > 0) & (spread > 0)
        self.steps = _pushed(curved, step, self.steps)
        self.changes = _pushed(curved, change, self.changes)
        self.weight = _pushed(curved, 1 / product, self.weight)
        self.scale = where(curved, product / spread, self.scale)
        return curved

    def _two_loop_direction(self) -> Tensor:
        memory = [
            *zip(*(each.unbind(1) for each in (self.steps, self.changes, self.weight)), strict=True)
        ]
        direction, shares = -self.gradient, []
        for step, change, weight in memory:
            shares.append(weight * vecdot(step, direction))
            direction = torch.addcmul(direction, shares[-1][:, None], change, value=-1)
        direction = direction * self.inverse * self.scale[:, None]
        for step, change, weight in reversed(memory):
            share = shares.pop() - weight * vecdot(change, direction)
            direction = torch.addcmul(direction, share[:, None], step)
        return direction

    def _set_direction(self, direction: Tensor) -> None:
        self.direction, self.slope = direction, vecdot(direction, self.gradient)

    def _stuck(self, size_of_loss: Tensor) -> Tensor:
        promise = -self.slope * self.length
        return ~((promise > descent.RESOLUTION * size_of_loss) & promise.isfinite())

    def _end(self, which: Tensor, status: int) -> None:
        self.status = where(which & (self.status == descent.RUNNING), status, self.status)


def _where_rows(which: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return where(which.view(-1, *[1] * (old.dim() - 1)), new, old)


def _pushed(which: Tensor, new: Tensor, history: Tensor) -> Tensor:
    return _where_rows(which, torch.cat([new[:, None], history[:, :-1]], dim=1), history)
