"""The result of comparing conditions, and its summary in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pandas as pd

from trainables.errors import counted, listing, quoted

#: The conditions are said to differ, and an object to have moved, at this p-value or below.
LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How the embeddings of some conditions differ. `groups` are their values in the column `by`.

    `objects` and `maps` are the tables of `search.compare`, and `details` is the rest of its JSON.
    """

    by: str
    groups: list[str]
    correlation: float
    p_value: float
    objects: pd.DataFrame
    maps: pd.DataFrame
    details: Mapping[str, Any]

    def largest_shifts(self) -> pd.DataFrame:
        """Return the `objects` that have a shift: those that moved first, and then by shift."""
        return self.objects.dropna(subset="shift").sort_values(["moved", "shift"], ascending=False)

    def summary(self) -> list[tuple[str, str]]:
        """Return the verdict as paragraphs, each of which is a main sentence and the rest."""
        differ, (*first, last) = self.p_value <= LEVEL, self.groups
        conditions = f"conditions {listing(first)} and {last}"
        verdict = (
            f"The {conditions} differed in which objects were judged to be similar."
            if differ
            else f"There was no clear difference between the {conditions}."
        )
        said = [f"A permutation test of the column {quoted(self.by)} gave p = {self.p_value:.3g}."]
        if not pd.isna(self.correlation):
            usual = self.details["correlation_if_equal"]
            said.append(
                "The distances between objects correlated across the conditions at "
                f"r = {self.correlation:.2f}. With the conditions shuffled, the correlation was "
                f"{usual['low']:.2f} to {usual['high']:.2f}."
            )
        if not differ:
            said.append("A small difference could have gone undetected.")
        return [(verdict, " ".join(said)), self._about_objects(differ)]

    def _about_objects(self, differ: bool) -> tuple[str, str]:
        if len(moved := self.largest_shifts().query("moved")["object"]):
            return (
                f"{counted(len(moved), 'object')} of {len(self.objects):,} moved between the "
                "conditions by more than chance allows.",
                f"{'It was' if len(moved) == 1 else 'They were'} {listing(moved, 8)}.",
            )
        spread = "The difference may consist of small shifts of many objects." if differ else ""
        return "No object moved by more than chance allows.", spread

    def __repr__(self) -> str:
        return " ".join(filter(None, chain(*self.summary())))
