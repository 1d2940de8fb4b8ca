"""Crowd-(t)STE as a family that a search can use."""

from collections.abc import Container, Iterator, Sequence

from trainables.citations import Citation
from trainables.contract import Family, Fit, Folds, Model, Report
from trainables.crowdste.model import CrowdSTEModel
from trainables.crowdste.parameters import Shapes
from trainables.crowdste.settings import (
    SETTINGS,
    Settings,
    has_ability,
    has_difficulty,
    in_words,
    plain_name,
    variant_name,
)
from trainables.settings import Configuration, Setting

#: A cautious estimate, not measured on a GPU. At this size a core takes some 20 ms for a pass of 32
#: fits, several times what torch should need to launch one.
FEWEST_FOR_GPU = 200_000
#: With more workers, matrix ability makes a search of minutes one of a quarter of an hour or more.
MOST_WITH_MATRIX = 1000
#: Measured at 110 to 150 on fits of 2 to 4 million parameters. Most is the optimiser's history.
_BYTES_PER_PARAMETER = 120
#: The reference model's kernels run from a heavy tail to a nearly Gaussian one.
_REFERENCE_ALPHAS = (1.0, 5.0, 25.0)
_REFERENCE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


class CrowdSTE(Family):
    """The twelve variants. A fit is a single step, so a trial can stop only between folds."""

    name = "crowdste"
    settings: Sequence[Setting] = SETTINGS
    tables = ("embedding", "workers", "objects")
    has_map = batches = True
    citations: Sequence[Citation] = (
        Citation(
            ("J. Li", "L. R. Endo", "H. Kashima"),
            "Label Aggregation for Crowdsourced Triplet Similarity Comparisons",
            "ICONIP",
            2021,
        ),
        Citation(
            ("L. van der Maaten", "K. Weinberger"), "Stochastic Triplet Embedding", "MLSP", 2012
        ),
    )

    def variant(self, switches: Configuration) -> str:
        return variant_name(switches)

    def models_workers(self, switches: Configuration) -> bool:
        return has_ability(switches)

    def has_viewpoints(self, switches: Configuration) -> bool:
        return switches.get("ability") == "matrix"

    def plain_name(self, switches: Configuration) -> str:
        return plain_name(switches)

    def in_words(self, configuration: Configuration) -> str:
        return in_words(Settings.of(configuration))

    def reference_models(
        self, dimensions: int, has_workers: bool
    ) -> dict[str, list[Configuration]]:
        fixed = {**self.for_many_fits(dimensions, has_workers), "lambda1": 1.0, "lambda2": 3.0}
        fixed |= {"difficulty": True, "scalar_difficulty": True}
        abilities = "an ability for each worker and " * has_workers
        return {
            f"t-STE (alpha = {alpha:g}) with {abilities}a difficulty for each object": [
                fixed | {"alpha": alpha, "lambda0": penalty} for penalty in _REFERENCE_PENALTIES
            ]
            for alpha in _REFERENCE_ALPHAS
        }

    def for_many_fits(self, dimensions: int, has_workers: bool) -> Configuration:
        ability = "scalar" if has_workers else "none"
        return {"kernel": "student_t", "ability": ability, "difficulty": False, "dim": dimensions}

    def is_baseline(self, switches: Configuration) -> bool:
        return not has_ability(switches) and not has_difficulty(switches)

    def is_slow(self, switches: Configuration, objects: int, workers: int) -> str | None:
        slow = switches["ability"] == "matrix" and workers > MOST_WITH_MATRIX
        return f"a matrix for each of {workers:,} workers" if slow else None

    def method(self, switches: Configuration) -> str:
        plain = variant_name({**switches, "ability": "none", "difficulty": False})
        return plain if self.is_baseline(switches) else f"crowd-{plain}"

    def parameters(self, configuration: Configuration, objects: int, workers: int) -> int:
        return Shapes(Settings.of(configuration), objects, workers).size

    def memory(self, configuration: Configuration, objects: int, workers: int) -> int:
        return _BYTES_PER_PARAMETER * self.parameters(configuration, objects, workers)

    def resolve(self, configuration: Configuration) -> Configuration:
        settings = Settings.of(configuration)
        return {name: getattr(settings, name) for name in configuration}

    def gains_from_gpu(self, answers: int) -> bool:
        return answers >= FEWEST_FOR_GPU

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        from trainables.crowdste.packs import fit_pack

        return fit_pack(pack, folds, stopped, device)

    def load(self, state: bytes) -> Model:
        return CrowdSTEModel.from_bytes(state)
