"""Features as the model sees them: on one scale, and in the directions that training spans."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

#: With so many columns, features are taken for an embedding, in which only directions count. With
#: fewer they are taken for attributes, each in its own unit.
FEWEST_OF_EMBEDDING = 32
#: The map reads at most so many principal directions.
MOST_DIRECTIONS = 512
_CHUNK = 2**12


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """How features are scaled, and their principal directions, both from the training objects."""

    centre: Tensor  # (features,)
    factor: Tensor  # (features,): 0 for one that is constant
    directions: Tensor  # (features, rank)

    @classmethod
    def of(cls, vectors: Tensor) -> Self:
        vectors = vectors.double()
        spread, varies = vectors.std(0, correction=0), (vectors != vectors[0]).any(0)
        if vectors.shape[1] >= FEWEST_OF_EMBEDDING:
            spread = spread.square().sum().div(varies.sum()).sqrt()
        factor = torch.where(varies, 1 / (spread * varies.sum().sqrt()), 0)
        scaled = cls(vectors.mean(0), factor, torch.empty(0)).scaled(vectors)
        _, lengths, directions = torch.linalg.svd(scaled, full_matrices=False)
        rank = min(max(int((lengths > 1e-4 * lengths[0]).sum()), 1), MOST_DIRECTIONS)
        return cls(vectors.mean(0), factor, directions[:rank].T.contiguous())

    def scaled(self, vectors: Tensor) -> Tensor:
        """Centre and scale vectors, so that their squared length is 1, or is 1 on average."""
        scaled = ((vectors.double() - self.centre) * self.factor).float()
        if len(self.centre) < FEWEST_OF_EMBEDDING:
            return scaled
        return torch.nn.functional.normalize(scaled, dim=1)


def closeness(scaled: Tensor, ends: Tensor) -> Tensor:
    """Return minus half the squared distance of pairs: for unit vectors, their cosine less 1."""
    chunks = (scaled[each[:, 0]] - scaled[each[:, 1]] for each in ends.split(_CHUNK))
    return torch.cat([-each.square().sum(1) / 2 for each in chunks])
