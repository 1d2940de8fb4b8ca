"""Rows that a platform marks as no participant's real work: previews, and rejected assignments."""

from collections.abc import Collection, Mapping

from trainables.data.readers.tables.header import Field, Header, squashed

#: The column that shows the platform, a column that marks rows, the reason, and the marks.
#: Qualtrics exports its status as words or as numbers.
_MARKS = (
    ("ResponseId", "Status", "preview", {"surveypreview", "surveytest", "1", "2", "9", "17"}),
    ("ResponseId", "DistributionChannel", "preview", {"preview", "test"}),
    ("AssignmentStatus", "AssignmentStatus", "rejected", {"rejected"}),
)


def marking_fields(header: Header, kept: Mapping[str, str]) -> dict[str, Field]:
    """Return the columns that mark such rows, unless `data.where` decides by one of them.

    `kept` maps further columns to the keys that ask for them.
    """
    chosen = {squashed(name) for name, key in kept.items() if key == "data.where"}
    if chosen & {squashed(column) for _, column, _, _ in _MARKS}:
        return {}
    is_qualtrics = header.has("DistributionChannel") or header.has("StartDate")
    return {
        f"${column}": field
        for platform, column, _, _ in _MARKS
        if header.has(platform) and (is_qualtrics or column != "Status")
        if (field := header.find(column))
    }


def reasons_by_column(names: Collection[str]) -> list[tuple[str, str, set[str]]]:
    """Return the name, the reason and the squashed marks of each of the `marking_fields`."""
    every = [(f"${column}", reason, marks) for _, column, reason, marks in _MARKS]
    return [each for each in every if each[0] in names]
