"""The variational posterior: an independent normal for each number that the model learns.

A fit maximises the expected log-likelihood less the divergence from the prior (the ELBO). Each
learnt prior variance is at its optimum, the mean of m^2 + s^2 over its group of numbers, so no
penalty needs tuning, and an axis that the answers do not need shrinks to nothing.

That optimum moves slowly, as each number waits for the others. So a group also has a gain, which
scales all of it at once and leaves its divergence as it is (parameter expansion).
"""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainables.bayes.terms import BROAD, BY_AXIS, WITH_AXES

#: The variance of a broad prior.
BROAD_VARIANCE = 9.0
TINY = 1e-12
#: Adam's two rates of decay, and what it adds to its divisor.
MOMENTUM, MEMORY, EPSILON = 0.9, 0.99, 1e-8

Vector = TypeVar("Vector", Tensor, NDArray[np.float32])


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
    log gains. `group` has each number's group. Of each group, `members` has the size, and `learnt`
    says whether its prior is learnt.
    """

    def __init__(self, start: Mapping[str, Normal], device: str) -> None:
        self._lay_out({name: tuple(each.mean.shape) for name, each in start.items()}, device)
        means, sds = (torch.cat([each[part].ravel() for each in start.values()]) for part in (0, 1))
        self.parameters = torch.cat([means, sds.log(), torch.zeros(len(self.members))]).to(device)

    def _lay_out(self, shapes: dict[str, tuple[int, ...]], device: str | torch.device) -> None:
        self._shapes = shapes
        self._bounds = [0, *itertools.accumulate(map(math.prod, shapes.values()))]
        groups, names = [], list[str]()
        for name, shape in shapes.items():
            count = shape[1] if name in BY_AXIS else 1
            groups.append(len(names) + torch.arange(math.prod(shape)) % count)
            names += [name] * count
        self.group = torch.cat(groups).to(device)
        self.members = self.group.bincount()
        self.learnt = torch.tensor([name not in BROAD for name in names], device=device)

    def keep_axes(self, kept: Tensor) -> Tensor:
        """Remove the axes that are not `kept`, and return a mask of the parameters that stay."""
        stays, shapes = torch.ones(len(self.group), dtype=torch.bool), dict(self._shapes)
        for name, part in self.terms(stays).items():
            if name in WITH_AXES:
                part[:], shapes[name] = kept, (len(part), int(kept.sum()))
        group_stays = self.group.cpu()[stays].bincount(minlength=len(self.members)) > 0
        mask = torch.cat([stays, stays, group_stays]).to(self.parameters.device)
        self.parameters = self.parameters[mask]
        self._lay_out(shapes, mask.device)
        return mask

    @property
    def _mean(self) -> Tensor:
        return self.parameters[: len(self.group)]

    @property
    def _log_sd(self) -> Tensor:
        return self.parameters[len(self.group) : 2 * len(self.group)]

    def draw(self, noise: Tensor) -> Draw:
        gain, sd = self._gain(), self._log_sd.exp()
        return Draw(gain * torch.addcmul(self._mean, sd, noise), gain, sd, noise)

    def terms(self, numbers: Vector) -> dict[str, Vector]:
        """Cut a vector of all numbers into views of the terms."""
        parts = zip(self._shapes.items(), itertools.pairwise(self._bounds), strict=True)
        return {name: numbers[start:stop].reshape(shape) for (name, shape), (start, stop) in parts}

    def gradient(self, draw: Draw, slope: Tensor, weight: float) -> Tensor:
        """Return the gradient of a log-likelihood less `weight` times the divergence.

        `slope` is the log-likelihood's gradient at a draw. For one number with the prior variance
        v, the divergence is ((m^2 + s^2) / v - 1 + log v) / 2 - log s. As a learnt v is at its
        optimum, nothing flows through it.
        """
        mean, sd, inner = self._mean, draw.sd, slope * draw.gain
        optimum = self._totals(torch.addcmul(sd * sd, mean, mean)) / self.members + TINY
        variances = torch.where(self.learnt, optimum, BROAD_VARIANCE)
        pull = (weight / variances).index_select(0, self.group)
        by_mean = inner - pull * mean
        by_log_sd = sd * (inner * draw.noise - pull * sd) + weight
        return torch.cat([by_mean, by_log_sd, self._totals(slope * draw.numbers) * self.learnt])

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
        return self.parameters[2 * len(self.group) :].exp().index_select(0, self.group)

    def _totals(self, numbers: Tensor) -> Tensor:
        """Add up each group, in double precision as one may have millions of members."""
        totals = numbers.new_zeros(len(self.members), dtype=torch.float64)
        return totals.scatter_add_(0, self.group, numbers.double()).float()


def prior_sd(term: Normal, by_axis: bool) -> Tensor:
    """Return the learnt scale of a term's prior, from its posterior."""
    squares = term.mean**2 + term.sd**2
    return (squares.mean(0) if by_axis else squares.mean()).sqrt()


class Adam:
    """Adam's ascent of one vector, at a rate that falls to 0 on a cosine.

    torch.optim would take two seconds to import, and add a fifth to each step of a small study.
    """

    def __init__(self, parameters: Tensor, rate: float, steps: int) -> None:
        self._rate, self._steps, self.taken = rate, steps, 0
        self.mean, self.square = torch.zeros_like(parameters), torch.zeros_like(parameters)

    def next_rate(self) -> float:
        """Count a step, and return its rate with the correction of both means' bias."""
        rate = self._rate * (1 + math.cos(math.pi * self.taken / self._steps)) / 2
        self.taken += 1
        return rate * math.sqrt(1 - MEMORY**self.taken) / (1 - MOMENTUM**self.taken)

    def keep(self, mask: Tensor) -> None:
        """Go on with only some of the parameters."""
        self.mean, self.square = self.mean[mask], self.square[mask]

    def step(self, parameters: Tensor, gradient: Tensor) -> None:
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.square.lerp_(gradient * gradient, 1 - MEMORY)
        parameters.addcdiv_(self.mean, self.square.sqrt().add_(EPSILON), value=self.next_rate())
