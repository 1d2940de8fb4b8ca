"""From a command line to a checked plan. All bad input is found here, before Ray starts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from search import document
from search.space import Space, Variant, parse_space, variants_of
from search.spec import DataSpec, OwnRows, Resources, SearchSpec, SplitSpec, parse_section
from trainables.data.answers import Mask
from trainables.data.dataset import Dataset
from trainables.data.faults import InputError, listing, unknown_keys
from trainables.data.ids import matches
from trainables.data.reading import read_answers
from trainables.data.simulate import simulate
from trainables.data.splits import Split, make_split

DEFAULT_TRIALS = 240
LARGEST_GRID = 1_000_000
_SECTIONS = ("data", "split", "space", "search", "resources")


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a run needs. `left_out` are variants that lack a worker column to run on."""

    source: Path
    data: DataSpec
    split_spec: SplitSpec
    space: Space
    search: SearchSpec
    resources: Resources
    dataset: Dataset
    split: Split
    variants: Sequence[Variant]
    left_out: Sequence[Variant]

    @property
    def configurations(self) -> float:
        return sum(variant.size for variant in self.variants)

    @property
    def budget(self) -> int:
        """The number of trials. No configuration is tried twice."""
        default = self.configurations if self.search.sampler == "grid" else DEFAULT_TRIALS
        return int(min(self.search.trials or default, self.configurations))

    def with_trials(self, trials: int) -> Self:
        return replace(self, search=self.search.model_copy(update={"trials": trials}))


def make_plan(space: str, files: Sequence[str] = (), assignments: Sequence[str] = ()) -> Plan:
    """Raises InputError with the faults of the space and of the answers together."""
    source = document.locate(space)
    faults: list[str] = []
    given = _gather(source, files, assignments, faults)

    keys = unknown_keys("", given, _SECTIONS)
    data = parse_section(DataSpec, "data", given.get("data", {}), keys)
    split_spec = parse_section(SplitSpec, "split", given.get("split", {}), keys)
    search = parse_section(SearchSpec, "search", given.get("search", {}), keys)
    resources = parse_section(Resources, "resources", given.get("resources", {}), keys)
    grid = isinstance(given.get("search"), dict) and given["search"].get("sampler") == "grid"
    domains = parse_space(given.get("space"), keys, grid)
    faults += [f"{source}{' with the options given' * bool(assignments)}: {key}" for key in keys]

    if not data:  # The answers cannot be read, but their absence can be told.
        faults += [f"{file}: no such file." for file in files if not os.path.exists(file)]
    try:
        dataset = data and _load(data, split_spec or SplitSpec(), source)
        split = dataset and split_spec and _split(dataset, split_spec, search, source)
    except InputError as error:
        raise InputError(*faults, *error.faults) from None
    if faults or not (data and split_spec and search and resources and dataset and split):
        raise InputError(*faults)

    variants = variants_of(domains)
    left_out = [
        variant
        for variant in variants
        if variant.family.models_workers(variant.switches) and not dataset.answers.workers
    ]
    kept = [variant for variant in variants if variant not in left_out]
    if not kept:
        raise InputError(
            f"{source}: every variant of the space models workers, and the answers have no worker "
            "column. Name it in data.columns.worker, or add variants that do without."
        )
    plan = Plan(
        source, data, split_spec, domains, search, resources, dataset, split, kept, left_out
    )
    if grid and plan.configurations > LARGEST_GRID:
        raise InputError(
            f"{source}: the grid has {plan.configurations:,} points, and {LARGEST_GRID:,} is the "
            "most. Use fewer values, or search.sampler: tpe."
        )
    return plan


def _gather(
    source: Path, files: Sequence[str], assignments: Sequence[str], faults: list[str]
) -> document.Document:
    given = document.load(source, faults)
    data = given.get("data")
    # A path in the file is relative to the file; one on the command line, to the working folder.
    if isinstance(data, dict) and data.get("path"):
        paths = data["path"] if isinstance(data["path"], list) else [data["path"]]
        data["path"] = [
            str(source.parent / _home(path)) if isinstance(path, str) else path for path in paths
        ]
    for assignment in assignments:
        document.apply(given, assignment, faults)
    if files:
        document.put(given, ["data", "simulate"], None)
        document.put(given, ["data", "path"], list(files))
    # A block with nothing under it is an empty block.
    return {key: {} if block is None else block for key, block in given.items()}


def _home(path: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def _load(data: DataSpec, split: SplitSpec, source: Path) -> Dataset:
    keep = dict.fromkeys(split.by if isinstance(split.by, list) else [], "split.by")
    if isinstance(split.test, OwnRows):
        keep[split.test.column] = "split.test.column"
    if data.simulate:
        if keep:
            raise InputError(
                f"{source}: split names columns ({listing(keep)}), and simulated answers have "
                "none. Pass a file with --data."
            )
        return Dataset.from_rows(simulate(data.simulate).rows)
    paths = [_home(path) for path in data.path or ()]
    return Dataset.from_rows(read_answers(paths, data.columns, data.where, keep))


def _split(dataset: Dataset, spec: SplitSpec, search: SearchSpec | None, source: Path) -> Split:
    try:
        test = _own_rows(dataset, spec.test) if isinstance(spec.test, OwnRows) else spec.test
        return make_split(dataset, spec.by, test, spec.folds, search.seed if search else 0)
    except InputError as error:
        raise InputError(*(f"{source}: {fault}" for fault in error.faults)) from None


def _own_rows(dataset: Dataset, rows: OwnRows) -> Mask:
    column = dataset.rows.extra[rows.column]
    faults = [
        f'split.test.values has "{value}", which no usable row has in column "{rows.column}". '
        f"The column holds: {listing(column.unique())}."
        for value in rows.values
        if not matches(column, [value]).any()
    ]
    if faults:
        raise InputError(*faults)
    return matches(column, rows.values)
