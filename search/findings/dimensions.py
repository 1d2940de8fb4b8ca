"""How many dimensions the answers need, by cross-validating one reference model at each number.

The search's own trials cannot answer this. They differ in their kernel, their worker models and
their pair terms, and any of those can stand in for dimensions.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from search.errors import RunError
from search.ranking.comparisons import HeldOutSet, chance
from trainables.contract import Fit, Folds
from trainables.data.answers import Answers, Floats, Indices
from trainables.registry import REFERENCE
from trainables.settings import Configuration

FOLDS = 10
#: A large study is scored on only as many of the folds as hold this many answers.
ENOUGH_SCORED = 30_000
#: A dimension must lower the loss by this share of the model's whole gain over chance.
MARGIN = 0.01
#: This smaller share is enough for a last dimension that gains more than all later ones together.
LAST_MARGIN = 0.001
#: Either margin is at least this much held-out log-likelihood, as smaller gains arise by chance.
_LEAST_LOG_LIKELIHOOD = 3
#: A penalty is dropped once it is so many standard errors behind another, on the folds so far.
_CLEARLY = 2
#: The curve goes on this far past the reported dimension, and never past `MOST_DIMENSIONS`.
_LOOK_AHEAD, MOST_DIMENSIONS = 4, 32

_DIFFERENCE = ("diff_best", "diff_best_low", "diff_best_high")
COLUMNS = (
    {"dim": "int64", "reported": "boolean"}
    | dict.fromkeys(["val_log_loss", *_DIFFERENCE], "float64")
    | {"tie": "boolean", "variant": "string", "trial": "Int64", "description": "string"}
)


@dataclass(frozen=True, eq=False)
class _Validated:
    """A configuration, and its log loss on each held-out answer."""

    configuration: Configuration
    losses: Floats

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


def dimension_curve(answers: Answers, cluster: Indices, seed: int) -> list[dict[str, Any]]:
    """Return the rows of dimensions.csv. Answers of one `cluster` stay in one fold.

    Each of the family's reference models gets a curve of its own, and the result is the curve that
    does best for its number of dimensions. No row is `reported` unless the model beats chance.
    The reported row also has its `configuration`, which `split_halves` fits again.
    """
    if len(np.unique(cluster)) < FOLDS:
        return []
    validation = _CrossValidation(answers, cluster, seed)
    models = list(validation.candidates(1))
    curves = [validation.curve(model) for model in models]
    losses = [np.array([each.loss for each in curve]) for curve in curves]
    margin = validation.margin(MARGIN, min(map(np.min, losses)))
    chosen = int(np.argmin([_penalised(each, margin).min() for each in losses]))
    curve, reported = curves[chosen], validation.needed(losses[chosen])

    rows = validation.scored
    clustering = HeldOutSet(answers.take(rows), cluster[rows], "fold", "log_loss").clustering
    has_signal = clustering.interval(curve[reported - 1].losses).high < validation.chance
    best, found = curve[losses[chosen].argmin()], []
    for dim, each in enumerate(curve, 1):
        difference = vars(clustering.interval(each.losses - best.losses)).values()
        found.append(
            {"dim": dim, "reported": has_signal and dim == reported, "val_log_loss": each.loss}
            | dict(zip(_DIFFERENCE, (None if np.isnan(x) else x for x in difference), strict=True))
            | {"tie": each.loss <= curve[reported - 1].loss}
            | {"variant": validation.family.variant(each.configuration)}
            | {"description": models[chosen]}
            | ({"configuration": dict(each.configuration)} if dim == reported else {})
        )
    return found


def dimensions_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(COLUMNS)).astype(COLUMNS)


def needed_dimensions(losses: Floats, margin: float, last_margin: float) -> int:
    """Return the number of dimensions to report, from the losses in 1, 2, ... dimensions.

    Every dimension must lower the loss by `margin`, which cuts off the long tail of tiny gains in
    real answers. If the curve ends sharply, one weak last dimension needs only `last_margin`.
    """
    count = int(_penalised(losses, margin).argmin()) + 1
    if count == len(losses):
        return count
    gain, later = losses[count - 1] - losses[count], losses[count] - losses[count:].min()
    return count + int(gain > max(last_margin, later))


def _penalised(losses: Floats, margin: float) -> Floats:
    return np.asarray(losses + margin * np.arange(len(losses)))


class _CrossValidation:
    """The reference model's fits to the folds of some answers."""

    def __init__(self, answers: Answers, cluster: Indices, seed: int) -> None:
        numbers = np.unique(cluster, return_inverse=True)[1]
        fold = (np.random.RandomState(seed).permutation(numbers.max() + 1) % FOLDS)[numbers]
        used = int(np.searchsorted(np.bincount(fold).cumsum(), ENOUGH_SCORED)) + 1
        held_out = [fold == number for number in range(min(used, FOLDS))]
        # The family caches its prepared data for as long as each `Folds` object exists.
        self._folds = [Folds(answers, [mask]) for mask in held_out]
        self.scored = np.concatenate([np.flatnonzero(mask) for mask in held_out])
        self.chance, self._seed = chance(answers, "log_loss"), seed
        self._has_workers = bool(answers.workers)
        self._most = min(MOST_DIMENSIONS, int(np.bincount(answers.groups()).max()) - 1)
        self.family = REFERENCE

    def candidates(self, dim: int) -> Mapping[str, Sequence[Configuration]]:
        return self.family.reference_models(dim, self._has_workers)

    def margin(self, share: float, lowest_loss: float) -> float:
        return max(share * (self.chance - lowest_loss), _LEAST_LOG_LIKELIHOOD / len(self.scored))

    def needed(self, losses: Floats) -> int:
        margins = (self.margin(share, losses.min()) for share in (MARGIN, LAST_MARGIN))
        return needed_dimensions(losses, *margins)

    def curve(self, model: str) -> list[_Validated]:
        """Return the fits of one model in 1, 2, ... dimensions, each with its best penalty."""
        curve: list[_Validated] = []
        penalty, last = len(self.candidates(1)[model]) // 2, 1
        while len(curve) < last:
            penalty, best = self._tuned(self.candidates(len(curve) + 1)[model], penalty)
            curve.append(best)
            needed = self.needed(np.array([each.loss for each in curve]))
            last = min(needed + _LOOK_AHEAD, self._most)
        return curve

    def _tuned(self, ordered: Sequence[Configuration], start: int) -> tuple[int, _Validated]:
        """Walk from `start` to a configuration that is no worse than its two neighbours."""
        tried, best = {start}, start
        found = _Validated(ordered[start], np.concatenate([*self._losses(ordered[start])]))
        for step in (1, -1):
            while best + step not in tried and 0 <= best + step < len(ordered):
                tried.add(best + step)
                if better := self._if_better(ordered[best + step], found):
                    best, found = best + step, better
        return best, found

    def _if_better(self, configuration: Configuration, rival: _Validated) -> _Validated | None:
        """Validate a configuration, or return None once it is clear that a rival is no worse."""
        losses = np.empty(0)
        for fold in self._losses(configuration):
            losses = np.concatenate([losses, fold])
            excess = losses - rival.losses[: len(losses)]
            unscored = 1 - len(losses) / len(rival.losses)
            if excess.mean() >= _CLEARLY * excess.std() * np.sqrt(unscored / len(losses)):
                return None
        return _Validated(configuration, losses)

    def _losses(self, configuration: Configuration) -> Iterator[Floats]:
        """Yield the held-out answers' losses, fold after fold."""
        for folds in self._folds:
            ((report,),) = self.family.fit([Fit(0, 0, configuration, self._seed)], folds, (), "cpu")
            if report.log_probabilities is None:
                raise RunError(f"A fit of the reference model failed: {report.error}")
            yield -report.log_probabilities[:, 0]
