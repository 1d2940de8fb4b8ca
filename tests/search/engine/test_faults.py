"""Real Ray with a toy family: stop decisions, dying workers, signals and the guarded start-up."""

import ipaddress
import os
import pickle
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import psutil
import pytest
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import OutOfMemoryError, RayError

from search.engine.ray import tuner
from tests.helpers import ROOT, finish, wait_until
from tests.searches import Search, outcomes

SLOW = "space: {toy: {skill: {low: 0.1, high: 0.9}, sleep: 0.04}}\n"
SLOW += "search: {sampler: random, pruner: none, trials: 30}\n"


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.usefixtures("real_ray")
def test_pruned_trials_really_stop_inside_their_packs(tmp_path):
    search = Search(tmp_path, SLOW.replace("0.04", "0"))
    done = search.complete("--trials=80", "--set=search.pruner=median", "--set=split.test=0")
    assert done.returncode == 0, done.stderr
    trials, steps = search.trials(), search.steps()[:-1]  # The last is the winner's refit.
    assert Counter(int(step[0]) for step in steps) == trials["fits"].to_dict()
    assert (trials["fits"][trials["state"] == "pruned"] < 5).sum() >= 20
    assert len({step[3] for step in steps}) <= os.cpu_count(), "workers were not reused"


@pytest.mark.usefixtures("real_ray")
def test_dead_workers_cost_only_the_trial_that_kills_them(tmp_path):
    moods = "space: {toy: {mood: {choices: [calm, dies, dies_once, raises]}}, crowdste: {}}"
    search = Search(tmp_path, moods)
    done = search.complete()
    assert (done.returncode, done.stderr) == (0, "")
    assert "raylet" not in done.stdout
    assert "2 trials failed" in done.stdout
    trials = search.trials().set_index("variant")
    assert set(trials.index[trials["state"] == "complete"]) == {"ste", "toy-calm", "toy-dies_once"}
    assert "process died" in trials["error"]["toy-dies"]
    assert trials["error"]["toy-raises"] == "ValueError: as asked"
    assert set(pd.read_csv(search.run / "leaderboard.csv")["family"]) == {"crowdste", "toy"}


@pytest.mark.usefixtures("toy", "without_ray")
def test_status_1_when_no_trial_completes(tmp_path, monkeypatch, capsys):
    search = Search(tmp_path, "space: {toy: {mood: raises}}")
    assert search.complete_here(monkeypatch) == 1
    said = capsys.readouterr().err
    assert said.startswith("No trial completed. The first error: ValueError: as asked")
    assert search.trials()["state"].tolist() == ["failed"]


@pytest.mark.usefixtures("toy", "without_ray", "real_ray")
def test_a_search_stopped_in_every_way_loses_no_finished_trial_and_resumes(tmp_path, monkeypatch):
    search, stopped = Search(tmp_path, SLOW), []
    # SIGKILL goes first, as only it leaves something of the old Ray for a new one to meet.
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = search.start("--trials=1000000000")
        try:
            search.wait_for_finished(len(outcomes(search.run)) + 3, process)
            children = psutil.Process(process.pid).children(recursive=True)
            agents = [each for each in children if "Agent" in "".join(each.cmdline())]
            if stop == signal.SIGTERM:
                home = assert_guarded_and_locked(search, process)
        finally:  # A terminal sends Ctrl-C to the whole process group.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            done = finish(process)
        assert (done.returncode, done.stderr) == (-9 if stop == signal.SIGKILL else 130, "")
        for agent in filter(alive, agents) if stop == signal.SIGKILL else ():
            agent.kill()  # These two would take a minute to notice.
        wait_until(lambda children=children: not any(map(alive, children)))
        assert pd.read_csv(search.run / "leaderboard.csv")["test_log_loss"].isna().all()
        stopped.append((search.trials().set_index("trial"), len(search.steps())))
    assert not home.exists()
    assert list((tmp_path / "home").rglob("*ray*")) == []
    assert len(stopped[-1][0]) == len(outcomes(search.run))

    budget = len(outcomes(search.run)) + 70  # Beyond any that were under way.
    monkeypatch.setattr("tests.toy.time.sleep", lambda seconds: None)
    assert search.complete_here(monkeypatch, f"--trials={budget}") == 0
    after = search.trials().set_index("trial")
    assert after.index.tolist() == list(range(budget))
    assert set(after["state"]) == {"complete"}
    assert after["params_skill"].is_unique
    answers = min(int(step[4]) for step in search.steps())  # The final fits have more.
    for before, taken in stopped:
        assert len(before) > 0
        pd.testing.assert_frame_equal(after.loc[before.index], before)
        again = {int(step[0]) for step in search.steps()[taken:] if int(step[4]) == answers}
        assert not again & set(before.index)


def assert_guarded_and_locked(search, process):
    """Returns the home folder that Ray's processes see."""
    second = search.complete()
    assert second.returncode == 2
    assert "in use by another search" in second.stderr

    driver = psutil.Process(process.pid)
    addresses, homes = [], set()
    for each in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            for connection in each.net_connections("inet"):
                addresses += [
                    (each.name(), end.ip) for end in (connection.laddr, connection.raddr) if end
                ]
            assert "dashboard.py" not in " ".join(each.cmdline())  # The process that would ask.
            if each.name() == "raylet":
                homes |= {Path(each.environ()[name]) for name in ("HOME", "USERPROFILE")}
    assert len(addresses) > 10
    assert [each for each in addresses if not is_loopback(each[1])] == []
    (home,) = homes
    assert (home / "ray_bootstrap_config.yaml").is_file()
    assert home.stat().st_mode & 0o077 == 0
    assert {step[5] for step in search.steps()} == {str(search.folder / "home")}
    return home


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


@pytest.mark.parametrize(
    ("error", "reason"),
    [(OutOfMemoryError("killed"), "out of memory"), (RayError("lost"), "process died")],
)
def test_a_loss_that_would_end_tune_costs_one_slot(tmp_path, error, reason):
    manager, heard = Mock(), []
    task = Mock(_on_error=lambda actor, exception: heard.append(exception))
    with pytest.raises(RuntimeError, match="unexpected exception"):
        RayActorManager._actor_task_failed(manager, task, error)
    with tuner._any_loss_costs_one_actor():
        RayActorManager._actor_task_failed(manager, task, error)
    manager._cleanup_actor.assert_called_once()
    path = tmp_path / "error.pkl"
    path.write_bytes(pickle.dumps(*heard))
    assert reason in tuner._reason(Mock(pickled_error_file=path))


def test_ray_imported_without_the_guard_is_not_started():
    program = "import ray; from search.engine.ray.local import import_guarded; import_guarded()"
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=ROOT,
        env=os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"},
        capture_output=True,
        text=True,
    )
    assert "before tripletune could confine it" in done.stderr
