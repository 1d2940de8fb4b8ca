"""Representational similarity analysis: a model's similarities against those in the answers."""

import math

import numpy as np
from scipy.stats import rankdata

from trainables.data.answers import Answers, Floats
from trainables.data.pairs import pairs_of


class ChoiceRates:
    """People's similarity of each pair that was on offer: the share of offers that it won."""

    def __init__(self, answers: Answers) -> None:
        self.pairs = pairs_of(answers.triplets, answers.query, len(answers.objects))
        self.offers = np.bincount(self.pairs.of_answer.ravel())
        self.rates = np.bincount(self.pairs.of_answer[0], minlength=len(self.offers)) / self.offers
        self._ranks = _standard_ranks(self.rates)

    def correlation(self, similarities: Floats) -> Floats:
        """Return a value for each answer, whose mean is Spearman's correlation with the rates.

        `similarities` has the shape (answers, pairs), and a pair's values in it are averaged. The
        result's spread is each answer's first-order influence, from which intervals follow. It is
        NaN if either side is constant.
        """
        of_answer = self.pairs.of_answer
        of_pairs = np.empty(len(self.offers))
        of_pairs[of_answer] = similarities.T
        # As a correction to one of the values, the mean keeps ties between pairs exact.
        apart = similarities.T - of_pairs[of_answer]
        of_pairs += np.bincount(of_answer.ravel(), apart.ravel()) / self.offers
        own, people = _standard_ranks(of_pairs), self._ranks
        if math.isnan(rho := float((own * people).mean())):
            return np.full(len(similarities), np.nan)

        of_pair = own * people - rho * (own**2 + people**2) / 2
        of_rate = (own - rho * people) * (people * self.rates).mean() / self.rates.var()
        surprises = (np.arange(len(of_answer)) == 0)[:, None] - self.rates[of_answer]
        shares = (of_pair[of_answer] + of_rate[of_answer] * surprises) / self.offers[of_answer]
        return np.asarray(rho + shares.sum(axis=0) * len(similarities) / len(self.offers))


def _standard_ranks(values: Floats) -> Floats:
    ranks = rankdata(values)
    return np.asarray((ranks - ranks.mean()) / (ranks.std() or np.nan))
