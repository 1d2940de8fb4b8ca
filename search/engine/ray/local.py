"""Starting a private Ray safely: with an authentication token and no outside connections."""

import logging
import math
import os
import secrets
import site
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    chdir,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from search.config.spec import Resources
from search.engine import allowance
from search.engine.nodes import Capacity, Node, Request
from search.engine.ray import private
from trainables.garbage import collection_paused

#: Where Python looks for the home folder: the second is for Windows.
HOME_VARIABLES = ("HOME", "USERPROFILE")
# Keeps other users of this machine out. There is one token for the whole process, because Ray
# remembers the first that it sees.
_TOKEN = secrets.token_hex(32)
# Ray puts sockets some 70 characters below its folder, and their paths may have about 100.
_LONGEST_TEMPORARY_FOLDER = 16


@dataclass(frozen=True)
class RunningRay:
    """A running Ray, as a `slots.Site`. `scratch` is a temporary folder.

    `home` is the user's home folder, if Ray's processes were started with another. Only a shared
    cluster has `workers`, which may be empty: the autoscaler's maximum number of nodes of each
    kind.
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
        return Counter(Request(bundle.get("CPU", 0), bundle.get("GPU", 0)) for bundle in bundles)


def live_capacity(workers: Counter[Node] | None) -> Capacity:
    import ray

    present = {
        node["NodeID"]: Node.of(node["Resources"], node["Labels"])
        for node in ray.nodes()
        if node["Alive"]
    }
    available = private.free_resources()
    free = {name: Node.of(available.get(name, {}), {}) for name in present}
    launchable = {node: count for node, count in (workers or {}).items() if node.cpus}
    unknown = (workers or Counter())[Node(0)]
    absent = max(unknown - (len(present) - 1), 0)
    return Capacity(present, free, launchable, absent, shared=workers is not None)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the duration of the context."""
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


def beside_our_packages() -> AbstractContextManager[None]:
    """Temporarily change to the folder that holds our packages. Call `ray.init` in this context.

    Ray puts that call's working folder first on its workers' path, where a user's own search.py or
    trainables.py would be imported instead of ours.
    """
    return chdir(Path(__file__).absolute().parents[3])


def ray_variables() -> dict[str, str]:
    """Return the environment variables for a Ray of our own. Ray reads some of them on import."""
    return {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "off",  # Ray would still report that statistics are off.
        # Ray's usual share for its object store, but of the job's memory instead of the machine's.
        "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(int(0.3 * allowance.memory())),
        "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",  # Avoids a 30 s wait after SIGTERM.
        # Tune's actors have variables of their own, and cannot use a process started in advance.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }


def shut_down() -> None:
    """Disconnect from Ray, and end it if we started it. Other threads may still be fitting.

    Garbage collection is paused, because Ray kills the process if another thread finalises an
    actor's handle during the shutdown.
    """
    import ray

    with collection_paused():
        ray.shutdown()


def import_guarded() -> None:
    """Import Ray so that it binds to loopback. Call this before anything else imports it."""
    with environment(private.LOOPBACK_ONLY | ray_variables()):
        is_guarded = private.is_loopback_only()
    if not is_guarded:
        raise RuntimeError(
            "Ray was imported before tripletune could confine it to loopback. "
            "Set RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing Ray."
        )


class LocalRay:
    """A Ray that the search starts itself. `threads` limits each worker's numerical libraries."""

    nodes = 1

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads

    def capacity(self) -> Capacity:
        nodes = dict.fromkeys(map(str, range(self.nodes)), self._node())
        return Capacity(nodes, nodes, {})

    @contextmanager
    def running(self, log: Path, resources: Resources) -> Iterator[RunningRay]:
        """Start Ray, and end its processes afterwards."""
        with guarded(on_loopback=self.nodes == 1) as (scratch, inherited), ray_log(log):
            import ray

            node, home = self._node(), str(Path.home())
            try:
                with (
                    environment(inherited | {"OMP_NUM_THREADS": str(self._threads)}),
                    beside_our_packages(),
                ):
                    ray.init(
                        address="local",
                        num_cpus=min(int(node.cpus), self._most_cores(resources)),
                        num_gpus=int(node.gpus),
                        include_dashboard=False,
                        log_to_driver=False,
                        logging_level=logging.WARNING,
                    )
                yield RunningRay(scratch, home)
            finally:
                shut_down()

    def _node(self) -> Node:
        """Count the cores and GPUs that Ray may use here, without starting it."""
        import_guarded()
        present, named = private.count_gpus(), allowance.named_gpus()
        return Node(allowance.cores(), present if named is None else min(present, named))

    def _most_cores(self, resources: Resources) -> int:
        """Return each node's share of `resources.slots` in cores, so that memory limits hold."""
        if self.nodes == 1 or not resources.slots:
            return sys.maxsize
        return math.ceil(math.ceil(resources.slots / self.nodes) * resources.cpus)


@contextmanager
def guarded(on_loopback: bool = True) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a folder for a Ray of our own, and the variables with which to start its processes."""
    if on_loopback:
        import_guarded()
    variables = ray_variables() | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}
    if on_loopback:
        variables |= private.LOOPBACK_ONLY
    # Ray makes its own subfolder accessible to all users, but this parent folder stays private.
    with scratch_folder() as scratch, environment(variables | {"RAY_TMPDIR": scratch}):
        private.prevent_metadata_queries(Path(scratch))
        user_packages = {"PYTHONUSERBASE": site.getuserbase()}  # From `pip install --user`.
        yield Path(scratch), user_packages | dict.fromkeys(HOME_VARIABLES, scratch)


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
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
    """Redirect everything that Ray logs or prints in this process."""
    logger = logging.getLogger("ray")
    handlers = logger.handlers
    with redirect_stdout(file), redirect_stderr(file):
        logger.handlers = [logging.StreamHandler(file)]
        try:
            yield
        finally:
            logger.handlers = handlers
