"""The pairs that occur in some answers, so that each distance is computed once.

Indices are unsigned, which spares the compiled loops a test for negative ones. Answers and pairs
are mixed within stretches that fit the cache: in sorted order neighbours would add to the same
gradient, and each would have to wait for the one before.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from trainables.data.answers import PAIRS, Answers, Indices

_ANSWER_STRETCH, _POINT_STRETCH = 4096, 512


class Pairs(NamedTuple):
    ends: np.ndarray  # (pairs, 2): the two points of each distinct pair
    of_answer: np.ndarray  # (2 or 3, answers): the pairs of each answer, the chosen one first


class Sights(NamedTuple):
    """Under matrix ability a point is an object as one worker sees it."""

    seen: np.ndarray  # (points,): each point's object, worker after worker
    bounds: Indices  # (workers + 1,): where each worker's points begin
    pairs: Pairs
    object_pair: Indices  # (pairs,): the same pair among the pairs of objects


class PairIndex:
    """Built once for a set of training answers, and shared by all fits on them."""

    def __init__(self, answers: Answers) -> None:
        lots = np.random.default_rng(0).random(len(answers))
        answers = answers.take(np.argsort(np.arange(len(answers)) // _ANSWER_STRETCH + lots))
        self._answers = answers
        self.worker = np.maximum(answers.worker, 0).astype(np.uint32)
        self.objects = self._pairs(answers.triplets, len(answers.objects))

    @cached_property
    def sights(self) -> Sights:
        answers, objects = self._answers, len(self._answers.objects)
        keys = answers.worker[:, None] * objects + answers.triplets
        points, triplets = np.unique(keys.ravel(), return_inverse=True)
        bounds = np.searchsorted(points, np.arange(len(answers.workers) + 1) * objects)
        pairs = self._pairs(triplets.reshape(-1, 3), len(points))
        object_pair = np.empty(len(pairs.ends), dtype=np.int64)
        object_pair[pairs.of_answer] = self.objects.of_answer
        return Sights((points % objects).astype(np.uint32), bounds, pairs, object_pair)

    def _pairs(self, triplets: Indices, points: int) -> Pairs:
        ends = np.sort(triplets[:, PAIRS[self._answers.query]], axis=2)
        keys = (ends[..., 0] * points + ends[..., 1]).T
        distinct, of_answer = np.unique(keys.ravel(), return_inverse=True)
        first, second = np.divmod(distinct, points)
        order = np.lexsort((second - first, first // _POINT_STRETCH))
        return Pairs(
            np.column_stack([first, second])[order].astype(np.uint32),
            np.argsort(order)[of_answer].reshape(keys.shape).astype(np.uint32),
        )
