"""The fused loss and gradient: parameters -> pairs -> answers, and back."""

import math

import numpy as np

from trainables.crowdste.fused.choice import likelihood
from trainables.crowdste.fused.factors import Ability, Clarity
from trainables.crowdste.fused.geometry import PairForm
from trainables.crowdste.fused.pairs import PairIndex
from trainables.crowdste.fused.projection import project, project_gradient
from trainables.crowdste.parameters import Shapes
from trainables.data.answers import Floats

# The compiled pass assumes finite numbers, also after dividing by the smallest alpha.
_LARGEST_DISTANCE = 1e290


class FusedObjective:
    """Equal to `model.TorchObjective` within rounding error. The loss is infinite on overflow."""

    def __init__(self, index: PairIndex, shapes: Shapes) -> None:
        self._index, self._shapes, settings = index, shapes, shapes.settings
        self._alpha = float(settings.alpha) if settings.kernel == "student_t" else 0.0
        self._sights = index.sights if settings.ability == "matrix" else None
        self._equal_ability = np.ones(max(shapes.workers, 1))

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        index, sights, settings = self._index, self._sights, self._shapes.settings
        result = np.zeros_like(vector)
        free, gradient = self._shapes.split(vector), self._shapes.split(result)
        ability = Ability(free, self._shapes) if settings.ability != "none" else None
        clarity = Clarity(free, settings) if settings.difficulty else None

        points, pairs = free.embedding, index.objects
        if ability and sights:
            points = project(free.embedding, ability.roots, sights.seen, sights.bounds)
            pairs = sights.pairs
        plain = PairForm(points, pairs.ends, distance=True)
        distance = plain.values
        if clarity:
            inner = PairForm(clarity.vectors, index.objects.ends, distance=False)
            product = inner.values.take(sights.object_pair) if sights else inner.values
            distance = distance * product

        scale = ability.scale if ability else self._equal_ability
        if not distance.max() * scale.max() < _LARGEST_DISTANCE:
            return math.inf, result
        loss, by_distance, by_log_scale = likelihood(
            distance, scale, pairs.of_answer, index.worker, self._alpha
        )

        if clarity:
            by_product = by_distance * plain.values
            if sights:
                by_product = np.asarray(np.bincount(sights.object_pair, by_product), dtype=float)
            loss += clarity.backward(inner.backward(by_product), gradient)
            by_distance *= product
        by_points, by_roots = plain.backward(by_distance), None
        if ability and sights:
            by_points, by_roots = project_gradient(
                free.embedding, ability.roots, sights.seen, sights.bounds, by_points
            )
        if ability:
            loss += ability.backward(by_log_scale, by_roots, gradient)
        gradient.embedding[:] = by_points + 2 * settings.lambda0 * free.embedding
        return loss + settings.lambda0 * float(np.vdot(free.embedding, free.embedding)), result
