"""Joining a Ray cluster that is already running, from one of its nodes."""

import io
import logging
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from search.config.spec import Resources
from search.engine.nodes import Capacity, highest_price, worker_nodes
from search.engine.ray import private
from search.engine.ray.local import (
    RunningRay,
    beside_our_packages,
    environment,
    live_capacity,
    messages_to,
    ray_log,
    shut_down,
)
from trainables.errors import InputError

_CONNECT_SECONDS = 10


class AttachedRay:
    """A live cluster that `attach` has joined. It costs at most `price` dollars an hour."""

    def __init__(self, autoscaling: Mapping[str, Any]) -> None:
        self._workers, self.price = worker_nodes(autoscaling), highest_price(autoscaling)

    def capacity(self) -> Capacity:
        return live_capacity(self._workers)

    @contextmanager
    def running(self, log: Path, resources: Resources) -> Iterator[RunningRay]:
        with tempfile.TemporaryDirectory(prefix="tt-") as scratch, ray_log(log):
            yield RunningRay(Path(scratch), None, self._workers)


@contextmanager
def attach(address: str, threads: int) -> Iterator[AttachedRay]:
    """Join the cluster at `auto` or HOST:PORT. With such an address, Ray never starts a cluster."""
    if address != "auto":
        _require_listener(address)
    import ray

    try:
        with (
            messages_to(io.StringIO()),
            environment({"RAY_USAGE_STATS_ENABLED": "0"}),
            beside_our_packages(),
        ):
            _connect(address, threads)
        yield AttachedRay(private.autoscaler_config(ray.get_runtime_context().gcs_address))
    finally:
        with messages_to(io.StringIO()):  # It prints the repeated messages that it held back.
            shut_down()


def _require_listener(address: str) -> None:
    """Refuse an address at which no Ray answers. Ray itself would try for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS) as peer:
            peer.sendall(b"GET / HTTP/1.0\r\n\r\n")
            answer = peer.recv(5)
    except OSError as error:
        raise InputError(
            f"--address {address}: no Ray answers there ({error.strerror or error}). Give the "
            "head's address as `ray start --head` printed it, or the cluster's YAML file."
        ) from None
    if answer == b"HTTP/":
        raise InputError(f"--address {address}: is a web server. For a dashboard, add http://.")


def _connect(address: str, threads: int) -> None:
    import ray

    try:
        ray.init(
            address=address,
            log_to_driver=False,
            logging_level=logging.WARNING,
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(threads)}},
        )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"--address {address}: cannot join the cluster ({reason}). This form of address works "
            "on one of its nodes, with its token. From elsewhere, give the cluster's YAML file."
        ) from None
