"""The study against plain Optuna: its pruners' decisions, and its own reader of the journal."""

import math
from collections import Counter

import numpy as np
import optuna
import pytest
from optuna.pruners import HyperbandPruner, MedianPruner
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState, create_trial

from search.ranking.records import Outcome
from search.study.journal import Journal, RecentTrialsStorage
from tests.helpers import open_search, search_here
from tests.toy import Toy
from trainables.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("toy")
SKILL = "skill: {low: 0.1, high: 0.9}"


def follow(study, variant, losses):
    """Take a trial through these losses, and return the step at which it ends."""
    (proposal,) = study.ask([variant])
    for step, loss in enumerate(losses, 1):
        if step == len(losses) or study.should_prune(proposal.trial, step, loss):
            state = "complete" if step == len(losses) else "pruned"
            study.tell(proposal.trial, Outcome(state, 1, 0, "here", loss))
            return step
    raise AssertionError


@pytest.mark.parametrize(
    ("kind", "pruner"),
    [("hyperband", HyperbandPruner(2, 20, 3)), ("median", MedianPruner(3, 2))],
)
def test_a_resumed_study_prunes_as_a_plain_uninterrupted_one(plan_of, tmp_path, kind, pruner):
    plan = plan_of(
        f"split: {{folds: 2}}\nspace: {{toy: {{{SKILL}, epochs: 10}}}}", f"search.pruner={kind}"
    )
    plain = optuna.create_study(study_name="toy-calm", pruner=pruner)
    random, ends = np.random.default_rng(0), []
    for _ in range(4):
        study = open_search(plan, tmp_path)[0]
        for losses in random.random((12, 1)) + 0.2 * random.random((12, 20)):
            trial = plain.ask()
            for step, loss in enumerate(losses[:-1], 1):
                trial.report(loss, step)
                if trial.should_prune():
                    plain.tell(trial, state=TrialState.PRUNED)
                    break
            else:
                step = plain.tell(trial, losses[-1]).last_step + 1
            ends.append(follow(study, "toy-calm", losses))
            assert ends[-1] == step
        study.settle()
    assert 5 < ends.count(20) < 40


@pytest.mark.parametrize(
    ("has_long_fits", "pruner", "loss", "last_step"),
    [
        (True, "median", 0.61, 4),
        (True, "median", 0.59, 20),
        (True, "none", 0.61, 20),
        (False, "median", 0.61, 20),
    ],
)
def test_a_long_fit_stops_once_it_lags_its_own_variant_and_another_by_far(
    plan_of, tmp_path, monkeypatch, has_long_fits, pruner, loss, last_step
):
    monkeypatch.setitem(FAMILIES, "toy", Toy(wants_gpu=has_long_fits))
    space = f"space: {{toy: {{{SKILL}, epochs: 20, mood: {{choices: [calm, nan]}}}}}}"
    # The median pruner itself waits for three complete trials of a variant.
    study = open_search(plan_of(space, "split.folds=1", f"search.pruner={pruner}"), tmp_path)[0]
    assert follow(study, "toy-calm", [0.5] * 20) == 20
    assert follow(study, "toy-nan", [0.6] * 20) == 20, "a variant's first trial always completes"
    assert follow(study, "toy-nan", [loss] * 20) == last_step
    assert follow(study, "toy-calm", [0.54] * 20) == 20


def test_optunas_own_backend_reads_every_trial_with_its_point_and_score(plan_of, tmp_path):
    study = search_here(plan_of(f"space: {{toy: {{{SKILL}}}}}"), tmp_path, 30)
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "journal")))
    trials = optuna.load_study(study_name="toy-calm", storage=storage).trials
    states = Counter(trial.state.name.lower() for trial in trials)
    assert states == Counter(record.outcome.state for record in study.records.values())
    assert states.keys() == {"complete", "pruned"}
    for trial in trials:
        assert trial.value == pytest.approx(-math.log(trial.params["skill"]))


def test_samplers_and_pruners_see_the_latest_trials_and_the_best_of_the_rest(tmp_path):
    study = optuna.create_study(storage=RecentTrialsStorage(Journal(tmp_path / "journal")))
    values = np.random.default_rng(0).permutation(620)
    study.add_trials([create_trial(value=value) for value in values.tolist()])
    best = sorted(np.argsort(values[:400])[:25])
    assert [trial.number for trial in study.trials] == [*best, *range(400, 620)]
    assert study.get_trials(states=[TrialState.PRUNED]) == []


def test_a_long_study_resumes_with_all_its_trials(plan_of, tmp_path):
    plan = plan_of(f"space: {{toy: {{{SKILL}}}}}", "search.sampler=random", "split.folds=1")
    records = search_here(plan, tmp_path, 300).records
    assert (len(records), open_search(plan, tmp_path)[0].records) == (300, records)
