"""Writing the files of a finished run from the results of its final fits."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from search.analysis import AnalysedRun
from search.config.plan import Plan
from search.config.spec import DataSpec
from search.findings import diagnostics, split_halves
from search.findings.diagnostics import HALVES
from search.findings.people import divide
from search.findings.space import reproducibility
from search.findings.tables import held_out_care
from search.pipeline import derived_files
from search.pipeline.final_fits import FinalResults
from search.ranking.leaderboard import Leaderboard, predictions_table
from search.ranking.records import Proposal
from search.reporting.notices import notices_on_model, notices_on_test, notices_on_trials
from search.store import files, history, inventory, models
from search.store.formats import (
    BEST,
    BEST_TENSORS,
    EVALUATION,
    MANIFEST,
    PREDICTIONS,
    checksum,
    read_stored,
)
from search.store.manifest import Checksums
from search.store.writer import RunWriter
from trainables.capabilities import worker_weights
from trainables.contract import MapModel
from trainables.data.splits import TEST
from trainables.errors import listing
from trainables.fitted.model import Evidence, FittedModel
from trainables.registry import FAMILIES


def save_results(
    plan: Plan, folder: RunWriter, board: Leaderboard, results: FinalResults
) -> AnalysedRun:
    """Write a finished run's files. run.json comes last, and has the checksums of all others."""
    run = _write_scores(plan, folder, board, results)
    path, manifest, winner = folder.path, folder.manifest, board.winner.proposal
    run.model = fitted_model(run, winner, results)
    with models.replacing_model(path / BEST) as new:
        models.write_model(new, run.model, **details(run, winner, results))
        models.write_tables(new, derived_files.model_tables(run, run.model, run.findings))
    manifest.notices = [
        *notices_on_trials(run, results.warning),
        *results.notices,
        *notices_on_model(run.findings),
        *notices_on_test(run),
    ]
    derived_files.write_tables(run, of_model=False)
    manifest.notices += derived_files.try_report(run)
    manifest.checksums.sources[BEST_TENSORS] = checksum(path / BEST_TENSORS) or ""
    manifest.checksums.tables = inventory.checksums(path, "tables")
    manifest.checksums.report = inventory.checksums(path, "report")
    folder.write_manifest()
    return run


def save_redone(
    plan: Plan, folder: RunWriter, board: Leaderboard, results: FinalResults
) -> AnalysedRun:
    """Write the results of a damaged run's repeated final fits, but keep its intact files."""
    path, manifest, winner = folder.path, folder.manifest, board.winner.proposal
    before, fits = manifest.checksums, (PREDICTIONS, EVALUATION, BEST_TENSORS)
    intact = [name for name in fits if before.sources.get(name, "") == checksum(path / name)]
    run = _write_scores(plan, folder, board, results, intact)
    state = (path / BEST_TENSORS).read_bytes() if BEST_TENSORS in intact else None
    with files.replacing(path / BEST) as new:
        fitted = fitted_model(run, winner, results, state)
        models.write_model(new, fitted, **details(run, winner, results))
    after = manifest.checksums
    after.sources[BEST_TENSORS] = checksum(path / BEST_TENSORS) or ""
    after.tables, after.report = before.tables, before.report
    if differing := [name for name in fits if before.sources.get(name) != after.sources.get(name)]:
        manifest.notices.append(
            "Lost and made again by new fits, which may differ a little from the original fits: "
            f"{listing(differing)}."
        )
    folder.write_manifest()
    return run


def _write_scores(
    plan: Plan,
    folder: RunWriter,
    board: Leaderboard,
    results: FinalResults,
    intact: Collection[str] = (),
) -> AnalysedRun:
    """Write the sources other than the model, and return the run as it will be once finished."""
    path, manifest, dataset, split = folder.path, folder.manifest, plan.dataset, plan.split
    _count_test_scoring(folder, sorted(results.test))
    folder.write_catalogue(dataset)
    if PREDICTIONS not in intact:
        scores = results.validation, results.test
        table = predictions_table(board.ranked, dataset.answers, split, *scores)
        files.write_parquet(path / PREDICTIONS, table)
    if not dataset.has_classes:
        files.remove_table(path, "evaluation")
    elif EVALUATION not in intact:
        from search.findings.evaluation import evaluation_table  # scikit-learn is slow to import.

        tested, seed = results.tested_models, plan.search.seed
        table = evaluation_table(dataset, split, board.ranked, tested, plan.all_embed_new, seed)
        files.write_parquet(path / EVALUATION, table)
    sources = inventory.checksums(path, "sources")
    if not dataset.has_classes:  # An old file remains if another program holds it open.
        sources.pop(EVALUATION, None)
    records = {record.proposal.trial: record for record in board.records}
    manifest.status, manifest.winner = "finished", board.winner.proposal.trial
    manifest.checksums = Checksums(trials=history.records_checksum(records), sources=sources)
    manifest.diagnostics = _diagnostics(plan, board.winner.proposal, results, manifest.dimensions)
    return AnalysedRun(path, manifest, records)


def _count_test_scoring(folder: RunWriter, tested: list[int]) -> None:
    """Record on disk that the test split scored new trials, before their scores are written."""
    manifest = folder.manifest
    if tested != manifest.tested_trials:
        manifest.test_scorings, manifest.tested_trials = manifest.test_scorings + 1, tested
        count = manifest.model_dump(include={"test_scorings", "tested_trials"})
        files.write_json(folder.path / MANIFEST, read_stored(folder.path / MANIFEST) | count)


def fitted_model(
    run: AnalysedRun, proposal: Proposal, results: FinalResults, state: bytes | None = None
) -> FittedModel:
    """Return a trial's final model with its evidence. A saved `state` replaces the new fit's."""
    data, training = DataSpec.model_validate(run.manifest.spec.data), run.answers.take(run.training)
    fitted = FittedModel.of_fit(
        proposal.family,
        proposal.variant,
        proposal.configuration,
        proposal.seed,
        results.model,
        training,
        names=run.names,
        integer_ids=run.data.integer_ids,
        features=run.data.features or {},
        columns=data.columns,
        form=data.form,
    )
    fitted = replace(fitted, state=state) if state else fitted
    model, care, division = fitted.model, None, None
    if not isinstance(model, MapModel):
        return replace(fitted, evidence=Evidence(not run.doubt))
    if run.answers.workers:
        care = held_out_care(model, run.answers, results.held_out)
    if worker_weights(model) is not None:
        fits = () if run.doubt else results.held_out_fits
        division = divide(model, training, fits, run.answers, run.split.cluster, run.search.seed)
    axes = reproducibility(model, results.replicates) if results.replicates else []
    return replace(fitted, evidence=Evidence(not run.doubt, care, axes, division))


def details(run: AnalysedRun, proposal: Proposal, results: FinalResults) -> dict[str, Any]:
    """Return what model.json says of a model's final fit."""
    return {"trial": proposal.trial, "refitted": run.search.refit, "converged": results.converged}


def _diagnostics(
    plan: Plan, winner: Proposal, results: FinalResults, dimensions: list[dict[str, Any]]
) -> dict[str, Any]:
    answers, split, fits = plan.dataset.answers, plan.split, results.part_reports
    found: dict[str, Any] = {}
    if fits.keys() >= set(HALVES):
        load = FAMILIES[winner.family].load
        halves: Any = {name: load(fits[name].state or b"") for name in HALVES}
        own = diagnostics.stability(answers, results.parts, halves)
        found["stability"] = split_halves.reliability(answers, own, dimensions, plan.search.seed)
    scored = {
        np.count_nonzero(results.parts[share].training): fit.log_probabilities
        for share, fit in fits.items()
        if share not in HALVES and fit.log_probabilities is not None
    }
    if winner.trial in results.test:
        scored[np.count_nonzero(split.training(TEST))] = results.test[winner.trial]
    if len(scored) > 1:
        sized = {int(size): scores for size, scores in scored.items()}
        curve = diagnostics.learning_curve(answers, split, plan.unit, plan.search.metric, sized)
        found["learning_curve"] = curve
    return found
