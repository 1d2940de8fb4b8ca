"""Maps for print, on which every object has its name or its image."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from search.findings.attributes import clear
from search.findings.space import Map, on_a_plane
from search.findings.tables import Findings
from search.reporting.figures.drawing import BLUE, Picture, class_colours, legend_below
from search.reporting.figures.labels import Labels
from trainables.data.answers import Floats

#: In inches, around the square that holds the objects.
_BESIDE, _ABOVE_AND_BELOW = 0.6, 0.9

#: Gives places on a plane, and the labels of its two axes.
Layout = Callable[[], tuple[Floats, Sequence[str]]]


def maps(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    return [
        picture
        for each in findings.space.maps
        for picture in map_pictures(findings, looks, each).values()
    ]


def map_pictures(
    findings: Findings, looks: pd.DataFrame, own: Map, axes: Sequence[int] = ()
) -> dict[str, Picture]:
    """Return a map's pictures by their method: along two `axes` or its widest, and by t-SNE."""
    axes = list(axes) or own.widest
    which, members = titles(findings, own), looks.iloc[own.members]
    classes = telling_classes(findings, own.view, axes)
    classes = None if classes is None else classes.iloc[own.members]
    title = "Its two widest axes" if findings.space.has_own_axes else "Principal axes"
    names = [f"axis {axis}" for axis in range(1, len(own.shares) + 1)]
    layouts: dict[str, tuple[str, Layout]] = {
        "principal-axes": (
            title if axes == own.widest else f"Axes {axes[0] + 1} and {axes[1] + 1}",
            partial(along, own.points, own.shares, names, axes),
        )
    }
    if own.has_tsne:
        layouts["t-sne"] = "t-SNE", lambda: (own.tsne, ["only near neighbours are meaningful", ""])
    return {
        method: map_picture(
            "-".join(["map", *which, method]).replace(" ", "-"),
            ", ".join([title, *which]),
            layout,
            members,
            classes,
        )
        for method, (title, layout) in layouts.items()
    }


def titles(findings: Findings, own: Map) -> list[str]:
    """Name a map's group and its view, where there are several."""
    space = findings.space
    return [f"group {own.group + 1}"] * (len(space.sizes) > 1) + [f"view {own.view + 1}"] * (
        space.views > 1
    )


def telling_classes(findings: Findings, view: int, axes: Sequence[int]) -> "pd.Series[Any] | None":
    """Return the column to colour by: the one that best explains these axes, or the labels."""
    known, names = (
        findings.object_columns,
        [findings.space.axis_name(view + 1, each + 1) for each in axes],
    )
    explaining = clear(findings.attributes[findings.attributes["finding"].isin(names)])["attribute"]
    columns = (known[name] for name in (*explaining, "label") if name in known)
    return next((each for each in columns if class_colours(each)), None)


def along(
    points: Floats, shares: Floats, names: Sequence[str], axes: Sequence[int]
) -> tuple[Floats, list[str]]:
    """Lay objects out along two of their axes, or along the only one."""
    labels = [f"{names[each]}: {shares[each]:.0%} of the variance" for each in axes]
    labels = labels if shares.any() else ["all objects are at one point"] * len(axes)
    return on_a_plane(points[:, list(axes)]), [*labels, "order along that axis"]


def map_picture(
    name: str, title: str, layout: Layout, looks: pd.DataFrame, classes: "pd.Series[Any] | None"
) -> Picture:
    """Return a map that is as large as its labels need."""
    labels = Labels(looks)
    side = labels.side / 72
    height = (
        side + _ABOVE_AND_BELOW + (0 if classes is None else 0.2 * -(-classes.nunique() // 4) + 0.3)
    )
    return Picture(name, title, partial(_draw, layout, labels, classes), height, side + _BESIDE)


def frame(axes: Axes, places: Floats, side: float) -> float:
    """Fit square limits around places. Return how much smaller than `side` points the axes are."""
    low, high = np.nanmin(places, axis=0), np.nanmax(places, axis=0)
    reach = ((high - low).max() or 1) * np.array([-1, 1]) * (0.5 + 30 / side)
    axes.set(xlim=(low[0] + high[0]) / 2 + reach, ylim=(low[1] + high[1]) / 2 + reach)
    axes.set(xticks=[], yticks=[], aspect="equal")
    # Until its figure is laid out, an axes has about three quarters of the room that it will get.
    return float(min(1, min(axes.bbox.size) * 72 / axes.figure.dpi / (0.75 * side)))


def _draw(layout: Layout, labels: Labels, classes: "pd.Series[Any] | None", axes: Axes) -> None:
    places, names = layout()
    axes.set(xlabel=names[0], ylabel=names[1])
    scale, colours = frame(axes, places, labels.side), None
    if classes is not None and (key := class_colours(classes)):
        colours = [key[None if pd.isna(each) else each] for each in classes]
        legend_below(axes, str(classes.name), key)
    axes.scatter(places[:, 0], places[:, 1], 12, colours or BLUE, linewidths=0)
    labels.draw(axes, places, scale, colours)
