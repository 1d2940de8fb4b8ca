"""The Crowd-STE paper's experiment on this machine's cores, and its tables."""

import json
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from search.config.plan import Plan
from search.config.summary import source_of
from search.errors import RunError
from search.pipeline import memory
from search.pipeline.folders import describe
from search.replication import protocol
from search.replication.protocol import CELLS, TABLE_2, TABLE_3, Experiment
from search.store import files
from search.store.locking import locked
from trainables.data.questions import Questions
from trainables.errors import InputError, counted

Task = tuple[int, float, int]
SCORES = {"category_accuracy": "Category-based", "aggregation_accuracy": "Aggregation-based"}
_DESCRIPTION = "experiment.json"
_LEAST_TRIPLETS = 40


def run_experiment(plan: Plan, repeats: int, out: Path | None) -> None:
    dataset, described = plan.dataset, describe(plan).to_json()
    answers, questions = dataset.answers, Questions.of(dataset.answers)
    if plan.reads_images or plan.reads_features or len(questions) < _LEAST_TRIPLETS:
        raise InputError(
            f"{plan.spec.source}: the experiment needs models without an image encoder or "
            f"features, and answers to {_LEAST_TRIPLETS} triplets or more. There are "
            f"{len(questions):,}."
        )
    resources, of_memory = memory.require(plan)
    truth = (
        protocol.truth_of(answers.objects, dataset.labels or ())
        if plan.dataset.has_classes
        else None
    )
    experiment = Experiment(answers, truth, protocol.grid_of(plan.variants), plan.search.seed)
    identity = {key: described["data"].get(key) for key in ("fingerprint", "labels")}
    identity |= {"space": described["spec"]["space"], "seed": plan.search.seed}
    name = (
        "simulated"
        if plan.spec.data.simulate
        else plan.spec.data.dataset or identity["fingerprint"][:8]
    )
    out = out or Path("runs", f"{plan.spec.source.stem}-{name}")
    _require_own(out, identity)
    heading = [
        f"Answers: {source_of(plan)}. {len(answers):,} answers to {len(questions):,} triplets."
    ]
    if (most := int(questions.votes().sum(axis=1).max())) < (u := max(CELLS)[0]):
        heading.append(
            f"No triplet has more than {counted(most, 'answer')}, so u up to {u} keeps all."
        )
    print(*heading, *of_memory, sep="\n")

    with locked(out):
        about = {key: described[key] for key in ("data", "versions")}
        files.write_json(out / _DESCRIPTION, {"identity": identity} | about)
        tasks = [(u, r, number) for number in range(repeats) for u, r in CELLS]
        waiting = [task for task in tasks if _repeat(out, task) is None]
        for count, (task, rows) in enumerate(_results(experiment, waiting, resources.slots), 1):
            files.write_json(_path(out, task), rows)
            print(f"Repeats {len(tasks) - len(waiting) + count}/{len(tasks)}", flush=True)
        fits = pd.DataFrame([row for task in tasks for row in _repeat(out, task) or ()])
        files.write_table(out, "fits", fits)
        if fits["error"].notna().all():
            raise RunError(f"No fit succeeded. The first error: {fits['error'].iloc[0]}.")
        heading.append(
            f"Means of {counted(repeats, 'repeat')} ± their standard errors, with the variant that "
            f"was selected most often. {(~fits['converged']).sum():,} of {len(fits):,} fits "
            f"reached max_iterations, and {fits['error'].notna().sum():,} failed."
        )
        summary = summarised(selected(fits, plan)).assign(simulated=bool(plan.spec.data.simulate))
        text = [*heading]
        for number, cells, varied in ((2, TABLE_2, "r"), (3, TABLE_3, "u")):
            table = pd.DataFrame(cells, columns=["u", "r"]).merge(summary)
            files.write_table(out, f"table{number}", table)
            text += _markdown(table, number, varied)
        files.write_bytes(out / "tables.md", "\n\n".join(text).encode(errors="replace") + b"\n")
        text += [f"Note    {notice}" for notice in files.catch_up(out)]
    print(
        "",
        *text[len(heading) - 1 :],
        f"Files   {out / 'tables.md'}, and CSVs beside it",
        sep="\n\n",
    )


def selected(fits: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """Return each method's best fit on validation, for every repeat of every cell."""
    compared = any(each.is_baseline for each in plan.variants)
    methods = {
        each.name: (
            each.description.method or (each.name if each.is_baseline else each.family.name)
        )
        if compared
        else each.name
        for each in plan.variants
    }
    fits = fits[fits["error"].isna()].assign(method=fits["variant"].map(methods))
    best = fits.groupby(["u", "r", "repeat", "method"], sort=False)["val_accuracy"].idxmax()
    return fits.loc[best]


def summarised(best: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for key, group in best.groupby(["u", "r", "method"], sort=False):
        counts = group["variant"].value_counts()
        row: dict[str, Any] = dict(zip(("u", "r", "method"), key, strict=True))
        row |= {"variant": counts.index[0], "selected": counts.iloc[0], "repeats": len(group)}
        for score in filter(group.__contains__, SCORES):
            row |= {score: group[score].mean(), f"{score}_se": group[score].sem()}
        rows.append(row)
    return pd.DataFrame(rows)


def _markdown(table: pd.DataFrame, number: int, varied: str) -> list[str]:
    fixed = "u" if varied == "r" else "r"
    lines = [["Accuracy", "Method", *(f"{varied} = {each:g}" for each in table[varied].unique())]]
    lines.append(["---"] * len(lines[0]))
    for score in filter(table.__contains__, SCORES):
        for method, rows in table.groupby("method", sort=False):
            cells = [
                f"{row[score]:.4f}"
                + f" ± {row[f'{score}_se']:.4f}" * (row["repeats"] > 1)
                + f" {row['variant'].removeprefix(method)} ({row['selected']})"
                * (row["variant"] != method)
                for row in rows.to_dict("records")
            ]
            lines.append([SCORES[score], str(method), *cells])
    simulated = ", simulated" if table["simulated"].any() else ""
    title = f"Table {number}{simulated}: {fixed} = {table[fixed].iloc[0]:g}"
    return [title, "\n".join(f"| {' | '.join(line)} |" for line in lines)]


def _require_own(out: Path, identity: dict[str, Any]) -> None:
    try:
        own = json.loads((out / _DESCRIPTION).read_bytes())["identity"] == identity
    except (OSError, ValueError, KeyError, TypeError):
        own = not out.is_file() and not any(out.glob("[!.]*"))
    if not own:
        raise InputError(
            f"{out}: holds other files, or an experiment with other answers, labels, space or "
            "seed. It is left as it is. Choose another --out."
        )


def _path(out: Path, task: Task) -> Path:
    return out / "state" / "u{}-r{}-{}.json".format(*task)


def _repeat(out: Path, task: Task) -> list[dict[str, Any]] | None:
    """Return a task's stored fits, or None if they are missing or damaged and must be redone."""
    try:
        rows = json.loads(_path(out, task).read_bytes())
        return rows if {(row["u"], row["r"], row["repeat"]) for row in rows} == {task} else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _results(
    experiment: Experiment, tasks: Sequence[Task], slots: int | None
) -> Iterator[tuple[Task, list[dict[str, Any]]]]:
    work, processes = partial(_work, experiment), min(slots or os.cpu_count() or 1, len(tasks))
    if processes <= 1:
        yield from map(work, tasks)
        return
    ignoring = (signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is this process's, which ends the others.
    with multiprocessing.get_context("spawn").Pool(processes, signal.signal, ignoring) as pool:
        yield from pool.imap_unordered(work, tasks)


def _work(experiment: Experiment, task: Task) -> tuple[Task, list[dict[str, Any]]]:
    with threadpool_limits(1):
        return task, protocol.repeat(experiment, *task)
