"""How well an embedding tells labelled classes apart: section 4.4 of Lu et al., WWW 2023."""

import math
import warnings

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from trainables.data.answers import Floats, Indices

ANCHORS = (1, 2, 5)
_DRAWS, _LINEAR_FOLDS = 20, 5


def measures(
    points: Floats, labels: Indices, seed: int, training: tuple[Floats, Indices] | None = None
) -> dict[str, float]:
    """Return every measure for (points, dim) with labels from 0, of at least two classes.

    The linear classifier learns from `training`, or without that is cross-validated on the points.
    """
    random, classes = np.random.default_rng(seed), len(np.unique(labels))
    methods = {
        "kmeans": KMeans(classes, n_init=10, random_state=seed),
        "agglomerative": AgglomerativeClustering(classes, linkage="ward"),
    }
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # As when points coincide.
        for name, method in methods.items():
            clusters = method.fit_predict(points)
            found[f"{name}_purity"] = purity(labels, clusters)
            found[f"{name}_nmi"] = float(normalized_mutual_info_score(labels, clusters))
        if training:
            found["linear"] = float(np.mean(_classify(*training, points) == labels))
        else:
            found["linear"] = _cross_validated(points, labels, random)
    return found | {f"anchors_{k}": anchors_accuracy(points, labels, k, random) for k in ANCHORS}


def purity(labels: Indices, clusters: Indices) -> float:
    """Return the share of points that have their cluster's most common label."""
    return float(contingency_matrix(labels, clusters).max(axis=0).sum() / len(labels))


def anchors_accuracy(points: Floats, labels: Indices, k: int, random: np.random.Generator) -> float:
    """Return how often the nearest of k random anchors of each class has a point's label.

    Anchors are not scored themselves. The result is NaN where no class has more than k points.
    """
    if np.bincount(labels).max() <= k:
        return math.nan
    right = []
    for _ in range(_DRAWS):
        order = _by_class(labels, random)
        is_anchor = np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < k
        anchors, others = random.permutation(order[is_anchor]), order[~is_anchor]
        nearest = cdist(points[others], points[anchors]).argmin(axis=1)
        right.append(np.mean(labels[anchors][nearest] == labels[others]))
    return float(np.mean(right))


def _by_class(labels: Indices, random: np.random.Generator) -> Indices:
    """Return an order that sorts the points by class, and at random within each."""
    return np.lexsort((random.random(len(labels)), labels))


def _cross_validated(points: Floats, labels: Indices, random: np.random.Generator) -> float:
    order, predicted = _by_class(labels, random), np.empty_like(labels)
    for fold in range(min(_LINEAR_FOLDS, len(order))):
        scored = order[fold::_LINEAR_FOLDS]
        rest = np.setdiff1d(order, scored)
        predicted[scored] = _classify(points[rest], labels[rest], points[scored])
    return float(np.mean(predicted == labels))


def _classify(known: Floats, labels: Indices, points: Floats) -> Indices:
    """Predict labels by logistic regression, whose weak penalty ignores the embedding's scale."""
    if len(np.unique(labels)) == 1:
        return np.full(len(points), labels[0])
    centre = known.mean(axis=0)
    scale = float(np.sqrt(np.square(known - centre).mean())) or 1.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # That many classes may be a regression.
        model = LogisticRegression(C=10, max_iter=1000).fit((known - centre) / scale, labels)
    return np.asarray(model.predict((points - centre) / scale))
