"""Results as Markdown, ready for the docs."""

from collections.abc import Mapping, Sequence


def print_table(rows: Sequence[Mapping[str, str]]) -> None:
    for cells in (rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("| " + " | ".join(cells) + " |")
    print()
