"""The questions that a batch is chosen from."""

import itertools
import math

import numpy as np

from trainables.data.answers import Indices, Query

#: At least so many triplets are drawn, so that repeats and barred ones never leave too few.
_LEAST_DRAWN = 1000


def candidate_questions(
    query: Query, objects: int, count: int, barred: Indices, random: np.random.Generator
) -> Indices:
    """Return roughly `count` distinct random questions, or all if there are not many more.

    None shows the same three objects as a row of `barred`. An anchored triplet is offered with
    each of its objects as the anchor.
    """
    anchors = 3 if query == "anchored" else 1
    drawn = max(count // anchors, _LEAST_DRAWN) + len(barred)
    if math.comb(objects, 3) <= 2 * drawn:
        every = itertools.combinations(range(objects), 3)
        triplets = np.fromiter(every, np.dtype((np.int64, 3)))
    else:
        triplets = np.sort(random.integers(objects, size=(drawn, 3)))
        triplets = triplets[np.diff(triplets).all(axis=1)]
    digits = np.array([objects**2, objects, 1])
    keys, firsts = np.unique(triplets @ digits, return_index=True)
    triplets = triplets[firsts[~np.isin(keys, np.sort(barred) @ digits)]]
    return np.concatenate([np.roll(triplets, turn, axis=1) for turn in range(anchors)])
