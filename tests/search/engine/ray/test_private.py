"""Each use of Ray's private parts, and that there is no other. Run this on a new release of Ray."""

import ast
import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import requests
from ray._common.usage import usage_lib
from ray._private.thirdparty import pynvml
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.dashboard.modules.usage_stats import usage_stats_head
from ray.exceptions import OutOfMemoryError, RayError

from search.engine.ray import private, tuner
from search.engine.ray.attached import attach
from search.engine.ray.local import guarded
from tests.helpers import ROOT, wait_until

IMPORTS_CHANGE_NOTHING = """
import importlib, logging, os, pkgutil, sys
import optuna, optuna.importance, ray, ray.autoscaler.sdk, ray.job_submission, ray.tune

def state():
    found = {"environment": dict(os.environ)}
    for name, module in list(sys.modules.items()):
        if name.split(".")[0] in ("optuna", "ray"):
            logger = logging.getLogger(name)
            found[name, "logger"] = logger.level, logger.propagate, list(logger.handlers)
            for key, value in list(vars(module).items()):
                found[name, key] = id(value)
                if type(value) in (type, type(optuna.samplers.BaseSampler)):
                    found |= {(name, key, member): id(it) for member, it in vars(value).items()}
    return found

import numba, pandas, sklearn, torch  # They set variables of their own.
before = state()
for package in map(importlib.import_module, ("search", "trainables", "tripletune")):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
after = state()
print([key for key in before if before[key] != after.get(key)])
"""


def python(program, **variables):
    command = [sys.executable, "-c", program]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )


@pytest.mark.slow
def test_importing_every_module_changes_no_state_of_optuna_or_ray():
    done = python(IMPORTS_CHANGE_NOTHING)
    assert (done.returncode, done.stdout) == (0, "[]\n"), done.stderr


def test_no_other_module_imports_private_parts_of_ray_or_optuna_or_unittest():
    found = set()
    for package in ("search", "trainables", "tripletune"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    for name in (prefix + alias.name for alias in node.names):
                        library = name.split(".")[0]
                        if library == "unittest" or (library in ("ray", "optuna") and "._" in name):
                            found.add((path.relative_to(ROOT).as_posix(), library))
    assert found == {("search/engine/ray/private.py", "ray")}


def test_ray_imported_without_the_guard_is_not_started():
    program = "import ray; from search.engine.ray.local import import_guarded; import_guarded()"
    done = python(program, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")
    assert "before tripletune could confine it" in done.stderr


def test_ray_queries_no_metadata_address_from_the_prepared_home(tmp_path, monkeypatch):
    asked = Mock(return_value="unknown")
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", asked)
    monkeypatch.setenv("HOME", str(tmp_path))
    private.prevent_metadata_queries(tmp_path)
    assert '"~/ray_bootstrap_config.yaml"' in Path(usage_stats_head.__file__).read_text("utf-8")
    usage_lib.get_cluster_config_to_report(str(Path("~/ray_bootstrap_config.yaml").expanduser()))
    asked.assert_not_called()


def test_gpus_are_counted_by_their_driver(monkeypatch):
    for name, result in (("nvmlInit", None), ("nvmlShutdown", None), ("nvmlDeviceGetCount", 3)):
        monkeypatch.setattr(pynvml, name, Mock(return_value=result))
    assert private.count_gpus() == 3


def test_free_resources_lack_what_is_held(shared_ray):
    import ray

    with attach(shared_ray.address, threads=1):
        (node,) = (node["NodeID"] for node in shared_ray.nodes())
        wait_until(lambda: private.free_resources()[node].get("CPU") == 2)
        ray.util.placement_group([{"CPU": 0.5}])
        wait_until(lambda: private.free_resources()[node].get("CPU") == 1.5)


def test_the_autoscalers_file_is_found_by_its_command_line(write):
    path = write("max_workers: 7", "cluster.yaml")
    options = ["--gcs-address=127.0.0.1:1", f"--autoscaling-config={path}"]
    command = [sys.executable, "-c", "import sys; sys.stdin.read()", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        assert private.autoscaler_config("127.0.0.1:1") == {"max_workers": 7}
        assert private.autoscaler_config("127.0.0.1:2") == {}


@pytest.mark.parametrize(
    ("error", "reason"),
    [(OutOfMemoryError("killed"), "out of memory"), (RayError("lost"), "process died")],
)
def test_a_loss_that_would_end_tune_costs_one_slot(tmp_path, error, reason):
    manager, heard = Mock(), []
    task = Mock(_on_error=lambda actor, exception: heard.append(exception))
    with private.tune_survives_lost_tasks():
        RayActorManager._actor_task_failed(manager, task, error)
    with pytest.raises(RuntimeError, match="unexpected exception"):
        RayActorManager._actor_task_failed(manager, task, error)
    manager._cleanup_actor.assert_called_once()
    path = tmp_path / "error.pkl"
    path.write_bytes(pickle.dumps(*heard))
    assert reason in tuner._cause_of_death(Mock(pickled_error_file=path))


def test_the_jobs_client_gives_up_on_a_head_that_never_answers(monkeypatch):
    with guarded(), socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("RAY_API_SERVER_ADDRESS", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(requests.Timeout):
            private.jobs_client(url, seconds=0.2, upload_seconds=0.2)
