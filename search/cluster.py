"""The guarded start-up of a local Ray: on loopback, calling no outside address, leaving nothing."""

import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

_GUARD = {
    # Despite its name this holds on Linux too. Ray reads it once, on import.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Keeps other users of this machine out. One for the process, as Ray remembers the first it sees.
_TOKEN = secrets.token_hex(32)
# Ray puts sockets some 70 characters below its folder, and their paths may have about 100.
_LONGEST_TEMPORARY_FOLDER = 16


@dataclass(frozen=True)
class Cluster:
    """A running Ray. `home` is the user's home folder, which Ray's own processes do not see."""

    scratch: Path
    home: str
    cpus: float
    gpus: float


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def import_guarded() -> None:
    """Import Ray so that it binds to loopback. Call this before anything else imports it."""
    with environment(_GUARD):
        from ray._private import ray_constants
    if ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(
            "Ray was imported before tripletune could confine it to loopback. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing Ray."
        )


def capacity() -> tuple[float, float]:
    """The CPUs and GPUs that a local Ray would find, without starting one."""
    import_guarded()
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Nvidia
    from ray._private.utils import get_num_cpus

    gpus, visible = (
        Nvidia.get_current_node_num_accelerators(),
        Nvidia.get_current_process_visible_accelerator_ids(),
    )
    cpus = get_num_cpus(override_docker_cpu_warning=True)
    if hasattr(os, "sched_getaffinity"):  # Ray overlooks what taskset or a batch system grants.
        cpus = min(cpus, len(os.sched_getaffinity(0)))
    return max(cpus, 1), gpus if visible is None else min(gpus, len(visible))


@contextmanager
def local_cluster(log: Path, threads: int = 1) -> Iterator[Cluster]:
    """Start Ray, and end its processes afterwards. `threads` is for each worker's libraries."""
    cpus, gpus = capacity()
    import ray

    with (
        _scratch_folder() as scratch,
        _messages_to(log),
        environment(_GUARD | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}),
    ):
        # Without this file in its home folder, Ray asks cloud metadata addresses where it runs.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}\n")
        inherited = {
            "HOME": scratch,
            "PYTHONUSERBASE": site.getuserbase(),  # Packages from `pip install --user`.
            "OMP_NUM_THREADS": str(threads),
        }
        try:
            with environment(inherited):
                ray.init(
                    address="local",
                    num_cpus=int(cpus),
                    num_gpus=int(gpus),
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.WARNING,
                    _temp_dir=f"{scratch}/r",  # Ray opens it to all users; its parent stays shut.
                )
            yield Cluster(Path(scratch), str(Path.home()), cpus, gpus)
        finally:
            ray.shutdown()


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_FOLDER or not Path("/tmp").is_dir()
    return tempfile.TemporaryDirectory(
        prefix="tt-", dir=None if short else "/tmp", ignore_cleanup_errors=True
    )


@contextmanager
def _messages_to(log: Path) -> Iterator[None]:
    """Divert all that Ray logs or prints in this process to a file."""
    logger = logging.getLogger("ray")
    handlers = logger.handlers
    with log.open("a", 1, "utf-8") as file, redirect_stdout(file), redirect_stderr(file):
        logger.handlers = [logging.StreamHandler(file)]
        try:
            yield
        finally:
            logger.handlers = handlers
