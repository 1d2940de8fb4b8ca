"""The way to a cluster's dashboard, which listens on its head's loopback only."""

import io
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from ray.autoscaler import sdk
from ray.autoscaler._private.command_runner import SSHOptions

from search.errors import RunError, last_line
from search.execution.ray.local import environment, messages_to
from trainables.errors import InputError

_LOOPBACK, _DASHBOARD_PORT = "127.0.0.1", 8265
_OPEN_SECONDS = 30


@contextmanager
def tunnel(cluster_file: str) -> Iterator[str]:
    """Forward a port through SSH, with the options of `ray up`, and give this end's URL."""
    host, auth = find_head(cluster_file)
    with socket.create_server((_LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    options = SSHOptions(auth.get("ssh_private_key"), ProxyCommand=auth.get("ssh_proxy_command"))
    command = ["ssh", *options.to_ssh_options_list(timeout=_OPEN_SECONDS), "-o", "BatchMode=yes"]
    command += ["-L", f"{_LOOPBACK}:{port}:{_LOOPBACK}:{_DASHBOARD_PORT}", "-l", auth["ssh_user"]]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as said,
        # `cat` ends with its input, and so the tunnel with this process, however that ends.
        subprocess.Popen(
            [*command, "--", host, "cat"], stdin=subprocess.PIPE, stdout=said, stderr=said
        ) as ssh,
    ):
        try:
            while not _accepts(port):
                if ssh.poll() is not None:
                    said.seek(0)
                    raise _unreachable(cluster_file, said.read())
                time.sleep(0.1)
            with environment({"no_proxy": _LOOPBACK}):
                yield f"http://{_LOOPBACK}:{port}"
        finally:
            ssh.terminate()


def find_head(cluster_file: str) -> tuple[str, dict[str, Any]]:
    """Return the head's address, and the file's `auth` block with the key that Ray uses."""
    if not os.path.isfile(cluster_file):
        raise InputError(f"--address {cluster_file}: no such file. Give the one that `ray up` got.")
    try:
        config = yaml.safe_load(Path(cluster_file).read_bytes())
        provider, auth = config["provider"], config["auth"]
        auth["ssh_user"] = str(auth["ssh_user"])
        if provider["type"] == "local":  # Ray's own record of it does not outlast a reboot.
            return str(provider.get("external_head_ip") or provider["head_ip"]), auth
    except (yaml.YAMLError, KeyError, TypeError):
        raise InputError(
            f"--address {cluster_file}: not a cluster file with a provider and an auth.ssh_user. "
            "Give the one that `ray up` got."
        ) from None
    try:
        with messages_to(io.StringIO()):
            return sdk.get_head_node_ip(cluster_file), sdk.bootstrap_config(config)["auth"]
    except Exception as error:  # Each cloud's library has errors of its own.
        raise _unreachable(cluster_file, error) from None


def _accepts(port: int) -> bool:
    with suppress(OSError), socket.create_connection((_LOOPBACK, port), 1):
        return True
    return False


def _unreachable(cluster_file: str, reason: object) -> RunError:
    return RunError(
        f"{cluster_file}: its head cannot be reached ({last_line(reason)}). If the cluster is "
        f"down, `ray up {cluster_file}` starts it. On one that is up, that ends all running jobs."
    )
