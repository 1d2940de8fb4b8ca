"""The multiview network as a family that a search can use."""

import time
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial

from trainables.contract import (
    CHECKPOINT_SECONDS_PER_BYTE,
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
from trainables.devices import failure, gpu_fault, usable_device
from trainables.multiview.description import describe
from trainables.multiview.settings import SETTINGS, Settings
from trainables.settings import Configuration, Setting

#: A checkpoint follows the first epoch that ends this long after the last one, and a large one
#: waits longer, so that storing them takes a few percent of the time.
CHECKPOINT_SECONDS = 2.0

#: ResNet18 has this many weights through layer3, and in layer4.
_SHARED_WEIGHTS, _VIEW_WEIGHTS = 2_782_784, 8_393_728
#: A parameter takes this many bytes on a CPU, as measured with checkpoints and 64-pixel images.
_TABLE_BYTES, _NETWORK_BYTES = 120, 65


class Multiview(Family):
    """A variant for each number of views. Fits run one after another.

    A step is an epoch, except on features, where the whole fit takes about a second.
    """

    name = "multiview"
    settings: Sequence[Setting] = SETTINGS
    scheduling = Scheduling(
        wants_gpu=True, has_long_fits=True, gpu_fault=partial(gpu_fault, convolutions=True)
    )

    def variant(self, switches: Configuration) -> str:
        return f"multiview-{switches['views']}"

    def describe(self, configuration: Configuration) -> Description:
        return describe(Settings.of(configuration))

    def cost(self, configuration: Configuration, size: Size) -> Cost:
        settings = Settings.of(configuration)
        is_network = settings.encoder == "resnet18"
        learnt = points = size.objects * settings.dim * settings.views
        if is_network:
            learnt = _SHARED_WEIGHTS + settings.views * (_VIEW_WEIGHTS + 513 * settings.dim)
        learnt += points if settings.deviation else 0
        learnt += size.workers * (settings.views - (settings.ability == "none"))
        return Cost(learnt, learnt * (_NETWORK_BYTES if is_network else _TABLE_BYTES))

    def resolve(self, configuration: Configuration) -> Configuration:
        """Work out the dependent values, and drop the hyperparameters that have no effect."""
        settings = Settings.of(configuration)
        return {
            each.name: getattr(settings, each.name)
            for each in SETTINGS
            if each.name in configuration and each.applies(vars(settings))
        }

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        failed: set[int] = set()
        clock = _CheckpointClock()
        device, warning = usable_device(device, convolutions=True)
        for fit in pack:
            reports = _reports(fit, folds, device, clock)
            while fit.trial not in stopped and fit.trial not in failed:
                began = time.perf_counter()
                try:
                    report = next(reports, None)
                except Exception as error:  # Whatever it is, it must cost only this trial.
                    reason = failure(error, device, "batch, views or data.image_size")
                    report = Report(fit.trial, fit.fold, 0, error=reason)
                    failed.add(fit.trial)
                if report is None:
                    break
                said = " ".join(filter(None, [report.warning, warning])) or None
                yield [replace(report, seconds=time.perf_counter() - began, warning=said)]

    def load(self, state: bytes) -> Model:
        from trainables.multiview.placing import from_bytes

        return from_bytes(state)


class _CheckpointClock:
    def __init__(self) -> None:
        self.taken(0)

    def due(self) -> bool:
        return time.monotonic() >= self._due

    def taken(self, size: int) -> None:
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, size * CHECKPOINT_SECONDS_PER_BYTE)


def _reports(fit: Fit, folds: Folds, device: str, clock: _CheckpointClock) -> Iterator[Report]:
    from trainables.multiview.collapse import collapse_warning
    from trainables.multiview.training import Training

    settings, held_out = Settings.of(fit.configuration), folds.validation(fit.fold)
    training = Training(settings, folds, fit.fold, fit.seed, device)
    if fit.checkpoint:
        training.restore(fit.checkpoint)
    while training.epoch < settings.epochs - 1:
        training.run_epoch()
        if settings.encoder == "features":
            continue
        report = Report(fit.trial, fit.fold, 0, training.log_probabilities(held_out), done=False)
        if fit.checkpoints_on_demand:
            report = replace(report, take_checkpoint=training.checkpoint)
        elif clock.due():
            report = replace(report, checkpoint=(checkpoint := training.checkpoint()))
            clock.taken(len(checkpoint))
        yield report
    training.run_epoch()
    model = training.model()
    if not (model.embedding.isfinite().all() and model.preferences.isfinite().all()):
        raise FloatingPointError("the fit diverged. Lower its learning rates")
    yield Report(
        fit.trial,
        fit.fold,
        0,
        model.log_probabilities(held_out.triplets, held_out.worker),
        state=model.to_bytes() if fit.keep_model else None,
        warning=collapse_warning(model, folds.training(fit.fold)),
        dimensions=model.dimensions,
    )
