"""The result of comparing conditions, as a program gets it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from trainables.errors import counted, listing

#: Maps are said to differ, and an object to have moved, at this p-value or below.
LEVEL = 0.05
_PERMUTED = {
    "between": "whole workers",
    "within": "each worker's own answers",
    "mixed": "whole workers, and the answers of those who saw several groups",
    "no workers": "single questions",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How the maps of some `groups` of answers differ. The groups are values of the column `by`.

    `objects` and `maps` are the tables of `search.compare`, and `details` the rest of its JSON.
    """

    by: str
    groups: list[str]
    correlation: float
    p_value: float
    objects: pd.DataFrame
    maps: pd.DataFrame
    details: Mapping[str, Any]

    def __repr__(self) -> str:
        details, differ = self.details, self.p_value <= LEVEL
        *first, last = self.groups
        usual, moved = details["correlation_if_equal"], self.objects[self.objects["moved"]]
        said = [
            f"By {self.by}, the maps of {listing(first)} and {last} "
            f"{'differ' if differ else 'are not shown to differ'} (p = {self.p_value:.3g}, from "
            f"{details['permutations']:,} permutations of {_PERMUTED[details['design']]})."
        ]
        if not pd.isna(self.correlation):
            said.append(
                f"Their distances correlate at {self.correlation:.2f}, where equal groups would "
                f"give {usual['low']:.2f} to {usual['high']:.2f}."
            )
        if len(moved):
            names = listing(moved.sort_values("shift", ascending=False)["object"], 8)
            said.append(f"{counted(len(moved), 'object')} moved more than chance allows: {names}.")
        elif differ:
            said.append("No single object moved more than chance allows.")
        return " ".join(said)
