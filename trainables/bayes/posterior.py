"""The variational posterior: an independent normal for each number that the model learns.

A fit maximises the expected log-likelihood less the divergence from the prior (the ELBO). Each
learnt prior variance is at its optimum, the mean of m^2 + s^2 over its group of numbers, so no
penalty needs tuning, and an axis that the answers do not need shrinks to nothing.

That optimum moves slowly, as each number waits for the others. So a group also has a gain, which
scales all of it at once and leaves its divergence as it is (parameter expansion).
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from trainables.bayes.terms import BROAD, BY_AXIS, Values

#: The variance of a broad prior.
BROAD_VARIANCE = 9.0
_TINY = 1e-12


class Normal(NamedTuple):
    """Independent normal distributions. Both tensors have the shape of their term."""

    mean: Tensor
    sd: Tensor


class Draw(NamedTuple):
    """A value for every number, and what it was made of: gain * (mean + sd * noise)."""

    numbers: Tensor
    gain: Tensor
    sd: Tensor
    noise: Tensor


class Posterior:
    """The normals of all terms, end to end in one vector, as a step costs by its operations.

    `parameters` holds the means, then the logarithms of the standard deviations, then the groups'
    log gains.
    """

    def __init__(self, start: Mapping[str, Normal], device: str) -> None:
        self._shapes = {name: tuple(each.mean.shape) for name, each in start.items()}
        self._sizes = [math.prod(each) for each in self._shapes.values()]
        groups, self._names = [], list[str]()
        for name, shape in self._shapes.items():
            count = shape[1] if name in BY_AXIS else 1
            groups.append(len(self._names) + torch.arange(math.prod(shape)) % count)
            self._names += [name] * count
        self._group = torch.cat(groups).to(device)
        self._members = self._group.bincount()
        self._learnt = torch.tensor([name not in BROAD for name in self._names], device=device)
        means, sds = (torch.cat([each[part].ravel() for each in start.values()]) for part in (0, 1))
        self.parameters = torch.cat([means, sds.log(), torch.zeros(len(self._names))]).to(device)
        self._mean, self._log_sd, self._log_gain = self.parameters.split(
            [len(means), len(means), len(self._names)]
        )

    def draw(self, generator: torch.Generator) -> Draw:
        gain, sd = self._gain(), self._log_sd.exp()
        noise = torch.empty_like(sd).normal_(generator=generator)
        return Draw(gain * torch.addcmul(self._mean, sd, noise), gain, sd, noise)

    def terms(self, numbers: Tensor) -> Values:
        """Cut a vector of all numbers into the terms."""
        parts = zip(self._shapes.items(), numbers.split(self._sizes), strict=True)
        return {name: part.view(shape) if shape[1:] else part for (name, shape), part in parts}

    def gradient(self, draw: Draw, slope: Tensor, weight: float) -> Tensor:
        """Return the gradient of a log-likelihood less `weight` times the divergence.

        `slope` is the log-likelihood's gradient at a draw. For one number with the prior variance
        v, the divergence is ((m^2 + s^2) / v - 1 + log v) / 2 - log s. As a learnt v is at its
        optimum, nothing flows through it.
        """
        mean, sd, inner = self._mean, draw.sd, slope * draw.gain
        optimum = self._totals(torch.addcmul(sd * sd, mean, mean)) / self._members + _TINY
        variances = torch.where(self._learnt, optimum, BROAD_VARIANCE)
        pull = (weight / variances).index_select(0, self._group)
        by_mean = inner - pull * mean
        by_log_sd = sd * (inner * draw.noise - pull * sd) + weight
        return torch.cat([by_mean, by_log_sd, self._totals(slope * draw.numbers) * self._learnt])

    def normals(self) -> dict[str, Normal]:
        """Return each term's posterior, on the CPU."""
        means, sds = (
            self.terms((self._gain() * each).cpu()) for each in (self._mean, self._log_sd.exp())
        )
        return {name: Normal(means[name], sds[name]) for name in means}

    def assign(self, name: str, normal: Normal) -> None:
        """Give one term another posterior."""
        gain = self.terms(self._gain())[name]
        mean, sd = (each.to(gain.device) / gain for each in normal)
        self.terms(self._mean)[name].copy_(mean)
        self.terms(self._log_sd)[name].copy_(sd.log())

    def _gain(self) -> Tensor:
        return torch.index_select(self._log_gain.exp(), 0, self._group)

    def _totals(self, numbers: Tensor) -> Tensor:
        """Add up each group, in double precision as one may have millions of members."""
        totals = numbers.new_zeros(len(self._names), dtype=torch.float64)
        return totals.scatter_add_(0, self._group, numbers.double()).float()


def prior_sd(term: Normal, by_axis: bool) -> Tensor:
    """Return the learnt scale of a term's prior, from its posterior."""
    squares = term.mean**2 + term.sd**2
    return (squares.mean(0) if by_axis else squares.mean()).sqrt()


class Adam:
    """Adam's ascent of one vector, at a rate that falls to 0 on a cosine.

    torch.optim would take two seconds to import, and add a fifth to each step of a small study.
    """

    def __init__(self, parameters: Tensor, rate: float, steps: int) -> None:
        self._parameters, self._rate, self._steps, self._taken = parameters, rate, steps, 0
        self._mean, self._square = torch.zeros_like(parameters), torch.zeros_like(parameters)

    def step(self, gradient: Tensor) -> None:
        rate = self._rate * (1 + math.cos(math.pi * self._taken / self._steps)) / 2
        self._taken += 1
        rate *= math.sqrt(1 - 0.99**self._taken) / (1 - 0.9**self._taken)
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient * gradient, 0.01)
        self._parameters.addcdiv_(self._mean, self._square.sqrt().add_(1e-8), value=rate)
