"""A run from start to end: search, select, score the test split, save."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from search.analysis import AnalysedRun
from search.config.plan import Plan
from search.config.summary import SIMULATED, notices, overview
from search.engine import backends
from search.engine.backends import Backend, Runner
from search.engine.nodes import Request, requests, require
from search.engine.trials import SearchTrials
from search.errors import RunError
from search.findings import diagnostics, dimensions
from search.pipeline import derived_files, folders, memory, saving
from search.pipeline.final_fits import FinalFits
from search.ranking.comparisons import validation_difference
from search.ranking.leaderboard import Leaderboard, rounded, trials_table
from search.ranking.records import Record
from search.ranking.selection import fewest_views
from search.reporting.notices import errors
from search.reporting.terminal import Terminal
from search.reporting.time_left import TimeLeft
from search.store import files
from search.store.formats import FORMAT, JOURNAL
from search.store.inventory import is_run
from search.store.manifest import Manifest, Phase
from search.store.writer import RunWriter
from search.study.scoring import validation_folds
from search.study.study import Study
from trainables.errors import counted, listing
from trainables.registry import REFERENCE

#: A running search rewrites its tables this often, but spends at most this share of time on it.
_TABLE_SECONDS, _TABLE_SHARE = 5, 0.02
#: The time left is worked out again after so long.
_ESTIMATE_SECONDS = 1
#: About what it takes a worker process to start and to import a family's libraries.
_START_SECONDS = 5
#: These are slow to import. The trials share all cores, but writing the results uses only one.
_FOR_THE_RESULTS = ("sklearn.cluster", "search.reporting.page")
_TORN = f"The last line of {JOURNAL} was cut short, as by a kill or a full disk, and is dropped."


def run_search(plan: Plan, out: Path, address: str | None, terminal: Terminal) -> None:
    """Start, resume or extend the run in `out`, on a Ray of its own or where `address` says."""
    with backends.connect(address, _threads(plan)) as backend:
        capacity = backend.capacity()
        wanted = requests(plan.families, plan.resources, capacity)
        require(wanted.values(), capacity, plan.spec.source)
        run_on(backend, plan, out, terminal)


def run_on(backend: Backend, plan: Plan, out: Path, terminal: Terminal) -> None:
    if not (backend.shared or is_run(out)):  # Before there is a folder that would need deleting.
        memory.require(plan)
    with folders.claim(out, plan) as folder:
        search = Search(plan, folder, terminal, backend)
        # Trials beyond a lowered budget stay in the run.
        shown = plan.with_trials(search.total) if search.total > plan.budget else plan
        terminal.say(*overview(shown))
        if backend.is_cluster:
            terminal.say(f"Cluster {backend.capacity()}")
            terminal.meter(backend.price)
        terminal.note([*notices(shown), *search.notices])
        terminal.warn(folder.manifest.warnings)
        terminal.status(accepted=True)
        done = len(search.records)
        if run := folders.finished_run(folder):
            terminal.say(f"Resume  this run has finished, with {counted(done, 'trial')}")
            run = search.repair(run)
        else:
            if done:
                terminal.say(f"Resume  after {counted(done, 'finished trial')}")
            run = search.complete()
            terminal.cost()
        terminal.result(run)
        terminal.note([*run.manifest.notices, *files.catch_up(out)])
        if plan.spec.data.simulate:
            terminal.note([SIMULATED])
        terminal.warn(folder.manifest.warnings)  # Again, as the first may have scrolled away.
        terminal.files(out)


def _threads(plan: Plan) -> int:
    return max(int(plan.resources.cpus), 1)


class Search:
    """The stages of one run. A finished run that takes no further trial opens no study."""

    def __init__(self, plan: Plan, folder: RunWriter, terminal: Terminal, backend: Backend) -> None:
        self._plan, self._folder, self._terminal, self._backend = plan, folder, terminal, backend
        self._study, self.notices = None, list(folder.notices)
        if folder.final_records:
            self.records = folder.final_records
        else:
            folder.journal.parent.mkdir(exist_ok=True)
            plan.require_tuners()
            starts = plan.pilot.summary.starts if plan.pilot else None
            self._study = Study(
                folder.journal, plan.variants, plan.search, plan.split.folds, plan.tuners, starts
            )
            self.records = self._study.records
            self.notices += [_TORN] if self._study.was_torn else []
        self._has_long_fits = any(family.scheduling.has_long_fits for family in plan.families)
        self._tables_due = self._estimate_due = -math.inf
        self._time_left, self._estimate = TimeLeft(), ""
        self._beyond_budget = sum(trial >= plan.budget for trial in self.records)

    @property
    def total(self) -> int:
        """The number of trials that the run will have. A race's changes as it goes on."""
        if not self._study and self._plan.search.is_race:
            return len(self.records)
        budget = self._plan.budget
        return (self._study.planned(budget) if self._study else budget) + self._beyond_budget

    def complete(self, is_repair: bool = False) -> AnalysedRun:
        """Run the trials that are left and the final fits, and save the results."""
        plan, folder, study = self._plan, self._folder, self._study
        plan.require_estimators()
        manifest, answers = folder.manifest, plan.dataset.answers
        options = manifest.spec.search
        if not options.is_race:
            options = manifest.spec.search = options.model_copy(update={"trials": self.total})
        if folder.previous:
            asked = study.asked if study else len(self.records)
            manifest.earlier = _phases(folder.previous, manifest, asked)
        with self._working() as (runner, workers), ThreadPool(1) as background:
            has_maps = any(variant.description.has_map for variant in plan.variants)
            curve = self._dimension_curve(background) if options.diagnostics and has_maps else list
            if study:
                folder.write_manifest()
                self._run_trials(study, runner, background)
                self._write_tables()
            manifest.race_ended = options.is_race and len(self.records) >= self.total
            board = self._select()
            is_examined = options.diagnostics and board.variant(board.winner).description.has_map
            parts = diagnostics.parts(answers, plan.split, plan.search.seed) if is_examined else {}
            wanted = options.refit, plan.dataset.has_classes, parts
            final_fits = FinalFits(board.rows, answers, plan.split, folder.kept, *wanted)
            self._run_final_fits(final_fits, runner, workers)
            workers.close()
            self._terminal.phase("dimensions")
            manifest.dimensions = curve() if parts else []
        with self._stoppable():
            save = saving.save_redone if is_repair else saving.save_results
            run = save(plan, folder, board, final_fits.result())
        final_fits.drop_checkpoints(keep_own=self._has_long_fits)
        return run

    def repair(self, run: AnalysedRun) -> AnalysedRun:
        """Redo the final fits of a finished run if it has lost any, and write what is missing."""
        if lost := folders.lost_fits(run, self._plan):
            self._terminal.note(
                [f"Missing or damaged, so the final fits are redone: {listing(lost)}."]
            )
            self._folder.manifest = run.manifest.model_copy(update={"format": FORMAT}, deep=True)
            run = self.complete(is_repair=True)
        self._terminal.note(derived_files.write_missing(run, bool(lost) or self._folder.is_stale))
        return run

    @contextmanager
    def _working(self) -> Iterator[tuple[Callable[[], Runner], ExitStack]]:
        """Show a progress bar. Yield a function that starts the workers once, and their context."""
        plan, backend, resources = self._plan, self._backend, self._plan.resources
        if self._study and not backend.shared:  # A cluster may have more memory.
            resources, said = memory.require(plan, backend.nodes)
            self._terminal.note(said)
        start = partial(backend.runner, plan.families, resources, self._folder.ray_log)
        progress = self._terminal.progress(len(self.records), self.total)
        with self._stoppable(), progress, threadpool_limits(1), ExitStack() as workers:
            yield cache(lambda: workers.enter_context(start(self._terminal))), workers

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self._study:
                self._study.settle()
                self._write_tables()
            self._terminal.say(
                f"Stopped with {len(self.records):,} of {self.total:,} trials saved in "
                f"{self._folder.path}. The same command resumes."
            )
            raise

    def _run_trials(
        self, study: Study, runner: Callable[[], Runner], background: ThreadPool
    ) -> None:
        plan, answers = self._plan, self._plan.dataset.answers

        def on_records() -> None:
            self._show_progress(study, trials)

        trials = SearchTrials(
            study, plan.split, plan.budget, self._folder.kept, on_records, answers
        )
        if trials.remaining:
            run = runner()
            self._terminal.phase("fitting")
            background.map_async(import_module, _FOR_THE_RESULTS)
            run(trials, plan.with_inputs(validation_folds(answers, plan.split, plan.search.metric)))

    def _show_progress(self, study: Study, trials: SearchTrials) -> None:
        best, metric = next(iter(study.leaders), None), study.search.metric
        if (now := time.monotonic()) >= self._estimate_due:
            work = trials.work_done, trials.work_done + trials.work_left()
            seconds = best.outcome.seconds if best else 0
            self._estimate = self._time_left.after(*work, now, seconds, trials.seconds_left)
            self._estimate_due = now + _ESTIMATE_SECONDS
        self._terminal.advance(len(study.records), self.total, best, metric, self._estimate)
        if (began := time.monotonic()) >= self._tables_due:
            self._write_tables()
            took = time.monotonic() - began
            self._tables_due = began + max(_TABLE_SECONDS, took / _TABLE_SHARE)

    def _write_tables(self) -> None:
        """Write the trials and the leaderboard so far, which have no test scores."""
        files.write_table(self._folder.path, "trials", trials_table(self.records.values()))
        board = self._board().table()
        files.write_table(self._folder.path, "leaderboard", board, rounded(board))

    def _board(self) -> Leaderboard:
        plan, records = self._plan, list(self.records.values())
        return Leaderboard(records, plan.variants, plan.search, plan.dataset.answers)

    def _select(self) -> Leaderboard:
        """Return the leaderboard with its winner. A run with no new trial keeps the one it has."""
        if not (board := self._board()).rows:
            raise RunError(self._why_no_winner())
        if not self._study and self._folder.previous:
            return replace(board, selected=self._folder.previous.winner)
        if self._plan.search.select == "fewest_views":
            return replace(board, selected=self._with_fewest_views(board).proposal.trial)
        return board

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

    def _why_no_winner(self) -> str:
        first, tried = next(iter(errors(self.records.values())), None), len(self.records)
        if not first:
            return (
                f"No trial completed, as the pruner ({self._plan.search.pruner}) stopped all "
                f"{tried:,}. Choose a more lenient one, and raise the number of trials."
            )
        early = f" The search stopped after {tried:,} of {self.total:,}."
        return (
            f"No trial completed. The first error: {first}.{early if tried < self.total else ''} "
            f"All are in {self._folder.path / 'trials.csv'}."
        )

    def _run_final_fits(
        self, final_fits: FinalFits, runner: Callable[[], Runner], workers: ExitStack
    ) -> None:
        """Run the final fits on Ray's workers, or here if starting those would be slower."""
        if not final_fits.queue.remaining:
            return
        self._terminal.phase("final fits")
        folds = self._plan.with_inputs(final_fits.folds)
        resources = self._plan.resources
        slots = self._backend.capacity().slots(Request(resources.cpus))
        saved = final_fits.seconds * (1 - 1 / max(slots, 2))
        if self._has_long_fits or self._backend.shared or saved >= _START_SECONDS:
            runner()(final_fits.queue, folds)
            return
        threads = max(min(slots // self._backend.nodes, resources.slots or slots), 1)
        with threadpool_limits(_threads(self._plan)):
            final_fits.queue.run_here(folds, threads, meanwhile=workers.close)

    def _dimension_curve(self, background: ThreadPool) -> Callable[[], list[dict[str, Any]]]:
        """Begin to compare numbers of dimensions, and return a function that waits for the result.

        It depends on no trial, and so can use the time in which Ray starts. It uses all answers, as
        no test score depends on it.
        """
        plan, answers = self._plan, self._plan.dataset.answers
        # A split by object or by worker tests generalisation, and would favour few dimensions.
        is_by_design = isinstance(plan.spec.split.by, list) or plan.dataset.rows.chain_split
        cluster = plan.split.cluster if is_by_design else answers.question_clusters()
        REFERENCE.load_kernel()  # Its cache is in the home folder, which Ray's start-up hides.
        arguments = answers, cluster, plan.search.seed
        return background.apply_async(dimensions.dimension_curve, arguments).get


def _phases(previous: Manifest, current: Manifest, asked: int) -> list[Phase]:
    """Record the sampler, pruner and versions of the `asked` trials, if they now change."""
    before, now = (
        Phase(
            before_trial=asked,
            sampler=manifest.spec.search.sampler,
            pruner=manifest.spec.search.pruner,
            versions=manifest.versions,
        )
        for manifest in (previous, current)
    )
    return [*previous.earlier, before] if asked and before != now else previous.earlier
