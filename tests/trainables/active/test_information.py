"""The expected information, against its definition and against numerical integration."""

import numpy as np
import pytest
from scipy.special import entr, softmax

from tests.helpers import simulated_answers
from trainables.active.information import PAIR_VARIANCE, Uncertainty
from trainables.capabilities import StudentEmbedding
from trainables.data.answers import PAIRS
from trainables.registry import FAMILIES

OBJECTS, ALPHA, PRIOR_SD = 5, 2.5, np.array([1.5, 0.7])


def logits(parameters, question, query):
    """The parameters are all coordinates, and then a table of terms for the pairs."""
    points = parameters[: 2 * OBJECTS].reshape(OBJECTS, 2)
    terms = parameters[2 * OBJECTS :].reshape(OBJECTS, OBJECTS)
    pairs = [sorted(question[list(pair)]) for pair in PAIRS[query]]
    squares = np.array([np.sum((points[i] - points[j]) ** 2) for i, j in pairs])
    return -(ALPHA + 1) / 2 * np.log(1 + squares / ALPHA) + [terms[i, j] for i, j in pairs]


def fisher_information(parameters, question, query):
    """The expected outer product of the score, by central differences."""

    def log_p(at):
        return np.log(softmax(logits(at, question, query)))

    steps = 1e-5 * np.eye(len(parameters))
    scores = np.array([log_p(parameters + step) - log_p(parameters - step) for step in steps])
    return scores / 2e-5 * np.exp(log_p(parameters)) @ scores.T / 2e-5


def planted(query, count):
    random = np.random.default_rng(0)
    points = random.normal(size=(OBJECTS, 2))
    parameters = np.concatenate([points.ravel(), np.zeros(OBJECTS**2)])
    questions = random.random((count, OBJECTS)).argsort(axis=1)[:, :3]
    probabilities = softmax([logits(parameters, each, query) for each in questions], axis=1)
    embedding = StudentEmbedding(points, PRIOR_SD, ALPHA)
    return parameters, questions, Uncertainty(embedding, query, questions, probabilities)


def posterior_precision(parameters, questions, query, weight):
    prior = np.concatenate([np.tile(PRIOR_SD**-2, OBJECTS), [1 / PAIR_VARIANCE] * OBJECTS**2])
    answered = sum(fisher_information(parameters, each, query) for each in questions)
    block = np.concatenate([np.arange(OBJECTS).repeat(2), OBJECTS + np.arange(OBJECTS**2)])
    return (np.diag(prior) + weight * answered) * (block[:, None] == block)


@pytest.mark.parametrize("query", PAIRS)
def test_the_information_is_the_fall_in_the_entropy_of_the_normal_posterior(query):
    parameters, questions, uncertainty = planted(query, 20)
    uncertainty.add(np.arange(8), weight=0.6)
    uncertainty.add(np.arange(8, 12), weight=0.6)
    before = posterior_precision(parameters, questions[:12], query, weight=0.6)
    afters = [before + fisher_information(parameters, each, query) for each in questions]
    expected = (np.linalg.slogdet(afters)[1] - np.linalg.slogdet(before)[1]) / 2
    assert uncertainty.expected_information(np.arange(20)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("query", PAIRS)
def test_under_a_narrow_posterior_it_is_the_mutual_information_of_answer_and_parameters(query):
    parameters, questions, uncertainty = planted(query, 30)
    uncertainty.add(np.arange(30), weight=2000)
    covariance = np.linalg.inv(posterior_precision(parameters, questions, query, weight=2000))
    draws = np.random.default_rng(1).multivariate_normal(parameters, covariance, 2000)
    p = softmax([logits(draw, questions[0], query) for draw in draws], axis=1)
    mutual = entr(p.mean(axis=0)).sum() - entr(p).sum(axis=1).mean()
    assert uncertainty.expected_information(np.array([0]))[0] == pytest.approx(mutual, rel=0.15)


def test_a_bayesian_models_embedding_and_kernel_give_its_predictions():
    answers = simulated_answers(objects=10, answers=4000, difficulty_spread=0)
    model, _ = FAMILIES["bayes"].fit_model({"pair_terms": False}, answers, seed=0)
    embedding = model.student_embedding
    points = embedding.points[answers.triplets]
    squares = np.square(points[:, 1:] - points[:, :1]).sum(axis=2)
    kernels = (1 + squares / embedding.alpha) ** (-(embedding.alpha + 1) / 2)
    predicted = np.exp(model.for_average_worker(answers.triplets))
    assert np.abs(kernels / kernels.sum(axis=1, keepdims=True) - predicted).mean() < 0.01
    assert embedding.prior_sd[0] == pytest.approx(embedding.points[:, 0].std(), rel=0.1)
    sparse, _ = FAMILIES["bayes"].fit_model({"geometry": "sparse", "steps": 10}, answers, seed=0)
    assert sparse.student_embedding is None
