"""Which worker processes a search asks Ray for, and which pack each takes next.

A slot is a Tune trial that holds a `Request` and runs pack after pack. A slot that waits for a node
holds no trial, so the autoscaler sees the demand, the sampler does not run ahead of its results,
and a node that never comes delays nothing.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from search.config.spec import Resources
from search.engine.gpus import BrokenCards, Place
from search.engine.nodes import Capacity, Node, Request, requests
from search.engine.packs import PAUSE, UNREPORTED, Pack, Work
from search.errors import RunError
from search.study.pruning import Limits
from trainables.contract import Family
from trainables.errors import counted

#: Tune's own limit; each waiting slot costs its event loop a little.
MOST_WAITING = 200
#: Asked for beyond all known nodes of a shared cluster, for those that join it.
SPARE = 8
#: After this long a slot goes back to Ray between two packs, if another search is waiting.
TURN_SECONDS = 60.0
#: For this long a search then asks for no such slot, so that the other gets it.
_HOLD_BACK_SECONDS = 2.0
_REVIEW_SECONDS = 1.0
#: Failed starts this far apart count separately: a lost node fails all of its own at once.
_START_SECONDS, _MOST_FAILED_STARTS = 2.0, 5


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
    """A search's slots, by Tune's trial ids. `on_review` gets a line on them every second.

    The `lent` families also get slots on GPUs that are idle, and no node is rented for those.
    A slot whose GPU is `broken` is retired: it does no work, and only keeps others off that card.
    """

    def __init__(
        self,
        work: Work,
        families: Collection[Family],
        resources: Resources,
        site: Site,
        on_review: Callable[[str], None],
        broken: BrokenCards,
        clock: Callable[[], float] = time.monotonic,
        lent: Collection[str] = (),
    ) -> None:
        self._work, self._families, self._resources = work, families, resources
        self._site, self._on_review, self._clock = site, on_review, clock
        self._lent, self._lent_request = lent, Request(resources.cpus, 1)
        self._batching = {each.name for each in families if each.scheduling.batches}
        self._slots: dict[str, _Slot] = {}
        self._broken, self._retired = broken, set[str]()
        self._failed_starts: list[float] = []
        self._blocked: set[str] = set()
        self._others: Counter[Request] | None = None  # Asked at most once a review.
        self._held_back: dict[Request, float] = {}
        self._review()

    @property
    def done(self) -> bool:
        busy = any(slot.pack for slot in self._slots.values())
        return not busy and not self._work.waiting([each.name for each in self._families])

    def open(self, name: str) -> Request | None:
        """Open one more slot if one is wanted, and return what it should ask Ray for."""
        if not self._slots or self._clock() >= self._due:
            self._review()
        if len(self._slots) < (self._resources.slots or len(self._slots) + 1):
            held = Counter(slot.request for slot in self._slots.values())
            for request, wanted in self._wanted.items():
                if held[request] < wanted:
                    self._slots[name] = _Slot(request, since=self._clock())
                    return request
        return None

    def close_surplus(self) -> list[str]:
        """Close and name the waiting slots that are not wanted, so that no node is rented."""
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

    def next_pack(self, name: str, place: Place, gpu_fault: str | None = None) -> Pack | None:
        """Return the next pack of a slot that has started or ended one. None closes it."""
        if name in self._slots and (gpu_fault or place in self._broken):
            self._retire(name, place, gpu_fault)
        if name in self._retired:
            return PAUSE if any(n and each.gpus for each, n in self._wanted.items()) else None
        slot = self._slots[name]
        if not slot.node:
            slot.node, slot.since = place.node, self._clock()
            self._failed_starts.clear()
        if slot.pack:
            self._work.lost(slot.pack, UNREPORTED)
        if slot.pack and self._gives_way(slot):
            slot.pack = None
        else:
            families = self._pools.get(slot.request, ())
            batched = bool(slot.request.gpus) and self._batching.issuperset(families)
            slot.pack = self._work.next_pack(self._size(slot.request), families, batched)
        if not slot.pack:
            del self._slots[name]
            self._share_out()
        return slot.pack

    def receive(self, results: Sequence[Any], place: Place) -> Mapping[int, Limits]:
        return self._work.receive(results, place.address)

    def _retire(self, name: str, place: Place, gpu_fault: str | None) -> None:
        if pack := self._slots.pop(name).pack:
            self._work.lost(pack, gpu_fault or UNREPORTED)
        self._retired.add(name)
        if gpu_fault:
            self._broken.add(place, gpu_fault)
        self._review()

    def died(self, name: str, reason: str) -> None:
        if not (slot := self._slots.pop(name, None)):
            return
        if slot.pack:
            # Ray may take a minute to know that a node is gone, so this is asked at later losses.
            self._work.lost(slot.pack, reason, lambda: slot.node not in self._capacity.present)
        elif not slot.node:
            self._count_failed_start(reason)
        self._review()

    def _count_failed_start(self, reason: str) -> None:
        failed, now = self._failed_starts, self._clock()
        if not failed or now - failed[-1] >= _START_SECONDS:
            failed.append(now)
        if len(failed) >= _MOST_FAILED_STARTS and not self._running():
            raise RunError(
                f"No worker process could start: {reason}. Every node needs the same versions of "
                "tripletune, Ray and Python. The same command resumes."
            )

    def _size(self, request: Request) -> int:
        size = max(self._capacity.slots(request), 1)
        return min(size, self._resources.slots or size)

    def _running(self) -> list[_Slot]:
        return [slot for slot in self._slots.values() if slot.node]

    def _gives_way(self, slot: _Slot) -> bool:
        if not slot.request.gpus and slot.node in self._blocked:
            return True
        if owed := self._is_owed(slot):
            self._held_back[slot.request] = self._clock() + _HOLD_BACK_SECONDS
        return owed

    def _is_owed(self, slot: _Slot) -> bool:
        """Say whether a slot's turn is over, and another search waits for what it holds."""
        if not self._capacity.shared or self._clock() - slot.since < TURN_SECONDS:
            return False
        if self._others is None:
            own = Counter(each.request for each in self._slots.values() if not each.node)
            self._others = self._site.waiting() - own
        rivals = {bool(each.gpus) for each in self._others}
        free = self._capacity.free.get(slot.node, Node(0))
        return bool(slot.request.gpus) in rivals or (True in rivals and free.gpus > 0)

    def _holds_back(self, request: Request) -> bool:
        """Say whether to ask for no such slot yet: another search may need several at once."""
        until = self._held_back.pop(request, None)
        if until and any(
            each.request == request and self._is_owed(each) for each in self._running()
        ):
            until = self._clock() + _HOLD_BACK_SECONDS
        if until and until > self._clock():
            self._held_back[request] = until
        return request in self._held_back

    def _review(self) -> None:
        self._capacity = replace(self._site.capacity(), broken=self._broken.by_node())
        self._others, self._due = None, self._clock() + _REVIEW_SECONDS
        asked = requests(self._families, self._resources, self._capacity)
        # GPU slots come first, or the others would take the cores that they need.
        lends = self._lent and self._capacity.slots(self._lent_request)
        self._pools = ({self._lent_request: [*self._lent]} if lends else {}) | {
            request: [name for name in asked if asked[name] == request]
            for request in sorted(set(asked.values()), key=lambda each: -each.gpus)
        }
        if not any(each.gpus for each in self._pools):
            self._broken.none_works()
        self._share_out()
        self._on_review(self._state())

    def _share_out(self) -> None:
        capacity, running = self._capacity, Counter(slot.request for slot in self._running())
        wanted = {}
        for request, families in self._pools.items():
            most = max(capacity.most_slots(request), running[request]) + SPARE * capacity.shared
            if self._lent and request.gpus:
                most = self._lendable(request)
            waiting = min(self._work.waiting(families), MOST_WAITING // len(self._pools))
            waiting *= not self._holds_back(request)
            wanted[request] = min(running[request] + waiting, most)
        self._wanted = _within(self._resources.slots, wanted, capacity)
        short = [each for each in wanted if each.gpus and self._wanted[each] > running[each]]
        self._blocked = {node for each in short for node in self._lacking_cores(each)}
        if self._blocked:
            self._wanted |= {each: 0 for each in wanted if not each.gpus}

    def _lendable(self, request: Request) -> int:
        """Count the GPUs that are idle or this search's. A slot holds one while it starts."""
        held = sum(
            slot.request == request and bool(slot.node or self._clock() - slot.since < TURN_SECONDS)
            for slot in self._slots.values()
        )
        idle = sum(int(node.gpus) for node in self._capacity.free.values())
        return min(held + idle, self._capacity.slots(request))

    def _lacking_cores(self, request: Request) -> list[str]:
        """Name the nodes whose GPU lies idle because this search's CPU slots hold the cores."""
        held = Counter((slot.node, bool(slot.request.gpus)) for slot in self._running())
        return [
            name
            for name, free in self._capacity.free.items()
            if held[name, False]
            and held[name, True] < self._capacity.slots_on(name, request)
            and free.gpus >= request.gpus
            and free.cpus < request.cpus
        ]

    def _state(self) -> str:
        running = self._running()
        nodes = counted(len({slot.node for slot in running}), "node")
        parts = [f"{counted(len(running), 'slot')} on {nodes}"] if running else []
        served = {slot.request for slot in running}
        if unserved := [each for each, n in self._wanted.items() if n and each not in served]:
            parts.append(f"waiting for a slot of {' and one of '.join(map(str, unserved))}")
        return "; ".join(parts)


def _within(
    limit: int | None, wanted: Mapping[Request, int], capacity: Capacity
) -> dict[Request, int]:
    """Deal out at most `limit` slots in turn: those that fit now, then those of new nodes."""
    turns = sorted(
        (number >= capacity.slots(request), number >= capacity.most_slots(request), number, place)
        for place, (request, count) in enumerate(wanted.items())
        for number in range(count)
    )
    dealt = Counter(turn[-1] for turn in turns[:limit])
    return {request: dealt[place] for place, request in enumerate(wanted)}
