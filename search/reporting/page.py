"""report.html: one file that holds all its pictures and scripts, and the files beside it."""

import base64
import hashlib
import io
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from search.analysis import AnalysedRun
from search.errors import one_line
from search.findings import space
from search.findings.tables import Findings
from search.ranking.comparisons import NAMES
from search.reporting import explorer, sections
from search.reporting.figures import formats, labels, search_charts
from search.reporting.methods import methods
from search.reporting.sentences import embedding, models, more_answers, participants
from search.reporting.sentences.summary import summary
from search.store import files, inventory
from search.store.formats import METHODS, REFERENCES, REPORT, digest
from trainables.errors import counted
from trainables.fitted.model import FittedModel
from trainables.settings import as_assignments

_TEMPLATES = Path(__file__).with_name("templates")


def write_report(run: AnalysedRun) -> None:
    pictures, facts = sections.of_search(run)
    if findings := run.findings:
        more, about = _of_model(run, findings, run.model)
        pictures, facts = more | pictures, facts | about
    written = methods(run)
    facts |= {
        "summary": summary(run),
        "names": NAMES,
        "rows": run.leaderboard.to_dict("records"),
        "notices": [*run.manifest.notices, *run.manifest.data_notices],
        "fewest": search_charts.FEWEST_FOR_IMPORTANCE,
        "methods": written,
    }
    texts = {METHODS: written.text, REFERENCES: written.bibtex}
    write_page(run.path, "report", pictures, facts | heading(run), texts)


def write_export(run: AnalysedRun, saved: FittedModel, findings: Findings, folder: Path) -> None:
    pictures, facts = _of_model(run, findings, saved)
    write_page(folder, "export", pictures, facts | heading(run))


def heading(run: AnalysedRun) -> dict[str, Any]:
    """Return a run, with the facts at the top of every page."""
    name = run.path.resolve().name
    return {"run": run, "name": name, "data": run.data, "warnings": run.manifest.warnings}


def _of_model(
    run: AnalysedRun, findings: Findings, saved: FittedModel
) -> tuple[sections.Pictures, dict[str, Any]]:
    pictures, facts = sections.of_model(run, findings)
    variant = next(variant for variant in run.variants if variant.name == saved.variant)
    return pictures, facts | {
        "findings": findings,
        "saved": saved,
        "description": variant.family.describe(saved.configuration),
        "explorer": explorer.explorer_data(findings, run.looks),
        "limits": {"drawn": space.MOST_DRAWN, "images": labels.MOST_IMAGES},
    }


def write_page(
    folder: Path,
    template: str,
    pictures: sections.Pictures,
    facts: Mapping[str, Any],
    texts: Mapping[str, str] | None = None,
) -> None:
    """Write a page, its figures and any `texts`, in place of those of an earlier page."""
    contents = {name: text.encode(errors="replace") for name, text in (texts or {}).items()}
    figures = formats.files_of([each for some in pictures.values() for each in some])
    contents |= {f"figures/{name}": content for name, content in figures.items()}
    page = (
        _environment()
        .get_template(f"{template}.html.jinja")
        .render(
            {"findings": None, "explorer": None, **facts},
            scripts=_scripts("explorer" in facts),
            pictures=pictures,
            figure_files=figures,
            written={name: digest(io.BytesIO(content)) for name, content in contents.items()},
        )
    )
    for name in set(inventory.own_figures(folder)) - contents.keys():
        with suppress(PermissionError):  # Another program has it open.
            (folder / name).unlink(missing_ok=True)
    for name, content in (contents | {REPORT: page.encode(errors="replace")}).items():
        files.write_bytes(folder / name, content, may_wait=True)


@cache
def _scripts(has_explorer: bool) -> dict[str, Markup]:
    """Return the scripts by their hashes. The page's policy lets a browser run no other."""
    texts = [(_TEMPLATES / "page.js").read_text("utf-8")]
    if has_explorer:
        from plotly.offline import get_plotlyjs

        texts += [get_plotlyjs(), (_TEMPLATES / "explorer.js").read_text("utf-8")]
    return {_base64(hashlib.sha256(each.encode()).digest()): Markup(each) for each in texts}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


@cache
def _environment() -> jinja2.Environment:
    def number(value: Any, form: str = ".4f") -> str:
        return "" if isinstance(value, jinja2.Undefined) or pd.isna(value) else format(value, form)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"n": number, "base64": _base64, "id": one_line, "counted": counted}
    environment.filters["assignments"] = as_assignments
    environment.filters["thumbnail"] = explorer.as_address
    environment.globals |= {"models": models, "embedding": embedding}
    environment.globals |= {"participants": participants, "more_answers": more_answers}
    return environment
