"""The hyperparameters of the Bayesian family. Three switches select its twelve variants."""

from dataclasses import dataclass
from typing import Any, Self

from trainables.settings import Configuration, Setting

SETTINGS = (
    Setting("geometry", "distance", ("distance", "sparse"), switch=True),
    Setting("ability", "none", ("none", "scalar", "weights"), switch=True),
    Setting("features", False, (False, True), switch=True, reads_features=(True,)),
    Setting("dim", 16, number=int, least=1, most=1000, coordinates=True),
    Setting("pair_terms", True, (False, True)),
    Setting("worth", 1.0, number=float, least=0.01, most=10),
    Setting("warm_up", 0.1, number=float, most=1),
    Setting("steps", 500, number=int, least=10, most=1_000_000),
)


@dataclass(frozen=True)
class Settings:
    """One configuration, with a value for every hyperparameter."""

    geometry: str
    ability: str
    features: bool
    dim: int
    pair_terms: bool
    worth: float
    warm_up: float
    steps: int

    @classmethod
    def of(cls, configuration: Configuration) -> Self:
        """Return a configuration's hyperparameters, with defaults for any that are missing."""
        values: dict[str, Any] = {each.name: each.default for each in SETTINGS}
        values.update(configuration)
        return cls(**values)

    @property
    def sparse(self) -> bool:
        return self.geometry == "sparse"

    @property
    def variant(self) -> str:
        """`bayes` or `sparse`, with -s or -w for scalar ability or weights, and -f for features."""
        workers = {"none": "", "scalar": "-s", "weights": "-w"}[self.ability]
        return ("sparse" if self.sparse else "bayes") + workers + "-f" * self.features
