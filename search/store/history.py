"""A run's finished trials, read from the journal or from trials.parquet, whichever is intact.

During a search, the journal is written first and trials.parquet follows it. Once a run has
finished, either is enough, and a checksum in run.json shows whether it is complete.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from search.errors import RESTORE, DamagedError
from search.ranking.records import Outcome, Proposal, Record
from search.store import files
from search.store.formats import JOURNAL, MANIFEST, TRIALS
from search.store.manifest import Manifest
from trainables.errors import counted
from trainables.registry import FAMILIES

#: The finished trials by number.
Records = dict[int, Record]


def missing_from(records: Records, others: Records) -> list[Proposal]:
    """Return the proposals of those `others` that are not among the `records`."""
    known = {trial: record.proposal for trial, record in records.items()}
    return [other.proposal for trial, other in others.items() if known.get(trial) != other.proposal]


def records_checksum(records: Records) -> str:
    """Hash fields that the journal and the table share, including times, which identify a run."""
    rows = []
    for trial, record in sorted(records.items()):
        proposal, outcome = record.proposal, record.outcome
        scores = float(outcome.val_log_loss or 0), float(outcome.seconds)
        rows.append((trial, proposal.variant, proposal.seed, outcome.state, *scores))
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]


def read_trials(folder: Path, manifest: Manifest) -> Records:
    """Return the trials behind the folder's results, or raise DamagedError if files conflict."""
    table = from_table(folder)  # First, as a search that is under way writes the journal first.
    if manifest.finished:
        return _of_finished(folder, manifest, table)
    _, journal = from_journal(folder)
    if not table or not missing_from(journal, table):
        return journal
    if missing_from(table, journal):
        raise journal_behind(folder, journal, table)
    return table


def whole_journal(folder: Path, records: Records) -> bool:
    """Return True if the journal has exactly these records, so that the run can be extended."""
    return records_checksum(readable_journal(folder)) == records_checksum(records)


def journal_behind(folder: Path, journal: Records, table: Records) -> DamagedError:
    """Return the error for an unfinished run whose journal lacks trials of its table."""
    message = (
        f"{folder / JOURNAL}: lacks {counted(len(missing_from(journal, table)), 'trial')} of the "
        f"{len(table):,} in {TRIALS}, so one of the two is damaged or from another run. {RESTORE}"
    )
    if journal:
        trials = counted(len(journal), "trial")
        message += f" Or move {TRIALS} away, and the search goes on from the journal's {trials}."
    return DamagedError(message)


def from_journal(folder: Path) -> tuple[dict[int, Proposal], Records]:
    """Return the proposed trials and the finished trials. Both are empty without a journal."""
    if not (folder / JOURNAL).exists():
        return {}, {}
    from search.study.study import read_journal  # Optuna is slow to import.

    return read_journal(folder / JOURNAL)


def readable_journal(folder: Path) -> Records:
    """Return the journal's finished trials, or none if it is damaged."""
    try:
        return from_journal(folder)[1]
    except DamagedError:
        return {}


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
    configuration = json.loads(known["arguments"]) if "arguments" in known else configuration
    proposal = Proposal(row["trial"], row["variant"], row["family"], configuration, row["seed"])
    outcome = {key.name: known[key.name] for key in fields(Outcome) if key.name in known}
    return Record(proposal, Outcome(**outcome))


def _of_finished(folder: Path, manifest: Manifest, table: Records | None) -> Records:
    wanted = manifest.checksums.trials
    if table and records_checksum(table) == wanted:
        return table
    if records_checksum(journal := readable_journal(folder)) == wanted:
        return journal
    if table and len(table) == len(journal) and missing_from(journal, table):
        raise DamagedError(
            f"{folder / TRIALS}: has other trials than {JOURNAL}, so one of the two is from "
            "another run. Move that file away: the other is enough."
        )
    if table and journal and records_checksum(table) == records_checksum(journal):
        raise DamagedError(
            f"{folder / MANIFEST}: describes other trials than {TRIALS} and {JOURNAL} agree on, "
            f"so it is from another run or time. {RESTORE}"
        )
    raise DamagedError(
        f"{folder / TRIALS}: does not have the trials that {MANIFEST} "
        f"describes, and nor does {JOURNAL}. Restore either from a copy, or search again with "
        "another --out."
    )
