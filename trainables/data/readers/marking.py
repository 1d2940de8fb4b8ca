"""All files as one sheet of questions, each marked with its answer or with why it has none."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from trainables.data.answers import ROLES, Indices, Mask
from trainables.data.readers import advice, choices
from trainables.data.readers.choices import USABLE, Codes, Positions
from trainables.data.readers.ids import as_ids, matches, meant_as_written, stems
from trainables.data.readers.layouts import BLANK, NEITHER, TIE
from trainables.data.readers.picked import Picked
from trainables.data.readers.tables.column import Column
from trainables.errors import MOST_ROWS_NAMED, counted, listing

#: An answer column with no more values than this may hold codes.
_MOST_CODES = 8


@dataclass(frozen=True)
class Known:
    """The ids of a fitted model, which a file of questions keeps as they are."""

    objects: Collection[str] = ()
    workers: Collection[str] = ()


@dataclass(eq=False)
class Sheet:
    """The rows that `data.where` keeps. `origin` numbers them among the rows of all `files`.

    The `shown` share their values. `codes` are those by which each file's answers were read.
    """

    files: Sequence[Picked]
    origin: Indices
    shown: Sequence[Column]
    worker: Column | None
    further: Mapping[str, Column]
    position: Positions = field(init=False)
    reason: Positions = field(init=False)
    codes: dict[Picked, Codes] = field(default_factory=dict)

    def by_file(self, rows: Indices) -> Iterator[tuple[Picked, list[int]]]:
        """Some rows, ascending, as rows of their files."""
        starts = np.cumsum([0, *map(len, self.files)])
        numbers = np.searchsorted(starts, self.origin[rows], side="right") - 1
        for number in np.unique(numbers).tolist():
            yield (
                self.files[number],
                (self.origin[rows][numbers == number] - starts[number]).tolist(),
            )

    def of_files(self, marked: Sequence[bool]) -> Mask:
        """The rows of the files that are marked."""
        return np.repeat(np.array(marked), [*map(len, self.files)])[self.origin]


def with_ids(files: Sequence[Picked], known: Known) -> list[Picked]:
    """The files with ids as they are meant, which is decided over all of them."""
    objects = meant_as_written(each for file in files for each in file.objects[:3])
    objects |= meant_as_written((each for file in files for each in file.objects[3:]), answers=True)
    objects.update(known.objects)
    workers = meant_as_written(file.worker for file in files if file.worker is not None)
    workers.update(known.workers)
    names = {
        cell
        for file in files
        if file.layout.stems
        for each in file.objects[:3]
        for cell in each.held()
    }
    stem = stems(names, set(known.objects))

    def ids(file: Picked, at: int) -> Column:
        column = as_ids(file.objects[at], objects, answers=at >= 3 and file.layout.has_sides)
        return column.mapped(lambda cell: stem.get(cell, cell)) if file.layout.stems else column

    return [
        replace(
            file,
            objects=[ids(file, at) for at in range(len(file.objects))],
            worker=None if file.worker is None else as_ids(file.worker, workers),
        )
        for file in files
    ]


def kept_rows(
    files: Sequence[Picked], where: Mapping[str, Sequence[str]], faults: list[str]
) -> list[Mask]:
    kept = [np.ones(len(file), dtype=bool) for file in files]
    for name, values in where.items():
        found = [matches(file.further[name], values) for file in files]
        kept = [before & now for before, now in zip(kept, found, strict=True)]
        if any(map(len, found)) and not any(each.any() for each in found):
            held = dict.fromkeys(cell for file in files for cell in file.further[name].held())
            faults.append(
                f"{listing((file.source for file in files), 3)}: data.where.{name} keeps no row, "
                f"as no cell is {' or '.join(values)}. The column holds: {listing(held)}."
            )
    return kept


def one_kind(files: Sequence[Picked], kept: Sequence[Mask], faults: list[str]) -> bool:
    """Whether the study has workers. A column that is blank throughout is no column."""
    kinds = {}
    for file, rows in zip(files, kept, strict=True):
        workers = file.worker is not None and file.worker.take(rows).held() != [""]
        kinds[file.source] = [*ROLES[file.layout.query], *["worker"] * workers]
    first, expected = next(iter(kinds.items()))
    faults += [
        f"{source}: holds {listing(kind)}, but {first} holds {listing(expected)}. Files of one run "
        "need the same kind of query, and workers in all or none."
        for source, kind in kinds.items()
        if kind != expected
    ]
    return "worker" in expected


def mark(
    files: Sequence[Picked],
    kept: Sequence[Mask],
    keep: Collection[str],
    workers: bool,
    answers: bool,
) -> Sheet:
    """`answers` says that a row needs its answer and its worker."""
    origin = np.flatnonzero(np.concatenate(kept))
    rows = origin if len(origin) < sum(map(len, files)) else slice(None)

    def joined(columns: Sequence[Column | None], in_order: bool = True) -> Column:
        parts = zip(columns, files, strict=True)
        whole = [Column.filled("", len(file)) if each is None else each for each, file in parts]
        return (whole[0] if len(whole) == 1 and not in_order else Column.joined(whole)).take(rows)

    objects = Column.joined([file.objects[at] for at in range(3) for file in files])
    shown = [Column(objects.values, codes[rows]) for codes in objects.codes.reshape(3, -1)]
    sheet = Sheet(
        files,
        origin,
        shown,
        joined([file.worker for file in files]) if workers else None,
        {name: joined([as_ids(file.further[name]) for file in files]) for name in keep},
    )
    sheet.position = _positions(
        sheet, joined([file.objects[3] for file in files], False), not answers
    )
    if any(file.layout.rejected for file in files):
        rejected = joined(
            [file.objects[4] if file.layout.rejected else None for file in files], False
        )
        sheet.position[_not_the_other(sheet, rejected)] = NEITHER
    blank = (sheet.position == BLANK) & answers
    if answers and sheet.worker is not None:
        blank |= sheet.worker.each(lambda cell: not cell)
    sheet.reason = choices.reasons(files[0].layout.query, shown, sheet.position, blank)
    return sheet


def contradictions(sheet: Sheet, excused: Mask | bool) -> list[str]:
    """A fault for each row whose answer names none of its options, or one for a column of codes."""
    usable = sheet.reason == USABLE
    wrong = np.flatnonzero(usable & (sheet.position == NEITHER) & ~np.asarray(excused))
    if not wrong.size:
        return []
    first, _ = next(sheet.by_file(wrong[:1]))
    alike = [file for file in sheet.files if file.layout.named == first.layout.named]
    origin = np.zeros(sum(map(len, sheet.files)), dtype=bool)
    origin[sheet.origin[usable]] = True
    held = choices.said(Column.joined([file.objects[3] for file in sheet.files]).take(origin))
    coded = (
        len(alike) == len(sheet.files)
        and not sheet.codes[first]
        and 0 < len(held) <= _MOST_CODES
        and 3 * len(wrong) > int(usable.sum())
        and (len(wrong) > len(held) or set(held) <= set("0123"))
    )
    faults, most = [], 1 if coded else MOST_ROWS_NAMED
    for file, rows in sheet.by_file(wrong[:most]):
        for row, place in zip(rows, file.places(rows), strict=True):
            cells = [column[row] for column in file.objects]
            why = choices.contradiction(file.layout, sheet.codes[file], file.names, cells)
            faults.append(f"{file.source}, {place}: {why}")
    if len(wrong) > most:
        faults.append(f"{first.source}: {counted(len(wrong) - most, 'more row')} like that.")
    return faults + (advice.for_choice(first.source, first.layout, first.names[3], held) * coded)


def example(sheet: Sheet, row: int) -> str:
    """A usable row as a sentence, by which a person sees whether it was understood."""
    file, (own,) = next(sheet.by_file(np.array([row])))
    ids, at = [f'"{column[row]}"' for column in sheet.shown], int(sheet.position[row])
    place = f"{file.source}, " * (len(sheet.files) > 1) + file.places([own])[0]
    who = "a worker" if sheet.worker is None else f'worker "{sheet.worker[row]}"'
    read = f" ({file.names[3]} is {file.objects[3][own]})" if sheet.codes[file] else ""
    chosen = ids.pop(at)
    if file.layout.query == "anchored":
        return f"{place}: {who} found {ids[0]} more like {chosen} than like {ids[1]}{read}."
    return f"{place}: {who} found {ids[0]} and {ids[1]} most alike, and {chosen} the odd one{read}."


def _positions(sheet: Sheet, answer: Column, lenient: bool) -> Positions:
    """Files of one layout are read alike: a short one may not show what its codes are."""
    groups = defaultdict(list)
    for file in sheet.files:
        groups[file.layout.named].append(file)
    rows_with_ids = ~choices.without_options(sheet.shown)
    some = slice(None) if rows_with_ids.all() else rows_with_ids
    objects = {cell for column in sheet.shown for cell in column.take(some).held()}
    position = np.empty(len(answer), np.int8)
    for named, files in groups.items():
        rows: Mask | slice = slice(None)
        if len(groups) > 1:
            rows = sheet.of_files([file.layout.named == named for file in sheet.files])
        shown = [column.take(rows) for column in sheet.shown]
        position[rows], codes = choices.positions(
            files[0].layout, shown, answer.take(rows), objects, lenient
        )
        sheet.codes |= dict.fromkeys(files, codes)
    return position


def _not_the_other(sheet: Sheet, rejected: Column) -> Mask:
    _, left, right = sheet.shown
    code = {value: number for number, value in enumerate(left.values)}
    named = rejected.each(lambda cell: code.get(cell, TIE) if cell else BLANK, np.int32)
    other = np.where(sheet.position == 1, right.codes, left.codes)
    return np.asarray((sheet.position > 0) & (named != BLANK) & (named != other))
