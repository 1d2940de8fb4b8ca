"""Files of answers as rows in the plain layout, with every unusable row counted or refused."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.answers import (
    DIRECTIONS,
    FROM_QUESTION,
    LOOKS_REVERSED,
    TURNED_FIRST,
    Answers,
    Mask,
    Query,
)
from trainables.data.direction import warning_of
from trainables.data.readers.advice import hints
from trainables.data.readers.advice.lines import Adviser
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import INCOMPLETE, REASONS, USABLE
from trainables.data.readers.conduct.chains import chain_numbers, chain_split
from trainables.data.readers.conduct.checks import check_results
from trainables.data.readers.conduct.times import join_times
from trainables.data.readers.conduct.workers import Screening, excused_rows, screen
from trainables.data.readers.form import Columns, Form
from trainables.data.readers.header_match import Matcher
from trainables.data.readers.ids import doubts
from trainables.data.readers.joined_rows import JoinedRows, with_ids
from trainables.data.readers.layouts import CHAIN, NEITHER
from trainables.data.readers.plain_table import plain_table
from trainables.data.readers.rows import Rows, describe_skipped
from trainables.data.readers.strays import Strays
from trainables.data.readers.study_files import describe_files, read_files
from trainables.data.readers.tables.frames import Frame
from trainables.data.signal import Predict
from trainables.errors import InputError, about, collecting, counted, listing


def read_answers(paths: Sequence[Path] | Frame, *options: Any, **named: Any) -> Rows:
    """Return the rows of `inspect_answers`, or raise InputError with all faults."""
    rows, faults = inspect_answers(paths, *options, **named)
    if faults or not rows:
        raise InputError(*faults)
    return rows


def inspect_answers(
    paths: Sequence[Path] | Frame,
    columns: Columns | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    keep: Mapping[str, str] | None = None,
    form: Form | None = None,
    screening: Screening | None = None,
    brief: bool = False,
    predict: Predict | None = None,
) -> tuple[Rows | None, list[str]]:
    """Read one study from files, folders or a data frame. Return its rows and its faults.

    With faults, the rows are those that could be read in spite of them, for `--check` to show.
    Where there can be none, InputError may be raised instead.

    `columns` maps roles to column names, `where` keeps only rows with the given values, and `keep`
    maps further columns to the key of the space that asks for them. A `brief` reading leaves
    out `conduct` and `chain_split`, which take longer than one small fit. With `predict`, the
    error for a file that does not say what it means may suggest a reading.
    """
    columns, form, screening = columns or {}, form or Form(), screening or Screening()
    source = str(paths) if isinstance(paths, Frame) else listing(paths, 3)
    faults: list[str] = []
    extra = dict.fromkeys(where or {}, "data.where") | dict(keep or {}) | _of_checks(form)
    adviser = Adviser(form, where or {}, predict)
    files, notes = read_files(paths, Matcher(columns, form), extra, adviser, faults)
    joined = JoinedRows(with_ids(files), where or {}, faults, checks=form.checks)
    excused = np.zeros(len(joined.reason), dtype=bool)
    with collecting(faults), about(source):
        excused |= excused_rows(joined.worker, screening)
    strays = Strays(joined, excused)
    recorded = _skip_or_refuse(joined, strays, adviser, faults)
    if faults:
        sound = (joined.reason == USABLE) & (joined.position != NEITHER)
        return _rows(joined, sound, []) if strays.are_few and sound.any() else None, faults

    usable, first = _require_rows(joined, source), files[0]
    if not form.choice:
        _require_three_places(joined, usable)
    times, answered = [file.times for file in files], joined.reason != INCOMPLETE
    answered &= joined.first  # A ranking took its time once.
    timing = join_times(times, joined.kept, answered, joined.place, bool(form.time_unit))
    conduct, excluded, reversal = None, {}, None
    try:
        with about(source):
            checks = check_results(joined, form.checks)
            sign = hints.against_its_header(first, form) or checks.sign_of_reversal(excused)
            if not form.question and any(each.direction == LOOKS_REVERSED for each in files):
                sign = sign or f'their column "direction" says {LOOKS_REVERSED}'
            if sign:
                reversal = warning_of(sign, first.layout.plain_query, first.layout.asked)
            if joined.worker is not None and (not brief or screening != Screening()):
                conduct, usable = screen(joined, joined.worker, screening, timing, checks)
                left_out = conduct[conduct["left_out"] != ""]
                excluded = dict(zip(left_out["worker"], left_out["left_out"], strict=True))
    except InputError as error:
        rows = _rows(joined, usable & (joined.position != NEITHER), notes)
        return rows, [*error.faults, *filter(None, [reversal])]
    if joined.worker is None and "worker" not in columns:
        notes += hints.about_workers(first)
    notes += [*hints.about_mlds(first, form), *hints.about_test_files(files, extra)]
    rows = _rows(joined, usable, notes, keep or ())
    chains = None if brief else chain_split(rows.query, rows.table, first.header, first.worker_name)
    return replace(
        rows,
        excluded=excluded,
        timing=timing.description,
        notes=[*rows.notes, *hints.about_sides(joined, usable)],
        conduct=conduct,
        chain_split=chains,
        strays=recorded,
        reversal=reversal,
        is_direction_given=bool(form.question) or _are_marked(files),
        direction=_direction(files, form),
        warnings=hints.about_anchors(joined),
    ), []


def read_questions(
    path: Path | Frame,
    query: Query,
    columns: Columns,
    objects: Collection[str] = (),
    workers: Collection[str] = (),
    form: Form | None = None,
) -> Rows:
    """Read rows to predict for, given a model's ids. The answer and the worker may be missing."""
    faults: list[str] = []
    paths, form = path if isinstance(path, Frame) else [path], form or Form()
    adviser = Adviser(form, {})
    files, notes = read_files(paths, Matcher(columns, form, query), {}, adviser, faults)
    whole = any(each.layout.implies_answers for each in files)
    joined = JoinedRows(with_ids(files, objects, workers), {}, faults, needs_answers=whole)
    recorded = _skip_or_refuse(joined, Strays(joined), adviser, faults)
    if faults:
        raise InputError(*faults)
    rows = _rows(joined, _require_rows(joined, str(path)), notes)
    if rows.example and "less_alike" in (form.question, rows.asked):
        picked = rows.asked.replace("_", " ")
        rows.notes.append(
            f"The answers given are read as the {picked} option, and the results name the more "
            f"alike one. For example, {rows.example}"
        )
    table = rows.table.drop(columns=FROM_QUESTION, errors="ignore")
    direction = _direction(files, form) if "less_alike" in (form.question, rows.asked) else None
    return replace(rows, table=table.astype(object), strays=recorded, direction=direction)


def _are_marked(files: Sequence[AnswerTable]) -> bool:
    return all(each.direction in DIRECTIONS.values() for each in files)


def _direction(files: Sequence[AnswerTable], form: Form) -> str | None:
    """Return the mark for answers whose direction has been turned or confirmed."""
    marks = {DIRECTIONS[each.layout.asked] for each in files if each.layout.asked != "more_alike"}
    if marks or form.question or _are_marked(files):
        marks |= {each.direction or DIRECTIONS["more_alike"] for each in files}
        return next((each for each in TURNED_FIRST if each in marks), DIRECTIONS["more_alike"])
    return None


def _of_checks(form: Form) -> dict[str, str]:
    """Map the columns that `data.checks` names to its keys."""
    named = (
        {"column": form.checks["column"], "answer": form.checks["answer"]} if form.checks else {}
    )
    return {name: f"data.checks.{key}" for key, name in named.items() if name}


def _skip_or_refuse(
    joined: JoinedRows, strays: Strays, adviser: Adviser, faults: list[str]
) -> list[str]:
    """Skip the stray rows and return their record if the user asks for that, or add faults."""
    skips = adviser.form.bad_rows == "skip"
    if skips and strays.are_few:
        return strays.skip()
    if strays.count:
        faults += adviser.for_strays(joined, strays) or strays.with_remedy(skips)
    return []


def _skipped(joined: JoinedRows) -> dict[str, int]:
    counts = Counter({name: int((joined.reason == key).sum()) for key, name in REASONS.items()})
    counts["stray"] += sum(len(file.misfits) for file in joined.files)
    return dict(+(counts + Counter(joined.unwanted)))


def _require_rows(joined: JoinedRows, source: str) -> Mask:
    """Return which rows are usable, or raise InputError that says why none is."""
    if (usable := np.asarray(joined.reason == USABLE)).any():
        return usable
    if skipped := _skipped(joined):
        cells = zip(joined.files[0].names[:4], joined.files[0].columns, strict=False)
        empty = listing(dict.fromkeys(f'"{name}"' for name, each in cells if not any(each.held())))
        reason = f"every row was skipped ({describe_skipped(skipped)}). "
        reason += f"Nothing stands in {empty}" if empty else "Check data.columns"
    elif len(joined.kept):
        reason = f"data.where keeps none of its {counted(joined.filtered, 'row')}. Loosen it"
    else:
        reason = "there is a header and nothing else"
    raise InputError(f"{source}: no usable rows: {reason}.")


def _rows(joined: JoinedRows, usable: Mask, notes: list[str], keep: Collection[str] = ()) -> Rows:
    table, origin = plain_table(joined, usable)
    objects = {cell for each in joined.shown for cell in each.take(usable).held()}
    notes = notes + doubts(sorted(objects), "object")
    if joined.worker is not None:
        notes += doubts(joined.worker.take(usable).held(), "worker")
    further = {name: joined.extra(name).take(origin).categorical() for name in keep}
    if CHAIN in keep:
        numbers = chain_numbers(Answers.from_table(joined.layout.plain_query, table))
        further[CHAIN] = pd.Categorical(numbers.astype(str))
    used, layout = joined.kept.copy(), joined.layout
    used[joined.kept] = usable
    gave_several = layout.implies_answers
    answered = usable & (joined.position >= 0)
    return Rows(
        layout.plain_query,
        table,
        pd.DataFrame(further, index=table.index),
        _skipped(joined),
        joined.filtered,
        layout=describe_files(joined.files),
        example=joined.example(answered) if answered.any() else None,
        notes=notes,
        used=None if gave_several or joined.files[0].first is not None else used,
        integer_ids=joined.files[0].integer_ids,
        asked=layout.asked,
        questions=len(np.unique(np.cumsum(joined.first)[usable])) if gave_several else None,
    )


def _require_three_places(joined: JoinedRows, usable: Mask) -> None:
    """Refuse odd-one-out codes that never name one of the places, as they may be anchored."""
    file = joined.files[0]
    if file.layout.query == "odd_one_out" and joined.codes[file] and usable.sum() >= 30:
        chosen = np.bincount(joined.position[usable & (joined.position >= 0)], minlength=3)
        if np.count_nonzero(chosen) == 2:
            raise InputError(
                f'{file.source}: the object in "{file.names[int(chosen.argmin())]}" is never the '
                "odd one, so these may be anchored answers. If they are, name their columns in "
                "data.columns. Either way, say in data.choice how positions are counted."
            )
