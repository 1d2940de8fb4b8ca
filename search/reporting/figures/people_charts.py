"""The figures of the workers: their dimension weights, their clusters and their reliability."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from search.findings.attributes import of_each_axis
from search.findings.people import CARE, OWN, SHUFFLED, in_groups
from search.findings.tables import Findings
from search.reporting.figures import maps, panels
from search.reporting.figures.colouring import dot
from search.reporting.figures.drawing import (
    BLUE,
    CLASSES,
    GREY,
    ORANGE,
    PALE,
    RED,
    Picture,
    log_ticks,
    sentence_case,
)
from search.reporting.figures.lettering import short
from trainables.capabilities import WorkerTrait
from trainables.errors import counted

_MOST_POINTS, _MOST_TRAITS, _MOST_AXES, _MOST_OBJECTS = 2000, 6, 16, 200
#: The names of the rows of `People.tests`, other than those for a number of clusters.
_WEIGHTS = {CARE: "The same for all", SHUFFLED: "Someone else's", OWN: "Their own"}
_CARELESS = "Likely careless"


def viewpoint_tests(findings: Findings) -> list[Picture]:
    """Draw how well held-out answers are predicted as workers get different dimension weights."""
    if (tests := findings.people.tests).empty:
        return []
    draw, height = partial(_tests, tests, len(findings.people.sizes)), 1.6 + 0.3 * len(tests)
    return [Picture("viewpoint-tests", "Which dimension weights predict best?", draw, height)]


def _tests(tests: pd.DataFrame, clusters: int, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    for at, row in enumerate(tests.to_dict("records")):
        colour = {OWN: BLUE, in_groups(clusters): ORANGE}.get(row["viewpoints"], GREY)
        axes.plot([row["diff_care_low"], row["diff_care_high"]], [at] * 2, color=colour)
        axes.plot(row["diff_care"], at, "o", color=colour, markersize=4.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Change in held-out log loss (lower is better), with 95% intervals")
    axes.set_ylabel("Participants' weights")
    names = _WEIGHTS | {in_groups(count): f"{count} clusters" for count in range(2, len(tests))}
    panels.name_rows(axes, [names[each] for each in tests["viewpoints"]], "rows")


def viewpoint_weights(findings: Findings) -> list[Picture]:
    """Draw each axis's share of each cluster's attention."""
    if (clusters := len(findings.people.sizes)) < 2:
        return []
    height = 1.7 + (0.14 + 0.08 * clusters) * min(len(findings.space.coordinates), _MOST_AXES)
    draw = partial(_cluster_weights, findings)
    return [Picture("viewpoint-weights", "What each cluster attends to", draw, max(height, 2.8))]


def _cluster_weights(findings: Findings, axes: Axes) -> None:
    sizes = findings.people.sizes
    for at, (_, own) in enumerate(findings.people.weights().groupby("viewpoint")):
        shares = own["share"][:_MOST_AXES]
        rows = np.arange(len(shares)) + 0.8 * ((at + 0.5) / len(sizes) - 0.5)
        axes.barh(rows, shares, 0.8 / len(sizes), color=CLASSES[at], label=_cluster(at, sizes[at]))
    _label_shares(findings, axes)
    panels.legend_below(axes)


def worker_weights(findings: Findings) -> list[Picture]:
    """Draw each axis's share of each worker's attention, if the model has dimension weights."""
    if not np.isfinite(findings.people.worker_shares).any():
        return []
    height = max(1.7 + 0.36 * min(len(findings.space.coordinates), _MOST_AXES), 2.8)
    draw = partial(_worker_weights, findings)
    return [Picture("worker-weights", "What each participant attends to", draw, height)]


def _worker_weights(findings: Findings, axes: Axes) -> None:
    people = findings.people
    shares, cluster = people.worker_shares[:, :_MOST_AXES], people.membership.argmax(axis=1)
    known = np.flatnonzero(np.isfinite(shares).any(axis=1))
    drawn, rows = known[:: -(-len(known) // _MOST_POINTS)], np.arange(shares.shape[1])
    # Each cluster has a band within each row, and a worker has the same height in every row.
    within = np.random.RandomState(0).uniform(0.2, 0.8, len(shares))
    heights = rows + 0.7 * ((cluster + within)[:, None] / len(people.sizes) - 0.5)
    style: dict[str, Any] = {"linewidths": 0, "alpha": 0.75, "rasterized": len(drawn) > 300}
    handles = []
    for at, size in enumerate(people.sizes):
        own, colour = drawn[cluster[drawn] == at], CLASSES[at]
        axes.scatter(shares[own], heights[own], 12 if len(drawn) < 200 else 4, colour, **style)
        handles += [dot(colour, _cluster(at, size) if len(people.sizes) > 1 else "Participant")]
    handles += axes.plot(shares[known].mean(axis=0), rows, "k|", markersize=10, label="Mean")
    axes.hlines(rows[1:] - 0.5, 0, 1, PALE, linewidth=0.5, transform=axes.get_yaxis_transform())
    axes.set_xlim(0, 1.05 * shares[known].max())
    _label_shares(findings, axes)
    panels.legend_below(axes, handles)


def _label_shares(findings: Findings, axes: Axes) -> None:
    axes.set_xlabel("Share of attention")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    names = [sentence_case(each) for each in _axis_names(findings)]
    panels.name_rows(axes, names[:_MOST_AXES], "axes")


def _axis_names(findings: Findings) -> list[str]:
    """Name each axis in use, with the attribute of the objects that explains it best, if any."""
    best = of_each_axis(findings.attributes)
    names = (findings.space.axis_name(*key) for key in findings.space.coordinates)
    return [f"{name} ({short(best[name], 18)})" if name in best else name for name in names]


def _cluster(index: int, size: int) -> str:
    return f"Cluster {index + 1} ({counted(size, 'participant')})"


def viewpoint_maps(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw the best known objects of the largest connected component as each cluster sees them.

    All maps have the same axes, signs and scale, so that they can be compared by eye. The two axes
    are those that take the largest share of any cluster's attention.
    """
    people, space = findings.people, findings.space
    if len(people.sizes) < 2:
        return []
    members = space.members(int(space.sizes.argmax()))[:_MOST_OBJECTS]
    dim = findings.model.points.shape[2]
    in_use = [(view - 1) * dim + axis - 1 for view, axis in space.coordinates]
    points = np.array(people.points)[:, members][:, :, in_use]
    points -= points.mean(axis=1, keepdims=True)
    shares = people.weights()["share"].to_numpy().reshape(len(points), -1)
    shown = sorted(np.argsort(-shares.max(axis=0), kind="stable")[:2].tolist())
    names = _axis_names(findings)
    planes = [maps.along(*each, names, shown) for each in zip(points, shares, strict=True)]
    extent = np.vstack([plane for plane, _ in planes])
    view, axes = zip(*(divmod(in_use[each], dim) for each in shown), strict=True)
    classes = maps.telling_classes(findings, view[0], axes[: view.count(view[0])])
    some = "" if len(members) == len(looks) else f", {len(members)} of {len(looks):,} objects"
    return [
        maps.map_picture(
            f"viewpoint-{at + 1}-map",
            f"{_cluster(at, size)}{some}",
            partial(planes.__getitem__, at),
            looks.iloc[members],
            None if classes is None else classes.iloc[members],
            extent=extent,
        )
        for at, size in enumerate(people.sizes)
    ]


def workers(table: pd.DataFrame, traits: Sequence[WorkerTrait], by_chance: float) -> list[Picture]:
    """Draw the workers' agreement with the model, and each of their fitted parameters."""
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)]
    size = 16 if len(table) < 200 else 5
    if len(shares := [each for each in traits if each.is_share]) == 2:  # They sum to 1.
        traits = [each for each in traits if each is not shares[1]]
    agreement = partial(_agreement, table, by_chance, size)
    return [Picture("workers-agreement", "Agreement with the model", agreement)] + [
        Picture(
            f"workers-{each.column.replace('_', '-')}",
            each.title
            if each.is_share
            else f"Reliability: {each.title.lower()} of each participant",
            partial(_trait, table, each, size),
        )
        for each in traits[:_MOST_TRAITS]
    ]


def _agreement(table: pd.DataFrame, by_chance: float, size: int, axes: Axes) -> None:
    across, label = table["answers"], "Number of answers"
    if across.max() < 1.2 * across.min():  # The dots would lie on one vertical line.
        across, label = (
            table["agreement"].rank(method="first", ascending=False),
            "Participants, ranked",
        )
    for careless, colour, marker, name in (
        (False, BLUE, "o", "Participant"),
        (True, RED, "X", _CARELESS),
    ):
        if len(some := table[table["careless"] == careless]):
            axes.scatter(
                across[some.index],
                some["agreement"],
                size * (1 + careless),
                colour,
                marker=marker,
                linewidths=0,
                alpha=0.7,
                label=name,
            )
    axes.axhline(by_chance, color=GREY, linestyle=":", label="Chance")
    axes.set(
        xlabel=label,
        ylabel="Share of answers predicted",
        ylim=(-0.03, 1.03),
        xlim=(0, 1.05 * across.max()),
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    panels.legend_below(axes)


def _trait(table: pd.DataFrame, trait: WorkerTrait, size: int, axes: Axes) -> None:
    grouped = not trait.is_share and table["group"].nunique() > 1
    keys = [-table[trait.column].to_numpy(), *([table["group"].fillna(0).to_numpy(int)] * grouped)]
    table, ranks = table.iloc[np.lexsort(keys)], np.arange(1, len(table) + 1)
    values = table[trait.column]
    width = 1 if len(table) < 200 else 0.4
    axes.vlines(ranks, table[trait.low], table[trait.high], color=PALE, linewidth=width)
    colours = np.where(table["careless"], RED, BLUE)
    axes.scatter(ranks, values, size, colours, linewidths=0, zorder=3)
    axes.set_xlabel(f"Participants, ranked{' within each component' * grouped}")
    axes.set_ylabel(f"{trait.heading}, with 95% interval")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if trait.is_share:
        axes.set(ylim=(-0.03, 1.03))
    else:
        least, most = np.clip([values.min(), values.max()], 1e-6, None)
        axes.set(yscale="log", ylim=(least / 3, most * 3))
        log_ticks(axes.yaxis)
    if table["careless"].any():
        panels.legend_below(axes, [dot(BLUE, "Participant"), dot(RED, _CARELESS)])
