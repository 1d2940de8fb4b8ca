"""The figures of the space beside its maps: each axis, the similarities, and the dimensions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from PIL import Image

from search.findings.attributes import clear
from search.findings.tables import Findings
from search.reporting.figures import labels
from search.reporting.figures.drawing import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    Picture,
    class_colours,
    short,
)

MOST_AXES, MOST_NAMED = 32, 150
#: A matrix of more objects is drawn by the means of its blocks.
_MOST_CELLS = 600
_AT_AN_END, _AXES_WIDTH, _AXIS_HEIGHT = 4, 7.5, 0.72


def axis_strips(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw every object along each axis, with those at its ends and what explains it."""
    count = min(len(findings.axes), MOST_AXES)
    if not (count and findings.space.has_common_axes):
        return []
    draw, height = partial(_strips, findings, looks), 0.6 + _AXIS_HEIGHT * count
    return [
        Picture("axes", "The axes in use, and the objects at their ends", draw, height, _AXES_WIDTH)
    ]


def _strips(findings: Findings, looks: pd.DataFrame, axes: Axes) -> None:
    space, explained = findings.space, clear(findings.attributes)
    rows = list(zip(space.coordinates.items(), findings.axes["share"], strict=True))[:MOST_AXES]
    are_many = len(looks) > 300  # Then their dots are drawn as pixels, which keeps the file small.
    jitter = np.random.RandomState(0).uniform(-0.17, 0.17, len(looks))
    for row, ((key, values), share) in enumerate(rows):
        name, colours, key_colours = space.axis_name(*key), [BLUE] * len(values), {}
        heading = f"{name}: {share:.0%} of the variance"
        for best in explained[explained["finding"] == name][:1].to_dict("records"):
            column = findings.object_columns[best["attribute"]]
            heading += f", {short(best['attribute'])} (R² {best['r2']:.2f})"
            if key_colours := class_colours(column):
                colours = [key_colours[None if pd.isna(each) else each] for each in column]
            elif pd.api.types.is_numeric_dtype(column):
                colours = colormaps["viridis"](
                    column.rank(pct=True).to_numpy(float, na_value=np.nan)
                )
                heading += ": dark is low"
        across = 0.27 + 0.46 * (values - values.min()) / (np.ptp(values) or 1)
        axes.scatter(
            across, row + jitter, 3 if are_many else 12, colours, linewidths=0, rasterized=are_many
        )
        axes.text(0, row - 0.4, heading, size=8, weight="bold", va="center")
        at = 1.15 * labels.width(heading, 8) + 8
        for each, colour in key_colours.items():
            text = f"● {'blank' if each is None else short(str(each), 10)}"
            style: dict[str, Any] = {
                "textcoords": "offset points",
                "color": colour,
                "size": 7.5,
                "va": "center",
            }
            axes.annotate(text, (0, row - 0.4), (at, 0), **style).set_in_layout(False)
            at += labels.width(text, 7.5) + 5
        order, count = values.argsort(kind="stable"), min(_AT_AN_END, len(values) // 2)
        _end(axes, looks.iloc[order[::-1][:count]], row, is_high=True)
        if (values < 0).any():
            _end(axes, looks.iloc[order[:count]], row, is_high=False)
        axes.axhline(row + 0.45, color=PALE, linewidth=0.5)
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.55))
    axes.set_axis_off()


def _end(axes: Axes, looks: pd.DataFrame, row: int, is_high: bool) -> None:
    for place, each in enumerate(looks.to_dict("records")):
        if "thumbnail" in each:
            inwards = 0.03 + 0.063 * place
            labels.image(
                axes, each["thumbnail"], (1 - inwards if is_high else inwards, row + 0.07), 30, None
            )
        else:
            at, side = (0.75, "left") if is_high else (0.25, "right")
            axes.text(
                at,
                row - 0.17 + 0.155 * place,
                short(each["name"], 28),
                size=7,
                ha=side,
                va="center",
            )


def matrix(findings: Findings, looks: pd.DataFrame) -> list[Picture]:
    """Draw the similarities of the largest group, with alike objects side by side."""
    group = int(findings.space.sizes.argmax())
    count = len(findings.space.members(group))
    side = max(4.6, 0.105 * count) + 1.3 if count <= MOST_NAMED else 6.5
    which = f" of group {group + 1}" * (len(findings.space.sizes) > 1)
    draw = partial(_matrix, findings, looks, group)
    return [Picture("similarity-matrix", f"Similarities{which}, clustered", draw, side, side + 0.9)]


def _matrix(findings: Findings, looks: pd.DataFrame, group: int, axes: Axes) -> None:
    order = findings.space.matrix_order(group)
    values = findings.space.matrix(group)[np.ix_(order, order)]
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
    axes.figure.colorbar(drawn, ax=axes, shrink=0.5, fraction=0.04, label="log similarity")
    # Of many objects an even sample is named, which tells what each cluster holds.
    shown = np.arange(len(order))[:: 1 if len(order) <= MOST_NAMED else -(-len(order) // 50)]
    names = [
        short(each) for each in looks["name"].iloc[findings.space.members(group)[order[shown]]]
    ]
    axes.set_yticks(shown, names, size=6.5)
    axes.set_xticks(shown, names, size=6.5, rotation=90)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def dimensions(table: pd.DataFrame | None, reported: int | None) -> list[Picture]:
    if table is None or reported is None:
        return []
    title = "Held-out loss by number of dimensions"
    return [Picture("dimensions", title, partial(_dimensions, table))]


def _dimensions(table: pd.DataFrame, axes: Axes) -> None:
    best, reported = table["val_log_loss"].min(), table[table["reported"]]
    axes.vlines(
        table["dim"], best + table["diff_best_low"], best + table["diff_best_high"], color=PALE
    )
    axes.plot(table["dim"], table["val_log_loss"], "o-", color=GREY, markersize=4, linewidth=0.8)
    axes.plot(reported["dim"], reported["val_log_loss"], "D", color=ORANGE, label="reported")
    axes.set(
        xlabel="dimensions of the reference model",
        ylabel="held-out log loss, with the 95%\ninterval of its gap to the lowest",
    )
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.legend()
