"""Which of a file's columns hold the objects, the answer and the worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trainables.data.answers import ROLES, Query
from trainables.data.faults import InputError, listing, suggest


@dataclass(frozen=True)
class Layout:
    """Column names by role. The answer is an id, unless `codes` maps it to a position shown."""

    query: Query
    shown: tuple[str, ...]
    answer: str | None
    worker: str | None = "worker"
    codes: Mapping[str, int] = field(default_factory=dict)


# The Crowd-STE paper's files: A is the anchor, and eval is 1 where B was chosen.
_PAPER = Layout("anchored", ("A", "B", "C"), "eval", codes={"1": 1, "0": 2})
LAYOUTS = (*(Layout(query, roles[:3], roles[3]) for query, roles in ROLES.items()), _PAPER)


def find_column(header: Sequence[str], name: str) -> str | None:
    """The header's spelling of `name`: exactly, or else in another letter case."""
    found = [column for column in header if column == name] or [
        column for column in header if column.casefold() == name.casefold()
    ]
    if len(found) > 1:
        raise InputError(f'{len(found)} columns are called "{name}". Rename all but one.')
    return found[0] if found else None


def layout_of_answers(header: Sequence[str], columns: Mapping[str, str]) -> Layout:
    """The layout that `columns` (role to name) describes, or else the one that the header fits."""
    candidates = _candidates(columns)
    fitting = [found for layout in candidates if (found := _locate(header, layout))]
    fitting = [layout for layout in fitting if layout.answer]
    if len(fitting) > 1:
        raise InputError(
            f"the header fits several layouts ({listing(each.answer for each in fitting)} "
            "could each be the answer). Name the columns in data.columns."
        )
    wanted = dict(columns)
    if len(candidates) == 1:
        wanted = {role: role for role in ROLES[candidates[0].query]} | wanted
    faults = [
        f'no column "{name}" for data.columns.{role}. {suggest(name, header)}'
        for role, name in wanted.items()
        if not find_column(header, name)
    ]
    if faults:
        raise InputError(*faults)
    if not fitting:
        raise InputError(
            f"the header ({listing(header)}) fits no known layout. Begin the file with "
            "anchor,left,right,choice,worker or a,b,c,odd,worker, or name the columns of its first "
            "line, as in --set 'data.columns={anchor: Center, left: Left, right: Right, "
            "choice: Answer, worker: Participant}'."
        )
    return fitting[0]


def layout_of_questions(header: Sequence[str], columns: Mapping[str, str], query: Query) -> Layout:
    """The layout of a file to predict for: the query is known and the answer is optional."""
    fitting = [
        found for layout in (*_candidates(columns), *LAYOUTS) if (found := _locate(header, layout))
    ]
    # An answer column settles the kind of query. Without one, a,b,c is not the paper's A,B,C.
    fitting = [layout for layout in fitting if layout.answer] or [
        layout for layout in fitting if not layout.codes or layout.shown == _PAPER.shown
    ]
    fitting.sort(key=lambda layout: layout.worker is None)
    for layout in fitting:
        if layout.query == query:
            return layout
    raise InputError(
        f"the model was fitted to {query} answers and needs the columns "
        f"{', '.join(ROLES[query][:3])} (and optionally {ROLES[query][3]}, worker); "
        f"the header is {listing(header)}."
    )


def _candidates(columns: Mapping[str, str]) -> list[Layout]:
    worker = columns.get("worker", "worker")
    for query, roles in ROLES.items():
        if columns.keys() & set(roles):
            *shown, answer = (columns.get(role, role) for role in roles)
            return [Layout(query, tuple(shown), answer, worker)]
    return [replace(layout, worker=worker) for layout in LAYOUTS]


def _locate(header: Sequence[str], layout: Layout) -> Layout | None:
    """The layout in the header's spelling; None unless the three objects are there."""
    shown = tuple(found for name in layout.shown if (found := find_column(header, name)))
    if len(shown) < 3:
        return None
    answer, worker = (name and find_column(header, name) for name in (layout.answer, layout.worker))
    return replace(layout, shown=shown, answer=answer, worker=worker)
