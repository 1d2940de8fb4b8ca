"""Which layout a header has, and where that layout's columns are."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace

from trainables.data.answers import ROLES, Query
from trainables.data.readers.form import (
    LISTS,
    RANKING,
    Columns,
    Form,
    candidates,
    names_of,
    with_meaning,
)
from trainables.data.readers.layouts import FILE, LAYOUTS, NO_WORKER, PAPER, TIMES, Layout, Unit
from trainables.data.readers.tables.header import Field, Header
from trainables.errors import InputError, listing

_NUMBER = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class HeaderMatch:
    """A layout with its fields in one header. A row holds several questions if a name has a `*`."""

    header: Header
    layout: Layout
    #: For each text that `*` stands for, the fields of `layout.columns`. The answer may be absent.
    questions: Mapping[str, Sequence[Field | None]]
    shown: int  # The first `shown` fields hold objects, and the next holds the answer.
    times: Sequence[Field | None]  # One for each question.
    #: One for each question. If it is also the question's answer column, each worker has a column
    #: of their own, and the column's name is the worker's id.
    workers: Sequence[Field | None]
    unit: Unit | None


class LayoutMatcher:
    """Finds a header's layout. With a `query`, as for prediction, the answer column is optional."""

    def __init__(self, columns: Columns, form: Form, query: Query | None = None) -> None:
        self.columns, self.form, self.query = columns, form, query
        self._layouts = self._candidates = candidates(columns, form)
        if query:  # This file may name the worker column differently from the run's file.
            own = (
                replace(layout, workers=(*layout.workers, "worker")) for layout in self._candidates
            )
            self._layouts = [*own, *LAYOUTS]

    def only(self, layout: Layout) -> "LayoutMatcher":
        """Return a matcher that reads answers in just one of the layouts."""
        matcher = LayoutMatcher(self.columns, self.form)
        matcher._layouts = matcher._candidates = [layout]
        return matcher

    def without(self, columns: Collection[tuple[str, ...]]) -> "LayoutMatcher":
        """Return a matcher that ignores the layouts whose `Layout.columns` are among `columns`."""
        matcher = copy(self)
        matcher._layouts = [layout for layout in self._layouts if layout.columns not in columns]
        return matcher

    def is_header(self, names: Sequence[str]) -> bool:
        """Say whether a row is the header, even if it is one with faults."""
        if _is_numbers(names) and self.form.header is None:
            return False
        try:
            return bool(self.matches(Header(names)))
        except InputError:
            return True

    def matches(self, header: Header) -> list[HeaderMatch]:
        """Return every layout whose columns the header has, in the order of precedence."""
        return [match for layout in self._layouts if (match := self._match_with(layout, header))]

    def match(self, header: Header) -> HeaderMatch:
        """Return the first layout that fits, or raise InputError without the file's name."""
        matches = self.matches(header)
        if self.query:
            return self._for_questions(header, matches)
        if faults := self.absent(header):
            raise InputError(*faults)
        if not matches:
            raise InputError(f"the header ({listing(header.names)}) fits no known layout.")
        return replace(matches[0], layout=with_meaning(matches[0].layout, self.form))

    def absent(self, header: Header) -> list[str]:
        """Return a fault for each column that the user has named and the header lacks."""
        layout, *others = self._candidates
        named = {} if others else layout.roles
        named |= {role: names_of(given) for role, given in self.columns.items()}
        single = [names[0] for role, names in named.items() if role not in LISTS]
        faults = []
        for filling in _fillings(header, single):
            for role, patterns in named.items():
                implied = role not in self.columns and self.form.layout
                key = f"data.layout: {self.form.layout}" if implied else f"data.columns.{role}"
                names = [_filled(header, pattern, filling) for pattern in patterns]
                for name in _spread(header, patterns) if role in RANKING else names:
                    if role in RANKING and _is_pattern(header, name):
                        faults.append(
                            f'no column "{name}" for {key}, where * stands for a number. If the '
                            "columns are not numbered, list them, as in [first, second]."
                        )
                    elif name not in (FILE, NO_WORKER):
                        faults += header.lacking(name, key)
        return list(dict.fromkeys(faults))

    def needs(self, names: Sequence[str]) -> str:
        """Say which columns a file of questions needs, and which it has."""
        roles = ROLES[self.query or "anchored"]
        return (
            f"the model was fitted to {self.query} answers and needs the columns "
            f"{listing(roles[:3])} (and optionally {roles[3]}, worker); "
            f"the header is {listing(names)}."
        )

    def _for_questions(self, header: Header, matches: Sequence[HeaderMatch]) -> HeaderMatch:
        # An answer column determines the query type. Without one, a lower-case a,b,c header means
        # odd one out, and not the Crowd-STE paper's anchored A,B,C.
        answered = [
            match
            for match in matches
            if all(fields[match.shown] for fields in match.questions.values())
        ]
        others = [
            match for match in matches if match.layout.name != PAPER.name or "A" in header.names
        ]
        for match in answered or others:
            layout, form = match.layout, self.form
            if not (layout.has_sides or layout.ranking) or layout.votes:
                form = replace(form, choice=None)
            is_own = layout not in LAYOUTS and (answered or form.question != "most_central")
            with suppress(InputError):  # The run's `data` keys may not apply to this layout.
                layout = with_meaning(layout, form) if is_own else layout
                if layout.plain_query == self.query:
                    return replace(match, layout=layout)
        raise InputError(self.needs(header.names))

    def _match_with(self, layout: Layout, header: Header) -> HeaderMatch | None:
        """Match one layout. Return None if the header lacks its objects, or a required answer."""
        if not all(map(header.has, layout.markers)):
            return None
        shown, columns = 3, layout.columns
        if layout.ranking:
            options = _spread(header, layout.ranking.options)
            shown = 1 + len(options)
            columns = (*layout.shown, *options, *_spread(header, layout.ranking.answers))
            if any(_is_pattern(header, name) for name in columns):
                return None
        whole = layout.implies_answers or layout.votes
        questions, times, workers, time = {}, [], [], self.columns.get("time")
        for filling in _fillings(header, columns):
            names = [_filled(header, name, filling) for name in columns]
            needed = names if whole else names[: 3 if self.query else None if layout.pair else 4]
            if not all(header.has(name) or header.find(name) for name in needed):
                return None
            questions[filling] = [header.find(name) for name in names]
            timed = header.find(_filled(header, str(time), filling)) if time else _time(header)
            times.append(timed)
            named = () if FILE in layout.workers else layout.workers
            found = (header.find(_filled(header, name, filling)) for name in named)
            workers.append(next(filter(None, found), None))
        unit = self.form.time_unit or _unit(header, times[0])
        return HeaderMatch(header, layout, questions, shown, times, workers, unit)


def _is_numbers(names: Sequence[str]) -> bool:
    """Say whether a row holds only numbers that do not count up, and so is likely an answer."""
    filled = [name for name in names if name]
    counting = ([str(index + first) for index in range(len(filled))] for first in (0, 1))
    return all(map(str.isdecimal, filled)) and filled not in counting


def _is_pattern(header: Header, name: str) -> bool:
    return "*" in name and name not in header.names


def _fillings(header: Header, names: Sequence[str]) -> list[str]:
    """Return the texts that `*` stands for. A text must fit two patterns, if there are several.

    One pattern alone may match an unrelated column by chance.
    """
    patterns = [name for name in dict.fromkeys(names) if _is_pattern(header, name)]
    uses = Counter(filling for name in patterns for filling in header.fillings(name))
    return [filling for filling, count in uses.items() if count >= min(len(patterns), 2)] or ["*"]


def _filled(header: Header, name: str, filling: str) -> str:
    return name.replace("*", filling) if _is_pattern(header, name) else name


def _spread(header: Header, names: Sequence[str]) -> list[str]:
    """Expand each name with a `*` into the numbered columns that match it, in numeric order.

    Only numbers match, or `stim*` would make `stim_type` an option. They are sorted because a
    header may have 10 before 2.
    """
    spread = []
    for name in names:
        fillings = header.fillings(name) if _is_pattern(header, name) else []
        numbers = sorted(filter(_NUMBER.fullmatch, fillings), key=int)
        spread += [name.replace("*", number) for number in numbers] or [name]
    return spread


def _time(header: Header) -> Field | None:
    for name, _, _ in TIMES:
        with suppress(InputError):  # The user did not name this column, so ignore a duplicate.
            if field := header.find(name):
                return field
    return None


def _unit(header: Header, time: Field | None) -> Unit | None:
    for name, unit, confirming in TIMES:
        if time and Header([time.name]).has(name):
            return unit if not confirming or any(map(header.has, confirming)) else None
    return None
