"""The noise ceiling: how well the answers to a repeated question predict each other."""

from dataclasses import dataclass

import numpy as np

from trainables.data.answers import Mask
from trainables.data.questions import Questions
from trainables.stats.metrics import majority_credit

#: A ceiling needs this many questions with two answers or more.
ENOUGH_REPEATS = 30


@dataclass(frozen=True, eq=False)
class Ceiling:
    """Lower and upper bounds on the best score of a model that does not know who answers."""

    repeated: Mask  # (answers,)
    questions: int
    accuracy: tuple[float, float]
    log_loss: tuple[float, float]


def noise_ceiling(questions: Questions) -> Ceiling | None:
    """Return the noise ceiling, or None if too few questions were answered more than once.

    One bound predicts an answer from all of its question's votes, which flatters, and the other
    from the rest of them. There each option gets half a vote more, so that none is impossible.
    """
    votes = questions.votes()
    several = votes.sum(axis=1) > 1
    if several.sum() < ENOUGH_REPEATS:
        return None
    repeated = several[questions.question]
    with_own = votes[questions.question[repeated]]
    own = np.eye(votes.shape[1], dtype=bool)[questions.given[repeated]]
    without = with_own - own

    def accuracy(counts: np.ndarray) -> float:
        return float(majority_credit(counts, own).mean())

    def log_loss(counts: np.ndarray) -> float:
        return float(-np.log(counts[own] / counts.sum(axis=1)).mean())

    return Ceiling(
        repeated,
        int(several.sum()),
        (accuracy(without), accuracy(with_own)),
        (log_loss(with_own), log_loss(without + 0.5)),
    )
