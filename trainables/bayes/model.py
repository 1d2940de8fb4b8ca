"""A fitted Bayesian model: its predictions with their intervals, and its file.

It uses NumPy, because importing torch would take longer than a small fit.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import safetensors.numpy

from trainables.bayes import tables, terms
from trainables.bayes.bending import bending_shifts
from trainables.bayes.draws import Draws
from trainables.bayes.features import Features
from trainables.bayes.posterior import Normal
from trainables.bayes.terms import FLOOR, Singles
from trainables.capabilities import StudentEmbedding, WorkerTrait
from trainables.contract import MapModel
from trainables.data.answers import UNKNOWN, Answers, Floats, Indices, Mask, Query
from trainables.data.features import Vectors
from trainables.settings import Configuration
from trainables.stats.intervals import Z_95

#: The number of answers whose intervals are computed at a time.
_CHUNK = 2**16
_QUERIES: dict[int, Query] = {2: "anchored", 3: "odd_one_out"}


@dataclass(frozen=True, eq=False)
class BayesModel(MapModel):
    """The posterior of all `terms`. The embedding consists of the first `in_use` axes.

    Any further axes are weak, and are used only in predictions. If no axis is in use, the embedding
    still has one. The workers' terms have a last row for the average worker, at index UNKNOWN. The
    term `pair` has a row for each of the sorted `pairs` seen in training, and a last row for all
    other pairs. `priors` holds the learnt prior scales of `deviation`, `difficulty` and `map`.
    """

    options: int  # pairs to choose among: 2 or 3
    in_use: int
    terms: Mapping[str, Normal]
    priors: Mapping[str, Singles]
    pairs: Indices  # (pairs, 2)
    features: Features

    @property
    def sparse(self) -> bool:
        return "offset" in self.terms

    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        total = np.full((self.options, len(triplets)), FLOOR).T
        for each in self._probabilities(triplets, worker):
            total += each
        return np.ascontiguousarray(np.log(total / total.sum(axis=1, keepdims=True)))

    def probability_intervals(self, triplets: Indices, worker: Indices) -> Floats:
        ends = np.empty((2, len(triplets), self.options))
        for rows in (slice(start, start + _CHUNK) for start in range(0, len(triplets), _CHUNK)):
            ends[:, rows] = _ends(np.stack([*self._probabilities(triplets[rows], worker[rows])]))
        return ends.clip(0, 1)

    def _probabilities(self, triplets: Indices, worker: Indices) -> Iterator[Singles]:
        count, ability = len(self.features.vectors), self.terms.get("ability")
        # Indexing turns UNKNOWN into the last row, and checks bounds, which compiled code skips.
        worker = np.arange(len(ability.mean))[worker] if ability else np.zeros_like(worker)
        triplets = np.where(triplets == UNKNOWN, count + np.arange(3), np.arange(count)[triplets])
        return self._draws.probabilities(triplets, worker, _QUERIES[self.options])

    @cached_property
    def points(self) -> Floats:
        means = {name: each.mean for name, each in self.terms.items()}
        points: Floats = terms.points(means, self.features.components).astype(float)
        return points[:, None, : max(self.in_use, 1)]

    @property
    def student_embedding(self) -> StudentEmbedding | None:
        if self.sparse or self.reads:
            return None
        points, prior_sd = self.terms["deviation"].mean, self.priors["deviation"]
        alpha = float(np.exp(self.terms["alpha"].mean[0]))
        return StudentEmbedding(points.astype(float), prior_sd.astype(float), alpha)

    def point_intervals(self) -> Floats:
        points: Any = self._draws.points[:, :-3, : max(self.in_use, 1)]
        if "difficulty" in self.terms and not self.reads:  # Features rule out any bend.
            noise = np.random.RandomState(0).standard_normal(points[:, 0].shape)
            shifts = bending_shifts(self.points[:, 0], float(self.priors["difficulty"]), noise)
            points = points + shifts
        return _ends(points[:, :, None])

    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        """Return the mean log kernel of pairs, minus a constant so that none exceeds 0."""
        return self._log_similarities(first, second)[0]

    def similarity_intervals(self, first: Indices, second: Indices) -> Floats:
        mean, sd = self._log_similarities(first, second)
        return np.stack([mean - Z_95 * sd, mean + Z_95 * sd]).clip(max=0)

    def _log_similarities(self, first: Indices, second: Indices) -> tuple[Floats, Floats]:
        mean, sd = self._draws.log_kernels(np.sort(np.column_stack([first, second]), axis=1))
        return np.where(first == second, 0, (mean - self._ceiling).clip(max=0)), sd * (
            first != second
        )

    @cached_property
    def _ceiling(self) -> float:
        """A bound on the mean log kernel of any pair of objects that had answers."""
        points = self._draws.points[:, :-3][:, self.terms["deviation"].mean.any(1)]
        products = np.square(points).sum(axis=2).mean(axis=0).max() if self.sparse else 0
        return float(products + (self.terms["pair"].mean.max() if "pair" in self.terms else 0))

    @cached_property
    def _draws(self) -> Draws:
        """The draws, with three extra objects that stand in for unknown objects in a triplet."""
        return Draws(self._with_more_objects(np.ones(3, np.float32)), self.pairs, self.features)

    def _with_more_objects(self, outside: Singles) -> dict[str, Normal]:
        """Return the terms with rows for further objects, whose posterior is the prior.

        `outside` is the variance of each object's features that the kernel components miss. The
        `map` term has learnt nothing about that part, so its prior adds to the object's variance.
        """
        by_map = outside[:, None] * self.priors.get("map", 0) ** 2
        sds = {"deviation": np.sqrt(self.priors["deviation"] ** 2 + by_map)}
        if "difficulty" in self.terms:
            sds["difficulty"] = np.full(len(outside), self.priors["difficulty"])
        normals = dict(self.terms)
        for name, sd in sds.items():
            more = np.zeros_like(sd), sd
            normals[name] = Normal(*map(np.concatenate, zip(normals[name], more, strict=True)))
        return normals

    @property
    def reads(self) -> Literal["features"] | None:
        return "features" if self.features.space else None

    def with_objects(self, inputs: Vectors) -> Self:
        features, outside = self.features.with_objects(inputs)
        return replace(self, terms=self._with_more_objects(outside), features=features)

    def has_features(self, objects: Indices, features: Vectors) -> Mask:
        return self.features.are_same(objects, features)

    @property
    def dimensions(self) -> int:
        return self.in_use

    @property
    def beside_distance(self) -> str | None:
        if self.sparse:
            return "In this model, two objects are similar if both score high on the same axes."
        parts = {
            "difficulty": "how difficult each object is to judge",
            "closeness": "how close two objects' features are",
            "pair": "an adjustment that is learnt for each pair",
        }
        said = ", and on ".join(text for name, text in parts.items() if name in self.terms)
        return f"In this model, similarity also depends on {said}." if said else None

    @property
    def worker_weights(self) -> Floats | None:
        if "weights" not in self.terms:
            return None
        logs = self.terms["weights"].mean[:-1, : max(self.in_use, 1)]
        return np.asarray(np.exp(logs, dtype=float))

    def with_worker_weights(self, weights: Floats) -> Self:
        mean, sd = self.terms["weights"]
        mean = mean.copy()
        mean[:-1, : weights.shape[1]] = np.log(weights)
        model = replace(self, terms={**self.terms, "weights": Normal(mean, sd)})
        model._draws.of_objects = self._draws.of_objects  # Reused, as drawing is the slow part.
        return model

    @property
    def worker_traits(self) -> list[WorkerTrait]:
        trait = WorkerTrait("ability", "ability_low", "ability_high", "Ability", "Ability")
        return [trait] if "ability" in self.terms else []

    def worker_intervals(self, answers: Answers, configuration: Configuration) -> dict[str, Floats]:
        columns = tables.worker_columns(self.terms, self.in_use)
        return {name: columns[name] for name in ("ability_low", "ability_high") if name in columns}

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        return tables.tables(self, self.terms, answers)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {"options": self.options, "in_use": self.in_use}
        arrays |= {"pairs": self.pairs, "vectors": self.features.vectors}
        parts = {
            "mean": {name: each.mean for name, each in self.terms.items()},
            "sd": {name: each.sd for name, each in self.terms.items()},
            "prior": self.priors,
            "space": self.features.space_arrays(),
        }
        arrays |= {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}
        return safetensors.numpy.save(
            {name: np.asarray(each, order="C") for name, each in arrays.items()}
        )

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        arrays = safetensors.numpy.load(state)

        def part(start: str) -> dict[str, Singles]:
            names = sorted(name for name in arrays if name.startswith(start))
            return {name.removeprefix(start): arrays[name] for name in names}

        normals = {name: Normal(mean, arrays[f"sd.{name}"]) for name, mean in part("mean.").items()}
        features = Features.from_arrays(arrays["vectors"], part("space."))
        counts = int(arrays["options"]), int(arrays["in_use"])
        return cls(*counts, normals, part("prior."), arrays["pairs"], features)


def _ends(draws: Singles) -> Floats:
    """Return the bounds of the interval that contains a further draw with probability 95%."""
    return np.quantile(draws.astype(float), [0.025, 0.975], axis=0, method="weibull")
