"""95% intervals: for a mean over answers that are not independent, and for a worker's traits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.ordering import ranks
from trainables.data.pairs import pairs_of

#: Fewer workers than this are treated as fixed, as their variance cannot be estimated well.
ENOUGH_WORKERS = 20
#: A normal distribution's 95% interval reaches this many standard deviations to each side.
Z_95 = 1.959964
_STEP = 1e-4


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float = math.nan
    high: float = math.nan

    @property
    def holds_zero(self) -> bool | None:
        return None if math.isnan(self.low) else bool(self.low <= 0 <= self.high)

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.mean, f"{name}_low": self.low, f"{name}_high": self.high}


class Clustering:
    """Clusters of several kinds. Answers may depend on each other where they share any."""

    def __init__(self, kinds: Sequence[Indices]) -> None:
        self._kinds = [ranks([each]) for each in kinds]
        self._pairs = {
            (one, other): ranks([kinds[one], kinds[other]])
            for one, other in combinations(range(len(kinds)), 2)
        }
        #: The number of clusters of the kind that has the fewest.
        self.clusters = min(int(each.max()) + 1 for each in self._kinds)

    def interval(self, values: Floats) -> Interval:
        """Return the interval for the mean of a value per answer, without bounds for one cluster.

        It takes the largest variance of any one or two kinds (Cameron, Gelbach and Miller, 2011).
        """
        from scipy.special import stdtrit  # It is slow to import, and not needed to load a model.

        mean = float(values.mean())
        if self.clusters < 2:
            return Interval(mean)
        single = [jackknife_variance(values - mean, each) for each in self._kinds]
        double = [
            single[one] + single[other] - jackknife_variance(values - mean, both)
            for (one, other), both in self._pairs.items()
        ]
        margin = float(stdtrit(self.clusters - 1, 0.975)) * math.sqrt(max(single + double))
        return Interval(mean, mean - margin, mean + margin)


def jackknife_variance(residuals: Floats, cluster: Indices) -> float:
    """Return the mean's jackknife variance, which holds up with few and unequal clusters.

    Where each answer is in several clusters, `cluster` has the shape (several, answers). A cluster
    that holds all answers is treated as fixed.
    """
    sizes = np.bincount(cluster.ravel())
    totals = np.bincount(cluster.ravel(), np.broadcast_to(residuals, cluster.shape).ravel())
    shifts = totals / (len(residuals) - sizes).clip(min=1)
    return float((len(sizes) - 1) / len(sizes) * np.square(shifts).sum())


def independent_share(residuals: Floats, answers: Answers) -> float:
    """Return the effective number of answers per answer, where one question gave several.

    It is the inverse of the design effect of some `residuals`, over each worker's questions.
    """
    if answers.question is None:
        return 1.0
    totals = np.bincount(ranks([answers.worker, answers.question]), residuals)
    apart, together = float(residuals @ residuals), float(totals @ totals)
    return apart / together if together > apart else 1.0


def likelihood_weight(answers: Answers) -> float:
    """Return each answer's weight in the likelihood, which is below 1 if a question gave several.

    It is the inverse of the design effect of the pairs' wins within one response to a question.
    For rankings of k options that is 3 / (k + 1). Repeats of a question cannot be told apart
    without a worker column, or from one worker. So each repeat is assumed to rank the pairs as all
    repeats together do, which leaves the design effect of a full ranking unchanged.
    """
    if answers.question is None:
        return 1.0
    pairs = pairs_of(answers.triplets, answers.query, len(answers.objects))
    options, question = len(pairs.of_answer), ranks([answers.worker, answers.question])
    offers = ranks([np.tile(question, options), pairs.of_answer.ravel()]).reshape(options, -1)
    offered = np.bincount(offers.ravel())
    win_rates = np.bincount(offers[0], minlength=len(offered)) / offered
    winners = win_rates.argsort(kind="stable").argsort()[offers].argmax(axis=0)
    surplus = np.eye(options)[winners].T - 1 / options

    same = ranks(list(np.sort(offers, axis=0)))
    repeats = np.zeros(question.max() + 1)
    np.maximum.at(repeats, question, np.bincount(same)[same])
    totals = np.bincount(offers.ravel(), (surplus / np.sqrt(repeats[question])).ravel())
    apart, together = float(np.square(surplus).sum()), float(totals @ totals)
    return apart / max(apart, together)


def worker_information(shifted: Callable[[Floats], Floats], count: int, answers: Answers) -> Floats:
    """Return the Fisher information on each worker's parameters, as (workers, count, count).

    `shifted` gives the answers' log-probabilities with a vector added to every worker's parameters.
    """
    probabilities = np.exp(shifted(np.zeros(count)))
    slopes = [(shifted(step) - shifted(-step)) / (2 * _STEP) for step in _STEP * np.eye(count)]
    information = np.empty((len(answers.workers), count, count))
    for one, other in np.ndindex(count, count):
        each = (probabilities * slopes[one] * slopes[other]).sum(axis=1)
        information[:, one, other] = np.bincount(answers.worker, each, len(answers.workers))
    return information * min(independent_share(each[:, 0], answers) for each in slopes)
