"""The file in which Optuna records a run, one JSON object a line."""

import json
import os
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from search.errors import DamagedError

_as_line = json.JSONEncoder(separators=(",", ":")).encode


class Journal(BaseJournalBackend):
    """A journal that collects its records, and writes them a batch at a time.

    It has no lock, as Optuna's would outlive a kill and the run's folder has its own. `was_torn`
    says that the file ended in half a line, which the first `write` cuts off.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unread, self._whole_bytes, self.was_torn = _whole_lines(path)
        self._unwritten: list[str] = []
        self._must_cut = self.was_torn

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._unread += logs
        self._unwritten += (_as_line(log) + "\n" for log in logs)

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        """Return the records that Optuna's one storage on this journal has not had yet."""
        logs, self._unread = self._unread, []
        return logs

    def write(self, durably: bool) -> None:
        """Append the new records. They outlast a kill, and `durably` also a power cut."""
        lines, self._unwritten = "".join(self._unwritten), []
        try:
            with self._path.open("ab") as file:
                if self._must_cut:
                    file.truncate(self._whole_bytes)
                    self._must_cut = False
                file.write(lines.encode())
                if durably:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:  # A failed write does not name its file.
            raise OSError(error.errno, error.strerror, str(self._path)) from None


def _whole_lines(path: Path) -> tuple[list[dict[str, Any]], int, bool]:
    """Return the journal's records, their size in bytes, and whether half a line follows them."""
    content = path.read_bytes() if path.exists() else b""
    *lines, torn = content.split(b"\n")
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records.append(json.loads(line))
        except ValueError:
            raise DamagedError(
                f"{path}, line {number}: this record is damaged. Restore the file from a "
                "copy, or search again with another --out."
            ) from None
    return records, len(content) - len(torn), bool(torn)
