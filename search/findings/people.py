"""The workers' dimension weights: whether they differ, and whether they form clusters.

In the names of tables and columns, a "viewpoint" is a cluster of workers or its mean weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from search.findings.space import Space
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Indices
from trainables.stats.geometry import numbered_columns
from trainables.stats.viewpoints import HeldOutFit, Scored, Viewpoints, examine, memberships

#: What `divide` returns and model.json keeps.
Division = Mapping[str, Any]
#: The ways to assign weights to workers, as viewpoint_tests.csv names them.
CARE, SHUFFLED, OWN = "care only", "shuffled", "own"


def divide(
    model: MapModel,
    fitted: Answers,
    fits: Sequence[HeldOutFit],
    answers: Answers,
    cluster: Indices,
    seed: int,
) -> Division:
    """Test the workers' weights on held-out answers, and cluster the workers if that is supported.

    `tests` is empty if too few workers had both training and held-out answers.
    """
    evidence, viewpoints = examine(fits, answers, cluster, seed), Viewpoints.of(model, fitted)
    if not (evidence and viewpoints):
        return {"tests": []}
    ways = {CARE: evidence.care, SHUFFLED: evidence.shuffled}
    ways |= {in_groups(count): each for count, each in enumerate(evidence.grouped, 2)}
    tests = [
        _test(name, each, evidence.answers) for name, each in (ways | {OWN: evidence.own}).items()
    ]
    found: dict[str, Any] = {"tests": tests, "differ": evidence.differ}
    if evidence.groups > 1:
        membership = memberships(viewpoints, evidence.groups, seed)
        membership = membership[:, : membership.argmax(axis=1).max() + 1]  # Drop empty clusters.
        found["membership"] = (membership / membership.sum(axis=1, keepdims=True)).tolist()
    return found


def in_groups(count: int) -> str:
    return f"{count} groups"


def _test(name: str, scored: Scored, answers: int) -> dict[str, Any]:
    row: dict[str, Any] = {"viewpoints": name, "answers": answers, "log_loss": scored.log_loss}
    for key, between in (("diff_care", scored.from_care), ("diff_own", scored.from_own)):
        row |= {key: between.mean, f"{key}_low": between.low, f"{key}_high": between.high}
    return row


@dataclass(frozen=True, eq=False)
class People:
    """The workers' weights and clusters under a model that was `fitted` to some answers."""

    model: MapModel
    space: Space
    fitted: Answers
    division: Division | None

    @cached_property
    def viewpoints(self) -> Viewpoints | None:
        return Viewpoints.of(self.model, self.fitted)

    @property
    def is_known(self) -> bool:
        """Whether the clusters are known: they were examined, or the model has no weights."""
        return bool(self.fitted.workers) and (self.division is not None or not self.viewpoints)

    @property
    def differ(self) -> bool:
        return bool(self.division and self.division.get("differ"))

    @cached_property
    def membership(self) -> Floats:
        """Each worker's probability of belonging to each cluster, as (workers, clusters)."""
        return np.array((self.division or {}).get("membership", [[1.0]] * len(self.fitted.workers)))

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.membership.argmax(axis=1))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"worker_weights": own} if len(own := self.worker_weights()) else {}
        if not self.is_known:
            return tables
        tables["viewpoints"] = self.workers()
        tables |= {"viewpoint_tests": self.tests} if len(self.tests) else {}
        if len(self.sizes) > 1:
            tables |= {"viewpoint_weights": self.weights(), "viewpoint_maps": self.maps()}
        return tables

    def workers(self) -> pd.DataFrame:
        columns = {"worker": pd.Series(self.fitted.workers, dtype=object)}
        best = {"viewpoint": self.membership.argmax(axis=1) + 1}
        return pd.DataFrame(columns | best | {"probability": self.membership.max(axis=1)})

    @cached_property
    def tests(self) -> pd.DataFrame:
        return pd.DataFrame((self.division or {}).get("tests", []))

    @cached_property
    def points(self) -> list[Floats]:
        """Each cluster's weighted (objects, axes of all views) coordinates, of total variance 1."""
        if not (viewpoints := self.viewpoints):
            return []
        return [viewpoints.seen_from(each) for each in viewpoints.centres(self.membership)]

    def weights(self) -> pd.DataFrame:
        """Return each cluster's `share` of each axis, and its ratio to the crowd's as `weight`."""
        views, axes, columns = self._axes
        shares = np.array([each.var(axis=0) for each in self.points])[:, columns]
        crowd = self.sizes @ shares / self.sizes.sum()
        return pd.concat(
            [
                pd.DataFrame(
                    {"viewpoint": number, "workers": size, "view": views, "axis": axes}
                    | {"share": own, "weight": own / crowd}
                )
                for number, (size, own) in enumerate(zip(self.sizes, shares, strict=True), 1)
            ],
            ignore_index=True,
        )

    @cached_property
    def worker_shares(self) -> Floats:
        """Each axis's share of the variance that each worker sees, as (workers, axes in use).

        It is NaN for a worker who gave none of the fitted answers, and for all workers of a model
        without dimension weights.
        """
        shares = np.full((len(self.fitted.workers), len(self.space.coordinates)), np.nan)
        if viewpoints := self.viewpoints:
            answered = viewpoints.counts > 0
            shares[answered] = viewpoints.variances()[answered][:, self._axes[2]]
        return shares

    def worker_weights(self) -> pd.DataFrame:
        """Return each worker's `share` of each axis, and its ratio to the mean share as `weight`.

        The table is empty for a model without dimension weights.
        """
        views, axes, _ = self._axes
        known = np.flatnonzero(np.isfinite(self.worker_shares).any(axis=1))
        shares, names = self.worker_shares[known], np.array(self.fitted.workers, dtype=object)
        return pd.DataFrame(
            {
                "worker": pd.Series(names[known].repeat(len(axes)), dtype=object),
                "view": np.tile(views, len(known)),
                "axis": np.tile(axes, len(known)),
                "share": shares.ravel(),
                "weight": (shares * len(known) / shares.sum(axis=0)).ravel(),
            }
        )

    @cached_property
    def _axes(self) -> tuple[Indices, Indices, Indices]:
        """The view and number of each axis in use, from 1, and its index among all views' axes."""
        views, axes = np.array(list(self.space.coordinates), np.int64).reshape(-1, 2).T
        return views, axes, (views - 1) * self.model.points.shape[2] + axes - 1

    def maps(self) -> pd.DataFrame:
        ids = {"object": pd.Series(self.fitted.objects, dtype=object)}
        return pd.concat(
            [
                pd.DataFrame(ids | {"viewpoint": number} | numbered_columns("x", points))
                for number, points in enumerate(self.points, 1)
            ],
            ignore_index=True,
        )
