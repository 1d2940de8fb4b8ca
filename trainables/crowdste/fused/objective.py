"""The fused loss and gradient: parameters -> pairs -> answers, and back."""

import math

import numpy as np

from trainables.crowdste.fused import geometry
from trainables.crowdste.fused.choice import likelihood
from trainables.crowdste.fused.factors import Ability, Clarity
from trainables.crowdste.fused.pairs import PairIndex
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
            points = geometry.project(free.embedding, ability.roots, sights.seen, sights.bounds)
            pairs = sights.pairs
        distance = plain = geometry.squared_distances(points, pairs.ends)
        if clarity:
            product = geometry.inner_products(clarity.vectors, index.objects.ends)
            product = product.take(sights.object_pair) if sights else product
            distance = plain * product

        scale = ability.scale if ability else self._equal_ability
        if not distance.max() * scale.max() < _LARGEST_DISTANCE:
            return math.inf, result
        loss, by_distance, by_log_scale = likelihood(
            distance, scale, pairs.of_answer, index.worker, self._alpha
        )

        if clarity:
            by_product = by_distance * plain
            if sights:
                by_product = np.asarray(np.bincount(sights.object_pair, by_product), dtype=float)
            by_vectors = geometry.inner_products_gradient(
                clarity.vectors, index.objects.ends, by_product
            )
            loss += clarity.backward(by_vectors, gradient)
            by_distance *= product
        by_points = geometry.squared_distances_gradient(points, pairs.ends, by_distance)
        by_roots = None
        if ability and sights:
            by_points, by_roots = geometry.project_gradient(
                free.embedding, ability.roots, sights.seen, sights.bounds, by_points
            )
        if ability:
            loss += ability.backward(by_log_scale, by_roots, gradient)
        gradient.embedding[:] = by_points + 2 * settings.lambda0 * free.embedding
        return loss + settings.lambda0 * float(np.vdot(free.embedding, free.embedding)), result
