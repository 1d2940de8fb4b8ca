"""How sure the ranking is: each row against the winner, the best baseline and the noise ceiling.

All of it comes from the test answers, since the best of many validation scores is flattered.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.answers import PAIRS, Answers, Floats, Indices
from trainables.data.ordering import ranks
from trainables.data.questions import Questions
from trainables.stats.ceiling import Ceiling, noise_ceiling
from trainables.stats.intervals import ENOUGH_WORKERS, Clustering, Interval
from trainables.stats.metrics import Metric, exact_mean

NAMES: dict[Metric, str] = {
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "aggregation_accuracy": "aggregation-based accuracy",
}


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
        return noise_ceiling(self.questions)

    @cached_property
    def kinds(self) -> dict[str, Indices]:
        """The kinds of cluster that the intervals respect, by name."""
        kinds = {"triplet": ranks(list(np.sort(self.answers.triplets, axis=1).T))}
        if self.metric == "aggregation_accuracy":  # Whose unit is a question, which has no worker.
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


def standings(
    held_out_set: HeldOutSet, scores: Mapping[int, pd.DataFrame], winner: int, baseline: int | None
) -> dict[int, dict[str, Any]]:
    """Return the leaderboard's test columns for each trial in `scores`."""
    found: dict[int, dict[str, Any]] = {}
    for trial, own in scores.items():
        row = found[trial] = {
            f"test_{name}": exact_mean(held_out_set.values(own, name))
            for name in NAMES
            if name in own
        }
        for name, other in (("winner", winner), ("baseline", baseline)):
            if other is not None and other in scores:
                between = held_out_set.difference(own, scores[other])
                keys = (f"diff_{name}", f"diff_{name}_low", f"diff_{name}_high", f"tie_{name}")
                row |= zip(keys, (*vars(between).values(), between.holds_zero), strict=True)
        if ceiling := held_out_set.ceiling:
            for name, bounds in (("log_loss", ceiling.log_loss), ("accuracy", ceiling.accuracy)):
                row[f"repeated_{name}"] = exact_mean(own[name].to_numpy()[ceiling.repeated])
                row[f"ceiling_{name}_low"], row[f"ceiling_{name}_high"] = bounds
    return found
