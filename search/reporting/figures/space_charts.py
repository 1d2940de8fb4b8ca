"""The figures of the embedding other than maps: its axes, similarities, tree and dimensions."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from PIL import Image

from search.findings.tables import Findings
from search.reporting.figures import maps, panels
from search.reporting.figures.colouring import colour_bar
from search.reporting.figures.dendrogram import Dendrogram
from search.reporting.figures.drawing import GREY, ORANGE, PALE, Picture
from search.reporting.figures.lettering import short, shortened
from search.reporting.figures.strips import Strips

MOST_AXES, MOST_NAMED = 32, 150
#: A matrix of more objects is drawn as the means of its blocks.
_MOST_CELLS = 600
#: So many leaves fit an A4 page legibly.
_MOST_LEAVES = 66
#: In inches.
_AXES_WIDTH, _AXIS_HEIGHT, _LEAF_HEIGHT = 7.5, 0.72, 0.12


def axis_strips(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw every object along each axis, and name those at its ends."""
    count = min(len(findings.axes), MOST_AXES)
    if not (count and findings.space.has_common_axes):
        return []
    draw, height = partial(_strips, findings, looks, count), 0.6 + _AXIS_HEIGHT * count
    return [Picture("axes", "The axes, and the objects at their ends", draw, height, _AXES_WIDTH)]


def _strips(findings: Findings, looks: pd.DataFrame, count: int, axes: Axes) -> None:
    axes.set(xticks=[], yticks=[], frame_on=False)
    panels.when_resized(axes, Strips(axes, findings, looks, count))


def tree(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw the dendrogram of the largest connected component, at most as tall as an A4 page."""
    component, which = _largest_component(findings)
    leaves = min(len(findings.space.members(component)), _MOST_LEAVES)
    draw, height = partial(_tree, findings, looks, component), 1.5 + _LEAF_HEIGHT * max(leaves, 12)
    return [Picture("tree", f"Tree of the objects{which}", draw, height, 6.0)]


def _tree(findings: Findings, looks: pd.DataFrame, component: int, axes: Axes) -> None:
    members, classes = findings.space.members(component), maps.telling_classes(findings, 0, [0])
    axes.set_xlabel("Mean dissimilarity (-log similarity)")
    dendrogram = Dendrogram(
        axes,
        findings.space.tree(component),
        looks["name"].iloc[members].tolist(),
        None if classes is None or len(members) > _MOST_LEAVES else classes.iloc[members],
        _MOST_LEAVES,
    )
    panels.when_resized(axes, dendrogram)


def _largest_component(findings: Findings) -> tuple[int, str]:
    """Return the largest connected component, and an ending for titles if there are several."""
    component = int(findings.space.sizes.argmax())
    return component, f", component {component + 1}" * (len(findings.space.sizes) > 1)


def matrix(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw the similarities of the largest connected component, in the order of its tree."""
    component, which = _largest_component(findings)
    count = len(findings.space.members(component))
    side = max(4.0, 0.105 * count) + 1.8 if count <= MOST_NAMED else 6.5
    draw = partial(_matrix, findings, looks, component)
    return [Picture("similarity-matrix", f"Similarity matrix{which}", draw, side, side + 0.7)]


def _matrix(findings: Findings, looks: pd.DataFrame, component: int, axes: Axes) -> None:
    order = findings.space.matrix_order(component)
    values = findings.space.matrix(component)[np.ix_(order, order)]
    low, high = np.quantile(values[np.triu_indices(len(values), 1)], [0.02, 0.99])
    side, edge = min(len(order), _MOST_CELLS), len(order) - 0.5
    cells = Image.fromarray(values.astype(np.float32)).resize((side, side), Image.Resampling.BOX)
    drawn = axes.imshow(
        np.asarray(cells),
        "Blues",
        vmin=low,
        vmax=high,
        interpolation="none",
        extent=(-0.5, edge, edge, -0.5),
    )
    colour_bar(axes, drawn, "Log similarity")
    # If there are many objects, an evenly spaced sample of names shows what each cluster holds.
    shown = np.arange(len(order))[:: 1 if len(order) <= MOST_NAMED else -(-len(order) // 50)]
    names = [
        short(each) for each in looks["name"].iloc[findings.space.members(component)[order[shown]]]
    ]
    names = [shortened(each, 6.5, 0.27 * panels.cell_of(axes).min()) for each in names]
    axes.set_yticks(shown, names, size=6.5, parse_math=False)
    axes.set_xticks(shown, names, size=6.5, parse_math=False, rotation=90)
    axes.tick_params(length=1.5, width=0.5, pad=1.5)
    axes.spines[:].set_visible(False)


def dimensions(table: pd.DataFrame | None, reported: int | None) -> list[Picture]:
    if table is None or reported is None:
        return []
    title = "How many dimensions are needed?"
    return [Picture("dimensions", title, partial(_dimensions, table))]


def _dimensions(table: pd.DataFrame, axes: Axes) -> None:
    best, reported = table["val_log_loss"].min(), table[table["reported"]]
    low, high = best + table["diff_best_low"], best + table["diff_best_high"]
    axes.vlines(table["dim"], low, high, PALE, label="95% interval of the gap to the lowest")
    axes.plot(table["dim"], table["val_log_loss"], "o-", color=GREY, markersize=4, linewidth=0.8)
    axes.plot(reported["dim"], reported["val_log_loss"], "D", color=ORANGE, label="Reported")
    axes.set(xlabel="Number of dimensions", ylabel="Held-out log loss")
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    panels.legend_below(axes)
