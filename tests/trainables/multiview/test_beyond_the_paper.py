"""Views on features, abilities, a product of views and deviations, against planted truth."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import planted_views
from tests.trainables.multiview.test_training import FAMILY, TABLE, hold_out, reports
from trainables.contract import Folds
from trainables.data.answers import PAIRS
from trainables.data.dataset import Dataset
from trainables.data.readers.reading import read_answers
from trainables.multiview import training
from trainables.stats import metrics


def loss(folds, settings):
    return metrics.log_loss(reports(folds, settings)[-1].log_probabilities)


def answered_by(answers, distances):
    """The same questions, answered anew in proportion to exp(-distance) of each one's pairs."""
    chosen = (np.random.default_rng(1).gumbel(size=distances.shape) - distances).argmax(axis=1)
    order = np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])[chosen]
    return replace(answers, triplets=np.take_along_axis(answers.triplets, order, axis=1))


def gaps(planted):
    """How far apart each answer's pairs are in each attribute, as (answers, pairs, attributes)."""
    seen = planted.attributes[planted.answers.triplets[:, PAIRS["odd_one_out"]]]
    return np.abs(seen[:, :, 0] - seen[:, :, 1])


def test_careless_workers_get_a_low_ability_and_no_view():
    planted = planted_views("odd_one_out", workers=12, count=6000)
    worker, care = planted.answers.worker, np.where(np.arange(12) < 8, 30, 0)
    own = gaps(planted)[np.arange(6000), :, planted.preferred[worker]]
    folds = hold_out(answered_by(planted.answers, care[worker, None] * own))
    settings = TABLE | {"dim": 1, "embedding_penalty": 0.1}
    without = reports(folds, settings | {"views": 3})[-1]
    assert "view" in without.warning
    found = reports(folds, settings | {"ability": "scalar"})[-1]
    assert found.warning is None
    assert metrics.log_loss(found.log_probabilities) < loss(folds, settings) - 0.02
    model = FAMILY.load(found.state)
    workers = model.tables(folds.answers)["workers"]
    ends = model.worker_intervals(folds.training(0), settings | {"ability": "scalar"})
    assert ends["ability_high"][8:].max() < ends["ability_low"][:8].min()
    assert (ends["ability_low"] < workers["ability"]).all()
    assert abs(np.corrcoef(workers["view_1"][:8], planted.preferred[:8])[0, 1]) > 0.95


def test_on_faces_a_view_for_guessing_is_warned_of_and_ability_does_without_it(real_data):
    rows = read_answers([real_data / "faces" / "cfd36_triplets_individual.csv"])
    folds = hold_out(Dataset.from_rows(rows).answers)
    warning = reports(folds, {"encoder": "table", "views": 4})[-1].warning
    assert "may only reflect guessing" in warning
    assert "predict similar answers" in warning  # Two views are both expression.
    with_ability = {"encoder": "table", "ability": "scalar", "embedding_penalty": 1, "epochs": 20}
    assert reports(folds, with_ability)[-1].warning is None


def test_a_worker_with_next_to_no_answers_has_about_the_average_ability():
    answers = planted_views("odd_one_out", attributes=1, workers=4).answers
    few = answers.take((answers.worker > 0) | (np.cumsum(answers.worker == 0) <= 2))
    settings = TABLE | {"views": 1, "ability": "scalar", "embedding_penalty": 3}
    model, _ = FAMILY.fit_model(settings, few, 0)
    np.testing.assert_allclose(model.tables(few)["workers"]["ability"], 1, atol=0.3)


def test_a_product_finds_how_much_each_worker_blends_two_attributes():
    planted = planted_views("odd_one_out", workers=5, count=6000)
    first = np.linspace(0.1, 0.9, 5)
    weights = np.column_stack([first, 1 - first])[planted.answers.worker, None]
    folds = hold_out(answered_by(planted.answers, 20 * (gaps(planted) * weights).sum(axis=2)))
    settings = TABLE | {"entropy": False, "epochs": 40}
    blend = reports(folds, settings | {"mixing": "product"})[-1]
    assert metrics.log_loss(blend.log_probabilities) < loss(folds, settings) - 0.02
    shares = FAMILY.load(blend.state).tables(folds.answers)["workers"]["view_1"]
    assert min(np.abs(shares - each).max() for each in (first, 1 - first)) < 0.12


def test_heads_place_new_objects_by_the_features_that_workers_use():
    planted = planted_views("odd_one_out", objects=60, count=6000)
    noise = np.random.default_rng(0).random((60, 2))
    features = np.hstack([planted.attributes, noise]).astype(np.float32)
    new = (planted.answers.triplets >= 45).any(axis=1)
    folds = Folds(planted.answers, [new], features=features)
    (report,) = reports(folds, TABLE | {"encoder": "features", "embedding_penalty": 0.1})
    seen = features[planted.answers.triplets[new][:, PAIRS["odd_one_out"]]]
    nearest = np.linalg.norm(seen[:, :, 0] - seen[:, :, 1], axis=2).argmin(axis=1)
    assert metrics.accuracy(report.log_probabilities) > np.mean(nearest == 0) + 0.1

    # Embedding them with the saved model gives the coordinates that the fit gave them.
    saved = FAMILY.load(FAMILY.load(report.state).on_principal_axes().to_bytes())
    placed, answers = saved.with_objects(features[45:]), folds.validation(0)
    again = np.where(answers.triplets >= 45, answers.triplets + 15, answers.triplets)
    scored = placed.log_probabilities(again, answers.worker)
    np.testing.assert_allclose(scored, report.log_probabilities, atol=1e-3)
    assert saved.has_features(np.array([0, 1]), features[[0, 2]]).tolist() == [True, False]


def test_heads_that_learn_nothing_leave_the_closeness_of_the_features():
    planted = planted_views("odd_one_out", attributes=1)
    folds = hold_out(planted.answers, features=planted.attributes.astype(np.float32))
    (report,) = reports(folds, TABLE | {"encoder": "features", "embedding_penalty": 1e6})
    model = FAMILY.load(report.state)
    assert np.abs(model.points).max() < 0.01
    assert metrics.accuracy(report.log_probabilities) > 0.85
    order = np.argsort(planted.attributes[:, 0])
    assert (np.diff(model.log_similarities(order[[0, 0, 0]], order[[0, 8, 16]])) < -0.1).all()


@pytest.mark.parametrize("encoder", ["features", "resnet18"])
def test_deviations_fit_known_objects_as_a_table_does_where_inputs_cannot(encoder, monkeypatch):
    """Objects share their images and features in pairs, which workers tell apart."""
    planted = planted_views("anchored", attributes=1)
    twins = np.arange(24) // 2 * 2
    features = planted.attributes[twins].astype(np.float32)
    folds = hold_out(planted.answers, images=planted.images[twins], features=features)
    settings = TABLE | {"views": 1, "dim": 2}
    table, settings = loss(folds, settings), settings | {"encoder": encoder}
    if encoder == "resnet18":
        monkeypatch.setattr(training, "FEWEST_STEPS", 3)
        settings |= {"epochs": 1}
    assert loss(folds, settings | {"deviation": 5}) < table + 0.02
    assert loss(folds, settings) > table + 0.2
