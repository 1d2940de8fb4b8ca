"""Optuna's samplers, kept from repeating a point and seeded anew for every trial."""

import copy
import heapq
from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

from optuna import Study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, GridSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from search.config.domains import Choices, Range
from search.config.space import Key, Variant
from trainables.settings import Configuration

STARTUP_TRIALS = 8
#: TPE models the best tenth of a variant's trials, and at most 25, against the others. Of those it
#: sees only the latest, so that a suggestion costs the same however long the search.
BEST_SEEN, LATEST_SEEN = 25, 225


class _Abridged:
    """A study as TPE sees it. TPE reads trials through a private method, so a test watches this."""

    def __init__(self, study: Study) -> None:
        self._study = study

    def __getattr__(self, name: str) -> Any:
        return getattr(self._study, name)

    def _get_trials(self, *arguments: Any, **options: Any) -> list[FrozenTrial]:
        trials = self._study._get_trials(*arguments, **options)
        if len(trials) <= BEST_SEEN + LATEST_SEEN:
            return trials
        complete = (each for each in trials[:-LATEST_SEEN] if each.state == TrialState.COMPLETE)
        best = heapq.nsmallest(BEST_SEEN, complete, key=lambda each: each.values[0])
        return sorted(best, key=lambda each: each.number) + trials[-LATEST_SEEN:]


class FreshSampler(BaseSampler):
    """A sampler of one variant's untried points. Call `prepare` before each trial.

    A sampler that kept its generator would start over with the same points when a run is resumed.
    """

    def __init__(self, kind: str, variant: Variant, tried: Collection[Key], run_seed: int) -> None:
        self._kind, self._tried, self._key = kind, tried, variant.key
        self.space = {name: distribution(domain) for name, domain in variant.sampled.items()}
        self._grid = None
        if kind == "grid":
            values = {name: domain.extremes for name, domain in variant.sampled.items()}
            self._grid = GridSampler(values, seed=run_seed)
        self.prepare(run_seed)

    def prepare(self, seed: int, hints: Iterable[Configuration] = ()) -> None:
        """Seed the next trial. The first hint that gives an untried point overrides the sample."""
        self._hints, self._random = hints, RandomSampler(seed)
        self._inner: BaseSampler = self._grid or self._random
        if self._kind == "tpe":
            self._inner = TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS, multivariate=True)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        # A grid goes by the number, and Optuna also counts trials that a kill cut off unsampled.
        trial = copy.copy(trial)
        trial.number = len(self._tried)
        self._inner.before_trial(study, trial)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self.space

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if self._grid:  # Its place in the grid was stored after `trial` was read.
            trial = study.get_trials(deepcopy=False)[trial.number]
        seen = cast(Study, _Abridged(study)) if self._kind == "tpe" else study
        point = self._sample(self._inner, seen, trial)
        for hint in self._hints:
            if self._key(hinted := point | dict(hint)) not in self._tried:
                return hinted
        while self._key(point) in self._tried:
            point = self._sample(self._random, study, trial)
        return point

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def _sample(self, sampler: BaseSampler, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        point = sampler.sample_relative(study, trial, self.space if self._kind == "tpe" else {})
        for name, distribution in self.space.items():
            if name not in point:
                point[name] = sampler.sample_independent(study, trial, name, distribution)
        return point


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
