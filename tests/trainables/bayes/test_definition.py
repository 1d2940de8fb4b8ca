"""The chain from the model's equations, written out plainly, to torch and to the compiled pass."""

import itertools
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
from trainables.bayes.posterior import BROAD_VARIANCE, Adam, Normal, Posterior
from trainables.bayes.settings import Settings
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
        shapes = {"places": (objects, dim), "pair": len(pairs.ends), "closeness": 1}
        shapes |= {} if sparse else {"alpha": 1, "difficulty": objects}
        shapes |= {} if ability == "none" else {"ability": workers}
        if ability == "weights":
            shapes |= {"weights": (workers, dim), "lapse": workers, "lapses": 1}
        self.values = {name: random.normal(0, 0.7, each) for name, each in shapes.items()}
        self.values["places"] /= dim**0.5
        self.values = {name: each.astype(np.float32) for name, each in self.values.items()}
        self.closeness, self.sparse = -random.random(len(pairs.ends), np.float32), sparse
        self.shown = Shown.of(triplets, worker, pairs.of_answer.T)
        self.index = fused.Index.of(pairs, worker, ability == "weights")

    def world(self):
        self.tensors = {name: torch.tensor(x).requires_grad_() for name, x in self.values.items()}
        return terms.world(self.tensors, self.tensors["places"], torch.tensor(self.closeness))

    def compiled(self, function):
        return function(self.values, self.values["places"], self.closeness, self.index)

    def defined_gradient(self):
        total = likelihood.log_likelihood(self.world(), self.shown, self.sparse)
        found = torch.autograd.grad(total, list(self.tensors.values()))
        return dict(zip(self.tensors, found, strict=True))


def plainly(world, shown, query, sparse):
    x, w, ability, lapse, b, (alpha,), c = (each.tolist() for each in world)
    for triplet, worker, pairs in zip(*(each.tolist() for each in shown), strict=True):
        kernels = []
        for (one, other), pair in zip(PAIRS[query], pairs, strict=True):
            axes = list(zip(w[worker], x[triplet[one]], x[triplet[other]], strict=True))
            if sparse:
                kernel = math.exp(sum(weight * i * j for weight, i, j in axes))
            else:
                z = sum(weight * (i - j) ** 2 for weight, i, j in axes)
                z *= c[triplet[one]] * c[triplet[other]]
                kernel = (1 + z / alpha) ** (-(alpha + 1) / 2)
            kernels.append((kernel * math.exp(b[pair])) ** ability[worker])
        guess = lapse[worker]
        yield [guess / len(kernels) + (1 - guess) * each / sum(kernels) for each in kernels]


@given(**CASES)
def test_both_passes_give_the_probabilities_of_the_equations(**drawn):
    case = Case(**drawn)
    wanted = list(plainly(case.world(), case.shown, drawn["query"], case.sparse))
    defined = likelihood.probabilities(case.world(), case.shown, case.sparse).detach()
    for found in (defined, case.compiled(fused.probabilities)):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-6)


@given(**CASES)
def test_the_compiled_pass_has_the_gradient_of_the_definition(**drawn):
    case = Case(**drawn)
    found = case.compiled(fused.gradient)
    for name, wanted in case.defined_gradient().items():
        np.testing.assert_allclose(found[name], wanted, rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("query", QUERIES)
def test_answers_that_are_all_but_impossible_leave_everything_finite(query):
    case = Case(0, query, False, 4, "scalar", 40)
    case.values["ability"] += 9
    for gradient in (case.defined_gradient(), case.compiled(fused.gradient)):
        assert all(np.isfinite(np.asarray(each)).all() for each in gradient.values())
    assert 0 < case.compiled(fused.probabilities).min() < 1e-12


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
    for side, number in itertools.product(sides, range(4)):
        side.step(number)
    np.testing.assert_allclose(*(side._optimiser.mean for side in sides), rtol=1e-2, atol=1e-2)
    np.testing.assert_allclose(*(side.posterior.parameters for side in sides), atol=2e-3)


def test_removing_axes_leaves_the_others_as_they_were():
    torch.manual_seed(0)
    shapes = {"map": (2, 4), "deviation": (5, 4), "alpha": (1,), "weights": (3, 4), "pair": (6,)}
    posterior = Posterior(
        {n: Normal(torch.randn(s), torch.rand(s)) for n, s in shapes.items()}, "cpu"
    )
    posterior.parameters[-11:] = torch.randn(11)  # The gains.
    before, parameters = posterior.normals(), posterior.parameters
    stays = posterior.keep_axes(torch.tensor([False, True, False, True]))
    assert torch.equal(posterior.parameters, parameters[stays])
    for name, normal in posterior.normals().items():
        wanted = [each[:, [1, 3]] if each.ndim == 2 else each for each in before[name]]
        torch.testing.assert_close(list(normal), wanted)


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
    wrapped = [Normal(torch.tensor(each).float(), torch.full(each.shape, 0.01)) for each in terms]
    *flat, gain = straightened(*wrapped)

    def scaled(places, difficulty):
        squares = torch.cdist(places.mean.double(), places.mean.double()) ** 2
        return squares / (difficulty.mean + difficulty.mean[:, None]).exp()

    np.testing.assert_allclose(scaled(*flat), scaled(*wrapped), rtol=1e-3, atol=1e-6)
    assert abs(np.corrcoef(flat[0].mean[:, 0], line)[0, 1]) > 0.999
    assert (flat[0].mean[:, 1].std() < 0.02, gain > 0) == (True, True)


@pytest.mark.parametrize("weight", [0.3, 1])
def test_a_step_follows_the_gradient_of_the_elbo(weight):
    torch.manual_seed(0)
    shapes = {"deviation": (5, 3), "alpha": (1,), "weights": (4, 3), "pair": (6,)}
    start = {
        name: Normal(torch.randn(each), torch.rand(each) + 0.1) for name, each in shapes.items()
    }
    posterior, count = Posterior(start, "cpu"), 34
    posterior.parameters[2 * count :] = torch.tensor([0.3, -0.2, 0.1, 0, 0.5, -0.4])
    draw = posterior.draw(torch.randn(count))
    found = posterior.gradient(draw, draw.numbers.cos(), weight)

    parameters = posterior.parameters.clone().requires_grad_()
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


def test_the_optimiser_is_adam_on_a_cosine():
    ours, theirs = torch.tensor([1.0, -2.0]), torch.tensor([1.0, -2.0], requires_grad=True)
    optimiser, stock = Adam(ours, 0.05, 30), torch.optim.Adam([theirs], 0.05, (0.9, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(stock, 30)
    for _ in range(30):
        optimiser.step(ours, -(ours**3))
        theirs.grad = theirs.detach() ** 3
        stock.step()
        schedule.step()
    np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-5)
