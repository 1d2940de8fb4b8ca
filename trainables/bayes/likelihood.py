"""The probability of each answer, given one value for everything that the model learns.

Worker l finds the pair (i, j) as alike as its log kernel says:

    distance:  -(alpha + 1) / 2 * log(1 + c_i c_j sum_d w_ld (x_id - x_jd)^2 / alpha) + b_ij
    sparse:    sum_d w_ld x_id x_jd + b_ij

An object's clarity c_i is the inverse of its difficulty. With the probability `lapse_l` the worker
guesses. Otherwise they choose a pair in proportion to exp(ability_l * log kernel).
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from trainables.data.answers import PAIRS, Indices
from trainables.likelihood import log_kernel

#: Added to a probability before its logarithm, as 32 bits would round a far smaller one to 0.
FLOOR = 1e-30
_FIRST, _SECOND = map(list, zip(*PAIRS["odd_one_out"], strict=True))


class World(NamedTuple):
    """One value for everything. What a variant does not learn has its neutral value."""

    places: Tensor  # x: (objects, dim)
    weights: Tensor  # w: (workers, dim)
    ability: Tensor  # (workers,)
    lapse: Tensor  # (workers,)
    pair_terms: Tensor  # b: (pairs,)
    alpha: Tensor  # (1,): the Student-t kernel's degrees of freedom
    clarity: Tensor  # c: (objects,), which only distances use


class Shown(NamedTuple):
    """Some answers, as 32-bit indices into a `World`. The first pair of each is the chosen one."""

    triplets: Tensor  # (answers, 3)
    worker: Tensor  # (answers,)
    pairs: Tensor  # (answers, 2 or 3)

    @classmethod
    def of(cls, triplets: Indices, worker: Indices, pairs: Indices, device: str = "cpu") -> Self:
        arrays = (np.ascontiguousarray(each, np.int32) for each in (triplets, worker, pairs))
        return cls(*(torch.tensor(each, device=device) for each in arrays))


def log_kernels(
    first: Tensor, second: Tensor, alpha: Tensor | None, weights: Tensor | float = 1
) -> Tensor:
    """Return the log kernels of places with the shape (..., dim). No `alpha` means sparse."""
    if alpha is None:
        return (weights * first * second).sum(-1)
    kernels: Tensor = log_kernel((weights * (first - second) ** 2).sum(-1), alpha, torch)
    return kernels


def probabilities(world: World, shown: Shown, sparse: bool) -> Tensor:
    """Return the probability of each pair of each answer, with the shape of `shown.pairs`."""
    options, worker = shown.pairs.shape[1], shown.worker[:, None]
    i, j = (shown.triplets[:, ends[:options]] for ends in (_FIRST, _SECOND))
    clarity = 1 if sparse else (_rows(world.clarity, i) * _rows(world.clarity, j))[..., None]
    alpha, weights = None if sparse else world.alpha, _rows(world.weights, worker) * clarity
    kernels = log_kernels(_rows(world.places, i), _rows(world.places, j), alpha, weights)
    kernels = kernels + _rows(world.pair_terms, shown.pairs)
    chosen = torch.softmax(_rows(world.ability, worker) * kernels, 1)
    lapse = _rows(world.lapse, worker)
    return (1 - lapse) * chosen + lapse / options


def _rows(values: Tensor, index: Tensor) -> Tensor:
    """Return `values[index]`. On a GPU, the gradient of that is slow where indices repeat."""
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])


def log_likelihood(world: World, shown: Shown, sparse: bool) -> Tensor:
    """Return the log-probability of all answers together."""
    return (probabilities(world, shown, sparse)[:, 0] + FLOOR).log().sum()
