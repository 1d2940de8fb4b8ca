"""Maps for print, on which the objects have their names or their images."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from search.findings.attributes import clear
from search.findings.space import Map, on_a_plane
from search.findings.tables import Findings
from search.reporting.figures.colouring import class_colours, colour_by, is_quantity
from search.reporting.figures.drawing import BLUE, Picture, sentence_case
from search.reporting.figures.labels import Labels
from trainables.data.answers import Floats

#: In inches: the margins around the square that holds the objects, and what a key adds to them.
_BESIDE, _ABOVE_AND_BELOW, _COLOUR_BAR, _LEGEND_ROW = 0.6, 0.9, 0.8, 0.17

#: Returns the objects' coordinates on a plane, and the labels of its two axes.
Layout = Callable[[], tuple[Floats, Sequence[str]]]


def maps(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    return [
        picture
        for each in findings.space.maps
        for picture in map_pictures(findings, looks, each).values()
    ]


def map_pictures(
    findings: Findings,
    looks: pd.DataFrame,
    own: Map,
    axes: Sequence[int] = (),
    colour: "pd.Series[Any] | Literal[False] | None" = None,
    labelled: bool = True,
) -> dict[str, Picture]:
    """Return a map's pictures by their method: along two `axes` or its widest, and by t-SNE.

    `colour` has a value for every object. By default it is chosen by `telling_classes`.
    """
    axes, which = list(axes) or own.widest, titles(findings, own)
    colour = telling_classes(findings, own.view, axes) if colour is None else colour
    column = None if colour is None or colour is False else colour.iloc[own.members]
    title = "The two widest axes" if findings.space.has_own_axes else "Principal axes"
    names = [f"axis {axis}" for axis in range(1, len(own.shares) + 1)]
    layouts: dict[str, tuple[str, Layout]] = {
        "principal-axes": (
            title if axes == own.widest else f"Axes {axes[0] + 1} and {axes[1] + 1}",
            partial(along, own.points, own.shares, names, axes),
        )
    }
    if own.has_tsne:
        layouts["t-sne"] = "t-SNE", lambda: (own.tsne, ["Only short distances are meaningful", ""])
    stem = "-".join(["map", *which]).replace("component", "group").replace(" ", "-")
    return {
        method: map_picture(
            f"{stem}-{method}",
            ", ".join([title, *which]),
            layout,
            looks.iloc[own.members],
            column,
            labelled,
        )
        for method, (title, layout) in layouts.items()
    }


def titles(findings: Findings, own: Map) -> list[str]:
    """Name a map's connected component and its view, where there are several."""
    counts = len(findings.space.sizes), findings.space.views
    names = f"component {own.group + 1}", f"view {own.view + 1}"
    return [name for name, count in zip(names, counts, strict=True) if count > 1]


def telling_classes(findings: Findings, view: int, axes: Sequence[int]) -> "pd.Series[Any] | None":
    """Return the classes to colour by: the column that best explains these axes, or the labels."""
    known = findings.object_columns
    names = [findings.space.axis_name(view + 1, each + 1) for each in axes]
    explaining = clear(findings.attributes[findings.attributes["finding"].isin(names)])["attribute"]
    columns = (known[name] for name in (*explaining, "label") if name in known)
    return next((each for each in columns if class_colours(each)), None)


def along(
    points: Floats, shares: Floats, names: Sequence[str], axes: Sequence[int]
) -> tuple[Floats, list[str]]:
    """Lay the objects out along two of their axes, or along the only one."""
    labels = [f"{sentence_case(names[each])}: {shares[each]:.0%} of variance" for each in axes]
    labels = labels if shares.any() else ["All objects are at one point"] * len(axes)
    return on_a_plane(points[:, list(axes)]), [*labels, "Rank along the axis"]


def map_picture(
    name: str,
    title: str,
    layout: Layout,
    looks: pd.DataFrame,
    colour: "pd.Series[Any] | None",
    labelled: bool = True,
    extent: Floats | None = None,
) -> Picture:
    """Return a map that is as large as its labels need.

    Maps with the same `extent`, which is some points that their frame must hold, share one scale.
    """
    labels = Labels(looks) if labelled else None
    side = labels.side / 72 if labels else 4.0
    height, width = side + _ABOVE_AND_BELOW, side + _BESIDE
    if colour is not None and is_quantity(colour):
        width += _COLOUR_BAR
    elif colour is not None:
        height += _LEGEND_ROW * (2 + min(colour.nunique(), 20) // 4)
    return Picture(name, title, partial(_draw, layout, labels, colour, extent), height, width)


def frame(axes: Axes, points: Floats, labels: Labels | None) -> None:
    """Fit a square frame around some points, with a margin for any labels."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = 30 / labels.side if labels else 0.04
    reach = ((high - low).max() or 1) * np.array([-1, 1]) * (0.5 + margin)
    axes.set(xlim=(low[0] + high[0]) / 2 + reach, ylim=(low[1] + high[1]) / 2 + reach)
    axes.set(xticks=[], yticks=[], aspect="equal")


def _draw(
    layout: Layout,
    labels: Labels | None,
    colour: "pd.Series[Any] | None",
    extent: Floats | None,
    axes: Axes,
) -> None:
    points, names = layout()
    axes.set(xlabel=names[0], ylabel=names[1])
    frame(axes, points if extent is None else extent, labels)
    colours = None if colour is None else colour_by(axes, colour)
    size = 12 if len(points) <= 500 else 5
    axes.scatter(points[:, 0], points[:, 1], size, colours or BLUE, linewidths=0)
    if labels:
        labels.draw(axes, points, colours)
