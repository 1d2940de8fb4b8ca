"""Simulated studies whose objects and workers are both drawn anew from known populations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

from trainables.data.answers import PAIRS, ROLES, Floats, Query

DIMENSIONS = 4


@dataclass(frozen=True)
class Design:
    """Workers differ in ability, and each weighs one half of the dimensions `favour` times more.

    The `careless` fraction of them guesses. `clustered` objects lie near four centres.
    """

    query: Query
    objects: int
    workers: int
    questions: int
    repeats: int = 1
    favour: float = 1.0
    careless: float = 0.0
    clustered: bool = False

    def __str__(self) -> str:
        return (
            f"{self.query.replace('_', ' ').capitalize()}, {self.objects} objects, {self.workers} "
            f"workers, {self.questions:,} questions"
            + (f", {self.repeats} votes each" if self.repeats > 1 else "")
            + (f", {self.careless:.0%} careless" if self.careless else "")
            + (", clusters" if self.clustered else "")
        )

    def draw(self, random: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
        """Return answers in the plain layout, and the objects' true coordinates."""
        points = self._points(random, self.objects)
        shown = random.random((self.questions, self.objects)).argsort(axis=1)[:, :3]
        worker = random.random((self.questions, self.workers)).argsort(axis=1)[:, : self.repeats]
        shown, worker = shown.repeat(self.repeats, axis=0), worker.ravel()
        logits = self._logits(points[shown], self._weights(random, self.workers)[worker])
        pair = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        answer = shown[np.arange(len(shown)), pair + 1 if self.query == "anchored" else 2 - pair]
        table = pd.DataFrame(np.column_stack([shown, answer]), columns=list(ROLES[self.query]))
        return table.assign(worker=worker), points

    def ceiling(self, questions: int = 20_000, workers: int = 500) -> tuple[float, float]:
        """Return the populations' best accuracy and log loss, from a large sample of both."""
        random = np.random.default_rng(0)
        shown = self._points(random, 3 * questions).reshape(questions, 3, -1)
        chances = np.mean(
            [
                softmax(self._logits(shown, self._weights(random, questions)), axis=1)
                for _ in range(workers)
            ],
            axis=0,
        )
        return chances.max(axis=1).mean(), entr(chances).sum(axis=1).mean()

    def _points(self, random: np.random.Generator, count: int) -> Floats:
        points = random.normal(size=(count, DIMENSIONS))
        centres = 2 * np.eye(DIMENSIONS)[random.integers(DIMENSIONS, size=count)]
        return centres + 0.2 * points if self.clustered else points

    def _weights(self, random: np.random.Generator, count: int) -> Floats:
        ability = np.exp(0.4 * random.normal(size=count)) * (random.random(count) >= self.careless)
        favoured = random.integers(2, size=(count, 1)) == np.arange(DIMENSIONS) // 2
        return ability[:, None] * np.where(favoured, self.favour, 1) / (1 + self.favour)

    def _logits(self, shown: Floats, weights: Floats) -> Floats:
        first, second = np.transpose(PAIRS[self.query])
        return -(np.square(shown[:, first] - shown[:, second]) * weights[:, None]).sum(axis=2)
