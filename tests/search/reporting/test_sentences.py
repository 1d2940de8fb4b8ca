"""The summary's claims follow from the intervals that stand beside them."""

import pandas as pd
import pytest

from search.reporting.sentences import more_answers, participants
from trainables.stats.intervals import Interval


@pytest.mark.parametrize(
    ("fall", "headline", "amount"),
    [
        (
            (0.06, 0.03, 0.09),
            "More answers would help.",
            "6% of its present value (95% interval 3% to 9%).",
        ),
        (
            (0.02, 0.004, 0.04),
            "More answers would help little.",
            "2.0% of its present value (95% interval 0.4% to 4.0%).",
        ),
        ((0.013, -0.001, 0.03), "More answers would help little.", "from nothing to 3%."),
        ((0.06, -0.01, 0.2), "It is unclear whether more answers would help.", "nothing to 20%."),
        ((0.0, -0.01, 0.01), "More answers would help little.", "not projected to lower"),
    ],
)
def test_more_answers_are_said_to_help_only_if_the_interval_excludes_zero(fall, headline, amount):
    said = more_answers.projected_fall(Interval(*fall), "log loss")
    assert (said.headline, amount in said.details) == (headline, True)


@pytest.mark.parametrize(
    ("p_careless", "expected"),
    [
        ([0, 0, 0], "Nobody appears to have answered at random."),
        ([0.9, 0, 0], "Of the 3 participants, one looks careless and seems to have"),
        ([0.9, 0.8, 0.3], "two look careless and seem to have answered mostly at random. For one"),
        ([0, 0.3, 0.3], "cannot be ruled out for two of the 3 participants."),
    ],
)
def test_careless_workers_are_counted_apart_from_undecided_ones(p_careless, expected):
    table = pd.DataFrame({"p_careless": p_careless, "above_chance": True})
    assert expected in participants.careless(table.assign(careless=table["p_careless"] > 0.5))
