"""An estimator's parameters as one configuration of one variant."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from search.config.space import Variant, parse_space, switches_by_name, variants_of
from trainables.contract import Family
from trainables.data.dataset import Dataset
from trainables.errors import InputError, suggest
from trainables.settings import Configuration
from tripletune._inputs import as_document
from tripletune._notices import notify

_SEEDS = 2**32


def family_and_switches(name: str) -> tuple[Family, Configuration]:
    known = switches_by_name()
    if not isinstance(name, str) or name not in known:
        raise InputError(f'There is no variant "{name}". {suggest(name, known)}')
    return known[name]


def variant_for(name: str, settings: Mapping[str, Any], dataset: Dataset) -> Variant:
    """Return the variant whose only configuration has these settings, if the answers suit it."""
    family, switches = family_and_switches(name)
    if not isinstance(settings.get("features"), bool | None):
        raise InputError(
            "Features go with the answers: pass read_answers(..., features=...) to fit."
        )
    given = as_document({key: value for key, value in settings.items() if value is not None})
    faults = [
        f"{key} follows from the variant, which is {name}. Choose another variant instead."
        for key in given.keys() & switches.keys()
    ]
    faults += [
        f"{key} must be a single value, got {settings[key]}. GridSearchCV and search try several."
        for key, value in given.items()
        if not isinstance(value, str)
    ]
    if faults:
        raise InputError(*faults)
    for setting in family.settings:
        if dataset.images or given.get(setting.name, setting.default) not in setting.reads_images:
            continue
        other = next(word for word in setting.words if word not in setting.reads_images)
        remedy = f'Pass a folder to read_answers(..., images=...), or set {setting.name}="{other}".'
        if setting.name in given:
            raise InputError(f"{given[setting.name]} reads images, and there are none. {remedy}")
        notify([f"There are no images, so the {setting.name} is {other}. {remedy}"])
        given[setting.name] = other
    space = parse_space({family.name: given | dict(switches)}, faults)
    if faults:
        raise InputError(*faults)
    variant = variants_of(space)[0]
    chosen = variant.configuration({})
    if family.describe(chosen).models_workers and not dataset.answers.workers:
        faults.append(
            f"{name} models workers, and the answers have no worker column. Name it in "
            'read_answers(..., columns={"worker": ...}), or choose a variant that does without.'
        )
    if family.reads_features(chosen) and not dataset.features:
        faults.append(
            f"{name} reads features, and there are none. Pass them to "
            "read_answers(..., features=...), or choose a variant that does without."
        )
    if faults:
        raise InputError(*faults)
    return variant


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
