"""The error message for a file of unknown layout, with a suggested line of YAML if possible."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import accumulate, islice
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.readers import choices
from trainables.data.readers.advice import hints, proposals, shapes
from trainables.data.readers.advice.proposals import Keys, Proposals
from trainables.data.readers.advice.verdicts import CandidateReading, Verdict, verdict
from trainables.data.readers.extraction import extract_answers
from trainables.data.readers.form import MEANINGS, with_meaning
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.header_rows import without_qualtrics_labels
from trainables.data.readers.layouts import FILE, LAYOUTS
from trainables.data.readers.opening import UnrecognisedFile
from trainables.data.readers.study_files import StudyFiles
from trainables.data.readers.tables.formats import read_tables, with_any_header
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import TOP, SourceTable, numbered
from trainables.data.readers.validation.invalid_rows import InvalidRows
from trainables.data.readers.validation.joined_rows import JoinedRows, Where
from trainables.data.signal import Predict
from trainables.data.text_columns import distinct
from trainables.errors import (
    MOST_SHOWN,
    InputError,
    collecting,
    counted,
    listing,
    quoted,
    without_repeats,
)

_ON_THE_COMMAND_LINE = "On the command line, give each key of data as --set 'data.KEY=VALUE'."
#: An answer column with no more values than this may hold codes.
_MOST_CODES = 8
#: Readings are proposed from the first rows. The other limits keep their scoring to a few seconds.
_ROWS_FOR_PROPOSALS, _MOST_ROWS, _MOST_ROWS_IN_ALL, _MOST_READINGS = 2000, 150_000, 2_000_000, 1000
#: With fewer rows, a failure to find a reading says little about the file.
_FEWEST_ROWS = 500


@dataclass(frozen=True)
class Adviser:
    """Explanations of files that cannot be read. Without `predict`, no reading is suggested."""

    matcher: LayoutMatcher
    where: Where
    predict: Predict | None = None

    def for_files(self, study: StudyFiles) -> list[str]:
        """Explain the files that fit no layout. All files with one header get one explanation."""
        said = []
        for table in study.without_lists[:1]:
            said += shapes.rows_per_question(table.source, shapes.cells_of(table.head()))
        by_header: dict[object, list[UnrecognisedFile]] = defaultdict(list)
        for other in study.unrecognised:
            header = other.error.header
            by_header[len(header) if other.error.is_data else tuple(header)].append(other)
        kinds = list(by_header.values())
        for alike in kinds[:MOST_SHOWN]:
            said += self._for_one_header(alike)
        if rest := [alike[0].error.source for alike in kinds[MOST_SHOWN:]]:
            said.append(
                f"... and {counted(len(rest), 'more file')} like these: {listing(rest, 5)}."
            )
        return said

    def _for_one_header(self, alike: Sequence[UnrecognisedFile]) -> list[str]:
        """Say why some files with the same unknown header cannot be read, and how they could be."""
        error, sheets = alike[0].error, self.matcher.form.sheet or ()
        source, names = error.source, error.header
        if not names:
            return error.faults
        if self.matcher.query:
            return [f"{source}: {self.matcher.needs(names)}"]
        absent: list[str] = []
        with collecting(absent):
            absent = [] if error.is_data else self.matcher.absent(Header(names))
        if absent:
            return without_repeats(f"{source}: {fault}" for fault in absent)
        tables = []
        for file, _ in alike:
            with suppress(InputError):
                table = read_tables(file, None, sheets)[0] if error.is_data else None
                tables.append(table or with_any_header(file, sheets, names))
        header = numbered(len(names)) if error.is_data else names
        tables = tables or [SourceTable(source, pd.DataFrame(columns=list(header)))]
        tables = [table for table in tables if table.header == tables[0].header]
        if error.is_data:
            return self._for_no_header(source, tables)
        return self._for_unknown_header(source, names, tables)

    def _for_no_header(self, source: str, tables: Sequence[SourceTable]) -> list[str]:
        """Say what a file without a header needs, and how its columns could be read."""
        if (width := len(tables[0].header)) < 3:
            return [f"{source}: fewer than three columns were found. A triplet needs three."]
        table = _joined(tables)
        found = self._verdict(table, shapes.cells_of(table.head(_ROWS_FOR_PROPOSALS)), False)
        worker = ["If another column holds the workers, add it, as in worker: 4."]
        return [
            f"{source}: has no header, so data.layout or data.columns must say what its {width} "
            "columns are.",
            *self._describe(found, table.rows),
            f"To read it{' differently' if found.best else ''}, set data.layout to cblearn "
            "(anchor, chosen, other) or things (the odd one last), or number the columns, as in",
            "    data: {header: false, columns: {anchor: N, left: N, right: N, choice: N}}",
            *(worker if width > 3 else []),
            _ON_THE_COMMAND_LINE,
        ]

    def _for_unknown_header(
        self, source: str, names: Sequence[str], tables: Sequence[SourceTable]
    ) -> list[str]:
        """Say what an unknown header resembles, and how its columns could be read."""
        said, own, more = _resemblance(names)
        table = _joined([without_qualtrics_labels(table, None) for table in tables])
        cells = shapes.cells_of(table.head(_ROWS_FOR_PROPOSALS))
        found = self._verdict(table, {name: cells[name] for name in own if name in cells}, True)
        worker = hints.worker_column(cells, found.best.shown if found.best else ())
        worker = worker or (FILE if Header(names).has("trial_type") else None)
        if best := found.best:
            found = Verdict(self._reading(table, _completed(best, cells, worker)) or best)
        top, unread = {name: cells[name][:TOP] for name in own if name in cells}, []
        if best and best.is_unanimous and (others := _other_answers(best, cells, worker)):
            found = Verdict()
            unread = [
                f"No layout is suggested. With {_in_words(best.keys)}, a quick fit predicts "
                f"{best.signal}. But repeats of a question always have the same answer there, "
                "whereas people disagree. That column may hold the correct answers, and the "
                f"workers' answers may be in {listing(others, 5)}."
            ]
        if not (found.best or found.rivals or unread):
            unread = shapes.packed_cells(source, top) or shapes.rows_per_question(source, top)
        if not (found.best or found.rivals or unread) and (pair := Proposals(cells).only_pair()):
            unread = [
                f"{source}: only {' and '.join(map(quoted, pair))} hold objects from the same set, "
                "as in ratings of pairs, so no triplets were found."
            ]
        who = f", worker: {_as_yaml(worker)}" if worker else ""
        return [
            f"{source}: {said}.",
            *(unread or self._describe(found, table.rows)),
            f"To read it{' differently' if found.best or unread else ''}, name the columns in "
            "data.columns (for odd one out: a, b, c and odd), as in",
            f"    data: {{columns: {{anchor: NAME, left: NAME, right: NAME, choice: NAME{who}}}}}",
            *more,
            _ON_THE_COMMAND_LINE,
        ]

    def for_invalid_rows(self, joined: JoinedRows, invalid: InvalidRows) -> list[str]:
        """Explain answers that name no option, if they are packed cells or codes."""
        usable, file = joined.reason == choices.USABLE, joined.files[0]
        alike = all(part.layout.columns == file.layout.columns for part in joined.files)
        is_derived = file.first is not None or file.layout.pair
        if not alike or is_derived or 3 * len(invalid.rows) <= int(usable.sum()):
            return []
        rows, held = invalid.rows[:TOP], choices.distinct_answers(distinct(joined.answer[usable]))
        named = zip(file.names, [*joined.shown, joined.answer], strict=False)
        cells = {name: [column[row] for row in rows] for name, column in named}
        if packed := shapes.packed_cells(file.source, cells):
            return packed
        are_codes = len(invalid.rows) > len(held) or set(held) <= set("0123")
        if joined.codes[file] or not (0 < len(held) <= _MOST_CODES and are_codes):
            return []
        starts = zip(joined.files, accumulate(map(len, joined.files), initial=0), strict=False)
        files = [
            replace(
                part.take(np.arange(min(len(part), _MOST_ROWS - start))),
                table=replace(part.table, malformed=()),
            )
            for part, start in starts
            if start < _MOST_ROWS
        ]
        readings = []
        for keys in self._allowed(proposals.for_codes(file.layout.query, held)):
            layout = with_meaning(file.layout, replace(self.matcher.form, **keys))
            coded = [replace(part, layout=layout) for part in files]
            readings.append(CandidateReading.of(keys, coded, self.where, self.predict))
        found = verdict([*filter(None, readings)]) or Verdict()
        mapped = "{" + listing(f"{_as_yaml(cell)}: MEANING" for cell in held) + "}"
        return [
            *invalid.faults(most=1),
            f'{file.source}: the column "{file.names[3]}" holds {listing(map(quoted, held))}, '
            "which are not the ids of the options.",
            *self._describe(found, len(usable)),
            f"To read it{' differently' if found.best else ''}, say in data.choice which of "
            f"{listing(MEANINGS[file.layout.query])} each value means, as in",
            f"    data: {{choice: {mapped}}}",
            _ON_THE_COMMAND_LINE,
        ]

    def _verdict(self, table: SourceTable, cells: shapes.Cells, has_header: bool) -> Verdict:
        if not (self.predict and cells and table.rows):
            return Verdict()
        proposed = Proposals(cells)
        for kind in (proposed.with_answers, proposed.with_other_anchors, proposed.by_order):
            every = list(islice(self._allowed(kind()), _MOST_READINGS + 1))
            # The best of a partial list might not be the right reading.
            if len(every) > _MOST_READINGS:
                break
            if not has_header:
                is_last = kind == proposed.by_order
                named = proposals.named_layouts(len(table.header)) if every else ()
                named = [keys for keys in named if is_last == (len(table.header) == 3)]
                every = [*self._allowed(named), *({"header": False} | keys for keys in every)]
            some = table.head(min(_MOST_ROWS, _MOST_ROWS_IN_ALL // max(len(every), 1)))
            readings = (self._reading(some, keys) for keys in every)
            if found := verdict([*filter(None, readings)]):
                return found
        return Verdict()

    def _allowed(self, proposed: Iterable[Keys]) -> Iterable[Keys]:
        """Drop the proposals that set `question`, if the user has already set it."""
        is_given = self.matcher.form.question
        return (keys for keys in proposed if not (is_given and "question" in keys))

    def _reading(self, table: SourceTable, keys: Keys) -> CandidateReading | None:
        own = {key: value for key, value in keys.items() if key not in ("columns", "where")}
        form = replace(self.matcher.form, checks=None, **own)
        matcher = LayoutMatcher(keys.get("columns", {}), form)
        where = {name: values for name, values in self.where.items() if name != FILE}
        where |= {name: [value] for name, value in keys.get("where", {}).items()}
        with suppress(InputError):
            file = extract_answers(table, matcher, dict.fromkeys(where, "data.where"))
            return CandidateReading.of(keys, [file], where, self.predict)
        return None

    def _describe(self, found: Verdict, rows: int) -> list[str]:
        """Describe a verdict. YAML to paste is offered only if one reading is clearly the best."""
        if best := found.best:
            return [
                "Of the possible ways to read this file, the one below clearly predicts the "
                "answers best. Add it to the search space if its example matches what the worker "
                "meant:",
                f"  data: {_as_yaml(best.keys)}",
                f"      # {best.example}",
                f"      # A quick fit predicts {best.signal}.",
                *hints.about_anchors(best.joined),
            ]
        if found.rivals:
            return [
                "No layout is suggested, because several give predictable answers. Only you know "
                "which holds the workers' answers:",
                *(
                    f"  {_in_words(rival.keys)}: {rival.signal.accuracy:.0%} of held-out answers"
                    for rival in found.rivals[:5]
                ),
            ]
        if not self.predict:
            return []
        if rows < _FEWEST_ROWS or found.is_sparse:
            return [
                f"No layout is suggested: the file is too small to tell ({counted(rows, 'row')})."
            ]
        return [
            "No layout is suggested, because none that was tried predicts the answers clearly "
            "better than chance."
        ]


def _completed(reading: CandidateReading, cells: shapes.Cells, worker: str | None) -> Keys:
    """Return a reading's keys, adding the worker column and a filter for jsPsych's screens."""
    keys, screens = dict(reading.keys), cells.get("trial_type", ())
    if worker and "worker" not in keys["columns"]:
        keys["columns"] = keys["columns"] | {"worker": worker}
    if len(kinds := Counter(screens[row] for row in reading.origin if row < len(screens))) > 1:
        keys["where"] = {"trial_type": kinds.most_common(1)[0][0]}
    return keys


def _other_answers(reading: CandidateReading, cells: shapes.Cells, worker: str | None) -> list[str]:
    """Name the columns of few values that a reading does not use, such as keys or ratings."""
    used = {*reading.joined.layout.columns, worker, "trial_type"}
    unused = (
        name for name in cells if not any(fnmatchcase(name, pattern or "") for pattern in used)
    )
    return [name for name in unused if name not in used and 1 < len({*cells[name]}) <= _MOST_CODES]


def _resemblance(names: Sequence[str]) -> tuple[str, list[str], list[str]]:
    """Describe a header, and return the columns that may hold the questions, and further advice."""
    header, telling = Header(names), [name for name in names if name]
    if inputs := [name for name in names if re.match(r"(Input|Answer)\.", name)]:
        return f"a Mechanical Turk batch, whose own columns are {listing(inputs, 40)}", inputs, []
    if header.has("trial_type"):
        more = "Leave out other screens with data.where: {trial_type: <the triplet screens>}."
        return f"a jsPsych file, whose columns are {listing(telling, 40)}", telling, [more]
    if header.has("ResponseId"):
        more = "With several questions in a row, put * for what varies, as in choice: Q*."
        said = f"a Qualtrics export, whose last columns are {listing(telling[-12:])}"
        return said, telling, [more]
    said = f"the header ({listing(telling, 40)}) fits no known layout"
    for layout in LAYOUTS:
        if len(absent := {name for name in layout.columns[:4] if not header.has(name)}) == 1:
            needed = listing(dict.fromkeys(layout.columns[:4]))
            return f'{said}: of the columns {needed}, it lacks "{absent.pop()}"', telling, []
    return said, telling, []


def _joined(tables: Sequence[SourceTable]) -> SourceTable:
    """Concatenate the first rows of tables that share a header, such as one file per worker."""
    starts = accumulate((table.rows for table in tables), initial=0)
    parts = [
        table.head(_MOST_ROWS - start)
        for table, start in zip(tables, starts, strict=False)
        if start < _MOST_ROWS
    ]
    if len(parts) == 1:
        return parts[0]
    frame = pd.concat([part.frame for part in parts])
    places = [f"{part.source}, {part.unit} {label}" for part in parts for label in part.frame.index]
    return SourceTable(parts[0].source, frame.set_axis(places), unit="")


def _in_words(keys: Keys) -> str:
    others = [(key, value) for key, value in keys.items() if key != "columns"]
    pairs = [*keys.get("columns", {}).items(), *others]
    return listing(f"{key} = {_as_yaml(value)}" for key, value in pairs)


def _as_yaml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_as_yaml(key)}: {_as_yaml(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[\w$][\w.*-]*", value) and value.lower() != "null":
        return value
    return json.dumps(value, ensure_ascii=False)
