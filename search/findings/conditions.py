"""Whether the answers of some conditions follow different maps, and which objects moved.

The test's statistic is how much better a map for each condition fits than one map for all. Unlike a
correlation of the maps, that is not fooled by a condition with fewer answers or less care.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist

from search.errors import RunError
from search.findings.space import MOST_DRAWN
from trainables.contract import Family, MapModel
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.ordering import ranks
from trainables.settings import Configuration
from trainables.stats.geometry import principal_axes

_ALIGNING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Contrast:
    """The conditions' aligned maps, each of variance 1, and what sets them apart."""

    points: Floats  # (conditions, objects, dim); NaN for an object that a condition lacks
    gain: float  # in log-likelihood, of separate maps
    correlation: float  # of the distances in two maps, as the mean over pairs of conditions
    shifts: Floats  # (objects,): the largest distance between two of an object's places


@dataclass(frozen=True, eq=False)
class Tested:
    observed: Contrast
    p_value: float
    correlations: Floats  # under each permutation
    usual_shifts: Floats  # (objects,): their mean under the permutations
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
        self._asking = ranks([self._worker, condition, own])

    def test(self, permutations: int, on_done: Callable[[int], None] = lambda done: None) -> Tested:
        random, observed = np.random.RandomState(self._seed), self._contrast(self._condition)
        gains, correlations, shifts = [observed.gain], [], [observed.shifts]
        for done in range(1, permutations + 1):
            each = self._contrast(self.permuted(random))
            gains.append(each.gain)
            correlations.append(each.correlation)
            shifts.append(each.shifts)
            on_done(done)
        # Westfall and Young's correction, on shifts in units of each object's own.
        table = pd.DataFrame(shifts)
        scores = table / np.sqrt(np.square(table).mean() + 1e-12)
        beyond = scores.max(axis=1).to_numpy()[:, None] >= scores.iloc[0].to_numpy()
        return Tested(
            observed,
            float(np.mean(np.array(gains) >= observed.gain - 1e-9)),
            np.array(correlations),
            table[1:].mean().to_numpy(),
            np.where(np.isnan(observed.shifts), np.nan, beyond.mean(axis=0)),
        )

    def permuted(self, random: np.random.RandomState) -> Indices:
        """Deal the conditions anew: among whole workers, and within each who saw several.

        Whole workers change places only with those who saw the same group of objects.
        """
        own, task = np.zeros((2, len(self.saw_several)), np.int64)
        own[self._worker] = self._condition
        task[self._worker] = self._answers.groups()[self._answers.triplets[:, 0]]
        own[self._sole] = _shuffled(own[self._sole], task[self._sole], random)
        firsts = np.unique(self._asking, return_index=True)[1]
        within = _shuffled(self._condition[firsts], self._worker[firsts], random)[self._asking]
        return np.where(self.saw_several[self._worker], within, own[self._worker])

    def _contrast(self, condition: Indices) -> Contrast:
        parts = [self._answers.take(condition == each) for each in range(self.count)]
        models, likelihoods = zip(*map(self._fit, parts), strict=True)
        gain = sum(likelihoods)
        if self._answers.workers and self.saw_several.any():  # Otherwise it is a constant.
            # The one map for all lets a worker's care differ between conditions, as the others do.
            names = tuple(map(str, range(len(self._answers.workers) * self.count)))
            apart = replace(
                self._answers, workers=names, worker=self._worker * self.count + condition
            )
            gain -= self._fit(apart)[1]
        points = np.array([model.points[:, 0] for model in models])
        aligned, shared = np.full_like(points, np.nan), ranks([each.groups() for each in parts])
        sets = [np.flatnonzero(shared == each) for each in np.flatnonzero(np.bincount(shared) > 2)]
        for members in sets:
            aligned[:, members] = _aligned(points[:, members])
        pairs = list(combinations(range(self.count), 2))
        shifts = np.max([np.linalg.norm(aligned[i] - aligned[j], axis=1) for i, j in pairs], axis=0)
        return Contrast(aligned, gain, _correlation(aligned, sets, pairs), shifts)

    def _fit(self, answers: Answers) -> tuple[MapModel, float]:
        model, report = self._family.fit_model(self._configuration, answers, self._seed)
        if not isinstance(model, MapModel):
            raise RunError(f"A condition's fit failed: {report.error}")
        return model, float(model.log_probabilities(answers.triplets, answers.worker)[:, 0].sum())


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
