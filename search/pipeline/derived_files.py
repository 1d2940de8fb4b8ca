"""The files that are derived from a run's sources: its tables, and its report with the figures."""

import shlex
from collections.abc import Collection, Mapping

import pandas as pd

from search.analysis import AnalysedRun
from search.errors import REPEAT
from search.findings.tables import Findings
from search.ranking.leaderboard import rounded
from search.reporting.refit import winning_space
from search.store import files, history, inventory, models
from search.store.formats import BEST, BEST_CONFIG, CATALOGUE, REPORT, checksum
from search.store.inventory import Kind
from search.store.writer import write_manifest
from trainables.errors import listing
from trainables.fitted.model import FittedModel


def write_tables(run: AnalysedRun, of_model: bool = True) -> None:
    """Write the run's tables. All are computed first, so a damaged source overwrites none."""
    tables: dict[str, pd.DataFrame | None] = {"trials": run.trials, "leaderboard": run.leaderboard}
    evaluation, in_best = run.evaluation, None
    if run.finished:
        tables |= {"dimensions": run.dimensions, "learning_curve": run.learning_curve}
        tables["pilot_gain"] = run.pilot_gain
        in_best = model_tables(run, run.model, run.findings) if of_model else None
    for name, table in tables.items():
        if table is None:
            files.remove_table(run.path, name)
        else:
            shown = rounded(table) if name == "leaderboard" else None
            files.write_table(run.path, name, table, shown)
    # Without a stored checksum, evaluation.parquet may be damaged, so an existing CSV is kept.
    csv = run.path / "evaluation.csv"
    if evaluation is not None and not (run.manifest.checksums.are_inferred and csv.exists()):
        files.write_csv(csv, evaluation, may_wait=True)
    if run.finished:
        files.write_bytes(run.path / BEST_CONFIG, winning_space(run).encode(), may_wait=True)
    if in_best:
        spared = ["attributes"] if run.has_lost_catalogue else []
        in_best = {name: table for name, table in in_best.items() if name not in spared}
        models.write_tables(run.path / BEST, in_best, spared)


def model_tables(
    run: AnalysedRun, fitted: FittedModel, findings: Findings | None
) -> Mapping[str, pd.DataFrame]:
    return findings.tables() if findings else fitted.model.tables(run.answers)


def write_report(run: AnalysedRun) -> list[str]:
    """Write report.html and return notices. An old report's labels and images are never lost."""
    from search.reporting import page  # Matplotlib is slow to import.

    if not run.has_lost_catalogue:
        page.write_report(run)
        return []
    lost = f"{run.path / CATALOGUE}, with the objects' labels and images, is missing or damaged"
    if (run.path / REPORT).exists():
        return [f"{lost}, so {REPORT} is left as it was. {REPEAT}"]
    page.write_report(run)
    return [f"{lost}, so {REPORT} does not show them. {REPEAT}"]


def try_report(run: AnalysedRun) -> list[str]:
    """Write the report, or return a notice of the error, which must not end a search."""
    try:
        write_report(run)
    except OSError:
        raise
    except Exception as error:
        (run.path / REPORT).unlink(missing_ok=True)
        return [f"No report was written: {type(error).__name__}: {error}"]
    return []


def record_checksums(run: AnalysedRun, kinds: Collection[Kind]) -> None:
    """Note in run.json that these kinds of files have been written again."""
    recorded = run.manifest.checksums
    current: dict[str, object] = {kind: inventory.checksums(run.path, kind) for kind in kinds}
    run.manifest.checksums = recorded.model_copy(update=current)
    if run.finished and not recorded.are_inferred and run.manifest.checksums != recorded:
        write_manifest(run.path, run.manifest)


def write_missing(run: AnalysedRun, is_stale: bool) -> list[str]:
    """Write a finished run's missing files, or all if they are stale, and return notices.

    A changed file may hold the user's edits, so it is reported, and its kind is not rewritten.
    """
    kinds, faulty = [], []
    for kind in inventory.DERIVED:
        recorded = getattr(run.manifest.checksums, kind) or {REPORT: None}
        found = {name: checksum(files.newest(run.path / name)) for name in recorded}
        missing = [name for name in found if not found[name]]
        if changed := [name for name in found if found[name] not in (recorded[name], None)]:
            faulty += [*changed, *missing]
        elif is_stale or missing or (kind == "tables" and not history.from_table(run.path)):
            kinds.append(kind)
    if "tables" in kinds:
        write_tables(run)
    notices = try_report(run) if "report" in kinds else []
    record_checksums(run, kinds)
    if faulty:
        command = shlex.join(["tripletune", "report", str(run.path)])
        notices.append(
            f"Changed or damaged since the search wrote them: {listing(faulty)}. "
            f"To write them again: {command}"
        )
    return notices
