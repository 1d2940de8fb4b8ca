"""The answers as the kernel reads them: distinct answers with their counts, and distinct pairs.

Arrays are padded to whole vectors with duplicates whose count is 0. Answers and pairs are shuffled
within stretches that fit in the CPU's cache. In sorted order, consecutive items would add to the
same gradient entry, and each addition would wait for the previous one.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainables.compiling.lanes import STRIP, WIDE, Singles
from trainables.crowdste.pairs import Segments, padded_segments, worker_points
from trainables.data.answers import PAIRS, Answers, Indices
from trainables.data.ordering import ranks, shuffled_within
from trainables.data.pairs import Pairs, distinct

Places = NDArray[np.uint32]

#: Matrix products work on this many rows at a time.
ROWS = 4
TILE = WIDE * WIDE
#: Tiles (see `geometry`) are faster than single pairs if at least one in this many of their pairs
#: occurs.
SPARSEST_TILES = 4
_ANSWER_STRETCH, _POINT_STRETCH = 4096, 512
_NONE = np.zeros(0, np.uint32)


class Index(NamedTuple):
    """The answers for one kind of ability. The fields with defaults are for matrix ability.

    With matrix ability each worker has their own points, and `pair` and `point_ends` are numbered
    within each worker.
    """

    options: int
    tiled: bool
    pairs: int  # the number of pairs of objects, including those that only pad a tile
    ends: Places  # flat: the two objects of each pair, or the two blocks of each tile
    pair: Places  # (options, answers), flat: the pairs of each answer, the chosen one first
    times: Singles  # (answers,): how often each was given
    worker: Places  # (answers / STRIP,): the worker who gave each strip of answers
    bounds: Places = _NONE  # (workers + 1, 3), flat: each worker's first point, pair and answer
    seen: Places = _NONE  # (points,): each point's object
    point_ends: Places = _NONE  # (pairs of points, 2), flat
    object_pair: Places = _NONE  # (pairs of points,): the corresponding pair of objects


class Indexes:
    """An `Index` of some answers for each kind of ability, built once and shared by all fits."""

    def __init__(self, answers: Answers, pairs: Pairs) -> None:
        self._answers, self._options = answers, len(PAIRS[answers.query])
        first, second = pairs.ends.T
        blocks = len(answers.objects) // WIDE + 1
        tiles, tile = distinct(first // WIDE * blocks + second // WIDE, blocks**2)
        if tiled := len(tiles) * TILE <= SPARSEST_TILES * len(first):
            place = tile * TILE + first % WIDE * WIDE + second % WIDE
            ends = np.column_stack(np.divmod(tiles, blocks))
        else:
            order = np.lexsort((second - first, first // _POINT_STRETCH))
            place = np.argsort(order)
            ends = pairs.ends[order[padded_segments(np.array([len(order)]), STRIP).source]]
        self._pair = place.astype(np.uint32)[pairs.of_answer]
        self._of_objects = tiled, len(ends) * (TILE if tiled else 1), _places(ends)

    def of(self, ability: str) -> Index:
        index: Index = getattr(self, f"_{ability}")
        return index

    @cached_property
    def _none(self) -> Index:
        rows, count = self._distinct(by_worker=False)
        order = shuffled_within(np.arange(len(rows)) // _ANSWER_STRETCH)
        segments = padded_segments(np.array([len(rows)]), WIDE)
        taken = order[segments.source]
        # Several dummy workers, so that consecutive additions do not wait for each other.
        nobody = np.arange(len(taken) // STRIP) % STRIP
        return self._index(self._pair, rows[taken], count[taken] * segments.real, nobody)

    @cached_property
    def _scalar(self) -> Index:
        rows, count, segments = self._by_worker(STRIP)
        strips = shuffled_within(np.arange(len(rows) // STRIP) * STRIP // _ANSWER_STRETCH)
        whole = padded_segments(np.array([len(strips)]), WIDE // STRIP)
        strips = strips[whole.source]
        rows, count = rows.reshape(-1, STRIP)[strips], count.reshape(-1, STRIP)[strips]
        worker = segments.segment[::STRIP][strips]
        return self._index(self._pair, rows.ravel(), count * whole.real[:, None], worker)

    @cached_property
    def _matrix(self) -> Index:
        answers = self._answers
        seen, owner, pairs, object_pair = worker_points(answers, self._pair)
        pair_owner = owner[pairs.ends[:, 0]]

        order, workers = shuffled_within(pair_owner), len(answers.workers)
        points = padded_segments(np.bincount(owner, minlength=workers), ROWS)
        kept = padded_segments(np.bincount(pair_owner, minlength=workers), STRIP)
        own_place = np.argsort(order) - np.searchsorted(pair_owner, pair_owner)
        own_ends = pairs.ends - np.searchsorted(owner, pair_owner)[:, None]
        rows, count, segments = self._by_worker(WIDE)
        index = self._index(own_place[pairs.of_answer], rows, count, segments.segment[::STRIP])
        return index._replace(
            bounds=_places(np.column_stack([points.bounds, kept.bounds, segments.bounds])),
            seen=_places(seen[points.source]),
            point_ends=_places(own_ends[order[kept.source]]),
            object_pair=object_pair[order[kept.source]],
        )

    def _index(self, pair: np.ndarray, rows: Indices, count: Indices, worker: Indices) -> Index:
        pairs, counts = _places(pair.take(rows, axis=1)), count.astype(np.float32).ravel()
        return Index(self._options, *self._of_objects, pairs, counts, _places(worker))

    def _distinct(self, by_worker: bool) -> tuple[Indices, Indices]:
        """Return a row of each distinct answer, in sorted order, and how often it was given."""
        answers = self._answers
        rank = ranks([*[answers.worker] * by_worker, *answers.triplets.T])
        count = np.bincount(rank)
        rows = np.empty(len(count), np.int64)
        rows[rank] = np.arange(len(rank))
        return rows, count

    def _by_worker(self, multiple: int) -> tuple[Indices, Indices, Segments]:
        rows, count = self._distinct(by_worker=True)
        worker = self._answers.worker[rows]
        segments = padded_segments(np.bincount(worker), multiple)
        taken = shuffled_within(worker)[segments.source]
        return rows[taken], count[taken] * segments.real, segments


def _places(values: np.ndarray) -> Places:
    return values.astype(np.uint32, order="C").ravel()
