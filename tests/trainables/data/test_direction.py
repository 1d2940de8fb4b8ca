"""The transitivity score detects reversed answers, and does not flag random ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.helpers import QUERIES, simulated_answers
from trainables.data.answers import Answers
from trainables.data.direction import reversal_warning, transitivity


def answers_from(query, triplets):
    ids = tuple(map(str, range(triplets.max() + 1)))
    return Answers(query, ids, (), triplets, np.full(len(triplets), -1))


def random_triplets(random, objects, count):
    return np.argsort(random.random((count, objects)), axis=1)[:, :3]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dim", [1, 3])
def test_a_planted_map_passes_and_its_reverse_is_warned_of(seed, dim):
    answers = simulated_answers(objects=25, answers=4000, dim=dim, seed=seed)
    assert transitivity(answers) > 4
    assert reversal_warning(answers, "more_alike") is None
    turned = replace(answers, triplets=answers.triplets[:, [0, 2, 1]])
    assert transitivity(turned) == pytest.approx(-transitivity(answers))
    assert "less_alike" in reversal_warning(turned, "more_alike")


def test_the_most_central_is_not_taken_for_the_odd_one():
    random = np.random.default_rng(0)
    points, shown = random.normal(size=(20, 2)), random_triplets(random, 20, 2000)
    opposite = np.linalg.norm(points[np.roll(shown, 1, 1)] - points[np.roll(shown, 2, 1)], axis=2)
    by_centrality = np.take_along_axis(shown, np.argsort(opposite, axis=1), axis=1)
    assert "most_central" in reversal_warning(
        answers_from("odd_one_out", by_centrality), "more_alike"
    )
    assert transitivity(answers_from("odd_one_out", by_centrality[:, ::-1])) > 4


@pytest.mark.parametrize("kind", [*QUERIES, "most central", "ranking", "popular objects"])
def test_answers_without_likeness_score_about_0_even_if_they_depend_on_each_other(kind):
    random, scores = np.random.default_rng(0), []
    for _ in range(30):
        shown = np.argsort(random.random((600, 15)), axis=1)
        places = {
            "most central": [[1, 0, 2], [2, 0, 1]],
            "ranking": [[0, 1, 2], [0, 1, 3], [0, 2, 3]],
        }
        triplets = shown[:, places.get(kind, [[0, 1, 2]])].reshape(-1, 3)
        if kind == "popular objects":
            triplets[:, 1:] = np.sort(triplets[:, 1:], axis=1)
        answers = answers_from(kind if kind in QUERIES else "anchored", triplets)
        if kind == "ranking":
            answers = replace(answers, question=np.arange(600).repeat(3))
        scores.append(transitivity(answers))
    assert abs(np.mean(scores)) < 0.4
    assert min(scores) > -3


def test_a_single_answer_scores_0():
    table = pd.DataFrame([list("xyzy")], columns=["anchor", "left", "right", "choice"])
    assert transitivity(Answers.from_table("anchored", table)) == 0
