"""The user's description of their files, and the layouts that are consistent with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from trainables.data.answers import ROLES, Query
from trainables.data.readers.layouts import (
    BLANK,
    HEADERLESS,
    LAYOUTS,
    NO_WORKER,
    TIE,
    VOTES,
    Layout,
    Question,
    RankingColumns,
    Unit,
)
from trainables.errors import InputError, listing

Choice = Literal["id", "side", "from_0", "from_1"]
#: `data.columns`: a column's name by its role. The roles of a ranking may have several.
Columns = Mapping[str, str | Sequence[str]]

#: The roles in `data.columns` that both query types have.
COMMON_ROLES = ("worker", "time")
RANKING = ("options", "ranking", "ranks")
#: The roles that may have a list of columns.
LISTS = (*RANKING, "pair")
#: The other roles, in the sets that go together.
ROLE_SETS = (
    *ROLES.values(),
    (*ROLES["odd_one_out"][:3], "choice"),
    (*ROLES["odd_one_out"][:3], "pair"),
    (*ROLES["anchored"][:3], *VOTES),
    ("anchor", "options", "ranking"),
    ("anchor", "options", "ranks"),
)
#: What a key of `data.choice` may stand for.
MEANINGS: dict[Query, dict[str, int]] = {
    "anchored": {"left": 1, "right": 2, "tie": TIE, "blank": BLANK},
    "odd_one_out": {"a": 0, "b": 1, "c": 2, "tie": TIE, "blank": BLANK},
}
SIDES: dict[Query, dict[str, int]] = {
    "anchored": {"left": 1, "right": 2},
    "odd_one_out": {"left": 0, "middle": 1, "center": 1, "centre": 1, "right": 2},
}


class Checks(TypedDict):
    """Rows with one of the `values` in a `column` are attention checks, with a correct `answer`."""

    column: str
    values: Sequence[str]
    answer: str | None


@dataclass(frozen=True)
class Form:
    """The keys of `data` that, with `columns`, say how a file is read."""

    layout: str | None = None
    header: bool | None = None
    sheet: Sequence[str] | None = None
    choice: Choice | Mapping[str, str] | None = None
    time_unit: Unit | None = None
    question: Question | None = None
    checks: Checks | None = None
    bad_rows: Literal["refuse", "skip"] | None = None

    @property
    def has_header(self) -> bool:
        return not self.layout if self.header is None else self.header

    @property
    def check_columns(self) -> dict[str, str]:
        """The columns that `data.checks` names, each with its key."""
        names = (
            {"column": self.checks["column"], "answer": self.checks["answer"]}
            if self.checks
            else {}
        )
        return {name: f"data.checks.{key}" for key, name in names.items() if name}


def names_of(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def candidates(columns: Columns, form: Form) -> list[Layout]:
    """Return the layouts that a file may have."""
    layouts = [HEADERLESS[form.layout]] if form.layout else list(LAYOUTS)
    if columns.keys() - set(COMMON_ROLES):
        layouts = [_as_named(columns, form)]
    if "worker" in columns:
        workers = () if columns["worker"] == NO_WORKER else names_of(columns["worker"])
        layouts = [replace(layout, workers=workers) for layout in layouts]
    return layouts


def _as_named(columns: Columns, form: Form) -> Layout:
    """Return the layout that `data.columns` gives. A role that is left out has its plain name."""
    one = {role: str(name) for role, name in columns.items()}
    is_odd = columns.keys() & {*ROLES["odd_one_out"], "pair"} or (
        form.question == "most_central" and columns.keys() <= {"choice", *COMMON_ROLES}
    )
    query: Query = "odd_one_out" if is_odd else "anchored"
    *shown, answer = (one.get(role, role) for role in ROLES[query])
    layout = Layout("as named", query, tuple(shown), one.get("choice", answer), ("worker",))
    if votes := {role: one[role] for role in VOTES if role in columns}:
        return replace(layout, answer=next(iter(votes.values())), votes=votes)
    if pair := names_of(columns.get("pair", ())):
        return replace(layout, answer=pair[0], pair=pair)
    if columns.keys() & set(RANKING):
        options, ranking = (names_of(columns.get(role, role)) for role in RANKING[:2])
        answers = names_of(columns.get("ranks", ranking))
        ranked = RankingColumns(options, answers, are_ranks="ranks" in columns)
        return replace(layout, shown=layout.shown[:1], answer=answers[0], ranking=ranked)
    return layout


def with_meaning(layout: Layout, form: Form) -> Layout:
    """Return the layout with `data.question` and `data.choice` applied, or raise InputError."""
    layout, choice = replace(layout, asked=form.question or layout.asked), form.choice
    if (layout.asked, layout.query) == ("less_alike", "odd_one_out"):
        raise InputError(
            "data.question is less_alike, but these questions have no anchor. Remove data.question "
            f'if the column "{layout.answer}" holds the odd one. If the column holds the object '
            "that lies between the other two, set data.question to most_central."
        )
    if (layout.asked, layout.query) == ("most_central", "anchored"):
        raise InputError(
            "data.question is most_central, but these columns describe questions with an anchor. "
            "Name the three objects and the answer as a, b, c and choice in data.columns."
        )
    if layout.pair and layout.asked != "more_alike":
        raise InputError(
            f"data.question is {layout.asked}, but data.columns.pair names the two most alike. "
            "Remove one of them."
        )
    if choice is None:
        return layout
    if layout.pair or (layout.ranking and not layout.ranking.are_ranks):
        if choice not in ("id", "from_0", "from_1"):
            raise InputError("data.choice must be id, from_0 or from_1 for a ranking or a pair.")
        return layout
    if layout.votes or not layout.has_sides:
        holds = "votes" if layout.votes else "ranks" if layout.ranking else "one of the objects"
        raise InputError(
            f'data.choice does not apply, because the answer is the column "{layout.answer}", '
            f"which holds {holds}. Remove data.choice, or name the answer column in data.columns."
        )
    return replace(layout, codes=codes_of(layout, choice))


def position_codes(choice: object, positions: Iterable[int]) -> dict[str, int]:
    """Map the numbers that `data.choice: from_0` or `from_1` allows to some positions."""
    first = 1 if choice == "from_1" else 0
    return {str(code): position for code, position in enumerate(positions, first)}


def codes_of(layout: Layout, choice: Choice | Mapping[str, str]) -> dict[str, int]:
    """Map each answer that a value of `data.choice` allows to its position, TIE or BLANK."""
    if choice in ("from_0", "from_1"):
        return position_codes(choice, layout.options)
    if isinstance(choice, str):
        return SIDES[layout.query] if choice == "side" else {}
    meanings = MEANINGS[layout.query]
    if faults := [
        f'data.choice.{key} must be one of {listing(meanings)} for these answers, got "{to}".'
        for key, to in choice.items()
        if to not in meanings
    ]:
        raise InputError(*faults)
    return {key: meanings[to] for key, to in choice.items()}
