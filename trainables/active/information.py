"""The information that the answer to a question is expected to give about an embedding.

An answer is a softmax over the log kernels of the question's two or three pairs,

    l_ij = -(alpha + 1) / 2 * log(1 + |x_i - x_j|^2 / alpha) + b_ij,

where b_ij stands for all that the embedding misses about a pair. With the predicted probabilities
p, the answer has the Fisher information F = diag(p) - p p' about these logits. Let S be their
covariance under a Laplace approximation of the posterior. The expected information gain is then

    log det(I + F S) / 2

(MacKay, 1992, "Information-based objective functions for active data selection"). The posterior is
taken to be independent between objects and between pairs. F does not depend on the answer, so S can
be updated for a question that has only been planned.
"""

import numpy as np

from trainables.capabilities import StudentEmbedding
from trainables.data.answers import PAIRS, Floats, Indices, Query
from trainables.data.pairs import pairs_of

#: The prior variance of b_ij. It is far above what a fit to a pilot learns, as such a fit also
#: lacks the dimensions that later answers will reveal.
PAIR_VARIANCE = 1.0
#: The number of questions whose information is added at a time.
_CHUNK = 2**12


class Uncertainty:
    """The posterior precisions of the objects' coordinates and of the pair terms b_ij.

    The precisions start at those of the prior. `questions` has the shape (questions, 3), and the
    methods identify questions by row number. `probabilities` has a column for each of the query's
    `PAIRS`.
    """

    def __init__(
        self, embedding: StudentEmbedding, query: Query, questions: Indices, probabilities: Floats
    ) -> None:
        self._embedding, self._questions, self._probabilities = embedding, questions, probabilities
        self._ends, objects = np.transpose(PAIRS[query]), len(embedding.points)
        pairs = pairs_of(questions, query, objects)
        self._pairs = pairs.of_answer.T
        self._pair_precision = np.full(len(pairs.ends), 1 / PAIR_VARIANCE)
        self._precision = np.tile(np.diag(embedding.prior_sd**-2.0), (objects, 1, 1))
        self._covariance = np.linalg.inv(self._precision)

    def expected_information(self, rows: Indices) -> Floats:
        """Return the expected information gain of one answer to each question, in nats."""
        gradients, identity = self._gradients(rows), np.eye(self._pairs.shape[1])
        by_object = gradients @ self._covariance[self._questions[rows]] @ gradients.mT
        logits = by_object.sum(axis=1) + identity / self._pair_precision[self._pairs[rows], None]
        return np.asarray(np.log(np.linalg.det(identity + self._fisher(rows) @ logits)) / 2)

    def add(self, rows: Indices, weight: float = 1.0) -> None:
        """Add the Fisher information of one answer to each question, times a likelihood weight."""
        for some in np.split(rows, range(_CHUNK, len(rows), _CHUNK)):
            gradients, fisher = self._gradients(some), weight * self._fisher(some)
            by_object = gradients.mT @ fisher[:, None] @ gradients
            np.add.at(self._precision, self._questions[some], by_object)
            np.add.at(self._pair_precision, self._pairs[some], fisher.diagonal(axis1=1, axis2=2))
        changed = np.unique(self._questions[rows])
        self._covariance[changed] = np.linalg.inv(self._precision[changed])

    def _fisher(self, rows: Indices) -> Floats:
        """Return F, with the shape (rows, pairs, pairs)."""
        p = self._probabilities[rows]
        return np.asarray(p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :]))

    def _gradients(self, rows: Indices) -> Floats:
        """Return the (rows, 3, pairs, axes) gradients of the logits by each object's point."""
        points, alpha = self._embedding.points[self._questions[rows]], self._embedding.alpha
        first, second = self._ends
        apart = points[:, first] - points[:, second]
        by_first = -(alpha + 1) * apart / (alpha + np.square(apart).sum(axis=2, keepdims=True))
        signs = np.eye(3)[:, first] - np.eye(3)[:, second]
        return np.asarray(signs[:, :, None] * by_first[:, None])
