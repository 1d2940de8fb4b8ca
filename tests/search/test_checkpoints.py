"""Trials of many epochs: stopping weak ones early, and going on after an interruption."""

import json
from collections import Counter

import pandas as pd
import psutil
import pytest

from search.finishing import Finishing
from search.kept import KeptTrials
from search.plan import make_plan
from search.searching import validation_folds
from tests.helpers import finish, open_search, run_here, search_here, start, wait_until
from tests.search.conftest import SMALL
from trainables.multiview import family
from trainables.registry import FAMILIES

SPACE = "split: {folds: 2}\nspace: {multiview: {encoder: table, dim: 2, epochs: 4}}\n"


@pytest.fixture(autouse=True)
def checkpoint_every_epoch(monkeypatch):
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(family, "CHECKPOINT_SECONDS_PER_BYTE", 0)


def run_for(steps, work, folds):
    pack = work.next_pack(1)
    batches = FAMILIES[pack.family].fit(pack.fits, folds, set(), "cpu")
    for _ in range(steps):
        work.receive(next(batches), "here")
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
    assert len(run_here(searching, folds)) == 8 - steps
    resumed, whole = (
        each.records[0].outcome for each in (study, search_here(plan, tmp_path / "w"))
    )
    assert (resumed.state, resumed.fits) == ("complete", 2)
    assert resumed.val_log_loss == whole.val_log_loss
    assert not list((tmp_path / "broken").glob("checkpoint-*"))


def test_a_damaged_checkpoint_costs_only_time(plan_of, tmp_path):
    plan = plan_of(SPACE)
    folds = validation_folds(plan.dataset.answers, plan.split)
    run_for(2, open_search(plan, tmp_path)[1], folds)
    (path,) = tmp_path.glob("checkpoint-*")
    path.write_bytes(path.read_bytes()[:-9])
    assert len(run_here(open_search(plan, tmp_path)[1], folds)) == 8


def test_a_final_fit_goes_on_from_its_last_epoch(plan_of, tmp_path):
    plan = plan_of(SPACE)
    leaders = search_here(plan, tmp_path).leaders

    def finishing():
        return Finishing(leaders, plan.dataset.answers, plan.split, KeptTrials(tmp_path), True)

    broken, resumed, whole = finishing(), finishing(), finishing()
    run_for(3, broken, broken.folds)
    assert len(run_here(resumed, resumed.folds)) == 8 - 3
    resumed.drop_checkpoints()
    assert len(run_here(whole, whole.folds)) == 8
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
    reports = run_here(searching, validation_folds(plan.dataset.answers, plan.split))
    epochs = Counter(report.trial for report in reports)
    pruned = [trial for trial, each in study.records.items() if each.outcome.state == "pruned"]
    assert len(pruned) >= 3
    assert all(2 <= epochs[trial] < 18 for trial in pruned)


def test_on_ray_a_trial_whose_process_is_killed_does_not_start_again(write, tmp_path):
    space = write(SMALL + SPACE.replace("4}", "250}").replace("folds: 2", "folds: 1"), "long.yaml")
    process = start("search.run", space, "--out=run", "--set=search.refit=false", cwd=tmp_path)
    state = tmp_path / "run" / "state"
    wait_until(lambda: process.poll() is not None or any(state.glob("checkpoint-*")))
    children = psutil.Process(process.pid).children(recursive=True)
    # That is the name which `tune.with_parameters` gives a trainable's process.
    (worker,) = [each for each in children if "ray::_Inner" in "".join(each.cmdline())]
    worker.kill()
    done = finish(process)
    assert (done.returncode, done.stderr) == (0, "")

    records = map(json.loads, (state / "study.journal").read_text().splitlines())
    reported = Counter(record["step"] for record in records if "step" in record)
    assert (reported[1], set(reported)) == (1, set(range(1, 250)))
    whole = search_here(make_plan(str(space)), tmp_path / "whole").records[0].outcome
    found = pd.read_parquet(tmp_path / "run" / "trials.parquet")["val_log_loss"].tolist()
    assert found == pytest.approx([whole.val_log_loss], abs=1e-4)
