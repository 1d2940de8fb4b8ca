"""An estimator's embedding with a temperature, which turns its distances into probabilities.

A pair at the distance d is chosen in proportion to exp(-d^power / temperature).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import safetensors.numpy

from trainables.contract import MapModel
from trainables.data.answers import PAIRS, Answers, Floats, Indices
from trainables.stats.geometry import dimensions_in_use, embedding_table, principal_axes


@dataclass(frozen=True, eq=False)
class CustomModel(MapModel):
    """A fitted custom model. The embedding's last row, at index UNKNOWN, is the average object."""

    options: int  # pairs to choose among: 2 or 3
    embedding: Floats  # (objects + 1, dim)
    power: float = 1.0
    temperature: float = 1.0

    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        pairs = PAIRS["odd_one_out"][: self.options]  # An anchored answer has the first two.
        logits = np.stack([self.log_similarities(*triplets[:, pair].T) for pair in pairs], axis=1)
        logits -= logits.max(axis=1, keepdims=True)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))

    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        return -(self.distances(first, second) ** self.power) / self.temperature

    def distances(self, first: Indices, second: Indices) -> Floats:
        return np.asarray(np.linalg.norm(self.embedding[first] - self.embedding[second], axis=1))

    @property
    def points(self) -> Floats:
        return self.embedding[:-1, None]

    @property
    def dimensions(self) -> int:
        return dimensions_in_use(self.points)

    def on_principal_axes(self) -> Self:
        centre, rotation = principal_axes(self.embedding[:-1])
        return replace(self, embedding=(self.embedding - centre) @ rotation)

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        return {"embedding": embedding_table(self.points, answers)}

    def to_bytes(self) -> bytes:
        arrays = {name: np.array(value, order="C") for name, value in vars(self).items()}
        return safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        arrays = safetensors.numpy.load(state)
        kernel = arrays["power"].item(), arrays["temperature"].item()
        return cls(arrays["options"].item(), arrays["embedding"], *kernel)
