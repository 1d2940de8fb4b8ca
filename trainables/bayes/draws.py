"""Samples (draws) from a fitted posterior. Every result is a mean or a quantile over them.

The draws are the same at every call and in every release of NumPy. They are antithetic: every
second draw has the opposite noise of the one before.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property

import numpy as np

from trainables.bayes import fused, terms
from trainables.bayes.features import Features
from trainables.bayes.posterior import Normal
from trainables.bayes.terms import Singles
from trainables.data.answers import Floats, Indices, Query
from trainables.data.pairs import pairs_of

DRAWS = 200
#: A pair's noise is looked up in a table of this size, so that it does not depend on which other
#: pairs are requested.
_PAIR_NOISES = 4099
#: Similarities are computed in chunks of this many numbers, which fit in the CPU's cache.
_CHUNK_CELLS = 2**18
_KEY = np.array([2**31, 1])


class Draws:
    """The draws of all terms, which are laid out as in a `BayesModel`.

    Objects after the last row of `features` have only a `deviation` and, if the model learns one, a
    `difficulty`.
    """

    def __init__(self, normals: Mapping[str, Normal], pairs: Indices, features: Features) -> None:
        self._normals, self._features = normals, features
        others = len(normals["deviation"].mean) - len(features.vectors)
        self._components = np.pad(features.components, [(0, others), (0, 0)])
        self._pair_keys = np.append(pairs @ _KEY, -1)

    @property
    def points(self) -> Singles:
        """The objects' coordinates, with the shape (draws, objects, dim)."""
        return self.of_objects[0]

    @cached_property
    def of_objects(self) -> tuple[Singles, Singles]:
        """The `points`, and the (draws, objects) log difficulties, which are 0 if none are learnt.

        An object's noise is seeded by its posterior mean and its features, rather than by its
        index, so that it does not depend on which other objects were added.
        """
        (mean, sd), vectors = self._normals["deviation"], self._features.vectors
        points = np.empty((DRAWS, *mean.shape), np.float32)
        difficulties = np.empty((DRAWS, len(mean)), np.float32)
        random, seen = np.random.RandomState(), Counter[int]()
        for row, own in enumerate(mean):
            key = zlib.crc32(own.tobytes() + vectors[row : row + 1].tobytes())
            seen[key] += 1
            random.seed([key, seen[key]])
            points[:, row], difficulties[:, row] = _noise(random, len(own)), _noise(random, 1)[:, 0]
        for noise, values in zip(points, self._of_terms({"map", "offset"}), strict=True):
            noise[:] = terms.points(values | {"deviation": mean + sd * noise}, self._components)
        learnt = self._normals.get("difficulty")
        return points, learnt.mean + learnt.sd * difficulties if learnt else 0 * difficulties

    def probabilities(self, triplets: Indices, worker: Indices, query: Query) -> Iterator[Singles]:
        """Yield the (answers, pairs) probabilities under each draw. No index is checked."""
        pairs = pairs_of(triplets, query, len(self._components))
        index = fused.Index.of(pairs, worker, has_weights="weights" in self._normals)
        close, own = self._features.closeness(pairs.ends), self._of_pairs(pairs.ends)
        names = self._normals.keys() - {*terms.BY_AXIS, *terms.OF_OBJECTS, "offset", "pair"}
        for number, values in enumerate(self._of_terms(names)):
            if own:
                values["pair"] = own[0].mean + own[0].sd * _pair_noise()[number].take(own[1])
            points, values["difficulty"] = (each[number] for each in self.of_objects)
            yield fused.probabilities(terms.world(values, points, close), index)

    def log_kernels(self, ends: Indices) -> Floats:
        """Return the mean and standard deviation of the average worker's log kernel of pairs.

        `ends` is (pairs, 2) with the lower index first, and the result is (2, pairs).
        """
        points, values, found = self._by_object, dict(self._of_kernel), np.empty((2, len(ends)))
        alpha = np.exp(values.get("alpha", ()))
        close, own = self._features.closeness(ends)[:, None], self._of_pairs(ends)
        clarity, noise = np.exp(-self.of_objects[1].T, order="C"), _pair_noise().T.copy()
        for start in range(0, len(ends), size := max(_CHUNK_CELLS // points[0].size, 1)):
            i, j = ends[rows := slice(start, start + size)].T
            one, other = (points.take(each, axis=0).swapaxes(1, 2) for each in (i, j))
            if own:
                mean, sd = (each[rows, None] for each in own[0])
                values["pair"] = mean + sd * noise.take(own[1][rows], axis=0)
            kernels = terms.log_kernels(one, other, alpha, (clarity[i] * clarity[j])[..., None])
            kernels += terms.pair_terms(values, close[rows])
            found[:, rows] = kernels.mean(axis=1), kernels.std(axis=1)
        return found

    def _of_terms(self, names: Iterable[str]) -> Iterator[dict[str, Singles]]:
        """Yield each draw of the named terms, skipping any that the model lacks."""
        own = {name: self._normals[name] for name in self._normals.keys() & names}
        streams = {name: np.random.RandomState(zlib.crc32(name.encode())) for name in own}
        for _ in range(DRAWS // 2):
            steps = {
                name: sd * streams[name].standard_normal(sd.shape).astype(np.float32)
                for name, (_, sd) in own.items()
            }
            yield {name: own[name].mean + step for name, step in steps.items()}
            yield {name: own[name].mean - step for name, step in steps.items()}

    def _of_pairs(self, ends: Indices) -> tuple[Normal, Indices] | None:
        """Return the posterior of these pairs' terms, and their columns in `_pair_noise`."""
        if "pair" not in self._normals:
            return None
        keys, known = ends @ _KEY, self._pair_keys
        at = np.searchsorted(known[:-1], keys)
        rows = np.where(known[at] == keys, at, len(known) - 1)
        mean, sd = self._normals["pair"]
        return Normal(mean[rows], sd[rows]), keys % _PAIR_NOISES

    @cached_property
    def _by_object(self) -> Singles:
        """The coordinates as (objects, dim, draws), the fastest layout for looking up pairs."""
        return np.ascontiguousarray(self.points.transpose(1, 2, 0))

    @cached_property
    def _of_kernel(self) -> dict[str, Singles]:
        every = list(self._of_terms({"alpha", "closeness"}))
        return {name: np.concatenate([each[name] for each in every]) for name in every[0]}


@cache
def _pair_noise() -> Singles:
    return _noise(np.random.RandomState(0), _PAIR_NOISES)


def _noise(random: np.random.RandomState, count: int) -> Singles:
    """Return (draws, count) standard normal numbers, every second row the opposite of the first."""
    half = random.standard_normal((DRAWS // 2, count)).astype(np.float32)
    return np.stack([half, -half], axis=1).reshape(DRAWS, count)
