"""The whole command on real Ray, and the run folder that it leaves."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from search import predict
from search.engine import backends
from search.run import main
from search.store.models import load_model
from tests.helpers import VARIANTS, command, snapshot
from trainables.data.answers import Answers
from trainables.data.sources.simulate import Simulation, simulate
from trainables.registry import FAMILIES

ODD_IDS = {
    "object01": "=1+1",
    "object02": "-1",
    "object03": "007",
    "object04": "[bold]NA",
    "worker1": "@w",
}
TABLE = simulate(Simulation(objects=12, workers=9, answers=2000)).rows.table.replace(ODD_IDS)


def arguments(folder, *more):
    return ["crowdste", "--data", str(folder / "answers.csv"), "--trials", "60", *more]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, real_ray):
    folder = tmp_path_factory.mktemp("finished")
    TABLE.to_csv(folder / "answers.csv", index=False)
    done = command("search.run", *arguments(folder), cwd=folder)
    assert done.returncode == 0, done.stderr
    (run,) = (folder / "runs").iterdir()
    return folder, run, done


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[1], tmp_path / "run")


def refit(run, row, folds):
    """A row's configuration, fitted here to some folds and scored on all answers."""
    table = pd.read_parquet(run / "answers.parquet")
    answers = Answers.from_table("anchored", table)
    trial = pd.read_parquet(run / "trials.parquet").to_dict("records")[row["trial"]]
    settings = {
        key[7:]: value for key, value in trial.items() if "params_" in key and pd.notna(value)
    }
    training = answers.take(table["fold"].isin(folds).to_numpy())
    model, _ = FAMILIES["crowdste"].fit_model(settings, training, trial["seed"])
    return model.log_probabilities(answers.triplets, answers.worker), table["fold"].to_numpy()


def saved_probabilities(run):
    answers = Answers.from_table("anchored", pd.read_parquet(run / "answers.parquet"))
    return load_model(run)[0].model.log_probabilities(answers.triplets, answers.worker)


def test_the_terminal_shows_progress_leaderboard_and_files_and_nothing_of_ray(finished):
    folder, run, done = finished
    assert done.stderr == ""
    assert "60/60  best 0." in done.stdout
    board = pd.read_csv(run / "leaderboard.csv")
    assert set(board["variant"]) == VARIANTS
    assert set(done.stdout.split()) >= {*board["variant"][:4], board["baseline"][0]}
    assert str(run.relative_to(folder) / "report.html") in done.stdout
    assert not any(noise in done.stdout for noise in ("INFO", "WARNING", "pid=", "Tune", "raylet"))


def test_the_leaderboard_is_each_variants_best_complete_trial(finished):
    names = "leaderboard", "trials"
    board, trials = (pd.read_parquet(finished[1] / f"{name}.parquet") for name in names)
    assert ",".join(board.columns[:10]) == (
        "rank,description,variant,selected,test_accuracy,test_log_loss,tie_winner,val_log_loss,"
        "trials,hyperparameters"
    )
    assert trials["trial"].tolist() == list(range(60))
    assert set(trials["state"]) == {"complete", "pruned"}
    best = trials[trials["state"] == "complete"].groupby("variant")["val_log_loss"].min()
    assert dict(zip(board["variant"], board["val_log_loss"], strict=True)) == best.to_dict()
    assert board["val_log_loss"].is_monotonic_increasing
    assert board["rank"].tolist() == list(range(1, 13))
    assert board["selected"].tolist() == [True] + [False] * 11
    assert board["trials"].sum() == 60
    assert (trials["params_alpha"].notna() == trials["variant"].str.contains("tste")).all()


def test_scores_follow_from_the_predictions(finished):
    run = finished[1]
    answers = pd.read_parquet(run / "answers.parquet")
    assert sorted(map(tuple, answers[list(TABLE)].to_numpy())) == sorted(
        map(tuple, TABLE.to_numpy())
    )
    triplet = answers[["anchor", "left", "right"]].apply(lambda ids: " ".join(sorted(ids)), axis=1)
    predictions = pd.read_parquet(run / "predictions.parquet")
    for row in pd.read_parquet(run / "leaderboard.parquet").to_dict("records"):
        own = predictions[predictions["variant"] == row["variant"]].set_index("answer")
        assert own["fold"].tolist() == answers["fold"].tolist()
        loss, test = -np.log(own["p_answer"]), own["fold"] == "test"
        for prefix, rows in (("val", ~test), ("test", test)):
            assert row[f"{prefix}_log_loss"] == pytest.approx(loss[rows].mean())
            assert row[f"{prefix}_accuracy"] == pytest.approx(own["accuracy"][rows].mean())
        sums = (loss[~test] - loss[~test].mean()).groupby(triplet).sum()
        error = np.sqrt(len(sums) * sums.var()) / (~test).sum()
        assert row["val_log_loss_se"] == pytest.approx(error)


def test_each_score_comes_from_a_fit_on_the_other_answers(finished):
    run = finished[1]
    winner = pd.read_parquet(run / "leaderboard.parquet").iloc[0]
    predictions = pd.read_parquet(run / "predictions.parquet").query("trial == @winner.trial")
    for part, folds in (("2", "0134"), ("test", "01234")):
        scored, fold = refit(run, winner, list(folds))
        stored = predictions["p_answer"][predictions["fold"] == part]
        np.testing.assert_allclose(stored, np.exp(scored[fold == part, 0]), atol=1e-4)
    everything, _ = refit(run, winner, [*"01234", "test"])
    np.testing.assert_allclose(np.exp(saved_probabilities(run)), np.exp(everything), atol=1e-4)


def test_csv_is_safe_in_a_spreadsheet_and_parquet_is_exact(finished):
    best = finished[1] / "best"
    shown = pd.read_csv(best / "embedding.csv", dtype=str, keep_default_na=False)
    assert list(shown)[:4] == ["object", "view", "group", "x1"]
    assert {"'=1+1", "-1", "007", "[bold]NA"} <= set(shown["object"])
    assert set(pd.read_parquet(best / "embedding.parquet")["object"]) == set(TABLE["anchor"])
    assert "\n'@w," in (best / "workers.csv").read_text()
    workers = pd.read_parquet(best / "workers.parquet").set_index("worker")
    assert workers["answers"].to_dict() == TABLE["worker"].value_counts().to_dict()
    assert all(path.with_suffix(".parquet").exists() for path in finished[1].rglob("*.csv"))


def test_a_lower_budget_keeps_and_shows_every_trial(finished, copy, capsys):
    assert main(arguments(finished[0], "--out", str(copy), "--trials", "3")) == 0
    assert "60 trials of 12 variants" in capsys.readouterr().out


def test_predict_says_when_the_run_has_gone_on_since_its_model(finished, copy, capsys):
    manifest = json.loads((copy / "run.json").read_text())
    for status in ("finished", "running"):
        (copy / "run.json").write_text(json.dumps(manifest | {"status": status}))
        file, out = finished[0] / "answers.csv", copy.parent / "out.csv"
        assert predict.main([str(copy), str(file), "--out", str(out)]) == 0
        assert ("has not finished" in capsys.readouterr().out) == (status == "running")
        assert len(pd.read_csv(out)) == len(TABLE)


def test_the_same_command_again_changes_nothing(finished, copy, capsys):
    before = snapshot(copy)
    same_run = ["--set", "resources.cpus=0.5", "--set", "space.crowdste.max_iterations=1000"]
    same_run += ["--set", "space.crowdste.kernel.choices=[student_t, gaussian]"]
    assert main(arguments(finished[0], "--out", str(copy), *same_run)) == 0
    assert "crowd-tste-m-d" in capsys.readouterr().out
    assert snapshot(copy) == before


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (["--seed", "1"], "search.seed is 1 here and 0 there"),
        (["--set", "split.folds=4"], "split.folds is 4 here and 5 there"),
        (["--set", "space.crowdste.dim=3"], "space.crowdste.dim is 3 here"),
        (["--set", "data.where.worker=[worker2, worker3]"], "the answers differ"),
    ],
)
def test_another_run_in_a_used_folder_is_refused(finished, copy, capsys, change, reason):
    before = snapshot(copy)
    assert main(arguments(finished[0], "--out", str(copy), *change)) == 2
    assert reason in capsys.readouterr().err
    assert snapshot(copy) == before


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("thesis.tex", "mine", "holds other files"),
        ("run.json", '{"format": 1}', "damaged"),
        ("run.json", "[", "damaged"),
        ("run.json", '{"format": 99}', "Upgrade"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(write, tmp_path, capsys, name, content, reason):
    path = write(content, name)
    assert main(["crowdste", "--out", str(tmp_path)]) == 2
    assert reason in capsys.readouterr().err
    assert main(["crowdste", "--out", str(path)]) == 2
    assert snapshot(tmp_path) == {path: content.encode()}


@pytest.mark.usefixtures("without_ray")
def test_more_trials_extend_the_run_and_count_the_second_look_at_the_test_split(
    finished, copy, capsys
):
    before = pd.read_parquet(copy / "trials.parquet")
    more = ["--out", str(copy), "--trials", "130", "--set", "search.refit=false"]
    more += ["--set", "search.pruner=median"]
    assert main(arguments(finished[0], *more)) == 0
    after = pd.read_parquet(copy / "trials.parquet")
    pd.testing.assert_frame_equal(after[:60], before)
    assert after["trial"].tolist() == list(range(130))
    assert not after.filter(like="params_").duplicated().any()
    assert json.loads((finished[1] / "run.json").read_text())["test_scorings"] == 1
    manifest = json.loads((copy / "run.json").read_text())
    assert manifest["test_scorings"] == 2
    assert [(each["before_trial"], each["pruner"]) for each in manifest["earlier"]] == [
        (60, "hyperband")
    ]
    assert "test split 2 times" in capsys.readouterr().out
    winner = pd.read_parquet(copy / "leaderboard.parquet").iloc[0]
    without_test, _ = refit(copy, winner, list("01234"))
    np.testing.assert_allclose(np.exp(saved_probabilities(copy)), np.exp(without_test), atol=1e-4)


def test_a_single_hold_out_tests_the_validated_model_and_one_slot_is_repeatable(
    finished, tmp_path, shared_ray, unsaved_figures, monkeypatch
):
    options = ["--trials", "30", "--set", "split.folds=1", "--set", "resources.slots=1"]
    options += ["--set", "space.crowdste.ability=scalar", "--set", "space.crowdste.difficulty=no"]
    on_ray = ["--out", str(tmp_path / "one"), "--address", shared_ray.address]
    assert main(arguments(finished[0], *on_ray, *options)) == 0
    monkeypatch.setattr(backends, "connect", backends.in_process)
    assert main(arguments(finished[0], "--out", str(tmp_path / "two"), *options)) == 0
    one, two = (pd.read_csv(tmp_path / name / "trials.csv") for name in ("one", "two"))
    pd.testing.assert_frame_equal(*(each.drop(columns=["seconds", "node"]) for each in (one, two)))
    for row in pd.read_parquet(tmp_path / "one" / "leaderboard.parquet").to_dict("records"):
        scored, fold = refit(tmp_path / "one", row, ["train"])
        assert row["val_log_loss"] == pytest.approx(-scored[fold == "0", 0].mean(), abs=1e-5)
        assert row["test_log_loss"] == pytest.approx(-scored[fold == "test", 0].mean(), abs=1e-5)


@pytest.mark.usefixtures("without_ray")
def test_a_run_says_what_is_simulated_unconverged_and_untested(tmp_path, monkeypatch, capsys):
    options = ["space.crowdste.max_iterations=2", "split.test=0", "data.simulate.query=odd_one_out"]
    monkeypatch.chdir(tmp_path)
    assert main(["crowdste", "--trials=2", *(f"--set={each}" for each in options)]) == 0
    said = capsys.readouterr().out
    for phrase in ("simulated", "saved model did not converge", "cannot cover 12", "1.0986"):
        assert phrase in said
    board = pd.read_csv(tmp_path / "runs" / "crowdste" / "leaderboard.csv")
    assert not board["converged"].any()
    assert board["test_log_loss"].isna().all()
    manifest = json.loads((tmp_path / "runs" / "crowdste" / "run.json").read_text())
    assert (manifest["data"]["simulated"], manifest["test_scorings"]) == (True, 0)
