"""How sure the ranking is: each row against the winner, the best baseline, the ceiling and chance.

Intervals come from the test answers, since the best of many validation scores is optimistic. If
no model is shown to beat chance, a run claims no winner or map, and judges no worker.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, stdtrit

from search.ranking.records import Record
from trainables.data.answers import PAIRS, ROLES, Answers, Floats, Indices, triplet_clusters
from trainables.data.questions import Questions
from trainables.data.splits import Split
from trainables.stats.ceiling import Ceiling, noise_ceiling
from trainables.stats.intervals import ENOUGH_WORKERS, Clustering, Interval
from trainables.stats.metrics import Metric, exact_mean

NAMES: dict[Metric, str] = {
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "aggregation_accuracy": "aggregation-based accuracy",
}
#: The significance level for all trials together. It is low because the folds' training sets
#: overlap, so their scores agree by luck more often than the standard error implies.
_LUCK = 0.01
#: With fewer test triplets, equal scores can give an interval of no width.
_FEWEST_TRIPLETS = 5
#: A crowd favours a side if that side's share of the answers is this far above chance.
_SIDE_BIAS = 0.1


def chance(answers: Answers, metric: Metric) -> float:
    options = len(PAIRS[answers.query])
    return math.log(options) if metric == "log_loss" else 1 / options


@dataclass(frozen=True, eq=False)
class HeldOutSet:
    """Held-out answers, with the clusters that the split keeps together and what it calls them.

    A model's scores on them are a table with a row per answer and a column per metric.
    """

    answers: Answers
    cluster: Indices
    by: str
    metric: Metric

    @cached_property
    def questions(self) -> Questions:
        return Questions.of(self.answers)

    @cached_property
    def ceiling(self) -> Ceiling | None:
        return noise_ceiling(self.answers)

    @cached_property
    def kinds(self) -> dict[str, Indices]:
        """The kinds of cluster that the intervals respect, by name."""
        kinds = {"triplet": triplet_clusters(self.answers.triplets)}
        if self.metric == "aggregation_accuracy":  # Its unit is a question, which has no worker.
            kinds |= {self.by: self.cluster} if self.by != "worker" else {}
            return {name: each[self.questions.firsts] for name, each in kinds.items()}
        enough = np.count_nonzero(self.answers.per_worker()) >= ENOUGH_WORKERS
        return kinds | {self.by: self.cluster} | ({"worker": self.answers.worker} if enough else {})

    def values(self, scores: pd.DataFrame, metric: Metric | None = None) -> Floats:
        """Return a score for each answer, or in aggregation-based accuracy for each question."""
        metric = metric or self.metric
        values = scores[metric].to_numpy(np.float64)
        return values[self.questions.firsts] if metric == "aggregation_accuracy" else values

    def difference(self, scores: pd.DataFrame, other: pd.DataFrame | None) -> Interval:
        """Return the difference from another model's scores, or without those from chance."""
        against = chance(self.answers, self.metric) if other is None else self.values(other)
        return self.clustering.interval(self.values(scores) - against)

    @cached_property
    def clustering(self) -> Clustering:
        return Clustering(list(self.kinds.values()))


def validation_difference(
    answers: Answers, split: Split, unit: str
) -> Callable[[Floats, Floats], Interval]:
    """Return a function for the paired difference of two models' validation log losses.

    It takes their log-probabilities, fold after fold.
    """
    rows = split.validated()
    clustering = HeldOutSet(answers.take(rows), split.cluster[rows], unit, "log_loss").clustering
    return lambda own, other: clustering.interval(other[:, 0] - own[:, 0])


def standings(
    test_set: HeldOutSet, scores: Mapping[int, pd.DataFrame], winner: int, baseline: int | None
) -> dict[int, dict[str, Any]]:
    """Return the leaderboard's test columns for each trial in `scores`."""
    found: dict[int, dict[str, Any]] = {}
    for trial, own in scores.items():
        row = found[trial] = {
            f"test_{name}": exact_mean(test_set.values(own, name)) for name in NAMES if name in own
        }
        for name, other in (("winner", winner), ("baseline", baseline)):
            if other is not None and other in scores:
                between = test_set.difference(own, scores[other])
                row |= between.columns(f"diff_{name}") | {f"tie_{name}": between.holds_zero}
        if ceiling := test_set.ceiling:
            row |= ceiling.columns(own)
    return found


def beats_chance_on_test(test_set: HeldOutSet, scores: pd.DataFrame) -> bool:
    """Say whether the 95% interval of these scores lies on the better side of chance.

    The question is whether these workers' answers can be predicted. So a handful of workers, or of
    the split's other clusters, are taken as given and not as a sample.
    """
    kinds = [
        each
        for name, each in test_set.kinds.items()
        if len(np.unique(each)) >= (_FEWEST_TRIPLETS if name == "triplet" else ENOUGH_WORKERS)
    ]
    if not kinds:
        return False
    between = Clustering(kinds).interval(
        test_set.values(scores) - chance(test_set.answers, test_set.metric)
    )
    return between.high < 0 if test_set.metric == "log_loss" else between.low > 0


def beats_chance_on_validation(complete: Sequence[Record], answers: Answers, clusters: int) -> bool:
    """Say whether any trial's log loss beats chance, with Bonferroni's correction."""
    if not complete or clusters < 2:
        return False
    margin = float(stdtrit(clusters - 1, 1 - _LUCK / len(complete)))
    return any(
        each.outcome.score("log_loss") + margin * each.outcome.standard_error("log_loss")
        < chance(answers, "log_loss")
        for each in complete
    )


def follows_the_layout(rows: pd.DataFrame, answers: Answers, complete: Sequence[Record]) -> bool:
    """Return True if always choosing the same side predicts as well as the best trial.

    Then no model has learnt anything about similarity. A model can predict workers who always press
    left only if the questions list their objects in one fixed order, so that is required too. It
    excludes the many exports that merely put the chosen option first.
    """
    *shown, answer = ROLES[answers.query]
    sides = shown[-len(PAIRS[answers.query]) :]
    shares = np.array([(rows[side] == rows[answer]).mean() for side in sides])
    best = min((each.outcome.score("log_loss") for each in complete), default=math.inf)
    if shares.max() < 1 / len(sides) + _SIDE_BIAS or best < entr(shares).sum():
        return False
    from scipy.sparse import coo_array  # It is slow to import.
    from scipy.sparse.csgraph import connected_components

    places, options = pd.factorize(pd.concat([rows[side] for side in sides]))
    before, after = places[: -len(rows)], places[len(rows) :]
    links = coo_array((np.ones(len(before)), (before, after)), (len(options),) * 2).tocsr()
    in_order = connected_components(links, connection="strong")[0] == len(options)
    return bool(in_order and links.nnz >= 2 * len(options))  # Few links are in order by luck.
