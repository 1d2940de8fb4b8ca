"""The figures of a comparison: the conditions' aligned maps, and how far each object moved."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from search.findings.comparison import Comparison
from search.findings.space import MOST_DRAWN
from search.reporting.figures.drawing import BLUE, CLASSES, GREY, RED, Picture, legend_below, short
from search.reporting.figures.labels import Labels
from search.reporting.figures.maps import frame
from trainables.data.answers import Floats

_MOST_LISTED = 30


def pictures(found: Comparison, looks: pd.DataFrame) -> list[Picture]:
    """Draw the group of objects in which they moved farthest, and list those that moved most."""
    objects, count = found.objects, len(found.objects)
    if objects["shift"].isna().all():
        return []
    group = found.maps["group"].to_numpy()[:count]
    farthest = objects.dropna(subset="shift").sort_values(["moved", "shift"], ascending=False)
    rows = farthest.index[group[farthest.index] == group[farthest.index[0]]][:MOST_DRAWN]
    points = found.maps.filter(regex=r"^x\d+$").to_numpy().reshape(len(found.groups), count, -1)
    labels, which = Labels(looks.iloc[rows]), f", group {group[rows[0]]}" * bool(group.max() > 1)
    draw = partial(_maps, found, points[:, rows], objects["moved"].to_numpy()[rows], labels)
    side, listed = labels.side / 72, farthest[:_MOST_LISTED]
    return [
        Picture(
            "maps",
            f"The aligned maps{which}; red lines moved clearly",
            draw,
            side + 1.5,
            side + 0.6,
        ),
        Picture(
            "shifts",
            "The objects that moved most",
            partial(_shifts, listed),
            1.4 + 0.17 * len(listed),
        ),
    ]


def _maps(found: Comparison, points: Floats, moved: np.ndarray, labels: Labels, axes: Axes) -> None:
    """Draw along the two axes on which the conditions differ most, which need not be the widest."""
    which = np.sort(np.argsort(-points.var(axis=0).sum(axis=0), kind="stable")[:2])
    names, places = [f"axis {each + 1}" for each in which], points[:, :, which]
    if len(which) == 1:
        order = points[0, :, 0].argsort().argsort() / points.shape[1] * np.ptp(points)
        places, names = (
            np.dstack([places, np.tile(order, (len(points), 1))]),
            [*names, "order in the first map"],
        )
    scale = frame(axes, places.reshape(-1, 2), labels.side)
    axes.set(xlabel=names[0], ylabel=names[1])
    style = {"colors": np.where(moved, RED, GREY), "linewidths": np.where(moved, 1.4, 0.6)}
    axes.add_collection(LineCollection(list(places.swapaxes(0, 1)), zorder=4, **style))
    for each, colour in zip(places, CLASSES, strict=False):
        axes.scatter(each[:, 0], each[:, 1], 14, colour, linewidths=0, zorder=5)
    labels.draw(axes, places[0], scale, None)
    legend_below(axes, found.by, dict(zip(found.groups, CLASSES, strict=False)))


def _shifts(table: pd.DataFrame, axes: Axes) -> None:
    places = np.arange(len(table))
    axes.barh(places, table["shift"], 0.7, color=np.where(table["moved"], RED, BLUE))
    axes.plot(table["shift_if_equal"], places, "|", color="black")
    axes.set_yticks(places, [short(str(each)) for each in table["object"]], size=7)
    axes.set(
        ylim=(len(table) - 0.5, -0.5),
        xlabel="shift, in the map's standard deviations\n| is that of equal groups; red is clear",
    )
