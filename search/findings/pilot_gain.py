"""What further answers gained, measured on the test answers of the pilot that a run continues."""

import numpy as np
import pandas as pd

from search.config.plan import PILOT_SCORES
from search.ranking.comparisons import HeldOutSet
from trainables.stats.metrics import exact_mean


def gain_table(
    test_set: HeldOutSet, scores: pd.DataFrame, pilot_scores: pd.DataFrame
) -> pd.DataFrame | None:
    """Compare the two winners' scores on those test answers that both runs have, in pairs.

    Both tables have a row for each answer of `test_set`. There is a row for each metric.
    """
    rows = np.flatnonzero(pilot_scores.notna().all(axis=1))
    if not len(rows):
        return None
    common = HeldOutSet(
        test_set.answers.take(rows), test_set.cluster[rows], test_set.by, "log_loss"
    )
    table = []
    for metric, column in PILOT_SCORES.items():
        before, now = (own.to_numpy(float)[rows] for own in (pilot_scores[column], scores[metric]))
        table.append(
            {"metric": metric, "test_answers": len(rows)}
            | {"pilot": exact_mean(before), "continued": exact_mean(now)}
            | common.clustering.interval(now - before).columns("change")
        )
    return pd.DataFrame(table)
