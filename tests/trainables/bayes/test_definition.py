"""The model's equations, written out plainly, against the torch and the compiled backends."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from tests.helpers import QUERIES, planted_views
from trainables.bayes import fused, likelihood, terms, training
from trainables.bayes.bending import bent_divergence, straightened
from trainables.bayes.likelihood import Shown
from trainables.bayes.posterior import BROAD_VARIANCE, Normal, Posterior
from trainables.bayes.settings import Settings
from trainables.bayes.steps import schedule
from trainables.bayes.steps.autograd import Draw, Groups, elbo_gradient
from trainables.bayes.steps.compiled import CompiledSteps
from trainables.data.answers import PAIRS
from trainables.data.pairs import pairs_of

CASES = {
    "seed": st.integers(0, 10**6),
    "query": st.sampled_from(QUERIES),
    "sparse": st.booleans(),
    "dim": st.sampled_from([1, 3, 16, 37]),
    "ability": st.sampled_from(["none", "scalar", "weights"]),
    "answers": st.sampled_from([1, 40, 300]),
}


class Case:
    """Random values of a variant's terms, and random answers."""

    def __init__(self, seed, query, sparse, dim, ability, answers, objects=7):
        random, workers = np.random.default_rng(seed), 1 if ability == "none" else 3
        triplets = np.argsort(random.random((answers, objects)))[:, :3]
        pairs, worker = pairs_of(triplets, query, objects), random.integers(workers, size=answers)
        shapes = {"deviation": (objects, dim), "map": (2, dim), "pair": len(pairs.ends)}
        shapes |= {"offset": (1, dim)} if sparse else {"alpha": 1, "difficulty": objects}
        shapes |= {"closeness": 1} | ({} if ability == "none" else {"ability": workers})
        if ability == "weights":
            shapes |= {"weights": (workers, dim), "lapse": workers, "lapses": 1}
        values = {name: random.normal(0, 0.7, each) for name, each in shapes.items()}
        values["deviation"] /= 1 if sparse else dim**0.5
        self.values = {name: each.astype(np.float32) for name, each in values.items()}
        self.components = random.random((objects, 2), np.float32) / dim**0.5
        self.closeness = -random.random(len(pairs.ends), np.float32)
        self.shown = Shown.of(triplets, worker, pairs.of_answer.T)
        self.index = fused.Index.of(pairs, worker, ability == "weights")

    def defined_world(self):
        self.tensors = {name: torch.tensor(x).requires_grad_() for name, x in self.values.items()}
        coordinates = terms.points(self.tensors, torch.tensor(self.components), torch)
        return terms.world(self.tensors, coordinates, torch.tensor(self.closeness), torch)

    def defined_gradient(self):
        total = likelihood.log_likelihood(self.defined_world(), self.shown)
        found = torch.autograd.grad(total, list(self.tensors.values()))
        return dict(zip(self.tensors, found, strict=True))

    def compiled_probabilities(self):
        coordinates = terms.points(self.values, self.components)
        return fused.probabilities(
            terms.world(self.values, coordinates, self.closeness), self.index
        )

    def compiled_gradient(self):
        inputs = schedule.Inputs([], 1, self.components, self.closeness, noise=None)
        return CompiledSteps(inputs, has_weights=None).gradient(self.values, self.index)


def plainly(world, shown, query, sparse):
    x, w, ability, lapse, b, alphas, c = (each.tolist() for each in world)
    for triplet, worker, pairs in zip(*(each.tolist() for each in shown), strict=True):
        kernels = []
        for (one, other), pair in zip(PAIRS[query], pairs, strict=True):
            axes = list(zip(w[worker % len(w)], x[triplet[one]], x[triplet[other]], strict=True))
            if sparse:
                kernel = math.exp(sum(weight * i * j for weight, i, j in axes))
            else:
                z = sum(weight * (i - j) ** 2 for weight, i, j in axes)
                z *= c[triplet[one]] * c[triplet[other]]
                kernel = (1 + z / alphas[0]) ** (-(alphas[0] + 1) / 2)
            kernels.append((kernel * math.exp(b[pair])) ** ability[worker])
        guess = lapse[worker]
        yield [guess / len(kernels) + (1 - guess) * each / sum(kernels) for each in kernels]


@given(**CASES)
def test_both_passes_give_the_probabilities_of_the_equations(**drawn):
    case = Case(**drawn)
    wanted = list(plainly(case.defined_world(), case.shown, drawn["query"], drawn["sparse"]))
    defined = likelihood.probabilities(case.defined_world(), case.shown).detach()
    for found in (defined, case.compiled_probabilities()):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-6)


@given(**CASES)
def test_the_compiled_pass_has_the_gradient_of_the_definition(**drawn):
    case = Case(**drawn)
    found = case.compiled_gradient()
    for name, wanted in case.defined_gradient().items():
        np.testing.assert_allclose(
            found[name].ravel(), wanted.ravel(), rtol=1e-3, atol=1e-3, err_msg=name
        )


@pytest.mark.parametrize("query", QUERIES)
def test_answers_that_are_all_but_impossible_leave_everything_finite(query):
    case = Case(0, query, False, 4, "scalar", 40)
    case.values["ability"] += 9
    for gradient in (case.defined_gradient(), case.compiled_gradient()):
        assert all(np.isfinite(np.asarray(each)).all() for each in gradient.values())
    assert 0 < case.compiled_probabilities().min() < 1e-12


@pytest.mark.parametrize("ability", ["none", "scalar", "weights"])
@pytest.mark.parametrize("geometry", ["distance", "sparse"])
@pytest.mark.parametrize("features", [False, True])
def test_both_backends_take_the_same_steps(ability, geometry, features, monkeypatch):
    """Adam would hide a gradient's wrong scale, so its mean of the gradients is compared too."""
    monkeypatch.setattr(training, "LARGEST_BATCH", 5000)  # Two, each of more than one stretch.
    planted = planted_views("odd_one_out", count=9000)
    values = {"ability": ability, "geometry": geometry, "features": features}
    settings = Settings.of(values | {"dim": 11, "worth": 0.7, "pair_terms": ability != "scalar"})
    vectors = planted.attributes.astype(np.float32)
    sides = [
        training.Training(settings, planted.answers, vectors, 0, each) for each in ("cpu", "cpu:0")
    ]
    for side in sides:
        side.take(range(2))
        side.posterior.keep_axes(np.arange(11) % 4 > 0)
        side.take(range(2, 4))
    parameters, means, _ = zip(*(side.posterior.state for side in sides), strict=True)
    np.testing.assert_allclose(*means, rtol=1e-2, atol=1e-2)
    np.testing.assert_allclose(*parameters, atol=2e-3)


def random_posterior(**shapes):
    random = np.random.default_rng(0)
    return Posterior(
        {name: Normal(random.normal(size=s), random.random(s) + 0.1) for name, s in shapes.items()}
    )


def test_removing_axes_leaves_the_others_as_they_were():
    posterior = random_posterior(map=(2, 4), deviation=(5, 4), alpha=1, weights=(3, 4), pair=6)
    posterior.state[0, -11:] = np.linspace(-1, 1, 11)  # The gains.
    posterior.state[1:] = posterior.state[0]
    before = posterior.normals()
    posterior.keep_axes(np.array([False, True, False, True]))
    assert (posterior.state == posterior.state[0]).all()
    for name, normal in posterior.normals().items():
        wanted = [each[:, [1, 3]] if each.ndim == 2 else each for each in before[name]]
        np.testing.assert_allclose(normal, wanted, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_by_a_bend_is_that_of_finite_differences(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(20, 3))
    others = points - points.mean(0), random.random(20), random.normal(size=20), random.random(20)
    bend = random.normal(0, 0.1, 3)
    wanted = approx_fprime(bend, lambda each: bent_divergence(each, *others)[0], 1e-7)
    np.testing.assert_allclose(bent_divergence(bend, *others)[1], wanted, rtol=1e-4, atol=1e-4)


def test_straightening_unwraps_a_line_from_a_circle_and_changes_no_scaled_distance():
    line = np.linspace(-1.5, 1.5, 30)
    # The inverse stereographic projection, and the difficulties that make up for it.
    circle = np.column_stack([2 * line, line**2 - 1]) / (1 + line**2)[:, None]
    log_difficulty = np.log(2 / (1 + line**2))
    terms = (circle, log_difficulty - log_difficulty.mean())
    wrapped = [Normal(each, np.full(each.shape, 0.01)) for each in terms]
    *flat, gain = straightened(*wrapped)

    def scaled(coordinates, difficulty):
        squares = np.square(coordinates.mean[:, None] - coordinates.mean).sum(axis=2)
        return squares / np.exp(difficulty.mean + difficulty.mean[:, None])

    np.testing.assert_allclose(scaled(*flat), scaled(*wrapped), rtol=1e-3, atol=1e-6)
    assert abs(np.corrcoef(flat[0].mean[:, 0], line)[0, 1]) > 0.999
    assert (flat[0].mean[:, 1].std() < 0.02, gain > 0) == (True, True)


@pytest.mark.parametrize("weight", [0.3, 1])
def test_a_step_follows_the_gradient_of_the_elbo(weight):
    torch.manual_seed(0)
    posterior, count = random_posterior(deviation=(5, 3), alpha=1, weights=(4, 3), pair=6), 34
    posterior.state[0, 2 * count :] = [0.3, -0.2, 0.1, 0, 0.5, -0.4]
    layout = Groups(*map(torch.tensor, (posterior.group, posterior.members, posterior.learnt)))
    draw = Draw.of(torch.tensor(posterior.state[0]), layout, torch.randn(count))
    found = elbo_gradient(draw, layout, draw.numbers.cos(), weight)

    parameters = torch.tensor(posterior.state[0]).requires_grad_()
    mean, log_sd, log_gain = parameters.split([count, count, 6])
    groups = [[*range(axis, 15, 3)] for axis in range(3)] + [
        [15],
        [*range(16, 28)],
        [*range(28, 34)],
    ]
    elbo = 0
    for rows, gain in zip(groups, log_gain.exp(), strict=True):
        broad = rows == [15]
        own = torch.distributions.Normal(
            *(each[rows] * (1 if broad else gain) for each in (mean, log_sd.exp()))
        )
        variance = BROAD_VARIANCE if broad else (own.mean**2 + own.variance).mean()
        divergence = torch.distributions.kl_divergence(
            own, torch.distributions.Normal(0, variance**0.5)
        )
        elbo += (own.mean + own.stddev * draw.noise[rows]).sin().sum() - weight * divergence.sum()
    np.testing.assert_allclose(found, torch.autograd.grad(elbo, parameters)[0], atol=1e-5)


def test_the_optimiser_is_adam_on_a_cosine(monkeypatch):
    settings = Settings.of({"dim": 1, "steps": 30})
    fit = training.Training(settings, planted_views("anchored", count=50).answers, None, 0, "cpu:0")
    theirs = torch.tensor(fit.posterior.state[0]).requires_grad_()
    stock = torch.optim.Adam([theirs], 0.05, (0.9, 0.99), maximize=True)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(stock, 30)

    def gradient_for_both(*_):
        theirs.grad = torch.randn(len(theirs))
        stock.step()
        cosine.step()
        return theirs.grad

    monkeypatch.setattr("trainables.bayes.steps.autograd.elbo_gradient", gradient_for_both)
    torch.manual_seed(0)
    fit.take(range(30))
    np.testing.assert_allclose(fit.posterior.state[0], theirs.detach(), rtol=1e-5, atol=1e-5)
