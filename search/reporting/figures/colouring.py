"""Colouring objects by a column, with a legend for classes and a colour bar for numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.lines import Line2D

from search.reporting.figures import panels
from search.reporting.figures.drawing import CLASSES, GREY, PALE
from search.reporting.figures.lettering import short

#: The colours of more classes than `CLASSES` has. The greys are kept for missing values and others.
_MANY = [to_hex(colormaps["tab20"](at)) for at in (*range(0, 20, 2), *range(1, 20, 2))]
_MANY = [each for each in _MANY if each[1:3] != each[3:5]]


def class_colours(column: "pd.Series[Any]") -> dict[Any, str]:
    """Return a colour for each class, and under None for missing values.

    The result is empty for a quantity, for a single class, and for more classes than colours.
    """
    most = 2 if pd.api.types.is_numeric_dtype(column) else len(CLASSES)
    if not 1 < len(classes := sorted(column.dropna().unique())) <= most:
        return {}
    return dict(zip(classes, CLASSES, strict=False)) | ({None: GREY} if column.hasnans else {})


def is_quantity(column: "pd.Series[Any]") -> bool:
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > 2


def colour_by(axes: Axes, column: "pd.Series[Any]") -> list[str]:
    """Return a colour for each value of a column, and add the legend or colour bar.

    Values such as "#ff0000" are the colours themselves, and get no legend.
    """
    if column.dropna().astype(str).str.fullmatch("#[0-9a-fA-F]{6}").all():
        return [GREY if pd.isna(value) else value for value in column]
    if is_quantity(column):
        return _by_quantity(axes, column)
    counts = column.astype(object).value_counts(sort=False).sort_values(ascending=False)
    classes = list(counts.index[: len(_MANY)])
    if isinstance(column.dtype, pd.CategoricalDtype):
        classes = [each for each in column.cat.categories if each in classes]
    else:
        classes.sort(key=lambda each: (isinstance(each, str), each))
    key = dict(zip(classes, CLASSES if len(classes) <= len(CLASSES) else _MANY, strict=False))
    rest = {f"{len(counts) - len(key):,} others": PALE} if len(counts) > len(key) else {}
    class_legend(axes, str(column.name), key | rest | ({None: GREY} if column.hasnans else {}))
    return [GREY if pd.isna(each) else key.get(each, PALE) for each in column]


def _by_quantity(axes: Axes, column: "pd.Series[Any]") -> list[str]:
    values = np.ma.masked_invalid(column.to_numpy(float, na_value=np.nan))
    shades = colormaps["viridis"].with_extremes(bad=PALE)
    scale = ScalarMappable(Normalize(values.min(), values.max()), shades)
    colour_bar(axes, scale, short(str(column.name), 30))
    if values.mask.any():
        class_legend(axes, "", {None: PALE})
    return [to_hex(tuple(each)) for each in scale.to_rgba(values)]


def colour_bar(axes: Axes, scale: ScalarMappable, label: str) -> None:
    """Draw a labelled colour bar to the right of the axes."""
    thickness = min(0.035, 8 / panels.size_of(axes)[0])  # At most about 8 points.
    bar = axes.figure.colorbar(scale, cax=axes.inset_axes((1 + thickness, 0.15, thickness, 0.7)))
    size = max(panels.title_size(axes) - 2, panels.SMALLEST)
    bar.set_label(label, size=size, parse_math=False)
    bar.ax.tick_params(labelsize=size, length=2, pad=2)
    bar.ax.yaxis.get_offset_text().set_fontsize(size)


def class_legend(axes: Axes, title: str, colours: Mapping[Any, str]) -> None:
    names = [class_name(each, 20) for each in colours]
    panels.legend_below(axes, [*map(dot, colours.values())], names, short(title, 40))


def class_name(value: Any, most: int) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "missing" if value is None else short(str(value), most)


def dot(colour: str, label: str = "", marker: str = "o") -> Line2D:
    """Return an entry for a legend."""
    return Line2D([], [], marker=marker, markersize=4.5, linestyle="", color=colour, label=label)
