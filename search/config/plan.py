"""From a command line to a checked plan. All bad input is found here, before Ray starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from search.config import document, small_study
from search.config.small_study import SmallStudy
from search.config.sources import fetch_files, home, load_dataset, own_test_rows, refusal, rows_of
from search.config.space import Space, Variant, parse_space, variants_of
from search.config.spec import (
    NO_SOURCE,
    DataSpec,
    Resources,
    SearchSpec,
    SplitSpec,
    parse_section,
)
from search.config.splitting import resolved, split_of
from search.config.suiting import input_faults, none_left, unsuited, without_workers
from trainables.contract import Family, Folds
from trainables.data.dataset import Dataset
from trainables.data.readers.tables.frames import Frame
from trainables.data.splits import Split, unit_of
from trainables.errors import InputError, about, unknown_keys

DEFAULT_TRIALS = 240
LARGEST_GRID = 1_000_000
_SECTIONS = ("data", "split", "space", "search", "resources", small_study.KEY)
_PATHS = {"path", "objects", "images", "features", "workers"}


@dataclass(frozen=True, eq=False)
class Inputs:
    """What has been read for a plan already. `files` and `split` are made anew if they are None."""

    dataset: Dataset
    files: Mapping[str, bytes] | None = None
    split: Split | None = None


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a run needs, checked.

    `left_out` has the space's other variants, each with the reason. `files` holds the content of
    the files that settings name.
    """

    source: Path
    data: DataSpec
    split_spec: SplitSpec
    space: Space
    search: SearchSpec
    resources: Resources
    dataset: Dataset
    split: Split
    variants: Sequence[Variant]
    left_out: Mapping[Variant, str]
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def families(self) -> list[Family]:
        return list({variant.family.name: variant.family for variant in self.variants}.values())

    @property
    def reads_images(self) -> bool:
        return any(variant.reads_images for variant in self.variants)

    @property
    def reads_features(self) -> bool:
        return any(variant.reads_features for variant in self.variants)

    @property
    def all_embed_new(self) -> bool:
        """Whether every model can embed an object that training never saw."""
        return all(variant.all_embed_new for variant in self.variants)

    @property
    def has_classes(self) -> bool:
        """Whether the labels group the objects: neither all in one class, nor each in its own."""
        return 1 < len(self.dataset.classes) < sum(map(bool, self.dataset.labels or ()))

    @property
    def unit(self) -> str:
        """What the split keeps together, in words."""
        return unit_of(self.split_spec.by, self.dataset.answers)

    @cached_property
    def unseen_share(self) -> float:
        """The share of validation answers that show an object which training lacks."""
        return self.split.unseen_share(self.dataset.answers)

    @property
    def configurations(self) -> float:
        return sum(variant.size for variant in self.variants)

    @property
    def budget(self) -> int:
        """The number of trials to run. No configuration is tried twice."""
        default = self.configurations if self.search.sampler == "grid" else DEFAULT_TRIALS
        return int(min(self.search.trials or default, self.configurations))

    def with_inputs(self, folds: Folds) -> Folds:
        """Return the folds with the images, features and files that this plan's fits read."""
        images = self.dataset.images if self.reads_images else None
        features = self.dataset.features if self.reads_features else None
        return replace(
            folds,
            images=images.pixels if images else None,
            features=features.vectors if features else None,
            files=self.files,
        )

    def with_trials(self, trials: int) -> Self:
        return replace(self, search=self.search.model_copy(update={"trials": trials}))


def make_plan(
    space: str,
    files: Sequence[str] = (),
    assignments: Sequence[str] = (),
    images: str | None = None,
    features: str | None = None,
) -> Plan:
    """Read a space and its answers. An InputError has the faults of both together."""
    source = document.locate(space)
    faults: list[str] = []
    given = read_space(source, faults)
    changes = document.parse_changes(assignments, faults)
    for change in changes:
        document.put(given, *change)
    _name_inputs(given, changes, files, {"images": images, "features": features})
    return checked_plan(source, given, faults, files, bool(assignments), changes=changes)


def checked_plan(
    source: Path,
    given: document.Document,
    found: Sequence[str] = (),
    files: Sequence[str] = (),
    changed: bool = False,
    inputs: Inputs | None = None,
    frame: Frame | None = None,
    changes: Sequence[document.Change] = (),
) -> Plan:
    """Return the plan of a space that `source` held. `found` are faults in reading it.

    `files` are those of `--data`. With `inputs`, no file of data is read.
    A `frame` holds the answers. `changes` have been made to `given`, and also hold in a block.
    """
    faults = list(found)
    # A block with nothing under it is an empty block.
    given = {key: {} if block is None else block for key, block in given.items()}
    keys = unknown_keys("", given, _SECTIONS)
    data = parse_section(DataSpec, "data", given.get("data", {}), keys)
    if data and not (data.has_source or inputs or frame):
        data = None
        keys.append(NO_SOURCE)
    split_spec = parse_section(SplitSpec, "split", given.get("split", {}), keys)
    search = parse_section(SearchSpec, "search", given.get("search", {}), keys)
    resources = parse_section(Resources, "resources", given.get("resources", {}), keys)
    block = given.pop(small_study.KEY, None)
    small = parse_section(SmallStudy, small_study.KEY, block, keys) if block else None
    grid = isinstance(given.get("search"), dict) and given["search"].get("sampler") == "grid"
    in_space: list[str] = []
    domains = parse_space(given.get("space"), in_space, grid)
    keys += in_space
    variants = [] if in_space else variants_of(domains)
    faults += [f"{source}{' with the options given' * changed}: {key}" for key in keys]

    if not data:  # The answers cannot be read, but their absence can be told.
        faults += [f"{file}: no such file." for file in files if not os.path.exists(file)]
    dataset, split = None, None
    try:
        dataset = data and (
            inputs.dataset
            if inputs
            else load_dataset(data, split_spec or SplitSpec(), source, frame)
        )
        if dataset and not inputs:
            dataset.require_direction()
        if small and data and dataset and not faults:
            other = small_study.adapted(small, given, changes, data, dataset)
            if other:
                return checked_plan(source, other[0], (), files, changed, Inputs(other[1]))
        if dataset and variants and not dataset.answers.workers:
            variants = variants_of(domains := without_workers(domains, dataset.rows.notes))
        left_out = unsuited(variants, dataset, split_spec, search) if dataset else {}
        kept = [each for each in variants if each not in left_out]
        if data and dataset and split_spec:
            seed = search.seed if search else 0
            with about(source):
                split_spec = _with_defaults(split_spec, data, dataset, kept, seed)
                split = split_of(dataset, split_spec, seed, inputs.split if inputs else None)
    except InputError as error:
        rows = dataset.rows if dataset else rows_of(error)
        raise refusal([*faults, *error.faults], rows) from None
    if dataset and split_spec:
        faults += [f"{source}: {fault}" for fault in input_faults(kept, dataset, split_spec)]
    if faults or not (data and split_spec and search and resources and dataset and split):
        raise refusal(faults, dataset.rows if dataset else None)

    plan = Plan(
        source, data, split_spec, domains, search, resources, dataset, split, kept, left_out
    )
    try:
        _require_a_search(plan)
        named = inputs.files if inputs else None
        return replace(plan, files=fetch_files(kept, source) if named is None else named)
    except InputError as error:
        raise refusal(error.faults, dataset.rows) from None


def _require_a_search(plan: Plan) -> None:
    if not plan.variants:
        raise InputError(f"{plan.source}: {none_left(plan.left_out)}")
    if plan.search.sampler == "grid" and plan.configurations > LARGEST_GRID:
        raise InputError(
            f"{plan.source}: the grid has {plan.configurations:,} points, and {LARGEST_GRID:,} is "
            "the most. Use fewer values, or search.sampler: tpe."
        )


def _name_inputs(
    given: document.Document,
    changes: Sequence[document.Change],
    files: Sequence[str],
    paths: Mapping[str, str | None],
) -> None:
    named = any(names == ["data", "dataset"] for names, _ in changes)
    if named and isinstance(data := given.get("data"), dict) and data.get("dataset"):
        data.update(path=None, simulate=None)  # As --data does, it replaces the source.
    if files:
        document.put(given, ["data", "simulate"], None)
        document.put(given, ["data", "dataset"], None)
        document.put(given, ["data", "path"], list(files))
    for key, path in paths.items():
        if path is not None:
            document.put(given, ["data", key], path)


def read_space(source: Path, faults: list[str]) -> document.Document:
    """Read a space's file, in which a path is relative to that file."""
    given = document.load(source, faults)
    data = given.get("data")
    for key in _PATHS & data.keys() if isinstance(data, dict) else ():
        given["data"][key] = _beside(source, given["data"][key])
    return given


def _beside(source: Path, given: Any) -> Any:
    if isinstance(given, dict) and isinstance(model := given.get("model"), str):
        return given | {"model": path} if os.path.isdir(path := _beside(source, model)) else given
    if isinstance(given, list):
        return [_beside(source, each) for each in given]
    return str(source.parent / home(given)) if given and isinstance(given, str) else given


def _with_defaults(
    split: SplitSpec, data: DataSpec, dataset: Dataset, variants: Sequence[Variant], seed: int
) -> SplitSpec:
    """Fill in the keys whose default depends on the rest of the space, or on the answers."""
    any_images = any(variant.reads_images for variant in variants)
    defaults = {"test": own_test_rows(data), "folds": 1 if any_images else None}
    unset = defaults.keys() - split.model_fields_set
    split = split.model_copy(update={key: defaults[key] for key in unset if defaults[key]})
    embeds_unseen = all(variant.all_embed_new for variant in variants)
    split, notes = resolved(dataset, split, seed, embeds_unseen)
    dataset.rows.notes.extend(notes)
    return split
