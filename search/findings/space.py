"""A model's embedding: its axes in use, its maps, its tree, and each object's neighbours.

A `group` is the number of a connected component of the objects.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from trainables.capabilities import HasGradients, HasIntervals, Rotatable, new_object_input
from trainables.contract import MapModel
from trainables.data.answers import Answers, Floats, Indices
from trainables.settings import Configuration
from trainables.stats.geometry import (
    axes_in_use,
    axes_table,
    interval_columns,
    matched_correlations,
    principal_axes,
)
from trainables.stats.intervals import Z_95

#: The largest components are drawn, up to this many maps. Each map shows at most this many objects,
#: which are those with the most answers.
MOST_MAPS, MOST_DRAWN = 32, 2000
#: t-SNE has nothing to add to the axes of fewer objects.
FEWEST_FOR_TSNE = 10
#: t-SNE stops earlier once its layout has converged, usually after half of these iterations.
_TSNE_ITERATIONS = 2000
NEIGHBOURS = 8
#: With more objects, the optimal ordering of the tree's leaves takes too long.
_MOST_ORDERED = 500


@dataclass(frozen=True, eq=False)
class Map:
    """One view of some connected objects, along its axes in use. All numbers count from 0."""

    group: int
    view: int
    members: Indices
    points: Floats  # (members, axes)
    shares: Floats  # (axes,): of the variance of these members in this view
    intervals: Floats | None  # (2, members, axes)
    seed: int

    @property
    def widest(self) -> list[int]:
        """The two axes with the most variance in this component, or the only axis."""
        return sorted(np.argsort(-self.shares, kind="stable")[:2].tolist())

    @property
    def has_tsne(self) -> bool:
        return len(self.members) >= FEWEST_FOR_TSNE and bool(self.shares.any())

    @cached_property
    def tsne(self) -> Floats:
        """A two-dimensional layout that preserves near neighbours, but not larger distances."""
        from sklearn.manifold import TSNE

        points = self.points - self.points.mean(axis=0)
        start = on_a_plane(points) / points[:, 0].std() * 1e-4
        perplexity = min(30, (len(points) - 1) / 3)
        # scikit-learn's default rate is at least 50, at which a few dozen points converge slowly.
        rate = max(len(points) / 12, 1)
        method = TSNE(
            perplexity=perplexity,
            init=start,
            learning_rate=rate,
            max_iter=_TSNE_ITERATIONS,
            random_state=self.seed,
        )
        with threadpool_limits(1):  # Its threads stall on a machine that is busy.
            return np.asarray(method.fit_transform(points / points.std()), float)


def on_a_plane(points: Floats) -> Floats:
    """Return the first two axes. A single axis is plotted against rank, so no points overlap."""
    if points.shape[1] > 1:
        return points[:, :2]
    return np.column_stack(
        [points, points[:, 0].argsort().argsort() / len(points) * np.ptp(points)]
    )


class Space:
    """A model's embedding. `log_similarities` returns the square matrix for some objects."""

    def __init__(
        self,
        model: MapModel,
        answers: Answers,
        fitted: Answers,
        configuration: Configuration,
        log_similarities: Callable[[Indices], Floats],
        seed: int = 0,
    ) -> None:
        self._model, self._answers, self._seed = model, answers, seed
        self._fitted, self._configuration = fitted, configuration
        self._log_similarities, self._matrices = log_similarities, dict[int, Floats]()
        self._maps: dict[tuple[int, int], Map] = {}
        self._trees: dict[int, Floats] = {}
        self.sizes, self.views = np.bincount(answers.groups()), model.points.shape[1]
        #: Whether all objects share their axes. Otherwise each component has axes of its own.
        self.has_common_axes = len(self.sizes) == 1 or bool(new_object_input(model))
        #: Whether the model identifies its axes, so that figures must not rotate them.
        self.has_own_axes = not isinstance(model, Rotatable)

    @property
    def drawn_groups(self) -> list[int]:
        largest = np.argsort(-self.sizes, kind="stable")[: max(MOST_MAPS // self.views, 1)]
        return sorted(largest.tolist())

    @property
    def maps(self) -> list[Map]:
        return [self.map(group, view) for group in self.drawn_groups for view in range(self.views)]

    def map(self, group: int, view: int) -> Map:
        if (group, view) not in self._maps:
            members = self.members(group)
            points, intervals = self._along_axes(group, view)
            rows = np.searchsorted(np.flatnonzero(self._answers.groups() == group), members)
            spread = points.var(axis=0)
            count = self._counts[view] or 1
            if not self.has_own_axes:  # Two axes if possible, but no more than the objects span.
                count = min(max(count, 1 + bool(spread[1:].any())), max(len(members) - 1, 1))
            shares = spread[:count] / (spread[:count].sum() or 1)
            ends = None if intervals is None else intervals[:, rows, :count]
            found = Map(group, view, members, points[rows, :count], shares, ends, self._seed)
            self._maps[group, view] = found
        return self._maps[group, view]

    def members(self, group: int) -> Indices:
        """Return the objects that a component's maps show, those with the most answers first."""
        best_known = np.argsort(-self._answers.per_object(), kind="stable")
        return np.asarray(best_known[self._answers.groups()[best_known] == group][:MOST_DRAWN])

    def _along_axes(self, group: int, view: int) -> tuple[Floats, Floats | None]:
        """Return a component's coordinates and intervals, on its principal axes if rotatable."""
        own = self._answers.groups() == group
        points = self._model.points[own, view]
        if self.has_own_axes:
            return points, None if self._intervals is None else self._intervals[:, own, view]
        centre, turn = principal_axes(points)
        points = (points - centre) @ turn
        if self._covariances is None:
            return points, None
        margin = Z_95 * np.sqrt((self._covariances[own] @ turn * turn).sum(axis=1))
        return points, np.stack([points - margin, points + margin])

    @cached_property
    def _intervals(self) -> Floats | None:
        return self._model.point_intervals() if isinstance(self._model, HasIntervals) else None

    @cached_property
    def _covariances(self) -> Floats | None:
        if not isinstance(self._model, HasGradients):
            return None
        return self._model.coordinate_covariances(self._fitted, self._configuration)

    @cached_property
    def _counts(self) -> list[int]:
        return [each.shape[1] for each in used_axes(self._model)]

    @cached_property
    def coordinates(self) -> dict[tuple[int, int], Floats]:
        """Every object's coordinate on each axis in use, by view and axis numbered from 1."""
        return {
            (view, axis): values
            for view, points in enumerate(used_axes(self._model), 1)
            for axis, values in enumerate(points.T, 1)
        }

    def axis_name(self, view: int, axis: int) -> str:
        return f"view {view}, axis {axis}" if self.views > 1 else f"axis {axis}"

    def axes(self) -> pd.DataFrame:
        points = np.hstack(used_axes(self._model))
        table = axes_table(points, self._answers, self.has_common_axes)
        views, axes = np.array(list(self.coordinates), np.int64).reshape(-1, 2).T
        return table.assign(axis=axes, view=views)

    def places(self) -> pd.DataFrame:
        """Return a row for each object of each map, with its intervals if the model has any."""
        tables, names = [], np.array(self._answers.objects, dtype=object)
        for each in self.maps:
            columns = {
                "object": names[each.members],
                "view": each.view + 1,
                "group": each.group + 1,
            }
            columns["matrix_order"] = self.matrix_order(each.group).argsort() + 1
            ends = None if each.intervals is None else each.intervals[:, :, None]
            columns |= interval_columns(each.points[:, None], ends)
            tables.append(pd.DataFrame(columns).take(each.members.argsort()))
        return pd.concat(tables, ignore_index=True)

    def matrix(self, group: int) -> Floats:
        """Return the log similarities among a component's `members`."""
        if group not in self._matrices:
            self._matrices[group] = self._log_similarities(self.members(group))
        return self._matrices[group]

    def tree(self, group: int) -> Floats:
        """Return SciPy's linkage matrix for the average linkage of a component's `members`.

        A merge's height is the mean of -log(similarity) between its two branches. If a model has
        similarities above 1, they are first divided by the largest, so that no height is negative.
        """
        from scipy.cluster.hierarchy import linkage

        if group not in self._trees:
            matrix = self.matrix(group)
            alike = matrix[np.triu_indices(len(matrix), 1)]
            self._trees[group] = linkage(
                alike.max(initial=0) - alike,
                "average",
                optimal_ordering=len(matrix) <= _MOST_ORDERED,
            )
        return self._trees[group]

    def merges(self) -> pd.DataFrame:
        """Return a row for each merge of each `tree`. Leaves are in the order of `places`."""
        tables, names = [], pd.Series(self._answers.objects, dtype="string")
        for group in self.drawn_groups:
            members, tree = self.members(group), self.tree(group)
            numbers = np.append(members.argsort().argsort(), len(members) + np.arange(len(tree)))
            nodes = numbers[tree[:, :2].astype(np.int64)].T
            leaves = names.take(np.sort(members)).reset_index(drop=True)
            columns = {"group": group + 1, "node_1": nodes[0], "node_2": nodes[1]}
            columns |= {"height": tree[:, 2], "size": tree[:, 3].astype(np.int64)}
            columns |= {f"object_{n}": leaves.reindex(nodes[n - 1]).array for n in (1, 2)}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def matrix_order(self, group: int) -> Indices:
        """Order a component's `members` as the leaves of its tree, which keeps clusters whole."""
        from scipy.cluster.hierarchy import leaves_list

        return np.asarray(leaves_list(self.tree(group)), np.int64)

    @cached_property
    def nearest(self) -> pd.DataFrame:
        """The indices of each drawn object's most similar others, the most similar first."""
        tables = []
        for group in self.drawn_groups:
            members, matrix = self.members(group), self.matrix(group).copy()
            np.fill_diagonal(matrix, -np.inf)
            order = np.argsort(-matrix, kind="stable")[:, : min(NEIGHBOURS, len(members) - 1)]
            rows, ranks = np.indices(order.shape).reshape(2, -1)
            columns = {
                "object": members[rows],
                "rank": ranks + 1,
                "neighbour": members[order.ravel()],
            }
            tables.append(
                pd.DataFrame(columns | {"similarity": np.exp(matrix[rows, order.ravel()])})
            )
        return pd.concat(tables).sort_values(["object", "rank"], ignore_index=True)

    def neighbours(self) -> pd.DataFrame:
        names, table = np.array(self._answers.objects, dtype=object), self.nearest
        return table.assign(**{key: names[table[key]] for key in ("object", "neighbour")})


def used_axes(model: MapModel) -> list[Floats]:
    """Return each view's (objects, axes) coordinates along its axes in use."""
    if not isinstance(model, Rotatable):
        return [model.points[:, 0, : model.dimensions]]
    found = []
    for points, count in zip(model.points.swapaxes(0, 1), axes_in_use(model.points), strict=True):
        centre, turn = principal_axes(points)
        found.append((points - centre) @ turn[:, :count])
    return found


def reproducibility(model: MapModel, others: Sequence[MapModel]) -> list[float]:
    """Return each axis's correlation with its match in another fit, averaged over such fits."""
    own = np.hstack(used_axes(model))
    found = [matched_correlations(own, np.hstack(used_axes(each))) for each in others]
    return list(np.mean(found, axis=0).tolist())
