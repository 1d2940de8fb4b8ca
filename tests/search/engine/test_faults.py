"""Real Ray with a toy family: pruning, dying workers, signals and the guarded start-up."""

import ipaddress
import os
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.clusters import is_alive
from tests.helpers import finish, wait_until
from tests.searches import Search, outcomes

SLOW = "space: {toy: {skill: {low: 0.1, high: 0.9}, sleep: 0.04}}\n"
SLOW += "search: {sampler: random, pruner: none, trials: 30}\n"


@pytest.mark.usefixtures("without_ray")
def test_pruned_trials_really_stop_inside_their_packs(shared_ray, tmp_path, monkeypatch):
    # A step outlasts the time between two deliveries, so no trial runs ahead of the pruner.
    search = Search(tmp_path, SLOW.replace("0.04", "0.05"), shared_ray)
    options = ("--set=search.pruner=median", "--set=split.test=0", "--set=search.refit=false")
    assert search.complete_here(monkeypatch, *options) == 0
    trials, steps = search.trials(), search.step_table()
    steps = steps[: trials["fits"].sum()]  # The final fit follows.
    assert Counter(steps["trial"]) == trials["fits"].to_dict()
    assert (trials["fits"][trials["state"] == "pruned"] < 5).sum() >= 8
    assert steps["pid"].nunique() <= 2, "workers were not reused"


@pytest.mark.usefixtures("without_ray")
def test_dead_workers_cost_only_the_trial_that_kills_them(shared_ray, tmp_path, monkeypatch, capfd):
    moods = "split: {folds: 1}\nspace: {toy: {mood: {choices: [calm, dies, dies_once, raises]}}}"
    search = Search(tmp_path, moods, shared_ray)
    assert search.complete_here(monkeypatch, "--set=search.refit=false") == 0
    said, errors = capfd.readouterr()
    assert ("2 trials failed" in said, "raylet" in said, errors) == (True, False, "")
    trials = search.trials().set_index("variant")
    assert set(trials.index[trials["state"] == "complete"]) == {"toy-calm", "toy-dies_once"}
    assert "process died" in trials["error"]["toy-dies"]
    assert trials["error"]["toy-raises"] == "ValueError: as asked"


@pytest.mark.usefixtures("without_ray")
def test_status_1_when_no_trial_completes(tmp_path, monkeypatch, capsys):
    search = Search(tmp_path, "space: {toy: {mood: raises}}")
    assert search.complete_here(monkeypatch) == 1
    said = capsys.readouterr().err
    assert said.startswith("No trial completed. The first error: ValueError: as asked")
    assert search.trials()["state"].tolist() == ["failed"]


@pytest.mark.usefixtures("without_ray", "real_ray")
def test_a_search_stopped_in_every_way_loses_no_finished_trial_and_resumes(tmp_path, monkeypatch):
    search, stopped = Search(tmp_path, SLOW), []
    # SIGKILL goes first, as only it leaves something of the old Ray for a new one to meet.
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = search.start("--trials=1000000000")
        try:
            search.wait_for_finished(len(outcomes(search.run)) + 3, process)
            children = psutil.Process(process.pid).children(recursive=True)
            agents = [child for child in children if "Agent" in "".join(child.cmdline())]
            if stop == signal.SIGTERM:
                home = assert_guarded_and_locked(search, process)
        finally:  # A terminal sends Ctrl-C to the whole process group.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            done = finish(process)
        assert (done.returncode, done.stderr) == (-9 if stop == signal.SIGKILL else 130, "")
        for agent in filter(is_alive, agents) if stop == signal.SIGKILL else ():
            agent.kill()  # These two would take a minute to notice.
        wait_until(lambda children=children: not any(map(is_alive, children)))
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
    addresses, homes = [], {}
    for member in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            for connection in member.net_connections("inet"):
                ends = filter(None, (connection.laddr, connection.raddr))
                addresses += [(member.name(), end.ip) for end in ends]
            # The dashboard's process is the one that would query cloud metadata addresses.
            role = "dashboard" if "dashboard.py" in " ".join(member.cmdline()) else member.name()
            if role in ("dashboard", "raylet"):
                homes[role] = {Path(member.environ()[name]) for name in ("HOME", "USERPROFILE")}
    assert len(addresses) > 10
    assert [(name, ip) for name, ip in addresses if not is_loopback(ip)] == []
    (home,) = homes["dashboard"] | homes["raylet"]
    assert (home / "ray_bootstrap_config.yaml").is_file()
    assert home.stat().st_mode & 0o077 == 0
    assert {step[5] for step in search.steps()} == {str(search.folder / "home")}
    return home


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
