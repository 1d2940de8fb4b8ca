"""The measures of section 4.4 on points whose answer is known."""

import math

import numpy as np
import pytest

from trainables.stats.evaluation import anchors_accuracy, measures, purity


def blobs(spread, seed=0, classes=4, each=25):
    labels = np.repeat(np.arange(classes), each)
    noise = np.random.default_rng(seed).normal(size=(len(labels), classes))
    return np.eye(classes)[labels] + spread * noise, labels


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_classes_apart_score_one_at_any_scale(scale):
    points, labels = blobs(0.02)
    assert list(measures(scale * points, labels, 0).values()) == pytest.approx([1] * 8)


@pytest.mark.parametrize("spread", [1000, None], ids=["noise", "one point"])
def test_points_that_say_nothing_score_about_chance(spread):
    points, labels = blobs(spread or 1)
    found = measures(points if spread else 0 * points, labels, 0)
    assert max(found.values()) < 0.45
    assert max(found["kmeans_nmi"], found["agglomerative_nmi"]) < 0.12


def test_purity_counts_each_clusters_most_common_label():
    assert purity(np.array([0, 0, 1, 1, 1, 2]), np.array([0, 0, 0, 1, 1, 1])) == 4 / 6
    assert purity(np.array([0, 0, 0, 1]), np.arange(4)) == 1


def test_anchors_are_not_scored_themselves():
    # Each point's nearest neighbour of its own class is farther than one of the other class.
    points, labels = np.array([[0.0, 0], [3, 3], [0, 3], [3, 0]]), np.array([0, 0, 1, 1])
    assert anchors_accuracy(points, labels, 1, np.random.default_rng(0)) == 0
    assert math.isnan(anchors_accuracy(points, labels, 2, np.random.default_rng(0)))


def test_the_linear_classifier_learns_from_the_training_points_alone():
    points, labels = blobs(0.02)
    assert measures(points, labels, 0, (points, (labels + 1) % 4))["linear"] == 0


def test_classes_of_one_point_do_not_break_it():
    found = measures(np.eye(3), np.arange(3), 0)
    assert (found["kmeans_purity"], found["linear"]) == (1, 0)
