"""Every use of Ray's private API, each with the reason why the public API is not enough.

These uses tie tripletune to one minor release of Ray, and tests/search/engine/ray/test_private.py
tests each. Ray is imported inside the functions, because `LOOPBACK_ONLY` must be set before its
first import.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
import yaml

if TYPE_CHECKING:
    from ray.job_submission import JobSubmissionClient

#: No option of `ray.init` keeps Ray's servers on 127.0.0.1. This variable does, on Linux too.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def is_loopback_only() -> bool:
    """Return True if Ray was imported under `LOOPBACK_ONLY`. It reads the variable only once."""
    from ray._private import ray_constants

    return not ray_constants.ENABLE_RAY_CLUSTER


def prevent_metadata_queries(home: Path) -> None:
    """Prepare the home folder of Ray's processes so that they query no cloud metadata address.

    Ray does so even with usage statistics turned off, unless it finds this file.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")


def count_gpus() -> int:
    """Count this machine's GPUs as Ray does. Its public API can tell only once it has started."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager

    return NvidiaGPUAcceleratorManager.get_current_node_num_accelerators()


def free_resources() -> dict[str, dict[str, float]]:
    """Return what is free on each node. The public API gives only the sum over all nodes."""
    from ray._private.state import available_resources_per_node

    return dict(available_resources_per_node())


def autoscaler_config(gcs_address: str) -> dict[str, Any]:
    """Return the cluster file of the autoscaler on this machine, or {} if there is none.

    Ray does not publish which nodes it can launch, and the file is named only on the autoscaler's
    command line.
    """
    port = gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        options = dict(word.partition("=")[::2] for word in process.info["cmdline"] or ())
        is_ours = options.get("--gcs-address", "").endswith(f":{port}")
        if is_ours and (path := options.get("--autoscaling-config")):
            with suppress(OSError):  # It may be another user's.
                return dict(yaml.safe_load(Path(path).expanduser().read_bytes()))
    return {}


@contextmanager
def tune_survives_lost_tasks() -> Iterator[None]:
    """Within the context, make Tune treat any lost task as the death of its actor.

    Otherwise Tune ends the whole run if Ray kills an actor for using too much memory, or if a node
    dies while it holds a result.
    """
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.exceptions import RayActorError, RayTaskError

    manager: Any = RayActorManager
    original = manager._actor_task_failed

    def task_failed(self: Any, tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
        original(self, tracked_actor_task, exception)

    manager._actor_task_failed = task_failed
    try:
        yield
    finally:
        manager._actor_task_failed = original


def jobs_client(url: str, seconds: float, upload_seconds: float) -> "JobSubmissionClient":
    """Return a Jobs client with time limits. Ray's own would wait for a vanished head for ever."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
            timeout = upload_seconds if method == "PUT" else seconds
            return super()._do_request(method, endpoint, timeout=timeout, **options)

    return Client(url)


def stream_log_file(client: "JobSubmissionClient", query: Mapping[str, Any]) -> Any:
    """Return the `requests.Response` that streams a file in the head's log folder.

    The Jobs API has no download, and Ray's public `get_log` decodes the file as text.
    """
    return client._do_request("GET", "/api/v0/logs/file", params=query, stream=True)
