"""The unit of work that goes to Ray, and what a source of such work provides."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from trainables.contract import Fit, Report

#: Handing out a pack costs Tune about a tenth of a second.
PACK_SECONDS = 2.0
LARGEST_PACK = 32
#: A trial whose worker process has died this often is taken to be the cause.
MOST_LOSSES = 3


@dataclass(frozen=True)
class Pack:
    """Fits of one family that run on one worker process."""

    family: str
    fits: tuple[Fit, ...]


class Work(Protocol):
    """A source of packs, and the consumer of their reports."""

    def next_pack(self, slots: int) -> Pack | None:
        """The next pack for one of `slots` processes; None while there is nothing to hand out."""

    def receive(self, reports: Sequence[Report], node: str) -> list[int]:
        """Take in reports, and return the trials that should get no further work."""

    def lost(self, pack: Pack, reason: str) -> None:
        """The pack has ended, or its process has. Whatever it has not reported will never come."""


class Losses:
    """Counts how often each piece of work was on a process that died."""

    def __init__(self) -> None:
        self._count: Counter[object] = Counter()

    def __contains__(self, key: object) -> bool:
        return key in self._count

    def give_up(self, key: object) -> bool:
        """Count one more loss, and say whether that was the last."""
        self._count[key] += 1
        return self._count[key] >= MOST_LOSSES


def checked(report: Report) -> Report:
    """The report, as a failure if its predictions are not finite."""
    if report.log_probabilities is None or np.isfinite(report.log_probabilities).all():
        return report
    error = "diverged: held-out probabilities are not finite. Use a stronger penalty"
    return replace(report, log_probabilities=None, error=error)


def pack_size(finished: int, remaining: int, slots: int) -> int:
    """The most trials for the next pack, however quick they are.

    The sampler learns nothing from trials in flight, so packs start small. They end small so that
    all slots finish together. A single slot takes one at a time, which makes its run repeatable.
    """
    if slots == 1:
        return 1
    return max(min(LARGEST_PACK, finished // (2 * slots), math.ceil(remaining / (2 * slots))), 1)
