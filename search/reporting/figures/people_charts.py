"""The figures of the workers: their viewpoints, agreement with the model, and traits."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from search.findings.people import CARE, OWN, SHUFFLED, in_groups
from search.findings.tables import Findings
from search.reporting.figures import maps
from search.reporting.figures.drawing import (
    BLUE,
    CLASSES,
    GREY,
    ORANGE,
    PALE,
    RED,
    Picture,
    plain_log_ticks,
)
from trainables.capabilities import WorkerTrait
from trainables.data.answers import Floats
from trainables.errors import counted
from trainables.stats.geometry import principal_axes

_MOST_POINTS, _MOST_TRAITS, _MOST_AXES, _MOST_OBJECTS = 2000, 6, 16, 200
_WAYS = {CARE: "the crowd's: care only", SHUFFLED: "another worker's", OWN: "their own"}


def viewpoint_tests(findings: Findings) -> list[Picture]:
    if (tests := findings.people.tests).empty:
        return []
    draw = partial(_tests, tests, len(findings.people.sizes))
    return [Picture("viewpoint-tests", "Giving workers a viewpoint", draw, 1.5 + 0.3 * len(tests))]


def _tests(tests: pd.DataFrame, groups: int, axes: Axes) -> None:
    axes.axvline(0, color=GREY, linewidth=0.8)
    for place, row in enumerate(tests.to_dict("records")):
        colour = {OWN: BLUE, in_groups(groups): ORANGE}.get(row["viewpoints"], GREY)
        axes.plot([row["diff_care_low"], row["diff_care_high"]], [place] * 2, color=colour)
        axes.plot(row["diff_care"], place, "o", color=colour, markersize=5)
    axes.set_yticks(
        range(len(tests)), [_WAYS.get(each, f"one of {each}") for each in tests["viewpoints"]]
    )
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set(
        ylim=(len(tests) - 0.5, -0.5),
        xlabel="held-out log loss against care only,\nwith 95% intervals; left is better",
    )


def viewpoint_weights(findings: Findings) -> list[Picture]:
    if len(findings.people.sizes) < 2:
        return []
    return [
        Picture("viewpoint-weights", "What each viewpoint attends to", partial(_weights, findings))
    ]


def _weights(findings: Findings, axes: Axes) -> None:
    table, count = findings.people.weights(), len(findings.people.sizes)
    for at, (number, own) in enumerate(table.groupby("viewpoint")):
        own, name = (
            own[:_MOST_AXES],
            f"viewpoint {number} ({counted(own['workers'].iloc[0], 'worker')})",
        )
        places = np.arange(len(own)) + 0.8 * ((at + 0.5) / count - 0.5)
        axes.bar(places, own["share"], 0.8 / count, color=CLASSES[at], label=name)
    has_views = findings.space.views > 1
    names = [f"{row.view}." * has_views + str(row.axis) for row in own.itertuples()]
    axes.set_xticks(range(len(own)), names)
    axes.set(xlabel="view and axis" if has_views else "axis", ylabel="share of its map's variance")
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.margins(y=0.1 * count)
    axes.legend(loc="upper right")


def viewpoint_maps(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw the best known objects of the largest group as each viewpoint sees it."""
    people, space = findings.people, findings.space
    if len(people.sizes) < 2:
        return []
    members = space.members(int(space.sizes.argmax()))[:_MOST_OBJECTS]
    them = "them" if len(members) == len(looks) else f"{len(members)} of them"
    classes = maps.telling_classes(findings, 0, (0, 1))
    return [
        maps.map_picture(
            f"viewpoint-{number}-map",
            f"As viewpoint {number} sees {them} ({counted(size, 'worker')})",
            partial(_widest, findings, points[members]),
            looks.iloc[members],
            None if classes is None else classes.iloc[members],
        )
        for number, (size, points) in enumerate(zip(people.sizes, people.points, strict=True), 1)
    ]


def _widest(findings: Findings, points: Floats) -> tuple[Floats, list[str]]:
    """Lay a viewpoint's map out along its two widest axes. A matrix has directions of its own."""
    _, views, dim = findings.model.points.shape
    names = [findings.space.axis_name(view + 1, axis + 1) for view, axis in np.ndindex(views, dim)]
    if (own := findings.people.viewpoints) and own.crowd.ndim == 2:
        centre, turn = principal_axes(points)
        points, names = (points - centre) @ turn, [f"its principal {each}" for each in names]
    shares = points.var(axis=0) / points.var(axis=0).sum()
    return maps.along(points, shares, names, sorted(np.argsort(-shares, kind="stable")[:2]))


def workers(table: pd.DataFrame, traits: Sequence[WorkerTrait], by_chance: float) -> list[Picture]:
    """Draw the workers' agreement with the model, and each trait that it learnt of them."""
    table = table.iloc[:: -(-len(table) // _MOST_POINTS)]
    size = 16 if len(table) < 200 else 5
    if len(shares := [each for each in traits if each.is_share]) == 2:  # One gives the other.
        traits = [each for each in traits if each is not shares[1]]
    agreement = partial(_agreement, table, by_chance, size)
    return [Picture("workers-agreement", "Agreement with the model", agreement)] + [
        Picture(
            f"workers-{each.column.replace('_', '-')}",
            each.title,
            partial(_trait, table, each, size),
        )
        for each in traits[:_MOST_TRAITS]
    ]


def _agreement(table: pd.DataFrame, by_chance: float, size: int, axes: Axes) -> None:
    across, label = table["answers"], "answers"
    if across.nunique() == 1:
        across, label = table["agreement"].rank(method="first", ascending=False), "workers, ranked"
    for careless, colour, marker, name in (
        (False, BLUE, "o", "worker"),
        (True, RED, "X", "likely careless"),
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
    axes.axhline(by_chance, color=GREY, linestyle=":", label="chance")
    axes.set(
        xlabel=label,
        ylabel="share of answers as predicted",
        ylim=(-0.03, 1.03),
        xlim=(0, 1.05 * across.max()),
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(loc="lower left", ncols=3, columnspacing=1, handletextpad=0.3)


def _trait(table: pd.DataFrame, trait: WorkerTrait, size: int, axes: Axes) -> None:
    grouped = not trait.is_share and table["group"].nunique() > 1
    keys = [-table[trait.column].to_numpy(), *([table["group"].fillna(0).to_numpy(int)] * grouped)]
    table, places = table.iloc[np.lexsort(keys)], np.arange(1, len(table) + 1)
    values = table[trait.column]
    width = 1 if len(table) < 200 else 0.4
    axes.vlines(places, table[trait.low], table[trait.high], color=PALE, linewidth=width)
    colours = np.where(table["careless"], RED, BLUE)
    axes.scatter(places, values, size, colours, linewidths=0, zorder=3)
    axes.set(xlabel=f"workers, ranked{' within each group' * grouped}", ylabel="with 95% intervals")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if trait.is_share:
        axes.set(ylim=(-0.03, 1.03))
    else:
        least, most = np.clip([values.min(), values.max()], 1e-6, None)
        axes.set(yscale="log", ylim=(least / 3, most * 3))
        plain_log_ticks(axes.yaxis)
