"""A run that continues a pilot keeps its split, starts from its trials, and reports the gain."""

import html
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tripletune as tt
from search import report, run
from search.config.plan import Plan
from search.config.spec import SplitSpec
from search.config.splitting import split_of
from search.pipeline.pilot_split import PilotMatch, continued_split
from search.pipeline.resuming import stored_plan
from search.store.bundle import read_bundle, write_bundle
from tests.helpers import prose_of, snapshot
from tests.shortcuts import hurry, undrawn_figures
from tests.tripletune.conftest import searching_here
from trainables.data.dataset import Dataset
from trainables.data.sources.simulate import Simulation, simulate
from trainables.data.splits import TEST

SPACE = """
space: {crowdste: {ability: {choices: [none, scalar]}, dim: {low: 1, high: 4},
                   lambda0: {low: 0.01, high: 10, log: true}}}
search: {trials: 10, diagnostics: false}
"""


def batches(query, seed, adaptive):
    """Three ever larger studies. Each has all earlier answers, and new workers and objects."""
    rows = simulate(Simulation(query=query, objects=24, workers=36, answers=3000, seed=seed)).rows
    table = rows.table
    objects = table.iloc[:, :3].max(axis=1).str[-2:].astype(int)
    batch = np.maximum((table["worker"].str[-2:].astype(int) - 1) // 12, (objects - 19) // 2)
    if adaptive:
        table = table.assign(
            kind=np.where((batch > 0) & (table.index % 3 > 0), "adaptive", "random")
        )
    extra = pd.DataFrame({"block": table["worker"] + (table.index % 5).astype(str)})
    extra["own"] = np.where(table.index % 7 == 0, "yes", "no")
    for last in range(3):
        yield Dataset.from_rows(
            replace(rows, table=table[batch <= last], extra=extra[batch <= last])
        )


def as_pilot(dataset, spec, split, places):
    """What a split needs of a stored run."""
    summary = None if places is None else SimpleNamespace(object_places=places)
    manifest = SimpleNamespace(pilot=summary, spec=SimpleNamespace(split=spec))
    search = SimpleNamespace(seed=0)
    return SimpleNamespace(
        answers=dataset.answers, names={}, split=split, manifest=manifest, search=search
    )


def parts_by_key(dataset, split, by):
    table = dataset.rows.table
    keys = [frozenset(shown) for shown in table.iloc[:, :3].to_numpy()]
    keys = {"worker": table["worker"], "['block']": dataset.rows.extra["block"]}.get(str(by), keys)
    assert len(set(zip(keys, split.fold, strict=True))) == len(set(keys))
    return dict(zip(keys, split.fold.tolist(), strict=True))


def splits_over_batches(datasets, spec):
    pilot = None
    for seed, dataset in enumerate(datasets):
        split, places = split_of(dataset, spec, seed), None
        if pilot:
            search = SimpleNamespace(seed=seed)
            plan = Plan(SimpleNamespace(split=spec, search=search), dataset, split, [], {})
            split, places = continued_split(plan, pilot, PilotMatch.of(dataset, pilot))
        pilot = as_pilot(dataset, spec, split, places)
        yield dataset, split


@settings(max_examples=30)
@given(
    query=st.sampled_from(["anchored", "odd_one_out"]),
    by=st.sampled_from(["triplet", "triplet", "worker", "object", ["block"]]),
    folds=st.sampled_from([1, 3, 5]),
    adaptive=st.booleans(),
    seed=st.integers(0, 99),
)
def test_no_triplet_changes_its_part_over_three_batches(query, by, folds, adaptive, seed):
    earlier = {}
    for dataset, split in splits_over_batches(
        batches(query, seed, adaptive), SplitSpec(by=by, folds=folds)
    ):
        parts, triplets = parts_by_key(dataset, split, by), dataset.answers.triplets
        assert earlier.items() < parts.items()
        earlier = parts
        assert not (split.scored(TEST) & dataset.adaptive).any()
        if by == "object":
            for part in (TEST, *range(folds)):
                seen = np.isin(triplets[split.fold == part], triplets[split.training(part)])
                assert not seen.all(axis=1).any()
        else:
            shares = [split.scored(part).sum() / split.scorable.sum() for part in (TEST, 0)]
            wanted = [0.2, 0.16 if folds == 1 else 0.8 / folds]
            assert shares == pytest.approx(wanted, abs=0.07 if by == "worker" else 0.015)


def test_a_studys_own_test_rows_stay_tests_and_its_folds_stay_too():
    spec, earlier = SplitSpec(by="triplet", test={"column": "own", "values": ["yes"]}), {}
    for dataset, split in splits_over_batches(batches("anchored", 0, False), spec):
        assert (split.fold[dataset.rows.extra["own"] == "yes"] == TEST).all()
        keys = map(tuple, dataset.rows.table.join(dataset.rows.extra).to_numpy())
        parts = dict(zip(keys, split.fold.tolist(), strict=True))
        assert earlier.items() < parts.items()
        earlier = parts


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A small pilot with 3 folds, and a run that continues it with more workers and objects."""
    folder = tmp_path_factory.mktemp("study")
    answers = tt.simulate(objects=40, workers=24, answers=6000).answers
    is_first = (answers["worker"] <= "worker20") & (answers != "object40").all(axis=1)
    is_first &= answers.index < 500
    answers[is_first].to_csv(folder / "first.csv", index=False)
    answers[~is_first].to_csv(folder / "later.csv", index=False)
    (folder / "space.yaml").write_text(SPACE)

    def command(*more, data=("first.csv", "later.csv"), pilot="pilot", out="second"):
        words = [folder / "space.yaml", "--data", *(folder / name for name in data), *more]
        words += ["--out", folder / out, *(["--from", folder / pilot] if pilot else [])]
        return run.main([*map(str, words)])

    with searching_here(), pytest.MonkeyPatch.context() as patch:
        hurry(patch)
        assert command("--set", "split.folds=3", data=["first.csv"], pilot=None, out="pilot") == 0
        before = snapshot(folder / "pilot")
        assert command("--seed", "4") == 0
        yield SimpleNamespace(folder=folder, command=command, before=before)


def held_out(folder):
    answers, scores = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("answers", "predictions")
    )
    winner = pd.read_parquet(folder / "leaderboard.parquet").query("selected")["trial"].item()
    return answers.merge(scores[scores["trial"] == winner], on=["answer", "fold"])


def test_the_gain_is_that_on_the_pilots_own_test_answers(study, monkeypatch):
    assert snapshot(study.folder / "pilot") == study.before
    keys = ["anchor", "left", "right", "choice", "worker"]
    pilot, second = (
        held_out(study.folder / name).drop_duplicates(keys) for name in ("pilot", "second")
    )
    both = pilot.merge(second, on=keys, suffixes=("_before", ""))
    assert len(both) == len(pilot)
    assert both["fold"].equals(both["fold_before"])
    tested = both[both["fold"] == "test"]
    gain = pd.read_csv(study.folder / "second" / "pilot_gain.csv").set_index("metric")
    assert gain["test_answers"].tolist() == [len(tested)] * 2
    for metric in ("log_loss", "accuracy"):
        means = tested[[f"{metric}_before", metric]].mean().tolist()
        assert gain.loc[metric, ["pilot", "continued"]].tolist() == pytest.approx(means)
    assert gain.loc["log_loss", "change_high"] < 0
    undrawn_figures(monkeypatch)
    assert report.main([str(study.folder / "second")]) == 0
    page = html.unescape(prose_of(study.folder / "second" / "report.html"))
    assert f"predicts better than the pilot's. On the pilot's {len(tested)} test answers" in page
    assert "The study continued a pilot of" in page
    assert "configurations were chosen by a local search from the pilot's best." in page


def test_each_variant_starts_from_its_best_trial_in_the_pilot(study):
    pilot, second = (tt.load(study.folder / name) for name in ("pilot", "second"))
    columns = ["variant", "params_dim", "params_lambda0"]
    first = second.trials().drop_duplicates("variant")[columns].to_numpy().tolist()
    assert first == pilot.leaderboard()[columns].to_numpy().tolist()


def test_the_run_goes_on_and_travels_without_the_pilots_folder(study, tmp_path):
    copy = shutil.copytree(study.folder / "second", tmp_path / "second")
    (study.folder / "pilot").rename(study.folder / "away")
    try:
        write_bundle(plan := stored_plan(copy), tmp_path / "bundle")
        assert run.main([str(copy), "--trials", "12"]) == 0
    finally:
        (study.folder / "away").rename(study.folder / "pilot")
    assert read_bundle(tmp_path / "bundle").split_table.equals(plan.split_table)
    before, after = (tt.load(folder).pilot_gain() for folder in (study.folder / "second", copy))
    assert after["pilot"].equals(before["pilot"])


def test_the_same_command_resumes_and_lost_answers_come_back_with_their_split(study, capsys):
    stored = pd.read_parquet(path := study.folder / "second" / "answers.parquet")
    assert study.command("--seed", "4") == 0
    assert "this run has finished" in capsys.readouterr().out
    path.unlink()
    assert run.main([str(path.parent)]) == 0
    assert pd.read_parquet(path).equals(stored)


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ([], {"data": ["later.csv"]}, "none of its .* Give all batches together"),
        (["--set", "split.folds=5"], {}, "has split.folds 3, which a continued run must keep"),
        ([], {"out": "pilot/second"}, "lies within the pilot's folder"),
        ([], {"out": "pilot"}, "holds another run"),
        ([], {"pilot": "nowhere"}, "not a run folder"),
        (
            ["--seed", "4", "--set", "split.folds=3"],
            {"pilot": None, "out": "second"},
            "that run continues",
        ),
    ],
)
def test_what_would_not_continue_the_pilot_is_refused(study, capsys, more, options, message):
    assert study.command(*more, **{"out": "other"} | options) == 2
    assert pd.Series([capsys.readouterr().err]).str.contains(message).item()
    assert snapshot(study.folder / "pilot") == study.before
    assert not (study.folder / "other").exists()


def test_a_worker_who_is_now_left_out_is_noticed(study, capsys):
    assert study.command("--check", "--set", "data.exclude_workers=worker02", out="other") == 0
    assert "answers are not among these answers" in capsys.readouterr().out
