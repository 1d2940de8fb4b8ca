"""How likely each worker is to have clicked at random, under any model."""

import numpy as np
from scipy.special import betainc

from trainables.data.answers import PAIRS, Answers, Floats, Mask
from trainables.stats.intervals import independent_share, likelihood_weight

#: The shares of a worker's answers that may be random clicks.
_SHARES = np.linspace(0, 1, 11)
#: A worker counts as careless if more than this share of their answers are random clicks.
CARELESS_SHARE = 0.75
_ROUNDS = 200
_LEVEL = 0.05


def above_chance(agreement: Floats, answers: Answers) -> Mask:
    """Say for each worker whether random clicks would rarely reach their `agreement` on `answers`.

    This one-sided binomial test looks at the worker's own answers alone. A probability of being
    careless is also low for someone who gave too few answers to judge, if the crowd is careful.
    """
    count = answers.per_worker() * likelihood_weight(answers)
    agreed = agreement * count
    return np.asarray(betainc(agreed, count - agreed + 1, 1 / len(PAIRS[answers.query])) <= _LEVEL)


def careless_probability(log_probabilities: Floats, answers: Answers) -> Floats:
    """Return each worker's probability of being careless, from their answers' log-probabilities.

    An answer follows the model, except for the worker's own share of random clicks. How the shares
    are spread over the crowd is learnt from all workers (empirical Bayes, by EM), so that one with
    few answers is judged mostly by the crowd.
    """
    given, chance = np.exp(log_probabilities[:, 0]), 1 / log_probabilities.shape[1]
    evidence = np.column_stack(
        [
            np.bincount(
                answers.worker,
                np.log(np.maximum(share * chance + (1 - share) * given, 1e-300)),
                len(answers.workers),
            )
            for share in _SHARES
        ]
    )
    expected = (np.exp(log_probabilities) * np.maximum(log_probabilities, -700)).sum(axis=1)
    surprise = np.maximum(log_probabilities[:, 0], -700) - expected
    weight = independent_share(surprise, answers)
    likelihood = np.exp(weight * (evidence - evidence.max(axis=1, keepdims=True)))
    prior = np.ones(len(_SHARES))
    for _ in range(_ROUNDS):
        posterior = likelihood * prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        prior = posterior.sum(axis=0) + 1 / len(_SHARES)  # A uniform pseudo-count of 1.
    return np.asarray(posterior[:, _SHARES > CARELESS_SHARE].sum(axis=1))
