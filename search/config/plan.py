"""Turning a search space into a validated plan. All bad input is found before Ray starts.

There are three steps: `parsing.parse` gives a spec, `sources.load_dataset` gives a dataset, and
`resolve` gives the plan.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from search.config import document, small_study, tuners
from search.config.parsing import Spec, parse
from search.config.sources import OnRows, fetch_files, home, load_dataset, own_test_rows
from search.config.space import Variant, variants_of
from search.config.spec import Resources, SearchSpec
from search.config.splitting import resolved, split_of
from search.config.suiting import input_faults, none_left, unsuited, without_workers
from search.config.user_code import find_modules, require_estimators
from trainables.contract import Family, Folds, Modules
from trainables.data.answers import Answers, Indices
from trainables.data.dataset import Dataset
from trainables.data.readers.tables.frames import Frame
from trainables.data.splits import Split, object_places, unit_of, with_unseen_objects
from trainables.errors import InputError, about, collecting, listing

DEFAULT_TRIALS = 240
LARGEST_GRID = 1_000_000
#: The columns with the scores of a pilot's winner, by metric.
PILOT_SCORES = {"log_loss": "pilot_log_loss", "accuracy": "pilot_accuracy"}
_PATHS = {"path", "objects", "images", "features", "workers"}


class PilotSummary(BaseModel):
    """What a run stores about the pilot that it continues, so that the pilot can be deleted."""

    path: str
    #: A hash of the pilot's answers, split and winner.
    fingerprint: str
    answers: int
    winner: str
    #: The points that each variant tries first, in the order of the pilot's leaderboard.
    starts: dict[str, list[Mapping[str, Any]]]
    #: In a split by object, each object's position in the order in which objects are held out.
    object_places: list[int] | None = None


@dataclass(frozen=True, eq=False)
class Pilot:
    """A pilot and its test `scores`, with a row for each answer: NaN unless the pilot tested it."""

    summary: PilotSummary
    scores: pd.DataFrame

    @classmethod
    def from_table(cls, summary: PilotSummary | None, table: pd.DataFrame) -> Self | None:
        return cls(summary, table[list(PILOT_SCORES.values())]) if summary else None


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a run needs, validated. Every `auto` in the `spec`'s split is resolved.

    `left_out` has the variants that do not suit the study, each with the reason. `files` holds the
    content of the files that hyperparameters name, and `modules` the code of custom estimators.
    `tuners` has the "sampler" and the "pruner" if Python passed them as objects. `pilot` is the
    earlier run that this one continues.
    """

    spec: Spec
    dataset: Dataset
    split: Split
    variants: Sequence[Variant]
    left_out: Mapping[Variant, str]
    files: Mapping[str, bytes] = field(default_factory=dict)
    modules: Modules = field(default_factory=dict)
    tuners: Mapping[str, Any] = field(default_factory=dict)
    pilot: Pilot | None = None

    @property
    def search(self) -> SearchSpec:
        return self.spec.search

    @property
    def resources(self) -> Resources:
        return self.spec.resources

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
    def unit(self) -> str:
        """What the split keeps together, in words."""
        return unit_of(self.spec.split.by, self.dataset.answers)

    @property
    def configurations(self) -> float:
        return sum(variant.size for variant in self.variants)

    @property
    def budget(self) -> int:
        """The number of trials, or the limit for `trials: auto`. No configuration is repeated."""
        default = self.configurations if self.search.sampler == "grid" else DEFAULT_TRIALS
        return int(min(self.search.most_trials or default, self.configurations))

    @property
    def split_table(self) -> pd.DataFrame:
        """Each answer's fold and cluster, and its scores in any pilot."""
        table = self.split.to_table()
        return table.join(self.pilot.scores) if self.pilot else table

    def with_inputs(self, folds: Folds) -> Folds:
        """Return the folds with the images, features and files that this plan's fits read."""
        images = self.dataset.images if self.reads_images else None
        features = self.dataset.features if self.reads_features else None
        return replace(
            folds,
            images=images.pixels if images else None,
            features=features.vectors if features else None,
            files=self.files,
            modules=self.modules,
        )

    def require_estimators(self) -> None:
        """Refuse custom estimators that cannot be fitted. This imports the user's code."""
        require_estimators(self.variants, self.modules, self.spec.source)

    def require_tuners(self) -> None:
        """Refuse a sampler that is not installed, or a tuner object that was not passed again."""
        faults = tuners.missing_packages(self.search.sampler)
        for key, known in tuners.CLASSES.items():
            if (name := getattr(self.search, key)) not in known and key not in self.tuners:
                faults.append(
                    f"search.{key} is a {name}, which a run does not store. Pass it to "
                    f"tripletune.search again, or set search.{key} to one of {listing(known)}."
                )
        if faults:
            where = document.source_name(self.spec.source)
            raise InputError(*(f"{where}: {fault}" for fault in faults))

    def with_trials(self, trials: int) -> Self:
        search = self.search.model_copy(update={"trials": trials})
        return replace(self, spec=replace(self.spec, search=search))


def make_plan(
    space: str,
    files: Sequence[str] = (),
    assignments: Sequence[str] = (),
    images: str | None = None,
    features: str | None = None,
    on_rows: OnRows | None = None,
    inherited: Sequence[document.Change] = (),
) -> Plan:
    """Return the plan that a command line describes, or raise InputError with all errors.

    The `inherited` keys replace those of the search space, and the `assignments` replace both.
    """
    source = document.locate(space)
    faults: list[str] = []
    given = read_space(source, faults)
    changes = [*inherited, *document.parse_changes(assignments, faults)]
    for change in changes:
        document.put(given, *change)
    _name_inputs(given, changes, files, {"images": images, "features": features})
    try:
        spec = parse(source, given, changes)
    except InputError as error:  # The answers cannot be read, but missing files are reported.
        missing = [f"{file}: no such file." for file in files if not os.path.exists(file)]
        raise InputError(*faults, *error.faults, *missing) from None
    return plan_for(spec.with_faults(faults), on_rows=on_rows)


def plan_for(
    spec: Spec,
    frame: Frame | None = None,
    on_rows: OnRows | None = None,
    objects: Mapping[str, Any] | None = None,
) -> Plan:
    """Load the data that a spec names, and return the plan.

    A `frame` replaces the answers in the spec, and `objects` becomes `Plan.tuners`.
    """
    try:
        dataset = load_dataset(spec, frame, on_rows)
        dataset.require_direction()
    except InputError as error:
        raise InputError(*spec.faults, *error.faults) from None
    if not spec.faults:
        spec, dataset = small_study.adapted(spec, dataset)
    plan, faults = replace(resolve(spec, dataset), tuners=objects or {}), list[str]()
    for require in (plan.require_tuners, plan.require_estimators):
        with collecting(faults):
            require()
    if faults:
        raise InputError(*faults)
    return plan


def resolve(
    spec: Spec,
    dataset: Dataset,
    split: Split | None = None,
    files: Mapping[str, bytes] | None = None,
    pilot: Pilot | None = None,
) -> Plan:
    """Choose the variants and the split that suit a dataset, or raise the spec's errors.

    A resumed run passes the `split`, the `files` and the `pilot` that it has stored.
    """
    if spec.faults:
        raise InputError(*spec.faults)
    if not dataset.answers.workers:
        space, notices = without_workers(spec.space)
        spec, dataset = replace(spec, space=space), dataset.noting(*notices)
    every = variants_of(spec.space)
    left_out = unsuited(every, dataset, spec.split, spec.search)
    variants = [variant for variant in every if variant not in left_out]
    with about(document.source_name(spec.source)):
        spec, notices = _with_split_resolved(spec, dataset, variants)
        if not split:
            split = split_of(dataset, spec.split, spec.search.seed)
        elif spec.split.by == "object":
            places = places_of(dataset.answers, spec.search.seed, pilot.summary if pilot else None)
            split = with_unseen_objects(split, dataset.answers, places)
        if faults := input_faults(variants, dataset, spec.split):
            raise InputError(*faults)
        plan = Plan(spec, dataset.noting(*notices), split, variants, left_out, pilot=pilot)
        _require_a_search(plan)
    files = fetch_files(variants, spec.source) if files is None else files
    return replace(plan, files=files, modules=find_modules(variants, spec.source))


def places_of(answers: Answers, seed: int, pilot: PilotSummary | None) -> Indices:
    """Return each object's position in the order in which a split by object holds them out."""
    return np.array(pilot.object_places) if pilot else object_places(answers, seed)


def _with_split_resolved(
    spec: Spec, dataset: Dataset, variants: Sequence[Variant]
) -> tuple[Spec, list[str]]:
    """Fill in the split's keys whose default depends on the variants or on the answers."""
    reads_images = any(variant.reads_images for variant in variants)
    defaults = {"test": own_test_rows(spec.data), "folds": 1 if reads_images else None}
    unset = defaults.keys() - spec.split.model_fields_set
    split = spec.split.model_copy(update={key: defaults[key] for key in unset if defaults[key]})
    embeds_unseen = all(variant.all_embed_new for variant in variants)
    split, notices = resolved(dataset, split, spec.search.seed, embeds_unseen)
    return replace(spec, split=split), notices


def _require_a_search(plan: Plan) -> None:
    if not plan.variants:
        raise InputError(none_left(plan.left_out))
    if plan.search.sampler == "grid" and plan.configurations > LARGEST_GRID:
        raise InputError(
            f"the grid has {plan.configurations:,} points, and the limit is {LARGEST_GRID:,}. Use "
            "fewer values, or search.sampler: tpe."
        )


def _name_inputs(
    given: document.Document,
    changes: Sequence[document.Change],
    files: Sequence[str],
    paths: Mapping[str, str | None],
) -> None:
    """Put the files given as options into the `data` block, replacing any other answers."""
    named = any(names == ["data", "dataset"] for names, _ in changes)
    if named and isinstance(data := given.get("data"), dict) and data.get("dataset"):
        data.update(path=None, simulate=None)
    if files:
        document.put(given, ["data", "simulate"], None)
        document.put(given, ["data", "dataset"], None)
        document.put(given, ["data", "path"], list(files))
    for key, path in paths.items():
        if path is not None:
            document.put(given, ["data", key], path)


def read_space(source: Path, faults: list[str]) -> document.Document:
    """Read a search space's file, and resolve its data paths relative to that file."""
    given = document.load(source, faults)
    data = given.get("data")
    for key in _PATHS & data.keys() if isinstance(data, dict) else ():
        given["data"][key] = _beside(source, given["data"][key])
    return given


def _beside(source: Path, given: Any) -> Any:
    if isinstance(given, dict) and isinstance(model := given.get("model"), str):
        return given | {"model": path} if os.path.isdir(path := _beside(source, model)) else given
    if isinstance(given, list):
        return [_beside(source, path) for path in given]
    return str(source.parent / home(given)) if given and isinstance(given, str) else given
