"""Features as models see them: on one scale, and as the principal components of a kernel.

The kernel of two objects is exp(closeness). A linear map of its components, with a normal prior, is
a Gaussian process: objects with close features get close places, along straight or curved lines.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

#: With so many columns, features are taken for an embedding, whose columns share one scale. With
#: fewer they are taken for attributes, each in its own unit.
FEWEST_OF_EMBEDDING = 32
#: No column of an embedding counts for more variance than this multiple of their upper quartile. A
#: larger one is in another unit, and would be all that the kernel sees.
MOST_OF_QUARTILE = 4
#: The components are those of an even sample of at most so many objects, and at most so many.
MOST_LANDMARKS, MOST_COMPONENTS = 2000, 512
#: Scaled features, whose length is about 1, are the same if they differ by less than this.
_ROUNDING = 0.02
_CHUNK, _CHUNK_NUMBERS = 2**12, 2**19


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """How features are scaled, and their kernel's components. Both go by the training objects."""

    centre: Tensor  # (features,)
    factor: Tensor  # (features,): 0 for one that is constant
    landmarks: Tensor  # (landmarks, features), scaled
    usual: Tensor  # (landmarks,): each one's mean kernel with all of them
    projection: Tensor  # (landmarks, components)

    @classmethod
    def of(cls, vectors: Tensor) -> Self:
        vectors, none = vectors.double(), torch.empty(0)
        variances, varies = vectors.var(0, correction=0), (vectors != vectors[0]).any(0)
        kept_variances = varies.double()
        if vectors.shape[1] >= FEWEST_OF_EMBEDDING and varies.any():
            kept_variances = variances.clamp(
                max=MOST_OF_QUARTILE * variances[varies].quantile(0.75)
            )
        factor = torch.where(varies, kept_variances / kept_variances.sum() / variances, 0)
        space = cls(vectors.mean(0), factor.sqrt(), none, none, none)
        landmarks = space.scaled(vectors[:: math.ceil(len(vectors) / MOST_LANDMARKS)])
        usual = (kernel := _kernel(landmarks, landmarks)).mean(0)
        values, axes = torch.linalg.eigh(kernel - usual - usual[:, None] + usual.mean())
        kept = min(int((values > 1e-6).sum()), MOST_COMPONENTS)
        projection = axes.flip(1)[:, :kept] * values.flip(0)[:kept].rsqrt()
        return replace(space, landmarks=landmarks, usual=usual, projection=projection)

    def scaled(self, vectors: Tensor) -> Tensor:
        """Centre and scale vectors, and draw their lengths towards 1.

        That keeps one far-out object from ruling the kernel, and unlike a cosine it loses nothing.
        """
        scaled = (vectors.double() - self.centre) * self.factor
        return (scaled * ((scaled.square().sum(1, keepdim=True) + 1) / 2).rsqrt()).float()

    def are_same(self, scaled: Tensor, vectors: Tensor) -> Tensor:
        """Say of each vector whether it scales to the one beside it, but for rounding."""
        return (scaled - self.scaled(vectors)).square().sum(1) < _ROUNDING**2

    def components(self, scaled: Tensor) -> tuple[Tensor, Tensor]:
        """Return objects' (objects, components), and the variance of each that these leave out."""
        found, rest = [], []
        for kernel in (_kernel(each, self.landmarks) for each in scaled.split(_CHUNK)):
            found.append((kernel - self.usual) @ self.projection)
            rest.append(1 - 2 * kernel.mean(1) + self.usual.mean() - found[-1].square().sum(1))
        return torch.cat(found).float(), torch.cat(rest).clamp(min=0).float()


def closeness(scaled: Tensor, ends: Tensor) -> Tensor:
    """Return minus half the squared distance of pairs: for unit vectors, their cosine less 1."""
    # The result is allocated once. Small results between the large chunks would fragment the heap.
    found, size = scaled.new_empty(len(ends)), max(_CHUNK_NUMBERS // max(scaled.shape[1], 1), 1)
    for some, part in zip(ends.split(size), found.split(size), strict=True):
        part.copy_(scaled[some[:, 0]].sub_(scaled[some[:, 1]]).square_().sum(1))
    return found.mul_(-0.5)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    return torch.exp(-torch.cdist(first.double(), second.double()).square() / 2)
