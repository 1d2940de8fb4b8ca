"""Keeping what `data.workers` says of people in participants.parquet, and in no other file."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from search.store import files
from search.store.formats import INPUT, INPUT_PLAN, MANIFEST, PARTICIPANTS
from trainables.data.attributes import PARTICIPANTS_KEY

#: The notices in which format 4 quoted a cell of the table, or its path.
_QUOTING = re.compile(
    r"is no plain number, so|: no row for [\d,]+ worker|further columns, the first"
)


def shareable(notices: Iterable[str], data: Mapping[str, Any], has_table: bool) -> list[str]:
    """Drop the notices that quote the table and, if it is gone, all others about it.

    `data` is that block of the run's search space.
    """
    objects = Path(data.get("objects") or "").name

    def is_private(notice: str) -> bool:
        if notice.startswith(PARTICIPANTS_KEY):
            return not has_table
        return bool(_QUOTING.search(notice)) and not (objects and objects in notice)

    return [each for each in notices if not is_private(each)]


def remove_traces(folder: Path, manifest: dict[str, Any]) -> None:
    """Remove the copies that format 4 made, and all mention of a table that the user has deleted.

    `manifest` is the run's run.json, which changes in memory and on disk. Hold the folder's lock.
    """
    has_table, before = (folder / PARTICIPANTS).is_file(), deepcopy(manifest)
    data = manifest["spec"]["data"]
    if "data_notices" in manifest:
        manifest["data_notices"] = shareable(manifest["data_notices"], data, has_table)
    if not has_table:
        data.pop("workers", None)
        manifest["data"].pop("participants", None)
        manifest.get("checksums", {}).get("sources", {}).pop(PARTICIPANTS, None)
    if manifest != before:
        files.write_json(folder / MANIFEST, manifest)

    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        before = deepcopy(plan := json.loads((folder / INPUT / INPUT_PLAN).read_bytes()))
        plan["rows"]["notes"] = shareable(plan["rows"]["notes"], data, has_table)
        if "participants" in plan.get("tables", ()):
            plan["tables"].remove("participants")
        if not has_table:
            plan["spec"]["data"].pop("workers", None)
        if plan != before:
            files.write_json(folder / INPUT / INPUT_PLAN, plan)
    (folder / INPUT / PARTICIPANTS).unlink(missing_ok=True)
