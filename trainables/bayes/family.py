"""The Bayesian model as a family that a search can use."""

import time
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from trainables.bayes.description import describe
from trainables.bayes.settings import SETTINGS, Settings
from trainables.contract import (
    Cost,
    Description,
    Family,
    Fit,
    Folds,
    Model,
    Report,
    Scheduling,
    Size,
)
from trainables.devices import failure, usable_device
from trainables.settings import Configuration, Setting

#: The posterior, its draws and gradients, and the optimiser's two means.
_BYTES_PER_NUMBER = 120
#: For each coordinate of an object, a fitted model also holds its draws.
_BYTES_PER_COORDINATE = 2000


class Bayes(Family):
    """The twelve variants. A fit is a single step, so a trial can stop only between folds."""

    name = "bayes"
    settings: Sequence[Setting] = SETTINGS
    scheduling = Scheduling(is_thread_safe=True)

    def variant(self, switches: Configuration) -> str:
        return Settings.of(switches).variant

    def describe(self, configuration: Configuration) -> Description:
        return describe(Settings.of(configuration))

    def cost(self, configuration: Configuration, size: Size) -> Cost:
        """Count only the dimensions that a finished fit has used, as `dim` is their maximum."""
        settings = Settings.of(configuration)
        dim = settings.dim if size.dimensions is None else size.dimensions
        per_worker = {"none": 0, "scalar": 1, "weights": dim + 2}[settings.ability]
        parameters = size.objects * dim * (1 + settings.features) + size.workers * per_worker
        draws = _BYTES_PER_COORDINATE * size.objects * dim
        return Cost(parameters, draws + _BYTES_PER_NUMBER * parameters)

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        (device, warning), failed = usable_device(device), set()
        for fit in pack:
            if fit.trial not in stopped and fit.trial not in failed:
                report = _fitted(fit, folds, device)
                failed |= {fit.trial} if report.error else set()
                yield [replace(report, warning=warning or report.warning)]

    def load(self, state: bytes) -> Model:
        from trainables.bayes.model import BayesModel

        return BayesModel.from_bytes(state)


def _fitted(fit: Fit, folds: Folds, device: str) -> Report:
    from trainables.bayes.assembly import assemble  # numba is slow to import.
    from trainables.bayes.training import Training, load_kernel

    if device == "cpu":
        load_kernel()
    began = time.perf_counter()
    try:
        settings, held_out = Settings.of(fit.configuration), folds.validation(fit.fold)
        training = Training(settings, folds.training(fit.fold), folds.features, fit.seed, device)
        training.run()
        model = assemble(training, folds.answers, folds.features)
        scored = model.log_probabilities(held_out.triplets, held_out.worker)
        state = model.to_bytes() if fit.keep_model else None
    except Exception as error:  # Whatever it is, it must cost only this trial.
        reason = failure(error, device, "dim")
        return Report(fit.trial, fit.fold, time.perf_counter() - began, error=reason)
    full = f"It uses all {settings.dim} dimensions that dim allows. Try a higher dim."
    return Report(
        fit.trial,
        fit.fold,
        time.perf_counter() - began,
        scored,
        state=state,
        warning=full if model.dimensions == settings.dim > 3 else None,
        dimensions=model.dimensions,
    )
