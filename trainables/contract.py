"""What a model family provides to a search, and all that it learns about one."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.settings import Configuration, Setting


@dataclass(frozen=True, eq=False)
class Folds:
    """Answers, and for each fold which of them are held out. A fit trains on all the others."""

    answers: Answers
    held_out: Sequence[Mask]

    def training(self, fold: int) -> Answers:
        return self.answers.take(~self.held_out[fold])

    def validation(self, fold: int) -> Answers:
        return self.answers.take(self.held_out[fold])


@dataclass(frozen=True)
class Fit:
    """One trial on one fold. `keep_model` asks for the fitted model's state in the last report."""

    trial: int
    fold: int
    configuration: Configuration
    seed: int
    keep_model: bool = False


@dataclass(frozen=True, eq=False)
class Report:
    """A step of a fit, or its failure.

    `log_probabilities` are the fold's held-out answers under the model as it now stands. A fit that
    takes several steps, such as epochs, sets `done` on the last one only.
    """

    trial: int
    fold: int
    seconds: float
    log_probabilities: Floats | None = None
    done: bool = True
    converged: bool = True
    state: bytes | None = None
    error: str | None = None


class Model(Protocol):
    """A fitted model. It speaks in the indices of the answers that it was fitted to."""

    def log_probabilities(self, triplets: Indices, worker: Indices) -> Floats:
        """A column for each of `PAIRS[query]`. UNKNOWN is the average worker or object."""

    def tables(self, answers: Answers) -> Mapping[str, pd.DataFrame]:
        """What the model learnt, by file name, under the ids of `answers`."""


class Family(Protocol):
    """A family of models. It must be cheap to import and to pickle: do heavy imports in `fit`."""

    name: str
    settings: Sequence[Setting]
    #: Whether `gpus: auto` should give its trials a GPU.
    wants_gpu: bool

    def variant(self, switches: Configuration) -> str:
        """The name of the variant that these values of the switch settings select."""

    def models_workers(self, switches: Configuration) -> bool:
        """Whether that variant needs a worker column."""

    def resolve(self, configuration: Configuration) -> Configuration:
        """The configuration with values that depend on other values worked out."""

    def steps(self, configuration: Configuration) -> int:
        """The most reports that one fit makes."""

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        """Run a pack in any order or side by side, each trial's folds in the order given.

        Yield wherever a decision could save work, with at most one report per trial. Between
        yields `stopped` may grow: those trials get no further work. A fit that raises is a report
        with an error, and ends its own trial only. Results depend on the fit alone, not the pack.
        """

    def load(self, state: bytes) -> Model:
        """The model in a report's `state`, which is a safetensors file."""
