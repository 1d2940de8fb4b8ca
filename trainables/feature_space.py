"""Preprocessing of the objects' features: scaling, followed by kernel principal components.

The kernel of two objects is exp(closeness), which is the RBF kernel of their scaled features. A
linear map of the components, with a normal prior, is a Gaussian process. Objects with similar
features therefore get similar coordinates, even if the relation is not linear.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

#: Features with at least this many columns are treated as an embedding, whose columns share one
#: scale. Fewer columns are treated as attributes, each in its own unit.
FEWEST_OF_EMBEDDING = 32
#: The variance of an embedding's column is capped at this multiple of the upper quartile of all
#: columns' variances. A larger column is probably in another unit, and would dominate the kernel.
MOST_OF_QUARTILE = 4
#: The maximum number of landmarks (the evenly sampled objects from which the components are
#: computed), and the maximum number of components.
MOST_LANDMARKS, MOST_COMPONENTS = 2000, 512
#: Two scaled feature vectors, whose length is about 1, count as equal within this distance.
_ROUNDING = 0.02
_CHUNK, _CHUNK_NUMBERS = 2**12, 2**19


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The scaling of features and their kernel components, both fitted to the training objects."""

    centre: Tensor  # (features,)
    factor: Tensor  # (features,): 0 for a constant feature
    landmarks: Tensor  # (landmarks, features), scaled
    usual: Tensor  # (landmarks,): each landmark's mean kernel with all landmarks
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
        """Centre and scale vectors, and shrink their lengths towards 1.

        Shrinking keeps an outlier from dominating the kernel. Unlike normalising to unit length, it
        loses no information.
        """
        scaled = (vectors.double() - self.centre) * self.factor
        return (scaled * ((scaled.square().sum(1, keepdim=True) + 1) / 2).rsqrt()).float()

    def are_same(self, scaled: Tensor, vectors: Tensor) -> Tensor:
        """Return whether each row of `vectors`, once scaled, equals the same row of `scaled`."""
        return (scaled - self.scaled(vectors)).square().sum(1) < _ROUNDING**2

    def components(self, scaled: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (objects, components) scores, and each object's variance that they miss."""
        found, rest = [], []
        for kernel in (_kernel(each, self.landmarks) for each in scaled.split(_CHUNK)):
            found.append((kernel - self.usual) @ self.projection)
            rest.append(1 - 2 * kernel.mean(1) + self.usual.mean() - found[-1].square().sum(1))
        return torch.cat(found).float(), torch.cat(rest).clamp(min=0).float()


def closeness(scaled: Tensor, ends: Tensor) -> Tensor:
    """Return minus half the squared distance of each pair (for unit vectors, the cosine - 1)."""
    # The result is allocated once. Small results between the large chunks would fragment the heap.
    found, size = scaled.new_empty(len(ends)), max(_CHUNK_NUMBERS // max(scaled.shape[1], 1), 1)
    for some, part in zip(ends.split(size), found.split(size), strict=True):
        part.copy_(scaled[some[:, 0]].sub_(scaled[some[:, 1]]).square_().sum(1))
    return found.mul_(-0.5)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    return torch.exp(-torch.cdist(first.double(), second.double()).square() / 2)
