"""A pack of trials on its worker process, which scores and prunes them without the driver."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import median_high
from typing import Any

from search.engine.packs import Pack
from search.ranking.records import Outcome, State
from search.store.checkpoints import KeptTrial, Progress
from search.study.pruning import Limits
from search.study.scoring import Scoring, ValidationFolds
from trainables.contract import Report


@dataclass
class Running:
    """How far a trial has come, its loss after each step, and the limits that it must keep to."""

    progress: Progress
    losses: dict[int, float]
    limits: Limits


@dataclass(frozen=True)
class Step:
    """What the driver learns of the step with this `number` of a trial.

    The last step has the `outcome`, and that of a complete trial also what may be `kept` of it.
    """

    trial: int
    number: int
    loss: float | None = None
    checkpoint: Progress | None = None
    outcome: Outcome | None = None
    kept: KeptTrial | None = None
    batched: bool = False


@dataclass(frozen=True)
class TrialPack(Pack):
    """The remaining fits of some trials. Its results are their `Step`s."""

    running: dict[int, Running] = field(repr=False)

    def revise(self, limits: Mapping[int, Limits]) -> None:
        for trial, each in limits.items():
            self.running[trial].limits = each

    def _results(self, reports: list[Report], folds: Any, stopped: set[int]) -> list[Step]:
        steps = [_step(self.running[each.trial], each, folds) for each in reports]
        stopped.update(each.trial for each in steps if each.outcome)
        return steps


def _step(running: Running, report: Report, folds: ValidationFolds) -> Step:
    progress, scoring = running.progress, folds.scoring
    progress.add(report)
    reports = progress.latest
    batched = any(each.batched for each in reports.values())
    step = Step(report.trial, progress.steps, batched=batched)
    if report.error:
        outcome = Outcome("failed", len(reports), progress.seconds, "", error=report.error)
        return replace(step, outcome=outcome)
    if sum(each.done for each in reports.values()) == len(folds.held_out):
        kept = KeptTrial(scoring.log_probabilities(reports), reports[0].state)
        return replace(step, outcome=_outcome("complete", progress, scoring), kept=kept)
    loss = running.losses[step.number] = scoring.loss(reports)
    if running.limits.prune(step.number, running.losses):
        return replace(step, loss=loss, outcome=_outcome("pruned", progress, scoring))
    return replace(step, loss=loss, checkpoint=progress if report.checkpoint else None)


def _outcome(state: State, progress: Progress, scoring: Scoring) -> Outcome:
    """Return the outcome of a trial with a score. The driver adds the node."""
    reports = progress.latest.values()
    scores: dict[str, Any] = scoring.scores(progress.latest)
    used = [each.dimensions for each in reports if each.dimensions is not None]
    return Outcome(
        state,
        len(reports),
        progress.seconds,
        node="",
        converged=all(each.converged for each in reports),
        warning=next((each.warning for each in reports if each.warning), None),
        dimensions=median_high(used) if used else None,
        **scores,
    )
