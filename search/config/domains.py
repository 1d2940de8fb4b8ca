"""The values that one hyperparameter may take, parsed from a search space."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from search.config.spec import shown
from trainables.errors import InputError, unknown_keys
from trainables.settings import Setting, Value

_FORMS = "a value, {choices: [...]}, {low: ..., high: ...} or {same_as: ...}"
_LOG = Setting("log", False, (False, True))
_POINTS = Setting("points", 2, number=int, least=2, most=10_000)


@dataclass(frozen=True)
class Choices:
    """A hyperparameter's distinct values, sorted. A constant is a single choice."""

    values: tuple[Value, ...]

    @property
    def size(self) -> float:
        return len(self.values)

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.values

    def __contains__(self, value: Value) -> bool:
        return value in self.values

    def document(self) -> Any:
        return self.values[0] if len(self.values) == 1 else {"choices": list(self.values)}


@dataclass(frozen=True)
class Range:
    """The values from low to high, inclusive. They are whole numbers if the bounds are."""

    low: float
    high: float
    log: bool

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if isinstance(self.low, int) else math.inf

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.low, self.high

    def __contains__(self, value: Value) -> bool:
        return not isinstance(value, str) and self.low <= value <= self.high

    def position(self, value: float) -> float:
        """Return where a value lies, from 0 at `low` to 1 at `high`."""
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def at(self, position: float) -> float:
        """Return the range's value that is nearest to a position."""
        value = self.low + position * (self.high - self.low)
        if self.log:
            value = self.low * (self.high / self.low) ** position
        value = min(max(value, self.low), self.high)
        return round(value) if isinstance(self.low, int) else float(value)

    def document(self) -> Any:
        return {"low": self.low, "high": self.high, "log": self.log}


@dataclass(frozen=True)
class SameAs:
    other: str

    def document(self) -> Any:
        return {"same_as": self.other}


Domain = Choices | Range | SameAs


def parse_domain(setting: Setting, key: str, given: Any) -> Domain:
    """Parse a hyperparameter's domain, or raise InputError with a message for each error."""
    if isinstance(given, list):
        raise InputError(f"{key} is a bare list. Write {{choices: {shown(given)}}}.")
    if not isinstance(given, dict):
        return _choices(setting, _values([(setting, key, given)]))
    known = ("choices", "low", "high", "log", "points", "same_as")
    faults = unknown_keys(f"{key}.", given, known)
    try:
        domain = _parse_form(setting, key, {name: given[name] for name in known if name in given})
    except InputError as error:
        raise InputError(*faults, *error.faults) from None
    if faults:
        raise InputError(*faults)
    return domain


def _parse_form(setting: Setting, key: str, given: dict[str, Any]) -> Domain:
    if given.keys() == {"same_as"}:
        return SameAs(shown(given["same_as"]))
    if given.keys() == {"choices"}:
        values = given["choices"]
        if not isinstance(values, list) or not values:
            raise InputError(f"{key}.choices must list at least one value, got {shown(values)}.")
        return _choices(setting, _values([(setting, f"{key}.choices", each) for each in values]))
    if not given.keys() >= {"low", "high"} or given.keys() & {"choices", "same_as"}:
        raise InputError(f"{key} must be {_FORMS}, got {shown(given)}.")
    if not setting.number:
        raise InputError(f"{key} is not a number, so it has no range. Use {{choices: [...]}}.")
    return _parse_range(setting, key, given)


def _parse_range(setting: Setting, key: str, given: dict[str, Any]) -> Domain:
    bound = Setting("", 0, number=setting.number, least=setting.least, most=setting.most)
    parts = {"low": bound, "high": bound, "log": _LOG, "points": _POINTS}
    low, high, log, points = _values(
        [(part, f"{key}.{name}", given.get(name, part.default)) for name, part in parts.items()]
    )
    if low > high:
        raise InputError(f"{key}.low ({low:g}) is above its high ({high:g}). Swap them.")
    if log and low <= 0:
        raise InputError(f"{key}.low must be above 0 in a log range, got {low:g}.")
    if "points" in given:
        spaced = (np.geomspace if log else np.linspace)(low, high, points).tolist()
        whole = setting.number is int
        return _choices(setting, [round(x) if whole else float(f"{x:.12g}") for x in spaced])
    if low == high:
        return Choices((low,))
    return Choices(tuple(range(low, high + 1))) if setting.switch else Range(low, high, log)


def _values(items: list[tuple[Setting, str, Any]]) -> list[Any]:
    values, faults = [], []
    for setting, key, given in items:
        try:
            values.append(setting.parse(given if isinstance(given, str) else shown(given)))
        except ValueError as error:
            faults.append(f"{key} {error}.")
    if faults:
        raise InputError(*faults)
    return values


def _choices(setting: Setting, values: list[Value]) -> Choices:
    """Sort the values, non-numeric ones first, so that their order does not change the run."""
    words = [word for word in setting.words if word in values]
    return Choices((*words, *sorted(set(values) - set(words))))
