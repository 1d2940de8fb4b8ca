"""report.html: one file without scripts, whose every picture is inside it."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from search.errors import one_line
from search.findings.tables import Findings
from search.ranking.comparisons import NAMES, chance
from search.reporting import charts, maps, search_charts, sentences
from search.reporting.drawing import Picture
from search.reporting.methods import methods
from search.store import files, inventory
from search.store.formats import REPORT
from search.store.reader import StoredRun
from trainables.data.answers import PAIRS

#: A ranking shows this many rows at either end, and folds away up to so many more.
_ENDS, _MOST_ROWS = 8, 3000


@dataclass(frozen=True)
class Ranking:
    """A ranked table. `ends` are its best and worst rows, with None for the gap between them."""

    rows: list[dict[str, Any]]
    ends: list[dict[str, Any] | None]
    count: int


def figures(run: StoredRun) -> dict[str, Picture]:
    """Return the report's figures by name. None of them is drawn yet."""
    return {each.name: each for some in _content(run)[0].values() for each in some}


def write_report(run: StoredRun) -> None:
    pictures, facts = _content(run)
    every = [each for some in pictures.values() for each in some]
    drawn = any(each.name.endswith("t-sne") for each in every)
    paragraph, references = methods(run, drawn)
    page = _template().render(
        run=run,
        name=one_line(run.path.resolve().name),
        metric=NAMES[run.search.metric],
        said=sentences,
        rows=run.leaderboard.to_dict("records"),
        notices=[*run.manifest["notices"], *run.manifest.get("data_notices", ())],
        pictures=pictures,
        fewest=search_charts.FEWEST_FOR_IMPORTANCE,
        methods=paragraph,
        references=references,
        **facts,
    )
    paths = {f"figures/{each.name}.svg": each.svg for each in every}
    for name in set(inventory.own_figures(run.path)) - paths.keys():
        with suppress(PermissionError):  # Another program has it open.
            (run.path / name).unlink(missing_ok=True)
    for name, svg in paths.items():
        files.write_bytes(run.path / name, svg, may_wait=True)
    files.write_bytes(run.path / REPORT, page.encode(errors="replace"), may_wait=True)


def _content(run: StoredRun) -> tuple[dict[str, list[Picture]], dict[str, Any]]:
    pictures: dict[str, list[Picture]] = {}
    facts: dict[str, Any] = dict.fromkeys(
        ["map", "workers", "objects", "evaluation", "miscalibration"]
    )
    if not run.board.rows:
        return pictures, facts
    pictures["leaderboard"] = [] if run.doubt else charts.leaderboard(run)
    pictures["settings"] = search_charts.settings(run)
    pictures["search"] = search_charts.progress(run) + search_charts.importance(run)
    if not run.finished:
        return pictures, facts
    by_chance = chance(run.answers, "accuracy")
    pictures["trust"] = []
    if (found := _calibration(run)) is not None:
        part, bins = found
        pictures["trust"] += charts.calibration(bins, by_chance, part)
        gaps = (bins["said"] - bins["seen"]).abs()
        facts["miscalibration"] = (gaps * bins["answers"]).sum() / bins["answers"].sum()
    pictures["trust"] += [] if run.doubt else charts.learning_curve(run)
    if run.evaluation is not None:
        facts["evaluation"] = run.evaluation.to_dict("records")
    if findings := run.findings:
        _add_findings(run, findings, pictures, facts)
    return pictures, facts


def _add_findings(
    run: StoredRun, findings: Findings, pictures: dict[str, list[Picture]], facts: dict[str, Any]
) -> None:
    catalogue = pd.DataFrame() if run.catalogue is None else run.catalogue
    drawn = maps.maps(findings, catalogue, run.search.seed)
    groups = int(run.answers.groups().max()) + 1
    axes = findings.own.get("axes", pd.DataFrame({"highest": []}))
    has_ends = any(axes["highest"])
    pictures["maps"] = drawn.pictures
    facts["map"] = {
        "groups": groups,
        "drawn": drawn.groups_drawn,
        "limits": maps,
        "beside_distance": findings.model.beside_distance,
        "axes": axes.to_dict("records") if has_ends and not run.doubt else [],
    }
    if run.doubt:
        return
    objects = findings.difficulty.join(catalogue.drop(columns="id", errors="ignore"))
    pictures["objects"] = charts.objects(objects, len(PAIRS[run.answers.query]))
    facts["objects"] = _ranking(objects)
    if run.answers.workers:
        workers, traits = findings.workers(), findings.model.worker_traits
        pictures["workers"] = charts.workers(workers, traits, chance(run.answers, "accuracy"))
        facts["workers"] = _ranking(workers)
        facts["careless"] = _ranking(workers[workers["careless"]]).rows
        facts["care"] = sentences.care(workers, findings.is_held_out)
        facts.update(traits=traits, ranked_by=findings.ranking_trait)


def _calibration(run: StoredRun) -> tuple[str, pd.DataFrame] | None:
    trial = run.board.winner.proposal.trial
    part = "test" if trial in run.test_scores else "validation"
    scores = run.test_scores[trial] if part == "test" else run.predictions(("trial", "==", trial))
    if "p_predicted" not in scores:  # Formats 1 and 2, where only one of two options tells it.
        if run.answers.query != "anchored":
            return None
        scores = scores.assign(p_predicted=0.5 + (scores["p_answer"] - 0.5).abs())
    return part, charts.calibration_bins(scores)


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


def _template() -> jinja2.Template:
    def number(value: Any, form: str = ".4f") -> str:
        return "" if isinstance(value, jinja2.Undefined) or pd.isna(value) else format(value, form)

    def inline(content: bytes, kind: str) -> str:
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["containing"] = str.__contains__
    environment.filters |= {"n": number, "inline": inline, "id": one_line}
    return environment.get_template("report.html.jinja")
