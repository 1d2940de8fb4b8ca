"""Submitted searches, on a real Ray with its dashboard. The head's home folder is its own."""

import json
import re
import shutil
import time
from pathlib import Path

import optuna
import pandas as pd
import pytest
from optuna_dashboard import wsgi
from ray.job_submission import JobSubmissionClient
from werkzeug.test import Client

import tripletune as tt
from search import job, run
from search.engine.ray import private
from search.remote import jobs, service
from tests.clusters import cluster, free_port
from tests.helpers import command, snapshot
from tests.searches import outcomes
from tests.trainables.custom import estimators
from trainables.data.sources.simulate import Simulation, simulate
from tripletune import _searching

SPACE = """
data: {path: answers.csv}
space: {crowdste: {lambda0: {low: 0.01, high: 10}}}
split: {folds: 1}
search: {sampler: random, trials: 1000000, refit: false, diagnostics: false}
resources: {slots: 1}
"""


@pytest.fixture(scope="module")
def head(real_ray):
    with cluster(cpus=2, dashboard=True) as started:
        yield started


@pytest.fixture
def laptop(write, tmp_path, monkeypatch):
    table = simulate(Simulation(objects=8, workers=4, answers=1500)).rows.table
    write(table.to_csv(index=False))
    write(SPACE, "my space.yaml")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "runs" / "my space"


def test_a_job_from_submission_over_a_lost_head_to_its_leaderboard(
    head, laptop, capsys, monkeypatch
):
    def do(*arguments):
        status = job.main([*map(str, arguments), "--address", head.url])
        return status, *capsys.readouterr()

    status, said, _ = do("submit", "my space.yaml")
    name = (laptop / "state" / "job").read_text().strip()
    assert (status, f"{name} goes on without this machine" in said) == (0, True)
    assert do("list")[1].splitlines()[1].split()[:2] == [name, "running"]

    # The same command joins the job. Ctrl-C comes once the copy has a trial.
    def sleep(seconds, real=time.sleep):
        if seconds == 1 and outcomes(laptop):
            raise KeyboardInterrupt
        real(seconds)

    with monkeypatch.context() as patch:
        patch.setattr(service, "COPY_SECONDS", 4)
        patch.setattr(service.time, "sleep", sleep)
        assert run.main(["my space.yaml", "--address", head.url]) == 130
    said = capsys.readouterr().out
    assert "is running already" in said
    assert "The job goes on" in said
    copied = outcomes(laptop)
    assert re.search(r" [1-9]\d*/1000000 ", do("list")[1])

    # What optuna-dashboard does with a path, and what its first page asks for.
    dashboard = Client(wsgi(str(laptop / "state" / "study.journal")))
    (study,) = dashboard.get("/api/studies").json["study_summaries"]
    shown = dashboard.get(f"/api/studies/{study['study_id']}").json
    assert (shown["name"], len(shown["trials"]) >= len(copied)) == ("ste", True)

    status, said, _ = do("stop", name, "--out", "stopped")
    assert (status, f"Copied  {name} to stopped" in said) == (0, True)
    on_head = outcomes(head.home / "tripletune-runs" / name)
    assert copied.items() < on_head.items()
    assert outcomes(laptop.parents[1] / "stopped") == on_head

    shutil.rmtree(head.home / "tripletune-runs")
    monkeypatch.setattr(jobs, "PART_BYTES", 1 + sum(map(len, snapshot(laptop / "state").values())))
    monkeypatch.setattr(jobs, "LISTED_SECONDS", 3)
    budget = len(copied) + 5
    status, said, errors = do("resume", laptop, "--trials", budget, "--follow")
    assert (status, errors) == (0, "")
    assert f"Resume  after {len(copied):,} finished trial" in said
    assert f"Files   {laptop}" in said
    assert "tripletune-status" not in said
    assert pd.read_csv(laptop / "trials.csv")["trial"].tolist() == list(range(budget))
    assert copied.items() < outcomes(laptop).items()
    assert pd.read_csv(laptop / "leaderboard.csv")["test_log_loss"].notna().all()
    assert "The best model predicts" in (laptop / "report.html").read_text()
    manifest = json.loads((laptop / "run.json").read_text())
    assert manifest["spec"]["data"]["path"] == [str(laptop.parents[1] / "answers.csv")]
    # In a process of its own, which has not imported Ray under the guard of the tests.
    env = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
        "RAY_ADDRESS": f"http://127.0.0.1:{free_port()}",
    }
    again = command("search.job", "submit", laptop, "--address", head.url, cwd=laptop, env=env)
    assert (again.returncode, again.stderr) == (0, "")
    assert f"this run has finished, with {budget:,} trials" in again.stdout
    listed = JobSubmissionClient(head.url).list_jobs()
    assert sum(" receive " in entry.entrypoint for entry in listed) == 0, "short jobs were left"
    assert "FAILED" not in {
        entry.status.value for entry in listed if "send" not in entry.entrypoint
    }


def test_python_sends_a_frame_a_model_and_a_sampler_and_is_refused_on_a_node(
    head, laptop, monkeypatch
):
    class Highest(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return distribution.high

    def without_the_code(*arguments, start=_searching.run_in_child):
        Path("lab_code.py").unlink(missing_ok=True)  # No node has the laptop's files.
        start(*arguments)

    monkeypatch.setattr(_searching, "run_in_child", without_the_code)
    shutil.copy(estimators.__file__, "lab_code.py")
    own = {"space.custom.mds": {"estimator": "lab_code:Scaling", "scale": {"low": 1.0, "high": 7}}}
    answers = pd.read_csv("answers.csv").replace({"worker": r"\D"}, "", regex=True)
    answers = answers.astype({"worker": int})
    found = tt.search(
        answers,
        "my space.yaml",
        trials=2,
        sampler=Highest(),
        overrides=own,
        out=laptop,
        address=head.url,
    )
    assert found.leaderboard().set_index("variant")["hyperparameters"].to_dict() == {
        "ste": "dim=4, lambda0=10",
        "mds": "scale=7",
    }
    assert (laptop / "state" / "job").is_file()
    assert (laptop / "answers.parquet").is_file()
    assert (len(found.trials()), found.workers()["worker"].tolist()) == (2, [1, 2, 3, 4])
    with pytest.raises(tt.InputError, match="The cluster has 1 node of 2 CPUs"):
        tt.search(answers, address=head.address, overrides={"resources.gpus": 1})


def test_a_request_that_no_node_can_meet_comes_back_with_status_2(head, laptop, capsys):
    assert (
        job.main(["submit", "my space.yaml", "--set=resources.gpus=1", "--address", head.url]) == 2
    )
    said = capsys.readouterr().err
    assert "no node can give a trial 1 CPU and 1 GPU. The cluster has 1 node of 2 CPUs." in said


def test_another_token_is_refused(head, tmp_path):
    env = head.env | {"RAY_AUTH_TOKEN": "another"}
    done = command("search.job", "list", "--address", head.url, cwd=tmp_path, env=env)
    assert (done.returncode, done.stdout) == (2, "")
    assert "the cluster's token is not the one on this machine" in done.stderr


def test_mistakes_are_named(head, laptop, capsys):
    port = head.url.rpartition(":")[2]
    for arguments, status, said in [
        (["follow", "runs/none", "--address", head.url], 2, "neither the folder"),
        (["stop", "none-012345", "--address", head.url], 2, "has no job for none-012345"),
        (["resume", "runs/none", "--address", head.url], 2, "not a run folder"),
        (["list", "--address", head.address], 2, "give the cluster's YAML file"),
        (["list", "--address", f"http://127.0.0.1:{free_port()}"], 1, "cannot talk to Ray"),
    ]:
        assert job.main(arguments) == status
        assert said in capsys.readouterr().err
    assert run.main(["my space.yaml", "--address", f"127.0.0.1:{port}"]) == 2
    assert "add http://" in capsys.readouterr().err
    assert not laptop.parent.exists()


def test_a_log_file_arrives_byte_for_byte(head):
    content = bytes(range(256)) * 100
    (head.home / "ray" / "session_latest" / "logs" / "binary").write_bytes(content)
    query = {"node_id": head.head.node_id, "filename": "binary", "lines": -1}
    with private.stream_log_file(private.jobs_client(head.url, 60, 60), query) as response:
        assert response.content == content
