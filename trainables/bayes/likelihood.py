"""The probability of each answer, given one value for every parameter of the model.

For worker l, the similarity of the pair (i, j) is given by the log kernel:

    distance:  -(alpha + 1) / 2 * log(1 + c_i c_j sum_d w_ld (x_id - x_jd)^2 / alpha) + b_ij
    sparse:    sum_d w_ld x_id x_jd + b_ij

An object's clarity c_i is the inverse of its difficulty. With probability `lapse_l` the worker
guesses. Otherwise they choose a pair with a probability proportional to
exp(ability_l * log kernel).
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from trainables.bayes.terms import FLOOR, World, log_kernels
from trainables.data.answers import PAIRS, Indices

_FIRST, _SECOND = map(list, zip(*PAIRS["odd_one_out"], strict=True))


class Shown(NamedTuple):
    """Some answers, as 32-bit indices into a `World`. The first pair of each is the chosen one."""

    triplets: Tensor  # (answers, 3)
    worker: Tensor  # (answers,)
    pairs: Tensor  # (answers, 2 or 3)

    @classmethod
    def of(cls, triplets: Indices, worker: Indices, pairs: Indices, device: str = "cpu") -> Self:
        arrays = (np.ascontiguousarray(each, np.int32) for each in (triplets, worker, pairs))
        return cls(*(torch.tensor(each, device=device) for each in arrays))


def probabilities(world: World, shown: Shown) -> Tensor:
    """Return the probability of each pair of each answer, with the shape of `shown.pairs`."""
    options, worker = shown.pairs.shape[1], shown.worker[:, None]
    i, j = (shown.triplets[:, ends[:options]] for ends in (_FIRST, _SECOND))
    weights = _rows(world.weights, worker) if len(world.weights) > 1 else world.weights
    if len(world.clarity):
        weights = weights * (_rows(world.clarity, i) * _rows(world.clarity, j))[..., None]
    first, second = _rows(world.points, i), _rows(world.points, j)
    kernels = log_kernels(first, second, world.alpha, weights, torch)
    kernels = kernels + _rows(world.pair_terms, shown.pairs)
    chosen = torch.softmax(_rows(world.ability, worker) * kernels, 1)
    lapse = _rows(world.lapse, worker)
    return (1 - lapse) * chosen + lapse / options


def _rows(values: Tensor, index: Tensor) -> Tensor:
    """Return `values[index]`, avoiding plain indexing, whose gradient is slow on a GPU.

    The slowness arises where indices repeat.
    """
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])


def log_likelihood(world: World, shown: Shown) -> Tensor:
    """Return the log-probability of all answers together."""
    return (probabilities(world, shown)[:, 0] + FLOOR).log().sum()
