"""From a search's fits to their reports: one at a time on a CPU, or side by side in torch."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from trainables.contract import Fit, Folds, Report
from trainables.crowdste.descent import DivergedError, Minimum
from trainables.crowdste.fit import Problem
from trainables.crowdste.settings import Settings
from trainables.data.answers import Answers
from trainables.devices import failure

if TYPE_CHECKING:
    from trainables.crowdste.batched.resident import Resident

#: A fold's training answers with their indexes, and its held-out answers.
Prepared = tuple[Problem, Answers]
#: A worker process fits pack after pack on the same folds, and keeps this many prepared.
MOST_PREPARED = 5
_PREPARED: WeakKeyDictionary[Folds, dict[int, Prepared]] = WeakKeyDictionary()
_RESIDENT: WeakKeyDictionary[Folds, dict[str, Resident]] = WeakKeyDictionary()


@cache
def load_kernel() -> None:
    """Load or compile it now, so that no trial's time includes that."""
    one = Answers("anchored", ("a", "b", "c"), ("w",), np.array([[0, 1, 2]]), np.array([0]))
    Problem(one).fit(Settings.of({}), seed=0)


def alone(fit: Fit, folds: Folds) -> Report:
    load_kernel()
    began = time.perf_counter()
    try:
        prepared, settings = _prepared(folds, fit.fold), Settings.of(fit.configuration)
        report = _report(fit, prepared, prepared[0].minimum(settings, fit.seed))
    except Exception as error:  # Whatever it is, it must cost only this trial.
        report = _failed(fit, error, "cpu")
    return replace(report, seconds=time.perf_counter() - began)


def together(fits: Sequence[Fit], later: Sequence[Fit], folds: Folds, device: str) -> list[Report]:
    """Also of the `later` fits, if they need no batch of their own. All share the time evenly.

    Where the device fails it gets half as many, and a single fit goes to the CPU.
    """
    began = time.perf_counter()
    try:
        reports = _batched(fits, later, folds, device)
    except Exception as error:  # Handled below, once its traceback has let go of the tensors.
        warning = f"It ran on a CPU, as its GPU failed: {failure(error, device, 'dim')}"
    else:
        seconds = (time.perf_counter() - began) / len(reports)
        return [replace(report, seconds=seconds, batched=True) for report in reports]
    if len(fits) + len(later) == 1:
        return [replace(alone(fits[0], folds), warning=warning)]
    halves = filter(None, (fits[: len(fits) // 2], fits[len(fits) // 2 :]))
    return [report for half in halves for report in together(half, (), folds, device)]


def _batched(fits: Sequence[Fit], later: Sequence[Fit], folds: Folds, device: str) -> list[Report]:
    from trainables.crowdste.batched import batch
    from trainables.crowdste.batched.objective import Member
    from trainables.crowdste.batched.resident import Resident

    known, every, reports = _RESIDENT.setdefault(folds, {}), [*fits, *later], []
    resident = known[device] = known.get(device) or Resident(folds, device)
    prepared = {fold: _prepared(folds, fold) for fold in sorted({fit.fold for fit in every})}
    members = [
        Member(prepared[fit.fold][0], fit.fold, Settings.of(fit.configuration), fit.seed)
        for fit in every
    ]
    needed, wider = ([*batch.batches(resident, some)] for some in (members[: len(fits)], members))
    for numbers in wider if len(wider) == len(needed) else needed:
        found = batch.minimise(resident, [members[number] for number in numbers])
        reports += [
            _report(every[n], prepared[every[n].fold], one)
            if one
            else _failed(every[n], DivergedError(), device)
            for n, one in zip(numbers, found, strict=True)
        ]
    return reports


def _prepared(folds: Folds, fold: int) -> Prepared:
    """The first folds stay, as every trial begins with them. The later ones take turns."""
    known = _PREPARED.setdefault(folds, {})
    if fold not in known:
        if len(known) == MOST_PREPARED:
            del known[max(known)]
        known[fold] = Problem(folds.training(fold)), folds.validation(fold)
    return known[fold]


def _report(fit: Fit, prepared: Prepared, minimum: Minimum) -> Report:
    problem, held_out = prepared
    model = problem.model(minimum.point, Settings.of(fit.configuration))
    return Report(
        fit.trial,
        fit.fold,
        0,
        model.log_probabilities(held_out.triplets, held_out.worker),
        converged=minimum.converged,
        state=model.to_bytes() if fit.keep_model else None,
    )


def _failed(fit: Fit, error: Exception, device: str) -> Report:
    return Report(fit.trial, fit.fold, 0, error=failure(error, device, "dim"))


if __name__ == "__main__":
    load_kernel()
