"""The Crowd-STE paper's category-based accuracy: whether objects are nearer to their category."""

from collections.abc import Sequence

import numpy as np

from trainables.contract import MapModel
from trainables.data.answers import Indices
from trainables.stats.metrics import TIE_TOLERANCE

#: With more labelled objects than this, an evenly spaced sample serves as the anchors.
MOST_ANCHORS = 1000


def category_triplets(labels: Sequence[str]) -> Indices:
    """Return every (i, j, k) with i < j of one category and k of another. Skip blank labels."""
    given = np.array(labels, dtype=object)
    labelled = np.flatnonzero(given != "")
    same = given[labelled, None] == given[labelled]
    first, second = np.nonzero(np.triu(same, 1))
    pair, third = np.nonzero(~same[first])
    return labelled.take(np.column_stack([first[pair], second[pair], third]))


def category_accuracy(model: MapModel, labels: Sequence[str], groups: Indices) -> float:
    """Return the accuracy on category triplets within a component, with i or j as the anchor."""
    given = np.array(labels, dtype=object)
    labelled = np.flatnonzero(given != "")
    right = total = 0.0
    for anchor in labelled[:: max(-(-len(labelled) // MOST_ANCHORS), 1)]:
        others = labelled[(groups[labelled] == groups[anchor]) & (labelled != anchor)]
        similar = model.log_similarities(np.full(len(others), anchor), others)
        same = given[others] == given[anchor]
        strangers = np.sort(similar[~same])
        for margin in (-TIE_TOLERANCE, TIE_TOLERANCE):  # A tie earns a half.
            right += np.searchsorted(strangers, similar[same] + margin).sum() / 2
        total += same.sum() * len(strangers)
    return right / total if total else np.nan
