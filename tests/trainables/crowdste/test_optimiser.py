import numpy as np
import pytest
import torch
from numba import njit
from scipy import optimize

from benchmarks.speed.autograd import TorchObjective
from tests.helpers import SWITCHES, simulated_answers, variant_id
from trainables.crowdste import descent
from trainables.crowdste.batched.optimiser import BatchLBFGS
from trainables.crowdste.fused.optimiser import LBFGS, advance
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings


@njit
def advance_compiled(lbfgs, loss):
    advance(lbfgs, loss)


def compiled(objective, start, most):
    lbfgs, size = LBFGS.of(16, most), len(start)
    lbfgs.trial[:size], lbfgs.inverse[:size], state = start, 1, lbfgs.state[0]
    while state["status"] == descent.RUNNING:
        loss, lbfgs.trial_gradient[:size] = objective(lbfgs.trial[:size].astype(float))
        advance_compiled(lbfgs, float(loss))
    return state["status"], state["iterations"], lbfgs.point[:size]


def batched(objective, start, most):
    start = torch.tensor(start, dtype=torch.float32)[None]
    lbfgs = BatchLBFGS(start, torch.ones_like(start), torch.tensor([most]))
    for _ in range(150):  # Steps continue after it ends, as they do in a batch with slower fits.
        loss, gradient = objective(lbfgs.trial[0].double().numpy())
        lbfgs.advance(torch.tensor([float(loss)]).double(), torch.tensor(gradient).float()[None])
    return lbfgs.status.item(), lbfgs.iterations.item(), lbfgs.point[0].numpy()


@pytest.fixture(params=[compiled, batched])
def minimise(request):
    return request.param


def rosenbrock(point):
    return optimize.rosen(point), optimize.rosen_der(point)


def test_finds_a_known_minimum(minimise):
    status, iterations, point = minimise(rosenbrock, np.zeros(6), 500)
    assert (status, iterations < 70) == (descent.CONVERGED, True)
    np.testing.assert_allclose(point, 1, atol=1e-3)


def test_says_when_it_ran_out_of_iterations(minimise):
    assert minimise(rosenbrock, np.zeros(6), 5)[:2] == (descent.UNCONVERGED, 5)


def test_both_take_the_same_steps():
    points = [each(rosenbrock, np.zeros(6), 12)[2] for each in (compiled, batched)]
    np.testing.assert_allclose(*points, atol=1e-3)


def test_leaves_a_hilltop_in_growing_steps(minimise):
    def hill(x):
        return 1000 * np.cos(x[0] / 1000), -np.sin(x / 1000)

    status, _, point = minimise(hill, np.array([300.0]), 40)
    assert (status, np.cos(point[0] / 1000)) == (descent.CONVERGED, pytest.approx(-1))


def test_a_stuck_line_search_is_not_convergence(minimise):
    assert minimise(lambda x: (x @ x, -x), np.ones(3), 50)[0] == descent.UNCONVERGED


@pytest.mark.parametrize("objective", [lambda x: (np.nan, x), lambda x: (1, x * np.inf)])
def test_a_start_that_is_not_finite_diverges(minimise, objective):
    assert minimise(objective, np.ones(3), 50)[0] == descent.DIVERGED


def test_a_step_that_overflows_is_only_too_long(minimise):
    def walled(x):
        return (50 * x @ x, 100 * x) if abs(x).max() < 2 else (np.inf, x * np.nan)

    status, _, point = minimise(walled, np.ones(3), 50)
    assert (status, abs(point).max() < 1e-4) == (descent.CONVERGED, True)


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
def test_scipy_on_the_definition_finds_next_to_nothing_below_a_converged_fit(switches):
    problem = Problem(simulated_answers(objects=12, workers=8, answers=1500))
    settings = Settings.of(switches | {"dim": 2})
    found = problem.minimum(settings, seed=0)
    definition = TorchObjective(problem.answers, problem.shapes(settings))
    polished = optimize.minimize(definition, found.point, jac=True, method="L-BFGS-B", tol=1e-9)
    assert found.converged
    assert polished.fun == pytest.approx(found.loss, rel=1e-3)
