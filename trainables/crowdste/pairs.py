"""The pairs that occur in some answers, so that each distance is computed once."""

from typing import Any, NamedTuple

import numpy as np

from trainables.data.answers import PAIRS, Answers, Indices, Mask, Query


class Pairs(NamedTuple):
    ends: Indices  # (pairs, 2), sorted: the two points of each distinct pair
    of_answer: Indices  # (2 or 3, answers): the pairs of each answer, the chosen one first


def pairs_of(triplets: Indices, query: Query, points: int) -> Pairs:
    """Return the distinct pairs that (answers, 3) triplets of so many points choose among."""
    keys = np.empty((len(PAIRS[query]), len(triplets)), np.int64)
    for row, (i, j) in zip(keys, PAIRS[query], strict=True):
        one, other = triplets[:, i], triplets[:, j]
        row[:] = np.minimum(one, other) * points + np.maximum(one, other)
    found, of_answer = distinct(keys, points**2)
    return Pairs(np.column_stack(np.divmod(found, points)), of_answer)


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


def distinct(keys: Indices, limit: int) -> tuple[Indices, Indices]:
    """Return what `np.unique` with its inverse does, but faster, for keys in `range(limit)`."""
    if limit > 8 * keys.size:
        found, places = np.unique(keys.ravel(), return_inverse=True)
        return found, places.reshape(keys.shape)
    occurs = np.zeros(limit, bool)
    occurs[keys] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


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
