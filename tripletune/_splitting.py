"""Cross-validation that keeps the repeats of a triplet in one fold."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from search.config.sources import load_study
from trainables.data.answers import Answers, Indices
from trainables.errors import InputError, counted
from tripletune._inputs import Source, data_spec, with_answers
from tripletune._notices import notify
from tripletune._settings import seed_of

_CHAINS = (
    "The questions come in chains: each question keeps the pair that was just chosen, and so "
    "reveals the previous answer. Folds by triplet split the chains, which makes the scores too "
    "optimistic. Use GroupKFold with each answer's chain or worker."
)


class TripletKFold(BaseCrossValidator):  # type: ignore[misc]
    """K-fold splitter that keeps all answers to the same three objects together, as a search does.

    `KFold` puts repeats of a triplet in both the training and the test set, which rewards a model
    for memorising them. Rows without a usable answer, such as attention checks, are spread evenly
    over the folds. If `read_answers` added the column `from_question`, as it does for rankings, all
    answers derived from one question stay together.

    Parameters
    ----------
    n_splits
        The number of folds.
    random_state
        The seed of the folds. With None, each call gives different folds.

    Examples
    --------
    >>> import tripletune as tt
    >>> from sklearn.model_selection import cross_val_score
    >>> answers = tt.simulate(objects=15, answers=3000, repeats=5).answers
    >>> scores = cross_val_score(tt.TripletEmbedding(dim=2), answers, cv=tt.TripletKFold(3))
    >>> len(scores), bool(scores.min() > 0.65)
    (3, True)
    """

    def __init__(
        self, n_splits: int = 5, *, random_state: int | np.random.RandomState | None = 0
    ) -> None:
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of folds.

        >>> import tripletune as tt
        >>> tt.TripletKFold().get_n_splits()
        5
        """
        return self.n_splits

    def split(
        self, X: Source, y: ArrayLike | None = None, groups: object = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """Yield the positions of each fold's training and test rows. `groups` is not used.

        >>> import tripletune as tt
        >>> triplets = [[1, 2, 3], [4, 5, 6], [2, 1, 3]]
        >>> sorted(test.tolist() for train, test in tt.TripletKFold(2).split(triplets))
        [[0, 2], [1]]
        """
        if not isinstance(self.n_splits, Integral) or self.n_splits < 2:
            raise InputError(f"n_splits must be a whole number, at least 2, got {self.n_splits!r}.")
        keys, frame = with_answers({}, X, y if hasattr(X, "columns") else None)
        keys = {key: keys[key] for key in keys.keys() & {"path", "layout"}}  # No image is needed.
        rows, _ = load_study(data_spec(keys, frame), frame=frame)
        if frame is None or rows.used is None or len(rows.used) != len(X):
            raise InputError(
                "Folds need a data frame or an array with one row for each answer. Pass the "
                "result of tripletune.read_answers."
            )
        notify([_CHAINS] if rows.chain_split else [])
        cluster = Answers.from_table(rows.query, rows.table).question_clusters()
        if (count := int(cluster.max()) + 1) < self.n_splits:
            raise InputError(
                f"The answers hold {counted(count, 'triplet')}, too few for {self.n_splits} folds. "
                "Lower n_splits, or collect more answers."
            )
        random = np.random.RandomState(seed_of(self.random_state))
        fold = np.arange(len(rows.used)) % self.n_splits
        fold[rows.used] = random.permutation(count)[cluster] % self.n_splits
        for number in range(self.n_splits):
            yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)
