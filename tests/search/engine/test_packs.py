"""What passes between a pack on its worker and the driver, and how seldom."""

import os
from dataclasses import replace

import pytest
import torch

from search.engine import packs
from search.store.checkpoints import Checkpoints
from search.study.scoring import validation_folds
from tests.helpers import open_search, reports_of
from trainables import devices
from trainables.contract import Scheduling
from trainables.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("toy")
SKILL = "space: {toy: {skill: {low: 0.1, high: 0.9}}}\n"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for it."


def first_deliveries(plan, folder, device):
    pack = open_search(plan, folder)[1].next_pack(2)
    folds = validation_folds(plan.dataset.answers, plan.split)
    return list(pack.run(FAMILIES[pack.family], folds, device, set()))


def test_trials_that_run_ahead_of_the_pruner_end_as_if_they_had_waited(plan_of, tmp_path):
    plan = plan_of(SKILL, "split.folds=5", "search={sampler: random, trials: 40}")
    folds = validation_folds(plan.dataset.answers, plan.split)
    waited, searching = open_search(plan, tmp_path / "waited")
    assert len(reports_of(searching, folds)) < 150

    ran_ahead, searching = open_search(plan, tmp_path / "ahead")
    while pack := searching.next_pack(1):
        pack = replace(pack, delivery_seconds=60)
        (delivery,) = pack.run(FAMILIES["toy"], folds, "cpu", set())
        assert len(delivery.results) == 5
        searching.receive(delivery.results, "here")
    assert ran_ahead.records == waited.records
    assert {record.outcome.fits for record in waited.records.values()} == {1, 3, 5}


def test_quick_trials_cost_one_wait_for_the_disk_a_delivery_and_no_other_access(
    plan_of, tmp_path, monkeypatch
):
    plan, calls = plan_of(SKILL, "search.sampler=random"), []
    study, searching = open_search(plan, tmp_path, 400)
    for owner, name in ((os, "fsync"), (Checkpoints, "load"), (Checkpoints, "drop")):
        monkeypatch.setattr(owner, name, lambda *_, name=name: calls.append(name))
    folds, deliveries = validation_folds(plan.dataset.answers, plan.split), 0
    while pack := searching.next_pack(2):
        (delivery,) = replace(pack, delivery_seconds=60).run(FAMILIES["toy"], folds, "cpu", set())
        searching.receive(delivery.results, "here")
        deliveries += 1
    assert (len(study.records), set(calls)) == (400, {"fsync"})
    assert deliveries <= len(calls) < 60  # A new best trial's predictions are also saved.


def test_the_checkpoint_of_a_trial_that_the_journal_lacks_is_not_taken_up(plan_of, tmp_path):
    (tmp_path / "checkpoint-0.safetensors").write_bytes(b"another trial's")
    (tmp_path / "checkpoint-final-0-1.safetensors").touch()
    open_search(plan_of(SKILL), tmp_path)
    assert [path.name for path in tmp_path.glob("check*")] == ["checkpoint-final-0-1.safetensors"]


@pytest.mark.parametrize(
    ("space", "patched"),
    [
        ("crowdste: {}", "crowdste.packs._batched"),
        ("multiview: {encoder: table}", "multiview.training.Training.run_epoch"),
        ("bayes: {}", "bayes.training.Training.run"),
    ],
)
@pytest.mark.parametrize(
    ("error", "is_gpu_fault"),
    [
        (NO_KERNEL, True),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED", False),
        ("CUDA error: out of memory", False),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", False),
    ],
)
def test_a_fault_of_the_gpu_ends_the_pack_and_is_no_trials_result(
    plan_of, tmp_path, monkeypatch, space, patched, error, is_gpu_fault
):
    def fail(*arguments):
        raise RuntimeError(error)

    monkeypatch.setattr(f"trainables.{patched}", fail)
    plan = plan_of(f"space: {{{space}}}", "split.folds=1")
    *_, last = deliveries = first_deliveries(plan, tmp_path, "cpu:0")
    assert last.gpu_fault == (f"RuntimeError: {error}" if is_gpu_fault else None)
    assert any(delivery.results for delivery in deliveries) != is_gpu_fault


def test_a_gpu_that_fails_between_two_packs_is_not_replaced_by_its_core(
    plan_of, tmp_path, monkeypatch
):
    monkeypatch.setattr(FAMILIES["crowdste"], "scheduling", Scheduling(gpu_fault=lambda: NO_KERNEL))
    (delivery,) = first_deliveries(plan_of("space: {crowdste: {}}"), tmp_path, "cuda")
    assert delivery == packs.Delivery(ends_pack=True, gpu_fault=NO_KERNEL)


def test_a_gpu_is_trusted_only_once_it_has_computed(monkeypatch):
    def fail(*arguments):
        raise RuntimeError(NO_KERNEL)

    assert devices.gpu_fault("cpu") is None
    assert (devices.gpu_fault() is None) == torch.cuda.is_available()
    monkeypatch.setattr(torch.Tensor, "__matmul__", fail)
    assert devices.gpu_fault("cpu") == f"RuntimeError: {NO_KERNEL.splitlines()[0]}"
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda one, other: 0 * one)
    assert devices.gpu_fault("cpu") == "it gave 0 for a sum that is 512"
