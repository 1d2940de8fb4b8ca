"""Fitting a user's estimator, and calibrating a temperature for its embedding."""

import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from trainables.custom.estimators import parameters_of
from trainables.custom.model import CustomModel
from trainables.data.answers import PAIRS, Answers, Floats, Indices

#: One in this many training questions is set aside to learn the temperature.
_SET_ASIDE = 5
#: Some estimators fit distances, and some their squares.
_POWERS = (1.0, 2.0)


class EmbeddingError(ValueError):
    """The estimator did not give a usable embedding. The text follows the estimator's name."""


def fit_estimator(
    kind: type, arguments: Mapping[str, Any], answers: Answers, seed: int, device: str = "cpu"
) -> CustomModel:
    """Fit the estimator to all answers, and calibrate its temperature on held-out answers.

    The temperature comes from a second fit, which leaves out a fifth of the questions. An embedding
    explains its training answers better than new ones, so a temperature learnt on them would make
    it overconfident.
    """
    arguments = _accepted(kind, random_state=seed, device=device) | dict(arguments)

    def fitted_to(some: Answers) -> CustomModel:
        with _seeded(seed):
            return _embedded(kind(**arguments), some)

    model = first = fitted_to(answers)
    cluster, scored = answers.question_clusters(), answers
    if (count := int(cluster.max()) + 1) >= _SET_ASIDE:
        aside = np.random.RandomState(seed).permutation(count)[cluster] % _SET_ASIDE == 0
        first, scored = fitted_to(answers.take(~aside)), answers.take(aside)
    # The two fits may differ in scale, so the temperature is learnt in units of a typical distance.
    distances = _distances(first, scored) / _typical_distance(first, answers)
    _, power, temperature = min(_best_temperature(distances, power) for power in _POWERS)
    temperature *= _typical_distance(model, answers) ** power
    return replace(model, power=power, temperature=temperature)


def as_triplets(answers: Answers) -> Indices:
    """Return rows of (anchor, chosen, other).

    An odd-one-out answer gives two rows, one with each object of the similar pair as the anchor.
    """
    if answers.query == "anchored":
        return answers.triplets.copy()
    return np.hstack([answers.triplets, answers.triplets[:, [1, 0, 2]]]).reshape(-1, 3)


def _accepted(function: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    return {name: offered[name] for name in offered.keys() & (parameters_of(function) or {}).keys()}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the global random generators within the block, because many estimators use them."""
    with ExitStack() as restored:
        restored.callback(random.setstate, random.getstate())
        restored.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            restored.enter_context(torch.random.fork_rng(devices=[]))
            torch.manual_seed(seed)
        yield


def _embedded(estimator: Any, answers: Answers) -> CustomModel:
    """Fit an estimator. An object that is in none of the answers gets the mean of the others."""
    objects, shown = len(answers.objects), np.flatnonzero(answers.per_object())
    estimator.fit(as_triplets(answers), **_accepted(estimator.fit, n_objects=objects))
    if (given := getattr(estimator, "embedding_", None)) is None:
        raise EmbeddingError("did not set embedding_ in its fit")
    try:
        points = np.asarray(
            given.detach().cpu() if hasattr(given, "detach") else given, dtype=np.float64
        )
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
    """Return the lowest log loss for a power of the distances, the power and the temperature.

    As in Platt scaling, one imaginary answer for each option keeps the temperature above 0 where
    the embedding explains every answer.
    """
    count, options = distances.shape
    targets, powered = (count * np.eye(options)[0] + 1) / (count + options), distances**power

    def loss(log_temperature: float) -> float:
        return float(-(log_softmax(-powered / np.exp(log_temperature), axis=1) @ targets).mean())

    best = minimize_scalar(loss, bounds=(-12, 12), method="bounded")
    return float(best.fun), power, float(np.exp(best.x))
