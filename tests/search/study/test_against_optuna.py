"""The limits and the batches of points, against Optuna's own pruners and sampler."""

import importlib.util

import numpy as np
import optuna
import pytest
from optuna.pruners import HyperbandPruner, MedianPruner
from optuna.samplers._tpe import _truncnorm
from optuna.trial import TrialState, create_trial

from search.config.plan import make_plan
from search.study import sampling
from search.study.pruning import pruner

optuna.logging.set_verbosity(optuna.logging.ERROR)


@pytest.mark.parametrize("steps", [2, 5, 9, 30, 100])
@pytest.mark.parametrize("kind", ["hyperband", "median"])
def test_a_trial_stops_at_the_step_at_which_optuna_stops_it(kind, steps):
    earliest, random = max(steps // 9, 1), np.random.default_rng(steps)
    theirs = {"hyperband": HyperbandPruner(earliest, steps, 3), "median": MedianPruner(3, earliest)}
    study = optuna.create_study(study_name="tste", pruner=theirs[kind])
    ours, stops = pruner(kind, "tste", steps), 0
    for number in range(60):
        trial, limits, losses = study.ask(), ours.limits(number, {}), {}
        curve = (random.random() + 0.2 * random.random(steps)).round(1)  # With many ties.
        for step in range(1, steps):
            trial.report(losses.setdefault(step, curve[step]), step)
            is_pruned = limits.prune(step, losses)
            assert is_pruned == trial.should_prune()
            if is_pruned:
                break
        ours.reached(number, losses)
        if is_pruned:
            study.tell(trial, state=TrialState.PRUNED)
        else:
            ours.completed(losses)
            study.tell(trial, curve[-1])
        stops += is_pruned
    assert 10 < stops < 58


@pytest.fixture
def sampler():
    plan = make_plan("crowdste", (), ["space.crowdste.prior={choices: [neutral, paper]}"])
    return sampling.Sampler("tpe", plan.variants[-1], 0)


def history(sampler, count):
    """A study with trials in every state, at random points."""
    study, random = optuna.create_study(), np.random.default_rng(count)
    for point in sampler.draw([], range(count), [()] * count):
        state = TrialState(random.choice(4, p=[0.1, 0.05 + count / 1000, 0.75 - count / 1000, 0.1]))
        study.add_trial(
            create_trial(
                state=state,
                value=random.random() if state == TrialState.COMPLETE else None,
                params=point,
                distributions=sampler.space,
                intermediate_values={int(random.integers(1, 4)): random.random()},
            )
        )
    return study


@pytest.mark.parametrize("count", [20, 60, 240])
def test_a_single_point_is_the_one_that_optunas_tpe_suggests(sampler, count):
    study = history(sampler, count)
    (ours,) = sampler.draw(study.trials, [1000], [()])
    study.sampler = optuna.samplers.TPESampler(seed=1000, n_startup_trials=8, multivariate=True)
    theirs = study.sampler.sample_relative(study, study.ask()._get_latest_trial(), sampler.space)
    assert ours == pytest.approx(theirs)


def test_a_long_history_is_cut_to_its_best_and_its_latest_trials(sampler):
    trials = history(sampler, 600).trials
    complete = sorted((each for each in trials[:375] if each.values), key=lambda each: each.value)
    seen = {each.number for each in sampling._abridged(trials)}
    assert seen == {*(each.number for each in complete[:25]), *range(375, 600)}


def test_scipys_functions_stand_in_for_optunas():
    original = importlib.util.module_from_spec(_truncnorm.__spec__)
    _truncnorm.__spec__.loader.exec_module(original)
    for name, at in (("_ndtr", 0), ("_log_ndtr", 0), ("_ndtri_exp", -30.1)):
        values = at + np.linspace(-30, 30, 101)
        assert getattr(_truncnorm, name) is not getattr(original, name)
        assert getattr(_truncnorm, name)(values) == pytest.approx(getattr(original, name)(values))
