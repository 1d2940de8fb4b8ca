"""The stages of reading, from files to rows in the plain layout.

    file -> data frame -> layout -> validated rows -> screening

Each stage returns its result with its faults and notices. Only this module calls `advice`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainables.data.answers import FROM_QUESTION, LOOKS_REVERSED, Mask, Query
from trainables.data.direction import warning_of
from trainables.data.readers.advice import hints
from trainables.data.readers.advice.lines import Adviser
from trainables.data.readers.conduct.chains import chain_split
from trainables.data.readers.conduct.checks import CheckResults, check_results
from trainables.data.readers.conduct.times import response_times
from trainables.data.readers.conduct.workers import Screening, excused_rows, screen
from trainables.data.readers.direction_marks import is_direction_given, mark_for
from trainables.data.readers.form import Columns, Form
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.opening import open_tables
from trainables.data.readers.rows import Rows
from trainables.data.readers.study_files import StudyFiles, apply_layouts
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.validation.invalid_rows import InvalidRows
from trainables.data.readers.validation.joined_rows import JoinedRows, Where, mixed_kinds, validate
from trainables.data.readers.validation.samplers import adaptive_rows
from trainables.data.readers.validation.usable_rows import (
    as_rows,
    require_three_positions,
    require_usable,
)
from trainables.data.signal import Predict
from trainables.errors import InputError, about, collecting, listing


def read_answers(
    paths: Sequence[Path] | Frame,
    columns: Columns | None = None,
    where: Where | None = None,
    keep: Mapping[str, str] | None = None,
    form: Form | None = None,
    screening: Screening | None = None,
    brief: bool = False,
    predict: Predict | None = None,
) -> Rows:
    """Return the rows of `inspect_answers`, or raise InputError with all faults."""
    rows, faults = inspect_answers(paths, columns, where, keep, form, screening, brief, predict)
    if faults or not rows:
        raise InputError(*faults)
    return rows


def inspect_answers(
    paths: Sequence[Path] | Frame,
    columns: Columns | None = None,
    where: Where | None = None,
    keep: Mapping[str, str] | None = None,
    form: Form | None = None,
    screening: Screening | None = None,
    brief: bool = False,
    predict: Predict | None = None,
) -> tuple[Rows | None, list[str]]:
    """Read one study from files, folders or a data frame. Return its rows and its faults.

    If there are faults, the rows are those that could still be read, for `--check` to show. If no
    rows can be read, InputError may be raised instead.

    `columns` maps roles to column names, `where` keeps only rows with the given values, and `keep`
    maps further columns to the key of the search space that asks for them. `brief` leaves out
    `conduct` and `chain_split`, which take longer than one small fit. With `predict`, the error for
    a file of unknown layout may suggest how to interpret its columns.
    """
    columns, where, keep = columns or {}, where or {}, keep or {}
    form, screening = form or Form(), screening or Screening()
    source = str(paths) if isinstance(paths, Frame) else listing(paths, 3)
    extra = {**dict.fromkeys(where, "data.where"), **keep, **form.check_columns}
    matcher = LayoutMatcher(columns, form)
    adviser = Adviser(matcher, where, predict)

    # 1 and 2: data frames, and their layouts.
    study = apply_layouts(open_tables(paths, matcher), extra)
    faults = _faults_of_files(study, adviser)

    # 3: validated rows. A filter that matches no row is reported only if every file was read,
    # because its value may be in one of the others.
    joined = validate(study.files, where, form.checks)
    faults = [*(faults or joined.empty_selections), *mixed_kinds(study.files, joined.has_workers)]
    excused = np.zeros(len(joined.reason), dtype=bool)
    with collecting(faults), about(source):
        excused |= excused_rows(joined.worker, screening)
    invalid = InvalidRows(joined, excused)
    if faults := faults + _faults_of_rows(joined, invalid, form, adviser):
        is_readable = invalid.are_few and joined.answered.any()
        return as_rows(joined, joined.answered) if is_readable else None, faults
    skipped_as_invalid = invalid.skip()
    usable = require_usable(joined, source)
    if not form.choice:
        require_three_positions(joined)

    # 4: screening.
    timing = response_times(joined, bool(form.time_unit))
    conduct, excluded, reversal = None, {}, None
    try:
        with about(source):
            checks = check_results(joined, form.checks)
            reversal = _reversal_warning(joined, form, checks, excused)
            if joined.worker is not None and (not brief or screening != Screening()):
                conduct, usable = screen(joined, joined.worker, screening, timing, checks)
                left_out = conduct[conduct["left_out"] != ""]
                excluded = dict(zip(left_out["worker"], left_out["left_out"], strict=True))
    except InputError as error:
        rows = as_rows(joined, joined.answered, study.notices)
        return rows, [*error.faults, reversal] if reversal else error.faults

    notices = [*study.notices, *hints.about_files(joined, matcher, extra)]
    rows = as_rows(joined, usable, notices, keep, adaptive_rows(joined.files)[joined.kept])
    chains = None if brief else chain_split(rows.query, rows.table, joined.files[0])
    return replace(
        rows,
        excluded=excluded,
        timing=timing.description,
        notes=[*rows.notes, *hints.about_sides(joined, usable)],
        conduct=conduct,
        chain_split=chains,
        strays=skipped_as_invalid,
        reversal=reversal,
        is_direction_given=is_direction_given(joined.files, form),
        direction=mark_for(joined.files, form),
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
    matcher = LayoutMatcher(columns, form := form or Form(), query)
    adviser = Adviser(matcher, {})
    study = apply_layouts(open_tables(path if isinstance(path, Frame) else [path], matcher), {})
    faults = _faults_of_files(study, adviser)
    joined = validate(study.files, model_ids=(objects, workers))
    invalid = InvalidRows(joined)
    faults += mixed_kinds(study.files, joined.has_workers)
    if faults := faults + _faults_of_rows(joined, invalid, form, adviser):
        raise InputError(*faults)
    skipped_as_invalid = invalid.skip()
    rows = as_rows(joined, require_usable(joined, str(path)), study.notices)
    table = rows.table.drop(columns=FROM_QUESTION, errors="ignore").astype(object)
    rows = replace(rows, table=table, strays=skipped_as_invalid)
    if "less_alike" not in (form.question, rows.asked):
        return rows
    notice = (
        f"The answers given are read as the {rows.asked.replace('_', ' ')} option, and the results "
        f"name the more alike one. For example, {rows.example}"
    )
    notices = [*rows.notes, notice] if rows.example else rows.notes
    return replace(rows, notes=notices, direction=mark_for(joined.files, form))


def _faults_of_files(study: StudyFiles, adviser: Adviser) -> list[str]:
    """Return the files' faults with advice. Raise them if the files cannot be joined."""
    faults = [*study.faults, *adviser.for_files(study)]
    if len({file.layout.query for file in study.files}) != 1:
        has_workers = [file.worker is not None for file in study.files]
        raise InputError(*faults, *mixed_kinds(study.files, has_workers))
    return faults


def _faults_of_rows(
    joined: JoinedRows, invalid: InvalidRows, form: Form, adviser: Adviser
) -> list[str]:
    """Return the faults of the invalid rows with advice, unless they may be skipped."""
    skips = form.bad_rows == "skip"
    if not invalid.count or (skips and invalid.are_few):
        return []
    return adviser.for_invalid_rows(joined, invalid) or invalid.with_remedy(skips)


def _reversal_warning(
    joined: JoinedRows, form: Form, checks: CheckResults, excused: Mask
) -> str | None:
    """Return a warning if the header, the attention checks or a mark shows reversed answers."""
    sign = hints.against_its_header(joined.files[0], form) or checks.sign_of_reversal(excused)
    if not form.question and any(file.direction == LOOKS_REVERSED for file in joined.files):
        sign = sign or f'their column "direction" says {LOOKS_REVERSED}'
    return warning_of(sign, joined.layout.plain_query, joined.layout.asked) if sign else None
