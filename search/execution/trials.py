"""The search itself: proposals go out in packs, and reports come back as records."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from statistics import median_high
from typing import Any

import numpy as np

from search.execution.packs import (
    PACK_SECONDS,
    Crashes,
    NodeLost,
    Pace,
    Pack,
    batch_size,
    checked,
    node_stays,
    pack_size,
)
from search.findings.dimensions import best_at_each
from search.ranking.records import Outcome, Proposal, Record, State
from search.ranking.selection import front, in_order, size_on
from search.store.checkpoints import KeptTrial, KeptTrials, Progress
from search.study.scoring import Scoring
from search.study.study import Study
from trainables.contract import Fit, Folds, Report
from trainables.data.answers import Answers, Mask
from trainables.data.splits import TEST, Masks, Split
from trainables.registry import FAMILIES
from trainables.stats.metrics import Metric

#: No new trial goes out once this many have failed, one of each variant among them, while none has
#: ever returned a score. Those under way go on, and a score from one of them lifts the stop.
MOST_FAILURES = 10


def validation_folds(answers: Answers, split: Split, metric: Metric = "log_loss") -> Folds:
    """Return the folds that search trials are sent. The test answers are not among them."""
    rest = split.fold != TEST
    held_out = Masks(split.folds, partial(np.equal, split.fold[rest]))
    left_out = split.left_out and Masks(split.folds, partial(_among, rest, split.left_out))
    return Folds(
        answers.take(rest), held_out, left_out, with_average_worker=metric == "aggregation_accuracy"
    )


def _among(rows: Mask, masks: Sequence[Mask], fold: int) -> Mask:
    return masks[fold][rows]


class SearchTrials:
    """A `packs.Work` that finishes trials 0 to `budget` - 1, and calls `on_record` after each.

    Aggregation-based accuracy and the choice of a simpler model need the `answers`.
    """

    def __init__(
        self,
        study: Study,
        split: Split,
        budget: int,
        kept: KeptTrials,
        on_record: Callable[[], None],
        answers: Answers | None = None,
    ) -> None:
        self._study, self._budget, self._kept, self._on_record = study, budget, kept, on_record
        self._folds, self._scoring = split.folds, Scoring(split, study.search.metric, answers)
        self._size = size_on(answers) if answers and study.search.select == "one_se" else None
        self._waiting = deque(study.unfinished[n] for n in sorted(study.unfinished) if n < budget)
        self._running: dict[int, Progress] = {}
        self._losses = Crashes()
        self._upcoming: tuple[object, Counter[str]] = (None, Counter())
        self._pace = Pace(study.records.values())
        self._scored = bool(study.leaders)
        self._by_dimensions = best_at_each(study.records.values())
        # By variant, and only since this start: the cause of earlier ones may be mended.
        self._failures = Counter({each.proposal.variant: 0 for each in study.records.values()})

    @property
    def remaining(self) -> int:
        """The number of trials that are still to be handed out."""
        return len(self._waiting) + max(self._budget - self._study.asked, 0)

    def waiting(self, families: Collection[str]) -> int:
        state = (self._study.asked, len(self._study.records), self._hopeless, *families)
        if state != self._upcoming[0]:  # Tune asks at every turn of its loop.
            upcoming = () if self._hopeless else self._study.upcoming(self._budget, families)
            self._upcoming = (state, Counter(upcoming))
        variants = self._upcoming[1].copy()
        variants.update(each.variant for each in self._waiting if each.family in families)
        seconds = sum(self._pace.seconds(name) * count for name, count in variants.items())
        return max(math.ceil(seconds / PACK_SECONDS), min(len(variants), 1))

    def prepare(self, slots: int, families: Collection[str]) -> bool:
        """Sample up to a pack of quick trials ahead. A slow one waits for the latest results."""
        ahead = [each.variant for each in self._waiting if each.family in families]
        most = pack_size(len(self._study.records), self.remaining, slots)
        if slots == 1 or len(ahead) >= most or self._hopeless:
            return False
        upcoming = next(self._study.upcoming(self._budget, families), None)
        if not upcoming or sum(map(self._pace.seconds, [*ahead, upcoming])) >= PACK_SECONDS:
            return False
        self._waiting.extend(filter(None, [self._study.ask(self._budget, families)]))
        return True

    def next_pack(
        self, slots: int, families: Collection[str] = FAMILIES, batched: bool = False
    ) -> Pack | None:
        at_once = batched and self._pace.batching
        size = batch_size if at_once else pack_size
        most = size(len(self._study.records), self.remaining, slots)
        members: list[Proposal] = []
        seconds = 0.0
        while len(members) < most and seconds < PACK_SECONDS and (proposal := self._take(families)):
            # A trial that may have killed its process goes alone, and takes no other with it.
            alone = proposal.trial in self._losses
            if members and (alone or proposal.family != members[0].family):
                self._waiting.appendleft(proposal)
                break
            members.append(proposal)
            self._pace.handed_out(proposal.trial, on_gpu=batched)
            self._running[proposal.trial] = self._kept.checkpoints.load(str(proposal.trial))
            if alone:
                break
            seconds += 0 if at_once else self._pace.seconds(proposal.variant)
        if not members:
            return None
        self._study.settle()
        return Pack(members[0].family, tuple(fit for each in members for fit in self._fits(each)))

    def receive(self, reports: Sequence[Report], node: str) -> list[int]:
        ended = []
        for report in map(checked, reports):
            if report.trial in self._running and (state := self._advance(report)):
                self._finish(report.trial, state, node, report.error)
                ended.append(report.trial)
        if ended:
            self._study.settle()
        return ended

    def lost(self, pack: Pack, reason: str, node_lost: NodeLost = node_stays) -> None:
        for trial in sorted({fit.trial for fit in pack.fits} & self._running.keys()):
            if self._losses.give_up(trial, node_lost):
                self._finish(trial, "failed", "", reason)
            else:
                del self._running[trial]
                self._waiting.append(self._study.unfinished[trial])

    @property
    def _hopeless(self) -> bool:
        failures = self._failures
        all_fail = failures.total() >= MOST_FAILURES and len(failures) == len(self._study.variants)
        return all_fail and not self._scored

    def _take(self, families: Collection[str]) -> Proposal | None:
        for proposal in self._waiting:
            if proposal.family in families:
                self._waiting.remove(proposal)
                return proposal
        return None if self._hopeless else self._study.ask(self._budget, families)

    def _fits(self, proposal: Proposal) -> list[Fit]:
        folds = self._folds
        return self._running[proposal.trial].rest(
            # A single hold-out's validated model is the one that the test split will score.
            Fit(proposal.trial, fold, proposal.configuration, proposal.seed, keep_model=folds == 1)
            for fold in range(folds)
        )

    def _advance(self, report: Report) -> State | None:
        running = self._running[report.trial]
        running.add(report)
        if report.error:
            return "failed"
        self._scored = True
        if sum(each.done for each in running.latest.values()) == self._folds:
            return "complete"
        so_far = self._scoring.loss(running.latest)
        if self._study.should_prune(report.trial, running.steps, so_far):
            return "pruned"
        if report.checkpoint:
            self._kept.checkpoints.save(str(report.trial), running)
            self._losses.forgive(report.trial)
        return None

    def _contenders(self, record: Record) -> list[Record]:
        """List the trials that may stand on the leaderboard once this one has finished."""
        study = self._study
        found = study.leaders_with(record)
        if self._size:
            records = [*study.records.values(), record]
            found += front(in_order(records, list(study.variants), study.search.metric), self._size)
        return found

    def _finish(self, trial: int, state: State, node: str, error: str | None) -> None:
        running, proposal = self._running.pop(trial), self._study.unfinished[trial]
        reports = running.latest
        outcome = Outcome(state, len(reports), running.seconds, node, error=error)
        if state == "failed":
            self._failures[proposal.variant] += 1
        else:
            scores: dict[str, Any] = self._scoring.scores(reports)
            converged = all(each.converged for each in reports.values())
            warning = next((each.warning for each in reports.values() if each.warning), None)
            used = [each.dimensions for each in reports.values() if each.dimensions is not None]
            scores["dimensions"] = median_high(used) if used else None
            outcome = replace(outcome, **scores, converged=converged, warning=warning)
        record = Record(proposal, outcome)
        contenders = self._contenders(record)
        self._by_dimensions = best_at_each([*self._by_dimensions, record])
        wanted = [*contenders, *self._by_dimensions]
        if is_kept := record in wanted:  # On disk before the study names it.
            model = reports[0].state if record in contenders else None
            self._kept.save(trial, KeptTrial(self._scoring.log_probabilities(reports), model))
        overtaken = [each for each in self._study.leaders if each not in contenders]
        self._study.tell(trial, outcome)
        self._kept.checkpoints.drop(str(trial))
        if is_kept:
            self._study.settle()  # Before the file of the trial that it replaces goes.
            self._kept.drop_all_but([each.proposal.trial for each in wanted])
            self._kept.drop_models(overtaken if self._folds == 1 else ())
        self._pace.finished(record, any(each.batched for each in reports.values()))
        self._on_record()
