"""Sorting, ranks and connected components, checked against plain NumPy and SciPy calls."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trainables.data.answers import Answers
from trainables.data.ordering import ranks, sorting


@pytest.mark.parametrize("seed", range(20))
def test_sorting_is_lexsort(seed):
    random = np.random.default_rng(seed)
    pools = [random.integers(-1, random.choice([1, 3, 2**31]), size=4) for _ in range(seed % 6 + 1)]
    columns = np.array([random.choice(pool, size=seed**2 + 1) for pool in pools])
    order = np.lexsort(columns[::-1])
    np.testing.assert_array_equal(sorting(columns), order)
    np.testing.assert_array_equal(sorting(columns[:, order]), np.arange(len(order)))
    np.testing.assert_array_equal(
        ranks(columns), np.unique(columns.T, axis=0, return_inverse=True)[1].ravel()
    )


@pytest.mark.parametrize("count", [1, 30, 60, 100, 300])
def test_groups_are_connected_components(count):
    triplets = np.random.default_rng(count).integers(200, size=(count, 3))
    answers = Answers("anchored", ("",) * 200, (), triplets, np.full(count, -1))
    ends = (triplets[:, [0, 0]].ravel(), triplets[:, 1:].ravel())
    links = coo_array((np.ones(2 * count), ends), shape=(200, 200))
    np.testing.assert_array_equal(answers.groups(), connected_components(links, directed=False)[1])
