"""What each section of a report shows: its figures by section, and the facts for its template."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from search.analysis import AnalysedRun
from search.findings import attributes
from search.findings.tables import Findings
from search.ranking.comparisons import chance
from search.reporting.figures import charts, maps, people_charts, search_charts, space_charts
from search.reporting.figures.drawing import Picture
from search.reporting.sentences import participants
from trainables.data.answers import PAIRS

_MOST_ROWS = 3000
_AT_AN_END, _MOST_EXPLAINING = 5, 3

Pictures = dict[str, list[Picture]]


@dataclass(frozen=True)
class Ranking:
    """The first rows of a ranked table, and the `count` of all its rows."""

    rows: list[dict[Any, Any]]
    count: int


def figures(run: AnalysedRun, exported: Findings | None = None) -> dict[str, Picture]:
    """Return the figures by name, not yet drawn. An `exported` model's replace the winner's."""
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
    """Return the sections on the embedding, workers and objects, or only a map without signal."""
    looks, pictures = run.looks, {"maps": maps.maps(findings, run.looks)}
    facts: dict[str, Any] = dict.fromkeys(["axes", "workers", "objects"])
    if run.doubt:
        return pictures, facts
    pictures["axes"] = space_charts.axis_strips(findings, looks)
    pictures["matrix"] = space_charts.matrix(findings, looks) + space_charts.tree(findings, looks)
    objects = findings.difficulty.join(looks.drop(columns="name"))
    pictures["objects"] = charts.objects(objects, len(PAIRS[run.answers.query]))
    facts |= {"axes": _axes(findings, looks), "objects": _ranking(objects)}
    facts["guess"] = chance(run.answers, "log_loss")
    if run.answers.workers:
        workers, traits, people = findings.workers(), findings.worker_traits, findings.people
        if people.is_known and len(people.sizes) > 1:
            workers = workers.join(people.workers().drop(columns="worker"))
        pictures["viewpoint_tests"] = people_charts.viewpoint_tests(findings)
        pictures["weights"] = people_charts.viewpoint_weights(findings)
        pictures["weights"] += people_charts.worker_weights(findings)
        pictures["viewpoint_maps"] = people_charts.viewpoint_maps(findings, looks)
        pictures["workers"] = people_charts.workers(
            workers, traits, chance(run.answers, "accuracy")
        )
        facts["workers"] = _ranking(
            workers.assign(undecided=participants.undecided(workers)), first=workers["careless"]
        )
        facts["weights"] = _weights(findings)
    return pictures, facts


def _weights(findings: Findings) -> dict[str, Any] | None:
    """Return each worker's share of attention by axis, if the model has dimension weights."""
    space = findings.space
    names = [space.axis_name(*key) for key in space.coordinates]
    shares = pd.DataFrame(findings.people.worker_shares, findings.answers.workers, names).dropna()
    if shares.empty or len(names) < 2:
        return None
    rows = [*shares[:_MOST_ROWS].iterrows()]
    return {"axes": names, "attributes": attributes.of_each_axis(findings.attributes), "rows": rows}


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


def _ranking(table: pd.DataFrame, first: "pd.Series[bool] | bool" = False) -> Ranking:
    """Sort a table by component and rank, after any rows that are marked to come `first`."""
    table = table.assign(first=first).sort_values(
        ["first", "group", "rank"], ascending=[False, True, True], kind="stable"
    )
    return Ranking(table[:_MOST_ROWS].to_dict("records"), len(table))
