"""Rows that a platform marks as no participant's real work: previews, and rejected assignments."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from trainables.data.readers.tables.header import Field, Header, squashed
from trainables.errors import InputError


class PlatformMark(NamedTuple):
    """Rows with one of some squashed `cells` in a `column`, if the header has `beside` too."""

    reason: str
    column: str
    cells: Collection[str]
    beside: str


#: By the name under which their column is kept. Qualtrics exports its status as words or numbers.
MARKS = {
    "$status": PlatformMark("preview", "Status", {"surveypreview", "surveytest"}, "Status"),
    "$status code": PlatformMark("preview", "Status", {"1", "2", "9", "17"}, "ResponseId"),
    "$channel": PlatformMark(
        "preview", "DistributionChannel", {"preview", "test"}, "DistributionChannel"
    ),
    "$assignment": PlatformMark("rejected", "AssignmentStatus", {"rejected"}, "AssignmentStatus"),
}


def marking_fields(header: Header, kept: Mapping[str, str]) -> dict[str, Field]:
    """Return the columns that mark such rows, unless `data.where` decides by one of them.

    `kept` maps further columns to the keys that ask for them.
    """
    chosen = {squashed(name) for name, key in kept.items() if key == "data.where"}
    decided = {each.reason for each in MARKS.values() if squashed(each.column) in chosen}
    fields = {}
    for name, mark in MARKS.items():
        with suppress(InputError):  # Nobody asked for it, so two of its name are no fault.
            is_used = mark.reason not in decided and header.has(mark.beside)
            if is_used and (field := header.find(mark.column)):
                fields[name] = field
    return fields
