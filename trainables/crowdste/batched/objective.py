"""The loss of many fits at once, each with its own hyperparameters and fold.

All fits use the parameter layout of the most general one, and the parameters that a fit lacks stay
at 0. Fits lie along the second axis, so that the values that one answer needs are contiguous in
memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from trainables.crowdste.batched.folds import DeviceFolds
from trainables.crowdste.parameters import Parameters, Shapes, symmetric, triangle
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings
from trainables.data.answers import Indices
from trainables.likelihood import log_kernel


@dataclass(frozen=True, eq=False)
class BatchItem:
    problem: Problem
    fold: int
    settings: Settings
    seed: int

    def positions(self, common: Shapes) -> Indices:
        """Return the positions of the fit's own parameters in the batch's common vector."""
        dim, own = self.settings.dim, self.problem.shapes(self.settings).blocks
        objects, workers = self.problem.objects, self.problem.workers
        every = common.split(np.arange(common.size))
        entries = symmetric(common.settings.dim)[triangle(dim)[:2]]
        blocks = (
            every.embedding[objects, :dim],
            every.log_ability[workers[: own.log_ability[0]]],
            every.distortion[workers[: own.distortion[0], None], entries],
            every.log_clarity[objects[: own.log_clarity[0]], :dim],
        )
        return np.concatenate(blocks, axis=None)


def common_shapes(data: DeviceFolds, items: Sequence[BatchItem]) -> Shapes:
    every = [item.settings for item in items]
    general = replace(
        every[0],
        ability=max((each.ability for each in every), key=("none", "scalar", "matrix").index),
        difficulty=any(each.difficulty for each in every),
        dim=max(each.dim for each in every),
    )
    return Shapes(general, len(data.answers.objects), len(data.answers.workers))


class BatchObjective:
    """Maps (fits, size) parameter vectors to losses and gradients, without waiting for the GPU."""

    def __init__(self, data: DeviceFolds, items: Sequence[BatchItem], shapes: Shapes) -> None:
        self._data, self._shapes, tensor = data, shapes, data.tensor
        every, dim = [item.settings for item in items], shapes.settings.dim
        self._kernels = {each.kernel for each in every}
        self._has_paper = any(each.prior == "paper" for each in every)
        self._student = tensor(np.array([each.kernel == "student_t" for each in every]))
        self._neutral = tensor(np.array([each.prior == "neutral" for each in every]))
        numbers = [
            (
                each.dim,
                each.alpha,
                each.lambda0,
                each.lambda1 * (each.ability != "none"),
                each.lambda2 * each.difficulty,
            )
            for each in every
        ]
        self._dim, self._alpha, *self._lambdas = tensor(np.array(numbers, float).T)
        self._axes = (torch.arange(dim, device=data.device) < self._dim[:, None]).float()
        self._weights = data.trains([each.fold for each in items]).float()
        objects, workers = (np.zeros((n, len(items))) for n in (shapes.objects, shapes.workers))
        for number, item in enumerate(items):
            objects[item.problem.objects, number] = workers[item.problem.workers, number] = 1
        self._objects, self._workers = tensor(objects), tensor(workers)
        self._symmetric = tensor(symmetric(dim).ravel())

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        points = points.detach().requires_grad_()
        losses = self._losses(points)
        (gradients,) = torch.autograd.grad(losses.sum(), points)
        return losses.detach(), gradients

    def _losses(self, points: Tensor) -> Tensor:
        data, settings, free = self._data, self._shapes.settings, self._split(points)
        coordinates, pairs, scale = free.embedding, data.pairs, None
        penalty = self._lambdas[0] * coordinates.square().sum(dim=(0, 2))
        if settings.ability != "none":
            scale, roots, size = self._abilities(free)
            penalty = penalty + self._lambdas[1] * size
        if settings.ability == "matrix":
            seen, worker, pairs, _ = data.worker_points
            rows = (
                coordinates.index_select(0, seen.flatten()).unflatten(0, seen.shape).transpose(1, 2)
            )
            coordinates = (rows @ roots.index_select(0, worker)).transpose(1, 2).flatten(0, 1)
        first, second = (coordinates.index_select(0, ends) for ends in pairs.ends)
        distance = (first - second).square().sum(dim=2)
        if settings.difficulty:
            clarity, size = self._clarities(free)
            penalty = penalty + self._lambdas[2] * size
            first, second = (clarity.index_select(0, ends) for ends in data.pairs.ends)
            product = (first * second).sum(dim=2)
            if settings.ability == "matrix":
                product = product.index_select(0, data.worker_points.object_pair)
            distance = distance * product
        distance = distance.index_select(0, pairs.of_answer.flatten())
        distance = distance.unflatten(0, pairs.of_answer.shape)
        if scale is not None:
            distance = distance * scale.index_select(0, data.worker)
        held = self._log_kernel(distance).log_softmax(dim=0)[0]
        return torch.sub(penalty, (held * self._weights).sum(dim=0, dtype=torch.float64))

    def _split(self, points: Tensor) -> Parameters[Tensor]:
        blocks = self._shapes.blocks
        parts = points.split([int(np.prod(shape)) for shape in blocks], dim=1)
        shaped = (part.unflatten(1, shape) for part, shape in zip(parts, blocks, strict=True))
        return Parameters(*(each.transpose(0, 1).contiguous() for each in shaped))

    def _abilities(self, free: Parameters[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return s and M of W = s M^2, and each fit's sum of squares that lambda1 multiplies."""
        shares = self._workers / self._workers.sum(dim=0) * self._neutral
        scale = (free.log_ability - (shares * free.log_ability).sum(dim=0)).exp()
        size, roots = free.log_ability.square(), free.distortion
        of_paper = scale.square()
        if self._shapes.settings.ability == "matrix":
            dim = self._shapes.settings.dim
            full = free.distortion.index_select(2, self._symmetric)
            size = size + 4 * self._dim * full.square().sum(dim=2)
            roots = (full - (shares[..., None] * full).sum(dim=0)).unflatten(2, (dim, dim))
            roots = roots + torch.diag_embed(self._axes)
            scale = scale * self._dim / roots.square().sum(dim=(2, 3))
            if self._has_paper:
                of_paper = scale.square() * (roots @ roots).square().sum(dim=(2, 3))
        return scale, roots, (torch.where(self._neutral, size, of_paper) * self._workers).sum(dim=0)

    def _clarities(self, free: Parameters[Tensor]) -> tuple[Tensor, Tensor]:
        """Return H, and each fit's sum of squares that lambda2 multiplies."""
        clarity = free.log_clarity.exp() * (self._axes / self._dim.sqrt()[:, None])
        squares = clarity.square().sum(dim=2)
        shares = self._objects / self._objects.sum(dim=0) * self._neutral
        clarity = clarity * (-(shares * squares.log()).sum(dim=0) / 2).exp()[:, None]
        size = torch.where(self._neutral, free.log_clarity.square().sum(dim=2) / self._dim, squares)
        return clarity, (size * self._objects).sum(dim=0)

    def _log_kernel(self, distance: Tensor) -> Tensor:
        if self._kernels == {"gaussian"}:
            return -distance
        student: Tensor = log_kernel(distance, self._alpha, torch)
        return torch.where(self._student, student, -distance) if len(self._kernels) > 1 else student
