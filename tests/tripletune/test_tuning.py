"""The trainable under a user's own Tuner, and a search with a user's own sampler or pruner."""

import os
import signal
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import torch
from PIL import Image
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

import tripletune as tt
from search.engine.ray.attached import attach
from tests.helpers import planted_views
from tests.shortcuts import hurry
from trainables.devices import NO_GPU
from tripletune.__main__ import main

CROWD = planted_views("anchored", objects=12, workers=4, count=900)


@pytest.fixture
def own_ray(shared_ray, tmp_path, monkeypatch):
    """This process is connected to the tests' guarded Ray, and Tune writes below `tmp_path`."""
    monkeypatch.setattr("ray.train.constants.DEFAULT_STORAGE_PATH", str(tmp_path / "tune"))
    with attach(shared_ray.address, threads=1):
        yield


def run_tuner(trainable, space, points, run_config=None, **asha):
    """Try some points in turn under stock OptunaSearch and ASHA."""
    options = tune.TuneConfig(
        metric="val_log_loss",
        mode="min",
        num_samples=len(points),
        search_alg=OptunaSearch(points_to_evaluate=points),
        scheduler=ASHAScheduler(reduction_factor=2, **asha),
        max_concurrent_trials=1,
        reuse_actors=True,
    )
    tuner = tune.Tuner(trainable, param_space=space, tune_config=options, run_config=run_config)
    results = tuner.fit()
    assert not results.errors
    return results


@pytest.mark.usefixtures("own_ray", "here")
def test_a_configuration_scores_the_same_under_tune_and_in_a_search():
    space = {"variant": "crowd-tste-s", "dim": tune.randint(1, 8)}
    best = run_tuner(tt.trainable(CROWD.table), space, [{"dim": 2}]).get_best_result()
    log = pd.read_csv(Path(best.path, "progress.csv"))
    assert log["fold"].tolist() == [1, 2, 3, 4, 5]
    assert list(Path(best.path).glob("events.out.tfevents*"))
    # The search has the same folds, and so the same score.
    run = tt.search(CROWD.table, best.config, overrides={"search.diagnostics": False})
    (searched,) = run.leaderboard()["val_log_loss"]
    assert best.metrics["val_log_loss"] == pytest.approx(searched, abs=1e-3)


@pytest.mark.usefixtures("here")
def test_the_winners_config_repeats_a_search_that_had_a_time_limit(monkeypatch):
    hurry(monkeypatch)
    CROWD.table.to_csv("answers.csv", index=False)
    options = ["--data", "answers.csv", "--timeout", "60", "--trials", "4", "--out", "first"]
    assert main(["run", "crowdste", *options]) == 0
    assert main(["run", "first/best/config.yaml", "--out", "again"]) == 0
    assert tt.load("again").embedding().equals(tt.load("first").embedding())


@pytest.mark.usefixtures("own_ray")
def test_asha_stops_a_poor_bayesian_trial_after_a_fold():
    space = {"variant": "bayes-w", "steps": 60, "worth": tune.loguniform(0.01, 2)}
    results = run_tuner(tt.trainable(CROWD.table, folds=2), space, [{"worth": 2}, {"worth": 0.01}])
    assert [result.metrics["fold"] for result in results] == [2, 1]
    assert results.get_best_result().config["worth"] == 2
    assert results[0].metrics["val_log_loss"] < 0.65


class KillAtTheFirstCheckpoint(tune.Callback):
    is_done = False

    def on_checkpoint(self, iteration, trials, trial, checkpoint, **info):
        if not self.is_done:
            self.is_done = True
            os.kill(trial.last_result["pid"], signal.SIGKILL)


@pytest.mark.usefixtures("own_ray")
def test_a_killed_network_resumes_and_asha_stops_another_between_epochs(tmp_path):
    for number, pixels in enumerate(CROWD.images):
        Image.fromarray(pixels).save(tmp_path / f"o{number:02}.png")
    trainable = tt.trainable(CROWD.table, folds=1, images=tmp_path, image_size=8)
    space = {"variant": "multiview-1", "epochs": 3, "learning_rate": tune.loguniform(1e-9, 0.01)}
    run_config = tune.RunConfig(
        callbacks=[KillAtTheFirstCheckpoint()],
        failure_config=tune.FailureConfig(max_failures=1),
        checkpoint_config=tune.CheckpointConfig(num_to_keep=1, checkpoint_at_end=False),
    )
    points = [{"learning_rate": 0.002}, {"learning_rate": 1e-9}]
    killed, poor = run_tuner(trainable, space, points, run_config, grace_period=2)
    steps = killed.metrics_dataframe
    assert steps["epoch"].tolist() == [1, 2, 3]
    assert steps["iterations_since_restore"].tolist() == [1, 1, 2]
    assert steps["pid"].nunique() == 2
    assert killed.metrics["val_log_loss"] < poor.metrics["val_log_loss"]
    assert poor.metrics_dataframe["epoch"].tolist() == [1, 2]


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that torch cannot use")
def test_a_trial_tries_the_gpu_that_tune_assigns_and_a_bad_config_fails_alone(add_node, own_ray):
    add_node(1, gpus=1)
    trainable = tune.with_resources(tt.trainable(CROWD.table, folds=1), {"cpu": 1, "gpu": 1})
    space = {"variant": "tste", "dim": tune.grid_search([0, 2])}
    options = tune.TuneConfig(reuse_actors=True)
    bad, good = tune.Tuner(trainable, param_space=space, tune_config=options).fit()
    assert "dim must be at least 1, got 0" in str(bad.error)
    assert good.metrics["warning"] == NO_GPU


@pytest.mark.usefixtures("here")
def test_trials_are_sent_the_searchs_folds_and_none_of_its_test_answers(monkeypatch):
    monkeypatch.setattr(tune, "with_parameters", lambda trainable, **sent: sent)
    run = tt.search(CROWD.table, {"dim": 2}, seed=3, overrides={"search.diagnostics": False})
    rows = pd.read_parquet(run.path / "answers.parquet")
    rows = rows[rows["fold"] != "test"]
    folds = tt.trainable(CROWD.table, seed=3)["folds"]
    sent = np.array(folds.answers.objects)[folds.answers.triplets[:, :2]]
    assert sent.tolist() == rows[["anchor", "choice"]].to_numpy().tolist()
    assert np.argmax(list(folds.held_out), axis=0).tolist() == rows["fold"].astype(int).tolist()
    assert len(sent) < len(tt.trainable(CROWD.table, test=0)["folds"].answers) == len(CROWD.table)
    with pytest.raises(tt.InputError, match=r"split\.folds must be at least 1, got 0"):
        tt.trainable(CROWD.table, folds=0)


@pytest.mark.usefixtures("here")
def test_a_run_asks_for_its_sampler_object_again_only_to_go_on():
    options = {"out": "run", "overrides": {"search.diagnostics": False}}
    tt.search(CROWD.table, trials=2, sampler=optuna.samplers.RandomSampler(0), **options)
    assert len(tt.search(out="run").trials()) == 2
    with pytest.raises(tt.InputError, match="RandomSampler object, which a run does not store"):
        tt.search(out="run", trials=3)
    assert len(tt.search(out="run", trials=3, sampler="tpe").trials()) == 3
    with pytest.raises(tt.InputError, match=r"instance of optuna\.pruners\.BasePruner"):
        tt.search(CROWD.table, pruner=optuna.pruners.NopPruner)


@pytest.mark.usefixtures("here")
def test_a_pruner_that_stops_every_trial_is_named():
    pruner = optuna.pruners.ThresholdPruner(upper=0.01)
    with pytest.raises(tt.RunError, match=r"pruner \(ThresholdPruner object\) stopped all 3"):
        tt.search(CROWD.table, trials=3, pruner=pruner, overrides={"search.diagnostics": False})
