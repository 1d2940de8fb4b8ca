"""From the final fits to the files of a finished run."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from search.config.plan import Plan
from search.config.spec import DataSpec
from search.config.summary import notices
from search.engine import allowance
from search.findings import diagnostics
from search.findings.diagnostics import HALVES, Subset
from search.findings.people import divide
from search.findings.tables import held_out_care
from search.pipeline.final_fits import FinalResults
from search.ranking.leaderboard import Leaderboard, predictions_table
from search.ranking.records import Proposal
from search.reporting import derived_files
from search.reporting.notices import notices_on_model, notices_on_test, notices_on_trials
from search.store import files, history, inventory
from search.store.formats import (
    BEST,
    BEST_TENSORS,
    EVALUATION,
    FORMAT,
    MANIFEST,
    PREDICTIONS,
    REPORT,
    checksum,
    read_stored,
)
from search.store.reader import StoredRun
from search.store.saved_model import as_saved, replacing_model, save_model, surviving_tensors
from search.store.writer import RunWriter
from trainables.capabilities import worker_weights
from trainables.contract import MapModel
from trainables.data.splits import TEST
from trainables.errors import listing
from trainables.registry import FAMILIES


def save_results(
    plan: Plan,
    folder: RunWriter,
    board: Leaderboard,
    finished: FinalResults,
    parts: Mapping[str | float, Subset],
) -> StoredRun:
    """Write a finished run's files. run.json comes last, and so vouches for all others."""
    manifest, tested = folder.manifest, sorted(finished.test)
    if tested != manifest["tested_trials"]:  # Counted before anyone can read the scores.
        count = {"test_scorings": manifest["test_scorings"] + 1, "tested_trials": tested}
        files.write_json(folder.path / MANIFEST, read_stored(folder.path / MANIFEST, ()) | count)
        manifest |= count
    folder.write_catalogue()
    if not plan.has_classes:
        files.remove_table(folder.path, "evaluation")
    found = _diagnostics(plan, board.winner.proposal, finished, parts)
    manifest.update(data_notices=notices(plan), diagnostics=found)
    stored = _write_sources(plan, folder, board, finished, {PREDICTIONS, EVALUATION, BEST_TENSORS})
    said = [*notices_on_trials(stored, finished.warning), *finished.notices]
    said += [*notices_on_model(stored.findings), *notices_on_test(stored)]
    manifest["notices"] = said
    derived_files.write_tables(stored, of_best=False)
    report(stored, said)
    manifest["checksums"] |= {
        kind: inventory.checksums(folder.path, kind) for kind in inventory.DERIVED
    }
    folder.write_manifest()
    return stored


def restore(
    plan: Plan, folder: RunWriter, run: StoredRun, finished: FinalResults, lost: Collection[str]
) -> StoredRun:
    """Write the `lost` sources of a finished run again, and leave all other files as they are."""
    before, folder.manifest = inventory.recorded(run.manifest, "sources"), run.manifest
    family, tensors, refitted = run.board.winner.proposal.family, None, set(lost)
    if BEST_TENSORS in lost:
        tensors = surviving_tensors(run.path, run.manifest, family)
        refitted -= {BEST_TENSORS} if tensors else set()
        tensors = tensors or as_saved(family, finished.model)
    stored = _write_sources(plan, folder, run.board, finished, lost, tensors)
    if differing := [
        name for name in sorted(refitted) if checksum(run.path / name) != before.get(name)
    ]:
        notice = (
            f"Lost and made again by new fits, which may differ a little from the first: "
            f"{listing(differing)}."
        )
        stored.manifest["notices"] += [notice] * (notice not in stored.manifest["notices"])
    folder.write_manifest()
    return stored


def _write_sources(
    plan: Plan,
    folder: RunWriter,
    board: Leaderboard,
    finished: FinalResults,
    names: Collection[str],
    tensors: bytes | None = None,
) -> StoredRun:
    """Write the named files that only fits can give, and return the run.

    `tensors` are given when a lost model is restored.
    """
    answers, winner, path = plan.dataset.answers, board.winner.proposal, folder.path
    if PREDICTIONS in names:
        scores = finished.validation, finished.test
        table = predictions_table(board.ranked, answers, plan.split, *scores)
        files.write_parquet(path / PREDICTIONS, table)
    if EVALUATION in names and plan.has_classes:
        from search.findings.evaluation import evaluation_table  # scikit-learn is slow to import.

        models, places_new = finished.tested_models, plan.all_embed_new
        table = evaluation_table(
            plan.dataset, plan.split, board.ranked, models, places_new, plan.search.seed
        )
        files.write_parquet(path / EVALUATION, table)
    records = {each.proposal.trial: each for each in board.records}
    sources = inventory.checksums(path, "sources")
    if not plan.has_classes:  # One that another program holds open is still there.
        sources.pop(EVALUATION, None)
    checksums = folder.manifest.get("checksums", {})
    checksums |= {"trials": history.records_checksum(records), "sources": sources}
    folder.manifest.update(
        format=FORMAT, status="finished", winner=winner.trial, checksums=checksums
    )
    stored = StoredRun(path, folder.manifest, records)
    if BEST_TENSORS in names:
        # A restored model's tables stay, as they may hold the user's edits.
        with (files.replacing if tensors else replacing_model)(path / BEST) as new:
            write_model(new, stored, winner, finished, plan.data, plan.dataset.names, tensors)
            if not tensors:
                stored.findings = derived_files.write_tables_of(stored, new)
        sources[BEST_TENSORS] = checksum(path / BEST_TENSORS) or ""
    return stored


def write_model(
    folder: Path,
    run: StoredRun,
    proposal: Proposal,
    finished: FinalResults,
    data: DataSpec,
    names: Mapping[str, str],
    restored: bytes | None = None,
    **more: bool,
) -> None:
    """Save a trial's final model, with what it needs to predict and what held-out answers said.

    `restored` are the tensors of a model that was lost, and `more` is added to its description.
    """
    details: dict[str, Any] = {"refitted": run.search.refit, "converged": finished.converged}
    reading: dict[str, Any] = {"columns": data.columns, "form": asdict(data.form), "names": names}
    reading["integer_ids"] = run.data.get("integer_ids", [])
    reading |= {"features": run.data["features"]} if "features" in run.data else {}
    reading |= {"reproducibility": found} if (found := finished.reproducibility) else {}
    details |= reading | more | {"beats_chance": not run.doubt}
    state, answers = restored or as_saved(proposal.family, finished.model), run.answers
    if isinstance(model := FAMILIES[proposal.family].load(state), MapModel):
        fitted, fits = answers.take(run.fitted), finished.held_out_fits
        details["groups"] = fitted.groups().tolist()
        details["care"] = (
            held_out_care(model, answers, finished.held_out) if answers.workers else None
        )
        if worker_weights(model) is not None:
            fits = () if run.doubt else fits
            details["division"] = divide(
                model, fitted, fits, answers, run.clusters[0], run.search.seed
            )
    save_model(folder, proposal, state, answers, details)


def report(stored: StoredRun, said: list[str]) -> None:
    try:
        derived_files.write_report(stored, allowance.cores())
    except OSError:
        raise
    except Exception as error:  # A picture must not cost a search its results.
        (stored.path / REPORT).unlink(missing_ok=True)
        said.append(f"No report was written: {type(error).__name__}: {error}")


def _diagnostics(
    plan: Plan, winner: Proposal, finished: FinalResults, parts: Mapping[str | float, Subset]
) -> dict[str, Any]:
    answers, split, fits = plan.dataset.answers, plan.split, finished.parts
    found: dict[str, Any] = {}
    if fits.keys() >= set(HALVES):
        load = FAMILIES[winner.family].load
        models: Any = {name: load(fits[name].state or b"") for name in HALVES}
        found["stability"] = diagnostics.stability(answers, parts, models)
    scored = {
        int(parts[share].training.sum()): fit.log_probabilities
        for share, fit in fits.items()
        if share not in HALVES and fit.log_probabilities is not None
    }
    if winner.trial in finished.test:
        scored[int(split.training(TEST).sum())] = finished.test[winner.trial]
    if len(scored) > 1:
        unit, metric = plan.unit, plan.search.metric
        found["learning_curve"] = diagnostics.learning_curve(answers, split, unit, metric, scored)
    return found
