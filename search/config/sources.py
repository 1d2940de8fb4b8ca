"""The second step towards a plan: reading the answers with their objects, images and features."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from search.config.document import source_name
from search.config.parsing import Spec
from search.config.space import Variant
from search.config.spec import DataSpec, FeatureModel, OwnRows
from trainables.data.attributes import read_participants
from trainables.data.dataset import Dataset
from trainables.data.features import FeatureFile, examine
from trainables.data.images import Images
from trainables.data.objects import with_objects
from trainables.data.readers.layouts import CHAIN
from trainables.data.readers.reading import inspect_answers
from trainables.data.readers.rows import Rows
from trainables.data.readers.tables.frames import Frame
from trainables.data.sources.colour_mnist import CREDIT as DIGITS_CREDIT
from trainables.data.sources.colour_mnist import PART, ColourMnist, Digits, colour_mnist
from trainables.data.sources.named_sets import CREDIT as NAMED_CREDIT
from trainables.data.sources.named_sets import named_set
from trainables.data.sources.simulate import Crowd, simulate
from trainables.errors import InputError, about, listing
from trainables.pretrained import pretrained_features
from trainables.quick_fit import held_out_predictions

#: A callback that receives the answers as soon as they are read, even if the study is refused
#: later.
OnRows = Callable[[Rows], None]
_HUB_NAME = re.compile(r"[\w-]+/[\w-]+")


def home(path: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def own_test_rows(data: DataSpec) -> OwnRows | None:
    """Return the test split that comes with the source of the answers, if there is one."""
    if isinstance(data.simulate, ColourMnist) and data.simulate.test_images:
        return OwnRows(column=PART, values=["test"])
    return None


def load_dataset(spec: Spec, frame: Frame | None = None, on_rows: OnRows | None = None) -> Dataset:
    """Read the study that a spec names, with the columns that its split needs."""
    data, split = spec.data, spec.split
    keep = dict.fromkeys(split.by if isinstance(split.by, list) else [], "split.by")
    if isinstance(split.test, OwnRows):
        keep[split.test.column] = "split.test.column"
    digits = data.simulate if isinstance(data.simulate, ColourMnist) else None
    unknown = [name for name in keep if not (digits and name == PART)]
    if data.simulate and unknown and not frame:
        raise InputError(
            f"{source_name(spec.source)}: split names columns ({listing(unknown)}), and simulated "
            f"answers have {f'only {PART}' if digits else 'none'}. Pass a file with --data."
        )
    if split.by == "auto":
        return load_with_chains(data, keep, frame, on_rows)
    return load_study(data, keep, frame, on_rows=on_rows)[1]


def load_with_chains(
    data: DataSpec, keep: Mapping[str, str], frame: Frame | None, on_rows: OnRows | None = None
) -> Dataset:
    """Read a study. If its questions come in chains, keep the columns that identify a chain."""
    dataset = load_study(data, keep, frame, on_rows=on_rows)[1]
    if chains := dataset.rows.chain_split:
        columns = chains if isinstance(chains, list) else [CHAIN]
        return load_study(data, {**keep, **dict.fromkeys(columns, "split.by")}, frame)[1]
    return dataset


def load_study(
    data: DataSpec,
    keep: Mapping[str, str] | None = None,
    frame: Frame | None = None,
    brief: bool = False,
    on_rows: OnRows | None = None,
) -> tuple[Rows, Dataset]:
    """Return the rows in file order, and the dataset with everything that `data` names.

    A `frame` replaces the answers that `data` names. `keep` and `brief` go to `inspect_answers`.
    """
    if data.simulate and not frame and (keys := data.reading_keys):
        raise InputError(f"data has {listing(keys)}, which needs a file. Pass one with --data.")
    simulated = _simulated(data)
    rows, faults = simulated.rows if simulated else None, list[str]()
    if frame or not simulated:
        named = named_set(data.dataset) if data.dataset and not frame else None
        source = frame or ([named.answers] if named else [*map(home, data.path or ())])
        reading = data.columns, data.where, keep, data.form, data.screening
        rows, faults = inspect_answers(source, *reading, brief, held_out_predictions)
    if rows and on_rows:
        on_rows(rows)
    if faults or not rows:
        raise InputError(*faults)
    dataset = described(rows, data, frame.names if frame else {}, simulated)
    dataset = with_participants(dataset, data.workers) if data.workers else dataset
    return rows, with_features(dataset, data.features) if data.features else dataset


def described(
    rows: Rows, data: DataSpec, names: Mapping[str, str], simulated: Crowd | Digits | None = None
) -> Dataset:
    """Return the dataset with its objects' names, labels, attributes and images.

    `names` maps ids to the names that have already replaced them in the rows.
    """
    simulated = simulated or _simulated(data)
    if isinstance(simulated, Digits):
        return _with_digits(rows, simulated)
    objects = located(data.objects) if data.objects else None
    notice = None
    if data.dataset and not objects:
        named = named_set(data.dataset)
        objects, notice = named.categories, named.note
    images = home(data.images) if data.images else None
    dataset = with_objects(rows, objects, images, data.image_size, names).noting(notice)
    if simulated and not objects and (labels := simulated.labels):
        of_objects = tuple(labels.get(name, "") for name in dataset.answers.objects)
        return replace(dataset, labels=of_objects)
    return dataset


def with_participants(dataset: Dataset, source: str | Frame) -> Dataset:
    table, notices = read_participants(located(source), dataset.answers.workers)
    return replace(dataset, participants=table).noting(*notices)


def with_features(
    dataset: Dataset, source: str | FeatureModel | Frame, revision: str | None = None
) -> Dataset:
    """Add features from a table, or from a pretrained model at an optional `revision`."""
    objects, spellings = dataset.answers.objects, dataset.spellings
    if isinstance(source, FeatureModel):
        with about("data.features.model"):
            features = pretrained_features(model_name(source), objects, dataset.images, revision)
    elif isinstance(source, str) and _HUB_NAME.fullmatch(source) and not os.path.exists(source):
        raise InputError(
            f"{source}: no such file. For a pretrained model, set data.features.model={source}."
        )
    else:
        features = (file := FeatureFile.read(located(source), spellings)).features(spellings)
        dataset = dataset.noting(file.doubt and f"{source}: {file.doubt}")
    images = {stem: name for raw, name, stem in spellings if stem not in (raw, name)}
    features = replace(features, images=images)
    notices = examine(features, objects, features.model or source)
    return replace(dataset, features=features).noting(*notices)


def credit(data: DataSpec) -> str | None:
    if data.dataset:
        return NAMED_CREDIT
    if isinstance(data.simulate, ColourMnist):
        return DIGITS_CREDIT
    return "Simulated by tripletune; no person gave these answers." if data.simulate else None


def _simulated(data: DataSpec) -> Crowd | Digits | None:
    if isinstance(data.simulate, ColourMnist):
        return colour_mnist(data.simulate)
    return simulate(data.simulate) if data.simulate else None


def located(source: str | Frame) -> Path | Frame:
    return home(source) if isinstance(source, str) else source


def model_name(source: FeatureModel) -> str:
    """Return a model's name on the hub, or the absolute path of its folder."""
    folder = home(source.model)
    return str(folder.absolute()) if os.path.isdir(folder) else source.model


def whole_paths(data: DataSpec) -> dict[str, str | dict[str, str]]:
    """Return the keys that name files other than the answers, with absolute paths."""
    given = {key: getattr(data, key) for key in ("objects", "images", "features", "workers")}
    paths = {key: str(home(path).absolute()) for key, path in given.items() if _is_path(path)}
    if isinstance(data.features, FeatureModel):
        return {**paths, "features": {"model": model_name(data.features)}}
    return {**paths}


def _is_path(value: object) -> bool:
    return isinstance(value, str) and bool(value)


def input_paths(data: DataSpec) -> list[Path]:
    paths = (*(data.path or ()), data.objects, data.features, data.workers)
    return [home(path) for path in paths if path and isinstance(path, str)]


def folders_for(source: Path) -> list[Path]:
    """Return the folders to search for a search space's files: its own, and the working folder.

    For a run's best/config.yaml, the folder of the run's original search space is added.
    """
    folders = [source.parent, Path()]
    if (whole := source.absolute()).match("best/config.yaml"):
        with suppress(OSError, LookupError, TypeError, ValueError):
            manifest = json.loads((whole.parents[1] / "run.json").read_bytes())
            folders.append(Path(manifest["source"]).parent)
    return folders


def fetch_files(variants: Sequence[Variant], source: Path) -> dict[str, bytes]:
    """Read the files that hyperparameters name, from the folders that `folders_for` returns."""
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
            if (content := fetch(value, folders_for(source))) is not None:
                files[value] = content
        except InputError as error:
            faults += [f"{source_name(source)}: {key} {fault}" for fault in error.faults]
    if faults:
        raise InputError(*faults)
    return files


def _with_digits(rows: Rows, digits: Digits) -> Dataset:
    dataset = Dataset.from_rows(rows)
    if unknown := sorted(set(dataset.answers.objects) - set(digits.ids)):
        raise InputError(
            f"colour_mnist has no image of these objects: {listing(unknown)}. Keep its own ids."
        )
    shown = pd.Index(digits.ids).get_indexer(pd.Index(dataset.answers.objects))
    labels = tuple(digits.labels[index] for index in shown)
    return replace(dataset, images=Images.of(digits.pixels[shown]), labels=labels)
