"""A pack of search trials on its worker process, which scores them after every step."""

from dataclasses import dataclass, field
from statistics import median_high
from typing import Any

from search.engine.packs import Pack
from search.ranking.records import Outcome
from search.store.checkpoints import KeptTrial, Progress
from search.study.scoring import ValidationFolds
from trainables.contract import Report


@dataclass(frozen=True)
class Step:
    """The result of step `number` of a trial.

    `outcome` is what the trial's outcome would be if it ended here. Before the last step its state
    is therefore "pruned", and the driver decides whether it applies. `batched` means that a GPU ran
    the fits together.
    """

    trial: int
    number: int
    outcome: Outcome
    checkpoint: Progress | None = None
    kept: KeptTrial | None = None
    batched: bool = False


@dataclass(frozen=True)
class TrialPack(Pack):
    """The remaining fits of some trials, and each trial's `progress`. Its results are `Step`s."""

    progress: dict[int, Progress] = field(repr=False)

    def _results(self, reports: list[Report], folds: ValidationFolds) -> list[Step]:
        return [_step(self.progress[report.trial], report, folds) for report in reports]


def _step(progress: Progress, report: Report, folds: ValidationFolds) -> Step:
    progress.add(report)
    reports = progress.latest.values()
    batched = any(latest.batched for latest in reports)
    if report.error:
        outcome = Outcome("failed", len(reports), progress.seconds, node="", error=report.error)
        return Step(report.trial, progress.steps, outcome, batched=batched)
    is_complete = sum(latest.done for latest in reports) == len(folds.held_out)
    scores: dict[str, Any] = folds.scores(progress.latest)
    dimensions = [latest.dimensions for latest in reports if latest.dimensions is not None]
    outcome = Outcome(
        "complete" if is_complete else "pruned",
        len(reports),
        progress.seconds,
        node="",  # The driver knows it.
        converged=all(latest.converged for latest in reports),
        warning=next((latest.warning for latest in reports if latest.warning), None),
        dimensions=median_high(dimensions) if dimensions else None,
        **scores,
    )
    if is_complete:
        kept = KeptTrial(folds.log_probabilities(progress.latest), progress.latest[0].state)
        return Step(report.trial, progress.steps, outcome, kept=kept, batched=batched)
    checkpoint = progress if report.checkpoint else None
    return Step(report.trial, progress.steps, outcome, checkpoint, batched=batched)
