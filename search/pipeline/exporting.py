"""Exporting any trial's model, by repeating the winner's final fits for it in this process."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from search.analysis import AnalysedRun
from search.config.user_code import require_estimators
from search.engine import allowance
from search.findings.diagnostics import halves
from search.pipeline import derived_files, memory, saving
from search.pipeline.final_fits import FinalFits, FinalResults
from search.pipeline.folders import describe
from search.pipeline.resuming import stored_plan
from search.ranking.records import Proposal, Record
from search.reporting.notices import notices_on_model
from search.store import files, models
from search.store.checkpoints import KeptTrials
from search.store.identity import differences
from trainables.contract import Folds
from trainables.data.splits import Split
from trainables.devices import torch_defaults
from trainables.errors import InputError, counted, suggest
from trainables.registry import CUSTOM, FAMILIES

#: Fits that take longer than this in total run one at a time, as they may need much memory.
_MOST_SECONDS_ON_THREADS = 30


def export(path: Path, variant: str | None, trial: int | None, out: Path) -> None:
    from search.reporting import page  # Matplotlib is slow to import.

    run = AnalysedRun(path)
    record = find_record(run, variant, trial)
    proposal = record.proposal
    models.require_room(out)
    memory.require_one(proposal, run.answers, path, (run.data.features or {}).get("count", 0))
    run.require_catalogue()
    fit = prepare_refit(run, record)
    print(f"Fitting {proposal.variant}, trial {proposal.trial}, to {run.training.sum():,} answers")
    with models.replacing_model(out) as new:
        results = fit()
        fitted = saving.fitted_model(run, proposal, results)
        findings = run.findings_of(fitted)
        models.write_model(new, fitted, **saving.details(run, proposal, results), exported=True)
        models.write_tables(new, derived_files.model_tables(run, fitted, findings))
        if findings:
            page.write_export(run, fitted, findings, new)
    notices = [*results.notices, record.outcome.warning, *notices_on_model(findings)]
    for notice in filter(None, [*notices, *files.catch_up(out)]):
        print(f"Note    {notice}")
    print(f"Wrote the model with its tables, figures and report to {out}")


def prepare_refit(run: AnalysedRun, record: Record) -> Callable[[], FinalResults]:
    """Check that a run is not damaged, and return a function that refits one of its trials."""
    split, with_inputs = _inputs(run, record.proposal)
    _ = run.doubt, run.names
    described = FAMILIES[record.proposal.family].describe(record.proposal.configuration)
    needs_halves = run.search.diagnostics and described.has_map and described.is_rotatable
    parts = halves(run.answers, split, run.search.seed) if needs_halves else {}

    def fit() -> FinalResults:
        with tempfile.TemporaryDirectory() as scratch, torch_defaults():
            kept = KeptTrials(run.path / "state", checkpoints=Path(scratch))
            refit = run.search.refit
            fits = FinalFits([record], run.answers, split, kept, refit, parts=parts, scores=False)
            threads = allowance.cores() if fits.seconds < _MOST_SECONDS_ON_THREADS else 1
            fits.queue.run_here(with_inputs(fits.folds), threads)
        return fits.result()

    return fit


def find_record(run: AnalysedRun, variant: str | None, trial: int | None) -> Record:
    if variant is not None:
        rows = {row.proposal.variant: row for row in run.board.rows}
        if variant in rows:
            return rows[variant]
        remedy = suggest(variant, rows) if rows else "No trial has completed yet."
        raise InputError(f'{run.path}: its leaderboard has no variant "{variant}". {remedy}')
    if trial not in run.records:
        raise InputError(
            f"{run.path}: has no finished trial {trial}. Choose one of the "
            f"{counted(len(run.records), 'trial')} in its trials.csv."
        )
    return run.records[trial]


def _inputs(run: AnalysedRun, proposal: Proposal) -> tuple[Split, Callable[[Folds], Folds]]:
    """Return the run's split, and a function that gives folds the other inputs that they need."""
    family, values = FAMILIES[proposal.family], proposal.configuration
    if not (family.reads_images(values) or family.reads_features(values) or family is CUSTOM):
        return run.split, lambda folds: folds
    plan = stored_plan(run.path)
    if changed := differences(run.manifest, describe(plan)):
        raise InputError(
            f"{run.path}: its files have changed since the search ({'; '.join(changed)}), and "
            f"{proposal.variant} needs them. Restore them."
        )
    own = [variant for variant in plan.variants if variant.name == proposal.variant]
    require_estimators(own, plan.modules, run.path)
    return plan.split, plan.with_inputs
