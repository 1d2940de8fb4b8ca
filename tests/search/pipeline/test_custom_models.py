"""A run with the user's own estimators, with their code and then without it."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import safetensors.numpy

import tripletune as tt
from search import export, predict, report, run
from search.engine import backends
from tests.helpers import planted_views, prose_of, snapshot
from tests.trainables.custom import estimators

pytestmark = pytest.mark.usefixtures("unsaved_figures")
SPACE = """
data: {path: answers.csv}
split: {folds: 3}
search: {trials: 14, sampler: random}
space:
  crowdste: {lambda0: 1e5, alpha: 2.5}
  custom:
    scaling: {estimator: "lab_code:Scaling", n_components: {low: 1, high: 6}, scale: 3}
    shrunk: {estimator: "lab_code:Scaling", n_components: 3, scale: {low: 0.1, high: 0.9}}
    raising: {estimator: "lab_code:Faulty", fault: raises}
    flat: {estimator: "lab_code:Faulty", fault: flat}
"""


@pytest.fixture(scope="module")
def searched(tmp_path_factory, unsaved_figures):
    folder = tmp_path_factory.mktemp("custom")
    table = planted_views("odd_one_out", objects=10, attributes=1, workers=4, count=900).table
    table.to_csv(folder / "answers.csv", index=False)
    shutil.copy(estimators.__file__, folder / "lab_code.py")
    (folder / "space.yaml").write_text(SPACE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        assert run.main([str(folder / "space.yaml"), "--out", str(folder / "run")]) == 0
    return folder


@pytest.fixture
def project(searched, tmp_path, monkeypatch):
    """A copy of the run on another machine, which lacks the code."""
    shutil.copytree(searched / "run", tmp_path / "run")
    shutil.copy(searched / "answers.csv", tmp_path)
    manifest = tmp_path / "run" / "run.json"
    manifest.write_text(manifest.read_text().replace(str(searched), str(tmp_path)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backends, "connect", backends.in_process)
    sys.modules.pop("lab_code", None)
    yield tmp_path
    sys.modules.pop("lab_code", None)


def test_custom_models_are_ranked_and_a_faulty_one_fails_alone(searched):
    found = tt.load(searched / "run")
    board, trials = found.leaderboard().set_index("variant"), found.trials()
    assert (sorted(board.index[:2]), board.index[2]) == (["scaling", "shrunk"], "ste")
    assert board.loc["scaling", "diff_baseline_high"] < 0
    assert board.loc["scaling", "hyperparameters"].endswith("scale=3")
    assert set(trials["variant"][trials["state"] == "failed"]) == {"raising", "flat"}
    assert "pruned" in set(trials["state"][trials["family"] == "custom"])
    page = prose_of(searched / "run" / "report.html")
    assert "raised ValueError: as asked" in page
    assert "set an embedding_ of the shape (10,)" in page
    assert "The estimator Scaling came from the module lab_code" in found.methods()


def test_the_run_holds_tensors_and_none_of_the_code(searched):
    tensors = safetensors.numpy.load_file(searched / "run" / "best" / "model.safetensors")
    assert tensors.keys() == {"embedding", "options", "power", "temperature"}
    assert not any(b"passed over" in content for content in snapshot(searched / "run").values())


def test_it_opens_predicts_and_reports_without_importing_what_it_names(
    project, monkeypatch, capsys
):
    Path("lab_code.py").write_text("open('imported', 'w')")
    monkeypatch.syspath_prepend(project)
    shutil.rmtree("run/state")
    found, answers = tt.load("run"), pd.read_csv("answers.csv")
    assert found.model().score(answers) > 0.8
    found.model().save("saved")
    assert tt.TripletEmbedding.load("saved").variant == found.leaderboard()["variant"][0]
    assert predict.main(["run", "answers.csv", "--out", "predicted.csv"]) == 0
    assert report.main(["run"]) == 0
    Path("lab_code.py").unlink()
    assert run.main(["run"]) == 0
    assert "this run has finished" in capsys.readouterr().out
    assert not Path("imported").exists()


def test_further_fits_need_the_same_code_and_the_same_types(project, searched, capsys):
    before = snapshot(project / "run")
    for command, options in [(run, ["--trials=20"]), (export, ["--variant=shrunk", "--out=x"])]:
        assert command.main(["run", *options]) == 2
        assert "there is no module lab_code" in capsys.readouterr().err
    Path("lab_code.py").write_text((searched / "lab_code.py").read_text() + "FIXED = True")
    assert run.main(["run", "--trials=20"]) == 2
    assert "lab_code.py has changed" in capsys.readouterr().err
    assert snapshot(project / "run") == before
    shutil.copy(searched / "lab_code.py", project)
    found = tt.load("run")
    assert json.dumps(found.model("scaling").scale) == "3"  # Its column also has real numbers.
    again = tt.TripletEmbedding(**found.model("shrunk").get_params()).fit("answers.csv")
    pd.testing.assert_frame_equal(again.embedding_, found.model("shrunk").embedding_)
