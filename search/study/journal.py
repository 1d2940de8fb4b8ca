"""Optuna's storage for a run: a file with one JSON object on each line."""

import copy
import heapq
import json
import os
from collections.abc import Container
from pathlib import Path
from typing import Any

from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend
from optuna.trial import FrozenTrial, TrialState

from search.errors import DamagedError

#: Samplers and pruners see at least a study's `LATEST_SEEN` latest trials, and the `BEST_SEEN` best
#: of its older ones.
LATEST_SEEN, BEST_SEEN = 200, 25
#: Trials leave the window of latest trials in blocks, so the best older ones are seldom recomputed.
_BLOCK = 50

_to_json = json.JSONEncoder(separators=(",", ":")).encode


class Journal(BaseJournalBackend):
    """A journal file that is written a batch at a time, for one storage in one process.

    It has no lock, because Optuna's would outlive a killed process and the run folder has its own.
    `was_torn` means that the file ended in a partial line, which the first `write` removes.
    """

    def __init__(self, path: Path) -> None:
        content = path.read_bytes() if path.exists() else b""
        *lines, torn = content.split(b"\n")
        self._path, self.was_torn = path, bool(torn)
        self._cut_at = len(content) - len(torn) if torn else None
        self._unread = [self._parse(line, number) for number, line in enumerate(lines, 1)]
        self._unwritten: list[str] = []

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._unread += logs
        self._unwritten += (_to_json(log) + "\n" for log in logs)

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        """Return the records that the storage has not read yet."""
        logs, self._unread = self._unread, []
        return logs

    def write(self, durably: bool) -> None:
        """Append the new records. They survive a kill, and if `durably` also a power cut."""
        lines, self._unwritten = "".join(self._unwritten), []
        try:
            with self._path.open("ab") as file:
                if self._cut_at is not None:
                    file.truncate(self._cut_at)
                    self._cut_at = None
                file.write(lines.encode())
                if durably:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:  # A failed write does not name its file.
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def _parse(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(line)
        except ValueError:
            raise DamagedError(
                f"{self._path}, line {number}: this record is damaged. Restore the file from a "
                "copy, or search again with another --out."
            ) from None
        return record


class RecentTrialsStorage(JournalStorage):
    """A storage that lists only a study's latest and best trials.

    Optuna's samplers and pruners go through all listed trials for every decision. With a bounded
    list, a decision costs about the same however long the search.
    """

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._best_before: dict[tuple[int, int], list[FrozenTrial]] = {}

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        trials = every_trial(self, study_id)
        cut = max(len(trials) - LATEST_SEEN, 0) // _BLOCK * _BLOCK
        if (study_id, cut) not in self._best_before:
            complete = (trial for trial in trials[:cut] if trial.state == TrialState.COMPLETE)
            best = heapq.nsmallest(BEST_SEEN, complete, key=lambda trial: trial.values[0])
            self._best_before[study_id, cut] = sorted(best, key=lambda trial: trial.number)
        listed = self._best_before[study_id, cut] + trials[cut:]
        if states is not None:
            listed = [trial for trial in listed if trial.state in states]
        return copy.deepcopy(listed) if deepcopy else listed


def every_trial(storage: JournalStorage, study_id: int) -> list[FrozenTrial]:
    """Return all trials of a study, including those that a `RecentTrialsStorage` does not list."""
    return JournalStorage.get_all_trials(storage, study_id, deepcopy=False)
