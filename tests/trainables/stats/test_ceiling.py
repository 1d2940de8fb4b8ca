"""The noise ceiling and the intervals over workers and objects, against planted populations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.alignment.crowds import Design
from tests.helpers import QUERIES
from trainables.data.answers import Answers
from trainables.data.questions import Questions
from trainables.data.readers.reading import read_answers
from trainables.stats.ceiling import noise_ceiling
from trainables.stats.crossed import CrossedSampling


def drawn(design, seed):
    table, _ = design.draw(np.random.default_rng(seed))
    return Answers.from_table(design.query, table.astype(str))


def voted(chosen):
    """`chosen` says for each question and vote whether the first option won."""
    rows = [(3 * q, 3 * q + 2 - c, 3 * q + 1 + c) for q, row in enumerate(chosen) for c in row]
    objects = tuple(range(3 * len(chosen)))
    return Answers("anchored", objects, (), np.array(rows), np.full(len(rows), -1))


@pytest.mark.parametrize(("votes", "error"), [(2, 0.02), (5, 0.01), (20, 0.005)])
def test_the_ceiling_is_near_the_true_one_under_another_prior_than_its_own(votes, error):
    random = np.random.default_rng(votes)
    truth = random.beta(1, 1, size=(3000, 1))
    found = noise_ceiling(voted(random.random((3000, votes)) < truth))
    accuracy, loss = np.maximum(truth, 1 - truth).mean(), stats.bernoulli(truth).entropy().mean()
    assert found.accuracy.mean == pytest.approx(accuracy, abs=error)
    assert found.log_loss.mean == pytest.approx(loss, abs=2 * error)
    assert found.accuracy.low < accuracy < found.accuracy.high < found.accuracy.low + 6 * error
    assert found.log_loss.low < loss < found.log_loss.high


def test_the_ceiling_of_unanimous_or_guessing_crowds_and_of_too_few_repeats():
    found = noise_ceiling(voted([[1, 1, 1]] * 300 + [[1]] * 5))
    assert (found.questions, found.repeated.sum()) == (300, 900)
    assert 0.99 < found.accuracy.mean <= found.accuracy.high <= 1
    guesses = noise_ceiling(voted(np.random.default_rng(0).integers(2, size=(500, 20)))).accuracy
    assert guesses.low == pytest.approx(0.5, abs=0.01)
    assert guesses.mean < 0.53
    assert noise_ceiling(voted([[1, 0]] * 29 + [[1]] * 500)) is None
    assert noise_ceiling(voted([[1, 1, 1, 0] * 5] * 10)).questions == 10
    assert noise_ceiling(voted([[1, 1, 1, 0] * 9] * 9)) is None


def test_workers_who_repeat_themselves_do_not_raise_the_ceiling():
    once = drawn(Design("anchored", 30, 20, 400, 3), 0)
    once = once.take(noise_ceiling(once).repeated)
    thrice = noise_ceiling(once.take(np.arange(len(once)).repeat(3)))
    assert vars(thrice.accuracy) == pytest.approx(vars(noise_ceiling(once).accuracy))
    alone = voted([[1, 1]] * 40)
    assert noise_ceiling(replace(alone, workers=("a",), worker=np.zeros(80, int))).questions == 40
    assert noise_ceiling(replace(alone, workers=("a", "b"), worker=np.arange(80) // 40)) is None


@pytest.mark.parametrize("query", QUERIES)
def test_the_ceilings_interval_covers_that_of_the_populations(query):
    design = Design(query, 30, 30, 200, 4)
    truth, _ = design.ceiling(4000, 200)
    found = [noise_ceiling(drawn(design, seed)).accuracy for seed in range(60)]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.88
    assert np.mean([one.mean for one in found]) == pytest.approx(truth, abs=0.015)


def test_five_votes_on_real_questions_give_the_ceiling_that_sixty_show(real_data):
    rows = read_answers([real_data / "glyphs" / "answers.csv.gz"])
    answers = Answers.from_table(rows.query, rows.table)
    votes = Questions.of(answers).votes()
    few = answers.take(np.random.default_rng(0).random(len(answers)) < 5 / 64)
    majority = votes.max(axis=1).sum() / votes.sum()
    assert noise_ceiling(few).accuracy.mean == pytest.approx(majority, abs=0.02)


@pytest.mark.parametrize(
    "spreads", [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 3), (0.5, 0.3, 1)], ids=str
)
def test_intervals_cover_whether_workers_objects_or_pairs_matter(spreads):
    answers, random = drawn(Design("odd_one_out", 25, 15, 1500), 0), np.random.default_rng(0)
    sampling, shown, found = CrossedSampling(answers), np.sort(answers.triplets), []
    for _ in range(300):
        worker, single, pair = map(random.normal, (0, 0, 0), spreads, (15, 25, (25, 25)))
        values = worker[answers.worker] + single[shown].sum(axis=1) + random.normal(size=1500)
        values += pair[shown[:, [0, 0, 1]], shown[:, [1, 2, 2]]].sum(axis=1)
        found.append(sampling.interval(values))
    assert 0.92 <= np.mean([one.holds_zero for one in found]) < 1
    needed = 1.96 * np.std([one.mean for one in found])
    assert np.mean([one.high - one.mean for one in found]) < 1.5 * needed
