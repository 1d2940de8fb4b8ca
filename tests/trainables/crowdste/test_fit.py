import math

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from benchmarks.real_data import answers_file
from tests.helpers import QUERIES, SWITCHES, simulated_answers, variant_id
from trainables.data.answers import PAIRS, UNKNOWN, Answers
from trainables.data.dataset import Dataset
from trainables.data.pairs import pairs_of
from trainables.data.readers.reading import read_answers
from trainables.data.sources.simulate import Simulation, simulate
from trainables.registry import FAMILIES
from trainables.stats import metrics, scaling


def fit(answers, **settings):
    return FAMILIES["crowdste"].fit_model({"dim": 2} | settings, answers, seed=0)[0]


def planted(**simulation):
    crowd = simulate(Simulation(answers=20000, **simulation))
    return crowd, Dataset.from_rows(crowd.rows).answers


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("ability", ["scalar", "matrix"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_recovers_the_planted_crowd(query, ability, seed):
    crowd, answers = planted(query=query, seed=seed)
    tables = fit(answers, ability=ability, difficulty=True).tables(answers)
    assert procrustes(crowd.embedding, tables["embedding"][["x1", "x2"]])[2] < 0.03
    assert spearmanr(crowd.ability, tables["workers"]["ability"]).statistic > 0.95
    length = np.linalg.norm(tables["objects"][["h1", "h2"]], axis=1)
    assert spearmanr(crowd.difficulty, -length).statistic > 0.9

    # The reported difficulty is an entropy, which also depends on where an object lies.
    i, j = np.moveaxis(answers.triplets[:, PAIRS[query]], 2, 0)
    distance = ((crowd.embedding[i] - crowd.embedding[j]) ** 2).sum(axis=2)
    odds = np.exp(-distance / crowd.difficulty[i] / crowd.difficulty[j])
    p = odds / odds.sum(axis=1, keepdims=True)
    entropy = -(p * np.log(p)).sum(axis=1)
    true = [entropy[(answers.triplets == index).any(axis=1)].mean() for index in range(30)]
    assert spearmanr(true, tables["objects"]["difficulty"]).statistic > 0.95


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("kernel", ["gaussian", "student_t"])
def test_the_baselines_recover_a_planted_embedding(query, kernel):
    crowd, answers = planted(query=query, ability_spread=0, difficulty_spread=0)
    found = fit(answers, kernel=kernel, alpha=20.0).embedding[:-1]
    assert procrustes(crowd.embedding, found)[2] < 0.02


def test_matrix_ability_finds_which_axis_a_worker_judges_by():
    random = np.random.default_rng(0)
    x, worker = random.normal(size=(20, 2)), random.integers(6, size=9000)
    triplets = random.random((9000, 20)).argsort(axis=1)[:, :3]
    seen = x[triplets, worker[:, None] % 2]
    swap = abs(seen[:, 0] - seen[:, 1]) > abs(seen[:, 0] - seen[:, 2])
    triplets[swap] = triplets[swap][:, [0, 2, 1]]
    answers = Answers("anchored", tuple("abcdefghijklmnopqrst"), tuple("uvwxyz"), triplets, worker)
    train, test = answers.take(np.arange(7000)), answers.take(np.arange(7000, 9000))
    scalar, matrix = (
        metrics.accuracy(fit(train, ability=kind).log_probabilities(test.triplets, test.worker))
        for kind in ("scalar", "matrix")
    )
    assert scalar < 0.8 < 0.95 < matrix


def assert_exactly_chance(answers, switches):
    options = len(PAIRS[answers.query])
    scored = fit(answers, **switches, lambda0=1e6).log_probabilities(
        answers.triplets, answers.worker
    )
    assert metrics.accuracy(scored) == 1 / options
    assert metrics.log_loss(scored) == math.log(options)


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
@pytest.mark.parametrize("query", QUERIES)
def test_a_collapsed_embedding_scores_exactly_chance(switches, query):
    assert_exactly_chance(simulated_answers(query=query, answers=1000), switches)


def test_also_where_the_winner_always_stands_left(real_data):
    rows = read_answers([answers_file("eggs")])
    assert (rows.table["left"] == rows.table["choice"]).all()
    assert_exactly_chance(Dataset.from_rows(rows).answers, SWITCHES[0])


@pytest.mark.parametrize("prior", ["neutral", "paper"])
def test_what_training_never_saw_is_the_fitted_average(prior):
    answers = simulated_answers(objects=10, workers=6, answers=3000)
    train = answers.take((answers.worker != 2) & (answers.triplets != 4).all(axis=1))
    model = fit(train, ability="scalar", difficulty=True, prior=prior)
    seen = np.delete(model.ability[:-1], 2)
    average = seen.mean() if prior == "paper" else np.exp(np.log(seen).mean())
    assert model.ability[[2, UNKNOWN]] == pytest.approx(average)
    for rows in (model.embedding, model.clarity):
        np.testing.assert_allclose(rows[4], np.delete(rows[:-1], 4, axis=0).mean(axis=0))
        np.testing.assert_array_equal(rows[4], rows[UNKNOWN])


def spectral(answers):
    pairs = pairs_of(answers.triplets, answers.query, len(answers.objects))
    return scaling.SpectralStart(answers, pairs).embedding(2)


def test_every_unconnected_group_gets_a_start():
    crowd, one = planted(objects=12, ability_spread=0, difficulty_spread=0)
    triplets = np.concatenate([one.triplets + 12 * group for group in range(4)])
    ids = tuple(f"{index:02}" for index in range(48))
    answers = Answers("anchored", ids, (), triplets, np.full(len(triplets), UNKNOWN))
    for points in spectral(answers).reshape(4, 12, 2):
        assert spearmanr(pdist(points), pdist(crowd.embedding)).statistic > 0.8
    groups = fit(answers).tables(answers)["embedding"]["group"]
    assert groups.tolist() == np.repeat([1, 2, 3, 4], 12).tolist()


def test_the_start_for_many_objects_agrees_with_the_dense_one(monkeypatch):
    answers = simulated_answers()
    dense = spectral(answers)
    monkeypatch.setattr(scaling, "_LARGEST_DENSE_GROUP", 5)
    np.testing.assert_allclose(pdist(spectral(answers)), pdist(dense), atol=1e-2)
