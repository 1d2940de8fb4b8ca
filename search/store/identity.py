"""Whether a folder holds the run that a command asks for."""

import json
import shlex
from pathlib import Path
from typing import Any

from search.config.space import parse_space, variants_of
from search.store import files, history, inventory
from search.store.formats import MANIFEST
from search.store.locking import LOCK, unfit_folder_refused
from search.store.manifest import Manifest
from search.store.reader import RunReader
from trainables.errors import InputError


def same_run(path: Path, wanted: Manifest) -> Manifest | None:
    """Return the folder's run.json, or None if it is new or empty. Refuse any other run."""
    with unfit_folder_refused(path):
        if not (path / MANIFEST).exists() and not inventory.is_run(path):
            _require_empty(path)
            return None
        stored = RunReader(path).manifest
    if not (found := differences(stored, wanted)):
        return stored
    if stored.finished:
        history.read_trials(path, stored)  # It raises if only run.json is from another run.
    raise InputError(
        f"{path}: holds another run, according to its {MANIFEST} ({'; '.join(found)}). It is left "
        "as it is. For this search, choose another --out. To resume that run: tripletune run "
        f"{shlex.quote(str(path))}"
    )


def _require_empty(path: Path) -> None:
    names = (entry.name for entry in (path.iterdir() if path.exists() else ()))
    if not all(name.startswith(LOCK) or name.endswith(files.PARTIAL) for name in names):
        raise InputError(f"{path}: holds other files and no run. Choose a new or empty --out.")
    if owner := inventory.owner_of(path):
        raise InputError(f"{path}: belongs to the run {owner.name}. Choose another --out.")


def differences(stored: Manifest, wanted: Manifest) -> list[str]:
    """Return a phrase for each difference that would change the trials of a run."""
    old, new = _keys(stored), _keys(wanted)
    found = [
        f"{key} is {_text(new.get(key))} here and {_text(old.get(key))} there"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    if not found and stored.files != wanted.files:
        found.append("a file that the search space names has changed")
    found += [
        f"{file} has changed"
        for file, now in wanted.modules.items()
        if stored.modules.get(file, now) != now
    ]
    before, now = stored.data.features or {}, wanted.data.features or {}
    if before.get("fingerprint") != now.get("fingerprint"):
        found.insert(0, "the features differ")
    elif before.get("revision") not in (None, now.get("revision")):
        found.insert(0, f"the features are from another version of {before['model']}")
    variants = variants_of(parse_space(wanted.spec.space, []))
    if stored.data.images != wanted.data.images and any(row.reads_images for row in variants):
        found.insert(0, "the images or their size differ")
    if (stored.pilot and stored.pilot.fingerprint) != (wanted.pilot and wanted.pilot.fingerprint):
        was = f"continues {stored.pilot.path} as it was then" if stored.pilot else "has no pilot"
        found.insert(0, f"that run {was}")
    if stored.data.fingerprint != wanted.data.fingerprint:
        found.insert(0, "the answers differ")
    elif not found and stored.split.fingerprint != wanted.split.fingerprint:
        found.append("the columns that the split uses differ")
    return found


def _keys(manifest: Manifest) -> dict[str, Any]:
    """Return the keys that identify a run, with defaults for those that the run does not set."""
    spec = manifest.spec
    sections = {
        "split": spec.split.model_dump(),
        "search": spec.search.model_dump(include={"metric", "select", "seed", "skip_slow"}),
    }
    for block, domains in parse_space(spec.space, []).items():
        sections[f"space.{block}"] = {name: domain.document() for name, domain in domains.items()}
    return {f"{name}.{key}": value for name in sections for key, value in sections[name].items()}


def _text(value: Any) -> str:
    return "absent" if value is None else json.dumps(value, ensure_ascii=False).replace('"', "")
