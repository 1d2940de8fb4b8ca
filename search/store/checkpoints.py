"""The other files in state/ than the journal: checkpoints, and the best trials' predictions."""

import json
import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from search.ranking.records import Record
from search.store.files import write_bytes
from trainables.contract import Fit, Report
from trainables.data.answers import Floats
from trainables.stats.metrics import log_loss

_SMALL_FIELDS = ("trial", "fold", "seconds", "done", "converged", "warning", "dimensions")


@dataclass
class Progress:
    """A trial's reports so far, of which it keeps the latest for each fold."""

    latest: dict[int, Report] = field(default_factory=dict)
    steps: int = 0
    seconds: float = 0.0

    def add(self, report: Report) -> None:
        self.latest[report.fold] = report
        self.steps += 1
        self.seconds += report.seconds

    def remaining(self, fits: Iterable[Fit]) -> list[Fit]:
        """Return the fits that are not done, each with the checkpoint that it had reached."""
        reached = ((fit, self.latest.get(fit.fold)) for fit in fits)
        return [
            replace(fit, checkpoint=report.checkpoint) if report else fit
            for fit, report in reached
            if not (report and report.done)
        ]


class Checkpoints:
    """The saved `Progress` of unfinished work by name, as of its last checkpoint."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, name: str, progress: Progress) -> None:
        reports = progress.latest.values()
        small = [{key: getattr(report, key) for key in _SMALL_FIELDS} for report in reports]
        described = {"steps": progress.steps, "seconds": progress.seconds, "reports": small}
        arrays: dict[str, np.ndarray] = {"progress": _array(json.dumps(described).encode())}
        for report in reports:
            arrays[f"scored.{report.fold}"] = np.ascontiguousarray(report.log_probabilities)
            arrays[f"checkpoint.{report.fold}"] = _array(report.checkpoint or b"")
            arrays[f"state.{report.fold}"] = _array(report.state or b"")
        write_bytes(self._path(name), safetensors.numpy.save(arrays))

    def load(self, name: str) -> Progress:
        """Return the saved progress, or an empty Progress if its file is missing or damaged."""
        try:
            arrays = safetensors.numpy.load(self._path(name).read_bytes())
            described = json.loads(arrays["progress"].tobytes())
        except (FileNotFoundError, safetensors.SafetensorError, KeyError, ValueError):
            return Progress()
        latest = {
            fields["fold"]: Report(
                **fields,
                log_probabilities=arrays[f"scored.{fields['fold']}"],
                checkpoint=arrays[f"checkpoint.{fields['fold']}"].tobytes() or None,
                state=arrays.get(f"state.{fields['fold']}", _array(b"")).tobytes() or None,
            )
            for fields in described["reports"]
        }
        return Progress(latest, described["steps"], described["seconds"])

    def drop(self, pattern: str, but: Iterable[str] = ()) -> None:
        """Delete the checkpoints whose names match a glob pattern, except those in `but`."""
        for path in {*self._folder.glob(self._path(pattern).name)} - {*map(self._path, but)}:
            path.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"checkpoint-{name}.safetensors"


def _array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, dtype=np.uint8)


_NAME = re.compile(r"trial-(\d+)\.safetensors")


@dataclass(frozen=True, eq=False)
class KeptTrial:
    """A trial's validation log-probabilities in fold order, and its model if there is one fold."""

    log_probabilities: Floats
    state: bytes | None


class KeptTrials:
    """The best finished trials, kept so that the end of a run need not fit them again.

    `checkpoints` has the trials that are under way, by default in the same folder.
    """

    def __init__(self, folder: Path, checkpoints: Path | None = None) -> None:
        self._folder = folder
        self.checkpoints = Checkpoints(checkpoints or folder)

    def save(self, trial: int, kept: KeptTrial) -> None:
        arrays: dict[str, np.ndarray] = {
            "log_probabilities": np.ascontiguousarray(kept.log_probabilities),
            "state": _array(kept.state or b""),
        }
        write_bytes(self._path(trial), safetensors.numpy.save(arrays))

    def load(self, record: Record) -> KeptTrial | None:
        """Return the kept trial, or None if its file is missing, damaged or another trial's."""
        try:
            arrays = safetensors.numpy.load(self._path(record.proposal.trial).read_bytes())
            kept = KeptTrial(arrays["log_probabilities"], arrays["state"].tobytes() or None)
        except (FileNotFoundError, safetensors.SafetensorError, KeyError):
            return None
        is_own = math.isclose(log_loss(kept.log_probabilities), record.outcome.score("log_loss"))
        return kept if is_own else None

    def drop_all_but(self, trials: Collection[int]) -> None:
        for path in self._folder.glob("trial-*"):
            if (name := _NAME.fullmatch(path.name)) and int(name[1]) not in trials:
                path.unlink()

    def _path(self, trial: int) -> Path:
        return self._folder / f"trial-{trial}.safetensors"
