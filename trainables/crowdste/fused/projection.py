"""Under matrix ability: objects as each worker sees them, and gradients back again."""

import numpy as np
from numba import njit

from trainables.data.answers import Floats


@njit(fastmath=True, cache=True)
def project(embedding: Floats, roots: Floats, seen: np.ndarray, bounds: np.ndarray) -> Floats:
    """Objects as workers see them: rows bounds[l] to bounds[l + 1] are X[seen] @ roots[l]."""
    points = np.empty((len(seen), embedding.shape[1]))
    rows = np.empty(embedding.shape)
    for worker in range(len(roots)):
        start, stop = bounds[worker], bounds[worker + 1]
        _gather(embedding, seen[start:stop], rows)
        np.dot(rows[: stop - start], roots[worker], points[start:stop])
    return points


@njit(fastmath=True, cache=True)
def project_gradient(
    embedding: Floats, roots: Floats, seen: np.ndarray, bounds: np.ndarray, by_points: Floats
) -> tuple[Floats, Floats]:
    """The gradients by `embedding` and by the symmetric `roots`."""
    by_embedding, by_roots = np.zeros(embedding.shape), np.empty(roots.shape)
    rows = np.empty(embedding.shape)
    for worker in range(len(roots)):
        start, stop = bounds[worker], bounds[worker + 1]
        objects = seen[start:stop]
        _gather(embedding, objects, rows)
        np.dot(rows[: stop - start].T, by_points[start:stop], by_roots[worker])
        np.dot(by_points[start:stop], roots[worker], rows[: stop - start])
        for row in range(len(objects)):
            for axis in range(embedding.shape[1]):
                by_embedding[objects[row], axis] += rows[row, axis]
    return by_embedding, by_roots


@njit(cache=True)
def _gather(source: Floats, which: np.ndarray, target: Floats) -> None:
    for row in range(len(which)):
        for axis in range(source.shape[1]):
            target[row, axis] = source[which[row], axis]
