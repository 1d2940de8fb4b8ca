"""Run folders exactly as each released format wrote them. They must open in every later release.

Never regenerate them. From format 5 on they omit the report, which is large. input-4 is a run that
Python began, with only what it needs to resume. participants-4 has invented attributes of workers,
bayes-4 and multiview-4 are models on features, and custom-5 has a custom model. A network is too
large to store, so network-2.json has its tensors' names and shapes, and its outputs for fixed
weights.
"""

import json
import shutil
import zlib

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from search import export, predict, report, results, run
from search.store.formats import FORMAT
from search.store.reader import RunReader
from tests.helpers import ROOT, snapshot
from trainables.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("unsaved_figures")


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / f"format-{request.param}", tmp_path / "copy")


def test_its_model_predicts_as_it_did(stored):
    paths = [stored / "run", stored / "questions.csv", "--out", stored / "again.csv"]
    assert predict.main(list(map(str, paths))) == 0
    then, now = (pd.read_csv(stored / name) for name in ("predicted.csv", "again.csv"))
    pd.testing.assert_frame_equal(now[then.columns], then)


@pytest.mark.usefixtures("without_ray")
def test_it_is_recognised_as_finished(stored, capsys):
    before = snapshot(stored)
    assert run.main([str(stored / "space.yaml"), "--out", str(stored / "run")]) == 0
    assert "has finished, with 4 trials" in capsys.readouterr().out
    assert before.items() <= snapshot(stored).items()


@pytest.mark.usefixtures("without_ray")
def test_it_can_be_the_pilot_of_a_larger_study(stored):
    before, first = snapshot(stored / "run"), pd.read_parquet(stored / "run" / "answers.parquet")
    answers = first.loc[:, "anchor":"worker"] if "anchor" in first else first.loc[:, "a":"worker"]
    pd.concat([answers, answers.assign(worker="new")]).to_csv(stored / "all.csv", index=False)
    command = [stored / "space.yaml", "--data", stored / "all.csv", "--from", stored / "run"]
    options = ["--set", "search.diagnostics=false", "--out", stored / "second"]
    assert run.main([*map(str, command + options)]) == 0
    assert snapshot(stored / "run") == before
    gain = pd.read_csv(stored / "second" / "pilot_gain.csv")
    assert set(gain["test_answers"]) == {(first["fold"] == "test").sum()}


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize("by_itself", [True, False])
def test_it_can_be_extended(stored, by_itself):
    before = pd.read_parquet(stored / "run" / "trials.parquet")
    command = [] if by_itself else [str(stored / "space.yaml"), "--out"]
    assert run.main([*command, str(stored / "run"), "--trials=6"]) == 0
    after = pd.read_parquet(stored / "run" / "trials.parquet")
    assert len(after) == 6
    pd.testing.assert_frame_equal(after[before.columns][:4], before)


def test_it_gets_todays_tables_and_report_and_keeps_its_scores_and_model(stored):
    folder, names = stored / "run", ("leaderboard.parquet", "best/embedding.parquet")
    before = {name: pd.read_parquet(folder / name) for name in names}
    assert report.main([str(folder)]) == 0
    for name, then in before.items():
        now = pd.read_parquet(folder / name)
        # The noise ceiling was stored as bounds, and is now an estimate between them.
        bounds = then.filter(like="ceiling_").columns
        for score in {column.rpartition("_")[0] for column in bounds}:
            assert now[score].between(then[f"{score}_low"], then[f"{score}_high"]).all()
        renamed = {"care": "ability", "viewpoints": "dimension weights"}
        then = then.replace({"description": renamed}, regex=True)
        kept = then.columns.drop(bounds)
        pd.testing.assert_frame_equal(now[kept], then[kept])
    assert results.load(folder).leaderboard()["diff_winner_low"].notna().all()
    assert "How are the objects arranged?" in (folder / "report.html").read_text()
    assert export.main([str(folder), "--trial=0", "--out", str(stored / "export")]) == 0
    assert len(results.load(folder, stored / "export").similarities())


def test_an_earlier_stability_opens_as_one_split_of_the_winner_without_an_interval():
    folder = ROOT / "tests" / "stored" / "format-4" / "run"
    then = json.loads((folder / "run.json").read_text())["diagnostics"]["stability"]
    added = {"splits": 1, "low": None, "high": None, "model": "winner"}
    added["winner_correlation"] = then["correlation"]
    assert RunReader(folder).manifest.diagnostics["stability"] == then | added


def network_state(shapes):
    """A saved network with these tensors, whose values follow from their names."""
    tensors = {}
    for name, shape in shapes.items():
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(size=shape)
        if len(shape) > 1:
            values /= np.sqrt(np.prod(shape[1:]))
        elif name.endswith(("running_var", "weight")):
            values = np.exp(values / 4)
        tensors[name] = np.array(values, dtype=np.float32)
    return tensors


@pytest.mark.parametrize("size", [28, 64])
def test_a_network_of_format_2_embeds_as_it_did(size):
    stored = json.loads((ROOT / "tests" / "stored" / "network-2.json").read_text())[str(size)]
    tensors = network_state(stored["shapes"])
    tensors |= {name: np.array(value) for name, value in stored["values"].items()}
    images = np.random.RandomState(0).randint(256, size=(2, size, size, 3)).astype(np.uint8)
    found = FAMILIES["multiview"].load(safetensors.numpy.save(tensors)).embed(images)
    np.testing.assert_allclose(found, stored["embedding"], atol=2e-3)


def test_a_run_of_a_custom_model_opens_and_predicts_without_its_code(tmp_path):
    stored, out = ROOT / "tests" / "stored" / "custom-5", tmp_path / "out.csv"
    opened = results.load(stored / "run")
    assert opened.leaderboard()["variant"].tolist() == ["scaling"]
    assert (opened.model().estimator, opened.model().scale) == ("lab_code:Scaling", 3)
    questions = pd.read_csv(stored / "predicted.csv")
    questions[["a", "b", "c"]].to_csv(tmp_path / "questions.csv", index=False)
    assert predict.main([str(stored / "run"), str(tmp_path / "questions.csv"), f"--out={out}"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out), questions)
