"""Intervals, aggregated answers and careless workers, against plain formulas."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import coverage
from tests.helpers import QUERIES, simulated_answers
from trainables.crowdste.model import CrowdSTEModel
from trainables.data.answers import Answers
from trainables.data.questions import Questions
from trainables.stats import metrics
from trainables.stats.care import careless_probability
from trainables.stats.categories import category_accuracy, category_triplets
from trainables.stats.intervals import Clustering, worker_information


def test_without_shared_clusters_the_interval_is_students():
    values = np.random.default_rng(0).normal(size=12)
    found = Clustering([np.arange(12)]).interval(values)
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_copies_within_a_cluster_add_no_certainty_and_one_cluster_gives_none():
    values, cluster = np.random.default_rng(0).normal(size=12), np.arange(12)
    once, often = (Clustering([cluster.repeat(n)]).interval(values.repeat(n)) for n in (1, 9))
    assert vars(often) == pytest.approx(vars(once))
    assert Clustering([cluster * 0]).interval(values).holds_zero is None
    assert Clustering([cluster]).interval(values * 0).holds_zero is True


def test_two_kinds_of_cluster_cover_where_one_kind_does_not():
    random, held = np.random.default_rng(0), Counter()
    triplet, worker = random.integers(60, size=600), random.integers(25, size=600)
    kinds = {"both": Clustering([triplet, worker]), "triplet": Clustering([triplet])}
    for _ in range(1000):
        values = (
            random.normal(size=60)[triplet]
            + random.normal(size=25)[worker]
            + random.normal(size=600)
        )
        held.update(name for name, each in kinds.items() if each.interval(values).holds_zero)
    assert 930 <= held["both"] <= 975
    assert held["triplet"] < 850


def test_intervals_of_fitted_models_cover_their_true_difference(monkeypatch):
    monkeypatch.setattr(coverage, "FRESH", 30_000)
    design = coverage.Design("triplet", 10, 2000, 5)
    rows = pd.DataFrame(row for seed in range(40) for row in coverage.study(design, seed))
    assert 0.88 <= rows["held"].mean() < 1


def question_of(query, triplet):
    """The question and the option given, by the definition."""
    first, second, third = map(int, triplet)
    if query == "anchored":
        return (first, *sorted([second, third])), second
    return tuple(sorted([first, second, third])), third


@pytest.mark.parametrize("query", QUERIES)
def test_aggregation_based_accuracy_compares_the_models_answer_with_the_majoritys(query):
    answers = simulated_answers(query=query, objects=6, answers=200)
    count, places = 2 if query == "anchored" else 3, np.random.default_rng(0).normal(size=(7, 1))
    votes = defaultdict(Counter)
    for triplet in answers.triplets:
        question, given = question_of(query, triplet)
        votes[question][given] += 1
    credits = []
    for question in sorted(votes):
        apart = {
            each: np.ptp(places[list(set(question) - {each})]) for each in question[3 - count :]
        }
        answer = (max if query == "anchored" else min)(apart, key=apart.get)
        most = [each for each, n in votes[question].items() if n == max(votes[question].values())]
        credits.append((answer in most) / len(most))
    questions = Questions.of(answers)
    assert questions.asked.tolist() == list(map(list, sorted(votes)))
    scored = CrowdSTEModel(count, None, places, None, None).log_probabilities(
        answers.triplets, answers.worker
    )
    np.testing.assert_allclose(metrics.aggregation_credit(scored, questions), credits)
    guess = metrics.aggregation_credit(np.zeros((200, count)), questions)
    np.testing.assert_allclose(guess, 1 / count)


def test_clickers_are_found_and_one_unlucky_answer_condemns_nobody():
    random = np.random.default_rng(0)
    worker = np.array([*np.arange(100).repeat(80), 100])
    agrees = random.random(len(worker)) < np.where(worker < 10, 0.5, 0.85)
    agrees[-1] = False
    given = np.where(agrees, 0.85, 0.15)
    answers = Answers("anchored", (), ("",) * 101, np.zeros((len(worker), 3)), worker)
    found = careless_probability(np.log(np.column_stack([given, 1 - given])), answers)
    assert (found[:10] > 0.5).sum() >= 8
    assert found[10:].max() < 0.5


def test_category_accuracy_counts_every_triplet_within_a_group():
    labels, groups = [*"aabbbc", "", *"abc"], np.array([0] * 7 + [1] * 3)
    places = np.random.default_rng(0).integers(4, size=(11, 1)).astype(float)
    credits = [
        (1 + np.sign(abs(places[i] - places[k]) - abs(places[i] - places[j]))) / 2
        for i, j, k in itertools.permutations(range(6), 3)
        if labels[i] == labels[j] != labels[k]
    ]
    model = CrowdSTEModel(2, None, places, None, None)
    assert category_accuracy(model, labels, groups) == pytest.approx(np.mean(credits))
    assert category_triplets(["a", "", "b", "a"]).tolist() == [[0, 3, 2]]


def test_copies_from_one_question_tell_no_more_of_a_worker_than_one_answer():
    random = np.random.default_rng(0)
    lead, worker = random.normal(1, 2, 60), np.arange(60) % 3
    once = Answers("anchored", ("a",), ("u", "v", "w"), np.zeros((60, 3), int), worker)
    copies = np.arange(60).repeat(4)
    fourfold = replace(once.take(copies), question=copies)

    def scores(lead):
        return lambda step: -np.logaddexp(0, np.outer(lead * np.exp(step), [-1, 1]))

    information = worker_information(scores(lead), 1, once)
    np.testing.assert_allclose(worker_information(scores(lead[copies]), 1, fourfold), information)
    np.testing.assert_allclose(
        careless_probability(scores(lead[copies])(0), fourfold),
        careless_probability(scores(lead)(0), once),
    )
