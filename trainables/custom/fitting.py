"""One fit of a user's estimator, and the temperature that goes with its embedding."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from trainables.custom.model import CustomModel
from trainables.data.answers import PAIRS, Answers, Floats, Indices

#: One in so many of the training questions is set aside to learn the temperature.
_SET_ASIDE = 5
#: Some estimators fit distances, and some their squares.
_POWERS = (1.0, 2.0)


class EmbeddingError(ValueError):
    """The estimator did not give a usable embedding. The text follows the estimator's name."""


def fit_estimator(
    kind: type, arguments: Mapping[str, Any], answers: Answers, seed: int
) -> CustomModel:
    """Fit the estimator to all the answers, with a temperature from a first fit to most of them.

    An embedding explains its own answers better than new ones, so a temperature that was learnt on
    those would make it overconfident.
    """
    if "random_state" in inspect.signature(kind).parameters:
        arguments = {"random_state": seed, **arguments}
    model = first = _embedded(kind(**arguments), answers)
    cluster, scored = answers.question_clusters(), answers
    if (count := int(cluster.max()) + 1) >= _SET_ASIDE:
        aside = np.random.RandomState(seed).permutation(count)[cluster] % _SET_ASIDE == 0
        first, scored = _embedded(kind(**arguments), answers.take(~aside)), answers.take(aside)
    # The two fits may differ in scale, so the temperature is learnt in units of a typical distance.
    distances = _distances(first, scored) / _typical_distance(first, answers)
    _, power, temperature = min(_best_temperature(distances, power) for power in _POWERS)
    temperature *= _typical_distance(model, answers) ** power
    return replace(model, power=power, temperature=temperature)


def as_triplets(answers: Answers) -> Indices:
    """Return rows of anchor, chosen, other. Each object of an odd-one-out's pair is an anchor."""
    if answers.query == "anchored":
        return answers.triplets.copy()
    return np.hstack([answers.triplets, answers.triplets[:, [1, 0, 2]]]).reshape(-1, 3)


def _embedded(estimator: Any, answers: Answers) -> CustomModel:
    """Fit an estimator. An object that is in none of the answers gets the mean of the others."""
    objects, shown = len(answers.objects), np.flatnonzero(answers.per_object())
    takes_count = "n_objects" in inspect.signature(estimator.fit).parameters
    estimator.fit(as_triplets(answers), **({"n_objects": objects} if takes_count else {}))
    if (given := getattr(estimator, "embedding_", None)) is None:
        raise EmbeddingError("did not set embedding_ in its fit")
    try:
        points = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise EmbeddingError(f"set an embedding_ that is not a NumPy array ({error})") from None
    if points.ndim != 2 or not points.size or not shown[-1] < len(points) <= objects:
        raise EmbeddingError(
            f"set an embedding_ of the shape {points.shape}. It must have a row for each of the "
            f"{objects:,} objects, and a column for each dimension"
        )
    if not np.isfinite(points[shown]).all():
        raise EmbeddingError("set an embedding_ with values that are not finite")
    if not np.ptp(points[shown], axis=0).any():
        raise EmbeddingError("set an embedding_ that has all objects at one point")
    embedding = np.tile(points[shown].mean(axis=0), (objects + 1, 1))
    embedding[shown] = points[shown]
    return CustomModel(len(PAIRS[answers.query]), embedding)


def _distances(model: CustomModel, answers: Answers) -> Floats:
    """Return the (answers, pairs) distances. The first column is of the pair that was chosen."""
    pairs = PAIRS[answers.query]
    return np.stack([model.distances(*answers.triplets[:, pair].T) for pair in pairs], axis=1)


def _typical_distance(model: CustomModel, answers: Answers) -> float:
    distances = _distances(model, answers)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _best_temperature(distances: Floats, power: float) -> tuple[float, float, float]:
    """Return the lowest log loss for a power of the distances, that power, and its temperature.

    As in Platt scaling, one imaginary answer for each option keeps the temperature above 0 where
    the embedding explains every answer.
    """
    count, options = distances.shape
    targets, powered = (count * np.eye(options)[0] + 1) / (count + options), distances**power

    def loss(log_temperature: float) -> float:
        return float(-(log_softmax(-powered / np.exp(log_temperature), axis=1) @ targets).mean())

    best = minimize_scalar(loss, bounds=(-12, 12), method="bounded")
    return float(best.fun), power, float(np.exp(best.x))
