"""The questions that a batch is chosen from."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from trainables.data.answers import Indices, Mask, Query

#: A function that marks the triplets that must not be asked. It receives (triplets, 3) object
#: indices, sorted within each row.
Barring = Callable[[Indices], Mask]
#: The minimum number of triplets to draw, so that enough remain without duplicates and barred ones.
_LEAST_DRAWN = 1000


def candidate_questions(
    query: Query, objects: int, count: int, is_barred: Barring | None, random: np.random.Generator
) -> Indices:
    """Return roughly `count` distinct random questions, or all if there are not many more.

    Triplets that `is_barred` marks are left out. An anchored triplet gives three questions, one
    with each of its objects as the anchor.
    """
    anchors = 3 if query == "anchored" else 1
    drawn = max(count // anchors, _LEAST_DRAWN)
    if math.comb(objects, 3) <= 2 * drawn:
        every = itertools.chain.from_iterable(itertools.combinations(range(objects), 3))
        triplets: Indices = np.fromiter(every, np.int64).reshape(-1, 3)
    else:
        triplets = np.sort(random.integers(objects, size=(drawn, 3)))
        triplets = triplets[np.diff(triplets).all(axis=1)]
    _, firsts = np.unique(triplets @ np.array([objects**2, objects, 1]), return_index=True)
    triplets = triplets[firsts[~is_barred(triplets[firsts])] if is_barred else firsts]
    return np.concatenate([np.roll(triplets, turn, axis=1) for turn in range(anchors)])
