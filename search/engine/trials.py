"""The search itself: proposals go out in packs, and the steps that they took become records."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from search.engine.packs import (
    PACK_SECONDS,
    Crashes,
    NodeLost,
    Pace,
    Pack,
    batch_size,
    node_stays,
    pack_size,
)
from search.engine.trial_packs import Running, Step, TrialPack
from search.ranking.records import Outcome, Proposal, Record
from search.ranking.selection import front, in_order, size_on
from search.store.checkpoints import KeptTrials, Progress
from search.study.pruning import Limits
from search.study.study import Study
from trainables.contract import Fit
from trainables.data.answers import Answers
from trainables.data.splits import Split
from trainables.registry import FAMILIES

#: No new trial goes out once this many have failed, one of each variant among them, while none has
#: ever returned a score. Those under way go on, and a score from one of them lifts the stop.
MOST_FAILURES = 10


class SearchTrials:
    """A `packs.Work` that finishes trials 0 to `budget` - 1, and calls `on_records` after some do.

    The choice of a simpler model needs the `answers`.
    """

    def __init__(
        self,
        study: Study,
        split: Split,
        budget: int,
        kept: KeptTrials,
        on_records: Callable[[], None],
        answers: Answers | None = None,
    ) -> None:
        self._study, self._budget, self._kept, self._on_records = study, budget, kept, on_records
        self._folds = split.folds
        self._size = size_on(answers) if answers and study.search.select == "one_se" else None
        self._waiting = deque(study.unfinished[n] for n in sorted(study.unfinished) if n < budget)
        self._running: set[int] = set()
        # The trials that may have a checkpoint. For any other, nobody need look on the disk.
        self._checkpointed = set(study.unfinished)
        kept.checkpoints.drop("[0-9]*", but=map(str, study.unfinished))
        self._losses = Crashes()
        self._upcoming: tuple[object, Counter[str]] = (None, Counter())
        self._pace = Pace(study.records.values())
        self._scored = bool(study.leaders)
        self._front = self._simplest(study.records.values())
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

    def next_pack(
        self, slots: int, families: Collection[str] = FAMILIES, batched: bool = False
    ) -> Pack | None:
        at_once = batched and self._pace.batching
        size = batch_size if at_once else pack_size
        most = size(len(self._study.records), self.remaining, slots)
        if not (members := self._take(families, most, at_once)):
            return None
        running = {}
        for trial in (each.trial for each in members):
            self._running.add(trial)
            self._pace.handed_out(trial, on_gpu=batched)
            resumes = trial in self._checkpointed
            progress = self._kept.checkpoints.load(str(trial)) if resumes else Progress()
            losses = {
                n: loss for n, loss in self._study.losses(trial).items() if n <= progress.steps
            }
            running[trial] = Running(progress, losses, self._study.limits(trial))
        fits = (
            fit for each in members for fit in running[each.trial].progress.rest(self._fits(each))
        )
        return TrialPack(members[0].family, tuple(fits), running)

    def receive(self, steps: Sequence[Step], node: str) -> dict[int, Limits]:
        steps = [each for each in steps if each.trial in self._running]
        for step in steps:
            if step.loss is not None:
                self._study.report(step.trial, step.number, step.loss)
                self._scored = True
        if ended := {each.trial: each for each in steps if each.outcome}:
            self._finish(ended.values(), node)
        for step in steps:
            if step.checkpoint and step.trial not in ended:
                self._study.settle()  # A checkpoint is of no use without its trial's proposal.
                self._kept.checkpoints.save(str(step.trial), step.checkpoint)
                self._checkpointed.add(step.trial)
                self._losses.forgive(step.trial)
        going = {each.trial for each in steps} - ended.keys()
        return {trial: self._study.limits(trial) for trial in going}

    def lost(self, pack: Pack, reason: str, node_lost: NodeLost = node_stays) -> None:
        for trial in sorted({fit.trial for fit in pack.fits} & self._running):
            if self._losses.give_up(trial, node_lost):
                so_far = self._kept.checkpoints.load(str(trial))
                outcome = Outcome("failed", len(so_far.latest), so_far.seconds, "", error=reason)
                self._finish([Step(trial, so_far.steps, outcome=outcome)], "")
            else:
                self._running.remove(trial)
                self._waiting.append(self._study.unfinished[trial])

    @property
    def _hopeless(self) -> bool:
        failures = self._failures
        all_fail = failures.total() >= MOST_FAILURES and len(failures) == len(self._study.variants)
        return all_fail and not self._scored

    def _take(self, families: Collection[str], most: int, at_once: bool) -> list[Proposal]:
        """Return the trials of a pack: those that wait to run again, or else new ones."""
        if not (again := [each for each in self._waiting if each.family in families]):
            upcoming = () if self._hopeless else self._study.upcoming(self._budget, families)
            return self._study.ask(self._one_pack(upcoming, most, at_once))
        # A trial that may have killed its process goes alone, and takes no other with it.
        blameless = takewhile(lambda each: each.trial not in self._losses, again)
        count = len(self._one_pack((each.variant for each in blameless), most, at_once)) or 1
        for proposal in again[:count]:
            self._waiting.remove(proposal)
        return again[:count]

    def _one_pack(self, variants: Iterable[str], most: int, at_once: bool) -> list[str]:
        """Return as many of the first variants as make a pack, all of one family."""
        names: list[str] = []
        seconds, known = 0.0, self._study.variants
        for name in islice(variants, most):
            if seconds >= PACK_SECONDS or (names and known[name].family != known[names[0]].family):
                break
            names.append(name)
            seconds += 0 if at_once else self._pace.seconds(name)
        return names

    def _fits(self, proposal: Proposal) -> list[Fit]:
        # A single hold-out's validated model is the one that the test split will score.
        trial, keep = proposal.trial, self._folds == 1
        return [
            Fit(trial, n, proposal.configuration, proposal.seed, keep) for n in range(self._folds)
        ]

    def _finish(self, ended: Collection[Step], node: str) -> None:
        """Record the last steps of some trials, with one wait for the journal's disk."""
        records = [self._record(each, each.outcome, node) for each in ended if each.outcome]
        self._front = self._simplest([*self._front, *records])
        contenders = self._contenders
        kept = {each.trial: each.kept for each in ended if each.kept and each.trial in contenders}
        for trial, each in kept.items():  # On disk before the journal names it.
            self._kept.save(trial, each)
        self._study.settle()  # Before any file goes that the run would otherwise resume from.
        for trial in self._checkpointed.intersection(each.trial for each in ended):
            self._kept.checkpoints.drop(str(trial))
        if kept:
            self._kept.drop_all_but(contenders)
        self._on_records()

    def _record(self, step: Step, outcome: Outcome, node: str) -> Record:
        self._study.tell(step.trial, replace(outcome, node=node))
        self._running.remove(step.trial)
        record = self._study.records[step.trial]
        self._pace.finished(record, step.batched)
        if outcome.error:
            self._failures[record.proposal.variant] += 1
        else:
            self._scored = True
        return record

    @property
    def _contenders(self) -> set[int]:
        """The trials that may stand on the leaderboard."""
        return {each.proposal.trial for each in (*self._study.leaders, *self._front)}

    def _simplest(self, records: Iterable[Record]) -> list[Record]:
        """Return the records that can win by simplicity, if the search selects by that."""
        if not self._size:
            return []
        study = self._study
        return front(in_order(records, list(study.variants), study.search.metric), self._size)
