"""From free parameters to W and H with their penalties, and gradients back again."""

import numpy as np

from trainables.crowdste.parameters import Parameters, Shapes
from trainables.crowdste.settings import Settings
from trainables.data.answers import Floats


class Ability:
    """W_l = scale_l roots_l^2, where roots_l^2 has a mean eigenvalue of 1."""

    def __init__(self, free: Parameters[Floats], shapes: Shapes) -> None:
        self._free, self._shapes, settings = free, shapes, shapes.settings
        self._neutral, self._matrix = settings.prior == "neutral", settings.ability == "matrix"
        self.scale = np.exp(self._centred(free.log_ability))
        if self._matrix:
            roots = self._centred(free.distortion).take(shapes.symmetric, axis=1)
            roots += np.eye(settings.dim)
            self._norm = np.sqrt(settings.dim / _inner(roots, roots))[:, None, None]
            roots *= self._norm
            self.roots: Floats = roots

    def backward(
        self, by_log_scale: Floats, by_roots: Floats | None, gradient: Parameters[Floats]
    ) -> float:
        """Fill in the gradient by a and B, the penalty's included, and return the penalty."""
        free, settings = self._free, self._shapes.settings
        if not self._neutral:
            penalties = settings.lambda1 * self.scale**2
            if by_roots is not None:
                square = self.roots @ self.roots
                by_roots = by_roots + 4 * penalties[:, None, None] * (square @ self.roots)
                penalties *= _inner(square, square)
            by_log_scale = by_log_scale + 2 * penalties
        gradient.log_ability[:] = self._centred(by_log_scale)
        if by_roots is not None:
            along = _inner(by_roots, self.roots)[:, None, None] / settings.dim
            by_matrix = self._norm * (by_roots - along * self.roots)
            upper, lower, copies = self._shapes.triangle
            by_entry = by_matrix.reshape(len(by_matrix), -1)
            both = by_entry.take(upper, axis=1) + by_entry.take(lower, axis=1)
            gradient.distortion[:] = self._centred(both * (copies / 2))
        if not self._neutral:
            return float(penalties.sum())
        gradient.log_ability[:] += 2 * settings.lambda1 * free.log_ability
        penalty = settings.lambda1 * np.vdot(free.log_ability, free.log_ability)
        if self._matrix:
            pull = free.distortion * (8 * settings.lambda1 * settings.dim * copies)
            gradient.distortion[:] += pull
            penalty += np.vdot(pull, free.distortion) / 2
        return float(penalty)

    def _centred(self, values: Floats) -> Floats:
        return values - values.sum(axis=0) / len(values) if self._neutral else values


class Clarity:
    """H, a row per object."""

    def __init__(self, free: Parameters[Floats], settings: Settings) -> None:
        self._log, self._settings = free.log_clarity, settings
        self.vectors: Floats = np.exp(self._log) / np.sqrt(settings.dim)
        if settings.prior == "neutral":
            self.vectors /= np.exp(np.log((self.vectors**2).sum(axis=1)).mean() / 2)

    def backward(self, by_vectors: Floats, gradient: Parameters[Floats]) -> float:
        """Fill in the gradient by G, the penalty's included, and return the penalty."""
        settings, squares = self._settings, self.vectors**2
        by_log = by_vectors * self.vectors
        if settings.prior == "paper":
            gradient.log_clarity[:] = by_log + 2 * settings.lambda2 * squares
            return settings.lambda2 * float(squares.sum())
        by_log -= by_log.sum() / len(squares) * squares / squares.sum(axis=1, keepdims=True)
        weight = settings.lambda2 / settings.dim
        gradient.log_clarity[:] = by_log + 2 * weight * self._log
        return weight * float(np.vdot(self._log, self._log))


def _inner(first: Floats, second: Floats) -> Floats:
    """The Frobenius product of each worker's two matrices."""
    return np.asarray(np.einsum("lij,lij->l", first, second))
