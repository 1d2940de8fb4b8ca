"""The first step towards a plan: validating a search space's keys, without reading any data."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from search.config.document import Change, Document, put, source_name
from search.config.space import Space, parse_space, variants_of
from search.config.spec import (
    NO_SOURCE,
    DataSpec,
    Resources,
    SearchSpec,
    Section,
    SplitSpec,
    Texts,
    parse_section,
)
from trainables.errors import InputError, unknown_keys

SMALL_STUDY = "small_study"
_REPLACEABLE = ("split", "space", "search", "resources")


class SmallStudy(Section):
    """The `small_study` block: keys that replace the others if the objects have features."""

    most_images: int = Field(default=500, ge=0)
    feature_models: Texts
    split: dict[str, Any] = Field(default_factory=dict)
    space: dict[str, Any]
    search: dict[str, Any] = Field(default_factory=dict)
    resources: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Spec:
    """The blocks of the search space in the file `source`.

    A block with errors keeps its defaults, and the errors are listed in `faults`. The answers can
    then still be read, so that their errors are reported too. `small_study` holds the block of that
    name, and the spec that results from applying it.
    """

    source: Path
    data: DataSpec
    split: SplitSpec
    space: Space
    search: SearchSpec
    resources: Resources
    faults: Sequence[str] = ()
    small_study: tuple[SmallStudy, Spec] | None = None

    def with_faults(self, earlier: Sequence[str]) -> Spec:
        return replace(self, faults=[*earlier, *self.faults])


def parse(
    source: Path, document: Document, changes: Sequence[Change] = (), has_answers: bool = False
) -> Spec:
    """Validate a document to which the user's `changes` have already been applied.

    Unless the caller `has_answers`, the `data` block must name them. If that block is unusable,
    InputError is raised with all errors.
    """
    # A block with nothing under it is an empty block.
    document = {key: {} if block is None else block for key, block in document.items()}
    faults = unknown_keys("", document, ("data", *_REPLACEABLE, SMALL_STUDY))
    data = parse_section(DataSpec, "data", document.get("data", {}), faults)
    if data and not (data.has_source or has_answers):
        data = None
        faults.append(NO_SOURCE)
    split = parse_section(SplitSpec, "split", document.get("split", {}), faults)
    search = parse_section(SearchSpec, "search", document.get("search", {}), faults)
    resources = parse_section(Resources, "resources", document.get("resources", {}), faults)
    block = document.pop(SMALL_STUDY, None)
    small = parse_section(SmallStudy, SMALL_STUDY, block, faults) if block else None
    keys = document.get("search")
    is_grid = isinstance(keys, dict) and keys.get("sampler") == "grid"
    space = parse_space(document.get("space"), faults, is_grid)

    where = source_name(source) + (" with the options given" if changes else "")
    faults = [f"{where}: {fault}" for fault in faults]
    if not data:
        raise InputError(*faults)
    blocks = split or SplitSpec(), space, search or SearchSpec(), resources or Resources()
    spec = Spec(source, data, *blocks, faults)
    if small and not faults:
        other = parse(source, _merged(document, small, changes), changes, has_answers)
        if other.faults or not _is_overruled(space, other.space, changes):
            return replace(spec, small_study=(small, other))
    return spec


def _merged(document: Document, block: SmallStudy, changes: Sequence[Change]) -> Document:
    """Return the document with the block's keys applied, and then the user's changes."""
    merged = deepcopy({key: document[key] for key in _REPLACEABLE if key in document})
    for section in _REPLACEABLE:
        for name, value in getattr(block, section).items():
            put(merged, [section, name], value)
    for names, value in changes:
        if names[0] in _REPLACEABLE:
            put(merged, names, value)
    return document | merged


def _is_overruled(own: Space, of_block: Space, changes: Sequence[Change]) -> bool:
    """Return True if the user's changes rule out the `small_study` block.

    They do so if no model of the block reads features any more, or if they set a hyperparameter
    that the block's models lack.
    """
    without, within = (
        {(variant.family.name, name) for variant in variants_of(space) for name in variant.domains}
        for space in (own, of_block)
    )
    changed = {tuple(names[1:3]) for names, _ in changes if names[0] == "space"}
    reads_features = any(variant.reads_features for variant in variants_of(of_block))
    return not reads_features or bool(changed & (without - within))
