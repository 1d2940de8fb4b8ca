"""Draws from a fitted posterior, over which every result is a mean or a quantile.

They are the same at every call and in every release of NumPy, and come in pairs of opposite noise.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from trainables.bayes import fused, likelihood, terms
from trainables.bayes.posterior import Normal
from trainables.compiling.lanes import Singles
from trainables.data.answers import Floats, Indices, Query
from trainables.data.pairs import pairs_of
from trainables.feature_space import closeness

DRAWS = 200
#: A pair's noise is one of so many, and so does not depend on which other pairs are asked about.
_PAIR_NOISES = 4099
#: Similarities are worked out in chunks of so many numbers, which stay in the processor's cache.
_CHUNK_CELLS = 2**18
_KEY = np.array([2**31, 1])


class Draws:
    """The draws of all terms, which are laid out as in a `BayesModel`.

    `vectors` are the objects' scaled features, and `features` those that the map reads. Objects
    beyond them have a `deviation` and any `difficulty` alone.
    """

    def __init__(
        self, normals: Mapping[str, Normal], pairs: Tensor, vectors: Tensor, features: Tensor
    ) -> None:
        self._normals, self._vectors = normals, vectors
        others = len(normals["deviation"].mean) - len(features)
        self._features = torch.nn.functional.pad(features, (0, 0, 0, others))
        self._pair_keys, self._sparse = np.append(pairs.numpy() @ _KEY, -1), "offset" in normals

    @property
    def places(self) -> Tensor:
        """All places, as (draws, objects, dim)."""
        return self.of_objects[0]

    @cached_property
    def of_objects(self) -> tuple[Tensor, Tensor]:
        """The `places`, and the (draws, objects) log difficulties, which are 0 if none are learnt.

        An object's noise is seeded by what is known of it, and not by its number, so that it does
        not depend on which other objects were added.
        """
        (mean, sd), vectors = self._normals["deviation"], self._vectors
        places, difficulties = mean.new_empty(DRAWS, *mean.shape), mean.new_zeros(DRAWS, len(mean))
        random, seen = np.random.RandomState(), Counter[int]()
        for row, own in enumerate(mean.numpy()):
            key = zlib.crc32(own.tobytes() + vectors[row : row + 1].numpy().tobytes())
            seen[key] += 1
            random.seed([key, seen[key]])
            places[:, row], difficulties[:, row] = _noise(random, len(own)), _noise(random, 1)[:, 0]
        for noise, values in zip(places, self._of_terms({"map", "offset"}), strict=True):
            noise[:] = terms.places(values | {"deviation": mean + sd * noise}, self._features)
        learnt = self._normals.get("difficulty")
        return places, learnt.mean + learnt.sd * difficulties if learnt else 0 * difficulties

    def probabilities(self, triplets: Indices, worker: Indices, query: Query) -> Iterator[Singles]:
        """Yield the (answers, pairs) probabilities under each draw. No index is checked."""
        pairs = pairs_of(triplets, query, len(self._features))
        index = fused.Index.of(pairs, worker, has_weights="weights" in self._normals)
        close, own = self._closeness(pairs.ends).numpy(), self._of_pairs(pairs.ends)
        places, difficulties = (each.numpy() for each in self.of_objects)
        names = self._normals.keys() - {*terms.BY_AXIS, *terms.OF_OBJECTS, "offset", "pair"}
        for number, values in enumerate(self._of_terms(names)):
            if own:
                noise = self._pair_noise[:, number].contiguous().index_select(0, own[1])
                values["pair"] = own[0].mean.addcmul(own[0].sd, noise)
            arrays = {name: each.numpy() for name, each in values.items()}
            arrays["difficulty"] = difficulties[number]
            yield fused.probabilities(arrays, places[number], close, index)

    def log_kernels(self, ends: Indices) -> Floats:
        """Return the mean and standard deviation of the average worker's log kernel of pairs.

        `ends` is (pairs, 2) with the lower index first, and the result is (2, pairs).
        """
        places, values, found = self._by_object, dict(self._of_kernel), np.empty((2, len(ends)))
        alpha = None if self._sparse else values["alpha"].exp()
        close, own = self._closeness(ends)[:, None], self._of_pairs(ends)
        clarity = (-self.of_objects[1].T).exp().contiguous()
        for start in range(0, len(ends), size := max(_CHUNK_CELLS // places[0].numel(), 1)):
            rows = slice(start, start + size)
            i, j = map(torch.tensor, ends[rows].T)
            one, other = (places.index_select(0, each).mT for each in (i, j))
            scale = (clarity.index_select(0, i) * clarity.index_select(0, j))[..., None]
            if own:
                noise = self._pair_noise.index_select(0, own[1][rows])
                values["pair"] = own[0].mean[rows, None].addcmul(own[0].sd[rows, None], noise)
            added = terms.pair_terms(values, close[rows])
            kernels = (likelihood.log_kernels(one, other, alpha, scale) + added).numpy()
            found[:, rows] = kernels.mean(1), kernels.std(1)
        return found

    def _of_terms(self, names: Iterable[str]) -> Iterator[dict[str, Tensor]]:
        """Yield each draw of those of the named terms that the model has."""
        own = {name: self._normals[name] for name in self._normals.keys() & names}
        streams = {name: np.random.RandomState(zlib.crc32(name.encode())) for name in own}
        for _ in range(DRAWS // 2):
            steps = {
                name: sd * torch.from_numpy(streams[name].standard_normal(sd.shape)).float()
                for name, (_, sd) in own.items()
            }
            yield {name: own[name].mean + step for name, step in steps.items()}
            yield {name: own[name].mean - step for name, step in steps.items()}

    def _of_pairs(self, ends: Indices) -> tuple[Normal, Tensor] | None:
        """Return the terms of pairs, and their rows of `_pair_noise`."""
        if "pair" not in self._normals:
            return None
        keys, known = ends @ _KEY, self._pair_keys
        at = np.searchsorted(known[:-1], keys)
        rows = torch.tensor(np.where(known[at] == keys, at, len(known) - 1))
        mean, sd = self._normals["pair"]
        return Normal(mean[rows], sd[rows]), torch.tensor(keys % _PAIR_NOISES)

    def _closeness(self, ends: Indices) -> Tensor:
        """Return the closeness of pairs' features. Without features it is the usual one."""
        found, known = self._vectors.new_full((len(ends),), -1.0), ends[:, 1] < len(self._vectors)
        if "closeness" in self._normals:
            found[torch.tensor(known)] = closeness(self._vectors, torch.tensor(ends[known]))
        return found

    @cached_property
    def _pair_noise(self) -> Tensor:
        return _noise(np.random.RandomState(0), _PAIR_NOISES).T.contiguous()

    @cached_property
    def _by_object(self) -> Tensor:
        """The places as (objects, dim, draws), in which those of a pair are quickest to take."""
        return self.places.permute(1, 2, 0).contiguous()

    @cached_property
    def _of_kernel(self) -> dict[str, Tensor]:
        every = list(self._of_terms({"alpha", "closeness"}))
        return {name: torch.cat([each[name] for each in every]) for name in every[0]}


def _noise(random: np.random.RandomState, count: int) -> Tensor:
    """Return (draws, count) standard normal numbers, every second row the opposite of the first."""
    half = torch.from_numpy(random.standard_normal((DRAWS // 2, count))).float()
    return torch.stack([half, -half], dim=1).flatten(0, 1)
