"""The one writer of a run's folder."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from search.errors import DamagedError, damaged
from search.store import files, history, upgrade
from search.store.checkpoints import KeptTrials
from search.store.formats import (
    ANSWERS,
    ATTRIBUTE,
    CATALOGUE,
    JOURNAL,
    MANIFEST,
    PARTICIPANTS,
    checksum,
)
from search.store.identity import same_run
from search.store.manifest import Manifest
from search.store.reader import RunReader
from trainables.data.attributes import PARTICIPANTS_KEY
from trainables.data.dataset import Dataset
from trainables.data.images import thumbnails
from trainables.data.readers.rows import with_direction
from trainables.errors import counted, listing

#: The inputs that are only shown, and so may change without a new search.
_SHOWN = {"images": "images", "attributes": "objects' columns", "participants": "workers' columns"}


class RunWriter:
    """The folder of the run that `manifest` describes. Any other run there raises InputError.

    Making one changes nothing. Hold the folder's lock before calling a method.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self.journal, self.ray_log = path / JOURNAL, path / "state" / "ray.log"
        self.kept = KeptTrials(path / "state")
        #: The run.json that the folder has.
        self.previous = same_run(path, manifest)
        #: The trials of a finished run to which this search adds none. It needs no journal.
        self.final_records: history.Records | None = None
        self.has_journal = True
        #: Whether what is shown of the objects or workers has changed since the run's report.
        self.is_stale = False
        self.notices: list[str] = []
        if self.previous and self.previous.finished:
            self._check_finished(self.previous)
        elif self.previous:
            self._check_unfinished()

    def _check_finished(self, previous: Manifest) -> None:
        records, search = history.read_trials(self.path, previous), self.manifest.spec.search
        is_spent = records.keys() >= set(range(search.most_trials or 0))
        extends = not (is_spent or (search.is_race and previous.race_ended))
        self.final_records = None if extends else records
        self.has_journal = history.whole_journal(self.path, records)
        if not self.has_journal:
            remedy = (
                f"The results of its {counted(len(records), 'trial')} are safe, but the run cannot "
                "take more. For that, restore the journal from a copy, or search again with "
                "another --out."
            )
            error = damaged(self.journal, remedy, MANIFEST)
            if extends:
                raise error
            self.notices += error.faults

    def _check_unfinished(self) -> None:
        """Check the journal. A power cut can take a trial's end from it, but never its proposal."""
        table = history.from_table(self.path) or {}
        asked, records = history.from_journal(self.path)
        lacking = history.missing_from(records, table)
        if any(asked.get(proposal.trial) != proposal for proposal in lacking):
            raise history.journal_behind(self.path, records, table)
        if lacking:
            trials = counted(len(lacking), "trial")
            self.notices.append(f"{JOURNAL} has lost the end of {trials}, to be run again.")

    def write_manifest(self) -> None:
        write_manifest(self.path, self.manifest)

    def write_data(self, dataset: Dataset, split_table: pd.DataFrame) -> None:
        """Begin a new run, or write again whatever an existing one lacks of its data."""
        if self.previous:
            self.manifest.test_scorings = self.previous.test_scorings
            self.manifest.tested_trials = self.previous.tested_trials
            self.is_stale = remove_private_traces(self.path, self.previous)
        else:
            self.write_manifest()
        files.catch_up(self.path)
        try:
            _ = RunReader(self.path, self.previous or self.manifest).answers
        except DamagedError:
            if (self.path / ANSWERS).exists():
                self.notices.append(f"{ANSWERS} was damaged, and is written again.")
            table = with_direction(dataset.rows).astype(str).join(split_table)
            files.write_parquet(self.path / ANSWERS, table.rename_axis("answer").reset_index())
            self.previous = self.previous and RunReader(self.path).manifest
        self._update_catalogue(dataset, self.previous or self.manifest)

    def write_catalogue(self, dataset: Dataset) -> None:
        """Write what is known of the objects and of the workers."""
        table = pd.DataFrame({"id": dataset.ids})
        if dataset.labels:
            table["label"] = dataset.labels
        if dataset.images:
            table["thumbnail"] = thumbnails(dataset.images)
        table = table.join(dataset.attributes.add_prefix(ATTRIBUTE))
        files.write_parquet(self.path / CATALOGUE, table)
        if dataset.participants.size:
            files.write_parquet(self.path / PARTICIPANTS, dataset.participants)
        elif self.previous and self.previous.data.participants:
            (self.path / PARTICIPANTS).unlink(missing_ok=True)

    def _update_catalogue(self, dataset: Dataset, stored: Manifest) -> None:
        """Write the catalogue if it is damaged or has changed, and record that in run.json."""
        wanted, run = self.manifest, RunReader(self.path, stored)
        changed = [key for key in _SHOWN if getattr(stored.data, key) != getattr(wanted.data, key)]
        with suppress(DamagedError):
            if not changed and run.catalogue is not None and run.participants is not None:
                return
        self.write_catalogue(dataset)
        if changed:
            self.is_stale = True
            self.notices.append(
                f"The {listing(map(_SHOWN.get, changed))} have changed. No model reads them, so "
                "the run keeps its trials."
            )
            stored.data = stored.data.model_copy(update=wanted.data.model_dump(include={*_SHOWN}))
            stored.spec.data = wanted.spec.data
            stored.data_notices, stored.from_inputs = wanted.data_notices, wanted.from_inputs
        sources = stored.checksums.sources
        is_recorded = CATALOGUE in sources
        if is_recorded:
            sources[CATALOGUE] = checksum(self.path / CATALOGUE) or ""
            sources[PARTICIPANTS] = checksum(self.path / PARTICIPANTS) or ""
            if not stored.data.participants:
                del sources[PARTICIPANTS]
        if changed or is_recorded:
            write_manifest(self.path, stored)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    files.write_json(folder / MANIFEST, manifest.to_json())


def remove_private_traces(folder: Path, manifest: Manifest) -> bool:
    """Keep participants' values in their one file. Return True if the user has deleted that.

    Then all mention of the table goes from `manifest`, in memory and on disk.
    """
    upgrade.remove_copies_of_participants(folder)
    if not manifest.data.participants or (folder / PARTICIPANTS).is_file():
        return False
    manifest.data.participants = None
    manifest.spec.data.pop("workers", None)
    manifest.checksums.sources.pop(PARTICIPANTS, None)
    for notices in (manifest.data_notices, manifest.from_inputs.notices):
        notices[:] = [notice for notice in notices if not notice.startswith(PARTICIPANTS_KEY)]
    write_manifest(folder, manifest)
    return True
