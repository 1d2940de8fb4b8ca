"""The compiled backend for gradient steps on the ELBO, which mirrors `autograd` on a CPU.

On a small study, nearly all of the torch implementation's time is the overhead of its hundred or so
operations.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainables.bayes import fused, terms
from trainables.bayes.posterior import BROAD_VARIANCE, TINY, Posterior
from trainables.bayes.steps.schedule import EPSILON, MEMORY, MOMENTUM, Inputs, Step
from trainables.bayes.terms import FLOOR, Singles, World
from trainables.compiling.functions import entry, inlined
from trainables.data.answers import Floats, Indices


class CompiledSteps:
    """A `schedule.Steps` with analytic gradients."""

    def __init__(self, inputs: Inputs, has_weights: bool) -> None:
        self._batches = [fused.Index.of(b.pairs, b.worker, has_weights) for b in inputs.batches]
        self._components, self._closeness = inputs.components, inputs.closeness
        self._noise, self._scale = inputs.noise, inputs.likelihood_weight * len(inputs.batches)

    def take(self, posterior: Posterior, steps: Iterable[Step]) -> None:
        (parameters, mean, square), count = posterior.state, len(posterior.group)
        groups = posterior.group.view(np.uint64), posterior.members, posterior.learnt
        numbers, gain, slope = np.empty((3, count), np.float32)
        values, totals = posterior.terms(numbers), np.empty((2, len(posterior.members)))
        for batch, start, weight, rate in steps:
            # The scales are the standard deviations, and then the groups' gains.
            noise, scales = self._noise[start : start + count], np.exp(parameters[count:])
            _draw(parameters, scales, noise, groups[0], gain, numbers)
            by_term = self.gradient(values, self._batches[batch])
            np.concatenate([by_term[name] for name in values], axis=None, out=slope)
            estimate = noise, gain, scales, slope, self._scale, weight
            _ascend(parameters, *estimate, *groups, totals, mean, square, rate)

    def log_likelihood(self, values: Mapping[str, Singles]) -> float:
        chosen = (fused.probabilities(self._world(values), each)[:, 0] for each in self._batches)
        return sum(float(np.log(each + FLOOR).sum(dtype=float)) for each in chosen)

    def gradient(self, values: terms.Values, batch: fused.Index) -> terms.Values:
        """Return the gradient of a batch's log-likelihood with respect to each term.

        The result may also have entries for terms that the variant lacks.
        """
        by = fused.gradient(world := self._world(values), batch)
        found = {"deviation": by.points, "difficulty": -by.clarity, "alpha": by.alpha}
        found |= {"ability": by.ability, "pair": by.pair_terms}
        if "offset" in values:
            found["deviation"] = by.points * -np.expm1(-terms.SHARPNESS * world.points)
            found["offset"] = -np.exp(values["offset"]) * found["deviation"].sum(axis=0)
        if "map" in values:
            found["map"] = self._components.T @ found["deviation"]
            found["closeness"] = np.exp(values["closeness"]) * (by.pair_terms @ self._closeness)
        if "weights" in values:
            found["weights"] = by.weights * world.weights
            found["lapse"] = by.lapse * world.lapse * (1 - world.lapse)
            found["lapses"] = found["lapse"].sum(keepdims=True)
        return found

    def _world(self, values: terms.Values) -> World:
        return terms.world(values, terms.points(values, self._components), self._closeness)


_HERE = Path(__file__)
_compiled = entry(
    [_HERE, _HERE.with_name("schedule.py"), _HERE.parents[1] / "posterior.py"], reorders=True
)


@_compiled
def _draw(
    parameters: Singles,
    scales: Singles,
    noise: Singles,
    group: NDArray[np.uint64],
    gain: Singles,
    numbers: Singles,
) -> None:
    for n in range(len(noise)):
        gain[n] = scales[np.uint64(len(noise)) + group[n]]
    for n in range(len(noise)):
        numbers[n] = gain[n] * (parameters[n] + scales[n] * noise[n])


@_compiled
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
    """Compute `elbo_gradient` and take an Adam step. Overwrites `slope`, `gain` and `totals`."""
    count, single = len(noise), np.float32
    squares, by_gain = totals[0], totals[1]
    for n in range(len(members)):
        squares[n] = by_gain[n] = 0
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
    at = np.uint64(n)  # Unsigned, so that numba does not test for a negative index.
    mean[at] += np.float32(1 - MOMENTUM) * (gradient - mean[at])
    square[at] += np.float32(1 - MEMORY) * (gradient * gradient - square[at])
    parameters[at] += rate * mean[at] / (np.sqrt(square[at]) + np.float32(EPSILON))
