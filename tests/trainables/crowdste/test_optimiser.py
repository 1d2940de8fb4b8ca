import numpy as np
import pytest
from scipy import optimize

from tests.helpers import SWITCHES, simulated_answers, variant_id
from trainables.crowdste.fit import Problem
from trainables.crowdste.optimiser import DivergedError, minimise
from trainables.crowdste.settings import Settings


def rosenbrock(point):
    return optimize.rosen(point), optimize.rosen_der(point)


def test_finds_a_known_minimum():
    found = minimise(rosenbrock, np.zeros(6), np.ones(6), 500, tolerance=1e-12)
    assert found.converged
    np.testing.assert_allclose(found.point, 1, atol=1e-5)


def test_says_when_it_ran_out_of_iterations():
    found = minimise(rosenbrock, np.zeros(6), np.ones(6), 5)
    assert (found.converged, found.iterations) == (False, 5)


def test_a_stuck_line_search_is_not_convergence():
    found = minimise(lambda x: (x @ x, -x), np.ones(3), np.ones(3), 50)
    assert not found.converged


def test_a_loss_that_is_not_finite_diverges():
    with pytest.raises(DivergedError):
        minimise(lambda x: (np.nan, x), np.ones(3), np.ones(3), 50)


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
def test_scipy_finds_next_to_nothing_below_a_converged_fit(switches):
    problem = Problem(simulated_answers(objects=12, workers=8, answers=1500))
    settings = Settings.of(switches | {"dim": 2})
    _, found = problem.fit(settings, seed=0)
    polished = optimize.minimize(
        problem.objective(settings), found.point, jac=True, method="L-BFGS-B", tol=1e-13
    )
    assert found.converged
    assert polished.fun == pytest.approx(found.loss, rel=1e-3)
