"""The unit of work that goes to Ray, and what a source of such work provides."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from trainables.contract import Fit, Folds, Report
from trainables.registry import FAMILIES

#: A trial whose worker process has died this often in a row is taken to be the cause. Spot
#: machines vanish whatever runs on them, so losses of a whole node count only towards the second.
MOST_LOSSES, MOST_NODE_LOSSES = 3, 10
UNREPORTED = "its family ended the pack without a result for it"

#: Whether, as far as is known by now, a process was lost with its whole node.
NodeLost = Callable[[], bool]


def node_stays() -> bool:
    return False


@dataclass(frozen=True)
class Pack:
    """Fits of one family that run on one worker process."""

    family: str
    fits: tuple[Fit, ...]


class Work(Protocol):
    """A source of packs, and the consumer of their reports."""

    def waiting(self, families: Collection[str]) -> int:
        """Estimate how many packs of these families could go out now. 0 means none can."""

    def next_pack(
        self, slots: int, families: Collection[str], batched: bool = False
    ) -> Pack | None:
        """Return a pack of one of these families, for one of `slots` processes that take them.

        A `batched` one is fitted all at once, and takes little longer for being large.
        """

    def prepare(self, slots: int, families: Collection[str]) -> bool:
        """Do a little towards the next pack while slots are busy. Say if there was any to do."""

    def receive(self, reports: Sequence[Report], node: str) -> list[int]:
        """Take in reports, and return the trials that should get no further work."""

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
        stopped: set[int] = set()
        for reports in FAMILIES[pack.family].fit(pack.fits, folds, stopped, "cpu"):
            stopped.update(work.receive(reports, "here"))
        work.lost(pack, UNREPORTED)
