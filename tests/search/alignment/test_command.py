"""The command, its folder and its report."""

import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import tripletune as tt
from search import align
from tests.helpers import prose_of, snapshot
from tests.shortcuts import undrawn_figures

pytestmark = pytest.mark.filterwarnings("ignore::tripletune.Notice")
HOSTILE = "<b>$x$/../{y}"


@pytest.fixture
def folder(study, tmp_path, monkeypatch):
    """A working folder with the study's files. The images show the truth as their colours."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRIPLETUNE_CACHE", str(tmp_path / "cache"))
    study.answers.to_csv("answers.csv", index=False)
    study.vectors.to_csv("vectors.csv")
    (-study.distances).to_csv("ratings.csv")
    pd.DataFrame({"id": study.names, "size": study.vectors[0]}).to_csv("objects.csv", index=False)
    (tmp_path / "images").mkdir()
    for name, point in study.vectors.iterrows():
        colours = (128 + 35 * np.tile(point, 48)).clip(0, 255).astype(np.uint8)
        Image.fromarray(colours.reshape(8, 8, 3)).save(f"images/{name}.png")
    yield tmp_path
    pyplot.close("all")


def run(*candidates, out="out"):
    words = ["--data", "answers.csv", "--images", "images", "--set", "data.objects=objects.csv"]
    return align.main([*words, "--out", out, "--candidate", *candidates])


def test_the_command_writes_what_the_library_returns(folder, capsys):
    assert run(f"{HOSTILE}=pixels", "+rated=ratings.csv", "size=size") == 0
    candidates = {HOSTILE: {"model": "pixels"}, "+rated": "ratings.csv", "size": "size"}
    result = tt.align("answers.csv", candidates, images="images", objects="objects.csv")
    for name in ("alignment", "differences", "by_object", "pairs"):
        stored = pd.read_parquet(f"out/{name}.parquet")
        pd.testing.assert_frame_equal(stored, result.table(name), check_dtype=False)
    assert pd.read_csv("out/alignment.csv")["candidate"][0] == "'+rated"
    said = " ".join(capsys.readouterr().out.split())
    assert said.startswith("Fitting transforms of")
    assert " ".join(str(result).split()) in said

    page = prose_of(folder / "out" / "report.html")
    assert HOSTILE not in page + result._repr_html_()
    assert all(f'id="{part}"' in page for part in ("verdict", "alignment", "gains", "methods"))
    assert (folder / "out" / "methods.txt").read_text() == result.methods()
    assert all(
        words in result.methods()
        for words in ("Gower", "both participants and objects", "(Cameron et al., 2011)")
    )
    assert (folder / "out" / "figures" / "alignment.pdf").read_bytes().startswith(b"%PDF")

    axes, table = result.plot(), result.table()
    assert [text.get_text() for text in axes.get_yticklabels()] == [*table["candidate"].unique()]
    dots = np.concatenate([bars.lines[0].get_xdata() for bars in axes.containers])
    assert sorted(dots) == sorted(table["accuracy"])
    assert axes.patches[0].get_x() == table["ceiling_accuracy_low"][0]


def test_saved_vectors_serve_again_and_outlast_their_alignment(folder, monkeypatch):
    undrawn_figures(monkeypatch)
    assert run("seen=pixels", "Seen=pixels") == 0
    first = pd.read_csv("out/alignment.csv").query("candidate == 'seen'")
    (folder / "out" / "notes.txt").write_text("mine")
    assert run("again=out/vectors/seen.csv") == 0
    again = pd.read_csv("out/alignment.csv")
    assert again["accuracy"].tolist() == pytest.approx(first["accuracy"].tolist(), abs=0.002)
    kept = {path.name for path in folder.glob("out/**/*")}
    assert {"notes.txt", "seen.csv", "Seen_.csv"} <= kept


def test_bad_input_changes_nothing_and_all_faults_are_named(folder, capsys):
    before = snapshot(folder)
    assert run("a=none.csv", "b=attribute:colour", "c=pixels") == 2
    assert re.findall(r'Candidate "(\w)"', capsys.readouterr().err) == ["a", "b"]
    assert run("a=vectors.csv", out="images") == 2
    assert "is not a new or empty folder" in capsys.readouterr().err
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"candidates": {}}, "from 1 to 100 candidates"),
        ({"candidates": ["vectors.csv"]}, "must be a dict"),
        ({"seed": -1}, "seed must be"),
        ({"features": "vectors.csv"}, "Give them as a candidate"),
        ({"answers": [[1, 2, 3], [2, 3, 4]]}, "at least 5 objects"),
    ],
)
def test_a_faulty_call_is_refused(folder, keys, said):
    with pytest.raises(tt.InputError, match=said):
        tt.align(**{"answers": "answers.csv", "candidates": {"a": "vectors.csv"}} | keys)


def test_a_tiny_study_without_workers_says_what_it_cannot_give(study, folder, monkeypatch):
    undrawn_figures(monkeypatch)
    few = study.numbered.drop(columns="worker").query("anchor < 7 and left < 7 and right < 7")
    vectors, reverse = study.vectors.to_numpy(), {"similarities": study.distances.to_numpy()}
    with pytest.warns(tt.Notice) as notices:
        result = tt.align(few.drop_duplicates(), {"truth": vectors, "reverse": reverse}, out="out")
    said = " ".join(str(notice.message) for notice in notices)
    assert all(words in said for words in ("at least 8 objects", "sampling of objects only"))
    assert result.table()["transform"].tolist() == ["raw", "raw"]
    assert "no noise ceiling" in prose_of(folder / "out" / "report.html")
    with pytest.warns(tt.Notice, match='The column "4" is so large'):
        tt.align(study.numbered, {"numbered": np.column_stack([vectors, range(101, 117)])})
    with pytest.warns(tt.Notice, match='"reverse" does clearly worse than guessing'):
        result = tt.align(study.numbered, {"reverse": reverse})
    assert "No candidate is shown to predict" in str(result)


def test_aligning_from_python_imports_neither_ray_nor_torch(folder):
    code = (
        "import sys, tripletune as tt; "
        "result = tt.align('answers.csv', {'mine': 'vectors.csv'}, out='aligned'); "
        "result.plot(), result.methods(); "
        "print({'ray', 'torch'} & set(sys.modules), len(result.table()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set() 2\n"
    assert (folder / "aligned" / "report.html").is_file()
