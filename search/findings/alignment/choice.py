"""From similarities to the probability of each answer, with cross-validated temperatures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from trainables.data.answers import Floats, Indices
from trainables.stats.metrics import credit


def scores_of(similarities: Floats, log_probabilities: Floats) -> pd.DataFrame:
    """Return each answer's accuracy and log loss. Both inputs have the shape (answers, pairs)."""
    # Only equal similarities tie, whatever their scale is.
    is_best = similarities == similarities.max(axis=1, keepdims=True)
    accuracy = credit(is_best.astype(float))
    return pd.DataFrame({"accuracy": accuracy, "log_loss": -log_probabilities[:, 0]})


def held_out_log_probabilities(models: Sequence[Floats], fold: Indices) -> Floats:
    """Choose each pair by a softmax of a weighted sum of some models' similarities.

    The weights are not negative, and are fitted to the other folds. For a single model, the weight
    is the inverse of its temperature.
    """
    inputs = np.stack([_standardised(similarities.T) for similarities in models])
    found, weights = np.empty(inputs.shape[1:]), np.zeros(len(models))
    for number in np.unique(fold):
        weights = _fitted(inputs[:, :, fold != number], weights)
        logits = np.tensordot(weights, inputs[:, :, fold == number], 1)
        found[:, fold == number] = log_softmax(logits, axis=0)
    return found.T


def _standardised(similarities: Floats) -> Floats:
    """Return each pair's lead over the chosen pair, with a root mean square of 1."""
    leads = (scaled := similarities / (np.abs(similarities).max() or 1)) - scaled[0]
    return np.ascontiguousarray(leads / (np.sqrt(np.square(leads).mean()) or 1))


def _fitted(inputs: Floats, start: Floats) -> Floats:
    inputs, count = np.ascontiguousarray(inputs), inputs.shape[2]
    ridge = 0.001 / count  # It keeps the weights finite if a model explains every answer.

    def objective(weights: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(np.tensordot(weights, inputs, 1), axis=0)
        gradient = np.tensordot(inputs, np.exp(log_probabilities), 2) / count
        loss = ridge * weights @ weights - log_probabilities[0].mean()
        return loss, gradient + 2 * ridge * weights

    bounds = [(0, None)] * len(start)
    return np.asarray(minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds).x)
