"""Whether answers look reversed, told from the answers alone.

Likeness passes on: two objects that are both like a third tend to be like each other. Reversed
answers make those two unlike, and no map can place objects so. Yet a map still fits them well above
chance, as it learns which objects are picked often. So that is taken out first, and what is left
gives each pair a score. The sum over all triangles of objects of the product of their three pairs'
scores is then positive for any likeness with a few dimensions or clusters, and negative for its
reverse.
"""

import numpy as np

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.pairs import distinct
from trainables.data.readers.layouts import Question

#: Answers look reversed if their `transitivity` is below this.
REVERSED_BELOW = -4.0
#: Of a larger study, the most shown objects and about this many answers are looked at.
_MOST_OBJECTS, _MOST_ANSWERS = 500, 150_000
_DEALS, _STEPS = 5, 20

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
    """Put a sign of reversal in a sentence, and add what to do about it."""
    return (
        f"The answers look reversed: {sign}. A model would still fit them, and its map would be "
        f"wrong. If workers picked {_REMEDIES[query, asked]}. If not, see whether data.columns or "
        "data.choice swaps the options."
    )


def reversal_warning(answers: Answers, asked: Question) -> str | None:
    """Return a warning if the reverse of the answers is clearly more like a likeness."""
    if (score := transitivity(answers, enough=0)) >= REVERSED_BELOW:
        return None
    sign = (
        "two objects that are both like a third come out as unlike each other "
        f"({-score:.0f} standard errors below chance)"
    )
    return warning_of(sign, answers.query, asked)


def transitivity(answers: Answers, enough: float = np.inf) -> float:
    """Return in standard errors how strongly likeness passes on. Random answers give about 0.

    The questions are dealt to three parts, and a triangle takes one side from each. Its sides are
    then independent under chance, even where one answer speaks of all three. The result is the mean
    of several deals, which stop once that is above `enough`.
    """
    random, cluster = np.random.RandomState(0), answers.question_clusters()
    sampled = (random.random_sample(cluster.max() + 1) < _MOST_ANSWERS / len(answers))[cluster]
    triplets, cluster = answers.triplets[sampled], cluster[sampled]
    triplets, place = _as_anchored(answers, triplets), _places(answers)
    cluster = np.resize(cluster, len(triplets))
    scores = []
    for _ in range(_DEALS):
        part = random.randint(3, size=cluster.max(initial=0) + 1)[cluster]
        scores.append(_triangles(*(_pair_scores(triplets[part == at], place) for at in range(3))))
        if np.mean(scores) > enough:
            break
    return float(np.mean(scores))


def rough_transitivity(answers: Answers) -> float:
    """Return a quicker score from all answers at once. It can rank readings, but is no test."""
    scores = _pair_scores(_as_anchored(answers, answers.triplets), _places(answers))
    return _triangles(scores, scores, scores)


def _as_anchored(answers: Answers, triplets: Indices) -> Indices:
    """Either of an odd one's pair is more like the other than like the odd one."""
    return (
        triplets if answers.query == "anchored" else np.vstack([triplets, triplets[:, [1, 0, 2]]])
    )


def _places(answers: Answers) -> Indices:
    """Number the objects that are shown most, and give all others the next number."""
    most_shown = np.argsort(-answers.per_object(), kind="stable")[:_MOST_OBJECTS]
    place = np.full(len(answers.objects), len(most_shown))
    place[most_shown] = np.arange(len(most_shown))
    return place


def _triangles(one: Floats, two: Floats, three: Floats) -> float:
    variance = (one**2 @ two**2 * three**2).sum()
    return float((one @ two * three).sum() / np.sqrt(variance)) if variance > 1e-6 else 0.0


def _pair_scores(triplets: Indices, place: Indices) -> Floats:
    """Return how much more often each pair was picked than its objects' popularity explains.

    Objects have their `place` in the square. Those with the place beyond its last are left out.
    """
    anchor, chosen, rejected = np.ascontiguousarray(triplets.T)
    count = len(place)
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
        np.bincount(place[anchor] * side + place[option], surprise, side**2)
        for option in (chosen, rejected)
    )
    scores = (won - lost).reshape(side, side)[:-1, :-1]
    return np.asarray(scores + scores.T, np.float64)
