"""Crowd-(t)STE as a family that a search can use."""

from collections.abc import Container, Iterator, Sequence

from trainables.contract import (
    Cost,
    Description,
    Family,
    Fit,
    Folds,
    Model,
    Report,
    Scheduling,
    Size,
)
from trainables.crowdste.description import describe
from trainables.crowdste.model import CrowdSTEModel
from trainables.crowdste.parameters import Shapes
from trainables.crowdste.settings import SETTINGS, Settings, variant_name
from trainables.garbage import collection_paused
from trainables.settings import Configuration, Setting

#: A cautious estimate, not measured on a GPU. At this size a core takes some 20 ms for a pass of 32
#: fits, several times what torch should need to launch one.
FEWEST_FOR_GPU = 200_000
#: With more workers, matrix ability slows a search from minutes to a quarter of an hour or more.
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
    scheduling = Scheduling(batches=True, gpu_from_answers=FEWEST_FOR_GPU, is_thread_safe=True)

    def variant(self, switches: Configuration) -> str:
        return variant_name(switches)

    def describe(self, configuration: Configuration) -> Description:
        return describe(Settings.of(configuration))

    def cost(self, configuration: Configuration, size: Size) -> Cost:
        settings = Settings.of(configuration)
        parameters = Shapes(settings, size.objects, size.workers).size
        is_slow = settings.ability == "matrix" and size.workers > MOST_WITH_MATRIX
        slow_part = f"a matrix for each of {size.workers:,} workers" if is_slow else None
        return Cost(parameters, _BYTES_PER_PARAMETER * parameters, slow_part)

    def reference_models(
        self, dimensions: int, has_workers: bool
    ) -> dict[str, list[Configuration]]:
        """Return the configurations by which numbers of dimensions are compared.

        Each model's description maps to its configurations, in order of the penalty on the
        embedding. Nothing but the size of the embedding changes with `dimensions`.
        """
        fixed = {**self.quick_model(dimensions, has_workers), "lambda1": 1.0, "lambda2": 3.0}
        fixed |= {"difficulty": True, "scalar_difficulty": True}
        abilities = "an ability parameter for each participant, and " if has_workers else "and "
        return {
            f"a stochastic triplet embedding with a Student-t similarity function "
            f"(df = {alpha:g}), {abilities}a noise parameter for each object": [
                fixed | {"alpha": alpha, "lambda0": penalty} for penalty in _REFERENCE_PENALTIES
            ]
            for alpha in _REFERENCE_ALPHAS
        }

    def quick_model(self, dimensions: int, has_workers: bool) -> Configuration:
        """Return the configuration that compares conditions. Its model has gradients."""
        ability = "scalar" if has_workers else "none"
        return {"kernel": "student_t", "ability": ability, "difficulty": False, "dim": dimensions}

    def resolve(self, configuration: Configuration) -> Configuration:
        settings = Settings.of(configuration)
        return {name: getattr(settings, name) for name in configuration}

    def load_kernel(self) -> None:
        """Load the compiled code now, and not at the first fit."""
        # A third of the time would go to searching numba's new objects for garbage.
        with collection_paused():
            from trainables.crowdste.packs import load_kernel

            load_kernel()

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        if device == "cpu":
            self.load_kernel()
        from trainables.crowdste.packs import fit_pack

        return fit_pack(pack, folds, stopped, device)

    def load(self, state: bytes) -> Model:
        return CrowdSTEModel.from_bytes(state)
