"""The compiled twin of `likelihood`, for CPUs. tests/trainables/bayes holds the two equal.

The pass is four short loops over the answers, which run much faster than one long one. Nothing here
checks a bound.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.bayes.likelihood import FLOOR, Shown, World
from trainables.compiling import entry

Array = Any  # Of NumPy: a `World` or a `Shown` arrives as a tuple of them.
_0, _1, _2 = np.float32(0), np.float32(1), np.float32(2)
_FLOOR = np.float32(FLOOR)
#: The work has a column for each answer. Its rows come in threes, one for each pair: the measures,
#: the logarithms in the kernel, the log kernels, and the shares that become probabilities.
_LOGS, _KERNELS, _SHARES, _ROWS = 3, 6, 9, 12
_compiled = entry([Path(__file__), Path(__file__).with_name("likelihood.py")], reorders=True)


def probabilities(world: World, shown: Shown, sparse: bool) -> Tensor:
    """Return what `likelihood.probabilities` does, without a gradient."""
    work = _run(world, shown, sparse, False)[0]
    return torch.from_numpy(work[_SHARES : _SHARES + shown.pairs.shape[1]].T)


def log_likelihood(world: World, shown: Shown, sparse: bool) -> Tensor:
    """Return what `likelihood.log_likelihood` does. The same pass finds its gradient."""
    total: Tensor = _LogLikelihood.apply(shown, sparse, *world)
    return total


class _LogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, shown: Shown, sparse: bool, *world: Tensor) -> Tensor:
        work, context.slopes = _run(world, shown, sparse, True)
        return torch.from_numpy(np.asarray(np.log(work[_SHARES] + _FLOOR).sum()))

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        factor = outer[0].item()
        return None, None, *(torch.from_numpy(factor * each) for each in context.slopes)


def _run(world: Sequence[Tensor], shown: Shown, sparse: bool, back: bool) -> tuple[Array, Array]:
    """Return the work with every answer's probabilities, and with `back` the gradient.

    NumPy takes the logarithms and exponentials between the loops, eight at a time.
    """
    values = tuple(each.contiguous().numpy(force=True) for each in world)
    indices = tuple(each.contiguous().numpy().view(np.uint32) for each in shown)
    slopes = tuple(np.zeros(each.shape, np.float32) for each in values) if back else values
    options, work = shown.pairs.shape[1], np.empty((_ROWS, len(shown.worker)), np.float32)
    logs, shares = work[_LOGS + 1 : _LOGS + options], work[_SHARES : _SHARES + options]
    _measure(values, indices, sparse, work)
    if not sparse:
        np.log((values[5] + work[1:options]) / (values[5] + work[0]), out=logs)
    _logits(values, indices, sparse, work)
    np.exp(shares, out=shares)
    _choose(values, indices, sparse, work, slopes, back)
    if back:
        _spread(values, indices, sparse, work, slopes)
    return work, slopes


@_compiled
def _measure(world: Array, shown: Array, sparse: bool, work: Array) -> None:
    """Write each pair's weighted squared distance, or its weighted product."""
    x, w, clarity, triplets, workers = world[0], world[1], world[6], shown[0], shown[1]
    for n in range(len(workers)):
        i, j, k, worker = triplets[n, 0], triplets[n, 1], triplets[n, 2], workers[n]
        ij = ik = jk = _0
        if sparse:
            for d in range(x.shape[1]):
                ij += w[worker, d] * x[i, d] * x[j, d]
                ik += w[worker, d] * x[i, d] * x[k, d]
                jk += w[worker, d] * x[j, d] * x[k, d]
        else:
            for d in range(x.shape[1]):
                a, b, c = x[i, d] - x[j, d], x[i, d] - x[k, d], x[j, d] - x[k, d]
                ij += w[worker, d] * a * a
                ik += w[worker, d] * b * b
                jk += w[worker, d] * c * c
            ij *= clarity[i] * clarity[j]
            ik *= clarity[i] * clarity[k]
            jk *= clarity[j] * clarity[k]
        work[0, n], work[1, n], work[2, n] = ij, ik, jk


@_compiled
def _logits(world: Array, shown: Array, sparse: bool, work: Array) -> None:
    """Write each pair's log kernel less the first pair's, and its logit less the largest."""
    abilities, terms, power = world[2], world[4], (world[5][0] + _1) / _2
    workers, pairs = shown[1], shown[2]
    three = pairs.shape[1] == 3
    for n in range(len(workers)):
        k1 = work[1, n] - work[0, n] if sparse else -power * work[_LOGS + 1, n]
        k1, k2 = k1 + terms[pairs[n, 1]] - terms[pairs[n, 0]], _0
        if three:
            k2 = work[2, n] - work[0, n] if sparse else -power * work[_LOGS + 2, n]
            k2 += terms[pairs[n, 2]] - terms[pairs[n, 0]]
        ability, top = abilities[workers[n]], max(_0, k1, k2)
        work[_KERNELS + 1, n], work[_KERNELS + 2, n] = k1, k2
        work[_SHARES, n] = -ability * top
        work[_SHARES + 1, n] = ability * (k1 - top)
        work[_SHARES + 2, n] = ability * (k2 - top) if three else _0


@_compiled
def _choose(
    world: Array, shown: Array, sparse: bool, work: Array, slopes: Array, back: bool
) -> None:
    """Turn the shares into probabilities. With `back`, add the gradient to `slopes`."""
    _, _, abilities, lapses, _, alphas, clarity = world
    _, _, by_ability, by_lapse, by_term, by_alpha, by_clarity = slopes
    triplets, workers, pairs = shown
    three, guess, alpha = pairs.shape[1] == 3, _1 / np.float32(pairs.shape[1]), alphas[0]
    power, through_alpha = (alpha + _1) / _2, 0.0
    for n in range(len(workers)):
        worker = workers[n]
        e0, e1, e2 = work[_SHARES, n], work[_SHARES + 1, n], work[_SHARES + 2, n]
        lapse, scale = lapses[worker], _1 / (e0 + e1 + e2)
        p0, p1, p2 = e0 * scale, e1 * scale, e2 * scale
        work[_SHARES, n] = first = (_1 - lapse) * p0 + lapse * guess
        if not back:
            work[_SHARES + 1, n] = (_1 - lapse) * p1 + lapse * guess
            work[_SHARES + 2, n] = (_1 - lapse) * p2 + lapse * guess
            continue
        inverse = _1 / (first + _FLOOR)
        meant = (_1 - lapse) * p0 * inverse  # The probability that the answer was no guess.
        by_lapse[worker] += (guess - p0) * inverse
        by_ability[worker] -= meant * (p1 * work[_KERNELS + 1, n] + p2 * work[_KERNELS + 2, n])
        ik, jk = -meant * abilities[worker] * p1, -meant * abilities[worker] * p2
        ij = -ik - jk  # These are the slopes in the three log kernels.
        by_term[pairs[n, 0]] += ij
        by_term[pairs[n, 1]] += ik
        if three:
            by_term[pairs[n, 2]] += jk
        if not sparse:
            logs = ik * work[_LOGS + 1, n] + (jk * work[_LOGS + 2, n] if three else _0)
            ij, ik = -power * ij / (alpha + work[0, n]), -power * ik / (alpha + work[1, n])
            jk = -power * jk / (alpha + work[2, n])
            through_alpha += ij + ik + jk - logs / _2
            i, j, k = triplets[n, 0], triplets[n, 1], triplets[n, 2]
            by_clarity[i] += (ij * work[0, n] + ik * work[1, n]) / clarity[i]
            by_clarity[j] += (ij * work[0, n] + jk * work[2, n]) / clarity[j]
            by_clarity[k] += (ik * work[1, n] + jk * work[2, n]) / clarity[k]
            ij *= clarity[i] * clarity[j]
            ik *= clarity[i] * clarity[k]
            jk *= clarity[j] * clarity[k]
        work[0, n], work[1, n], work[2, n] = ij, ik, jk  # And these are those in the measures.
    if back:
        by_alpha[0] += through_alpha


@_compiled
def _spread(world: Array, shown: Array, sparse: bool, work: Array, slopes: Array) -> None:
    """Pass the slope in each measure on to the places and the weights."""
    x, w, triplets, workers = world[0], world[1], shown[0], shown[1]
    by_x, by_w = slopes[0], slopes[1]
    for n in range(len(workers)):
        i, j, k, worker = triplets[n, 0], triplets[n, 1], triplets[n, 2], workers[n]
        ij, ik, jk = work[0, n], work[1, n], work[2, n]
        if sparse:
            for d in range(x.shape[1]):
                a, b, c, weight = x[i, d], x[j, d], x[k, d], w[worker, d]
                by_x[i, d] += weight * (ij * b + ik * c)
                by_x[j, d] += weight * (ij * a + jk * c)
                by_x[k, d] += weight * (ik * a + jk * b)
                by_w[worker, d] += ij * a * b + ik * a * c + jk * b * c
        else:
            for d in range(x.shape[1]):
                a, b, c = x[i, d] - x[j, d], x[i, d] - x[k, d], x[j, d] - x[k, d]
                twice = _2 * w[worker, d]
                by_x[i, d] += twice * (ij * a + ik * b)
                by_x[j, d] += twice * (jk * c - ij * a)
                by_x[k, d] -= twice * (ik * b + jk * c)
                by_w[worker, d] += ij * a * a + ik * b * b + jk * c * c
