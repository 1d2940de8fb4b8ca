"""The cores and memory that this process may use on its machine, container or batch job.

Ray sees only a container's own limits. A batch system sets its limits further down the tree of
control groups, or enforces none and only names them in environment variables.
"""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

#: The variables that give a job's cores on this node, under SLURM, PBS Pro, Torque, Grid Engine and
#: LSF.
_CORES = ("SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC")
_SUBMIT_COMMANDS = ("sbatch", "qsub", "bsub")
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    granted: list[float] = [os.cpu_count() or 1, *filter(None, map(_variable, _CORES))]
    if hasattr(os, "sched_getaffinity"):
        granted.append(len(os.sched_getaffinity(0)))
    for group in _groups("cpu"):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if quota and quota[0] > 0:
            granted.append(quota[0] / quota[1])
    return max(math.floor(min(granted)), 1)


def memory() -> int:
    """Return the memory that this process may use, in bytes."""
    by_core = _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE")
    by_gpu = _variable("SLURM_MEM_PER_GPU") * _variable("SLURM_GPUS_ON_NODE")
    by_slurm = by_gpu or _variable("SLURM_MEM_PER_NODE") or by_core
    granted = [psutil.virtual_memory().total, 2**20 * by_slurm]
    for group in _groups("memory"):
        granted += _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes")
    return int(min(filter(None, granted)))


def named_gpus() -> int | None:
    """Count the GPUs that the environment grants, or return None if it sets no limit."""
    if (names := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return 0 if _variable("SLURM_CPUS_ON_NODE") else None  # SLURM names all that it grants.
    return sum(name not in ("", "-1", "NoDevFiles") for name in names.split(","))


def is_login_node() -> bool:
    """Return True if batch jobs can be submitted here, and this process is not in one."""
    return any(map(shutil.which, _SUBMIT_COMMANDS)) and not any(map(_variable, _CORES))


def _variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's control group and its ancestors (cgroup v1 and v2)."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_GROUPS / controllers / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Return the numbers in a control group's files, or [] if they are missing or set no limit."""
    with suppress(OSError, ValueError):
        return [int(word) for name in names for word in (group / name).read_text().split()]
    return []
