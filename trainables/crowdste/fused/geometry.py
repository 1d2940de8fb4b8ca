"""The squared distance or the dot product of each pair of points, and their gradients.

A point is a row of `width` floats: its coordinates, and zeros up to a whole number of strips. Where
most pairs occur, it is several times as fast to work on tiles: all pairs between two blocks of WIDE
objects. For those the points are `packed` as (blocks, depth, WIDE), with ones after the last axis.
"""

from trainables.compiling import vectors
from trainables.compiling.functions import compiled, inlined
from trainables.compiling.lanes import (
    STRIP,
    WIDE,
    Lanes,
    Pointer,
    at,
    like,
    store,
    strip,
    strip_of,
    totals,
    transpose,
    wide,
    wide_of,
)
from trainables.crowdste.fused.index import ROWS, TILE, Index
from trainables.crowdste.fused.workspace import Sizes

DISTANCE, PRODUCT = True, False


@inlined
def forward(
    sizes: Sizes, index: Index, points: Pointer, packed: Pointer, values: Pointer, distance: bool
) -> None:
    ends, count = at(index.ends, 0), len(index.ends) // 2
    if index.tiled:
        _forward_tiles(sizes, points, packed, ends, count, values, distance)
    else:
        forward_pairs(points, sizes.width, ends, count, values, distance)


@inlined
def backward(
    sizes: Sizes,
    index: Index,
    points: Pointer,
    packed: Pointer,
    sums: Pointer,
    by_values: Pointer,
    by_points: Pointer,
    distance: bool,
) -> None:
    ends, count = at(index.ends, 0), len(index.ends) // 2
    if index.tiled:
        _backward_tiles(sizes, packed, sums, ends, count, by_values, by_points, distance)
    else:
        backward_pairs(points, sizes.width, ends, count, by_values, by_points, distance)


@compiled
def forward_pairs(
    points: Pointer, width: int, ends: Pointer, pairs: int, values: Pointer, distance: bool
) -> None:
    """Set `values` to |p_i - p_j|^2 or to p_i . p_j, for each pair (i, j) of `ends`."""
    for first in range(0, pairs, STRIP):
        own = at(ends, 2 * first)
        a = b = c = d = e = f = g = h = strip_of(0)
        for column in range(width // STRIP):
            part = at(points, column * STRIP)
            a += _term(part, own[0] * width, own[1] * width, distance)
            b += _term(part, own[2] * width, own[3] * width, distance)
            c += _term(part, own[4] * width, own[5] * width, distance)
            d += _term(part, own[6] * width, own[7] * width, distance)
            e += _term(part, own[8] * width, own[9] * width, distance)
            f += _term(part, own[10] * width, own[11] * width, distance)
            g += _term(part, own[12] * width, own[13] * width, distance)
            h += _term(part, own[14] * width, own[15] * width, distance)
        store(values, first, totals((a, b, c, d, e, f, g, h)))


@inlined
def _term(points: Pointer, i: int, j: int, distance: bool) -> Lanes:
    first, second = strip(points, i), strip(points, j)
    return (first - second) * (first - second) if distance else first * second


@compiled
def backward_pairs(
    points: Pointer,
    width: int,
    ends: Pointer,
    pairs: int,
    by_values: Pointer,
    by_points: Pointer,
    distance: bool,
) -> None:
    """Add to `by_points` the gradient that `by_values` gives through `forward_pairs`."""
    for column in range(width // STRIP):
        part, by_part = at(points, column * STRIP), at(by_points, column * STRIP)
        for block in range(pairs // STRIP):
            own, weights = at(ends, 2 * STRIP * block), at(by_values, STRIP * block)
            for pair in range(STRIP):
                i, j = own[2 * pair] * width, own[2 * pair + 1] * width
                first, second = strip(part, i), strip(part, j)
                if distance:
                    first, second = 2 * (second - first), 2 * (first - second)
                store(by_part, i, strip(by_part, i) + weights[pair] * second)
                store(by_part, j, strip(by_part, j) + weights[pair] * first)


@compiled
def multiply(
    left: Pointer,
    shape: tuple[int, int],
    steps: tuple[int, int],
    right: Pointer,
    width: int,
    result: Pointer,
) -> None:
    """Set `result` to left @ right. `left` has this `shape`, and `steps` are its two strides."""
    for column in range(width // WIDE):
        place = column * WIDE
        columns(wide_of(0), left, shape, steps, at(right, place), width, at(result, place), False)
    if width % WIDE:
        place = width - STRIP
        columns(strip_of(0), left, shape, steps, at(right, place), width, at(result, place), False)


@inlined
def columns(
    zero: Lanes,
    left: Pointer,
    shape: tuple[int, int],
    steps: tuple[int, int],
    right: Pointer,
    width: int,
    result: Pointer,
    adding: bool,
) -> None:
    """Like `multiply`, for as many columns as `zero` has lanes. `adding` adds to the result."""
    down, across = steps
    for block in range((shape[0] + ROWS - 1) // ROWS):
        a = b = c = d = zero
        for k in range(shape[1]):
            factors = at(left, block * ROWS * down + k * across)
            values = like(right, k * width, zero)
            a += factors[0] * values
            b += factors[down] * values
            c += factors[2 * down] * values
            d += factors[3 * down] * values
        target = at(result, block * ROWS * width)
        if adding:
            a, b = a + like(target, 0, zero), b + like(target, width, zero)
            c, d = c + like(target, 2 * width, zero), d + like(target, 3 * width, zero)
        store(target, 0, a)
        store(target, width, b)
        store(target, 2 * width, c)
        store(target, 3 * width, d)


@compiled
def _forward_tiles(
    sizes: Sizes,
    points: Pointer,
    packed: Pointer,
    ends: Pointer,
    tiles: int,
    values: Pointer,
    distance: bool,
) -> None:
    """Pack the points, and set every tile's `values`. `ends` has the two blocks of each tile."""
    for point in range(sizes.objects):
        own = at(packed, _place(sizes, point))
        for axis in range(sizes.dim):
            own[axis * WIDE] = points[point * sizes.width + axis]
        own[sizes.dim * WIDE] = 1
    size = sizes.depth * WIDE
    for tile in range(tiles):
        down, across = at(packed, ends[2 * tile] * size), at(packed, ends[2 * tile + 1] * size)
        for row in range(0, WIDE, ROWS):
            a = b = c = d = wide_of(0)
            for axis in range(sizes.dim):
                own, others = at(down, axis * WIDE + row), wide(across, axis * WIDE)
                a += _tile_term(own[0], others, distance)
                b += _tile_term(own[1], others, distance)
                c += _tile_term(own[2], others, distance)
                d += _tile_term(own[3], others, distance)
            target = at(values, tile * TILE + row * WIDE)
            store(target, 0, a)
            store(target, WIDE, b)
            store(target, 2 * WIDE, c)
            store(target, 3 * WIDE, d)


@compiled
def _backward_tiles(
    sizes: Sizes,
    packed: Pointer,
    sums: Pointer,
    ends: Pointer,
    tiles: int,
    by_values: Pointer,
    by_points: Pointer,
    distance: bool,
) -> None:
    """Add 2 (diag(G 1) P - G P) for distances, or G P for products, to `by_points`.

    G is `by_values` as a symmetric matrix. Its tiles are left transposed afterwards. `sums` has the
    layout of `packed`.
    """
    size, shape = sizes.depth * WIDE, (sizes.depth, WIDE)
    vectors.clear(sums, (sizes.objects + WIDE - 1) // WIDE * size)
    for tile in range(tiles):
        one, other = ends[2 * tile] * size, ends[2 * tile + 1] * size
        weights = at(by_values, tile * TILE)
        columns(wide_of(0), at(packed, one), shape, (WIDE, 1), weights, WIDE, at(sums, other), True)
        transpose(weights)
        columns(wide_of(0), at(packed, other), shape, (WIDE, 1), weights, WIDE, at(sums, one), True)
    for point in range(sizes.objects):
        own, pulls = at(packed, _place(sizes, point)), at(sums, _place(sizes, point))
        target, weight = at(by_points, point * sizes.width), pulls[sizes.dim * WIDE]
        for axis in range(sizes.dim):
            pull = pulls[axis * WIDE]
            target[axis] += 2 * (weight * own[axis * WIDE] - pull) if distance else pull


@inlined
def _place(sizes: Sizes, point: int) -> int:
    return point // WIDE * sizes.depth * WIDE + point % WIDE


@inlined
def _tile_term(own: float, others: Lanes, distance: bool) -> Lanes:
    return (others - own) * (others - own) if distance else others * own
