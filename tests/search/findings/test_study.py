"""What a search says of a study with planted axes, attributes and viewpoints."""

import html
import json
import re
import shutil
from contextlib import redirect_stdout
from io import StringIO
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import tripletune as tt
from benchmarks.findings.crowds import study
from search import export, run
from search.engine import backends
from search.pipeline import searching
from tests.helpers import prose_of, snapshot
from trainables.data.sources.simulate import ids

pytestmark = pytest.mark.usefixtures("unsaved_figures")
SPACE = """
data: {path: answers.csv, objects: objects.csv, workers: workers.csv}
split: {folds: 3}
space: {crowdste: {ability: {choices: [scalar, matrix]}, dim: 4, lambda0: {choices: [1, 3]}}}
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory, unsaved_figures):
    """Two dimensions, of which 14 workers attend to the second and 6 to the first."""
    folder, truth = (
        tmp_path_factory.mktemp("planted"),
        study(0, 6, second=0.7, objects=16, workers=20),
    )
    truth.table.replace({"object01": "=1+1"}).to_csv(folder / "answers.csv", index=False)
    (first, second), random = truth.points[0].T, np.random.default_rng(0)
    known = {"size": first, "side": np.where(second > np.median(second), "up", "down")}
    names = ["=1+1", *ids("object", 16)[1:]]
    pd.DataFrame({"id": names, **known, "noise": random.random(16)}).to_csv(folder / "objects.csv")
    people = {"school": np.array(["east", "west"])[truth.of_worker], "rank": random.random(20)}
    pd.DataFrame({"worker": ids("worker", 20), **people})[::-1].to_csv(folder / "workers.csv")
    (folder / "space.yaml").write_text(SPACE)
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(StringIO()) as said:
        patch.setattr(backends, "connect", backends.in_process)
        assert run.main([str(folder / "space.yaml"), "--out", str(folder / "run")]) == 0
    path = folder / "run"
    return SimpleNamespace(path=path, run=tt.load(path), truth=truth, said=said.getvalue())


def test_the_viewpoints_are_the_planted_ones_and_go_with_the_workers_school(planted):
    table = planted.run.viewpoints()
    assert list(table) == ["worker", "viewpoint", "probability", "school", "rank"]
    assert table["viewpoint"].tolist() == (2 - planted.truth.of_worker).tolist()
    assert table["school"].eq("west").tolist() == table["viewpoint"].eq(1).tolist()
    assert {"rank", "worker_rank", "school"} < set(planted.run.workers())
    clear = planted.run.attributes().query("about == 'workers' and finding == 'viewpoint'")
    assert clear.query("p_value < 0.05")["attribute"].tolist() == ["school"]
    assert planted.run.viewpoint_weights().groupby("viewpoint")["workers"].max().tolist() == [14, 6]
    page = prose_of(planted.path / "report.html")
    assert "form two clusters: 14 rely mostly on side, and 6 rely mostly on size." in page
    assert "What participants attend to varies with their school." in page
    assert "with individual weights predicts better than the best model without" in page
    cells = re.sub("<.*?>", " ", page)
    signs = re.findall(r"Weight on axis \d \((\w+)\) +school +higher in its (\w+) class", cells)
    assert set(signs) == {("side", "second"), ("size", "first")}  # West comes second.
    drawn = {"viewpoint-1-map", "viewpoint-2-map", "viewpoint-weights", "worker-weights"}
    assert drawn < set(planted.run.figures())


def test_the_axes_are_explained_by_their_attributes_and_not_by_noise(planted):
    found = planted.run.attributes().query("about == 'objects' and p_value < 0.05")
    assert set(found["attribute"]) == {"size", "side"}
    places, axes = planted.run.places().set_index("object"), planted.run.axes()
    assert [each.split("; ")[0] for each in axes["highest"][:2]] == [
        places[name].idxmax() for name in ("x1", "x2")
    ]
    assert axes["reproducibility"][:2].min() > 0.8
    known = pd.read_csv(planted.path.parent / "objects.csv").set_index("id").join(places)
    row = found.query("attribute == 'size'").iloc[0]
    plain = known["size"].corr(known[f"x{row['finding'][-1]}"]) ** 2
    assert row["r2"] == pytest.approx(1 - (1 - plain) * 15 / 14)


def test_the_planted_two_dimensions_are_reported_although_every_trial_had_four(planted):
    assert planted.run.dimensions().query("reported")["dim"].tolist() == [2]
    assert "Two dimensions are enough." in planted.said
    page = prose_of(planted.path / "report.html")
    assert "Two dimensions are enough." in page
    assert "The best model has four, because" in page
    assert "show the four, and say that two would suffice." in page
    assert "varying it in a single reference model" in planted.run.methods()


def test_every_finding_is_a_table_and_a_method(planted):
    names = ["axes", "places", "neighbours", "attributes", "workers", "viewpoints"]
    names += ["viewpoint_tests", "viewpoint_weights", "viewpoint_maps", "worker_weights", "tree"]
    for name in (*(f"best/{each}" for each in names), "dimensions", "learning_curve"):
        table = getattr(planted.run, name.removeprefix("best/"))()
        stored = pd.read_parquet(planted.path / f"{name}.parquet")
        if name == "best/attributes":  # Files do not name the classes of workers.
            table.loc[table["about"] == "workers", ["highest", "lowest"]] = pd.NA
        joined = 2 if name in ("best/workers", "best/viewpoints") else 0  # From `data.workers`.
        pd.testing.assert_frame_equal(
            table.iloc[:, : table.shape[1] - joined], stored, check_dtype=False
        )
        assert len(table) == len(pd.read_csv(planted.path / f"{name}.csv")) > 0
    assert planted.run.methods() == (planted.path / "methods.txt").read_text("utf-8")
    assert "a matrix that stretched the embedding" in planted.run.methods()
    assert planted.run.bibtex() == (planted.path / "references.bib").read_text("utf-8")

    matrix = planted.run.similarity_matrix()
    square = pd.read_csv(planted.path / "best" / "similarity_matrix.csv", index_col=0)
    np.testing.assert_allclose(square, matrix)
    assert square.index[0] == square.columns[0] == "'=1+1"
    nearest = planted.run.neighbours().query("object == 'object05'")["neighbour"]
    assert nearest.tolist() == matrix["object05"].nlargest(9).index[1:].tolist()


def test_the_terminal_shows_the_reports_summary_on_one_screen(planted):
    lines = planted.said[planted.said.index("   test   test") :].partition("Files")[0].splitlines()
    lines = [each for each in lines if not each.startswith("Note")]
    summary = lines[[line[:7] for line in lines].index("Verdict") :]
    assert (len(summary) <= 22, max(map(len, lines)) <= 80) == (True, True)
    assert "crowd-ste-m STE + dimension weights" in planted.said
    page = prose_of(planted.path / "report.html").partition("</section>")[0]
    paragraphs = re.findall("<b>(.*?)</b> (.*?)</p>", html.unescape(page))
    assert len(paragraphs) == 4
    assert all(" ".join(parts) in " ".join(planted.said.split()) for parts in paragraphs)


def test_a_map_is_drawn_along_any_two_axes(planted):
    matplotlib.use("agg")
    drawn = planted.run.plot_map(along=(2, 1)).collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(drawn, 0), np.sort(planted.run.places()[["x2", "x1"]], 0))
    pyplot.close("all")
    for wrong in ((1, 1), (1, 9), 2):
        with pytest.raises(tt.InputError, match="two different axes from 1"):
            planted.run.plot_map(along=wrong)


def test_an_export_without_viewpoints_has_one_for_all_and_its_own_figures(planted, tmp_path):
    assert export.main([str(planted.path), "--variant=crowd-ste-s", f"--out={tmp_path}"]) == 0
    assert set(pd.read_csv(tmp_path / "viewpoints.csv")["viewpoint"]) == {1}
    assert "STE + ability" in prose_of(tmp_path / "report.html")
    names = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert (
        {"axes", "map-t-sne", "similarity-matrix"}
        < names
        < set(tt.load(planted.path, tmp_path).figures())
    )
    assert "viewpoint-weights" not in tt.load(planted.path, tmp_path).figures()


def test_images_and_tables_change_the_report_without_a_fit(planted, tmp_path, monkeypatch, capsys):
    shutil.copytree(planted.path.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(searching.Search, "_working", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pictures").mkdir()
    for name in planted.run.places()["object"]:
        Image.new("RGB", (9, 9), "red").save(tmp_path / "pictures" / f"{name}.png")
    known = pd.read_csv("workers.csv", index_col=0)
    known.rename(columns={"school": "town"}).to_csv("workers.csv")
    before = snapshot(tmp_path / "run" / "state")
    assert run.main(["space.yaml", "--out=run", "--images=pictures"]) == 0
    assert "The images, workers' columns have changed" in capsys.readouterr().out
    assert snapshot(tmp_path / "run" / "state") == before
    assert "data:image/webp" in (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "town" in tt.load("run").workers()
    now = snapshot(tmp_path / "run")
    assert run.main(["run", "--images=pictures"]) == run.main(["run"]) == 0
    assert snapshot(tmp_path / "run") == now


@pytest.mark.usefixtures("without_ray")
def test_a_default_folder_is_found_again_when_images_are_added(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study(0, objects=5, answers=200).table.to_csv("answers.csv")
    for name in ids("object", 5):
        Image.new("RGB", (9, 9)).save(f"{name}.png")
    command = ["crowdste", "--data=answers.csv", "--trials=1"]
    assert run.main(command) == run.main([*command, "--images=."]) == 0
    (folder,) = (tmp_path / "runs").iterdir()
    assert "images" in json.loads((folder / "run.json").read_text())["data"]
