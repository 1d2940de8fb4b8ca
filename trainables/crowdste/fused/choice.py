"""The pass over the answers: from squared distances to the likelihood and its gradient."""

from typing import NamedTuple

import numpy as np

from trainables.compiling.functions import compiled, inlined
from trainables.compiling.lanes import (
    STRIP,
    WIDE,
    Lanes,
    Pointer,
    at,
    if_less,
    store,
    strip,
    strip_of,
    total,
    wide,
    wide_of,
)
from trainables.compiling.vectors import exp, log1p
from trainables.crowdste.fused.index import Index

#: Answers are processed in blocks of this size, because a CPU pipelines several short loops better
#: than one long loop.
BLOCK = 256
# The scratch rows. An option's distances become their gradient, in place.
_SECOND, _THIRD, _WEIGHT, _GAP, _SLOPE = (BLOCK * row for row in (1, 2, 3, 4, 7))
SCRATCH = 10 * BLOCK


class Span(NamedTuple):
    """Consecutive answers of an `Index`. `apart` is the stride between options in `pair`."""

    options: int
    apart: int
    size: int
    pair: Pointer
    times: Pointer
    worker: Pointer


@inlined
def span_of(index: Index, start: int | np.int64, stop: int | np.int64) -> Span:
    pair, times, worker = (
        at(index.pair, start),
        at(index.times, start),
        at(index.worker, start // STRIP),
    )
    return Span(index.options, len(index.times), int(stop - start), pair, times, worker)


@compiled
def likelihood(
    answers: Span,
    alpha: float,
    distance: Pointer,
    by_distance: Pointer,
    ability: Pointer,
    by_log_ability: Pointer,
    rows: Pointer,
) -> float:
    """Return the negative log likelihood of these answers, and add to the two gradients.

    `by_log_ability` has a strip for each worker, which the caller sums. An `alpha` of 0 stands for
    the Gaussian kernel.
    """
    loss = 0.0
    for first in range(0, answers.size, BLOCK):
        size, worker = min(BLOCK, answers.size - first), at(answers.worker, first // STRIP)
        for n in range(size // STRIP):
            store(rows, _WEIGHT + n * STRIP, strip_of(ability[worker[n]]))
        for option in range(answers.options):
            gather(
                distance,
                at(answers.pair, option * answers.apart + first),
                size,
                at(rows, option * BLOCK),
            )
        if answers.options == 2:
            loss += _choose_of_two(rows, at(answers.times, first), size, alpha)
        else:
            loss += _choose_of_three(rows, at(answers.times, first), size, alpha)
        for option in range(answers.options):
            which = at(answers.pair, option * answers.apart + first)
            scatter(by_distance, which, size, at(rows, option * BLOCK))
        for n in range(size // STRIP):
            place = worker[n] * STRIP
            pull = strip(by_log_ability, place) + strip(rows, _WEIGHT + n * STRIP)
            store(by_log_ability, place, pull)
    return loss


@inlined
def gather(source: Pointer, which: Pointer, size: int, target: Pointer) -> None:
    for block in range(size // STRIP):
        for n in range(STRIP):
            target[block * STRIP + n] = source[which[block * STRIP + n]]


@inlined
def scatter(target: Pointer, which: Pointer, size: int, source: Pointer) -> None:
    for block in range(size // STRIP):
        for n in range(STRIP):
            target[which[block * STRIP + n]] += source[block * STRIP + n]


@compiled
def _choose_of_two(rows: Pointer, count: Pointer, size: int, alpha: float) -> float:
    """Return the loss of a block of anchored answers, and turn its distances into gradients.

    The gap is -log K of the chosen pair minus that of the other pair. A slope is the derivative of
    -log K.
    """
    half = (alpha + 1) / 2
    for n in range(0, size, WIDE):
        weight = wide(rows, _WEIGHT + n)
        chosen, other = weight * wide(rows, n), weight * wide(rows, _SECOND + n)
        gap, slope, other_slope = chosen - other, weight, weight
        if alpha:
            one, two = 1 / (alpha + chosen), 1 / (alpha + other)
            slope, other_slope = half * weight * one, half * weight * two
            gap = if_less(gap, 0, -half, half) * log1p(gap * if_less(gap, 0, 0 - one, two))
        store(rows, _GAP + n, gap)
        store(rows, _SLOPE + n, slope)
        store(rows, _SLOPE + _SECOND + n, other_slope)
    for n in range(0, size, WIDE):
        gap = wide(rows, _GAP + n)
        store(rows, _GAP + _SECOND + n, exp(if_less(gap, 0, gap, 0 - gap)))
    loss = wide_of(0)
    for n in range(0, size, WIDE):
        gap, odds, times = wide(rows, _GAP + n), wide(rows, _GAP + _SECOND + n), wide(count, n)
        miss = times * if_less(gap, 0, odds, 1) / (1 + odds)
        up, down = miss * wide(rows, _SLOPE + n), (0 - miss) * wide(rows, _SLOPE + _SECOND + n)
        pull = up * wide(rows, n) + down * wide(rows, _SECOND + n)
        loss += times * (if_less(gap, 0, 0, gap) + log1p(odds)) + _nan_unless_finite(pull)
        store(rows, n, up)
        store(rows, _SECOND + n, down)
        store(rows, _WEIGHT + n, pull)
    return float(total(loss))


@compiled
def _choose_of_three(rows: Pointer, count: Pointer, size: int, alpha: float) -> float:
    """Like `_choose_of_two` for odd-one-out answers, with gaps relative to the nearest pair."""
    half = (alpha + 1) / 2
    for n in range(0, size, WIDE):
        weight, least = wide(rows, _WEIGHT + n), wide(rows, n)
        for row in (_SECOND, _THIRD):
            least = if_less(least, wide(rows, row + n), least, wide(rows, row + n))
        for place in range(n, n + _WEIGHT, BLOCK):
            gap, slope = weight * (wide(rows, place) - least), weight
            if alpha:
                slope = half * weight / (alpha + weight * wide(rows, place))
                gap = half * log1p(gap / (alpha + weight * least))
            store(rows, _GAP + place, gap)
            store(rows, _SLOPE + place, slope)
    loss = wide_of(0)
    for n in range(0, size, WIDE):
        gap, times = wide(rows, _GAP + n), wide(count, n)
        second = exp(0 - wide(rows, _GAP + _SECOND + n))
        third = exp(0 - wide(rows, _GAP + _THIRD + n))
        odds = exp(0 - gap) + second + third
        share = (0 - times) / odds
        one = (0 - share) * (second + third) * wide(rows, _SLOPE + n)
        two = share * second * wide(rows, _SLOPE + _SECOND + n)
        three = share * third * wide(rows, _SLOPE + _THIRD + n)
        pull = one * wide(rows, n) + two * wide(rows, _SECOND + n) + three * wide(rows, _THIRD + n)
        loss += times * (gap + log1p(odds - 1)) + _nan_unless_finite(pull)
        store(rows, n, one)
        store(rows, _SECOND + n, two)
        store(rows, _THIRD + n, three)
        store(rows, _WEIGHT + n, pull)
    return float(total(loss))


@inlined
def _nan_unless_finite(values: Lanes) -> Lanes:
    """Return 0 where a value is finite and NaN elsewhere, so that overflow shows in the loss."""
    return 0 * values
