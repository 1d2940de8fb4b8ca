"""The file in which Optuna records a run, one JSON object a line."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from search.errors import DamagedError


class _Backend(JournalFileBackend):
    """A journal file without Optuna's lock, which would outlive a kill. The folder has its own."""

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        """Append records. A kill loses none, and a power cut only those since `settle`."""
        lines = "".join(json.dumps(log, separators=(",", ":")) + "\n" for log in logs)
        with _appending(self._file_path) as file:
            file.write(lines.encode())


def settle(path: Path) -> None:
    """Wait for the disk. Doing so after every record would take a third of a busy driver's time."""
    with _appending(path) as file:
        os.fsync(file.fileno())


@contextmanager
def _appending(path: str | Path) -> Iterator[BinaryIO]:
    try:
        with open(path, "ab") as file:
            yield file
    except OSError as error:  # A failed write does not name its file.
        raise OSError(error.errno, error.strerror, str(path)) from None


def open_journal(path: Path) -> tuple[JournalStorage, bool]:
    """Open the journal for writing, and say whether it ended in half a line, which is cut off."""
    whole, torn = _whole_lines(path)
    if torn:
        os.truncate(path, len(whole))
    return JournalStorage(_Backend(str(path))), torn


@contextmanager
def copy_of_journal(path: Path) -> Iterator[JournalStorage]:
    with tempfile.TemporaryDirectory() as scratch:
        (copy := Path(scratch, path.name)).write_bytes(_whole_lines(path)[0])
        yield JournalStorage(_Backend(str(copy)))


def _whole_lines(path: Path) -> tuple[bytes, bool]:
    """Return the journal's whole lines, and whether half a line follows them."""
    content = path.read_bytes() if path.exists() else b""
    *lines, torn = content.split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            json.loads(line)
        except ValueError:
            raise DamagedError(
                f"{path}, line {number}: this record is damaged. Restore the file from a "
                "copy, or search again with another --out."
            ) from None
    return content[: len(content) - len(torn)], bool(torn)
