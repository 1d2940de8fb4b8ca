"""The one writer of a run's folder: what it finds there, its lock, and what it writes mid-run."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from search.config.plan import Plan
from search.config.summary import notices
from search.errors import DamagedError, damaged
from search.ranking.leaderboard import Leaderboard, trials_table
from search.store import files, history, inventory
from search.store.checkpoints import KeptTrials
from search.store.formats import (
    ANSWERS,
    ATTRIBUTE,
    CATALOGUE,
    EVALUATION,
    JOURNAL,
    MANIFEST,
    PARTICIPANTS,
    checksum,
)
from search.store.inputs import write_inputs
from search.store.manifest import Manifest, describe, differences, read_manifest
from search.store.participants import remove_traces
from search.store.reader import StoredRun
from trainables.data.images import thumbnails
from trainables.data.readers.rows import with_direction
from trainables.errors import InputError, counted, listing

LOCK = ".lock"
#: The keys of run.json's `data` for what is only shown, and so may change without a new search.
_SHOWN = {"images": "images", "attributes": "objects' columns", "participants": "workers' columns"}


def default_folder(plan: Plan, own_data: bool) -> Path:
    """Return runs/<space>, with any file's name and the fingerprints added for one's own data.

    A folder that holds this run under other images, or none, is taken in place of a new one.
    """
    name = plan.source.stem
    if not own_data:
        return Path("runs", name)
    if plan.data.path:
        name += f"-{Path(plan.data.path[0]).absolute().name.partition('.')[0]}"
    name += f"-{plan.dataset.answers.fingerprint()[:8]}"
    inputs = (each for each in (plan.dataset.images, plan.dataset.features) if each)
    folder = Path("runs", name + "".join(f"-{each.fingerprint[:4]}" for each in inputs))
    for other in () if folder.exists() else sorted(folder.parent.glob(f"{glob.escape(name)}*")):
        with suppress(InputError):
            if re.fullmatch(r"(-\w{4}){0,2}", other.name[len(name) :]) and same_run(
                other, describe(plan)
            ):
                return other
    return folder


def check_folder(path: Path, plan: Plan) -> list[str]:
    """Refuse what `RunWriter.claim` would, without changing anything, and return notices."""
    require_writable(path)
    with locked(path) if (path / LOCK).exists() else ExitStack():
        return survey(path, describe(plan)).notices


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


class RunWriter:
    """A folder that `claim` has locked. It held `found`, and `manifest` is its next run.json."""

    def __init__(self, path: Path, plan: Plan, found: Found, manifest: Manifest) -> None:
        self.path, self.found, self.manifest = path, found, manifest
        self.journal = path / JOURNAL
        self.ray_log = path / "state" / "ray.log"
        self.kept = KeptTrials(path / "state")
        #: Whether what is shown of the objects or the workers has changed since the run's report.
        self.is_recatalogued = False
        self._plan = plan

    @classmethod
    @contextmanager
    def claim(cls, path: Path, plan: Plan) -> Iterator[RunWriter]:
        """Lock a new folder, or one that holds this run. Any other is refused and left as it is."""
        manifest = describe(plan) | {"data_notices": notices(plan)}
        same_run(path, manifest)  # Before the lock makes a file there.
        with locked(path):
            folder = cls(path, plan, survey(path, manifest), manifest)
            if stored := folder.found.manifest:
                manifest |= {key: stored[key] for key in ("test_scorings", "tested_trials")}
                had_participants = "participants" in stored["data"]
                remove_traces(path, stored)
                folder.is_recatalogued = had_participants and "participants" not in stored["data"]
            else:
                folder.write_manifest()
            files.catch_up(path)
            folder._complete_data()
            yield folder

    def finished(self) -> StoredRun | None:
        """Return the run, if it has finished with the trials and options that the plan asks for."""
        stored, search = self.found.manifest, self._plan.search
        if not (stored and self.found.records):
            return None
        run = StoredRun(self.path, stored, self.found.records)
        same = (
            run.search.refit == search.refit
            and (run.search.diagnostics or not search.diagnostics)
            and run.data.get("labels") == self.manifest["data"].get("labels")
        )
        return run if same else None

    def lost(self, run: StoredRun) -> set[str]:
        """Name the files of a finished run that need a fit to make them again."""
        found = run.lost()
        if self._plan.has_classes and EVALUATION not in found and run.evaluation is None:
            found.add(EVALUATION)
        return found

    def write_manifest(self) -> None:
        files.write_json(self.path / MANIFEST, self.manifest)

    def write_tables(self, board: Leaderboard) -> None:
        """Write the trials and the leaderboard so far, which have no test scores."""
        files.write_table(self.path, "trials", trials_table(board.records))
        files.write_table(self.path, "leaderboard", board.table())

    def write_catalogue(self) -> None:
        dataset = self._plan.dataset
        ids = {name: each for each, name in dataset.names.items()}
        table = pd.DataFrame({"id": [ids.get(name, name) for name in dataset.answers.objects]})
        if dataset.labels:
            table["label"] = dataset.labels
        if dataset.images:
            table["thumbnail"] = thumbnails(dataset.images)
        files.write_parquet(
            self.path / CATALOGUE, table.join(dataset.attributes.add_prefix(ATTRIBUTE))
        )
        if dataset.participants.size:
            files.write_parquet(self.path / PARTICIPANTS, dataset.participants)
        elif "participants" in (self.found.manifest or self.manifest)["data"]:
            (self.path / PARTICIPANTS).unlink(missing_ok=True)

    def _complete_data(self) -> None:
        """Write the answers and the catalogue, unless the folder has them whole, and input/."""
        self.manifest["input"] = write_inputs(self.path, self._plan)
        run = StoredRun(self.path, self.found.manifest or self.manifest, self.found.records)
        try:
            _ = run.answers
        except DamagedError:
            if (self.path / ANSWERS).exists():
                self.found.notices.append(f"{ANSWERS} was damaged, and is written again.")
            table = (
                with_direction(self._plan.dataset.rows)
                .astype(str)
                .assign(fold=self._plan.split.labels(), cluster=self._plan.split.cluster)
            )
            files.write_parquet(self.path / ANSWERS, table.rename_axis("answer").reset_index())
        self._complete_catalogue(run)

    def _complete_catalogue(self, run: StoredRun) -> None:
        wanted, is_whole = self.manifest["data"], False
        changed = [key for key in _SHOWN if run.data.get(key) != wanted.get(key)]
        with suppress(DamagedError):
            is_whole = run.catalogue is not None and run.participants is not None
        if is_whole and not changed:
            return
        self.write_catalogue()
        if changed:
            self.is_recatalogued = True
            self.found.notices.append(
                f"The {listing(map(_SHOWN.get, changed))} have changed. No model reads them, so "
                "the run keeps its trials."
            )
            kept = {key: value for key, value in run.data.items() if key not in _SHOWN}
            run.manifest["data"] = kept | {key: wanted[key] for key in _SHOWN if key in wanted}
            run.manifest["spec"]["data"] = self.manifest["spec"]["data"]
            run.manifest["data_notices"] = notices(self._plan)
        if sources := dict(inventory.recorded(run.manifest, "sources")):
            names = [CATALOGUE, *[PARTICIPANTS] * ("participants" in wanted)]
            others = {
                name: sources[name] for name in sources if name not in (CATALOGUE, PARTICIPANTS)
            }
            run.manifest["checksums"]["sources"] = {
                name: checksum(self.path / name) for name in names
            } | others
        if changed or sources:
            files.write_json(self.path / MANIFEST, run.manifest)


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
            "It is left as it is. For this search, choose another --out. To go on with that run: "
            f"tripletune run {shlex.quote(str(path))}"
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
