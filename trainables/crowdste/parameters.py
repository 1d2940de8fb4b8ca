"""The free parameters of a fit, as one vector, and the map from them to W and H.

The parameters (a, B, G) are unconstrained: for any values, W is positive semi-definite and H is
positive. If they are all 0, the model is plain (t)STE.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from trainables.crowdste.settings import Settings
from trainables.data.answers import Indices
from trainables.likelihood import Array

Block = TypeVar("Block")


class Parameters(NamedTuple, Generic[Block]):
    """The blocks of the vector. Those that the variant lacks have no rows."""

    embedding: Block  # X: (objects, dim)
    log_ability: Block  # a: (workers,)
    distortion: Block  # B, symmetric, its upper triangle: (workers, dim (dim + 1) / 2)
    log_clarity: Block  # G: (objects, dim)


@dataclass(frozen=True)
class Shapes:
    """Where each block of parameters lies in the vector."""

    settings: Settings
    objects: int
    workers: int

    @cached_property
    def blocks(self) -> Parameters[tuple[int, ...]]:
        dim, ability = self.settings.dim, self.settings.ability
        return Parameters(
            (self.objects, dim),
            (self.workers * (ability != "none"),),
            (self.workers * (ability == "matrix"), dim * (dim + 1) // 2),
            (self.objects * self.settings.difficulty, dim),
        )

    @cached_property
    def _spans(self) -> list[slice]:
        bounds = accumulate(map(math.prod, self.blocks), initial=0)
        return [slice(*each) for each in pairwise(bounds)]

    @property
    def size(self) -> int:
        return int(self._spans[-1].stop)

    def split(self, vector: Array) -> Parameters[Array]:
        """Return the blocks of a NumPy or torch vector, as views of it."""
        placed = zip(self._spans, self.blocks, strict=True)
        return Parameters(*(vector[span].reshape(shape) for span, shape in placed))


def mean_eigenvalues(free: Parameters[Array], settings: Settings, xp: Any = np) -> Array:
    """Return exp(a), which is each worker's scalar ability or the mean eigenvalue of their W."""
    return xp.exp(_centred(free.log_ability, settings))


def abilities(free: Parameters[Array], settings: Settings, xp: Any = np) -> Array | None:
    """Return W, as (workers,) or (workers, dim, dim), or None for a variant without ability.

    A matrix is exp(a) M^2 over the mean eigenvalue of M^2, with M = I + B.
    """
    if settings.ability == "none":
        return None
    scale, dim = mean_eigenvalues(free, settings, xp), settings.dim
    if settings.ability == "scalar":
        return scale
    identity = xp.eye(dim, dtype=scale.dtype, device=scale.device)
    roots = xp.take(_centred(free.distortion, settings), symmetric(dim), 1) + identity
    squares = roots @ roots
    return squares * (scale * dim / squares.diagonal(0, 1, 2).sum(1))[:, None, None]


def clarities(free: Parameters[Array], settings: Settings, xp: Any = np) -> Array | None:
    """Return H = exp(G) / sqrt(dim), as (objects, dim), or None for a variant without difficulty.

    The neutral prior scales H so that the logarithms of the lengths of its rows average 0.
    """
    if not settings.difficulty:
        return None
    clarity = xp.exp(free.log_clarity) / math.sqrt(settings.dim)
    if settings.prior == "neutral":
        return clarity / xp.exp(xp.log((clarity**2).sum(1)).mean() / 2)
    return clarity


def _centred(values: Array, settings: Settings) -> Array:
    """Centre a or B over workers under the neutral prior, so that W cannot trade scale with X."""
    return values - values.mean(0) if settings.prior == "neutral" else values


@lru_cache(maxsize=64)
def triangle(dim: int) -> tuple[Indices, Indices, Indices]:
    """Return each upper-triangle entry's row, column and number of occurrences in B (1 or 2)."""
    row, column = np.triu_indices(dim)
    return row, column, np.where(row == column, 1, 2)


def symmetric(dim: int) -> Indices:
    """Return each entry's position in the upper triangle of a symmetric (dim, dim) matrix."""
    row, column, _ = triangle(dim)
    positions = np.zeros((dim, dim), dtype=np.int64)
    positions[row, column] = positions[column, row] = np.arange(len(row))
    return positions
