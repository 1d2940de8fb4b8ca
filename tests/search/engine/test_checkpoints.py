"""Trials of many epochs: stopping weak ones early, and going on after an interruption."""

from collections import Counter
from itertools import islice

import pytest

from search.pipeline.final_fits import FinalFits
from search.store.checkpoints import KeptTrials
from search.study.scoring import validation_folds
from tests.helpers import open_search, reports_of, search_here
from trainables.multiview import family
from trainables.registry import FAMILIES

SPACE = "split: {folds: 2}\nspace: {multiview: {encoder: table, dim: 2, epochs: 4}}\n"


@pytest.fixture(autouse=True)
def checkpoint_every_epoch(monkeypatch):
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS_PER_BYTE", 0)


def run_for(deliveries, work, folds):
    """Run a pack, and break it off after so many deliveries."""
    pack = work.next_pack(1)
    for delivery in islice(pack.run(FAMILIES[pack.family], folds, "cpu", set()), deliveries):
        work.receive(delivery.results, "here")
    return pack


@pytest.mark.parametrize("lost", ["worker", "driver"])
@pytest.mark.parametrize("steps", [2, 7])
def test_a_trial_goes_on_from_its_last_epoch(plan_of, tmp_path, lost, steps):
    plan = plan_of(SPACE)
    folds = validation_folds(plan.dataset.answers, plan.split)
    study, searching = open_search(plan, tmp_path / "broken")
    searching.lost(run_for(steps, searching, folds), "died")
    if lost == "driver":
        study, searching = open_search(plan, tmp_path / "broken")
    assert len(reports_of(searching, folds)) == 8 - steps
    resumed, whole = (run.records[0].outcome for run in (study, search_here(plan, tmp_path / "w")))
    assert (resumed.state, resumed.fits) == ("complete", 2)
    assert resumed.val_log_loss == whole.val_log_loss
    assert not list((tmp_path / "broken").glob("checkpoint-*"))


def test_a_damaged_checkpoint_costs_only_time(plan_of, tmp_path):
    plan = plan_of(SPACE)
    folds = validation_folds(plan.dataset.answers, plan.split)
    run_for(2, open_search(plan, tmp_path)[1], folds)
    (path,) = tmp_path.glob("checkpoint-*")
    path.write_bytes(path.read_bytes()[:-9])
    assert len(reports_of(open_search(plan, tmp_path)[1], folds)) == 8


def test_a_final_fit_goes_on_from_its_last_epoch(plan_of, tmp_path):
    plan = plan_of(SPACE)
    leaders = search_here(plan, tmp_path).leaders

    def final_fits():
        return FinalFits(leaders, plan.dataset.answers, plan.split, KeptTrials(tmp_path), True)

    broken, resumed, whole = final_fits(), final_fits(), final_fits()
    run_for(3, broken.queue, broken.folds)
    epochs = 4 * 4  # On all answers, without the test split, and on each of the two folds.
    assert len(reports_of(resumed.queue, resumed.folds)) == epochs - 3
    resumed.drop_checkpoints()
    assert len(reports_of(whole.queue, whole.folds)) == epochs
    assert resumed.result().model == whole.result().model


@pytest.mark.parametrize("pruner", ["median", "hyperband"])
def test_weak_trials_stop_after_a_few_epochs_and_not_after_one(
    plan_of, tmp_path, pruner, monkeypatch
):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 2)
    plan = plan_of(
        "split: {folds: 1}\nspace: {multiview: {encoder: table, views: 1, epochs: 18, "
        "learning_rate: {low: 1e-6, high: 3e-3, log: true}}}",
        f"search={{sampler: random, pruner: {pruner}, trials: 12}}",
    )
    study, searching = open_search(plan, tmp_path)
    reports = reports_of(searching, validation_folds(plan.dataset.answers, plan.split))
    epochs = Counter(report.trial for report in reports)
    pruned = [trial for trial, record in study.records.items() if record.outcome.state == "pruned"]
    assert len(pruned) >= 3
    assert all(2 <= epochs[trial] < 18 for trial in pruned)
