"""A fitted multiview model: its predictions, its tables and its file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from trainables.contract import ImageModel, MapModel, WorkerTrait
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.images import Pixels
from trainables.multiview.encoders import Network
from trainables.multiview.inputs import as_tensor, images_per_chunk
from trainables.multiview.likelihood import Likelihood
from trainables.multiview.settings import Settings
from trainables.settings import Configuration
from trainables.stats.geometry import (
    dimensions_in_use,
    embedding_table,
    numbered_columns,
    principal_axes,
)
from trainables.stats.intervals import Z_95, worker_information

_CHUNK_CELLS = 2**22  # Bounds the memory that scoring takes.
_NETWORK = "network."
_AXES = ("centre", "turn")


@dataclass(frozen=True, eq=False)
class MultiviewModel(MapModel):
    """A fitted Y and w. Each has a last row for the average object or worker, at UNKNOWN."""

    likelihood: Likelihood
    embedding: Tensor  # (objects + 1, views, dim)
    preferences: Tensor  # (workers + 1, views)

    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        embedding, preferences = self.embedding.double(), self.preferences.double()
        rows = max(_CHUNK_CELLS // embedding[0].numel(), 1)
        shown = torch.tensor(triplets % len(embedding)).split(rows)
        chunks = zip(preferences[torch.tensor(worker)].split(rows), shown, strict=True)
        scored = [self.likelihood.log_probabilities(embedding, *chunk) for chunk in chunks]
        return torch.cat(scored).contiguous().numpy()

    @property
    def points(self) -> Floats:
        return self.embedding[:-1].double().numpy()

    @property
    def dimensions(self) -> int:
        return dimensions_in_use(self.points)

    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        """Return the log of the views' kernels, weighted by the average worker's preferences."""
        embedding, weights = self.embedding.double(), self.preferences[-1].double().log_softmax(0)
        difference = embedding[torch.tensor(first)] - embedding[torch.tensor(second)]
        kernels = self.likelihood.log_kernel(difference.square().sum(dim=2))
        return (kernels + weights).logsumexp(dim=1).numpy()

    def on_principal_axes(self) -> Self:
        return replace(self, embedding=_moved(self.embedding, *self._axes()))

    def _axes(self) -> tuple[Tensor, Tensor]:
        """Return each view's centre and rotation, as (views, dim) and (views, dim, dim)."""
        centres, rotations = zip(*map(principal_axes, self.points.swapaxes(0, 1)), strict=True)
        return torch.tensor(np.stack(centres)), torch.tensor(np.stack(rotations))

    def worker_intervals(self, answers: Answers, configuration: Configuration) -> dict[str, Floats]:
        """Return 95% intervals for the shares, from Laplace's approximation for their log odds."""
        preferences, views = self.preferences.double(), self.preferences.shape[1]
        if views == 1:
            return {}

        def shifted(shift: Floats) -> Floats:
            model = replace(self, preferences=preferences + torch.tensor(shift))
            return model.log_probabilities(answers.triplets, answers.worker)

        prior = max(2 * Settings.of(configuration).preference_penalty, 1e-4) * np.eye(views)
        covariance = np.linalg.inv(worker_information(shifted, views, answers) + prior)
        columns = {}
        for view, own in enumerate(torch.eye(views, dtype=torch.bool)):
            others = preferences[:-1].masked_fill(own, -torch.inf)
            odds = preferences[:-1, view] - others.logsumexp(dim=1)
            slope = (own.double() - others.softmax(dim=1)).numpy()
            margin = Z_95 * torch.tensor(np.einsum("wv,wvu,wu->w", slope, covariance, slope)).sqrt()
            columns[f"low_{view + 1}"] = (odds - margin).sigmoid().numpy()
            columns[f"high_{view + 1}"] = (odds + margin).sigmoid().numpy()
        return columns

    @property
    def learns_viewpoints(self) -> bool:
        return True

    @property
    def worker_weights(self) -> Floats | None:
        """Each worker's preference for a view, on all axes of that view."""
        _, views, dim = self.embedding.shape
        shares = self.preferences[:-1].double().softmax(dim=1).clamp(min=1e-30).numpy()
        return shares.repeat(dim, axis=1) if views > 1 else None

    def with_worker_weights(self, weights: Floats) -> Self:
        own = torch.tensor(weights[:, :: self.embedding.shape[2]]).log()
        return replace(self, preferences=torch.cat([own, self.preferences[-1:].double()]))

    @property
    def worker_traits(self) -> list[WorkerTrait]:
        views = self.preferences.shape[1]
        return [
            WorkerTrait(
                f"view_{n}", f"low_{n}", f"high_{n}", f"View {n}", f"Preference for view {n}", True
            )
            for n in (range(1, views + 1) if views > 1 else ())
        ]

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        tables = {"embedding": embedding_table(self.points, answers)}
        if self.preferences.shape[1] > 1:
            workers = {"worker": answers.workers, "answers": answers.per_worker()}
            shares = self.preferences[:-1].double().softmax(dim=1).numpy()
            tables["workers"] = pd.DataFrame(workers | numbered_columns("view_", shares))
        return tables

    def to_bytes(self) -> bytes:
        return safetensors.torch.save(
            {name: tensor.cpu().contiguous() for name, tensor in self._tensors().items()}
        )

    def _tensors(self) -> dict[str, Tensor]:
        rule = {
            name: torch.from_numpy(np.array(value))
            for name, value in asdict(self.likelihood).items()
            if value is not None
        }
        return rule | {"Y": self.embedding, "w": self.preferences}


@dataclass(frozen=True, eq=False)
class NetworkModel(MultiviewModel, ImageModel):
    """A model with its image encoder. `axes` take the network's output to those of Y."""

    image_size: int
    weights: Mapping[str, Tensor]
    axes: tuple[Tensor, Tensor] | None = None

    def on_principal_axes(self) -> Self:
        if self.axes:
            return self
        return replace(super().on_principal_axes(), axes=self._axes())

    @torch.no_grad()
    def embed(self, images: Pixels) -> Floats:
        chunks = as_tensor(images).split(images_per_chunk(self.image_size))
        points = torch.cat([self._network(each.float()) for each in chunks]).double()
        return (_moved(points, *self.axes) if self.axes else points).numpy()

    def with_objects(self, known: Pixels) -> Self:
        new = torch.tensor(self.embed(known)).to(self.embedding.dtype)
        return replace(self, embedding=torch.cat([self.embedding[:-1], new, self.embedding[-1:]]))

    @cached_property
    def _network(self) -> Network:
        with torch.random.fork_rng(devices=[]):
            network = Network(self.embedding.shape[1], self.embedding.shape[2], self.image_size)
        network.load_state_dict(self.weights)
        return network.eval()

    def _tensors(self) -> dict[str, Tensor]:
        weights = {_NETWORK + name: tensor for name, tensor in self.weights.items()}
        weights |= dict(zip(_AXES, self.axes or (), strict=False))
        return super()._tensors() | weights | {"image_size": torch.tensor(self.image_size)}


def from_bytes(state: bytes) -> MultiviewModel:
    tensors = safetensors.torch.load(state)
    likelihood = Likelihood(
        int(tensors["options"]),
        bool(tensors["squared"]),
        float(tensors["alpha"]) if "alpha" in tensors else None,
        bool(tensors["entropy"]),
    )
    if "image_size" not in tensors:
        return MultiviewModel(likelihood, tensors["Y"], tensors["w"])
    weights = {
        name.removeprefix(_NETWORK): tensor
        for name, tensor in tensors.items()
        if name.startswith(_NETWORK)
    }
    size = int(tensors["image_size"])
    axes = (tensors[_AXES[0]], tensors[_AXES[1]]) if _AXES[0] in tensors else None
    return NetworkModel(likelihood, tensors["Y"], tensors["w"], size, weights, axes)


def _moved(points: Tensor, centres: Tensor, rotations: Tensor) -> Tensor:
    """Centre and rotate each view, in double precision so that no probability changes."""
    return torch.einsum("ovd,vde->ove", points.double() - centres, rotations)
