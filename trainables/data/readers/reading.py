"""Files of answers as rows in the plain layout, with every unusable row counted or refused."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data.answers import ROLES, Mask, Query
from trainables.data.readers import marking, workers
from trainables.data.readers.advice import likely_worker
from trainables.data.readers.chains import chain_split
from trainables.data.readers.choices import REASONS, USABLE
from trainables.data.readers.form import Form
from trainables.data.readers.gathering import describe_files, gather
from trainables.data.readers.ids import doubts
from trainables.data.readers.locating import Locator
from trainables.data.readers.marking import Known, Sheet
from trainables.data.readers.tables.column import Column
from trainables.data.readers.timing import timing
from trainables.data.readers.workers import Screening
from trainables.errors import InputError, counted, listing


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable rows in the order read. `table` has the plain layout, `extra` the columns kept.

    `excluded` maps the workers who are left out to the reason. `conduct` has a row for every
    worker, these too. `layout`, `example`, `timing` and `notes` tell a person what was read.
    Where questions come in chains, `chain_split` is the split that keeps those together.
    """

    query: Query
    table: pd.DataFrame
    extra: pd.DataFrame
    skipped: dict[str, int] = field(default_factory=dict)
    filtered: int = 0
    excluded: dict[str, str] = field(default_factory=dict)
    layout: str | None = None
    example: str | None = None
    timing: str | None = None
    notes: list[str] = field(default_factory=list)
    conduct: pd.DataFrame | None = None
    chain_split: str | None = None


def read_answers(
    paths: Sequence[Path],
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    keep: Mapping[str, str] | None = None,
    form: Form | None = None,
    screening: Screening | None = None,
) -> Rows:
    """Read one study from files and folders. Raises InputError with the faults of all of them.

    `columns` maps roles to column names, `where` keeps only rows with the given values, and `keep`
    maps further columns to the key of the space that asks for them.
    """
    form, screening, source = form or Form(), screening or Screening(), listing(paths, 3)
    faults: list[str] = []
    notes: list[str] = []
    sheet = _sheet(paths, Locator(columns or {}, form), where or {}, keep or {}, faults, notes)
    try:
        with _about(source):
            faults += marking.contradictions(sheet, workers.excused_rows(sheet.worker, screening))
    except InputError as error:
        faults += error.faults
    if faults:
        raise InputError(*faults)

    usable, first = _require_rows(sheet, source), sheet.files[0]
    if not form.choice:
        _require_three_places(sheet, usable)
    times = timing(sheet, bool(form.time_unit))
    conduct, excluded = None, {}
    if sheet.worker is not None:
        with _about(source):
            conduct, usable = workers.screen(sheet, sheet.worker, screening, times)
        left_out = conduct[conduct["left_out"] != ""]
        excluded = dict(zip(left_out["worker"], left_out["left_out"], strict=True))
    elif not first.worker_name and (name := likely_worker(first.header)):
        notes.append(f'If the column "{name}" is the worker, name it in data.columns.worker.')
    rows = _rows(sheet, usable, notes)
    return replace(
        rows,
        excluded=excluded,
        example=marking.example(sheet, int(usable.argmax())),
        timing=times.said,
        notes=[*rows.notes, *_one_sided(sheet, usable)],
        conduct=conduct,
        chain_split=chain_split(rows.query, rows.table, first.header, first.worker_name),
    )


def read_questions(
    path: Path,
    query: Query,
    columns: Mapping[str, str],
    objects: Collection[str] = (),
    workers: Collection[str] = (),
    form: Form | None = None,
) -> Rows:
    """Read rows to predict for, with a model's known ids. Answer and worker may be missing."""
    faults: list[str] = []
    notes: list[str] = []
    locator = Locator(columns, form or Form(), query)
    sheet = _sheet([path], locator, {}, {}, faults, notes, Known(objects, workers))
    if faults := faults + marking.contradictions(sheet, excused=False):
        raise InputError(*faults)
    rows = _rows(sheet, _require_rows(sheet, str(path)), notes)
    return replace(rows, table=rows.table.astype(object))


def describe_skipped(skipped: Mapping[str, int]) -> str:
    """`5 blank, 519 attention check`."""
    return listing(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())


@contextmanager
def _about(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{source}: {fault}" for fault in error.faults)) from None


def _sheet(
    paths: Sequence[Path],
    locator: Locator,
    where: Mapping[str, Sequence[str]],
    keep: Mapping[str, str],
    faults: list[str],
    notes: list[str],
    known: Known | None = None,
) -> Sheet:
    further = dict.fromkeys(where, "data.where") | dict(keep)
    files = marking.with_ids(gather(paths, locator, further, faults, notes), known or Known())
    if not files:
        raise InputError(*faults)
    # A value may be in a file that could not be read.
    kept = marking.kept_rows(files, where, [] if faults else faults)
    has_workers = marking.one_kind(files, kept, faults)
    if len({file.layout.query for file in files}) > 1:
        raise InputError(*faults)
    return marking.mark(files, kept, keep, has_workers, answers=not locator.query)


def _skipped(sheet: Sheet) -> dict[str, int]:
    counts = np.bincount(sheet.reason, minlength=len(REASONS) + 1)[1:].tolist()
    return {reason: count for reason, count in zip(REASONS, counts, strict=True) if count}


def _filtered(sheet: Sheet) -> int:
    return sum(map(len, sheet.files)) - len(sheet.origin)


def _require_rows(sheet: Sheet, source: str) -> Mask:
    if (usable := np.asarray(sheet.reason == USABLE)).any():
        return usable
    if skipped := _skipped(sheet):
        file = sheet.files[0]
        cells = zip(file.names[:4], file.objects, strict=False)
        empty = listing(f'"{name}"' for name, column in cells if not any(column.held()))
        reason = f"every row was skipped ({describe_skipped(skipped)}). "
        reason += f"Nothing stands in {empty}" if empty else "Check data.columns"
    elif _filtered(sheet):
        reason = f"data.where keeps none of its {counted(_filtered(sheet), 'row')}. Loosen it"
    else:
        reason = "there is a header and nothing else"
    raise InputError(f"{source}: no usable rows: {reason}.")


def _rows(sheet: Sheet, usable: Mask, notes: Sequence[str]) -> Rows:
    query, rows = sheet.files[0].layout.query, slice(None) if usable.all() else usable
    shown, position = [column.take(rows) for column in sheet.shown], sheet.position[rows]
    values, codes = shown[0].values, [column.codes for column in shown]
    if position.min() < 0 and values[0]:  # Questions without an answer.
        values, codes = ["", *values], [each + 1 for each in codes]
    chosen = sum(codes[at] * (position == at) for at in sheet.files[0].layout.options)
    cells = {
        role: Column(values, np.asarray(each))
        for role, each in zip(ROLES[query], (*codes, chosen), strict=True)
    }
    notes = [*notes, *doubts(sorted({cell for each in shown for cell in each.held()}), "object")]
    if sheet.worker is not None:
        cells["worker"] = sheet.worker.take(rows)
        notes += doubts(cells["worker"].held(), "worker")
    table = pd.DataFrame({role: column.categorical() for role, column in cells.items()}, copy=False)
    extra = {name: column.take(rows).categorical() for name, column in sheet.further.items()}
    return Rows(
        query,
        table,
        pd.DataFrame(extra, index=table.index),
        _skipped(sheet),
        _filtered(sheet),
        layout=describe_files(sheet.files),
        notes=notes,
    )


def _require_three_places(sheet: Sheet, usable: Mask) -> None:
    """Positions that are taken for the odd one's may be those of an anchored choice."""
    file = sheet.files[0]
    if file.layout.query == "odd_one_out" and sheet.codes[file] and usable.sum() >= 30:
        chosen = np.bincount(sheet.position[usable], minlength=3)
        if np.count_nonzero(chosen) == 2:
            raise InputError(
                f'{file.source}: the object in "{file.names[int(chosen.argmin())]}" is never the '
                "odd one, so these may be anchored answers. If they are, name their columns in "
                "data.columns. Either way, say in data.choice how positions are counted."
            )


def _one_sided(sheet: Sheet, usable: Mask) -> list[str]:
    position, file = sheet.position[usable], sheet.files[0]
    if len(position) < 20 or position.min() != position.max() or not file.layout.has_sides:
        return []
    return [
        f'Every answer is the object in "{file.names[position[0]]}". If the file puts the chosen '
        "one there, it does not say on which side it stood, and no score depends on that. If the "
        "workers always pressed that side, their answers say nothing of the objects."
    ]
