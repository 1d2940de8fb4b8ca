"""Scores of held-out answers.

Log-probabilities have a row per answer and a column per pair; column 0 is the answer given.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.questions import Questions

Metric = Literal["log_loss", "accuracy", "aggregation_accuracy"]

#: Options whose log-probabilities differ by less than this are tied: the rest is rounding error.
TIE_TOLERANCE = 1e-12


def most_probable(log_probabilities: Floats) -> np.ndarray:
    """Return a mask of each row's most probable option, and of every option tied with it."""
    best = reduce(np.maximum, log_probabilities.T)[:, None]  # NumPy is slow along short rows.
    return np.asarray(log_probabilities >= best - TIE_TOLERANCE)


def credit(log_probabilities: Floats) -> Floats:
    """Return each answer's accuracy: 1/k if it is among k most probable options, and else 0."""
    best = most_probable(log_probabilities)
    return np.asarray(best[:, 0] / sum(best.T))


def majority_credit(log_probabilities: Floats, votes: Indices) -> Floats:
    """Return whether each row's most probable option has the most votes. Ties share the credit."""
    best, most = most_probable(log_probabilities), votes == votes.max(axis=1, keepdims=True)
    return np.asarray((best & most).sum(axis=1) / best.sum(axis=1) / most.sum(axis=1))


def aggregation_credit(log_probabilities: Floats, questions: Questions) -> Floats:
    """Return each question's `majority_credit`, from the average worker's log-probabilities."""
    return majority_credit(questions.of_firsts(log_probabilities), questions.votes())


def mean_entropy(log_probabilities: Floats, answers: Answers) -> Floats:
    """Return each object's entropy in nats, averaged over the answers that show it."""
    entropy = -(np.exp(log_probabilities) * log_probabilities).sum(axis=1)
    total = np.bincount(answers.triplets.ravel(), np.repeat(entropy, 3), len(answers.objects))
    shown = answers.per_object()
    return np.asarray(total / np.where(shown, shown, np.nan))


def log_loss(log_probabilities: Floats) -> float:
    """Return minus the mean log-probability of the answers given, in nats."""
    return exact_mean(-log_probabilities[:, 0])


def accuracy(log_probabilities: Floats) -> float:
    return exact_mean(credit(log_probabilities))


def clustered_standard_error(values: Floats, cluster: Indices) -> float:
    """Return the standard error of a mean, where only different clusters are independent.

    With G clusters and N values it is sqrt(G / (G - 1) * sum_g (sum_{i in g} (v_i - mean))^2) / N,
    and NaN for a single cluster.
    """
    count = np.count_nonzero(np.bincount(cluster))
    if count < 2:
        return math.nan
    totals = np.bincount(cluster, weights=values - values.mean())
    return math.sqrt(count / (count - 1) * float(np.square(totals).sum())) / len(values)


@dataclass(frozen=True)
class Score:
    log_loss: float
    log_loss_se: float
    accuracy: float


def score(log_probabilities: Floats, cluster: Indices) -> Score:
    return Score(
        log_loss(log_probabilities),
        clustered_standard_error(-log_probabilities[:, 0], cluster),
        accuracy(log_probabilities),
    )


def exact_mean(values: Floats) -> float:
    """Return the mean, exactly where all values are equal, so that chance is exactly chance."""
    return float(values[0] + (values - values[0]).mean())
