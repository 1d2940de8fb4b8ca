"""The lines that a user can add to a space, where a file does not say what it means."""

import json
import re
from collections.abc import Sequence

from trainables.data.readers.form import MEANINGS
from trainables.data.readers.layouts import FILE, LAYOUTS, WORKERS, Layout
from trainables.data.readers.tables.header import Header
from trainables.errors import listing

_ON_THE_COMMAND_LINE = "Or on the command line, as in: --set "
_WITHOUT_HEADER = {
    3: {
        "layout: cblearn": "the anchor, the chosen object, the other",
        "layout: things": "the two most alike, then the odd one (also: spose)",
    },
    4: {
        "layout: cblearn_boolean": "the anchor, two options, 1 for the first or 0 for the second",
        "layout: cblearn_count": "the same, with -1 for the second and 0 for a tie",
    },
}


def for_no_header(source: str, width: int) -> list[str]:
    """Offer the layouts that a file without a header and of this width may have."""
    named = ["  header: false", "  columns: {anchor: 1, left: 2, right: 3, choice: 4}"]
    if width < 3:
        return [f"{source}: fewer than three columns were found. A triplet needs three."]
    if width not in _WITHOUT_HEADER:
        return [
            f"{source}: has no header, so its {width} columns could mean anything. Add these lines "
            "to the space, with the right numbers (for odd one out: a, b, c and odd):",
            "data:",
            *named,
            f"{_ON_THE_COMMAND_LINE}data.header=false --set 'data.columns={{anchor: 1, ...}}'",
        ]
    return [
        f"{source}: has no header, and its {width} columns can be read in several ways. Add one "
        "of these to the space:",
        "data:",
        *(f"  {line:<25}# {meaning}" for line, meaning in _WITHOUT_HEADER[width].items()),
        f"{_ON_THE_COMMAND_LINE}data.{next(iter(_WITHOUT_HEADER[width])).replace(': ', '=')}",
        "For another order, or a worker, number the columns: "
        f"{', '.join(line.strip() for line in named)}",
    ]


def for_header(source: str, names: Sequence[str]) -> list[str]:
    """Say what an unknown header resembles, and how to name its columns."""
    header, worker, more = Header(names), likely_worker(names), []
    telling = [name for name in names if name]
    said = f"the header ({listing(telling, 40)}) fits no known layout"
    for layout in LAYOUTS[::-1]:
        if len(absent := {name for name in layout.columns[:4] if not header.has(name)}) == 1:
            near = f'it lacks "{absent.pop()}" of {listing(dict.fromkeys(layout.columns[:4]))}'
            said = f"the header ({listing(telling, 40)}) fits no known layout: {near}"
    if inputs := [name for name in names if re.match(r"(Input|Answer)\.", name)]:
        said = f"a Mechanical Turk batch, whose own columns are {listing(inputs, 40)}"
    elif header.has("trial_type"):
        said = f"a jsPsych file, whose columns are {listing(telling, 40)}"
        worker, more = worker or FILE, ["  where: {trial_type: <the triplet screens>}"]
    elif header.has("ResponseId"):
        said = f"a Qualtrics export, whose last columns are {listing(telling[-12:])}"
        more = ["  # With several questions in a row, put * for what varies: choice: Q*"]
    who = f", worker: {_scalar(worker)}" if worker else ""
    return [
        f"{source}: {said}. Name its columns in data.columns, by adding these lines to the space:",
        "data:",
        f"  columns: {{anchor: <column>, left: <column>, right: <column>, choice: <column>{who}}}",
        *more,
        "For odd one out the roles are a, b, c and odd. If a column always holds the chosen "
        "object, name it as that option and as the answer.",
        f"{_ON_THE_COMMAND_LINE}'data.columns={{anchor: Center, ...}}'",
    ]


def for_choice(source: str, layout: Layout, column: str, held: Sequence[str]) -> list[str]:
    """Offer the values of `data.choice` for an answer column whose few values are not ids."""
    options = list(MEANINGS[layout.query])[: len(layout.options)]
    lines: dict[str, str] = {}
    for first in (0, 1):
        counted = [str(first + at) for at in range(len(options))]
        if set(held) <= set(counted):
            lines[f"from_{first}"] = listing(map(" is ".join, zip(counted, options, strict=True)))
    mapped = "{" + listing(f"{_scalar(cell)}: <meaning>" for cell in held) + "}"
    lines[mapped] = f"each of {listing(MEANINGS[layout.query])}"
    return [
        f'{source}: the column "{column}" holds {listing(held)}, which are not the ids of the '
        f"options. Say what they mean, by adding {'one of these' if len(lines) > 1 else 'this'} "
        "to the space:",
        "data:",
        *(f"  choice: {value}    # {meaning}" for value, meaning in lines.items()),
        f"{_ON_THE_COMMAND_LINE}'data.choice={next(iter(lines))}'",
    ]


def likely_worker(names: Sequence[str]) -> str | None:
    """Return the column whose name most suggests that it holds the workers, if any does."""
    return next((each for name in WORKERS for each in names if Header([each]).has(name)), None)


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"[\w$][\w.-]*", text) else json.dumps(text, ensure_ascii=False)
