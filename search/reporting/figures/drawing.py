"""What all figures share: their style, their colours and their labels."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from search.errors import one_line

# Okabe and Ito's colours, which the colour-blind tell apart.
BLUE, ORANGE, GREEN, RED, GREY, PALE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#6b7280",
    "#c7ccd3",
)
CLASSES = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#8c6d31", "#000000")
#: In inches. A figure of this width stays legible on a phone.
WIDTH = 4.4

_STYLE = {
    "text.parse_math": False,  # `$` in an id is a dollar.
    "svg.fonttype": "none",  # Text stays text, in any script that the reader has a font for.
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "svg.hashsalt": "tripletune",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in the report's style, whatever the user's own settings for Matplotlib are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn when it is asked for. `name` is its file's stem.

    One that is not `for_print` has no PDF, whose fonts take longer than all the drawing.
    """

    name: str
    title: str
    draw: Callable[[Axes], None]
    height: float = 3.2
    width: float = WIDTH
    for_print: bool = True

    def on(self, axes: Axes) -> Axes:
        with styled():
            axes.set_title(self.title)
            self.draw(axes)
        return axes

    def with_pyplot(self, axes: Axes | None) -> Axes:
        """Draw on a user's axes, or on a new figure of pyplot's."""
        if axes is None:
            from matplotlib import pyplot

            # Outside the style, whose end would undo what a notebook's backend sets when it starts.
            figure = pyplot.figure(figsize=(self.width, self.height), layout="tight")
            with styled():
                axes = figure.add_subplot()
        return self.on(axes)

    def figure(self) -> Figure:
        with styled():
            figure = Figure(figsize=(self.width, self.height))
            self.on(figure.add_subplot())
        return figure


def class_colours(column: "pd.Series[Any]") -> dict[Any, str]:
    """Give each class a colour, and None for blanks, unless they are too many or a quantity."""
    most = 2 if pd.api.types.is_numeric_dtype(column) else len(CLASSES)
    if not 1 < len(classes := sorted(column.dropna().unique())) <= most:
        return {}
    return dict(zip(classes, CLASSES, strict=False)) | ({None: GREY} if column.hasnans else {})


def legend_below(axes: Axes, title: str, colours: Mapping[Any, str]) -> None:
    dots = [Line2D([], [], marker="o", linestyle="", color=each) for each in colours.values()]
    below = axes.transAxes + ScaledTranslation(0, -0.25, axes.figure.dpi_scale_trans)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    legend = axes.legend(dots, [" "] * len(dots), title=short(title, 40), ncols=4, **place)
    for text, name in zip(legend.get_texts(), colours, strict=True):  # It would drop a `_name`.
        text.set_text("blank" if name is None else short(str(name), 16))


def short(text: str, most: int = 22) -> str:
    """Shorten an id to a label. Its end is kept, which often tells it from others."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"


def plain_log_ticks(axis: Axis) -> None:
    """Label a log axis with plain numbers, as Matplotlib's mathematical text is switched off."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=8))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())
