"""The lines that a user can add to a space, each with a row as it would then be read."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from trainables.data.readers import choices
from trainables.data.readers.advice import proposals, shapes
from trainables.data.readers.advice.hints import likely_workers
from trainables.data.readers.advice.proposals import Keys
from trainables.data.readers.form import MEANINGS, Form, with_meaning
from trainables.data.readers.header_match import Matcher
from trainables.data.readers.header_rows import without_qualtrics_labels
from trainables.data.readers.joined_rows import JoinedRows
from trainables.data.readers.layouts import FILE, LAYOUTS
from trainables.data.readers.rehearsal import example_of, rehearse
from trainables.data.readers.strays import Strays
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import TOP, Table
from trainables.errors import listing, quoted

_CHOOSE = (
    "Its rows allow the readings below, in no order of preference. Add to the space the one whose "
    "sentence tells what the workers meant:"
)
_ON_THE_COMMAND_LINE = "On the command line, give each key of data as --set 'data.KEY=VALUE'."
#: An answer column with no more values than this may hold codes.
_MOST_CODES = 8
_MOST_TRIED = 40


def for_no_header(source: str, width: int, sample: Table | None) -> list[str]:
    """Offer the layouts that a file without a header may have."""
    if width < 3:
        return [f"{source}: fewer than three columns were found. A triplet needs three."]
    offered = _tried(sample, proposals.without_header(shapes.cells_of(sample))) if sample else []
    return [
        f"{source}: has no header, so data.layout or data.columns must say what its {width} "
        "columns are.",
        *offered,
        f"{'For any other order' if offered else 'To read it'}, number the columns "
        "(for odd one out: a, b, c and odd), as in",
        "    data: {header: false, columns: {anchor: 1, left: 2, right: 3, choice: 4}}",
        _ON_THE_COMMAND_LINE,
    ]


def for_header(source: str, names: Sequence[str], sample: Table | None) -> list[str]:
    """Say what an unknown header resembles, and how its columns could be read."""
    header, worker, more = Header(names), next(iter(likely_workers(names)), None), []
    telling = [name for name in names if name]
    said = f"the header ({listing(telling, 40)}) fits no known layout"
    for layout in LAYOUTS[::-1]:
        if len(absent := {name for name in layout.columns[:4] if not header.has(name)}) == 1:
            near = f'it lacks "{absent.pop()}" of {listing(dict.fromkeys(layout.columns[:4]))}'
            said = f"the header ({listing(telling, 40)}) fits no known layout: {near}"
    if inputs := [name for name in names if re.match(r"(Input|Answer)\.", name)]:
        said = f"a Mechanical Turk batch, whose own columns are {listing(inputs, 40)}"
    elif header.has("trial_type"):
        said, worker = f"a jsPsych file, whose columns are {listing(telling, 40)}", worker or FILE
        more = ["Leave out other screens with data.where: {trial_type: <the triplet screens>}."]
    elif header.has("ResponseId"):
        said = f"a Qualtrics export, whose last columns are {listing(telling[-12:])}"
        more = ["With several questions in a row, put * for what varies, as in choice: Q*."]
    cells = shapes.cells_of(without_qualtrics_labels(sample, None)) if sample else {}
    cells = {name: cells[name] for name in inputs if name in cells} or cells
    offered = _tried(sample, proposals.with_header(cells, worker)) if sample else []
    unread = []
    if not offered:
        unread = shapes.packed_cells(source, cells) or shapes.rows_per_question(source, cells)
    who = f", worker: {_as_yaml(worker)}" if worker else ""
    return [
        f"{source}: {said}." + " Say in data.columns what is where." * (not unread),
        *(offered or unread),
        f"{'For another reading' if offered or unread else 'To read it'}, name the columns "
        "(for odd one out: a, b, c and odd), as in",
        f"    data: {{columns: {{anchor: NAME, left: NAME, right: NAME, choice: NAME{who}}}}}",
        *more,
        _ON_THE_COMMAND_LINE,
    ]


def for_strays(joined: JoinedRows, strays: Strays, form: Form) -> list[str]:
    """Explain answers that name no option, if they are packed cells or codes and no accidents."""
    usable, file = joined.reason == choices.USABLE, joined.files[0]
    alike = all(each.layout.columns == file.layout.columns for each in joined.files)
    if not alike or file.first is not None or 3 * len(strays.rows) <= int(usable.sum()):
        return []
    rows, held = strays.rows[:TOP], choices.distinct_answers(joined.answer.take(usable))
    named = zip(file.names, [*joined.shown, joined.answer], strict=False)
    cells = {name: [column[row] for row in rows] for name, column in named}
    if packed := shapes.packed_cells(file.source, cells):
        return packed
    are_codes = len(strays.rows) > len(held) or set(held) <= set("0123")
    if joined.codes[file] or not (0 < len(held) <= _MOST_CODES and are_codes):
        return []
    # The codes themselves say the direction, so the question is left as the user has it.
    meanings = [*proposals.for_codes(file.layout.query, held)]
    meanings = [each for each in meanings if not (form.question and "question" in each)]
    own = file.take(np.flatnonzero(joined.kept[: len(file)])[:TOP])
    layouts = (with_meaning(file.layout, replace(form, **each)) for each in meanings)
    examples = (example_of(replace(own, layout=each, misfits=())) for each in layouts)
    offered = _offers(zip(meanings, examples, strict=True))
    mapped = "{" + listing(f"{_as_yaml(cell)}: MEANING" for cell in held) + "}"
    return [
        *strays.faults(most=1),
        f'{file.source}: the column "{file.names[3]}" holds {listing(map(quoted, held))}, which '
        "are not the ids of the options.",
        *offered,
        f"{'For another reading' if offered else 'To read it'}, say in data.choice which of "
        f"{listing(MEANINGS[file.layout.query])} each value means, as in",
        f"    data: {{choice: {mapped}}}",
        _ON_THE_COMMAND_LINE,
    ]


def _tried(sample: Table, proposed: Iterable[Keys]) -> list[str]:
    def example(keys: Keys) -> str | None:
        form = Form(**{key: value for key, value in keys.items() if key != "columns"})
        return rehearse(sample, Matcher(keys.get("columns", {}), form)).example

    return _offers((keys, example(keys)) for keys in islice(proposed, _MOST_TRIED))


def _offers(readings: Iterable[tuple[Keys, str | None]]) -> list[str]:
    """List the readings that have an example, below a sentence that asks the user to choose."""
    lines = [
        line
        for keys, example in readings
        if example
        for line in (f"  data: {_as_yaml(keys)}", f"      # {example}")
    ]
    return [_CHOOSE, *lines] if lines else []


def _as_yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_yaml(k)}: {_as_yaml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w$][\w.*-]*", value)
    return (
        value if is_plain and value.casefold() != "null" else json.dumps(value, ensure_ascii=False)
    )
