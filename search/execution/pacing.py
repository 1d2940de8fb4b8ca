"""How many trials go into a pack, from the time that earlier ones took."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable

from search.ranking.records import Record

#: Every report of a pack costs the driver some milliseconds, however many trials it covers.
PACK_SECONDS = 2.0
LARGEST_PACK, SMALLEST_BATCH = 32, 8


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
