"""The plan by which a run goes on, from the search space, answers and split in its folder."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from search.config import document
from search.config.plan import Inputs, Plan, checked_plan
from search.config.sources import described, load_dataset, with_features, with_participants
from search.config.spec import DataSpec, parse_section
from search.config.summary import notices
from search.config.warnings import warnings_on
from search.errors import REPEAT, DamagedError, damaged
from search.store import inputs, parcel
from search.store.formats import ANSWERS, CATALOGUE, INPUT, INPUT_PLAN, MANIFEST, PARTICIPANTS
from search.store.participants import shareable
from search.store.reader import StoredRun
from trainables.data.answers import FROM_QUESTION, ROLES
from trainables.data.dataset import Dataset
from trainables.data.features import Features
from trainables.data.images import Images
from trainables.data.readers.rows import Rows
from trainables.data.splits import Split, fold_numbers
from trainables.errors import InputError

#: The keys of `data` that no trial depends on, unless it learns from the images.
_DESCRIBING = ("objects", "images", "workers")


def stored_plan(path: Path, changes: Sequence[document.Change] = ()) -> Plan:
    """Return the plan of a run, with some keys changed. No file of answers is read again."""
    if faults := [
        f"{'.'.join(names)}: {path} keeps its answers, split and search space. Only search, "
        "resources, data.objects, data.images and data.workers can change."
        for names, _ in changes
        if names[0] not in ("search", "resources")
        and names not in (["data", key] for key in _DESCRIBING)
    ]:
        raise InputError(*faults)
    run = StoredRun(path)
    source, stored = Path(run.manifest.get("source", path / MANIFEST)), run.manifest["spec"]
    if not (path / PARTICIPANTS).exists() and (run.finished or (path / ANSWERS).exists()):
        stored["data"].pop("workers", None)  # The user has deleted it, so it must not come back.
    given = deepcopy(stored)
    for change in changes:
        document.put(given, *change)
    if not (data := parse_section(DataSpec, "data", given["data"], faults)):
        raise InputError(*faults)
    try:
        study = _answers(run)
    except DamagedError:
        if (path / INPUT / INPUT_PLAN).is_file():  # Format 4 has a second copy there.
            return checked_plan(source, given, inputs=_second_copy(run, data))
        if not data.has_source:
            raise
        study = load_dataset(data, run.split, source)
        return checked_plan(source, given, inputs=Inputs(study))

    anew = {names[1] for names, _ in changes if names[0] == "data"}
    study = _with_features(_with_objects(study, run, data, anew), run, data)
    study = _with_participants(study, run, data, "workers" in anew)
    split = Split(run.split.folds, fold_numbers(run.rows["fold"]), run.clusters[0])
    kept = Inputs(study, _named_files(run), split)
    study = _with_reading_notices(checked_plan(source, stored, inputs=kept), run, anew)
    return checked_plan(source, given, changed=bool(changes), inputs=replace(kept, dataset=study))


def _answers(run: StoredRun) -> Dataset:
    """Return the stored answers, with what run.json says of how they were read."""
    data = run.data
    table = run.rows.filter([*ROLES[run.answers.query], "worker", FROM_QUESTION])
    rows = Rows(
        run.answers.query,
        table,
        table[[]],
        skipped=data["skipped"],
        filtered=data["filtered"],
        excluded=data.get("excluded_workers", {}),
        layout=data.get("layout"),
        integer_ids=data.get("integer_ids", ()),
        asked=data.get("question", "more_alike"),
        questions=data.get("questions"),
        chain_split=data.get("chain_split"),
        strays=data.get("stray_rows", ()),
    )
    return Dataset(run.answers, rows)


def _second_copy(run: StoredRun, data: DataSpec) -> Inputs:
    try:
        _, found = parcel.read_inputs(run.path / INPUT)
    except (FileNotFoundError, EOFError, ValueError, KeyError, TypeError):
        raise damaged(run.path / ANSWERS, REPEAT, MANIFEST) from None
    return replace(found, dataset=_with_participants(found.dataset, run, data, False))


def _with_objects(study: Dataset, run: StoredRun, data: DataSpec, anew: Collection[str]) -> Dataset:
    """Add the names, labels, attributes and images. What the folder lacks is read where it was."""
    catalogue, images = run.catalogue, _images(run)
    lacks_images = "images" in anew or ("images" in run.data and not images)
    study = replace(study, images=images)
    if catalogue is not None:
        labels = tuple(catalogue["label"]) if "label" in catalogue else None
        study = replace(study, names=run.names, labels=labels, attributes=run.attributes)
        if not (lacks_images or "objects" in anew):
            return study
    is_named = catalogue is not None or data.objects or data.dataset
    found = described(study.rows, data, run.names if is_named else {})
    if found.answers.objects != study.answers.objects:
        raise InputError(
            f"{data.objects}: gives the objects other names than they have in {run.path}. Restore "
            "the names, or search again with another --out."
        )
    had_some = catalogue is None and run.data.keys() & {"labels", "attributes"}
    if had_some and not (found.labels or found.attributes.size or anew):
        raise damaged(run.path / CATALOGUE, REPEAT, MANIFEST)
    if catalogue is None or "objects" in anew:
        study = replace(study, names=found.names, labels=found.labels, attributes=found.attributes)
    return replace(study, images=found.images if lacks_images else found.images or images)


def _images(run: StoredRun) -> Images | None:
    """Return the stored images. Where no model learns from them, those are only thumbnails."""
    if "images" not in run.data or run.catalogue is None or "thumbnail" not in run.catalogue:
        return None
    size, fingerprint = run.data["images"]["size"], run.data["images"]["fingerprint"]
    pixels: Any = np.empty((0, size, size, 3), np.uint8)
    if any(variant.reads_images for variant in run.variants):
        pixels = inputs.read_array(run.path, run.manifest, inputs.PIXELS)
    previews = run.catalogue["thumbnail"].tolist()
    return None if pixels is None else Images(pixels, fingerprint, previews=previews)


def _with_features(study: Dataset, run: StoredRun, data: DataSpec) -> Dataset:
    if not (origin := run.data.get("features")):
        return study
    if (vectors := inputs.read_array(run.path, run.manifest, inputs.FEATURES)) is not None:
        return replace(study, features=Features.restored(vectors, origin))
    if not data.features:
        raise damaged(run.path / INPUT / inputs.FEATURES, REPEAT, MANIFEST)
    if origin.get("reads") == "images" or origin.get("images"):  # Thumbnails will not do.
        study = replace(study, images=described(study.rows, data, study.names).images)
    return with_features(study, data.features, origin.get("revision"))


def _with_participants(study: Dataset, run: StoredRun, data: DataSpec, anew: bool) -> Dataset:
    try:
        if not anew:
            return replace(study, participants=run.participants)
    except DamagedError:
        if not data.workers:
            remedy = "Delete it, or repeat the call of tripletune.search with workers."
            raise damaged(run.path / PARTICIPANTS, remedy) from None
    return with_participants(study, data.workers) if data.workers else study


def _named_files(run: StoredRun) -> dict[str, bytes] | None:
    """Return the files that hyperparameters name, or None if they must be fetched again."""
    found = {}
    for number, name in enumerate(run.manifest.get("files", ())):
        if not (content := inputs.read_input(run.path, run.manifest, inputs.file_name(number))):
            return None
        found[name] = content
    return found


def _with_reading_notices(plan: Plan, run: StoredRun, anew: Collection[str]) -> Dataset:
    """Return the study with the run's notices and warnings that only its files could give."""
    # A notice is known by its first words, as a later release may word the rest differently.
    study, derived = plan.dataset, {each[:40] for each in (*notices(plan), *warnings_on(plan))}
    keeps_table = bool(study.participants.size) and "workers" not in anew
    data = run.manifest["spec"]["data"]
    stored = shareable(run.manifest.get("data_notices", ()), data, keeps_table)
    notes = [*study.rows.notes, *(each for each in stored if each[:40] not in derived)]
    warnings = [each for each in run.warnings if each[:40] not in derived]
    return replace(study, rows=replace(study.rows, notes=notes, warnings=warnings))
