"""What a plan reads: the answers with their objects, images and features, and settings' files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from search.config.space import Variant
from search.config.spec import DataSpec, FeatureModel, OwnRows, SplitSpec
from trainables.data.attributes import read_participants
from trainables.data.dataset import Dataset
from trainables.data.features import FeatureFile, examine
from trainables.data.images import Images
from trainables.data.objects import with_objects
from trainables.data.readers.reading import read_answers
from trainables.data.readers.rows import Rows, refusal
from trainables.data.readers.tables.frames import Frame
from trainables.data.sources.colour_mnist import PART, ColourMnist, colour_mnist
from trainables.data.sources.named_sets import named_set
from trainables.data.sources.simulate import Simulation, simulate
from trainables.errors import InputError, listing
from trainables.pretrained import pretrained_features


def home(path: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def own_test_rows(data: DataSpec) -> OwnRows | None:
    """Return the test split that the source of the answers brings, if it has one."""
    if isinstance(data.simulate, ColourMnist) and data.simulate.test_images:
        return OwnRows(column=PART, values=["test"])
    return None


def load_dataset(
    data: DataSpec, split: SplitSpec, source: Path, frame: Frame | None = None
) -> Dataset:
    keep = dict.fromkeys(split.by if isinstance(split.by, list) else [], "split.by")
    if isinstance(split.test, OwnRows):
        keep[split.test.column] = "split.test.column"
    digits = data.simulate if isinstance(data.simulate, ColourMnist) else None
    if data.simulate and (unknown := [name for name in keep if not (digits and name == PART)]):
        raise InputError(
            f"{source}: split names columns ({listing(unknown)}), and simulated answers have "
            f"{f'only {PART}' if digits else 'none'}. Pass a file with --data."
        )
    return load_study(data, keep, frame)[1]


def load_study(
    data: DataSpec,
    keep: Mapping[str, str] | None = None,
    frame: Frame | None = None,
    brief: bool = False,
) -> tuple[Rows, Dataset]:
    """Return the rows as they were read, and the study with all that is known beside them.

    The rows of a `frame` take the place of those that `data` names. `brief` is the reader's.
    """
    rows, dataset = _without_features(data, keep, frame, brief)
    try:
        if data.workers:
            known = read_participants(home(data.workers), dataset.answers.workers, rows.notes)
            dataset = replace(dataset, participants=known)
        return rows, with_features(dataset, data.features) if data.features else dataset
    except InputError as error:
        raise refusal(error.faults, rows) from None


def with_features(dataset: Dataset, source: str | FeatureModel) -> Dataset:
    objects = dataset.answers.objects
    ids = {name: raw for raw, name in dataset.names.items()}
    files = dict(zip(objects, dataset.images.paths, strict=False)) if dataset.images else {}
    images = {
        name: path.stem for name, path in files.items() if path.stem not in (name, ids.get(name))
    }
    if isinstance(source, FeatureModel):
        features = pretrained_features(model_name(source), objects, dataset.images)
    elif re.fullmatch(r"[\w-]+/[\w-]+", source) and not os.path.exists(source):
        raise InputError(
            f"{source}: no such file. For a pretrained model, set data.features.model={source}."
        )
    else:
        spellings = [[ids.get(name, name), name, images.get(name, name)] for name in objects]
        features = FeatureFile.read(home(source)).features(spellings)
    features = replace(features, images={stem: name for name, stem in images.items()})
    dataset.rows.notes.extend(examine(features, objects, features.model or source))
    return replace(dataset, features=features)


def model_name(source: FeatureModel) -> str:
    """Return a model's name on the hub, or the whole path of its folder."""
    folder = home(source.model)
    return str(folder.absolute()) if os.path.isdir(folder) else source.model


def whole_features(source: str | FeatureModel) -> str | dict[str, str]:
    """Return the value of `data.features` in a form that holds in any working folder."""
    if isinstance(source, FeatureModel):
        return {"model": model_name(source)}
    return str(home(source).absolute())


def _without_features(
    data: DataSpec, keep: Mapping[str, str] | None, frame: Frame | None, brief: bool
) -> tuple[Rows, Dataset]:
    objects, images = (home(path) if path else None for path in (data.objects, data.images))
    reading = data.columns, data.where, keep, data.form, data.screening, brief
    given = read_answers(frame, *reading) if frame else None
    if isinstance(data.simulate, ColourMnist):
        return _digits(data.simulate, given)
    labels: Mapping[str, str] = {}
    if isinstance(data.simulate, Simulation):
        crowd = simulate(data.simulate)
        rows, labels = given or crowd.rows, crowd.labels
    else:
        named = named_set(data.dataset) if data.dataset else None
        paths = [named.answers] if named else [*map(home, data.path or ())]
        rows = given or read_answers(paths, *reading)
        if named and not objects:
            objects = named.categories
            rows.notes.extend(filter(None, [named.note]))
    if frame and frame.reversal and not (rows.reversal or data.question):
        rows = replace(rows, reversal=frame.reversal)
    try:
        has_names = bool(frame and frame.has_names)
        dataset = with_objects(rows, objects, images, data.image_size, has_names)
    except InputError as error:
        raise refusal(error.faults, rows) from None
    if labels and not objects:
        of_objects = tuple(labels.get(each, "") for each in dataset.answers.objects)
        return rows, replace(dataset, labels=of_objects)
    return rows, dataset


def input_paths(data: DataSpec) -> list[Path]:
    paths = (*(data.path or ()), data.objects, data.features, data.workers)
    return [home(path) for path in paths if path and isinstance(path, str)]


def fetch_files(variants: Sequence[Variant], source: Path) -> dict[str, bytes]:
    """Read the files that settings name, from beside the space or else the working folder."""
    wanted = {
        str(value): (f"space.{variant.family.name}.{setting.name}", setting.fetch)
        for variant in variants
        for setting in variant.family.settings
        if setting.fetch
        for value in variant.values(setting.name)
    }
    files, faults = {}, []
    for value, (key, fetch) in wanted.items():
        try:
            if (content := fetch(value, [source.parent, Path()])) is not None:
                files[value] = content
        except InputError as error:
            faults += [f"{source}: {key} {fault}" for fault in error.faults]
    if faults:
        raise InputError(*faults)
    return files


def _digits(simulation: ColourMnist, given: Rows | None) -> tuple[Rows, Dataset]:
    digits = colour_mnist(simulation)
    dataset = Dataset.from_rows(rows := given or digits.rows)
    if unknown := sorted(set(dataset.answers.objects) - set(digits.ids)):
        raise InputError(
            f"colour_mnist has no image of these objects: {listing(unknown)}. Keep its own ids."
        )
    shown = pd.Index(digits.ids).get_indexer(pd.Index(dataset.answers.objects))
    labels = tuple(digits.labels[index] for index in shown)
    return rows, replace(dataset, images=Images.of(digits.pixels[shown]), labels=labels)
