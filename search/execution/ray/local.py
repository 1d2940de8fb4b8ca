"""The guarded start-up of a local Ray: on loopback, calling no outside address, leaving nothing."""

import logging
import os
import secrets
import site
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TextIO

from search.execution import allowance
from search.execution.nodes import Capacity, Node, Request
from search.execution.ray.lean import lean_start

_GUARD = {
    # Despite its name this holds on Linux too. Ray reads it once, on import.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",  # A head with a dashboard would report that they are off.
    # Ray's usual share, but of what a batch system grants and not of the machine.
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(int(0.3 * allowance.memory())),
}
#: Where Python looks for the home folder: the second is for Windows.
HOMES = ("HOME", "USERPROFILE")
# Keeps other users of this machine out. One for the process, as Ray remembers the first it sees.
_TOKEN = secrets.token_hex(32)
# Ray puts sockets some 70 characters below its folder, and their paths may have about 100.
_LONGEST_TEMPORARY_FOLDER = 16
#: Modules that are slow to import, which this process does while it waits for Ray's.
_NEEDED_LATER = ("ray.tune", "search.reporting.page", "optuna.importance")


@dataclass(frozen=True)
class RunningRay:
    """A Ray that has started, as a `slots.Site`.

    A local Ray's processes do not see the user's `home`. A shared one has `workers` (perhaps none):
    the most that its autoscaler runs.
    """

    scratch: Path
    home: str | None
    workers: Counter[Node] | None = None

    def capacity(self) -> Capacity:
        return live_capacity(self.workers)

    def waiting(self) -> Counter[Request]:
        import ray

        groups = ray.util.placement_group_table().values()
        bundles = (group["bundles"][0] for group in groups if group["state"] == "PENDING")
        return Counter(Request(each.get("CPU", 0), each.get("GPU", 0)) for each in bundles)


def live_capacity(workers: Counter[Node] | None) -> Capacity:
    import ray
    from ray._private.state import available_resources_per_node

    present = {
        node["NodeID"]: Node.of(node["Resources"], node["Labels"])
        for node in ray.nodes()
        if node["Alive"]
    }
    available = available_resources_per_node()
    free = {name: Node.of(available.get(name, {}), {}) for name in present}
    launchable = {node: count for node, count in (workers or {}).items() if node.cpus}
    unknown = (workers or Counter())[Node(0)]
    absent = max(unknown - (len(present) - 1), 0)
    return Capacity(present, free, launchable, absent, shared=workers is not None)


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


def count_gpus() -> int:
    """Count the GPUs that a local Ray may use, without starting one."""
    import_guarded()
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Nvidia

    present, named = Nvidia.get_current_node_num_accelerators(), allowance.named_gpus()
    return present if named is None else min(present, named)


class LocalRay:
    """A Ray of the search's own. `threads` is for each worker's libraries."""

    shared = False

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads

    @cached_property
    def _node(self) -> Node:
        return Node(allowance.cores(), count_gpus())

    def capacity(self) -> Capacity:
        return Capacity({"": self._node}, {"": self._node}, {})

    @contextmanager
    def running(self, log: Path) -> Iterator[RunningRay]:
        """Start Ray, and end its processes afterwards."""
        with guarded() as (scratch, inherited), ray_log(log):
            import ray

            try:
                with (
                    environment(inherited | {"OMP_NUM_THREADS": str(self._threads)}),
                    lean_start(meanwhile=lambda: [*map(import_module, _NEEDED_LATER)]),
                ):
                    ray.init(
                        address="local",
                        num_cpus=int(self._node.cpus),
                        num_gpus=int(self._node.gpus),
                        include_dashboard=False,
                        log_to_driver=False,
                        logging_level=logging.WARNING,
                        # Ray opens it to all users; its parent stays shut.
                        _temp_dir=f"{scratch}/r",
                    )
                yield RunningRay(scratch, str(Path.home()))
            finally:
                ray.shutdown()


@contextmanager
def guarded() -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a folder for a local Ray, and the variables with which to start its processes."""
    import_guarded()
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}
    with _scratch_folder() as scratch, environment(_GUARD | token):
        # Without this file in its home folder, Ray asks cloud metadata addresses where it runs.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}\n")
        # The first keeps the packages from `pip install --user`.
        yield Path(scratch), {"PYTHONUSERBASE": site.getuserbase()} | dict.fromkeys(HOMES, scratch)


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_FOLDER or not Path("/tmp").is_dir()
    return tempfile.TemporaryDirectory(
        prefix="tt-", dir=None if short else "/tmp", ignore_cleanup_errors=True
    )


@contextmanager
def ray_log(path: Path) -> Iterator[None]:
    path.parent.mkdir(exist_ok=True)
    with path.open("a", 1, "utf-8") as file, messages_to(file):
        yield


@contextmanager
def messages_to(file: TextIO) -> Iterator[None]:
    """Divert all that Ray logs or prints in this process."""
    logger = logging.getLogger("ray")
    handlers = logger.handlers
    with redirect_stdout(file), redirect_stderr(file):
        logger.handlers = [logging.StreamHandler(file)]
        try:
            yield
        finally:
            logger.handlers = handlers
