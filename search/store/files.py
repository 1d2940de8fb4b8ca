"""Writing files so that a reader, or a crash, finds the old content or the new and never half."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

PARTIAL = ".partial"
_WAITING = ".waiting"
_COMMITTED = ".tripletune-new"
_STAGING = f"{_COMMITTED}{PARTIAL}"
#: Among a folder's new files, an empty one with this ending stands for an old file that is to go.
_REMOVED = ".removed"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def write_bytes(path: Path, content: bytes, may_wait: bool = False) -> None:
    """Replace the file in one step.

    Windows refuses that while a spreadsheet has the file open. If the content `may_wait`, it is
    then kept in a hidden file, which `catch_up` puts in place later.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        move(partial, path, may_wait)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def move(source: Path, path: Path, may_wait: bool = False) -> None:
    """Replace `path` with a finished file, as `write_bytes` describes."""
    _waiting(path).unlink(missing_ok=True)
    try:
        source.replace(path)
    except PermissionError:
        if not may_wait:
            raise
        source.replace(_waiting(path))


def remove(path: Path) -> None:
    """Delete a file and any content that waits for it, unless the file is held open."""
    with suppress(PermissionError):
        _waiting(path).unlink(missing_ok=True)
        path.unlink(missing_ok=True)


@contextmanager
def replacing(folder: Path, old: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of the `old` ones in `folder`.

    It is hidden inside `folder`, and one rename commits it, so a failure leaves the old files
    whole. Moving the new ones into place takes no further space, and if a kill interrupts that, the
    next command finishes it. `folder` itself is never renamed, as it may be a working folder or
    hold the user's own files.
    """
    finish_replacing(folder)
    staging, is_new = folder / _STAGING, not folder.exists()
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
        yield staging
        for name in old:
            if not (staging / name).exists():
                write_bytes(staging / f"{name}{_REMOVED}", b"")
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
                remove(target.with_suffix(""))
            else:
                target.parent.mkdir(exist_ok=True)
                move(source, target, may_wait=True)
    shutil.rmtree(committed, ignore_errors=True)


def is_unused(folder: Path) -> bool:
    """Say whether a folder is new or empty, apart from an interrupted replacement's files."""
    return not folder.is_file() and all(each.name == _STAGING for each in folder.glob("*"))


def catch_up(folder: Path) -> list[str]:
    """Put waiting content in place, and return a notice for each file that is still held open."""
    notices = []
    for waiting in sorted(folder.rglob(f".*{_WAITING}")):
        path = waiting.with_name(waiting.name[1:].removesuffix(_WAITING))
        try:
            waiting.replace(path)
        except PermissionError:
            notices.append(
                f"{path} is out of date, as another program has it open. Close it, and repeat "
                "the command."
            )
    return notices


def newest(path: Path) -> Path:
    """Return the file that holds what was last written to `path`, which may be waiting."""
    return _waiting(path) if _waiting(path).exists() else path


def write_json(path: Path, content: Any) -> None:
    """Write JSON. A path that is not UTF-8 is written as the escapes that read back as it."""
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_parquet(path: Path, table: pd.DataFrame, may_wait: bool = False) -> None:
    write_bytes(path, table.to_parquet(index=False), may_wait)


def read_parquet(path: Path, **options: Any) -> pd.DataFrame:
    """Read a table from a file that Python opens, as Arrow takes only paths in UTF-8."""
    with path.open("rb") as file:
        return pd.read_parquet(file, **options)


def write_csv(path: Path, table: pd.DataFrame, may_wait: bool = False) -> None:
    """Write a CSV, with an apostrophe before text that a spreadsheet would run as a formula."""
    safe = table.copy(deep=False)
    for name, kind in table.dtypes.items():
        if not pd.api.types.is_numeric_dtype(kind) and any(map(_is_formula, table[name].unique())):
            safe[name] = table[name].astype("category").map(_harmless)
    safe = safe.rename(columns=_harmless)
    write_bytes(path, safe.to_csv(index=False, lineterminator="\n").encode(), may_wait)


def write_table(
    folder: Path, name: str, table: pd.DataFrame, rounded: pd.DataFrame | None = None
) -> None:
    """Write a table exactly as Parquet, and as CSV in its `rounded` form if one is given."""
    write_parquet(folder / f"{name}.parquet", table, may_wait=True)
    write_csv(folder / f"{name}.csv", table if rounded is None else rounded, may_wait=True)


def remove_table(folder: Path, name: str) -> None:
    """Delete a table unless it is open. A CSV with no Parquet file is the user's, and stays."""
    if (folder / f"{name}.parquet").exists():
        remove(folder / f"{name}.csv")
        if not (folder / f"{name}.csv").exists():
            remove(folder / f"{name}.parquet")


def _waiting(path: Path) -> Path:
    return path.with_name(f".{path.name}{_WAITING}")


def _is_formula(cell: Any) -> bool:
    return (
        isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell)
    )


def _harmless(cell: Any) -> Any:
    return f"'{cell}" if _is_formula(cell) else cell
