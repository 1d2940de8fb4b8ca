"""The Optuna pruners of a search. A step is a fold, or an epoch of a fold."""

import math
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.pruners import BasePruner, MedianPruner
from optuna.trial import FrozenTrial, TrialState

from search.config import tuners

#: A trial is far behind another if its loss at the same step is higher by this fraction.
FAR_BEHIND = 0.1


def make_pruner(name: str, steps: int) -> BasePruner:
    """Return the pruner that `search.pruner` names, for trials of at most `steps` steps."""
    warm_up = max(steps // 9, 1)  # A network's first epochs say little.
    halving = {"min_resource": warm_up, "reduction_factor": 3}
    by_rank = {"n_startup_trials": 3, "n_warmup_steps": warm_up}
    arguments: dict[str, dict[str, Any]] = {
        "hyperband": halving | {"max_resource": steps},
        "successive_halving": halving,
        "median": by_rank,
        "percentile": by_rank | {"percentile": 25},
        "patient": {"wrapped_pruner": MedianPruner(**by_rank), "patience": warm_up},
    }
    kind: type[BasePruner] = getattr(optuna.pruners, tuners.class_name("pruner", name))
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        return kind(**arguments.get(name, {}))


class CrossVariantPruner(BasePruner):
    """Extends another pruner to also prune trials that are far behind another variant.

    After a fifth of its `steps`, a trial stops if it is behind the best trial of its own study and
    `FAR_BEHIND` the best trial of all the `rivals`, which include its own study.
    """

    def __init__(self, pruner: BasePruner, rivals: Collection[optuna.Study], steps: int) -> None:
        self._pruner, self._rivals, self._first_step = pruner, rivals, math.ceil(steps / 5)

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        if self._pruner.prune(study, trial):
            return True
        step = trial.last_step
        if step is None or step < self._first_step:
            return False
        own_best, overall_best = _best_loss([study], step), _best_loss(self._rivals, step)
        return trial.intermediate_values[step] > max(own_best, (1 + FAR_BEHIND) * overall_best)


class MarginPruner(BasePruner):
    """Extends another pruner to also prune trials that are behind their study's best trial.

    The two trials are compared on the same folds. `margin` gives how far behind a trial may be
    after a step.
    """

    def __init__(self, pruner: BasePruner, margin: Callable[[int], float]) -> None:
        self._pruner, self._margin = pruner, margin

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        if self._pruner.prune(study, trial):
            return True
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if not (complete and (step := trial.last_step)):
            return False
        best = min(complete, key=lambda other: other.values[0]).intermediate_values
        return trial.intermediate_values[step] > best.get(step, math.inf) + self._margin(step)


def _best_loss(studies: Iterable[optuna.Study], step: int) -> float:
    """Return the best complete trial's loss at a step, or infinity if there is none.

    A single epoch is noisy, so this is the highest loss in the last quarter of the steps so far.
    """
    complete = [
        trial
        for study in studies
        for trial in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    ]
    if not complete:
        return math.inf
    losses = min(complete, key=lambda trial: trial.values[0]).intermediate_values
    if step not in losses:
        return math.inf
    return max(losses.get(recent, 0) for recent in range(step - step // 4, step + 1))
