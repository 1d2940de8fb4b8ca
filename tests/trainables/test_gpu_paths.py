"""Every family's CUDA path on an emulated GPU, against the same fits on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from torchvision.models import resnet18

from tests.helpers import planted_views
from tests.trainables.emulated_gpu import ACCUMULATING_INDEX_PUT, emulated_gpu
from trainables.bayes.likelihood import Shown
from trainables.contract import Fit, Folds
from trainables.crowdste.batched.folds import DeviceFolds
from trainables.multiview import inputs, training
from trainables.multiview.workers import Workers
from trainables.registry import FAMILIES
from trainables.validation import Task

CROWDSTE = [
    {"kernel": "gaussian", "ability": "none", "dim": 1},
    {"kernel": "student_t", "ability": "scalar", "difficulty": True, "dim": 2, "prior": "paper"},
    {"kernel": "student_t", "ability": "matrix", "difficulty": True, "dim": 2, "prior": "paper"},
]
CROWDSTE = [each | {"max_iterations": 6} for each in CROWDSTE]
BAYES = [
    {"geometry": "distance", "ability": "none"},
    {"geometry": "distance", "ability": "weights", "features": True},
    {"geometry": "sparse", "ability": "weights", "features": True},
]
BAYES = [each | {"dim": 2, "steps": 10} for each in BAYES]
VIEWS = {"dim": 2, "epochs": 2, "ability": "scalar", "deviation": 0.2}
TABLE, FEATURES = VIEWS | {"encoder": "table"}, VIEWS | {"encoder": "features", "mixing": "product"}
NETWORK = VIEWS | {"views": 1, "batch": 4, "learning_rate": 1e-4}


@pytest.fixture
def folds(monkeypatch):
    """Eight objects with images and features, and epochs of two steps."""
    monkeypatch.setattr(training, "FEWEST_STEPS", 2)
    monkeypatch.setattr(training, "SETTLING_STEPS", 2)
    monkeypatch.setattr(inputs, "cpu_has_bfloat16", lambda: False)
    planted = planted_views("odd_one_out", objects=8, workers=4, count=600)
    images = np.random.default_rng(0).integers(256, size=(8, 8, 8, 3), dtype=np.uint8)
    held_out = [np.arange(600) % 5 == fold for fold in range(2)]
    features = planted.attributes.astype(np.float32)
    return Folds(planted.answers, held_out, images=images, features=features)


def pack_of(*configurations, **options):
    return [Fit(n, n % 2, each, seed=0, **options) for n, each in enumerate(configurations)]


def steps(family, pack, folds, device):
    """Yield the reports. No fit may fail or warn, except that a short fit's views collapsed."""
    for reports in FAMILIES[family].fit(pack, folds, (), device):
        for report in reports:
            assert report.error is None, report.error
            warning = report.warning or ""
            assert not warning or (warning.startswith("Views") and "CPU" not in warning), warning
            yield report


def finished(family, pack, folds, device):
    return sorted((r for r in steps(family, pack, folds, device) if r.done), key=lambda r: r.trial)


def assert_close(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        probabilities = np.exp([one.log_probabilities, other.log_probabilities])
        np.testing.assert_allclose(*probabilities, rtol=0, atol=tolerance)


def test_crowdste_fits_a_pack_as_the_cpu_does(folds):
    pack = pack_of(*CROWDSTE)
    with emulated_gpu() as gpu:
        found = finished("crowdste", pack, folds, "cuda")
    assert all(report.batched for report in found)
    assert_close(found, finished("crowdste", pack, folds, "cpu"), 1e-4)
    assert gpu.operations["index_add"]
    assert not gpu.operations[ACCUMULATING_INDEX_PUT]


def test_bayes_fits_as_the_cpu_does(folds):
    pack = pack_of(*BAYES)
    with emulated_gpu() as gpu:
        found = finished("bayes", pack, folds, "cuda")
    assert gpu.operations.total() > sum(each["steps"] for each in BAYES)
    assert gpu.operations["index_add"]
    assert not gpu.operations[ACCUMULATING_INDEX_PUT]
    assert_close(found, finished("bayes", pack, folds, "cpu:0"), 1e-5)
    # Means that differ by rounding are scored with other draws.
    assert_close(found, finished("bayes", pack, folds, "cpu"), 0.02)


@pytest.mark.parametrize("bfloat16", [True, False])
def test_multiview_fits_a_table_and_features_as_the_cpu_does(folds, bfloat16):
    pack = pack_of(TABLE, FEATURES, keep_model=True)
    with emulated_gpu(bfloat16) as gpu:
        found = finished("multiview", pack, folds, "cuda")
    assert_close(found, finished("multiview", pack, folds, "cpu"), 1e-5)
    assert gpu.operations["fused_adam"] == 2 * 2 * 2 + 3 * 2 * 2  # Groups, epochs and steps.
    assert not gpu.operations[ACCUMULATING_INDEX_PUT]


@pytest.mark.parametrize("bfloat16", [True, False])
def test_a_checkpoint_resumes_on_either_device(folds, bfloat16):
    (fit,) = pack_of(TABLE, checkpoints_on_demand=True)
    with emulated_gpu(bfloat16):
        reports = steps("multiview", [fit], folds, "cuda")
        resumed = [replace(fit, checkpoint=next(reports).take_checkpoint())]
        whole = list(reports)
        assert_close(finished("multiview", resumed, folds, "cuda"), whole, 0)
    assert_close(finished("multiview", resumed, folds, "cpu"), whole, 1e-5)
    assert ("scale" in safetensors.torch.load(resumed[0].checkpoint)) != bfloat16


@pytest.mark.slow
def test_the_network_trains_in_16_bits_scores_in_float32_and_resumes_on_another_gpu(folds):
    (fit,) = pack_of(NETWORK, keep_model=True, checkpoints_on_demand=True)
    on_cpu = list(steps("multiview", [fit], folds, "cpu"))
    with emulated_gpu(bfloat16=True) as newer:
        first = next(reports := steps("multiview", [fit], folds, "cuda"))
        resumed = [replace(fit, checkpoint=first.take_checkpoint())]
        reports.close()
    with emulated_gpu(bfloat16=False) as older:
        (last,) = finished("multiview", resumed, folds, "cuda")
    assert (newer.precisions, older.precisions) == ({"bfloat16", "float32"}, {"float16", "float32"})
    assert older.operations["amp_update_scale"]
    assert not older.operations[ACCUMULATING_INDEX_PUT]
    assert_close([first, last], on_cpu, 0.008)  # An epoch changes them by 0.02.


@pytest.mark.slow
def test_a_frozen_trunk_extracts_features_in_float32(folds):
    torch.manual_seed(0)
    folds = replace(folds, files={"mine": safetensors.torch.save(resnet18().state_dict())})
    frozen = {"views": 2, "weights": "mine", "freeze": True, "epochs": 1, "deviation": 0}
    pack = pack_of(NETWORK | frozen, keep_model=True)
    with emulated_gpu() as gpu:
        (report,) = finished("multiview", pack, folds, "cuda")
    assert gpu.precisions == {"bfloat16", "float32"}
    model = FAMILIES["multiview"].load(report.state)
    np.testing.assert_allclose(model.embed(folds.images), model.points, atol=1e-4)


def test_the_tune_trainable_fits_on_the_gpu_that_it_is_given(folds, monkeypatch):
    ray = pytest.importorskip("ray")
    from trainables.tune import TripletTrainable

    def first_step(gpu_ids):
        monkeypatch.setattr(ray, "get_gpu_ids", lambda: gpu_ids)
        trainable = object.__new__(TripletTrainable)  # Its constructor is for a running Ray.
        trainable.setup(TABLE, folds, lambda *_: Task(FAMILIES["multiview"], TABLE, 0, folds))
        with emulated_gpu() as gpu:
            return trainable.step(), gpu.operations["fused_adam"] > 0

    (with_gpu, used), (without, used_unasked) = first_step([0]), first_step([])
    assert (used, used_unasked) == (True, False)
    assert with_gpu == pytest.approx(without)


def crowdste_forgets_the_device(monkeypatch):
    trains = DeviceFolds.trains
    monkeypatch.setattr(DeviceFolds, "trains", lambda *arguments: trains(*arguments).cpu())


def bayes_forgets_the_device(monkeypatch):
    of = Shown.of
    monkeypatch.setattr(Shown, "of", lambda *arrays, device=None: of(*arrays[:3]))


def multiview_forgets_the_device(monkeypatch):
    start = Workers.__init__
    monkeypatch.setattr(Workers, "__init__", lambda *arguments: start(*arguments[:-1], "cpu"))


@pytest.mark.parametrize(
    ("family", "configuration", "plant"),
    [
        ("crowdste", CROWDSTE[0], crowdste_forgets_the_device),
        ("bayes", BAYES[1], bayes_forgets_the_device),
        ("multiview", TABLE, multiview_forgets_the_device),
    ],
)
def test_a_planted_device_mistake_is_caught(folds, monkeypatch, family, configuration, plant):
    plant(monkeypatch)
    finished(family, pack_of(configuration), folds, "cpu")
    with emulated_gpu(), pytest.raises(AssertionError, match="on the same device"):
        finished(family, pack_of(configuration), folds, "cuda")


def test_the_emulator_refuses_what_a_gpu_refuses_and_records_slow_operations():
    with emulated_gpu() as gpu:
        values = torch.ones(2, 2, device="cuda", requires_grad=True)
        values[torch.tensor([0, 0])].sum().backward()
        with pytest.raises(TypeError, match="numpy"):
            np.asarray(values.grad)
        with pytest.raises(RuntimeError, match="generator"):
            torch.rand(2, device="cuda", generator=torch.Generator())
        assert values.grad.tolist() == [[2, 2], [0, 0]]
    assert gpu.operations[ACCUMULATING_INDEX_PUT] == 1
