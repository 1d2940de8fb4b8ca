"""What `trainables.contract` promises, held against every registered family."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import QUERIES, simulated_answers
from trainables.capabilities import Rotatable, new_object_input, worker_weights
from trainables.contract import MODEL_TABLES, Fit, Folds, MapModel, Report
from trainables.data.answers import PAIRS
from trainables.registry import FAMILIES

BUILT_IN = [name for name in FAMILIES if name != "custom"]
#: Each family at its defaults, but brief; and again wherever a setting takes quite another path.
CASES = [
    *((name, {}) for name in BUILT_IN),
    ("custom", {"estimator": "tests.trainables.custom.estimators:Scaling", "n_components": 2}),
    ("multiview", {"encoder": "table"}),
    (
        "multiview",
        {"encoder": "features", "mixing": "product", "ability": "scalar", "deviation": 1},
    ),
    ("bayes", {"geometry": "sparse", "ability": "weights", "features": True}),
]
BRIEF = {"epochs": 2, "steps": 20}


@pytest.fixture(params=CASES, ids=str)
def case(request, monkeypatch):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 1)
    return request.param


@pytest.fixture
def family(case):
    return pickle.loads(pickle.dumps(FAMILIES[case[0]]))


@pytest.fixture(params=QUERIES)
def folds(request):
    answers = simulated_answers(query=request.param, objects=10, workers=5, answers=400)
    images = np.random.default_rng(0).integers(256, size=(10, 8, 8, 3), dtype=np.uint8)
    held_out, features = [np.arange(400) % 3 == fold for fold in range(2)], images[:, 0, 0]
    return Folds(answers, held_out, images=images, features=features.astype(np.float32))


@pytest.fixture
def pack_of(family, case):
    given = BRIEF | case[1]
    settings = family.resolve(
        {each.name: given.get(each.name, each.default) for each in family.settings} | case[1]
    )
    return lambda trials: [
        Fit(trial, fold, settings, trial, True) for trial in trials for fold in (0, 1)
    ]


def last_reports(family, pack, folds):
    batches = family.fit(pack, folds, set(), "cpu")
    return {(each.trial, each.fold): each for batch in batches for each in batch if each.done}


def test_printing_a_fit_or_a_report_costs_nothing_however_large_it_is():
    large = bytes(10_000)
    fit = Fit(0, 0, {}, 0, checkpoint=large)
    report = Report(0, 0, 0, np.zeros((400, 2)), state=large, checkpoint=large)
    assert len(repr((fit, report))) < 200


def test_defaults_are_legal(family):
    assert all(setting.parse(setting.default) == setting.default for setting in family.settings)


def test_a_saved_state_gives_the_reported_probabilities(family, folds, pack_of):
    reports = last_reports(family, pack_of([0]), folds)
    assert len(reports) == 2
    for (_, fold), report in reports.items():
        held_out = folds.validation(fold)
        again = family.load(report.state).log_probabilities(held_out.triplets, held_out.worker)
        assert again.shape == (len(held_out), len(PAIRS[held_out.query]))
        np.testing.assert_allclose(np.exp(again).sum(axis=1), 1)
        np.testing.assert_array_equal(again, report.log_probabilities)


def test_one_model_is_fitted_as_a_trial_would_fit_it(family, folds, pack_of):
    fit = pack_of([3])[0]
    trial, held_out = last_reports(family, [fit], folds)[3, 0], folds.validation(0)
    model, report = family.fit_model(
        fit.configuration, folds.training(0), fit.seed, folds.images, features=folds.features
    )
    assert (report.done, report.error) == (True, None)
    assert report.state == trial.state
    scored = model.log_probabilities(held_out.triplets, held_out.worker)
    np.testing.assert_array_equal(scored, trial.log_probabilities)


def test_one_model_that_fails_gives_only_its_report(family, folds, pack_of):
    broken = pack_of([0])[0].configuration | {"dim": -1}
    model, report = family.fit_model(broken, folds.answers, 0, folds.images)
    assert model is None
    assert report.error


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_variant_is_as_its_description_says(name, folds, monkeypatch):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 1)
    family, answers, seen = FAMILIES[name], folds.answers, set()
    given = BRIEF | {"encoder": "table"}
    values = {
        each.name: (each.words or (each.least, each.default))
        if each.switch
        else [given.get(each.name, each.default)]
        for each in family.settings
    }
    for chosen in itertools.product(*values.values()):
        configuration = family.resolve(dict(zip(values, chosen, strict=True)))
        model, _ = family.fit_model(configuration, answers, 0, features=folds.features)
        tables = model.tables(answers)
        seen |= set(tables)
        described = family.describe(configuration)
        assert isinstance(model, MapModel) == described.has_map
        if described.has_map:
            assert isinstance(model, Rotatable) == described.is_rotatable
            assert (worker_weights(model) is not None) == described.has_worker_weights
            assert model.points.shape[1] == described.views
            assert (new_object_input(model) == "features") == family.reads_features(configuration)
            assert bool(model.worker_traits) == described.models_workers
            bounds = {end for trait in model.worker_traits for end in (trait.low, trait.high)}
            assert set(model.worker_intervals(answers, configuration)) == bounds
            assert all(trait.column in tables["workers"] for trait in model.worker_traits)
    assert "embedding" in seen <= set(MODEL_TABLES)


def test_a_fit_does_not_depend_on_its_pack(family, folds, pack_of):
    alone = last_reports(family, pack_of([1])[1:], folds)
    packed = last_reports(family, pack_of([0, 1]), folds)
    np.testing.assert_array_equal(alone[1, 1].log_probabilities, packed[1, 1].log_probabilities)


def test_held_out_answers_do_not_reach_the_model(family, folds, pack_of):
    changed = folds.answers.take(np.arange(400))
    changed.triplets[folds.held_out[0]] = changed.triplets[folds.held_out[0]][:, [0, 2, 1]]
    one, other = (
        last_reports(family, pack_of([0])[:1], each)[0, 0].state
        for each in (folds, replace(folds, answers=changed))
    )
    assert one == other


def test_a_stopped_trial_gets_no_further_work(family, folds, pack_of):
    stopped, seen = set(), []
    for batch in family.fit(pack_of([0, 1]), folds, stopped, "cpu"):
        seen += [report.trial for report in batch]
        stopped |= {0} & set(seen)
    assert seen.count(0) == 1
    assert seen.count(1) >= 2


def test_a_map_declares_its_dimensions_and_new_objects_change_no_old_prediction(
    family, folds, pack_of
):
    report, triplets = last_reports(family, pack_of([0])[:1], folds)[0, 0], folds.answers.triplets
    model = family.load(report.state)
    assert report.dimensions == model.dimensions <= model.points[0].size
    if reads := new_object_input(model):
        more = model.with_objects(getattr(folds, reads)[:2])
        assert len(more.points) == 12
        np.testing.assert_allclose(
            more.for_average_worker(triplets), model.for_average_worker(triplets), atol=1e-5
        )
        assert np.isfinite(more.for_average_worker(np.array([[10, 11, 5], [10, -1, 5]]))).all()
