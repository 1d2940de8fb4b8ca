"""Detect reversed answers (the less alike option recorded as the more alike) from the data alone.

Similarity is roughly transitive: two objects that are both similar to a third tend to be similar to
each other. Reversed answers make those two objects dissimilar, which no embedding can represent. An
embedding still fits reversed answers well above chance, because it learns which objects are picked
often. This popularity is therefore removed first, and the residuals give each pair of objects a
score. The statistic is the sum, over all triangles of objects, of the product of the three pairs'
scores. It is positive for any similarity structure with a few dimensions or clusters, and negative
for its reverse.
"""

import numpy as np

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.pairs import distinct
from trainables.data.readers.layouts import Question

#: Answers look reversed if their `transitivity` is below this.
REVERSED_BELOW = -4.0
#: A larger study is sampled: its most often shown objects, and about this many of its answers.
_MOST_OBJECTS, _MOST_ANSWERS = 500, 150_000
_PARTITIONS, _STEPS = 5, 20

_REMEDIES = {
    ("anchored", "more_alike"): "the option that is less like the anchor, set data.question to "
    "less_alike",
    ("anchored", "less_alike"): "the option that is more like the anchor, set data.question to "
    "more_alike",
    ("odd_one_out", "more_alike"): "the most central of the three, set data.question to "
    "most_central",
    ("anchored", "most_central"): "the odd one of the three, remove data.question",
}


def warning_of(sign: str, query: str, asked: Question) -> str:
    """Return the warning about reversed answers, with the evidence (`sign`) and the remedy."""
    return (
        f"The answers look reversed: {sign}. A model would still fit them, but its embedding would "
        f"be wrong. If workers picked {_REMEDIES[query, asked]}. Otherwise, check whether "
        "data.columns or data.choice swaps the options."
    )


def reversal_warning(answers: Answers, asked: Question) -> str | None:
    """Return a warning if the answers are clearly less transitive than random answers would be."""
    if (score := transitivity(answers, enough=0)) >= REVERSED_BELOW:
        return None
    sign = (
        "two objects that are both judged similar to a third tend to be judged dissimilar to each "
        f"other ({-score:.0f} standard errors below chance)"
    )
    return warning_of(sign, answers.query, asked)


def transitivity(answers: Answers, enough: float = np.inf) -> float:
    """Return how transitive the answers are, as a z-score. Random answers give about 0.

    The questions are randomly divided into three parts, and each triangle takes one side from each
    part. The sides are then independent under chance, even when one answer involves all three
    objects. The result is the mean over several such partitions, stopping early once the mean
    exceeds `enough`.
    """
    random, cluster = np.random.RandomState(0), answers.question_clusters()
    sampled = (random.random_sample(cluster.max() + 1) < _MOST_ANSWERS / len(answers))[cluster]
    triplets, cluster = answers.triplets[sampled], cluster[sampled]
    triplets, index = _as_anchored(answers, triplets), _matrix_indices(answers)
    cluster = np.resize(cluster, len(triplets))
    scores = []
    for _ in range(_PARTITIONS):
        part = random.randint(3, size=cluster.max(initial=0) + 1)[cluster]
        scores.append(_triangles(*(_pair_scores(triplets[part == at], index) for at in range(3))))
        if np.mean(scores) > enough:
            break
    return float(np.mean(scores))


def rough_transitivity(answers: Answers) -> float:
    """Return a faster transitivity score, computed from all answers at once.

    It can rank the interpretations of a file, but it is not a valid significance test.
    """
    scores = _pair_scores(_as_anchored(answers, answers.triplets), _matrix_indices(answers))
    return _triangles(scores, scores, scores)


def _as_anchored(answers: Answers, triplets: Indices) -> Indices:
    """Return anchored triplets. An odd-one-out answer gives two, one for each of its alike pair."""
    return (
        triplets if answers.query == "anchored" else np.vstack([triplets, triplets[:, [1, 0, 2]]])
    )


def _matrix_indices(answers: Answers) -> Indices:
    """Number the most often shown objects from 0, and give all the others the next number."""
    most_shown = np.argsort(-answers.per_object(), kind="stable")[:_MOST_OBJECTS]
    index = np.full(len(answers.objects), len(most_shown))
    index[most_shown] = np.arange(len(most_shown))
    return index


def _triangles(one: Floats, two: Floats, three: Floats) -> float:
    variance = (one**2 @ two**2 * three**2).sum()
    return float((one @ two * three).sum() / np.sqrt(variance)) if variance > 1e-6 else 0.0


def _pair_scores(triplets: Indices, index: Indices) -> Floats:
    """Return how much more often each pair was picked than its objects' popularity explains.

    The result is a symmetric matrix, and `index` gives each object's row in it. Objects whose index
    is beyond the last row are left out.
    """
    anchor, chosen, rejected = np.ascontiguousarray(triplets.T)
    count = len(index)
    keys, of_answer = distinct(chosen * count + rejected, count**2)
    (winner, loser), times = np.divmod(keys, count), np.bincount(of_answer)
    offered = np.bincount(triplets[:, 1:].ravel(), minlength=count).clip(1)
    left = np.ones(len(keys))
    for _ in range(_STEPS):  # Least squares for each object's popularity, by damped Jacobi steps.
        balance = np.bincount(winner, times * left, count) - np.bincount(loser, times * left, count)
        step = balance / (2 * offered)
        left -= step[winner] - step[loser]
    surprise = left[of_answer]
    side = min(count, _MOST_OBJECTS) + 1
    won, lost = (
        np.bincount(index[anchor] * side + index[option], surprise, side**2)
        for option in (chosen, rejected)
    )
    scores = (won - lost).reshape(side, side)[:-1, :-1]
    return np.asarray(scores + scores.T, np.float64)
