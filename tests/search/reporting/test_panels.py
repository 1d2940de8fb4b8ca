"""The figures of a run as small panels of a user's figure, and the figures of its workers."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import linkage

import tripletune as tt
from benchmarks.findings.crowds import study
from search.analysis import AnalysedRun
from search.reporting.figures import panels, people_charts, space_charts
from search.reporting.figures.dendrogram import Dendrogram
from search.reporting.figures.drawing import CLASSES, Picture, log_ticks
from tests.helpers import ROOT
from tests.search.reporting.legibility import drawn_texts, faults
from tests.shortcuts import hurry
from tests.tripletune.conftest import searching_here
from trainables.data.sources.simulate import ids


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A matrix model of two clusters of workers, who attend to different dimensions."""
    folder = tmp_path_factory.mktemp("panels")
    truth = study(0, 6, second=0.7, objects=16, workers=20)
    first, second = truth.points[0].T
    known = {"id": ids("object", 16), "name": ids("a rather long name of a thing ", 16)}
    known |= {"size": first, "side": np.where(second > np.median(second), "up", "down")}
    pd.DataFrame(known).to_csv(folder / "objects.csv", index=False)
    space = {
        "data": {"objects": str(folder / "objects.csv")},
        "split": {"folds": 2},
        "search": {"diagnostics": False},
        "space": {"crowdste": {"ability": {"choices": ["scalar", "matrix"]}, "dim": 3}},
    }
    with searching_here(), pytest.MonkeyPatch.context() as patch:
        hurry(patch)
        return tt.search(truth.table, space, out=folder / "run")


@pytest.fixture(scope="module")
def stored(run):
    return AnalysedRun(run.path)


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("constrained", ["leaderboard", "similarity-matrix"]),
        ("tight", ["viewpoint-weights", "axes"]),
        (None, ["viewpoint-tests", "workers-agreement"]),
    ],
    ids=["constrained", "tight", "no layout"],
)
def test_three_panels_at_a_journals_width_are_legible(run, layout, names):
    figure = Figure(figsize=(7.1, 2.5), layout=layout)
    first, *others = figure.subplots(1, 3)
    run.plot_map(color="size" if layout else "side", ax=first)
    for name, axes in zip(names, others, strict=True):
        run.plot(name, axes)
    assert faults(figure) == []
    assert sum(each.get_visible() for each in first.texts) >= 4


def test_a_users_margins_and_changes_to_a_panel_are_kept(run):
    figure = Figure(figsize=(7.1, 3))
    left, right = figure.subplots(1, 2)
    figure.subplots_adjust(left=0.2, bottom=0.3)
    run.plot_map(ax=left).set_title("A", loc="left")
    left.get_legend().remove()
    run.plot("calibration", right)
    assert (figure.subplotpars.left, figure.subplotpars.bottom) == (0.2, 0.3)
    assert (left.get_title("left"), left.get_legend()) == ("A", None)
    pickle.loads(pickle.dumps(figure)).savefig(io.BytesIO(), format="svg")


def test_rows_that_do_not_fit_are_left_out_and_counted():
    figure, names = Figure(figsize=(2.4, 2)), [f"model {at}" for at in range(40)]
    picture = Picture("rows", "", lambda axes: panels.name_rows(axes, names, "models"))
    axes = picture.with_pyplot(figure.add_subplot())
    shown = [each.get_text() for each in axes.get_yticklabels()]
    assert (faults(figure), shown) == ([], names[: len(shown)])
    assert (len(shown) >= 12, axes.get_ylabel()) == (True, f"First {len(shown)} of 40 models")


def test_the_ticks_of_a_long_log_axis_are_powers_of_ten_that_do_not_overlap():
    def draw(axes):
        axes.set(xscale="log", xlim=(5e-9, 20), yticks=[])
        log_ticks(axes.xaxis)

    figure = Figure(figsize=(1.8, 1.5))
    Picture("log", "", draw).with_pyplot(figure.add_subplot())
    assert faults(figure) == []
    assert {"10⁻⁷", "10¹"} < {text for text, _, _ in drawn_texts(figure)}


def test_the_clusters_maps_share_their_axes_signs_and_scale(run):
    crowd, *clusters = (
        run.plot(name, Figure().add_subplot())
        for name in ("map-principal-axes", "viewpoint-1-map", "viewpoint-2-map")
    )
    assert len({(each.get_xlim(), each.get_ylim()) for each in clusters}) == 1
    common, *seen = (np.array(each.collections[0].get_offsets()) for each in (crowd, *clusters))
    for points in seen:
        assert np.corrcoef(common.T, points.T).diagonal(2).min() > 0.9
    first, second = (each.std(axis=0) for each in seen)
    assert (first[0] > 1.5 * second[0], second[1] > 1.5 * first[1]) == (True, True)


def test_each_worker_is_drawn_at_their_shares_in_the_colour_of_their_cluster(run, stored):
    (picture,) = people_charts.worker_weights(stored.findings)
    (axes,), table = picture.figure().axes, stored.findings.people.worker_weights()
    cluster = table["worker"].map(run.viewpoints().set_index("worker")["viewpoint"])
    for number, dots in enumerate(axes.collections[:2], 1):
        own, (shares, rows) = table[cluster == number], np.array(dots.get_offsets()).T
        np.testing.assert_allclose([shares, rows.round() + 1], own[["share", "axis"]].T)
        assert to_hex(dots.get_facecolor()[0]) == CLASSES[number - 1]
    names = [each.get_text() for each in axes.get_yticklabels()]
    assert names[:2] == ["Axis 1 (side)", "Axis 2 (size)"]


def test_a_model_without_dimension_weights_has_no_figure_of_them():
    without_weights = AnalysedRun(ROOT / "tests/stored/format-3/run")
    assert people_charts.worker_weights(without_weights.findings) == []


def test_the_tree_names_every_object_in_the_order_of_the_similarity_matrix(run, stored):
    (picture,) = space_charts.tree(stored.findings, stored.looks)
    (axes,) = picture.figure().axes
    expected = run.places().sort_values("matrix_order")["object"].str[-2:].tolist()
    assert [each.get_text()[-2:] for each in axes.get_yticklabels()] == expected


def test_a_tree_of_many_objects_has_branches_for_leaves_and_counts_every_object():
    tree = linkage(np.random.default_rng(0).normal(size=(500, 3)), "average")
    axes = Figure(figsize=(3, 4)).add_subplot()
    Dendrogram(axes, tree, ids("thing", 500), None, 66)()
    labels = [each.get_text() for each in axes.get_yticklabels()]
    assert 25 < len(labels) < 35
    assert sum(1 + int(each.split()[2] if "+" in each else 0) for each in labels) == 500
