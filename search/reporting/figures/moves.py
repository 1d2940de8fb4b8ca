"""The figures of a comparison: the conditions' aligned maps, and how far each object moved."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from search.findings.comparison import Comparison
from search.findings.space import MOST_DRAWN
from search.reporting.figures import panels
from search.reporting.figures.colouring import dot
from search.reporting.figures.drawing import BLUE, CLASSES, GREY, RED, Picture
from search.reporting.figures.labels import Labels
from search.reporting.figures.lettering import short
from search.reporting.figures.maps import frame
from trainables.data.answers import Floats

_MOST_LISTED = 30
_MOVED = "Moved more than chance allows"


def pictures(found: Comparison, looks: pd.DataFrame) -> list[Picture]:
    """Draw the connected component with the largest shift, and list the largest shifts."""
    objects, count = found.objects, len(found.objects)
    if (farthest := found.largest_shifts()).empty:
        return []
    component = found.maps["group"].to_numpy()[:count]
    drawn = component[farthest.index[0]]
    rows = farthest.index[component[farthest.index] == drawn][:MOST_DRAWN]
    points = found.maps.filter(regex=r"^x\d+$").to_numpy().reshape(len(found.groups), count, -1)
    labels, moved = Labels(looks.iloc[rows]), objects["moved"].to_numpy()[rows]
    which = f", component {drawn}" if component.max() > 1 else ""
    outcome = "" if moved.any() else ": no object moved more than chance allows"
    side, listed = labels.side / 72, farthest[:_MOST_LISTED]
    maps = partial(_maps, found, points[:, rows], moved, labels)
    shifts, height = partial(_shifts, listed), 1.9 + 0.15 * len(listed)
    return [
        Picture("maps", f"Aligned maps{which}{outcome}", maps, side + 1.5, side + 0.6),
        Picture("shifts", f"Largest shifts{outcome}", shifts, height, 5.3),
    ]


def _maps(found: Comparison, points: Floats, moved: np.ndarray, labels: Labels, axes: Axes) -> None:
    """Draw (conditions, objects, dim) points along the two axes with the most variance."""
    variances = points.var(axis=1).mean(axis=0)
    shares = variances / (variances.sum() or 1)
    widest = np.sort(np.argsort(-shares, kind="stable")[:2])
    names = [f"Axis {each + 1}: {shares[each]:.0%} of variance" for each in widest]
    drawn = points[:, :, widest]
    if len(widest) == 1:
        order = points[0, :, 0].argsort().argsort() / points.shape[1] * np.ptp(points)
        drawn = np.dstack([drawn, np.tile(order, (len(points), 1))])
        names.append("Rank in the first condition")
    frame(axes, drawn.reshape(-1, 2), labels)
    axes.set(xlabel=names[0], ylabel=names[1])
    style = {"colors": np.where(moved, RED, GREY), "linewidths": np.where(moved, 1.4, 0.6)}
    axes.add_collection(LineCollection(list(drawn.swapaxes(0, 1)), zorder=4, **style))
    for each, colour in zip(drawn, CLASSES, strict=False):
        axes.scatter(each[:, 0], each[:, 1], 14, colour, linewidths=0, zorder=5)
    labels.draw(axes, drawn[0], None)
    handles = [dot(CLASSES[at], short(name, 20)) for at, name in enumerate(found.groups)]
    handles += [Line2D([], [], color=GREY, linewidth=0.6, label="Same object")]
    handles += [Line2D([], [], color=RED, linewidth=1.4, label=_MOVED)] if moved.any() else []
    panels.legend_below(axes, handles, title=short(found.by, 40))


def _shifts(table: pd.DataFrame, axes: Axes) -> None:
    rows, moved = np.arange(len(table)), table["moved"]
    axes.barh(rows, table["shift"], 0.7, color=np.where(moved, RED, BLUE))
    label = "Average shift if the conditions were equal"
    ticks = axes.plot(table["shift_if_equal"], rows, "|", color="black", label=label)
    axes.set_xlabel("Shift, in standard deviations of the map")
    panels.name_rows(axes, [short(str(each), 28) for each in table["object"]], "objects")
    kinds = (RED, _MOVED, moved.any()), (BLUE, "Within chance", not moved.all())
    bars = [Patch(color=colour, label=name) for colour, name, is_drawn in kinds if is_drawn]
    panels.legend_below(axes, [*bars, *ticks])
