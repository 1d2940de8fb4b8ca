"""Names and images on a map: every object gets one, as near to its dot as there is room."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.textpath import text_to_path
from PIL import Image

from search.reporting.figures.drawing import PALE, short, styled
from trainables.data.answers import Floats

#: More objects are named in print, as their images would make a file too large to open.
MOST_IMAGES = 500
#: In points: the size of a name and of an image, the least side of a map, and a cell of its grid.
_FONT, _IMAGE, _LEAST_SIDE, _CELL = 7, 30, 340, 2
#: A map has this many times the area of its labels.
_ROOM = 4


class Labels:
    """The labels of some objects, from a table with their `name` and any `thumbnail`."""

    def __init__(self, looks: pd.DataFrame) -> None:
        self._names = [short(name, 28) for name in looks["name"]]
        has_images = "thumbnail" in looks and len(looks) <= MOST_IMAGES
        self._images: list[bytes] = looks["thumbnail"].tolist() if has_images else []
        self._boxes = np.full((len(looks), 2), _IMAGE + 2.0)
        if not has_images:
            with styled():
                self._boxes[:] = [(width(name, _FONT) + 3, _FONT + 1) for name in self._names]
        #: The side, in points, of a square map that has room for them all.
        self.side = max(float(np.sqrt(_ROOM * self._boxes.prod(axis=1).sum())), _LEAST_SIDE)

    def draw(self, axes: Axes, places: Floats, scale: float, edges: Sequence[str] | None) -> None:
        """Label places on axes whose limits are square. `scale` shrinks them for small axes."""
        corner, span = np.array([axes.get_xlim()[0], axes.get_ylim()[0]]), np.ptp(axes.get_xlim())
        dots = (places - corner) / span * self.side
        centres = free_spots(dots, self._boxes, self.side, avoid_dots=not self._images)
        touching = dots.clip(centres - self._boxes / 2, centres + self._boxes / 2)
        apart = np.linalg.norm(touching - dots, axis=1) > (0 if self._images else 5)
        lines = corner + np.stack([dots, touching], axis=1)[apart] * span / self.side
        axes.add_collection(LineCollection(lines, colors=PALE, linewidths=0.5, zorder=0))
        for row, at in enumerate(corner + centres * span / self.side):
            if self._images:
                image(axes, self._images[row], at, scale * _IMAGE, edges[row] if edges else None)
            else:
                text = axes.text(
                    at[0], at[1], self._names[row], ha="center", va="center", size=scale * _FONT
                )
                text.set_in_layout(False)


def width(text: str, size: float) -> float:
    font = FontProperties(size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def image(axes: Axes, png: bytes, at: Sequence[float], side: float, edge: str | None) -> None:
    pixels = np.asarray(Image.open(io.BytesIO(png)))
    frame = {"edgecolor": edge or PALE, "linewidth": 1.4 if edge else 0.4}
    box = OffsetImage(pixels, zoom=side / len(pixels))
    artist = AnnotationBbox(box, (at[0], at[1]), pad=0.02, bboxprops=frame, annotation_clip=False)
    axes.add_artist(artist).set_in_layout(False)


def free_spots(dots: Floats, boxes: Floats, side: float, avoid_dots: bool) -> Floats:
    """Return a centre for each (width, height) box within a square, so that no two overlap.

    Each takes the nearest free spot to its dot. Those in the middle go first, and so push outwards.
    """
    count, dots = int(side / _CELL), dots / _CELL
    taken, centres = np.zeros((count, count), np.int32), dots.copy()
    if avoid_dots:
        for shift in np.ndindex(2, 2):
            taken[tuple((dots - 0.5 + shift).astype(int).clip(0, count - 1).T)] = 1
    for row in np.linalg.norm(dots - np.median(dots, axis=0), axis=1).argsort(kind="stable"):
        size = across, up = np.ceil(boxes[row] / _CELL).astype(int)
        for reach in (*(6 * 2 ** np.arange(int(np.log2(count / 6)) + 1)), count):
            low = (dots[row] - size / 2 - reach).astype(int).clip(0)
            high = (dots[row] + size / 2 + reach).astype(int) + 1
            window = taken[low[0] : high[0], low[1] : high[1]]
            sums = np.pad(window.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
            inside = (
                sums[across:, up:]
                - sums[:-across, up:]
                - sums[across:, :-up]
                + sums[:-across, :-up]
            )
            if len(free := np.argwhere(inside == 0) + low):
                x, y = corner = free[np.square(free + size / 2 - dots[row]).sum(axis=1).argmin()]
                taken[x : x + across, y : y + up], centres[row] = 1, corner + size / 2
                break
    return centres * _CELL
