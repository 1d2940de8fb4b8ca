"""The answers of all folds as tensors, which are sent to a device once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from trainables.contract import Folds
from trainables.crowdste.pairs import padded_segments, worker_points
from trainables.data.pairs import pairs_of

#: With matrix ability, a worker's points are multiplied by that worker's matrix in rows of this
#: many points.
ROW = 8


class PairTensors(NamedTuple):
    ends: Tensor  # (2, pairs)
    of_answer: Tensor  # (2 or 3, answers)


class WorkerPoints(NamedTuple):
    seen: Tensor  # (rows, ROW): each point's object
    worker: Tensor  # (rows,)
    pairs: PairTensors
    object_pair: Tensor  # (pairs,): the index of the corresponding pair of objects


class DeviceFolds:
    """The answers of some `Folds` on a device. Each fold is a mask over the same tensors."""

    def __init__(self, folds: Folds, device: str) -> None:
        self.answers, self.device = folds.answers, device
        self._pairs = pairs_of(self.answers.triplets, self.answers.query, len(self.answers.objects))
        self.pairs = PairTensors(*map(self.tensor, (self._pairs.ends.T, self._pairs.of_answer)))
        self.worker = self.tensor(self.answers.worker)
        self._folds = replace(folds)  # A copy, or the cache would keep the original alive.

    def trains(self, folds: Sequence[int]) -> Tensor:
        """Return which answers each of these folds trains on, as (answers, folds)."""
        distinct, column = np.unique(folds, return_inverse=True)
        masks = self.tensor(np.column_stack([self._folds.trains(int(each)) for each in distinct]))
        return masks[:, self.tensor(column)]

    def tensor(self, values: np.ndarray) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else None
        return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=self.device)

    @cached_property
    def worker_points(self) -> WorkerPoints:
        seen, owner, pairs, object_pair = worker_points(self.answers, self._pairs.of_answer)
        padded = padded_segments(np.bincount(owner), ROW)
        ends = np.flatnonzero(padded.real)[pairs.ends.T]
        return WorkerPoints(
            self.tensor(seen[padded.source].reshape(-1, ROW)),
            self.tensor(padded.segment[::ROW]),
            PairTensors(self.tensor(ends), self.tensor(pairs.of_answer)),
            self.tensor(object_pair),
        )


_SENT: WeakKeyDictionary[Folds, dict[str, DeviceFolds]] = WeakKeyDictionary()


def on_device(folds: Folds, device: str) -> DeviceFolds:
    """Return the folds' tensors, which are sent to each device only once."""
    known = _SENT.setdefault(folds, {})
    if device not in known:
        known[device] = DeviceFolds(folds, device)
    return known[device]
