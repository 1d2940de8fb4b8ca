"""Which layout a header has, and where that layout's columns are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from trainables.data.answers import ROLES, Query
from trainables.data.readers.form import Form, candidates, with_choice
from trainables.data.readers.layouts import FILE, LAYOUTS, PAPER, PLAIN, TIMES, Layout, Unit
from trainables.data.readers.tables.names import Found, Header
from trainables.errors import InputError, listing, suggest


@dataclass(frozen=True)
class Question:
    """The columns of one question. `objects` follow `Layout.named`, and may lack the answer."""

    objects: Sequence[Found | None]
    time: Found | None
    filling: str = ""


@dataclass(frozen=True)
class Located:
    """A row holds several questions where the names of the columns have a `*`."""

    layout: Layout
    questions: Sequence[Question]
    worker: Found | None
    per_file: bool
    unit: Unit | None

    @property
    def answered(self) -> bool:
        return all(question.objects[3] for question in self.questions)


class Locator:
    """For answers to fit. With a `query`, for questions to predict: their answers are optional."""

    def __init__(self, columns: Mapping[str, str], form: Form, query: Query | None = None) -> None:
        self.columns, self.form, self.query = columns, form, query
        self._own = candidates(columns, form)

    def wanted(self, names: Sequence[str]) -> bool:
        """Whether a row is the header, be it one with faults."""
        if _is_numbers(names) and self.form.header is None:
            return False
        try:
            return bool(self._fitting(Header(names)))
        except InputError:
            return True

    def locate(self, header: Header) -> Located:
        """Raises InputError, whose faults lack the file's name."""
        fitting = self._fitting(header)
        if self.query:
            return self._for_questions(header, fitting)
        rivals = [
            each for each in fitting if each.layout.name in {p.name for p in PLAIN}
        ] or fitting
        if len({each.layout.query for each in rivals}) > 1 or (
            len(rivals) > 1 and rivals[-1].layout.name == PAPER.name
        ):
            answers = listing(dict.fromkeys(each.layout.answer for each in rivals))
            raise InputError(
                f"the header fits several layouts ({answers} could each be the answer). "
                "Name the columns in data.columns."
            )
        if faults := self.absent(header):
            raise InputError(*faults)
        if not fitting:
            raise InputError(f"the header ({listing(header.names)}) fits no known layout.")
        return replace(fitting[0], layout=with_choice(fitting[0].layout, self.form.choice))

    def absent(self, header: Header) -> list[str]:
        """A fault for each column that the user has named and the header lacks."""
        named = dict(self.columns)
        if len(self._own) == 1:
            named = dict(zip(ROLES[self._own[0].query], self._own[0].named, strict=True)) | named
        faults = []
        for filling in _fillings(header, list(named.values())):
            for role, pattern in named.items():
                name = _filled(header, pattern, filling)
                if name != FILE and not header.find(name):
                    key = f"data.columns.{role}"
                    if role not in self.columns and self.form.layout:
                        key = f"data.layout: {self.form.layout}"
                    faults.append(f'no column "{name}" for {key}. {suggest(name, header.names)}')
        return list(dict.fromkeys(faults))

    def _fitting(self, header: Header) -> list[Located]:
        layouts = self._own
        if self.query:  # The run's own name for the worker need not be this file's.
            layouts = [replace(each, workers=(*each.workers, "worker")) for each in layouts]
            layouts += LAYOUTS
        return [found for layout in layouts if (found := self._located(header, layout))]

    def _for_questions(self, header: Header, fitting: Sequence[Located]) -> Located:
        # An answer column settles the kind of query. Without one, a,b,c is not the paper's A,B,C.
        fitting = [each for each in fitting if each.answered] or [
            each for each in fitting if each.layout.name != PAPER.name or "A" in header.names
        ]
        for each in fitting:
            if each.layout.query == self.query:
                if each.layout in LAYOUTS or not each.layout.has_sides:
                    return each
                return replace(each, layout=with_choice(each.layout, self.form.choice))
        raise InputError(self.needs(header.names))

    def needs(self, names: Sequence[str]) -> str:
        """What a file of questions lacks."""
        roles = ROLES[self.query or "anchored"]
        return (
            f"the model was fitted to {self.query} answers and needs the columns "
            f"{listing(roles[:3])} (and optionally {roles[3]}, worker); "
            f"the header is {listing(names)}."
        )

    def _located(self, header: Header, layout: Layout) -> Located | None:
        """None unless the three objects are there, and the answer if it is needed."""
        if not all(map(header.has, layout.marks)):
            return None
        questions = []
        for filling in _fillings(header, layout.named):
            names = [_filled(header, name, filling) for name in layout.named]
            needed = names[: 3 if self.query else 4]
            if not all(header.has(name) or header.find(name) for name in needed):
                return None
            time = self.columns.get("time")
            questions.append(
                Question(
                    [header.find(name) for name in names],
                    header.find(_filled(header, time, filling)) if time else _usual_time(header),
                    filling,
                )
            )
        per_file = FILE in layout.workers
        worker = None if per_file else next(filter(None, map(header.find, layout.workers)), None)
        unit = self.form.time_unit or _unit(header, questions[0].time)
        return Located(layout, questions, worker, per_file, unit)


def _is_numbers(names: Sequence[str]) -> bool:
    """A row of ids may well hold the numbers that `data.columns` names, unless it counts up."""
    filled = [name for name in names if name]
    counting = ([str(at + first) for at in range(len(filled))] for first in (0, 1))
    return all(map(str.isdecimal, filled)) and filled not in counting


def _is_pattern(header: Header, name: str) -> bool:
    return "*" in name and name not in header.names


def _fillings(header: Header, names: Sequence[str]) -> list[str]:
    """What `*` stands for. One name alone, such as `Q*`, may fit a column by chance."""
    patterns = [name for name in dict.fromkeys(names) if _is_pattern(header, name)]
    uses = Counter(each for name in patterns for each in header.fillings(name))
    return [each for each, count in uses.items() if count >= min(len(patterns), 2)] or ["*"]


def _filled(header: Header, name: str, filling: str) -> str:
    return name.replace("*", filling) if _is_pattern(header, name) else name


def _usual_time(header: Header) -> Found | None:
    for name, _, _ in TIMES:
        with suppress(InputError):  # Nobody asked for it, so two of its name are no fault.
            if found := header.find(name):
                return found
    return None


def _unit(header: Header, time: Found | None) -> Unit | None:
    for name, unit, vouching in TIMES:
        if time and Header([time.name]).has(name):
            return unit if not vouching or any(map(header.has, vouching)) else None
    return None
