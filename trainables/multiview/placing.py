"""Fitted models that keep their encoder, and can therefore embed new objects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from trainables.data.answers import Floats, Indices, Mask
from trainables.data.features import Vectors
from trainables.data.images import Pixels
from trainables.feature_space import FeatureSpace, closeness
from trainables.multiview.encoders import Network
from trainables.multiview.inputs import as_tensor, images_per_chunk
from trainables.multiview.likelihood import closeness_of_pairs
from trainables.multiview.model import MultiviewModel, moved

_NETWORK, _SPACE = "network.", "space."
_AXES = ("centre", "turn")


@dataclass(frozen=True, eq=False, kw_only=True)
class _EncoderModel(MultiviewModel):
    """A model with an encoder. `axes` holds the centres and rotations from its output to Y."""

    axes: tuple[Tensor, Tensor] | None = None

    def on_principal_axes(self) -> Self:
        if self.axes:
            return self
        return replace(super().on_principal_axes(), axes=self._axes())

    def _on_axes(self, points: Tensor) -> Tensor:
        return moved(points, *self.axes) if self.axes else points.double()

    def _with_points(self, points: Tensor) -> Self:
        parts = self.embedding[:-1], points.to(self.embedding.dtype), self.embedding[-1:]
        return replace(self, embedding=torch.cat(parts))

    def _tensors(self) -> dict[str, Tensor]:
        return super()._tensors() | dict(zip(_AXES, self.axes or (), strict=False))


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkModel(_EncoderModel):
    """A model with the `weights` of a `Network`."""

    image_size: int
    weights: Mapping[str, Tensor]

    @property
    def reads(self) -> Literal["images"]:
        return "images"

    @torch.no_grad()
    def embed(self, images: Pixels) -> Floats:
        chunks = as_tensor(images).split(images_per_chunk(self.image_size))
        return self._on_axes(torch.cat([self._network(each.float()) for each in chunks])).numpy()

    def with_objects(self, inputs: Pixels) -> Self:
        return self._with_points(torch.tensor(self.embed(inputs)))

    @cached_property
    def _network(self) -> Network:
        with torch.random.fork_rng(devices=[]):
            network = Network(self.embedding.shape[1], self.embedding.shape[2], self.image_size)
        network.load_state_dict(self.weights)
        return network.float().eval()

    def _tensors(self) -> dict[str, Tensor]:
        weights = {_NETWORK + name: tensor for name, tensor in self.weights.items()}
        return super()._tensors() | weights | {"image_size": torch.tensor(self.image_size)}


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureModel(_EncoderModel):
    """A model whose views are linear maps of the components of the objects' features."""

    space: FeatureSpace
    vectors: Tensor  # (objects, features), scaled
    heads: Tensor  # (components, views, dim)
    closeness: float  # the weight of the features' own closeness in a log similarity

    def _pair_terms(self, triplets: Tensor) -> Tensor:
        vectors = torch.cat([self.vectors, torch.zeros_like(self.vectors[:1])])  # The average.
        return self.closeness * closeness_of_pairs(vectors, triplets, self.likelihood.options)

    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        own = closeness(self.vectors, torch.tensor(np.column_stack([first, second])))
        return np.asarray(super().log_similarities(first, second) + self.closeness * own.numpy())

    @property
    def beside_distance(self) -> str:
        return "In this model, similarity also depends on how close two objects' features are."

    @property
    def reads(self) -> Literal["features"]:
        return "features"

    def with_objects(self, inputs: Vectors) -> Self:
        scaled = self.space.scaled(torch.tensor(inputs))
        points = torch.tensordot(self.space.components(scaled)[0], self.heads, dims=1)
        model = self._with_points(self._on_axes(points))
        return replace(model, vectors=torch.cat([self.vectors, scaled]))

    def has_features(self, objects: Indices, features: Vectors) -> Mask:
        return self.space.are_same(self.vectors[objects], torch.tensor(features)).numpy()

    def _tensors(self) -> dict[str, Tensor]:
        space = {_SPACE + name: tensor for name, tensor in vars(self.space).items()}
        own = {"vectors": self.vectors, "heads": self.heads}
        return super()._tensors() | space | own | {"closeness": torch.tensor(self.closeness)}


def from_bytes(state: bytes) -> MultiviewModel:
    """Return a model of any encoder from its file."""
    tensors = safetensors.torch.load(state)

    def below(start: str) -> dict[str, Tensor]:
        names = (name for name in tensors if name.startswith(start))
        return {name.removeprefix(start): tensors[name] for name in names}

    fields = MultiviewModel.fields_in(tensors)
    axes = (tensors[_AXES[0]], tensors[_AXES[1]]) if _AXES[0] in tensors else None
    if "image_size" in tensors:
        size = int(tensors["image_size"])
        return NetworkModel(**fields, axes=axes, image_size=size, weights=below(_NETWORK))
    if "heads" in tensors:
        fields |= {name: tensors[name] for name in ("vectors", "heads")}
        fields["closeness"] = float(tensors["closeness"])
        return FeatureModel(**fields, axes=axes, space=FeatureSpace(**below(_SPACE)))
    return MultiviewModel(**fields)
