"""Checking and writing output files and folders whose names the user has chosen."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import pandas as pd

from search.config.sources import input_paths
from search.config.spec import DataSpec
from search.store import files
from search.store.formats import ALIGNMENT, COMPARISON, MANIFEST, read_stored
from search.store.inventory import is_run, owner_of
from trainables.errors import InputError

#: Suffixes that imply a format other than CSV or Parquet. A file with any other name gets CSV.
_OTHER_FORMATS = (
    ".xlsx .xlsm .xlsb .xls .ods .numbers .tsv .tab .json .jsonl .ndjson .yaml .yml .xml .html "
    ".htm .md .tex .pdf .docx .npy .npz .mat .rds .rda .rdata .sav .dta .pq .feather .arrow .h5 "
    ".hdf5 .pkl .pickle .db .sqlite .safetensors .zip .gz .bz2 .xz .zst .tar .png .jpg .jpeg .svg"
)


def check_output(out: Path, inputs: Iterable[Path], flag: str = "--out") -> None:
    """Refuse an output file that would overwrite an input or a result, or has a wrong suffix."""
    inputs = list(inputs)
    if out.exists() and any(path.exists() and _same(out, path) for path in inputs):
        raise InputError(f"{out}: is the input, which would be lost. Choose another {flag}.")
    if out.is_file() and any(out.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise InputError(
            f"{out}: is in the input's folder, and may be part of it. Choose another {flag}."
        )
    if out.exists() and not out.is_file():
        raise InputError(f"{out}: is not a regular file. Give {flag} a file name.")
    check_not_reserved(out, flag)
    if out.suffix.lower() in _OTHER_FORMATS.split():
        raise InputError(
            f"{out}: tables are written as CSV or Parquet, and not as {out.suffix}. "
            f"End {flag} in .csv, which a spreadsheet opens, or in .parquet."
        )


def check_not_reserved(out: Path, flag: str = "--out") -> None:
    if owner := owner_of(out):
        raise InputError(
            f"{out}: {owner.name} keeps its own results under that name, and they would be lost. "
            f"Choose another {flag}."
        )


def require_room(out: Path, kind: Literal["a comparison", "an alignment"]) -> None:
    """Refuse a folder that holds anything but an earlier result of this kind, which is replaced."""
    check_not_reserved(out)
    files.finish_replacing(out)
    mark = COMPARISON if kind == "a comparison" else f"{ALIGNMENT}.parquet"
    if not ((out / mark).is_file() or files.is_unused(out)):
        raise InputError(f"{out}: is not a new or empty folder, nor {kind}. Choose another --out.")
    if is_run(out):
        raise InputError(f"{out}: holds a run. Choose another --out.")


def write_output(out: Path, table: pd.DataFrame, flag: str = "--out") -> None:
    """Write the table as Parquet if the file's name says so, and otherwise as CSV."""
    try:
        (files.write_parquet if out.suffix.lower() == ".parquet" else files.write_csv)(out, table)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        remedy = "Close it in other programs, or choose" if out.is_file() else "Choose"
        raise InputError(
            f"{out}: cannot be written ({error.strerror}). {remedy} another {flag}."
        ) from None


def _same(one: Path, other: Path) -> bool:
    """Return True if two paths are the same file. Some network drives give every file inode 0."""
    return one.samefile(other) if one.stat().st_ino else one.resolve() == other.resolve()


def sources_of(run: Path) -> list[Path]:
    """List the input files of a run, given its folder or its best/ folder."""
    for folder in (run, run.resolve().parent):
        with suppress(InputError, OSError, LookupError, TypeError, ValueError):
            manifest = read_stored(folder / MANIFEST)
            data = DataSpec.model_validate(manifest["spec"]["data"])
            return list(
                filter(Path.is_file, [Path(manifest.get("source", "")), *input_paths(data)])
            )
    return []
