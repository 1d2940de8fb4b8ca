"""The time left and the cost that a running search shows."""

import time

import pytest

from search.reporting.terminal import Terminal
from search.reporting.time_left import TimeLeft


def estimates(ends, budget, seconds, before=0):
    left = TimeLeft(before)
    return [left.after(count, budget, now, seconds) for count, now in enumerate(ends, before + 1)]


@pytest.mark.parametrize(
    ("seconds", "budget", "said"),
    [(0.1, 400, "30 s"), (1, 700, "10 min"), (300, 136, "3.0 h"), (1, 100, None)],
)
def test_the_wait_for_machines_does_not_count_towards_the_pace(seconds, budget, said):
    ends = [600 + seconds * count for count in range(1, 101)]
    assert estimates(ends, budget, seconds)[-1] == (f"about {said} left" if said else "")


def test_trials_of_an_earlier_start_do_not_count_and_the_first_moments_say_nothing():
    said = estimates([8 + count for count in range(60)], 1660, 1, before=1000)
    assert (set(said[:4]), said[-1]) == ({""}, "about 10 min left")


def test_networks_that_finish_together_are_not_taken_for_quick_ones():
    assert estimates([600 + count for count in range(8)], 24, 600)[-1] == "about 20 min left"


def test_the_cost_is_shown_every_minute_and_rounded_up(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    priced, unpriced = Terminal(), Terminal()
    priced.meter(12.268)
    for now in range(150):  # noqa: B007
        priced.slots("")
        unpriced.slots("")
    lines = capsys.readouterr().out.splitlines()
    assert [each.split()[3] for each in lines] == ["$0.21", "$0.41"]
