"""A fit's optimisation problem: its answers, its starting point and the resulting model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from trainables.crowdste.descent import Minimum
from trainables.crowdste.fused.index import Indexes
from trainables.crowdste.fused.kernel import Kernel
from trainables.crowdste.model import CrowdSTEModel
from trainables.crowdste.parameters import Shapes, abilities, clarities, mean_eigenvalues, triangle
from trainables.crowdste.settings import Settings
from trainables.data.answers import PAIRS, Answers, Floats, Indices
from trainables.data.pairs import Pairs, distinct, pairs_of
from trainables.stats.scaling import SpectralStart

_JITTER = 0.05


class Problem:
    """Training answers, prepared once for any number of fits.

    Only the `objects` and `workers` that occur in them get parameters.
    """

    def __init__(self, answers: Answers) -> None:
        self._ids = len(answers.objects), len(answers.workers)
        self.objects, triplets = distinct(answers.triplets, len(answers.objects))
        self.workers = np.flatnonzero(answers.per_worker())
        self.answers = replace(
            answers,
            objects=tuple(answers.objects[index] for index in self.objects),
            workers=tuple(answers.workers[index] for index in self.workers),
            triplets=triplets,
            worker=np.searchsorted(self.workers, answers.worker),
        )
        self._counts = self.answers.per_object()[:, None], self.answers.per_worker()

    @cached_property
    def _pairs(self) -> Pairs:
        return pairs_of(self.answers.triplets, self.answers.query, len(self.objects))

    @cached_property
    def _indexes(self) -> Indexes:
        return Indexes(self.answers, self._pairs)

    @cached_property
    def _spectral(self) -> SpectralStart:
        return SpectralStart(self.answers, self._pairs)

    def shapes(self, settings: Settings) -> Shapes:
        return Shapes(settings, len(self.objects), len(self.workers))

    def kernel(self, shapes: Shapes) -> Kernel:
        return Kernel(self._indexes.of(shapes.settings.ability), shapes)

    def minimum(self, settings: Settings, seed: int) -> Minimum:
        """Minimise the loss with the compiled kernel, on the CPU."""
        shapes = self.shapes(settings)
        return self.kernel(shapes).minimise(self.start(shapes, seed), self.curvature(shapes))

    def start(self, shapes: Shapes, seed: int) -> Floats:
        random, dim = np.random.default_rng(seed), shapes.settings.dim
        vector = np.zeros(shapes.size)
        start = shapes.split(vector)
        start.embedding[:] = self._spectral.embedding(dim)
        start.embedding[:] += random.normal(0, _JITTER / np.sqrt(dim), start.embedding.shape)
        # Without jitter, the entries of each h would share one gradient and always stay equal.
        if not shapes.settings.scalar_difficulty:
            start.log_clarity[:] = random.normal(0, _JITTER, start.log_clarity.shape)
        return vector

    def curvature(self, shapes: Shapes) -> Floats:
        """Return a guess at the Hessian's diagonal, from counts of answers and the penalties."""
        settings, dim, (per_object, per_worker) = shapes.settings, shapes.settings.dim, self._counts
        vector = np.empty(shapes.size)
        guess = shapes.split(vector)
        guess.embedding[:] = 0.2 * per_object / dim + 2 * settings.lambda0
        if settings.ability != "none":
            guess.log_ability[:] = 0.05 * per_worker + 2 * settings.lambda1
        if settings.ability == "matrix":
            guess.distortion[:] = triangle(dim)[2] * (
                0.1 * per_worker[:, None] / dim + 8 * settings.lambda1 * dim
            )
        if settings.difficulty:
            guess.log_clarity[:] = (0.1 * per_object / dim + 2 * settings.lambda2) / dim
        return vector

    def model(self, vector: Floats, settings: Settings) -> CrowdSTEModel:
        """Return the model for a parameter vector. Ids unseen in training get the average."""
        free, (objects, workers) = self.shapes(settings).split(vector), self._ids
        ability, clarity = abilities(free, settings), clarities(free, settings)
        if ability is not None:
            # The neutral prior fixes the mean log ability at 0, so the average worker has 1.
            mean = mean_eigenvalues(free, settings).mean() if settings.prior == "neutral" else 1.0
            ability = _with_average(ability, self.workers, workers, 1 / mean)
        if clarity is not None:
            clarity = _with_average(clarity, self.objects, objects)
        embedding = _with_average(free.embedding, self.objects, objects)
        options = len(PAIRS[self.answers.query])
        return CrowdSTEModel(options, settings.kernel_alpha, embedding, ability, clarity)


def _with_average(rows: Floats, seen: Indices, count: int, scale: float = 1.0) -> Floats:
    """Return `count` + 1 rows: the given ones at `seen`, and their scaled mean elsewhere."""
    result = np.repeat(scale * rows.mean(axis=0, keepdims=True), count + 1, axis=0)
    result[seen] = rows
    return np.asarray(result)
