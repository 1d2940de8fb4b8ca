"""A simulated crowd, with the true parameters that a fit should recover."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from trainables.data.answers import PAIRS, ROLES, Floats, Indices, Query
from trainables.data.readers.rows import Rows
from trainables.likelihood import CrowdLikelihood

#: The spread of objects around their category's centre, relative to the spread of the centres.
_WITHIN = 0.6
#: A task has this many triplets, as in the Crowd-STE paper.
_TASK = 50


class Simulation(BaseModel):
    """The `data.simulate` block of a search space. A spread is the standard deviation of a log."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: Literal["crowd"] = "crowd"
    query: Query = "anchored"
    objects: int = Field(default=30, ge=3, le=100_000)
    workers: int = Field(default=40, ge=1, le=1_000_000)
    answers: int = Field(default=8000, ge=1, le=50_000_000)
    dim: int = Field(default=2, ge=1, le=1000)
    ability_spread: float = Field(default=1.0, ge=0, le=10)
    difficulty_spread: float = Field(default=0.5, ge=0, le=10)
    seed: int = Field(default=0, ge=0, lt=2**32)
    repeats: int = Field(default=1, ge=1)
    categories: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        triplets = math.comb(self.objects, 3) * (3 if self.query == "anchored" else 1)
        if self.repeats > 1 and (
            self.answers % self.repeats
            or self.repeats > self.workers
            or self.answers > triplets * self.repeats
        ):
            raise ValueError(
                f"with repeats: {self.repeats} needs at least {self.repeats} workers, and a number "
                f"of answers that is a multiple of {self.repeats} and at most "
                f"{triplets * self.repeats:,}"
            )
        return self


@dataclass(frozen=True, eq=False)
class Crowd:
    """Simulated answers, and the true parameters in the order of the sorted ids."""

    rows: Rows
    embedding: Floats  # (objects, dim)
    ability: Floats  # (workers,)
    difficulty: Floats  # (objects,)
    labels: Mapping[str, str]  # by id, where there are several categories


def simulate(simulation: Simulation) -> Crowd:
    """Draw uniform triplets and workers, and answer them as Crowd-STE-s-d would.

    Worker l picks pair (i, j) in proportion to
    exp(-ability_l |x_i - x_j|^2 / (difficulty_i difficulty_j)).
    """
    # RandomState's streams are frozen across NumPy releases, so the fingerprint is stable.
    random = np.random.RandomState(simulation.seed)
    objects, count = simulation.objects, simulation.answers
    embedding = random.normal(size=(objects, simulation.dim)) / np.sqrt(simulation.dim)
    ability = np.exp(simulation.ability_spread * random.normal(size=simulation.workers))
    difficulty = np.exp(simulation.difficulty_spread * random.normal(size=objects))

    category = np.arange(objects) * simulation.categories // objects
    if simulation.categories > 1:
        centres = random.normal(size=(simulation.categories, simulation.dim))
        embedding = _WITHIN * embedding + centres[category] / np.sqrt(simulation.dim)
    if simulation.repeats > 1:
        shown, worker = _repeated(simulation, random)
    else:
        shown = _triplets(objects, count, random)
        worker = random.randint(simulation.workers, size=count)

    i, j = shown.T[np.transpose(PAIRS[simulation.query])]
    truth = CrowdLikelihood(None, embedding, ability, clarity=1 / difficulty[:, None])
    logits = truth.log_kernels(i, j, worker).T
    pair = (random.gumbel(size=logits.shape) + logits).argmax(axis=1)
    answer = shown[np.arange(count), pair + 1 if simulation.query == "anchored" else 2 - pair]

    cells = ids("object", objects)[np.column_stack([shown, answer])]
    table = pd.DataFrame(cells, columns=list(ROLES[simulation.query]))
    table["worker"] = ids("worker", simulation.workers)[worker]
    rows = Rows(simulation.query, table, pd.DataFrame(index=table.index))
    names = zip(
        ids("object", objects), ids("category", simulation.categories)[category], strict=True
    )
    return Crowd(rows, embedding, ability, difficulty, dict(names) if category.any() else {})


def _triplets(objects: int, count: int, random: np.random.RandomState) -> Indices:
    """Draw (count, 3) uniform triplets of different objects."""
    first, second, third = (random.randint(objects - taken, size=count) for taken in range(3))
    second += second >= first
    third += third >= np.minimum(first, second)
    third += third >= np.maximum(first, second)
    return np.column_stack([first, second, third])


def _repeated(simulation: Simulation, random: np.random.RandomState) -> tuple[Indices, Indices]:
    """Draw different triplets and their workers, in tasks that each go to several workers."""
    count, sides = simulation.answers // simulation.repeats, int(simulation.query == "anchored")
    shown = np.empty((0, 3), np.int64)
    while len(shown) < count:
        shown = np.concatenate([shown, _triplets(simulation.objects, count, random)])
        keys = np.column_stack([shown[:, :sides], np.sort(shown[:, sides:], axis=1)])
        shown = shown[np.sort(np.unique(keys, axis=0, return_index=True)[1])][:count]
    takers = np.array(
        [
            random.permutation(simulation.workers)[: simulation.repeats]
            for _ in range(0, count, _TASK)
        ]
    )
    return shown.repeat(simulation.repeats, axis=0), takers[np.arange(count) // _TASK].ravel()


def ids(prefix: str, count: int) -> np.ndarray:
    width = len(str(count))
    return np.array([f"{prefix}{number:0{width}}" for number in range(1, count + 1)], dtype=object)
