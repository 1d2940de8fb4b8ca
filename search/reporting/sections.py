"""What each section of a report shows: its figures by section, and the facts for its template."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from search.analysis import AnalysedRun
from search.findings import attributes
from search.findings.tables import Findings
from search.ranking.comparisons import chance
from search.reporting import conclusions
from search.reporting.figures import charts, maps, people_charts, search_charts, space_charts
from search.reporting.figures.drawing import Picture
from trainables.data.answers import PAIRS

#: A ranking shows this many rows at either end, and folds away up to so many more.
_ENDS, _MOST_ROWS = 8, 3000
_AT_AN_END, _MOST_EXPLAINING = 5, 3

Pictures = dict[str, list[Picture]]


@dataclass(frozen=True)
class Ranking:
    """A ranked table. `ends` are its best and worst rows, with None for the gap between them."""

    rows: list[dict[str, Any]]
    ends: list[dict[str, Any] | None]
    count: int


def figures(run: AnalysedRun, exported: Findings | None = None) -> dict[str, Picture]:
    """Return the figures by name, with any `exported` model's for the winner's. None is drawn."""
    findings = exported or run.findings
    every = (of_model(run, findings)[0] if findings else {}) | of_search(run)[0]
    return {each.name: each for some in every.values() for each in some}


def of_search(run: AnalysedRun) -> tuple[Pictures, dict[str, Any]]:
    """Return the sections on the search and on the winner's scores."""
    pictures: Pictures = {}
    facts: dict[str, Any] = dict.fromkeys(["evaluation", "miscalibration"])
    if not run.board.rows:
        return pictures, facts
    if not run.doubt:
        pictures["dimensions"] = space_charts.dimensions(run.dimensions, run.reported_dimension)
        pictures["more"] = charts.learning_curve(run)
    pictures["leaderboard"] = [] if run.doubt else charts.leaderboard(run)
    pictures["settings"] = search_charts.settings(run)
    pictures["search"] = search_charts.progress(run) + search_charts.importance(run)
    if run.finished and (found := _calibration(run)) is not None:
        part, bins = found
        pictures["leaderboard"] += charts.calibration(bins, chance(run.answers, "accuracy"), part)
        gaps = (bins["said"] - bins["seen"]).abs()
        facts["miscalibration"] = (gaps * bins["answers"]).sum() / bins["answers"].sum()
    if run.evaluation is not None:
        facts["evaluation"] = run.evaluation.to_dict("records")
    return pictures, facts


def of_model(run: AnalysedRun, findings: Findings) -> tuple[Pictures, dict[str, Any]]:
    """Return the sections on the space, the people and the objects. Without signal, only a map."""
    looks, pictures = run.looks, {"maps": maps.maps(findings, run.looks)}
    facts: dict[str, Any] = dict.fromkeys(["axes", "workers", "objects"])
    if run.doubt:
        return pictures, facts
    pictures["axes"] = space_charts.axis_strips(findings, looks)
    pictures["matrix"] = space_charts.matrix(findings, looks)
    objects = findings.difficulty.join(looks.drop(columns="name"))
    pictures["objects"] = charts.objects(objects, len(PAIRS[run.answers.query]))
    facts |= {"axes": _axes(findings, looks), "objects": _ranking(objects)}
    if run.answers.workers:
        workers, traits, people = findings.workers(), findings.worker_traits, findings.people
        if people.is_known and len(people.sizes) > 1:
            workers = workers.join(people.workers().drop(columns="worker"))
        pictures["viewpoints"] = people_charts.viewpoint_tests(
            findings
        ) + people_charts.viewpoint_weights(findings)
        pictures["viewpoint_maps"] = people_charts.viewpoint_maps(findings, looks)
        pictures["workers"] = people_charts.workers(
            workers, traits, chance(run.answers, "accuracy")
        )
        facts["workers"] = _ranking(workers)
        facts["careless"] = _ranking(workers[workers["careless"]]).rows
        facts["undecided"] = _ranking(workers[conclusions.undecided(workers)]).rows
        facts["care"] = " ".join(
            [conclusions.care(workers, findings.is_held_out), *conclusions.pooled(findings)]
        )
    return pictures, facts


def _axes(findings: Findings, looks: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a row for each axis, with the objects at its ends and what explains it."""
    space, explained, rows = findings.space, attributes.clear(findings.attributes), []
    every = zip(findings.axes.to_dict("records"), space.coordinates.items(), strict=True)
    for row, (key, values) in every if space.has_common_axes else ():
        name, order = space.axis_name(*key), values.argsort(kind="stable")
        count = min(_AT_AN_END, len(order) // 2)
        rows.append(
            {
                "name": name,
                "share": row["share"],
                "reproducibility": row["reproducibility"],
                "lowest": looks.iloc[order[: count * bool(row["lowest"])]].to_dict("records"),
                "highest": looks.iloc[order[::-1][:count]].to_dict("records"),
                "explaining": explained[explained["finding"] == name][:_MOST_EXPLAINING].to_dict(
                    "records"
                ),
            }
        )
    return rows


def _calibration(run: AnalysedRun) -> tuple[str, pd.DataFrame] | None:
    trial = run.board.winner.proposal.trial
    part = "test" if trial in run.test_scores else "validation"
    scores = run.test_scores[trial] if part == "test" else run.predictions(("trial", "==", trial))
    return None if scores["p_predicted"].isna().any() else (part, charts.calibration_bins(scores))


def _ranking(table: pd.DataFrame) -> Ranking:
    """Sort a table by rank. With several groups, its ends are from the one with most answers."""
    table = table.sort_values(["group", "rank"], kind="stable")
    rows: list[Any] = table[:_MOST_ROWS].to_dict("records")
    if len(table) <= 2 * _ENDS + 4:
        return Ranking(rows, rows, len(table))
    group = table["group"].fillna(0)
    largest = table["answers"].groupby(group).sum().idxmax()
    own: list[Any] = table[group == largest].to_dict("records")
    ends = own if len(own) <= 2 * _ENDS else [*own[:_ENDS], None, *own[-_ENDS:]]
    return Ranking(rows, ends, len(table))
