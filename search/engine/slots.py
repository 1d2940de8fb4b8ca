"""Which worker processes a search requests from Ray, and which pack each runs next.

A slot is a Tune trial that holds the resources of a `Request` and runs one pack after another. A
slot that waits for a node has no search trial assigned to it. The autoscaler therefore sees the
demand, the sampler does not run ahead of its results, and a node that never starts delays nothing.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from search.config.spec import Resources
from search.engine.gpus import BrokenGpus, Location
from search.engine.nodes import Capacity, Node, Request, requests
from search.engine.packs import PACK_SECONDS, UNREPORTED, Delivery, Pack, Work
from search.errors import RunError
from trainables.contract import Family, Folds
from trainables.errors import counted

#: Tune's own limit; each waiting slot costs its event loop a little.
MOST_WAITING = 200
#: A search requests this many extra slots on a shared cluster, to use any nodes that join.
SPARE = 8
#: If another search is waiting, a slot that has run this long is released after its current pack.
TURN_SECONDS = 60.0
#: The search then requests no such slot for this long, so that the other search gets the resources.
_HOLD_BACK_SECONDS = 2.0
#: How often the cluster's nodes are looked up, and the wanted slots worked out again.
_REVIEW_SECONDS = 1.0
#: Each delivery costs the driver some milliseconds, so all slots together make about this many a
#: second. Between two deliveries, trials run ahead of the pruner.
_DELIVERIES_A_SECOND = 50
#: Failed starts count separately only if they are this far apart, because a lost node fails all its
#: slots at once.
_START_SECONDS, _MOST_FAILED_STARTS = 2.0, 5


class _Pause(Pack):
    def run(self, family: Any, folds: Folds, device: str, stopped: set[int]) -> Iterator[Delivery]:
        time.sleep(PACK_SECONDS)
        yield Delivery(ends_pack=True)


#: The pack of a slot that keeps its resources and does no work.
PAUSE = _Pause("", ())


class Site(Protocol):
    """What slots need to know of a running Ray."""

    def capacity(self) -> Capacity: ...

    def waiting(self) -> Counter[Request]:
        """Count the slots that wait for a node, those of other searches included."""


@dataclass
class _Slot:
    """One worker process. Its `node` is empty until it has started."""

    request: Request
    node: str = ""
    since: float = 0.0
    pack: Pack | None = None


class Slots:
    """A search's slots, by Tune's trial ids. `on_review` gets a status line every second.

    The `lent` families also get slots on idle GPUs, but no node is launched for those slots. A slot
    whose GPU is `broken` is retired: it does no work, and only keeps other slots off that GPU.
    """

    def __init__(
        self,
        work: Work,
        families: Collection[Family],
        resources: Resources,
        site: Site,
        on_review: Callable[[str], None],
        broken: BrokenGpus,
        clock: Callable[[], float] = time.monotonic,
        lent: Collection[str] = (),
    ) -> None:
        self._work, self._families, self._resources = work, families, resources
        self._site, self._on_review, self._clock = site, on_review, clock
        self._lent, self._lent_request = lent, Request(resources.cpus, 1)
        self._batching = {family.name for family in families if family.scheduling.batches}
        self._slots: dict[str, _Slot] = {}
        self._broken, self._retired = broken, set[str]()
        self._failed_starts: list[float] = []
        self._nodes_short_of_cores: set[str] = set()
        self._others: Counter[Request] | None = None  # Other searches' waiting slots.
        self._held_back: dict[Request, float] = {}
        self._review()

    @property
    def done(self) -> bool:
        busy = any(slot.pack for slot in self._slots.values())
        return not busy and not self._work.waiting([family.name for family in self._families])

    def open(self, name: str) -> Request | None:
        """Open one more slot if one is needed, and return the resources to request from Ray."""
        if not self._slots or self._clock() >= self._due:
            self._review()
        if not self._resources.slots or len(self._slots) < self._resources.slots:
            held = Counter(slot.request for slot in self._slots.values())
            for request, wanted in self._wanted.items():
                if held[request] < wanted:
                    self._slots[name] = _Slot(request, since=self._clock())
                    return request
        return None

    def close_surplus(self) -> list[str]:
        """Close and return the waiting slots that are not needed, so that no node is launched."""
        if self._clock() >= self._due:
            self._review()
        extra = Counter(slot.request for slot in self._slots.values())
        extra.subtract(self._wanted)
        closed = []
        for name, slot in reversed([*self._slots.items()]):  # The oldest may be starting.
            if not slot.node and extra[slot.request] > 0:
                extra[slot.request] -= 1
                closed.append(name)
                del self._slots[name]
        return closed

    def next_pack(self, name: str, location: Location, gpu_fault: str | None = None) -> Pack | None:
        """Return the next pack for a slot that has started or finished a pack. None closes it."""
        if name in self._slots and (gpu_fault or location in self._broken):
            self._retire(name, location, gpu_fault)
        if name in self._retired:
            wants_gpu = any(request.gpus and count for request, count in self._wanted.items())
            return PAUSE if wants_gpu else None
        slot = self._slots[name]
        if not slot.node:
            slot.node, slot.since = location.node, self._clock()
            self._failed_starts.clear()
        if slot.pack:
            self._work.lost(slot.pack, UNREPORTED)
        slot.pack = None if slot.pack and self._gives_way(slot) else self._pack_for(slot.request)
        if not slot.pack:
            del self._slots[name]
            self._update_wanted()
        return slot.pack

    def receive(self, results: Sequence[Any], location: Location) -> Collection[int]:
        return self._work.receive(results, location.address)

    def died(self, name: str, reason: str) -> None:
        if not (slot := self._slots.pop(name, None)):
            return
        if slot.pack:
            # Ray may take a minute to notice a lost node, so later losses call this again.
            self._work.lost(slot.pack, reason, lambda: slot.node not in self._capacity.present)
        elif not slot.node:
            self._count_failed_start(reason)
        self._review()

    def _pack_for(self, request: Request) -> Pack | None:
        families = self._pools.get(request, ())
        batched = bool(request.gpus) and self._batching.issuperset(families)
        peers = max(self._capacity.slots(request), 1)
        peers = min(peers, self._resources.slots or peers)
        pack = self._work.next_pack(peers, families, batched)
        seconds = min(len(self._running()) / _DELIVERIES_A_SECOND, PACK_SECONDS)
        return pack and replace(pack, delivery_seconds=seconds)

    def _retire(self, name: str, location: Location, gpu_fault: str | None) -> None:
        if pack := self._slots.pop(name).pack:
            self._work.lost(pack, gpu_fault or UNREPORTED)
        self._retired.add(name)
        if gpu_fault:
            self._broken.add(location, gpu_fault)
        self._review()

    def _count_failed_start(self, reason: str) -> None:
        failed, now = self._failed_starts, self._clock()
        if not failed or now - failed[-1] >= _START_SECONDS:
            failed.append(now)
        if len(failed) >= _MOST_FAILED_STARTS and not self._running():
            raise RunError(
                f"No worker process could start: {reason}. Every node needs the same versions of "
                "tripletune, Ray and Python. Repeat the command to resume."
            )

    def _running(self) -> list[_Slot]:
        return [slot for slot in self._slots.values() if slot.node]

    def _gives_way(self, slot: _Slot) -> bool:
        """Return True if a slot should close, as a GPU slot or another search needs its cores."""
        if not slot.request.gpus and slot.node in self._nodes_short_of_cores:
            return True
        if owed := self._is_owed(slot):
            self._held_back[slot.request] = self._clock() + _HOLD_BACK_SECONDS
        return owed

    def _is_owed(self, slot: _Slot) -> bool:
        """Return True if a slot's turn is over, and another search waits for its resources."""
        if not self._capacity.shared or self._clock() - slot.since < TURN_SECONDS:
            return False
        if self._others is None:
            own = Counter(other.request for other in self._slots.values() if not other.node)
            self._others = self._site.waiting() - own
        gpu_is_wanted = any(request.gpus for request in self._others)
        if slot.request.gpus:
            return gpu_is_wanted
        has_idle_gpu = self._capacity.free.get(slot.node, Node(0)).gpus > 0
        return any(not request.gpus for request in self._others) or (gpu_is_wanted and has_idle_gpu)

    def _holds_back(self, request: Request) -> bool:
        """Return True while released resources should stay free for another search.

        That search may need the resources of several slots at once, so this lasts until all those
        slots have closed.
        """
        until = self._held_back.pop(request, None)
        peers = (slot for slot in self._running() if slot.request == request)
        if until and any(map(self._is_owed, peers)):
            until = self._clock() + _HOLD_BACK_SECONDS
        if until and until > self._clock():
            self._held_back[request] = until
        return request in self._held_back

    def _review(self) -> None:
        """Look up the nodes, and group the families by the resources that they request."""
        self._capacity = replace(self._site.capacity(), broken=self._broken.by_node())
        self._others, self._due = None, self._clock() + _REVIEW_SECONDS
        self._pools: dict[Request, list[str]] = {}
        if self._lent and self._capacity.slots(self._lent_request):
            self._pools[self._lent_request] = list(self._lent)
        asked = requests(self._families, self._resources, self._capacity)
        # GPU slots come first, or the others would take the cores that they need.
        for request in sorted(set(asked.values()), key=lambda request: -request.gpus):
            self._pools[request] = [family for family in asked if asked[family] == request]
        if not any(request.gpus for request in self._pools):
            self._broken.note_none_left()
        self._update_wanted()
        self._on_review(self._summary())

    def _update_wanted(self) -> None:
        """Work out how many slots of each request the waiting packs and the cluster allow."""
        capacity, running = self._capacity, Counter(slot.request for slot in self._running())
        wanted, spare = {}, SPARE if capacity.shared else 0
        for request, families in self._pools.items():
            most = max(capacity.most_slots(request), running[request]) + spare
            if self._lent and request.gpus:
                most = self._lendable(request)
            waiting = min(self._work.waiting(families), MOST_WAITING // len(self._pools))
            if self._holds_back(request):
                waiting = 0
            wanted[request] = min(running[request] + waiting, most)
        self._wanted = _share_limit(self._resources.slots, wanted, capacity)
        self._nodes_short_of_cores = {
            node
            for request, count in self._wanted.items()
            if request.gpus and count > running[request]
            for node in self._lacking_cores(request)
        }
        if self._nodes_short_of_cores:
            self._wanted |= {request: 0 for request in wanted if not request.gpus}

    def _lendable(self, request: Request) -> int:
        """Count the GPUs that are idle or held by this search, including by starting slots."""
        held = sum(
            slot.request == request and bool(slot.node or self._clock() - slot.since < TURN_SECONDS)
            for slot in self._slots.values()
        )
        idle = sum(int(node.gpus) for node in self._capacity.free.values())
        return min(held + idle, self._capacity.slots(request))

    def _lacking_cores(self, request: Request) -> list[str]:
        """Return the nodes whose GPU is idle because this search's CPU slots hold the cores."""
        held = Counter((slot.node, bool(slot.request.gpus)) for slot in self._running())
        return [
            name
            for name, free in self._capacity.free.items()
            if held[name, False]
            and held[name, True] < self._capacity.slots_on(name, request)
            and free.gpus >= request.gpus
            and free.cpus < request.cpus
        ]

    def _summary(self) -> str:
        running = self._running()
        nodes = counted(len({slot.node for slot in running}), "node")
        parts = [f"{counted(len(running), 'slot')} on {nodes}"] if running else []
        served = {slot.request for slot in running}
        wanted = (request for request, count in self._wanted.items() if count)
        if unserved := [request for request in wanted if request not in served]:
            parts.append(f"waiting for a slot of {' and one of '.join(map(str, unserved))}")
        return "; ".join(parts)


def _share_limit(
    limit: int | None, wanted: Mapping[Request, int], capacity: Capacity
) -> dict[Request, int]:
    """Share at most `limit` slots among the requests in turn, present nodes before new ones."""
    turns = sorted(
        (number >= capacity.slots(request), number >= capacity.most_slots(request), number, pool)
        for pool, (request, count) in enumerate(wanted.items())
        for number in range(count)
    )
    dealt = Counter(turn[-1] for turn in turns[:limit])
    return {request: dealt[pool] for pool, request in enumerate(wanted)}
