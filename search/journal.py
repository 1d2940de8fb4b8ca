"""The file in which Optuna records a run, one JSON object a line, flushed to disk as it goes."""

import json
import os
from pathlib import Path

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from trainables.data.faults import InputError


class _NoLock(JournalFileOpenLock):
    """The run folder's lock admits one writer. Optuna's own would outlive a killed process."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def open_journal(path: Path) -> JournalStorage:
    """Open it for writing, without the half line that a killed process may have left."""
    if path.exists():
        content = path.read_bytes()
        *lines, torn = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                json.loads(line)
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: this record is damaged. Restore the file from a "
                    "copy, or search again with another --out."
                ) from None
        if torn:
            os.truncate(path, len(content) - len(torn))
    return JournalStorage(JournalFileBackend(str(path), _NoLock(str(path))))
