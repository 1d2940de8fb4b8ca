"""Packs, the unit of work that goes to Ray: how one runs, where they come from, and their sizes."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from search.ranking.records import Record
from search.study.pruning import Limits
from trainables.contract import Family, Fit, Folds, Report
from trainables.devices import is_gpu_fault, lacks_memory
from trainables.registry import FAMILIES

#: A trial whose worker process has died this often in a row is taken to be the cause. Spot
#: machines vanish whatever runs on them, so losses of a whole node count only towards the second.
MOST_LOSSES, MOST_NODE_LOSSES = 3, 10
UNREPORTED = "its family ended the pack without a result for it"

#: Whether, as far as is known by now, a process was lost with its whole node.
NodeLost = Callable[[], bool]
#: Every delivery costs the driver some milliseconds, however many trials it covers.
PACK_SECONDS = 2.0
#: A pack that runs longer delivers what it has this often, and gets newer limits in return.
DELIVERY_SECONDS = 5.0
LARGEST_PACK, SMALLEST_BATCH = 32, 8


def node_stays() -> bool:
    return False


@dataclass(frozen=True)
class Delivery:
    """The results that a worker process sends back at once, of the kind that its pack makes.

    A `gpu_fault` says how the process's GPU failed, which ends the pack and is no fit's result.
    """

    # Tune formats every delivery for a log that nobody reads.
    results: Sequence[Any] = field(default=(), repr=False)
    ends_pack: bool = False
    gpu_fault: str | None = None


@dataclass(frozen=True)
class Pack:
    """Fits of one family that run on one worker process. Its results are their reports."""

    family: str
    fits: tuple[Fit, ...]

    def run(self, family: Family, folds: Folds, device: str) -> Iterator[Delivery]:
        """Run the fits. A quick pack delivers once, and so never waits for the driver."""
        if (
            device == "cuda"
            and (fault := family.scheduling.gpu_fault())
            and not lacks_memory(fault)
        ):
            yield Delivery(ends_pack=True, gpu_fault=fault)  # The family would go on on its core.
            return
        stopped: set[int] = set()
        unsent: list[Any] = []
        due = time.monotonic() + DELIVERY_SECONDS
        for reports in family.fit(self.fits, folds, stopped, device):
            errors = (each.error for each in reports if each.error and device != "cpu")
            if fault := next(filter(is_gpu_fault, errors), None):
                yield Delivery(unsent, ends_pack=True, gpu_fault=fault)
                return
            unsent += self._results([*map(checked, reports)], folds, stopped)
            if unsent and (time.monotonic() >= due or any(each.checkpoint for each in reports)):
                yield Delivery(unsent)
                unsent, due = [], time.monotonic() + DELIVERY_SECONDS
        yield Delivery(unsent, ends_pack=True)

    def revise(self, limits: Mapping[int, Limits]) -> None:
        """Take the answer to a delivery: newer limits for those trials that have any."""

    def _results(self, reports: list[Report], folds: Any, stopped: set[int]) -> Sequence[Any]:
        """Return what the driver needs of some reports, and add the trials that are to stop."""
        return [each for each in reports if each.done or each.error or each.checkpoint]


class _Pause(Pack):
    def run(self, family: Any, folds: Folds, device: str) -> Iterator[Delivery]:
        time.sleep(PACK_SECONDS)
        yield Delivery(ends_pack=True)


#: What a slot runs that is to stay, and to do nothing.
PAUSE = _Pause("", ())


class Work(Protocol):
    """A source of packs, and the consumer of their results."""

    def waiting(self, families: Collection[str]) -> int:
        """Estimate how many packs of these families could go out now. 0 means none can."""

    def next_pack(
        self, slots: int, families: Collection[str], batched: bool = False
    ) -> Pack | None:
        """Return a pack of one of these families, for one of `slots` processes that take them.

        A `batched` one is fitted all at once, and takes little longer for being large.
        """

    def receive(self, results: Sequence[Any], node: str) -> Mapping[int, Limits]:
        """Take in the results of a delivery, and return what `Pack.revise` should get."""

    def lost(self, pack: Pack, reason: str, node_lost: NodeLost = node_stays) -> None:
        """Note that the pack or its process has ended. What it has not reported never comes."""


class Crashes:
    """A count of how often each piece of work was on a process that died."""

    def __init__(self) -> None:
        self._losses: dict[object, list[NodeLost]] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._losses

    def give_up(self, key: object, node_lost: NodeLost) -> bool:
        """Count one more loss, and say whether that was the last."""
        losses = self._losses.setdefault(key, [])
        losses.append(node_lost)
        own = sum(not each() for each in losses)
        return own >= MOST_LOSSES or len(losses) >= MOST_NODE_LOSSES

    def forgive(self, key: object) -> None:
        """Forget the crashes of work that has now come further than before."""
        self._losses.get(key, []).clear()


def checked(report: Report) -> Report:
    """Return the report, turned into a failure if its predictions are not finite."""
    if report.log_probabilities is None or np.isfinite(report.log_probabilities).all():
        return report
    error = "diverged: held-out probabilities are not finite. Use a stronger penalty"
    return replace(report, log_probabilities=None, error=error)


def run_here(work: Work, folds: Folds) -> None:
    """Do the work in this process and without Ray, a pack at a time."""
    while pack := work.next_pack(1, FAMILIES):
        for delivery in pack.run(FAMILIES[pack.family], folds, "cpu"):
            pack.revise(work.receive(delivery.results, "here"))
        work.lost(pack, UNREPORTED)


class Pace:
    """How long the recent trials of each variant took.

    `batching` is false while the fits of GPU slots fall back to a core, one after another.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        self.batching = True
        self._on_gpu: dict[int, bool] = {}
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=10))
        for record in records:
            self._seconds[record.proposal.variant].append(record.outcome.seconds)

    def seconds(self, variant: str) -> float:
        """Return about how much of a pack's time on a core one trial of the variant takes."""
        known = self._seconds[variant]
        return min(sum(known) / len(known), PACK_SECONDS) if known else PACK_SECONDS

    def handed_out(self, trial: int, on_gpu: bool) -> None:
        self._on_gpu[trial] = on_gpu

    def finished(self, record: Record, batched: bool) -> None:
        if self._on_gpu.pop(record.proposal.trial):
            self.batching = batched
        if not batched:
            self._seconds[record.proposal.variant].append(record.outcome.seconds)


def pack_size(finished: int, remaining: int, slots: int) -> int:
    """Return the most trials for the next pack, however quick they are.

    The sampler learns nothing from trials in flight, so packs start small. They end small so that
    all slots finish together. A single slot takes one at a time, which makes its run repeatable.
    """
    if slots == 1:
        return 1
    return max(min(LARGEST_PACK, finished // (2 * slots), math.ceil(remaining / (2 * slots))), 1)


def batch_size(finished: int, remaining: int, slots: int) -> int:
    """Return the most trials for a pack that a GPU fits at once, and so never very few."""
    return max(min(LARGEST_PACK, finished // slots, remaining // (2 * slots)), SMALLEST_BATCH)
