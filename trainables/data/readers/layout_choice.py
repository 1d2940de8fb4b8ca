"""Choose among several layouts that fit one header, by validating the first rows under each."""

from typing import NamedTuple

from trainables.data.readers.extraction import extract_answers
from trainables.data.readers.header_match import LayoutMatcher
from trainables.data.readers.layouts import PAPER, PLAIN, Layout
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import SourceTable
from trainables.data.readers.validation.invalid_rows import InvalidRows
from trainables.data.readers.validation.joined_rows import validate
from trainables.errors import InputError, about, listing

_SAMPLE_ROWS = 1000


class _Agreement(NamedTuple):
    """Whether a sample of rows agrees with a layout, contradicts it, or does neither.

    If the rows agree, `example` describes one of them in a sentence. Otherwise it is empty.
    """

    example: str = ""
    is_contradicted: bool = False


def with_agreeing_layouts(
    table: SourceTable, matcher: LayoutMatcher
) -> tuple[LayoutMatcher, list[str]]:
    """Rule out the layouts that fit a table's header and not its rows, and return any notice.

    Raise InputError if the remaining layouts mean different things and none of them takes
    precedence.
    """
    by_columns: dict[tuple[str, ...], Layout] = {}
    with about(table.source):
        for match in matcher.matches(Header(table.header)):
            by_columns.setdefault(match.layout.columns, match.layout)
    if len(layouts := list(by_columns.values())) < 2:
        return matcher, []
    sample = table.head(_SAMPLE_ROWS)
    tried = {layouts[0]: _agreement(sample, matcher.only(layouts[0]))}
    if not tried[layouts[0]].is_contradicted and (matcher.query or not _rivals(layouts)):
        return matcher, []
    tried |= {layout: _agreement(sample, matcher.only(layout)) for layout in layouts[1:]}
    agreeing = [layout for layout in layouts if tried[layout].example]
    if not agreeing and not _rivals(layouts):
        return matcher, []
    if not matcher.query and (rivals := _rivals(agreeing or layouts)):
        raise InputError(
            f"{table.source}: the header fits several layouts. Name the columns of the right one "
            "in data.columns:",
            *(f"  {_columns(layout)}  {tried[layout].example}".rstrip() for layout in rivals),
        )
    others = [layout for layout in layouts if layout not in agreeing]
    names = listing(dict.fromkeys(other.name for other in others if tried[other].is_contradicted))
    notice = f"{table.source}: the header also fits the layout {names}, but the rows do not."
    return matcher.without([layout.columns for layout in others]), [notice] if names else []


def _agreement(sample: SourceTable, matcher: LayoutMatcher) -> _Agreement:
    try:
        file = extract_answers(sample, matcher, {})
    except InputError:
        return _Agreement()
    invalid = InvalidRows(joined := validate([file]))
    if invalid.are_few and 2 * invalid.count < invalid.total:
        return _Agreement(joined.example(joined.answered))
    # A row that contradicts itself, as in its names and its indices, does so in any layout.
    is_faulty = file.faults is not None and (file.faults != "").any()
    return _Agreement("", 2 * invalid.count > invalid.total and not is_faulty)


def _rivals(layouts: list[Layout]) -> list[Layout]:
    """Return the competing layouts if the choice is ambiguous, or [] if the first can be used."""
    plain_names = {layout.name for layout in PLAIN}
    rivals = [layout for layout in layouts if layout.name in plain_names] or layouts
    differ = len({layout.query for layout in rivals}) > 1
    return rivals if differ or PAPER.name in [layout.name for layout in rivals[1:]] else []


def _columns(layout: Layout) -> str:
    return "{" + listing(f"{role}: {names[0]}" for role, names in layout.roles.items()) + "}"
