"""Rebuilding a run's plan from the search space, answers and split in its folder."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from search.config import document
from search.config.parsing import Spec, parse
from search.config.plan import Plan, resolve
from search.config.sources import described, load_dataset, with_features, with_participants
from search.config.spec import DataSpec
from search.errors import REPEAT, DamagedError, damaged
from search.pipeline.pilots import continued, open_pilot
from search.store import inputs, upgrade
from search.store.formats import ANSWERS, CATALOGUE, INPUT, MANIFEST, PARTICIPANTS
from search.store.reader import RunReader
from trainables.data.answers import FROM_QUESTION, KIND, ROLES
from trainables.data.attributes import PARTICIPANTS_KEY
from trainables.data.dataset import Dataset
from trainables.data.features import Features
from trainables.data.images import Images
from trainables.data.readers.rows import Rows
from trainables.errors import InputError

#: The keys of `data` that no trial depends on, unless it learns from the images.
_DESCRIBING = ("objects", "images", "workers")


def stored_plan(path: Path, changes: Sequence[document.Change] = ()) -> Plan:
    """Return a run's plan with some keys changed.

    The original files of answers are read again only if the run's own copy is damaged.
    """
    if faults := [
        f"{'.'.join(names)}: {path} keeps its answers, split and search space. Only search, "
        "resources, data.objects, data.images and data.workers can change."
        for names, _ in changes
        if names[0] not in ("search", "resources")
        and names not in (["data", key] for key in _DESCRIBING)
    ]:
        raise InputError(*faults)
    run = RunReader(path)
    spec = _stored_spec(run, changes)
    changed = {names[1] for names, _ in changes if names[0] == "data"}
    try:
        keeps_workers = "workers" not in changed and (path / PARTICIPANTS).exists()
        dataset = _answers(run, keeps_workers)
    except DamagedError:
        if spare := upgrade.spare_dataset(path, run.manifest):
            return resolve(spec, _with_participants(spare[0], run, spec.data), files=spare[1])
        if not spec.data.has_source:
            raise
        plan = resolve(spec, load_dataset(spec))
        pilot = run.manifest.pilot
        return continued(plan, open_pilot(Path(pilot.path))) if pilot else plan
    dataset = _with_features(_with_objects(dataset, run, spec.data, changed), run, spec.data)
    dataset = _with_participants(dataset, run, spec.data, "workers" in changed)
    return resolve(spec, dataset, run.split, _named_files(run), run.pilot)


def as_begun(plan: Plan, path: Path) -> Plan:
    """Return the plan, adapted to any run in `path` that does not record the kinds of question.

    Such a run scores the answers to adaptive questions too, and must keep that split to resume.
    """
    dataset = plan.dataset
    with suppress(InputError):
        if dataset.adaptive.any() and not plan.pilot and KIND not in RunReader(path).rows:
            rows = replace(dataset.rows, table=dataset.rows.table.drop(columns=KIND))
            dataset = replace(dataset, rows=rows).noting(
                "This run keeps its split, in which answers to adaptive questions are scored too. "
                "In a new folder they would only train the models."
            )
            return replace(resolve(plan.spec, dataset, files=plan.files), tuners=plan.tuners)
    return plan


def _stored_spec(run: RunReader, changes: Sequence[document.Change]) -> Spec:
    keys = run.manifest.spec.model_dump()
    has_data = run.finished or (run.path / ANSWERS).exists()
    if has_data and not (run.path / PARTICIPANTS).exists():
        keys["data"].pop("workers", None)  # The user has deleted it, so it must not come back.
    for change in changes:
        document.put(keys, *change)
    return parse(Path(run.manifest.source or run.path / MANIFEST), keys, changes, has_answers=True)


def _answers(run: RunReader, keeps_workers: bool) -> Dataset:
    """Return the stored answers, with what run.json says of how they were read."""
    data, said = run.data, run.manifest.from_inputs
    table = run.rows.filter([*ROLES[data.query], "worker", FROM_QUESTION, KIND])
    rows = Rows(
        data.query,
        table,
        table[[]],
        skipped=data.skipped,
        filtered=data.filtered,
        excluded=data.excluded_workers,
        layout=data.layout,
        integer_ids=data.integer_ids,
        asked=data.question,
        questions=data.questions,
        chain_split=data.chain_split,
        strays=data.stray_rows,
        reversal=said.reversal,
        warnings=said.warnings,
    )
    notices = (
        text for text in said.notices if keeps_workers or not text.startswith(PARTICIPANTS_KEY)
    )
    return Dataset(run.answers, rows).noting(*notices)


def _with_objects(
    dataset: Dataset, run: RunReader, data: DataSpec, changed: Collection[str]
) -> Dataset:
    """Add the names, labels, attributes and images, from the original files if they are missing."""
    catalogue, images = run.catalogue, _images(run)
    lacks_images = "images" in changed or bool(run.data.images and not images)
    dataset = replace(dataset, images=images)
    if catalogue is not None:
        labels = tuple(catalogue["label"]) if "label" in catalogue else None
        dataset = replace(dataset, names=run.names, labels=labels, attributes=run.attributes)
        if not (lacks_images or "objects" in changed):
            return dataset
    is_named = catalogue is not None or data.objects or data.dataset
    read = described(dataset.rows, data, run.names if is_named else {})
    if read.answers.objects != dataset.answers.objects:
        raise InputError(
            f"{data.objects}: gives the objects other names than they have in {run.path}. Restore "
            "the names, or search again with another --out."
        )
    had_some = catalogue is None and (run.data.labels or run.data.attributes)
    if had_some and not (read.labels or read.attributes.size or changed):
        raise damaged(run.path / CATALOGUE, REPEAT, MANIFEST)
    if catalogue is None or "objects" in changed:
        dataset = replace(dataset, names=read.names, labels=read.labels, attributes=read.attributes)
    images = read.images if lacks_images else read.images or images
    return replace(dataset, images=images).noting(*read.notices)


def _images(run: RunReader) -> Images | None:
    """Return the stored images. If no model learns from images, only thumbnails are stored."""
    if not run.data.images or run.catalogue is None or "thumbnail" not in run.catalogue:
        return None
    size, fingerprint = run.data.images["size"], run.data.images["fingerprint"]
    pixels: Any = np.empty((0, size, size, 3), np.uint8)
    if any(variant.reads_images for variant in run.variants):
        pixels = inputs.read_array(run.path, run.manifest.input, inputs.PIXELS)
    previews = run.catalogue["thumbnail"].tolist()
    return None if pixels is None else Images(pixels, fingerprint, previews=previews)


def _with_features(dataset: Dataset, run: RunReader, data: DataSpec) -> Dataset:
    if not (origin := run.data.features):
        return dataset
    if (vectors := inputs.read_array(run.path, run.manifest.input, inputs.FEATURES)) is not None:
        return replace(dataset, features=Features.restored(vectors, origin))
    if not data.features:
        raise damaged(run.path / INPUT / inputs.FEATURES, REPEAT, MANIFEST)
    if origin.get("reads") == "images" or origin.get("images"):  # This needs the full images.
        dataset = replace(dataset, images=described(dataset.rows, data, dataset.names).images)
    return with_features(dataset, data.features, origin.get("revision"))


def _with_participants(
    dataset: Dataset, run: RunReader, data: DataSpec, is_changed: bool = False
) -> Dataset:
    try:
        if not is_changed:
            return replace(dataset, participants=run.participants)
    except DamagedError:
        if not data.workers:
            remedy = "Delete it, or repeat the call of tripletune.search with workers."
            raise damaged(run.path / PARTICIPANTS, remedy) from None
    return with_participants(dataset, data.workers) if data.workers else dataset


def _named_files(run: RunReader) -> dict[str, bytes] | None:
    """Return the files that hyperparameters name, or None if they must be fetched again."""
    found = {}
    for number, name in enumerate(run.manifest.files):
        if not (
            content := inputs.read_input(run.path, run.manifest.input, inputs.file_name(number))
        ):
            return None
        found[name] = content
    return found
