"""A Ray Tune trainable for any variant of any family. No other module here imports Ray."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray import tune

from trainables.contract import CHECKPOINT_SECONDS_PER_BYTE, Folds
from trainables.validation import Task, Validation

_CHECKPOINT = "validation.safetensors"


class TripletTrainable(tune.Trainable):
    """Cross-validates one configuration. A step is a fold, or an epoch of a fold.

    `tune.with_parameters` gives it the `folds`, and a function that reads a trial's config.
    """

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], folds: Folds, task_of: Callable[[dict[str, Any], Folds], Task]
    ) -> None:
        self._folds, self._task_of = folds, task_of
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._keywords = new_config
        self._validation: Validation | None = None
        self._checkpoint_due = time.monotonic()
        return True

    def step(self) -> dict[str, Any]:
        validation = self._started()
        scores = validation.step()
        is_due = time.monotonic() >= self._checkpoint_due
        return scores | {"done": validation.done, "should_checkpoint": is_due}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        size = Path(checkpoint_dir, _CHECKPOINT).write_bytes(self._started().checkpoint())
        self._checkpoint_due = time.monotonic() + size * CHECKPOINT_SECONDS_PER_BYTE

    def load_checkpoint(self, checkpoint: Any) -> None:
        self._started(Path(checkpoint, _CHECKPOINT).read_bytes())

    def _started(self, checkpoint: bytes | None = None) -> Validation:
        """Return the trial's validation, created lazily so that a bad config fails only a step."""
        if checkpoint or not self._validation:
            task = self._task_of(self._keywords, self._folds)
            self._validation = Validation(task, "cuda" if ray.get_gpu_ids() else "cpu", checkpoint)
        return self._validation
