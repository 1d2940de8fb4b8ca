"""Run folders exactly as each released format wrote them. They must open in every later release."""

import shutil

import pandas as pd
import pytest

from search import predict, run
from search.stored import FORMAT
from tests.helpers import ROOT, command, snapshot


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / f"format-{request.param}", tmp_path / "copy")


def test_its_model_predicts_as_it_did(stored):
    paths = [stored / "run", stored / "questions.csv", "--out", stored / "again.csv"]
    assert predict.main(list(map(str, paths))) == 0
    then, now = (pd.read_csv(stored / name) for name in ("predicted.csv", "again.csv"))
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_it_is_recognised_as_finished(stored, capsys):
    before = snapshot(stored)
    assert run.main([str(stored / "space.yaml"), "--out", str(stored / "run")]) == 0
    assert "has finished, with 4 trials" in capsys.readouterr().out
    assert before.items() <= snapshot(stored).items()


def test_it_can_be_extended(stored):
    before = pd.read_parquet(stored / "run" / "trials.parquet")
    done = command("search.run", "space.yaml", "--out", "run", "--trials", "6", cwd=stored)
    assert done.returncode == 0, done.stderr
    after = pd.read_parquet(stored / "run" / "trials.parquet")
    assert len(after) == 6
    pd.testing.assert_frame_equal(after[before.columns][:4], before)
