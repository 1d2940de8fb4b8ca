"""No command costs a run its record, or the user a file."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from search import export, predict, report, results, run
from search.engine import backends
from search.pipeline.final_fits import FinalFits
from search.remote import mirror
from search.remote.snapshot import write_snapshot
from search.store import history
from search.store.formats import JOURNAL
from search.store.locking import locked
from tests.damage import contents
from tests.helpers import ROOT, simulated_answers
from tests.shortcuts import undrawn_figures
from trainables.data.readers.reading import read_answers
from trainables.data.sources.simulate import Simulation, simulate
from trainables.errors import InputError
from trainables.registry import FAMILIES

TABLE = simulate(Simulation(objects=8, workers=6, answers=600)).rows.table
SPACE = """
data: {path: answers.csv}
split: {folds: 2}
space: {crowdste: {ability: {choices: [none, scalar]}, dim: {low: 1, high: 9}}}
search: {trials: 6}
"""


@pytest.fixture(scope="module", autouse=True)
def no_ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        undrawn_figures(patch)
        yield


def study(folder):
    folder.mkdir(exist_ok=True)
    TABLE.to_csv(folder / "answers.csv", index=False)
    (folder / "space.yaml").write_text(SPACE)
    return folder / "run"


def search(out, *more):
    return run.main([str(out.parent / "space.yaml"), "--out", str(out), *more])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = study(tmp_path_factory.mktemp("finished"))
    assert search(out) == 0
    return out


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.parent, tmp_path / "study") / "run"


def predicted(folder, out):
    return predict.main([str(folder), str(folder.parent / "answers.csv"), "--out", str(out)])


def unfinish(folder):
    manifest = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(manifest | {"status": "running"}))


def test_a_run_that_is_shared_without_its_state_reads_predicts_and_reports(copy, capsys):
    board = results.load(copy).leaderboard()
    shutil.rmtree(copy / "state")
    before = contents(copy)
    pd.testing.assert_frame_equal(results.load(copy).leaderboard(), board)
    assert report.main([str(copy)]) == search(copy) == predicted(copy, copy.parent / "p.csv") == 0
    assert "has finished, with 6 trials" in capsys.readouterr().out
    assert search(copy, "--trials=7") == 2
    assert "study.journal: missing. The results of its 6 trials are safe" in capsys.readouterr().err
    assert contents(copy) == before
    assert search(copy, "--set=search.refit=false") == 0
    pd.testing.assert_frame_equal(results.load(copy).leaderboard(), board)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_so_does_one_of_an_earlier_format(tmp_path, number):
    folder = shutil.copytree(ROOT / "tests" / "stored" / f"format-{number}", tmp_path / "copy")
    board = results.load(folder / "run").leaderboard()
    shutil.rmtree(folder / "run" / "state")
    page = contents(folder / "run").get("report.html")
    pd.testing.assert_frame_equal(results.load(folder / "run").leaderboard(), board)
    assert report.main([str(folder / "run")]) == 0
    # Format 3 had its labels in state/, and a report without them would be the poorer one.
    assert ((folder / "run" / "report.html").read_bytes() == page) == (number == 3)


@pytest.mark.usefixtures("without_ray")
def test_the_table_of_trials_gives_back_the_journals_records(write, tmp_path):
    space = "{crowdste: {kernel: student_t, alpha: {choices: [auto, 2]}}, multiview: {encoder: "
    space += "table, epochs: 1, entropy: {choices: [yes, no]}, dim: 3}}"
    text = f"data: {{simulate: {{objects: 8, answers: 300}}}}\nsplit: {{folds: 1}}\nspace: {space}"
    assert run.main([str(write(text, "space.yaml")), "--out", str(tmp_path / "run")]) == 0
    records = history.from_table(tmp_path / "run")
    assert len(records) == 4
    assert records == history.from_journal(tmp_path / "run")[1]


def test_an_unfinished_run_whose_journal_lost_trials_is_not_cut_down_to_it(copy, capsys):
    unfinish(copy)
    lines = (copy / JOURNAL).read_bytes().splitlines(keepends=True)
    (copy / JOURNAL).write_bytes(b"".join(lines[: len(lines) // 3]) + b'{"op')
    before = contents(copy)
    assert search(copy) == search(copy, "--check") == 2
    assert "study.journal: lacks" in capsys.readouterr().err
    assert contents(copy) == before
    assert report.main([str(copy)]) == 0
    assert len(pd.read_csv(copy / "trials.csv")) == 6
    (copy / "trials.parquet").unlink()  # As the message offers.
    assert search(copy) == 0
    assert len(pd.read_csv(copy / "trials.csv")) == 6


def test_a_trial_whose_end_a_power_cut_took_is_run_again(copy, capsys):
    unfinish(copy)
    (copy / JOURNAL).write_bytes((copy / JOURNAL).read_bytes()[:-5])
    before = pd.read_csv(copy / "trials.csv").filter(regex="trial|params")
    assert search(copy) == 0
    assert "lost the end of 1 trial" in capsys.readouterr().out
    pd.testing.assert_frame_equal(
        pd.read_csv(copy / "trials.csv").filter(regex="trial|params"), before
    )


@pytest.mark.parametrize("folds", [1, 2])
def test_lost_fits_are_made_again_without_the_kept_trials(tmp_path, without_ray, folds):
    out, option = study(tmp_path), f"--set=split.folds={folds}"
    assert search(out, option) == 0
    before = contents(out)
    for path in (*out.glob("state/trial-*"), out / "predictions.parquet", *out.glob("best/*")):
        path.unlink()
    assert search(out, option) == 0
    assert contents(out) == {name: each for name, each in before.items() if "trial-" not in name}


@pytest.mark.parametrize(
    "name",
    [
        "run/predictions.parquet",
        "run/Trials.CSV",
        "run/evaluation.csv",
        "run/best/../run.json",
        "run/best/workers.csv",
        "run/state/new.csv",
        "link/answers.parquet",
        "space.yaml",
        "answers.csv",
        "p.xlsx",
        "p.csv.gz",
    ],
)
def test_predictions_replace_nothing_of_the_run_and_belie_no_name(finished, copy, capsys, name):
    (copy.parent / "link").symlink_to(copy)
    manifest = (copy / "run.json").read_text().replace(str(finished.parent), str(copy.parent))
    (copy / "run.json").write_text(manifest)
    before = contents(copy.parent)
    arguments = [copy / "best", finished.parent / "answers.csv", "--out", copy.parent / name]
    assert predict.main(list(map(str, arguments))) == 2
    assert "--out" in capsys.readouterr().err
    assert contents(copy.parent) == before


def test_other_names_in_a_run_are_free_and_no_run_or_export_goes_into_its_parts(copy):
    for name in ("predictions.csv", "predictions.csv", "p.txt", "p", "best/mine.PARQUET"):
        assert predicted(copy, copy / name) == 0
    assert len(pd.read_parquet(copy / "best" / "mine.PARQUET")) == len(TABLE)
    shutil.rmtree(copy / "best")
    assert export.main([str(copy), "--trial=0", "--out", str(copy / "best")]) == 2
    assert run.main(["crowdste", "--out", str(copy / "best")]) == 2
    assert not (copy / "best").exists()


def test_only_the_reports_own_figures_and_tables_are_removed(copy, tmp_path):
    own = copy / "figures" / "map-principal-axes.svg"
    mine = ["figures/map-edited.svg", "figures/setting-x.svg", "best/objects.csv", "evaluation.csv"]
    mine += ["state/trial-best.safetensors", "figures/objects.svg"]
    for name in mine:
        (copy / name).write_bytes(own.read_bytes())
    content = own.read_bytes()
    assert search(copy, "--trials=12") == 0
    (copy / "figures" / "objects.svg").write_bytes(content)
    unfinish(copy)
    assert report.main([str(copy)]) == 0
    assert not own.exists()
    assert [(copy / name).read_bytes() for name in mine] == [content] * len(mine)


def test_a_table_that_the_user_edited_is_named_and_left(copy, capsys):
    before = contents(copy)
    (copy / "leaderboard.csv").write_text("my notes")
    (copy / "trials.csv").unlink()
    assert search(copy) == 0
    assert "leaderboard.csv, trials.csv. To write them again" in capsys.readouterr().out
    assert (copy / "leaderboard.csv").read_text() == "my notes"
    assert report.main([str(copy)]) == 0
    assert contents(copy) == before


def test_a_folder_whose_name_is_not_utf_8(tmp_path):
    out = study(tmp_path / os.fsdecode(b"caf\xe9"))
    assert search(out) == search(out) == report.main([str(out)]) == 0
    assert predicted(out, out / "p.parquet") == 0
    assert export.main([str(out), "--trial=0", "--out", str(out / "export")]) == 0
    assert len(results.load(out).trials()) == 6
    assert json.loads((out / "run.json").read_text())["source"] == str(out.parent / "space.yaml")


@pytest.fixture
def held_open(monkeypatch):
    """The names of the files that cannot be replaced, as on Windows while Excel has them."""
    names, move = set(), os.replace

    def refusing(source, target):
        if Path(target).name in names and Path(target).exists():
            raise PermissionError(13, "Access is denied")
        move(source, target)

    monkeypatch.setattr("os.replace", refusing)
    return names


def test_a_table_that_is_held_open_ends_no_search_and_is_written_later(copy, held_open, capsys):
    held_open |= {"trials.csv", "embedding.csv"}
    assert search(copy, "--trials=9") == 0
    said = capsys.readouterr().out
    assert all(f"{name} is out of date, as another program" in said for name in held_open)
    assert (len(pd.read_csv(copy / "trials.csv")), len(results.load(copy).trials())) == (6, 9)
    held_open.clear()
    assert search(copy, "--trials=9") == 0
    assert "Note" not in capsys.readouterr().out.partition("Resume")[2].partition("Chance")[0]
    assert len(pd.read_csv(copy / "trials.csv")) == 9
    assert [path.name for path in copy.rglob(".*") if path.name != ".lock"] == []


def fetch(source, target):
    write_snapshot(source, target.with_name("zip"), mirror.digests(target), True)
    return mirror.update(target, "run-012345", target.with_name("zip"))


def test_a_copy_of_a_clusters_run_takes_no_damaged_file_and_keeps_the_users(copy, tmp_path):
    target = tmp_path / "laptop"
    fetch(copy, target)
    for name in ("figures/map-edited.svg", "best/objects.csv"):
        (target / name).write_text("mine")
    before = contents(target)
    for name in ("predictions.parquet", "trials.csv", "best/model.json", "run.json"):
        whole = (copy / name).read_bytes()
        (copy / name).write_bytes(whole[:20])
        (copy / "answers.parquet").write_bytes(b"junk")
        assert name in fetch(copy, target)
        assert contents(target) == before
        (copy / name).write_bytes(whole)


def test_a_copy_that_has_gone_on_and_lost_its_journal_is_not_set_back(finished, copy):
    assert search(copy, "--trials=8") == 0
    shutil.rmtree(copy / "state")
    with pytest.raises(mirror.AheadError):
        fetch(finished, copy)
    assert len(results.load(copy).trials()) == 8


def test_redoing_the_final_fits_spares_edits(copy, capsys):
    before, edited = contents(copy), ("best/care.csv", "figures/map-principal-axes.svg")
    for name in edited:
        (copy / name).write_text("mine")
    for name in ("best/model.safetensors", "predictions.parquet", "best/similarities.parquet"):
        (copy / name).unlink()
    for _ in range(2):
        assert search(copy) == 0
        said = capsys.readouterr().out
        assert all(name in said for name in (*edited, "best/similarities.parquet"))
        assert [(copy / name).read_text() for name in edited] == ["mine"] * 2
    assert report.main([str(copy)]) == 0
    assert contents(copy) == before


@pytest.mark.parametrize("lost", ["predictions.parquet", "best/model.safetensors"])
def test_redone_fits_that_differ_replace_only_what_was_lost(copy, monkeypatch, lost):
    before, result = contents(copy), FinalFits.result

    def otherwise(fits):
        found = result(fits)
        model = FAMILIES["crowdste"].load(found.model)
        model = replace(model, embedding=model.embedding * 1.01).to_bytes()
        return replace(found, model=model, test={key: x - 0.01 for key, x in found.test.items()})

    monkeypatch.setattr(FinalFits, "result", otherwise)
    (copy / lost).unlink()
    assert search(copy) == 0
    sources = ("predictions.parquet", "best/model.safetensors")
    assert [name for name in sources if contents(copy)[name] != before[name]] == [lost]
    assert json.loads((copy / "run.json").read_text())["notices"][-1].endswith(f"fits: {lost}.")


def test_an_older_run_refuses_the_predictions_of_other_rows(tmp_path, capsys):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "format-3", tmp_path / "copy") / "run"
    table = pd.read_parquet(folder / "predictions.parquet")
    table[table["trial"] == table["trial"].max()].to_parquet(folder / "predictions.parquet")
    assert report.main([str(folder)]) == 2
    assert "predictions.parquet: damaged" in capsys.readouterr().err


@pytest.mark.parametrize("number", [1, 2])
def test_an_older_run_that_never_had_a_file_has_not_lost_it(tmp_path, capsys, number):
    stored = ROOT / "tests" / "stored" / f"format-{number}" / "run"
    folder = shutil.copytree(stored, tmp_path / "run")
    (folder / "evaluation.csv").write_text("mine")
    assert report.main([str(folder)]) == 0
    assert "damaged" not in capsys.readouterr().out
    assert (folder / "evaluation.csv").read_text() == "mine"


def test_final_fits_that_were_interrupted_are_not_taken_for_others(tmp_path, monkeypatch):
    outs = [study(tmp_path / name) for name in ("stopped", "whole")]
    with monkeypatch.context() as patch:
        patch.setattr("search.pipeline.saving.save_results", Mock(side_effect=KeyboardInterrupt))
        assert search(outs[0]) == 130
    for out in outs:
        assert search(out, "--set=search.diagnostics=false") == 0
    stopped, whole = (contents(out / "best") for out in outs)
    stopped["config.yaml"] = stopped["config.yaml"].replace(b"/stopped/", b"/whole/")
    assert stopped == whole


def test_an_older_model_predicts_beside_a_table_that_a_spreadsheet_has_changed(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "format-3", tmp_path / "copy")
    best = folder / "run" / "best"
    (best / "embedding.parquet").unlink()
    pd.read_csv(best / "embedding.csv")[::-1].round(1).to_csv(best / "embedding.csv")
    arguments = [best, folder / "questions.csv", "--out", folder / "out.csv"]
    assert predict.main(list(map(str, arguments))) == 0


def test_files_that_a_drive_numbers_alike_are_told_apart_by_name(write, monkeypatch):
    def unnumbered(status):
        return os.stat_result((status[0], 0, *status[2:]))

    paths = [write(TABLE[half::2].to_csv(index=False), f"{half}.csv") for half in (0, 1)]
    fstat = os.fstat
    monkeypatch.setattr("os.fstat", lambda descriptor: unnumbered(fstat(descriptor)))
    assert len(read_answers(paths).table) == len(simulated_answers(answers=600))
    with pytest.raises(InputError, match="given twice"):
        read_answers([paths[0], paths[0].parent / "." / "0.csv"])


def test_a_shared_run_beside_the_answers_does_not_double_them(copy):
    shutil.rmtree(copy / "state")
    assert len(read_answers([copy.parent]).table) == len(TABLE)


def test_check_refuses_the_folders_that_the_search_would(copy, write, capsys, monkeypatch):
    before = contents(copy)
    assert search(copy, "--check") == search(copy.with_name("new"), "--check") == 0
    for out, more, reason in (
        (copy, ["--seed=1"], "holds another run"),
        (copy.with_name("answers.csv"), [], "is not a folder"),
        (write("mine", "study/thesis/notes.txt").parent, ["--json"], "holds other files"),
        (copy, ["--set=resources.cpus=9999"], "resources.cpus"),
    ):
        capsys.readouterr()
        assert search(out, "--check", *more) == search(out, *set(more) - {"--json"}) == 2
        said = capsys.readouterr()
        assert (reason in said.err, "No problems" in said.out) == (True, False)
    with locked(copy):
        assert search(copy, "--check") == 2
    assert (contents(copy), copy.with_name("new").exists()) == (before, False)
    monkeypatch.chdir(write("mine", "runs/crowdste/notes.txt").parents[2])
    assert run.main(["crowdste", "--check"]) == 0
    assert "Without --out, the search would stop" in capsys.readouterr().out
