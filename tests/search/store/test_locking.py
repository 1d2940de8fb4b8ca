"""Locks on a file system without `flock`, whose holder may be on another node."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
from filelock import FileLock

from search.config.plan import make_plan
from search.pipeline.folders import check_folder, claim
from search.store import locking
from search.store.locking import locked, locked_if_free
from tests.helpers import PATIENCE, ROOT
from trainables.compiling import functions
from trainables.errors import InputError

LEASE_SECONDS = 1.5
HOLDER = f"""
import errno, fcntl, pathlib, socket, sys
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = flock, lambda: "another-node"
from search.store import locking
locking._LEASE_SECONDS = {LEASE_SECONDS}
with locking.locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def no_flock(monkeypatch):
    monkeypatch.setattr(locking, "_LEASE_SECONDS", LEASE_SECONDS)
    monkeypatch.setattr("fcntl.flock", flock := Mock(side_effect=OSError(errno.ENOSYS, "")))
    return flock


@contextmanager
def held_on_another_node(folder):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER, folder], cwd=ROOT, **pipes) as holder:
        try:
            assert holder.stdout.readline(), holder.stderr.read()
            yield holder
        finally:
            holder.kill()


def test_a_run_is_locked_while_its_search_lives_and_no_longer(no_flock, tmp_path):
    plan = make_plan("crowdste")
    with held_on_another_node(tmp_path):
        with pytest.raises(InputError, match="in use by another search"):
            check_folder(tmp_path, plan)
        with locked_if_free(tmp_path) as alone:
            assert not alone
    with claim(tmp_path, plan):
        assert (tmp_path / "run.json").exists()
    with locked_if_free(tmp_path) as alone:
        assert alone


def test_a_suspended_search_ends_if_another_has_taken_its_folder(no_flock, tmp_path):
    with held_on_another_node(tmp_path) as holder:
        holder.send_signal(signal.SIGSTOP)
        with locked(tmp_path):
            holder.send_signal(signal.SIGCONT)
            assert holder.wait(PATIENCE) == 1
        assert b"has lost its lock" in holder.stderr.read()


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.EIO])
def test_only_the_lack_of_locks_leads_to_a_lease(no_flock, tmp_path, code):
    no_flock.side_effect = OSError(code, os.strerror(code))
    if code == errno.EIO:
        with pytest.raises(InputError, match="cannot hold a run"), locked(tmp_path):
            pass
    else:
        with locked(tmp_path):
            assert (tmp_path / ".lock-lease").exists()


def test_the_compile_cache_waits_for_no_killed_or_suspended_process(tmp_path, monkeypatch, request):
    def compile_and_keep():
        def double(value):
            return 2 * value

        for kept in tmp_path.rglob("*.nb?"):
            kept.unlink()
        began = time.monotonic()
        assert functions.entry([Path(__file__)])(double)(2) == 4
        assert list(tmp_path.rglob("*.nbc"))
        return time.monotonic() - began

    monkeypatch.setenv("TRIPLETUNE_CACHE", str(tmp_path))
    compile_and_keep()
    (lock,) = tmp_path.rglob("compiling.lock")
    with FileLock(lock), monkeypatch.context() as patch:
        patch.setattr(functions, "_WAIT_SECONDS", 0.3)
        assert compile_and_keep() > 0.3
    lock.write_text("1\nanother-node\n")
    request.getfixturevalue("no_flock")
    assert compile_and_keep() < functions._WAIT_SECONDS
