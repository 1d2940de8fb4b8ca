"""Where a fit starts. Few dimensions leave many poor local minima, so the start matters."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import LinearOperator, eigsh

from trainables.data.answers import Answers, Floats
from trainables.data.pairs import Pairs

_LARGEST_DENSE_GROUP, _LARGEST_KEPT_DIM = 1000, 64


class SpectralStart:
    """Classical scaling of how much more often than by chance each pair was chosen.

    Each group of connected objects is laid out on its own, so that all of them get every dimension.
    """

    def __init__(self, answers: Answers, pairs: Pairs) -> None:
        objects, options = len(answers.objects), len(pairs.of_answer)
        offered = np.bincount(pairs.of_answer.ravel(), minlength=len(pairs.ends))
        surplus = np.bincount(pairs.of_answer[0], minlength=len(offered)) - offered / options
        upper = coo_array((surplus / (offered + 2), tuple(pairs.ends.T)), shape=(objects, objects))
        self._similarity = (upper + upper.T).tocsr()
        group = answers.groups()
        self._groups = np.split(
            np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1]
        )
        self._dense: dict[int, tuple[Floats, Floats]] = {}
        self._embeddings: dict[int, Floats] = {}

    def embedding(self, dim: int) -> Floats:
        """Return (objects, dim) points, whose mean squared length in each group is at most 1."""
        if dim > _LARGEST_KEPT_DIM:
            return self._embedding(dim)
        if dim not in self._embeddings:
            self._embeddings[dim] = self._embedding(dim)
        return self._embeddings[dim]

    def _embedding(self, dim: int) -> Floats:
        result = np.zeros((self._similarity.shape[0], dim))
        for group, members in enumerate(self._groups):
            values, vectors = self._axes(group, dim)
            points = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :dim]
            spread = np.sqrt((points**2).sum() / len(members))
            result[members, : points.shape[1]] = points / max(spread, 1e-6)
        return result

    def _axes(self, group: int, dim: int) -> tuple[Floats, Floats]:
        """Return ascending eigenvalues, and eigenvectors, of a group's centred similarities."""
        if group in self._dense:
            return self._dense[group]
        members = self._groups[group]
        block = self._similarity[members][:, members]
        if len(members) <= max(_LARGEST_DENSE_GROUP, 2 * dim):
            self._dense[group] = np.linalg.eigh(_centred(_centred(block.toarray()).T))
            return self._dense[group]
        operator = LinearOperator(block.shape, lambda v: _centred(block @ _centred(v)), dtype=float)
        guess = np.random.default_rng(0).normal(size=len(members))
        values, vectors = eigsh(operator, k=dim, which="LA", v0=guess, tol=1e-4)
        return values, vectors


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=0))
