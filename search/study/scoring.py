"""The folds that trials are sent, and a trial's scores over those that it has reached."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from trainables.contract import Folds, Report
from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.data.questions import Questions
from trainables.data.splits import TEST, Masks, Split
from trainables.stats import metrics
from trainables.stats.metrics import Metric

#: The latest of each fold.
Reports = Mapping[int, Report]
#: For so many sets of folds the questions are remembered. Each takes as much room as its answers.
_KEPT_QUESTIONS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class ValidationFolds(Folds):
    """Folds with what it takes to score a trial: the search's metric, and each answer's cluster."""

    cluster: Indices
    metric: Metric

    @cached_property
    def scoring(self) -> "Scoring":
        return Scoring(self)


def validation_folds(
    answers: Answers, split: Split, metric: Metric = "log_loss"
) -> ValidationFolds:
    """Return the folds that search trials are sent. The test answers are not among them."""
    rest = split.fold != TEST
    return ValidationFolds(
        answers.take(rest),
        Masks(split.folds, partial(np.equal, split.fold[rest])),
        split.left_out and Masks(split.folds, partial(_among, rest, split.left_out)),
        with_average_worker=metric == "aggregation_accuracy",
        cluster=split.cluster[rest],
        metric=metric,
    )


def _among(rows: Mask, masks: Sequence[Mask], fold: int) -> Mask:
    return masks[fold][rows]


class Scoring:
    """A scorer of the reports of fits on some folds."""

    def __init__(self, folds: ValidationFolds) -> None:
        self._answers, self._cluster, self._metric = folds.answers, folds.cluster, folds.metric
        self._rows = [np.flatnonzero(mask) for mask in folds.held_out]
        self._questions = lru_cache(_KEPT_QUESTIONS)(self._questions_of)

    def log_probabilities(self, reports: Reports, for_average_worker: bool = False) -> Floats:
        """Return the held-out log-probabilities of the reports, fold after fold."""
        parts = []
        for fold in sorted(reports):
            if (scored := reports[fold].log_probabilities) is not None:
                count = len(self._rows[fold])
                parts.append(scored[count:] if for_average_worker else scored[:count])
        return np.concatenate(parts)

    def loss(self, reports: Reports) -> float:
        """Return the score so far for a pruner, in the form of `Outcome.loss`."""
        if self._metric == "log_loss":
            return metrics.log_loss(self.log_probabilities(reports))
        return 1 - float(self._credits(reports)[0].mean())

    def scores(self, reports: Reports) -> dict[str, float]:
        """Return the validation scores, named as the fields of an `Outcome`."""
        cluster = self._cluster[self._of(reports)]
        score = metrics.score(self.log_probabilities(reports), cluster)
        found = {f"val_{name}": value for name, value in vars(score).items()}
        if self._metric != "log_loss":
            credits, rows = self._credits(reports)
            found.setdefault(f"val_{self._metric}", float(credits.mean()))
            found["val_metric_se"] = metrics.clustered_standard_error(credits, cluster[rows])
        return found

    def _of(self, folds: Iterable[int]) -> Indices:
        return np.concatenate([self._rows[fold] for fold in sorted(folds)])

    def _questions_of(self, folds: tuple[int, ...]) -> Questions:
        return Questions.of(self._answers.take(self._of(folds)))

    def _credits(self, reports: Reports) -> tuple[Floats, Indices | slice]:
        """Return the credit that each answer or question earns, and which answers those are."""
        if self._metric == "accuracy":
            return metrics.credit(self.log_probabilities(reports)), slice(None)
        questions = self._questions(tuple(sorted(reports)))
        scored = self.log_probabilities(reports, for_average_worker=True)
        return metrics.aggregation_credit(scored, questions), questions.firsts
