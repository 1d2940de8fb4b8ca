"""Answers as arrays of indices, without the side on which each option was shown."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trainables.data.ordering import ranks, sorting
from trainables.data.text_columns import factorize

Query = Literal["anchored", "odd_one_out"]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

#: The plain layouts: the three objects shown, then the answer.
ROLES: dict[Query, tuple[str, str, str, str]] = {
    "anchored": ("anchor", "left", "right", "choice"),
    "odd_one_out": ("a", "b", "c", "odd"),
}

#: The pairs of a triplet's columns that a worker chooses among.
PAIRS: dict[Query, tuple[tuple[int, int], ...]] = {
    "anchored": ((0, 1), (0, 2)),
    "odd_one_out": ((0, 1), (0, 2), (1, 2)),
}

#: The plain layout's optional column for answers that came from one question, such as a ranking.
FROM_QUESTION = "from_question"

#: The optional column that marks questions chosen by a model, and the value that marks them.
KIND, ADAPTIVE = "kind", "adaptive"

#: The optional column that records the answers' direction. It stops a later `data.question` from
#: reversing the same answers again.
DIRECTION = "direction"
#: The values of that column, by the `data.question` that has been applied. LOOKS_REVERSED is a
#: further value, for answers whose direction is in doubt.
DIRECTIONS = {
    "more_alike": "confirmed",
    "less_alike": "from_less_alike",
    "most_central": "from_most_central",
}
LOOKS_REVERSED = "looks_reversed"
#: When answers with different marks are combined, the first mark in this order applies, so that no
#: answer is reversed twice.
TURNED_FIRST = ("from_less_alike", "from_most_central", "confirmed")

#: The index of a worker or object that a model does not know.
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Answers:
    """Each row of `triplets` says that its first two objects are the most alike.

    That is (anchor, chosen, rejected) for anchored answers, and (lower index, higher index, odd)
    for odd-one-out answers. `objects` and `workers` are the sorted ids. Without a worker column
    `workers` is empty and every `worker` is UNKNOWN. Where one question gave several answers,
    as a ranking does, `question` has the same number for all answers to it, whoever gave them.
    """

    query: Query
    objects: tuple[str, ...]
    workers: tuple[str, ...]
    triplets: Indices  # (answers, 3)
    worker: Indices  # (answers,)
    question: Indices | None = None  # (answers,)

    @classmethod
    def from_table(cls, query: Query, table: pd.DataFrame) -> Answers:
        """Index a table of usable answers in the plain layout, keeping its order."""
        codes, objects = factorize([pd.Categorical(table[role]) for role in ROLES[query]])
        first, second, third, answer = codes.reshape(4, -1)
        if query == "anchored":
            columns = [first, answer, second + third - answer]
        else:
            one = np.where(first == answer, second, first)
            other = first + second + third - answer - one
            columns = [np.minimum(one, other), np.maximum(one, other), answer]
        triplets = np.stack(columns, axis=1, dtype=np.int64)
        workers: tuple[str, ...] = ()
        worker, question = np.full(len(table), UNKNOWN), None
        if "worker" in table:
            workers, worker = _indexed(table["worker"])
        if FROM_QUESTION in table:
            _, question = _indexed(table[FROM_QUESTION])
        return cls(query, tuple(objects), workers, triplets, worker, question)

    def __len__(self) -> int:
        return len(self.triplets)

    def take(self, rows: Indices | Mask) -> Answers:
        """Return some of the answers, with all ids and indices unchanged."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        question = None if self.question is None else self.question[rows]
        triplets = self.triplets.take(rows, axis=0)
        return replace(self, triplets=triplets, worker=self.worker[rows], question=question)

    def question_clusters(self) -> Indices:
        """Return a number for each answer, which is the same for answers to the same question."""
        return triplet_clusters(self.triplets) if self.question is None else ranks([self.question])

    def fingerprint(self) -> str:
        """Return a hash of the answers and their ids that does not depend on their order."""
        digest = hashlib.sha256(json.dumps([self.query, self.objects, self.workers]).encode())
        rows = np.stack([*self.triplets.T, self.worker], axis=1, dtype="<i4")
        digest.update(rows.take(sorting([*self.triplets.T, self.worker]), axis=0).data)
        return digest.hexdigest()

    def per_object(self) -> Indices:
        """Count the answers that show each object."""
        return np.bincount(self.triplets.ravel(), minlength=len(self.objects))

    def per_worker(self) -> Indices:
        """Count the answers that each worker gave."""
        return np.bincount(self.worker[self.worker != UNKNOWN], minlength=len(self.workers))

    def groups(self) -> Indices:
        """Return each object's connected component, from 0. No triplet links two components."""
        return self._groups

    @cached_property
    def _groups(self) -> Indices:
        # The import is slow, and few commands need connected components.
        from scipy.sparse import coo_array, csgraph

        first, others = self.triplets[:, 0].repeat(2), self.triplets[:, 1:].ravel()
        count = len(self.objects)
        if count**2 < len(first):  # Remove repeated links, which SciPy would have to sort.
            first, others = np.divmod(np.flatnonzero(np.bincount(first * count + others)), count)
        links = coo_array((np.ones(len(first), dtype=bool), (first, others)), shape=(count, count))
        return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


def triplet_clusters(triplets: NDArray[np.integer]) -> Indices:
    """Return a number for each row, which is the same for rows that show the same three objects."""
    first, second, third = triplets.T
    low = np.minimum(np.minimum(first, second), third)
    high = np.maximum(np.maximum(first, second), third)
    return ranks([low, first + second + third - low - high, high])


def _indexed(cells: pd.Series[str]) -> tuple[tuple[str, ...], Indices]:
    """Return the sorted distinct cells of a column, and each row's index among them."""
    codes, values = factorize([pd.Categorical(cells)])
    return tuple(values), codes.astype(np.int64)
