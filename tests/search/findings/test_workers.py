"""What the tables and the report say of single workers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from search.findings.tables import Findings
from search.reporting.sentences import participants
from tests.helpers import QUERIES, simulated_answers
from trainables.data.answers import PAIRS
from trainables.fitted.model import FittedModel
from trainables.registry import FAMILIES
from trainables.stats.care import above_chance


def findings_of(answers, family="crowdste", **configuration):
    _, report = FAMILIES[family].fit_model(configuration, answers, 0)
    fit = family, "variant", configuration, 0, report.state
    return Findings(FittedModel(*fit, answers.query, answers.objects, answers.workers), answers)


def test_every_table_gives_a_worker_the_same_rank():
    tables = findings_of(simulated_answers(), ability="scalar").tables()
    care, workers = tables["care"], tables["workers"]
    assert care["rank"].tolist() == workers["rank"].tolist()
    assert care["rank"].tolist() == workers["ability"].rank(ascending=False).tolist()
    assert care["rank"].tolist() != care["agreement"].rank(ascending=False).tolist()


@pytest.mark.parametrize("query", QUERIES)
def test_being_above_chance_is_a_binomial_test(query):
    counts = np.array([2, 4, 5, 20, 20, 188, 188, 188])
    agreed = np.array([2, 4, 5, 14, 15, 0, 96, 110])
    answers = simulated_answers(query=query, workers=8, answers=counts.sum())
    answers = replace(answers, worker=np.repeat(range(8), counts))
    chance = 1 / len(PAIRS[query])
    tests = (binomtest(*each, chance, "greater") for each in zip(agreed, counts, strict=True))
    assert above_chance(agreed / counts, answers).tolist() == [t.pvalue <= 0.05 for t in tests]


def test_a_worker_with_two_answers_is_not_cleared():
    answers = simulated_answers(workers=30, ability_spread=0, difficulty_spread=0)
    assert participants.careless(findings_of(answers).workers()).startswith("Nobody appears")
    few = answers.take((answers.worker > 0) | ((answers.worker == 0).cumsum() <= 2))
    workers = findings_of(few).workers()
    assert participants.undecided(workers).tolist() == [True] + [False] * 29
    assert "cannot be ruled out for one of the 30" in participants.careless(workers)


def test_a_worker_near_chance_is_not_cleared_by_a_careful_crowd():
    workers = pd.DataFrame({"above_chance": [True, False], "p_careless": 0.001, "careless": False})
    assert "cannot be ruled out for one of the 2" in participants.careless(workers)


def test_parameters_that_have_pooled_are_shown_as_one_value_and_rank_nobody():
    answers = simulated_answers(objects=12, workers=10, answers=3000, ability_spread=0)
    findings = findings_of(answers, ability="scalar", lambda1=1e4)
    workers = findings.workers()
    assert workers["ability"].nunique() == 1
    assert set(workers["pooled"]) == {"ability"}
    assert workers[["ability_low", "ability_high"]].isna().all(axis=None)
    assert workers.sort_values("rank")["agreement"].is_monotonic_decreasing
    not_held_out, pooled = participants.caveats(findings)
    assert "the answers that its model was fitted to" in not_held_out
    assert pooled == "The model does not tell the participants apart by their ability."


def test_lapses_pool_in_a_crowd_without_any_while_its_abilities_stay_individual():
    answers = simulated_answers(objects=12, workers=10, answers=4000, ability_spread=0.7)
    workers = findings_of(answers, "bayes", ability="weights", dim=3).workers()
    assert (workers["lapse"].nunique(), workers["ability"].nunique()) == (1, 10)
    assert "lapse" in workers["pooled"][0].split()
