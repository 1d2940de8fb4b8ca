"""A fitted Bayesian model: its predictions with their intervals, and its file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from trainables.bayes import tables, terms
from trainables.bayes.bending import bending_shifts
from trainables.bayes.draws import Draws
from trainables.bayes.likelihood import FLOOR
from trainables.bayes.posterior import Normal
from trainables.capabilities import WorkerTrait
from trainables.compiling.lanes import Singles
from trainables.contract import MapModel
from trainables.data.answers import UNKNOWN, Answers, Floats, Indices, Mask, Query
from trainables.data.features import Vectors
from trainables.feature_space import FeatureSpace
from trainables.settings import Configuration
from trainables.stats.intervals import Z_95

#: The intervals of so many answers are worked out at a time.
_CHUNK = 2**16
_QUERIES: dict[int, Query] = {2: "anchored", 3: "odd_one_out"}


@dataclass(frozen=True, eq=False)
class BayesModel(MapModel):
    """The posterior of all `terms`. Its map is the first `in_use` axes, and any others are faint.

    The terms of workers have a last row for the average worker, at UNKNOWN. `pair` has a row for
    each of the sorted `pairs` that training showed, and a last one for any other. `priors` holds
    the learnt scales of `deviation`, `difficulty` and `map`. With features, `vectors` are the
    objects' scaled ones. A model that uses no axis has a map of one.
    """

    options: int  # pairs to choose among: 2 or 3
    in_use: int
    terms: Mapping[str, Normal]
    priors: Mapping[str, Tensor]
    pairs: Tensor  # (pairs, 2)
    vectors: Tensor  # (objects, features)
    space: FeatureSpace | None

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
        count, ability = len(self.vectors), self.terms.get("ability")
        # Indexing turns UNKNOWN into the last row, and checks what the compiled pass does not.
        worker = np.arange(len(ability.mean))[worker] if ability else np.zeros_like(worker)
        triplets = np.where(triplets == UNKNOWN, count + np.arange(3), np.arange(count)[triplets])
        return self._draws.probabilities(triplets, worker, _QUERIES[self.options])

    @cached_property
    def points(self) -> Floats:
        means = {name: each.mean for name, each in self.terms.items()}
        return terms.places(means, self._features).double().numpy()[:, None, : max(self.in_use, 1)]

    def point_intervals(self) -> Floats:
        places = self._draws.places[:, :-3, : max(self.in_use, 1)]
        if "difficulty" in self.terms and not self.space:  # Features hold an embedding straight.
            noise = np.random.RandomState(0).standard_normal(places[:, 0].shape)
            shifts = bending_shifts(self.points[:, 0], float(self.priors["difficulty"]), noise)
            places = places + torch.from_numpy(shifts)
        return _ends(places[:, :, None].numpy())

    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        """Return the mean log kernel of pairs, less a constant that keeps every one below 0."""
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
        places = self._draws.places[:, :-3][:, self.terms["deviation"].mean.any(1)]
        products = places.square().sum(2).mean(0).max() if self.sparse else 0
        return float(products + (self.terms["pair"].mean.max() if "pair" in self.terms else 0))

    @cached_property
    def _draws(self) -> Draws:
        """The draws, with three more objects for those of a triplet that are unknown."""
        normals = self._with_more_objects(self.priors["deviation"].new_ones(3))
        return Draws(normals, self.pairs, self.vectors, self._features)

    @cached_property
    def _features(self) -> Tensor:
        return self.space.components(self.vectors)[0] if self.space else self.vectors

    def _with_more_objects(self, outside: Tensor) -> dict[str, Normal]:
        """Return the terms with rows for further objects, which are at their prior.

        `outside` is the variance of each one's features outside the components that the map
        reads. There the map is at its prior too, which adds to the variance.
        """
        by_map = outside[:, None] * self.priors.get("map", outside.new_zeros(1)) ** 2
        sds = {"deviation": (self.priors["deviation"] ** 2 + by_map).sqrt()}
        if "difficulty" in self.terms:
            sds["difficulty"] = self.priors["difficulty"].expand(len(outside))
        normals = dict(self.terms)
        for name, sd in sds.items():
            more = torch.zeros_like(sd), sd
            normals[name] = Normal(*map(torch.cat, zip(normals[name], more, strict=True)))
        return normals

    @property
    def reads(self) -> Literal["features"] | None:
        return "features" if self.space else None

    def with_objects(self, inputs: Vectors) -> Self:
        new = self.space.scaled(torch.tensor(inputs)) if self.space else torch.tensor(inputs)
        outside = self.space.components(new)[1] if self.space else new.new_zeros(len(new))
        normals = self._with_more_objects(outside)
        return replace(self, terms=normals, vectors=torch.cat([self.vectors, new]))

    def has_features(self, objects: Indices, features: Vectors) -> Mask:
        if not self.space:
            return np.ones(len(objects), bool)
        return self.space.are_same(self.vectors[objects], torch.tensor(features)).numpy()

    @property
    def dimensions(self) -> int:
        return self.in_use

    @property
    def beside_distance(self) -> str | None:
        if self.sparse:
            return "This model finds two objects alike where both are high on the same axes."
        parts = {"pair": "a term of its own", "closeness": "the closeness of its features"}
        added = " and ".join(text for name, text in parts.items() if name in self.terms)
        said = (
            ["scales each pair by how hard its objects are"] if "difficulty" in self.terms else []
        )
        said += [f"gives each pair {added}"] if added else []
        return f"This model also {', and '.join(said)}." if said else None

    @property
    def worker_weights(self) -> Floats | None:
        if "weights" not in self.terms:
            return None
        return self.terms["weights"].mean[:-1, : max(self.in_use, 1)].double().exp().numpy()

    def with_worker_weights(self, weights: Floats) -> Self:
        mean, sd = self.terms["weights"]
        mean = mean.clone()
        mean[:-1, : weights.shape[1]] = torch.tensor(weights).log()
        model = replace(self, terms={**self.terms, "weights": Normal(mean, sd)})
        model._draws.of_objects = self._draws.of_objects  # Slower to draw than to score with.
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
        tensors = {"options": torch.tensor(self.options), "in_use": torch.tensor(self.in_use)}
        tensors |= {"pairs": self.pairs, "vectors": self.vectors}
        parts = {
            "mean": {name: each.mean for name, each in self.terms.items()},
            "sd": {name: each.sd for name, each in self.terms.items()},
            "prior": self.priors,
            "space": vars(self.space) if self.space else {},
        }
        tensors |= {f"{part}.{name}": each for part in parts for name, each in parts[part].items()}
        return safetensors.torch.save(
            {name: each.contiguous().clone() for name, each in tensors.items()}
        )

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        tensors = safetensors.torch.load(state)

        def part(start: str) -> dict[str, Tensor]:
            names = sorted(name for name in tensors if name.startswith(start))
            return {name.removeprefix(start): tensors[name].clone() for name in names}

        normals = {
            name: Normal(mean, tensors[f"sd.{name}"]) for name, mean in part("mean.").items()
        }
        space = FeatureSpace(**part("space.")) if "map" in normals else None
        counts = int(tensors["options"]), int(tensors["in_use"])
        return cls(
            *counts, normals, part("prior."), tensors["pairs"], tensors["vectors"].clone(), space
        )


def _ends(draws: Singles) -> Floats:
    """Return the ends of the interval that holds a further draw 95% of the time."""
    return np.quantile(draws.astype(float), [0.025, 0.975], axis=0, method="weibull")
