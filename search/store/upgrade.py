"""Converting runs and models of earlier formats in memory. No other module knows those formats.

Format 2 added images, labels and names. Format 3 added other metrics, the diagnostics and the
answers' clusters, and had the catalogue in state/. Format 4 added the checksums, the winner's
number, warnings and input/, and a model's connected components and held-out evidence. Format 5
keeps the workers' attributes in one file, marks the number of dimensions to report, and measures
stability over many splits.

A key that was only added has a default in `Manifest` or `FittedModel`, and needs nothing here.
"""

import base64
import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from search.config.space import parse_space, variants_of
from search.errors import DamagedError
from search.findings.split_halves import one_split
from search.ranking.leaderboard import Leaderboard
from search.ranking.records import Record
from search.store import bundle, files, history
from search.store.formats import (
    ANSWERS,
    BEST,
    BEST_TENSORS,
    CATALOGUE,
    EVALUATION,
    INPUT,
    MANIFEST,
    PARTICIPANTS,
    PREDICTIONS,
    REPORT,
    TENSORS,
    checksum,
    read_stored,
)
from search.store.manifest import Checksums, DataSummary, Manifest
from trainables.contract import MapModel
from trainables.data.answers import Answers, Indices, Query
from trainables.data.attributes import PARTICIPANTS_KEY
from trainables.data.dataset import Dataset
from trainables.data.direction import reversal_warning
from trainables.registry import FAMILIES

#: What a damaged file of any kind may raise.
_DAMAGE = (OSError, LookupError, TypeError, ValueError, SafetensorError, DamagedError)
#: The checksum of a file that is missing, or that disagrees with the rest of its run.
_WRONG = "wrong"
#: The notices about a plan. Up to format 4 they are mixed with the notices about its input files.
_FROM_THE_PLAN = re.compile(
    r"data\.where left out|Rows skipped:|Skipped as stray:|Left out [\d,]+ worker|Too few answers"
    r"|The worker column differs|.*so these variants are left out|No variant of this space reads"
    r"|The labels are all|These labels differ|The objects fall into|In \w+ answers but not in"
    r"|.*A split by triplet tears them|[\d,]+ of your test rows|space\.\S+ has no effect"
    r"|[\d,]+ trials? cannot cover|The space has only|The trials cover|The split by .* cannot score"
)
#: The notices in which format 4 quoted a cell of the workers' table, or its path.
_QUOTING = re.compile(
    r"is no plain number, so|: no row for [\d,]+ worker|further columns, the first"
)
#: How a report of format 3 holds and names its figures.
_FIGURE = re.compile(r'svg\+xml;base64,([^"]*)" alt="[^"]*" title="(figures/[\w.-]+)"')
_OPTIONAL_TABLES = ("objects", "workers", "similarities", "aggregated", "difficulty", "care")


def manifest(folder: Path, content: dict[str, Any]) -> Manifest:
    """Return the manifest of a run.json of any format."""
    if "warnings" not in content:
        content["warnings"] = []
        with suppress(*_DAMAGE):
            reversal = reversal_warning(_answers(folder, content["data"]["query"]), "more_alike")
            content["warnings"] = [reversal] if reversal else []
    if "from_inputs" not in content:
        notices = _shareable(content.get("data_notices", ()), content["spec"]["data"])
        reversals = [text for text in content["warnings"] if "look reversed" in text]
        warnings = [text for text in content["warnings"] if text not in reversals]
        content["data_notices"] = notices
        content["from_inputs"] = {
            "notices": [text for text in notices if not _FROM_THE_PLAN.match(text)],
            "warnings": [text for text in warnings if not _FROM_THE_PLAN.match(text)],
            "reversal": next(iter(reversals), None),
        }
    for row in content.get("dimensions", ()):
        row.setdefault("reported", False)
    stability = content.get("diagnostics", {}).get("stability")
    if stability and "splits" not in stability:
        content["diagnostics"]["stability"] = one_split(stability)
    upgraded = Manifest.model_validate(content)
    if upgraded.finished and "checksums" not in content:
        _infer_checksums(folder, upgraded)
    return upgraded


def _infer_checksums(folder: Path, run: Manifest) -> None:
    """Give a run of format 1 to 3 its winner, and the checksums of the files that agree."""
    records = _whole_records(folder, run.spec.search.most_trials)
    rows: list[Record] = []
    with suppress(*_DAMAGE):
        rows = _leaderboard(folder, run, records).rows
        run.winner = rows[0].proposal.trial
    agree: dict[str, Any] = {
        PREDICTIONS: _predictions_agree,
        BEST_TENSORS: partial(_model_agrees, run.data),
    }
    has_classes = (run.data.labels or {}).get("classes", 0) > 1
    if has_classes and any(folder.glob("evaluation.*")):
        agree[EVALUATION] = _evaluation_agrees
    tables = ["trials", "leaderboard", f"{BEST}/embedding"]
    optional = (f"{BEST}/{name}" for name in _OPTIONAL_TABLES)
    tables += [name for name in optional if (folder / f"{name}.parquet").exists()]
    names = [f"{name}.{ending}" for name in tables for ending in ("csv", "parquet")]
    names += ["evaluation.csv"] if EVALUATION in agree else []

    def current(names: Iterable[str]) -> dict[str, str]:
        return {name: checksum(files.newest(folder / name)) or _WRONG for name in names}

    sources = dict.fromkeys(agree, _WRONG)
    for name, agrees in agree.items():
        with suppress(*_DAMAGE):
            sources |= current([name] if agrees(folder, rows) else [])
    run.checksums = Checksums(
        trials=history.records_checksum(records) if records else _WRONG,
        sources=sources,
        tables=current(names),
        report=current([REPORT]),
        are_inferred=True,
    )


def _whole_records(folder: Path, count: int | None) -> history.Records:
    """Return the trials if the table or the journal is complete, unless both are and differ."""
    both = history.from_table(folder), history.readable_journal(folder)
    whole = {history.records_checksum(some): some for some in both if some and len(some) == count}
    return next(iter(whole.values())) if len(whole) == 1 else {}


def _leaderboard(folder: Path, run: Manifest, records: history.Records) -> Leaderboard:
    search, selected = run.spec.search, None
    errors = (record.outcome.standard_error(search.metric) for record in records.values())
    if search.select == "one_se" and all(map(math.isnan, errors)):  # Only the journal has those.
        with suppress(*_DAMAGE):
            table = files.read_parquet(folder / "leaderboard.parquet")
            selected = int(table["trial"][table["selected"]].item())
    variants, answers = (
        variants_of(parse_space(run.spec.space, [])),
        _answers(folder, run.data.query),
    )
    return Leaderboard(records.values(), variants, search, answers, selected)


def _answers(folder: Path, query: Query) -> Answers:
    return Answers.from_table(query, files.read_parquet(folder / ANSWERS))


def _predictions_agree(folder: Path, rows: list[Record]) -> bool:
    validation = {"columns": ["trial", "log_loss"], "filters": [("fold", "!=", "test")]}
    losses = files.read_parquet(folder / PREDICTIONS, **validation).groupby("trial").mean()
    return bool(rows) and all(
        math.isclose(losses["log_loss"][row.proposal.trial], row.outcome.score("log_loss"))
        for row in rows
    )


def _evaluation_agrees(folder: Path, rows: list[Record]) -> bool:
    table = files.read_parquet(folder / EVALUATION)
    own = {(row.proposal.trial, row.proposal.variant) for row in rows}
    return table.empty or (
        "scope" in table and set(zip(table["trial"], table["variant"], strict=True)) <= own
    )


def _model_agrees(data: DataSummary, folder: Path, rows: list[Record]) -> bool:
    ids = {"objects": range(data.objects), "workers": range(data.workers)}
    description = model_description(folder / BEST, {"family": rows[0].proposal.family, **ids})
    return bool(description["checksum"] != _WRONG)


def model_description(folder: Path, content: dict[str, Any]) -> dict[str, Any]:
    """Add `checksum` and `groups` to an old model.json, checking its model against its table."""
    if "checksum" in content:
        return content
    with suppress(*_DAMAGE):
        model, groups = FAMILIES[content["family"]].load((folder / TENSORS).read_bytes()), None
        if isinstance(model, MapModel):
            # This raises IndexError if the model has fewer workers than its description.
            model.log_probabilities(np.array([[0, 1, 2]]), np.array([len(content["workers"]) - 1]))
            tables = _embedding_tables(folder)
            points = np.concatenate(model.points.swapaxes(0, 1))
            own = [
                table
                for table in tables.values()
                if table.shape == points.shape
                and np.allclose(table.astype(float), points, atol=0.01)
            ]
            # A CSV may have been rounded in a spreadsheet, so a mismatch proves no damage.
            if len(model.points) != len(content["objects"]) or (".parquet" in tables and not own):
                return content | {"checksum": _WRONG, "checked_against": "embedding.parquet"}
            groups = own[0].index[: len(model.points)].tolist() if own else None
        return content | {"checksum": checksum(folder / TENSORS), "groups": groups}
    return content | {"checksum": _WRONG}


def _embedding_tables(folder: Path) -> dict[str, pd.DataFrame]:
    tables = {}
    for path in (folder / "embedding.parquet", folder / "embedding.csv"):
        with suppress(*_DAMAGE):
            table = pd.read_csv(path) if path.suffix == ".csv" else files.read_parquet(path)
            tables[path.suffix] = table.filter(regex=r"^(group|x\d+)$").set_index("group")
    return tables


def model_table(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns of `data.workers`, which format 4 appended to the table of workers."""
    return table.loc[:, :"rank"] if name == "workers" and "rank" in table else table


def clusters(table: pd.DataFrame, answers: Answers, unit: str) -> tuple[Indices, str]:
    """Return each answer's cluster, and their kind. Formats 1 and 2 lack them."""
    if "cluster" in table:
        return table["cluster"].to_numpy(), unit
    return (answers.worker, unit) if unit == "worker" else (answers.question_clusters(), "triplet")


def predictions_table(table: pd.DataFrame, query: Query) -> pd.DataFrame:
    """Add the `p_predicted` that formats 1 and 2 lack. It is unknown for three options."""
    if "p_predicted" in table:
        return table
    highest = 0.5 + (table["p_answer"] - 0.5).abs()
    return table.assign(p_predicted=highest if query == "anchored" else np.nan)


def has_catalogue(run: Manifest) -> bool:
    return run.format >= 3


def catalogue_path(folder: Path) -> Path:
    path = folder / CATALOGUE
    return path if path.exists() else folder / "state" / "objects.parquet"


def figures_in(folder: Path, page: str) -> list[str]:
    """Name the figures that a report of format 3 holds, and that the user has not changed."""
    return [
        name
        for content, name in _FIGURE.findall(page)
        if (path := files.newest(folder / name)).is_file()
        and base64.b64encode(path.read_bytes()).decode() == content
    ]


def spare_dataset(folder: Path, run: Manifest) -> tuple[Dataset, Mapping[str, bytes]] | None:
    """Return the input bundle that a run of format 4 has in input/, if Python began that run."""
    with suppress(*_DAMAGE, EOFError):
        dataset, named_files = bundle.read_dataset(folder / INPUT)
        rows = replace(dataset.rows, notes=_shareable(dataset.rows.notes, run.spec.data))
        return replace(dataset, rows=rows), named_files
    return None


def remove_copies_of_participants(folder: Path) -> None:
    """Delete format 4's copies of the workers' attributes. The caller must hold the run's lock."""
    content = read_stored(folder / MANIFEST)
    data, notices = content["spec"]["data"], content.get("data_notices", [])
    if (kept := _shareable(notices, data)) != notices:
        files.write_json(folder / MANIFEST, content | {"data_notices": kept})
    (folder / INPUT / PARTICIPANTS).unlink(missing_ok=True)
    with suppress(*_DAMAGE):
        before = (path := folder / INPUT / bundle.DESCRIPTION).read_bytes()
        plan = json.loads(before)
        plan["rows"]["notes"] = _shareable(plan["rows"]["notes"], data)
        plan["spec"]["data"].pop("workers", None)
        if "participants" in plan.get("tables", ()):
            plan["tables"].remove("participants")
        if plan != json.loads(before):
            files.write_json(path, plan)


def _shareable(notices: Iterable[str], data: Mapping[str, Any]) -> list[str]:
    """Drop the notices that quote the workers' table. `data` is that block of the spec."""
    objects = Path(data.get("objects") or "").name
    return [
        text
        for text in notices
        if text.startswith(PARTICIPANTS_KEY)
        or not _QUOTING.search(text)
        or (objects and objects in text)
    ]
