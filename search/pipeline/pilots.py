"""Planning a run that continues a pilot, and reuses its split, best trials and test scores."""

import json
import shlex
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pandas as pd

from search.analysis import AnalysedRun
from search.config.document import Change
from search.config.plan import PILOT_SCORES, Pilot, PilotSummary, Plan
from search.config.spec import shown
from search.pipeline.pilot_split import PilotMatch, continued_split
from search.store.formats import digest
from search.study.warm_start import starting_points
from trainables.errors import InputError, about, counted


def open_pilot(path: Path) -> AnalysedRun:
    """Open a finished run. Nothing in its folder is changed."""
    if not (pilot := AnalysedRun(path.absolute())).finished:
        raise InputError(
            f"{path}: this run has not finished. Finish it with: tripletune run "
            f"{shlex.quote(str(path))}"
        )
    return pilot


def split_keys(pilot: AnalysedRun | None) -> list[Change]:
    """Return a pilot's `split` block, which replaces the block in the search space."""
    keys = pilot.manifest.spec.split.model_dump() if pilot else {}
    return [(["split", key], value) for key, value in keys.items()]


def continued(plan: Plan, pilot: AnalysedRun) -> Plan:
    """Return the plan that continues a pilot. `plan` must have been made with `split_keys`."""
    with about(pilot.path):
        _require_same_design(plan, pilot)
        match = PilotMatch.of(plan.dataset, pilot)
        _require_pilot_answers(match)
        split, places = continued_split(plan, pilot, match)
    winner, manifest = pilot.board.winner.proposal, pilot.manifest
    identity = [manifest.data.fingerprint, manifest.split.fingerprint, winner.trial]
    growth = len(plan.dataset.answers) / len(pilot.answers)
    summary = PilotSummary(
        path=str(pilot.path),
        fingerprint=digest(BytesIO(json.dumps(identity).encode())),
        answers=len(pilot.answers),
        winner=winner.variant,
        starts=starting_points(plan.variants, pilot.board.ordered, growth),
        object_places=None if places is None else places.tolist(),
    )
    tested = pilot.test_scores.get(winner.trial, pd.DataFrame(columns=["answer", *PILOT_SCORES]))
    scores = tested.set_index("answer")[list(PILOT_SCORES)].reindex(match.rows).astype(float)
    scores = scores.rename(columns=PILOT_SCORES).reset_index(drop=True)
    dataset = plan.dataset.noting(*_notices(match, len(plan.dataset.answers)))
    return replace(plan, dataset=dataset, split=split, pilot=Pilot(summary, scores))


def _require_same_design(plan: Plan, pilot: AnalysedRun) -> None:
    if (query := plan.dataset.answers.query) != pilot.data.query:
        raise InputError(
            f"its answers are {pilot.data.query}, and these are {query}. A study has one kind of "
            "question, so search these without --from."
        )
    given, kept = plan.spec.split.model_dump(), pilot.manifest.spec.split.model_dump()
    if faults := [
        f"has split.{key} {shown(kept[key])}, which a continued run must keep. Remove "
        f"split.{key}={shown(given[key])}, or search without --from."
        for key in kept
        if given[key] != kept[key]
    ]:
        raise InputError(*faults)


def _require_pilot_answers(match: PilotMatch) -> None:
    if 2 * match.found < match.total:
        found = f"only {match.found:,}" if match.found else "none"
        raise InputError(
            f"{found} of its {counted(match.total, 'answer')} are among the given ones. Give all "
            "batches together, as in --data pilot.csv second.csv, and keep the ids of the objects "
            "and workers as they were."
        )


def _notices(match: PilotMatch, answers: int) -> list[str]:
    found = []
    if missing := match.total - match.found:
        found.append(
            f"{missing:,} of the pilot's {counted(match.total, 'answer')} are not among these "
            "answers, and are not used in this run."
        )
    if answers == match.found:
        found.append("All of these answers are the pilot's. Check that --data names the new ones.")
    return found
