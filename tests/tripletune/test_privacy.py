"""The attributes in `data.workers` are in participants.parquet, and in no other file."""

import json
import pickle
import shutil

import pandas as pd
import pytest

import tripletune as tt
from benchmarks.findings.crowds import study
from search import compare, export, report, run
from search.engine import backends
from search.pipeline import searching
from search.pipeline.folders import describe
from search.pipeline.resuming import stored_plan
from tests.helpers import ROOT
from tests.tripletune.conftest import searching_here
from trainables.data.sources.simulate import ids

pytestmark = [
    pytest.mark.usefixtures("unsaved_figures"),
    pytest.mark.filterwarnings("ignore::tripletune.Notice"),
]
VALUES, FOLDER = ("MARKED", "7654321"), "ethics-protocol"
SPACE = {"split": {"folds": 2}, "space": {"crowdste": {"ability": "matrix", "dim": 2}}}


def files_with(folder, *markers):
    """Name the files in which any marker occurs. Parquet is compressed, and so is decoded."""
    found = set()
    for path in filter(lambda each: each.is_file(), folder.rglob("*")):
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content += pd.read_parquet(path).to_csv().encode()
        if any(marker.encode() in content for marker in markers):
            found.add(path.relative_to(folder).as_posix())
    return found


@pytest.fixture(scope="module")
def source(tmp_path_factory, unsaved_figures):
    """Two runs of a study, by the command and from Python. A diagnosis explains the clusters."""
    folder = tmp_path_factory.mktemp("source")
    truth = study(0, 6, objects=8, workers=12, answers=2400)
    truth.table.assign(day=truth.table.index % 2).to_csv(folder / "answers.csv", index=False)
    people = {
        "worker": ids("worker", 12),
        "diagnosis": [f"MARKED-{each}" for each in truth.of_worker],
        "email": [f"MARKED-{each}@example.org" for each in range(12)],
        "age": [*range(20, 31), "MARKED: would rather not say"],
        "income": [76543210 + each for each in range(12)],
    }
    (table := folder / FOLDER / "people.csv").parent.mkdir()
    pd.DataFrame(people)[1:].to_csv(table, index=False)
    (folder / "space.yaml").write_text(json.dumps(SPACE))
    options = [f"--data={folder / 'answers.csv'}", f"--set=data.workers={table}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        assert run.main([str(folder / "space.yaml"), *options, f"--out={folder}/command"]) == 0
    with searching_here():
        tt.search(folder / "answers.csv", SPACE, out=folder / "python", workers=table)
    assert report.main([str(folder / "python")]) == 0
    return folder


@pytest.fixture(params=["command", "python"])
def folder(request, source, tmp_path):
    return shutil.copytree(source / request.param, tmp_path / "run")


def test_no_other_file_has_a_value_and_python_joins_them_on_request(source, folder, tmp_path):
    assert export.main([str(folder), "--trial=0", f"--out={tmp_path / 'export'}"]) == 0
    options = ["--by=day", f"--data={source / 'answers.csv'}", "--permutations=19"]
    assert compare.main([str(folder), *options, f"--out={tmp_path / 'comparison'}"]) == 0
    opened = tt.load(folder)
    assert opened.workers()["income"].tolist()[1:] == list(range(76543211, 76543222))
    assert opened.viewpoints()["email"][1] == "MARKED-1@example.org"
    assert "diagnosis" in set(opened.attributes().query("p_value < 0.05")["attribute"])
    models = [opened.model(), *map(tt.TripletEmbedding.load, (folder, tmp_path / "export"))]
    for number, model in enumerate(models):
        model.save(tmp_path / f"model-{number}")
    (tmp_path / "pickle").write_bytes(pickle.dumps([opened, *models]))

    assert files_with(tmp_path, *VALUES) == {"run/participants.parquet"}
    assert files_with(tmp_path, FOLDER) <= {"run/run.json"}
    assert "is not a plain number" in (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("command", [report, run], ids=["report", "resume"])
def test_deleting_the_file_leaves_a_whole_run_without_a_trace(folder, command):
    scores = tt.load(folder).leaderboard()
    (folder / "participants.parquet").unlink()
    assert "income" not in tt.load(folder).workers()
    assert command.main([str(folder)]) == 0
    assert files_with(folder, *VALUES, FOLDER, "diagnosis", "is not a plain number") == set()
    pd.testing.assert_frame_equal(tt.load(folder).leaderboard(), scores)


def test_repeating_the_search_without_the_table_deletes_it(source, folder, monkeypatch):
    monkeypatch.setattr(searching.Search, "_working", None)
    options = [f"--data={source / 'answers.csv'}", f"--out={folder}"]
    assert run.main([str(source / "space.yaml"), *options]) == 0
    assert files_with(folder, *VALUES, FOLDER, "diagnosis", "is not a plain number") == set()


def test_the_copies_that_format_4_made_stay_out_of_models_and_go_with_a_new_report(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "participants-4", tmp_path / "run")
    assert files_with(folder, "MARKED") > {"run.json", "best/workers.csv", "participants.parquet"}
    (model := tt.TripletEmbedding.load(folder)).save(tmp_path / "model")
    assert b"MARKED" not in pickle.dumps(model)
    assert report.main([str(folder)]) == 0
    assert files_with(tmp_path, "MARKED") == {"run/participants.parquet"}
    assert tt.load(folder).workers()["diagnosis"].str.startswith("MARKED").all()


def test_answers_that_are_restored_from_format_4s_copy_bring_no_value_back(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "participants-4", tmp_path / "run")
    (folder / "answers.parquet").write_text("damaged")
    assert "MARKED" not in json.dumps(describe(stored_plan(folder)).to_json())
