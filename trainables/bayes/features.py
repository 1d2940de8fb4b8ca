"""The objects' features as NumPy arrays. Torch is slow to import, so it is imported lazily."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from trainables.bayes.terms import Singles
from trainables.data.answers import Indices, Mask
from trainables.data.features import Vectors

if TYPE_CHECKING:
    from trainables.feature_space import FeatureSpace


@dataclass(frozen=True, eq=False)
class Features:
    """The objects' scaled feature `vectors`. Without a `space`, the vectors have no columns."""

    vectors: Singles
    space: "FeatureSpace | None" = None

    @classmethod
    def of(cls, vectors: Vectors) -> Self:
        from trainables.feature_space import FeatureSpace

        space = FeatureSpace.of(_tensor(vectors))
        return cls(space.scaled(_tensor(vectors)).numpy(), space)

    @classmethod
    def from_arrays(cls, vectors: Singles, space: Mapping[str, Any]) -> Self:
        if not space:
            return cls(vectors)
        from trainables.feature_space import FeatureSpace

        return cls(vectors, FeatureSpace(**{name: _tensor(each) for name, each in space.items()}))

    def space_arrays(self) -> dict[str, Any]:
        return {name: each.numpy() for name, each in vars(self.space).items()} if self.space else {}

    @cached_property
    def components(self) -> Singles:
        """The (objects, components) kernel components, which the `map` term maps to coordinates."""
        if not self.space:
            return self.vectors
        return self.space.components(_tensor(self.vectors))[0].numpy()

    def with_objects(self, inputs: Vectors) -> tuple[Self, Singles]:
        """Return a copy with more objects, and each new one's variance outside the components."""
        new, outside = np.zeros((len(inputs), 0), np.float32), np.zeros(len(inputs), np.float32)
        if self.space:
            scaled = self.space.scaled(_tensor(inputs))
            new, outside = scaled.numpy(), self.space.components(scaled)[1].numpy()
        return replace(self, vectors=np.concatenate([self.vectors, new])), outside

    def are_same(self, objects: Indices, inputs: Vectors) -> Mask:
        if not self.space:
            return np.ones(len(objects), bool)
        return self.space.are_same(_tensor(self.vectors[objects]), _tensor(inputs)).numpy()

    def closeness(self, ends: Indices) -> Singles:
        """Return the closeness of pairs. One with an unknown object gets the typical value, -1."""
        found, known = np.full(len(ends), -1, np.float32), ends[:, 1] < len(self.vectors)
        if self.space:
            from trainables.feature_space import closeness

            found[known] = closeness(_tensor(self.vectors), _tensor(ends[known])).numpy()
        return found


def _tensor(array: Any) -> Any:
    import torch

    return torch.tensor(array)
