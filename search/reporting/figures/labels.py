"""Names or images on a map, each as near to its object's dot as the others allow."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from PIL import Image

from search.reporting.figures import panels
from search.reporting.figures.drawing import GREY, PALE, styled
from search.reporting.figures.lettering import short, shortened, width
from trainables.data.answers import Floats

#: A map of more objects shows their names, because their images would make its file too large.
MOST_IMAGES = 500
#: In points: the usual and the smallest size of a name, and of an image.
_FONTS, _IMAGES = (7, panels.SMALLEST), (30, 12)
#: In points: the least side of a map in the report, and a cell of the grid that labels lie on.
_LEAST_SIDE, _CELL = 340, 2
#: The area of a map over that of its labels: in the report, and at least if all are to be shown.
_AMPLE, _ENOUGH = 4, 2.6
#: On a map that is too small for all labels: how many points a label may be from its dot, and the
#: share of the map's width that a name may take.
_FARTHEST, _WIDEST = 12, 0.6


class Labels:
    """The labels of some objects, from a table with their `name` and any `thumbnail`."""

    def __init__(self, looks: pd.DataFrame) -> None:
        self.names = [short(name, 28) for name in looks["name"]]
        has_images = "thumbnail" in looks and len(looks) <= MOST_IMAGES
        self.images: list[bytes] = looks["thumbnail"].tolist() if has_images else []
        self._sizes = _IMAGES if has_images else _FONTS
        #: The side, in points, of a square map that holds them all at their usual size.
        self.side = max(float(np.sqrt(_AMPLE * self._area(self._sizes[0]))), _LEAST_SIDE)

    def boxes(self, size: float, names: Sequence[str]) -> Floats:
        """Return the width and height of each label at a size of font or image, in points."""
        if self.images:
            return np.full((len(self.images), 2), size + 2.0)
        with styled():
            widths = np.array([width(name, _FONTS[0]) for name in names]) * size / _FONTS[0]
        return np.column_stack([widths + 2, np.full(len(widths), size + 1)])

    def _area(self, size: float) -> float:
        return float(self.boxes(size, self.names).prod(axis=1).sum())

    def size_for(self, area: float) -> tuple[float, bool]:
        """Return the size of the labels on a map of some area, and whether they all fit."""
        usual, smallest = self._sizes
        # The margins of a map in the report can take a little of its `side`.
        size = usual * np.sqrt(1.15 * area / (_AMPLE * self._area(usual)))
        return float(np.clip(size, smallest, usual)), bool(area >= _ENOUGH * self._area(smallest))

    def draw(self, axes: Axes, points: Floats, edges: Sequence[str] | None) -> None:
        """Label the objects at some points. Images are framed in the colours of `edges`."""
        axes.add_artist(_Placer(self, axes, points, edges))


class _Placer(Artist):
    """An artist that positions a map's labels just before they are drawn, for the map's size."""

    def __init__(
        self, labels: Labels, axes: Axes, points: Floats, edges: Sequence[str] | None
    ) -> None:
        super().__init__()
        self.set(zorder=-1, in_layout=False)
        self._labels, self._on, self._points = labels, axes, points
        self._placed_for: list[float] = []
        self._lines = LineCollection([], linewidths=0.5, zorder=0)
        axes.add_collection(self._lines, autolim=False)
        self._images = [
            image(axes, png, points[row], _IMAGES[0], edges[row] if edges else None)
            for row, png in enumerate(labels.images)
        ]
        self._texts = [
            axes.text(x, y, name, ha="center", va="center", size=_FONTS[0], in_layout=False)
            for (x, y), name in zip(points, labels.names, strict=True)
            if not labels.images
        ]

    def draw(self, renderer: RendererBase) -> None:
        limits, sides = self._on.viewLim, panels.size_of(self._on)
        if (view := [*limits.bounds, *sides.round(1)]) != self._placed_for:
            self._placed_for = view
            self._place(limits.p0, limits.size / sides, sides)

    def _place(self, corner: Floats, per_point: Floats, sides: Floats) -> None:
        dots = (self._points - corner) / per_point
        size, all_fit = self._labels.size_for(sides.prod())
        names = self._labels.names
        if self._texts and not all_fit:
            with styled():
                names = [shortened(each, size, _WIDEST * sides[0]) for each in names]
        boxes, centres = self._labels.boxes(size, names), np.full_like(dots, np.nan)
        seen = ((dots >= 0) & (dots <= sides)).all(axis=1)
        # An image may cover its own dot, unless it could also hide a dot that gets no image.
        avoid_dots, farthest = not (self._images and all_fit), np.inf if all_fit else _FARTHEST
        if seen.any():
            centres[seen] = free_spots(dots[seen], boxes[seen], sides, avoid_dots, farthest)
        touching = dots.clip(centres - boxes / 2, centres + boxes / 2)
        apart = np.linalg.norm(touching - dots, axis=1) > (3 if all_fit and self._texts else 0)
        self._lines.set_color(PALE if all_fit else GREY)
        self._lines.set_segments(list(corner + np.stack([dots, touching], 1)[apart] * per_point))
        for row, (x, y) in enumerate(corner + np.nan_to_num(centres) * per_point):
            is_shown = not np.isnan(centres[row, 0])
            if self._images:
                frame, pixels = self._images[row]
                frame.xy = frame.xybox = x, y
                frame.set_visible(is_shown)
                pixels.set_zoom(size / len(np.asarray(pixels.get_data())))
            else:
                self._texts[row].set(
                    text=names[row], position=(x, y), fontsize=size, visible=is_shown
                )


def image(
    axes: Axes, png: bytes, at: Sequence[float], side: float, edge: str | None
) -> tuple[AnnotationBbox, OffsetImage]:
    """Draw an image whose `side` is in points. Return its frame, and the image inside."""
    pixels = np.asarray(Image.open(io.BytesIO(png)))
    style = {"edgecolor": edge or PALE, "linewidth": 1.4 if edge else 0.4}
    box = OffsetImage(pixels, zoom=side / len(pixels))
    frame = AnnotationBbox(box, (at[0], at[1]), pad=0.02, bboxprops=style, annotation_clip=False)
    axes.add_artist(frame).set_in_layout(False)
    return frame, box


def free_spots(
    dots: Floats, boxes: Floats, sides: Floats | float, avoid_dots: bool, farthest: float = np.inf
) -> Floats:
    """Return a centre for each (width, height) box within a rectangle, so that no two overlap.

    Each box takes the free spot nearest to its dot. Those in the middle go first, and so push the
    others outwards. If `farthest` limits the distance, the outermost go first, since they say most
    about the axes, and a box that finds no spot gets NaN.
    """
    counts, dots = (np.broadcast_to(sides, 2) / _CELL).astype(int).clip(1), dots / _CELL
    taken, centres = np.zeros(counts, np.int32), np.full_like(dots, np.nan)
    if avoid_dots:
        for shift in np.ndindex(2, 2):
            taken[tuple((dots - 0.5 + shift).astype(int).clip(0, counts - 1).T)] = 1
    most = min(counts.max(), farthest / _CELL)
    reaches = [*(each for each in 6 * 2 ** np.arange(12) if each < most), most]
    order = np.linalg.norm(dots - np.median(dots, axis=0), axis=1).argsort(kind="stable")
    for row in order if np.isinf(farthest) else order[::-1]:
        size = across, up = np.ceil(boxes[row] / _CELL).astype(int)
        for reach in reaches:
            # Where the distance is limited, it is measured from the edge of the box.
            half = size / (2 if np.isinf(farthest) else 1) + reach
            low, high = (dots[row] - half).astype(int).clip(0), (dots[row] + half).astype(int) + 1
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
