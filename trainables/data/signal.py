"""A quick cross-validation that measures how predictable a set of answers is.

Misinterpreting a file's columns gives answers that no embedding predicts, or that only show which
objects are picked often. An embedding is therefore compared with two baselines: guessing, and the
objects' popularity.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from trainables.data.answers import PAIRS, Answers, Floats, Indices, Mask

#: Fits an embedding without each mask's answers, and returns their log-probabilities.
Predict = Callable[[Answers, Sequence[Mask]], Floats]

#: A study with very few answers gets twice as many folds. In a large study, folds are scored only
#: until enough answers have been held out.
_FOLDS, _VERY_FEW, _ENOUGH_SCORED = 5, 100, 2000
#: The logits are scaled by the best of these factors, so that scores do not depend on the strength
#: of the regularisation.
_FACTORS = np.concatenate([[0], np.geomspace(1 / 16, 8, 15)])


@dataclass(frozen=True, eq=False)
class Signal:
    """The held-out predictions of some `rows` of the answers.

    For each of these rows, `margins` holds the logit of the given answer minus the logit of each
    other option. Rows of one `cluster` were held out together.
    """

    answers: Answers
    held_out: Sequence[Mask]
    rows: Indices
    cluster: Indices
    margins: Floats

    @classmethod
    def of(cls, answers: Answers, cluster: Indices, predict: Predict, paired: bool = False) -> Self:
        """Cross-validate the answers.

        `paired` means that they come in twos, each two from one choice of the most central of three
        objects. The same clusters always get the same folds, so that interpretations of one file
        can be compared row by row.
        """
        numbers = np.unique(cluster, return_inverse=True)[1]
        count = 2 * _FOLDS if len(answers) <= _VERY_FEW else _FOLDS
        fold = (np.random.RandomState(0).permutation(numbers.max() + 1) % count)[numbers]
        used = np.searchsorted(np.bincount(fold).cumsum(), _ENOUGH_SCORED) + 1
        held_out = [fold == number for number in range(min(used, fold.max() + 1))]
        rows = np.flatnonzero(np.any(held_out, axis=0))
        logs = np.zeros((len(answers), len(PAIRS[answers.query])))
        logs = predict(answers, held_out) if fold.max() else logs
        margins = (logs[:, :1] - logs[:, 1:])[rows]
        if paired:
            rows, margins = rows[::2], margins.reshape(-1, 2)
        return cls(answers, held_out, rows, numbers[rows], margins)

    @property
    def chance(self) -> float:
        return float(1 / (self.margins.shape[1] + 1))

    @property
    def accuracy(self) -> float:
        return _accuracy(self.margins)

    @cached_property
    def gains(self) -> Floats:
        """Each row's log-likelihood minus the log-likelihood of guessing."""
        return _gains(self.margins)

    @property
    def over_chance(self) -> float:
        """By how many standard errors the embedding predicts better than guessing."""
        return self._standard_errors(self.gains)

    @property
    def over_popularity(self) -> float:
        """By how many standard errors the embedding predicts better than popularity alone.

        The result is never greater than `over_chance`.
        """
        return min(
            self._standard_errors(self.gains - _gains(self._by_popularity)), self.over_chance
        )

    @property
    def popularity_accuracy(self) -> float:
        return _accuracy(self._by_popularity)

    def __str__(self) -> str:
        return f"{self.accuracy:.0%} of held-out answers, where guessing gives {self.chance:.0%}"

    def _standard_errors(self, gains: Floats) -> float:
        """Convert a held-out log-likelihood ratio to a score that is standard normal by chance.

        The score is the square root of the ratio, not of twice the ratio as usual, because in
        cross-validation any two answers each help to predict the other, and so count twice. A
        design effect discounts repeats of a question.
        """
        deviations = gains - gains.mean()
        design_effect = (np.bincount(self.cluster, deviations) ** 2).sum() / max(
            (deviations**2).sum(), 1e-12
        )
        return float(np.sqrt(max(gains.sum(), 0) / max(design_effect, 1)))

    @cached_property
    def _by_popularity(self) -> Floats:
        """The margins of a Bradley-Terry model, which uses only how often each object is picked."""
        triplets, count = self.answers.triplets, len(self.answers.objects)
        others = [1] if self.answers.query == "anchored" else [1, 0]
        margins = np.zeros((len(triplets), len(others)))
        for mask in self.held_out:
            kept, left_out = triplets[~mask][:, others], triplets[~mask][:, [2] * len(others)]
            strength = _bradley_terry(kept.ravel(), left_out.ravel(), count)
            margins[mask] = strength[triplets[mask][:, others]] - strength[triplets[mask][:, 2:]]
        return margins[np.any(self.held_out, axis=0)].reshape(self.margins.shape)


def _accuracy(margins: Floats) -> float:
    return float(((margins >= 0).all(axis=1) / (1 + (margins == 0).sum(axis=1))).mean())


def _gains(margins: Floats) -> Floats:
    scaled = np.exp(-(_FACTORS[:, None, None] * margins).clip(-50, 50))
    gains = np.log(margins.shape[1] + 1) - np.log1p(scaled.sum(axis=2))
    return np.asarray(gains[gains.sum(axis=1).argmax()])


def _bradley_terry(winners: Indices, losers: Indices, count: int) -> Floats:
    from scipy.optimize import minimize  # It is slow to import.
    from scipy.special import expit, log_expit

    def loss(strength: Floats) -> tuple[float, Floats]:
        lead = strength[winners] - strength[losers]
        upset = expit(-lead)
        slope = np.bincount(losers, upset, count) - np.bincount(winners, upset, count)
        return 0.05 * strength @ strength - log_expit(lead).sum(), 0.1 * strength + slope

    options = {"maxiter": 60}
    return np.asarray(
        minimize(loss, np.zeros(count), jac=True, method="L-BFGS-B", options=options).x
    )
