"""The one split of a run: test answers, and validation folds over the rest."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from trainables.data.answers import Indices, Mask
from trainables.data.dataset import Dataset
from trainables.data.faults import InputError, counted, listing

TEST = -1
#: With a single hold-out, the answers that are trained on and never validated.
TRAIN = -2
HOLD_OUT_SHARE = 0.2

By = Literal["triplet", "worker"] | Sequence[str]


@dataclass(frozen=True, eq=False)
class Split:
    """Each answer's fold (from 0, or TEST, or TRAIN) and the cluster that it stays with."""

    folds: int
    fold: Indices
    cluster: Indices

    def labels(self) -> list[str]:
        """Each answer's fold as text."""
        names = {TEST: "test", TRAIN: "train"}
        return [names.get(fold) or str(fold) for fold in self.fold.tolist()]

    def fingerprint(self) -> str:
        return hashlib.sha256(self.fold.astype("<i4").tobytes()).hexdigest()


def make_split(dataset: Dataset, by: By, test: float | Mask, folds: int, seed: int) -> Split:
    """Deal whole clusters to the test split and the folds, at random and evenly by answers.

    `test` is a share of the answers, or marks the user's own test rows.
    """
    cluster = clusters(dataset, by)
    own_rows = isinstance(test, np.ndarray)
    dealt = ~test if isinstance(test, np.ndarray) else np.ones(len(cluster), dtype=bool)
    share = 0.0 if isinstance(test, np.ndarray) else test

    shares = {TRAIN: 1 - HOLD_OUT_SHARE, 0: HOLD_OUT_SHARE}
    if folds > 1:
        shares = dict.fromkeys(range(folds), 1 / folds)
    shares = {part: (1 - share) * size for part, size in shares.items()}
    if share:
        shares = {TEST: share} | shares

    sizes = np.bincount(cluster[dealt], minlength=cluster.max() + 1)
    # RandomState's streams are frozen across NumPy releases, so a run can always be resumed.
    order = np.random.RandomState(seed).permutation(np.flatnonzero(sizes))
    if len(order) < len(shares):
        unit = by if isinstance(by, str) else f"({listing(by)}) value"
        raise InputError(
            f"split: the answers{' outside the test rows' if own_rows else ''} hold "
            f"{counted(len(order), unit)}, too few for {counted(folds, 'fold')}"
            f"{' and a test split' if share else ''}, which take {len(shares)}. "
            "Lower split.folds, change split.by, or bring more answers."
        )
    part_of = np.full(len(sizes), TEST)
    for part, members in zip(shares, _cut(order, sizes, list(shares.values())), strict=True):
        part_of[members] = part
    return Split(folds, np.where(dealt, part_of[cluster], TEST), cluster)


def clusters(dataset: Dataset, by: By) -> Indices:
    """A number per answer, the same for answers that stay together."""
    answers = dataset.answers
    if by == "worker":
        if not answers.workers:
            raise InputError(
                'split.by is "worker", but the answers have no worker column. '
                "Name it in data.columns.worker, or split by triplet."
            )
        return answers.worker
    if by == "triplet":
        keys = pd.DataFrame(np.sort(answers.triplets, axis=1))
    else:
        keys = dataset.rows.extra[sorted(set(by))]
    return np.asarray(keys.groupby(list(keys.columns), sort=True).ngroup(), dtype=np.int64)


def _cut(order: Indices, sizes: Indices, shares: Sequence[float]) -> list[Indices]:
    """Cut the shuffled clusters where the answers come nearest to each share; no part is empty."""
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    cuts = [0]
    for part, bound in enumerate(np.cumsum(shares[:-1]) * sizes.sum(), 1):
        latest = len(order) - (len(shares) - part)
        cuts.append(int(np.clip(np.searchsorted(middles, bound), cuts[-1] + 1, latest)))
    return np.split(order, cuts[1:])
