"""The estimator, against planted truth, the formula and the commands."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import tripletune as tt
from search import predict
from tests.helpers import QUERIES, ROOT, VARIANTS, planted_views

pytestmark = pytest.mark.filterwarnings(
    "error::tripletune.Notice", "ignore:There are no images", "ignore:Views collapsed"
)


@pytest.fixture(scope="module")
def model(numbered):
    return tt.TripletEmbedding("crowd-ste-s", dim=2).fit(numbered)


def test_the_planted_map_and_abilities_come_back_under_the_users_ids(crowd, model):
    assert model.embedding_.index.tolist() == list(range(1, 13))
    assert model.workers_.index.tolist() == list(range(1, 7))
    assert spearmanr(pdist(model.embedding_), pdist(crowd.embedding)).statistic > 0.8
    assert np.corrcoef(np.log([model.workers_["ability"], crowd.workers["ability"]]))[0, 1] > 0.9


def test_probabilities_are_the_formulas_in_the_order_shown(model, numbered):
    rows = numbered.sample(200, random_state=0)
    anchor, left, right = (model.embedding_.loc[rows[role]].to_numpy() for role in rows.columns[:3])
    ability = model.workers_["ability"][rows["worker"]].to_numpy()
    kernels = [np.exp(-ability * ((anchor - each) ** 2).sum(axis=1)) for each in (left, right)]
    found = model.predict_proba(rows.drop(columns="choice"))
    assert found.index.equals(rows.index)
    np.testing.assert_allclose(found["left"], kernels[0] / sum(kernels))
    expected = rows["left"].where(kernels[0] > kernels[1], rows["right"])
    assert model.predict(rows).equals(expected)
    assert model.score(rows) == (expected == rows["choice"]).mean()
    given = found["left"].where(rows["choice"] == rows["left"], found["right"])
    assert model.log_loss(rows) == pytest.approx(-np.log(given).mean())


def test_the_odd_one_out_is_the_object_outside_the_nearest_pair():
    answers = tt.simulate(query="odd_one_out", objects=9, answers=900).answers
    model = tt.TripletEmbedding("ste", dim=2).fit(answers)
    a, b, c = (model.embedding_.loc[answers[role]].to_numpy() for role in "abc")
    kernels = np.exp(-np.column_stack([((x - y) ** 2).sum(1) for x, y in ((b, c), (a, c), (a, b))]))
    np.testing.assert_allclose(model.predict_proba(answers), kernels / kernels.sum(1)[:, None])
    odd = answers[["a", "b", "c"]].to_numpy()[range(900), kernels.argmax(axis=1)]
    assert model.predict(answers).tolist() == odd.tolist()
    assert model.predict(answers[["a", "b", "c"]].to_numpy()).tolist() == odd.tolist()
    assert model.score(answers[["a", "b", "c"]].to_numpy(), odd) == 1


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("variant", [*sorted(VARIANTS), "multiview-1", "multiview-2"])
def test_every_variant_learns_and_survives_pickling_and_saving(variant, query, tmp_path):
    table = planted_views(query, objects=10, count=900).table
    settings = {"epochs": 8} if variant.startswith("multiview") else {}
    model = tt.TripletEmbedding(variant, dim=2, **settings).fit(table[:700])
    assert model.score(table[700:]) > {"anchored": 0.6, "odd_one_out": 0.4}[query]
    model.save(tmp_path)
    for copy in (pickle.loads(pickle.dumps(model)), tt.TripletEmbedding.load(tmp_path)):
        assert_frame_equal(copy.predict_proba(table), model.predict_proba(table))
        assert_frame_equal(copy.embedding_, model.embedding_)
        assert copy.variant == variant


def test_a_network_gets_the_images_that_the_reader_was_given(tmp_path):
    planted = planted_views("anchored", objects=6, count=200)
    for name, pixels in zip(planted.answers.objects, planted.images, strict=True):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    answers = tt.read_answers(planted.table, images=tmp_path, image_size=16)
    tt.TripletEmbedding("multiview-1", epochs=1).fit(answers[:150]).save(tmp_path / "model")
    assert tt.TripletEmbedding.load(tmp_path / "model").encoder == "resnet18"


def test_cblearns_forms_of_an_array_and_chosen_ids_give_the_frames_model(numbered):
    shown, first = numbered[["anchor", "left", "right"]], numbered["choice"] == numbered["left"]
    ordered = np.where(first.to_numpy()[:, None], shown, shown[["anchor", "right", "left"]])
    model = tt.TripletEmbedding(dim=2)
    expected, score = model.fit_transform(numbered.drop(columns="worker")), model.score(numbered)
    array = shown.to_numpy()
    ids = numbered["choice"]
    by_ids = [shown, ids], [shown, first], [array, ids], [array, ids.astype(str)]
    for given in ([ordered], [array, first], [array, 2 * first - 1], *by_ids):
        assert_frame_equal(model.fit_transform(*given), expected)
        assert model.score(*given) == score


def test_responses_may_be_counts_ties_or_missing_and_are_refused_if_ambiguous():
    model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
    rows = [[1, 2, 3]] * 3
    with pytest.warns(tt.Notice, match="1 tie"):
        assert model.score(rows, [7, -1, 0]) == 7 / 8
    assert model.score(rows, pd.Series([True, False, None], dtype="boolean")) == 0.5
    assert model.score(rows, ["left", "left", "right"]) == 2 / 3
    with pytest.raises(tt.InputError, match="may be the chosen ids or cblearn's codes"):
        model.score([[2, 3, 1]], [1])


def test_every_row_gets_a_result_and_what_is_unknown_a_notice(model):
    rows = pd.DataFrame(
        {"anchor": [1, 1, 1], "left": [2, 1, 99], "right": [3, 3, 3], "worker": [1, 1, 77]},
        list("xyz"),
    )
    with pytest.warns(tt.Notice) as said:
        found, shares = model.predict(rows), model.predict_proba(rows)
    assert found.isna().to_dict() == {"x": False, "y": True, "z": False}
    assert shares.isna().all(axis=1).equals(found.isna())
    text = " ".join(str(each.message) for each in said)
    assert all(each in text for each in ("1 attention check", "1 object (99)", "1 worker (77)"))


def test_unconnected_groups_have_no_similarity_and_no_prediction():
    with pytest.warns(tt.Notice, match="2 connected components"):
        model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [4, 5, 6]] * 5)
    assert model.similarity_matrix().loc[1].isna().tolist() == [False] * 3 + [True] * 3
    with pytest.warns(tt.Notice, match="left blank"):
        assert model.predict([[1, 2, 4], [1, 2, 3]]).isna().tolist() == [True, False]
    with pytest.warns(tt.Notice, match="left blank"):
        assert model.score([[1, 2, 4], [1, 4, 2], [1, 2, 3]]) == 1


def test_the_similarity_matrix_is_the_kernel_of_the_map(numbered):
    model = tt.TripletEmbedding("ste", dim=2).fit(numbered)
    points = model.embedding_.to_numpy()
    squared = ((points[:, None] - points) ** 2).sum(axis=2)
    np.testing.assert_allclose(model.similarity_matrix(), np.exp(-squared))
    np.testing.assert_allclose(model.similarity_matrix("distance") ** 2, squared, atol=1e-12)
    some = model.similarity_matrix("log_similarity", [10, "2"])
    assert (some.columns.tolist(), some.loc[10, 2]) == ([10, 2], pytest.approx(-squared[9, 1]))


def test_the_command_predicts_with_a_saved_model(model, numbered, tmp_path):
    model.save(tmp_path / "model")
    numbered.to_csv(tmp_path / "q.csv")
    paths = [str(tmp_path / name) for name in ("model", "q.csv", "out.csv")]
    assert predict.main([*paths[:2], "--out", paths[2]]) == 0
    assert pd.read_csv(paths[2])["predicted"].equals(model.predict(numbered))
    assert_frame_equal(tt.TripletEmbedding.load(paths[0]).workers_, model.workers_)
    with pytest.raises(tt.InputError, match="is not a new or empty folder"):
        model.save(tmp_path)


@pytest.mark.parametrize("stored", sorted((ROOT / "tests" / "stored").glob("format-*")), ids=str)
def test_the_model_of_every_stored_format_loads_and_saves(stored, tmp_path):
    (folder,) = (path.parent for path in stored.rglob("run.json"))
    answers, model = pd.read_parquet(folder / "answers.parquet"), tt.load(folder).model()
    tt.TripletEmbedding.load(folder).save(tmp_path)
    assert tt.TripletEmbedding.load(tmp_path).score(answers) == model.score(answers) > 0.5
    assert tt.load(folder).similarity_matrix().index.equals(model.embedding_.index)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"variant": "crowd-tse-s"}, 'Did you mean "crowd-tste-s"'),
        ({"dim": 0}, "dim must be at least 1, got 0"),
        ({"dim": 2.5}, "dim must be a whole number"),
        ({"dim": [2, 3]}, "dim must be a single value"),
        ({"lamda0": 1}, 'Did you mean "lambda0"'),
        ({"n_components": 2}, "n_components is not a known key.*dim"),
        ({"kernel": "gaussian"}, "follows from the variant"),
        ({"variant": "crowd-ste-m"}, "no worker column"),
        ({"variant": "multiview-1", "encoder": "resnet18"}, "reads images, and there are none"),
        ({"random_state": -1}, "random_state must be"),
        ({"device": "gpu"}, "device must be cpu or cuda"),
    ],
)
def test_bad_parameters_are_refused_when_fitting(parameters, message):
    model = tt.TripletEmbedding(**parameters)
    with pytest.raises(tt.InputError, match=message):
        model.fit([[1, 2, 3]])


@pytest.mark.parametrize("variant", ["tste", "multiview-2"])
def test_a_fit_is_silent_repeatable_and_leaves_global_generators_alone(variant, numbered, capfd):
    def states():
        return pickle.dumps(
            [random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()]
        )

    settings, before = {"epochs": 1} if variant != "tste" else {}, states()
    first, again, other = (
        tt.TripletEmbedding(variant, random_state=seed, **settings).fit_transform(numbered)
        for seed in (1, 1, None)
    )
    assert (first.equals(again), first.equals(other)) == (True, False)
    assert (states(), capfd.readouterr()) == (before, ("", ""))
