"""A reading that is tried on a table's first rows, to see whether they agree with it."""

from dataclasses import dataclass

from trainables.data.readers.answer_table import AnswerTable, answer_table
from trainables.data.readers.header_match import Matcher
from trainables.data.readers.joined_rows import JoinedRows, with_ids
from trainables.data.readers.layouts import PAPER, PLAIN, Layout
from trainables.data.readers.strays import Strays
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import Table
from trainables.errors import InputError, about, listing

#: A layout is held against this many rows.
_ROWS = 1000


@dataclass(frozen=True)
class Rehearsal:
    """`example` is a row read back, if the rows agree. Most of them may also contradict it."""

    example: str | None = None
    is_contradicted: bool = False


def rehearse(sample: Table, matcher: Matcher) -> Rehearsal:
    """Read some rows as a study would be read. Where that fails, nothing is known of them."""
    try:
        return _of_file(answer_table(sample, matcher, {}))
    except InputError:
        return Rehearsal()


def _of_file(file: AnswerTable) -> Rehearsal:
    strays = Strays(joined := JoinedRows(with_ids([file]), {}, []))
    if not (strays.are_few and 2 * strays.count < strays.total):
        # A row that contradicts itself, as in its names and its indices, does so in any layout.
        is_faulty = file.faults is not None and any(file.faults.held())
        return Rehearsal(None, 2 * strays.count > strays.total and not is_faulty)
    return Rehearsal(joined.example(joined.answered))


def with_agreeing_layouts(table: Table, matcher: Matcher) -> tuple[Matcher, list[str]]:
    """Rule out the layouts that fit a table's header and not its rows, and return notes on that.

    Raise InputError if layouts are left that mean different things and have no precedence.
    """
    with about(table.source):
        fitting = [match.layout for match in matcher.matches(Header(table.header))]
    layouts = list({each.columns: each for each in reversed(fitting)}.values())
    layouts.sort(key=fitting.index)
    if len(layouts) < 2:
        return matcher, []
    sample = table.top(_ROWS)
    tried = {layouts[0]: rehearse(sample, matcher.only(layouts[0]))}
    if not tried[layouts[0]].is_contradicted and (matcher.query or not _rivals(layouts)):
        return matcher, []
    tried |= {each: rehearse(sample, matcher.only(each)) for each in layouts[1:]}
    if not any(each.example for each in tried.values()) and not _rivals(layouts):
        return matcher, []
    agreeing = [each for each in layouts if tried[each].example]
    if not matcher.query and (rivals := _rivals(agreeing or layouts)):
        raise InputError(
            f"{table.source}: the header fits several layouts. Name the columns of the right one "
            "in data.columns:",
            *(f"  {_columns(each)}  {tried[each].example or ''}".rstrip() for each in rivals),
        )
    others = [each for each in layouts if each not in agreeing]
    names = listing(dict.fromkeys(each.name for each in others if tried[each].is_contradicted))
    note = f"{table.source}: the header also fits the layout {names}, but the rows do not."
    return matcher.without([each.columns for each in others]), [note] * bool(names)


def _rivals(layouts: list[Layout]) -> list[Layout]:
    """Return the layouts among which the first cannot simply be taken, if there are such."""
    rivals = [each for each in layouts if each.name in {plain.name for plain in PLAIN}] or layouts
    differ = len({each.query for each in rivals}) > 1
    return rivals if differ or PAPER.name in [each.name for each in rivals[1:]] else []


def _columns(layout: Layout) -> str:
    return "{" + listing(f"{role}: {names[0]}" for role, names in layout.roles.items()) + "}"
