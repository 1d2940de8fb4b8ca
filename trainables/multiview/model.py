"""A fitted multiview model: its predictions, its tables and its file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from trainables.capabilities import WorkerTrait
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Indices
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
_ABILITY = WorkerTrait("ability", "ability_low", "ability_high", "Ability", "Ability")


@dataclass(frozen=True, eq=False)
class MultiviewModel(MapModel):
    """A fitted Y and w. The last row of each, at UNKNOWN, is the average object or worker."""

    likelihood: Likelihood
    embedding: Tensor  # (objects + 1, views, dim)
    preferences: Tensor  # (workers + 1, views)
    log_ability: Tensor | None = field(default=None, kw_only=True)  # (workers + 1,)

    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        embedding, preferences = self.embedding.double(), self.preferences.double()
        rows = max(_CHUNK_CELLS // embedding[0].numel(), 1)
        shown = torch.tensor(triplets % len(embedding)).split(rows)
        scored = [
            self.likelihood.log_probabilities(
                embedding,
                preferences[who],
                chunk,
                None if self.log_ability is None else self.log_ability.double()[who],
                self._pair_terms(chunk),
            )
            for chunk, who in zip(shown, torch.tensor(worker).split(rows), strict=True)
        ]
        return torch.cat(scored).contiguous().numpy()

    def _pair_terms(self, triplets: Tensor) -> Tensor | None:
        """Return any extra (pairs, answers) terms to add to the log similarities."""
        return None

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
        return self.likelihood.mixed(kernels, weights).numpy()

    def on_principal_axes(self) -> Self:
        return replace(self, embedding=moved(self.embedding, *self._axes()))

    def _axes(self) -> tuple[Tensor, Tensor]:
        """Return each view's centre and rotation, as (views, dim) and (views, dim, dim)."""
        centres, rotations = zip(*map(principal_axes, self.points.swapaxes(0, 1)), strict=True)
        return torch.tensor(np.stack(centres)), torch.tensor(np.stack(rotations))

    def worker_intervals(self, answers: Answers, configuration: Configuration) -> dict[str, Floats]:
        """Return 95% intervals, from Laplace's approximation for log abilities and log odds."""
        settings = Settings.of(configuration)
        return self._ability_intervals(answers, settings) | self._share_intervals(answers, settings)

    def _ability_intervals(self, answers: Answers, settings: Settings) -> dict[str, Floats]:
        if self.log_ability is None:
            return {}
        own = self.log_ability.double()

        def shifted(shift: Floats) -> Floats:
            model = replace(self, log_ability=own + torch.tensor(shift))
            return model.log_probabilities(answers.triplets, answers.worker)

        information = worker_information(shifted, 1, answers)[:, 0, 0]
        margin = Z_95 / np.sqrt(information + max(2 * settings.ability_penalty, 1e-4))
        ends = {_ABILITY.low: -margin, _ABILITY.high: margin}
        return {name: np.exp(own[:-1].numpy() + each) for name, each in ends.items()}

    def _share_intervals(self, answers: Answers, settings: Settings) -> dict[str, Floats]:
        preferences, views = self.preferences.double(), self.preferences.shape[1]
        if views == 1:
            return {}

        def shifted(shift: Floats) -> Floats:
            model = replace(self, preferences=preferences + torch.tensor(shift))
            return model.log_probabilities(answers.triplets, answers.worker)

        prior = max(2 * settings.preference_penalty, 1e-4) * np.eye(views)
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
    def worker_weights(self) -> Floats | None:
        """Each worker's preference for each view, repeated for every axis of that view."""
        _, views, dim = self.embedding.shape
        shares = self.preferences[:-1].double().softmax(dim=1).clamp(min=1e-30).numpy()
        return shares.repeat(dim, axis=1) if views > 1 else None

    def with_worker_weights(self, weights: Floats) -> Self:
        own = torch.tensor(weights[:, :: self.embedding.shape[2]]).log()
        return replace(self, preferences=torch.cat([own, self.preferences[-1:].double()]))

    @property
    def worker_traits(self) -> list[WorkerTrait]:
        views = self.preferences.shape[1]
        return [_ABILITY] * (self.log_ability is not None) + [
            WorkerTrait(
                f"view_{n}", f"low_{n}", f"high_{n}", f"View {n}", f"Preference for view {n}", True
            )
            for n in (range(1, views + 1) if views > 1 else ())
        ]

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        tables = {"embedding": embedding_table(self.points, answers)}
        workers: dict[str, Any] = {}
        if self.log_ability is not None:
            workers[_ABILITY.column] = self.log_ability[:-1].double().exp().numpy()
        if self.preferences.shape[1] > 1:
            workers |= numbered_columns("view_", self.preferences[:-1].double().softmax(1).numpy())
        if workers:
            named = {"worker": answers.workers, "answers": answers.per_worker()}
            tables["workers"] = pd.DataFrame(named | workers)
        return tables

    def to_bytes(self) -> bytes:
        return safetensors.torch.save(
            {name: tensor.cpu().contiguous().clone() for name, tensor in self._tensors().items()}
        )

    def _tensors(self) -> dict[str, Tensor]:
        rule = {
            name: torch.from_numpy(np.array(value))
            for name, value in asdict(self.likelihood).items()
            if value is not None
        }
        ability = {} if self.log_ability is None else {"log_ability": self.log_ability}
        return rule | ability | {"Y": self.embedding, "w": self.preferences}

    @staticmethod
    def fields_in(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
        """Return the fields of this class from the tensors of a file."""
        likelihood = Likelihood(
            int(tensors["options"]),
            bool(tensors["squared"]),
            float(tensors["alpha"]) if "alpha" in tensors else None,
            bool(tensors["entropy"]),
            bool(tensors.get("product", False)),
        )
        fields = {"likelihood": likelihood, "embedding": tensors["Y"], "preferences": tensors["w"]}
        return fields | {"log_ability": tensors.get("log_ability")}


def moved(points: Tensor, centres: Tensor, rotations: Tensor) -> Tensor:
    """Centre and rotate each view, in double precision so that no probability changes."""
    return torch.einsum("ovd,vde->ove", points.double() - centres, rotations)
