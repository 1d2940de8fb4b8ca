"""The lists of a study are balanced, connected and repeatable, or the request is refused."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import tripletune as tt
from benchmarks.design.recovery import simulated
from search.collection.balanced import balanced_questions
from search.collection.expectations import recovery
from search.collection.lists import question_lists
from search.collection.request import Request

pytestmark = pytest.mark.filterwarnings("ignore:These questions are too few")
QUERIES = st.sampled_from(["anchored", "odd_one_out"])


def words(count):
    return [f"word{number:03}" for number in range(count)]


def question(query, shown):
    return (shown[0], frozenset(shown[1:])) if query == "anchored" else frozenset(shown)


def spread(counts, every):
    return max(counts[key] for key in every) - min(counts[key] for key in every)


def is_connected(triplets, objects):
    reached, grew = {triplets[0][0]}, True
    while grew:
        before = len(reached)
        reached = reached.union(*(shown for shown in triplets if reached & set(shown)))
        grew = len(reached) > before
    return reached == set(objects)


@given(
    query=QUERIES, objects=st.integers(3, 60), count=st.integers(1, 3000), seed=st.integers(0, 99)
)
def test_objects_sides_and_pairs_are_balanced_at_every_length(query, objects, count, seed):
    rows = balanced_questions(query, objects, count, np.random.default_rng(seed)).tolist()
    possible = math.comb(objects, 3) * (3 if query == "anchored" else 1)
    assert len({question(query, shown) for shown in rows}) == len(rows) == min(count, possible)
    assert all(len(set(shown)) == 3 for shown in rows)
    every = range(objects)
    assert spread(Counter(np.ravel(rows).tolist()), every) <= 2
    for side in zip(*rows, strict=True):
        assert spread(Counter(side), every) <= 2
    pairs = Counter(pair for shown in rows for pair in combinations(sorted(shown), 2))
    assert spread(pairs, list(combinations(every, 2))) <= 3
    assert count < objects or is_connected(rows, every)


@given(
    query=QUERIES,
    objects=st.integers(5, 40),
    workers=st.integers(1, 12),
    counts=st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 8), st.integers(6, 60)),
    seed=st.integers(0, 99),
)
def test_every_list_has_what_was_asked_for(query, objects, workers, counts, seed):
    checks, repeats, shared, own = counts
    assume(objects <= workers * own + shared and own + shared <= math.comb(objects, 3))
    kinds = {"checks": checks, "repeats": repeats, "shared": shared}
    table = tt.design(words(objects), workers, sum(counts), **kinds, query=query, seed=seed)
    roles = ["anchor", "left", "right"] if query == "anchored" else ["a", "b", "c"]
    assert list(table) == ["list", "position", "kind", *roles]
    assert table["list"].unique().tolist() == list(range(1, workers + 1))
    in_all = set()
    for _, rows in table.groupby("list"):
        assert rows["position"].tolist() == list(range(1, sum(counts) + 1))
        asked, earlier = Counter(rows["kind"]), {}
        assert [asked[kind] for kind in ("check", "repeat", "shared", "random")] == list(counts)
        for kind, *shown in rows[["kind", *roles]].to_numpy().tolist():
            if kind == "check":
                assert len(set(shown)) == 2
                assert query != "anchored" or shown[0] in shown[1:]
            elif kind == "repeat":
                assert earlier.pop(question(query, shown)) != shown
            else:
                assert question(query, shown) not in earlier
                earlier[question(query, shown)] = shown
        common = rows.loc[rows["kind"] == "shared", roles].to_numpy()
        in_all.add(frozenset(question(query, shown) for shown in common))
    assert len(in_all) == 1
    real = table.loc[table["kind"] != "check", roles].to_numpy().tolist()
    assert is_connected(real, words(objects))
    drawn = table.loc[table["kind"] == "random", roles].to_numpy()
    passes = math.ceil(len(drawn) / len({question(query, shown) for shown in drawn}))
    assert spread(Counter(drawn.ravel()), words(objects)) <= 4 * passes


@pytest.mark.parametrize("query", ["anchored", "odd_one_out"])
def test_a_worker_meets_all_objects_evenly_and_cannot_pass_by_pressing_one_key(query):
    table = tt.design(words(30), 12, 200, query=query)
    roles = list(table)[3:]
    for _, rows in table.groupby("list"):
        drawn = rows.loc[rows["kind"] == "random", roles].to_numpy()
        assert spread(Counter(drawn.ravel()), words(30)) <= 4
        checks = rows[rows["kind"] == "check"]
        assert np.diff([0, *checks["position"], 200]).max() < 70
        odd = [
            [shown.count(cell) for cell in shown].index(1)
            for shown in checks[roles].to_numpy().tolist()
        ]
        assert set(Counter(odd).values()) == {3 if query == "anchored" else 2}
        when = rows.groupby(
            rows[roles].apply(lambda shown: question(query, list(shown)), axis=1), sort=False
        )
        gaps = [np.ptp(own["position"]) for _, own in when if "repeat" in set(own["kind"])]
        assert len(gaps) == 10
        assert min(gaps) > 60
    shared = table.loc[table["kind"] == "shared", roles]
    assert set(shared.value_counts()) == {6 if query == "anchored" else 4}


def test_the_seed_decides_the_lists_and_the_order_of_the_objects_does_not():
    first = tt.design(words(12), 3, 40, seed=5)
    assert first.equals(tt.design(words(12)[::-1], 3, 40, seed=5))
    assert not first.equals(tt.design(words(12), 3, 40, seed=6))


def test_chosen_questions_that_recur_go_to_different_lists():
    request = Request.parse(
        "anchored", workers=4, questions=12, checks=0, repeats=0, shared=2, seed=0
    )
    chosen = np.array([[0, 1, 2], [0, 2, 1], [3, 4, 5], [1, 0, 5]] * 7)
    table = question_lists(request, words(6), np.random.default_rng(0), chosen)
    asked = table[["anchor", "left", "right"]].apply(
        lambda row: question("anchored", list(row)), axis=1
    )
    assert asked.groupby(table["list"]).nunique().tolist() == [12] * 4
    assert asked[table["kind"] == "adaptive"].nunique() == 3


@pytest.mark.parametrize(
    ("objects", "workers", "questions", "more", "message"),
    [
        (2, 5, 20, {}, "has 2 objects, and a study takes from 3"),
        (4, 5, 40, {}, "4 objects give only 12 different questions.*Lower questions to 12"),
        (100, 2, 20, {}, "takes at least 100. Raise workers to at least 7, raise questions"),
        (9, 5, 20, {"checks": 8, "shared": 13}, "too short for 8 checks, 1 repeat and 13 shared"),
        (9, 5, 20, {"repeats": 12}, "only 7 that could be repeated. Lower repeats"),
        (9, 0, 20, {}, "workers must be a whole number from 1 to 10,000, got 0"),
        (9, 5, 2.5, {}, "questions must be a whole number"),
        (9, 5, 20, {"checks": -1}, "checks must be a whole number from 0"),
        (9, 5, 20, {"query": "pairs"}, "query must be one of anchored, odd_one_out"),
        (900, 10_000, 500, {}, "more than the limit of 1,000,000"),
    ],
)
def test_an_impossible_request_says_what_to_change(objects, workers, questions, more, message):
    with pytest.raises(tt.InputError, match=message):
        tt.design(words(objects), workers, questions, **more)


def test_a_study_that_is_far_too_small_gets_a_notice():
    with pytest.warns(tt.Notice, match="A rough one takes about 9,000 answers"):
        tt.design(words(300), 4, 100)


def test_the_remedies_that_an_error_names_work():
    assert len(tt.design(words(4), 5, 12)) == 60
    assert len(tt.design(words(100), 7, 20)) == 140


@pytest.mark.parametrize("query", ["anchored", "odd_one_out"])
def test_a_larger_study_is_expected_to_recover_more(query):
    small, middle, large = (recovery(query, 50, count) for count in (200, 2000, 20_000))
    assert (small < middle).all(axis=None)
    assert (middle < large).all(axis=None)
    assert middle["correlation"].is_monotonic_decreasing
    assert recovery(query, 50_000, 10**9).le(1).all(axis=None)


def test_the_expected_recovery_is_what_a_simulated_study_of_another_size_gives():
    found = [simulated("anchored", 50, 5, 2500, seed)["correlation"] for seed in range(3)]
    assert np.mean(found) == pytest.approx(
        recovery("anchored", 50, 2500)["correlation"][5], abs=0.05
    )
