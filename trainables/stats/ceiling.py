"""The noise ceiling: the score of a model that knows the crowd's probabilities for each question.

A few votes do not tell those probabilities, so they are estimated by empirical Bayes. The options'
logits are normal, with a spread that is log-normal across the questions, and a share of all answers
are lapses. The typical spread is fitted for each shape of this prior: its dispersion and its share
of lapses. Two or three votes a question cannot tell the shapes apart, and so the interval includes
the differences between those that fit the votes.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.data.ordering import ranks
from trainables.data.questions import Questions
from trainables.stats.crossed import CrossedSampling
from trainables.stats.intervals import Z_95, Interval
from trainables.stats.metrics import exact_mean

#: A ceiling needs this many questions with two votes or more, or else fewer with many votes in all.
ENOUGH_REPEATS, FEWEST_REPEATS, ENOUGH_VOTES = 30, 10, 200
#: The shapes, which are equally likely before the votes are seen.
_DISPERSIONS = np.array([0.01, 0.25, 0.5, 0.8, 1.2, 2])
_LAPSES = (0, 0.1, 0.2, 0.3, 0.4)
_SPREADS = np.geomspace(0.01, 200, 500)
#: The logits lie on a grid of these distances from 0, in this many directions for three options.
_RADII = np.geomspace(0.002, 400, 120)
_DIRECTIONS = 24


@dataclass(frozen=True, eq=False)
class Ceiling:
    """The best scores on the `repeated` answers for a model that does not know who answers."""

    repeated: Mask  # (answers,)
    questions: int
    accuracy: Interval
    log_loss: Interval

    def columns(self, scores: pd.DataFrame) -> dict[str, float]:
        """Return the ceiling beside a model's mean on the same answers, given its score on each."""
        found = {}
        for name, interval in (("log_loss", self.log_loss), ("accuracy", self.accuracy)):
            found[f"repeated_{name}"] = exact_mean(scores[name].to_numpy()[self.repeated])
            found |= interval.columns(f"ceiling_{name}")
        return found


def noise_ceiling(answers: Answers) -> Ceiling | None:
    """Return the noise ceiling with 95% intervals, or None if too few questions were repeated."""
    repeated = _independent_repeats(answers)
    questions = Questions.of(answers := answers.take(repeated))
    if len(questions) < (FEWEST_REPEATS if len(answers) >= ENOUGH_VOTES else ENOUGH_REPEATS):
        return None
    votes = questions.votes()
    patterns, counts = np.unique(np.sort(votes), axis=0, return_counts=True)
    fits = [_fits(patterns, counts, lapse) for lapse in _LAPSES]
    evidence, estimates, curves = (np.concatenate(part) for part in zip(*fits, strict=True))
    weights = np.exp(evidence - evidence.max())
    weights /= weights.sum()
    scores = weights @ estimates

    # Sampling error is that of the agreement between two votes, carried over to the scores.
    own, total = votes[questions.question, questions.given], votes.sum(axis=1)[questions.question]
    agreement = CrossedSampling(answers).interval((own - 1) / (total - 1), workers_each=2)
    margins = np.array([-1, 0, 1]) * (agreement.high - agreement.mean)
    of_agreement, *of_scores = curves[0]

    def interval(score: int, limits: tuple[float, float]) -> Interval:
        ends = np.interp(scores[0] + margins, of_agreement, of_scores[score - 1])
        of_shape = Z_95 * math.sqrt(weights @ np.square(estimates[:, score] - scores[score]))
        below, above = np.hypot([ends[1] - ends.min(), ends.max() - ends[1]], of_shape)
        return Interval(*np.clip(scores[score] + np.array([0, -below, above]), *limits).tolist())

    options = votes.shape[1]
    accuracy, log_loss = interval(1, (1 / options, 1)), interval(2, (0, math.log(options)))
    return Ceiling(repeated, len(questions), accuracy, log_loss)


def _independent_repeats(answers: Answers) -> Mask:
    """Mark the answers to repeated questions.

    People agree with themselves more than with others. So if there are several workers, only one
    of a worker's answers to a question counts, which is drawn at random.
    """
    question, counts = Questions.of(answers).question, np.ones(len(answers), bool)
    if np.count_nonzero(answers.per_worker()) > 1:
        order = np.random.default_rng(0).permutation(len(answers))
        firsts = np.unique(ranks([question, answers.worker])[order], return_index=True)[1]
        counts = np.isin(np.arange(len(answers)), order[firsts])
    return np.asarray(counts & (np.bincount(question, counts)[question] > 1))


@cache
def _priors(options: int) -> Floats:
    """Return the probability of each radius, with the shape (dispersions, spreads, radii)."""
    radii = _RADII ** (options - 1) * np.exp(-np.square(_RADII / _SPREADS[:, None]) / 2)
    apart = np.log(_SPREADS / _SPREADS[:, None]) / _DISPERSIONS[:, None, None]
    priors = np.exp(-np.square(apart) / 2) @ (radii / radii.sum(axis=1, keepdims=True))
    return np.asarray(priors / priors.sum(axis=2, keepdims=True))


def _fits(patterns: Indices, counts: Indices, lapse: float) -> tuple[Floats, Floats, Floats]:
    """Fit the spread of the logits to some patterns of votes, for each of the dispersions.

    Each fit has a log likelihood, its posterior means of three scores (agreement, accuracy and log
    loss), and the prior means of those at each spread.
    """
    from scipy.special import entr, softmax  # It is slow to import.

    options = patterns.shape[1]
    angles = 2 * np.pi * (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
    directions = np.cos(angles[:, None] + 2 * np.pi * np.arange(3) / 3)
    directions = directions if options == 3 else np.array([[0.5, -0.5], [-0.5, 0.5]])
    chances = softmax(_RADII[:, None, None] * directions, axis=2) * (1 - lapse) + lapse / options
    scores = np.stack([np.square(chances).sum(2), chances.max(2), entr(chances).sum(2)])

    priors = _priors(options)
    logs = np.log(chances.clip(min=1e-300)) @ patterns.T  # (radii, directions, patterns)
    likelihoods = np.exp(logs - (peaks := logs.max(axis=(0, 1))))
    marginals = (priors @ likelihoods.sum(axis=1)).clip(min=1e-300)
    evidence = (np.log(marginals) + peaks) @ counts
    best = np.arange(len(priors)), evidence.argmax(axis=1)
    totals = priors[best] @ np.einsum("srd,rdp->srp", scores, likelihoods)
    means = np.average(totals / marginals[best], axis=2, weights=counts * patterns.sum(axis=1))
    return evidence[best], means.T, np.einsum("gpr,sr->gsp", priors, scores.mean(axis=2))
