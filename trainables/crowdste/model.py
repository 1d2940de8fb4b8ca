"""The definition of Crowd-(t)STE, in torch and on any device. Equation numbers are the paper's.

Worker l sees objects i and j at the squared distance

    z = (h_i . h_j) (x_i - x_j)' W_l (x_i - x_j)

and picks a pair of the triplet with probability proportional to a kernel of z. The free parameters
(a, B, G) keep W positive semi-definite and H positive; where they are 0 the model is plain (t)STE.
"""

import numpy as np
import torch
from torch import Tensor

from trainables.crowdste.parameters import Parameters, Shapes
from trainables.crowdste.settings import Settings
from trainables.data.answers import PAIRS, Answers, Floats, Query


def abilities(free: Parameters[Tensor], shapes: Shapes) -> Tensor | None:
    """W: (workers,) for scalar ability, (workers, dim, dim) for matrix ability.

    W_l = exp(a_l) M_l^2 / mean eigenvalue of M_l^2, with M_l = I + B_l. The neutral prior centres
    a and B over the workers, so that W cannot trade its scale with X.
    """
    settings = shapes.settings
    if settings.ability == "none":
        return None
    log_ability, distortion = free.log_ability, free.distortion
    if settings.prior == "neutral":
        log_ability, distortion = log_ability - log_ability.mean(), distortion - distortion.mean(0)
    if settings.ability == "scalar":
        return log_ability.exp()
    root = distortion[:, shapes.symmetric] + torch.eye(settings.dim).to(distortion)
    scale = log_ability.exp() * settings.dim / root.square().sum(dim=(1, 2))
    return scale[:, None, None] * root @ root


def clarities(free: Parameters[Tensor], settings: Settings) -> Tensor | None:
    """H = exp(G) / sqrt(dim): (objects, dim). The paper's difficulty vectors; long means easy.

    The neutral prior scales H so that the logarithms of the lengths of its rows average 0.
    """
    if not settings.difficulty:
        return None
    clarity: Tensor = free.log_clarity.exp() / settings.dim**0.5
    if settings.prior == "neutral":
        clarity = clarity / clarity.norm(dim=1).log().mean().exp()
    return clarity


def log_kernel(distance: Tensor, settings: Settings) -> Tensor:
    """log K of a squared distance: equations 13 and 14."""
    if settings.kernel == "gaussian":
        return -distance
    return -(settings.alpha + 1) / 2 * torch.log1p(distance / settings.alpha)


def log_probabilities(
    embedding: Tensor,
    ability: Tensor | None,
    clarity: Tensor | None,
    settings: Settings,
    query: Query,
    triplets: Tensor,
    worker: Tensor,
) -> Tensor:
    """Equation 12, over two pairs or three: (answers, pairs)."""
    points = [embedding.index_select(0, objects) for objects in triplets.T]
    weight = None if ability is None else ability.index_select(0, worker)
    log_kernels = []
    for i, j in PAIRS[query]:
        difference = points[i] - points[j]
        if weight is None:
            distance = difference.square().sum(dim=1)
        elif settings.ability == "scalar":
            distance = weight * difference.square().sum(dim=1)
        else:
            distance = torch.einsum("nd,nde,ne->n", difference, weight, difference)
        if clarity is not None:
            first, second = (clarity.index_select(0, triplets[:, end]) for end in (i, j))
            distance = distance * (first * second).sum(dim=1)
        log_kernels.append(log_kernel(distance, settings))
    return torch.stack(log_kernels).log_softmax(dim=0).T


def loss(vector: Tensor, shapes: Shapes, query: Query, triplets: Tensor, worker: Tensor) -> Tensor:
    """Equation 15: the negative log likelihood, summed over the answers, plus the penalties.

    The paper's prior draws W and H towards 0. The neutral prior draws a, B and G towards 0, which
    is the average worker and object. Near it W_l is exp(a_l) (I + 2 B_l), and the factors of dim
    keep a lambda's meaning as dim changes: the eigenvalues of a W_l vary about as much as a does.
    """
    settings, free = shapes.settings, shapes.split(vector)
    ability, clarity = abilities(free, shapes), clarities(free, settings)
    held = log_probabilities(free.embedding, ability, clarity, settings, query, triplets, worker)
    total = -held[:, 0].sum() + settings.lambda0 * free.embedding.square().sum()
    paper = settings.prior == "paper"
    if ability is not None:
        total = total + settings.lambda1 * (ability if paper else free.log_ability).square().sum()
    if settings.ability == "matrix" and not paper:
        distortion = free.distortion[:, shapes.symmetric]
        total = total + settings.lambda1 * settings.dim * (2 * distortion).square().sum()
    if clarity is not None:
        size = clarity.square().sum() if paper else free.log_clarity.square().sum() / settings.dim
        total = total + settings.lambda2 * size
    return total


class TorchObjective:
    """The loss and its gradient by autograd, for the optimiser."""

    def __init__(self, answers: Answers, shapes: Shapes, device: str = "cpu") -> None:
        self._shapes, self._query = shapes, answers.query
        self._triplets = torch.tensor(answers.triplets, device=device)
        self._worker = torch.tensor(answers.worker, device=device)

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        point = torch.tensor(vector, device=self._triplets.device, requires_grad=True)
        value = loss(point, self._shapes, self._query, self._triplets, self._worker)
        (gradient,) = torch.autograd.grad(value, point)
        return value.item(), np.asarray(gradient.cpu())
