"""The coordinates at which a fit starts. Few dimensions leave many poor local minima."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import LinearOperator, eigsh

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.pairs import Pairs

_LARGEST_DENSE_GROUP, _LARGEST_KEPT_DIM = 1000, 64
#: The two candidate starts are compared on an even sample of at most this many answers.
_MOST_SCORED = 10_000
#: Every offer of a pair adds this much to its edge, so that unchosen pairs keep a graph connected.
_OFFER_WEIGHT = 0.1


class SpectralStart:
    """Two spectral embeddings of the answers, of which a fit starts from the more accurate.

    Classical scaling of how much more often than by chance each pair was chosen suits random
    triplets. Where mostly near neighbours were compared, as in an adaptive study, it takes the
    pairs that nobody saw for average ones, and folds the embedding. A Laplacian eigenmap of the
    graph of chosen pairs (Belkin and Niyogi, 2003) leaves those pairs far apart.

    Each connected component is laid out on its own, so that all of them get every dimension.
    """

    def __init__(self, answers: Answers, pairs: Pairs) -> None:
        objects, options = len(answers.objects), len(pairs.of_answer)
        offered = np.bincount(pairs.of_answer.ravel(), minlength=len(pairs.ends))
        chosen = np.bincount(pairs.of_answer[0], minlength=len(pairs.ends))

        def symmetric(values: Floats) -> Any:
            upper = coo_array((values, tuple(pairs.ends.T)), shape=(objects, objects))
            return (upper + upper.T).tocsr()

        component = answers.groups()
        components = np.split(
            np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1]
        )
        surplus = symmetric((chosen - offered / options) / (offered + 2))
        graph = symmetric(chosen + _OFFER_WEIGHT * np.maximum(offered, 1))
        self._components = [
            (members, _Scaling(surplus[members][:, members]), _Eigenmap(graph[members][:, members]))
            for members in components
            if len(members) > 1
        ]
        self._objects = objects
        self._scored = pairs.ends[pairs.of_answer[:, :: -(-len(answers) // _MOST_SCORED)]]
        self._embeddings: dict[int, Floats] = {}

    def embedding(self, dim: int) -> Floats:
        """Return (objects, dim) points, scaled so that a typical pair is about √2 apart."""
        if dim > _LARGEST_KEPT_DIM:
            return self._embedding(dim)
        if dim not in self._embeddings:
            self._embeddings[dim] = self._embedding(dim)
        return self._embeddings[dim]

    def _embedding(self, dim: int) -> Floats:
        candidates = np.zeros((2, self._objects, dim))
        for members, scaling, eigenmap in self._components:
            both = scaling.points(dim), eigenmap.points(dim)
            for candidate, points in zip(candidates, both, strict=True):
                candidate[members, : points.shape[1]] = points
        return np.asarray(max(candidates, key=self._accuracy))

    def _accuracy(self, points: Floats) -> float:
        """Return how often a chosen pair is nearer than another pair of the same answer."""
        first, second = self._scored[..., 0], self._scored[..., 1]
        distances = np.zeros(first.shape)
        for axis in points.T:
            distances += np.square(axis[first] - axis[second])
        return float((distances[0] < distances[1:]).mean())


class _Spectrum:
    """The leading eigenvectors of a sparse symmetric matrix, after a projection on both sides."""

    def __init__(self, matrix: Any, project: Callable[[Floats], Floats]) -> None:
        self._matrix, self._project = matrix, project
        self._dense: tuple[Floats, Floats] | None = None

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """Return the positive ones of the `count` largest eigenvalues, and their eigenvectors."""
        matrix, project, size = self._matrix, self._project, self._matrix.shape[0]
        if size <= max(_LARGEST_DENSE_GROUP, 2 * count):
            self._dense = self._dense or np.linalg.eigh(project(project(matrix.toarray()).T))
            values, vectors = self._dense
        else:
            operator = LinearOperator(matrix.shape, lambda v: project(matrix @ project(v)))
            guess = np.random.default_rng(0).normal(size=size)
            values, vectors = eigsh(operator, k=count, which="LA", v0=guess, tol=1e-4)
        order: Indices = np.flatnonzero(values > 1e-12)[::-1][:count]
        return values[order], vectors[:, order]


class _Scaling:
    """Classical scaling of one component's similarities."""

    def __init__(self, similarity: Any) -> None:
        self._spectrum = _Spectrum(similarity, lambda values: values - values.mean(axis=0))

    def points(self, dim: int) -> Floats:
        """Return at most `dim` coordinates for each object, with a mean squared length of 1."""
        values, vectors = self._spectrum.leading(dim)
        return np.asarray(vectors * np.sqrt(values * len(vectors) / values.sum()))


class _Eigenmap:
    """The Laplacian eigenmap of one component's graph, with axes scaled as in commute times."""

    def __init__(self, graph: Any) -> None:
        self._roots = np.sqrt(graph.sum(axis=1))
        trivial, scale = self._roots / np.linalg.norm(self._roots), diags_array(1 / self._roots)
        self._spectrum = _Spectrum(
            scale @ graph @ scale,
            lambda values: values - np.multiply.outer(trivial, trivial @ values),
        )

    def points(self, dim: int) -> Floats:
        """Return at most `dim` coordinates, under which an edge's mean squared length is 2.

        A smaller start would fold before it had grown to the scale of the answers.
        """
        values, vectors = self._spectrum.leading(dim)
        points = vectors / self._roots[:, None] / np.sqrt(np.maximum(1 - values, 1e-9))
        points *= np.linalg.norm(self._roots) / np.sqrt(max(len(values), 1))
        return np.asarray(points - points.mean(axis=0))
