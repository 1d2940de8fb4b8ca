"""The distinct pairs of objects in some answers, so that each pair is computed only once."""

from typing import NamedTuple

import numpy as np

from trainables.data.answers import PAIRS, Indices, Query


class Pairs(NamedTuple):
    ends: Indices  # (pairs, 2), sorted: the two points of each distinct pair
    of_answer: Indices  # (2 or 3, answers): the pairs of each answer, the chosen one first


def pairs_of(triplets: Indices, query: Query, points: int) -> Pairs:
    """Return the distinct pairs offered by (answers, 3) triplets of indices below `points`."""
    keys = np.empty((len(PAIRS[query]), len(triplets)), np.int64)
    for row, (i, j) in zip(keys, PAIRS[query], strict=True):
        one, other = triplets[:, i], triplets[:, j]
        row[:] = np.minimum(one, other) * points + np.maximum(one, other)
    found, of_answer = distinct(keys, points**2)
    return Pairs(np.column_stack(np.divmod(found, points)), of_answer)


def distinct(keys: Indices, limit: int) -> tuple[Indices, Indices]:
    """Like `np.unique(keys, return_inverse=True)`, but faster for keys in `range(limit)`."""
    if limit > 8 * keys.size:
        found, places = np.unique(keys.ravel(), return_inverse=True)
        return found, places.reshape(keys.shape)
    occurs = np.zeros(limit, bool)
    occurs[keys] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]
