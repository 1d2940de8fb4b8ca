"""An order of distinct questions in which objects, pairs and sides are balanced at every length.

The n objects are shuffled onto a circle. A round asks (i, i + d, i + e) for every i, and so shows
each object once in each position: a cyclic block design. It covers every pair that is d, e or
e - d steps apart, so each round takes offsets whose pairs have been shown least. The first has
d = 1, which connects all objects.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from trainables.data.answers import Indices, Query


def balanced_questions(
    query: Query, objects: int, count: int, random: np.random.Generator
) -> Indices:
    """Return `count` distinct questions as rows of three objects, or all if there are fewer."""
    rounds, circle = [np.empty((0, 3), np.int64)], np.arange(objects)[:, None]
    for offsets in _offsets(query, objects, random):
        if count <= 0:
            break
        rows = (circle + offsets) % objects
        # These offsets give every set of three objects three times.
        if query == "odd_one_out" and not (3 * offsets % objects).any():
            rows = rows[: objects // 3]
        rounds.append(_levelled(random.permutation(rows), objects)[:count])
        count -= len(rows)
    return random.permutation(objects)[np.concatenate(rounds)]


def _offsets(query: Query, n: int, random: np.random.Generator) -> Iterator[Indices]:
    """Yield each round's (0, d, e), until every question has been asked."""
    offset = np.arange(n)
    apart = np.minimum(offset, n - offset)
    # A round shows each pair of opposite objects twice.
    weight = np.where(2 * apart == n, 2, 1)
    # By steps apart: how often a pair has been shown, and how often as anchor and option.
    shown, with_anchor = np.zeros(n), np.zeros(n)
    is_free: dict[int, np.ndarray] = defaultdict(lambda: offset > 0)
    is_open, d = offset > 0, 1
    while True:
        between, is_free[d][d] = apart[(offset - d) % n], False
        twice = (apart == apart[d]) * 1 + (between == apart[d]) + (between == apart)
        cost = 2 * (shown[apart] + shown[between] + twice) + weight + weight[between]
        cost += (query == "anchored") * (with_anchor[apart] + (apart == apart[d]))
        e = _cheapest(cost, is_free[d], random)
        yield np.array([0, d, e])
        np.add.at(shown, [apart[d], apart[e], between[e]], weight[[d, e, between[e]]])
        np.add.at(with_anchor, apart[[d, e]], weight[[d, e]])
        same = [(d, e)] if query == "anchored" else [(d, e), (-d, e - d), (-e, d - e)]
        for one, other in np.mod(same + [pair[::-1] for pair in same], n).tolist():
            is_free[one][[one, other]] = False
            is_open[one] = is_free[one].any()
        if not is_open.any():
            return
        d = _cheapest(
            2 * shown[apart] + (query == "anchored") * with_anchor[apart], is_open, random
        )


def _cheapest(cost: np.ndarray, allowed: np.ndarray, random: np.random.Generator) -> int:
    return int(np.where(allowed, cost + random.random(len(cost)) / 2, np.inf).argmin())


def _levelled(rows: Indices, objects: int) -> Indices:
    """Order a round so that every prefix of it shows all objects about equally often."""
    times, ordered, waiting = [0] * objects, [], rows.tolist()
    for most in range(7):  # Before its last question, an object has been shown twice.
        later = []
        for row in waiting:
            if times[row[0]] + times[row[1]] + times[row[2]] > most:
                later.append(row)
                continue
            ordered.append(row)
            for shown in row:
                times[shown] += 1
        waiting = later
    return np.array(ordered)
