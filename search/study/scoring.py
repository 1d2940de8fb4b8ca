"""The validation folds that are sent to trials, and a trial's scores on the folds so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from trainables.contract import Folds, Report
from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.data.questions import Questions
from trainables.data.splits import TEST, Masks, Split
from trainables.stats import metrics
from trainables.stats.metrics import Metric

#: A trial's latest report for each fold that it has reached.
Reports = Mapping[int, Report]
#: The number of sets of folds whose questions are cached. Each takes as much memory as its answers.
_CACHED_QUESTIONS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class ValidationFolds(Folds):
    """Folds that can score a trial, by the search's `metric` and with each answer's `cluster`."""

    cluster: Indices
    metric: Metric

    def log_probabilities(self, reports: Reports, for_average_worker: bool = False) -> Floats:
        """Return the held-out log-probabilities of the reports, fold after fold."""
        parts = []
        for fold in sorted(reports):
            if (scored := reports[fold].log_probabilities) is not None:
                count = len(self._rows[fold])
                parts.append(scored[count:] if for_average_worker else scored[:count])
        return np.concatenate(parts)

    def scores(self, reports: Reports) -> dict[str, float]:
        """Return the validation scores, named as the fields of an `Outcome`."""
        cluster, scored = self.cluster[self._rows_of(reports)], self.log_probabilities(reports)
        score = metrics.score(scored, cluster)
        scores = {f"val_{name}": value for name, value in vars(score).items()}
        if self.metric == "accuracy":
            credit = metrics.credit(scored)
            scores["val_metric_se"] = metrics.clustered_standard_error(credit, cluster)
        elif self.metric == "aggregation_accuracy":
            questions = self._questions(tuple(sorted(reports)))
            scored = self.log_probabilities(reports, for_average_worker=True)
            credit, cluster = (
                metrics.aggregation_credit(scored, questions),
                cluster[questions.firsts],
            )
            scores["val_aggregation_accuracy"] = float(credit.mean())
            scores["val_metric_se"] = metrics.clustered_standard_error(credit, cluster)
        return scores

    def _rows_of(self, folds: Iterable[int]) -> Indices:
        return np.concatenate([self._rows[fold] for fold in sorted(folds)])

    @cached_property
    def _rows(self) -> list[Indices]:
        return [np.flatnonzero(mask) for mask in self.held_out]

    @cached_property
    def _questions(self) -> Callable[[tuple[int, ...]], Questions]:
        """A cached function that groups the held-out answers of some folds by question."""
        return lru_cache(_CACHED_QUESTIONS)(
            lambda folds: Questions.of(self.answers.take(self._rows_of(folds)))
        )


def validation_folds(
    answers: Answers, split: Split, metric: Metric = "log_loss"
) -> ValidationFolds:
    """Return the folds that are sent to the search's trials. They exclude the test answers."""
    rest = split.fold != TEST
    unscored = None if split.unscored is None else split.unscored[rest]
    left_out = split.left_out and Masks(split.folds, partial(_mask_within, rest, split.left_out))
    sent = Split(split.folds, split.fold[rest], split.cluster[rest], left_out, unscored)
    return ValidationFolds(
        answers.take(rest),
        Masks(split.folds, sent.scored),
        left_out if unscored is None else Masks(split.folds, partial(_not_trained_on, sent)),
        with_average_worker=metric == "aggregation_accuracy",
        cluster=sent.cluster,
        metric=metric,
    )


def _mask_within(rows: Mask, masks: Sequence[Mask], fold: int) -> Mask:
    return masks[fold][rows]


def _not_trained_on(split: Split, fold: int) -> Mask:
    return ~split.training(fold)
