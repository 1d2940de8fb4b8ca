"""The Optuna samplers of a search, and the points that it tries without sampling.

A point gives a value to each hyperparameter that a variant samples.
"""

import copy
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler, BruteForceSampler, GridSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from search.config import tuners
from search.config.domains import Choices, Range
from search.config.space import Key, Variant
from search.study.warm_start import NEARBY, moved
from trainables.settings import Configuration

#: TPE samples at random until this many trials of a variant have finished.
STARTUP_TRIALS = 8
#: The arguments that differ from Optuna's defaults. A variant gets tens of trials, not thousands.
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "tpe": {"n_startup_trials": STARTUP_TRIALS, "multivariate": True, "constant_liar": True},
    "gp": {"n_startup_trials": 4, "warn_independent_sampling": False},
    "cmaes": {"consider_pruned_trials": True, "warn_independent_sampling": False},
    "qmc": {"scramble": True, "warn_independent_sampling": False},
    "nsgaii": {"population_size": STARTUP_TRIALS},
    "nsgaiii": {"population_size": STARTUP_TRIALS},
}


def make_sampler(name: str, seed: int) -> BaseSampler:
    """Return the sampler that `search.sampler` names. A grid's points are enqueued instead."""
    kind = getattr(optuna.samplers, tuners.class_name("sampler", name))
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        return (
            RandomSampler(seed) if name == "grid" else kind(seed=seed, **_ARGUMENTS.get(name, {}))
        )


class UniqueSampler(BaseSampler):
    """Samples a variant with another sampler, and replaces a repeated point by a random new one.

    `tried` holds the `Variant.key` of every point so far. The caller keeps it up to date.
    """

    def __init__(self, sampler: BaseSampler, variant: Variant, tried: set[Key], seed: int) -> None:
        self._sampler, self._variant, self._tried = sampler, variant, tried
        self._random = RandomSampler(seed)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return search_space(self._variant)

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        for sampler in itertools.chain([self._sampler], itertools.repeat(self._random)):
            joint_space = sampler.infer_relative_search_space(study, trial)
            point = sampler.sample_relative(study, trial, joint_space)
            for name, values in search_space.items():
                if name not in point:
                    so_far = _with_point(study, trial.number, point, search_space)
                    point[name] = sampler.sample_independent(study, so_far, name, values)
            if self._variant.key(point) not in self._tried:
                break
        return point

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._sampler.sample_independent(study, trial, param_name, param_distribution)

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self._sampler.before_trial(study, trial)

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        # These two samplers only call `Study.stop` here, which is allowed only in `Study.optimize`.
        if not isinstance(self._sampler, GridSampler | BruteForceSampler):
            self._sampler.after_trial(study, trial, state, values)


def _with_point(
    study: optuna.Study, number: int, point: Configuration, space: Mapping[str, BaseDistribution]
) -> FrozenTrial:
    """Return a running trial as samplers expect it, with its attributes and its values so far."""
    running = study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
    trial = copy.copy(next(trial for trial in running if trial.number == number))
    trial.params, trial.distributions = dict(point), {name: space[name] for name in point}
    return trial


def search_space(variant: Variant) -> dict[str, BaseDistribution]:
    return {name: distribution(domain) for name, domain in variant.sampled.items()}


def distribution(domain: Choices | Range) -> BaseDistribution:
    if isinstance(domain, Choices):
        return CategoricalDistribution(domain.values)
    if isinstance(domain.low, int):
        return IntDistribution(domain.low, int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def grid_points(variant: Variant, seed: int) -> Iterator[Configuration]:
    """Yield a grid's points in a seeded random order, so that a partial grid is a fair sample."""
    names = sorted(variant.sampled)
    grid: Any = list(itertools.product(*(variant.sampled[name].extremes for name in names)))
    np.random.RandomState(seed).shuffle(grid)
    for values in grid:
        yield dict(zip(names, values, strict=True))


def default_point(variant: Variant) -> Configuration:
    """Return the family's default values that lie in the search space."""
    return variant.point_of({setting.name: setting.default for setting in variant.family.settings})


def borrowed_points(
    variant: Variant, own_point: Configuration, leaders: Mapping[Variant, Configuration]
) -> Iterator[Configuration]:
    """Yield the points of those `leaders` that differ from the variant in one switch.

    A good dimension or lambda for STE is a good guess for Crowd-STE, and the other way round.
    Hyperparameters that the other variant lacks keep their values in `own_point`.
    """
    for other, point in leaders.items():
        if variant.is_similar_to(other):
            yield {name: point.get(name, value) for name, value in own_point.items()}


def nearby_points(variant: Variant, point: Configuration, seed: int) -> Iterator[Configuration]:
    """Yield a random nearby point or, without ranges, each point with one choice changed."""
    if not variant.has_ranges:
        for name, domain in variant.sampled.items():
            yield from ({**point, name: value} for value in domain.extremes)
        return
    random = np.random.default_rng(seed)
    yield moved(variant, point, {name: random.normal(0, NEARBY) for name in variant.ranges})
