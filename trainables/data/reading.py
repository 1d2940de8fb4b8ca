"""Files of answers as rows in the plain layout, with every unusable row counted or refused."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data.answers import ROLES, Query
from trainables.data.faults import InputError, counted, listing, suggest
from trainables.data.ids import Column, as_ids, matches, meant_as_written
from trainables.data.layouts import Layout, find_column, layout_of_answers, layout_of_questions
from trainables.data.text_table import read_text_table
from trainables.data.usable import chosen_ids, contradiction, usable_rows


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable rows in the order read. `table` has the plain layout, `extra` the columns kept."""

    query: Query
    table: pd.DataFrame
    extra: pd.DataFrame
    skipped: dict[str, int] = field(default_factory=dict)
    filtered: int = 0


@dataclass(frozen=True, eq=False)
class _File:
    """A file's cells by line number: `roles` by their plain names, `further` as the space asks."""

    path: Path
    layout: Layout
    roles: Mapping[str, Column]
    further: Mapping[str, Column]


def read_answers(
    paths: Sequence[Path],
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    keep: Mapping[str, str] | None = None,
) -> Rows:
    """Read one study from one or more files. Raises InputError with the faults of all of them.

    `columns` maps roles to column names, `where` keeps only rows with the given values, and `keep`
    maps further columns to the key of the space that asks for them.
    """
    where, keep = where or {}, keep or {}
    choose = partial(layout_of_answers, columns=columns or {})
    faults: list[str] = []
    files: list[_File] = []
    for path in paths:
        file = _open(path, choose, dict.fromkeys(where, "data.where") | dict(keep), faults)
        if file and any(os.path.samefile(path, earlier.path) for earlier in files):
            faults.append(f"{path}: given twice, which would double its answers.")
        elif file:
            files.append(file)
    if len(files) == len(paths):
        faults += _unmatched(files, where)
    meant = _meant(files)
    parts = [_rows(file, meant, faults, where, keep, need_answer=True) for file in files]
    kinds = {file.path: list(part.table) for file, part in zip(files, parts, strict=True)}
    first, expected = next(iter(kinds.items()), (None, []))
    faults += [
        f"{path}: holds {listing(kind)}, but {first} holds {listing(expected)}. Files of one run "
        "need the same kind of query, and workers in all or none."
        for path, kind in kinds.items()
        if kind != expected
    ]
    if faults:
        raise InputError(*faults)
    rows = Rows(
        parts[0].query,
        pd.concat([part.table for part in parts], ignore_index=True),
        pd.concat([part.extra for part in parts], ignore_index=True),
        dict(sum((Counter(part.skipped) for part in parts), Counter())),
        sum(part.filtered for part in parts),
    )
    return _require_rows(rows, listing(paths))


def read_questions(
    path: Path,
    query: Query,
    columns: Mapping[str, str],
    objects: Collection[str] = (),
    workers: Collection[str] = (),
) -> Rows:
    """Read rows to predict for, with a model's known ids. Answer and worker may be missing."""
    faults: list[str] = []
    file = _open(path, partial(layout_of_questions, columns=columns, query=query), {}, faults)
    rows = file and _rows(file, _meant([file], objects, workers), faults, {}, {}, need_answer=False)
    if faults or not rows:
        raise InputError(*faults)
    return _require_rows(rows, str(path))


def describe_skipped(skipped: Mapping[str, int]) -> str:
    """`5 blank, 519 attention check`."""
    return listing(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())


def _open(
    path: Path,
    choose: Callable[[Sequence[str]], Layout],
    further: Mapping[str, str],
    faults: list[str],
) -> _File | None:
    """The file with its columns found, or None. Either way its faults are added to `faults`."""
    try:
        raw = read_text_table(path, faults)
    except InputError as error:
        faults += error.faults
        return None
    header, missing = list(raw.columns), []
    try:
        found = {name: find_column(header, name) for name in further}
        missing = [
            f'no column "{name}" for {key}. {suggest(name, header)}'
            for name, key in further.items()
            if not found[name]
        ]
        layout = choose(header)
    except InputError as error:
        missing = error.faults + missing
    if missing:
        faults += [f"{path}: {fault}" for fault in missing]
        return None
    named = (*layout.shown, layout.answer, layout.worker)
    roles = dict(zip((*ROLES[layout.query], "worker"), named, strict=True))
    cells = ({key: raw[name] for key, name in each.items() if name} for each in (roles, found))
    return _File(path, layout, *cells)


def _unmatched(files: Sequence[_File], where: Mapping[str, Sequence[str]]) -> list[str]:
    faults = []
    for name, values in where.items():
        columns = [file.further[name] for file in files]
        held = dict.fromkeys(cell for column in columns for cell in column.unique())
        if held and not any(matches(column, values).any() for column in columns):
            faults.append(
                f"{listing(file.path for file in files)}: data.where.{name} keeps no row, as no "
                f"cell is {' or '.join(values)}. The column holds: {listing(held)}."
            )
    return faults


def _meant(
    files: Sequence[_File], objects: Collection[str] = (), workers: Collection[str] = ()
) -> Callable[[str], Container[str]]:
    """For a role, the ids that keep a `.0` wherever they stand."""
    columns = [(role, column) for file in files for role, column in file.roles.items()]
    of_objects = meant_as_written(column for role, column in columns if role != "worker")
    of_workers = meant_as_written(column for role, column in columns if role == "worker")
    of_objects.update(objects)
    of_workers.update(workers)
    return lambda role: of_workers if role == "worker" else of_objects


def _rows(
    file: _File,
    meant: Callable[[str], Container[str]],
    faults: list[str],
    where: Mapping[str, Sequence[str]],
    keep: Collection[str],
    need_answer: bool,
) -> Rows:
    layout, answer = file.layout, ROLES[file.layout.query][3]
    table = pd.DataFrame(
        {
            role: as_ids(column, () if role == answer and layout.codes else meant(role))
            for role, column in file.roles.items()
        }
    )
    extra = pd.DataFrame({name: as_ids(file.further[name]) for name in keep}, index=table.index)
    wanted = np.ones(len(table), dtype=bool)
    for name, values in where.items():
        wanted &= matches(file.further[name], values)
    table, extra = table[wanted], extra[wanted]
    if "worker" in table and len(table) and (table["worker"] == "").all():
        table = table.drop(columns="worker")
    if answer not in table:
        table.insert(3, answer, "")

    usable, skipped = usable_rows(table, layout.query, need_answer)
    table, chosen = table[usable], chosen_ids(table[usable], layout)
    faults += [
        f"{file.path}, line {line}: {contradiction(list(row), layout)}"
        for line, row in table[(chosen == "") & (table[answer] != "")].iterrows()
    ]
    table = table.assign(**{answer: chosen})
    return Rows(layout.query, table, extra[usable], skipped, int((~wanted).sum()))


def _require_rows(rows: Rows, source: str) -> Rows:
    if len(rows.table):
        return rows
    if rows.skipped:
        reason = f"every row was skipped ({describe_skipped(rows.skipped)}). Check data.columns"
    elif rows.filtered:
        reason = f"data.where keeps none of its {counted(rows.filtered, 'row')}. Loosen it"
    else:
        reason = "there is a header and nothing else"
    raise InputError(f"{source}: no usable rows: {reason}.")
