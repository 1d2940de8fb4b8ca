"""Exporting any trial's model, by fitting it again in this process as the winner's was."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from search.config.spec import DataSpec
from search.engine.packs import run_here
from search.pipeline import memory
from search.pipeline.final_fits import FinalFits, for_axes
from search.pipeline.saving import write_model
from search.ranking.records import Proposal, Record
from search.reporting import derived_files
from search.store import files
from search.store.checkpoints import KeptTrials
from search.store.manifest import describe, differences
from search.store.reader import StoredRun
from search.store.resuming import stored_plan
from search.store.saved_model import replacing_model, require_room
from trainables.contract import Folds
from trainables.data.splits import Split, fold_numbers
from trainables.devices import torch_defaults
from trainables.errors import InputError, counted, suggest
from trainables.registry import FAMILIES


def export(path: Path, variant: str | None, trial: int | None, out: Path) -> None:
    run = StoredRun(path)
    record = find_record(run, variant, trial)
    proposal = record.proposal
    require_room(out)
    memory.require_one(proposal, run.answers, path, run.data.get("features", {}).get("count", 0))
    run.require_catalogue()
    fit = prepare_refit(run, record)
    print(f"Fitting {proposal.variant}, trial {proposal.trial}, to {run.fitted.sum():,} answers")
    with replacing_model(out) as new:
        notices = [*fit(new), *derived_files.write_export(run, new)]
    for notice in [*notices, *files.catch_up(out)]:
        print(f"Note    {notice}")
    print(f"Wrote the model with its tables, figures and report to {out}")


def prepare_refit(run: StoredRun, record: Record) -> Callable[[Path], list[str]]:
    """Return a function that refits a trial, saves its model in a folder, and gives notices."""
    proposal, data = record.proposal, DataSpec.model_validate(run.manifest["spec"]["data"])
    names, (split, with_inputs) = run.names, _inputs(run, proposal)
    _ = run.doubt  # A damaged run is refused before the fit, and not after it.

    def fit(out: Path) -> list[str]:
        with tempfile.TemporaryDirectory() as scratch:
            kept = KeptTrials(run.path / "state", checkpoints=Path(scratch))
            parts = for_axes(record, run.answers, split, run.search)
            fits = FinalFits(
                [record], run.answers, split, kept, run.search.refit, parts=parts, only="model"
            )
            with torch_defaults():
                run_here(fits.queue, with_inputs(fits.folds))
        finished = fits.result()
        write_model(out, run, proposal, finished, data, names, exported=True)
        return list(filter(None, [*finished.notices, record.outcome.warning]))

    return fit


def find_record(run: StoredRun, variant: str | None, trial: int | None) -> Record:
    if variant is not None:
        rows = {each.proposal.variant: each for each in run.board.rows}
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


def _inputs(run: StoredRun, proposal: Proposal) -> tuple[Split, Callable[[Folds], Folds]]:
    """Return the run's split, and a function that gives folds the other inputs that they need."""
    family, values = FAMILIES[proposal.family], proposal.configuration
    if not (family.reads_images(values) or family.reads_features(values)):
        split = Split(run.split.folds, fold_numbers(run.rows["fold"]), run.clusters[0])
        return split, lambda folds: folds
    plan = stored_plan(run.path)
    if changed := differences(run.manifest, describe(plan)):
        raise InputError(
            f"{run.path}: its files have changed since the search ({'; '.join(changed)}), and "
            f"{proposal.variant} needs them. Restore them."
        )
    return plan.split, plan.with_inputs
