"""Users' own estimators as a family that a search can use."""

import math
import time
import traceback
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from pathlib import Path

from trainables.contract import Cost, Description, Family, Fit, Folds, Model, Modules, Report, Size
from trainables.custom import estimators, modules
from trainables.custom.model import CustomModel
from trainables.errors import InputError
from trainables.settings import Configuration, Setting

#: The arguments that a configuration can only hold as text. They count even in quotation marks.
_WORDS: dict[object, object] = {"null": None, "inf": math.inf, ".inf": math.inf, "-inf": -math.inf}


class Custom(Family):
    """Each entry of the block `custom` is one variant, with hyperparameters of its own.

    A configuration names its class under `estimator`, and its other keys are the arguments. So any
    instance can fit any entry, and only those from `entry` know an entry's name and `settings`.
    """

    name = "custom"
    ESTIMATOR = "estimator"
    #: The form of that key's value.
    CLASS_NAME = estimators.NAME
    #: The value that stands for None among the arguments.
    NONE = "null"

    def __init__(self, variant: str = name, settings: Sequence[Setting] = ()) -> None:
        self._variant, self.settings = variant, settings

    def entry(self, name: str, settings: Sequence[Setting]) -> "Custom":
        return Custom(name, settings)

    def variant(self, switches: Configuration) -> str:
        return self._variant

    def describe(self, configuration: Configuration) -> Description:
        default = next((own.default for own in self.settings if own.name == self.ESTIMATOR), "")
        module, _, kind = str(configuration.get(self.ESTIMATOR, default)).partition(":")
        return Description(
            f"Custom: {kind}"[:32],
            phrase=f"an embedding from the custom estimator {kind}",
            in_words=f"The estimator {kind} came from the module {module}. The probability of "
            "choosing a pair as the most alike fell exponentially with its distance or its squared "
            "distance, divided by a temperature. We chose between these forms, and set the "
            "temperature, on a fifth of the training questions, with a fit to the other questions.",
            kind="custom estimators",
            meanings={key.name: key.name for key in self.settings if key.name != self.ESTIMATOR},
        )

    def cost(self, configuration: Configuration, size: Size) -> Cost:
        asked = configuration.get("n_components")
        parameters = size.objects * (asked if isinstance(asked, int) else size.dimensions or 1)
        return Cost(parameters, 8 * parameters)

    def find_modules(self, names: Iterable[str], folders: Sequence[Path]) -> Modules:
        """Read the user's own files behind the estimators with these names. Nothing is run."""
        return modules.find_modules([name.partition(":")[0] for name in names], folders)

    def faults(
        self, name: str, arguments: Collection[str], whole_ranges: Collection[str], own: Modules
    ) -> dict[str, str]:
        """Import an estimator, and return what is wrong by key. Each text completes "<key> ...".

        `whole_ranges` are the arguments that would take a range's whole numbers only.
        """
        try:
            with modules.forgotten_afterwards(own), modules.importable(own):
                kind = estimators.estimator_class(name)
        except InputError as error:
            return {self.ESTIMATOR: f"is {name}, which {error}.".replace("?.", "?")}
        return estimators.argument_faults(kind, arguments) | {
            key: f"has whole numbers as its bounds, and its default is {parameter.default}. For "
            "real numbers write a bound with a point, as in 1.0. For whole numbers use choices."
            for key, parameter in (estimators.parameters_of(kind) or {}).items()
            if key in whole_ranges and isinstance(parameter.default, float)
        }

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        failed: set[int] = set()
        for fit in pack:
            if fit.trial not in stopped and fit.trial not in failed:
                report = self._report(fit, folds, device)
                failed.update([fit.trial] if report.error else [])
                yield [report]

    def load(self, state: bytes) -> Model:
        return CustomModel.from_bytes(state)

    def _report(self, fit: Fit, folds: Folds, device: str) -> Report:
        from trainables.custom.fitting import EmbeddingError, fit_estimator

        arguments = {key: _WORDS.get(value, value) for key, value in fit.configuration.items()}
        name, began = str(arguments.pop(self.ESTIMATOR)), time.perf_counter()
        try:
            with modules.importable(folds.modules):
                kind = estimators.estimator_class(name)
                began = time.perf_counter()
                model = fit_estimator(kind, arguments, folds.training(fit.fold), fit.seed, device)
        except (InputError, EmbeddingError) as error:
            reason = str(error)
        except (Exception, SystemExit) as error:  # Whatever it is, it must cost only this trial.
            reason = f"raised {estimators.described(error)}{_place(error, name)}"
        else:
            held_out = folds.validation(fit.fold)
            return Report(
                fit.trial,
                fit.fold,
                time.perf_counter() - began,
                model.log_probabilities(held_out.triplets, held_out.worker),
                state=model.to_bytes() if fit.keep_model else None,
                dimensions=model.dimensions,
            )
        return Report(fit.trial, fit.fold, time.perf_counter() - began, error=f"{name} {reason}")


def _place(error: BaseException, name: str) -> str:
    """Return the file and line where an error last passed through the estimator's package."""
    package = name.partition(":")[0].partition(".")[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return places[-1] if places else ""
