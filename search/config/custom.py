"""The `custom` block of a search space, whose entries name estimators and their arguments.

Parsing the block imports no class, so an argument's type is inferred from its values.
"""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from search.config.spec import shown
from trainables.contract import Family
from trainables.errors import InputError
from trainables.registry import CUSTOM
from trainables.settings import Setting, Value

#: An entry's key in a `Space` is this prefix followed by the entry's name.
PREFIX = f"{CUSTOM.name}."
_ENTRY = re.compile(r"[^\W_][\w-]{0,39}")
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d*)", re.ASCII)
_REAL = re.compile(r"[+-]?((\d+\.\d*|\.\d+)(e[+-]?\d+)?|\d+e[+-]?\d+)", re.ASCII | re.IGNORECASE)
_EXAMPLE = "estimator: cblearn.embedding:SOE"


def entries(block: Any, reserved: Collection[str], faults: list[str]) -> dict[str, dict[str, Any]]:
    """Return the valid entries by their keys in a `Space`, and add any errors to `faults`."""
    if not isinstance(block, dict) or not block or isinstance(block.get(CUSTOM.ESTIMATOR), str):
        faults.append(
            f"space.{CUSTOM.name} must give each of your models a name, as in "
            f"{{soe: {{{_EXAMPLE}}}}}, got {shown(block)}."
        )
        return {}
    found = {}
    for name, entry in sorted(block.items()):
        try:
            found[PREFIX + name] = _checked(name, entry, reserved)
        except InputError as error:
            faults += [f"space.{PREFIX}{name}{fault}" for fault in error.faults]
    return found


def _checked(name: str, entry: Any, reserved: Collection[str]) -> dict[str, Any]:
    if not _ENTRY.fullmatch(name):
        raise InputError(" needs another name, of at most 40 letters, digits, - and _.")
    if name in reserved:
        raise InputError(f" has the name of a built-in variant. Choose another, such as my-{name}.")
    if not isinstance(entry, dict) or CUSTOM.ESTIMATOR not in entry:
        raise InputError(f" must name its class, as in {{{_EXAMPLE}}}, got {shown(entry)}.")
    estimator = entry[CUSTOM.ESTIMATOR]
    if not (isinstance(estimator, str) and CUSTOM.CLASS_NAME.fullmatch(estimator)):
        raise InputError(
            f".{CUSTOM.ESTIMATOR} must be MODULE:CLASS, as in cblearn.embedding:SOE or, for a file "
            f"mine.py, mine:Model. Got {shown(estimator)}."
        )
    if wrong := [key for key in entry if not key.isidentifier()]:
        raise InputError(*(f".{key} cannot be the name of an argument." for key in wrong))
    if lists := [key for key, given in entry.items() if isinstance(given, list)]:
        raise InputError(
            f".{lists[0]} is a bare list. To try each value, write {{choices: [...]}}. To pass the "
            "list itself, set it in a subclass."
        )
    # Sorted, so that listing the arguments in another order is the same run.
    ordered = {CUSTOM.ESTIMATOR: estimator} | dict(sorted(entry.items()))
    return {key: CUSTOM.NONE if given is None else given for key, given in ordered.items()}


def family_of_entry(key: str, entry: Mapping[str, Any]) -> Family:
    """Return a family whose only variant is this entry, with a hyperparameter for each key."""
    return CUSTOM.entry(key.removeprefix(PREFIX), [_setting(name, entry) for name in entry])


def _setting(name: str, entry: Mapping[str, Any]) -> Setting:
    given = entry[name]
    for _ in entry:  # An argument that copies another has that one's type.
        if isinstance(given, dict) and "same_as" in given:
            given = entry.get(shown(given["same_as"]))
    if is_range := isinstance(given, dict) and "choices" not in given:
        given = [given.get("low"), given.get("high")]
    elif isinstance(given, dict):
        given = given["choices"]
    values = [_typed(str(item)) for item in (given if isinstance(given, list) else [given])]
    words = sorted({value for value in values if isinstance(value, bool | str)}, key=str)
    kinds = {type(value) for value in values}
    number = float if float in kinds else int if int in kinds or is_range else None
    is_dimension = name == "n_components" and kinds == {int}
    return Setting(
        name,
        values[0] if name == CUSTOM.ESTIMATOR else "",  # The class's own defaults are unknown.
        tuple(words),
        number,
        least=1 if is_dimension else -math.inf,
        coordinates=is_dimension,
    )


def _typed(text: str) -> Value:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if _WHOLE.fullmatch(text) else float(text) if _REAL.fullmatch(text) else text
