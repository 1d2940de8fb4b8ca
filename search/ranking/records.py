"""A trial before and after it runs. Every table derives from these records."""

import math
from dataclasses import dataclass
from typing import Literal

from trainables.settings import Configuration
from trainables.stats.metrics import Metric

State = Literal["complete", "pruned", "failed"]


@dataclass(frozen=True)
class Proposal:
    """A configuration to try. Trials are numbered from 0 across all variants."""

    trial: int
    variant: str
    family: str
    configuration: Configuration
    seed: int


@dataclass(frozen=True)
class Outcome:
    """How a trial ended. Scores cover the folds that it reached; a failed trial has none."""

    state: State
    fits: int
    seconds: float
    node: str
    val_log_loss: float | None = None
    val_log_loss_se: float | None = None
    val_accuracy: float | None = None
    converged: bool | None = None
    error: str | None = None
    warning: str | None = None
    #: These two only where the search's metric needs them.
    val_aggregation_accuracy: float | None = None
    val_metric_se: float | None = None
    #: How many dimensions its fits really use: the median over the folds.
    dimensions: int | None = None

    def score(self, metric: Metric) -> float:
        value: float | None = getattr(self, f"val_{metric}")
        return math.nan if value is None else value

    def loss(self, metric: Metric) -> float:
        """Return the score in a form in which lower is better."""
        return self.score(metric) if metric == "log_loss" else 1 - self.score(metric)

    def standard_error(self, metric: Metric) -> float:
        error = self.val_log_loss_se if metric == "log_loss" else self.val_metric_se
        return math.nan if error is None else error


@dataclass(frozen=True)
class Record:
    proposal: Proposal
    outcome: Outcome
