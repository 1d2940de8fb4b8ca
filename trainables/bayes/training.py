"""One fit: where it starts, and its steps."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from trainables.bayes import terms
from trainables.bayes.axes import axes_of
from trainables.bayes.bending import straightened
from trainables.bayes.fused import STRETCH
from trainables.bayes.posterior import Adam, Normal, Posterior
from trainables.bayes.settings import Settings
from trainables.bayes.steps import Batch, CompiledSteps, TorchSteps
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.features import Vectors
from trainables.data.ordering import shuffled_within
from trainables.data.pairs import Pairs, pairs_of
from trainables.feature_space import FeatureSpace, closeness
from trainables.stats.intervals import likelihood_weight
from trainables.stats.scaling import SpectralStart

RATE = 0.05
#: A step takes at most so many answers, and more are taken in turns.
LARGEST_BATCH = 2**18
#: The root mean square length of the first places.
_SPREAD = 1.5
#: After these shares of the steps, an embedding that has wrapped around a sphere is straightened.
_STRAIGHTENED_AT = (0.3, 0.5)
#: After every so many steps, the axes that have been switched off are removed.
TRIMMED_EVERY = 50


class Training:
    """A fit to the `objects` and `workers` that the answers show, numbered anew from 0.

    The device "cpu" takes compiled steps. Any other, "cpu:0" among them, runs the definition.
    """

    def __init__(
        self, settings: Settings, answers: Answers, vectors: Vectors | None, seed: int, device: str
    ) -> None:
        self.settings, random = settings, np.random.RandomState(seed)
        self._worth = settings.worth * likelihood_weight(answers)
        self.objects, self.workers, answers = _shown_only(answers, settings.ability != "none")
        self.pairs = pairs_of(answers.triplets, answers.query, len(self.objects))
        self.space, scaled = None, torch.zeros(len(self.objects), 0)
        features = scaled
        if settings.features:
            if vectors is None:
                raise ValueError("the variant reads features, and there are none")
            self.space = FeatureSpace.of(own := torch.tensor(vectors[self.objects]))
            scaled = self.space.scaled(own)
            features = self.space.components(scaled)[0]
        self.posterior = Posterior(self._start(answers, features, random), device)
        self.scaled, self.features = scaled, features
        batches = _batches(answers, self.pairs, random)
        inputs = batches, features, closeness(scaled, torch.tensor(self.pairs.ends)), self._worth
        self._steps = (
            CompiledSteps(*inputs, has_weights=settings.ability == "weights")
            if device == "cpu"
            else TorchSteps(*inputs, device)
        )
        self._generator = torch.Generator(device).manual_seed(seed)
        self._optimiser = Adam(self.posterior.parameters, RATE, settings.steps)

    def run(self) -> None:
        can_bend = not (self.settings.sparse or self.settings.features)
        for number in range(self.settings.steps):
            self.step(number)
            if can_bend and number in (int(at * self.settings.steps) for at in _STRAIGHTENED_AT):
                self._straighten()
            if (number + 1) % TRIMMED_EVERY == 0:
                self._trim()
        if not self.posterior.parameters.isfinite().all():
            raise FloatingPointError("the fit diverged")

    def step(self, number: int) -> None:
        """Move the posterior along the ELBO's gradient, as one draw and one batch estimate it."""
        noise = self.posterior.parameters.new_empty(len(self.posterior.group))
        noise.normal_(generator=self._generator)
        weight = min((number + 1) / (self.settings.warm_up * self.settings.steps + 1), 1.0)
        self._steps.take(self.posterior, self._optimiser, noise, weight)

    def _trim(self) -> None:
        """Spend no more steps on axes that are switched off, unless all are."""
        is_left = axes_of(self.posterior.normals(), self.features).is_left
        if is_left.any() and not is_left.all():
            self._optimiser.keep(self.posterior.keep_axes(is_left))

    def _straighten(self) -> None:
        """Take the best bend if it raises the ELBO. Workers' weights may need the present axes."""
        normals = self.posterior.normals()
        if not all(each.mean.isfinite().all() for each in normals.values()):
            return
        *bent, gain = straightened(*(normals[name] for name in terms.OF_OBJECTS))
        changed = dict(zip(terms.OF_OBJECTS, bent, strict=True))
        before, after = (
            self._steps.log_likelihood({name: normal.mean for name, normal in each.items()})
            for each in (normals, normals | changed)
        )
        if gain + self._worth * (after - before) > 0:
            for name, normal in changed.items():
                self.posterior.assign(name, normal)

    def _start(
        self, answers: Answers, features: Tensor, random: np.random.RandomState
    ) -> dict[str, Normal]:
        def normal(shape: tuple[int, ...], mean: float | Tensor, sd: float) -> Normal:
            return Normal(torch.zeros(shape) + mean, torch.full(shape, sd))

        settings, workers = self.settings, len(self.workers)
        places = torch.tensor(_first_places(answers, self.pairs, settings, random)).float()
        start: dict[str, Normal] = {}
        if settings.features:  # Ridge regression, whose columns are orthogonal.
            fitted = features.T @ places / (features.square().sum(0)[:, None] + 1)
            places -= features @ fitted
            start |= {
                "map": normal(fitted.shape, fitted, 0.1),
                "closeness": normal((1,), -1, 0.02),
            }
        start["deviation"] = normal(places.shape, places, 0.1)
        if settings.sparse:
            start["offset"] = normal((1, settings.dim), -0.7, 0.02)
        else:
            start["alpha"] = normal((1,), 1, 0.02)
            start["difficulty"] = normal((len(places),), 0, 0.2)
        if settings.ability != "none":
            start["ability"] = normal((workers,), 0, 0.3)
        if settings.ability == "weights":
            start["weights"] = normal((workers, settings.dim), 0, 0.3)
            start |= {"lapse": normal((workers,), 0, 0.7), "lapses": normal((1,), -2.5, 0.05)}
        if settings.pair_terms:
            start["pair"] = normal((len(self.pairs.ends),), 0, 0.03)
        return start


@cache
def load_kernel() -> None:
    """Load or compile the compiled steps now, so that no trial's time includes that."""
    one = Answers("anchored", ("a", "b", "c"), ("w",), np.array([[0, 1, 2]]), np.array([0]))
    Training(Settings.of({"dim": 1}), one, None, 0, "cpu").step(0)


def _shown_only(answers: Answers, with_workers: bool) -> tuple[Indices, Indices, Answers]:
    """Return the objects and workers that occur, and the answers with only those numbered."""
    objects, workers = np.flatnonzero(answers.per_object()), np.flatnonzero(answers.per_worker())
    names = tuple(answers.objects[each] for each in objects)
    worker = np.searchsorted(workers, answers.worker) * with_workers
    triplets = np.searchsorted(objects, answers.triplets)
    return objects, workers, replace(answers, objects=names, triplets=triplets, worker=worker)


def _first_places(
    answers: Answers, pairs: Pairs, settings: Settings, random: np.random.RandomState
) -> Floats:
    """Scale a resample of the answers classically, so that each seed starts somewhere else."""
    resample = pairs.of_answer[:, random.randint(len(answers), size=len(answers))]
    places = _SPREAD * SpectralStart(answers, Pairs(pairs.ends, resample)).embedding(settings.dim)
    if settings.sparse:  # Each end of a signed axis becomes an axis of its own.
        places = np.stack([places, -places], axis=2).reshape(len(places), -1)[:, : settings.dim]
    return places + random.normal(0, 0.03, places.shape)


def _batches(answers: Answers, pairs: Pairs, random: np.random.RandomState) -> list[Batch]:
    turns, batches = math.ceil(len(answers) / LARGEST_BATCH), []
    for rows in map(np.sort, np.array_split(random.permutation(len(answers)), turns)):
        rows = rows[shuffled_within(np.arange(len(rows)) // STRETCH)]
        own_pairs = Pairs(pairs.ends, pairs.of_answer[:, rows])
        batches.append(Batch(answers.triplets[rows], answers.worker[rows], own_pairs))
    return batches


if __name__ == "__main__":
    load_kernel()
