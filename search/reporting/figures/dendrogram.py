"""The objects' tree, with as many leaves as can be named legibly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from search.reporting.figures import panels
from search.reporting.figures.colouring import colour_by
from search.reporting.figures.drawing import BLUE, GREY
from search.reporting.figures.lettering import LINE, short, shortened, width
from trainables.data.answers import Floats


class Dendrogram:
    """An adjustment that draws SciPy's `linkage` matrix, with at most `most` leaves.

    If the objects do not all fit, the lowest merges are left out. A leaf is then a branch, which is
    named after its first object, so the `names` should have the best known objects first.
    """

    def __init__(
        self,
        axes: Axes,
        linkage: Floats,
        names: Sequence[str],
        classes: "pd.Series[Any] | None",
        most: int,
    ) -> None:
        self._axes, self._linkage, self._names, self._most = axes, linkage, names, most
        self._colours = [BLUE] * len(names) if classes is None else colour_by(axes, classes)
        self._lines = LineCollection([], colors=GREY, linewidths=0.8)
        axes.add_collection(self._lines, autolim=False)
        self._dots = axes.scatter([], [], 12, linewidths=0, zorder=3, clip_on=False)
        self._shown = 0.0, [""]
        self._first = list(range(len(names)))  # The first object under each node.
        for pair in linkage[:, :2].astype(int):
            self._first.append(min(self._first[each] for each in pair))
        axes.set_xlim(0, 1.03 * linkage[:, 2].max() or 1)
        axes.tick_params(axis="y", length=0, pad=4)
        axes.spines["left"].set_visible(False)

    def __call__(self) -> bool:
        from scipy.cluster.hierarchy import dendrogram

        axes, count = self._axes, len(self._names)
        height, limit = panels.size_of(axes)[1], 0.5 * panels.cell_of(axes)[0]
        rows = int(np.clip(height / panels.SMALLEST / LINE, 2, min(count, self._most)))
        size = max(
            min(height / rows / LINE // 0.5 / 2, panels.title_size(axes) - 2), panels.SMALLEST
        )
        drawn = dendrogram(self._linkage, rows, "lastp", no_plot=True)
        leaves = drawn["leaves"]
        # SciPy puts the leaves at 5, 15, 25 and so on.
        segments = np.dstack([drawn["dcoord"], np.array(drawn["icoord"]) / 10 - 0.5])
        self._lines.set_segments(list(segments))
        self._dots.set_offsets(np.column_stack([np.zeros(rows), np.arange(rows)]))
        self._dots.set_facecolor([self._colours[each] if each < count else GREY for each in leaves])
        labels = [self._label(each, size, limit) for each in leaves]
        axes.set_yticks(range(rows), labels, size=size, parse_math=False)
        axes.set_ylim(rows - 0.4, -0.6)
        changed, self._shown = (size, labels) != self._shown, (size, labels)
        return changed

    def _label(self, node: int, size: float, limit: float) -> str:
        merge = node - len(self._names)
        others = f" + {int(self._linkage[merge, 3]) - 1:,} more" if merge >= 0 else ""
        name = short(self._names[self._first[node]], 28)
        return shortened(name, size, limit - (width(others, size) if others else 0)) + others
