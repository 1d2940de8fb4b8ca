"""The cross-validation of one configuration, a fold or an epoch at a time."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.numpy

from trainables.contract import Family, Fit, Folds, Report
from trainables.data.answers import PAIRS
from trainables.settings import Configuration
from trainables.stats import metrics


@dataclass(frozen=True, eq=False)
class Task:
    """A configuration of a family, with the seed of its fits and the folds to fit it on."""

    family: Family
    configuration: Configuration
    seed: int
    folds: Folds


class Validation:
    """Fits a task to one fold after another, from the start or from a checkpoint."""

    def __init__(self, task: Task, device: str, checkpoint: bytes | None = None) -> None:
        self._task, self._device = task, device
        self._identity = {**task.configuration, "random_state": task.seed}
        #: For each finished fold: its number of answers, and their summed loss and accuracy.
        self._totals = np.empty((0, 3))
        self._epoch, self._resumed = 0, b""
        self._latest: Report | None = None
        if checkpoint:
            self._restore(safetensors.numpy.load(checkpoint))
        self._reports = self._run()

    @property
    def done(self) -> bool:
        return len(self._totals) == len(self._task.folds.held_out)

    def step(self) -> dict[str, Any]:
        """Run the next fold or epoch, and return the scores so far. Raise if the fit fails.

        In `val_log_loss` and `val_accuracy`, the folds that have not run yet are scored at chance.
        Otherwise a trial that was stopped after an easy fold could beat every finished trial.
        """
        totals, scores = self._totals, dict[str, Any]()
        if not self.done:  # It may have been restored from its last step.
            report = self._latest = next(self._reports)
            scored = report.log_probabilities
            if scored is None or not np.isfinite(scored).all():
                reason = report.error or "held-out probabilities are not finite"
                raise RuntimeError(f"The fit failed: {reason}.")
            own = [len(scored), -scored[:, 0].sum(), metrics.credit(scored).sum()]
            totals, self._epoch = np.vstack([totals, own]), self._epoch + 1
            scores = {"epoch": self._epoch} | (
                {"warning": report.warning} if report.warning else {}
            )
            if report.done:
                self._totals, self._epoch = totals, 0
        folds, (count, loss, credit) = self._task.folds, totals.sum(axis=0).tolist()
        whole = sum(int(mask.sum()) for mask in folds.held_out)
        options = len(PAIRS[folds.answers.query])
        return {
            "val_log_loss": (loss + (whole - count) * math.log(options)) / whole,
            "val_accuracy": (credit + (whole - count) / options) / whole,
            "log_loss_so_far": loss / count,
            "fold": len(totals),
            **scores,
        }

    def checkpoint(self) -> bytes:
        """Return the state needed to resume after the latest step, as a safetensors file."""
        state = self._resumed
        if self._latest:
            state = self._latest.take_checkpoint() if self._latest.take_checkpoint else b""
        texts = {"identity": json.dumps(self._identity).encode(), "fit": state}
        arrays = {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
        epoch = np.array(self._epoch if state else 0)
        return safetensors.numpy.save(arrays | {"totals": self._totals, "epoch": epoch})

    def _restore(self, stored: dict[str, Any]) -> None:
        """Resume from a checkpoint, or start from scratch if it does not suit this configuration.

        Population-based training passes on checkpoints of other configurations. Their weights can
        be reused if only float hyperparameters differ, such as learning rates. Their scores are
        never reused, so such a checkpoint is accepted only during the first fold.
        """
        theirs = json.loads(stored["identity"].tobytes())
        differences = theirs.items() ^ self._identity.items()
        has_same_shape = all(isinstance(value, float) for _, value in differences)
        if not differences or (has_same_shape and not len(stored["totals"])):
            self._totals, self._epoch = stored["totals"], int(stored["epoch"])
            self._resumed = stored["fit"].tobytes()

    def _run(self) -> Iterator[Report]:
        task = self._task
        pack = [
            Fit(0, fold, task.configuration, task.seed, checkpoints_on_demand=True)
            for fold in range(len(self._totals), len(task.folds.held_out))
        ]
        pack[0] = replace(pack[0], checkpoint=self._resumed or None)
        for reports in task.family.fit(pack, task.folds, (), self._device):
            yield from reports
