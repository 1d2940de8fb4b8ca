"""Whether the answers of some conditions follow different maps, and which objects moved.

The test is a score test. Under one map for all, each answer pulls on its objects' places, and the
statistic is how far the conditions pull each object apart. The fit of separate maps would not do,
nor their correlation: both also rise and fall with a condition's number of answers, and its care.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse import csc_array
from scipy.spatial.distance import pdist

from search.errors import RunError
from search.findings.space import MOST_DRAWN
from trainables.contract import Family, MapModel
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.ordering import ranks
from trainables.settings import Configuration
from trainables.stats.geometry import principal_axes

#: The maps are fitted again under so many permutations, to show what equal conditions look like.
REFITS = 19
_ALIGNING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Contrast:
    """The conditions' aligned maps, each of variance 1, and what sets them apart."""

    points: Floats  # (conditions, objects, dim); NaN for an object that a condition lacks
    correlation: float  # of the distances in two maps, as the mean over pairs of conditions
    shifts: Floats  # (objects,): the largest distance between two of an object's places


@dataclass(frozen=True, eq=False)
class Tested:
    observed: Contrast
    p_value: float
    if_equal: Sequence[Contrast]  # under `REFITS` permutations
    object_p_values: Floats  # (objects,): corrected for their number


class Conditions:
    """Answers, each with the number of its condition, and the quick model that each is given."""

    def __init__(
        self,
        answers: Answers,
        condition: Indices,
        family: Family,
        configuration: Configuration,
        seed: int,
    ) -> None:
        self._answers, self._condition, self._seed = answers, condition, seed
        self._family, self._configuration = family, configuration
        self.count, self._worker = int(condition.max()) + 1, answers.worker.clip(0)
        seen = np.unique(np.stack([self._worker, condition]), axis=1)[0]
        #: Of each worker, whether they answered in several conditions. No workers count as one.
        self.saw_several = np.bincount(seen) > 1
        self._sole = np.flatnonzero(np.bincount(seen) == 1)
        own = np.arange(len(answers)) if answers.question is None else answers.question
        self._asking = ranks([self._worker, condition, own])  # A ranking's answers stay together.
        self._firsts = np.unique(self._asking, return_index=True)[1]
        self._own, self._task = np.zeros((2, len(self.saw_several)), np.int64)
        self._own[self._worker] = condition
        self._task[self._worker] = answers.groups()[answers.triplets[:, 0]]

    def test(self, permutations: int, on_done: Callable[[], None] = lambda: None) -> Tested:
        """Permute the conditions, and call `on_done` after each permutation and each refit."""
        random, pulls = np.random.RandomState(self._seed), self._pulls()
        observed, larger, beyond = self._pulled_apart(pulls, self._condition), 1, 1
        for _ in range(permutations):
            each = self._pulled_apart(pulls, self.permuted(random)) + 1e-9
            larger += each.sum() >= observed.sum()
            beyond += each.max() >= observed  # Westfall and Young's correction.
            on_done()
        if_equal = []
        for _ in range(REFITS):
            if_equal.append(self._contrast(self.permuted(random)))
            on_done()
        count = permutations + 1
        return Tested(
            self._contrast(self._condition), larger / count, if_equal, np.asarray(beyond) / count
        )

    def _pulls(self) -> tuple[Floats, Floats]:
        """Return how each answer pulls on its objects, and on the scale of the whole map.

        The first is (3 * answers, 3 * dim): the pulls, their squares, and each times the second.
        """
        model = self._fit(self._answers).on_principal_axes()
        slopes = np.array([each[:, 0] for each in model.place_slopes(self._answers)])
        scale = (slopes * model.points[self._answers.triplets.T, 0]).sum(axis=(0, 2))
        parts = slopes, slopes**2, slopes * scale[:, None]
        return np.concatenate(parts, axis=2).reshape(3 * len(scale), -1), scale

    def _pulled_apart(self, pulls: tuple[Floats, Floats], condition: Indices) -> Floats:
        """Return a chi-squared for each object. A condition's scale of the map adds nothing."""
        (places, scale), objects = pulls, len(self._answers.objects)
        cell = (condition * objects + self._answers.triplets.T).ravel()
        adding = csc_array(
            (np.ones(len(cell)), cell, np.arange(len(cell) + 1)), (self.count * objects, len(cell))
        )
        total, variance, by_scale = np.split(
            (adding @ places).reshape(self.count, objects, -1), 3, axis=2
        )
        scaling = np.bincount(condition, scale) / (np.bincount(condition, scale**2) + 1e-12)
        total, variance = total - scaling[:, None, None] * by_scale, variance + 1e-12
        apart = (total**2 / variance).sum(axis=0) - total.sum(axis=0) ** 2 / variance.sum(axis=0)
        return np.asarray(apart.sum(axis=1))

    def permuted(self, random: np.random.RandomState) -> Indices:
        """Deal the conditions anew: among whole workers, and within each who saw several.

        Whole workers change places only with those who saw the same group of objects.
        """
        own = self._own.copy()
        own[self._sole] = _shuffled(own[self._sole], self._task[self._sole], random)
        if not self.saw_several.any():
            return np.asarray(own[self._worker])
        within = _shuffled(self._condition[self._firsts], self._worker[self._firsts], random)
        return np.where(self.saw_several[self._worker], within[self._asking], own[self._worker])

    def _contrast(self, condition: Indices) -> Contrast:
        parts = [self._answers.take(condition == each) for each in range(self.count)]
        points = np.array([self._fit(each).points[:, 0] for each in parts])
        aligned, shared = np.full_like(points, np.nan), ranks([each.groups() for each in parts])
        sets = [np.flatnonzero(shared == each) for each in np.flatnonzero(np.bincount(shared) > 2)]
        for members in sets:
            aligned[:, members] = _aligned(points[:, members])
        pairs = list(combinations(range(self.count), 2))
        shifts = np.max([np.linalg.norm(aligned[i] - aligned[j], axis=1) for i, j in pairs], axis=0)
        return Contrast(aligned, _correlation(aligned, sets, pairs), shifts)

    def _fit(self, answers: Answers) -> MapModel:
        model, report = self._family.fit_model(self._configuration, answers, self._seed)
        if not isinstance(model, MapModel):
            raise RunError(f"A condition's fit failed: {report.error}")
        return model


def _shuffled(values: Indices, strata: Indices, random: np.random.RandomState) -> Indices:
    found = values.copy()
    found[np.argsort(strata, kind="stable")] = values[
        np.lexsort([random.rand(len(values)), strata])
    ]
    return found


def _aligned(maps: Floats) -> Floats:
    """Move, turn and scale (conditions, objects, dim) maps onto the first's principal axes.

    Objects that lie far apart count less, so that those which moved do not drag the others along.
    """
    centre, turn = principal_axes(maps[0])
    first = (maps[0] - centre) @ turn
    found = [first := first / (np.sqrt(first.var(axis=0).sum()) or 1)]
    for points in maps[1:]:
        weights = np.ones((len(first), 1))
        for _ in range(_ALIGNING_ROUNDS):
            own, target = (np.average(each, 0, weights[:, 0]) for each in (points, first))
            one, other = (points - own) * np.sqrt(weights), (first - target) * np.sqrt(weights)
            size = np.linalg.norm(other) / (np.linalg.norm(one) or 1)
            moved = size * (points - own) @ orthogonal_procrustes(one, other)[0] + target
            gaps = np.linalg.norm(moved - first, axis=1, keepdims=True)
            weights = 1 / (1 + (gaps / (2 * np.median(gaps) + 1e-12)) ** 2)
        found.append(moved)
    return np.array(found)


def _correlation(
    points: Floats, sets: Sequence[Indices], pairs: Sequence[tuple[int, int]]
) -> float:
    if not sets:
        return np.nan
    samples = [members[:: -(-len(members) // MOST_DRAWN)] for members in sets]
    distances = [np.concatenate([pdist(each[members]) for members in samples]) for each in points]
    with np.errstate(invalid="ignore"):  # A map may have all objects at one point.
        matrix = np.corrcoef(distances)
    return float(np.mean([matrix[pair] for pair in pairs]))
