"""The variational posterior: an independent normal for each parameter of the model.

A fit maximises the ELBO, which is the expected log-likelihood minus the KL divergence from the
prior. Parameters that share a prior variance form a group. Each learnt prior variance is set to its
optimum, the mean of m^2 + s^2 over its group. No penalty therefore needs tuning, and an axis that
the answers do not need shrinks to zero.

The optimal variance changes slowly, because each parameter is held back by the others in its group.
Each group therefore also has a gain, which scales all of its parameters at once and leaves its
divergence unchanged (parameter expansion).
"""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trainables.bayes.terms import BROAD, BY_AXIS, WITH_AXES, Singles
from trainables.data.answers import Mask
from trainables.likelihood import Array

#: The variance of a broad prior.
BROAD_VARIANCE = 9.0
TINY = 1e-12


class Normal(NamedTuple):
    """Independent normal distributions. Both arrays have the shape of their term."""

    mean: Singles
    sd: Singles


class Posterior:
    """The normals of all terms, concatenated so that a step needs few array operations.

    The first row of `state` holds the means, then the logarithms of the standard deviations, then
    the groups' log gains. The other two rows are Adam's running means of the gradient and of its
    square. `group` holds each parameter's group. For each group, `members` holds its size, and
    `learnt` whether its prior variance is learnt.
    """

    def __init__(self, start: Mapping[str, Normal]) -> None:
        self._lay_out({name: each.mean.shape for name, each in start.items()})
        means, sds = (np.concatenate(part, axis=None) for part in zip(*start.values(), strict=True))
        self.state = np.zeros((3, 2 * len(means) + len(self.members)), np.float32)
        self._mean[:], self._log_sd[:] = means, np.log(sds)

    def terms(self, numbers: Array) -> dict[str, Array]:
        """Split a vector of all parameters into one view for each term."""
        parts = zip(self._shapes.items(), itertools.pairwise(self._bounds), strict=True)
        return {name: numbers[start:stop].reshape(shape) for (name, shape), (start, stop) in parts}

    def normals(self) -> dict[str, Normal]:
        gain = self._gain()
        means, sds = self.terms(gain * self._mean), self.terms(gain * np.exp(self._log_sd))
        return {name: Normal(means[name], sds[name]) for name in means}

    def assign(self, name: str, normal: Normal) -> None:
        """Replace the posterior of one term."""
        gain = self.terms(self._gain())[name]
        self.terms(self._mean)[name][:] = normal.mean / gain
        self.terms(self._log_sd)[name][:] = np.log(normal.sd / gain)

    def keep_axes(self, kept: Mask) -> None:
        stays, shapes = np.ones(len(self.group), bool), dict(self._shapes)
        for name, part in self.terms(stays).items():
            if name in WITH_AXES:
                part[:], shapes[name] = kept, (len(part), int(kept.sum()))
        group_stays = np.bincount(self.group[stays], minlength=len(self.members)) > 0
        self.state = self.state.compress(np.concatenate([stays, stays, group_stays]), axis=1)
        self._lay_out(shapes)

    def _lay_out(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self._shapes = shapes
        self._bounds = [0, *itertools.accumulate(map(math.prod, shapes.values()))]
        groups, names = [], list[str]()
        for name, shape in shapes.items():
            count = shape[1] if name in BY_AXIS else 1
            groups.append(len(names) + np.arange(math.prod(shape)) % count)
            names += [name] * count
        self.group = np.concatenate(groups)
        self.members = np.bincount(self.group)
        self.learnt = np.array([name not in BROAD for name in names])

    @property
    def _mean(self) -> Singles:
        return self.state[0, : len(self.group)]

    @property
    def _log_sd(self) -> Singles:
        return self.state[0, len(self.group) : 2 * len(self.group)]

    def _gain(self) -> Singles:
        return np.exp(self.state[0, 2 * len(self.group) :]).take(self.group)


def prior_sd(term: Normal, by_axis: bool) -> Singles:
    """Return the learnt scale of a term's prior, from its posterior."""
    squares = (term.mean**2 + term.sd**2).mean(axis=0 if by_axis else None, dtype=float)
    return np.array(np.sqrt(squares), np.float32)
