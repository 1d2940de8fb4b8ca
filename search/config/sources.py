"""What a plan reads: the answers with their objects and images, and files that settings name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from search.config.space import Variant
from search.config.spec import DataSpec, OwnRows, SplitSpec
from trainables.data.dataset import Dataset
from trainables.data.images import Images
from trainables.data.objects import with_objects
from trainables.data.readers.reading import read_answers
from trainables.data.sources.colour_mnist import PART, ColourMnist, colour_mnist
from trainables.data.sources.named_sets import named_set
from trainables.data.sources.simulate import Simulation, simulate
from trainables.errors import InputError, listing


def home(path: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def own_test_rows(data: DataSpec) -> OwnRows | None:
    """Return the test split that the source of the answers brings, if it has one."""
    if isinstance(data.simulate, ColourMnist) and data.simulate.test_images:
        return OwnRows(column=PART, values=["test"])
    return None


def load_dataset(data: DataSpec, split: SplitSpec, source: Path) -> Dataset:
    keep = dict.fromkeys(split.by if isinstance(split.by, list) else [], "split.by")
    if isinstance(split.test, OwnRows):
        keep[split.test.column] = "split.test.column"
    digits = data.simulate if isinstance(data.simulate, ColourMnist) else None
    if data.simulate and (unknown := [name for name in keep if not (digits and name == PART)]):
        raise InputError(
            f"{source}: split names columns ({listing(unknown)}), and simulated answers have "
            f"{f'only {PART}' if digits else 'none'}. Pass a file with --data."
        )
    if digits:
        return _digits(digits)
    objects, images = (home(path) if path else None for path in (data.objects, data.images))
    labels: Mapping[str, str] = {}
    if isinstance(data.simulate, Simulation):
        crowd = simulate(data.simulate)
        rows, labels = crowd.rows, crowd.labels
    else:
        named = named_set(data.dataset) if data.dataset else None
        paths = [named.answers] if named else [*map(home, data.path or ())]
        rows = read_answers(paths, data.columns, data.where, keep, data.form, data.screening)
        if named and not objects:
            objects = named.categories
            rows.notes.extend(filter(None, [named.note]))
    dataset = with_objects(rows, objects, images, data.image_size)
    if labels and not objects:
        return replace(dataset, labels=tuple(labels[each] for each in dataset.answers.objects))
    return dataset


def input_paths(data: DataSpec) -> list[Path]:
    return [home(path) for path in (*(data.path or ()), data.objects) if path]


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


def _digits(simulation: ColourMnist) -> Dataset:
    digits = colour_mnist(simulation)
    dataset = Dataset.from_rows(digits.rows)
    shown = pd.Index(digits.ids).get_indexer(pd.Index(dataset.answers.objects))
    labels = tuple(digits.labels[index] for index in shown)
    return replace(dataset, images=Images.of(digits.pixels[shown]), labels=labels)
