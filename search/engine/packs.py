"""Packs, the batches of fits that go to a worker process, and the protocol for their sources."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from trainables.contract import Family, Fit, Folds, Report
from trainables.devices import is_gpu_fault, lacks_memory
from trainables.registry import FAMILIES

#: The time that a pack of quick trials should take.
PACK_SECONDS = 2.0
#: A trial is given up after its worker process has died `MOST_CRASHES` times in a row. Spot
#: machines vanish whatever runs on them, so the loss of a whole node counts only towards
#: `MOST_NODE_LOSSES`.
MOST_CRASHES, MOST_NODE_LOSSES = 3, 10
UNREPORTED = "the model's fit ended without reporting a result"

#: Returns True if a process is known, by now, to have been lost with its whole node.
NodeLost = Callable[[], bool]


@dataclass(frozen=True)
class Delivery:
    """The results that a worker process sends to the driver in one message.

    A `gpu_fault` says how the process's GPU failed. It ends the pack, but no fit counts as failed.
    """

    # Tune formats every delivery for a log that nobody reads.
    results: Sequence[Any] = field(default=(), repr=False)
    ends_pack: bool = False
    gpu_fault: str | None = None


@dataclass(frozen=True)
class Pack:
    """Fits of one family that run on one worker process. The results are their `Report`s.

    Results are delivered at every checkpoint, and otherwise at most once in `delivery_seconds`.
    """

    family: str
    fits: tuple[Fit, ...]
    delivery_seconds: float = field(default=0.0, kw_only=True)

    def run(
        self, family: Family, folds: Folds, device: str, stopped: set[int]
    ) -> Iterator[Delivery]:
        """Run the fits. After each delivery, the caller adds the pruned trials to `stopped`."""
        fault = family.scheduling.gpu_fault() if device == "cuda" else None
        if fault and not lacks_memory(fault):  # The family would silently fall back to one core.
            yield Delivery(ends_pack=True, gpu_fault=fault)
            return
        unsent: list[Any] = []
        due = time.monotonic() + self.delivery_seconds
        for reports in family.fit(self.fits, folds, stopped, device):
            errors = (report.error for report in reports if report.error and device != "cpu")
            if fault := next(filter(is_gpu_fault, errors), None):
                yield Delivery(unsent, ends_pack=True, gpu_fault=fault)
                return
            reports = [checked(report) for report in reports]
            stopped.update(report.trial for report in reports if report.error)
            unsent += self._results(reports, folds)
            if unsent and (time.monotonic() >= due or any(report.checkpoint for report in reports)):
                yield Delivery(unsent)
                unsent, due = [], time.monotonic() + self.delivery_seconds
        yield Delivery(unsent, ends_pack=True)

    def _results(self, reports: list[Report], folds: Any) -> Sequence[Any]:
        """Return the results that the driver needs from these reports."""
        return [report for report in reports if report.done or report.error or report.checkpoint]


class Work(Protocol):
    """A source of packs, and the consumer of their results."""

    def waiting(self, families: Collection[str]) -> int:
        """Estimate how many packs of these families could start now. 0 means that none can."""

    def next_pack(
        self, slots: int, families: Collection[str], batched: bool = False
    ) -> Pack | None:
        """Return a pack of one of these families, which `slots` processes are working on.

        A `batched` pack is fitted all at once on a GPU, so its size hardly affects its time.
        """

    def receive(self, results: Sequence[Any], node: str) -> Collection[int]:
        """Take in the results of a delivery, and return the trials that should stop."""

    def lost(self, pack: Pack, reason: str, node_lost: NodeLost | None = None) -> None:
        """Note that a pack or its process has ended, so that no further result of it will come."""


class Crashes:
    """A count of how often each trial or fit was on a process that died."""

    def __init__(self) -> None:
        self._crashes: dict[object, list[NodeLost | None]] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._crashes

    def give_up(self, key: object, node_lost: NodeLost | None) -> bool:
        """Count one more crash, and return True if the work should not run again."""
        crashes = self._crashes.setdefault(key, [])
        crashes.append(node_lost)
        with_node = sum(was_lost() for was_lost in crashes if was_lost)
        return len(crashes) - with_node >= MOST_CRASHES or len(crashes) >= MOST_NODE_LOSSES

    def forgive(self, key: object) -> None:
        """Reset the count of work that has reached a new checkpoint."""
        self._crashes.get(key, []).clear()


def checked(report: Report) -> Report:
    """Return the report, turned into a failure if its predictions are not finite."""
    if report.log_probabilities is None or np.isfinite(report.log_probabilities).all():
        return report
    error = "diverged: held-out probabilities are not finite. Use a stronger penalty"
    return replace(report, log_probabilities=None, error=error)


def run_pack(pack: Pack, work: Work, folds: Folds) -> None:
    """Run one pack in this process, and pass its results to `work`."""
    stopped: set[int] = set()
    for delivery in pack.run(FAMILIES[pack.family], folds, "cpu", stopped):
        stopped.update(work.receive(delivery.results, "here"))
    work.lost(pack, UNREPORTED)


def run_here(work: Work, folds: Folds) -> None:
    """Do all the work in this process and without Ray, a pack at a time."""
    while pack := work.next_pack(1, FAMILIES):
        run_pack(pack, work, folds)
