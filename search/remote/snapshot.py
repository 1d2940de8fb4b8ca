"""A consistent snapshot of a run folder, packed on the head. This module imports quickly."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from io import BufferedReader
from pathlib import Path

from search.store.formats import JOURNAL, digest

#: In the archive: the names of all files in the folder, whether they are in the archive or not.
INDEX = ".index"


def listed(folder: Path) -> dict[str, int]:
    """Return each file's inode, which changes when it is replaced. Hidden files are left out."""
    found = {}
    for path in folder.rglob("[!.]*"):
        name = path.relative_to(folder).as_posix()
        with suppress(FileNotFoundError):
            if path.is_file() and "/." not in f"/{name}":
                found[name] = path.stat().st_ino
    return found


def write_snapshot(
    folder: Path, archive: Path, known: Mapping[str, str], checkpoints: bool
) -> None:
    """Pack the files whose digests are not the `known` ones, while a search goes on writing."""
    with ExitStack() as stack, zipfile.ZipFile(archive, "w") as packed:
        names, files, journal = _hold(folder, checkpoints, stack)
        packed.writestr(INDEX, json.dumps(names))
        packed.writestr(JOURNAL, journal, zipfile.ZIP_DEFLATED)
        for name, file in files.items():
            if digest(file) != known.get(name):
                file.seek(0)
                entry = zipfile.ZipInfo(name)
                if not name.endswith(".safetensors"):
                    entry.compress_type = zipfile.ZIP_DEFLATED
                with packed.open(entry, "w", force_zip64=True) as target:
                    shutil.copyfileobj(file, target)


def _hold(
    folder: Path, checkpoints: bool, stack: ExitStack
) -> tuple[list[str], dict[str, BufferedReader], bytes]:
    """Open every file and read the journal, retrying until no file has changed in the meantime.

    The result is a state that a crash could have left, so the run can resume from it.
    """

    def wanted(names: Mapping[str, int]) -> dict[str, int]:
        left_out = () if checkpoints else "state/checkpoint-"
        return {name: inode for name, inode in names.items() if not name.startswith(left_out)}

    while True:
        before = listed(folder)
        with ExitStack() as attempt, suppress(FileNotFoundError):
            files: dict[str, BufferedReader] = {
                name: attempt.enter_context(open(folder / name, "rb")) for name in wanted(before)
            }
            journal = files.pop(JOURNAL).read() if JOURNAL in files else b""
            if wanted(listed(folder)) == wanted(before):
                stack.push(attempt.pop_all())
                return sorted(before), files, journal[: journal.rfind(b"\n") + 1]
