"""A run's finished trials, from whichever of its two records can be trusted.

The journal is the record of a search that is under way, and trials.parquet follows it. Once a run
has finished, either will do, and run.json has the checksum that tells whether it is whole.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from search.errors import RESTORE, DamagedError
from search.ranking.records import Outcome, Proposal, Record
from search.store import files
from search.store.formats import JOURNAL, MANIFEST, TRIALS
from trainables.errors import counted
from trainables.registry import FAMILIES

#: By the trial's number.
Records = dict[int, Record]


@dataclass(frozen=True)
class Journal:
    """The trials in a journal. `asked` has every one that was proposed, finished or not."""

    asked: dict[int, Proposal]
    records: Records

    def lacks(self, records: Records) -> list[Proposal]:
        """Return the proposals of those records that have not finished in this journal."""
        finished = {trial: each.proposal for trial, each in self.records.items()}
        return [
            each.proposal for trial, each in records.items() if finished.get(trial) != each.proposal
        ]


def records_checksum(records: Records) -> str:
    """Hash what both records say of each trial, with its time, which differs between runs."""
    rows = []
    for trial, record in sorted(records.items()):
        proposal, outcome = record.proposal, record.outcome
        scores = float(outcome.val_log_loss or 0), float(outcome.seconds)
        rows.append((trial, proposal.variant, proposal.seed, outcome.state, *scores))
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


def read_trials(folder: Path, manifest: Mapping[str, Any]) -> Records:
    """Return the trials behind the folder's results, or raise DamagedError if they are in doubt."""
    table = from_table(folder)  # First, as a search that is under way writes the journal first.
    if manifest["status"] == "finished":
        return _of_finished(folder, manifest, table)
    journal = from_journal(folder)
    if not table or not journal.lacks(table):
        return journal.records
    if Journal({}, table).lacks(journal.records):
        raise journal_behind(folder, journal, table)
    return table


def whole_journal(folder: Path, records: Records) -> bool:
    """Say whether a finished run's journal has just these records, so that it can be extended."""
    journal = _readable_journal(folder)
    return journal is not None and records_checksum(journal) == records_checksum(records)


def journal_behind(folder: Path, journal: Journal, table: Records) -> DamagedError:
    """Return the error for an unfinished run whose journal lacks trials of its table."""
    message = (
        f"{folder / JOURNAL}: lacks {counted(len(journal.lacks(table)), 'trial')} of the "
        f"{len(table):,} in {TRIALS}, so one of the two is damaged or from another run. {RESTORE}"
    )
    if journal.records:
        trials = counted(len(journal.records), "trial")
        message += f" Or move {TRIALS} away, and the search goes on from the journal's {trials}."
    return DamagedError(message)


def from_journal(folder: Path) -> Journal:
    """Read the folder's journal. A missing one counts as empty."""
    if not (folder / JOURNAL).exists():
        return Journal({}, {})
    from search.study.study import read_journal  # Optuna is slow to import.

    return Journal(*read_journal(folder / JOURNAL))


def from_table(folder: Path) -> Records | None:
    """Return the trials in trials.parquet, or None if it is missing or damaged."""
    try:
        rows: list[Any] = files.read_parquet(files.newest(folder / TRIALS)).to_dict("records")
        return {row["trial"]: _record(row) for row in rows}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _record(row: Mapping[str, Any]) -> Record:
    known = {name: value for name, value in row.items() if not pd.isna(value)}
    configuration = {
        setting.name: setting.parse(known[column])
        for setting in FAMILIES[row["family"]].settings
        if (column := f"params_{setting.name}") in known
    }
    proposal = Proposal(row["trial"], row["variant"], row["family"], configuration, row["seed"])
    outcome = {each.name: known[each.name] for each in fields(Outcome) if each.name in known}
    return Record(proposal, Outcome(**outcome))


def _readable_journal(folder: Path) -> Records | None:
    try:
        return from_journal(folder).records or None
    except DamagedError:
        return None


def _of_finished(folder: Path, manifest: Mapping[str, Any], table: Records | None) -> Records:
    wanted = manifest.get("checksums", {}).get("trials")
    count = manifest["spec"]["search"]["trials"]
    if table and records_checksum(table) == wanted:
        return table
    journal = _readable_journal(folder)
    # Formats 1 to 3 say only how many trials there are.
    whole = {
        records_checksum(each): each
        for each in (table, journal)
        if each and (records_checksum(each) == wanted if wanted else len(each) == count)
    }
    if len(whole) == 1:
        return next(iter(whole.values()))
    if whole:
        raise DamagedError(
            f"{folder / TRIALS}: has other trials than {JOURNAL}, so one of the two is from "
            "another run. Move that one away: the other is enough."
        )
    if table and journal and records_checksum(table) == records_checksum(journal):
        raise DamagedError(
            f"{folder / MANIFEST}: describes other trials than {TRIALS} and {JOURNAL} agree on, "
            f"so it is from another run or time. {RESTORE}"
        )
    raise DamagedError(
        f"{folder / TRIALS}: does not have the {counted(count, 'trial')} that {MANIFEST} "
        f"describes, and nor does {JOURNAL}. Restore either from a copy, or search again with "
        "another --out."
    )
