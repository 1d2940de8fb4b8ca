"""A custom estimator's embedding and its temperature, against planted probabilities."""

import random

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

import tripletune as tt
from tests.helpers import QUERIES, simulated_answers
from tests.trainables.custom.estimators import Scaling
from trainables.custom.fitting import fit_estimator
from trainables.data.answers import PAIRS, UNKNOWN, Answers
from trainables.registry import CUSTOM
from trainables.stats.metrics import log_loss

POINTS = np.random.default_rng(0).normal(size=(20, 2))


def planted(query, count, power, temperature, seed=0):
    """Return answers that follow the model's formula, and their true log-probabilities."""
    generator, pairs = np.random.default_rng(seed), np.array(PAIRS[query])
    shown = np.argsort(generator.random((count, len(POINTS))), axis=1)[:, :3]

    def logits(triplets):
        apart = POINTS[triplets[:, pairs[:, 0]]] - POINTS[triplets[:, pairs[:, 1]]]
        return -(np.sqrt((apart**2).sum(axis=2)) ** power) / temperature

    chosen = (logits(shown) + generator.gumbel(size=(count, len(pairs)))).argmax(axis=1)
    triplets = np.take_along_axis(shown, np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])[chosen], 1)
    ids = tuple(f"o{number:02}" for number in range(len(POINTS)))
    answers = Answers(query, ids, (), triplets, np.full(count, UNKNOWN))
    return answers, log_softmax(logits(triplets), axis=1)


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize(("power", "temperature"), [(1, 0.4), (2, 1.5)])
def test_the_true_embedding_at_any_scale_gets_the_true_probabilities(query, power, temperature):
    class Oracle:
        def fit(self, X):  # Its scale differs from one fit to the next.
            self.embedding_ = POINTS * len(X) / 30

    model = fit_estimator(Oracle, {}, planted(query, 30_000, power, temperature)[0], seed=0)
    new, truth = planted(query, 500, power, temperature, seed=1)
    assert model.power == power
    np.testing.assert_allclose(
        np.exp(model.for_average_worker(new.triplets)), np.exp(truth), atol=0.02
    )


def test_an_embedding_that_memorises_its_answers_is_not_overconfident():
    training, new = (planted("anchored", count, 1, 1, count)[0] for count in (300, 5000))

    class Memorising:
        def fit(self, X):
            points = np.random.default_rng(0).normal(size=(len(POINTS), 20))
            for anchor, chosen, other in np.tile(X, (40, 1)):
                near, far = points[chosen] - points[anchor], points[other] - points[anchor]
                if near @ near + 2 > far @ far:
                    points[[anchor, chosen, other]] += 0.05 * np.stack([near - far, -near, far])
            self.embedding_ = points

    model = fit_estimator(Memorising, {}, training, seed=0)
    assert (model.for_average_worker(training.triplets).argmax(axis=1) == 0).mean() > 0.9
    assert log_loss(model.for_average_worker(new.triplets)) < np.log(2)


def test_an_estimator_gets_anchored_rows_a_seed_and_the_number_of_objects():
    calls = []

    class Watched:
        def __init__(self, random_state=None):
            self.seed = random_state

        def fit(self, X, n_objects=None):
            calls.append((X.tolist(), n_objects, self.seed))
            self.embedding_ = np.array([[0.0], [1.0], [5.0], [np.nan]])

    answers = Answers("odd_one_out", tuple("abcd"), (), np.array([[0, 1, 2]]), np.array([UNKNOWN]))
    model = fit_estimator(Watched, {}, answers, seed=7)
    fit_estimator(Watched, {"random_state": 1}, answers, seed=7)
    assert calls == [([[0, 1, 2], [1, 0, 2]], 4, seed) for seed in (7, 1)]
    assert model.points.ravel().tolist() == [0, 1, 5, 2]  # No answer shows the last object.
    assert 1 / 3 < np.exp(model.for_average_worker(answers.triplets))[0, 0] < 0.9


def test_the_global_generators_are_seeded_and_restored_and_a_tensor_will_do():
    class Drawing:
        def __init__(self, device="tpu"):
            self.device = device

        def fit(self, X):
            drawn = torch.randn(10, 2, device=self.device) + torch.tensor(np.random.randn(10, 2))
            self.embedding_ = torch.nn.Parameter(drawn + random.random())

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    answers, before = simulated_answers(objects=10, answers=200), states()
    first = fit_estimator(Drawing, {}, answers, seed=1).to_bytes()
    assert states() == before
    random.random(), np.random.random(), torch.rand(1)
    again, other = (fit_estimator(Drawing, {}, answers, seed).to_bytes() for seed in (1, 2))
    assert first == again != other


def test_none_infinity_and_empty_text_reach_an_estimator_without_a_name(monkeypatch):
    given = {}
    monkeypatch.setattr(Scaling, "__init__", lambda self, **more: given.update(more))
    monkeypatch.setattr(Scaling, "fit", lambda self, X: setattr(self, "embedding_", np.eye(3)))
    arguments = {"mode": None, "limit": np.inf, "tag": ""}
    tt.TripletEmbedding(estimator=Scaling, **arguments).fit([[1, 2, 3]])
    assert given == arguments


def test_a_saved_model_predicts_the_same_on_its_principal_axes():
    answers = simulated_answers(objects=10, answers=500)
    model = fit_estimator(Scaling, {"n_components": 3}, answers, seed=0)
    again = CUSTOM.load(model.on_principal_axes().to_bytes())
    np.testing.assert_allclose(
        again.for_average_worker(answers.triplets), model.for_average_worker(answers.triplets)
    )


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raises", "raised ValueError: as asked (estimators.py, line "),
        ("exits", "raised SystemExit: 3"),
        ("unset", "did not set embedding_ in its fit"),
        ("flat", "of the shape (10,). It must have a row for each of the 10 objects"),
        ("transposed", "of the shape (2, 10)"),
        ("long", "of the shape (20, 2)"),
        ("nan", "values that are not finite"),
        ("constant", "all objects at one point"),
        ("text", "is not a NumPy array"),
    ],
)
def test_a_faulty_estimator_fails_with_its_name_and_the_reason(fault, reason):
    name = "tests.trainables.custom.estimators:Faulty"
    answers = simulated_answers(objects=10, answers=200)
    model, report = CUSTOM.fit_model({"estimator": name, "fault": fault}, answers, 0)
    assert model is None
    assert report.error.startswith(name)
    assert reason in report.error


@pytest.mark.parametrize("name", ["os:mkdir", "logging:FileHandler"])
def test_only_a_class_with_a_fit_method_is_called(name, tmp_path):
    key = "path" if name == "os:mkdir" else "filename"
    configuration = {"estimator": name, key: str(tmp_path / "made")}
    _, report = CUSTOM.fit_model(configuration, simulated_answers(objects=5, answers=20), 0)
    assert report.error == f"{name} is not a class with a fit method"
    assert list(tmp_path.iterdir()) == []
