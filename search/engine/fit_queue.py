"""Fits that are known in advance, such as the final fits of a search."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from search.engine.packs import UNREPORTED, Crashes, NodeLost, Pack, run_here
from search.store.checkpoints import Checkpoints, Progress
from trainables.contract import Fit, Folds, Report
from trainables.registry import FAMILIES

#: More threads would only wait for the global interpreter lock.
MOST_THREADS = 4


class FitQueue:
    """A `packs.Work` with one fit in each pack. Each fit resumes from its checkpoint.

    `reports` has the last report of each fit that has ended, by trial and fold.
    """

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.reports: dict[tuple[int, int], Report] = {}
        self._checkpoints, self._crashes = checkpoints, Crashes()
        self._names: dict[tuple[int, int], str] = {}
        self._waiting: list[Pack] = []

    def add(self, family: str, fit: Fit, name: str) -> None:
        """Queue a fit, unless the checkpoint with this `name` already has its result."""
        self._names[fit.trial, fit.fold] = name
        stored = self._progress(fit).latest.get(fit.fold)
        if stored and stored.done and (stored.state or not fit.keep_model):
            self.reports[fit.trial, fit.fold] = stored
        else:
            self._waiting.append(Pack(family, (fit,)))

    @property
    def remaining(self) -> list[Fit]:
        return [pack.fits[0] for pack in self._waiting]

    @property
    def checkpoint_names(self) -> list[str]:
        return list(self._names.values())

    def waiting(self, families: Collection[str]) -> int:
        return sum(pack.family in families for pack in self._waiting)

    def next_pack(
        self, slots: int, families: Collection[str] = FAMILIES, batched: bool = False
    ) -> Pack | None:
        pack = next((pack for pack in self._waiting if pack.family in families), None)
        if pack is None:
            return None
        self._waiting.remove(pack)
        progress = self._progress(pack.fits[0])
        return replace(pack, fits=tuple(progress.remaining(pack.fits)) or pack.fits)

    def receive(self, reports: Sequence[Report], node: str) -> Collection[int]:
        for report in reports:
            key = report.trial, report.fold
            if report.done or report.error:
                self.reports[key] = report
            if not report.error and (report.done or report.checkpoint):
                self._checkpoints.save(self._names[key], Progress({report.fold: report}))
                self._crashes.forgive(key)
        return ()

    def lost(self, pack: Pack, reason: str, node_lost: NodeLost | None = None) -> None:
        key = (pack.fits[0].trial, pack.fits[0].fold)
        if key in self.reports:
            return
        if self._crashes.give_up(key, node_lost):
            self.reports[key] = Report(*key, seconds=0, error=reason)
        else:
            self._waiting.append(pack)

    def run_here(
        self, folds: Folds, threads: int, meanwhile: Callable[[], object] = lambda: None
    ) -> None:
        """Run the fits in this process, on threads where their family allows that."""

        def reports_of(pack: Pack) -> list[Report]:
            deliveries = pack.run(FAMILIES[pack.family], folds, "cpu", set())
            return [report for delivery in deliveries for report in delivery.results]

        safe = [name for name, family in FAMILIES.items() if family.scheduling.is_thread_safe]
        packs = list(iter(lambda: self.next_pack(1, safe), None)) if threads > 1 else []
        pool = ThreadPoolExecutor(min(threads, MOST_THREADS))
        try:
            results = pool.map(reports_of, packs)
            meanwhile()
            for pack, reports in zip(packs, results, strict=True):
                self.receive(reports, "here")
                self.lost(pack, UNREPORTED)
        finally:
            pool.shutdown(cancel_futures=True)
        run_here(self, folds)

    def _progress(self, fit: Fit) -> Progress:
        """Return the fit's checkpoint, which an earlier run may have saved under another fold."""
        saved = self._checkpoints.load(self._names[fit.trial, fit.fold])
        stored = next(iter(saved.latest.values()), None)
        return Progress({fit.fold: replace(stored, fold=fit.fold)} if stored else {})
