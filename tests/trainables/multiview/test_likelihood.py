"""The likelihood against equations 5 to 19 of the paper, written out one number at a time."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from trainables.multiview.likelihood import Likelihood

RULES = [
    Likelihood(*each)
    for each in itertools.product((2, 3), (True, False), (None, 2.5), (True, False))
]


def plainly(rule, y, w, triplet, ability=1, terms=(0, 0, 0)):
    """y[object][view] is a vector, and w[view] the worker's preference."""
    i, j, k = triplet
    pairs, views = [(i, j), (i, k), (j, k)][: rule.options], range(len(w))

    def s(view, a, b):  # 5 to 7
        z = math.dist(y[a][view], y[b][view]) ** (2 if rule.squared else 1)
        if rule.alpha is None:
            return math.exp(-z)
        return (1 + z / rule.alpha) ** (-(rule.alpha + 1) / 2)

    q = []
    for view in views:
        p = [s(view, *pair) / sum(s(view, *each) for each in pairs) for pair in pairs]  # 8 to 10
        h = -sum(each * math.log(each) for each in p)  # 11
        inherent = (math.log(len(pairs)) - h) / math.log(len(pairs))  # 12
        q.append(w[view] + (inherent if rule.entropy else 0))  # 13
    weights = [math.exp(each) / sum(map(math.exp, q)) for each in q]  # 14
    s_m = [sum(weights[view] * s(view, *pair) for view in views) for pair in pairs]  # 15 to 17
    if rule.product:
        s_m = [math.prod(s(view, *pair) ** weights[view] for view in views) for pair in pairs]
    s_m = [(each * math.exp(term)) ** ability for each, term in zip(s_m, terms, strict=False)]
    return [each / sum(s_m) for each in s_m]  # 18


def example(views, answers=12):
    random = np.random.default_rng(views)
    triplets = np.array([random.permutation(6)[:3] for _ in range(answers)])
    return random.normal(size=(6, views, 3)), random.normal(size=(answers, views)), triplets


@pytest.mark.parametrize("views", [1, 2, 5])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_it_is_the_papers_equations(rule, views):
    y, w, triplets = example(views)
    found = rule.log_probabilities(*map(torch.tensor, (y, w, triplets))).exp()
    expected = [plainly(rule, y, own, triplet) for own, triplet in zip(w, triplets, strict=True)]
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("answers", [12, 40], ids=["by triplet", "each pair once"])
@pytest.mark.parametrize("views", [1, 3])
@pytest.mark.parametrize("product", [False, True])
@pytest.mark.parametrize("rule", RULES[::5], ids=str)
def test_a_product_of_views_abilities_and_pair_terms_are_as_defined(rule, product, views, answers):
    rule, (y, w, triplets) = replace(rule, product=product), example(views, answers)
    own, *terms = np.random.default_rng(0).normal(size=(1 + rule.options, answers))
    found = rule.log_probabilities(*map(torch.tensor, (y, w, triplets, own, np.array(terms))))
    rows = zip(w, triplets, np.exp(own), np.transpose(terms), strict=True)
    np.testing.assert_allclose(found.exp(), [plainly(rule, y, *row) for row in rows], rtol=1e-9)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_its_gradient_is_that_of_finite_differences(rule):
    y, w, triplets = map(torch.tensor, example(2, answers=4))
    assert torch.autograd.gradcheck(
        lambda y, w: rule.log_probabilities(y, w, triplets)[:, 0].mean(),
        (y.requires_grad_(), w.requires_grad_()),
    )


@pytest.mark.parametrize("scale", [0, 1000])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_objects_on_one_point_or_far_apart_give_finite_values_and_gradients(rule, scale):
    y, w, triplets = map(torch.tensor, example(3))
    y = (scale * y).float().requires_grad_()
    scored = rule.log_probabilities(y, w.float(), triplets)
    scored[:, 0].mean().backward()
    assert scored.isfinite().all()
    assert y.grad.isfinite().all()
    if scale == 0:
        np.testing.assert_allclose(scored.detach(), -math.log(rule.options), rtol=1e-6)
