"""A fitted Crowd-(t)STE model: its predictions, its tables and its file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import safetensors.numpy

from trainables.capabilities import WorkerTrait
from trainables.contract import MapModel
from trainables.crowdste.prior import log_ability_precision
from trainables.crowdste.settings import Settings
from trainables.data.answers import PAIRS, UNKNOWN, Answers, Floats, Indices
from trainables.likelihood import CrowdLikelihood
from trainables.settings import Configuration
from trainables.stats.geometry import (
    dimensions_in_use,
    embedding_table,
    numbered_columns,
    principal_axes,
)
from trainables.stats.intervals import Z_95, independent_share, worker_information
from trainables.stats.metrics import mean_entropy

_ENDS = np.transpose(PAIRS["odd_one_out"])  # An anchored answer has the first two pairs.
_CHUNK_CELLS = 2**22  # Bounds memory use, as scoring may need a matrix per answer.
#: Below this precision an interval spans eight orders of magnitude, and is left blank.
_LEAST_PRECISION = 0.045
#: With more dimensions, a covariance matrix for each object would take too long.
_MOST_WITH_COVARIANCES = 32
#: With more answers, the covariances are estimated from an evenly spaced sample of this size.
_MOST_FOR_COVARIANCES = 200_000
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class CrowdSTEModel(MapModel):
    """A fitted X, W and H. The last row of each, at UNKNOWN, is the average object or worker."""

    options: int  # pairs to choose among: 2 or 3
    alpha: float | None  # None for the Gaussian kernel
    embedding: Floats  # (objects + 1, dim)
    ability: Floats | None  # (workers + 1,) or (workers + 1, dim, dim)
    clarity: Floats | None  # (objects + 1, dim)

    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        result = np.empty((len(triplets), self.options))
        rows = max(_CHUNK_CELLS // self.embedding.shape[1] ** 2, 1)
        for start in range(0, len(triplets), rows):
            chunk = slice(start, start + rows)
            i, j = triplets[chunk].T[_ENDS[:, : self.options]]
            result[chunk] = self._likelihood.log_probabilities(i, j, worker[chunk]).T
        return result

    @property
    def points(self) -> Floats:
        return self.embedding[:-1, None]

    def log_similarities(self, first: Indices, second: Indices) -> Floats:
        """Return the average worker's log kernel of pairs, including the objects' difficulty."""
        kernels = self._likelihood.log_kernels(first[:, None], second[:, None], [UNKNOWN])
        return np.ravel(kernels)

    def on_principal_axes(self) -> Self:
        """Rotate X, and W with it. H stays, as its products do not depend on the axes of X."""
        centre, rotation = principal_axes(self.embedding[:-1])
        ability = self.ability
        if ability is not None and ability.ndim == 3:
            ability = rotation.T @ ability @ rotation
        return replace(self, embedding=(self.embedding - centre) @ rotation, ability=ability)

    def worker_intervals(self, answers: Answers, configuration: Configuration) -> dict[str, Floats]:
        """Return each ability's 95% interval, by Laplace's approximation for its logarithm."""
        if (ability := self.ability) is None:
            return {}

        def shifted(shift: Floats) -> Floats:
            model = replace(self, ability=ability * np.exp(shift[0]))
            return model.log_probabilities(answers.triplets, answers.worker)

        prior = log_ability_precision(Settings.of(configuration), ability[:-1])
        precision = worker_information(shifted, 1, answers)[:, 0, 0] + prior
        factor = np.exp(Z_95 / np.sqrt(np.where(precision > _LEAST_PRECISION, precision, np.nan)))
        return {"ability_low": self._abilities / factor, "ability_high": self._abilities * factor}

    def coordinate_gradients(self, answers: Answers) -> Iterator[Floats]:
        # Finite differences. A shifted copy of each object replaces it in one role of the triplets
        # at a time.
        count, dim = self.embedding.shape
        clarity = None if self.clarity is None else np.tile(self.clarity, (2, 1))
        scored = self.log_probabilities(answers.triplets, answers.worker)
        for role in np.eye(3, dtype=np.int64):
            slopes = np.empty((*scored.shape, dim))
            for axis, step in enumerate(_STEP * np.eye(dim)):
                embedding = np.concatenate([self.embedding, self.embedding + step])
                moved = replace(self, embedding=embedding, clarity=clarity)
                after = moved.log_probabilities(answers.triplets + count * role, answers.worker)
                slopes[..., axis] = (after - scored) / _STEP
            yield slopes

    def coordinate_covariances(
        self, answers: Answers, configuration: Configuration
    ) -> Floats | None:
        """Return each object's covariance by Laplace's approximation, with all else held fixed."""
        count, dim = self.embedding.shape
        if dim > _MOST_WITH_COVARIANCES:
            return None
        every = -(-len(answers) // _MOST_FOR_COVARIANCES)
        answers, information = (
            answers.take(np.arange(len(answers))[::every]),
            np.zeros((count, dim, dim)),
        )
        chances = np.exp(self.log_probabilities(answers.triplets, answers.worker))
        for shown, slopes in zip(
            answers.triplets.T, self.coordinate_gradients(answers), strict=True
        ):
            slopes *= np.sqrt(every * independent_share(slopes[:, 0, 0], answers) * chances)[
                ..., None
            ]
            ends = np.cumsum(np.bincount(shown, minlength=count))[:-1]
            for total, rows in zip(information, np.split(shown.argsort(), ends), strict=True):
                own = slopes[rows].reshape(-1, dim)
                total += own.T @ own
        prior = max(2 * Settings.of(configuration).lambda0, 1e-6) * np.eye(dim)
        return np.asarray(np.linalg.inv(information[:-1] + prior))

    @property
    def worker_weights(self) -> Floats | None:
        return self.ability[:-1] if self.ability is not None and self.ability.ndim == 3 else None

    def with_worker_weights(self, weights: Floats) -> Self:
        average = [] if self.ability is None else [self.ability[-1:]]
        return replace(self, ability=np.concatenate([weights, *average]))

    @property
    def dimensions(self) -> int:
        return dimensions_in_use(self.points)

    @property
    def beside_distance(self) -> str | None:
        scales = "In this model, similarity also depends on how difficult each object is to judge."
        return None if self.clarity is None else scales

    @property
    def worker_traits(self) -> list[WorkerTrait]:
        """The ability, if the model has one.

        It measures reliability and is not a dimension weight: an ability near 0 would explain any
        answers.
        """
        trait = WorkerTrait("ability", "ability_low", "ability_high", "Ability", "Ability")
        return [] if self.ability is None else [trait]

    @property
    def _abilities(self) -> Floats:
        """Each worker's ability as one number, which for a matrix is its mean eigenvalue."""
        ability = np.empty(0) if self.ability is None else self.ability[:-1]
        return ability if ability.ndim == 1 else np.trace(ability, 0, 1, 2) / ability.shape[1]

    @property
    def _likelihood(self) -> CrowdLikelihood:
        return CrowdLikelihood(self.alpha, self.embedding, self.ability, self.clarity)

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        tables = {"embedding": embedding_table(self.points, answers)}
        if self.ability is not None:
            workers = {"worker": answers.workers, "answers": answers.per_worker()}
            tables["workers"] = pd.DataFrame(workers | {"ability": self._abilities})
        if self.clarity is not None:
            entropy = mean_entropy(self.for_average_worker(answers.triplets), answers)
            objects = {"object": answers.objects, "answers": answers.per_object()}
            learnt = {"difficulty": entropy} | numbered_columns("h", self.clarity[:-1])
            tables["objects"] = pd.DataFrame(objects | learnt)
        return tables

    def to_bytes(self) -> bytes:
        values: dict[str, object] = {"options": self.options, "alpha": self.alpha}
        values |= {"X": self.embedding, "W": self.ability, "H": self.clarity}
        arrays = {name: np.array(x, order="C") for name, x in values.items() if x is not None}
        return safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, state: bytes) -> Self:
        arrays = safetensors.numpy.load(state)
        alpha = arrays["alpha"].item() if "alpha" in arrays else None
        return cls(arrays["options"].item(), alpha, arrays["X"], arrays.get("W"), arrays.get("H"))
