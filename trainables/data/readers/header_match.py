"""Which layout a header has, and where that layout's columns are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from trainables.data.answers import ROLES, Query
from trainables.data.readers.form import Form, candidates, with_choice
from trainables.data.readers.layouts import FILE, LAYOUTS, PAPER, PLAIN, TIMES, Layout, Unit
from trainables.data.readers.tables.header import Field, Header
from trainables.errors import InputError, listing


@dataclass(frozen=True)
class Match:
    """A layout with its fields in one header. A row holds several questions if a name has a `*`."""

    layout: Layout
    #: For each text that `*` stands for, the fields of `layout.columns`. The answer may be absent.
    questions: Mapping[str, Sequence[Field | None]]
    times: Sequence[Field | None]  # One for each question.
    worker: Field | None
    unit: Unit | None


class Matcher:
    """The search for a header's layout. With a `query`, as in predicting, answers are optional."""

    def __init__(self, columns: Mapping[str, str], form: Form, query: Query | None = None) -> None:
        self.columns, self.form, self.query = columns, form, query
        self._candidates = candidates(columns, form)

    def is_header(self, names: Sequence[str]) -> bool:
        """Say whether a row is the header, even if it is one with faults."""
        if _is_numbers(names) and self.form.header is None:
            return False
        try:
            return bool(self._matches(Header(names)))
        except InputError:
            return True

    def match(self, header: Header) -> Match:
        """Return the first layout that fits, or raise InputError without the file's name."""
        matches = self._matches(header)
        if self.query:
            return self._for_questions(header, matches)
        layouts = [each.layout for each in matches]
        rivals = [each for each in layouts if each.name in {p.name for p in PLAIN}] or layouts
        if len({each.query for each in rivals}) > 1 or PAPER.name in [r.name for r in rivals[1:]]:
            answers = listing(dict.fromkeys(each.answer for each in rivals))
            raise InputError(
                f"the header fits several layouts ({answers} could each be the answer). "
                "Name the columns in data.columns."
            )
        if faults := self.absent(header):
            raise InputError(*faults)
        if not matches:
            raise InputError(f"the header ({listing(header.names)}) fits no known layout.")
        return replace(matches[0], layout=with_choice(layouts[0], self.form.choice))

    def absent(self, header: Header) -> list[str]:
        """Return a fault for each column that the user has named and the header lacks."""
        named, (layout, *others) = dict(self.columns), self._candidates
        if not others:
            named = dict(zip(ROLES[layout.query], layout.columns, strict=True)) | named
        faults = []
        for filling in _fillings(header, list(named.values())):
            for role, pattern in named.items():
                implied = role not in self.columns and self.form.layout
                key = f"data.layout: {self.form.layout}" if implied else f"data.columns.{role}"
                if pattern != FILE:
                    faults += header.lacking(_filled(header, pattern, filling), key)
        return list(dict.fromkeys(faults))

    def needs(self, names: Sequence[str]) -> str:
        """Say which columns a file of questions needs, and which it has."""
        roles = ROLES[self.query or "anchored"]
        return (
            f"the model was fitted to {self.query} answers and needs the columns "
            f"{listing(roles[:3])} (and optionally {roles[3]}, worker); "
            f"the header is {listing(names)}."
        )

    def _matches(self, header: Header) -> list[Match]:
        layouts = self._candidates
        if self.query:  # The run's own name for the worker need not be this file's.
            layouts = [replace(each, workers=(*each.workers, "worker")) for each in layouts]
            layouts += LAYOUTS
        return [match for layout in layouts if (match := self._match_with(layout, header))]

    def _for_questions(self, header: Header, matches: Sequence[Match]) -> Match:
        # An answer column settles the kind of query. Without one, a,b,c is not the paper's A,B,C.
        answered = [each for each in matches if all(q[3] for q in each.questions.values())]
        others = [each for each in matches if each.layout.name != PAPER.name or "A" in header.names]
        for each in answered or others:
            if each.layout.query == self.query:
                if each.layout in LAYOUTS or not each.layout.has_sides:
                    return each
                return replace(each, layout=with_choice(each.layout, self.form.choice))
        raise InputError(self.needs(header.names))

    def _match_with(self, layout: Layout, header: Header) -> Match | None:
        """Return None unless the three objects are there, and the answer if it is needed."""
        if not all(map(header.has, layout.markers)):
            return None
        questions, times, time = {}, [], self.columns.get("time")
        for filling in _fillings(header, layout.columns):
            names = [_filled(header, name, filling) for name in layout.columns]
            needed = names[: 3 if self.query else 4]
            if not all(header.has(name) or header.find(name) for name in needed):
                return None
            questions[filling] = [header.find(name) for name in names]
            times.append(header.find(_filled(header, time, filling)) if time else _time(header))
        workers = () if FILE in layout.workers else layout.workers
        worker = next(filter(None, map(header.find, workers)), None)
        unit = self.form.time_unit or _unit(header, times[0])
        return Match(layout, questions, times, worker, unit)


def _is_numbers(names: Sequence[str]) -> bool:
    """Say whether a row holds only numbers that do not count up, and so is likely an answer."""
    filled = [name for name in names if name]
    counting = ([str(at + first) for at in range(len(filled))] for first in (0, 1))
    return all(map(str.isdecimal, filled)) and filled not in counting


def _is_pattern(header: Header, name: str) -> bool:
    return "*" in name and name not in header.names


def _fillings(header: Header, names: Sequence[str]) -> list[str]:
    """Return the texts that `*` stands for in two of the names, as one may fit by chance."""
    patterns = [name for name in dict.fromkeys(names) if _is_pattern(header, name)]
    uses = Counter(each for name in patterns for each in header.fillings(name))
    return [each for each, count in uses.items() if count >= min(len(patterns), 2)] or ["*"]


def _filled(header: Header, name: str, filling: str) -> str:
    return name.replace("*", filling) if _is_pattern(header, name) else name


def _time(header: Header) -> Field | None:
    for name, _, _ in TIMES:
        with suppress(InputError):  # Nobody asked for it, so two of its name are no fault.
            if field := header.find(name):
                return field
    return None


def _unit(header: Header, time: Field | None) -> Unit | None:
    for name, unit, vouching in TIMES:
        if time and Header([time.name]).has(name):
            return unit if not vouching or any(map(header.has, vouching)) else None
    return None
