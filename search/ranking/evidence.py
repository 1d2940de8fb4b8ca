"""Tests of whether answers show anything. If not, a run claims no winner, map or careful worker."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import entr, stdtrit

from search.ranking.comparisons import HeldOutSet, chance
from search.ranking.records import Record
from trainables.data.answers import PAIRS, ROLES, Answers
from trainables.stats.intervals import ENOUGH_WORKERS, Clustering

#: The level that a search's trials share. It is low, as folds that train each other agree by luck
#: more often than their standard error says.
_LUCK = 0.01
#: With fewer test triplets, equal scores can give an interval of no width.
_FEWEST_TRIPLETS = 5
#: A crowd favours a side if that side's share of the answers is this far above chance.
_SIDE_BIAS = 0.1


def beats_chance_on_test(test_set: HeldOutSet, scores: pd.DataFrame) -> bool:
    """Say whether the 95% interval of these scores lies on the better side of chance.

    The question is whether these workers' answers can be predicted. So a handful of workers, or of
    the split's other clusters, are taken as given and not as a sample.
    """
    kinds = [
        each
        for name, each in test_set.kinds.items()
        if len(np.unique(each)) >= (_FEWEST_TRIPLETS if name == "triplet" else ENOUGH_WORKERS)
    ]
    if not kinds:
        return False
    between = Clustering(kinds).interval(
        test_set.values(scores) - chance(test_set.answers, test_set.metric)
    )
    return between.high < 0 if test_set.metric == "log_loss" else between.low > 0


def beats_chance_on_validation(complete: Sequence[Record], answers: Answers, clusters: int) -> bool:
    """Say whether a trial's log loss is further below chance than the luckiest could be."""
    if not complete or clusters < 2:
        return False
    margin = float(stdtrit(clusters - 1, 1 - _LUCK / len(complete)))
    return any(
        each.outcome.score("log_loss") + margin * each.outcome.standard_error("log_loss")
        < chance(answers, "log_loss")
        for each in complete
    )


def follows_the_layout(rows: pd.DataFrame, answers: Answers, complete: Sequence[Record]) -> bool:
    """Say whether sides in one fixed order of the objects predict as well as any trial.

    A crowd that presses left can be predicted when questions list their objects in order. Many
    exports put the chosen option first, but then no one order of the objects gives the sides.
    """
    *shown, answer = ROLES[answers.query]
    sides = shown[-len(PAIRS[answers.query]) :]
    shares = np.array([(rows[side] == rows[answer]).mean() for side in sides])
    best = min((each.outcome.score("log_loss") for each in complete), default=math.inf)
    if shares.max() < 1 / len(sides) + _SIDE_BIAS or best < entr(shares).sum():
        return False
    from scipy.sparse import coo_array  # It is slow to import.
    from scipy.sparse.csgraph import connected_components

    places, options = pd.factorize(pd.concat([rows[side] for side in sides]))
    before, after = places[: -len(rows)], places[len(rows) :]
    links = coo_array((np.ones(len(before)), (before, after)), (len(options),) * 2).tocsr()
    in_order = connected_components(links, connection="strong")[0] == len(options)
    return bool(in_order and links.nnz >= 2 * len(options))  # Few links are in order by luck.
