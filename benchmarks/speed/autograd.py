"""The loss of Crowd-(t)STE in torch, from the formulas used for scoring and simulation.

The compiled and GPU backends are tested and timed against its gradient under autograd.
"""

from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from trainables.crowdste.parameters import Parameters, Shapes, abilities, clarities
from trainables.crowdste.prior import penalty
from trainables.crowdste.settings import Settings
from trainables.data.answers import PAIRS, Answers, Floats, Query
from trainables.likelihood import CrowdLikelihood


def take(values: Tensor, index: Tensor | np.ndarray, axis: int) -> Tensor:
    """Do what `np.take` does. The gradient of plain indexing would be several times as slow."""
    index = torch.as_tensor(index, device=values.device)
    return values.index_select(axis, index.flatten()).unflatten(axis, index.shape)


def amax(values: Tensor, axis: int) -> Tensor:
    """Return the maxima without a gradient, as the softmax that they shift does not change."""
    return values.detach().amax(axis)


TORCH = SimpleNamespace(
    amax=amax,
    maximum=torch.clamp_min,
    exp=torch.exp,
    eye=torch.eye,
    log=torch.log,
    log1p=torch.log1p,
    take=take,
)


class TorchLikelihood(CrowdLikelihood):
    xp = TORCH

    def dot(self, first: Tensor, second: Tensor) -> Tensor:
        """Avoid torch's einsum, which is so slow here that it would flatter the kernel."""
        return (first.square() if first is second else first * second).sum(dim=2)


def likelihood_of(free: Parameters[Tensor], settings: Settings) -> TorchLikelihood:
    ability, clarity = abilities(free, settings, TORCH), clarities(free, settings, TORCH)
    return TorchLikelihood(settings.kernel_alpha, free.embedding, ability, clarity)


def loss(vector: Tensor, shapes: Shapes, query: Query, triplets: Tensor, worker: Tensor) -> Tensor:
    """Return equation 15: the negative log likelihood of the answers, plus the penalties."""
    free = shapes.split(vector)
    model = likelihood_of(free, shapes.settings)
    i, j = (triplets.T[list(ends)] for ends in zip(*PAIRS[query], strict=True))
    if query == "anchored":  # Both pairs begin with the anchor, which is looked up once.
        i = i[:1]
    return penalty(shapes.settings, free, model) - model.log_probabilities(i, j, worker)[0].sum()


class TorchObjective:
    """A function from a NumPy vector of free parameters to the loss and its gradient."""

    def __init__(self, answers: Answers, shapes: Shapes, device: str = "cpu") -> None:
        self._shapes, self._query = shapes, answers.query
        self._triplets = torch.tensor(answers.triplets, device=device)
        self._worker = torch.tensor(answers.worker, device=device)

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        point = torch.tensor(vector, device=self._triplets.device, requires_grad=True)
        value = loss(point, self._shapes, self._query, self._triplets, self._worker)
        (gradient,) = torch.autograd.grad(value, point)
        return value.item(), np.asarray(gradient.cpu())
