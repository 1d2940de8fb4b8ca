"""The driver's side of a search: it sends trials out in packs, and reports steps to the study."""

import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from search.engine.packs import PACK_SECONDS, Crashes, NodeLost, Pack
from search.engine.trial_packs import Step, TrialPack
from search.ranking.records import Outcome, Proposal, Record
from search.ranking.selection import front, in_order, size_on
from search.store.checkpoints import KeptTrials, Progress
from search.study.study import Study
from trainables.contract import Fit
from trainables.data.answers import Answers
from trainables.data.splits import Split
from trainables.registry import FAMILIES

#: No new trial starts if this many have failed, including one of each variant, and no trial has
#: ever returned a score. Running trials continue, and a score from any of them restarts the search.
MOST_FAILURES = 10
LARGEST_PACK, SMALLEST_BATCH = 32, 8
#: The approximate time that sampling, sending and recording add to a trial.
_OVERHEAD_SECONDS = 0.02


class SearchTrials:
    """A `packs.Work` that runs trials 0 to `budget` - 1, and calls `on_records` as they finish.

    No trial starts later than `search.timeout` seconds after the first, but running trials finish.
    `search.select: one_se` needs the `answers` to compare the sizes of models.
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
        self._folds, self._began = split.folds, math.inf
        self._size = size_on(answers) if answers and study.search.select == "one_se" else None
        self._simplest = self._pareto_front(study.records.values())
        self._retries = [study.unfinished[n] for n in sorted(study.unfinished) if n < budget]
        self._running: set[int] = set()
        self._crashes = Crashes()
        # Only these trials can have a checkpoint, so the others need no disk access.
        self._checkpointed = set(study.unfinished)
        kept.checkpoints.drop("[0-9]*", but=map(str, study.unfinished))
        self._pace = _Pace(study.records.values())
        self._upcoming: tuple[object, Counter[str]] = (None, Counter())
        self._has_score = bool(study.leaders)
        # Counted by variant, and only in this process, because an earlier cause may have been
        # fixed.
        self._failures = Counter({record.proposal.variant: 0 for record in study.records.values()})

    @property
    def remaining(self) -> int:
        """The number of trials that are still to be handed out."""
        return len(self._retries) + max(self._study.planned(self._budget) - self._study.asked, 0)

    def work_left(self) -> float:
        """Estimate the seconds that unfinished trials need: NaN until each variant is timed."""
        study = self._study
        names = Counter(study.upcoming(self._budget, FAMILIES))
        # In a long search, only the next trials' variants are known, so their time is scaled up.
        scale = (self.remaining - len(self._retries)) / max(names.total(), 1)
        upcoming = sum(self._pace.work(name) * count for name, count in names.items())
        begun = sum(self._pace.work(trial.variant) for trial in study.unfinished.values())
        return scale * upcoming + begun

    @property
    def work_done(self) -> float:
        """The seconds of the trials that have finished since the search started or resumed."""
        return self._pace.total

    @property
    def seconds_left(self) -> float:
        """The seconds until the time limit, after which no new trial starts."""
        return (self._study.search.timeout or math.inf) - max(time.monotonic() - self._began, 0)

    def waiting(self, families: Collection[str]) -> int:
        if self._is_out_of_time:
            return 0
        state = (self._study.asked, len(self._study.records), self._has_score, *families)
        if state != self._upcoming[0]:  # Cached, as Tune asks at every turn of its loop.
            self._upcoming = (state, Counter(self._upcoming_variants(families)))
        variants = self._upcoming[1].copy()
        variants.update(retry.variant for retry in self._retries if retry.family in families)
        seconds = sum(self._pace.seconds(name) * count for name, count in variants.items())
        return max(math.ceil(seconds / PACK_SECONDS), min(len(variants), 1))

    def next_pack(
        self, slots: int, families: Collection[str] = FAMILIES, batched: bool = False
    ) -> Pack | None:
        if self._is_out_of_time:
            return None
        at_once = batched and self._pace.gpu_batches
        size = _batch_size if at_once else _pack_size
        proposals = self._take(
            families, size(len(self._study.records), self.remaining, slots), at_once
        )
        if not proposals:
            return None
        fits, progress, self._began = [], {}, min(self._began, time.monotonic())
        for proposal in proposals:
            trial = proposal.trial
            self._running.add(trial)
            self._pace.started(trial, on_gpu=batched)
            progress[trial] = self._progress(trial)
            fits += progress[trial].remaining(self._fits(proposal))
        return TrialPack(proposals[0].family, tuple(fits), progress)

    def receive(self, steps: Sequence[Step], node: str) -> Collection[int]:
        """Report each step to the pruner in turn, and record the trials that end.

        A quick trial may have run ahead of the pruner. Its steps after the one at which it is
        pruned are ignored, so the outcome does not depend on when the results were delivered.
        """
        ended: dict[int, Step] = {}
        for step in steps:
            if step.trial in self._running and step.trial not in ended and self._ends_trial(step):
                ended[step.trial] = step
        if ended:
            self._finish(ended.values(), node)
        for step in steps:
            if step.checkpoint and step.trial in self._running:
                self._study.settle()  # A checkpoint is of no use without its trial's proposal.
                self._kept.checkpoints.save(str(step.trial), step.checkpoint)
                self._checkpointed.add(step.trial)
                self._crashes.forgive(step.trial)
        return [trial for trial, step in ended.items() if step.outcome.state == "pruned"]

    def lost(self, pack: Pack, reason: str, node_lost: NodeLost | None = None) -> None:
        for trial in sorted({fit.trial for fit in pack.fits} & self._running):
            if self._crashes.give_up(trial, node_lost):
                so_far = self._progress(trial)
                outcome = Outcome("failed", len(so_far.latest), so_far.seconds, "", error=reason)
                self._finish([Step(trial, so_far.steps, outcome)], node="")
            else:
                self._running.remove(trial)
                self._retries.append(self._study.unfinished[trial])

    @property
    def _is_out_of_time(self) -> bool:
        """Whether the time limit has passed. A run that has no model yet still retries a trial."""
        return self.seconds_left <= 0 and bool(self._study.leaders or not self._retries)

    def _upcoming_variants(self, families: Collection[str]) -> Iterable[str]:
        failures = self._failures
        all_fail = failures.total() >= MOST_FAILURES and len(failures) == len(self._study.variants)
        if self.seconds_left <= 0 or (all_fail and not self._has_score):
            return ()
        return self._study.upcoming(self._budget, families)

    def _take(self, families: Collection[str], most: int, at_once: bool) -> list[Proposal]:
        """Return the trials of a pack: those that wait to run again, or else new ones."""
        retries = [retry for retry in self._retries if retry.family in families]
        if not retries:
            return self._study.ask(
                self._fill_pack(self._upcoming_variants(families), most, at_once)
            )
        # A trial that may have killed its process runs alone, so that no other trial dies with it.
        never_crashed = takewhile(lambda retry: retry.trial not in self._crashes, retries)
        count = len(self._fill_pack((retry.variant for retry in never_crashed), most, at_once)) or 1
        for retry in retries[:count]:
            self._retries.remove(retry)
        return retries[:count]

    def _fill_pack(self, names: Iterable[str], most: int, at_once: bool) -> list[str]:
        """Return the leading variants that fill one pack. They all belong to one family."""
        taken: list[str] = []
        seconds, variants = 0.0, self._study.variants
        longest = min(PACK_SECONDS, self.seconds_left)
        for name in islice(names, most):
            if taken and (
                seconds >= longest or variants[name].family.name != variants[taken[0]].family.name
            ):
                break
            taken.append(name)
            if not at_once:
                seconds += self._pace.seconds(name)
        return taken

    def _progress(self, trial: int) -> Progress:
        if trial in self._checkpointed:
            return self._kept.checkpoints.load(str(trial))
        return Progress()

    def _fits(self, proposal: Proposal) -> list[Fit]:
        keep_model = self._folds == 1  # A single hold-out's model will score the test split.
        return [
            Fit(proposal.trial, fold, proposal.configuration, proposal.seed, keep_model)
            for fold in range(self._folds)
        ]

    def _ends_trial(self, step: Step) -> bool:
        if step.outcome.state == "failed":
            return True
        self._has_score = True
        if step.outcome.state == "complete":
            return True
        loss = step.outcome.loss(self._study.search.metric)
        return self._study.should_prune(step.trial, step.number, loss)

    def _finish(self, last_steps: Collection[Step], node: str) -> None:
        """Record some trials, with a single flush of the journal."""
        records = []
        for step in last_steps:
            record = self._study.tell(step.trial, replace(step.outcome, node=node))
            records.append(record)
            self._running.remove(step.trial)
            self._pace.finished(record, step.batched)
            if step.outcome.error:
                self._failures[record.proposal.variant] += 1
        self._simplest = self._pareto_front([*self._simplest, *records])
        contenders = {record.proposal.trial for record in (*self._study.leaders, *self._simplest)}
        kept = {
            step.trial: step.kept for step in last_steps if step.kept and step.trial in contenders
        }
        for trial, predictions in kept.items():  # On disk before the journal names the trial.
            self._kept.save(trial, predictions)
        self._study.settle()  # Flush before deleting files that a resumed run would need.
        for trial in self._checkpointed.intersection(step.trial for step in last_steps):
            self._kept.checkpoints.drop(str(trial))
        if kept:
            self._kept.drop_all_but(contenders)
        self._on_records()

    def _pareto_front(self, records: Iterable[Record]) -> list[Record]:
        """Return the trials that no smaller model beats, if the search selects by simplicity."""
        if not self._size:
            return []
        study = self._study
        return front(in_order(records, list(study.variants), study.search.metric), self._size)


class _Pace:
    """The times of each variant's recent trials, and the `total` since the search (re)started.

    `gpu_batches` is false while GPU slots fall back to running their fits one by one on a CPU core.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        self.gpu_batches, self.total = True, 0.0
        self._on_gpu: dict[int, bool] = {}
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=10))
        self._work: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=10))
        for record in records:
            self._seconds[record.proposal.variant].append(record.outcome.seconds)
            self._work[record.proposal.variant].append(record.outcome.seconds + _OVERHEAD_SECONDS)

    def seconds(self, variant: str) -> float:
        """Estimate how many seconds one trial of the variant adds to a pack on a CPU core."""
        recent = self._seconds[variant]
        return min(sum(recent) / len(recent), PACK_SECONDS) if recent else PACK_SECONDS

    def work(self, variant: str) -> float:
        """Return what a variant's next trial should add to the `total`, or NaN if unknown."""
        recent = self._work[variant]
        return sum(recent) / len(recent) if recent else math.nan

    def started(self, trial: int, on_gpu: bool) -> None:
        self._on_gpu[trial] = on_gpu

    def finished(self, record: Record, batched: bool) -> None:
        if self._on_gpu.pop(record.proposal.trial):
            self.gpu_batches = batched
        if not batched:
            self._seconds[record.proposal.variant].append(record.outcome.seconds)
        self._work[record.proposal.variant].append(record.outcome.seconds + _OVERHEAD_SECONDS)
        self.total += self._work[record.proposal.variant][-1]


def _pack_size(finished: int, remaining: int, slots: int) -> int:
    """Return the maximum number of trials in the next pack, however quick they are.

    The sampler learns nothing from running trials, so packs start small. They end small so that all
    slots finish together. A single slot takes one trial at a time, which makes its run repeatable.
    """
    if slots == 1:
        return 1
    return max(min(LARGEST_PACK, finished // (2 * slots), math.ceil(remaining / (2 * slots))), 1)


def _batch_size(finished: int, remaining: int, slots: int) -> int:
    """Return the maximum number of trials in a GPU's batch, which is at least `SMALLEST_BATCH`."""
    return max(min(LARGEST_PACK, finished // slots, remaining // (2 * slots)), SMALLEST_BATCH)
