"""Testing whether conditions have different embeddings, and which objects moved between them.

It is a permutation test with the statistic of `score_test`. Neither the fit of separate embeddings
nor their correlation can serve as the statistic, because both also depend on each condition's
number of answers and on its reliability.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist

from search.errors import RunError
from search.findings.score_test import Scores
from search.findings.space import MOST_DRAWN
from trainables.contract import Family, MapModel
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.ordering import ranks
from trainables.settings import Configuration
from trainables.stats.geometry import principal_axes

#: The embeddings are refitted under this many permutations, to show what equal conditions give.
REFITS = 19
_ALIGNING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Contrast:
    """The conditions' aligned embeddings, each of variance 1, and measures of their difference."""

    points: Floats  # (conditions, objects, dim); NaN for an object that a condition lacks
    correlation: float  # of the distances in two embeddings, averaged over pairs of conditions
    shifts: Floats  # (objects,): an object's largest distance between any two conditions


@dataclass(frozen=True, eq=False)
class Tested:
    observed: Contrast
    p_value: float
    if_equal: Sequence[Contrast]  # under `REFITS` permutations
    object_p_values: Floats  # (objects,): corrected for the number of objects


class Conditions:
    """Answers with the index of their condition, and the model that is fitted to each condition."""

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
        #: Whether each worker answered in several conditions. Answers without workers are treated
        #: as those of a single worker.
        self.saw_several = np.bincount(seen) > 1
        self._sole = np.flatnonzero(np.bincount(seen) == 1)
        own = np.arange(len(answers)) if answers.question is None else answers.question
        self._asking = ranks([self._worker, condition, own])  # A ranking's answers stay together.
        self._firsts = np.unique(self._asking, return_index=True)[1]
        self._own, self._task = np.zeros((2, len(self.saw_several)), np.int64)
        self._own[self._worker] = condition
        self._task[self._worker] = answers.groups()[answers.triplets[:, 0]]
        self._triplet = answers.question_clusters()
        asked = np.zeros((self._triplet.max() + 1, self.count), bool)
        asked[self._triplet, condition] = True
        #: The only condition that was asked each triplet, or -1 if there are several.
        self._of_triplet = np.where(asked.sum(axis=1) == 1, asked.argmax(axis=1), -1)

    def test(self, permutations: int, on_done: Callable[[], None] = lambda: None) -> Tested:
        """Permute the conditions, and call `on_done` after each permutation and each refit."""
        p_value, of_objects = self.p_values(permutations, on_done)
        random, if_equal = np.random.RandomState(self._seed), []
        # Equal conditions differ both in who answered and in which triplets were asked.
        for exchange in islice(cycle([self.permuted, self._triplets_permuted]), REFITS):
            if_equal.append(self._contrast(exchange(random)))
            on_done()
        return Tested(self._contrast(self._condition), p_value, if_equal, of_objects)

    def p_values(
        self, permutations: int, on_done: Callable[[], None] = lambda: None
    ) -> tuple[float, Floats]:
        """Return the p-value of the whole test, and each object's."""
        random, scores = np.random.RandomState(self._seed), self._scores()
        observed, larger, beyond = scores.statistics(self._condition), 1, 1
        for _ in range(permutations):
            permuted = self.permuted(random)
            # A permutation that only renames the conditions must tie with the observed statistic.
            # It already has the observed misfit, so none is drawn for it.
            pairs = np.count_nonzero(np.bincount(permuted * self.count + self._condition))
            each = scores.statistics(permuted, random if pairs > self.count else None) + 1e-9
            larger += each.sum() >= observed.sum()
            beyond += each.max() >= observed  # Westfall and Young's correction.
            on_done()
        return larger / (permutations + 1), np.asarray(beyond) / (permutations + 1)

    def _scores(self) -> Scores:
        model: Any = self._fit(self._answers)
        unit = ranks([self._worker, np.where(self.saw_several[self._worker], self._asking, -1)])
        return Scores(model.on_principal_axes(), self._answers, self._condition, unit)

    def _triplets_permuted(self, random: np.random.RandomState) -> Indices:
        """Reassign the triplets that only one condition was asked, and the rest as `permuted`."""
        own, sole = self._of_triplet.copy(), self._of_triplet >= 0
        component = np.zeros_like(own)
        component[self._triplet] = self._answers.groups()[self._answers.triplets[:, 0]]
        own[sole] = _shuffled(own[sole], component[sole], random)
        return np.where(sole[self._triplet], own[self._triplet], self.permuted(random))

    def permuted(self, random: np.random.RandomState) -> Indices:
        """Permute the conditions between workers, and within each worker who saw several.

        Workers exchange conditions only with workers who saw the same connected component.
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
    found[np.argsort(strata, kind="stable")] = values[np.argsort(strata + random.rand(len(values)))]
    return found


def _aligned(maps: Floats) -> Floats:
    """Align (conditions, objects, dim) embeddings to the principal axes of the first.

    This is a robust Procrustes analysis. Objects with a large shift get less weight, so that those
    which moved do not drag the others along.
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
    with np.errstate(invalid="ignore"):  # An embedding may have all objects at one point.
        matrix = np.corrcoef(distances)
    return float(np.mean([matrix[pair] for pair in pairs]))
