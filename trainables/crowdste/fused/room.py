"""What a compiled pass is told about its fit, and the memory that it works in."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from trainables.crowdste.fused.choice import SCRATCH
from trainables.crowdste.fused.geometry import ROWS
from trainables.crowdste.fused.index import Index, Places
from trainables.crowdste.fused.lanes import STRIP, WIDE, Singles, aligned, rounded_up
from trainables.crowdste.parameters import Parameters, Shapes, triangle

NONE, SCALAR, MATRIX = range(3)


class Layout(NamedTuple):
    """The kernel's vector is that of `Shapes` with every row and block padded by zeros."""

    objects: int
    workers: int
    dim: int
    width: int  # of a row of X or G
    depth: int  # of a block of `tiles`
    entries: int  # of a row of B
    log_ability: int  # where each block begins
    distortion: int
    log_clarity: int
    size: int

    @classmethod
    def of(cls, shapes: Shapes) -> "Layout":
        embedding, ability, distortion, clarity = shapes.blocks
        width, entries = rounded_up(embedding[1], STRIP), rounded_up(distortion[1], STRIP)
        sizes = [embedding[0] * width, ability[0], distortion[0] * entries, clarity[0] * width]
        bounds = np.cumsum([rounded_up(size, WIDE) for size in sizes]).tolist()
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
    """The settings of the loss. An `alpha` of 0 stands for the Gaussian kernel."""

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


class Room(NamedTuple):
    """`by_x` is the gradient by x. Under matrix ability the first four are one worker's."""

    plain: Singles  # squared distances
    factor: Singles
    distance: Singles  # and with difficulty
    by_distance: Singles
    product: Singles  # h_i . h_j
    by_product: Singles
    clarity: Singles
    by_clarity: Singles
    turned: Singles  # these three are for `tiles`
    turned_clarity: Singles
    sums: Singles
    axes: Singles  # 1 for a coordinate, 0 for padding
    ability: Singles
    by_log_ability: Singles  # a strip for each worker
    rows: Singles

    @classmethod
    def of(cls, layout: Layout, terms: Terms, index: Index) -> "Room":
        pairs, workers = index.pairs, max(layout.workers, STRIP)
        own = _most(index, 1) if terms.ability == MATRIX else pairs
        sizes = [own] * 4 + [pairs * terms.difficulty] * 2 + [layout.objects * layout.width] * 2
        sizes += [rounded_up(layout.objects, WIDE) * layout.depth * index.tiled] * 3
        room = cls(*_carved([*sizes, layout.width, workers, workers * STRIP, SCRATCH]))
        room.axes[: layout.dim] = room.ability[:] = 1
        return room


class MatrixRoom(NamedTuple):
    """For one worker at a time. M is I + B, and its entries are those of its upper triangle."""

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
    copies: Singles  # of each entry in M: 1 or 2
    symmetric: Places  # the entry at each place in M
    upper: Places  # each entry's places in M
    lower: Places

    @classmethod
    def of(cls, layout: Layout, terms: Terms, index: Index) -> "MatrixRoom":
        dim, width, entries = (layout.dim, layout.width, layout.entries)
        if terms.ability != MATRIX:
            dim = width = entries = 0
        sizes = [entries, entries, entries + 1, *[width**2] * 4, *[_most(index, 0) * width] * 3]
        return cls._make([*_carved(sizes), *_tables(dim, width, entries)])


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
    """Of a worker's sights, or pairs of them."""
    return int(np.diff(index.bounds[column::3]).max()) if len(index.bounds) else 0


def _carved(sizes: list[int]) -> list[Singles]:
    bounds = np.cumsum([0, *(rounded_up(size, WIDE) for size in sizes)]).tolist()
    block = aligned(bounds[-1])
    return [block[start:stop] for start, stop in itertools.pairwise(bounds)]
