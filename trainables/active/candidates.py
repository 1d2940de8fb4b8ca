"""The questions that a batch is chosen from."""

import itertools
import math

import numpy as np

from trainables.data.answers import Indices, Query


def candidate_questions(
    query: Query, objects: int, count: int, barred: Indices, random: np.random.Generator
) -> Indices:
    """Return about `count` distinct random questions, or all if there are not many more.

    None shows the same three objects as a row of `barred`.
    """
    anchors = 3 if query == "anchored" else 1
    if math.comb(objects, 3) <= 2 * (count // anchors + len(barred)):
        triplets = np.fromiter(itertools.combinations(range(objects), 3), (np.int64, 3))
    else:
        drawn = np.sort(random.integers(objects, size=(count // anchors + len(barred), 3)), axis=1)
        drawn = drawn[np.diff(drawn).all(axis=1)]
        triplets = drawn[np.unique(_keys(drawn, objects), return_index=True)[1]]
    triplets = triplets[~np.isin(_keys(triplets, objects), _keys(np.sort(barred), objects))]
    return np.concatenate([np.roll(triplets, turn, axis=1) for turn in range(anchors)])


def _keys(ascending: Indices, objects: int) -> Indices:
    return ascending @ np.array([objects**2, objects, 1])
