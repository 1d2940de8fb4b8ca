"""Files of answers as rows in the plain layout, with every unusable row counted or refused."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data.answers import ROLES, Mask, Query
from trainables.data.readers.advice import likely_worker
from trainables.data.readers.chains import chain_split
from trainables.data.readers.choices import INCOMPLETE, REASONS, USABLE
from trainables.data.readers.form import Form
from trainables.data.readers.header_match import Matcher
from trainables.data.readers.ids import doubts
from trainables.data.readers.joined_rows import JoinedRows, with_ids
from trainables.data.readers.study_files import describe_files, read_files
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.times import join_times
from trainables.data.readers.workers import Screening, excused_rows, screen
from trainables.errors import InputError, about, collecting, counted, listing


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable rows in the order read. `table` has the plain layout, and `extra` the columns kept.

    `excluded` maps the workers who are left out to the reason. `conduct` has a row for every
    worker, these too. `layout`, `example`, `timing` and `notes` tell a person what was read.
    Where questions come in chains, `chain_split` is the split that keeps those together.
    `used` marks these rows among all that were read. `integer_ids` has "object" or "worker" if a
    data frame held those ids as numbers. Here they are text, as all ids are.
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
    used: Mask | None = None
    integer_ids: Sequence[str] = ()


def read_answers(
    paths: Sequence[Path] | Frame,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    keep: Mapping[str, str] | None = None,
    form: Form | None = None,
    screening: Screening | None = None,
    brief: bool = False,
) -> Rows:
    """Read one study from files, folders or a data frame, or raise InputError with all faults.

    `columns` maps roles to column names, `where` keeps only rows with the given values, and `keep`
    maps further columns to the key of the space that asks for them. A `brief` reading leaves
    out `conduct` and `chain_split`, which take longer than one small fit.
    """
    form, screening = form or Form(), screening or Screening()
    source = str(paths) if isinstance(paths, Frame) else listing(paths, 3)
    faults: list[str] = []
    extra = dict.fromkeys(where or {}, "data.where") | dict(keep or {})
    files, notes = read_files(paths, Matcher(columns or {}, form), extra, faults)
    joined = JoinedRows(with_ids(files), where or {}, faults)
    with collecting(faults), about(source):
        faults += joined.contradictions(excused_rows(joined.worker, screening))
    if faults:
        raise InputError(*faults)

    usable, first = _require_rows(joined, source), files[0]
    if not form.choice:
        _require_three_places(joined, usable)
    times, answered = [file.times for file in files], joined.reason != INCOMPLETE
    timing = join_times(times, joined.kept, answered, joined.place, bool(form.time_unit))
    conduct, excluded = None, {}
    if joined.worker is not None and (not brief or screening != Screening()):
        with about(source):
            conduct, usable = screen(joined, joined.worker, screening, timing)
        left_out = conduct[conduct["left_out"] != ""]
        excluded = dict(zip(left_out["worker"], left_out["left_out"], strict=True))
    elif joined.worker is None and not first.worker_name and (name := likely_worker(first.header)):
        notes.append(f'If the column "{name}" is the worker, name it in data.columns.worker.')
    rows = _rows(joined, usable, notes, keep or ())
    chains = None if brief else chain_split(rows.query, rows.table, first.header, first.worker_name)
    return replace(
        rows,
        excluded=excluded,
        example=joined.example(int(usable.argmax())),
        timing=timing.description,
        notes=[*rows.notes, *_one_sided(joined, usable)],
        conduct=conduct,
        chain_split=chains,
    )


def read_questions(
    path: Path | Frame,
    query: Query,
    columns: Mapping[str, str],
    objects: Collection[str] = (),
    workers: Collection[str] = (),
    form: Form | None = None,
) -> Rows:
    """Read rows to predict for, given a model's ids. The answer and the worker may be missing."""
    faults: list[str] = []
    paths = path if isinstance(path, Frame) else [path]
    files, notes = read_files(paths, Matcher(columns, form or Form(), query), {}, faults)
    joined = JoinedRows(with_ids(files, objects, workers), {}, faults, needs_answers=False)
    if faults := faults + joined.contradictions():
        raise InputError(*faults)
    rows = _rows(joined, _require_rows(joined, str(path)), notes)
    return replace(rows, table=rows.table.astype(object))


def notices_on(rows: Rows) -> list[str]:
    """List what the user should know about how their answers were read."""
    found = list(rows.notes)
    if rows.filtered:
        found.append(f"data.where left out {counted(rows.filtered, 'row')}.")
    if rows.skipped:
        found.append(f"Rows skipped: {describe_skipped(rows.skipped)}.")
    if rows.excluded:
        reasons = Counter(rows.excluded.values())
        found.append(
            f"Left out {counted(len(rows.excluded), 'worker')} "
            f"({'; '.join(f'{count:,} {reason}' for reason, count in reasons.items())}): "
            f"{listing(rows.excluded)}."
        )
    return found


def describe_skipped(skipped: Mapping[str, int]) -> str:
    """Put the counts of skipped rows in words, as in `5 blank, 519 attention check`."""
    return listing(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())


def _skipped(joined: JoinedRows) -> dict[str, int]:
    counts = {name: int((joined.reason == reason).sum()) for reason, name in REASONS.items()}
    return {name: count for name, count in counts.items() if count}


def _require_rows(joined: JoinedRows, source: str) -> Mask:
    """Return which rows are usable, or raise InputError that says why none is."""
    if (usable := np.asarray(joined.reason == USABLE)).any():
        return usable
    if skipped := _skipped(joined):
        cells = zip(joined.files[0].names[:4], joined.files[0].columns, strict=False)
        empty = listing(f'"{name}"' for name, column in cells if not any(column.held()))
        reason = f"every row was skipped ({describe_skipped(skipped)}). "
        reason += f"Nothing stands in {empty}" if empty else "Check data.columns"
    elif len(joined.kept):
        reason = f"data.where keeps none of its {counted(len(joined.kept), 'row')}. Loosen it"
    else:
        reason = "there is a header and nothing else"
    raise InputError(f"{source}: no usable rows: {reason}.")


def _rows(joined: JoinedRows, usable: Mask, notes: list[str], keep: Collection[str] = ()) -> Rows:
    query, position = joined.layout.query, joined.position[usable]
    shown = [column.take(usable) for column in joined.shown]
    values, codes = shown[0].values, [column.codes for column in shown]
    if position.min() < 0 and values[0]:  # A question without an answer needs the empty value.
        values, codes = ["", *values], [each + 1 for each in codes]
    codes.append(np.asarray(sum(codes[at] * (position == at) for at in joined.layout.options)))
    cells = {role: Column(values, each) for role, each in zip(ROLES[query], codes, strict=True)}
    notes = notes + doubts(sorted({cell for each in shown for cell in each.held()}), "object")
    if joined.worker is not None:
        cells["worker"] = joined.worker.take(usable)
        notes += doubts(cells["worker"].held(), "worker")
    table = pd.DataFrame({role: column.categorical() for role, column in cells.items()}, copy=False)
    further = {name: joined.extra(name).take(usable).categorical() for name in keep}
    extra, filtered = pd.DataFrame(further, index=table.index), int((~joined.kept).sum())
    layout, used = describe_files(joined.files), joined.kept.copy()
    used[joined.kept] = usable
    rows = Rows(query, table, extra, _skipped(joined), filtered, layout=layout, notes=notes)
    return replace(rows, used=used, integer_ids=joined.files[0].integer_ids)


def _require_three_places(joined: JoinedRows, usable: Mask) -> None:
    """Refuse odd-one-out codes that never name one of the places, as they may be anchored."""
    file = joined.files[0]
    if file.layout.query == "odd_one_out" and joined.codes[file] and usable.sum() >= 30:
        chosen = np.bincount(joined.position[usable], minlength=3)
        if np.count_nonzero(chosen) == 2:
            raise InputError(
                f'{file.source}: the object in "{file.names[int(chosen.argmin())]}" is never the '
                "odd one, so these may be anchored answers. If they are, name their columns in "
                "data.columns. Either way, say in data.choice how positions are counted."
            )


def _one_sided(joined: JoinedRows, usable: Mask) -> list[str]:
    """Return a note if every answer is on the same side."""
    position, file = joined.position[usable], joined.files[0]
    if len(position) < 20 or position.min() != position.max() or not file.layout.has_sides:
        return []
    return [
        f'Every answer is the object in "{file.names[position[0]]}". If the file puts the chosen '
        "one there, it does not say on which side it stood, and no score depends on that. If the "
        "workers always pressed that side, their answers say nothing of the objects."
    ]
