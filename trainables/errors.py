"""The exception for faults in the user's input, and helpers for wording its messages."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

#: At most this many faults of one kind are shown. The others are only counted.
MOST_SHOWN = 3
_LONGEST_CELL = 60
#: The parts in which two faults of one kind may differ: location, values, numbers and remedy.
_PARTICULARS = re.compile(r'^.*?: |"[^"]*"|\d+|\. .*', re.DOTALL)


class InputError(ValueError):
    """Raised when the input has faults. Each fault says where it is, and what to do about it.

    The message has one line for each fault, and the attribute `faults` holds them as a list.

    >>> import tripletune as tt
    >>> try:
    ...     tt.simulate(objects=2)
    ... except tt.InputError as error:
    ...     print(error.faults)
    ['data.simulate.objects must be at least 3, got 2.']
    """

    def __init__(self, *faults: str) -> None:
        super().__init__(*faults)
        self.faults = list(faults)

    def __str__(self) -> str:
        return "\n".join(self.faults)


@contextmanager
def collecting(faults: list[str]) -> Iterator[None]:
    """Add the faults of an InputError in the block to a list, and carry on after the block."""
    try:
        yield
    except InputError as error:
        faults += error.faults


@contextmanager
def about(source: object) -> Iterator[None]:
    """Put the name of a file before each fault of an InputError in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{source}: {fault}" for fault in error.faults)) from None


def without_repeats(faults: Iterable[str]) -> list[str]:
    """Keep the first few faults of each kind, and count the others below them."""
    shown: dict[str, list[str]] = {}
    counts = Counter[str]()
    for fault in faults:
        counts[kind := _PARTICULARS.sub("", fault)] += 1
        if counts[kind] <= MOST_SHOWN:
            shown.setdefault(kind, []).append(fault)
    for kind, count in counts.items():
        if count > MOST_SHOWN:
            shown[kind].append(f"... and {counted(count - MOST_SHOWN, 'more fault')} like these.")
    return [fault for some in shown.values() for fault in some]


def see_recipe(name: str) -> str:
    """Return a sentence that points to a pandas recipe for converting a file in the manual."""
    return (
        f'The recipe "{name}" in docs/layouts.md, under "Recipes for other files", converts such a '
        "file to the plain layout."
    )


def quoted(cell: str) -> str:
    """Put a cell in quotation marks for a message, cut short if it is long."""
    return f'"{cell}"' if len(cell) <= _LONGEST_CELL else f'"{cell[:_LONGEST_CELL]}..."'


def listing(names: Iterable[object], most: int = 20) -> str:
    """Join the first `most` names with commas, and say how many more there are."""
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the known name closest to `name`, or else lists them all."""
    known = list(known)
    if close := difflib.get_close_matches(str(name), known, n=1, cutoff=0.7):
        return f'Did you mean "{close[0]}"?'
    return f"Use one of: {listing(known)}."


def unknown_keys(prefix: str, given: Iterable[str], known: Collection[str]) -> list[str]:
    """Return a fault for each given key that is not known. A `prefix` is a path, as in `data.`."""
    return [
        f"{prefix}{name} is not a known key. {suggest(name, known)}"
        for name in given
        if name not in known
    ]


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, as in `1 row` and `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
