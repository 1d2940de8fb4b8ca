"""Taking the winner away: its hyperparameters as text, and best/config.yaml."""

import shutil
import sys

import pandas as pd
import pytest

import tripletune as tt
from search import report, run
from tests.helpers import planted_views
from tests.trainables.custom import estimators
from tests.tripletune.conftest import searching_here

pytestmark = pytest.mark.usefixtures("without_ray")
REST = "split: {folds: 2}\nsearch: {trials: 3, seed: 4, diagnostics: false}\n"
SPACES = {
    "crowdste": "{kernel: student_t, ability: scalar, lambda0: {low: 0.1, high: 9}, prior: paper}",
    "bayes": "{ability: scalar, steps: 20, dim: {low: 2, high: 9}}",
    "multiview": "{encoder: table, epochs: 2, learning_rate: {low: 0.01, high: 0.1}}",
    "custom": "{mds: {estimator: 'beside_the_space:Scaling', n_components: {low: 1, high: 5}}}",
}


def same_model(one, other):
    one, other = tt.load(one), tt.load(other)
    scores = ["variant", "val_log_loss", "test_log_loss"]
    pd.testing.assert_frame_equal(one.leaderboard()[scores], other.leaderboard()[scores])
    pd.testing.assert_frame_equal(one.embedding(), other.embedding())
    return len(other.trials()) == 1


@pytest.mark.parametrize("family", SPACES)
def test_the_config_refits_the_winner_exactly(family, write, tmp_path, monkeypatch):
    table = planted_views("anchored", objects=8, workers=3, count=400).table
    write(table.rename(columns={"worker": "who?"}).to_csv(index=False))
    data = "data: {path: answers.csv, columns: {worker: 'who?'}}\n"
    write(f"{data}{REST}space: {{{family}: {SPACES[family]}}}", "space.yaml")
    shutil.copy(estimators.__file__, tmp_path / "beside_the_space.py")
    monkeypatch.chdir(tmp_path)
    assert run.main(["space.yaml", "--out", "first"]) == 0
    monkeypatch.chdir(tmp_path / "first")
    sys.modules.pop("beside_the_space", None)
    assert run.main(["best/config.yaml", "--out", "../again"]) == 0
    assert same_model(tmp_path / "first", tmp_path / "again")


@pytest.mark.parametrize("source", ["simulation", "frame", "frame with columns"])
def test_the_config_finds_answers_that_were_in_no_file(source, tmp_path):
    space = {
        "space": {"crowdste": {"dim": {"low": 1, "high": 3}}},
        "search": {"diagnostics": False},
    }
    answers = tt.simulate(objects=8, answers=900).answers[:600]
    if source == "simulation":
        answers, space["data"] = None, {"simulate": {"objects": 8, "answers": 600}}
    elif source == "frame with columns":
        answers = answers.assign(day=answers.index % 12)
        space["split"] = {"by": ["day"], "test": {"column": "day", "values": [0, 1]}}
    with searching_here():
        tt.search(answers, space, out=tmp_path / "first")
    assert (
        run.main([str(tmp_path / "first/best/config.yaml"), "--out", str(tmp_path / "again")]) == 0
    )
    first, again = (tt.load(tmp_path / name) for name in ("first", "again"))
    pd.testing.assert_frame_equal(first.embedding(), again.embedding())
    assert first.leaderboard()["test_log_loss"].equals(again.leaderboard()["test_log_loss"])


def test_an_automatic_split_by_columns_is_chosen_again_for_other_answers(
    real_data, write, tmp_path
):
    chains = pd.read_csv(real_data / "speakers" / "triplets3ab_triplets.csv")
    chains = write(chains[chains["rater"].isin(chains["rater"].unique()[:4])].to_csv(index=False))
    other = write(planted_views("anchored", count=400).table.to_csv(index=False), "other.csv")
    first, again = tmp_path / "first", tmp_path / "again"
    space = write(f"{REST}space: {{crowdste: }}", "space.yaml")
    assert run.main([str(space), f"--data={chains}", f"--out={first}"]) == 0
    assert '"trial_index"' in (first / "run.json").read_text()
    assert run.main([str(first / "best" / "config.yaml"), f"--out={again}"]) == 0
    assert same_model(first, again)
    assert run.main([str(first / "best" / "config.yaml"), f"--data={other}", "--check"]) == 0


def test_the_terminal_and_the_leaderboard_show_what_is_not_a_default(write, tmp_path, capsys):
    block = "{kernel: student_t, dim: {choices: [1, 4]}, lambda0: 1234.5, max_iterations: 1000}"
    data = "data: {simulate: {objects: 8, answers: 600}}\n"
    space = write(f"{data}{REST}space: {{crowdste: {block}}}", "space.yaml")
    assert run.main([str(space), "--out", str(tmp_path / "run")]) == 0
    (row,) = pd.read_csv(tmp_path / "run" / "leaderboard.csv").to_dict("records")
    assert row["hyperparameters"] == f"dim={row['params_dim']}, lambda0=1230"
    assert f"trial {row['trial']}: {row['hyperparameters']}" in capsys.readouterr().out


def test_a_report_writes_a_lost_config_again(write, tmp_path, monkeypatch):
    monkeypatch.setattr("search.pipeline.derived_files.write_report", lambda run: [])
    space = write(f"data: {{simulate: {{objects: 8}}}}\n{REST}space: {{crowdste: }}", "space.yaml")
    assert run.main([str(space), "--out", str(tmp_path / "run")]) == 0
    text = (path := tmp_path / "run" / "best" / "config.yaml").read_text()
    path.unlink()
    assert report.main([str(tmp_path / "run")]) == 0
    assert path.read_text() == text
