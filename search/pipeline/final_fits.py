"""After the selection: score each row on the test split, and refit and examine the winner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from search.config.spec import SearchSpec
from search.engine.fit_queue import FitQueue
from search.engine.packs import checked
from search.errors import RunError
from search.findings.diagnostics import HALVES, Subset, halves
from search.findings.space import reproducibility
from search.findings.tables import HeldOutScores
from search.ranking.records import Record
from search.store.checkpoints import KeptTrials
from trainables.contract import Fit, Folds, Report
from trainables.data.answers import Answers, Floats, Mask
from trainables.data.splits import TEST, Masks, Split
from trainables.registry import FAMILIES
from trainables.stats.viewpoints import HeldOutFit

# The "folds" of the final fits: the test answers held out, nothing held out, then each `Subset`,
# and then the search's own validation folds.
_WITHOUT_TEST, _ALL = 0, 1

#: The part that repeats the saved model's fit under another seed.
_RESEEDED = "another seed"

Only = Literal["scores", "model"] | None


@dataclass(frozen=True, eq=False)
class FinalResults:
    """What the final fits gave. Whatever was not asked for is empty."""

    validation: dict[int, Floats]  # log-probabilities by trial, fold after fold
    test: dict[int, Floats]  # log-probabilities of the test answers by trial, as `Folds.twice`
    tested_models: dict[int, bytes]  # by trial; all of them only with `keep_models`
    model: bytes
    converged: bool
    held_out: list[HeldOutScores]  # the winner's predictions for answers that it was not fitted to
    parts: dict[str | float, Report]  # the fits to subsets that did not fail
    notices: list[str]
    reproducibility: Sequence[float] = ()  # of each of the model's axes in use
    held_out_fits: Sequence[
        HeldOutFit
    ] = ()  # the models behind `held_out`, if they have viewpoints
    warning: str | None = None  # about the model


class FinalFits:
    """The final fits of the `leaders`, of which the first is the winner, as a `packs.Work`.

    They give every leader's scores and the winner's model, or `only` one of the two. `keep_models`
    asks for every leader's model of the answers outside the test split. The winner is also fitted
    to each of the `parts`, for the diagnostics, and under another seed if it has a table of axes.
    """

    def __init__(
        self,
        leaders: Sequence[Record],
        answers: Answers,
        split: Split,
        kept: KeptTrials,
        refit: bool,
        keep_models: bool = False,
        parts: Mapping[str | float, Subset] | None = None,
        only: Only = None,
    ) -> None:
        parts, winner = parts or {}, leaders[0]
        self._described = described = FAMILIES[winner.proposal.family].describe(
            winner.proposal.configuration
        )
        has_own_axes = not described.is_rotatable
        if only != "scores" and has_own_axes and _has_common_axes(winner, answers):
            again = Subset(split.training(TEST) | refit, np.zeros(len(answers), bool))
            parts = {**parts, _RESEEDED: again}
        self.folds = _folds(answers, split, list(parts.values()))
        self._parts = {name: fold for fold, name in enumerate(parts, 2)}
        self._validation = range(2 + len(parts), len(self.folds.held_out))
        self._test = [_WITHOUT_TEST] * bool((split.fold == TEST).any())
        self._leaders, self._scored = leaders, () if only == "model" else leaders
        self._saved = None if only == "scores" else _ALL if refit else _WITHOUT_TEST
        has_map = described.has_map
        judges = only != "scores" and has_map and answers.workers
        self._judging = [*self._test, *self._validation] if judges else []
        self._keep_models, self._checkpoints = keep_models, kept.checkpoints
        self._has_viewpoints = described.has_worker_weights
        self._refit = refit
        every = {each.proposal.trial: each for each in self._scored or [winner]}
        self._records, self._kept = every, {key: kept.load(each) for key, each in every.items()}
        self.queue = FitQueue(kept.checkpoints)
        self._reports = self.queue.reports
        for record in every.values():
            for fold, keep in self._wanted(record).items():
                self._plan(record, fold, keep)

    def _wanted(self, record: Record) -> dict[int, bool]:
        """Return the folds on which a leader must be fitted, and whether to keep each model."""
        wanted: dict[int, bool] = {}
        if record is self._leaders[0]:
            wanted |= {} if self._saved is None else {self._saved: True}
            wanted |= {fold: not self.folds.held_out[fold].any() for fold in self._parts.values()}
            wanted |= {fold: fold == self._saved or self._has_viewpoints for fold in self._judging}
        if record in self._scored and (self._test or self._keep_models):
            wanted[_WITHOUT_TEST] = self._keep_models or wanted.get(_WITHOUT_TEST, False)
        if self._scored and not self._kept[record.proposal.trial]:
            wanted = dict.fromkeys(self._validation, False) | wanted
        shared = [fold for fold in wanted if self._is_hold_outs(fold)]
        own = {fold: keep for fold, keep in wanted.items() if fold not in shared}
        return own | ({self._validation[0]: True} if shared else {})

    def _is_hold_outs(self, fold: int) -> bool:
        """Say whether a fold is scored by the one model that a single hold-out gives."""
        return len(self._validation) == 1 and fold in (_WITHOUT_TEST, *self._validation)

    def _plan(self, record: Record, fold: int, keep: bool) -> None:
        proposal, kept = record.proposal, self._kept[record.proposal.trial]
        seed = proposal.seed ^ (fold == self._parts.get(_RESEEDED))
        fit = Fit(proposal.trial, fold, proposal.configuration, seed, keep)
        if kept and kept.state and self._is_hold_outs(fold):
            converged = bool(record.outcome.converged)
            report = Report(fit.trial, fold, 0, converged=converged, state=kept.state)
            self.queue.reports[fit.trial, fold] = report
        else:
            self.queue.add(proposal.family, fit, self._name(fit))

    @property
    def seconds(self) -> float:
        """About how long the remaining fits will take, by their trials' time for a fold."""
        own = (self._records[fit.trial].outcome for fit in self.queue.remaining)
        return sum(outcome.seconds / outcome.fits for outcome in own)

    def result(self) -> FinalResults:
        winner, test, models, notices = self._leaders[0], {}, dict[int, bytes](), []
        for record in self._scored if self._test or self._keep_models else ():
            report, name = self._report(record, _WITHOUT_TEST), record.proposal.variant
            models |= {report.trial: report.state} if report.state else {}
            if self._test and report.log_probabilities is None:
                notices.append(f"{name} has no test score, as its fit failed: {report.error}")
            elif self._test and report.log_probabilities is not None:
                test[report.trial] = report.log_probabilities
                if not report.converged:
                    notices.append(
                        f"The fit of {name} that scored the test split did not converge."
                    )
        model, converged, warning = b"", True, None
        if self._saved is not None:
            saved = self._report(winner, self._saved)
            if saved.error or saved.state is None:
                raise _failed(winner, saved)
            model, converged, warning = saved.state, saved.converged, saved.warning
            notices += ["The fit of the saved model did not converge."] * (not converged)
            if saved.warning and saved.warning != winner.outcome.warning:
                notices.append(f"The saved model: {saved.warning}")
        parts = {name: self._report(winner, fold) for name, fold in self._parts.items()}
        judged = [self._report(winner, fold) for fold in self._judging]
        if error := next(filter(None, (each.error for each in (*parts.values(), *judged))), None):
            notices.append(f"A fit of the winner to a part of the answers failed: {error}")
        held_out = [
            HeldOutScores(np.flatnonzero(self.folds.held_out[each.fold]), *np.split(scored, 2))
            for each in judged
            if (scored := each.log_probabilities) is not None
        ]
        parts = {name: report for name, report in parts.items() if not report.error}
        validation = {each.proposal.trial: self._validated(each) for each in self._scored}
        family = FAMILIES[winner.proposal.family]
        load: Any = family.load
        # Axes that may turn are the same under any seed, and so are put to the halves of the crowd.
        again = (
            [parts.pop(_RESEEDED, None)]
            if not self._described.is_rotatable
            else map(parts.get, HALVES)
        )
        others = [load(each.state) for each in again if each and each.state]
        fits = [
            HeldOutFit(
                load(each.state), self.folds.trains(each.fold), self.folds.held_out[each.fold]
            )
            for each in judged
            if each.state and self._has_viewpoints
        ]
        common = others and _has_common_axes(winner, self.folds.answers)
        axes = reproducibility(load(model), others) if common else ()
        return FinalResults(
            validation,
            test,
            models,
            model,
            converged,
            held_out,
            parts,
            notices,
            axes,
            fits,
            warning,
        )

    def drop_checkpoints(self, keep_own: bool = False) -> None:
        """Delete the stored final fits. Those that are kept serve a run that is extended."""
        own = self.queue.checkpoint_names if keep_own else []
        self._checkpoints.drop("final-*", but=own)

    def _name(self, fit: Fit | Report) -> str:
        """Name a fit's checkpoint, in a way that does not depend on which other fits there are."""
        if fit.fold in self._validation:
            return f"final-{fit.trial}-fold-{self._validation.index(fit.fold)}"
        part = next((name for name, fold in self._parts.items() if fold == fit.fold), None)
        if part == _RESEEDED:
            part = f"{part} {_ALL if self._refit else _WITHOUT_TEST}"
        return f"final-{fit.trial}-{f'part {part}' if part else fit.fold}".replace(" ", "-")

    def _report(self, record: Record, fold: int) -> Report:
        if not self._is_hold_outs(fold):
            return self._reports[record.proposal.trial, fold]
        report = replace(self._reports[record.proposal.trial, self._validation[0]], fold=fold)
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


def for_axes(
    record: Record, answers: Answers, split: Split, search: SearchSpec
) -> dict[str | float, Subset]:
    """Return the parts from which a search learns how reproducible this trial's axes are."""
    described = FAMILIES[record.proposal.family].describe(record.proposal.configuration)
    wanted = search.diagnostics and described.has_map and described.is_rotatable
    return halves(answers, split, search.seed) if wanted else {}


def _folds(answers: Answers, split: Split, parts: Sequence[Subset]) -> Folds:
    test = split.fold == TEST
    first = [Subset(~test, test), Subset(np.ones_like(test), np.zeros_like(test)), *parts]
    held_out, left_out = (
        Masks(len(first) + split.folds, partial(mask, first, split))
        for mask in (_held_out, _left_out)
    )
    return Folds(answers, held_out, left_out, with_average_worker=True)


def _held_out(first: Sequence[Subset], split: Split, fold: int) -> Mask:
    return first[fold].scored if fold < len(first) else split.fold == fold - len(first)


def _left_out(first: Sequence[Subset], split: Split, fold: int) -> Mask:
    return ~(first[fold].training if fold < len(first) else split.training(fold - len(first)))


def _has_common_axes(winner: Record, answers: Answers) -> bool:
    """Say whether each axis of the model is one axis for all groups of objects."""
    family = FAMILIES[winner.proposal.family]
    return family.reads_features(winner.proposal.configuration) or not answers.groups().any()


def _failed(record: Record, report: Report) -> RunError:
    proposal = record.proposal
    return RunError(
        f"The final fit of {proposal.variant} (trial {proposal.trial}) failed: {report.error}"
    )
