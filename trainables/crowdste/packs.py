"""Fitting a pack of trials: one fit at a time on a CPU, or in batches on a GPU."""

import threading
import time
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from trainables.contract import Fit, Folds, Report
from trainables.crowdste.descent import DivergedError, Minimum
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings
from trainables.data.answers import Answers
from trainables.devices import failure, is_gpu_fault, usable_device

#: A fold's training answers with their indexes, and its held-out answers.
Prepared = tuple[Problem, Answers]
#: A process fits many packs on the same folds, so it caches up to this many prepared folds.
MOST_PREPARED = 5
_PREPARED: WeakKeyDictionary[Folds, dict[int, Prepared]] = WeakKeyDictionary()
_PREPARING = threading.Lock()


@cache
def load_kernel() -> None:
    """Load or compile the kernel now, so that no trial's time includes that."""
    one = Answers("anchored", ("a", "b", "c"), ("w",), np.array([[0, 1, 2]]), np.array([0]))
    Problem(one).minimum(Settings.of({}), seed=0)


def fit_pack(
    pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
) -> Iterator[list[Report]]:
    """Yield a report of every trial's next fold, round after round, as `Family.fit` describes."""
    device, warning = usable_device(device)
    queues: dict[int, list[Fit]] = {}
    for fit in pack:
        queues.setdefault(fit.trial, []).append(fit)
    ready: dict[tuple[int, int], Report] = {}
    while going := [queue for trial, queue in queues.items() if queue and trial not in stopped]:
        fits = [queue.pop(0) for queue in going]
        missing = [fit for fit in fits if (fit.trial, fit.fold) not in ready]
        if device == "cpu":
            found = [fit_on_cpu(fit, folds) for fit in missing]
        else:
            ahead = (fit for each in going for fit in each[: MOST_PREPARED - 1])
            later = [fit for fit in ahead if (fit.trial, fit.fold) not in ready]
            found = fit_in_batches(missing, later, folds, device) if missing else []
        ready |= {(each.trial, each.fold): each for each in found}
        reports = [ready.pop((fit.trial, fit.fold)) for fit in fits]
        for report in reports:
            if report.error:
                del queues[report.trial]
        yield [replace(each, warning=warning) for each in reports] if warning else reports


def fit_on_cpu(fit: Fit, folds: Folds) -> Report:
    load_kernel()
    began = time.perf_counter()
    try:
        prepared, settings = _prepared(folds, fit.fold), Settings.of(fit.configuration)
        report = _report(fit, prepared, prepared[0].minimum(settings, fit.seed))
    except Exception as error:  # Any error must fail only this trial.
        report = _failed(fit, error, "cpu")
    return replace(report, seconds=time.perf_counter() - began)


def fit_in_batches(
    fits: Sequence[Fit], later: Sequence[Fit], folds: Folds, device: str
) -> list[Report]:
    """Run `fits` in batches, together with the `later` fits if these need no extra batch.

    The elapsed time is divided evenly among the fits. After a failure, each half of the fits is
    retried, and a single fit that still fails runs on a CPU. If the GPU itself is faulty, all fits
    are reported as failed, so that the search can run them elsewhere.
    """
    began = time.perf_counter()
    try:
        reports = _batched(fits, later, folds, device)
    except Exception as error:  # Retried below, once the traceback has released the tensors.
        if is_gpu_fault(reason := failure(error, device, "dim")):
            return [_failed(fit, error, device) for fit in fits]
        warning = f"The fit ran on a CPU, because its GPU failed: {reason}"
    else:
        seconds = (time.perf_counter() - began) / len(reports)
        return [replace(report, seconds=seconds, batched=True) for report in reports]
    if len(fits) + len(later) == 1:
        return [replace(fit_on_cpu(fits[0], folds), warning=warning)]
    halves = filter(None, (fits[: len(fits) // 2], fits[len(fits) // 2 :]))
    return [report for half in halves for report in fit_in_batches(half, (), folds, device)]


def _batched(fits: Sequence[Fit], later: Sequence[Fit], folds: Folds, device: str) -> list[Report]:
    from trainables.crowdste.batched import batch
    from trainables.crowdste.batched.folds import on_device
    from trainables.crowdste.batched.objective import BatchItem

    data, every, reports = on_device(folds, device), [*fits, *later], []
    prepared = {fold: _prepared(folds, fold) for fold in sorted({fit.fold for fit in every})}
    items = [
        BatchItem(prepared[fit.fold][0], fit.fold, Settings.of(fit.configuration), fit.seed)
        for fit in every
    ]
    needed, wider = ([*batch.batches(data, some)] for some in (items[: len(fits)], items))
    for numbers in wider if len(wider) == len(needed) else needed:
        found = batch.minimise(data, [items[number] for number in numbers])
        reports += [
            _report(every[n], prepared[every[n].fold], one)
            if one
            else _failed(every[n], DivergedError(), device)
            for n, one in zip(numbers, found, strict=True)
        ]
    return reports


def _prepared(folds: Folds, fold: int) -> Prepared:
    """Return a cached fold. The first folds stay cached, as every trial begins with them."""
    with _PREPARING:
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
        dimensions=model.dimensions,
    )


def _failed(fit: Fit, error: Exception, device: str) -> Report:
    return Report(fit.trial, fit.fold, 0, error=failure(error, device, "dim"))


if __name__ == "__main__":
    load_kernel()
