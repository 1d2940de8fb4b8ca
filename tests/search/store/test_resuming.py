"""A run goes on from its own folder, whatever has become of its files and of the defaults."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from search import export, run
from search.analysis import AnalysedRun
from tests.helpers import planted_views
from tests.search.pipeline.test_images import QUICK, lay_out

pytestmark = pytest.mark.usefixtures("without_ray")
SPACE = """
data: {path: study/answers.csv, objects: study/objects.csv, features: study/features.csv,
       workers: study/workers.csv, exclude_workers: [w05]}
split: {by: SPLIT, folds: 2, test: {column: day, values: [0]}}
space: {bayes: {features: true, dim: {low: 2, high: 9}, steps: 10}}
search: {diagnostics: false}
"""


def manifest(folder="run"):
    return json.loads(Path(folder, "run.json").read_text())


@pytest.mark.parametrize("split", ["triplet", "object", "[session]"])
def test_a_run_extends_without_any_of_its_files(tmp_path, monkeypatch, write, split):
    monkeypatch.chdir(tmp_path)
    planted = planted_views("anchored", count=900)
    table, ids = planted.table, list(planted.answers.objects)
    table = table.assign(day=table.index % 5, session=table.index % 7)
    write(
        "Exported in May\n" + table.to_csv(index=False) + "a,a,b,a,w00,1,1\n", "study/answers.csv"
    )
    known = {"id": ids, "name": ids[::-1], "label": ["x", "y"] * 12, "size": range(24)}
    pd.DataFrame(known).to_csv("study/objects.csv", index=False)
    pd.DataFrame(planted.attributes, ids).to_csv("study/features.csv")
    write("worker,age\nw00,30\nw01,40\n", "study/workers.csv")
    write(SPACE.replace("SPLIT", split), "space.yaml")
    assert run.main(["space.yaml", "--out=run", "--trials=1"]) == 0
    before = manifest()
    shutil.copytree("run", "repeated")
    assert run.main(["space.yaml", "--out=repeated", "--trials=2"]) == 0

    shutil.rmtree("study")
    assert run.main(["run", "--trials=2"]) == 0
    after = manifest()
    for key in ("data", "split", "warnings", "input"):
        assert after[key] == before[key]
    assert sorted(after["data_notices"]) == sorted(before["data_notices"])
    assert any("above the table" in each for each in after["data_notices"])
    for name in ("predictions.parquet", "evaluation.parquet", "best/embedding.parquet"):
        pd.testing.assert_frame_equal(
            *(pd.read_parquet(f"{at}/{name}") for at in ("run", "repeated"))
        )
    if split == "object":  # Its export needs the features, and the answers that folds leave out.
        assert export.main(["run", "--trial=0", "--out=export"]) == 0


def test_a_network_resumes_without_its_images_or_else_reads_them_again(tmp_path, monkeypatch):
    lay_out(tmp_path, QUICK)
    monkeypatch.chdir(tmp_path)
    keys = {"data": {"path": "answers.csv", "images": "images"}, "search": {"diagnostics": False}}
    keys["space"] = {"multiview": {"views": 1, "epochs": 1, "dim": {"low": 2, "high": 9}}}
    (tmp_path / "network.yaml").write_text(json.dumps(keys))
    assert run.main(["network.yaml", "--out=run", "--trials=1", "--set=search.refit=no"]) == 0
    pixels = (path := tmp_path / "run" / "input" / "pixels.npy").read_bytes()
    path.write_bytes(pixels[:-1] + b"?")
    assert run.main(["run"]) == 0
    assert path.read_bytes() == pixels
    shutil.rmtree("images")
    assert run.main(["run", "--trials=2"]) == 0


@pytest.mark.usefixtures("toy")
def test_a_command_that_now_means_another_run_is_refused_with_the_one_that_resumes(
    write, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    table = planted_views("anchored", count=300).table
    table.columns = ["Center", "Left", "Right", "Answer", "unknown"]
    write("space: {toy: {skill: {low: 0.6, high: 0.9}}}\nsplit: {folds: 2}", "toy.yaml")
    command = ["toy.yaml", f"--data={write(table.to_csv(index=False))}", "--out=my run"]
    assert run.main([*command, "--trials=1"]) == run.main([*command, "--trials=2"]) == 0
    write(table.rename(columns={"unknown": "p_id"}).to_csv(index=False))
    assert run.main([*command, "--trials=3"]) == 2
    assert capsys.readouterr().err.endswith("To resume that run: tripletune run 'my run'\n")
    assert run.main(["my run", "--trials=3"]) == 0
    stored = AnalysedRun(tmp_path / "my run")
    assert (len(stored.records), stored.data.workers) == (3, 0)
    assert run.main(["my run", "--set=data.columns.worker=p_id"]) == 2
    assert "keeps its answers" in capsys.readouterr().err
