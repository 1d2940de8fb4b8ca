"""The step on a job's other nodes, with stand-ins for `srun` and Ray.

`benchmarks.cluster.slurm` runs the real ones.
"""

import os
import re
import signal
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from search.config.spec import Resources
from search.engine import backends
from search.engine.nodes import Capacity, Node
from search.engine.ray import local, slurm
from search.errors import RunError
from tests.helpers import ROOT, wait_until

#: What `sbatch` sets for --gpus, --cpus-per-task and the like, in releases 22.05 to 26.05.
SIZES = """
SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_CPUS_PER_GPU SLURM_GPUS
SLURM_GPUS_PER_TASK SLURM_NTASKS_PER_GPU SLURM_MEM_PER_CPU SLURM_MEM_PER_NODE SLURM_CPU_BIND
"""
KEPT = "SLURM_JOB_ID SLURM_CONF SLURM_EXPORT_ENV SLURM_STEPMGR"
WAIT = "cat >/dev/null"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Return a context that runs a job of three nodes, whose `srun` is a shell script."""
    head = local.RunningRay(tmp_path, None)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("SLURMD_NODENAME", "first")
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "3")
    monkeypatch.setattr(local.LocalRay, "running", lambda *_: nullcontext(head))
    monkeypatch.setattr("ray.get_runtime_context", lambda: SimpleNamespace(gcs_address="head:1"))
    monkeypatch.setattr("search.engine.ray.tuner.Tuner", lambda _, ray, __: job.rays.append(ray))

    def look(present):
        nodes = dict.fromkeys(map(str, range(present)), Node(1))
        monkeypatch.setattr(local, "live_capacity", lambda _: Capacity(nodes, nodes, {}))
        job.rays[-1].capacity()
        return job.warnings

    @contextmanager
    def job(srun):
        script(tmp_path / "srun", srun)
        listener = SimpleNamespace(warn=job.warnings.extend, slots=None)
        with (
            backends.connect("slurm", 1) as backend,
            backend.runner([], Resources(), tmp_path / "ray.log", listener),
        ):
            yield look

    job.rays, job.warnings = [], []
    return job


def test_the_step_spans_the_job_and_inherits_none_of_its_sizes(job, tmp_path, monkeypatch):
    for name in (SIZES + KEPT).split():
        monkeypatch.setenv(name, "4")
    with job(f'echo "$@" >{tmp_path}/options; env >{tmp_path}/env; {WAIT}') as look:
        assert look(1) == look(3) == []
    options = (tmp_path / "options").read_text()
    assert {"--nodes=3", "--ntasks=3", "--whole"} <= set(options.split())
    assert "--exclude" not in options
    inherited = re.findall(r"(?m)^\w+(?==4$)", (tmp_path / "env").read_text())
    assert set(inherited) & set((SIZES + KEPT).split()) == set(KEPT.split())
    assert job.warnings == []


@pytest.mark.parametrize(
    ("names", "overlaps"),
    [((), True), (("SLURM_GPUS",), False), (("SLURM_GPUS", "SLURM_STEP_ID"), True)],
)
def test_the_step_overlaps_others_unless_that_costs_gpus(
    job, tmp_path, monkeypatch, names, overlaps
):
    for name in names:
        monkeypatch.setenv(name, "4")
    with job(f'echo "$@" >{tmp_path}/options; {WAIT}'):
        pass
    assert ("--overlap" in (tmp_path / "options").read_text()) == overlaps


@pytest.mark.parametrize("status", [0, 1])
def test_the_search_stops_if_srun_ends_before_any_node_has_joined(job, status):
    said = f'No other node .* srun ended with status {status}, .* "srun: error: Invalid".*--nodes=1'
    srun = f"echo 'srun: error: Invalid' >&2; exit {status}"
    with pytest.raises(RunError, match=said), job(srun) as look:
        wait_until(lambda: look(1))


def test_late_nodes_stop_the_search_only_if_none_has_joined(job, monkeypatch):
    monkeypatch.setattr(slurm, "_JOIN_SECONDS", 0)
    with pytest.raises(RunError, match="srun is still running, with no message"), job(WAIT) as look:
        look(1)
    with job(WAIT) as look:
        look(2)
        look(2)
    (warning,) = job.warnings
    assert "goes on without 1 of the job's 3 nodes" in warning


def test_nodes_that_are_lost_later_are_reported_and_the_search_goes_on(job, tmp_path):
    with job(f"until [ -e {tmp_path}/end ]; do sleep 0.05; done; exit 9") as look:
        assert look(3) == []
        assert "without 1 of the job's 3 nodes" in look(2)[0]
        (tmp_path / "end").touch()
        wait_until(lambda: len(look(2)) == 2)
    assert "without 2 of the job's 3 nodes. srun ended with status 9" in job.warnings[-1]


def test_a_search_that_ends_first_says_how_many_nodes_it_never_used(job):
    with job(WAIT) as look:
        assert look(2) == []
    (warning,) = job.warnings
    assert "ended before 1 node of the job had joined" in warning


def test_a_node_ends_with_its_ray_and_the_first_starts_none(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURMD_NODENAME", "second")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "executable", script(tmp_path / "python", "exit 7"))
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w"):
        monkeypatch.setattr(sys, "stdin", stdin)
        slurm.serve("second", "head:1", "2")
        with pytest.raises(SystemExit, match="`ray start` ended with status 7"):
            slurm.serve("first", "head:1", "2")


def test_the_script_leaves_the_choice_of_a_memory_option_to_the_user():
    options = re.findall(r"(?m)^#SBATCH (\S+)", (ROOT / "cluster" / "slurm.sbatch").read_text())
    assert options
    assert [option for option in options if option.startswith("--mem")] == []
