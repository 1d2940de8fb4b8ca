"""How a family declares its hyperparameters: valid values, defaults and applicable variants."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

Value = bool | int | float | str
Configuration = Mapping[str, Value]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def as_text(value: Value) -> str:
    """Return a hyperparameter's value as text, rounding a float to three significant digits."""
    if isinstance(value, float):
        return f"{float(f'{value:.3g}'):g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_assignments(configuration: Configuration) -> list[str]:
    return [f"{name}={as_text(value)}" for name, value in configuration.items()]


@dataclass(frozen=True)
class Setting:
    """The declaration of one hyperparameter.

    A valid value is one of `words`, or a `number` from `least` to `most`. With `fetch`, any text
    is valid. The other fields are:

    - `switch`: the values of a family's switches together select the variant.
    - `applies`: returns whether a variant has this hyperparameter. It receives the values of the
      switches, and of the hyperparameters that the search space holds constant.
    - `reads_images`, `reads_features`: the values with which the model computes the objects'
      coordinates from their images or features, and therefore requires them.
    - `fetch`: returns the content of the file that a value names, if any, looking in the given
      folders. It runs once before any fit. The text of its InputError follows the key's name.
    - `coordinates`: the product of these hyperparameters is the number of coordinates per object.
    - `needs_workers`: the hyperparameter stays at its default if the answers have no workers.
    """

    name: str
    default: Value
    words: tuple[Value, ...] = ()
    number: type[int] | type[float] | None = None
    least: float = 0
    most: float = math.inf
    switch: bool = False
    applies: Callable[[Configuration], bool] = lambda switches: True
    reads_images: tuple[Value, ...] = ()
    reads_features: tuple[Value, ...] = ()
    fetch: Callable[[str, Sequence[Path]], bytes | None] | None = None
    coordinates: bool = False
    needs_workers: bool = False

    def parse(self, given: Value) -> Value:
        """Return `given` as a valid value. The text of a ValueError follows the key's name."""
        text = str(given)
        for word in self.words:
            if word == (_TRUTH.get(text.lower()) if isinstance(word, bool) else text):
                return word
        if self.fetch:
            return text
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not self.number or not math.isfinite(number) or number != self.number(number):
            raise ValueError(f'must be {self._legal()}, got "{text}"')
        if number < self.least:
            raise ValueError(f"must be at least {self.least:g}, got {text}")
        if number > self.most:
            raise ValueError(f"must be at most {self.most:g}, got {text}")
        return self.number(number)

    def _legal(self) -> str:
        legal = [str(word).lower() for word in self.words]
        if self.number:
            legal.insert(0, "a whole number" if self.number is int else "a number")
        return " or ".join(legal)


#: The Student-t kernel's degrees of freedom.
ALPHA = Setting(
    "alpha",
    "auto",
    ("auto",),
    number=float,
    least=1e-6,
    most=1e6,
    applies=lambda known: known.get("kernel") != "gaussian",
)


class KernelSettings:
    """A base for a dataclass of a family's hyperparameters that includes `kernel` and `alpha`."""

    declared: ClassVar[Sequence[Setting]]
    kernel: str
    alpha: float

    @classmethod
    def of(cls, configuration: Configuration) -> Self:
        """Return a configuration's hyperparameters, with defaults for any that are missing."""
        values: dict[str, Any] = {each.name: each.default for each in cls.declared}
        values.update(configuration)
        if values["alpha"] == "auto":  # The paper's dim - 1 would be 0 in one dimension.
            values["alpha"] = float(max(values["dim"] - 1, 1))
        return cls(**values)

    @property
    def kernel_alpha(self) -> float | None:
        """The Student-t kernel's degrees of freedom, or None for the Gaussian kernel."""
        return self.alpha if self.kernel == "student_t" else None
