"""The machines that a search has or can launch, and the resources that its trials request."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from search.config.document import source_name
from search.config.spec import Resources
from trainables.contract import Family
from trainables.errors import InputError, counted, listing

#: A node on which this Ray label is "true" takes no trial that could run without a GPU.
GPU_TRIALS_ONLY = "tripletune/gpu-trials-only"
#: The label by which a cluster file gives the price of a kind of node.
PRICE = "tripletune/dollars-an-hour"


@dataclass(frozen=True)
class Request:
    """The CPUs and the share of a GPU that one worker process holds."""

    cpus: float
    gpus: float = 0

    def __str__(self) -> str:
        return _amounts(self.cpus, self.gpus)


@dataclass(frozen=True, order=True)
class Node:
    cpus: float
    gpus: float = 0
    gpu_trials_only: bool = False

    @classmethod
    def of(cls, resources: Mapping[str, float], labels: Mapping[str, str]) -> "Node":
        """Build a node from the resources and labels that Ray and its cluster files use."""
        only = labels.get(GPU_TRIALS_ONLY) == "true"
        return cls(resources.get("CPU", 0), resources.get("GPU", 0), only)

    def slots(self, request: Request) -> int:
        by_cpus = _times(request.cpus, self.cpus)
        if not request.gpus:
            return 0 if self.gpu_trials_only else by_cpus
        return min(by_cpus, int(self.gpus) * _times(request.gpus, 1))  # No share spans two GPUs.

    def __str__(self) -> str:
        amounts = _amounts(self.cpus, self.gpus)
        return f"{amounts} for GPU trials only" if self.gpu_trials_only else amounts


@dataclass(frozen=True)
class Capacity:
    """Ray's nodes by id, with their total resources (`present`) and unused resources (`free`).

    `launchable` has the maximum number of nodes of each kind that the autoscaler runs, including
    those present. `absent` counts machines of the cluster file that have not joined, and whose size
    is unknown. Only a `shared` cluster gains nodes or serves other searches. `broken` counts the
    failed GPUs by node id.
    """

    present: Mapping[str, Node]
    free: Mapping[str, Node]
    launchable: Mapping[Node, int]
    absent: int = 0
    shared: bool = False
    broken: Mapping[str, int] = field(default_factory=dict)

    def slots(self, request: Request) -> int:
        return sum(self.slots_on(name, request) for name in self.present)

    def slots_on(self, name: str, request: Request) -> int:
        node, lost = self.present[name], self.broken.get(name, 0)
        if not (lost and request.gpus):
            return node.slots(request)
        # Idle slots occupy a broken GPU so that Ray cannot hand it out again, and they hold cores.
        cpus = node.cpus - lost * _times(request.gpus, 1) * request.cpus
        return replace(node, cpus=max(cpus, 0), gpus=node.gpus - lost).slots(request)

    def most_slots(self, request: Request) -> int:
        # Once a node has n failed GPUs, no more nodes with n GPUs or fewer are launched.
        worst = max(self.broken.values(), default=0)
        kinds = (node for node in self.launchable if not 0 < node.gpus <= worst)
        launched = sum(node.slots(request) * self.launchable[node] for node in kinds)
        return max(self.slots(request), launched)

    def __str__(self) -> str:
        if not self.shared and len(self.present) == 1:
            return listing(self.present.values())
        text = _kinds(Counter(self.present.values()))
        if self.launchable:
            text += f"; its workers scale to {_kinds(self.launchable)}"
        return text + (f"; {counted(self.absent, 'node')} yet to join" if self.absent else "")


def worker_nodes(config: Mapping[str, Any]) -> Counter[Node]:
    """Return the maximum number of worker nodes of each kind in an autoscaler's configuration.

    Local machines are all of the kind `Node(0)`, because the file does not give their resources.
    """
    nodes: Counter[Node] = Counter()
    for kind, count in _most_workers(config):
        nodes[Node.of(kind.get("resources") or {}, kind.get("labels") or {})] += count
    return +nodes


def highest_price(config: Mapping[str, Any]) -> float | None:
    """Return a cluster's maximum cost in dollars an hour, if its file prices every node."""
    head = config.get("available_node_types", {}).get(config.get("head_node_type"), {})
    kinds = [(head, 1), *_most_workers(config)]
    try:
        return sum(float(kind["labels"][PRICE]) * count for kind, count in kinds if count)
    except (KeyError, ValueError):
        return None


def _most_workers(config: Mapping[str, Any]) -> Iterator[tuple[Mapping[str, Any], int]]:
    most = config.get("max_workers", 0)
    for name, kind in config.get("available_node_types", {}).items():
        default = 0 if name == config.get("head_node_type") else most
        yield kind, min(kind.get("max_workers", default), most)


def requests(
    families: Collection[Family], resources: Resources, capacity: Capacity
) -> dict[str, Request]:
    """Return the resources that each family's trials request.

    A family that gains nothing from a GPU gets a share of one only if `resources.gpus` sets the
    share and no other family wants a GPU. If no GPU works, no family gets one.
    """
    takers = [family for family in families if family.scheduling.wants_gpu]
    if resources.gpus == "auto":
        share = 1.0 if capacity.most_slots(Request(resources.cpus, 1)) else 0.0
    else:
        share, takers = resources.gpus, takers or list(families)
    if capacity.broken and not capacity.most_slots(Request(resources.cpus, share)):
        share = 0
    return {
        family.name: Request(resources.cpus, share if family in takers else 0)
        for family in families
    }


def lent_gpus(families: Collection[Family], resources: Resources, answers: int) -> list[str]:
    """Return the families that may borrow an idle GPU in addition to their CPUs.

    A search with a limit on slots is meant to be small or repeatable, so it borrows no GPU.
    """
    is_wanted = any(family.scheduling.wants_gpu for family in families)
    if resources.gpus != "auto" or resources.slots or is_wanted:
        return []
    return [family.name for family in families if answers >= family.scheduling.gpu_from_answers]


def require(asked: Iterable[Request], capacity: Capacity, source: Path) -> None:
    """Refuse requests that no node can meet, because Ray would wait for them forever."""
    nodes = [*capacity.present.values(), *capacity.launchable]
    faults = []
    for request in dict.fromkeys(asked):
        if capacity.most_slots(request):
            continue
        lacks_gpu = request.gpus and not any(node.gpus for node in nodes)
        key, amount = ("gpus", request.gpus) if lacks_gpu else ("cpus", request.cpus)
        owner = "The cluster" if capacity.shared or len(nodes) > 1 else "This machine"
        faults.append(
            f"{source_name(source)}: resources.{key} asks for {amount:g} per trial, and no node "
            f"can give a trial {request}. {owner} has {capacity}. "
            f"{'Set it to auto' if lacks_gpu else 'Lower it'}"
            f"{', or wait for them to join' if capacity.absent else ''}."
        )
    if faults:
        raise InputError(*faults)


def _times(part: float, whole: float) -> int:
    return math.floor(whole / part + 1e-9)


def _amounts(cpus: float, gpus: float) -> str:
    def amount(number: float, unit: str) -> str:
        return f"{number:g} {unit}" if 0 < number <= 1 else f"{number:g} {unit}s"

    return f"{amount(cpus, 'CPU')} and {amount(gpus, 'GPU')}" if gpus else amount(cpus, "CPU")


def _kinds(nodes: Mapping[Node, int]) -> str:
    return listing(f"{counted(nodes[node], 'node')} of {node}" for node in sorted(nodes))
