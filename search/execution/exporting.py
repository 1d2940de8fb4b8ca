"""Any trial's model, fitted in this process as the winner's was on Ray."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from search.config.spec import DataSpec
from search.execution import memory
from search.execution.final_fits import FinalFits
from search.execution.packs import run_here
from search.ranking.records import Proposal, Record
from search.store import files
from search.store.checkpoints import KeptTrials
from search.store.formats import BEST, DESCRIPTION, read_stored
from search.store.manifest import describe, differences
from search.store.outputs import check_not_reserved
from search.store.reader import StoredRun
from search.store.saved_model import save_model
from search.store.writer import stored_plan
from trainables.contract import Folds
from trainables.data.splits import Split, fold_numbers
from trainables.errors import InputError, counted, suggest
from trainables.registry import FAMILIES


def export(path: Path, variant: str | None, trial: int | None, out: Path) -> None:
    run = StoredRun(path)
    record = _record(run, variant, trial)
    proposal, answers = record.proposal, run.answers
    _require_room(out)
    memory.require_one(proposal, answers, path)
    data = DataSpec.model_validate(run.manifest["spec"]["data"])
    details = {
        "refitted": run.search.refit,
        "columns": data.columns,
        "form": asdict(data.form),
        "names": _names(run),
        "exported": True,
    }
    (split, with_inputs), beats_chance = _inputs(run, proposal), not run.doubt
    print(f"Fitting {proposal.variant}, trial {proposal.trial}, to {run.fitted.sum():,} answers")
    with tempfile.TemporaryDirectory() as scratch:
        kept = KeptTrials(path / "state", checkpoints=Path(scratch))
        finishing = FinalFits([record], answers, split, kept, run.search.refit, only="model")
        run_here(finishing, with_inputs(finishing.folds))
    finished = finishing.result()
    details["converged"] = finished.converged
    about = run.fitted, finished.held_out, beats_chance
    notices = save_model(out, proposal, finished.model, answers, details, *about)
    for notice in filter(
        None, [*notices, *finished.notices, record.outcome.warning, *files.catch_up(out)]
    ):
        print(f"Note    {notice}")
    print(f"Wrote the model and its tables to {out}")


def _record(run: StoredRun, variant: str | None, trial: int | None) -> Record:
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


def _require_room(out: Path) -> None:
    """An earlier export may be replaced, and nothing else: best/ least of all."""
    check_not_reserved(out)
    if (out / DESCRIPTION).is_file() and read_stored(out / DESCRIPTION, ()).get("exported"):
        return
    if out.is_file() or any(out.glob("*")):
        raise InputError(
            f"{out}: is not a new or empty folder, nor an export. Choose another --out."
        )


def _inputs(run: StoredRun, proposal: Proposal) -> tuple[Split, Callable[[Folds], Folds]]:
    """The run's split, and a function that adds to folds the images and files that they need."""
    if not any(
        proposal.configuration.get(each.name) in each.reads_images
        for each in FAMILIES[proposal.family].settings
    ):
        return Split(
            run.split.folds, fold_numbers(run.rows["fold"]), run.clusters[0]
        ), lambda folds: folds
    plan = stored_plan(run.path, [])  # The folder has no images.
    if changed := differences(run.manifest, describe(plan)):
        raise InputError(
            f"{run.path}: its files have changed since the search ({'; '.join(changed)}), and a "
            "network needs them. Restore them."
        )
    return plan.split, plan.with_inputs


def _names(run: StoredRun) -> dict[str, str]:
    """What `data.objects` called each id. Without the catalogue, the run's model knows."""
    if run.catalogue is None:
        return dict(run.saved.names) if (run.path / BEST).is_dir() else {}
    pairs = zip(run.catalogue["id"], run.answers.objects, strict=True)
    return {old: new for old, new in pairs if old != new}
