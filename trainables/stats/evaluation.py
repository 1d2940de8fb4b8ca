"""How well an embedding tells labelled classes apart: section 4.4 of Lu et al., WWW 2023."""

import math
import warnings

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_predict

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
        warnings.simplefilter("ignore", UserWarning)  # Points may coincide, or classes be small.
        for name, method in methods.items():
            clusters = method.fit_predict(points)
            found[f"{name}_purity"] = purity(labels, clusters)
            found[f"{name}_nmi"] = float(normalized_mutual_info_score(labels, clusters))
        found["linear"] = _linear_accuracy(points, labels, seed, training)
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
        order = np.lexsort((random.random(len(labels)), labels))  # By class, then at random.
        is_anchor = np.arange(len(order)) - np.searchsorted(labels[order], labels[order]) < k
        anchors, others = random.permutation(order[is_anchor]), order[~is_anchor]
        nearest = cdist(points[others], points[anchors]).argmin(axis=1)
        right.append(np.mean(labels[anchors][nearest] == labels[others]))
    return float(np.mean(right))


def _linear_accuracy(
    points: Floats, labels: Indices, seed: int, training: tuple[Floats, Indices] | None
) -> float:
    """Score a logistic regression. Its weak penalty does not depend on the embedding's scale."""
    known, known_labels = training or (points, labels)
    centre = known.mean(axis=0)
    scale = float(np.sqrt(np.square(known - centre).mean())) or 1.0
    counts = np.unique(known_labels, return_counts=True)[1]
    # A logistic regression needs two classes, also in the fold that holds out a class of one.
    can_learn = len(counts) > 2 or (len(counts) == 2 and (training or counts.min() > 1))
    model = LogisticRegression(C=10, max_iter=1000) if can_learn else DummyClassifier()
    if training:
        model.fit((known - centre) / scale, known_labels)
        return float(model.score((points - centre) / scale, labels))
    if counts.max() == 1:  # No point has another of its class to learn from.
        return 0.0
    folds = StratifiedKFold(min(_LINEAR_FOLDS, counts.max()), shuffle=True, random_state=seed)
    predicted = cross_val_predict(model, (points - centre) / scale, labels, cv=folds)
    return float(np.mean(predicted == labels))
