"""The map of objects: for each group and view, by principal axes and by t-SNE."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from PIL import Image
from threadpoolctl import threadpool_limits

from search.findings.tables import Findings
from search.reporting.drawing import BLUE, CLASSES, GREY, WIDTH, Picture, short
from trainables.data.answers import Floats, Indices
from trainables.stats.geometry import principal_axes

#: Of groups, the largest are drawn until there are this many maps; of a group, the best known.
MOST_MAPS, MOST_DRAWN = 32, 2000
#: t-SNE has nothing to add to the axes of fewer objects.
FEWEST_FOR_TSNE = 10
_THUMBNAIL = 20  # points

#: Turns coordinates into places on the page, and the labels of its two axes.
Layout = Callable[[Floats], tuple[Floats, list[str]]]


@dataclass(frozen=True)
class Maps:
    pictures: list[Picture]
    groups_drawn: int


def maps(findings: Findings, objects: pd.DataFrame, seed: int) -> Maps:
    sizes, views = np.bincount(findings.answers.groups()), findings.model.points.shape[1]
    drawn = np.sort(np.argsort(-sizes, kind="stable")[: max(MOST_MAPS // views, 1)])
    pictures = [
        picture
        for group in drawn.tolist()
        for view in range(views)
        for picture in group_maps(findings, objects, group, view, seed).values()
    ]
    return Maps(pictures, len(drawn))


def group_maps(
    findings: Findings, objects: pd.DataFrame, group: int, view: int, seed: int
) -> dict[str, Picture]:
    """Return the maps of one view of one group, both counted from 0, by their method."""
    groups, points = findings.answers.groups(), findings.model.points
    best_known = np.argsort(-findings.answers.per_object(), kind="stable")
    members = best_known[groups[best_known] == group][:MOST_DRAWN]
    table = objects.reindex(range(len(groups))).assign(name=findings.answers.objects).iloc[members]
    which = [f"group {group + 1}"] * bool(groups.any()) + [f"view {view + 1}"] * (
        points.shape[1] > 1
    )
    own, pictures = points[members, view], {}
    layouts: dict[str, Layout] = {"Principal axes": _by_principal_axes}
    if len(own) >= FEWEST_FOR_TSNE and _turned(own).var(axis=0).sum():
        layouts["t-SNE"] = partial(_by_tsne, seed=seed)
    for title, layout in layouts.items():
        method, draw = title.lower().replace(" ", "-"), partial(_map, layout, own, table)
        name = "-".join(["map", *which, method]).replace(" ", "-")
        if layout is _by_principal_axes and findings.model.has_own_axes:
            title, draw = "Its two widest axes", partial(_map, _by_axes, own, table)
        pictures[method] = Picture(name, ", ".join([title, *which]), draw, WIDTH)
    return pictures


def _map(layout: Layout, points: Floats, objects: pd.DataFrame, axes: Axes) -> None:
    places, labels = layout(points)
    axes.set(xlabel=labels[0], ylabel=labels[1], xticks=[], yticks=[])
    _draw(axes, places, objects)


def _turned(points: Floats) -> Floats:
    centre, turn = principal_axes(points)
    return (points - centre) @ turn


def _by_principal_axes(points: Floats) -> tuple[Floats, list[str]]:
    return _by_axes(_turned(points))


def _by_axes(turned: Floats) -> tuple[Floats, list[str]]:
    spread = turned.var(axis=0)
    labels = [
        f"axis {axis}: {share:.0%} of the variance"
        if spread.sum()
        else "all objects are at one point"
        for axis, share in enumerate(spread[:2] / (spread.sum() or 1), 1)
    ]
    places = turned[:, :2]
    if len(labels) == 1:  # On a line, each would hide the next.
        order = turned[:, 0].argsort().argsort() / len(turned) * np.ptp(turned)
        places, labels = np.column_stack([turned, order]), [*labels, "order along that axis"]
    return places, labels


def _by_tsne(points: Floats, seed: int) -> tuple[Floats, list[str]]:
    from sklearn.manifold import TSNE

    turned, (places, _) = _turned(points), _by_principal_axes(points)
    start = places / places[:, 0].std() * 1e-4
    method = TSNE(perplexity=min(30, (len(points) - 1) / 3), init=start, random_state=seed)
    with threadpool_limits(1):  # Its threads stall on a machine that is busy.
        spread_out = method.fit_transform(turned / turned.std())
    return spread_out, ["only near neighbours are meaningful", ""]


def _draw(axes: Axes, places: Floats, objects: pd.DataFrame) -> None:
    """Draw every object as a dot, and add images or names to as many as do not hide each other."""
    centre, span = (places.max(axis=0) + places.min(axis=0)) / 2, np.ptp(places, axis=0).max() or 1
    axes.set(
        xlim=centre[0] + span * np.array([-0.6, 0.6]), ylim=centre[1] + span * np.array([-0.6, 0.6])
    )
    axes.set_aspect("equal")
    classes = sorted(set(objects["label"])) if "label" in objects else []
    if 1 < len(classes) <= len(CLASSES):
        for label, colour in zip(classes, CLASSES, strict=False):
            own = places[(objects["label"] == label).to_numpy()]
            axes.scatter(own[:, 0], own[:, 1], s=14, color=colour if label else GREY, linewidths=0)
        names = [short(label, 16) or "no label" for label in classes]
        legend = axes.legend(
            axes.collections,
            [" "] * len(names),
            loc="upper center",
            bbox_to_anchor=(0.5, -0.07),
            ncols=3,
        )
        for text, name in zip(legend.get_texts(), names, strict=True):  # It would drop a `_name`.
            text.set_text(name)
    else:
        axes.scatter(
            places[:, 0], places[:, 1], s=14 if len(places) < 300 else 5, color=BLUE, linewidths=0
        )

    on_page = (places - centre) / (1.2 * span) * 72 * (WIDTH - 0.7)
    if "thumbnail" in objects:
        for row in _apart(on_page, np.full((len(places), 2), 0.8 * _THUMBNAIL)):
            image = Image.open(io.BytesIO(objects["thumbnail"].iloc[row]))
            box = OffsetImage(np.asarray(image), zoom=_THUMBNAIL / image.width)
            label = objects["label"].iloc[row] if 1 < len(classes) <= len(CLASSES) else ""
            edge = {
                "edgecolor": CLASSES[classes.index(label)] if label else GREY,
                "linewidth": 1 if label else 0.3,
            }
            artist = AnnotationBbox(box, tuple(places[row]), pad=0.02, bboxprops=edge)
            axes.add_artist(artist).set_in_layout(False)
        return
    names = [short(name) for name in objects["name"]]
    widths = np.array([4.4 * len(name) + 2 for name in names])
    # A name stands above its dot, and leans away from the nearer side of the page.
    lean = np.clip(-on_page[:, 0] / 100, -1, 1) * widths / 2
    on_page[:, 0] += lean
    for row in _apart(on_page, np.column_stack([widths, np.full(len(names), 9)])):
        text = axes.annotate(
            names[row],
            tuple(places[row]),
            (lean[row], 3),
            textcoords="offset points",
            ha="center",
            size=7,
        )
        text.set_in_layout(False)


def _apart(centres: Floats, sizes: Floats) -> Indices:
    """Return the boxes that overlap no earlier one that was kept."""
    kept: list[int] = []
    for row in range(len(centres)):
        near = np.abs(centres[kept] - centres[row]) < (sizes[kept] + sizes[row]) / 2
        if not near.all(axis=1).any():
            kept.append(row)
    return np.array(kept)
