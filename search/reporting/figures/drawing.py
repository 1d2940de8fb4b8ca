"""What all figures share: their style, their colours, and how they are drawn on axes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from search.reporting.figures import panels

# Okabe and Ito's colours, which colour-blind readers can tell apart.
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
#: In inches. A panel that is narrower or lower than this, and than its picture, gets small fonts.
_SMALL_PANEL = (4.2, 2.6)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

_STYLE = {
    "text.parse_math": False,  # A `$` in an id is only a dollar sign.
    "svg.fonttype": "none",  # Text stays text, in any script that the reader has a font for.
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "svg.hashsalt": "tripletune",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in the report's style, whatever style the user has given Matplotlib."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn when it is asked for. `name` is its file's stem.

    `height` and `width` are in inches. A picture that is not `for_print` gets no PDF, because
    embedding the fonts takes longer than all the drawing.
    """

    name: str
    title: str
    draw: Callable[[Axes], None]
    height: float = 3.4
    width: float = WIDTH
    for_print: bool = True

    def on(self, axes: Axes) -> Axes:
        """Draw on some axes. The text is final only after `panels.lay_out`."""
        across, up = panels.cell_of(axes) / 72 + 0.01
        with styled():
            if across < min(self.width, _SMALL_PANEL[0]) or up < min(self.height, _SMALL_PANEL[1]):
                panels.use_small_fonts(axes)
            title = axes.set_title(self.title, size=panels.title_size(axes))
            self.draw(axes)
            panels.thin_ticks(axes)
            for text in (title, axes.xaxis.label, axes.yaxis.label):
                text.set_parse_math(False)
                panels.when_resized(axes, panels.Wrapping(axes, text))
        return axes

    def with_pyplot(self, axes: Axes | None) -> Axes:
        """Draw on a user's axes, or on a new figure of pyplot's."""
        if axes is None:
            from matplotlib import pyplot

            # A notebook's backend sets some style when it starts, which `styled` would undo.
            figure = pyplot.figure(figsize=(self.width, self.height), layout="tight")
            with styled():
                axes = figure.add_subplot()
        self.on(axes)
        panels.arrange(axes)
        return axes

    def figure(self) -> Figure:
        with styled():
            figure = Figure(figsize=(self.width, self.height))
            self.on(figure.add_subplot())
        return figure


def log_ticks(axis: Axis) -> None:
    """Label a log axis in plain text, since Matplotlib's mathematical text is switched off."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=12))
    axis.set_major_formatter("{x:g}" if low > 1e-4 and high < 1e5 else _power_of_ten)
    axis.set_minor_locator(NullLocator())


def _power_of_ten(value: float, position: float) -> str:
    factor, exponent = f"{value:.0e}".split("e")
    power = "10" + str(int(exponent)).translate(_RAISED)
    return power if factor == "1" else f"{factor}·{power}"


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
