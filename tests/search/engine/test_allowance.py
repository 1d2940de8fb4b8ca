"""The limits of containers and batch systems, laid out as Linux and their environments do."""

import os
from types import SimpleNamespace

import pytest

from search.engine import allowance

GIB = 2**30
SLURM_GROUP = "system.slice/slurmstepd.scope/job_7"


@pytest.fixture
def machine(tmp_path, monkeypatch, write):
    """Lay out a process's control groups and variables on a machine of 64 cores and 256 GiB."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(48), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=256 * GIB))
    monkeypatch.setattr(allowance, "_GROUPS", tmp_path)

    def machine(own="0::/", files=(), **variables):
        monkeypatch.setattr(allowance, "_OWN_GROUPS", write(own, "own"))
        monkeypatch.setattr(os, "environ", {name: str(each) for name, each in variables.items()})
        for name, content in dict(files).items():
            write(f"{content}\n", name)
        return allowance.cores(), allowance.memory() / GIB

    return machine


@pytest.mark.parametrize(
    ("own", "files", "granted"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, (48, 256)),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 4 * GIB}, (2, 4)),
        ("0::/", {"cpu.max": "50000 100000"}, (1, 256)),
        (
            f"0::/{SLURM_GROUP}/step_batch/user/task_0",
            {f"{SLURM_GROUP}/memory.max": 8 * GIB, f"{SLURM_GROUP}/step_batch/memory.max": "max"},
            (48, 8),
        ),
        (
            "4:memory:/docker/ab12\n3:cpu,cpuacct:/docker/ab12",
            {
                "memory/memory.limit_in_bytes": 2 * GIB,
                "cpu,cpuacct/cpu.cfs_quota_us": 300000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
            (3, 2),
        ),
        (
            "4:memory:/\n1:cpu:/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
            },
            (48, 256),
        ),
    ],
)
def test_the_tightest_control_group_counts(machine, own, files, granted):
    assert machine(own, files) == granted


@pytest.mark.parametrize(
    ("variables", "granted"),
    [
        ({"SLURM_CPUS_ON_NODE": 4, "SLURM_MEM_PER_NODE": 6144}, (4, 6)),
        ({"SLURM_CPUS_ON_NODE": 4, "SLURM_MEM_PER_CPU": 2048}, (4, 8)),
        ({"SLURM_GPUS_ON_NODE": 2, "SLURM_MEM_PER_GPU": 5120}, (48, 10)),
        ({"SLURM_CPUS_ON_NODE": 64, "SLURM_MEM_PER_NODE": 0}, (48, 256)),
        ({"NSLOTS": 6, "NCPUS": "many"}, (6, 256)),
    ],
)
def test_a_batch_system_that_enforces_nothing_is_taken_at_its_word(machine, variables, granted):
    assert machine(**variables) == granted


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({}, None),
        ({"SLURM_CPUS_ON_NODE": 4}, 0),
        ({"SLURM_CPUS_ON_NODE": 4, "CUDA_VISIBLE_DEVICES": "2,3"}, 2),
        ({"CUDA_VISIBLE_DEVICES": ""}, 0),
    ],
)
def test_a_job_uses_only_the_gpus_that_it_was_granted(machine, variables, gpus):
    machine(**variables)
    assert allowance.named_gpus() == gpus
