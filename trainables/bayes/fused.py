"""The compiled CPU implementation of `likelihood` and its gradient.

A log kernel is computed once for each *cell*. A cell is a distinct pair of objects, or a distinct
pair and worker if workers have weights. An answer then only looks up its two or three cells. A
cell's *measure* is its weighted squared distance, or its weighted dot product in a sparse model. A
name `by_x` is the gradient with respect to x. Nothing here checks array bounds.
tests/trainables/bayes compares the results with the reference implementation.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trainables.bayes.terms import FLOOR, World
from trainables.compiling.functions import compiled, entry, inlined
from trainables.compiling.lanes import (
    STRIP,
    WIDE,
    Lanes,
    Pointer,
    Singles,
    at,
    if_less,
    rounded_up,
    store,
    strip,
    strip_of,
    total,
    totals,
    wide,
    wide_of,
)
from trainables.compiling.vectors import exp, log1p
from trainables.data.answers import Indices
from trainables.data.ordering import shuffled_within
from trainables.data.pairs import Pairs, distinct

#: In sorted order, consecutive items would add to the same gradient entry, and each addition would
#: wait for the previous one. Cells and answers are therefore shuffled within stretches of this
#: length, which fit in the CPU's cache.
STRETCH = 4096
#: Answers are processed in blocks, with a row of scratch memory for each quantity named below.
_BLOCK = 256
_FIRST, _SECOND, _THIRD, _ABILITY, _LAPSE, _SCRATCH = range(0, 6 * _BLOCK, _BLOCK)
_NOTHING = np.zeros(0, np.float32)


class Index(NamedTuple):
    """Some answers as the compiled pass reads them."""

    cells: NDArray[np.uint32]  # (cells, 4): the two objects, the row of weights, and the pair
    of_answer: NDArray[np.uint32]  # (2 or 3, answers): the cells of each, the chosen one first
    worker: NDArray[np.uint32]  # (answers,)

    @classmethod
    def of(cls, pairs: Pairs, worker: Indices, has_weights: bool) -> Self:
        count, rows = max(len(pairs.ends), 1), int(worker.max(initial=0)) * has_weights + 1
        keys, cell = distinct(pairs.of_answer + count * worker * has_weights, count * rows)
        order = shuffled_within(np.arange(len(keys)) // STRETCH)
        row, pair = np.divmod(np.resize(keys[order], rounded_up(len(keys), WIDE)), count)
        arrays = np.column_stack([pairs.ends[pair], row, pair]), np.argsort(order)[cell], worker
        return cls(*(np.ascontiguousarray(each, np.uint32) for each in arrays))


def probabilities(world: World, index: Index) -> Singles:
    """Return the (answers, pairs) probabilities."""
    world, found = _padded(world), np.empty(index.of_answer.shape, np.float32)
    _run(world, world, index, _work(index), found.ravel())
    return found.T


def gradient(world: World, index: Index) -> World:
    """Return the log-likelihood's gradient.

    For `ability`, `alpha` and `clarity` it is the gradient with respect to their logarithms.
    """
    dim, world = world.points.shape[1], _padded(world)
    by = World(*[np.zeros(each.shape, np.float32) for each in world])
    _run(world, by, index, _work(index), _NOTHING)
    return World(by.points[:, :dim], by.weights[:, :dim], *by[2:])


def _padded(world: World) -> World:
    """Pad the rows of the coordinates and the weights with zeros, to a multiple of STRIP."""
    count, dim = world.points.shape
    rows = np.zeros((count + len(world.weights), rounded_up(dim, STRIP)), np.float32)
    rows[:count, :dim], rows[count:, :dim] = world.points, world.weights
    return World(rows[:count], rows[count:], *world[2:])


def _work(index: Index) -> Singles:
    """Return scratch memory for three numbers per cell, and for one block of answers."""
    return np.zeros(3 * len(index.cells) + _SCRATCH, np.float32)


@entry([Path(__file__), Path(__file__).with_name("terms.py")])
def _run(world: World, by: World, index: Index, work: Singles, found: Singles) -> None:
    """Write the probabilities to `found`, or if that is empty, add the gradient to `by`."""
    count, size, options = len(index.cells), len(index.worker), len(index.of_answer)
    measures, kernels, slopes = at(work, 0), at(work, count), at(work, 2 * count)
    rows = at(work, 3 * count)
    _measure(world, at(index.cells, 0), count, measures)
    _log_kernels(world, at(index.cells, 0), count, measures, kernels)
    for start in range(0, size, _BLOCK):
        length, worker = min(_BLOCK, size - start), at(index.worker, start)
        for option in range(options):
            cell, row = at(index.of_answer, option * size + start), at(rows, option * _BLOCK)
            for n in range(length):
                row[n] = kernels[cell[n]]
        for n in range(length):
            rows[_ABILITY + n], rows[_LAPSE + n] = world.ability[worker[n]], world.lapse[worker[n]]
        _choose(rows, length, options, not len(found))
        for option in range(options):
            cell, row = at(index.of_answer, option * size + start), at(rows, option * _BLOCK)
            if len(found):
                for n in range(length):
                    at(found, option * size + start)[n] = row[n]
            else:
                for n in range(length):
                    slopes[cell[n]] += row[n]
        if not len(found):
            for n in range(length):
                by.ability[worker[n]] += rows[_ABILITY + n]
                by.lapse[worker[n]] += rows[_LAPSE + n]
    if not len(found):
        _through_kernels(world, by, at(index.cells, 0), count, measures, slopes)
        _through_measures(world, by, at(index.cells, 0), count, slopes)


@compiled
def _measure(world: World, cells: Pointer, count: int, measures: Pointer) -> None:
    """Write each cell's weighted squared distance, or its weighted product."""
    width, sparse = world.points.shape[1], not len(world.alpha)
    for first in range(0, count, STRIP):
        own = at(cells, 4 * first)
        a = b = c = d = e = f = g = h = strip_of(0)
        for column in range(width // STRIP):
            x, w = at(world.points, column * STRIP), at(world.weights, column * STRIP)
            a += _term(x, w, width, at(own, 0), sparse)
            b += _term(x, w, width, at(own, 4), sparse)
            c += _term(x, w, width, at(own, 8), sparse)
            d += _term(x, w, width, at(own, 12), sparse)
            e += _term(x, w, width, at(own, 16), sparse)
            f += _term(x, w, width, at(own, 20), sparse)
            g += _term(x, w, width, at(own, 24), sparse)
            h += _term(x, w, width, at(own, 28), sparse)
        store(measures, first, totals((a, b, c, d, e, f, g, h)))


@inlined
def _term(x: Pointer, w: Pointer, width: int, cell: Pointer, sparse: bool) -> Lanes:
    one, other = strip(x, cell[0] * width), strip(x, cell[1] * width)
    return strip(w, cell[2] * width) * (one * other if sparse else (one - other) * (one - other))


@compiled
def _log_kernels(
    world: World, cells: Pointer, count: int, measures: Pointer, kernels: Pointer
) -> None:
    """Write each cell's log kernel. A squared distance is first multiplied by its clarities."""
    terms, clarity = at(world.pair_terms, 0), at(world.clarity, 0)
    if not len(world.alpha):
        for n in range(count):
            kernels[n] = measures[n] + terms[cells[4 * n + 3]]
        return
    for n in range(count):
        measures[n] *= clarity[cells[4 * n]] * clarity[cells[4 * n + 1]]
        kernels[n] = terms[cells[4 * n + 3]]
    alpha = world.alpha[0]
    for n in range(0, count, WIDE):
        logs = log1p(wide(measures, n) * (1 / alpha))
        store(kernels, n, wide(kernels, n) - (alpha + 1) / 2 * logs)


@compiled
def _choose(rows: Pointer, length: int, options: int, back: bool) -> None:
    """Turn a block's log kernels into probabilities, or with `back` its rows into gradients."""
    guess = 1 / options
    for n in range(0, length, WIDE):
        ability, lapse, first = wide(rows, _ABILITY + n), wide(rows, _LAPSE + n), wide(rows, n)
        second = ability * (wide(rows, _SECOND + n) - first)
        if options == 2:
            odds = exp(if_less(second, 0, second, 0 - second))
            one, two = if_less(second, 0, 1, odds), if_less(second, 0, odds, 1)
            third = three = wide_of(0)
        else:
            third = ability * (wide(rows, _THIRD + n) - first)
            top = if_less(second, third, third, second)
            top = if_less(top, 0, 0, top)
            one, two, three = exp(0 - top), exp(second - top), exp(third - top)
        scale = (1 - lapse) / (one + two + three)
        chosen = scale * one + lapse * guess
        if not back:
            store(rows, _FIRST + n, chosen)
            store(rows, _SECOND + n, scale * two + lapse * guess)
            store(rows, _THIRD + n, scale * three + lapse * guess)
            continue
        inverse, share = 1 / (chosen + FLOOR), 1 / (one + two + three)
        # `scale * one * inverse` is the probability that the answer was not a guess.
        pull = scale * one * inverse * share
        store(rows, _FIRST + n, pull * ability * (two + three))
        store(rows, _SECOND + n, 0 - pull * ability * two)
        store(rows, _THIRD + n, 0 - pull * ability * three)
        store(rows, _ABILITY + n, 0 - pull * (two * second + three * third))
        store(rows, _LAPSE + n, (guess - share * one) * inverse)


@compiled
def _through_kernels(
    world: World, by: World, cells: Pointer, count: int, measures: Pointer, slopes: Pointer
) -> None:
    """Backpropagate through the log kernels. `slopes` becomes the gradient by each measure."""
    by_terms, clarity, by_clarity = at(by.pair_terms, 0), at(world.clarity, 0), at(by.clarity, 0)
    for n in range(count):
        by_terms[cells[4 * n + 3]] += slopes[n]
    if not len(world.alpha):
        return
    alpha, by_alpha = world.alpha[0], 0.0
    for n in range(0, count, WIDE):
        slope, measure = wide(slopes, n), wide(measures, n)
        by_measure = -(alpha + 1) / 2 * slope / (alpha + measure)
        logs = log1p(measure * (1 / alpha))
        by_alpha -= total(by_measure * measure + alpha / 2 * slope * logs)
        store(slopes, n, by_measure)
    by.alpha[0] = by_alpha
    for n in range(count):
        i, j, by_log = cells[4 * n], cells[4 * n + 1], slopes[n] * measures[n]
        by_clarity[i] += by_log
        by_clarity[j] += by_log
        slopes[n] *= clarity[i] * clarity[j]


@compiled
def _through_measures(world: World, by: World, cells: Pointer, count: int, slopes: Pointer) -> None:
    """Backpropagate from the measures to the coordinates and the weights."""
    width, sparse = world.points.shape[1], not len(world.alpha)
    for start in range(0, count, STRETCH):
        for column in range(0, width, STRIP):
            x, w = at(world.points, column), at(world.weights, column)
            by_x, by_w = at(by.points, column), at(by.weights, column)
            for n in range(start, min(start + STRETCH, count)):
                i, j, row = cells[4 * n] * width, cells[4 * n + 1] * width, cells[4 * n + 2] * width
                one, other, pull = strip(x, i), strip(x, j), slopes[n] * strip(w, row)
                if sparse:
                    by_weight, by_one, by_other = one * other, pull * other, pull * one
                else:
                    by_weight, by_one = (one - other) * (one - other), 2 * pull * (one - other)
                    by_other = 0 - by_one
                store(by_x, i, strip(by_x, i) + by_one)
                store(by_x, j, strip(by_x, j) + by_other)
                store(by_w, row, strip(by_w, row) + slopes[n] * by_weight)
