"""A trial before and after it runs. Every table derives from these records."""

from dataclasses import dataclass
from typing import Literal

from trainables.settings import Configuration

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


@dataclass(frozen=True)
class Record:
    proposal: Proposal
    outcome: Outcome
