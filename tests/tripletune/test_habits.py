"""Ordinary habits of pandas, scikit-learn and torch give the right result, or an error."""

import io
import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.model_selection import GridSearchCV

import tripletune as tt
from search import predict

pytestmark = pytest.mark.filterwarnings("ignore::tripletune.Notice")
SHOWN = ["anchor", "left", "right"]
BRIEF = {"search.diagnostics": False, "split.folds": 2}


@pytest.fixture(scope="module")
def is_left(numbered):
    return numbered["choice"] == numbered["left"]


@pytest.fixture(scope="module")
def opposite(numbered, is_left):
    return numbered.assign(choice=numbered["right"].where(is_left, numbered["left"]))


@pytest.mark.parametrize("codes", [(0, 1), (1, 0), (1, 2), (2, 1), (0.0, 1.0), ("0", "1")])
@pytest.mark.parametrize("missing", [None, -1, -99])
def test_numbers_that_may_be_positions_are_refused_as_y(numbered, is_left, codes, missing):
    y = np.where(is_left, *codes).astype(object)
    y[:5] = y[:5] if missing is None else missing
    with pytest.raises(tt.InputError, match="Pass booleans"):
        tt.TripletEmbedding().fit(numbered[SHOWN], y)


def test_zero_is_a_tie_or_an_error_in_any_slice_of_y(numbered):
    model = tt.TripletEmbedding(dim=1).fit([[1, 2, 3], [2, 1, 3]] * 10)
    assert model.score([[1, 2, 3]] * 3, [1, 0, -1]) == 0.5
    with pytest.raises(tt.InputError, match="y holds 0, 1"):
        model.score([[1, 2, 3]] * 2, [1, 0])


def test_y_is_never_ignored(numbered, is_left):
    named = numbered[SHOWN].set_axis(["head", "winner", "loser"], axis=1)
    for X, y in ((named, is_left), (numbered, ~is_left), (numbered, numbered["left"])):
        with pytest.raises(tt.InputError, match="y would be ignored"):
            tt.TripletEmbedding().fit(X, y)
    for y in (is_left, numbered["choice"]):
        assert tt.TripletEmbedding().fit(numbered, y).score(numbered) > 0.7


@pytest.mark.usefixtures("here")
def test_reversed_answers_go_ahead_only_with_a_question(numbered, opposite, is_left):
    for given in ([opposite], [numbered[SHOWN], ~is_left], [tt.read_answers(opposite)[:50]]):
        with pytest.raises(tt.InputError, match="look reversed"):
            tt.TripletEmbedding().fit(*given)
    with pytest.raises(tt.InputError, match="look reversed"):
        tt.search(opposite)
    with pytest.warns(tt.Notice, match="look reversed"):
        tt.TripletEmbedding().fit(tt.read_answers(opposite, question="more_alike"))
    turned = tt.read_answers(opposite, question="less_alike")
    assert tt.TripletEmbedding().fit(turned).score(numbered) > 0.7


@pytest.mark.parametrize("labels", [(True, False), (1, -1), ("left", "right"), "ids", None])
def test_every_named_scorer_gives_the_right_number_or_raises(numbered, is_left, labels):
    X, y = numbered[SHOWN][:300], numbered["choice"][:300]
    y = y if labels == "ids" else pd.Series(np.where(is_left[:300], *labels or (True, False)))
    model = tt.TripletEmbedding(dim=2).fit(*((X, y) if labels else [numbered[:300]]))
    p_left = tt.TripletEmbedding(dim=2).fit(numbered[:300]).predict_proba(X)["left"]
    left, right = (X["left"], X["right"]) if labels == "ids" else labels or (True, False)
    predicted = np.where(p_left > 0.5, left, right)
    p_greater = p_left if labels != ("left", "right") else 1 - p_left
    truth = np.asarray(y == y.max())
    expected = {
        "accuracy": model.score(X, y),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
        "f1_macro": metrics.f1_score(y, predicted, average="macro"),
        "matthews_corrcoef": metrics.matthews_corrcoef(y, predicted),
        "neg_log_loss": -model.log_loss(X, y),
        "neg_brier_score": -np.mean((truth - p_greater) ** 2),
        "roc_auc": metrics.roc_auc_score(truth, p_greater),
        "average_precision": metrics.average_precision_score(truth, p_greater),
    }
    found = {}
    for name in expected:
        try:
            found[name] = metrics.get_scorer(name)(model, X, y)
        except (ValueError, AttributeError):
            continue
    assert found == pytest.approx({name: expected[name] for name in found})
    needed = {"ids": {"accuracy"}, None: set()}.get(labels, {"accuracy", "neg_log_loss"})
    assert needed <= found.keys()


def test_a_grid_search_by_log_loss_selects_the_model_that_learns(numbered, is_left):
    grid = {"lambda0": [1e6, 0.1, 1e7]}
    search = GridSearchCV(
        tt.TripletEmbedding(), grid, scoring="neg_log_loss", cv=tt.TripletKFold(2)
    )
    assert search.fit(numbered[SHOWN].to_numpy(), is_left).best_params_ == {"lambda0": 0.1}


@pytest.mark.usefixtures("here")
def test_the_direction_survives_pandas_csv_and_parquet(numbered, opposite, tmp_path):
    space = {"crowdste": {"dim": 2}}
    run = tt.search(opposite, space, question="less_alike", overrides=BRIEF)
    model, answers = run.model(), tt.read_answers(opposite, question="less_alike")
    expected = model.score(opposite)
    assert expected > 0.7
    answers.to_csv("answers.csv")
    stored = pd.read_parquet(run.path / "answers.parquet")
    for each in (
        answers.merge(pd.DataFrame({"worker": range(1, 7), "age": 30})),
        "answers.csv",
        pd.read_parquet(io.BytesIO(answers.to_parquet())),
        run.path / "answers.parquet",
        stored.drop(columns="direction"),  # As earlier formats have it.
    ):
        assert model.score(each) == pytest.approx(expected)
    again = tt.read_answers("answers.csv", question="less_alike")
    assert again["choice"].astype(int).equals(numbered["choice"])
    with pytest.raises(tt.InputError, match="add a column direction"):
        model.score(answers.drop(columns="direction"))
    with pytest.raises(tt.InputError, match="in some rows only"):
        model.score(pd.concat([answers, opposite]))
    opposite.to_csv("raw.csv")
    assert predict.main([str(run.path), "raw.csv", "--out=out.csv"]) == 0
    assert model.score("out.csv") == pytest.approx(expected)
    with pytest.warns(tt.Notice, match="They look reversed"):
        tt.TripletEmbedding().fit(answers).score(opposite)


def test_answers_that_were_put_together_are_not_turned_twice(numbered, opposite, write):
    turned = tt.read_answers(opposite[:50], question="less_alike")
    paths = [write(turned.to_csv(), "one.csv"), write(opposite[50:99].to_csv(), "two.csv")]
    both = tt.read_answers(paths, question="less_alike")
    merged = both.merge(pd.DataFrame({"worker": [*"123456"], "direction": "north"}), on="worker")
    for each in (both, merged):
        again = tt.read_answers(each, question="less_alike")["choice"].astype(int)
        assert again.tolist() == numbered["choice"][:99].tolist()


def test_a_y_in_another_order_than_its_frame_is_refused(numbered, is_left):
    with pytest.raises(tt.InputError, match="in another order"):
        tt.TripletEmbedding().fit(numbered[SHOWN], is_left.sort_values())


def test_simulated_answers_can_be_screened(crowd):
    assert "worker1" not in set(tt.read_answers(crowd.answers, exclude_workers="worker1")["worker"])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("step", [1, 0.1])
def test_predictions_compare_equal_to_float_ids(numbered, dtype, step):
    X = (numbered.drop(columns="worker") * step).astype(dtype)
    model = tt.TripletEmbedding().fit(X)
    assert (model.predict(X) == X.choice).mean() == model.score(X) > 0.7


@contextmanager
def in_64_bits():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("variant", "settings"),
    [("bayes-w-f", {"steps": 10}), ("multiview-2", {"epochs": 1, "encoder": "features"})],
)
def test_the_state_of_torch_changes_no_result(crowd, variant, settings):
    def results():
        model = tt.TripletEmbedding(variant, dim=3, **settings).fit(answers)
        placed = model.place(features=crowd.embedding[:2].set_axis(["x", "y"]) + 0.1)
        return model.predict_proba(answers), placed.similarity_matrix()

    answers = tt.read_answers(crowd.answers[:300], features=crowd.embedding)
    expected = results()
    for state in (in_64_bits, torch.no_grad, torch.inference_mode):
        with state():
            for found, table in zip(results(), expected, strict=True):
                assert_frame_equal(found, table)


@pytest.mark.usefixtures("here")
def test_side_tables_in_memory_give_what_their_files_give(crowd, numbered):
    tables = {
        "features": crowd.embedding.set_axis(range(1, 13)).rename_axis("stimulus"),
        "objects": pd.DataFrame({"number": range(1, 13), "name": [*"lkjihgfedcba"], "size": 0.5}),
        "workers": pd.DataFrame({"Participant": range(1, 7), "age": range(30, 36)}),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv")
    space = {"bayes": {"features": True, "dim": 3, "steps": 20}}
    from_files = tt.read_answers(numbered, **{name: f"{name}.csv" for name in tables})
    answers = pickle.loads(pickle.dumps(tt.read_answers(numbered, **tables)))
    run = tt.search(answers.query("worker > 0"), space, overrides=BRIEF, out="run")
    assert run.workers()["age"].tolist() == list(range(30, 36))
    assert_frame_equal(
        tt.search(from_files, space, overrides=BRIEF, out="run").trials(), run.trials()
    )
    assert run.model().predict(numbered).isin(range(1, 13)).all()
    assert len(tt.read_answers(pd.read_parquet(io.BytesIO(answers.to_parquet())))) == len(answers)


def test_an_array_of_features_also_suits_answers_without_its_first_object(crowd, numbered):
    answers = tt.read_answers(numbered - 1, features=torch.tensor(crowd.embedding.to_numpy()))
    part = answers[(answers[SHOWN] > 0).all(axis=1)]
    model = tt.TripletEmbedding("bayes-f", steps=30).fit(part)
    assert model.place(features=crowd.embedding.to_numpy()).score(answers.drop(part.index)) > 0.7
