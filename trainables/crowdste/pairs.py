"""Each worker's points and pairs under matrix ability, and the padding of workers' answers."""

from typing import Any, NamedTuple

import numpy as np

from trainables.data.answers import Answers, Indices, Mask
from trainables.data.pairs import Pairs, distinct, pairs_of


def worker_points(answers: Answers, of_answer: np.ndarray) -> tuple[Indices, Indices, Pairs, Any]:
    """Return one point for each worker and each object that the worker saw.

    With matrix ability, each worker sees the objects at different coordinates. The results are each
    point's object, each point's worker (in ascending order), the pairs of points, and for each of
    those pairs the index that `of_answer` gives to the corresponding pair of objects.
    """
    objects = len(answers.objects)
    keys = answers.worker[:, None] * objects + answers.triplets
    found, triplets = distinct(keys, objects * len(answers.workers))
    pairs = pairs_of(triplets, answers.query, len(found))
    object_pair = np.empty(len(pairs.ends), of_answer.dtype)
    object_pair[pairs.of_answer] = of_answer
    return found % objects, found // objects, pairs, object_pair


class Segments(NamedTuple):
    source: Indices  # for each padded position, its position in the unpadded array
    real: Mask  # which positions are not padding
    segment: Indices  # the segment of each position
    bounds: Indices  # (segments + 1,): where each segment begins


def padded_segments(sizes: Indices, multiple: int) -> Segments:
    """Pad consecutive segments of these sizes to a `multiple`, by repeating each from its start."""
    padded = -(-sizes // multiple) * multiple
    bounds, segment = np.append(0, np.cumsum(padded)), np.repeat(np.arange(len(sizes)), padded)
    within, size = np.arange(len(segment)) - bounds[segment], sizes[segment]
    return Segments(
        (np.cumsum(sizes) - sizes)[segment] + within % size, within < size, segment, bounds
    )
