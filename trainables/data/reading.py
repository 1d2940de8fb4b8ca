"""Files of answers as rows in the plain layout, with every unusable row counted or refused."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data.answers import ROLES, Mask, Query
from trainables.data.faults import InputError, counted, listing, suggest
from trainables.data.layouts import Layout, find_column, layout_of_answers, layout_of_questions
from trainables.data.text_table import read_text_table

_POINT_ZERO = re.compile(r"-?\d+\.0")


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable rows in the order read. `table` has the plain layout, `extra` the columns kept."""

    query: Query
    table: pd.DataFrame
    extra: pd.DataFrame
    skipped: dict[str, int] = field(default_factory=dict)
    filtered: int = 0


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
    parts, faults = [], []
    choose = partial(layout_of_answers, columns=columns or {})
    for position, path in enumerate(paths):
        try:
            if path.resolve() in [earlier.resolve() for earlier in paths[:position]]:
                raise InputError(f"{path}: given twice, which would double its answers.")
            parts.append(_read(path, choose, where or {}, keep or {}, need_answer=True))
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*faults)
    for path, part in zip(paths, parts, strict=True):
        if list(part.table) != list(parts[0].table):
            raise InputError(
                f"{path}: holds {listing(part.table)}, but {paths[0]} holds "
                f"{listing(parts[0].table)}. Files of one run need the same kind of query, and "
                "workers in all or none."
            )
    rows = Rows(
        parts[0].query,
        pd.concat([part.table for part in parts], ignore_index=True),
        pd.concat([part.extra for part in parts], ignore_index=True),
        dict(sum((Counter(part.skipped) for part in parts), Counter())),
        sum(part.filtered for part in parts),
    )
    return _require_rows(rows, listing(paths))


def read_questions(path: Path, query: Query, columns: Mapping[str, str]) -> Rows:
    """Read rows to predict for. Their answer and worker may be empty or absent."""
    choose = partial(layout_of_questions, columns=columns, query=query)
    return _require_rows(_read(path, choose, {}, {}, need_answer=False), str(path))


def describe_skipped(skipped: Mapping[str, int]) -> str:
    """`5 blank, 519 attention check`."""
    return listing(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())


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


def _read(
    path: Path,
    choose: Callable[[Sequence[str]], Layout],
    where: Mapping[str, Sequence[str]],
    keep: Mapping[str, str],
    need_answer: bool,
) -> Rows:
    raw, faults = read_text_table(path)
    try:
        layout, further = _find_columns(
            list(raw.columns), choose, dict.fromkeys(where, "data.where") | dict(keep)
        )
    except InputError as error:
        raise InputError(*(f"{path}: {fault}" for fault in error.faults)) from None

    wanted = np.ones(len(raw), dtype=bool)
    for name, values in where.items():
        matching = matches(raw[further[name]], values)
        if len(raw) and not matching.any():
            faults.append(
                f"{path}: data.where.{name} keeps no row, as no cell is {' or '.join(values)}. "
                f"The column holds: {listing(raw[further[name]].unique())}."
            )
        wanted &= matching

    roles = ROLES[layout.query]
    names = dict(
        zip((*roles, "worker"), (*layout.shown, layout.answer, layout.worker), strict=True)
    )
    table = pd.DataFrame({role: _ids(raw[name]) for role, name in names.items() if name})[wanted]
    if "worker" in table and len(table) and (table["worker"] == "").all():
        table = table.drop(columns="worker")
    if layout.answer is None:
        table.insert(3, roles[3], "")
    extra = pd.DataFrame({name: _ids(raw[further[name]]) for name in keep}, index=raw.index)[wanted]

    usable, skipped = _skip(table, layout.query, need_answer)
    table, extra = table[usable].copy(), extra[usable]
    chosen = _chosen(table, layout)
    for line, row in table[(chosen == "") & (table[roles[3]] != "")].iterrows():
        faults.append(f"{path}, line {line}: {_contradiction(list(row), layout)}")
    if faults:
        raise InputError(*faults)
    table[roles[3]] = chosen
    return Rows(layout.query, table, extra, skipped, int((~wanted).sum()))


def matches(column: "pd.Series[str]", values: Sequence[str]) -> Mask:
    """Which cells are among the values that a space names, with or without a column's `.0`."""
    whole = [value.removesuffix(".0") for value in values] if _all_whole(column) else []
    return (column.isin(values) | _ids(column).isin([*values, *whole])).to_numpy()


def _all_whole(column: "pd.Series[str]") -> bool:
    return all(cell.lstrip("-").isdecimal() for cell in column.unique() if cell)


def _find_columns(
    header: Sequence[str], choose: Callable[[Sequence[str]], Layout], further: Mapping[str, str]
) -> tuple[Layout, dict[str, str]]:
    found = {name: column for name in further if (column := find_column(header, name))}
    faults = [
        f'no column "{name}" for {key}. {suggest(name, header)}'
        for name, key in further.items()
        if name not in found
    ]
    try:
        layout = choose(header)
    except InputError as error:
        faults = error.faults + faults
    if faults:
        raise InputError(*faults)
    return layout, found


def _ids(column: "pd.Series[str]") -> "pd.Series[str]":
    """Drop `.0` where the whole column has it: a program saved whole numbers as floats."""
    if all(_POINT_ZERO.fullmatch(cell) for cell in column if cell):
        return column.str.removesuffix(".0")
    return column


def _skip(table: pd.DataFrame, query: Query, need_answer: bool) -> tuple[Mask, dict[str, int]]:
    """Which rows are usable, and the others counted under the first reason that applies."""
    cells = table.to_numpy(dtype=object)
    first, second, third, answer = cells.T[:4]
    same_options = second == third
    says_tie = np.array([cell.casefold() == "tie" for cell in answer], dtype=bool)
    # Where an object is called "tie", the word is that object.
    says_tie &= ~pd.Index(answer).isin(cells[:, :3].ravel())
    reasons = {
        "blank": ((cells if need_answer else cells[:, :3]) == "").any(axis=1),
        "attention_check": (first == second)
        | (first == third)
        | (same_options & (query == "odd_one_out")),
        "tie": same_options | says_tie,
    }
    usable, skipped = np.ones(len(table), dtype=bool), {}
    for reason, applies in reasons.items():
        if count := int((usable & applies).sum()):
            skipped[reason] = count
        usable &= ~applies
    return usable, skipped


def _chosen(table: pd.DataFrame, layout: Layout) -> "pd.Series[str]":
    """The id that each row's answer names; empty where it names none of the row's options."""
    answer = table.iloc[:, 3]
    chosen = pd.Series("", index=table.index, dtype=object)
    for position in (1, 2) if layout.query == "anchored" else (0, 1, 2):
        option = table.iloc[:, position]
        codes = [code for code, coded in layout.codes.items() if coded == position]
        chosen = chosen.mask(answer.isin(codes) if codes else answer == option, option)
    return chosen


def _contradiction(row: Sequence[str], layout: Layout) -> str:
    first, second, third = (
        f'{name} ("{cell}")' for name, cell in zip(layout.shown, row, strict=False)
    )
    said = f'{layout.answer} "{row[3]}"'
    if layout.codes:
        meanings = (f"{code} for {layout.shown[at]}" for code, at in layout.codes.items())
        return f"{said} must be {' or '.join(meanings)}."
    if layout.query == "anchored":
        return f"{said} is neither {second} nor {third}."
    return f"{said} is none of {first}, {second} and {third}."
