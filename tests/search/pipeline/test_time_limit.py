"""`search.timeout`, on a clock that moves on by a second at each fit."""

import json
from types import SimpleNamespace

import pandas as pd
import pytest

import tripletune as tt
from search import run
from search.engine.packs import run_pack
from search.study.scoring import validation_folds
from tests.helpers import open_search
from tests.search.conftest import SMALL
from trainables.registry import FAMILIES

SPACE = """
space: {crowdste: {kernel: {choices: [gaussian, student_t]}, lambda0: {low: 0.1, high: 10}}}
split: {folds: 2}
search: {pruner: none, trials: 12, diagnostics: false}
"""


@pytest.fixture
def clock(monkeypatch):
    clock, family = SimpleNamespace(now=1000.0), FAMILIES["crowdste"]

    def fit(pack, *arguments, fit=family.fit):
        clock.now += len(pack)
        return fit(pack, *arguments)

    monkeypatch.setattr(family, "fit", fit)
    monkeypatch.setattr("search.engine.trials.time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def search(clock, without_ray, write, tmp_path):
    def search(*options, space=None):
        space = [space or write(SMALL + SPACE, "space.yaml"), *([] if space else ["--out", out])]
        assert run.main([*map(str, space), *options]) == 0
        assert json.loads((out / "run.json").read_text())["status"] == "finished"
        return len(pd.read_parquet(out / "trials.parquet"))

    out = tmp_path / "run"
    return search


def test_a_run_finishes_at_its_limit_and_later_commands_extend_it(search, tmp_path, capsys):
    assert search("--timeout", "5") == 3  # They start after 0, 2 and 4 seconds.
    said = capsys.readouterr().out
    assert "12 trials of 2 variants, for at most 5 s" in said
    assert "The time limit ended the search after 3 of 12 trials. The same command" in said
    first = tt.load(tmp_path / "run")
    assert first.leaderboard()["test_log_loss"].notna().all()
    assert "A time limit ended the search." in first.methods()
    earlier = first.trials()
    assert search("--timeout", "5") == 6
    assert search("--timeout", "1", space=tmp_path / "run") == 7
    capsys.readouterr()
    assert search() == 12
    assert "time limit" not in capsys.readouterr().out
    pd.testing.assert_frame_equal(tt.load(tmp_path / "run").trials()[:3], earlier)
    assert search("--timeout", "5") == 12
    assert "this run has finished" in capsys.readouterr().out


def test_the_shortest_limit_gives_a_model_and_names_the_variants_left_untried(search, capsys):
    assert search("--timeout", "1e-6", "--set=space.bayes.features=true") == 1  # That is left out.
    assert "after 1 of 12 trials, before any trial of tste." in capsys.readouterr().out


@pytest.mark.parametrize("has_model", [True, False])
def test_a_lost_trial_runs_again_after_the_limit_only_if_there_is_no_model(
    clock, plan_of, tmp_path, has_model
):
    plan = plan_of(SPACE, "search.timeout=10")
    study, trials = open_search(plan, tmp_path)
    clock.now += 100  # The wait for machines does not count.
    if has_model:
        run_pack(trials.next_pack(1), trials, validation_folds(plan.dataset.answers, plan.split))
    pack = trials.next_pack(1)
    clock.now += 10
    trials.lost(pack, "its node has gone")
    assert bool(trials.waiting(FAMILIES)) != has_model
    assert (trials.next_pack(1) is None) == has_model
    assert (trials.next_pack(1), study.asked) == (None, 1 + has_model)
