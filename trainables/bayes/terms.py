"""The model's parameter arrays (terms), and the `World` that one value of each defines.

Every term is an array of real numbers with a zero-mean normal prior:

| Term       | Shape          | Meaning                                       | The prior's scale |
|------------|----------------|-----------------------------------------------|-------------------|
| deviation  | (objects, dim) | Coordinates, added to any from the features   | Learnt, by axis   |
| difficulty | (objects,)     | The logarithm of an object's difficulty       | Learnt            |
| map        | (inputs, dim)  | From the features' components to coordinates  | Learnt, by axis   |
| offset     | (1, dim)       | How far below 0 a sparse axis mostly lies     | Broad             |
| ability    | (workers,)     | The logarithm of a worker's ability           | Learnt            |
| weights    | (workers, dim) | The logarithms of a worker's weights          | Learnt            |
| lapse      | (workers,)     | A worker's guessing logit, added to `lapses`  | Learnt            |
| lapses     | (1,)           | The average worker's logit of guessing        | Broad             |
| pair       | (pairs,)       | Similarity that the coordinates miss          | Learnt            |
| closeness  | (1,)           | The log weight of features' own closeness     | Broad             |
| alpha      | (1,)           | The log degrees of freedom of the kernel      | Broad             |

The functions here take NumPy arrays, or torch tensors if `xp=torch`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainables.likelihood import Array, log_kernel

Singles = NDArray[np.float32]
#: Values by the term's name. The terms that a variant does not learn are absent.
Values = Mapping[str, Array]

BY_AXIS = ("deviation", "map")
BROAD = ("offset", "lapses", "closeness", "alpha")
#: The terms that have a column for each axis, a row for each object, and a row for each worker.
WITH_AXES = (*BY_AXIS, "offset", "weights")
OF_OBJECTS = ("deviation", "difficulty")
OF_WORKERS = ("ability", "weights", "lapse")
#: The sharpness of the softplus that gives a sparse coordinate. Its output is about 0.01 at -0.8.
SHARPNESS = 4
#: Added to a probability before taking its logarithm, as float32 would round a far smaller one to
#: 0.
FLOOR = 1e-30


class World(NamedTuple):
    """One value for every quantity in the likelihood. Those not learnt have neutral values."""

    points: Array  # x: (objects, dim)
    weights: Array  # w: (workers, dim), or a single row for all
    ability: Array  # (workers,)
    lapse: Array  # (workers,)
    pair_terms: Array  # b: (pairs,)
    alpha: Array  # (1,): the Student-t kernel's degrees of freedom. A sparse model's is empty.
    clarity: Array  # c: (objects,). A sparse model's is empty.


def points(values: Values, components: Array, xp: Any = np) -> Array:
    """Return the objects' coordinates: a linear map of their features, plus their deviations."""
    found = values["deviation"]
    if "map" in values:
        found = found + components @ values["map"]
    if "offset" in values:
        sharp = SHARPNESS * (found - xp.exp(values["offset"]))
        found = xp.logaddexp(sharp, xp.zeros_like(sharp)) / SHARPNESS
    return found


def pair_terms(values: Values, closeness: Array, xp: Any = np) -> Array:
    """Return what is added to each pair's log kernel."""
    found = values["pair"] if "pair" in values else 0 * closeness
    return found + xp.exp(values["closeness"]) * closeness if "closeness" in values else found


def world(values: Values, points: Array, closeness: Array, xp: Any = np) -> World:
    """Return the `World` for some values. A variant that ignores workers has a single worker."""
    ones = xp.ones_like(points[:1])
    ability = xp.exp(values["ability"]) if "ability" in values else ones[0, :1]
    weights, lapse = ones, 0 * ability
    if "weights" in values:
        weights = xp.exp(values["weights"])
        lapse = 1 / (1 + xp.exp(-values["lapses"] - values["lapse"]))
    alpha = clarity = ones[0, :0]
    if "alpha" in values:
        alpha, clarity = xp.exp(values["alpha"]), xp.exp(-values["difficulty"])
    return World(points, weights, ability, lapse, pair_terms(values, closeness, xp), alpha, clarity)


def log_kernels(first: Array, second: Array, alpha: Array, weights: Array, xp: Any = np) -> Array:
    """Return the log kernels between (..., dim) coordinates. An empty `alpha` means sparse."""
    if not len(alpha):
        return (weights * first * second).sum(-1)
    return log_kernel((weights * (first - second) ** 2).sum(-1), alpha, xp)
