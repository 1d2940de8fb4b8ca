"""The table of workers, checked on a small study with known counts, and the screening rules."""

import math

import numpy as np
import pytest

from tests.trainables.data.readers.studies import faults_of
from trainables.data.readers.conduct.workers import Screening
from trainables.data.readers.form import Form
from trainables.data.readers.reading import read_answers

STUDY = """anchor,left,right,choice,worker,WorkTimeInSeconds
a,b,c,b,keen,2
a,c,b,b,keen,4
a,a,c,a,keen,9
a,c,a,a,keen,
a,b,c,,keen,timed out
a,b,c,b,lax,1
d,b,c,b,lax,1
b,a,c,a,lax,1
b,a,c,c,lax,1
a,a,c,c,lax,1
a,c,a,a,lax,1
a,c,a,tie,lax,1
a,a,a,a,lax,1
a,b,c,tie,unsure,7
a,b,c,c,brief,-1
a,b,c,c,,3
"""


def test_the_table(write):
    table = read_answers([write(STUDY)]).conduct.set_index("worker")
    expected = {
        "answers": [1, 2, 4, 0],
        "blank": [0, 1, 0, 0],
        "ties": [0, 0, 0, 1],
        "checks": [0, 2, 4, 0],
        "pass_rate": [math.nan, 1, 1 / 3, math.nan],
        "mean_time": [math.nan, 5, 1, 7],
        "median_time": [math.nan, 4, 1, 7],
        "time_unit": ["s"] * 4,
        "side": ["right", "left", "left", ""],
        "side_bias": [0.5, 0, 0.25, math.nan],
        "left_out": [""] * 4,
    }
    assert list(table.index) == ["brief", "keen", "lax", "unsure"]
    np.testing.assert_equal(table.to_dict("list"), expected)


@pytest.mark.parametrize(
    ("text", "pass_rate", "side_bias"),
    [
        ("a,b,c,odd,worker\nx,x,y,y,w\nx,y,x,x,w\ny,x,x,y,w\nx,y,z,z,w\nx,y,z,y,w\n", 2 / 3, 1 / 6),
        ("head,winner,loser,worker\nx,x,y,w\nx,y,x,w\nx,y,z,w\nx,z,y,w\n", 1 / 2, math.nan),
        ("anchor,left,right,choice,worker\nx,y,z,y,w\nx,z,y,z,w\n", math.nan, math.nan),
    ],
)
def test_checks_and_sides_in_other_layouts(write, text, pass_rate, side_bias):
    (row,) = read_answers([write(text)]).conduct.to_dict("records")
    np.testing.assert_allclose([row["pass_rate"], row["side_bias"]], [pass_rate, side_bias])


@pytest.mark.parametrize(
    ("screening", "excluded", "answers"),
    [
        (Screening(), {}, 7),
        (Screening(exclude=["lax"]), {"lax": "listed"}, 3),
        (Screening(min_seconds=1), {}, 7),
        (Screening(min_seconds=5, min_pass_rate=0.5), {"lax": "too fast, failed checks"}, 3),
        (Screening(min_seconds=4.5), {"lax": "too fast"}, 3),
        (Screening(min_median_seconds=4.5), {"keen": "too fast", "lax": "too fast"}, 1),
        (Screening(max_side_bias=0.25), {"brief": "one-sided"}, 6),
        (Screening(max_side_bias=0), {"brief": "one-sided", "lax": "one-sided"}, 2),
        (Screening(min_answers=2), {"brief": "too few answers", "unsure": "too few answers"}, 6),
    ],
)
def test_screening(write, screening, excluded, answers):
    rows = read_answers([write(STUDY)], screening=screening)
    assert (rows.excluded, len(rows.table)) == (excluded, answers)
    assert not set(rows.table["worker"]) & set(excluded)
    assert len(rows.conduct) == 4


def test_an_excluded_workers_contradictions_do_not_count(write):
    path = write("anchor,left,right,choice,worker\na,b,c,b,1.0\na,b,c,x,2.0\n")
    for name in ("2", "2.0"):
        assert read_answers([path], screening=Screening([name])).excluded == {"2": "listed"}


@pytest.mark.parametrize(
    ("text", "screening", "message"),
    [
        (STUDY, Screening(["kean"]), 'has "kean", who is not in the answers. Did you mean "keen"?'),
        (STUDY, Screening(min_answers=9), "all workers with answers are left out"),
        (STUDY.replace("worker", "who"), Screening(["keen"]), "need a worker column"),
        (
            STUDY.replace("WorkTimeInSeconds", "x"),
            Screening(min_seconds=1),
            "no column of response times",
        ),
        (STUDY.replace(",4\n", ",4 s\n"), Screening(min_seconds=1), 'line 3: the time "4 s"'),
        (STUDY[: STUDY.index("a,a")], Screening(min_pass_rate=0.5), "needs attention checks"),
        (
            STUDY.replace("WorkTime", "x"),
            Screening(min_median_seconds=1),
            "no column of response times",
        ),
        (
            "head,winner,loser,worker\nx,y,z,w\n",
            Screening(max_side_bias=0.3),
            "the side on which each option",
        ),
    ],
    ids=range(8),
)
def test_screening_that_cannot_be_done_is_refused(write, text, screening, message):
    (fault,) = faults_of(write(text), screening=screening)
    assert message in fault


@pytest.mark.parametrize(
    ("columns", "cells", "unit", "expected"),
    [
        ("rt;trial_type", ["1500", "null"], None, (1.5, "s")),
        ("rt;x", ["1500", "2500"], None, (2000, "unknown")),
        ("rt;x", ["1500", "2500"], "ms", (2, "s")),
        ("response_time;puid", ["1,5", "2,250"], None, (1.875, "s")),
        ("response_time;puid", ["1,500", "2,250"], None, (math.nan, "")),
        ("Response Time (s);x", ["1500", "2500"], None, (2000, "unknown")),
        ("Response Time (s);x", ["1500", "2500"], "s", (2000, "s")),
        ("rt;rt", ["1", "2"], None, (math.nan, "")),
    ],
)
def test_a_unit_is_known_or_said_not_to_be(write, columns, cells, unit, expected):
    path = write(
        f"a;b;c;odd;worker;{columns}\n" + "".join(f"x;y;z;x;w;{each};\n" for each in cells)
    )
    (row,) = read_answers([path], form=Form(time_unit=unit)).conduct.to_dict("records")
    np.testing.assert_equal((row["mean_time"], row["time_unit"]), expected)
    if expected[1] != "s":
        assert "known unit" in faults_of(path, screening=Screening(min_seconds=1))[0]
