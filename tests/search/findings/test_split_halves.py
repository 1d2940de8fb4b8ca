"""Split-half reliability over many splits, and its interval."""

from dataclasses import replace

import numpy as np
import pytest

from search.findings import split_halves as module
from search.findings.split_halves import one_split, prediction_interval, reliability, split_halves
from tests.helpers import simulated_answers
from trainables.registry import REFERENCE

CONFIGURATION = REFERENCE.quick_model(2, True)
CURVE = [{"reported": False}, {"reported": True, "configuration": CONFIGURATION}]
OF_WINNER = {"halves": "workers", "pairs": 66, "correlation": 0.5}


@pytest.fixture
def answers(monkeypatch):
    monkeypatch.setattr(module, "MOST_SPLITS", 6)
    return simulated_answers(objects=12, workers=12, answers=1500)


def test_it_is_the_mean_over_different_splits_and_repeats_under_its_seed(answers):
    each = [split["correlation"] for split in split_halves(answers, CONFIGURATION, 0)]
    found = reliability(answers, OF_WINNER, CURVE, 0)
    assert len(set(each)) == found["splits"] == 6
    assert 0.7 < found["low"] < found["correlation"] == np.mean(each) < found["high"] < 1
    assert (found["model"], found["winner_correlation"]) == ("reference", 0.5)


def test_the_halves_of_random_answers_do_not_agree(answers):
    triplets = answers.triplets.copy()
    triplets[:, 1:] = np.random.default_rng(0).permuted(triplets[:, 1:], axis=1)
    found = reliability(replace(answers, triplets=triplets), OF_WINNER, CURVE, 0)
    assert found["low"] < 0 < found["high"]


def test_a_large_study_gets_fewer_splits(answers, monkeypatch):
    monkeypatch.setattr(module, "_ANSWERS_IN_ALL", len(answers))
    assert reliability(answers, OF_WINNER, CURVE, 0)["splits"] == module.FEWEST_SPLITS


@pytest.mark.parametrize("curve", [[], CURVE[:1]])
def test_the_winners_split_stands_where_the_reference_model_learns_nothing(answers, curve):
    assert reliability(answers, OF_WINNER, curve, 0) == one_split(OF_WINNER)


@pytest.mark.parametrize("splits", [5, 20, 200])
def test_the_interval_holds_a_further_split_95_times_in_100_however_many_there_are(splits):
    held = []
    for further, *others in np.tanh(np.random.default_rng(0).normal(1.5, 0.2, (1000, splits + 1))):
        low, high = prediction_interval(others)
        held.append(low < further < high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.02)


def test_splits_that_agree_perfectly_have_a_finite_interval():
    assert prediction_interval([1.0] * 5) == pytest.approx((1, 1), abs=1e-5)
