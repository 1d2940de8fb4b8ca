"""Fits to simulated views, and a fit's guarantees about checkpoints, images and devices."""

import math
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.spatial.distance import pdist

from tests.helpers import QUERIES, planted_views, simulated_answers
from trainables.capabilities import ReadsImages
from trainables.contract import Fit, Folds
from trainables.data.answers import UNKNOWN
from trainables.multiview import family, inputs, training
from trainables.multiview.collapse import collapse_warning
from trainables.multiview.encoders import Network, Table
from trainables.multiview.likelihood import Likelihood
from trainables.multiview.model import MultiviewModel
from trainables.multiview.optimiser import Group, Optimiser
from trainables.multiview.settings import Settings
from trainables.multiview.training import Training
from trainables.stats import metrics

FAMILY = family.Multiview()
TABLE = {"encoder": "table", "dim": 4, "epochs": 20, "embedding_penalty": 0.01}
NETWORK = {"dim": 2, "epochs": 2, "batch": 8}
GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def reports(folds, settings, seed=0, checkpoint=None, device="cpu"):
    fit = Fit(0, 0, settings, seed, keep_model=True, checkpoint=checkpoint)
    return [report for batch in FAMILY.fit([fit], folds, set(), device) for report in batch]


def hold_out(answers, **more):
    return Folds(answers, [np.arange(len(answers)) % 5 == 0], **more)


@pytest.fixture
def pictured(resnet_weights, monkeypatch):
    """Twelve objects with images of noise, and short epochs."""
    monkeypatch.setattr(training, "FEWEST_STEPS", 2)
    monkeypatch.setattr(training, "SETTLING_STEPS", 5)
    monkeypatch.setattr(inputs, "cpu_has_bfloat16", lambda: False)
    images = np.random.default_rng(0).integers(256, size=(12, 16, 16, 3), dtype=np.uint8)
    files = {"mine": safetensors.torch.save(resnet_weights)}
    return hold_out(
        simulated_answers(objects=12, workers=3, answers=300), images=images, files=files
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("query", QUERIES)
def test_planted_views_and_who_prefers_them_are_found(query, seed):
    planted = planted_views(query, seed=seed)
    folds = hold_out(planted.answers)
    one, two = (reports(folds, TABLE | {"views": views}, seed)[-1] for views in (1, 2))
    assert metrics.log_loss(two.log_probabilities) < 0.8 * metrics.log_loss(one.log_probabilities)
    assert two.warning is None

    tables = FAMILY.load(two.state).tables(planted.answers)
    found = [pdist(view.filter(like="x")) for _, view in tables["embedding"].groupby("view")]
    truth = [pdist(attribute[:, None]) for attribute in planted.attributes.T]
    agreement = np.corrcoef(found, truth)[:2, 2:]
    attribute = agreement.argmax(axis=1)
    assert sorted(attribute) == [0, 1]
    assert agreement.max(axis=1).min() > 0.9
    shares = tables["workers"][["view_1", "view_2"]].to_numpy()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_array_equal(attribute[shares.argmax(axis=1)], planted.preferred)


def test_two_views_of_a_crowd_that_has_one_are_reported():
    answers = planted_views("odd_one_out", attributes=1).answers
    assert reports(hold_out(answers), TABLE)[-1].warning.startswith("Views collapsed: view")


def test_each_way_to_collapse_is_named():
    planted = planted_views("odd_one_out")
    first, second = 4 * torch.tensor(planted.attributes.T)[..., None]

    def warning(views, preferences, own=2):
        w = torch.tensor(preferences) + own * torch.eye(len(views))[planted.preferred]
        model = MultiviewModel(Likelihood(3, False, None, True), torch.stack(views, dim=1), w)
        return collapse_warning(model, planted.answers)

    assert warning([first, second], [0.0, 0]) is None
    assert "all participants weight the views in the same way" in warning(
        [first, second], [0.0, 1], own=0.1
    )
    assert "views 1 and 3 predict similar answers" in warning(
        [first, second, -1.2 * first], [0.0, 0, 0]
    )
    assert "view 1 explains 0.0% of the answers" in warning([first, second], [0.0, 30])
    assert "view 2 is so weak that it may only reflect guessing" in warning(
        [4 * first, second / 2], [0.0, 0]
    )
    assert "view 2 does not distinguish the objects" in warning([first, 0.01 * second], [0.0, 0])


def test_the_loss_is_equation_19_and_the_penalties():
    folds = hold_out(simulated_answers(objects=8, workers=4, answers=200))
    penalties = {"embedding_penalty": 0.7, "preference_penalty": 3.0}
    fit = Training(Settings.of(TABLE | penalties), folds, 0, 0, "cpu")
    fit.run_epoch()
    model, answers = fit.model(), folds.training(0)
    y, w = model.embedding[:-1], model.preferences[:-1]
    expected = -model.log_probabilities(answers.triplets, answers.worker)[:, 0].sum()
    expected += 0.7 * y.square().sum() + 3 * (w - w.mean(dim=0)).square().sum()
    expected += 3 * 10 * (w.mean(dim=0) - w.mean()).square().sum()
    found = fit.loss(torch.arange(8), torch.Generator()).item()
    assert found == pytest.approx(float(expected) / len(answers), rel=1e-5)


def test_abilities_deviations_and_heads_add_their_penalties():
    answers = simulated_answers(objects=8, workers=4, answers=200)
    folds = hold_out(answers, features=np.random.default_rng(0).random((8, 3), np.float32))
    given = {"encoder": "features", "views": 1, "ability": "scalar", "deviation": 0.4}
    penalties = {"embedding_penalty": 0.7, "ability_penalty": 3.0, "preference_penalty": 0}
    fit = Training(Settings.of(TABLE | given | penalties), folds, 0, 0, "cpu")
    fit.run_epoch()
    model, answers = fit.model(), folds.training(0)
    deviations = model.embedding[:-1] - model.with_objects(folds.features).embedding[8:-1]
    expected = -model.log_probabilities(answers.triplets, answers.worker)[:, 0].sum()
    expected += 0.7 * model.heads.square().sum() + (deviations / 0.4).square().sum() / 2
    expected += 3 * fit._workers.tensors["log_ability"].detach().square().sum()
    found = fit.loss(torch.arange(8), torch.Generator()).item()
    assert found == pytest.approx(float(expected) / len(answers), rel=1e-4)
    assert deviations.abs().mean() > 0.01


def test_the_optimiser_is_adam_whatever_the_order_of_a_parameter_in_memory():
    start, target = torch.randn(2, 3, 4, 5, generator=torch.Generator().manual_seed(0))
    ours = start.permute(2, 0, 1).contiguous().permute(1, 2, 0).requires_grad_()
    theirs = start.clone().requires_grad_()
    optimiser = Optimiser([Group([ours], rate=0.2, weight_decay=0.1)], "cpu")
    adam = torch.optim.Adam([theirs], lr=0.1, weight_decay=0.1)
    for _ in range(3):
        optimiser.step((ours - target).square().sum(), progress=0.5)  # Where the rate is half.
        adam.zero_grad()
        (theirs - target).square().sum().backward()
        adam.step()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(optimiser.tensors()["adam.0.exp_avg"], adam.state[theirs]["exp_avg"])


def test_a_sample_of_very_many_answers_still_learns(monkeypatch):
    folds = hold_out(planted_views("anchored").answers)
    whole = metrics.log_loss(reports(folds, TABLE)[-1].log_probabilities)
    monkeypatch.setattr(training, "MOST_ANSWERS", 500)
    sampled = metrics.log_loss(reports(folds, TABLE)[-1].log_probabilities)
    assert 0 < abs(sampled - whole) < 0.03


def test_a_table_takes_unseen_objects_and_workers_for_the_average():
    answers = simulated_answers(objects=8, workers=4, answers=400)
    held_out = (answers.triplets == 5).any(axis=1) | (answers.worker == 2)
    model = FAMILY.load(reports(Folds(answers, [held_out]), TABLE | {"epochs": 2})[-1].state)
    for rows, unseen in ((model.embedding, 5), (model.preferences, 2)):
        average = np.delete(rows[:-1].numpy(), unseen, axis=0).mean(axis=0)
        np.testing.assert_allclose(rows[[unseen, UNKNOWN]], [average] * 2, atol=1e-6)


@pytest.mark.parametrize("encoder", ["table", "features"])
def test_answers_without_workers_fit_as_those_of_one_worker(encoder):
    planted = planted_views("anchored", attributes=1, workers=1, count=300)
    nobody = replace(planted.answers, workers=(), worker=np.full(300, UNKNOWN))
    settings = TABLE | {"encoder": encoder, "views": 1, "ability": "scalar", "epochs": 3}
    features = planted.attributes.astype(np.float32)
    one, none = (
        reports(hold_out(each, features=features), settings)[-1]
        for each in (planted.answers, nobody)
    )
    np.testing.assert_allclose(none.log_probabilities, one.log_probabilities, atol=1e-4)


def test_a_network_places_images_that_it_never_saw():
    planted = planted_views("odd_one_out", objects=48)
    unseen = (planted.answers.triplets >= 40).any(axis=1)
    folds = Folds(planted.answers, [unseen], images=planted.images)
    last = reports(folds, {"dim": 4, "epochs": 8, "batch": 20, "augment": 0})[-1]
    assert metrics.accuracy(last.log_probabilities) > 0.7  # Chance is a third.
    model = FAMILY.load(last.state)
    assert isinstance(model, ReadsImages)
    np.testing.assert_allclose(model.embed(planted.images[40:]), model.embedding[40:48], atol=1e-3)


def test_images_that_no_training_answer_shows_do_not_reach_the_network(pictured):
    folds = replace(pictured, held_out=[(pictured.answers.triplets == 0).any(axis=1)])
    changed = folds.images.copy()
    changed[0] = 0
    one, other = (
        FAMILY.load(reports(each, NETWORK)[-1].state)
        for each in (folds, replace(folds, images=changed))
    )
    torch.testing.assert_close(one.weights, other.weights, rtol=0, atol=0)
    assert not torch.equal(one.embedding[0], other.embedding[0])


@pytest.mark.parametrize(
    "settings",
    [
        TABLE,
        NETWORK | {"ability": "scalar", "deviation": 0.5, "start": "smooth"},
        NETWORK | {"weights": "mine", "freeze": True},
    ],
    ids=str,
)
def test_a_fit_from_a_checkpoint_ends_as_if_never_interrupted(pictured, settings, monkeypatch):
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS_PER_BYTE", 0)
    settings = settings | {"epochs": 3}
    whole = reports(pictured, settings)
    assert [report.done for report in whole] == [False, False, True]
    resumed = reports(pictured, settings, checkpoint=whole[0].checkpoint)
    assert len(resumed) == 2
    assert resumed[-1].state == whole[-1].state


def test_a_frozen_trunk_keeps_its_weights_and_runs_once(pictured, resnet_weights, monkeypatch):
    passes, features = [], Network.features
    monkeypatch.setattr(
        Network,
        "features",
        lambda self, images: passes.append(len(images)) or features(self, images),
    )
    frozen = NETWORK | {"weights": "mine", "freeze": True}
    reports(pictured, frozen | {"views": 1})
    model = FAMILY.load(reports(pictured, frozen)[-1].state)
    assert passes == [12]
    for name in ("conv1.weight", "layer3.1.bn2.running_mean"):
        assert torch.equal(model.weights[f"trunk.{name}"], resnet_weights[name])
    name = "layer4.1.bn2.weight"
    assert not torch.equal(model.weights[f"heads.0.{name}"], resnet_weights[name])
    np.testing.assert_allclose(model.embed(pictured.images), model.embedding[:-1], atol=1e-3)


def test_mixed_precision_trains_and_scores_in_full_precision(pictured, monkeypatch):
    """A processor without instructions for bfloat16 emulates them."""
    full = reports(pictured, NETWORK)[-1]
    monkeypatch.setattr(inputs, "cpu_has_bfloat16", lambda: True)
    mixed = reports(pictured, NETWORK)[-1]
    assert mixed.state != full.state
    model = FAMILY.load(mixed.state)
    np.testing.assert_allclose(model.embed(pictured.images), model.embedding[:-1], atol=1e-3)


def test_every_step_sees_the_latest_weights_inside_another_autocast(pictured, monkeypatch):
    monkeypatch.setattr(inputs, "cpu_has_bfloat16", lambda: True)
    alone = reports(pictured, NETWORK)[-1]
    with torch.autocast("cpu", enabled=False):
        inside = reports(pictured, NETWORK)[-1]
    np.testing.assert_array_equal(inside.log_probabilities, alone.log_probabilities)


def test_a_step_never_waits_for_the_device(pictured, monkeypatch):
    """Torch's meta device holds no values, so whatever would read one on the host fails."""
    monkeypatch.setattr(training, "MOST_ANSWERS", 50)
    fit = Training(
        Settings.of(NETWORK | {"ability": "scalar", "deviation": 1}), pictured, 0, 0, "meta"
    )
    fit.loss(torch.arange(6), torch.Generator()).backward()
    assert all(each.grad.is_meta for each in fit._optimiser.parameters)


def test_a_fit_that_raises_ends_its_own_trial_only(pictured):
    pack = [Fit(0, 0, NETWORK, 0), Fit(0, 0, NETWORK, 0), Fit(1, 0, TABLE | {"epochs": 1}, 0)]
    batches = FAMILY.fit(pack, replace(pictured, images=None), set(), "cpu")
    errors = [(report.trial, report.error) for batch in batches for report in batch]
    assert errors == [(0, "ValueError: the encoder resnet18 needs images"), (1, None)]


def test_a_fit_that_diverges_fails_also_with_nothing_held_out(pictured, monkeypatch):
    monkeypatch.setattr(Table, "_SCALE", math.nan)
    folds = replace(pictured, held_out=[np.zeros(300, bool)])
    assert "diverged" in reports(folds, TABLE | {"epochs": 2})[-1].error


@GPU
def test_an_epoch_on_a_gpu_never_waits_for_it(pictured):
    fit = Training(Settings.of(NETWORK), pictured, 0, 0, "cuda")
    fit.run_epoch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        fit.run_epoch()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert fit.epoch == 2


@GPU
@pytest.mark.parametrize("encoder", ["table", "resnet18"])
def test_a_gpu_learns_and_its_checkpoint_goes_on_on_a_cpu(encoder, monkeypatch):
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS_PER_BYTE", 0)
    planted = planted_views("odd_one_out")
    folds, settings = hold_out(planted.answers, images=planted.images), TABLE | {"encoder": encoder}
    whole = reports(folds, settings, device="cuda")
    for last in (whole[-1], reports(folds, settings, checkpoint=whole[-2].checkpoint)[-1]):
        assert metrics.accuracy(last.log_probabilities) > 0.7
