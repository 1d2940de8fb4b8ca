"""Fitting a figure's text to its axes, which may be a small panel of a user's own figure.

The size of some axes is known only after their figure is laid out, and the layout depends on the
text. So whatever depends on the size is registered with `when_resized`, and `lay_out` alternates
between the layout and those functions until neither changes.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubplotParams
from matplotlib.gridspec import GridSpec, SubplotSpec
from matplotlib.layout_engine import LayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import Locator
from matplotlib.transforms import ScaledTranslation

from search.reporting.figures.lettering import LINE, shortened, width, wrapped
from trainables.data.answers import Floats

#: Font sizes in points: the smallest that journals accept, and that of a small panel's labels.
SMALLEST, _SMALL = 6.0, 7.0
_MOST_ROUNDS = 5
#: The margins that `arrange` last gave to each figure that has no layout engine.
_MARGINS: WeakKeyDictionary[Figure, dict[str, float]] = WeakKeyDictionary()

#: Adapts something to the size of its axes, and returns True if that may change their layout.
Adjustment = Callable[[], bool]


class _Adjuster(Artist):
    """An artist that draws nothing. It keeps an adjustment with its axes."""

    def __init__(self, adjust: Adjustment) -> None:
        super().__init__()
        self.adjust = adjust
        self.set(visible=False, in_layout=False)


def when_resized(axes: Axes, adjust: Adjustment) -> None:
    """Call `adjust` now, and again whenever the figure is laid out by `lay_out`."""
    axes.add_artist(_Adjuster(adjust))
    adjust()


def lay_out(figure: Figure, engine: LayoutEngine | None, fewest_rounds: int = 1) -> None:
    """Lay a figure out with an `engine`, if any, and adapt every panel's text to the result."""
    adjusters = [
        each for axes in figure.axes for each in axes.artists if isinstance(each, _Adjuster)
    ]
    for done in range(1, _MOST_ROUNDS + 1):
        if engine:
            with warnings.catch_warnings():  # The text may be too large until it is adapted.
                warnings.filterwarnings("ignore", ".*[ _]layout not applied")
                engine.execute(figure)
        if not sum(each.adjust() for each in adjusters) and done >= fewest_rounds:
            return


def arrange(axes: Axes) -> None:
    """Lay out a user's figure with its own engine, or else tightly unless the user set margins."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    engine, margins = figure.get_layout_engine(), vars(figure.subplotpars)
    specs = [each.get_subplotspec() for each in figure.axes]
    is_plain = (
        engine is None
        and not figure.subfigs
        and margins == _MARGINS.get(figure, vars(SubplotParams()))
        and not any(map(_has_own_margins, specs))
    )
    # Square axes take several rounds to settle, even if no text changes.
    lay_out(figure, TightLayoutEngine(pad=0.5) if is_plain else engine, fewest_rounds=3)
    if is_plain:
        _MARGINS[figure] = dict(margins)


def _has_own_margins(spec: SubplotSpec | None) -> bool:
    """Return True if axes were positioned by hand, or on a grid whose margins were set."""
    grid = spec.get_topmost_subplotspec().get_gridspec() if spec else None
    return not isinstance(grid, GridSpec) or bool(grid.locally_modified_subplot_params())


def size_of(axes: Axes) -> Floats:
    """Return the width and height of the axes' frame, in points."""
    return np.asarray(axes.get_position().size * _figure_size(axes))


def _figure_size(axes: Axes) -> Floats:
    return np.asarray(np.array(axes.figure.bbox.size) * 72 / axes.figure.dpi)


def cell_of(axes: Axes) -> Floats:
    """Return the width and height, in points, that the axes and their text have in the figure."""
    if (spec := axes.get_subplotspec()) is None:
        return size_of(axes)
    size = _figure_size(axes)
    for each in {spec, spec.get_topmost_subplotspec()}:
        grid = each.get_gridspec()
        widths, heights = np.array(grid.get_width_ratios()), np.array(grid.get_height_ratios())
        size[0] *= widths[each.colspan].sum() / widths.sum()
        size[1] *= heights[each.rowspan].sum() / heights.sum()
    return size


def use_small_fonts(axes: Axes) -> None:
    axes.tick_params(labelsize=_SMALL - 0.5, pad=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set_fontsize(_SMALL)
        axis.labelpad = 2


def title_size(axes: Axes) -> float:
    return _font(axes.xaxis.label) + 1


def _font(text: Text) -> float:
    return float(text.get_fontproperties().get_size_in_points())


class Wrapping:
    """An adjustment that breaks a title or the label of an axis into lines that fit."""

    def __init__(self, axes: Axes, text: Text) -> None:
        self._axes, self._text = axes, text
        self._given = self._shown = text.get_text()

    def __call__(self) -> bool:
        axes, before = self._axes, self._text.get_text()
        if before != self._shown:  # The user has replaced it.
            self._given = before
        # A square frame may leave part of its allotted area empty, and text can extend into that.
        frame, allotted = size_of(axes), _allotted(axes)
        limit = (frame[0] + allotted[0]) / 2
        for index, axis in enumerate((axes.xaxis, axes.yaxis)):
            limit = allotted[index] if self._text is axis.label else limit
        self._shown = wrapped(self._given, _font(self._text), limit)
        self._text.set_text(self._shown)
        return self._shown.count("\n") != before.count("\n")


def _allotted(axes: Axes) -> Floats:
    return np.asarray(axes.get_position(original=True).size * _figure_size(axes))


class Thinned(Locator):
    """Another locator's ticks, of which only every second or third is kept if labels overlap."""

    def __init__(self, locator: Locator, upright: bool) -> None:
        self._locator, self._upright = locator, upright

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        ticks, slack = np.asarray(self._locator(), float), 1e-9 * (high - low)
        ticks = ticks[(ticks >= low - slack) & (ticks <= high + slack)]
        if len(ticks) < 2:
            return list(ticks)
        is_x, size = axis is axis.axes.xaxis, _font(axis.get_major_ticks(1)[0].label1)
        *scaled, start, end = axis.get_transform().transform([*ticks, low, high]).ravel()
        at = np.array(scaled) / (end - start) * size_of(axis.axes)[0 if is_x else 1]
        lengths = np.full(len(ticks), size * 1.05)
        if is_x and self._upright:
            labels = axis.get_major_formatter().format_ticks(list(ticks))
            lengths = np.array([width(each, size) + size / 2 for each in labels])
        for step in range(1, len(ticks) + 1):
            kept = slice(int(np.abs(ticks).argmin()) % step, None, step)  # Any 0 is kept.
            if (np.abs(np.diff(at[kept])) >= (lengths[kept][1:] + lengths[kept][:-1]) / 2).all():
                break
        return list(ticks[kept])

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._locator.nonsingular(v0, v1)


def thin_ticks(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        if not isinstance(locator := axis.get_major_locator(), Thinned):
            upright = not axis.get_major_ticks(1)[0].label1.get_rotation()
            axis.set_major_locator(Thinned(locator, upright))


def name_rows(
    axes: Axes, names: Sequence[str], noun: str, briefer: Sequence[str] | None = None
) -> None:
    """Name the rows at 0, 1, 2, ... from the top down, and show as many of them as fit.

    The `briefer` names are used if any of the others would have to be cut short.
    """
    axes.tick_params(axis="y", length=0)
    when_resized(axes, _RowNames(axes, names, noun, briefer or names))


class _RowNames:
    """The adjustment behind `name_rows`."""

    def __init__(self, axes: Axes, names: Sequence[str], noun: str, briefer: Sequence[str]):
        self._axes, self._names, self._noun, self._briefer = axes, names, noun, briefer
        self._label, self._shown = axes.get_ylabel(), (0.0, [""])
        self._count = len(names)

    def __call__(self) -> bool:
        axes, total = self._axes, len(self._names)
        height, limit = size_of(axes)[1], 0.46 * cell_of(axes)[0]
        largest = max(title_size(axes) - 2, _SMALL - 0.5)
        size = float(np.clip(height / total / LINE // 0.5 / 2, SMALLEST, largest))
        count = int(np.clip(height / size / LINE, 1, total))
        labels = [wrapped(each, size, limit) for each in self._names[:count]]
        if max(each.count("\n") + 1 for each in labels) * size * LINE > height / count:
            labels = [shortened(each, size, limit) for each in self._briefer[:count]]
        if (size, labels) == self._shown:
            return False
        axes.set_yticks(range(count), labels, size=size, parse_math=False)
        axes.set_ylim(count - 0.5, -0.5)
        if count != self._count:
            axes.set_ylabel(
                f"First {count} of {total} {self._noun}" if count < total else self._label
            )
        self._shown, self._count = (size, labels), count
        return True


class _LegendBelow:
    """An adjustment that keeps a legend below its axes, in as many columns as fit."""

    def __init__(self, axes: Axes, handles: Sequence[Any], names: Sequence[str], title: str):
        self._axes, self._handles, self._names, self._title = axes, handles, names, title
        self._legend: Legend | None = None
        self._form: tuple[Any, ...] = ()

    def __call__(self) -> bool:
        axes = self._axes
        if self._legend and axes.get_legend() is not self._legend:  # The user has replaced it.
            return False
        size = max(_font(axes.xaxis.label) - 1, SMALLEST)
        limit = (size_of(axes)[0] + _allotted(axes)[0]) / 2
        names = [wrapped(each, size, limit - 2 * size) for each in self._names]
        widths = np.array([width(each, size) + 2.8 * size for each in names])
        columns = next(
            count
            for count in range(len(names), 0, -1)
            if count == 1 or sum(map(max, np.array_split(widths, count))) <= limit + size
        )
        columns = -(-len(names) // -(-len(names) // columns))  # The fewest for so many rows.
        axes.apply_aspect()
        text = axes.xaxis.get_tightbbox()
        drop = round((axes.bbox.y0 - text.y0) * 72 / axes.figure.dpi) if text else 0
        drop += 2 * bool(self._title)
        form = names, wrapped(self._title, size, limit), columns, drop
        if form == self._form:
            return False
        self._form, below = form, ScaledTranslation(0, -drop / 72, axes.figure.dpi_scale_trans)
        self._legend = axes.legend(
            self._handles,
            [" "] * len(names),  # Matplotlib would leave out a name that starts with `_`.
            title=form[1],
            ncols=columns,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=axes.transAxes + below,
            **{"fontsize": size, "title_fontsize": size, "frameon": False, "borderpad": 0},
            **{"handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1, "labelspacing": 0.3},
        )
        for label, name in zip(self._legend.get_texts(), names, strict=True):
            label.set(text=name, parse_math=False)
        self._legend.get_title().set_parse_math(False)
        return True


def legend_below(
    axes: Axes, handles: Sequence[Any] = (), names: Sequence[str] = (), title: str = ""
) -> None:
    """Put a legend below the axes, where it hides no data. By default it has what has a label."""
    if not handles:
        handles, names = axes.get_legend_handles_labels()
    names = names or [str(each.get_label()) for each in handles]
    when_resized(axes, _LegendBelow(axes, handles, names, title))
