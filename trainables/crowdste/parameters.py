"""The free parameters of a fit, as one vector that the optimiser can move anywhere."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from trainables.crowdste.settings import Settings
from trainables.data.answers import Indices

Array = TypeVar("Array")


class Parameters(NamedTuple, Generic[Array]):
    """Views of the vector. Those that the variant lacks have no rows. All but X start at 0."""

    embedding: Array  # X: (objects, dim)
    log_ability: Array  # a: (workers,)
    distortion: Array  # B, symmetric, its upper triangle: (workers, dim (dim + 1) / 2)
    log_clarity: Array  # G: (objects, dim)


@dataclass(frozen=True)
class Shapes:
    """Where each parameter lies in the vector."""

    settings: Settings
    objects: int
    workers: int

    @cached_property
    def _blocks(self) -> list[tuple[slice, tuple[int, ...]]]:
        dim, ability = self.settings.dim, self.settings.ability
        shapes = [
            (self.objects, dim),
            (self.workers * (ability != "none"),),
            (self.workers * (ability == "matrix"), dim * (dim + 1) // 2),
            (self.objects * self.settings.difficulty, dim),
        ]
        bounds = np.cumsum([0] + [np.prod(shape) for shape in shapes]).tolist()
        return [(slice(*bounds[at : at + 2]), shape) for at, shape in enumerate(shapes)]

    @property
    def size(self) -> int:
        return int(self._blocks[-1][0].stop)

    def split(self, vector: Array) -> Parameters[Array]:
        """Views of a NumPy or torch vector."""
        return Parameters(*(vector[span].reshape(shape) for span, shape in self._blocks))  # type: ignore[index]

    @cached_property
    def symmetric(self) -> Indices:
        """For each entry of a (dim, dim) matrix, its position in a row of `distortion`."""
        dim = self.settings.dim
        positions = np.zeros((dim, dim), dtype=np.int64)
        upper = np.triu_indices(dim)
        positions[upper] = positions.T[upper] = np.arange(len(upper[0]))
        return positions

    @cached_property
    def triangle(self) -> tuple[Indices, Indices, Indices]:
        """For each position in `distortion`: its two entries in a flat matrix, and 1 if they are
        the same entry, else 2."""
        dim = self.settings.dim
        row, column = np.triu_indices(dim)
        return row * dim + column, column * dim + row, np.where(row == column, 1, 2)
