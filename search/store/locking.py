"""Locking a folder, so that it has one writer at a time.

The system releases an `flock` however its process ends. Some network file systems have no `flock`.
There the writer holds a lease: a file that it renews, and that expires if the writer is killed.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, LeaseCompromise, SoftFileLease, Timeout

from trainables.errors import InputError

#: The lock's file. The names of the lease's files begin with it.
LOCK = ".lock"
_LEASE_SECONDS = 30
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path, wait: float = 0) -> Iterator[None]:
    """Lock a folder for writing. If the lock is a lease, wait long enough for it to expire."""
    with unfit_folder_refused(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = _acquire(path, wait, wait + 1.2 * _LEASE_SECONDS)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    """Lock a folder unless another process may hold the lock, and yield True on success."""
    with ExitStack() as stack:
        is_locked = False
        with suppress(Timeout):
            stack.callback(_acquire(path, 0, 0).release)
            is_locked = True
        yield is_locked


def _acquire(path: Path, wait: float, wait_for_lease: float) -> BaseFileLock:
    lock: BaseFileLock = FileLock(path / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(wait)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lock = SoftFileLease(
            path / f"{LOCK}-lease", lease_duration=_LEASE_SECONDS, on_compromise=_exit_at_once
        )
        lock.acquire(wait_for_lease)
    return lock


def _exit_at_once(loss: LeaseCompromise) -> None:
    """End the process without saving, as the folder may have another writer by now."""
    print(
        f"{Path(loss.lock_file).parent}: this process has lost its lock, perhaps because it was "
        "suspended and another search took over. Finished trials are saved, and the same command "
        "resumes.",
        file=sys.__stderr__,
        flush=True,
    )
    os._exit(1)


def require_writable(path: Path) -> None:
    """Refuse a folder that could not be created or written to, without writing anything."""
    with unfit_folder_refused(path):
        nearest = next(part for part in (path, *path.absolute().parents) if os.path.lexists(part))
        if not nearest.is_dir():
            raise OSError(None, f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise OSError(None, f"{nearest} cannot be written to")


@contextmanager
def unfit_folder_refused(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(
            f"{path}: in use by another search. Wait for it, stop it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot hold a run ({error.strerror}). Choose another --out."
        ) from None
