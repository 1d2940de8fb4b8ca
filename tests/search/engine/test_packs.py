"""What passes between a pack on its worker and the driver, and how seldom."""

import os
from collections import Counter

import pytest
import torch

from search.engine import packs
from search.store.checkpoints import Checkpoints
from search.study.pruning import Limits
from search.study.scoring import validation_folds
from tests.helpers import open_search, run_here, search_here
from trainables import devices
from trainables.contract import Scheduling
from trainables.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("toy")
SKILL = "space: {toy: {skill: {low: 0.1, high: 0.9}}}\n"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for it."


def first_pack(plan, folder, budget=None, device="cpu"):
    searching = open_search(plan, folder, budget)[1]
    pack, folds = searching.next_pack(2), validation_folds(plan.dataset.answers, plan.split)
    return pack, pack.run(FAMILIES[pack.family], folds, device)


def test_a_quick_pack_prunes_its_own_trials_and_delivers_once(plan_of, tmp_path):
    plan = plan_of(SKILL, "split.folds=5", "search={sampler: random, pruner: hyperband}")
    search_here(plan, tmp_path, 60)
    (delivery,) = first_pack(plan, tmp_path, 200)[1]
    states = Counter(each.outcome.state for each in delivery.results if each.outcome)
    assert (delivery.ends_pack, states.total()) == (True, 15)
    assert states["pruned"] > states["complete"] > 0
    assert sum(bool(each.kept) for each in delivery.results) == states["complete"]


def test_a_slow_trial_obeys_limits_that_arrive_while_it_runs(plan_of, tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "DELIVERY_SECONDS", 0)
    pack, deliveries = first_pack(plan_of(SKILL, "split.folds=5"), tmp_path)
    assert not next(deliveries).results[0].outcome
    pack.revise({0: Limits({3: 0.0})})
    (last,) = [step for each in deliveries for step in each.results if step.outcome]
    assert (last.outcome.state, last.outcome.fits) == ("pruned", 3)


def test_a_trial_without_checkpoints_costs_no_look_at_the_disk(plan_of, tmp_path, monkeypatch):
    plan, calls = plan_of(SKILL, "search.sampler=random"), []
    study, searching = open_search(plan, tmp_path, 400)
    for owner, name in ((os, "fsync"), (Checkpoints, "load"), (Checkpoints, "drop")):
        monkeypatch.setattr(owner, name, lambda *_, name=name: calls.append(name))
    run_here(searching, validation_folds(plan.dataset.answers, plan.split))
    assert (len(study.records), set(calls), len(calls) < 60) == (400, {"fsync"}, True)


def test_the_checkpoint_of_a_trial_that_the_journal_lacks_is_not_taken_up(plan_of, tmp_path):
    (tmp_path / "checkpoint-0.safetensors").write_bytes(b"another trial's")
    (tmp_path / "checkpoint-final-0-1.safetensors").touch()
    open_search(plan_of(SKILL), tmp_path)
    assert [each.name for each in tmp_path.glob("check*")] == ["checkpoint-final-0-1.safetensors"]


@pytest.mark.parametrize(
    ("space", "patched"),
    [
        ("crowdste: {}", "crowdste.packs._batched"),
        ("multiview: {encoder: table}", "multiview.training.Training.run_epoch"),
        ("bayes: {}", "bayes.training.Training.run"),
    ],
)
@pytest.mark.parametrize(
    ("error", "is_the_cards"),
    [
        (NO_KERNEL, True),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED", False),
        ("CUDA error: out of memory", False),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", False),
    ],
)
def test_a_fault_of_the_card_ends_the_pack_and_is_no_trials_result(
    plan_of, tmp_path, monkeypatch, space, patched, error, is_the_cards
):
    def fail(*arguments):
        raise RuntimeError(error)

    monkeypatch.setattr(f"trainables.{patched}", fail)
    plan = plan_of(f"space: {{{space}}}", "split.folds=1")
    *_, last = deliveries = [*first_pack(plan, tmp_path, device="cpu:0")[1]]
    assert last.gpu_fault == (f"RuntimeError: {error}" if is_the_cards else None)
    assert any(step.outcome for each in deliveries for step in each.results) != is_the_cards


def test_a_card_that_fails_between_two_packs_is_not_replaced_by_its_core(
    plan_of, tmp_path, monkeypatch
):
    monkeypatch.setattr(FAMILIES["crowdste"], "scheduling", Scheduling(gpu_fault=lambda: NO_KERNEL))
    (delivery,) = first_pack(plan_of("space: {crowdste: {}}"), tmp_path, device="cuda")[1]
    assert delivery == packs.Delivery(ends_pack=True, gpu_fault=NO_KERNEL)


def test_a_card_is_trusted_only_once_it_has_computed(monkeypatch):
    def fail(*arguments):
        raise RuntimeError(NO_KERNEL)

    assert devices.gpu_fault("cpu") is None
    assert (devices.gpu_fault() is None) == torch.cuda.is_available()
    monkeypatch.setattr(torch.Tensor, "__matmul__", fail)
    assert devices.gpu_fault("cpu") == f"RuntimeError: {NO_KERNEL.splitlines()[0]}"
    monkeypatch.setattr(torch.Tensor, "__matmul__", lambda one, other: 0 * one)
    assert devices.gpu_fault("cpu") == "it gave 0 for a sum that is 512"
