import math

import numpy as np
import pytest

from trainables.stats import metrics


def test_scores_by_hand():
    scored = np.log([[0.5, 0.3, 0.2], [0.2, 0.4, 0.4], [0.4, 0.4, 0.2], [1 / 3, 1 / 3, 1 / 3]])
    assert metrics.credit(scored).tolist() == [1, 0, 1 / 2, 1 / 3]
    assert metrics.accuracy(scored) == pytest.approx(11 / 24)
    assert metrics.log_loss(scored) == pytest.approx(-math.log(0.5 * 0.2 * 0.4 / 3) / 4)


def test_standard_error_counts_a_repeated_answer_once():
    values = np.random.default_rng(0).normal(size=50)
    plain = values.std(ddof=1) / math.sqrt(50)
    assert metrics.clustered_standard_error(values, np.arange(50)) == pytest.approx(plain)
    repeated = metrics.clustered_standard_error(values.repeat(4), 3 * np.arange(50).repeat(4))
    assert repeated == pytest.approx(plain)
    assert math.isnan(metrics.clustered_standard_error(values, np.full(50, 7)))
