"""Notices about a file that was read, where it may hold or mean more than the user specified."""

import re
from collections.abc import Collection, Mapping, Sequence

from trainables.data.answers import Mask
from trainables.data.ordering import ranks
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import INCOMPLETE
from trainables.data.readers.form import Form
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.layouts import (
    FILE,
    LAYOUTS,
    MLDS,
    MOST_WORKERS_PER_ANSWER,
    WORKERS,
    Layout,
)
from trainables.data.readers.tables.header import squashed
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.data.text_columns import distinct, factorize
from trainables.errors import listing, quoted, see_recipe

_LIKE_A_WORKER = re.compile(
    r"worker|partici|subj|rater|annotator|respondent|observer|judge|turker|prolific|^user"
    r"|individual|listener"
    r"|^(p|pp|ppt|s|sub|u|session)?(id|nr)$|^(pp|ppt|sub|who|person|session)$"
)
_LIKE_A_CHECK = re.compile(r"(attention|catch|attn)([ _-]?(check|trial))?|check|trap", re.I)
#: Unused columns are inspected in the first _ROWS rows, and only in tables of up to _MOST_ROWS.
_ROWS, _MOST_ROWS, _MOST_COLUMNS = 1000, 200_000, 200


def about_files(joined: JoinedRows, matcher: LayoutMatcher, named: Collection[str]) -> list[str]:
    """Return notices on the files' names and unused columns. The `named` columns are in use."""
    first, form = next(file for file in joined.files if len(file)), matcher.form
    notices = [] if form.checks else _about_checks(first, named)
    if joined.worker is None and "worker" not in matcher.columns:
        notices += _about_workers(first)
    return notices + _about_mlds(first, form) + _about_test_files(joined.files, named)


def likely_workers(names: Sequence[str]) -> list[str]:
    """Return the columns whose names suggest that they hold the workers, the likeliest first."""
    known = [column for name in WORKERS for column in names if squashed(column) == squashed(name)]
    alike = [name for name in names if _LIKE_A_WORKER.search(squashed(name))]
    return list(dict.fromkeys([*known, *alike]))


def worker_column(cells: Mapping[str, Sequence[str]], shown: Collection[str]) -> str | None:
    """Return the likeliest worker column, ignoring columns that identify rows or questions."""
    objects = [cells[name] for name in shown if name in cells]
    for name in likely_workers(list(cells)):
        count = len(set(cells[name]))
        numbers_rows = count > max(10, MOST_WORKERS_PER_ANSWER * len(cells[name]))
        if not (
            numbers_rows or (objects and len({*zip(cells[name], *objects, strict=True)}) == count)
        ):
            return name
    return None


def about_anchors(joined: JoinedRows) -> list[str]:
    """Warn if anchors are used repeatedly, but none of them ever appears as an option."""
    rows = joined.reason != INCOMPLETE
    anchors = distinct(joined.shown[0][rows])
    options = set(distinct(joined.shown[1][rows], joined.shown[2][rows]))
    if joined.layout.query != "anchored" or not options.isdisjoint(anchors):
        return []
    questions = ranks([column.codes[rows] for column in joined.shown]).max(initial=-1) + 1
    if questions < max(10, 2 * len(anchors)):
        return []
    short = {_bare(option): option for option in options}
    same = [(anchor, short[_bare(anchor)]) for anchor in anchors if _bare(anchor) in short]
    remedy = "If they are meant to be the same objects, spell them alike."
    if same:
        remedy = (
            f"{quoted(same[0][0])} and {quoted(same[0][1])} seem to be one object. "
            + see_recipe("Anchors that are paths")
        )
    return [
        f"No anchor is ever an option, so the {len(anchors):,} anchors and the {len(options):,} "
        f"options count as {len(anchors) + len(options):,} different objects. {remedy}"
    ]


def _bare(cell: str) -> str:
    """Return an id without any folder, extension or markup around it."""
    found = re.search(r"([^/\\\"'=]+)\.[a-zA-Z]\w{1,3}\b(?!/)[^/\\]*(/?>.*)?$", cell)
    return squashed(found[1] if found else re.sub(r"<[^>]*>", "", cell))


def _about_workers(file: AnswerTable) -> list[str]:
    """Name the likely worker columns of a file in which none was found."""
    # A column called just "id" is more often the row's.
    named = (name for name in likely_workers(file.table.header) if squashed(name) != "id")
    likely = [f'"{name}"' for name in named if name not in file.names]
    if file.worker_name or not likely:
        return []
    return [
        f"If the column {' or '.join(likely[:3])} is the worker, name it in data.columns.worker."
    ]


def _about_checks(file: AnswerTable, named: Collection[str]) -> list[str]:
    """Point to a column that seems to mark attention checks among rows that count as answers."""
    table = file.table
    if table.rows > _MOST_ROWS or len(file) != table.rows or file.first is not None:
        return []
    times = [field.name for field in file.match.times if field]
    taken = {*map(squashed, [*file.names, *named, *times, file.worker_name or ""])}
    others = [position for position, name in enumerate(table.header) if squashed(name) not in taken]
    if not others:
        return []
    ids = factorize([column[:_ROWS] for column in file.columns[:3]])[0].reshape(3, -1)
    differ = (ids[0] != ids[1]) & (ids[0] != ids[2]) & (ids[1] != ids[2])
    sample = table.head(_ROWS)
    for position in others[:_MOST_COLUMNS]:
        held = distinct(sample.column(position)[differ])
        if 1 < len(held) <= 20 and (marks := [*filter(_LIKE_A_CHECK.fullmatch, held)]):
            return [
                f'{file.source}: rows whose "{table.header[position]}" is "{marks[0]}" count as '
                "answers. If they are attention checks, mark them with data.checks."
            ]
    return []


def _about_test_files(files: Sequence[AnswerTable], named: Collection[str]) -> list[str]:
    """Say how to use a study's own test file as the test split, if one seems to be pooled."""
    words = [(file.name, re.split(r"[^a-z]+", file.name.casefold())) for file in files]
    tests = [name for name, parts in words if "test" in parts]
    if (
        FILE in named
        or not tests
        or not any({"train", "training"} & {*parts} for _, parts in words)
    ):
        return []
    return [
        f"{listing(tests, 3)} is pooled with the other answers. To keep the study's own test "
        f"split, set split.test to {{column: {FILE}, values: [{listing(tests, 3)}]}}."
    ]


def about_sides(joined: JoinedRows, usable: Mask) -> list[str]:
    """Return a notice if every answer is on the same side."""
    position, file = joined.position[usable], joined.files[0]
    if len(position) < 20 or position.min() != position.max() or not file.layout.has_sides:
        return []
    if file.layout.counts:
        return [
            f'Every count favours the object in "{file.names[position[0]]}". If column 4 holds '
            "workers rather than counts, choose another layout, and add data.columns: {worker: 4}."
        ]
    return [
        f'Every answer is the object in "{file.names[position[0]]}". This is harmless if the file '
        "always puts the chosen object there, because no score depends on the side. But if the "
        "workers always pressed that side, their answers say nothing about the objects."
    ]


def _about_mlds(file: AnswerTable, form: Form) -> list[str]:
    """Spell out what MLDS's terse header is taken to mean, as other studies use such names too."""
    if file.layout.name != MLDS.name or form.question or form.choice:
        return []
    return [
        "These columns are read as in R's MLDS package: S2 is the anchor, and resp names the pair "
        "that differs more, with 1 for S2 and S3. If yours mean something else, name them in "
        "data.columns."
    ]


def against_its_header(file: AnswerTable, form: Form) -> str | None:
    """Return a phrase if the `data` keys reverse the usual meaning of a known layout's columns.

    A user who sets `data.question` to its default explicitly has confirmed the direction.
    """
    if form.question == "more_alike":
        return None
    names = {*map(squashed, file.layout.columns)}
    for known in LAYOUTS:
        if known.asked == "more_alike" or names != {*map(squashed, known.columns)}:
            continue
        if known.query == "anchored" and squashed(known.shown[0]) != squashed(file.names[0]):
            continue
        own, usual = _meaning(file.layout), _meaning(known)
        if any(own.get(code, meant) != meant for code, meant in usual.items()):
            return (
                f'the columns are those of the layout "{known.name}", which is read the other way '
                "round without data.columns, data.choice and data.question"
            )
    return None


def _meaning(layout: Layout) -> dict[str, object]:
    """Map each code to the column that it calls more alike. For odd one out, give the question."""
    if layout.query != "anchored":
        return {"": layout.asked}
    codes = {code: side for code, side in (layout.codes or {}).items() if side > 0}
    opposite = layout.asked == "less_alike"
    return {
        code: squashed(layout.shown[3 - side if opposite else side]) for code, side in codes.items()
    }
