"""Bends: transformations of the embedding that the objects' difficulties can cancel exactly.

A bend is a Möbius transformation. It multiplies each squared distance by s_i s_j, with one factor
for each object. Multiplying the difficulties by the same factors leaves every probability
unchanged. Only the priors can therefore distinguish a flat embedding from the same embedding
wrapped around a sphere in one more dimension. Gradient steps are too slow to unwrap it, and a
posterior of independent normals misses the uncertainty about the bend. This module does both
explicitly.
"""

import numpy as np
from scipy.optimize import minimize

from trainables.bayes.posterior import Normal
from trainables.data.answers import Floats
from trainables.stats.geometry import principal_axes


def straightened(deviation: Normal, difficulty: Normal) -> tuple[Normal, Normal, float]:
    """Apply the bend that minimises the KL divergence of the posterior from its learnt priors.

    Return the two bent terms, and approximately how much the bend lowers that divergence.
    """
    mean, sd, log_difficulty, log_sd = (each.astype(float) for each in (*deviation, *difficulty))
    active = mean.var(axis=0) > np.square(sd).mean(axis=0) / 2
    if not active.any():
        return deviation, difficulty, 0
    points = mean[:, active] - mean[:, active].mean(axis=0)
    noise, radius = np.square(sd[:, active]).mean(axis=1), np.sqrt(points.var(axis=0).sum())

    def divergence(bend: Floats) -> tuple[float, Floats]:
        value, gradient = bent_divergence(bend / radius, points, noise, log_difficulty, log_sd)
        return value, gradient / radius

    # An evenly covered sphere is a local minimum, so also start from a large bend.
    probes = np.concatenate([size * np.eye(active.sum()) for size in (-1, -0.5, 0.5, 1)])
    starts = np.zeros(active.sum()), min(probes, key=lambda probe: divergence(probe)[0])
    minima = (minimize(divergence, start, jac=True, tol=1e-2) for start in starts)
    found = min(minima, key=lambda minimum: minimum.fun)
    moved, log_factors = _bent(points, found.x / radius)
    mean[:, active] = moved @ principal_axes(moved)[1]
    sd[:, active] = (np.sqrt(noise) * np.exp(log_factors))[:, None]
    new = [each.astype(np.float32) for each in (mean, sd, log_difficulty + log_factors)]
    gain = len(points) / 2 * (divergence(starts[0])[0] - found.fun)
    return Normal(new[0], new[1]), Normal(new[2], difficulty.sd), gain


def bent_divergence(
    bend: Floats, points: Floats, noise: Floats, log_difficulty: Floats, log_sd: Floats
) -> tuple[float, Floats]:
    """Return the divergence after a bend, up to a factor and a constant, and its gradient.

    `noise` is the posterior variance of each of the centred `points`, and `log_sd` the standard
    deviation of its log difficulty.
    """
    moved, log_factors = _bent(points, bend)
    factors, squares = np.exp(log_factors), np.square(points).sum(axis=1)
    covariance = moved.T @ moved + noise @ factors**2 * np.eye(len(bend))
    excess = log_difficulty + log_factors - np.mean(log_difficulty + log_factors)
    spread = (excess @ excess + log_sd @ log_sd) / len(points)

    inverse, shifted = np.linalg.inv(covariance), points + np.outer(squares, bend)
    by_shifted = 2 * factors[:, None] * (moved @ inverse)
    by_log = (by_shifted * shifted).sum(axis=1) + 2 * noise * factors**2 * inverse.trace()
    by_log += 2 * excess / (len(points) * spread)
    by_divisors = (by_log.mean() - by_log) / _divisors(points, bend)
    gradient = squares @ by_shifted + 2 * by_divisors @ shifted
    return float(np.linalg.slogdet(covariance)[1] + np.log(spread)), gradient


def bending_shifts(points: Floats, difficulty_sd: float, noise: Floats) -> Floats:
    """Return the (draws, objects, dim) displacements of the points under bends from the prior.

    A small bend b adds -2 b·x to an object's log difficulty, whose prior has `difficulty_sd`.
    `noise` is (draws, dim) standard normal numbers.
    """
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    scales = difficulty_sd / 2 / np.sqrt(variances + 1e-3 * variances.max() + 1e-12)
    return np.array([_bent(centred, bend)[0] - centred for bend in (noise * scales) @ axes.T])


def _bent(points: Floats, bend: Floats) -> tuple[Floats, Floats]:
    """Return centred points after a special conformal transformation, and the logarithms of s.

    The result is scaled so that those logarithms average 0.
    """
    log_factors = -np.log(_divisors(points, bend))
    log_factors -= log_factors.mean()
    moved = np.exp(log_factors)[:, None] * (points + np.outer(np.square(points).sum(axis=1), bend))
    return moved - moved.mean(axis=0), log_factors


def _divisors(points: Floats, bend: Floats) -> Floats:
    divisors = 1 + 2 * points @ bend + bend @ bend * np.square(points).sum(axis=1)
    return np.asarray(np.maximum(divisors, 1e-9))
