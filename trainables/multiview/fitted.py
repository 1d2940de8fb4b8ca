"""A fitted multiview model: its predictions, its tables and its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.images import Pixels
from trainables.multiview.encoders import Network
from trainables.multiview.inputs import as_tensor, chunk_of
from trainables.multiview.likelihood import Likelihood

_CHUNK_CELLS = 2**22  # Bounds the memory that scoring takes.
_NETWORK = "network."


@dataclass(frozen=True, eq=False)
class Fitted:
    """Y and w. Each has one row more than there are ids: the last is the average, at UNKNOWN."""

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

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        count, views, dim = self.embedding[:-1].shape
        places = pd.DataFrame(
            {
                "object": np.tile(np.array(answers.objects, dtype=object), views),
                "view": np.repeat(np.arange(1, views + 1), count),
                "group": np.tile(answers.groups() + 1, views),
            }
        )
        points = _numbered("x", self.embedding[:-1].transpose(0, 1).reshape(-1, dim))
        tables = {"embedding": places.join(points)}
        if views > 1:
            workers = pd.DataFrame({"worker": answers.workers, "answers": answers.per_worker()})
            shares = self.preferences[:-1].double().softmax(dim=1)
            tables["workers"] = workers.join(_numbered("view_", shares))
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
class FittedNetwork(Fitted):
    """See `trainables.contract.ImageModel`."""

    image_size: int
    weights: Mapping[str, Tensor]

    @torch.no_grad()
    def embed(self, images: Pixels) -> Floats:
        chunks = as_tensor(images).split(chunk_of(self.image_size))
        return torch.cat([self._network(each.float()) for each in chunks]).double().numpy()

    @cached_property
    def _network(self) -> Network:
        with torch.random.fork_rng(devices=[]):
            network = Network(self.embedding.shape[1], self.embedding.shape[2], self.image_size)
        network.load_state_dict(self.weights)
        return network.eval()

    def _tensors(self) -> dict[str, Tensor]:
        weights = {_NETWORK + name: tensor for name, tensor in self.weights.items()}
        return super()._tensors() | weights | {"image_size": torch.tensor(self.image_size)}


def from_bytes(state: bytes) -> Fitted:
    tensors = safetensors.torch.load(state)
    likelihood = Likelihood(
        int(tensors["options"]),
        bool(tensors["squared"]),
        float(tensors["alpha"]) if "alpha" in tensors else None,
        bool(tensors["entropy"]),
    )
    if "image_size" not in tensors:
        return Fitted(likelihood, tensors["Y"], tensors["w"])
    weights = {
        name.removeprefix(_NETWORK): tensor
        for name, tensor in tensors.items()
        if name.startswith(_NETWORK)
    }
    size = int(tensors["image_size"])
    return FittedNetwork(likelihood, tensors["Y"], tensors["w"], size, weights)


def _numbered(prefix: str, rows: Tensor) -> pd.DataFrame:
    names = [f"{prefix}{number}" for number in range(1, rows.shape[1] + 1)]
    return pd.DataFrame(rows.double().numpy(), columns=names)
