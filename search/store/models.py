"""A model's folder, such as best/: its tensors, description and tables. Nothing is pickled."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors import SafetensorError

from search.errors import REPEAT, DamagedError, damaged
from search.store import files, inventory, upgrade
from search.store.formats import (
    BEST,
    BEST_TENSORS,
    DESCRIPTION,
    FORMAT,
    MANIFEST,
    TENSORS,
    checksum,
    read_stored,
)
from search.store.outputs import check_not_reserved
from trainables.errors import InputError
from trainables.fitted.model import FittedModel
from trainables.registry import FAMILIES

OUTDATED = "The run is being extended and has not finished; this model is its earlier winner."
_REQUIRED = ("family", "variant", "configuration", "seed", "query", "objects", "workers")


def load_model(folder: Path) -> tuple[FittedModel, list[str]]:
    """Return the model in a run folder, or in a folder laid out like best/, and any notices."""
    files.finish_replacing(folder)
    if any((folder / name).is_file() for name in (DESCRIPTION, TENSORS)):
        remedy = REPEAT if folder.resolve().name == BEST else "Export it again."
        return read_model(folder, remedy), []
    if not (folder / MANIFEST).is_file():
        if not (folder / BEST).is_dir():
            raise InputError(f"{folder}: not a run folder. Give the folder that a search wrote.")
        return read_model(folder / BEST, REPEAT), []
    remedy = f"Restore it from a copy, or give {folder / BEST}, which needs no {MANIFEST}."
    manifest = read_stored(folder / MANIFEST, ["status"], remedy)
    if manifest["status"] != "finished":
        if not (folder / BEST / DESCRIPTION).is_file():
            raise InputError(f"{folder}: has no model yet. Repeat its search command to finish it.")
        return read_model(folder / BEST, REPEAT), [OUTDATED]
    fitted = read_model(folder / BEST, REPEAT)
    recorded = manifest.get("checksums", {}).get("sources", {}).get(BEST_TENSORS)
    if recorded not in (None, checksum(folder / BEST_TENSORS)):
        raise DamagedError(
            f"{folder / MANIFEST}: describes another model than {BEST_TENSORS}, so one of the "
            f"two is from another run. If the model is right, give {folder / BEST}. If not, "
            "repeat the search's command, which fits it again."
        )
    return fitted, []


def read_model(folder: Path, remedy: str) -> FittedModel:
    """Read a model from its two files. `remedy` says how to make them again."""
    files.finish_replacing(folder)
    description = read_stored(folder / DESCRIPTION, _REQUIRED, remedy)
    if description["family"] not in FAMILIES:
        raise InputError(
            f'{folder}: unknown model family "{description["family"]}". Upgrade tripletune.'
        )
    description = upgrade.model_description(folder, description)
    with suppress(FileNotFoundError, SafetensorError, LookupError, ValueError):
        fitted = FittedModel.from_json(description, (folder / TENSORS).read_bytes())
        if checksum(folder / TENSORS) == description["checksum"] and fitted.model:
            return fitted
    raise damaged(folder / TENSORS, remedy, description.get("checked_against", DESCRIPTION))


def read_tables(folder: Path, ids: Mapping[str, Mapping[str, type]]) -> dict[str, pd.DataFrame]:
    """Return the tables in `ids` that the model has. `ids` gives each table's id column types."""
    folder, tables = folder if (folder / DESCRIPTION).is_file() else folder / BEST, {}
    for name, types in ids.items():
        if (path := files.newest(folder / f"{name}.parquet")).is_file():
            try:
                tables[name] = upgrade.model_table(name, files.read_parquet(path).astype(types))
            except (OSError, ValueError, KeyError):
                raise damaged(path, "Delete it, and the model loads without that table.") from None
    return tables


def write_model(folder: Path, fitted: FittedModel, **details: Any) -> None:
    """Write a model's two files to a new folder. `details` are added to its description."""
    files.write_bytes(folder / TENSORS, fitted.state)
    head = {"format": FORMAT, "checksum": checksum(folder / TENSORS)}
    files.write_json(folder / DESCRIPTION, head | details | fitted.to_json())


def write_tables(
    folder: Path, tables: Mapping[str, pd.DataFrame], spared: Collection[str] = ()
) -> None:
    """Write a model's tables, and remove an earlier model's tables unless they are `spared`."""
    for name in set(inventory.MODEL_TABLES) - tables.keys() - set(spared):
        files.remove_table(folder, name)
    for name, table in tables.items():
        files.write_table(folder, name, table)


def export_model(folder: Path, fitted: FittedModel, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write a model and some tables to a folder of their own, replacing any other model.

    A folder that already has this exact model is left alone, as it may have more tables and a
    report.
    """
    require_room(folder)
    with suppress(InputError):
        there = read_model(folder, "")
        same_ids = json.dumps(there.to_json()) == json.dumps(fitted.to_json())
        if same_ids and there.state == fitted.state:
            return
    with replacing_model(folder) as new:
        write_tables(new, tables)
        write_model(new, fitted, exported=True)


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files then replace the model with its tables and its report."""
    files.finish_replacing(folder)
    with files.replacing(folder, inventory.own_model(folder)) as new:
        yield new


def require_room(out: Path) -> None:
    """Refuse a folder that holds anything but an earlier export, which may be replaced."""
    check_not_reserved(out)
    files.finish_replacing(out)
    if (out / DESCRIPTION).is_file() and read_stored(out / DESCRIPTION).get("exported"):
        return
    if not files.is_unused(out):
        raise InputError(
            f"{out}: is not a new or empty folder, nor an export. Choose another --out."
        )
