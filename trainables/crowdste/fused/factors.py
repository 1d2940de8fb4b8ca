"""The factors exp(a) and H from the free parameters, with their gradients and penalties."""

import math

from trainables.compiling import vectors
from trainables.compiling.functions import compiled, inlined
from trainables.compiling.lanes import (
    STRIP,
    Lanes,
    Pointer,
    at,
    if_less,
    store,
    strip,
    strip_of,
    total,
)
from trainables.compiling.vectors import LARGEST_EXPONENT, exp
from trainables.crowdste.fused.workspace import SCALAR, Sizes, Terms, Workspace

_LARGEST_SQUARE = math.exp(2 * LARGEST_EXPONENT) / 2


@compiled
def set_abilities(sizes: Sizes, terms: Terms, work: Workspace, point: Pointer) -> bool:
    """Set the abilities to exp(a), and return False if any overflows."""
    logs, size = at(point, sizes.log_ability), sizes.distortion - sizes.log_ability
    sums, ability = strip_of(0), at(work.ability, 0)
    for n in range(0, size, STRIP):
        sums += strip(logs, n)
    mean = total(sums) / sizes.workers if terms.neutral else 0.0
    for n in range(0, size, STRIP):
        store(ability, n, _capped_exp(strip(logs, n) - mean))
    for n in range(sizes.workers, size):
        ability[n] = 0
    vectors.clear(at(work.by_log_ability, 0), sizes.workers * STRIP)
    return vectors.dot(ability, ability, size) < _LARGEST_SQUARE


@compiled
def ability_gradient(
    sizes: Sizes, terms: Terms, work: Workspace, point: Pointer, gradient: Pointer
) -> float:
    """Set the gradient by a and return its penalty, without the paper's penalty on a matrix."""
    logs, by_logs = at(point, sizes.log_ability), at(gradient, sizes.log_ability)
    size, ability, mean = sizes.distortion - sizes.log_ability, at(work.ability, 0), 0.0
    for worker in range(sizes.workers):
        by_log = total(strip(work.by_log_ability, worker * STRIP))
        by_logs[worker] = by_log
        mean += by_log / sizes.workers
    if terms.neutral:
        for worker in range(sizes.workers):
            by_logs[worker] += 2 * terms.lambda1 * logs[worker] - mean
        return terms.lambda1 * vectors.dot(logs, logs, size)
    if terms.ability != SCALAR:
        return 0.0
    for n in range(0, size, STRIP):
        square = strip(ability, n) * strip(ability, n)
        store(by_logs, n, strip(by_logs, n) + 2 * terms.lambda1 * square)
    return terms.lambda1 * vectors.dot(ability, ability, size)


@compiled
def set_clarities(sizes: Sizes, terms: Terms, work: Workspace, point: Pointer) -> bool:
    """Set H, and return False if any of it overflows."""
    logs, width, log_lengths, largest = at(point, sizes.log_clarity), sizes.width, 0.0, 0.0
    for row in range(0, sizes.objects * width, width):
        squares = strip_of(0)
        for n in range(0, width, STRIP):
            values = _capped_exp(strip(logs, row + n)) * strip(work.axes, n)
            store(work.clarity, row + n, values)
            squares += values * values
        largest = max(largest, total(squares))
        log_lengths += math.log(total(squares)) / 2
    scale = math.exp(-log_lengths / sizes.objects) if terms.neutral else 1 / math.sqrt(sizes.dim)
    for n in range(0, sizes.objects * width, STRIP):
        store(work.clarity, n, scale * strip(work.clarity, n))
    return largest < _LARGEST_SQUARE


@compiled
def clarity_gradient(
    sizes: Sizes, terms: Terms, work: Workspace, point: Pointer, gradient: Pointer
) -> float:
    """Set the gradient by G, and return the penalty on difficulty."""
    logs, by_logs = at(point, sizes.log_clarity), at(gradient, sizes.log_clarity)
    clarity, by_clarity = at(work.clarity, 0), at(work.by_clarity, 0)
    width, size = sizes.width, sizes.objects * sizes.width
    mean = vectors.dot(clarity, by_clarity, size) / sizes.objects
    for row in range(0, size, width):
        own = at(clarity, row)
        weight = -mean / vectors.dot(own, own, width) if terms.neutral else 2 * terms.lambda2
        for n in range(row, row + width, STRIP):
            values = strip(clarity, n)
            store(by_logs, n, values * (strip(by_clarity, n) + weight * values))
    if not terms.neutral:
        return terms.lambda2 * vectors.dot(clarity, clarity, size)
    vectors.add(by_logs, 2 * terms.lambda2 / sizes.dim, logs, size)
    return terms.lambda2 / sizes.dim * vectors.dot(logs, logs, size)


@inlined
def _capped_exp(x: Lanes) -> Lanes:
    return exp(if_less(x, LARGEST_EXPONENT, x, LARGEST_EXPONENT))
