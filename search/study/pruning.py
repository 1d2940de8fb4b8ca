"""When a trial stops early, worked out beforehand so that its worker need not ask after each step.

The rules are those of Optuna's `HyperbandPruner` and `MedianPruner`. Those classes judge one loss
at a time, with the whole study at hand. Here the same rules give the highest loss that passes.
"""

import math
import zlib
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate

#: A trial's score so far after each of its steps, in the form in which lower is better.
Losses = Mapping[int, float]
#: No trial is pruned before this share of its steps, as a network's first epochs say little.
_EARLIEST = Fraction(1, 9)
#: Hyperband lets one trial in this many go on, and to this many times as many steps.
_REDUCTION = 3
_MEDIAN_OF_AT_LEAST = 3


@dataclass(frozen=True)
class Limits:
    """By step, the highest loss with which a trial goes on: its `latest`, and its `best` so far."""

    latest: Losses = field(default_factory=dict)
    best: Losses = field(default_factory=dict)

    def prune(self, step: int, losses: Losses) -> bool:
        if losses[step] > self.latest.get(step, math.inf):
            return True
        return step in self.best and min(losses.values()) > self.best[step]

    def at_most(self, latest: Losses) -> "Limits":
        """Return limits that also hold a trial to these."""
        lower = {step: min(each, self.latest.get(step, each)) for step, each in latest.items()}
        return Limits({**self.latest, **lower}, self.best)


class Pruner:
    """The limits of one variant's trials, by their numbers in it. This base class sets none."""

    def __init__(self, name: str, steps: int) -> None:
        self._name, self._steps, self._earliest = name, steps, max(int(steps * _EARLIEST), 1)

    def reached(self, number: int, losses: Losses) -> None:
        """Note the losses of further steps of a trial."""

    def completed(self, losses: Losses) -> None:
        """Note all losses of a trial that went through to its end."""

    def limits(self, number: int, own: Losses) -> Limits:
        """Return the limits of a trial whose `own` losses have been noted already."""
        return Limits()


class _Median(Pruner):
    def __init__(self, name: str, steps: int) -> None:
        super().__init__(name, steps)
        self._complete, self._sorted = 0, defaultdict[int, list[float]](list)

    def completed(self, losses: Losses) -> None:
        self._complete += 1
        for step, loss in losses.items():
            if step >= self._earliest:
                insort(self._sorted[step], loss)

    def limits(self, number: int, own: Losses) -> Limits:
        if self._complete < _MEDIAN_OF_AT_LEAST:
            return Limits()
        return Limits(best={step: _median(losses) for step, losses in self._sorted.items()})


class _Hyperband(Pruner):
    """Each trial falls into a bracket, and competes at its rungs with that bracket's trials."""

    def __init__(self, name: str, steps: int) -> None:
        super().__init__(name, steps)
        count = math.floor(math.log(steps / self._earliest, _REDUCTION)) + 1
        rungs = [self._earliest * _REDUCTION**each for each in range(count + 1)]
        self._brackets: list[dict[int, list[float]]] = [
            {step: [] for step in rungs[first:] if step < steps} for first in range(count)
        ]
        shares = (math.ceil(count * _REDUCTION**each / (each + 1)) for each in range(count)[::-1])
        self._bounds = [*accumulate(shares)]

    def reached(self, number: int, losses: Losses) -> None:
        for step, rivals in self._bracket(number).items():
            if step in losses:
                insort(rivals, losses[step])

    def limits(self, number: int, own: Losses) -> Limits:
        found = {}
        for step, rivals in self._bracket(number).items():
            if rivals and step not in own:  # A trial that runs again has passed those before.
                found[step] = rivals[max((len(rivals) + 1) // _REDUCTION - 1, 0)]
        return Limits(found)

    def _bracket(self, number: int) -> dict[int, list[float]]:
        lot = zlib.crc32(f"{self._name}_{number}".encode()) % self._bounds[-1]
        return self._brackets[bisect_right(self._bounds, lot)]


def pruner(kind: str, name: str, steps: int) -> Pruner:
    """Return the pruner of the variant `name`, whose trials take at most so many steps."""
    return {"median": _Median, "hyperband": _Hyperband, "none": Pruner}[kind](name, steps)


def _median(ordered: list[float]) -> float:
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
