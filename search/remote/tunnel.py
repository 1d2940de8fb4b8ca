"""An SSH tunnel to a cluster's dashboard, which listens only on the head's loopback address."""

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
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_CLUSTER_NAME, TAG_RAY_NODE_KIND

from search.engine.ray.local import environment, messages_to
from search.errors import RunError, last_line
from trainables.errors import InputError

_LOOPBACK, _DASHBOARD_PORT = "127.0.0.1", 8265
_SSH_OPTIONS = {
    # As under `ray up`: a new head may have an earlier one's address, with another host key.
    "StrictHostKeyChecking": "no",
    "UserKnownHostsFile": os.devnull,
    "IdentitiesOnly": "yes",
    "BatchMode": "yes",
    "ExitOnForwardFailure": "yes",
    "ConnectTimeout": "30",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "3",
}


@contextmanager
def tunnel(cluster_file: str) -> Iterator[str]:
    """Forward a port to the dashboard through SSH, and yield this end's URL."""
    host, auth = find_head(cluster_file)
    with socket.create_server((_LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    command = ["ssh", *(f"-o{name}={value}" for name, value in _SSH_OPTIONS.items())]
    if key := auth.get("ssh_private_key"):
        command += ["-i", key]
    if proxy := auth.get("ssh_proxy_command"):
        command.append(f"-oProxyCommand={proxy}")
    command += ["-L", f"{_LOOPBACK}:{port}:{_LOOPBACK}:{_DASHBOARD_PORT}", "-l", auth["ssh_user"]]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as said,
        # `cat` ends when its input closes, so the tunnel ends however this process ends.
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
    """Return the head's address, and the file's `auth` block with the key that the head accepts.

    This changes nothing. Ray's own lookup would create a new key pair on a laptop that lacks the
    key.
    """
    if not os.path.isfile(cluster_file):
        raise InputError(
            f"--address {cluster_file}: no such file. Give the file that you passed to `ray up`."
        )
    try:
        config = yaml.safe_load(Path(cluster_file).read_bytes())
        provider, auth = config["provider"], config["auth"]
        auth["ssh_user"] = str(auth["ssh_user"])
        if provider["type"] == "local":  # Ray's own record of it does not outlast a reboot.
            return str(provider.get("external_head_ip") or provider["head_ip"]), auth
    except (yaml.YAMLError, KeyError, TypeError):
        raise InputError(
            f"--address {cluster_file}: not a cluster file with a provider and an auth.ssh_user. "
            "Give the file that you passed to `ray up`."
        ) from None
    try:
        heads = _aws_heads(config) if provider["type"] == "aws" else None
        with messages_to(io.StringIO()):
            address = "" if heads == [] else sdk.get_head_node_ip(cluster_file)
    except Exception as error:  # Each cloud's library has errors of its own.
        raise _unreachable(cluster_file, error) from None
    if heads == []:
        raise RunError(
            f"{cluster_file}: this account and region have no head of that cluster. "
            f"`ray up {cluster_file}` starts one, which is paid for until `ray down`."
        )
    if "ssh_private_key" not in auth:
        if heads is None:
            raise InputError(
                f"--address {cluster_file}: has no auth.ssh_private_key. In a copy of the file, "
                "set that to the key in ~/.ssh that `ray up` made, and give the copy here."
            )
        key = f"~/.ssh/{heads[0].key_name}.pem"
        auth["ssh_private_key"] = os.path.expanduser(key)
        if not os.path.isfile(auth["ssh_private_key"]):
            raise InputError(
                f"--address {cluster_file}: its head is up, but this machine lacks its key. Copy "
                f"{key} and ~/.ray/auth_token from where `ray up` ran. Do not run `ray up` here "
                "without that key: it would delete the head, with every run that was not fetched."
            )
    return address, auth


def _aws_heads(config: dict[str, Any]) -> list[Any]:
    """Return the EC2 instances that Ray has tagged as the cluster's head."""
    import boto3  # type: ignore[import-untyped]

    provider = config["provider"]
    ec2 = boto3.resource("ec2", provider["region"], **provider.get("aws_credentials", {}))
    filters = [
        {"Name": "instance-state-name", "Values": ["pending", "running"]},
        {"Name": f"tag:{TAG_RAY_CLUSTER_NAME}", "Values": [config["cluster_name"]]},
        {"Name": f"tag:{TAG_RAY_NODE_KIND}", "Values": [NODE_KIND_HEAD]},
    ]
    return list(ec2.instances.filter(Filters=filters))


def _accepts(port: int) -> bool:
    with suppress(OSError), socket.create_connection((_LOOPBACK, port), 1):
        return True
    return False


def _unreachable(cluster_file: str, reason: object) -> RunError:
    return RunError(
        f"{cluster_file}: its head cannot be reached ({last_line(reason)}). Run `ray up "
        f"{cluster_file}` only if the cluster is down. On one that is up, it ends all running "
        "jobs. In a cloud it also deletes the head, with every run that was not fetched, if the "
        "SSH key or the head's node_config is not the one that the head was started with."
    )
