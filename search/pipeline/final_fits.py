"""After the selection: score each row on the test split, and refit and examine the winner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from search.engine.fit_queue import FitQueue
from search.engine.packs import checked
from search.errors import RunError
from search.findings.diagnostics import HALVES, Subset
from search.findings.tables import HeldOutScores
from search.ranking.records import Record
from search.store.checkpoints import KeptTrials
from trainables.contract import Fit, Folds, MapModel, Report
from trainables.data.answers import Answers, Floats, Mask
from trainables.data.splits import TEST, Masks, Split
from trainables.registry import FAMILIES
from trainables.stats.viewpoints import HeldOutFit

# The "folds" of the final fits: the test answers held out, nothing held out, then each part, and
# then the search's own validation folds.
_WITHOUT_TEST, _ALL = 0, 1
#: The part that repeats the saved model's fit under another seed.
_RESEEDED = "another seed"

#: Subsets of the answers for the diagnostics, by the name of a half or by their share.
Parts = Mapping[str | float, Subset]


@dataclass(frozen=True, eq=False)
class FinalResults:
    """What the final fits gave."""

    #: By trial: the validation answers' log-probabilities fold after fold, the test answers'
    #: (followed by the average worker's), and the model that gave the latter if it was kept.
    validation: dict[int, Floats]
    test: dict[int, Floats]
    tested_models: dict[int, bytes]
    #: The winner's model, and what its fit reported.
    model: bytes
    converged: bool
    warning: str | None
    #: The winner's predictions for answers that it was not fitted to, and the models that gave
    #: them if those have worker weights.
    held_out: list[HeldOutScores]
    held_out_fits: list[HeldOutFit]
    #: The parts, and the winner's fits to them that did not fail.
    parts: Parts
    part_reports: dict[str | float, Report]
    #: Other fits of the winner, with which the reproducibility of its axes is measured.
    replicates: list[MapModel]
    notices: list[str]


class FinalFits:
    """The final fits of the `leaders`, of which the first is the winner. Run `queue` on `folds`.

    With `scores`, every leader is scored on the test split, and `keep_models` asks for the models
    that did that. The winner is also fitted to each of the `parts`.
    """

    def __init__(
        self,
        leaders: Sequence[Record],
        answers: Answers,
        split: Split,
        kept: KeptTrials,
        refit: bool,
        keep_models: bool = False,
        parts: Parts | None = None,
        scores: bool = True,
    ) -> None:
        self._winner, self._scored = leaders[0], leaders if scores else ()
        self._family = FAMILIES[self._winner.proposal.family]
        configuration = self._winner.proposal.configuration
        self._described = self._family.describe(configuration)
        # Without features, each connected component has axes of its own.
        self._has_common_axes = (
            self._family.reads_features(configuration) or not answers.groups().any()
        )
        self._parts = dict(parts or {})
        if self._has_common_axes and not self._described.is_rotatable:
            nothing = np.zeros(len(answers), bool)
            self._parts[_RESEEDED] = Subset(split.training(TEST) | refit, nothing)
        self.folds = _folds(answers, split, list(self._parts.values()))
        self._fold_of_part = {name: fold for fold, name in enumerate(self._parts, 2)}
        self._validation = range(2 + len(self._parts), len(self.folds.held_out))
        self._has_test = bool(split.scored(TEST).any())
        self._saved = _ALL if refit else _WITHOUT_TEST
        self._judging: list[int] = []  # The folds on which the workers are judged.
        if self._described.has_map and answers.workers:
            self._judging = [_WITHOUT_TEST, *self._validation][0 if self._has_test else 1 :]
        self._keep_models, self._checkpoints = keep_models, kept.checkpoints
        self._records = {record.proposal.trial: record for record in leaders}
        self._kept = {trial: kept.load(record) for trial, record in self._records.items()}
        self.queue = FitQueue(kept.checkpoints)
        for record in leaders:
            for fold, keep_model in self._wanted(record).items():
                self._add(record, fold, keep_model)

    @property
    def seconds(self) -> float:
        """About how long the remaining fits will take, by their trials' time for a fold."""
        outcomes = (self._records[fit.trial].outcome for fit in self.queue.remaining)
        return sum(outcome.seconds / outcome.fits for outcome in outcomes)

    def drop_checkpoints(self, keep_own: bool = False) -> None:
        """Delete the stored final fits. `keep_own` keeps the current ones, for an extended run."""
        self._checkpoints.drop("final-*", but=self.queue.checkpoint_names if keep_own else [])

    def result(self) -> FinalResults:
        """Collect the results once the queue has run. Raise RunError if the winner's fit failed."""
        winner, load = self._winner, self._family.load
        test, tested_models, notices = self._tested()
        saved = self._report(winner, self._saved)
        if saved.error or saved.state is None:
            raise _failed(winner, saved)
        if not saved.converged:
            notices.append("The fit of the saved model did not converge.")
        if saved.warning and saved.warning != winner.outcome.warning:
            notices.append(f"The saved model: {saved.warning}")

        parts = {name: self._report(winner, fold) for name, fold in self._fold_of_part.items()}
        judged = [self._report(winner, fold) for fold in self._judging]
        if errors := [report.error for report in (*parts.values(), *judged) if report.error]:
            notices.append(f"A fit of the winner to a part of the answers failed: {errors[0]}")
        parts = {name: report for name, report in parts.items() if not report.error}
        held_out, held_out_fits = [], []
        for report in judged:
            rows = self.folds.held_out[report.fold]
            if report.log_probabilities is not None:
                scores = np.split(report.log_probabilities, 2)
                held_out.append(HeldOutScores(np.flatnonzero(rows), *scores))
            if report.state and self._described.has_worker_weights:
                model: Any = load(report.state)
                held_out_fits.append(HeldOutFit(model, self.folds.trains(report.fold), rows))
        # Principal axes do not depend on the seed, so their reproducibility is measured between
        # two halves of the workers.
        others = map(parts.get, HALVES if self._described.is_rotatable else [_RESEEDED])
        replicates: Any = [load(report.state) for report in others if report and report.state]
        return FinalResults(
            validation={row.proposal.trial: self._validated(row) for row in self._scored},
            test=test,
            tested_models=tested_models,
            model=saved.state,
            converged=saved.converged,
            warning=saved.warning,
            held_out=held_out,
            held_out_fits=held_out_fits,
            parts=self._parts,
            part_reports={name: report for name, report in parts.items() if name != _RESEEDED},
            replicates=replicates if self._has_common_axes else [],
            notices=notices,
        )

    def _wanted(self, record: Record) -> dict[int, bool]:
        """Return the folds on which a leader must be fitted, and whether to keep each model."""
        wanted: dict[int, bool] = {}
        if record is self._winner:
            has_weights = self._described.has_worker_weights
            wanted[self._saved] = True
            for fold in self._fold_of_part.values():
                wanted[fold] = not self.folds.held_out[fold].any()
            wanted |= {fold: fold == self._saved or has_weights for fold in self._judging}
        if self._scored and (self._has_test or self._keep_models):
            wanted[_WITHOUT_TEST] = self._keep_models or wanted.get(_WITHOUT_TEST, False)
        if self._scored and not self._kept[record.proposal.trial]:
            wanted = dict.fromkeys(self._validation, False) | wanted
        own = {fold: keep for fold, keep in wanted.items() if not self._shares_a_model(fold)}
        return own if own == wanted else own | {self._validation[0]: True}

    def _shares_a_model(self, fold: int) -> bool:
        """Say whether a fold is scored by the one model that a single hold-out gives."""
        return len(self._validation) == 1 and fold in (_WITHOUT_TEST, *self._validation)

    def _add(self, record: Record, fold: int, keep_model: bool) -> None:
        proposal, kept = record.proposal, self._kept[record.proposal.trial]
        if kept and kept.state and self._shares_a_model(fold):
            converged = bool(record.outcome.converged)
            report = Report(proposal.trial, fold, 0, converged=converged, state=kept.state)
            self.queue.reports[proposal.trial, fold] = report
            return
        seed = proposal.seed ^ 1 if fold == self._fold_of_part.get(_RESEEDED) else proposal.seed
        fit = Fit(proposal.trial, fold, proposal.configuration, seed, keep_model)
        self.queue.add(proposal.family, fit, self._checkpoint_name(fit))

    def _checkpoint_name(self, fit: Fit) -> str:
        """Name a fit in a way that does not depend on which other fits there are."""
        if fit.fold in self._validation:
            return f"final-{fit.trial}-fold-{self._validation.index(fit.fold)}"
        part = next((name for name, fold in self._fold_of_part.items() if fold == fit.fold), None)
        if part == _RESEEDED:
            part = f"{part} {self._saved}"
        return f"final-{fit.trial}-{f'part {part}' if part else fit.fold}".replace(" ", "-")

    def _tested(self) -> tuple[dict[int, Floats], dict[int, bytes], list[str]]:
        """Return the leaders' test scores and the models that gave them, and notices."""
        scores, models, notices = {}, {}, []
        for record in self._scored if self._has_test or self._keep_models else ():
            report, name = self._report(record, _WITHOUT_TEST), record.proposal.variant
            if report.state:
                models[report.trial] = report.state
            if not self._has_test:
                continue
            if report.log_probabilities is None:
                notices.append(f"{name} has no test score, as its fit failed: {report.error}")
                continue
            scores[report.trial] = report.log_probabilities
            if not report.converged:
                notices.append(f"The fit of {name} that scored the test split did not converge.")
        return scores, models, notices

    def _report(self, record: Record, fold: int) -> Report:
        trial = record.proposal.trial
        if not self._shares_a_model(fold):
            return self.queue.reports[trial, fold]
        report = replace(self.queue.reports[trial, self._validation[0]], fold=fold)
        if report.state is None:
            error = report.error or "its family returned no model"
            return replace(report, log_probabilities=None, error=error)
        model = FAMILIES[record.proposal.family].load(report.state)
        answers = self.folds.validation(fold)
        scored = model.log_probabilities(answers.triplets, answers.worker)
        return checked(replace(report, log_probabilities=scored))

    def _validated(self, record: Record) -> Floats:
        if kept := self._kept[record.proposal.trial]:
            return kept.log_probabilities
        folds = []
        for report in (self._report(record, fold) for fold in self._validation):
            if report.log_probabilities is None:
                raise _failed(record, report)
            folds.append(np.split(report.log_probabilities, 2)[0])
        return np.concatenate(folds)


def _folds(answers: Answers, split: Split, parts: Sequence[Subset]) -> Folds:
    test = split.scored(TEST)
    first = [
        Subset(split.fold != TEST, test),
        Subset(np.ones_like(test), np.zeros_like(test)),
        *parts,
    ]
    held_out, left_out = (
        Masks(len(first) + split.folds, partial(mask, first, split))
        for mask in (_held_out, _left_out)
    )
    return Folds(answers, held_out, left_out, with_average_worker=True)


def _held_out(first: Sequence[Subset], split: Split, fold: int) -> Mask:
    return first[fold].scored if fold < len(first) else split.scored(fold - len(first))


def _left_out(first: Sequence[Subset], split: Split, fold: int) -> Mask:
    return ~(first[fold].training if fold < len(first) else split.training(fold - len(first)))


def _failed(record: Record, report: Report) -> RunError:
    proposal = record.proposal
    return RunError(
        f"The final fit of {proposal.variant} (trial {proposal.trial}) failed: {report.error}"
    )
