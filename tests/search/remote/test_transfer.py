"""A plan's way to the head and a run folder's way back, without Ray."""

import json
import os
import shutil
import zipfile
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from search.config.plan import make_plan
from search.errors import RunError
from search.pipeline.folders import claim, describe
from search.pipeline.resuming import stored_plan
from search.remote import head, mirror, service
from search.remote.jobs import ContactError
from search.remote.snapshot import INDEX, listed, write_snapshot
from search.run import main
from search.store.bundle import read_bundle, write_bundle
from search.store.checkpoints import Checkpoints
from search.store.formats import JOURNAL
from tests.helpers import ROOT, planted_views, snapshot
from tests.search.conftest import SMALL
from tests.searches import outcomes
from tests.toy import read_steps
from trainables.errors import InputError

STUDY = """
data: {path: answers.csv, objects: objects.csv, images: images, where: {site: [a, b]}}
split: {by: [site, worker], test: {column: site, values: [b]}}
space: {crowdste: {dim: {low: 1, high: 3}}, multiview: {views: 1}}
"""


@pytest.fixture
def study(write, tmp_path):
    planted = planted_views("odd_one_out", objects=8, count=300)
    table = planted.table.replace({"o01": "007", "w01": "NA"})
    write(table.assign(site=np.resize(["a", "a", "b", "c"], 300)).to_csv(index=False))
    ids = sorted(set(table["a"]))
    names = pd.DataFrame({"id": ids, "name": [f"é {each}" for each in ids], "label": [*"xy" * 4]})
    write(names.to_csv(index=False), "objects.csv")
    (tmp_path / "images").mkdir()
    for name, pixels in zip(ids, planted.images, strict=True):
        Image.fromarray(pixels).save(tmp_path / "images" / f"{name}.png")
    return str(write(STUDY, "space.yaml"))


def test_the_head_gets_the_same_plan_with_none_of_the_files(study, tmp_path):
    plan = make_plan(study)
    plan.files["weights.pt"] = b"\x00weights"
    write_bundle(plan, tmp_path / "bundle")
    for name in ("answers.csv", "objects.csv", "space.yaml"):
        (tmp_path / name).unlink()
    shutil.rmtree(tmp_path / "images")
    arrived = read_bundle(tmp_path / "bundle")
    assert describe(arrived) == describe(plan)
    assert (arrived.files, arrived.dataset.names) == (plan.files, plan.dataset.names)
    np.testing.assert_array_equal(arrived.dataset.images.pixels, plan.dataset.images.pixels)
    np.testing.assert_array_equal(arrived.dataset.answers.triplets, plan.dataset.answers.triplets)


@pytest.mark.parametrize("space", ["crowdste", "both"])
def test_a_run_folder_gives_its_plan_again(tmp_path, space):
    with claim(tmp_path, plan := make_plan(space)):
        pass
    assert describe(stored_plan(tmp_path)) == describe(plan)
    assert stored_plan(tmp_path, [(["search", "trials"], "7")]).budget == 7


def test_a_folder_from_before_jobs_gives_its_plan():
    run = ROOT / "tests" / "stored" / "format-1" / "run"
    stored = json.loads((run / "run.json").read_text())
    assert describe(stored_plan(run, [])).split.model_dump() == stored["split"]


@pytest.fixture
def search(write, toy, without_ray):
    space = "space: {toy: {skill: {low: 0.1, high: 0.9}}}\nsplit: {folds: 2}"
    path = write(SMALL + space, "space.yaml")
    return lambda out, trials: main([str(path), "--out", str(out), "--trials", str(trials)])


def copy(source, target, checkpoints=True):
    archive = source.with_name("archive")
    write_snapshot(source, archive, mirror.digests(target), checkpoints)
    mirror.update(target, "run-012345", archive)
    return set(zipfile.ZipFile(archive).namelist())


def test_a_jobs_status_is_read_among_other_output_and_from_later_releases():
    status = head.status_line
    lines = ["Data", "", status(accepted=True, new=1), status(trials=(1, 9)) + "a warning"]
    lines += ["no line end" + status(errors=["Bad."]), status(trials=(2, 9))[:-3]]
    assert head.Log.parse(lines) == head.Log(["Data", "", "no line end"], True, [1, 9], ["Bad."])


def test_a_copy_taken_at_any_write_of_a_search_resumes(search, tmp_path, monkeypatch):
    source, target, copies, fsync = tmp_path / "head", tmp_path / "laptop", [], os.fsync

    def copying(descriptor):
        monkeypatch.setattr("os.fsync", lambda descriptor: None)
        if (source / "run.json").exists():
            copy(source, target)
            copies.append(shutil.copytree(target, tmp_path / f"copy-{len(copies)}"))
        monkeypatch.setattr("os.fsync", copying)

    monkeypatch.setattr("os.fsync", copying)
    assert search(source, 4) == 0
    monkeypatch.setattr("os.fsync", fsync)
    assert {len(outcomes(each)) for each in copies} == {0, 1, 2, 3, 4}
    for each in copies[::2]:
        before = outcomes(each)
        assert search(each, 4) == 0
        assert before.items() <= outcomes(each).items()
    copy(source, target)
    assert all(
        (target / name).read_bytes() == (source / name).read_bytes() for name in listed(source)
    )
    assert listed(target).keys() == listed(source).keys()


def test_a_snapshot_starts_over_when_a_leader_changes_under_it(tmp_path, monkeypatch):
    state = tmp_path / "run" / "state"
    state.mkdir(parents=True)
    (state / "trial-0.safetensors").touch()
    (state / "study.journal").write_text("0 leads\n")

    def racing(folder):
        monkeypatch.undo()
        found = listed(folder)
        (state / "trial-1.safetensors").touch()
        (state / "study.journal").write_text("0 leads\n1 leads\n2 le")
        return found

    monkeypatch.setattr("search.remote.snapshot.listed", racing)
    write_snapshot(state.parent, tmp_path / "zip", {}, True)
    with zipfile.ZipFile(tmp_path / "zip") as packed:
        assert "state/trial-1.safetensors" in packed.namelist()
        assert packed.read(JOURNAL) == b"0 leads\n1 leads\n"


def test_a_copy_keeps_the_users_files_and_fetches_large_ones_once(search, tmp_path):
    source, target = tmp_path / "head", tmp_path / "laptop"
    search(source, 2)
    (source / "state" / "checkpoint-9.safetensors").write_bytes(b"large")
    first = copy(source, target, checkpoints=False)
    assert "best/model.safetensors" in first
    assert "state/checkpoint-9.safetensors" not in first
    (target / "best" / "notes.txt").write_text("mine")
    with open(target / JOURNAL, "a") as journal:
        print(json.dumps({"op_code": 3, "system_attr": {"dashboard:note": "x"}}), file=journal)
    second = copy(source, target)
    assert [name for name in second if "safetensors" in name] == ["state/checkpoint-9.safetensors"]
    assert (target / "best" / "notes.txt").read_text() == "mine"


def test_a_followed_copy_has_recent_checkpoints_when_the_head_is_lost(
    write, toy, without_ray, tmp_path, monkeypatch
):
    """The job takes a minute for an epoch, and the head is lost in the eighth."""
    space = write(SMALL + "space: {toy: {epochs: 9}}\nsplit: {folds: 1}", "space.yaml")
    source, target, states, now = tmp_path / "head", tmp_path / "laptop", [], [0]

    def save(*arguments, real=Checkpoints.save):
        real(*arguments)
        states.append(shutil.copytree(source, tmp_path / f"epoch-{len(states) + 1}"))

    def download(name, known, checkpoints, to):
        if now[0] >= 7 * 60:
            raise ContactError("Gone.")
        write_snapshot(states[now[0] // 60], to, known, checkpoints)
        sent.append(any("checkpoint" in each for each in zipfile.ZipFile(to).namelist()))
        return True

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save)
        assert main([str(space), "--out", str(source)]) == 0
    job, sent = SimpleNamespace(id="", name="run-012345", active=True), []
    jobs = Mock(address="", download=download, refresh=lambda job: job, log=lambda _: head.Log([]))
    jobs.searches.return_value = {job.name: job}
    clock = SimpleNamespace(monotonic=lambda: now[0], sleep=lambda s: now.append(now.pop() + s))
    monkeypatch.setattr(service, "time", clock)
    with pytest.raises(RunError, match="resume the copy"):
        service.follow(jobs, job.name, target)
    assert (len(sent), sum(sent)) == (27, 3)

    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    assert main([str(space), "--out", str(target)]) == 0
    assert read_steps(tmp_path / "log")["epoch"].tolist()[:2] == [8, 9]


def test_a_copy_that_has_gone_on_is_not_overwritten(search, tmp_path):
    source, target = tmp_path / "head", tmp_path / "laptop"
    search(source, 2)
    copy(source, target)
    search(target, 3)
    search(source, 5)
    before = snapshot(target)
    with pytest.raises(InputError, match="has finished trials that the cluster's run-012345 lacks"):
        copy(source, target)
    assert snapshot(target) == before


@pytest.mark.parametrize(
    "outside",
    [
        *("../thesis/notes.txt", "{}/thesis/notes.txt", "best/{}/thesis/notes.txt"),
        *("C:/notes.txt", "C:notes.txt", "best/C:/notes.txt", r"..\notes.txt", r"\\host\share\a"),
    ],
)
def test_a_copy_goes_to_no_foreign_folder_and_no_file_outside_it(write, tmp_path, outside):
    with pytest.raises(InputError, match="holds something other than run-012345"):
        mirror.require_room(write("mine", "thesis/notes.txt").parent, "run-012345")
    with zipfile.ZipFile(tmp_path / "zip", "w") as packed:
        for name in (INDEX, JOURNAL, outside.format(tmp_path)):
            packed.writestr(name, "[]")
    with pytest.raises(RunError, match="from outside"):
        mirror.update(tmp_path / "copy", "run-012345", tmp_path / "zip")
    assert (tmp_path / "thesis" / "notes.txt").read_text() == "mine"


def test_parts_are_joined_in_the_heads_folder_of_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("zip", "w") as packed:
        packed.writestr("run-012345/run.json", "{}")
    whole = (tmp_path / "zip").read_bytes()
    # The first is what an interrupted submission left.
    for number, part in ((0, b"half"), (0, whole[:50]), (1, whole[50:])):
        (tmp_path / head.PART).write_bytes(part)
        assert head.main(["receive", "run-012345", str(number), "2"]) == 0
    assert list(listed(head.runs())) == ["run-012345/run.json"]

    def full(packed, folder, extract=zipfile.ZipFile.extractall):
        extract(packed, folder)
        raise OSError(28, "No space left on device")

    shutil.rmtree(head.runs())
    monkeypatch.setattr(zipfile.ZipFile, "extractall", full)
    (tmp_path / head.PART).write_bytes(whole)
    assert head.main(["receive", "run-012345", "0", "1"]) == 1
    assert not (head.runs() / "run-012345").exists()
