"""Which files in a run's folder are tripletune's own. Any other is the user's."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from search.findings.tables import TABLES
from search.store import files, upgrade
from search.store.formats import (
    ANSWERS,
    BEST,
    BEST_CONFIG,
    BEST_TENSORS,
    CATALOGUE,
    DESCRIPTION,
    EVALUATION,
    INPUT,
    MANIFEST,
    METHODS,
    PARTICIPANTS,
    PREDICTIONS,
    REFERENCES,
    REPORT,
    TENSORS,
    checksum,
)
from trainables import contract

Kind = Literal["sources", "tables", "report"]
DERIVED: tuple[Kind, ...] = ("tables", "report")

#: Every table that a model may have.
MODEL_TABLES = sorted({*contract.MODEL_TABLES, *TABLES})
#: The tables of a run that another winner, or other labels or options, may not have.
OPTIONAL_TABLES = ("evaluation", "dimensions", "learning_curve", "pilot_gain")

#: How a report names the files that were written with it.
_WRITTEN = re.compile(r'<meta name="written" content="((?:figures/)?\w[\w.-]*) (\w+)">')
_SOURCES = (CATALOGUE, PARTICIPANTS, PREDICTIONS, EVALUATION, BEST_TENSORS)
_TABLES = ("trials", "leaderboard", *OPTIONAL_TABLES, *(f"{BEST}/{name}" for name in MODEL_TABLES))


def checksums(folder: Path, kind: Kind) -> dict[str, str]:
    """Return the checksums of the folder's files of one kind, by name."""
    if kind == "sources":
        names = list(_SOURCES)
    elif kind == "tables":
        names = [name for name in _present_files(folder, _TABLES) if name not in _SOURCES]
        names.append(BEST_CONFIG)
    else:
        names = [REPORT, *own_figures(folder)]
    return {name: found for name in names if (found := checksum(files.newest(folder / name)))}


def own_figures(folder: Path) -> list[str]:
    """Name the files that came with the report and are unchanged. Any other is the user's."""
    if written := _WRITTEN.findall(page := _page(folder)):
        return [name for name, then in written if checksum(files.newest(folder / name)) == then]
    return upgrade.figures_in(folder, page)


def own_page(folder: Path) -> list[str]:
    """Name an export's or a comparison's page, if it has one, and the `own_figures`."""
    return [REPORT, *own_figures(folder)] if _WRITTEN.search(_page(folder)) else []


def own_model(folder: Path) -> list[str]:
    """Name the files that describe the model in a folder, and so go when it is replaced."""
    return [DESCRIPTION, TENSORS, *_present_files(folder, MODEL_TABLES), *own_page(folder)]


def _page(folder: Path) -> str:
    report = files.newest(folder / REPORT)
    return report.read_text("utf-8", "replace") if report.is_file() else ""


def optional_tables(folder: Path) -> list[str]:
    """Name the files of those tables that another winner, or other labels, may not have."""
    names = (*OPTIONAL_TABLES, *(f"{BEST}/{name}" for name in MODEL_TABLES))
    return _present_files(folder, names)


def owner_of(path: Path) -> Path | None:
    """Return the run or export that reserves this path, whether the file exists or not.

    Letter case does not count, as it does not on Windows and macOS.
    """
    of_model = {
        DESCRIPTION,
        TENSORS,
        REPORT,
        *(file for name in MODEL_TABLES for file in _files_of(name)),
    }
    of_run = {MANIFEST, ANSWERS, REPORT, METHODS, REFERENCES, BEST, "figures", *_SOURCES}
    of_run |= {file for name in _TABLES for file in _files_of(name)}
    of_run |= {f"{BEST}/{name}" for name in of_model} | {BEST_CONFIG}
    path = path.resolve()
    for folder in path.parents:
        name = path.relative_to(folder).as_posix().casefold()
        if (name in of_run or name.partition("/")[0] in ("state", INPUT)) and is_run(folder):
            return folder
        if name in of_model and (folder / DESCRIPTION).is_file():
            return folder
    return None


def is_run(folder: Path) -> bool:
    """Say whether a folder holds a run, even one that has lost its run.json."""
    rest = (folder / ANSWERS).is_file() and (folder / PREDICTIONS).is_file()
    return rest or (folder / MANIFEST).is_file()


def _present_files(folder: Path, tables: Iterable[str]) -> list[str]:
    """Name both files of each table. A CSV without its Parquet file is the user's own."""
    present = (name for name in tables if (folder / f"{name}.parquet").exists())
    return [file for name in present for file in _files_of(name)]


def _files_of(table: str) -> tuple[str, str]:
    return f"{table}.csv", f"{table}.parquet"
