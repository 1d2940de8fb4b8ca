"""What a user says about their files, and the layouts that this leaves possible."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from trainables.data.answers import ROLES, Query
from trainables.data.readers.layouts import BLANK, HEADERLESS, LAYOUTS, TIE, Layout, Unit
from trainables.errors import InputError, listing

Choice = Literal["id", "side", "from_0", "from_1"]

#: The roles in `data.columns` that either kind of query has.
COMMON_ROLES = ("worker", "time")
#: What a key of `data.choice` may stand for.
MEANINGS: dict[Query, dict[str, int]] = {
    "anchored": {"left": 1, "right": 2, "tie": TIE, "blank": BLANK},
    "odd_one_out": {"a": 0, "b": 1, "c": 2, "tie": TIE, "blank": BLANK},
}
SIDES: dict[Query, dict[str, int]] = {
    "anchored": {"left": 1, "right": 2},
    "odd_one_out": {"left": 0, "middle": 1, "center": 1, "centre": 1, "right": 2},
}


@dataclass(frozen=True)
class Form:
    """The keys of `data` that, with `columns`, say how a file is read."""

    layout: str | None = None
    header: bool | None = None
    sheet: Sequence[str] | None = None
    choice: Choice | Mapping[str, str] | None = None
    time_unit: Unit | None = None

    @property
    def has_header(self) -> bool:
        return not self.layout if self.header is None else self.header


def candidates(columns: Mapping[str, str], form: Form) -> list[Layout]:
    """Return the layouts that a file may have. A role that is not named keeps its plain name."""
    layouts = [HEADERLESS[form.layout]] if form.layout else list(LAYOUTS)
    for query, roles in ROLES.items():
        if columns.keys() & set(roles):
            *shown, answer = (columns.get(role, role) for role in roles)
            layouts = [Layout("as named", query, tuple(shown), answer, ("worker",))]
    if "worker" in columns:
        layouts = [replace(layout, workers=(columns["worker"],)) for layout in layouts]
    return layouts


def with_choice(layout: Layout, choice: Choice | Mapping[str, str] | None) -> Layout:
    """Return the layout with the codes that `data.choice` gives its answers."""
    if choice is None:
        return layout
    if not layout.has_sides:
        raise InputError(
            f'data.choice has nothing to explain, as the answer is the column "{layout.answer}", '
            "which holds one of the objects. Remove it, or name the answer in data.columns."
        )
    return replace(layout, codes=codes_of(layout, choice))


def codes_of(layout: Layout, choice: Choice | Mapping[str, str]) -> dict[str, int]:
    """Map each answer that a value of `data.choice` allows to its position, TIE or BLANK."""
    if choice in ("from_0", "from_1"):
        return {str(code): at for code, at in enumerate(layout.options, choice == "from_1")}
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
