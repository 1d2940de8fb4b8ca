"""A model's folder is replaced as a whole, or not at all."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import tripletune as tt
from search import export
from search.store import files
from tests.helpers import ROOT, snapshot

pytestmark = pytest.mark.usefixtures("unsaved_figures")
RUN = ROOT / "tests" / "stored" / "format-4" / "run"


@pytest.fixture(scope="module")
def exported(tmp_path_factory, unsaved_figures):
    folder = tmp_path_factory.mktemp("exported")
    assert export.main([str(RUN), "--trial=1", f"--out={folder}"]) == 0
    (folder / "notes.txt").write_text("The user's own.")
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "model")


@pytest.fixture(scope="module")
def other(crowd):
    return tt.TripletEmbedding("tste").fit(crowd.answers)


def names(folder):
    return {path.relative_to(folder).as_posix() for path in snapshot(folder)}


def fail_at(patch, owner, name, call, error):
    """Make a function raise the error from its `call`-th call on."""
    real, calls = getattr(owner, name), itertools.count()

    def failing(*arguments, **keywords):
        if next(calls) >= call:
            raise error
        return real(*arguments, **keywords)

    patch.setattr(owner, name, failing)


def disk_full():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_saving_a_loaded_export_in_its_place_loses_nothing(folder):
    before = snapshot(folder)
    tt.TripletEmbedding.load(folder).save(folder)
    assert snapshot(folder) == before


def test_another_model_leaves_nothing_of_the_export_but_the_users_files(folder, other, tmp_path):
    assert {"report.html", "workers.csv", "figures/axes.svg"} < names(folder)
    other.save(folder)
    other.save(tmp_path / "fresh")
    assert names(folder) == {*names(tmp_path / "fresh"), "notes.txt"}


@pytest.mark.parametrize("call", [0, 1, 3, 4, 20])
def test_a_disk_that_fills_leaves_the_old_model_and_a_later_save_works(folder, other, call):
    before = snapshot(folder)
    with pytest.MonkeyPatch.context() as patch:
        fail_at(patch, os, "fsync", call, disk_full())
        with pytest.raises((OSError, tt.InputError, tt.RunError), match="No space left"):
            other.save(folder)
    assert snapshot(folder) == before
    other.save(folder)
    pd.testing.assert_frame_equal(tt.TripletEmbedding.load(folder).embedding_, other.embedding_)


def test_a_disk_that_fills_during_an_export_leaves_the_old_one(folder, monkeypatch, capsys):
    before = snapshot(folder)
    fail_at(monkeypatch, os, "fsync", 10, disk_full())
    assert export.main([str(RUN), "--trial=0", f"--out={folder}"]) != 0
    assert "No space left" in capsys.readouterr().err
    assert snapshot(folder) == before


def test_an_interrupt_at_any_rename_leaves_one_whole_model(exported, other, tmp_path):
    other.save(tmp_path / "fresh")
    whole = {
        len(other.embedding_): {*names(tmp_path / "fresh"), "notes.txt"},
        len(tt.TripletEmbedding.load(exported).embedding_): names(exported),
    }
    outcomes = []
    for call in itertools.count(0, 3):
        folder = shutil.copytree(exported, tmp_path / str(call))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", lambda descriptor: None)
            fail_at(patch, files, "move", call, KeyboardInterrupt())
            try:
                other.save(folder)
            except KeyboardInterrupt:
                pass
            else:
                break
        outcomes.append(objects := len(tt.TripletEmbedding.load(folder).embedding_))
        assert names(folder) == whole[objects]
    assert set(outcomes) == set(whole)


def test_a_first_save_that_was_killed_does_not_block_its_folder(other, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *arguments, **keywords: None)
        fail_at(patch, Path, "rename", 0, KeyboardInterrupt())
        with pytest.raises(KeyboardInterrupt):
            other.save(tmp_path)
    assert names(tmp_path)
    other.save(tmp_path)
    assert not any(name.startswith(".") for name in names(tmp_path))
