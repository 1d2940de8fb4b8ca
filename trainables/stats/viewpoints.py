"""Whether workers differ in their dimension weights, and whether they form clusters.

A worker's weights, or matrix, have a scale and a shape. The scale is the worker's ability (`care`).
The shape, here called a viewpoint, is how the worker divides attention among the dimensions. Each
comparison scores held-out answers with every worker's fitted scale, and changes only the shapes.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from trainables.capabilities import worker_weights
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.stats.intervals import Clustering, Interval, independent_share

MOST_GROUPS = 5
#: A further cluster must add this share of the whole gain from individual weights.
LEAST_OF_GAIN = 0.1
_ROUNDS = 2


class Viewpoints:
    """The workers' normalised weights. Means weight each worker by their `fitted` answers.

    A viewpoint is (axes,) weights or an (axes, axes) matrix, under which the map's variance is 1.
    """

    def __init__(self, model: Any, weights: Floats, fitted: Answers) -> None:
        self._model, self.fitted, self.counts = model, fitted, fitted.per_worker()
        points = model.points.reshape(len(model.points), -1)
        self._points = points - points.mean(axis=0)
        self._spread = self._points.T @ self._points / len(points) + 1e-12 * np.eye(len(points.T))
        sizes = self._shares(weights).sum(axis=1)
        self._sizes = sizes.reshape(-1, *[1] * (weights.ndim - 1))
        self.own: Floats = weights / self._sizes

    @classmethod
    def of(cls, model: MapModel, fitted: Answers) -> "Viewpoints | None":
        weights = worker_weights(model)
        return None if weights is None else cls(model, weights, fitted)

    def log_likelihoods(self, viewpoints: Floats, answers: Answers) -> Floats:
        """Score each answer with these viewpoints: one for each worker, or one for all."""
        model = self._model.with_worker_weights(self._sizes * viewpoints)
        return np.asarray(model.log_probabilities(answers.triplets, answers.worker)[:, 0])

    def centres(self, membership: Floats) -> Floats:
        """Return the mean viewpoint of each column of a (workers, clusters) membership."""
        weights = membership * self.counts[:, None] + 1e-12
        return np.tensordot((weights / weights.sum(axis=0)).T, self.own, 1)

    @cached_property
    def crowd(self) -> Floats:
        return np.asarray(self.centres(np.ones((len(self.own), 1)))[0])

    def clustered(self, groups: int, seed: int) -> Floats:
        """Return a (workers, clusters) membership of 0 and 1, by K-means on the weighted maps."""
        from sklearn.cluster import KMeans  # It is slow to import.
        from threadpoolctl import threadpool_limits

        root = _root(self._spread)
        seen = self._shares(self.own) if self.own.ndim == 2 else root @ self.own @ root
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore"),
        ):  # Workers may be equal.
            labels = KMeans(groups, n_init=5, random_state=seed).fit_predict(
                seen.reshape(len(seen), -1), sample_weight=self.counts + 1e-9
            )
        return np.asarray(np.eye(groups)[labels])

    def seen_from(self, viewpoint: Floats) -> Floats:
        """Return the (objects, axes) coordinates after weighting them by a viewpoint."""
        if viewpoint.ndim == 1:
            return np.asarray(self._points * np.sqrt(viewpoint))
        return np.asarray(self._points @ _root(viewpoint))

    def variances(self) -> Floats:
        """Return the (workers, axes) variances of the coordinates `seen_from` each worker."""
        if self.own.ndim == 2:
            return self._shares(self.own)
        return np.array([((root := _root(own)) @ self._spread * root).sum(1) for own in self.own])

    def _shares(self, weights: Floats) -> Floats:
        """Return each worker's weighted variance along each axis."""
        if weights.ndim == 2:
            return np.asarray(weights * np.diag(self._spread))
        return np.asarray((weights * self._spread).sum(axis=2))


def _root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.sqrt(values.clip(0))) @ vectors.T)


@dataclass(frozen=True, eq=False)
class HeldOutFit:
    """A model, with masks of the answers that it was fitted to and of those that it never saw."""

    model: MapModel
    training: Mask
    held_out: Mask


@dataclass(frozen=True)
class Scored:
    """The held-out log loss under one assignment of viewpoints, and two paired differences."""

    log_loss: float
    from_care: Interval  # from giving every worker the crowd's viewpoint
    from_own: Interval  # from giving every worker their own


@dataclass(frozen=True)
class Evidence:
    """Held-out scores. `grouped` is for 2, 3, ... clusters, of which `groups` are supported."""

    answers: int
    care: Scored
    shuffled: Scored
    own: Scored
    grouped: Sequence[Scored]
    groups: int
    differ: bool


def examine(
    fits: Sequence[HeldOutFit], answers: Answers, cluster: Indices, seed: int
) -> Evidence | None:
    """Compare assignments of viewpoints, or return None if too few held-out workers are known.

    Workers are clustered again in each fit, so that no held-out answer affects the clusters.
    """
    scored, parts = [], []
    for fit in fits:
        if known := Viewpoints.of(fit.model, answers.take(fit.training)):
            rows = np.flatnonzero(fit.held_out & (known.counts > 0)[answers.worker])
            scored += [rows] * bool(len(rows))
            parts += [(known, answers.take(rows))] * bool(len(rows))
    rows = np.concatenate(scored) if scored else np.empty(0, np.int64)
    workers = len(np.unique(answers.worker[rows]))
    if (
        workers < 2
        or (clustering := Clustering([answers.worker[rows], cluster[rows]])).clusters < 2
    ):
        return None
    random, task = np.random.RandomState(seed), _main_group(answers)

    def losses(viewpoints: Callable[[Viewpoints], Floats]) -> Floats:
        return -np.concatenate([one.log_likelihoods(viewpoints(one), held) for one, held in parts])

    def in_groups(count: int) -> Floats:
        def viewpoints(one: Viewpoints) -> Floats:
            return np.tensordot(
                membership := one.clustered(count, seed), one.centres(membership), 1
            )

        return losses(viewpoints)

    def score(found: Floats) -> Scored:
        return Scored(
            float(found.mean()), *(clustering.interval(found - each) for each in (care, own))
        )

    care, own = losses(lambda one: one.crowd), losses(lambda one: one.own)
    shuffled = losses(lambda one: one.own[_others(task * 2 + (one.counts > 0), random)])
    differ = all(_is_gain(clustering.interval(own - each)) for each in (care, shuffled))
    grouped, groups, last = [], 1, care
    while differ and is_one_task(answers) and groups < min(MOST_GROUPS, workers // 2):
        grouped.append(score(found := in_groups(groups + 1)))
        step, whole = clustering.interval(found - last), care.mean() - min(own.mean(), found.mean())
        if not _is_gain(step) or -step.mean < LEAST_OF_GAIN * whole:
            break
        groups, last = groups + 1, found
    return Evidence(len(rows), score(care), score(shuffled), score(own), grouped, groups, differ)


def _is_gain(difference: Interval) -> bool:
    return difference.high < -1e-9  # Equal viewpoints differ by rounding.


def _main_group(answers: Answers) -> Indices:
    """Return for each worker one connected component that they answered about."""
    found = np.zeros(len(answers.workers), np.int64)
    found[answers.worker] = answers.groups()[answers.triplets[:, 0]]
    return found


def is_one_task(answers: Answers) -> bool:
    """Return True if most workers saw the same component. Components have separate axes."""
    seen = np.unique(np.stack([answers.groups()[answers.triplets[:, 0]], answers.worker]), axis=1)
    return bool(np.bincount(seen[0]).max() > len(answers.workers) / 2)


def _others(strata: Indices, random: np.random.RandomState) -> Indices:
    """Map each worker to another of the same stratum, by a random cyclic permutation."""
    found = np.arange(len(strata))
    for stratum in np.unique(strata):
        members = random.permutation(np.flatnonzero(strata == stratum))
        found[members] = np.roll(members, 1)
    return found


def memberships(viewpoints: Viewpoints, groups: int, seed: int) -> Floats:
    """Return each worker's probability of belonging to each cluster, the largest cluster first.

    K-means gives the start, which is refined by the likelihood of each worker's own answers.
    """
    answers, membership = viewpoints.fitted, viewpoints.clustered(groups, seed)
    for _ in range(_ROUNDS):
        scores = [
            viewpoints.log_likelihoods(each, answers) for each in viewpoints.centres(membership)
        ]
        contrast = scores[0] - scores[1]
        means = np.bincount(answers.worker, contrast, len(membership)) / viewpoints.counts.clip(1)
        weight = independent_share(contrast - means[answers.worker], answers)
        totals = np.array([np.bincount(answers.worker, each, len(membership)) for each in scores]).T
        membership = softmax(weight * totals + np.log(membership.sum(axis=0) + 1), axis=1)
    sizes = np.bincount(membership.argmax(axis=1), minlength=groups)
    return membership[:, np.argsort(-sizes, kind="stable")]
