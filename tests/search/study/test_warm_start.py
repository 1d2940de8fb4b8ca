"""Where a variant starts after a pilot, and the local search that follows."""

import math

import pytest

from search.ranking.records import Outcome, Proposal, Record
from search.study.warm_start import PatternSearch, starting_points

SPACE = """
space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    dim: {low: 1, high: 16, log: true}
    lambda0: {low: 0.01, high: 100, log: true}
"""


def trial(variant, **configuration):
    return Record(Proposal(0, variant, "crowdste", configuration, 0), Outcome("complete", 1, 1, ""))


def test_a_variant_starts_at_its_best_trial_and_then_at_the_familys_average(plan_of):
    ordered = [
        trial("tste", dim=2, lambda0=0.1),
        trial("tste", dim=8, lambda0=10),
        trial("ste", dim=4, lambda0=1e-6),
        trial("crowd-ste-s", dim=4, lambda0=1),
    ]
    starts = starting_points(plan_of(SPACE).variants, ordered, growth=4)
    assert list(starts) == ["tste", "ste"]
    average = {"dim": 8, "lambda0": pytest.approx(1)}
    assert starts == {"tste": [{"dim": 2, "lambda0": 0.1}, average], "ste": [{"dim": 4}, average]}


@pytest.mark.parametrize("seed", range(5))
def test_the_local_search_walks_from_a_corner_to_a_planted_minimum(plan_of, seed):
    variant = plan_of(SPACE).variants[0]
    search, tried = PatternSearch(variant), [{"dim": 1, "lambda0": 0.01}]

    def loss(point):
        return math.log(point["dim"] / 6) ** 2 + math.log10(point["lambda0"] / 3) ** 2

    for number in range(50):
        points = search.points(
            min(tried, key=loss), set(map(variant.key, tried)), 100 * seed + number
        )
        tried += [point for point in [next(points)] if point not in tried]
    assert all(variant.point_of(point) == point for point in tried)
    assert min(map(loss, tried)) < 0.02 * loss(tried[0])
