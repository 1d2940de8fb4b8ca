"""The probe of a GPU, the reasons for a fit's failure, and torch's precision during a fit."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import backends

from tests.helpers import simulated_answers
from tests.trainables.emulated_gpu import emulated_gpu
from trainables import devices
from trainables.multiview import training
from trainables.registry import FAMILIES

NO_ENGINE = "GET was unable to find an engine to execute this computation"
CUDNN_ERRORS = [
    NO_ENGINE,
    "Unable to find a valid cuDNN algorithm to run convolution",
    "cuDNN Frontend error: no valid execution plans built",
    "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
]
FLAGS = backends, backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
#: What a user's program may have set, by the older flags and by the newer.
PROGRAMS = {
    "nothing": [],
    "older, off": [(backends.cudnn, "allow_tf32", False)],
    "older, on": [(backends.cudnn, "allow_tf32", True), (backends.cuda.matmul, "allow_tf32", True)],
    "newer, for all": [(backends, "fp32_precision", "tf32")],
    "newer, for CUDA": [(backends.cudnn, "fp32_precision", "tf32")],
    "newer, for products": [(backends.cuda.matmul, "fp32_precision", "tf32")],
    "both": [
        (backends.cudnn, "allow_tf32", False),
        (backends.cudnn.conv, "fp32_precision", "tf32"),
    ],
}


@pytest.mark.parametrize("operation", ["convolution", "convolution_backward"])
def test_a_broken_cudnn_takes_the_gpu_only_from_the_family_with_convolutions(operation):
    with emulated_gpu() as gpu:
        gpu.errors[operation] = NO_ENGINE
        faults = {name: family.scheduling.gpu_fault() for name, family in FAMILIES.items()}
    assert faults == dict.fromkeys(FAMILIES) | {"multiview": f"RuntimeError: {NO_ENGINE}"}


@pytest.mark.parametrize(("bfloat16", "half"), [(True, "bfloat16"), (False, "float16")])
def test_the_probe_convolves_in_the_16_bit_type_that_a_network_trains_in(bfloat16, half):
    with emulated_gpu(bfloat16) as gpu, torch.inference_mode():
        assert devices.gpu_fault(convolutions=True) is None
    assert half in gpu.precisions


def test_a_network_that_is_given_a_broken_cudnn_is_fitted_on_the_cpu(monkeypatch):
    monkeypatch.setattr(training, "FEWEST_STEPS", 1)
    answers, images = simulated_answers(objects=4, answers=50), np.zeros((4, 8, 8, 3), np.uint8)
    network = {"views": 1, "epochs": 1}
    with emulated_gpu() as gpu:
        gpu.errors["convolution"] = NO_ENGINE
        _, report = FAMILIES["multiview"].fit_model(network, answers, 0, images, "cuda")
    assert (report.error, report.warning) == (None, devices.NO_GPU)


@pytest.mark.parametrize("error", CUDNN_ERRORS)
@pytest.mark.parametrize("is_full", [False, True])
def test_a_failure_of_cudnn_lies_with_the_gpu_unless_its_memory_is_full(error, is_full):
    with emulated_gpu() as gpu:
        gpu.errors["convolution"], gpu.free_bytes = error, 2**20 if is_full else 2**33
        of_probe = devices.gpu_fault(convolutions=True)
        of_fit = devices.failure(RuntimeError(error), "cuda", "batch")
    assert devices.lacks_memory(of_probe) == devices.lacks_memory(of_fit) == is_full
    assert devices.is_gpu_fault(of_fit) != is_full


@pytest.fixture(params=PROGRAMS)
def program(request):
    """Set torch's flags as a user's program would, and afterwards as torch starts."""
    for flag in PROGRAMS[request.param]:
        setattr(*flag)
    yield
    if PROGRAMS[request.param]:
        backends.cudnn.allow_tf32, backends.cuda.matmul.allow_tf32 = True, False
        for owner in (backends, backends.cudnn, backends.cuda.matmul):
            owner.fp32_precision = "none"


def precision_flags():
    """Return what every flag reads, and which of the newer ones follow the topmost."""
    found, topmost = [], backends.fp32_precision
    for owner in (backends.cudnn, backends.cuda.matmul):
        try:
            found.append(owner.allow_tf32)
        except RuntimeError:
            found.append("refused")
    for backends.fp32_precision in ("ieee", "tf32", topmost):
        found += [owner.fp32_precision for owner in FLAGS]
    return found


def convolved_and_multiplied(values):
    return torch.conv2d(values, values), values.flatten(1) @ values.flatten(1).T


@pytest.mark.usefixtures("program")
def test_tf32_is_turned_off_and_the_programs_flags_are_restored():
    before = precision_flags()
    with emulated_gpu() as gpu, devices.without_tf32():
        convolved_and_multiplied(torch.ones(2, 2, 2, 2, device="cuda"))
    assert gpu.precisions == {"float32"}
    assert precision_flags() == before
    with pytest.raises(ZeroDivisionError), devices.without_tf32():
        raise ZeroDivisionError
    assert precision_flags() == before


def test_tf32_is_turned_off_in_a_torch_that_has_only_the_older_flags(monkeypatch):
    older = SimpleNamespace(
        cudnn=SimpleNamespace(allow_tf32=True),
        cuda=SimpleNamespace(matmul=SimpleNamespace(allow_tf32=True)),
    )
    monkeypatch.setattr(torch, "backends", older)
    with devices.without_tf32():
        assert (older.cudnn.allow_tf32, older.cuda.matmul.allow_tf32) == (False, False)
    assert (older.cudnn.allow_tf32, older.cuda.matmul.allow_tf32) == (True, True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.usefixtures("program")
def test_a_real_gpu_has_the_precision_of_float32():
    values = torch.randn(64, 64, 4, 4, generator=torch.Generator().manual_seed(0))
    with devices.without_tf32():
        found = [each.cpu().double() for each in convolved_and_multiplied(values.cuda())]
    expected = convolved_and_multiplied(values.double())
    torch.testing.assert_close(found, list(expected), rtol=1e-5, atol=2e-3)


@pytest.mark.parametrize("program", ["newer, for all"], indirect=True)
@pytest.mark.usefixtures("program")
def test_crowdste_is_fitted_in_float32_inside_a_programs_autocast_and_tf32():
    answers = simulated_answers(objects=6, workers=3, answers=60)
    matrix = {"ability": "matrix", "max_iterations": 1}
    with emulated_gpu() as gpu, torch.autocast("cuda"):
        _, report = FAMILIES["crowdste"].fit_model(matrix, answers, 0, device="cuda")
    assert report.batched
    assert gpu.precisions == {"float32"}
