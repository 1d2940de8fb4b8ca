"""Replacing all of a folder's results at once, so that a failure leaves the old ones whole.

The new files are written to a hidden folder inside it, and one rename commits them. Moving them
into place takes no further space, and if a kill interrupts that, the next command finishes it. The
folder itself is never renamed, as it may be a working folder or hold the user's own files.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from search.store import files

_COMMITTED = ".tripletune-new"
_STAGING = f"{_COMMITTED}{files.PARTIAL}"
#: Among the new files, an empty one with this ending stands for an old file that is to go.
_REMOVED = ".removed"


@contextmanager
def replacing(folder: Path, old: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of the `old` ones in `folder`."""
    finish_replacing(folder)
    staging, is_new = folder / _STAGING, not folder.exists()
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
        yield staging
        for name in old:
            if not (staging / name).exists():
                files.write_bytes(staging / f"{name}{_REMOVED}", b"")
        staging.rename(folder / _COMMITTED)
    except BaseException as error:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        if isinstance(error, OSError) and _STAGING in str(error.filename):
            raise OSError(error.errno, error.strerror, str(folder)) from None
        raise
    finish_replacing(folder)


def finish_replacing(folder: Path) -> None:
    """Move any committed files into place. It is safe to repeat, also beside another process."""
    if not (committed := folder / _COMMITTED).is_dir():
        return
    for source in sorted(filter(Path.is_file, committed.rglob("*"))):
        target = folder / source.relative_to(committed)
        if not target.parent.resolve().is_relative_to(folder.resolve()):
            continue  # Opening a stranger's folder must not write through its links.
        with suppress(FileNotFoundError):
            if target.suffix == _REMOVED:
                files.remove(target.with_suffix(""))
            else:
                target.parent.mkdir(exist_ok=True)
                files.move(source, target, may_wait=True)
    shutil.rmtree(committed, ignore_errors=True)


def is_unused(folder: Path) -> bool:
    """Say whether a folder is new or empty, but for what an interrupted replacement left."""
    return not folder.is_file() and all(each.name == _STAGING for each in folder.glob("*"))
