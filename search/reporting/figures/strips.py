"""A strip for each axis of an embedding: all objects along it, and those at its ends by name."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from search.findings.attributes import clear
from search.findings.tables import Findings
from search.reporting.figures import labels, panels
from search.reporting.figures.colouring import class_colours, class_name
from search.reporting.figures.drawing import BLUE, PALE, sentence_case
from search.reporting.figures.lettering import LINE, short, shortened, width
from trainables.data.answers import Floats

_AT_AN_END = 4
#: In points: the lowest strip that can be read, and the width below which a heading is brief.
_LOWEST, _NARROW = 25, 400
#: The dots of more objects are drawn as pixels, which keeps the file small.
_MOST_VECTOR_DOTS = 300


class Strips:
    """An adjustment that draws the first `count` axes, or as many as fit. Its unit is the point."""

    def __init__(self, axes: Axes, findings: Findings, looks: pd.DataFrame, count: int) -> None:
        self._axes, self._findings, self._looks, self._count = axes, findings, looks, count
        self._drawn: list[Artist] = []
        self._width = self._height = 0.0

    def __call__(self) -> bool:
        axes, (across, up) = self._axes, panels.size_of(self._axes)
        if abs(across - self._width) + abs(up - self._height) < 1:
            return False
        self._width, self._height = across, up
        for each in self._drawn:
            each.remove()
        before, count = set(axes.get_children()), int(np.clip(up / _LOWEST, 1, self._count))
        axes.set(xlim=(0, across), ylim=(up, 0))
        for row in range(count):
            self._strip(row, row * up / count, up / count)
        self._drawn = [each for each in axes.get_children() if each not in before]
        for each in self._drawn:
            each.set_in_layout(False)
        total, note = len(self._findings.axes), axes.get_xlabel()
        axes.set_xlabel(f"First {count} of {total} axes" if count < total else "")
        return bool(note) != (count < total)

    def _strip(self, row: int, top: float, height: float) -> None:
        is_narrow = self._width < _NARROW
        size = 6.5 if is_narrow or height < 40 else 8
        values = list(self._findings.space.coordinates.values())[row]
        colours, used = self._heading(row, top, size)
        top, height, margin = (
            top + used,
            height - used - 2,
            (0.34 if is_narrow else 0.26) * self._width,
        )
        across = (values - values.min()) / (np.ptp(values) or 1) * (self._width - 2 * margin - 10)
        jitter = np.random.RandomState(0).uniform(0.25, 0.75, len(values))
        are_many = len(values) > _MOST_VECTOR_DOTS
        self._axes.scatter(
            margin + 5 + across,
            top + height * jitter,
            3 if are_many else 6 if is_narrow else 12,
            colours,
            linewidths=0,
            rasterized=are_many,
        )
        order, count = values.argsort(kind="stable"), min(_AT_AN_END, len(values) // 2)
        self._end(self._looks.iloc[order[::-1][:count]], top, height, margin, is_high=True)
        if (values < 0).any():  # Otherwise most objects are near 0, and the low end says nothing.
            self._end(self._looks.iloc[order[:count]], top, height, margin, is_high=False)
        self._axes.axhline(top + height + 1, color=PALE, linewidth=0.5)

    def _heading(self, row: int, top: float, size: float) -> tuple[list[str] | Floats, float]:
        """Write a strip's heading and its key. Return the dots' colours, and the height used."""
        findings, key = self._findings, dict[str, Any]()
        name = findings.space.axis_name(*list(findings.space.coordinates)[row])
        explained, share = clear(findings.attributes), findings.axes["share"].iloc[row]
        brief = f"{sentence_case(name)}: {share:.0%}"
        heading, colours = f"{brief} of variance", [BLUE] * len(self._looks)
        for best in explained[explained["finding"] == name][:1].to_dict("records"):
            column, attribute = findings.object_columns[best["attribute"]], short(best["attribute"])
            heading += f", reflects {attribute} (R² = {best['r2']:.2f})"
            brief += f", {attribute}"
            if classes := class_colours(column):
                colours = [classes[None if pd.isna(each) else each] for each in column]
                key = {class_name(each, 10): colour for each, colour in classes.items()}
            elif pd.api.types.is_numeric_dtype(column):
                shades = colormaps["viridis"].with_extremes(bad=PALE)
                colours = shades(column.rank(pct=True).to_numpy(float, na_value=np.nan))
                key = {"low": shades(0.0), "high": shades(1.0)}
        needed = sum(width(each, size) + 1.8 * size for each in key)
        heading = heading if width(heading, size, True) + needed < self._width else brief
        heading = shortened(heading, size, self._width, bold=True)
        at, down = width(heading, size, True) + size, top + size * 0.7
        self._text(0, down, heading, size, weight="bold")
        if key and at + needed - size > self._width:
            at, down = size / 3, down + size * LINE
        for each, colour in key.items():
            if at + 0.6 * size + width(each, size) > self._width:
                at, down = size / 3, down + size * LINE
            self._axes.plot(at, down, "o", color=colour, markersize=size / 2, clip_on=False)
            self._text(at + 0.6 * size, down, each, size)
            at += width(each, size) + 1.8 * size
        return colours, down + size * 0.6 - top

    def _end(
        self, looks: pd.DataFrame, top: float, height: float, margin: float, is_high: bool
    ) -> None:
        """Show the objects at one end of a strip, the most extreme first."""
        if "thumbnail" in looks:
            side = float(np.clip(height - 2, 8, 30))
            for at, png in enumerate(looks["thumbnail"][: max(int(margin / (side + 2)), 1)]):
                inwards = (at + 0.5) * (side + 2)
                across = self._width - inwards if is_high else inwards
                labels.image(self._axes, png, (across, top + height / 2), side, None)
            return
        size = 7 if height >= len(looks) * 7 * LINE and self._width >= _NARROW else panels.SMALLEST
        names = looks["name"][: max(int(height / size / LINE), 0)]
        across, align = (self._width - margin, "left") if is_high else (margin, "right")
        for at, name in enumerate(names):
            down = top + height / 2 + (at - (len(names) - 1) / 2) * size * LINE
            self._text(across, down, shortened(short(name, 28), size, margin), size, ha=align)

    def _text(self, across: float, down: float, text: str, size: float, **style: Any) -> None:
        self._axes.text(across, down, text, size=size, va="center", parse_math=False, **style)
