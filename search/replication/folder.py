"""An experiment's folder: which experiment it holds, its finished tasks, and its tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from search.replication import pool
from search.replication.pool import Row, Tasks, Work
from search.store import files
from search.store.locking import locked
from trainables.errors import InputError

_DESCRIPTION = "experiment.json"


@contextmanager
def claimed(out: Path, identity: Mapping[str, Any], about: Mapping[str, Any]) -> Iterator[None]:
    """Lock a folder that is empty or has the same `identity`, and describe the experiment in it."""
    try:
        own = json.loads((out / _DESCRIPTION).read_bytes())["identity"] == identity
    except (OSError, ValueError, KeyError, TypeError):
        own = not out.is_file() and not any(out.glob("[!.]*"))
    if not own:
        raise InputError(
            f"{out}: holds other files, or an experiment with other data, hyperparameters or "
            "seed. It is left as it is. Choose another --out."
        )
    with locked(out):
        files.write_json(out / _DESCRIPTION, {"identity": identity, **about})
        yield


def complete(out: Path, work: Work, tasks: Tasks, processes: int, progress: str) -> pd.DataFrame:
    """Run the tasks that are not stored yet, and write and return the table of all tasks' fits.

    `progress` is the label that is printed before the count of finished tasks.
    """
    stored = {name: _stored(out, name, task) for name, task in tasks.items()}
    waiting = {name: task for name, task in tasks.items() if not stored[name]}
    if done := len(tasks) - len(waiting):
        print(f"Resuming with {done} of {len(tasks)} already done.", flush=True)
    for count, (name, rows) in enumerate(pool.results(work, waiting, processes), done + 1):
        files.write_json(_path(out, name), rows)
        stored[name] = rows
        print(f"{progress} {count}/{len(tasks)}", flush=True)
    fits = pd.DataFrame([row for rows in stored.values() for row in rows])
    files.write_table(out, "fits", fits)
    return fits


def write_tables(
    out: Path, tables: Mapping[str, pd.DataFrame], heading: Sequence[str], body: Sequence[str]
) -> None:
    """Write the CSVs and tables.md, and print the body. The heading was printed at the start."""
    for name, table in tables.items():
        files.write_table(out, name, table)
    text = "\n\n".join([*heading, *body]) + "\n"
    files.write_bytes(out / "tables.md", text.encode(errors="replace"))
    notes = [f"Note    {notice}" for notice in files.catch_up(out)]
    print("", *body, *notes, f"Files   {out / 'tables.md'}, and CSVs beside it", sep="\n\n")


def _path(out: Path, name: str) -> Path:
    return out / "state" / f"{name}.json"


def _stored(out: Path, name: str, task: Row) -> list[Row]:
    """Return a task's stored rows, or none if they are missing or damaged and must be redone."""
    try:
        rows = list(json.loads(_path(out, name).read_bytes()))
        return rows if all({key: row[key] for key in task} == task for row in rows) else []
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
