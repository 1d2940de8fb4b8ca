"""`search.trials: auto`: the rules on made-up records, and whole races in this process."""

import json
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import tripletune as tt
from search import run
from search.config import spec
from search.engine.packs import run_pack
from search.ranking.records import Outcome, Proposal, Record
from search.study import sampling
from search.study.racing import Race
from search.study.scoring import validation_folds
from tests.helpers import open_search, search_here
from tests.search.conftest import SMALL

#: `ste` is a baseline. Each variant has one range, and so a patience of 3.
THREE = """
space:
  crowdste: {ability: {choices: [none, scalar, matrix]}, dim: 2, lambda0: {low: 0.1, high: 10}}
search: {trials: auto, diagnostics: false}
split: {folds: 3}
"""
CHOICES = """
space: {bayes: {dim: 2, steps: 10, worth: {choices: [1, 2]}, warm_up: {choices: [0, 0.1, 0.4]}}}
search: {trials: auto}
"""


def race_of(plan, *trials, error=0.01):
    """The race after some (variant, loss) trials. A loss of None is that of a pruned trial."""
    records = [
        Record(
            Proposal(number, variant, "crowdste", {}, 0),
            Outcome("complete" if loss else "pruned", 1, 0, "", loss or 0.1, error),
        )
        for number, (variant, loss) in enumerate(trials)
    ]
    return Race(records, plan.variants, plan.search)


def test_a_variant_behind_has_least_patience_and_a_baseline_most(plan_of):
    plan = plan_of(THREE)
    trials = ("ste", 0.6), ("crowd-ste-s", 0.5), ("crowd-ste-m", 0.511)
    assert race_of(plan).due == {"ste": 12, "crowd-ste-s": 6, "crowd-ste-m": 6}
    assert race_of(plan, *trials).due == {"ste": 13, "crowd-ste-s": 7, "crowd-ste-m": 4}
    assert race_of(plan, *trials, error=0.012).due["crowd-ste-m"] == 7
    assert race_of(plan, *trials, error=math.nan).due["crowd-ste-m"] == 7


@pytest.mark.parametrize(
    ("losses", "last"),
    [([0.5, 0.4995, None], 1), ([0.5, 0.4995, 0.4985], 3), ([None, 0.5, 0.6], 2), ([None], 0)],
)
def test_patience_counts_from_the_last_gain_of_a_tenth_of_a_standard_error(plan_of, losses, last):
    race = race_of(plan_of(THREE), *(("crowd-ste-s", loss) for loss in losses))
    assert race.due["crowd-ste-s"] == last + 6


@pytest.mark.parametrize(("variant", "due"), [("crowd-ste-m", 1 + 3), ("ste", 2 + 12)])
def test_a_small_gain_of_a_variant_that_is_behind_counts_only_for_a_baseline(plan_of, variant, due):
    race = race_of(plan_of(THREE), ("crowd-ste-s", 0.5), (variant, 0.6), (variant, 0.598))
    assert race.due[variant] == due


def test_a_variant_that_has_stopped_tries_the_new_best_of_a_similar_one_that_is_ahead(plan_of):
    plan = plan_of(THREE)
    stopped = [("crowd-ste-s", 0.5), ("crowd-ste-m", 0.55), *[("crowd-ste-m", None)] * 3]
    for *later, due in (("ste", 0.6, 4), ("crowd-ste-s", 0.4999, 4), ("crowd-ste-s", 0.49, 5)):
        race = race_of(plan, *stopped, later)
        assert (race.due["crowd-ste-m"], bool(race.reopened)) == (due, due == 5)


def test_each_choice_adds_to_the_patience_and_no_variant_is_due_more_than_it_has(plan_of):
    assert race_of(plan_of(CHOICES, "space.bayes.worth={choices: [1, 2, 3, 4]}")).due == {
        "bayes": 10
    }
    assert race_of(plan_of(CHOICES), ("bayes", 0.5)).due == {"bayes": 6}


def test_variants_take_turns_up_to_what_they_are_due(plan_of):
    race = race_of(plan_of(THREE))
    asked = {"ste": 9, "crowd-ste-s": 4, "crowd-ste-m": 5}
    turns = ["crowd-ste-s", "crowd-ste-s", "crowd-ste-m", "ste", "ste", "ste"]
    assert list(race.upcoming(asked, 100, asked)) == turns
    assert list(race.upcoming(asked, 4, {"ste"})) == ["ste"]


def test_the_margin_shrinks_with_the_folds_and_among_choices_a_trial_must_lead(plan_of):
    def margins(plan):
        race = race_of(plan, (plan.variants[0].name, 0.5))
        return [race.margin(plan.variants[0], folds / 5) for folds in (1, 4)]

    assert margins(plan_of(THREE)) == pytest.approx([0.02, 0.005])
    assert margins(plan_of(THREE, "search.select=one_se")) == pytest.approx([0.03, 0.015])
    assert margins(plan_of(CHOICES)) == pytest.approx([-0.001, -0.001])


def test_nearby_points_stay_in_the_space_and_change_one_choice_at_a_time(plan_of):
    ranges = (
        "space: {crowdste: {dim: {low: 1, high: 9}, lambda0: {low: 1e-3, high: 1e3, log: true}}}"
    )
    (variant,), point = plan_of(ranges).variants, {"dim": 9, "lambda0": 1.0}
    moved = pd.DataFrame(next(sampling.nearby_points(variant, point, n)) for n in range(300))
    assert (moved["dim"].dtype, moved["dim"].max(), moved["dim"].min() < 8) == (int, 9, True)
    assert np.log10(moved["lambda0"]).std() == pytest.approx(0.15 * 6, rel=0.15)
    (variant,), point = plan_of(CHOICES).variants, {"worth": 1, "warm_up": 0.1}
    found = {tuple(each.values()) for each in sampling.nearby_points(variant, point, 0)}
    assert found == {(1, 0.1), (2, 0.1), (1, 0), (1, 0.4)}


def test_a_race_tunes_every_variant_about_as_well_as_a_whole_grid(plan_of, tmp_path):
    grid = "space.crowdste.lambda0={low: 0.1, high: 10, points: 40}"
    whole = search_here(plan_of(THREE, grid, "search={sampler: grid, pruner: none}"), tmp_path)
    raced = search_here(plan_of(THREE), tmp_path / "race")
    assert len(raced.records) < len(whole.records) / 2 == 60
    best = {row.proposal.variant: row.outcome for row in whole.leaders}
    assert len(raced.leaders) == 3
    for row in raced.leaders:
        wanted = best[row.proposal.variant]
        assert row.outcome.val_log_loss < wanted.val_log_loss + 0.2 * wanted.val_log_loss_se


def test_the_margin_prunes_where_the_named_pruner_would_not_yet(plan_of, tmp_path):
    def states(*changes):
        plan = plan_of(THREE, "space.crowdste.lambda0.high=1000", "search.pruner=median", *changes)
        study = search_here(plan, tmp_path / str(changes), 9)  # The median needs three a variant.
        return Counter(record.outcome.state for record in study.records.values())

    assert states()["pruned"] > 0
    assert states("search.trials=9") == states("search.pruner=none") == {"complete": 9}


def test_a_race_that_is_cut_short_goes_on_and_one_that_has_ended_stays(
    without_ray, write, tmp_path, capsys, monkeypatch
):
    out, space = tmp_path / "run", write(SMALL + THREE, "space.yaml")

    def search(*options, source=(space, "--out", out)):
        assert run.main([*map(str, source), *options]) == 0
        return len(pd.read_parquet(out / "trials.parquet")), capsys.readouterr().out

    assert search("--trials=4")[0] == 4
    count, said = search("--timeout=1e-6")
    assert (count, "The time limit ended the search after 5 trials." in said) == (5, True)
    count, said = search("--set=search.timeout=1000", source=[out])
    assert 25 <= count < 100
    assert "up to 720 trials" in said
    assert f"Trials  {count}/{count}" in said
    assert "time limit" not in said
    assert "in a row had not improved its validation score" in tt.load(out).methods()
    scorings = json.loads((out / "run.json").read_text())["test_scorings"]
    for source in ([space, "--out", out], [out]):
        assert f"this run has finished, with {count} trials" in search(source=source)[1]
    assert search("--set=search.refit=false")[0] == count
    assert json.loads((out / "run.json").read_text())["test_scorings"] == scorings
    assert search(f"--trials={count + 7}")[0] == count + 7
    monkeypatch.setattr(spec, "MOST_IN_RACE", 10)
    out = tmp_path / "capped"
    assert search(source=[space, "--out", out])[0] == 10


def test_the_work_left_goes_by_the_pace_of_the_variants_that_are_left(plan_of, toy, tmp_path):
    """A slow variant that has run out of configurations must not set the pace of the others."""
    space = "space: {toy: {skill: {low: 0.1, high: 0.9}}, bayes: {dim: 2, steps: 10}}"
    plan = plan_of(space, "search={trials: 102, pruner: none}")
    study, trials = open_search(plan, tmp_path)
    folds = validation_folds(plan.dataset.answers, plan.split)
    assert math.isnan(trials.work_left())
    for _ in range(2):
        run_pack(trials.next_pack(1), trials, folds)
    seconds = {row.proposal.family: row.outcome.seconds for row in study.records.values()}
    assert (seconds["toy"], trials.work_done) == (0, pytest.approx(seconds["bayes"] + 2 * 0.02))
    assert trials.work_left() == pytest.approx(100 * 0.02)
