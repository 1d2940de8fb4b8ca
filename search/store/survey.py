"""What a search would find in its folder, or why it would refuse it. Looking changes nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import Timeout

from search.errors import damaged
from search.store import files, history, inventory
from search.store.formats import JOURNAL, MANIFEST
from search.store.manifest import Manifest, differences, read_manifest
from trainables.errors import InputError, counted

LOCK = ".lock"


@dataclass(frozen=True)
class Found:
    """What a search finds in its folder. `manifest` is the run.json there, if any.

    `records` are the trials of a finished run that the search adds no trial to. Such a run needs
    no journal, and `has_journal` says whether it could be extended.
    """

    manifest: Manifest | None = None
    records: history.Records | None = None
    has_journal: bool = True
    notices: list[str] = field(default_factory=list)


def survey(path: Path, wanted: Manifest) -> Found:
    """Look at the folder for the search that `wanted` describes, or refuse it with InputError."""
    if not (stored := same_run(path, wanted)):
        return Found()
    if stored["status"] != "finished":
        return Found(stored, notices=_about_unfinished(path))
    records, budget = history.read_trials(path, stored), wanted["spec"]["search"]["trials"]
    extends = sum(trial < budget for trial in records) < budget
    if history.whole_journal(path, records):
        return Found(stored, None if extends else records)
    trials = counted(len(records), "trial")
    fault = damaged(
        path / JOURNAL,
        f"The results of its {trials} are safe, but the run cannot take more. For that, restore "
        "the journal from a copy, or search again with another --out.",
        MANIFEST,
    )
    if extends:
        raise fault
    return Found(stored, records, has_journal=False, notices=fault.faults)


def same_run(path: Path, wanted: Manifest) -> Manifest | None:
    """Return the folder's run.json, or None if it is new or empty. Refuse any other run."""
    with unfit_folder_refused(path):
        if not (path / MANIFEST).exists() and not inventory.is_run(path):
            names = (each.name for each in (path.iterdir() if path.exists() else ()))
            if any(name != LOCK and not name.endswith(files.PARTIAL) for name in names):
                raise InputError(
                    f"{path}: holds other files and no run. Choose a new or empty --out."
                )
            if owner := inventory.owner_of(path):
                raise InputError(f"{path}: belongs to the run {owner.name}. Choose another --out.")
            return None
        stored = read_manifest(path)
    try:
        found = differences(stored, wanted)
    except (ValueError, KeyError, TypeError):
        raise damaged(path / MANIFEST) from None
    if found and stored["status"] == "finished":
        history.read_trials(path, stored)  # Which says so if only run.json is another run's.
    if found:
        raise InputError(
            f"{path}: holds another run than this, by its {MANIFEST} ({'; '.join(found)}). "
            "It is left as it is. Choose another --out."
        )
    return stored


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


def _about_unfinished(path: Path) -> list[str]:
    """Check the journal. A power cut can take a trial's end from it, but never its proposal."""
    table, journal = history.from_table(path) or {}, history.from_journal(path)
    lacking = journal.lacks(table)
    if any(journal.asked.get(each.trial) != each for each in lacking):
        raise history.journal_behind(path, journal, table)
    if not lacking:
        return []
    return [f"{JOURNAL} has lost the end of {counted(len(lacking), 'trial')}, to be run again."]
