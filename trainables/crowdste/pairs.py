"""The pairs of points under matrix ability, and the padding of each worker's answers."""

from typing import Any, NamedTuple

import numpy as np

from trainables.data.answers import Answers, Indices, Mask
from trainables.data.pairs import Pairs, distinct, pairs_of


def worker_points(answers: Answers, of_answer: np.ndarray) -> tuple[Indices, Indices, Pairs, Any]:
    """Return the points under matrix ability, where each worker sees each object at their own.

    The results are each point's object, each point's worker (ascending), the pairs of points, and
    for each such pair the number that `of_answer` gives to the same pair of objects.
    """
    objects = len(answers.objects)
    keys = answers.worker[:, None] * objects + answers.triplets
    found, triplets = distinct(keys, objects * len(answers.workers))
    pairs = pairs_of(triplets, answers.query, len(found))
    object_pair = np.empty(len(pairs.ends), of_answer.dtype)
    object_pair[pairs.of_answer] = of_answer
    return found % objects, found // objects, pairs, object_pair


class Segments(NamedTuple):
    source: Indices  # for each place after padding, the place before it
    real: Mask  # which places are not padding
    segment: Indices  # the segment of each place
    bounds: Indices  # (segments + 1,): where each segment begins


def padded_segments(sizes: Indices, multiple: int) -> Segments:
    """Pad consecutive segments of these sizes to a `multiple`, by repeating each from its start."""
    padded = -(-sizes // multiple) * multiple
    bounds, segment = np.append(0, np.cumsum(padded)), np.repeat(np.arange(len(sizes)), padded)
    within, size = np.arange(len(segment)) - bounds[segment], sizes[segment]
    return Segments(
        (np.cumsum(sizes) - sizes)[segment] + within % size, within < size, segment, bounds
    )
