"""The formulas, in torch and in a model, against the paper's equations written out plainly."""

import math

import numpy as np
import pytest
import torch

from benchmarks.speed import autograd
from tests.helpers import QUERIES, SWITCHES, VARIANTS, simulated_answers, variant_id
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings

DIM, ALPHA, LAMBDAS = 3, 2.5, (0.3, 0.7, 1.9)
every_variant = pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)


def kernel(name, x_i, x_j, h_i, h_j, w):
    """Equations 13 and 14."""
    form = (x_i - x_j) @ ((h_i @ h_j) * w) @ (x_i - x_j)
    return math.exp(-form) if name == "gaussian" else (1 + form / ALPHA) ** (-(ALPHA + 1) / 2)


def probabilities_of_answers(name, answers, x, w, h):
    """Equation 12; for odd-one-out answers, with the third pair in the denominator."""
    found = []
    for (i, j, k), worker in zip(answers.triplets, answers.worker, strict=True):
        pairs = [(i, j), (i, k)] + [(j, k)] * (answers.query == "odd_one_out")
        kernels = [kernel(name, x[a], x[b], h[a], h[b], w[worker]) for a, b in pairs]
        found.append(kernels[0] / sum(kernels))
    return np.array(found)


class Case:
    def __init__(self, switches, prior, query="anchored", spread=0.4):
        self.answers = simulated_answers(query=query, objects=6, workers=4, answers=60)
        lambdas = {f"lambda{n}": value for n, value in enumerate(LAMBDAS)}
        self.settings = Settings.of(
            switches | lambdas | {"dim": DIM, "alpha": ALPHA, "prior": prior}
        )
        self.problem = Problem(self.answers)
        shapes = self.problem.shapes(self.settings)
        random = np.random.default_rng(0)
        self.vector = random.normal(0, spread, shapes.size)
        self.free = shapes.split(self.vector)
        self.x = self.free.embedding
        self.x[:] = random.normal(0, 0.6, self.x.shape)
        factors = autograd.likelihood_of(shapes.split(torch.tensor(self.vector)), self.settings)
        self.ability, self.clarity = factors.ability, factors.clarity
        w = np.ones(4) if self.ability is None else self.ability.numpy()
        self.w = w if w.ndim == 3 else w[:, None, None] * np.eye(DIM)
        self.h = np.full((6, DIM), DIM**-0.5) if self.clarity is None else self.clarity.numpy()

    def loss(self, vector=None):
        return autograd.TorchObjective(self.problem.answers, self.problem.shapes(self.settings))(
            self.vector if vector is None else vector
        )


def test_the_twelve_variants_have_the_papers_names():
    assert {variant_id(switches) for switches in SWITCHES} == VARIANTS
    name = variant_id({"kernel": "student_t", "ability": "matrix", "difficulty": True})
    assert name == "crowd-tste-m-d"


@pytest.mark.parametrize(("dim", "alpha"), [(1, 1), (2, 1), (10, 9)])
def test_alpha_defaults_to_the_papers(dim, alpha):
    assert Settings.of({"dim": dim}).alpha == alpha


@every_variant
@pytest.mark.parametrize("query", QUERIES)
def test_loss_under_the_papers_prior_is_equation_15(switches, query):
    case = Case(switches, "paper", query)
    p = probabilities_of_answers(switches["kernel"], case.answers, case.x, case.w, case.h)
    expected = -np.log(p).sum() + LAMBDAS[0] * (case.x**2).sum()
    for weight, factor in zip(LAMBDAS[1:], (case.ability, case.clarity), strict=True):
        expected += 0 if factor is None else weight * float((factor**2).sum())
    assert case.loss()[0] == pytest.approx(expected, rel=1e-12)


@every_variant
@pytest.mark.parametrize("query", QUERIES)
def test_loss_under_the_neutral_prior_penalises_the_way_from_the_average(switches, query):
    case = Case(switches, "neutral", query)
    p = probabilities_of_answers(switches["kernel"], case.answers, case.x, case.w, case.h)
    expected = -np.log(p).sum() + LAMBDAS[0] * (case.x**2).sum()
    expected += LAMBDAS[1] * (case.free.log_ability**2).sum()
    for b11, b12, b13, b22, b23, b33 in case.free.distortion:
        b = np.array([[b11, b12, b13], [b12, b22, b23], [b13, b23, b33]])
        expected += LAMBDAS[1] * 4 * DIM * (b**2).sum()
    expected += LAMBDAS[2] * (case.free.log_clarity**2).sum() / DIM
    assert case.loss()[0] == pytest.approx(expected, rel=1e-12)


@every_variant
@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("prior", ["neutral", "paper"])
def test_the_saved_model_predicts_by_equation_12(switches, query, prior):
    case = Case(switches, prior, query)
    fitted = case.problem.model(case.vector, case.settings)
    scored = fitted.log_probabilities(case.answers.triplets, case.answers.worker)
    expected = probabilities_of_answers(switches["kernel"], case.answers, case.x, case.w, case.h)
    np.testing.assert_allclose(np.exp(scored[:, 0]), expected, rtol=1e-10)


@every_variant
@pytest.mark.parametrize("prior", ["neutral", "paper"])
def test_gradient_matches_finite_differences(switches, prior):
    case = Case(switches, prior)
    step = 1e-6 * np.random.default_rng(1).normal(size=len(case.vector))
    rise = case.loss(case.vector + step)[0] - case.loss(case.vector - step)[0]
    assert case.loss()[1] @ step == pytest.approx(rise / 2, rel=1e-5)


@every_variant
@pytest.mark.parametrize("prior", ["neutral", "paper"])
def test_zero_parameters_are_the_neutral_point(switches, prior):
    case = Case(switches, prior, spread=0)
    np.testing.assert_allclose(case.w, np.broadcast_to(np.eye(DIM), case.w.shape))
    np.testing.assert_allclose(case.h, DIM**-0.5)


@pytest.mark.parametrize("ability", ["scalar", "matrix"])
def test_far_from_it_the_factors_stay_positive_and_their_scale_pinned(ability):
    case = Case({"ability": ability, "difficulty": True}, "neutral", spread=3)
    eigenvalues = np.linalg.eigvalsh(case.w)
    assert eigenvalues.min() > 0
    assert case.h.min() > 0
    assert np.log(eigenvalues.mean(axis=1)).mean() == pytest.approx(0, abs=1e-12)
    assert np.log(np.linalg.norm(case.h, axis=1)).mean() == pytest.approx(0, abs=1e-12)


def test_the_definition_follows_its_parameters_to_another_device():
    case = Case(SWITCHES[-1], "neutral")
    vector, triplets, worker = (
        torch.tensor(array, device="meta")
        for array in (case.vector, case.answers.triplets, case.answers.worker)
    )
    shapes = case.problem.shapes(case.settings)
    assert autograd.loss(vector, shapes, "anchored", triplets, worker).device.type == "meta"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@every_variant
def test_a_gpu_agrees_with_the_cpu(switches):
    case = Case(switches, "neutral")
    loss, gradient = autograd.TorchObjective(
        case.problem.answers, case.problem.shapes(case.settings), "cuda"
    )(case.vector)
    assert loss == pytest.approx(case.loss()[0])
    np.testing.assert_allclose(gradient, case.loss()[1], atol=1e-9)
