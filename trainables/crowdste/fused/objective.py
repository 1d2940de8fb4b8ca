"""The loss and its gradient in one pass: from parameters to pairs to answers, and back.

With matrix ability W is s M^2, so a worker sees the points X M at the scale s = exp(a) dim / |M|^2.
Workers are then processed one at a time, so that each worker's data stays in the CPU's cache.
"""

import math

import numpy as np

from trainables.compiling import vectors
from trainables.compiling.functions import compiled, inlined
from trainables.compiling.lanes import (
    STRIP,
    Pointer,
    at,
    if_less,
    store,
    strip,
    strip_of,
    total,
)
from trainables.crowdste.fused import factors, geometry
from trainables.crowdste.fused.choice import Span, gather, likelihood, scatter, span_of
from trainables.crowdste.fused.geometry import DISTANCE, PRODUCT, backward_pairs, forward_pairs
from trainables.crowdste.fused.index import Index
from trainables.crowdste.fused.workspace import (
    MATRIX,
    NONE,
    MatrixWorkspace,
    Sizes,
    Terms,
    Workspace,
)


@compiled
def evaluate(
    sizes: Sizes,
    terms: Terms,
    index: Index,
    work: Workspace,
    own: MatrixWorkspace,
    point: Pointer,
    gradient: Pointer,
) -> float:
    """Return the loss within float32's error, or infinity on overflow, and set its gradient."""
    size, clarity, product = sizes.objects * sizes.width, at(work.clarity, 0), at(work.product, 0)
    sums, by_distance = at(work.sums, 0), at(work.by_distance, 0)
    vectors.clear(gradient, size)
    if terms.ability != NONE and not factors.set_abilities(sizes, terms, work, point):
        return math.inf
    if terms.difficulty:
        if not factors.set_clarities(sizes, terms, work, point):
            return math.inf
        geometry.forward(sizes, index, clarity, at(work.packed_clarity, 0), product, PRODUCT)

    if terms.ability == MATRIX:
        by_product = at(work.by_product, 0)
        vectors.clear(by_product, len(work.by_product))
        loss = _matrix_loss(sizes, terms, index, work, own, point, gradient)
    else:
        by_product, packed = at(work.plain, 0), at(work.packed, 0)
        geometry.forward(sizes, index, point, packed, at(work.plain, 0), DISTANCE)
        answers = span_of(index, np.int64(0), len(index.times))
        loss = _pair_loss(terms, work, answers, index.pairs, product)
        geometry.backward(sizes, index, point, packed, sums, by_distance, gradient, DISTANCE)

    if terms.difficulty:
        by_clarity, packed = at(work.by_clarity, 0), at(work.packed_clarity, 0)
        vectors.clear(by_clarity, size)
        geometry.backward(sizes, index, clarity, packed, sums, by_product, by_clarity, PRODUCT)
        loss += factors.clarity_gradient(sizes, terms, work, point, gradient)
    if terms.ability != NONE:
        loss += factors.ability_gradient(sizes, terms, work, point, gradient)
    vectors.add(gradient, 2 * terms.lambda0, point, size)
    loss += terms.lambda0 * vectors.dot(point, point, size)
    return loss if loss < math.inf else math.inf


@inlined
def _pair_loss(terms: Terms, work: Workspace, answers: Span, pairs: int, product: Pointer) -> float:
    """Return some answers' loss from the distances in `work.plain`, and set `work.by_distance`.

    With difficulty, `work.plain` becomes the gradient by `product`.
    """
    plain, by_distance = at(work.plain, 0), at(work.by_distance, 0)
    distance = at(work.distance, 0) if terms.difficulty else plain
    if terms.difficulty:
        vectors.times(distance, plain, product, pairs)
    vectors.clear(by_distance, pairs)
    ability, by_log_ability = at(work.ability, 0), at(work.by_log_ability, 0)
    rows = at(work.rows, 0)
    loss = likelihood(answers, terms.alpha, distance, by_distance, ability, by_log_ability, rows)
    if terms.difficulty:
        vectors.times(plain, plain, by_distance, pairs)
        vectors.times(by_distance, by_distance, product, pairs)
    return loss


@compiled
def _matrix_loss(
    sizes: Sizes,
    terms: Terms,
    index: Index,
    work: Workspace,
    own: MatrixWorkspace,
    point: Pointer,
    gradient: Pointer,
) -> float:
    """Return the answers' loss plus the matrices' penalty.

    Also add to the gradient by X, and set the gradient by B.
    """
    entries, mean, by_mean = sizes.entries, at(own.mean, 0), at(own.by_mean, 0)
    distortion, by_distortion = at(point, sizes.distortion), at(gradient, sizes.distortion)
    vectors.clear(mean, entries)
    vectors.clear(by_mean, entries)
    for worker in range(sizes.workers * terms.neutral):
        vectors.add(mean, 1 / sizes.workers, at(distortion, worker * entries), entries)
    loss = 0.0
    for worker in range(sizes.workers):
        norm = _set_matrix(sizes, own, at(distortion, worker * entries))
        if not norm < math.inf:
            return math.inf
        at(work.ability, 0)[worker] *= sizes.dim / norm
        loss += _worker_loss(sizes, terms, index, work, own, worker, point, gradient)
        if not terms.neutral:
            loss += _paper_penalty(sizes, terms, work, own, worker)
        by_norm = -total(strip(work.by_log_ability, worker * STRIP)) / norm
        by_entries = at(by_distortion, worker * entries)
        _set_gradient(sizes, own, by_norm, by_entries)
        vectors.add(by_mean, 1 / sizes.workers, by_entries, entries)
    weight = 4 * terms.lambda1 * sizes.dim
    for worker in range(sizes.workers * terms.neutral):
        squares = strip_of(0)
        for n in range(0, entries, STRIP):
            place = worker * entries + n
            pull = weight * strip(own.copies, n) * strip(distortion, place)
            squares += pull * strip(distortion, place)
            store(by_distortion, place, strip(by_distortion, place) - strip(by_mean, n) + 2 * pull)
        loss += total(squares)
    return loss


@inlined
def _set_matrix(sizes: Sizes, own: MatrixWorkspace, distortion: Pointer) -> float:
    """Set one worker's M from their B, and return |M|^2."""
    squares = strip_of(0)
    for n in range(0, sizes.entries, STRIP):
        copies = strip(own.copies, n)
        identity = if_less(copies, 2, copies, 0)
        values = strip(distortion, n) - strip(own.mean, n) + identity
        store(own.entries, n, values)
        squares += copies * values * values
    gather(at(own.entries, 0), at(own.symmetric, 0), sizes.dim * sizes.width, at(own.matrix, 0))
    return float(total(squares))


@inlined
def _set_gradient(sizes: Sizes, own: MatrixWorkspace, by_norm: float, by_entries: Pointer) -> None:
    by_matrix, upper, lower = at(own.by_matrix, 0), at(own.upper, 0), at(own.lower, 0)
    for block in range(sizes.entries // STRIP):
        for n in range(STRIP):
            place = block * STRIP + n
            by_entries[place] = by_matrix[upper[place]] + by_matrix[lower[place]]
    for n in range(0, sizes.entries, STRIP):
        by_one = 0.5 * strip(by_entries, n) + 2 * by_norm * strip(own.entries, n)
        store(by_entries, n, strip(own.copies, n) * by_one)


@inlined
def _worker_loss(
    sizes: Sizes,
    terms: Terms,
    index: Index,
    work: Workspace,
    own: MatrixWorkspace,
    worker: int,
    point: Pointer,
    gradient: Pointer,
) -> float:
    dim, width, bounds = sizes.dim, sizes.width, at(index.bounds, 3 * worker)
    objects, rows = at(index.seen, bounds[0]), np.int64(bounds[3]) - bounds[0]
    object_pair, pairs = at(index.object_pair, bounds[1]), np.int64(bounds[4]) - bounds[1]
    seen, points, by_points = at(own.seen, 0), at(own.points, 0), at(own.by_points, 0)
    matrix, factor = at(own.matrix, 0), at(work.factor, 0)
    for n in range(0, width, STRIP):
        for row in range(rows):
            store(seen, row * width + n, strip(point, objects[row] * width + n))
            store(by_points, row * width + n, strip_of(0))
    geometry.multiply(seen, (rows, dim), (width, 1), matrix, width, points)
    if terms.difficulty:
        gather(at(work.product, 0), object_pair, pairs, factor)
    answers = span_of(index, np.int64(bounds[2]), np.int64(bounds[5]))
    ends = at(index.point_ends, 2 * bounds[1])
    forward_pairs(points, width, ends, pairs, at(work.plain, 0), DISTANCE)
    loss = _pair_loss(terms, work, answers, pairs, factor)
    backward_pairs(points, width, ends, pairs, at(work.by_distance, 0), by_points, DISTANCE)
    if terms.difficulty:
        scatter(at(work.by_product, 0), object_pair, pairs, at(work.plain, 0))
    geometry.multiply(seen, (dim, rows), (1, width), by_points, width, at(own.by_matrix, 0))
    geometry.multiply(by_points, (rows, dim), (width, 1), matrix, width, seen)
    for n in range(0, width, STRIP):
        for row in range(rows):
            place = objects[row] * width + n
            store(gradient, place, strip(gradient, place) + strip(seen, row * width + n))
    return loss


@inlined
def _paper_penalty(
    sizes: Sizes, terms: Terms, work: Workspace, own: MatrixWorkspace, worker: int
) -> float:
    """Return lambda1 |W|^2 for one worker, and add to the gradients by M and by log s."""
    dim, width = sizes.dim, sizes.width
    matrix, square, cube = at(own.matrix, 0), at(own.square, 0), at(own.cube, 0)
    geometry.multiply(matrix, (dim, dim), (width, 1), matrix, width, square)
    geometry.multiply(square, (dim, dim), (width, 1), matrix, width, cube)
    scale = np.float64(at(work.ability, 0)[worker])
    weight = terms.lambda1 * scale * scale
    penalty = weight * vectors.dot(square, square, dim * width)
    vectors.add(at(own.by_matrix, 0), 4 * weight, cube, dim * width)
    at(work.by_log_ability, 0)[worker * STRIP] += 2 * penalty
    return float(penalty)
