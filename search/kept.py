"""What is kept of each variant's best trial, so that finishing a run need not fit it again."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from search.checkpoints import Checkpoints
from search.files import write_bytes
from trainables.data.answers import Floats
from trainables.data.faults import InputError


@dataclass(frozen=True, eq=False)
class Kept:
    """Validation log-probabilities, fold after fold, and a single hold-out's model."""

    log_probabilities: Floats
    state: bytes | None


class KeptTrials:
    """The best finished trials, and in `checkpoints` those under way."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.checkpoints = Checkpoints(folder)

    def save(self, trial: int, kept: Kept) -> None:
        arrays: dict[str, np.ndarray] = {
            "log_probabilities": np.ascontiguousarray(kept.log_probabilities),
            "state": np.frombuffer(kept.state or b"", dtype=np.uint8),
        }
        write_bytes(self._path(trial), safetensors.numpy.save(arrays))

    def load(self, trial: int) -> Kept:
        try:
            arrays = safetensors.numpy.load(self._path(trial).read_bytes())
        except (FileNotFoundError, safetensors.SafetensorError):
            raise InputError(
                f"{self._path(trial)}: missing or damaged, and the run needs it. "
                "Restore it from a copy, or search again with another --out."
            ) from None
        return Kept(arrays["log_probabilities"], arrays["state"].tobytes() or None)

    def drop_all_but(self, trials: Collection[int]) -> None:
        wanted = {self._path(trial) for trial in trials}
        for path in set(self._folder.glob("trial-*.safetensors")) - wanted:
            path.unlink()

    def _path(self, trial: int) -> Path:
        return self._folder / f"trial-{trial}.safetensors"
