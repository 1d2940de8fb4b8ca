"""The path for GPUs. Where there is none, torch runs it on the CPU."""

import itertools

import numpy as np
import pytest
import torch

from benchmarks.speed.autograd import TorchObjective
from tests.helpers import QUERIES, SWITCHES, simulated_answers
from trainables.contract import Fit, Folds
from trainables.crowdste import packs
from trainables.crowdste.batched import batch
from trainables.crowdste.batched.folds import DeviceFolds
from trainables.crowdste.batched.objective import BatchItem, BatchObjective, common_shapes
from trainables.crowdste.batched.optimiser import BatchLBFGS
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings
from trainables.data.answers import UNKNOWN, Answers
from trainables.registry import FAMILIES
from trainables.stats import metrics

DEVICE = "cuda" if torch.cuda.is_available() else "cpu:0"  # Only "cpu" takes the kernel.


def folds_of(query="anchored"):
    """The first fold's training lacks a worker and an object."""
    answers = simulated_answers(query=query, objects=10, workers=5, answers=900)
    lacking = (answers.worker == 2) | (answers.triplets == 4).any(axis=1)
    return Folds(answers, [lacking, np.arange(900) % 3 == 0])


def configurations():
    dims = itertools.cycle([1, 2, 3, 5, 2])
    return [
        switches
        | {"prior": prior, "dim": next(dims), "alpha": 1 + number / 4}
        | {"lambda0": 0.5 + number / 9, "lambda1": 0.7 + number / 7, "lambda2": 2.0 + number}
        for number, (switches, prior) in enumerate(
            itertools.product(SWITCHES, ("neutral", "paper"))
        )
    ]


def items_of(folds):
    problems = [Problem(folds.training(fold)) for fold in (0, 1)]
    return [
        BatchItem(problems[fold], fold, Settings.of(each), 0)
        for each in configurations()
        for fold in (0, 1)
    ]


def reports(pack, folds, device, stopped=()):
    rounds = FAMILIES["crowdste"].fit(pack, folds, stopped, device)
    return {(each.trial, each.fold): each for found in rounds for each in found}


@pytest.mark.parametrize("query", QUERIES)
def test_each_loss_and_gradient_of_a_mixed_batch_is_the_definition(query):
    folds, random = folds_of(query), np.random.default_rng(0)
    data, every = DeviceFolds(folds, DEVICE), items_of(folds)
    parted = [[every[n] for n in numbers] for numbers in batch.batches(data, every)]
    assert sorted(map(len, parted)) == [16, 32]
    for items in (*parted, every[:1], every[-1:]):
        shapes = common_shapes(data, items)
        points = np.zeros((len(items), shapes.size))
        for point, item in zip(points, items, strict=True):
            point[item.positions(shapes)] = random.normal(0, 0.5, len(item.positions(shapes)))
        losses, gradients = BatchObjective(data, items, shapes)(data.tensor(points))
        for row, item in enumerate(items):
            positions, problem = item.positions(shapes), item.problem
            definition = TorchObjective(problem.answers, problem.shapes(item.settings))
            loss, gradient = definition(points[row, positions])
            assert losses[row].item() == pytest.approx(loss, rel=1e-5)
            found = gradients[row].cpu().numpy()[positions]
            np.testing.assert_allclose(found, gradient, atol=1e-5 * np.abs(gradient).max())


def test_a_pack_scores_as_it_does_one_fit_at_a_time_in_the_kernel():
    folds, chosen = folds_of(), [each for each in configurations() if each["prior"] == "neutral"]
    chosen += [{"lambda0": 1e6}, {"max_iterations": 3}, {"lambda0": 1e308}]
    pack = [Fit(n, fold, each, n, True) for n, each in enumerate(chosen) for fold in (0, 1)]
    kernel, batched = (reports(pack, folds, device) for device in ("cpu", DEVICE))
    assert kernel.keys() == batched.keys()
    for key, expected in kernel.items():
        found = batched[key]
        assert (found.error, found.converged) == (expected.error, expected.converged)
        if not found.error:
            losses = [metrics.log_loss(each.log_probabilities) for each in (found, expected)]
            assert losses[0] == pytest.approx(losses[1], abs=2e-3)
    assert metrics.accuracy(batched[12, 1].log_probabilities) == 0.5
    assert (batched[13, 0].converged, batched[14, 0].error[:8]) == (False, "Diverged")


def test_answers_without_workers():
    known = folds_of()
    answers = Answers(
        "anchored", known.answers.objects, (), known.answers.triplets, np.full(900, UNKNOWN)
    )
    pack = [Fit(0, 1, {"dim": 2, "difficulty": True}, 0)]
    found = [reports(pack, Folds(answers, known.held_out), each)[0, 1] for each in ("cpu", DEVICE)]
    np.testing.assert_allclose(*(np.exp(each.log_probabilities) for each in found), atol=0.01)


@pytest.mark.parametrize(("floats", "sizes"), [(2**29, [6]), (70_000, [3, 2])])
def test_later_folds_join_where_there_is_room_and_else_wait_for_the_pruner(
    monkeypatch, floats, sizes
):
    seen, minimise, stopped = [], batch.minimise, set()
    monkeypatch.setattr(batch, "MOST_FLOATS", floats)
    monkeypatch.setattr(batch, "minimise", lambda *a: seen.append(len(a[1])) or minimise(*a))
    pack = [Fit(trial, fold, {"dim": 2}, trial) for trial in range(3) for fold in (0, 1)]
    rounds = []
    for found in FAMILIES["crowdste"].fit(pack, folds_of(), stopped, DEVICE):
        rounds.append([each.trial for each in found])
        stopped.add(1)
    assert (seen, rounds) == (sizes, [[0, 1, 2], [0, 2]])


def test_a_fit_that_the_device_cannot_make_goes_to_the_cpu_alone(monkeypatch):
    minimise = batch.minimise

    def cramped(data, items):
        if len(items) > 2 or any(each.settings.dim > 2 for each in items):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return minimise(data, items)

    monkeypatch.setattr(batch, "minimise", cramped)
    fits = [Fit(trial, 0, {"dim": dim}, 0) for trial, dim in enumerate([1, 2, 3, 2, 1])]
    found = {each.trial: each for each in packs.fit_in_batches(fits, [], folds_of(), "cpu:0")}
    assert {trial: each.error for trial, each in found.items()} == dict.fromkeys(range(5))
    assert [trial for trial, each in found.items() if each.warning or not each.batched] == [2]
    assert found[2].warning.startswith(
        "The fit ran on a CPU, because its GPU failed: out of memory"
    )


def test_a_pass_never_waits_for_the_device():
    """Torch's meta device holds no values, so whatever would read one on the host fails."""
    folds = folds_of()
    data, items = DeviceFolds(folds, "meta"), items_of(folds)[-6:]
    shapes = common_shapes(data, items)
    start = torch.empty(6, shapes.size, device="meta")
    lbfgs = BatchLBFGS(start, start, torch.ones(6, dtype=torch.int64, device="meta"))
    lbfgs.advance(*BatchObjective(data, items, shapes)(lbfgs.trial))
    assert (lbfgs.trial.shape, lbfgs.trial.dtype) == (start.shape, torch.float32)
