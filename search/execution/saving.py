"""From the final fits to the files of a finished run."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from search.config.plan import Plan
from search.config.summary import notices
from search.execution.final_fits import FinalResults
from search.findings import diagnostics
from search.findings.diagnostics import HALVES, Subset
from search.ranking.comparisons import HeldOutSet
from search.ranking.leaderboard import Leaderboard, predictions_table, scores_table
from search.reporting import derived_files
from search.reporting.notices import selection_notices, trial_notices
from search.store import files, history, inventory
from search.store.formats import (
    BEST,
    EVALUATION,
    FORMAT,
    MANIFEST,
    PREDICTIONS,
    REPORT,
    TENSORS,
    checksum,
    read_stored,
)
from search.store.reader import StoredRun
from search.store.saved_model import save_model, surviving_tensors, turned
from search.store.writer import RunWriter
from trainables.data.splits import TEST
from trainables.errors import counted, listing
from trainables.registry import FAMILIES
from trainables.stats.intervals import ENOUGH_WORKERS

MODEL = f"{BEST}/{TENSORS}"


def save_results(
    plan: Plan,
    folder: RunWriter,
    board: Leaderboard,
    finished: FinalResults,
    parts: Mapping[str | float, Subset],
) -> StoredRun:
    """run.json says "finished" last of all, and so vouches for every other file."""
    manifest, tested = folder.manifest, sorted(finished.test)
    if tested != manifest["tested_trials"]:  # Counted before anyone can read the scores.
        count = {"test_scorings": manifest["test_scorings"] + 1, "tested_trials": tested}
        files.write_json(folder.path / MANIFEST, read_stored(folder.path / MANIFEST, ()) | count)
        manifest |= count
    folder.write_catalogue()
    if not plan.has_classes:
        files.remove_table(folder.path, "evaluation")
    manifest.update(
        data_notices=notices(plan), diagnostics=_diagnostics(plan, board, finished, parts)
    )
    stored, of_model = _write_sources(
        plan, folder, board, finished, {PREDICTIONS, EVALUATION, MODEL}
    )
    said = [] if stored.doubt else selection_notices(plan, board)
    said += [*trial_notices(board.records, board.ranked), *finished.notices, *of_model]
    if manifest["test_scorings"] > 1:
        said.append(
            f"This run has scored its test split {manifest['test_scorings']} times. Searching "
            "on until the test score pleases would flatter it."
        )
    if (judge := stored.judge) and (clusters := judge.clustering.clusters) < ENOUGH_WORKERS:
        said.append(
            f"The intervals rest on only {counted(clusters, 'cluster')} of test "
            f"answers (by {' and by '.join(judge.kinds)}), and so few make them too narrow."
        )
    manifest["notices"] = said
    derived_files.write_tables(stored, of_model=False)
    report(stored, said)
    manifest["checksums"] |= {
        kind: inventory.checksums(folder.path, kind) for kind in inventory.VIEWS
    }
    folder.write_manifest()
    return stored


def restore(
    plan: Plan, folder: RunWriter, run: StoredRun, finished: FinalResults, lost: Collection[str]
) -> StoredRun:
    """Write the `lost` sources of a finished run again, and leave all other files as they are."""
    before, folder.manifest = inventory.recorded(run.manifest, "sources"), run.manifest
    family, tensors, refitted = run.board.winner.proposal.family, None, set(lost)
    if MODEL in lost:
        tensors = surviving_tensors(run.path, run.manifest, family)
        refitted -= {MODEL} if tensors else set()
        tensors = tensors or turned(family, finished.model)
    stored, _ = _write_sources(plan, folder, run.board, finished, lost, tensors)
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
) -> tuple[StoredRun, list[str]]:
    """Returns the run as it will be once run.json is written, and notices about its model.

    `tensors` are given when a lost model is restored.
    """
    answers, winner, path = plan.dataset.answers, board.winner.proposal, folder.path
    if PREDICTIONS in names:
        scores = finished.validation, finished.test
        table = predictions_table(board.ranked, answers, plan.split, *scores)
        files.write_parquet(path / PREDICTIONS, table)
    if EVALUATION in names and plan.has_classes:
        from search.findings.evaluation import evaluation_table  # scikit-learn is slow to import.

        table = evaluation_table(plan, board.ranked, finished.tested_models)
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
    stored, said = StoredRun(path, folder.manifest, records), []
    if MODEL in names:
        details = {
            "refitted": plan.search.refit,
            "converged": finished.converged,
            "columns": plan.data.columns,
            "form": asdict(plan.data.form),
            "names": plan.dataset.names,
        }
        about = stored.fitted, finished.held_out, not stored.doubt, bool(tensors)
        said = save_model(path / BEST, winner, tensors or finished.model, answers, details, *about)
        sources[MODEL] = checksum(path / MODEL) or ""
    return stored, said


def report(stored: StoredRun, said: list[str]) -> None:
    try:
        derived_files.write_report(stored)
    except OSError:
        raise
    except Exception as error:  # A picture must not cost a search its results.
        (stored.path / REPORT).unlink(missing_ok=True)
        said.append(f"No report was written: {type(error).__name__}: {error}")


def _diagnostics(
    plan: Plan,
    board: Leaderboard,
    finished: FinalResults,
    parts: Mapping[str | float, Subset],
) -> dict[str, Any]:
    answers, split, winner = plan.dataset.answers, plan.split, board.winner.proposal
    found: dict[str, Any] = {}
    states = {name: finished.parts[name].state for name in HALVES if name in finished.parts}
    if len(states) == len(HALVES):
        models: Any = {
            name: FAMILIES[winner.family].load(state or b"") for name, state in states.items()
        }
        found["stability"] = diagnostics.stability(answers, parts, models)

    fold = diagnostics.curve_fold(split)
    rows = np.flatnonzero(split.fold == fold)
    scored = {
        int(parts[share].training.sum()): fit.log_probabilities
        for share, fit in finished.parts.items()
        if share not in HALVES
    }
    if winner.trial in finished.test:
        scored[int(split.training(TEST).sum())] = finished.test[winner.trial]
    if len(scored) > 1:
        judge = HeldOutSet(
            answers.take(rows), split.cluster[rows], plan.split_spec.unit, plan.search.metric
        )
        scores = {
            size: scores_table(each, judge.questions)
            for size, each in scored.items()
            if each is not None
        }
        found["learning_curve"] = diagnostics.learning_curve(judge, scores, fold)
    return found
