"""One step up the ELBO, in two backends: the definition in torch, and compiled code for CPUs.

Given the same noise, the two take the same step. On a small study the definition's time is nearly
all the overhead of its hundred operations, so the compiled backend replaces all of them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.bayes import fused, likelihood, terms
from trainables.bayes.likelihood import FLOOR, Shown
from trainables.bayes.posterior import (
    BROAD_VARIANCE,
    EPSILON,
    MEMORY,
    MOMENTUM,
    TINY,
    Adam,
    Posterior,
)
from trainables.compiling.functions import entry, inlined
from trainables.compiling.lanes import Singles
from trainables.data.answers import Floats, Indices
from trainables.data.pairs import Pairs


class Batch(NamedTuple):
    """Some answers. `pairs.ends` holds the pairs of all batches."""

    triplets: Indices
    worker: Indices
    pairs: Pairs


class TorchSteps:
    """Steps by autograd, on any device. An answer has the `likelihood_weight`."""

    def __init__(
        self,
        batches: Sequence[Batch],
        features: Tensor,
        closeness: Tensor,
        likelihood_weight: float,
        device: str,
    ) -> None:
        self._batches = [
            Shown.of(batch.triplets, batch.worker, batch.pairs.of_answer.T, device)
            for batch in batches
        ]
        self._features, self._closeness = features.to(device), closeness.to(device)
        self._scale = likelihood_weight * len(batches)

    def take(self, posterior: Posterior, adam: Adam, noise: Tensor, weight: float) -> None:
        """Move the posterior by one draw and the next batch, with `weight` on the divergence."""
        draw, batch = posterior.draw(noise), self._batches[adam.taken % len(self._batches)]
        with torch.enable_grad():
            values = posterior.terms(numbers := draw.numbers.detach().requires_grad_())
            total = self._log_likelihood(values, batch)
        slope = torch.autograd.grad(total, numbers)[0] * self._scale
        adam.step(posterior.parameters, posterior.gradient(draw, slope, weight))

    def log_likelihood(self, values: terms.Values) -> float:
        """Return the log-likelihood of all answers, at values that are on the CPU."""
        values = {name: each.to(self._closeness.device) for name, each in values.items()}
        return sum(float(self._log_likelihood(values, batch)) for batch in self._batches)

    def _log_likelihood(self, values: terms.Values, batch: Shown) -> Tensor:
        world = terms.world(values, terms.places(values, self._features), self._closeness)
        return likelihood.log_likelihood(world, batch, sparse="offset" in values)


class CompiledSteps:
    """The methods of `TorchSteps`, on a CPU."""

    def __init__(
        self,
        batches: Sequence[Batch],
        features: Tensor,
        closeness: Tensor,
        likelihood_weight: float,
        has_weights: bool,
    ) -> None:
        self._batches = [fused.Index.of(each.pairs, each.worker, has_weights) for each in batches]
        self._features, self._closeness = features.numpy(), closeness.numpy()
        self._scale = likelihood_weight * len(batches)

    @np.errstate(all="ignore")  # A fit that diverges is found at its end.
    def take(self, posterior: Posterior, adam: Adam, noise: Tensor, weight: float) -> None:
        parameters, group, count = posterior.parameters.numpy(), posterior.group.numpy(), len(noise)
        scales = np.exp(parameters[count:])  # The standard deviations, and then the gains.
        draw = noise.numpy(), scales[count:].take(group), scales[:count]
        numbers = draw[1] * (parameters[:count] + draw[2] * draw[0])
        values = posterior.terms(numbers)
        by_term = self._gradient(values, self._batches[adam.taken % len(self._batches)])
        slope = np.concatenate([by_term[name] for name in values], axis=None)
        groups = group.view(np.uint64), posterior.members.numpy(), posterior.learnt.numpy()
        moments = adam.mean.numpy(), adam.square.numpy(), adam.next_rate()
        totals = np.zeros((2, len(scales) - count))
        _ascend(parameters, *draw, slope, self._scale, weight, *groups, totals, *moments)

    def log_likelihood(self, values: terms.Values) -> float:
        arrays = {name: each.numpy() for name, each in values.items()}
        arguments = arrays, self._places(arrays)[0], self._closeness
        chosen = (fused.probabilities(*arguments, batch)[:, 0] for batch in self._batches)
        return sum(float(np.log(each + FLOOR).sum(dtype=float)) for each in chosen)

    def _places(self, values: fused.Arrays) -> tuple[Singles, Singles | float]:
        """Return `terms.places`, and their derivatives by the deviations."""
        found = values["deviation"]
        if "map" in values:
            found = found + self._features @ values["map"]
        if "offset" not in values:
            return found, 1.0
        sharp = terms.SHARPNESS * (found - np.exp(values["offset"]))
        soft = np.maximum(sharp, 0) + np.log1p(np.exp(-np.abs(sharp)))
        return soft / terms.SHARPNESS, np.exp(sharp - soft)

    def _gradient(self, values: fused.Arrays, batch: fused.Index) -> fused.Arrays:
        places, derivatives = self._places(values)
        found = fused.gradient(values, places, self._closeness, batch)
        found["deviation"] = by_deviation = found["places"] * derivatives
        if "map" in values:
            found["map"] = self._features.T @ by_deviation
        if "offset" in values:
            found["offset"] = -np.exp(values["offset"]) * by_deviation.sum(axis=0)
        return found


@entry([Path(__file__), Path(__file__).with_name("posterior.py")], reorders=True)
def _ascend(
    parameters: Singles,
    noise: Singles,
    gain: Singles,
    sd: Singles,
    slope: Singles,
    scale: float,
    weight: float,
    group: NDArray[np.uint64],
    members: Indices,
    learnt: NDArray[np.bool_],
    totals: Floats,
    mean: Singles,
    square: Singles,
    rate: float,
) -> None:
    """Do `Posterior.gradient` and `Adam.step`. `slope`, `gain` and `totals` are overwritten."""
    count, single = len(noise), np.float32
    squares, by_gain = totals[0], totals[1]
    for n in range(count):
        slope[n] *= single(scale) * gain[n]
    for n in range(count):
        squares[group[n]] += parameters[n] * parameters[n] + sd[n] * sd[n]
        by_gain[group[n]] += slope[n] * (parameters[n] + sd[n] * noise[n])
    for n in range(len(members)):
        squares[n] = weight / (squares[n] / members[n] + TINY if learnt[n] else BROAD_VARIANCE)
        _adam(parameters, mean, square, 2 * count + n, single(by_gain[n] * learnt[n]), single(rate))
    pull = gain
    for n in range(count):
        pull[n] = squares[group[n]]
    for n in range(count):
        _adam(parameters, mean, square, n, slope[n] - pull[n] * parameters[n], single(rate))
    for n in range(count):
        by_log_sd = sd[n] * (slope[n] * noise[n] - pull[n] * sd[n]) + single(weight)
        _adam(parameters, mean, square, count + n, by_log_sd, single(rate))


@inlined
def _adam(
    parameters: Singles, mean: Singles, square: Singles, n: int, gradient: Any, rate: Any
) -> None:
    at = np.uint64(n)  # A signed index would be tested for wrapping around.
    mean[at] += np.float32(1 - MOMENTUM) * (gradient - mean[at])
    square[at] += np.float32(1 - MEMORY) * (gradient * gradient - square[at])
    parameters[at] += rate * mean[at] / (np.sqrt(square[at]) + np.float32(EPSILON))
