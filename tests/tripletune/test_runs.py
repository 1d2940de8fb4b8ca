"""Searches from Python, and the runs that they return. Their packs run in this process."""

import pickle
import shutil
from io import StringIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.offsetbox import OffsetImage
from pandas.testing import assert_frame_equal
from sklearn.base import clone

import tripletune as tt
from search import report, results
from search import run as command
from tests.helpers import ROOT, snapshot
from tests.tripletune.conftest import searching_here

SPACE = {
    "space": {
        "crowdste": {"ability": {"choices": ["none", "scalar"]}, "dim": {"low": 1, "high": 4}}
    },
    "split": {"folds": 2},
}
BRIEF = {"search.diagnostics": False, "search.refit": False}


@pytest.fixture(scope="module")
def run(numbered, tmp_path_factory):
    with searching_here():
        return tt.search(numbered, SPACE, trials=6, out=tmp_path_factory.mktemp("<b>run"))


@pytest.fixture(autouse=True)
def without_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def test_a_run_has_the_tables_of_its_files_under_integer_ids(run):
    assert isinstance(results.load(run.path), tt.Run)
    for name in ("trials", "best/embedding", "best/axes", "best/aggregated"):
        table, stored = getattr(run, name.split("/")[-1])(), pd.read_csv(run.path / f"{name}.csv")
        assert_frame_equal(pd.read_csv(StringIO(table.to_csv(index=False))), stored)
    assert_frame_equal(run.leaderboard(), pd.read_parquet(run.path / "leaderboard.parquet"))
    assert set(run.embedding()["object"]) == set(run.aggregated()["choice"]) == set(range(1, 13))
    assert set(run.workers()["worker"]) == set(range(1, 7))
    (pair,) = run.similarities([10, np.int64(2)]).itertuples()
    assert run.similarity_matrix().loc[pair.object_1, pair.object_2] == pair.similarity


@pytest.mark.parametrize("row", [{}, {"variant": "ste"}, {"trial": 3}], ids=str)
def test_a_row_is_an_estimator_whose_clone_fits_the_same_model(run, numbered, row, capsys):
    before, model = snapshot(run.path), run.model(**row)
    trials = run.trials().set_index("trial")
    board = run.leaderboard().set_index("variant")
    trial = row.get("trial") or board["trial"][row.get("variant") or board["selected"].idxmax()]
    assert (model.variant, model.dim) == tuple(trials.loc[trial, ["variant", "params_dim"]])
    assert_frame_equal(clone(model).fit_transform(numbered), model.embedding_)
    assert (snapshot(run.path), capsys.readouterr()) == (before, ("", ""))


def test_every_figure_of_the_report_is_drawn_on_axes(run, tmp_path):
    shutil.copytree(run.path, tmp_path, dirs_exist_ok=True)
    assert report.main([str(tmp_path)]) == 0
    assert set(run.figures()) == {path.stem for path in tmp_path.glob("figures/*.svg")}
    style = dict(matplotlib.rcParams)
    for name in run.figures():
        axes = run.plot(name)
        assert axes.has_data()
        assert axes.figure is pyplot.gcf()
    assert dict(matplotlib.rcParams) == style
    _, (left, right) = pyplot.subplots(ncols=2)
    assert (run.plot_map(ax=right), left.has_data()) == (right, False)
    places = np.sort(right.collections[0].get_offsets(), axis=0)
    np.testing.assert_allclose(places, np.sort(run.model().embedding_.iloc[:, :2], axis=0))


def colours_by_id(run, axes):
    dots, coordinates = axes.collections[0], run.places().set_index("object")["x1"]
    ids = [(coordinates - x).abs().idxmin() for x in dots.get_offsets()[:, 0]]
    return pd.Series(map(matplotlib.colors.to_hex, dots.get_facecolors()), ids).sort_index()


def test_colour_codes_are_drawn_as_those_colours(run):
    codes = {number: ["#ff0000", "#ffff00"][number % 2] for number in range(1, 13)}
    axes = run.plot_map(color=codes, labels=False)
    assert (colours_by_id(run, axes).to_dict(), axes.get_legend()) == (codes, None)


def test_a_map_is_coloured_by_classes_given_by_id_and_can_drop_its_labels(run):
    parity = pd.Series({each: ["even", "odd"][each % 2] for each in range(20, 1, -1)}, name="kind")
    axes = run.plot_map(color=parity, labels=False)
    legend = axes.get_legend()
    key = {
        text.get_text(): handle.get_color()
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    }
    assert (legend.get_title().get_text(), list(key)) == ("kind", ["even", "odd", "missing"])
    expected = [key[parity.get(each, "missing")] for each in range(1, 13)]
    assert colours_by_id(run, axes).tolist() == expected
    assert (len(axes.texts), len(run.plot_map().texts)) == (0, 12)


def test_a_map_coloured_by_numbers_has_a_labelled_colour_bar(run):
    axes, values = (
        run.plot_map(color="difficulty"),
        run.objects().set_index("object")["difficulty"],
    )
    (bar,) = axes.child_axes
    assert (bar.get_ylabel(), axes.get_legend()) == ("difficulty", None)
    assert bar.get_ylim() == pytest.approx((values.min(), values.max()))
    assert colours_by_id(run, axes)[[values.idxmin(), values.idxmax()]].tolist() == [
        "#440154",
        "#fde725",
    ]


def test_a_notebook_shows_the_verdict_and_the_leaderboard_as_plain_text(run):
    page = run._repr_html_()
    assert "<p>The best model predicts 70% of held-out answers" in page
    assert f"{run.leaderboard()['test_log_loss'][0]:.4f}" in page
    assert "&lt;b&gt;run" in page
    assert "by validation log loss, is crowd-ste-s" in repr(pickle.loads(pickle.dumps(run)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.model("tste"), 'no variant "tste"'),
        (lambda run: run.model(1), 'no variant "1"'),
        (lambda run: run.similarities("12"), "must be a list of ids"),
        (lambda run: run.model("ste", trial=1), "not both"),
        (lambda run: run.plot("calibraton"), 'Did you mean "calibration"'),
        (lambda run: run.plot_map(view=2), "view must be from 1 to 1"),
        (lambda run: run.plot_map(color="hue"), 'no column "hue". They have answers, difficulty'),
        (lambda run: run.plot_map(color=["red"] * 12), "by object id, got a value of type list"),
        (lambda run: run.plot_map(color={99: "a"}), "no value for any of the run's objects"),
        (lambda run: run.plot_map(color={1: "a", "1": "b"}), "more than one value for 1"),
        (lambda run: run.plot_map(labels="name"), "labels must be True or False"),
        (lambda run: run.plot_map("umap"), "principal-axes or t-sne"),
        (lambda run: run.similarity_matrix("cosine"), "quantity must be one of"),
        (lambda run: run.similarity_matrix(objects=[1, 99]), "'99'"),
        (lambda run: tt.load(run.path / "nowhere"), "not a run folder"),
        (lambda run: tt.search(), "Give the answers"),
        (lambda run: tt.search([[1, 2, 3]], "crowdst"), "crowdst: no such file"),
        (lambda run: tt.search([[1, 2, 3]], trials=0), "search.trials must be at least 1, got 0"),
        (lambda run: tt.search([[1, 2, 3]], trails=9), "data.trails is not a known key"),
        (lambda run: tt.search([[1, 2, 3]], address="my cluster"), "give the cluster's YAML"),
        (lambda run: tt.search(out=run.path, overrides={"split.by": ["day"]}), "Only search, "),
    ],
)
@pytest.mark.usefixtures("here")
def test_bad_input_is_refused_and_leaves_nothing(run, call, message, tmp_path):
    with pytest.raises(tt.InputError, match=message):
        call(run)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("here")
def test_the_folder_is_the_commands_and_resumes_alone_wherever_it_is(tmp_path, capsys):
    shutil.copytree(ROOT / "docs" / "tutorial", "study")
    frame = pd.read_csv("study/responses.csv.gz")[:1500]
    frame["day"] = frame.index % 9
    space = {**SPACE, "split": {"by": ["day"], "folds": 2}}
    first = tt.search(frame, space, trials=2, images="study/colours", overrides=BRIEF)
    assert first.path.parent == tmp_path / "runs"
    trials = first.trials()
    shutil.rmtree("study")
    first.path.rename("moved")

    assert command.main(["moved", "--trials", "3"]) == 0
    assert "Resume  after 2 finished trials" in capsys.readouterr().out
    extended = tt.search(out="moved", trials=4)
    assert_frame_equal(
        extended.trials()[:2][["variant", "seconds"]], trials[["variant", "seconds"]]
    )
    assert len(extended.trials()) == 4
    assert len(extended.plot_map().findobj(OffsetImage)) > 5
    assert not extended.plot_map(labels=False).findobj(OffsetImage)

    (tmp_path / "moved" / "answers.parquet").write_bytes(b"lost")
    with pytest.raises(tt.InputError, match=r"answers\.parquet: damaged"):
        tt.search(out="moved")


@pytest.mark.usefixtures("here")
def test_a_stored_input_folder_resumes():
    shutil.copytree(ROOT / "tests" / "stored" / "input-4", "run")
    run = tt.search(out="run")
    assert (len(run.trials()), run.model().embedding_.index.tolist()) == (2, [1, 2, 3, 4, 5, 6])


@pytest.mark.usefixtures("here")
def test_a_frame_goes_on_with_the_run_that_the_command_began_on_its_file(numbered, capsys):
    numbered.to_csv("answers.csv")
    options = ["--trials=1", "--set=search.diagnostics=no", "--out=run"]
    assert command.main(["crowdste", "--data", "answers.csv", *options]) == 0
    run = tt.search(numbered, trials=2, out="run", overrides=BRIEF)
    assert len(run.trials()) == 2
    with pytest.raises(tt.InputError, match="the answers differ"):
        tt.search(numbered[1:], trials=2, out="run")


@pytest.mark.usefixtures("here")
def test_labels_and_the_word_simulated_follow_a_crowds_answers_into_the_run():
    answers = tt.simulate(objects=12, categories=3, answers=600).answers
    run = tt.search(answers[:500], SPACE, trials=1, overrides=BRIEF)
    assert tt.search(answers[:500], {"crowdste": {}}, overrides=BRIEF).path != run.path
    assert "500 simulated answers" in repr(run)
    assert pd.read_csv(run.path / "evaluation.csv")["classes"].tolist() == [3]
