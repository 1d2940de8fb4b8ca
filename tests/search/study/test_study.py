"""Sampling, pruning, sharing the budget and resuming, with the packs run in this process."""

import math
from collections import Counter

import numpy as np
import pytest

from search.config.plan import make_plan
from search.ranking.selection import ranking
from search.study.allocation import fair_minimum
from search.study.scoring import validation_folds
from tests.helpers import open_search, reports_of, search_here
from trainables.data.splits import TEST
from trainables.errors import InputError

pytestmark = pytest.mark.usefixtures("toy")
SKILL = "space: {toy: {skill: {low: 0.1, high: 0.9}}}\n"


def values(study, name):
    return [study.records[trial].proposal.configuration[name] for trial in sorted(study.records)]


def states(study):
    return Counter(record.outcome.state for record in study.records.values())


def test_tpe_learns_and_random_does_not(plan_of, tmp_path):
    late = {
        sampler: np.median(
            values(
                search_here(plan_of(SKILL, f"search.sampler={sampler}"), tmp_path / sampler, 60),
                "skill",
            )[30:]
        )
        for sampler in ("tpe", "random")
    }
    assert late["random"] < 0.7 < 0.75 < late["tpe"]


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
def test_a_small_space_is_covered_once_even_in_two_sittings(plan_of, tmp_path, sampler):
    plan = plan_of(
        "space: {toy: {skill: {low: 0.2, high: 0.8, points: 7}, epochs: {choices: [1, 2]}}}",
        f"search={{sampler: {sampler}, trials: 100}}",
    )
    search_here(plan, tmp_path, 5)
    study = search_here(plan, tmp_path)
    assert sorted(zip(values(study, "skill"), values(study, "epochs"), strict=True)) == [
        (tenths / 10, epochs) for tenths in range(2, 9) for epochs in (1, 2)
    ]


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_search_follows_its_seed_and_repeats_no_draw_when_extended(plan_of, tmp_path, sampler):
    plan = plan_of(SKILL, f"search.sampler={sampler}")
    first = values(search_here(plan, tmp_path / "one", 20), "skill")
    assert first == values(search_here(plan, tmp_path / "two", 20), "skill")
    assert len(set(values(search_here(plan, tmp_path / "two", 40), "skill"))) == 40
    other = plan_of(SKILL, f"search={{sampler: {sampler}, seed: 1}}")
    drawn = values(search_here(other, tmp_path / "other", 20), "skill")
    assert not set(first[1:]) & set(drawn[1:])  # TPE begins at the default.


@pytest.mark.parametrize("pruner", ["median", "hyperband", "none"])
@pytest.mark.parametrize(("folds", "epochs"), [(5, 1), (1, 9)])
def test_pruners_save_the_work_of_weak_trials(plan_of, tmp_path, pruner, folds, epochs):
    plan = plan_of(
        SKILL,
        f"search={{sampler: random, pruner: {pruner}, trials: 40}}",
        f"split.folds={folds}",
        f"space.toy.epochs={epochs}",
    )
    study, searching = open_search(plan, tmp_path)
    reports = reports_of(searching, validation_folds(plan.dataset.answers, plan.split))
    steps = Counter(report.trial for report in reports)
    for trial, record in study.records.items():
        assert (steps[trial] < folds * epochs) == (record.outcome.state == "pruned")
        assert record.outcome.fits == min(steps[trial], folds)
    assert states(study)["pruned"] == 0 if pruner == "none" else states(study)["pruned"] >= 10
    best = study.leaders[0]
    assert best.proposal.configuration["skill"] == max(values(study, "skill"))
    assert best.outcome.val_log_loss == pytest.approx(-math.log(max(values(study, "skill"))))


def test_tpe_begins_at_the_defaults_and_then_borrows_from_a_neighbour(plan_of, tmp_path):
    plan = plan_of(
        "space: {crowdste: {difficulty: {choices: [no, yes]}, dim: {low: 1, high: 9},"
        " lambda0: {low: 2, high: 50}, lambda2: {low: 1, high: 99}}}"
    )
    study = search_here(plan, tmp_path, 4)
    plain, crowd, plain_again, _ = (study.records[n].proposal.configuration for n in range(4))
    assert (plain["dim"], crowd["dim"], crowd["lambda2"]) == (4, 4, 10)
    assert 2 < plain["lambda0"] != crowd["lambda0"] == plain_again["lambda0"]


def test_every_variant_gets_its_minimum_and_the_leader_most(tmp_path):
    plan = make_plan("crowdste", (), ["data.simulate.answers=1500", "space.crowdste.dim=2"])
    study = search_here(plan, tmp_path, 100)
    order = [study.records[trial].proposal.variant for trial in range(100)]
    assert set(Counter(order[:60]).values()) == {fair_minimum(100, 12)} == {5}
    assert [fair_minimum(budget, 12) for budget in (3, 12, 24, 36)] == [1, 1, 2, 2]
    favourite, trials = Counter(order).most_common(1)[0]
    assert trials >= 12
    assert favourite in [record.proposal.variant for record in study.leaders[:3]]


def test_the_selector_prefers_a_worker_model_where_abilities_differ(tmp_path):
    def gain(spread):
        simulation = f"{{ability_spread: {spread}, difficulty_spread: 0, answers: 4000, seed: 1}}"
        assignments = [
            f"data.simulate={simulation}",
            "space.crowdste.dim=2",
            "space.crowdste.difficulty=no",
        ]
        leaders = search_here(
            make_plan("crowdste", (), assignments), tmp_path / str(spread), 72
        ).leaders
        baseline = next(leader for leader in leaders if leader.proposal.variant in ("ste", "tste"))
        return 1 - leaders[0].outcome.val_log_loss / baseline.outcome.val_log_loss

    assert gain(spread=1.5) > 0.05
    assert gain(spread=0) < 0.005


def test_equal_scores_go_to_the_simpler_variant_and_the_earlier_trial(plan_of, tmp_path):
    plan = plan_of(
        "space: {crowdste: {lambda0: {choices: [1e6, 1e7]}, ability: {choices: [scalar, none]}}}"
    )
    records = list(search_here(plan, tmp_path).records.values())
    assert {record.outcome.val_log_loss for record in records} == {math.log(2)}
    leaders = ranking(reversed(records), [variant.name for variant in plan.variants])
    assert [(leader.proposal.variant, leader.proposal.trial) for leader in leaders] == [
        ("ste", 0),
        ("crowd-ste-s", 1),
    ]


def test_search_trials_are_not_sent_the_test_split(plan_of):
    plan = plan_of(SKILL)
    sent = validation_folds(plan.dataset.answers, plan.split).answers.triplets
    tested = plan.dataset.answers.triplets[plan.split.fold == TEST]
    assert len(sent) + len(tested) == 600
    assert not set(map(frozenset, sent)) & set(map(frozenset, tested))


def test_failures_are_rows_and_the_search_goes_on(plan_of, tmp_path):
    plan = plan_of(
        "space: {toy: {mood: {choices: [calm, raises, nan]}},"
        " crowdste: {lambda0: {choices: [1, 1e308]}}}"
    )
    study = search_here(plan, tmp_path)
    errors = sorted(filter(None, (record.outcome.error for record in study.records.values())))
    assert [error.split(":")[0] for error in errors] == ["DivergedError", "ValueError", "diverged"]
    assert states(study) == {"complete": 2, "failed": 3}
    assert {record.proposal.variant for record in study.leaders} == {"ste", "toy-calm"}


@pytest.mark.parametrize("sampler", ["tpe", "grid"])
def test_a_journal_cut_anywhere_resumes_to_the_exact_budget(plan_of, tmp_path, sampler):
    plan = plan_of(
        "space: {toy: {skill: {low: 0.2, high: 0.8, points: 3}, epochs: {choices: [1, 2]}}}",
        f"search.sampler={sampler}",
        "split.folds=2",
    )
    whole = search_here(plan, tmp_path / "whole")
    content = (tmp_path / "whole" / "journal").read_bytes()
    ends = [at + 1 for at, byte in enumerate(content) if byte == ord("\n")]
    survivors = []
    for cut in sorted([*ends, *(end - 9 for end in ends[::5])]):
        folder = tmp_path / str(cut)
        folder.mkdir()
        (folder / "journal").write_bytes(content[:cut])
        before = open_search(plan, folder)[0].records
        assert before.items() <= whole.records.items()
        after = search_here(plan, folder)
        assert before.items() <= after.records.items()
        assert sorted(after.records) == list(range(6))
        assert len(set(zip(values(after, "skill"), values(after, "epochs"), strict=True))) == 6
        survivors.append(len(before))
    assert survivors == sorted(survivors)
    assert set(survivors) == set(range(7))


def test_a_journal_damaged_in_the_middle_is_refused_and_left(plan_of, tmp_path):
    plan = plan_of(SKILL)
    search_here(plan, tmp_path, 3)
    lines = (tmp_path / "journal").read_text().splitlines(keepends=True)
    damaged = "".join([*lines[:4], "{oops\n", *lines[5:]])
    (tmp_path / "journal").write_text(damaged)
    with pytest.raises(InputError, match="line 5"):
        open_search(plan, tmp_path)
    assert (tmp_path / "journal").read_text() == damaged
