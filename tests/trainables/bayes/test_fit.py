"""Fits against planted structure."""

import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from benchmarks.bayes.planted import study
from tests.helpers import QUERIES, ROOT, planted_views, simulated_answers
from trainables.bayes import training
from trainables.bayes.settings import Settings
from trainables.data.answers import PAIRS, UNKNOWN, Answers
from trainables.feature_space import FeatureSpace
from trainables.registry import FAMILIES
from trainables.stats.geometry import matched_correlations
from trainables.stats.intervals import likelihood_weight

#: Only "cpu" takes the compiled pass.
OTHER_DEVICE = "cuda" if torch.cuda.is_available() else "cpu:0"


def fitted(answers, seed=0, device="cpu", vectors=None, **settings):
    settings = {"steps": 300, "features": vectors is not None} | settings
    model, report = FAMILIES["bayes"].fit_model(
        settings, answers, seed, None, device, None, vectors
    )
    assert model, report.error
    return model


def answered(similarity, count, query="odd_one_out", seed=0):
    """One worker's answers, who picks a pair in proportion to exp(similarity)."""
    random, objects = np.random.default_rng(seed), len(similarity)
    shown = np.argsort(random.random((count, objects)))[:, :3]
    pairs = shown[:, PAIRS[query]]
    logits = similarity[pairs[..., 0], pairs[..., 1]]
    order = np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])[
        (logits + random.gumbel(size=logits.shape)).argmax(1)
    ]
    names = tuple(f"o{number:02}" for number in range(objects))
    return Answers(query, names, (), np.take_along_axis(shown, order, 1), np.full(count, UNKNOWN))


def by_distance(points):
    return -np.square(points[:, None] - points).sum(2)


def loss(model, answers):
    return -model.log_probabilities(answers.triplets, answers.worker)[:, 0].mean()


@pytest.mark.parametrize("number", [0, 2, 7, 9])
def test_the_planted_dimension_is_found_and_the_intervals_hold_the_truth(number):
    error, probabilities, _, coordinates = study(number, "scalar", 0)
    assert error == 0
    assert 0.87 < probabilities < 0.995
    assert coordinates > 0.8


def test_so_it_is_where_objects_differ_in_difficulty():
    """One bend moves all coordinates of a study together, so their coverage is averaged."""
    errors, probabilities, _, coordinates = np.transpose(
        [study(n, "scalar", 0.5) for n in (0, 2, 7)]
    )
    assert errors.tolist() == [0] * 3
    assert 0.87 < probabilities.min() <= probabilities.max() < 0.995
    assert coordinates.mean() > 0.8


def test_answers_without_signal_use_no_axis_and_predict_chance():
    answers = answered(np.zeros((12, 12)), 2000)
    model = fitted(answers, steps=500)
    assert model.dimensions == 0
    assert model.tables(answers)["axes"].empty
    np.testing.assert_allclose(np.exp(model.for_average_worker(answers.triplets)), 1 / 3, atol=0.04)


def test_axes_that_are_switched_off_are_removed_during_the_fit_at_no_cost(monkeypatch):
    answers = simulated_answers(objects=15, answers=6000, difficulty_spread=0)
    fit = training.Training(
        Settings.of({"ability": "weights", "steps": 300}), answers, None, 0, "cpu"
    )
    fit.run()
    assert 2 <= fit.posterior.normals()["weights"].mean.shape[1] <= 4
    trimmed = fitted(answers, ability="weights")
    monkeypatch.setattr(training, "TRIMMED_EVERY", 1000)
    whole = fitted(answers, ability="weights")
    assert trimmed.dimensions == whole.dimensions == 2
    assert loss(trimmed, answers) == pytest.approx(loss(whole, answers), abs=0.003)


def test_sparse_axes_are_the_planted_categories_and_are_never_rotated():
    planted = 1.6 * (np.arange(40)[:, None] % 5 == np.arange(4))
    answers = answered(planted @ planted.T, 6000)
    model = fitted(answers, geometry="sparse", steps=500)
    points, axes = model.points[:, 0], model.tables(answers)["axes"]
    assert model.dimensions == 4
    assert matched_correlations(points, planted).min() > 0.9
    assert points.min() >= 0
    assert np.median(points) < 0.15 * points.max()
    assert not hasattr(model, "on_principal_axes")
    assert all(
        len({int(name[1:]) % 5 for name in each.split("; ")}) == 1 for each in axes["highest"]
    )
    assert set(axes["lowest"]) == {""}


@pytest.mark.parametrize("query", QUERIES)
def test_weights_find_the_attributes_and_who_attends_to_which(query):
    planted = planted_views(query, workers=8)
    model = fitted(planted.answers, ability="weights")
    correlations = np.abs(np.corrcoef(model.points[:, 0, :2].T, planted.attributes.T)[:2, 2:])
    assert correlations.max(axis=0).min() > 0.9
    workers = model.tables(planted.answers)["workers"]
    own, other = (
        workers[[f"weight_1{end}", f"weight_2{end}"]].to_numpy()[
            range(8), correlations.argmax(0)[axis]
        ]
        for end, axis in (("_low", planted.preferred), ("_high", 1 - planted.preferred))
    )
    assert (own > other).all()


def test_intervals_narrow_with_more_answers():
    answers = simulated_answers(objects=12, answers=6400, difficulty_spread=0)
    first, second = np.triu_indices(12, 1)

    def widths(count):
        model = fitted(answers.take(np.random.default_rng(0).permutation(6400)[:count]))
        logs, (low, high) = (
            model.log_similarities(first, second),
            model.similarity_intervals(first, second),
        )
        assert ((low <= logs) & (logs <= high) & (high <= 0)).all()
        asked = model.probability_intervals(answers.triplets[::50], answers.worker[::50])
        return np.array(
            [np.mean(each[1] - each[0]) for each in (asked, (low, high), model.point_intervals())]
        )

    assert (widths(400) > 2 * widths(6400)).all()


def test_answers_from_rankings_count_for_less_than_independent_ones():
    """A ranking of five options gives ten answers, with a likelihood weight of 3 / (5 + 1)."""
    random = np.random.default_rng(0)
    shown = np.argsort(random.random((200, 12)))[:, :6]
    triplets = shown[:, [(0, *each) for each in combinations(range(1, 6), 2)]].reshape(-1, 3)
    answers = replace(answered(np.zeros((12, 12)), 2000, "anchored"), triplets=triplets)
    ranked = fitted(replace(answers, question=np.arange(2000) // 10), steps=20)
    np.testing.assert_allclose(
        ranked.points, fitted(answers, worth=0.5, steps=20).points, atol=1e-4
    )
    assert not np.allclose(
        ranked.points[:, 0, 0], fitted(answers, steps=20).points[:, 0, 0], atol=1e-2
    )


@pytest.mark.parametrize("agreeing", [True, False])
@pytest.mark.parametrize("repeats", [1, 30])
def test_repeats_of_a_ranking_without_workers_each_count_as_a_ranking(repeats, agreeing):
    """Rankings of six options have a weight of 3 / (6 + 1), however many people gave them."""
    random = np.random.default_rng(0)
    shown = np.argsort(random.random((10, 12)))[:, :7].repeat(repeats, axis=0)
    if not agreeing:
        shown[:, 1:] = random.permuted(shown[:, 1:], axis=1)
    triplets = shown[:, [(0, *each) for each in combinations(range(1, 7), 2)]].reshape(-1, 3)
    answers = replace(
        answered(np.zeros((12, 12)), len(triplets), "anchored"),
        triplets=triplets,
        question=np.arange(len(triplets)) // (15 * repeats),
    )
    assert likelihood_weight(answers) == pytest.approx(3 / 7)


@pytest.fixture(scope="module", params=[3, 40])
def described(request):
    """Sixty objects whose features determine their coordinates. The last 15 have no answers."""
    random = np.random.default_rng(0)
    points = random.normal(size=(60, 2))
    vectors = points @ random.normal(size=(2, request.param)) + 0.2 * random.normal(
        size=(60, request.param)
    )
    vectors *= [1, 1000, 0.001] if request.param == 3 else 1  # Attributes have their own units.
    answers = answered(by_distance(points), 16_000, "anchored")
    new = (answers.triplets >= 45).sum(axis=1)
    return answers.take(new == 0), answers.take(new == 3), vectors.astype(np.float32), points


@pytest.mark.parametrize("geometry", ["distance", "sparse"])
def test_features_place_objects_that_no_answer_shows(described, geometry):
    training, unseen, vectors, _ = described
    model = fitted(training, vectors=vectors, geometry=geometry)
    assert loss(model, unseen) < 0.5
    assert loss(fitted(training, geometry=geometry), unseen) == pytest.approx(np.log(2), abs=0.04)
    low, high = model.point_intervals()
    assert (high - low)[45:].mean() > (high - low)[:45].mean()


def test_an_object_added_later_is_placed_as_in_the_fit_whatever_comes_with_it(described):
    training, _, vectors, _ = described
    whole = fitted(training, vectors=vectors, steps=60)
    known = fitted(replace(training, objects=training.objects[:45]), vectors=vectors[:45], steps=60)
    added = known.with_objects(vectors[45:])
    np.testing.assert_allclose(added.points, whole.points, atol=1e-5)
    np.testing.assert_array_equal(
        known.for_average_worker(training.triplets), added.for_average_worker(training.triplets)
    )
    alone = known.with_objects(vectors[59:]).point_intervals()[:, -1]
    np.testing.assert_allclose(alone, added.point_intervals()[:, -1], atol=1e-4)


def test_features_that_say_nothing_cost_next_to_nothing(described):
    answers, _, vectors, _ = described
    training, held_out = answers.take(np.arange(4000)), answers.take(np.arange(4000, len(answers)))
    noise = np.random.default_rng(1).normal(size=vectors.shape).astype(np.float32)
    assert loss(fitted(training, vectors=noise), held_out) < 1.02 * loss(fitted(training), held_out)


def test_the_components_are_those_of_the_centred_kernel():
    vectors = torch.tensor(np.random.default_rng(0).normal(size=(9, 4)) * [1, 50, 0, 0.1])
    space = FeatureSpace.of(vectors[:7])
    standard = ((vectors - vectors[:7].mean(0)) / vectors[:7].std(0, correction=0))[
        :, [0, 1, 3]
    ].numpy()
    softened = standard / np.sqrt((np.square(standard).sum(1, keepdims=True) + 3) / 2)
    kernel = np.exp(by_distance(softened) / 2)
    kernel += kernel[:7, :7].mean() - kernel[:7].mean(0) - kernel[:, :7].mean(1)[:, None]
    components, rest = space.components(space.scaled(vectors))
    np.testing.assert_allclose((components @ components.T)[:7], kernel[:7], atol=1e-4)
    np.testing.assert_allclose(components.square().sum(1) + rest, kernel.diagonal(), atol=1e-4)


def test_a_worker_without_answers_is_the_average_one_and_has_blank_traits():
    answers = simulated_answers(objects=10, workers=4, answers=600)
    model = fitted(answers.take(answers.worker != 1), ability="weights", steps=60)
    np.testing.assert_array_equal(
        model.log_probabilities(answers.triplets, np.ones(600, int)),
        model.for_average_worker(answers.triplets),
    )
    workers = model.tables(answers)["workers"].drop(columns=["worker", "answers"])
    assert (
        workers.isna().all(axis=1).tolist() == workers.isna().any(axis=1).tolist() == [0, 1, 0, 0]
    )


def test_a_prediction_does_not_depend_on_the_other_rows_and_no_index_escapes_the_model():
    answers = simulated_answers(objects=10, workers=4, answers=300)
    model = fitted(answers, ability="weights", steps=60)
    whole = model.log_probabilities(answers.triplets, answers.worker)
    np.testing.assert_allclose(
        model.log_probabilities(answers.triplets[7:8], answers.worker[7:8]), whole[7:8], atol=1e-6
    )
    for triplet, worker in (([0, 1, 10], 0), ([0, 1, 2], 5)):
        with pytest.raises(IndexError):
            model.log_probabilities(np.array([triplet]), np.array([worker]))


def test_batches_give_the_fit_of_all_answers_at_once(monkeypatch):
    answers = simulated_answers(objects=15, answers=4000, difficulty_spread=0)
    whole = fitted(answers, ability="scalar")
    monkeypatch.setattr(training, "LARGEST_BATCH", 1000)
    batched = fitted(answers, ability="scalar")
    assert batched.dimensions == whole.dimensions == 2
    assert loss(batched, answers) == pytest.approx(loss(whole, answers), abs=0.003)
    widths = [
        np.diff(each.point_intervals(), axis=0).mean() / each.points.std()
        for each in (batched, whole)
    ]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)


@pytest.mark.parametrize("geometry", ["distance", "sparse"])
def test_the_definition_trains_as_its_twin_does_on_any_device(geometry):
    planted = planted_views("odd_one_out", count=1000)
    settings = {"geometry": geometry, "ability": "weights", "dim": 6, "steps": 200}
    vectors = planted.attributes.astype(np.float32)
    ours, theirs = (
        fitted(planted.answers, 0, each, vectors, **settings) for each in ("cpu", OTHER_DEVICE)
    )
    assert loss(theirs, planted.answers) == pytest.approx(loss(ours, planted.answers), abs=0.03)
    assert loss(theirs, planted.answers) < 0.5


def test_a_fit_that_fills_its_dimensions_says_so():
    answers = answered(by_distance(np.random.default_rng(0).normal(size=(20, 8))), 4000)
    configuration = {"dim": 4, "steps": 100, "pair_terms": False}
    assert "all 4 dimensions" in FAMILIES["bayes"].fit_model(configuration, answers, 0)[1].warning


def test_a_faint_axis_that_a_long_warm_up_leaves_is_not_reported():
    answers = simulated_answers(dim=1, answers=8000)
    model = fitted(answers, ability="weights", pair_terms=False, warm_up=0.4)
    assert model.dimensions < model.terms["deviation"].mean.shape[1]
    tables = model.tables(answers)
    assert (
        len(tables["axes"])
        == model.points.shape[2]
        == model.point_intervals().shape[3]
        == model.dimensions
    )
    assert tables["workers"].columns[-1] == f"weight_{model.dimensions}_high"


def test_a_model_without_features_is_fitted_and_used_without_importing_torch():
    code = """
import sys
from trainables.data.dataset import Dataset
from trainables.data.sources.simulate import Simulation, simulate
from trainables.registry import FAMILIES
answers = Dataset.from_rows(simulate(Simulation(objects=8, workers=3, answers=300)).rows).answers
model, report = FAMILIES["bayes"].fit_model({"ability": "weights", "steps": 60}, answers, 0)
assert len(model.tables(answers)["workers"]) == 3
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
