"""The score statistic that compares conditions, which measures how far they pull objects apart.

Under one embedding for all conditions, each answer's log-likelihood has a gradient in the
coordinates of its three objects, which is called its score. If the conditions are equal, each
condition contributes about its expected share of an object's total score.
"""

from typing import cast

import numpy as np
from scipy.linalg import orth
from scipy.sparse import coo_array, csc_array

from trainables.capabilities import HasGradients
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.ordering import ranks

_TINY, _LEAST_SIGNAL = 1e-12, 0.05


class Scores:
    """The scores of some answers under a `model` that was fitted to them all.

    `unit` has a number for each answer, which is the same for answers that are permuted together.
    """

    def __init__(
        self, model: MapModel, answers: Answers, condition: Indices, unit: Indices
    ) -> None:
        self._answers, self._count = answers, int(condition.max()) + 1
        scored = model.log_probabilities(answers.triplets, answers.worker)
        changes = _reliability_changes(scored)
        residuals, signal = _calibrated(np.exp(scored), changes, condition)
        scores, expected, information = [], [], np.zeros(len(answers))
        for slopes in cast(HasGradients, model).coordinate_gradients(answers):
            scores.append(np.einsum("ap,apd->ad", residuals, slopes))
            expected.append(np.einsum("apc,apd->acd", changes, slopes))
            information += np.einsum("ap,apd->a", np.exp(scored), slopes**2)
        # With each condition weighted by its signal over its noise, its share of the scores'
        # variance is also its share of the influence on the fitted model.
        noise = np.bincount(condition, np.square(scores).sum(axis=(0, 2))) + _TINY
        weights = signal * np.bincount(condition, information) / noise
        self._scores = np.array(scores) * weights[condition, None]  # (3, answers, dim)
        # A permutation moves whole units, so it needs only each unit's totals.
        self._firsts, self._units = np.unique(unit, return_index=True)[1], np.bincount(unit)
        self._sizes = np.bincount(unit, np.square(self._scores).sum(axis=(0, 2)))
        self._unit_scores = self._by_unit(self._scores, unit)
        self._unit_shown = self._by_unit(np.ones((3, len(answers), 1)), unit)

        self._sd = np.sqrt(self._summed(self._scores**2) + _TINY)
        by_reliability = (
            (self._summed(each) / self._sd).ravel()
            for each in np.moveaxis(np.array(expected), 2, 0)
        )
        self._reliability = orth(np.column_stack([*by_reliability]))
        self._by_triplet = self._shared_misfit(condition, unit)

    def statistics(self, condition: Indices, random: np.random.RandomState | None = None) -> Floats:
        """Return each object's chi-squared statistic, without any effect of unequal reliability.

        With `random`, it includes a draw of the model's errors on repeated triplets. All answers to
        a triplet share such an error. It cancels if every condition has that triplet. Otherwise it
        looks like a difference, which no permutation of workers or of their answers reproduces.
        """
        members, shares = self._members(condition), self._shares(condition)
        total = (self._unit_scores @ members).T.reshape(self._count, *self._sd.shape)
        excess = (total - shares * total.sum(axis=0)) / (self._sd * np.sqrt(shares))
        flat = excess.reshape(self._count, -1)
        if random:
            signs = random.choice([-1.0, 1.0], self._by_triplet.shape[1])
            flat = flat + (self._by_triplet @ signs).reshape(flat.shape)
        flat = flat - flat @ self._reliability @ self._reliability.T
        return np.asarray(np.square(flat).reshape(excess.shape).sum(axis=(0, 2)))

    def _summed(self, values: Floats) -> Floats:
        """Sum (3, answers, dim) values by object, to (objects, dim)."""
        shown, objects = self._answers.triplets.T.ravel(), len(self._answers.objects)
        columns = values.reshape(len(shown), -1).T
        return np.column_stack([np.bincount(shown, column, objects) for column in columns])

    def _by_unit(self, values: Floats, unit: Indices) -> csc_array:
        """Sum (3, answers, dim) values by object and unit, to (objects * dim, units)."""
        dim, shown = values.shape[2], self._answers.triplets.T[:, :, None]
        rows, columns = np.broadcast_arrays(shown * dim + np.arange(dim), unit[:, None])
        shape = len(self._answers.objects) * dim, unit.max() + 1
        return coo_array((values.ravel(), (rows.ravel(), columns.ravel())), shape).tocsc()

    def _members(self, condition: Indices) -> Floats:
        """Return the (units, conditions) indicator matrix."""
        return np.eye(self._count).take(condition[self._firsts], axis=0)

    def _shares(self, condition: Indices) -> Floats:
        """Return each condition's share of an object's variance, as (conditions, objects, 1)."""
        members = self._members(condition)
        sizes = self._sizes @ members / np.maximum(self._units @ members, 1)
        variances = (self._unit_shown @ members * sizes).T[:, :, None] + _TINY
        return np.asarray(variances / variances.sum(axis=0))

    def _shared_misfit(self, condition: Indices, unit: Indices) -> csc_array:
        """Return each repeated triplet's part in the standardised excess scores, as a column.

        The columns are scaled to the share of their variance that comes from agreement between
        different units, as the permutations account for the rest.
        """
        triplet, triplets = self._answers.question_clusters(), self._answers.triplets
        response = ranks([triplet, unit])
        units = np.bincount(triplet[np.unique(response, return_index=True)[1]])
        repeated = np.flatnonzero(units[triplet] > 1)

        shown = triplets[repeated].T
        shares = self._shares(condition)[:, shown]
        is_own = (condition[repeated] == np.arange(self._count)[:, None])[:, None, :, None]
        values = (is_own - shares) / np.sqrt(shares) * self._scores[:, repeated] / self._sd[shown]
        size = self._count * self._sd.size
        cells = np.arange(size).reshape(self._count, *self._sd.shape)[:, shown]

        def by(cluster: Indices, values: Floats) -> csc_array:
            columns = np.broadcast_to(cluster[repeated, None], values.shape).ravel()
            shape = size, cluster.max() + 1
            return coo_array((values.ravel(), (cells.ravel(), columns)), shape).tocsc()

        # The usual correction for the number of clusters, which are an object's distinct triplets.
        firsts = np.unique(triplet, return_index=True)[1]
        clusters = np.maximum(self._answers.take(firsts).per_object(), 2)[shown, None]
        together = by(triplet, values * np.sqrt(clusters / (clusters - 1)))
        share = np.square(by(response, values).data).sum() / (
            np.square(together.data).sum() + _TINY
        )
        return together * np.sqrt(max(1 - share, 0))


def _reliability_changes(log_probabilities: Floats) -> Floats:
    """Return how (answers, pairs) probabilities change with fewer guesses or sharper choices.

    The two changes lie along a last axis.
    """
    chances = np.exp(log_probabilities)
    centred = log_probabilities - (chances * log_probabilities).sum(axis=1, keepdims=True)
    return np.stack([chances - 1 / chances.shape[1], chances * centred], axis=2)


def _calibrated(chances: Floats, changes: Floats, condition: Indices) -> tuple[Floats, Floats]:
    """Return the (answers, pairs) residuals, less what each condition's reliability explains.

    The second result is how strongly each condition's answers follow the model, where 1 is usual.
    """
    residuals, signal = (np.arange(chances.shape[1]) == 0) - chances, []
    for rows in (condition == each for each in range(condition.max() + 1)):
        own, predicted = residuals[rows].ravel(), changes[rows].reshape(-1, 2)
        residuals[rows] -= changes[rows] @ np.linalg.lstsq(predicted, own)[0]
        signal.append(1 + np.linalg.lstsq(predicted[:, :1], own)[0][0])
    return residuals, np.maximum(signal, _LEAST_SIGNAL)
