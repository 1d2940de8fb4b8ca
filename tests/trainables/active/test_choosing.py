"""Batches of chosen questions, in studies whose truth is planted."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import rel_entr, softmax

from trainables.active.choosing import choose_among, informative_questions
from trainables.data.answers import PAIRS, UNKNOWN, Answers
from trainables.errors import InputError
from trainables.registry import FAMILIES

both_queries = pytest.mark.parametrize("query", PAIRS)


def random_questions(objects, count, seed=0):
    return np.random.default_rng(seed).random((count, objects)).argsort(axis=1)[:, :3]


def true_probabilities(query, objects, questions):
    ends = np.random.default_rng(7).normal(size=(objects, 2))[questions][:, PAIRS[query]]
    return softmax(-3 * np.log1p(np.square(ends[:, :, 0] - ends[:, :, 1]).sum(axis=2)), axis=1)


def answered(query, objects, questions, seed=0):
    p = true_probabilities(query, objects, questions)
    pair = (np.random.default_rng(seed).random((len(p), 1)) > p.cumsum(axis=1)).sum(axis=1)
    triplets = np.take_along_axis(questions, np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0]])[pair], 1)
    names = tuple(f"o{number:03}" for number in range(objects))
    return Answers(query, names, (), triplets, np.full(len(p), UNKNOWN))


def study(query, objects, count):
    return answered(query, objects, random_questions(objects, count))


def distinct(query, questions):
    fixed = int(query == "anchored")
    return {(*row[:fixed], *sorted(row[fixed:])) for row in questions.tolist()}


def among(barred):
    known = distinct("odd_one_out", barred)
    return lambda triplets: np.array([tuple(row) in known for row in triplets.tolist()])


@both_queries
@pytest.mark.parametrize("objects", [12, 90])  # All questions are candidates, or only a sample.
def test_a_batch_has_distinct_questions_that_are_not_barred_and_cover_the_objects(query, objects):
    barred = random_questions(objects, objects**3 // 30, seed=1)
    questions = informative_questions(
        study(query, objects, 30 * objects), 4 * objects, 0, among(barred)
    )
    assert questions.shape == (4 * objects, 3)
    assert len(distinct(query, questions)) == len(questions)
    assert {len(set(row)) for row in questions.tolist()} == {3}
    assert not distinct("odd_one_out", questions) & distinct("odd_one_out", barred)
    shown = np.bincount(questions.ravel(), minlength=objects)
    assert 0 < shown.min() < shown.max() < 3 * shown.mean()


@both_queries
def test_questions_go_to_new_objects_first_and_then_to_the_others(query):
    answers = answered(query, 40, random_questions(38, 4000))
    questions = informative_questions(answers, 600, seed=0)
    has_new = (questions >= 38).any(axis=1)  # 15% of random questions would.
    assert has_new[:20].mean() > 0.7
    assert has_new.mean() > 0.3
    assert has_new[-200:].mean() < 0.5


@both_queries
def test_a_batch_connects_components(query):
    halves = np.concatenate([random_questions(10, 500), 10 + random_questions(10, 500)])
    in_second = informative_questions(answered(query, 20, halves), 60, seed=0) >= 10
    assert (in_second.any(axis=1) & ~in_second.all(axis=1)).mean() > 0.9  # 79% at random


@both_queries
def test_chosen_questions_bring_a_model_nearer_to_the_truth_than_random_ones(query):
    test, errors = random_questions(30, 3000, seed=99), np.zeros(2)
    truth = true_probabilities(query, 30, test)
    for seed in range(8):
        pilot, random = np.split(random_questions(30, 1500, seed), [500])
        chosen = informative_questions(answered(query, 30, pilot, seed), 1000, seed)
        for arm, batch in enumerate([chosen, random]):
            answers = answered(query, 30, np.concatenate([pilot, batch]), seed)
            model, _ = FAMILIES["bayes"].fit_model({"steps": 250}, answers, seed)
            errors[arm] += rel_entr(truth, np.exp(model.for_average_worker(test))).sum()
    assert errors[0] < 0.9 * errors[1]


@both_queries
@pytest.mark.parametrize(("objects", "count"), [(3, 1), (3, 30), (4, 2), (4, 30)])
def test_a_tiny_set_gets_every_row_that_was_asked_for(query, objects, count):
    questions = informative_questions(study(query, objects, count), 25, seed=0)
    assert questions.shape == (25, 3)
    assert distinct("odd_one_out", questions) <= set(itertools.combinations(range(objects), 3))
    assert set(questions.ravel()) == set(range(objects))


def test_barred_triplets_may_leave_one_triplet_or_none():
    answers, barred = study("anchored", 4, 30), np.array([[2, 1, 0], [0, 3, 1], [3, 2, 0]])
    assert distinct("odd_one_out", informative_questions(answers, 9, 0, among(barred))) == {
        (1, 2, 3)
    }
    with pytest.raises(InputError, match="every triplet of the 4 objects is held out"):
        informative_questions(answers, 9, 0, among(np.vstack([barred, [1, 2, 3]])))


def test_an_empty_batch_has_no_rows():
    assert informative_questions(study("anchored", 6, 30), 0, seed=0).shape == (0, 3)


def test_the_seed_decides_the_batch_and_workers_do_not():
    answers = study("anchored", 20, 500)
    with_workers = replace(answers, workers=("a", "b"), worker=np.arange(500) % 2)
    first = informative_questions(answers, 50, seed=3)
    assert np.array_equal(first, informative_questions(with_workers, 50, seed=3))
    assert not np.array_equal(first, informative_questions(answers, 50, seed=4))


def test_the_order_of_a_candidates_options_makes_no_difference():
    answers = study("anchored", 20, 500)
    candidates = np.array(sorted(distinct("anchored", random_questions(20, 1000, seed=1))))
    chosen = choose_among(answers, candidates, 50, seed=0)
    assert np.array_equal(chosen, choose_among(answers, candidates[:, [0, 2, 1]], 50, seed=0))
