"""A simulated crowd, with the planted truth that a fit should recover."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from trainables.data.answers import PAIRS, ROLES, Floats, Query
from trainables.data.reading import Rows


class Simulation(BaseModel):
    """The `data.simulate` block of a space. A spread is the standard deviation of a logarithm."""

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


@dataclass(frozen=True, eq=False)
class Crowd:
    """Simulated answers and their truth, whose rows follow the sorted ids."""

    rows: Rows
    embedding: Floats  # (objects, dim)
    ability: Floats  # (workers,)
    difficulty: Floats  # (objects,)


def simulate(simulation: Simulation) -> Crowd:
    """Draw uniform triplets and workers, and answer them as Crowd-STE-s-d would.

    Worker l picks pair (i, j) in proportion to
    exp(-ability_l |x_i - x_j|^2 / (difficulty_i difficulty_j)).
    """
    # RandomState's streams are frozen across NumPy releases, and with them the fingerprint.
    random = np.random.RandomState(simulation.seed)
    objects, count = simulation.objects, simulation.answers
    embedding = random.normal(size=(objects, simulation.dim)) / np.sqrt(simulation.dim)
    ability = np.exp(simulation.ability_spread * random.normal(size=simulation.workers))
    difficulty = np.exp(simulation.difficulty_spread * random.normal(size=objects))

    first, second, third = (random.randint(objects - taken, size=count) for taken in range(3))
    second += second >= first
    third += third >= np.minimum(first, second)
    third += third >= np.maximum(first, second)
    shown = np.column_stack([first, second, third])
    worker = random.randint(simulation.workers, size=count)

    ends = shown[:, PAIRS[simulation.query]]
    i, j = ends[..., 0], ends[..., 1]
    distance = ((embedding[i] - embedding[j]) ** 2).sum(axis=-1) / (difficulty[i] * difficulty[j])
    pair = (random.gumbel(size=distance.shape) - ability[worker, None] * distance).argmax(axis=1)
    answer = shown[np.arange(count), pair + 1 if simulation.query == "anchored" else 2 - pair]

    ids = _ids("object", objects)[np.column_stack([shown, answer])]
    table = pd.DataFrame(ids, columns=list(ROLES[simulation.query]))
    table["worker"] = _ids("worker", simulation.workers)[worker]
    rows = Rows(simulation.query, table, pd.DataFrame(index=table.index))
    return Crowd(rows, embedding, ability, difficulty)


def _ids(prefix: str, count: int) -> np.ndarray:
    width = len(str(count))
    return np.array([f"{prefix}{number:0{width}}" for number in range(1, count + 1)], dtype=object)
