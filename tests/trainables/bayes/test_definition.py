"""The chain from the model's equations, written out plainly, to torch and to the compiled pass."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import QUERIES
from trainables.bayes import fused, likelihood
from trainables.bayes.bending import straightened
from trainables.bayes.likelihood import Shown, World
from trainables.bayes.posterior import BROAD_VARIANCE, Adam, Normal, Posterior
from trainables.data.answers import PAIRS
from trainables.data.pairs import pairs_of

CASES = {
    "seed": st.integers(0, 10**6),
    "query": st.sampled_from(QUERIES),
    "sparse": st.booleans(),
    "dim": st.sampled_from([1, 3, 16, 37]),
}


def case(seed, query, dim, objects=7, workers=3, answers=40):
    random = np.random.default_rng(seed)
    triplets = np.argsort(random.random((answers, objects)))[:, :3]
    pairs = pairs_of(triplets, query, objects)
    values = (
        random.normal(size=(objects, dim)) / dim**0.5,
        random.lognormal(0, 0.5, (workers, dim)),
        random.lognormal(0, 0.5, workers),
        random.uniform(0, 0.3, workers),
        random.normal(size=len(pairs.ends)),
        random.lognormal(1, 1, 1),
        random.lognormal(0, 0.5, objects),
    )
    world = World(*(torch.tensor(each, dtype=torch.float32).requires_grad_() for each in values))
    return world, Shown.of(triplets, random.integers(workers, size=answers), pairs.of_answer.T)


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
def test_both_passes_give_the_probabilities_of_the_equations(seed, query, sparse, dim):
    world, shown = case(seed, query, dim)
    wanted = list(plainly(world, shown, query, sparse))
    for twin in (likelihood, fused):
        found = twin.probabilities(world, shown, sparse).detach()
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-6)


@given(**CASES)
def test_the_compiled_pass_has_the_gradient_of_the_definition(seed, query, sparse, dim):
    world, shown = case(seed, query, dim)
    totals = [-3 * twin.log_likelihood(world, shown, sparse) for twin in (likelihood, fused)]
    assert totals[1].item() == pytest.approx(totals[0].item(), rel=1e-4)
    wanted, found = (torch.autograd.grad(each, world, materialize_grads=True) for each in totals)
    for name, one, other in zip(World._fields, found, wanted, strict=True):
        np.testing.assert_allclose(one, other, rtol=2e-3, atol=2e-3, err_msg=name)


@pytest.mark.parametrize("twin", [likelihood, fused])
@pytest.mark.parametrize("query", QUERIES)
def test_answers_that_are_all_but_impossible_leave_everything_finite(twin, query):
    world, shown = case(0, query, 4)
    world = world._replace(ability=world.ability * 1e4, lapse=world.lapse * 0)
    total = twin.log_likelihood(world, shown, False)
    assert all(each.isfinite().all() for each in (total, *torch.autograd.grad(total, world)))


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
    draw = posterior.draw(torch.Generator().manual_seed(0))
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
        optimiser.step(-(ours**3))
        theirs.grad = theirs.detach() ** 3
        stock.step()
        schedule.step()
    np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-5)
