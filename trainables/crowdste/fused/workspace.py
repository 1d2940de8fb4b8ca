"""The sizes, hyperparameters and scratch memory of a compiled fit."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trainables.compiling.lanes import STRIP, WIDE, Singles, aligned, rounded_up
from trainables.crowdste.fused.choice import SCRATCH
from trainables.crowdste.fused.index import ROWS, Index, Places
from trainables.crowdste.parameters import Parameters, Shapes, triangle

NONE, SCALAR, MATRIX = range(3)


class Sizes(NamedTuple):
    """The layout of the kernel's parameter vector: that of `Shapes`, padded with zeros."""

    objects: int
    workers: int
    dim: int
    width: int  # of a row of X or G
    depth: int  # of a packed block of points
    entries: int  # of a row of B
    log_ability: int  # where each block begins
    distortion: int
    log_clarity: int
    size: int

    @classmethod
    def of(cls, shapes: Shapes) -> "Sizes":
        embedding, ability, distortion, clarity = shapes.blocks
        width, entries = rounded_up(embedding[1], STRIP), rounded_up(distortion[1], STRIP)
        lengths = [embedding[0] * width, ability[0], distortion[0] * entries, clarity[0] * width]
        bounds = np.cumsum([rounded_up(size, WIDE) for size in lengths]).tolist()
        depth = rounded_up(embedding[1] + 1, ROWS)
        return cls(shapes.objects, shapes.workers, embedding[1], width, depth, entries, *bounds)

    def views(self, vector: Singles, shapes: Shapes) -> Parameters[Singles]:
        def rows(start: int, shape: tuple[int, ...], width: int) -> Singles:
            return vector[start : start + shape[0] * width].reshape(-1, width)[:, : shape[1]]

        embedding, ability, distortion, clarity = shapes.blocks
        return Parameters(
            rows(0, embedding, self.width),
            vector[self.log_ability :][: ability[0]],
            rows(self.distortion, distortion, self.entries),
            rows(self.log_clarity, clarity, self.width),
        )


class Terms(NamedTuple):
    """The hyperparameters of the loss. An `alpha` of 0 stands for the Gaussian kernel."""

    ability: int
    difficulty: bool
    neutral: bool
    alpha: float
    lambda0: float
    lambda1: float
    lambda2: float

    @classmethod
    def of(cls, shapes: Shapes) -> "Terms":
        settings = shapes.settings
        return cls(
            {"none": NONE, "scalar": SCALAR, "matrix": MATRIX}[settings.ability],
            bool(settings.difficulty),
            settings.prior == "neutral",
            float(settings.kernel_alpha or 0),
            *map(float, (settings.lambda0, settings.lambda1, settings.lambda2)),
        )


class Workspace(NamedTuple):
    """The arrays of a pass. Under matrix ability the first four hold one worker at a time."""

    plain: Singles  # squared distances
    factor: Singles  # one worker's share of `product`
    distance: Singles  # `plain` times the products
    by_distance: Singles
    product: Singles  # h_i . h_j
    by_product: Singles
    clarity: Singles
    by_clarity: Singles
    packed: Singles  # these three are for tiles
    packed_clarity: Singles
    sums: Singles
    axes: Singles  # 1 for a coordinate, 0 for padding
    ability: Singles
    by_log_ability: Singles  # a strip for each worker
    rows: Singles

    @classmethod
    def of(cls, sizes: Sizes, terms: Terms, index: Index) -> "Workspace":
        pairs, workers = index.pairs, max(sizes.workers, STRIP)
        own = _most(index, 1) if terms.ability == MATRIX else pairs
        lengths = [own] * 4 + [pairs * terms.difficulty] * 2 + [sizes.objects * sizes.width] * 2
        lengths += [rounded_up(sizes.objects, WIDE) * sizes.depth * index.tiled] * 3
        work = cls(*_carved([*lengths, sizes.width, workers, workers * STRIP, SCRATCH]))
        work.axes[: sizes.dim] = work.ability[:] = 1
        return work


class MatrixWorkspace(NamedTuple):
    """The arrays for one worker's M = I + B, whose `entries` are those of its upper triangle."""

    mean: Singles  # of B
    by_mean: Singles
    entries: Singles  # and a zero after them
    matrix: Singles
    by_matrix: Singles
    square: Singles
    cube: Singles
    seen: Singles  # the rows of X that the worker saw
    points: Singles
    by_points: Singles
    copies: Singles  # how often each entry occurs in M: 1 or 2
    symmetric: Places  # the entry at each position in M
    upper: Places  # each entry's position in M's upper triangle, and next in its lower one
    lower: Places

    @classmethod
    def of(cls, sizes: Sizes, terms: Terms, index: Index) -> "MatrixWorkspace":
        dim, width, entries = (sizes.dim, sizes.width, sizes.entries)
        if terms.ability != MATRIX:
            dim = width = entries = 0
        lengths = [entries, entries, entries + 1, *[width**2] * 4, *[_most(index, 0) * width] * 3]
        return cls._make([*_carved(lengths), *_tables(dim, width, entries)])


@lru_cache(maxsize=64)
def _tables(dim: int, width: int, entries: int) -> tuple[Singles, Places, Places, Places]:
    row, column, counts = triangle(dim)
    copies, (upper, lower) = aligned(entries), np.zeros((2, entries), np.uint32)
    symmetric = np.full((dim, width), entries, np.uint32)
    symmetric[row, column] = symmetric[column, row] = np.arange(len(row))
    copies[: len(row)] = counts
    upper[: len(row)], lower[: len(row)] = row * width + column, column * width + row
    return copies, symmetric.ravel(), upper, lower


def _most(index: Index, column: int) -> int:
    """Return the most points (column 0) or pairs (column 1) that any one worker has."""
    return int(np.diff(index.bounds[column::3]).max()) if len(index.bounds) else 0


def _carved(lengths: list[int]) -> list[Singles]:
    """Return arrays of zeros of at least these lengths, cut from one aligned block."""
    bounds = np.cumsum([0, *(rounded_up(size, WIDE) for size in lengths)]).tolist()
    block = aligned(bounds[-1])
    return [block[start:stop] for start, stop in itertools.pairwise(bounds)]
