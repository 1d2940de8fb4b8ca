"""A run's folder: claiming it, and what a search writes there before it has results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from search.config import document
from search.config.plan import Plan, checked_plan
from search.errors import DamagedError, damaged
from search.ranking.leaderboard import Leaderboard, trials_table
from search.store import files, inventory
from search.store.checkpoints import KeptTrials
from search.store.formats import ANSWERS, CATALOGUE, EVALUATION, JOURNAL, MANIFEST, checksum
from search.store.manifest import Manifest, describe, read_manifest
from search.store.reader import StoredRun
from search.store.survey import (
    LOCK,
    Found,
    require_writable,
    same_run,
    survey,
    unfit_folder_refused,
)
from trainables.data.images import thumbnails


def default_folder(plan: Plan, own_data: bool) -> Path:
    """Return runs/<space>, with the file's name and the fingerprints added for `--data`."""
    name = plan.source.stem
    if own_data and plan.data.path:
        stem = Path(plan.data.path[0]).absolute().name.partition(".")[0]
        name += f"-{stem}-{plan.dataset.answers.fingerprint()[:8]}"
        if plan.dataset.images:
            name += f"-{plan.dataset.images.fingerprint[:4]}"
    return Path("runs", name)


def stored_plan(path: Path, assignments: Sequence[str]) -> Plan:
    """Return the plan of the run in a folder, with its data read again from where it was."""
    stored = read_manifest(path)
    given, source = stored["spec"], Path(stored.get("source", path / MANIFEST))
    if not isinstance(given, dict):
        raise damaged(path / MANIFEST)
    faults: list[str] = []
    for assignment in assignments:
        document.apply(given, assignment, faults)
    return checked_plan(source, given, faults, changed=bool(assignments))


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
        self._plan = plan

    @classmethod
    @contextmanager
    def claim(cls, path: Path, plan: Plan) -> Iterator[RunWriter]:
        """Lock a new folder, or one that holds this run. Any other is refused and left as it is."""
        manifest = describe(plan)
        same_run(path, manifest)  # Before the lock makes a file there.
        with locked(path):
            folder = cls(path, plan, survey(path, manifest), manifest)
            if stored := folder.found.manifest:
                manifest |= {key: stored[key] for key in ("test_scorings", "tested_trials")}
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
        files.write_parquet(self.path / CATALOGUE, table)

    def _complete_data(self) -> None:
        """Write the answers and the catalogue, unless the folder has them whole."""
        run = StoredRun(self.path, self.found.manifest or self.manifest, self.found.records)
        try:
            _ = run.answers
        except DamagedError:
            if (self.path / ANSWERS).exists():
                self.found.notices.append(f"{ANSWERS} was damaged, and is written again.")
            table = self._plan.dataset.rows.table.astype(str).assign(
                fold=self._plan.split.labels(), cluster=self._plan.split.cluster
            )
            files.write_parquet(self.path / ANSWERS, table.rename_axis("answer").reset_index())
        if run.catalogue is None:
            self.write_catalogue()
            if CATALOGUE in inventory.recorded(run.manifest, "sources"):
                run.manifest["checksums"]["sources"][CATALOGUE] = checksum(self.path / CATALOGUE)
                files.write_json(self.path / MANIFEST, run.manifest)
