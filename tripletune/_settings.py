"""Conversion of an estimator's parameters into one configuration of one variant."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from search.config.space import Variant, parse_space, switches_by_name, variants_of
from trainables.contract import Family, Folds
from trainables.data.dataset import Dataset
from trainables.errors import InputError, suggest
from trainables.registry import CUSTOM, FAMILIES
from trainables.settings import Configuration
from tripletune._inputs import as_document
from tripletune._notices import notify

DEFAULT_VARIANT = "tste"
NOT_HYPERPARAMETERS = ("variant", "random_state", "device")
_SEEDS = 2**32


def hyperparameter_names() -> list[str]:
    return [setting.name for family in FAMILIES.values() for setting in family.settings]


def family_and_switches(name: str, keywords: Mapping[str, Any]) -> tuple[Family, Configuration]:
    """Return a variant's family and switches. With `estimator`, any name is a custom variant."""
    if keywords.get(CUSTOM.ESTIMATOR) is not None:
        return CUSTOM, {}
    known = switches_by_name()
    if not isinstance(name, str) or name not in known:
        raise InputError(f'There is no variant "{name}". {suggest(name, known)}')
    return known[name]


def space_of(name: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return a `space` block whose only configuration is given by an estimator's keywords."""
    family, switches = family_and_switches(name, keywords)
    if not isinstance(keywords.get("features"), bool | None) and family is not CUSTOM:
        raise InputError(
            "Attach features to the answers: pass read_answers(..., features=...) to fit."
        )
    own = {key: value for key, value in keywords.items() if key not in NOT_HYPERPARAMETERS}
    if family is CUSTOM:  # None is passed on to the user's class, but `dim=None` means unset.
        own = {key: CUSTOM.NONE if own[key] is None and key != "dim" else own[key] for key in own}
        name = CUSTOM.name if name == DEFAULT_VARIANT else name
    given = as_document({key: value for key, value in own.items() if value is not None})
    faults = [
        f"{key} follows from the variant, which is {name}. Choose another variant instead."
        for key in given.keys() & switches.keys()
    ]
    faults += [
        f"{key} must be a single value, got {own[key]}. To try several, use GridSearchCV or "
        "tripletune.search."
        for key, value in given.items()
        if not isinstance(value, str)
    ]
    if faults:
        raise InputError(*faults)
    return {family.name: {str(name): given} if family is CUSTOM else given | dict(switches)}


def variant_for(name: str, keywords: Mapping[str, Any], inputs: Folds) -> Variant:
    """Return a variant with these keywords as its only configuration, and check its inputs."""
    family, _ = family_and_switches(name, keywords)
    given = (document := space_of(name, keywords))[family.name]
    for setting in family.settings:
        reads_images = given.get(setting.name, setting.default) in setting.reads_images
        if inputs.images is not None or not reads_images:
            continue
        other = next(word for word in setting.words if word not in setting.reads_images)
        remedy = f'Pass a folder to read_answers(..., images=...), or set {setting.name}="{other}".'
        if setting.name in given:
            raise InputError(f"{given[setting.name]} reads images, and there are none. {remedy}")
        notify([f"There are no images, so the {setting.name} is {other}. {remedy}"])
        given[setting.name] = other
    faults: list[str] = []
    space = parse_space(document, faults)
    if faults:
        raise InputError(*faults)
    variant = variants_of(space)[0]
    chosen = variant.configuration({})
    if family.describe(chosen).models_workers and not inputs.answers.workers:
        faults.append(
            f"{name} models workers, and the answers have no worker column. Name it in "
            'read_answers(..., columns={"worker": ...}), or choose a variant that ignores workers.'
        )
    if family.reads_features(chosen) and inputs.features is None:
        faults.append(
            f"{name} reads features, and there are none. Pass them to "
            "read_answers(..., features=...), or choose a variant that needs none."
        )
    if faults:
        raise InputError(*faults)
    return variant


def inputs_of(dataset: Dataset, folds: Folds) -> Folds:
    """Return the folds with all of a study's images and features."""
    images, features = dataset.images, dataset.features
    return replace(
        folds,
        images=images.pixels if images else None,
        features=features.vectors if features else None,
    )


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    """Return the seed that a `random_state` stands for. No global generator is touched."""
    if random_state is None:
        return int(np.random.default_rng().integers(_SEEDS))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS, dtype=np.int64))
    if isinstance(random_state, Integral) and 0 <= random_state < _SEEDS:
        return int(random_state)
    raise InputError(
        f"random_state must be a whole number from 0 to {_SEEDS - 1:,}, a RandomState or None, "
        f"got {random_state!r}."
    )
