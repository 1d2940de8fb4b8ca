"""Which axes of a posterior its priors have switched off, and which are in use."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trainables.bayes import terms
from trainables.bayes.posterior import Normal
from trainables.bayes.terms import Singles
from trainables.data.answers import Mask
from trainables.stats.geometry import LEAST_OF_WIDEST

#: An axis's signal is the variance of the objects' coordinates on it, and its noise their posterior
#: variance. It is switched off below this share of its noise, or of all axes' signal.
LEAST_OF_NOISE, LEAST_OF_ALL = 0.05, 1e-4
#: Of the others, one is in use if it is wide enough, or if its signal is so many times its noise.
CLEAR = 4


class Axes(NamedTuple):
    """The mean coordinates, and of each axis its signal and whether it is left and in use."""

    places: Singles
    signal: Singles
    is_left: Mask
    is_used: Mask


def axes_of(normals: Mapping[str, Normal], features: Singles) -> Axes:
    means, own = {name: each.mean for name, each in normals.items()}, normals["deviation"]
    variance = own.sd**2 + (features**2 @ normals["map"].sd ** 2 if "map" in normals else 0)
    places, below, above = (
        terms.places(means | {"deviation": own.mean + side * np.sqrt(variance)}, features)
        for side in (0, -1, 1)
    )
    signal, noise = places.var(axis=0, ddof=1), np.square((above - below) / 2).mean(axis=0)
    left = (signal > LEAST_OF_NOISE * noise) & (signal > LEAST_OF_ALL * signal.sum())
    used = left & ((signal > LEAST_OF_WIDEST * signal.max()) | (signal > CLEAR * noise))
    return Axes(places, signal, left, used)
