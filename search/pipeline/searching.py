"""A run from start to end: search, select, score the test split, save."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from search.config.plan import Plan
from search.config.summary import SIMULATED, notices, overview
from search.engine import backends
from search.engine.backends import Backend, Runner
from search.engine.nodes import requests, require
from search.engine.packs import run_here
from search.engine.trials import SearchTrials
from search.errors import RunError
from search.findings import diagnostics, dimensions
from search.pipeline import memory, saving
from search.pipeline.final_fits import FinalFits, Only, for_axes
from search.ranking.comparisons import validation_difference
from search.ranking.leaderboard import Leaderboard
from search.ranking.records import Record
from search.ranking.selection import fewest_views
from search.reporting import derived_files
from search.reporting.notices import errors
from search.reporting.terminal import Terminal
from search.store import files
from search.store.formats import BEST_DESCRIPTION, BEST_TENSORS, JOURNAL, TENSORS
from search.store.inventory import is_run
from search.store.manifest import earlier
from search.store.reader import StoredRun
from search.store.writer import RunWriter
from search.study.scoring import validation_folds
from search.study.study import Study
from trainables.errors import counted, listing

#: The tables on disk follow a running search this closely, or take this share of its time.
_TABLE_SECONDS, _TABLE_SHARE = 5, 0.02
#: About what it takes to start a worker process.
_START_SECONDS = 3
_TORN = f"The last line of {JOURNAL} was cut short, as by a kill or a full disk, and is dropped."


def run_search(plan: Plan, out: Path, address: str | None, terminal: Terminal) -> None:
    """Start, resume or extend the run in `out`, on a Ray of its own or where `address` says."""
    with backends.connect(address, _threads(plan)) as site:
        capacity = site.capacity()
        require(requests(plan.families, plan.resources, capacity).values(), capacity, plan.source)
        run_on(site, plan, out, terminal)


def _threads(plan: Plan) -> int:
    return max(int(plan.resources.cpus), 1)


def run_on(site: Backend, plan: Plan, out: Path, terminal: Terminal) -> None:
    if not (site.shared or is_run(out)):  # Before there is a folder that would need deleting.
        memory.require(plan)
    with RunWriter.claim(out, plan) as folder:
        run = Pipeline(plan, folder, terminal, site)
        # Trials beyond a lowered budget stay in the run.
        shown = plan.with_trials(run.total) if run.total > plan.budget else plan
        terminal.say(*overview(shown))
        if site.is_cluster:
            terminal.say(f"Cluster {site.capacity()}")
            terminal.meter(site.price)
        terminal.note([*notices(shown), *run.notices])
        terminal.warn(warnings := folder.manifest["warnings"])
        terminal.status(accepted=True)
        if stored := folder.finished():
            terminal.say(
                f"Resume  this run has finished, with {counted(len(run.records), 'trial')}"
            )
            stored = run.repair(stored)
        else:
            if run.records:
                terminal.say(f"Resume  after {counted(len(run.records), 'finished trial')}")
            stored = run.complete()
            terminal.cost()
        terminal.result(stored)
        terminal.note([*stored.manifest["notices"], *files.catch_up(out)])
        if plan.data.simulate:
            terminal.note([SIMULATED])
        terminal.warn(warnings)  # Again, as the first may have scrolled away.
        terminal.files(out)


class Pipeline:
    """The stages of one run. A finished run that takes no further trial opens no study."""

    def __init__(self, plan: Plan, folder: RunWriter, terminal: Terminal, site: Backend) -> None:
        self._plan, self._folder, self._terminal, self._site = plan, folder, terminal, site
        self._study, self.notices = None, list(folder.found.notices)
        if folder.found.records:
            self.records = folder.found.records
        else:
            folder.journal.parent.mkdir(exist_ok=True)
            self._study = Study(folder.journal, plan.variants, plan.search, plan.split.folds)
            self.records = self._study.records
            self.notices += [_TORN] * self._study.was_torn
        self.total = plan.budget + sum(trial >= plan.budget for trial in self.records)
        self._tables_due, self._resources = -math.inf, plan.resources

    def complete(self) -> StoredRun:
        """Run the trials that are left and the final fits, and save the results."""
        plan, folder, study = self._plan, self._folder, self._study
        folder.manifest["spec"]["search"]["trials"] = self.total
        if stored := folder.found.manifest:
            asked = study.asked if study else len(self.records)
            folder.manifest["earlier"] = earlier(stored, folder.manifest, asked)
        with self._working() as (ray, stack):
            if study:
                folder.write_manifest()
                self._search(study, ray)
                folder.write_tables(self._board())
            if not (board := self._board()).rows:
                raise RunError(self._why_none())
            if plan.search.select == "fewest_views" and not folder.found.records:
                board = replace(board, selected=self._with_fewest_views(board).proposal.trial)
            parts: dict[str | float, diagnostics.Subset] = {}
            if plan.search.diagnostics and board.variant(board.winner).description.has_map:
                parts = diagnostics.parts(plan.dataset.answers, plan.split, plan.search.seed)
            final_fits = self._final_fits(board, parts=parts)
            self._finish(final_fits, ray, stack)
            stack.close()
            folder.manifest["dimensions"] = self._dimension_curve() if parts else []
        with self._stoppable():
            run = saving.save_results(plan, folder, board, final_fits.result(), parts)
        final_fits.drop_checkpoints(keep_own=self._has_slow_fits)
        return run

    def repair(self, run: StoredRun) -> StoredRun:
        """Make again whatever a finished run has lost."""
        if lost := self._folder.lost(run):
            named = listing(
                f"{BEST_DESCRIPTION} or {TENSORS}" if each == BEST_TENSORS else each
                for each in sorted(lost)
            )
            self._terminal.note([f"Missing or damaged, and so made again by new fits: {named}."])
            only: Only = (
                "scores" if BEST_TENSORS not in lost else None if len(lost) > 1 else "model"
            )
            plan, winner = self._plan, run.board.winner
            parts = for_axes(winner, plan.dataset.answers, plan.split, run.search)
            final_fits = self._final_fits(run.board, parts if only != "scores" else None, only)
            with self._working() as (ray, stack):
                self._finish(final_fits, ray, stack)
            run = saving.restore(self._plan, self._folder, run, final_fits.result(), lost)
            if not self._has_slow_fits:
                final_fits.drop_checkpoints()
        incomplete, said = derived_files.review(
            run, stale=bool(lost) or self._folder.is_recatalogued
        )
        if "tables" in incomplete:
            derived_files.write_tables(run)
        if "report" in incomplete:
            saving.report(run, said)
        derived_files.vouch_for(run, incomplete)
        self._terminal.note(said)
        return run

    @contextmanager
    def _working(self) -> Iterator[tuple[Callable[[], Runner], ExitStack]]:
        """Show a progress bar. Yield a function that starts Ray once, and what ends it."""
        if self._study and not self._site.shared:  # A cluster may have more memory.
            self._resources, said = memory.require(self._plan, self._site.nodes)
            self._terminal.note(said)
        progress = self._terminal.progress(len(self.records), self.total)
        with self._stoppable(), progress, ExitStack() as stack:
            yield cache(lambda: stack.enter_context(self._ray())), stack

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self._study:
                self._study.settle()
                self._folder.write_tables(self._board())
            self._terminal.say(
                f"Stopped with {len(self.records):,} of {self.total:,} trials saved in "
                f"{self._folder.path}. The same command resumes."
            )
            raise

    def _search(self, study: Study, ray: Callable[[], Runner]) -> None:
        plan, answers = self._plan, self._plan.dataset.answers
        on_records = partial(self._on_records, study)
        searching = SearchTrials(
            study, plan.split, plan.budget, self._folder.kept, on_records, answers
        )
        if searching.remaining:
            run = ray()
            self._terminal.phase("fitting")
            folds = validation_folds(answers, plan.split, plan.search.metric)
            run(searching, plan.with_inputs(folds))

    def _dimension_curve(self) -> list[dict[str, Any]]:
        """Compare numbers of dimensions on all answers, as no test score depends on the result."""
        plan, answers = self._plan, self._plan.dataset.answers
        self._terminal.phase("dimensions")
        # Whole objects or workers are held out to judge a model's reach, and not to count these.
        is_own = isinstance(plan.split_spec.by, list) or plan.dataset.rows.chain_split
        cluster = plan.split.cluster if is_own else answers.question_clusters()
        with threadpool_limits(1):
            return dimensions.dimension_curve(answers, cluster, plan.search.seed)

    def _with_fewest_views(self, board: Leaderboard) -> Record:
        """Select among the rows whose validation log loss is not shown to be above the best's."""
        plan, load = self._plan, self._folder.kept.load
        difference = validation_difference(plan.dataset.answers, plan.split, plan.unit)
        best = load(board.ranked[0])

        def ties(row: Record) -> bool:
            if not (best and (own := load(row))):
                return False
            return not difference(own.log_probabilities, best.log_probabilities).low > 0

        return fewest_views(board.ranked, ties)

    def _final_fits(
        self,
        board: Leaderboard,
        parts: Mapping[str | float, diagnostics.Subset] | None = None,
        only: Only = None,
    ) -> FinalFits:
        plan, kept = self._plan, self._folder.kept
        wanted = plan.search.refit, plan.has_classes, parts, only
        return FinalFits(board.rows, plan.dataset.answers, plan.split, kept, *wanted)

    def _finish(self, final_fits: FinalFits, ray: Callable[[], Runner], stack: ExitStack) -> None:
        if not final_fits.queue.remaining:
            return
        self._terminal.phase("final fits")
        folds = self._plan.with_inputs(final_fits.folds)
        if self._is_brief(final_fits):
            stack.close()
            with threadpool_limits(_threads(self._plan)):
                run_here(final_fits.queue, folds)
        else:
            ray()(final_fits.queue, folds)

    def _is_brief(self, final_fits: FinalFits) -> bool:
        """Say whether the final fits would be done here before new workers had started."""
        is_light = not (self._has_slow_fits or self._site.shared)
        return is_light and final_fits.seconds < _START_SECONDS

    @property
    def _has_slow_fits(self) -> bool:
        return any(family.scheduling.has_long_fits for family in self._plan.families)

    def _board(self) -> Leaderboard:
        """Return the leaderboard of the trials so far. A finished run keeps its winner."""
        plan, found = self._plan, self._folder.found
        if found.records:
            return StoredRun(self._folder.path, found.manifest, found.records).board
        return Leaderboard(
            list(self.records.values()), plan.variants, plan.search, plan.dataset.answers
        )

    def _ray(self) -> AbstractContextManager[Runner]:
        families, log = self._plan.families, self._folder.ray_log
        return self._site.runner(families, self._resources, log, self._terminal)

    def _on_records(self, study: Study) -> None:
        best = next(iter(study.leaders), None)
        self._terminal.advance(len(study.records), self.total, best, study.search.metric)
        if (began := time.monotonic()) >= self._tables_due:
            self._folder.write_tables(self._board())
            took = time.monotonic() - began
            self._tables_due = began + max(_TABLE_SECONDS, took / _TABLE_SHARE)

    def _why_none(self) -> str:
        first = next(iter(errors(self.records.values())), "none")
        tried = len(self.records)
        early = f" The search stopped after {tried:,} of {self.total:,}." * (tried < self.total)
        return (
            f"No trial completed. The first error: {first}.{early} "
            f"All are in {self._folder.path / 'trials.csv'}."
        )
