"""The split that all trials of a run share: test answers, and validation folds over the rest."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.data.dataset import Dataset
from trainables.data.ordering import ranks, sorted_codes
from trainables.errors import InputError, counted, listing

TEST = -1
#: With a single hold-out, the answers that are trained on and never validated.
TRAIN = -2
#: The part of a cluster that has not been assigned yet.
UNDEALT = -3
HOLD_OUT_SHARE = 0.2
_NAMES = {TEST: "test", TRAIN: "train"}
#: The label of an unscored answer whose cluster is in the test split.
_WITHHELD = "withheld"
#: Only the answers to random questions are scored, provided that there are at least _FEWEST_RANDOM
#: of them, and that they make up _LEAST_RANDOM_SHARE of all answers or number _PLENTY_RANDOM.
_FEWEST_RANDOM, _LEAST_RANDOM_SHARE, _PLENTY_RANDOM = 200, 0.1, 2000

By = Literal["triplet", "worker", "object"] | Sequence[str]


@dataclass(frozen=True, eq=False)
class Split:
    """Each answer's fold (from 0, or TEST, or TRAIN) and its cluster, which is never divided.

    For each fold, `left_out` marks answers of other folds that its fit may not train on either.
    `unscored` answers are held out with their fold like any other, but count in no score.
    """

    folds: int
    fold: Indices
    cluster: Indices
    left_out: Sequence[Mask] | None = None
    unscored: Mask | None = None

    @classmethod
    def from_table(cls, folds: int, table: pd.DataFrame, cluster: Indices) -> Self:
        """Return the split that `to_table` wrote, without `left_out`."""
        codes, names = pd.factorize(table["fold"])
        numbers = {name: fold for fold, name in _NAMES.items()} | {_WITHHELD: TEST}
        fold = np.array([numbers.get(name) or int(name) for name in names], np.int64)[codes]
        unscored = ~table["scored"].to_numpy(bool) if "scored" in table else None
        return cls(folds, fold, cluster, unscored=unscored)

    def to_table(self) -> pd.DataFrame:
        table = pd.DataFrame({"fold": self.labels(), "cluster": self.cluster})
        return table if self.unscored is None else table.assign(scored=~self.unscored)

    def scored(self, fold: int) -> Mask:
        """Mark the answers that a fold, or the test split, scores."""
        return np.asarray((self.fold == fold) & self.scorable)

    @cached_property
    def scorable(self) -> Mask:
        return np.ones(len(self.fold), dtype=bool) if self.unscored is None else ~self.unscored

    def training(self, fold: int) -> Mask:
        """Mark the answers that train the model which scores a fold, or the test split."""
        if fold == TEST and self.folds > 1:
            return np.asarray(self.fold != TEST)
        fold = max(fold, 0)  # A single hold-out's model scores the test split too.
        left_out = self.left_out[fold] if self.left_out else False
        return np.asarray(~((self.fold == fold) | (self.fold == TEST) | left_out))

    def validated(self) -> Indices:
        """Return the indices of the validation answers, fold after fold."""
        return np.concatenate([np.flatnonzero(self.scored(fold)) for fold in range(self.folds)])

    def unseen_share(self, answers: Answers) -> float:
        """Return the share of validation answers with an object not seen in training."""
        unseen, scored, everywhere = 0, 0, answers.per_object()
        for fold in range(self.folds):
            lacking = answers.take(~self.training(fold)).per_object() == everywhere
            shown = answers.triplets[self.scored(fold)]
            unseen, scored = unseen + int(lacking[shown].any(axis=1).sum()), scored + len(shown)
        return unseen / max(scored, 1)

    def labels(self) -> list[str]:
        """Return each answer's fold as text: its number, `test`, `train` or `withheld`."""
        labels = [_NAMES.get(fold) or str(fold) for fold in self.fold.tolist()]
        for row in np.flatnonzero((self.fold == TEST) & ~self.scorable):
            labels[row] = _WITHHELD
        return labels

    def fingerprint(self) -> str:
        unscored = b"" if self.unscored is None else self.unscored.tobytes()
        return hashlib.sha256(self.fold.astype("<i4").tobytes() + unscored).hexdigest()


@dataclass(frozen=True, eq=False)
class Masks(Sequence[Mask]):
    """A mask for each fold, computed on demand. `of_fold` must be picklable for other processes."""

    folds: int
    of_fold: Callable[[int], Mask]

    def __len__(self) -> int:
        return self.folds

    def __getitem__(self, fold: Any) -> Any:
        return self.of_fold(range(self.folds)[fold])


def unit_of(by: By, answers: Answers) -> str:
    """Name the unit that a split keeps together.

    A split by triplet keeps whole questions together if one question gave several answers.
    """
    if by == "triplet" and answers.question is not None:
        return "question"
    return by if isinstance(by, str) else listing(by)


def make_split(dataset: Dataset, by: By, test: float | Mask, folds: int, seed: int) -> Split:
    """Randomly assign whole clusters to the test split and the folds, balancing scored answers.

    `test` is a share of the answers, or a mask of the user's own test rows. In a split by object,
    the objects are shuffled, and each answer belongs to the cluster of whichever of its question's
    objects comes first. The parts are cut from the front of that order, so that no answer in a
    later part shows an object of an earlier part.
    """
    # RandomState's streams are frozen across NumPy releases, so a run can always be resumed.
    random, answers = np.random.RandomState(seed), dataset.answers
    places = object_places(answers, seed) if by == "object" else None
    cluster = clusters(dataset, by) if places is None else object_clusters(answers, places)
    own_rows = isinstance(test, np.ndarray)
    dealt = ~test if isinstance(test, np.ndarray) else np.ones(len(cluster), dtype=bool)
    share = 0.0 if isinstance(test, np.ndarray) else test
    shares, unscored = shares_of(folds, share, by), unscored_answers(dataset) & dealt

    counting = dealt if by == "object" else dealt & ~unscored
    sizes = np.bincount(cluster[counting], minlength=cluster.max() + 1)
    order = np.flatnonzero(sizes) if by == "object" else random.permutation(np.flatnonzero(sizes))
    if len(order) < len(shares):
        unit = unit_of(by, answers) if isinstance(by, str) else f"({listing(by)}) value"
        raise InputError(
            f"split: the {'random ' if unscored.any() else ''}answers"
            f"{' outside the test rows' if own_rows else ''} hold "
            f"{counted(len(order), unit)}, too few for {counted(folds, 'fold')}"
            f"{' and a test split' if share else ''}, which need {len(shares)}. "
            "Lower split.folds, change split.by, or collect more answers."
        )
    part_of = np.full(len(sizes), UNDEALT)
    for part, members in zip(shares, _cut(order, sizes, list(shares.values())), strict=True):
        part_of[members] = part
    if by == "object" and folds > 1:
        rest = order[part_of[order] != TEST]
        part_of[rest] = np.arange(len(rest)) % folds
    # A cluster with nothing to score would be wasted on the test split.
    part_of = deal_rest(
        part_of, cluster[unscored], shares_of(folds, 0, by), random.rand(len(sizes))
    )
    fold = np.where(dealt, part_of[cluster], TEST)
    split = Split(folds, fold, cluster, unscored=unscored if unscored.any() else None)
    return require_scores(split if places is None else with_unseen_objects(split, answers, places))


def require_scores(split: Split) -> Split:
    """Return the split, or raise InputError if one of its folds has no answer to score."""
    if all(split.scored(fold).any() for fold in range(split.folds)):
        return split
    raise InputError(
        "split: a fold has no answer to score, because answers to adaptive questions are not "
        "scored. Use another split, or collect more answers to random questions."
    )


def unscored_answers(dataset: Dataset, always: bool = False) -> Mask:
    """Mark the answers to adaptive questions, `always` or if enough others are left to score.

    Those questions were chosen for being hard, so scores on them understate a model.
    """
    adaptive = dataset.adaptive
    enough = np.clip(_LEAST_RANDOM_SHARE * len(adaptive), _FEWEST_RANDOM, _PLENTY_RANDOM)
    return np.asarray(adaptive & (always or np.count_nonzero(~adaptive) >= enough))


def shares_of(folds: int, test: float, by: By) -> dict[int, float]:
    """Return each part's share of the answers, in the order in which the parts are cut."""
    shares = {TRAIN: 1 - HOLD_OUT_SHARE, 0: HOLD_OUT_SHARE}
    if by == "object":
        shares = dict(reversed(shares.items()))
    if folds > 1:
        shares = dict.fromkeys(range(folds), 1 / folds)
    shares = {part: (1 - test) * size for part, size in shares.items()}
    return {TEST: test} | shares if test else shares


def deal_rest(
    part_of: Indices, cluster: Indices, shares: Mapping[int, float], lots: Floats
) -> Indices:
    """Assign the UNDEALT clusters to parts, so that the parts' sizes come closest to `shares`.

    `cluster` gives the cluster of each answer that counts towards those sizes. `lots` has a random
    number for each cluster, and the clusters with the lowest numbers go to the first part.
    """
    sizes, parts = np.bincount(cluster, minlength=len(part_of)), np.array(list(shares))
    new = np.flatnonzero((part_of == UNDEALT) & (sizes > 0))
    new = new[lots[new].argsort(kind="stable")]
    if not len(new):
        return part_of
    have = np.array([sizes[part_of == part].sum() for part in parts])
    lacking = (np.array(list(shares.values())) * (have.sum() + sizes[new].sum()) - have).clip(0)
    middles = (np.cumsum(sizes[new]) - sizes[new] / 2) / sizes[new].sum()
    part_of = part_of.copy()
    part_of[new] = parts[np.searchsorted(np.cumsum(lacking) / lacking.sum(), middles)]
    return part_of


def object_places(answers: Answers, seed: int) -> Indices:
    """Return each object's position in the shuffled order of a split by object."""
    return np.random.RandomState(seed).permutation(len(answers.objects))


def object_clusters(answers: Answers, places: Indices) -> Indices:
    """Return for each answer the lowest shuffled position among the objects of its question."""
    cluster: Indices = places[answers.triplets].min(axis=1)
    if answers.question is None:
        return cluster
    return pd.Series(cluster).groupby(answers.question).transform("min").to_numpy()


def with_unseen_objects(split: Split, answers: Answers, places: Indices) -> Split:
    """Return a split by object in which no fold trains on an answer that shows its objects."""
    cluster, validated = object_clusters(answers, places), split.fold != TEST
    if split.folds == 1:
        return replace(split, cluster=cluster)
    fold_of = np.full(len(places), TEST)
    fold_of[cluster[validated]] = split.fold[validated]
    left_out = Masks(split.folds, partial(_left_out, split.fold, fold_of[places[answers.triplets]]))
    split = replace(split, cluster=cluster, left_out=left_out)
    if not all(split.training(fold).any() for fold in range(split.folds)):
        raise InputError(
            f"split: by object with {split.folds} folds, every answer shows one of the objects "
            "that a fold holds out, so that fold has nothing to train on. Use more folds, or "
            "split.folds: 1."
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
