"""The laptop's copy of a submitted run. The copy can be resumed at any moment."""

import json
import re
import secrets
import zipfile
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath

from search.errors import DamagedError, RunError
from search.remote.snapshot import INDEX, listed
from search.store import files, history, inventory
from search.store.formats import (
    ANSWERS,
    BEST,
    BEST_DESCRIPTION,
    BEST_TENSORS,
    INPUT,
    JOURNAL,
    MANIFEST,
    PARTICIPANTS,
    checksum,
    digest,
    read_stored,
)
from search.store.locking import locked
from search.store.manifest import Checksums
from trainables.errors import InputError

NAME = re.compile(r"[A-Za-z0-9][\w.-]*-[0-9a-f]{6}", re.ASCII)
_NAME_FILE = "state/job"
#: Files that a run deletes as it proceeds, or when its table of participants is removed.
_PASSING = (
    *("state/trial-[0-9]*.safetensors", "state/checkpoint-*.safetensors"),
    *(PARTICIPANTS, f"{INPUT}/{PARTICIPANTS}"),
)


class AheadError(InputError):
    """The copy has finished trials that the cluster's folder lacks."""


def name_of(folder: Path) -> str | None:
    """Return the name under which the run in a folder was last submitted."""
    path = folder / _NAME_FILE
    name = path.read_text(errors="replace").strip() if path.is_file() else ""
    return name if NAME.fullmatch(name) else None


def give_name(folder: Path) -> str:
    stem = re.sub(r"[^\w.-]+", "-", folder.resolve().name, flags=re.ASCII).strip("-._")
    name = f"{stem[:40] or 'run'}-{secrets.token_hex(3)}"
    files.write_bytes(folder / _NAME_FILE, f"{name}\n".encode())
    return name


def for_resuming(folder: Path) -> list[str]:
    """List the files that the head needs to resume a run."""
    return [name for name in listed(folder) if name == "run.json" or name.startswith("state/")]


def digests(folder: Path) -> dict[str, str]:
    """Return the checksums of the files that are too large to fetch again unchanged."""
    large = (
        name
        for name in listed(folder)
        if name.endswith((".safetensors", ".parquet")) or name.startswith(f"{INPUT}/")
    )
    return {name: checksum(folder / name) or "" for name in large if name.count("/") < 2}


def require_room(folder: Path, name: str) -> None:
    if name_of(folder) != name and (folder.is_file() or listed(folder)):
        raise InputError(f"{folder}: holds something other than {name}. Choose another --out.")


def update(folder: Path, name: str, archive: Path) -> list[str]:
    """Update the copy from a snapshot, unless that would lose a finished trial.

    Return the names of the files that are damaged on the cluster, and so were not copied.
    """
    with zipfile.ZipFile(archive) as packed, locked(folder, wait=10):
        present = json.loads(packed.read(INDEX))
        sent = [each for each in packed.namelist() if each != INDEX]
        if not all(map(_stays_inside, sent)):
            raise RunError(f"The cluster sent files from outside {name}. Nothing is copied.")
        own = (folder / JOURNAL).read_bytes() if (folder / JOURNAL).exists() else b""
        ended, theirs = _outcomes(own), _outcomes(packed.read(JOURNAL))
        if ended - theirs or len(history.from_table(folder) or ()) > len(theirs):
            raise AheadError(
                f"{folder}: has finished trials that the cluster's {name} lacks, and is left as "
                f"it is. Resume it, or fetch {name} with another --out."
            )
        broken = _broken(packed)
        # The answers never change, and a search repairs its own copy of them.
        spared = broken | ({ANSWERS} if (folder / ANSWERS).exists() else set())
        sent = [each for each in sent if each not in spared]
        # The files of an earlier winner. Other files may be the user's own.
        of_a_winner = {*inventory.own_figures(folder), *inventory.optional_tables(folder)}
        if ended != theirs:
            with suppress(DamagedError):
                manifest = read_stored(folder / MANIFEST)
                files.write_json(folder / MANIFEST, manifest | {"status": "running"})
        if of_best := [each for each in sent if each.startswith(f"{BEST}/")]:
            with files.replacing(folder / BEST) as new:
                for each in of_best:
                    files.write_bytes(new / each.removeprefix(f"{BEST}/"), packed.read(each))
        for each in sorted({*sent} - {*of_best}, key=_write_order):
            files.write_bytes(folder / each, packed.read(each), may_wait=each.endswith(".csv"))
        for each in listed(folder).keys() - set(present):
            passing = any(fnmatch(each, pattern) for pattern in _PASSING)
            if passing or (BEST_DESCRIPTION in present and each in of_a_winner):
                with suppress(PermissionError):
                    (folder / each).unlink()
    return sorted(broken)


def _stays_inside(name: str) -> bool:
    """Return True if no part of a path is a root, a drive or a parent folder, on any system."""
    parts = re.split(r"[/\\]", name)
    return all(part.rstrip(". ") and not PureWindowsPath(part).drive for part in parts)


def _write_order(name: str) -> int:
    """Order the files: kept trials, the journal that names them, the tables, then run.json."""
    order = {_NAME_FILE: -1, JOURNAL: 1, MANIFEST: 3}
    return order.get(name, 0 if name.startswith("state/") else 2)


def _broken(packed: zipfile.ZipFile) -> set[str]:
    """Name the files of a snapshot that are not as its run.json describes them."""
    sent, described = set(packed.namelist()), {}
    for name in sent & {MANIFEST, BEST_DESCRIPTION}:
        with suppress(ValueError):
            described[name] = json.loads(packed.read(name))
    broken = sent & {MANIFEST, BEST_DESCRIPTION} - described.keys()
    if described.get(MANIFEST, {}).get("status") == "finished":
        recorded = Checksums.model_validate(described[MANIFEST].get("checksums", {}))
        for name, wanted in (recorded.sources | recorded.tables | recorded.report).items():
            if name in sent:
                with packed.open(name) as file:
                    broken |= {name} if digest(file) != wanted else set()
    model = {BEST_DESCRIPTION, BEST_TENSORS}  # Half of a model would spoil the copy's.
    return broken | (model & sent if broken & model else set())


def _outcomes(journal: bytes) -> set[bytes]:
    """Return the lines that end trials. Others may differ, as optuna-dashboard adds notes."""
    return {line for line in journal.split(b"\n")[:-1] if b'{"outcome":' in line}
