"""A trial's validation scores, over the folds that it has reached."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from trainables.contract import Report
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.questions import Questions
from trainables.data.splits import Split
from trainables.stats import metrics
from trainables.stats.metrics import Metric

#: The latest of each fold.
Reports = Mapping[int, Report]
#: For so many sets of folds the questions are remembered. Each takes as much room as its answers.
_KEPT_QUESTIONS = 5


class Scoring:
    """A scorer of reports. Aggregation-based accuracy also needs the `answers`."""

    def __init__(self, split: Split, metric: Metric, answers: Answers | None) -> None:
        self._split, self._metric, self._answers = split, metric, answers
        self._rows = [np.flatnonzero(split.fold == fold) for fold in range(split.folds)]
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
        cluster = self._split.cluster[self._of(reports)]
        score = metrics.score(self.log_probabilities(reports), cluster)
        found = {f"val_{name}": value for name, value in vars(score).items()}
        if self._metric != "log_loss":
            credits, rows = self._credits(reports)
            found.setdefault(f"val_{self._metric}", float(credits.mean()))
            found["val_metric_se"] = metrics.clustered_standard_error(credits, cluster[rows])
        return found

    def _of(self, folds: Iterable[int]) -> Indices:
        return np.concatenate([self._rows[fold] for fold in sorted(folds)])

    def _questions_of(self, answers: Answers, folds: tuple[int, ...]) -> Questions:
        return Questions.of(answers.take(self._of(folds)))

    def _credits(self, reports: Reports) -> tuple[Floats, Indices | slice]:
        """Return the credit that each answer or question earns, and which answers those are."""
        if self._metric == "accuracy" or self._answers is None:
            return metrics.credit(self.log_probabilities(reports)), slice(None)
        questions = self._questions(self._answers, tuple(sorted(reports)))
        scored = self.log_probabilities(reports, for_average_worker=True)
        return metrics.aggregation_credit(scored, questions), questions.firsts
