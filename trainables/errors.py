"""The one error that means "the user's input is at fault", and wording shared by its messages."""

import difflib
from collections.abc import Collection, Iterable

#: Of the rows that share a kind of fault, this many are named and the others counted.
MOST_ROWS_NAMED = 100


class InputError(Exception):
    """Every fault found in the input, one sentence each: where, which value, what to do."""

    def __init__(self, *faults: str) -> None:
        super().__init__(*faults)
        self.faults = list(faults)

    def __str__(self) -> str:
        return "\n".join(self.faults)


def listing(names: Iterable[object], most: int = 20) -> str:
    """Names joined by commas, cut short after `most`."""
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or all of them."""
    known = list(known)
    if close := difflib.get_close_matches(name, known, n=1, cutoff=0.7):
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {listing(known)}."


def unknown_keys(prefix: str, given: Iterable[str], known: Collection[str]) -> list[str]:
    """A fault for each given key that is not known. `prefix` is the path to them, with its dot."""
    return [
        f"{prefix}{name} is not a known key. {suggest(name, known)}"
        for name in given
        if name not in known
    ]


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
