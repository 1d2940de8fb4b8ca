"""A space's `small_study` block: keys that replace the others where the objects have features.

A study of few images is too small to train an image encoder on, so it is given features.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic import Field

from search.config.document import Change, Document, put
from search.config.sources import with_features
from search.config.space import parse_space, variants_of
from search.config.spec import DataSpec, FeatureModel, Section, Texts
from trainables.data.dataset import Dataset
from trainables.errors import InputError

KEY = "small_study"
_SECTIONS = ("split", "space", "search", "resources")


class SmallStudy(Section):
    most_images: int = Field(default=500, ge=0)
    feature_models: Texts
    split: dict[str, Any] = Field(default_factory=dict)
    space: dict[str, Any]
    search: dict[str, Any] = Field(default_factory=dict)
    resources: dict[str, Any] = Field(default_factory=dict)


def _laid_over(given: Document, keys: Document, changes: Sequence[Change]) -> Document:
    """Return a space with some keys replaced, and the user's changes above those."""
    merged = deepcopy(given)
    for section in _SECTIONS:
        for name, value in keys.get(section, {}).items():
            put(merged, [section, name], value)
    for names, value in changes:
        if names[0] in _SECTIONS:
            put(merged, names, value)
    return merged


def adapted(
    block: SmallStudy, given: Document, changes: Sequence[Change], data: DataSpec, study: Dataset
) -> tuple[Document, Dataset] | None:
    """Return the space under its block and the study with features, or None if it does not apply.

    Simulated answers are the examples of a space's own keys, and stay with those.
    """
    study = replace(study, rows=replace(study.rows, notes=[*study.rows.notes]))
    is_small = study.images and len(study.answers.objects) <= block.most_images
    merged = _laid_over(given, block.model_dump(), changes)
    suits = study.features or (is_small and not data.simulate)
    if not suits or _is_overruled(given, merged, changes):
        return None
    if not study.features:
        model, study = _with_first_model(block.feature_models, study)
        merged["data"]["features"] = {"model": model}
    study.rows.notes.append(
        f"The objects {'are few' if not data.features else 'have features'}, so the space's {KEY} "
        f"block applies, and models read features. --set {KEY}=null turns it off."
    )
    return merged, study


def _is_overruled(given: Document, merged: Document, changes: Sequence[Change]) -> bool:
    """Say whether the user asks for no model on features, or sets what only the others have."""
    faults: list[str] = []
    spaces = [parse_space(each["space"], faults) for each in (given, merged)]
    if faults:  # They are reported with the plan's.
        return False
    without, within = (
        {(each.family.name, name) for each in variants_of(space) for name in each.domains}
        for space in spaces
    )
    changed = {tuple(names[1:3]) for names, _ in changes if names[0] == "space"}
    reads = any(each.reads_features for each in variants_of(spaces[1]))
    return not reads or bool(changed & (without - within))


def _with_first_model(models: Sequence[str], study: Dataset) -> tuple[str, Dataset]:
    """Return the first of the models that can be had, and the study with its features."""
    for model, instead in pairwise(models):
        try:
            return model, with_features(study, FeatureModel(model=model))
        except InputError as error:
            study.rows.notes.append(
                f"The search goes on with {instead} as features, since {error.faults[0]}"
            )
    return models[-1], with_features(study, FeatureModel(model=models[-1]))
