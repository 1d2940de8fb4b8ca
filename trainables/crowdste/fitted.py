"""A fitted Crowd-(t)STE model: its predictions, its tables and its file."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import safetensors.numpy

from trainables.data.answers import PAIRS, UNKNOWN, Answers, Floats, Indices

_CHUNK_CELLS = 2**22  # Bounds the memory that a matrix per answer takes.


@dataclass(frozen=True, eq=False)
class Fitted:
    """X, W and H. Each has one row more than there are ids: the last is the average, at UNKNOWN."""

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
            logits = self._log_kernels(triplets[chunk], worker[chunk])
            logits -= logits.max(axis=1, keepdims=True)
            result[chunk] = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return result

    def _log_kernels(self, triplets: Indices, worker: Indices) -> Floats:
        ends = triplets[:, PAIRS["odd_one_out"][: self.options]]
        i, j = ends[..., 0], ends[..., 1]
        difference = weighted = self.embedding[i] - self.embedding[j]
        if self.ability is not None and self.ability.ndim == 1:
            weighted = difference * self.ability[worker, None, None]
        elif self.ability is not None:
            weighted = difference @ self.ability[worker]
        distance = np.maximum((weighted * difference).sum(axis=2), 0)
        if self.clarity is not None:
            distance *= (self.clarity[i] * self.clarity[j]).sum(axis=2)
        if self.alpha is None:
            return np.asarray(-distance)
        return np.asarray(-(self.alpha + 1) / 2 * np.log1p(distance / self.alpha))

    def tables(self, answers: Answers) -> dict[str, pd.DataFrame]:
        objects = {"object": answers.objects}
        place = {"view": 1, "group": answers.groups() + 1}
        tables = {"embedding": pd.DataFrame(objects | place | _numbered("x", self.embedding))}
        if self.ability is not None:
            ability = self.ability[:-1]
            if ability.ndim == 3:
                ability = np.trace(ability, axis1=1, axis2=2) / ability.shape[1]
            tables["workers"] = pd.DataFrame(
                {"worker": answers.workers, "answers": answers.per_worker(), "ability": ability}
            )
        if self.clarity is not None:
            learnt = {"answers": answers.per_object(), "difficulty": self._difficulty(answers)}
            tables["objects"] = pd.DataFrame(objects | learnt | _numbered("h", self.clarity))
        return tables

    def _difficulty(self, answers: Answers) -> Floats:
        """The average worker's mean entropy, in nats, over the answers that show each object."""
        log = self.log_probabilities(answers.triplets, np.full(len(answers), UNKNOWN))
        entropy = -(np.exp(log) * log).sum(axis=1)
        total = np.bincount(answers.triplets.ravel(), np.repeat(entropy, 3), len(answers.objects))
        shown = answers.per_object()
        return np.asarray(total / np.where(shown, shown, np.nan))

    def to_bytes(self) -> bytes:
        values: dict[str, object] = {"options": self.options, "alpha": self.alpha}
        values |= {"X": self.embedding, "W": self.ability, "H": self.clarity}
        return safetensors.numpy.save(
            {
                name: np.array(value, order="C")
                for name, value in values.items()
                if value is not None
            }
        )

    @classmethod
    def from_bytes(cls, state: bytes) -> Fitted:
        arrays = safetensors.numpy.load(state)
        alpha = arrays["alpha"].item() if "alpha" in arrays else None
        return cls(arrays["options"].item(), alpha, arrays["X"], arrays.get("W"), arrays.get("H"))


def _numbered(prefix: str, rows: Floats) -> dict[str, Floats]:
    return {f"{prefix}{axis}": column for axis, column in enumerate(rows[:-1].T, 1)}
