"""The files that follow from a run's record: its tables, and its report with the figures."""

import shlex
from collections.abc import Collection
from pathlib import Path

from search.errors import REPEAT
from search.findings.tables import Findings
from search.reporting.notices import notices_on_model
from search.store import files, history, inventory
from search.store.formats import BEST, CATALOGUE, MANIFEST, REPORT, checksum
from search.store.inventory import Kind
from search.store.reader import StoredRun
from search.store.saved_model import SavedModel, write_model_tables
from trainables.errors import listing


def write_tables(run: StoredRun, of_best: bool = True) -> None:
    """Write the run's tables. All are made first, so that a damaged source costs no table."""
    tables = {"trials": run.trials, "leaderboard": run.leaderboard}
    examined = {"dimensions": run.dimensions, "learning_curve": run.learning_curve}
    evaluation, of_model = run.evaluation, None
    if run.finished and of_best:
        of_model = run.findings.tables() if run.findings else run.saved.model.tables(run.answers)
    for name, table in (tables | (examined if run.finished else {})).items():
        if table is None:
            files.remove_table(run.path, name)
        else:
            files.write_table(run.path, name, table)
    # Without a checksum, the twin is no more to be trusted than the CSV.
    if evaluation is not None and (
        "checksums" in run.manifest or not _has(run.path, "evaluation.csv")
    ):
        files.write_csv(run.path / "evaluation.csv", evaluation, may_wait=True)
    if of_model:
        spared = ["attributes"] * run.has_lost_catalogue
        of_model = {name: each for name, each in of_model.items() if name not in spared}
        write_model_tables(run.path / BEST, of_model, spared)


def write_tables_of(run: StoredRun, folder: Path) -> Findings | None:
    """Write the tables of a new model of the run beside that model, and return its findings."""
    findings = run.findings_of(folder)
    tables = findings.tables() if findings else SavedModel.load(folder).model.tables(run.answers)
    write_model_tables(folder, tables)
    return findings


def write_report(run: StoredRun, cores: int = 1) -> list[str]:
    """Write report.html and return notices. Labels and images in an old one are never lost."""
    from search.reporting import page  # Matplotlib is slow to import.

    if not run.has_lost_catalogue:
        page.write_report(run, cores)
        return []
    lost = f"{run.path / CATALOGUE}, with the objects' labels and images, is missing or damaged"
    if (run.path / REPORT).exists():
        return [f"{lost}, so {REPORT} is left as it was. {REPEAT}"]
    page.write_report(run, cores)
    return [f"{lost}, so {REPORT} does without them. {REPEAT}"]


def write_export(run: StoredRun, folder: Path) -> list[str]:
    """Write the tables and the report of a model that was exported from a run. Return notices."""
    from search.reporting import page

    if findings := write_tables_of(run, folder):
        page.write_export(run, SavedModel.load(folder), findings, folder)
    return notices_on_model(findings)


def vouch_for(run: StoredRun, kinds: Collection[Kind]) -> None:
    """Note in run.json, if it has checksums, that these kinds of files were written again."""
    if run.finished and (old := run.manifest.get("checksums")):
        new = old | {kind: inventory.checksums(run.path, kind) for kind in kinds}
        if new != old:
            files.write_json(run.path / MANIFEST, run.manifest | {"checksums": new})


def review(run: StoredRun, stale: bool = False) -> tuple[list[Kind], list[str]]:
    """Return the kinds of a finished run's files that should be written again, and notices.

    All are `stale` once a source has been made again. A changed file may hold the user's own edits,
    so a notice names it, and no file of its kind is written.
    """
    incomplete, faulty = [], []
    for kind in inventory.DERIVED:
        recorded = inventory.recorded(run.manifest, kind)
        missing = [name for name in recorded or _expected(run, kind) if not _has(run.path, name)]
        changed = [
            name
            for name, then in recorded.items()
            if checksum(files.newest(run.path / name)) not in (then, None)
        ]
        if changed:
            faulty += [*changed, *missing]
        elif stale or missing or (kind == "tables" and not history.from_table(run.path)):
            incomplete.append(kind)
    if not faulty:
        return incomplete, []
    command = shlex.join(["python", "-m", "search.report", str(run.path)])
    return incomplete, [
        f"Changed or damaged since the search wrote them: {listing(faulty)}. "
        f"To write them again: {command}"
    ]


def _expected(run: StoredRun, kind: Kind) -> list[str]:
    """List the files that a run without checksums should have."""
    if kind == "report":
        return [REPORT]
    tables = ["trials", "leaderboard", f"{BEST}/embedding"]
    tables += ["evaluation"] * (run.evaluation is not None)
    of_model = (f"{BEST}/{name}" for name in inventory.MODEL_TABLES)
    tables += [name for name in of_model if _has(run.path, f"{name}.parquet")]
    return [f"{name}.{ending}" for name in tables for ending in ("csv", "parquet")]


def _has(folder: Path, name: str) -> bool:
    return files.newest(folder / name).exists()
