"""Deciding which axes the learnt priors have switched off, and which axes are in use."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trainables.bayes import terms
from trainables.bayes.posterior import Normal
from trainables.bayes.terms import Singles
from trainables.data.answers import Mask
from trainables.stats.geometry import LEAST_OF_WIDEST

#: An axis's signal is the variance of the objects' coordinates on it, and its noise is their
#: posterior variance. An axis is switched off if its signal is below `LEAST_OF_NOISE` times its
#: noise, or below `LEAST_OF_ALL` times the total signal of all axes.
LEAST_OF_NOISE, LEAST_OF_ALL = 0.05, 1e-4
#: A remaining axis is in use if its signal exceeds `LEAST_OF_WIDEST` times the largest signal, or
#: this multiple of its own noise.
CLEAR = 4


class Axes(NamedTuple):
    """The mean coordinates, each axis's signal, and which axes remain and which are in use."""

    points: Singles
    signal: Singles
    is_left: Mask
    is_used: Mask


def axes_of(normals: Mapping[str, Normal], features: Singles) -> Axes:
    means, own = {name: each.mean for name, each in normals.items()}, normals["deviation"]
    variance = own.sd**2 + (features**2 @ normals["map"].sd ** 2 if "map" in normals else 0)
    points, below, above = (
        terms.points(means | {"deviation": own.mean + side * np.sqrt(variance)}, features)
        for side in (0, -1, 1)
    )
    signal, noise = points.var(axis=0, ddof=1), np.square((above - below) / 2).mean(axis=0)
    left = (signal > LEAST_OF_NOISE * noise) & (signal > LEAST_OF_ALL * signal.sum())
    used = left & ((signal > LEAST_OF_WIDEST * signal.max()) | (signal > CLEAR * noise))
    return Axes(points, signal, left, used)
