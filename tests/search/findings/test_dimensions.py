"""The reported number of dimensions, against planted ones and on real answers."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from benchmarks.findings.crowds import near_neighbours
from benchmarks.real_data import answers_file
from search.findings.dimensions import dimension_curve, dimensions_table, needed_dimensions
from tests.helpers import QUERIES, simulated_answers, sweep
from trainables.data.answers import Answers
from trainables.data.dataset import Dataset
from trainables.data.readers.reading import read_answers
from trainables.registry import FAMILIES


def curve(answers, seed=0):
    return dimensions_table(dimension_curve(answers, answers.question_clusters(), seed))


def reported(answers, seed=0):
    return curve(answers, seed).query("reported")["dim"].tolist()


@pytest.mark.parametrize("dim", sweep([1, 4]))
def test_the_planted_number_is_reported_where_workers_and_objects_differ(dim):
    assert reported(simulated_answers(query=QUERIES[dim % 2], dim=dim, seed=dim)) == [dim]


@pytest.mark.parametrize("seed", sweep([0, 1]))
def test_a_line_is_found_in_order_when_only_near_neighbours_were_compared(seed):
    answers = Answers.from_table(QUERIES[seed], near_neighbours(seed))
    configuration = {"kernel": "student_t", "dim": 1, "alpha": 1.0, "lambda0": 0.01}
    model, _ = FAMILIES["crowdste"].fit_model(configuration, answers, 0)
    assert abs(spearmanr(model.points[:, 0, 0], range(40)).statistic) > 0.99
    assert reported(answers) == [1]


def test_nothing_but_the_dimension_and_its_penalty_changes_along_the_curve():
    answers = simulated_answers(objects=10, workers=5, answers=1500)
    table = curve(answers)
    assert table["dim"].tolist() == list(range(1, len(table) + 1))
    assert table[["variant", "description"]].nunique().tolist() == [1, 1]
    np.testing.assert_allclose(
        table["diff_best"], table["val_log_loss"] - table["val_log_loss"].min(), atol=1e-9
    )
    family = FAMILIES["crowdste"]
    configurations = family.reference_models(4, True)[table["description"][0]]
    model, _ = family.fit_model(configurations[3], answers, 0)
    assert np.ptp(model.clarity, axis=1).max() < 1e-3 < np.ptp(model.clarity, axis=0).min()


def test_random_clicks_have_no_number_of_dimensions():
    answers = simulated_answers(objects=10, answers=1500)
    random = np.random.default_rng(0)
    answers.triplets[:, 1:] = random.permuted(answers.triplets[:, 1:], axis=1)
    assert reported(answers) == []


@pytest.mark.parametrize(
    ("losses", "count"),
    [
        ([60, 50, 50, 51], 2),
        ([60, 59.5, 50, 50], 3),  # A dimension may pay only together with the next.
        ([60, 50, 49.5, 49.1, 48.8], 2),  # A long tail of small gains is cut off.
        ([60, 50, 49.5, 49.5, 49.6], 3),  # A weak last dimension is distinct from what follows.
        ([60, 50, 49.8, 49.8], 2),
        ([60, 50, 40], 3),
    ],
)
def test_each_dimension_must_earn_its_margin(losses, count):
    assert needed_dimensions(np.array(losses), 1, 0.3) == count


def test_the_number_for_shapes_barely_depends_on_the_seed(real_data):
    answers = Dataset.from_rows(read_answers([answers_file("shapes")])).answers
    (one,), (other,) = (reported(answers, seed) for seed in (0, 1))
    assert abs(one - other) <= 1
