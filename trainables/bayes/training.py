"""One fit of the Bayesian model: its initialisation and its optimisation loop."""

import itertools
import math
from dataclasses import replace
from functools import cache

import numpy as np

from trainables.bayes import terms
from trainables.bayes.axes import axes_of
from trainables.bayes.bending import straightened
from trainables.bayes.features import Features
from trainables.bayes.fused import STRETCH
from trainables.bayes.posterior import Normal, Posterior
from trainables.bayes.settings import Settings
from trainables.bayes.steps.compiled import CompiledSteps
from trainables.bayes.steps.schedule import NOISE_STARTS, Batch, Inputs, Steps, step_at
from trainables.bayes.terms import Singles
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.features import Vectors
from trainables.data.ordering import shuffled_within
from trainables.data.pairs import Pairs, pairs_of
from trainables.stats.intervals import likelihood_weight
from trainables.stats.scaling import SpectralStart

#: The most answers in one step. Larger data sets are split into batches, which take turns.
LARGEST_BATCH = 2**18
#: The root mean square length of the initial coordinates.
_SPREAD = 1.5
#: After these fractions of the steps, an embedding that has wrapped around a sphere is straightened
#: (see `bending`).
_STRAIGHTENED_AT = (0.3, 0.5)
#: The number of steps between removals of the axes that have been switched off.
TRIMMED_EVERY = 50


class Training:
    """A fit to the `objects` and `workers` that occur in the answers, renumbered from 0.

    The device "cpu" uses the compiled backend. Any other device, including "cpu:0", uses the
    reference implementation in torch.
    """

    def __init__(
        self, settings: Settings, answers: Answers, vectors: Vectors | None, seed: int, device: str
    ) -> None:
        self.settings, random = settings, np.random.RandomState(seed)
        self._weight = settings.worth * likelihood_weight(answers)  # Of the log-likelihood.
        self.objects, self.workers, answers = _shown_only(answers, settings.ability != "none")
        self.pairs = pairs_of(answers.triplets, answers.query, len(self.objects))
        self.features = Features(np.zeros((len(self.objects), 0), np.float32))
        if settings.features:
            if vectors is None:
                raise ValueError("the variant reads features, and there are none")
            self.features = Features.of(vectors[self.objects])
        self.posterior = Posterior(self._start(answers, self.features.components, random))
        batches, self._random = _batches(answers, self.pairs, random), np.random.default_rng(seed)
        noise = self._random.standard_normal(len(self.posterior.group) + NOISE_STARTS, np.float32)
        closeness, self._batches = self.features.closeness(self.pairs.ends), len(batches)
        inputs = Inputs(batches, self._weight, self.features.components, closeness, noise)
        self._backend: Steps
        if device == "cpu":
            self._backend = CompiledSteps(inputs, has_weights=settings.ability == "weights")
        else:
            from trainables.bayes.steps.autograd import TorchSteps

            self._backend = TorchSteps(inputs, device)

    @np.errstate(all="ignore")
    def run(self) -> None:
        count, can_bend = self.settings.steps, not (self.settings.sparse or self.settings.features)
        bends = {int(share * count) for share in _STRAIGHTENED_AT if can_bend}
        trims = range(TRIMMED_EVERY, count, TRIMMED_EVERY)
        for start, stop in itertools.pairwise(sorted({0, *bends, *trims, count})):
            self.take(range(start, stop))
            if not np.isfinite(self.posterior.state[0]).all():
                raise FloatingPointError("the fit diverged")
            if stop in bends:
                self._straighten()
            if stop in trims:
                self._trim()

    def take(self, numbers: range) -> None:
        """Take the steps with these numbers."""
        steps = (step_at(number, self.settings, self._batches, self._random) for number in numbers)
        self._backend.take(self.posterior, steps)

    def _trim(self) -> None:
        """Remove the axes that are switched off, unless all of them are."""
        is_left = axes_of(self.posterior.normals(), self.features.components).is_left
        if is_left.any() and not is_left.all():
            self.posterior.keep_axes(is_left)

    def _straighten(self) -> None:
        """Apply the best bend if it raises the ELBO.

        The likelihood is checked too, because a bend rotates the axes that workers' weights refer
        to.
        """
        normals = self.posterior.normals()
        *bent, gain = straightened(*(normals[name] for name in terms.OF_OBJECTS))
        changed = dict(zip(terms.OF_OBJECTS, bent, strict=True))
        before, after = (
            self._backend.log_likelihood({name: normal.mean for name, normal in each.items()})
            for each in (normals, normals | changed)
        )
        if gain + self._weight * (after - before) > 0:
            for name, normal in changed.items():
                self.posterior.assign(name, normal)

    def _start(
        self, answers: Answers, features: Singles, random: np.random.RandomState
    ) -> dict[str, Normal]:
        def normal(shape: tuple[int, ...], mean: float | Floats, sd: float) -> Normal:
            return Normal(np.full(shape, mean, np.float32), np.full(shape, sd, np.float32))

        settings, workers = self.settings, len(self.workers)
        points = _initial_points(answers, self.pairs, settings, random)
        start: dict[str, Normal] = {}
        if settings.features:  # Ridge regression, simplified as the columns are orthogonal.
            fitted = features.T @ points / (np.square(features).sum(axis=0)[:, None] + 1)
            points -= features @ fitted
            start |= {
                "map": normal(fitted.shape, fitted, 0.1),
                "closeness": normal((1,), -1, 0.02),
            }
        start["deviation"] = normal(points.shape, points, 0.1)
        if settings.sparse:
            start["offset"] = normal((1, settings.dim), -0.7, 0.02)
        else:
            start["alpha"] = normal((1,), 1, 0.02)
            start["difficulty"] = normal((len(points),), 0, 0.2)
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
    Training(Settings.of({"dim": 1}), one, None, 0, "cpu").take(range(1))


def _shown_only(answers: Answers, with_workers: bool) -> tuple[Indices, Indices, Answers]:
    """Return the objects and workers that occur, and the answers renumbered to index them."""
    objects, workers = np.flatnonzero(answers.per_object()), np.flatnonzero(answers.per_worker())
    names = tuple(answers.objects[each] for each in objects)
    worker = np.searchsorted(workers, answers.worker) * with_workers
    triplets = np.searchsorted(objects, answers.triplets)
    return objects, workers, replace(answers, objects=names, triplets=triplets, worker=worker)


def _initial_points(
    answers: Answers, pairs: Pairs, settings: Settings, random: np.random.RandomState
) -> Floats:
    """Return a spectral embedding of a bootstrap sample, so that each seed starts differently."""
    resample = pairs.of_answer[:, random.randint(len(answers), size=len(answers))]
    points = _SPREAD * SpectralStart(answers, Pairs(pairs.ends, resample)).embedding(settings.dim)
    if settings.sparse:  # Each end of a signed axis becomes an axis of its own.
        points = np.stack([points, -points], axis=2).reshape(len(points), -1)[:, : settings.dim]
    return points + random.normal(0, 0.03, points.shape)


def _batches(answers: Answers, pairs: Pairs, random: np.random.RandomState) -> list[Batch]:
    turns, batches = math.ceil(len(answers) / LARGEST_BATCH), []
    for rows in map(np.sort, np.array_split(random.permutation(len(answers)), turns)):
        rows = rows[shuffled_within(np.arange(len(rows)) // STRETCH)]
        own_pairs = Pairs(pairs.ends, pairs.of_answer[:, rows])
        batches.append(Batch(answers.triplets[rows], answers.worker[rows], own_pairs))
    return batches


if __name__ == "__main__":
    load_kernel()
