"""One fit of Crowd-(t)STE to some answers."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from trainables.crowdste.fitted import Fitted
from trainables.crowdste.fused.factors import Ability, Clarity
from trainables.crowdste.fused.objective import FusedObjective
from trainables.crowdste.fused.pairs import PairIndex
from trainables.crowdste.optimiser import Minimum, Objective, minimise
from trainables.crowdste.parameters import Shapes
from trainables.crowdste.settings import Settings
from trainables.crowdste.start import SpectralStart
from trainables.data.answers import PAIRS, Answers, Floats, Indices

_JITTER = 0.05


class Problem:
    """Training answers, prepared once for any number of fits.

    Only the objects and workers that occur in them get parameters.
    """

    def __init__(self, answers: Answers) -> None:
        self._all = answers
        self._objects, triplets = np.unique(answers.triplets.ravel(), return_inverse=True)
        self._workers = np.flatnonzero(answers.per_worker())
        self.answers = replace(
            answers,
            objects=tuple(answers.objects[index] for index in self._objects),
            workers=tuple(answers.workers[index] for index in self._workers),
            triplets=triplets.reshape(-1, 3),
            worker=np.searchsorted(self._workers, answers.worker),
        )

    @cached_property
    def _index(self) -> PairIndex:
        return PairIndex(self.answers)

    @cached_property
    def _spectral(self) -> SpectralStart:
        return SpectralStart(self.answers)

    def shapes(self, settings: Settings) -> Shapes:
        return Shapes(settings, len(self._objects), len(self._workers))

    def objective(self, settings: Settings, device: str | None = None) -> Objective:
        """The fused kernel, or with a `device` the torch definition."""
        if device is None:
            return FusedObjective(self._index, self.shapes(settings))
        from trainables.crowdste.model import TorchObjective

        return TorchObjective(self.answers, self.shapes(settings), device)

    def fit(
        self, settings: Settings, seed: int, device: str | None = None
    ) -> tuple[Fitted, Minimum]:
        shapes, objective = self.shapes(settings), self.objective(settings, device)
        start, curvature = self._start(shapes, seed), self._curvature(shapes)
        minimum = minimise(objective, start, curvature, settings.max_iterations)
        # A strong penalty draws all objects into one point, which descent only approaches.
        collapsed = minimum.point.copy()
        shapes.split(collapsed).embedding[:] = 0
        if (loss := objective(collapsed)[0]) <= minimum.loss:
            minimum = replace(minimum, point=collapsed, loss=loss)
        return self.model(minimum.point, settings), minimum

    def _start(self, shapes: Shapes, seed: int) -> Floats:
        random, dim = np.random.default_rng(seed), shapes.settings.dim
        vector = np.zeros(shapes.size)
        start = shapes.split(vector)
        start.embedding[:] = self._spectral.embedding(dim)
        start.embedding[:] += random.normal(0, _JITTER / np.sqrt(dim), start.embedding.shape)
        # At exactly the neutral point the entries of an h share one gradient, and would never part.
        start.log_clarity[:] = random.normal(0, _JITTER, start.log_clarity.shape)
        return vector

    def _curvature(self, shapes: Shapes) -> Floats:
        """A guess at the Hessian's diagonal, from answer counts and penalties."""
        settings, dim = shapes.settings, shapes.settings.dim
        per_object, per_worker = self.answers.per_object()[:, None], self.answers.per_worker()
        vector = np.empty(shapes.size)
        guess = shapes.split(vector)
        guess.embedding[:] = 0.2 * per_object / dim + 2 * settings.lambda0
        if settings.ability != "none":
            guess.log_ability[:] = 0.05 * per_worker + 2 * settings.lambda1
        if settings.ability == "matrix":
            guess.distortion[:] = shapes.triangle[2] * (
                0.1 * per_worker[:, None] / dim + 8 * settings.lambda1 * dim
            )
        if settings.difficulty:
            guess.log_clarity[:] = (0.1 * per_object / dim + 2 * settings.lambda2) / dim
        return vector

    def model(self, vector: Floats, settings: Settings) -> Fitted:
        """The model at a point, for all ids: those that training never saw get the average."""
        shapes, objects = self.shapes(settings), len(self._all.objects)
        free, ability, clarity = shapes.split(vector), None, None
        if settings.ability != "none":
            factor = Ability(free, shapes)
            seen = factor.scale
            if settings.ability == "matrix":
                seen = seen[:, None, None] * factor.roots @ factor.roots
            # The neutral prior averages abilities by their logarithms, which it has pinned at 0.
            scale = factor.scale.mean() if settings.prior == "neutral" else 1.0
            ability = _with_average(seen, self._workers, len(self._all.workers), 1 / scale)
        if settings.difficulty:
            clarity = _with_average(Clarity(free, settings).vectors, self._objects, objects)
        return Fitted(
            options=len(PAIRS[self.answers.query]),
            alpha=settings.alpha if settings.kernel == "student_t" else None,
            embedding=_with_average(free.embedding, self._objects, objects),
            ability=ability,
            clarity=clarity,
        )


def _with_average(rows: Floats, seen: Indices, count: int, scale: float = 1.0) -> Floats:
    result = np.repeat(scale * rows.mean(axis=0, keepdims=True), count + 1, axis=0)
    result[seen] = rows
    return np.asarray(result)
