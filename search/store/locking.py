"""A folder has one writer at a time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from trainables.errors import InputError

LOCK = ".lock"


@contextmanager
def locked(path: Path, wait: float = 0) -> Iterator[None]:
    """Be a folder's only writer. The system releases the lock when its process ends in any way."""
    lock = FileLock(path / LOCK, timeout=wait)
    with unfit_folder_refused(path):
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    """Lock a folder unless another process has, and yield whether this one did."""
    lock = FileLock(path / LOCK, timeout=0)
    with ExitStack() as stack:
        with suppress(Timeout):
            stack.enter_context(lock)
        yield lock.is_locked


def require_writable(path: Path) -> None:
    """Refuse a folder that could not be made or written to, without trying."""
    with unfit_folder_refused(path):
        nearest = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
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
