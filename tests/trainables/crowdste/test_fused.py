import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import QUERIES, SWITCHES, simulated_answers, variant_id
from trainables.crowdste.fit import Problem
from trainables.crowdste.fused import choice
from trainables.crowdste.settings import Settings


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("prior", ["neutral", "paper"])
@settings(max_examples=8)
@given(
    dim=st.integers(1, 9),
    count=st.sampled_from([1, 7, 512, 1100]),
    spread=st.sampled_from([0.5, 2, 0.01]),
    alpha=st.sampled_from([2.5, 0.01, 1e4]),
    seed=st.integers(0, 1000),
)
def test_equals_the_torch_definition(switches, query, prior, dim, count, spread, alpha, seed):
    problem = Problem(
        simulated_answers(query=query, objects=9, workers=6, answers=count, seed=seed)
    )
    lambdas = {"lambda0": 0.3, "lambda1": 0.7, "lambda2": 1.9}
    chosen = Settings.of(switches | lambdas | {"dim": dim, "alpha": alpha, "prior": prior})
    vector = np.random.default_rng(seed).normal(0, spread, problem.shapes(chosen).size)
    loss, gradient = problem.objective(chosen)(vector)
    expected_loss, expected = problem.objective(chosen, "cpu")(vector)
    assert loss == pytest.approx(expected_loss, rel=1e-9)
    np.testing.assert_allclose(gradient, expected, rtol=1e-7, atol=1e-9 * np.abs(expected).max())


@given(st.floats(-700, 0), st.floats(1, 1e300))
def test_polynomial_exp_and_log_match_the_c_library(small, large):
    assert choice.exp(small) == pytest.approx(math.exp(small), rel=1e-12, abs=0)
    assert choice.log(large) == pytest.approx(math.log(large), rel=1e-14, abs=1e-300)


@pytest.mark.parametrize("value", [1e200, math.nan])
@pytest.mark.parametrize("kernel", ["gaussian", "student_t"])
def test_overflow_is_an_infinite_loss_and_never_a_small_one(kernel, value):
    problem, chosen = Problem(simulated_answers(answers=200)), Settings.of({"kernel": kernel})
    vector = np.zeros(problem.shapes(chosen).size)
    vector[5] = value
    assert problem.objective(chosen)(vector)[0] == math.inf
