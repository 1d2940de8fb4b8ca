"""Optuna's samplers and pruners, by name and as objects."""

import optuna
import pytest
from optuna import pruners, samplers

from search.config import tuners
from search.engine.packs import run_here
from search.engine.trials import SearchTrials
from search.errors import RunError
from search.store.checkpoints import KeptTrials
from search.study.scoring import validation_folds
from search.study.study import Study
from tests.helpers import search_here
from trainables.errors import InputError

pytestmark = pytest.mark.usefixtures("toy")
SPACE = "space: {toy: {skill: {low: 0.1, high: 0.9}, epochs: {choices: [1, 2]}}}\n"
GRID = "space: {toy: {skill: {choices: [0.2, 0.4, 0.6]}, epochs: {choices: [1, 2]}}}\n"


def search_with(plan, folder, budget, **objects):
    search = plan.search.model_copy(update=dict.fromkeys(objects, f"Own{tuners.OBJECT}"))
    study = Study(folder / "journal", plan.variants, search, plan.split.folds, objects)
    trials = SearchTrials(study, plan.split, budget, KeptTrials(folder), lambda: None)
    run_here(trials, validation_folds(plan.dataset.answers, plan.split))
    return study


def points(study):
    return [
        (record.proposal.configuration["skill"], record.proposal.configuration["epochs"])
        for _, record in sorted(study.records.items())
    ]


def test_every_sampler_and_pruner_of_optuna_has_a_name_or_needs_arguments():
    for key, module in {"sampler": samplers, "pruner": pruners}.items():
        classes = [name for name in module.__all__ if name.endswith(key.title())]
        for name in (name for name in classes if not name.startswith("Base")):
            if name in ("PartialFixedSampler", "ThresholdPruner"):
                with pytest.raises(ValueError, match="needs arguments"):
                    tuners.short_name(key, name)
            else:
                own = tuners.class_name(key, tuners.short_name(key, name))
                assert own == {"BruteForceSampler": "GridSampler"}.get(name, name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["gp", "cmaes", "qmc", "nsgaii", "nsgaiii"])
def test_a_named_sampler_draws_the_points_also_after_resuming(plan_of, tmp_path, monkeypatch, name):
    kind, drawn = getattr(samplers, tuners.CLASSES["sampler"][name]), []

    def watched(self, *arguments, sample=kind.sample_relative):
        drawn.append((point := sample(self, *arguments)).get("skill"))
        return point

    monkeypatch.setattr(kind, "sample_relative", watched)
    space = "space: {toy: {skill: {low: 0.1, high: 0.9}, sleep: {low: 0, high: 1e-6}}}"
    plan = plan_of(space, f"search.sampler={name}", "search.pruner=none", "split.folds=1")
    search_here(plan, tmp_path, 6)
    found = points(search_here(plan, tmp_path, 7 if name == "gp" else 16))
    assert {skill for skill, _ in found[6:]} & set(drawn)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["successive_halving", "percentile", "wilcoxon"])
def test_a_named_pruner_stops_poor_trials_and_not_the_best(plan_of, tmp_path, name):
    space = "space: {toy: {skill: {low: 0.1, high: 0.9}, epochs: 2}}"
    study = search_here(plan_of(space, f"search.pruner={name}"), tmp_path, 12)
    by_skill = sorted(study.records.values(), key=lambda r: r.proposal.configuration["skill"])
    assert by_skill[-1].outcome.state == "complete"
    assert "pruned" in {record.outcome.state for record in by_skill}


def test_a_sampler_object_draws_what_it_would_in_plain_optuna(plan_of, tmp_path):
    def objective(trial):
        return trial.suggest_float("skill", 0.1, 0.9) * trial.suggest_categorical("epochs", [1, 2])

    plain = optuna.create_study(sampler=samplers.RandomSampler(3))
    plain.optimize(objective, 8)
    study = search_with(plan_of(SPACE), tmp_path, 8, sampler=samplers.RandomSampler(3))
    assert points(study) == [tuple(trial.params.values()) for trial in plain.trials]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    "make",
    [
        samplers.BruteForceSampler,
        lambda: samplers.GridSampler({"skill": [0.2, 0.4, 0.6], "epochs": [1, 2]}),
    ],
)
def test_an_exhaustive_sampler_object_covers_its_grid(plan_of, tmp_path, make):
    found = points(search_with(plan_of(GRID), tmp_path, 6, sampler=make()))
    assert sorted(found) == [(skill, epochs) for skill in (0.2, 0.4, 0.6) for epochs in (1, 2)]


def test_a_pruner_object_decides_alone_and_sees_every_trial(plan_of, tmp_path, monkeypatch):
    monkeypatch.setattr("search.study.journal.LATEST_SEEN", 2)
    monkeypatch.setattr("search.study.journal._BLOCK", 1)

    class Odd(pruners.BasePruner):
        def prune(self, study, trial):
            assert len(study.trials) == trial.number + 1
            return trial.number % 2 == 1

    study = search_with(plan_of(SPACE), tmp_path, 8, pruner=Odd())
    assert [study.records[n].outcome.state for n in range(8)] == ["complete", "pruned"] * 4


def test_a_sampler_that_fails_is_named_and_loses_no_trial(plan_of, tmp_path):
    class Lacking(samplers.RandomSampler):
        def before_trial(self, study, trial):
            if trial.number == 2:
                __import__("absent_package.part")

    plan = plan_of(SPACE, "search.sampler=random")
    with pytest.raises(RunError, match=r"The sampler .* failed.*`pip install absent_package`"):
        search_with(plan, tmp_path, 4, sampler=Lacking(0))
    assert sorted(search_here(plan, tmp_path, 4).records) == [0, 1, 2, 3]


def test_a_sampler_without_its_package_is_refused_with_the_plan(plan_of, monkeypatch):
    monkeypatch.setattr(tuners, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="Install it with: pip install cmaes"):
        plan_of(SPACE, "search.sampler=CmaEsSampler")
