"""The forms of `--address`."""

import re

from trainables.errors import InputError

_OF_A_NODE = re.compile(r"auto|([\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>\d{1,5})")
_URL = re.compile(r"https?://[\w.:\[\]-]+(/\S*)?")
_REMOTE = "the cluster's YAML file, or its dashboard's URL, as in http://127.0.0.1:8265"


def is_cluster_file(address: str) -> bool:
    return address.endswith((".yaml", ".yml"))


def _is_remote(address: str) -> bool:
    return is_cluster_file(address) or bool(_URL.fullmatch(address))


def takes_jobs(address: str) -> bool:
    """Say whether a search is submitted there as a job, or this process joins the cluster."""
    if _is_remote(address):
        return True
    if (found := _OF_A_NODE.fullmatch(address)) and int(found["port"] or 0) < 2**16:
        return False
    raise InputError(
        f'--address "{address}": give {_REMOTE}. On a node of the cluster, auto or the head\'s '
        "HOST:PORT also works."
    )


def require_jobs(address: str) -> None:
    if not _is_remote(address):
        raise InputError(f'--address "{address}": give {_REMOTE}.')
