"""The one split of a run: test answers, and validation folds over the rest."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from trainables.data.answers import Answers, Indices, Mask
from trainables.data.dataset import Dataset
from trainables.data.ordering import ranks, sorted_codes
from trainables.errors import InputError, counted, listing

TEST = -1
#: With a single hold-out, the answers that are trained on and never validated.
TRAIN = -2
HOLD_OUT_SHARE = 0.2
_NAMES = {TEST: "test", TRAIN: "train"}

By = Literal["triplet", "worker", "object"] | Sequence[str]


@dataclass(frozen=True, eq=False)
class Split:
    """Each answer's fold (from 0, or TEST, or TRAIN) and the cluster that it stays with.

    `left_out` marks, for each fold, other folds' answers that its fit may not train on either.
    """

    folds: int
    fold: Indices
    cluster: Indices
    left_out: Sequence[Mask] | None = None

    def training(self, fold: int) -> Mask:
        """Mark the answers that train the model which scores a fold, or the test split."""
        if fold == TEST and self.folds > 1:
            return np.asarray(self.fold != TEST)
        fold = max(fold, 0)  # A single hold-out's model scores the test split too.
        left_out = self.left_out[fold] if self.left_out else False
        return np.asarray(~((self.fold == fold) | (self.fold == TEST) | left_out))

    def validated(self) -> Indices:
        """Return the indices of the validation answers, fold after fold."""
        return np.concatenate([np.flatnonzero(self.fold == fold) for fold in range(self.folds)])

    def unseen_share(self, answers: Answers) -> float:
        """Return the share of validation answers with an object that their fold's fit lacks."""
        unseen, scored, everywhere = 0, 0, answers.per_object()
        for fold in range(self.folds):
            lacking = answers.take(~self.training(fold)).per_object() == everywhere
            shown = answers.triplets[self.fold == fold]
            unseen, scored = unseen + int(lacking[shown].any(axis=1).sum()), scored + len(shown)
        return unseen / max(scored, 1)

    def labels(self) -> list[str]:
        """Return each answer's fold as text: its number, `test` or `train`."""
        return [_NAMES.get(fold) or str(fold) for fold in self.fold.tolist()]

    def fingerprint(self) -> str:
        return hashlib.sha256(self.fold.astype("<i4").tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class Masks(Sequence[Mask]):
    """A mask for each fold, made when it is asked for. `of_fold` is pickled for other processes."""

    folds: int
    of_fold: Callable[[int], Mask]

    def __len__(self) -> int:
        return self.folds

    def __getitem__(self, fold: Any) -> Any:
        return self.of_fold(range(self.folds)[fold])


def fold_numbers(labels: "pd.Series[str]") -> Indices:
    """Turn the texts of `Split.labels` back into fold numbers."""
    codes, names = pd.factorize(labels)
    numbers = {name: fold for fold, name in _NAMES.items()}
    return np.array([numbers.get(name) or int(name) for name in names], np.int64)[codes]


def unit_of(by: By, answers: Answers) -> str:
    """Say what a split keeps together. By triplet, that is a question that gave several answers."""
    if by == "triplet" and answers.question is not None:
        return "question"
    return by if isinstance(by, str) else listing(by)


def make_split(dataset: Dataset, by: By, test: float | Mask, folds: int, seed: int) -> Split:
    """Deal whole clusters to the test split and the folds, at random and evenly by answers.

    `test` is a share of the answers, or marks the user's own test rows. By object, the objects
    are shuffled and an answer stays with the first of its question's. Parts are cut from the front,
    so that no answer of a later part shows an object of an earlier one.
    """
    # RandomState's streams are frozen across NumPy releases, so a run can always be resumed.
    random = np.random.RandomState(seed)
    if by == "object":
        places = random.permutation(len(dataset.answers.objects))[dataset.answers.triplets]
        cluster = places.min(axis=1)
        if (question := dataset.answers.question) is not None:
            cluster = pd.Series(cluster).groupby(question).transform("min").to_numpy()
    else:
        cluster = clusters(dataset, by)
    own_rows = isinstance(test, np.ndarray)
    dealt = ~test if isinstance(test, np.ndarray) else np.ones(len(cluster), dtype=bool)
    share = 0.0 if isinstance(test, np.ndarray) else test

    shares = {TRAIN: 1 - HOLD_OUT_SHARE, 0: HOLD_OUT_SHARE}
    if by == "object":
        shares = dict(reversed(shares.items()))
    if folds > 1:
        shares = dict.fromkeys(range(folds), 1 / folds)
    shares = {part: (1 - share) * size for part, size in shares.items()}
    if share:
        shares = {TEST: share} | shares

    sizes = np.bincount(cluster[dealt], minlength=cluster.max() + 1)
    order = np.flatnonzero(sizes) if by == "object" else random.permutation(np.flatnonzero(sizes))
    if len(order) < len(shares):
        unit = unit_of(by, dataset.answers) if isinstance(by, str) else f"({listing(by)}) value"
        raise InputError(
            f"split: the answers{' outside the test rows' if own_rows else ''} hold "
            f"{counted(len(order), unit)}, too few for {counted(folds, 'fold')}"
            f"{' and a test split' if share else ''}, which take {len(shares)}. "
            "Lower split.folds, change split.by, or bring more answers."
        )
    part_of = np.full(len(sizes), TEST)
    for part, members in zip(shares, _cut(order, sizes, list(shares.values())), strict=True):
        part_of[members] = part
    if by != "object" or folds == 1:
        return Split(folds, np.where(dealt, part_of[cluster], TEST), cluster)
    rest = order[part_of[order] != TEST]
    fold_of = np.full(len(dataset.answers.objects), TEST)
    fold_of[rest] = np.arange(len(rest)) % folds
    return _object_folds(folds, np.where(dealt, fold_of[cluster], TEST), cluster, fold_of[places])


def _object_folds(folds: int, fold: Indices, cluster: Indices, shown: Indices) -> Split:
    """Keep from each fold's training every answer with an object `shown` in that fold."""
    split = Split(folds, fold, cluster, Masks(folds, partial(_left_out, fold, shown)))
    if not all(split.training(each).any() for each in range(folds)):
        raise InputError(
            f"split: by object with {folds} folds, every answer shows an object of one fold, "
            "which leaves it nothing to train on. Use more folds, or split.folds: 1."
        )
    return split


def _left_out(fold: Indices, shown: Indices, number: int) -> Mask:
    return np.asarray((shown == number).any(axis=1) & (fold != number))


def clusters(dataset: Dataset, by: By) -> Indices:
    """Return a number for each answer, which is the same for answers that stay together."""
    answers = dataset.answers
    if by == "worker":
        if not answers.workers:
            raise InputError(
                'split.by is "worker", but the answers have no worker column. '
                "Name it in data.columns.worker, or split by triplet."
            )
        return answers.worker
    if by != "triplet":
        return ranks(sorted_codes(dataset.rows.extra[list(set(by))]))
    return answers.question_clusters()


def _cut(order: Indices, sizes: Indices, shares: Sequence[float]) -> list[Indices]:
    """Cut the shuffled clusters where the answers come nearest to each share; no part is empty."""
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    cuts = [0]
    for part, bound in enumerate(np.cumsum(shares[:-1]) * sizes.sum(), 1):
        latest = len(order) - (len(shares) - part)
        cuts.append(int(np.clip(np.searchsorted(middles, bound), cuts[-1] + 1, latest)))
    return np.split(order, cuts[1:])
