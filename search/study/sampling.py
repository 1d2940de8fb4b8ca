"""The points that a variant tries next: by Optuna's TPE, at random, or along a grid."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import RandomSampler, TPESampler
from optuna.samplers._tpe import _truncnorm
from optuna.samplers._tpe.parzen_estimator import _ParzenEstimator
from optuna.samplers._tpe.sampler import default_gamma
from optuna.trial import FrozenTrial, TrialState
from scipy import special

from search.config.domains import Choices, Range
from search.config.space import Key, Variant
from trainables.settings import Configuration

STARTUP_TRIALS = 8
#: TPE models the best tenth of a variant's trials, and at most 25, against the others. Of those it
#: sees only the latest, so that a suggestion costs the same however long the search.
BEST_SEEN, LATEST_SEEN = 25, 225
#: Each point is the most promising of so many, which are drawn near the best trials.
_CANDIDATES = 24
_DEFAULTS = TPESampler()._parzen_estimator_parameters

# Optuna does without SciPy, and has these in plain Python, where they take most of TPE's time.
vars(_truncnorm).update(
    _ndtr=special.ndtr, _log_ndtr=special.log_ndtr, _ndtri_exp=special.ndtri_exp
)


class Sampler:
    """A source of one variant's untried points. `tried` has the keys of all that it has had.

    It keeps no random generator, which would start over with the same points in a resumed run.
    """

    def __init__(self, kind: str, variant: Variant, run_seed: int) -> None:
        self._kind, self._key = kind, variant.key
        self.tried: set[Key] = set()
        self.space = {name: distribution(domain) for name, domain in variant.sampled.items()}
        self._grid = _grid(variant, run_seed) if kind == "grid" else iter(())

    def draw(
        self,
        trials: Sequence[FrozenTrial],
        seeds: Sequence[int],
        hints: Sequence[Iterable[Configuration]],
    ) -> Iterator[Configuration]:
        """Yield a point for each seed, given the variant's trials so far.

        The first of a point's hints that makes an untried point overrides what was drawn.
        """
        suggested = self._by_tpe(trials, seeds) if self._kind == "tpe" and self.space else []
        for seed, own, best in itertools.zip_longest(seeds, hints, suggested):
            drawn = itertools.chain([best] if best else self._grid, self._at_random(seed))
            first = next(drawn)
            points = itertools.chain((first | dict(hint) for hint in own), [first], drawn)
            point = next(each for each in points if self._key(each) not in self.tried)
            self.tried.add(self._key(point))
            yield point

    def _at_random(self, seed: int) -> Iterator[dict[str, Any]]:
        sample: Any = RandomSampler(seed).sample_independent  # It looks at no study or trial.
        while True:
            yield {name: sample(None, None, name, each) for name, each in self.space.items()}

    def _by_tpe(self, trials: Sequence[FrozenTrial], seeds: Sequence[int]) -> list[dict[str, Any]]:
        """Draw all points from one model, where `TPESampler` would build it anew for each."""
        seen = _abridged([each for each in trials if each.state != TrialState.FAIL])
        finished = sum(each.state != TrialState.RUNNING for each in seen)
        if finished < STARTUP_TRIALS:
            return []
        best = {each.number for each in heapq.nsmallest(default_gamma(finished), seen, _standing)}
        good = self._density([each for each in seen if each.number in best])
        bad = self._density([each for each in seen if each.number not in best])
        drawn = good.sample(np.random.RandomState(seeds[0]), _CANDIDATES * len(seeds))
        promise = (good.log_pdf(drawn) - bad.log_pdf(drawn)).reshape(-1, _CANDIDATES)
        chosen = promise.argmax(axis=1) + _CANDIDATES * np.arange(len(seeds))
        return [
            {
                name: each.to_external_repr(drawn[name][at].item())
                for name, each in self.space.items()
            }
            for at in chosen
        ]

    def _density(self, trials: Sequence[FrozenTrial]) -> _ParzenEstimator:
        observed = {
            name: np.array([each.to_internal_repr(trial.params[name]) for trial in trials])
            for name, each in self.space.items()
        }
        return _ParzenEstimator(observed, self.space, _DEFAULTS)


def _standing(trial: FrozenTrial) -> tuple[float, float]:
    """Order trials as TPE does: the complete, the pruned by how far they came, and then the rest.

    So trials that are under way count as bad, and the next points keep away from them.
    """
    if trial.state == TrialState.COMPLETE:
        return -math.inf, trial.values[0]
    if trial.state == TrialState.PRUNED:
        step, loss = max(trial.intermediate_values.items(), default=(0, 0.0))
        return -step, loss
    return math.inf, 0


def _abridged(trials: list[FrozenTrial]) -> list[FrozenTrial]:
    if len(trials) <= BEST_SEEN + LATEST_SEEN:
        return trials
    complete = (each for each in trials[:-LATEST_SEEN] if each.state == TrialState.COMPLETE)
    best = heapq.nsmallest(BEST_SEEN, complete, key=lambda each: each.values[0])
    return sorted(best, key=lambda each: each.number) + trials[-LATEST_SEEN:]


def _grid(variant: Variant, seed: int) -> Iterator[dict[str, Any]]:
    """Yield a grid's points in a seeded order, so that a part of it is a fair sample."""
    names = sorted(variant.sampled)
    points: Any = [*itertools.product(*(variant.sampled[name].extremes for name in names))]
    np.random.RandomState(seed).shuffle(points)
    return (dict(zip(names, each, strict=True)) for each in points)


def distribution(domain: Choices | Range) -> BaseDistribution:
    if isinstance(domain, Choices):
        return CategoricalDistribution(domain.values)
    if isinstance(domain.low, int):
        return IntDistribution(domain.low, int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def default_point(variant: Variant) -> Configuration:
    """Return the family's defaults that lie in the space, as a hint for a first trial."""
    defaults = {setting.name: setting.default for setting in variant.family.settings}
    return {
        name: defaults[name] for name, each in variant.sampled.items() if defaults[name] in each
    }


def borrowed_points(
    variant: Variant, leaders: Iterable[tuple[Variant, Configuration]]
) -> list[Configuration]:
    """Return the best points of the variants one switch away, best first, as hints for this one.

    A good dimension or lambda for STE is a good guess for Crowd-STE, and the other way round.
    Settings that the neighbour lacks keep this variant's own best values.
    """
    points: Mapping[Variant, Configuration] = dict(leaders)
    own = dict(points.get(variant, {}))
    hints: list[Configuration] = []
    for other, point in points.items():
        apart = other.switches.items() - variant.switches.items()
        if other.family is variant.family and len(apart) == 1:
            hints.append(own | {name: point[name] for name in variant.sampled if name in point})
    return hints
