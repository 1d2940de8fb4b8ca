"""The settings of the Bayesian family: twelve variants are one model with three switches."""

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
    """One configuration, with a value for every setting."""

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
        """Return a configuration's settings, with the default for each that it lacks."""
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

    @property
    def plain_name(self) -> str:
        workers = {"none": "", "scalar": " + care", "weights": " + viewpoints"}[self.ability]
        return ("Sparse" if self.sparse else "Bayesian") + workers + " + features" * self.features

    @property
    def in_words(self) -> str:
        geometry = (
            "It gives each object non-negative values on some axes, and a pair is chosen as the "
            "most alike by a softmax of its dot product."
            if self.sparse
            else "It places each object at a point, and a pair is chosen as the most alike in "
            "proportion to a Student-t kernel of its distance. Each object has a difficulty, which "
            "blurs the answers that involve it."
        )
        workers = {
            "none": "All workers are taken to answer alike.",
            "scalar": "Each worker has an ability, which sets how consistent their answers are.",
            "weights": "Each worker has an ability, a rate of guessing, and a weight on each axis.",
        }
        said = [geometry, workers[self.ability]]
        said += [
            "A place is a linear map of the object's features, plus its own deviation."
        ] * self.features
        said += ["Each pair also has a term of its own."] * self.pair_terms
        said.append(
            "It was fitted by mean-field variational inference, with learnt priors that switch off "
            f"those of its {self.dim:,} axes that the answers do not need."
        )
        return " ".join(said)
