"""Comparing conditions: the test's level and power, its permutations, and the command."""

import json

import numpy as np
import pandas as pd
import pytest

import tripletune as tt
from benchmarks.findings.crowds import study
from benchmarks.findings.equal_groups import DESIGNS, in_blocks, p_value
from benchmarks.real_data import answers_file
from search import compare, run
from search.engine import backends
from search.findings import conditions
from search.findings.comparison import Comparison
from search.pipeline import derived_files
from search.reporting.figures import moves
from search.reporting.figures.drawing import RED
from tests.helpers import prose_of, snapshot
from trainables.data.answers import ROLES, Answers
from trainables.data.sources.simulate import ids
from trainables.registry import FAMILIES


def conditions_of(seed, table=None, **crowd):
    table = (
        study(seed, objects=15, workers=20, answers=2000, **crowd).table if table is None else table
    )
    answers, family = Answers.from_table(list(ROLES)[seed % 2], table), FAMILIES["crowdste"]
    configuration = family.quick_model(2 + seed // 2 % 3, bool(answers.workers))
    return conditions.Conditions(
        answers, table["condition"].to_numpy(), family, configuration, seed
    )


@pytest.mark.parametrize(
    ("crowd", "rejections"),
    [
        ({"own": 0.5}, range(3)),
        ({"within": True}, range(3)),
        ({"second": 0.25, "second_care": 0.5}, range(3)),
        ({"within": True, "second_care": 0.3}, range(3)),
        ({"moved": 0.2}, range(6, 9)),
        ({"moved": 0.2, "within": True}, range(6, 9)),
    ],
    ids=str,
)
def test_of_8_studies_few_equal_ones_and_most_unequal_ones_differ(crowd, rejections):
    found = [conditions_of(seed, **crowd).p_values(99)[0] <= 0.05 for seed in range(8)]
    assert sum(found) in rejections


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS.keys())
def test_groups_with_different_triplets_do_not_differ_where_the_model_misfits(design):
    """Each of 300 triplets is asked 20 times, and has a bias of its own that no map explains."""
    rejected = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        points, shown = random.normal(size=(15, 2)), random.random((300, 15)).argsort()[:, :3]
        near, far = np.square(points[shown[:, :1]] - points[shown[:, 1:]]).sum(axis=2).T
        logits, triplets = (far - near + random.normal(0, 2, 300)).repeat(20), shown.repeat(20, 0)
        swapped = random.logistic(size=6000) > logits
        triplets[swapped] = triplets[swapped][:, [0, 2, 1]]
        names = tuple(ids("object", 15)), tuple(ids("worker", 20))
        answers = Answers("anchored", *names, triplets, np.arange(6000) % 20)
        rejected += p_value(*in_blocks(answers, seed, **design), 2, seed) <= 0.05
    assert rejected <= 2


def test_counterbalanced_lists_of_real_answers_do_not_differ(real_data):
    answers = Answers.from_table("anchored", tt.read_answers(answers_file("fruit")))
    found = [p_value(*in_blocks(answers, seed, clicks=0.3), 2, seed) for seed in range(10)]
    assert sum(each <= 0.05 for each in found) <= 2


def test_a_permutation_moves_whole_workers_and_keeps_the_counts_of_those_who_saw_both():
    table = study(0, workers=20, answers=2000).table
    both = table["worker"] <= "worker05"
    table.loc[both, "condition"] = (table.index[both] % 3 == 0).astype(int)
    table["from_question"] = table.index.astype(str)
    table = table.loc[table.index.repeat(2)].reset_index(drop=True)
    both = table["worker"] <= "worker05"
    after = table.assign(condition=conditions_of(0, table).permuted(np.random.RandomState(0)))
    old, new = (each.groupby("worker")["condition"].mean() for each in (table, after))
    assert old[:5].equals(new[:5])
    assert sorted(old[5:]) == sorted(new[5:]) != [*old[5:]] != [*new[5:]]
    assert (after["condition"] != table["condition"])[both].mean() > 0.3
    assert after.groupby("from_question")["condition"].nunique().max() == 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three objects moved for the workers of the west. Nothing differs by day."""
    folder, truth = tmp_path_factory.mktemp("study"), study(0, moved=0.2, objects=15, workers=20)
    table = truth.table.assign(day=truth.table.index % 3, half=truth.table["anchor"] < "object08")
    table.assign(condition=table["condition"].map({0: "<b>old", 1: "=new"})).to_csv(
        folder / "answers.csv"
    )
    known = {"worker": ids("worker", 20), "school": np.array(["east", "west"])[truth.of_worker]}
    pd.DataFrame(known | {"age": range(20), "pair": [1, 2] + [None] * 18}).to_csv(
        folder / "workers.csv"
    )
    pd.DataFrame({"id": ids("object", 15), "name": ids("thing", 15)}).to_csv(folder / "objects.csv")
    (folder / "space.yaml").write_text(
        "data: {path: answers.csv, workers: workers.csv, objects: objects.csv}\n"
        "space: {crowdste: {dim: 2}}"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        patch.setattr(derived_files, "try_report", lambda run: [])
        assert run.main([str(folder / "space.yaml"), "--out", str(folder / "run")]) == 0
    return folder


def test_the_command_names_the_objects_that_moved_and_python_agrees(folder, tmp_path, capsys):
    before = snapshot(folder)
    assert compare.main([str(folder / "run"), "--by=condition", f"--out={tmp_path}"]) == 0
    result = json.loads((tmp_path / "comparison.json").read_text())
    assert (result["groups"], result["p_value"]) == (["<b>old", "=new"], 0.001)
    assert result["correlation"] < result["correlation_if_equal"]["low"]
    assert (result["design"], result["workers"]) == ("between", [10, 10])
    assert len(result["moved"]) >= 2
    assert set(result["moved"]) <= {"thing01", "thing02", "thing03"}
    assert "<b>old and =new differed" in capsys.readouterr().out
    page = prose_of(tmp_path / "report.html")
    assert "<b>old" not in page
    assert (page.count(">yes</td>"), "o object moved" in page) == (len(result["moved"]), False)
    assert "Moved more than" in (tmp_path / "figures" / "maps.svg").read_text()
    assert set(pd.read_csv(tmp_path / "maps.csv")["condition"]) == {"<b>old", "'=new"}
    assert {path.name for path in tmp_path.glob("figures/maps.*")} == {"maps.svg", "maps.pdf"}
    assert snapshot(folder) == before

    found = tt.load(folder / "run").compare("School")
    assert (found.groups, found.p_value) == (["east", "west"], 0.001)
    assert found.correlation == pytest.approx(result["correlation"], abs=1e-3)
    east, west = (each.filter(regex=r"^x\d").values for _, each in found.maps.groupby("condition"))
    np.testing.assert_allclose(found.objects["shift"], np.linalg.norm(east - west, axis=1))
    unmoved = found.objects[3:]
    assert unmoved["shift"].max() < found.objects["shift"][:3].min() / 2
    assert unmoved["shift"].median() < unmoved["shift_if_equal"].median()


def test_three_groups_within_workers_and_two_of_them_from_a_data_frame(folder):
    found = tt.load(folder / "run").compare("day", permutations=99)
    assert (found.groups, found.details["design"], found.p_value > 0.05) == (
        list("012"),
        "within",
        True,
    )
    assert "no clear difference between the conditions 0, 1 and 2" in repr(found)
    frame = pd.read_csv(folder / "answers.csv")[::-1]
    with pytest.warns(tt.Notice, match="2,667 answers whose day is blank or is not among"):
        found = tt.load(folder / "run").compare("day", [2, 0], answers=frame, permutations=19)
    assert (found.groups, found.details["answers"]) == (["2", "0"], [2666, 2667])
    with pytest.raises(tt.InputError, match="not the answers that"):
        tt.load(folder / "run").compare("day", answers=frame[1:])


def test_the_page_and_its_figures_say_when_no_object_moved(folder, tmp_path):
    tt.load(folder / "run").compare("day", permutations=19, out=tmp_path)
    page = prose_of(tmp_path / "report.html")
    assert "<b>No object moved by more than chance allows.</b>" in page
    assert page.count(">no</td>") == 15
    for name in ("maps", "shifts"):
        figure = (tmp_path / "figures" / f"{name}.svg").read_text()
        assert "no object moved" in figure
        assert ("Moved more" in figure, RED in figure) == (False, False)


def test_the_maps_are_drawn_along_the_widest_axes_and_not_those_that_differ_most():
    points = np.random.default_rng(0).normal(size=(20, 3)) * [1, 0.2, 3]
    maps = pd.DataFrame(np.vstack([points, points * [1, -1, 1]]), columns=["x1", "x2", "x3"])
    looks = pd.DataFrame({"name": ids("object", 20)})
    objects = pd.DataFrame(
        {"object": looks["name"], "shift": np.arange(20.0)[::-1], "moved": False}
    )
    found = Comparison("day", ["a", "b"], 0.9, 0.5, objects, maps.assign(group=1), {})
    (axes,) = moves.pictures(found, looks)[0].figure().axes
    np.testing.assert_allclose(axes.collections[1].get_offsets(), points[:, [0, 2]])
    assert (axes.get_xlabel()[:6], axes.get_ylabel()[:6]) == ("Axis 1", "Axis 3")


def test_too_few_workers_to_show_anything_are_noticed(folder):
    with pytest.warns(tt.Notice) as said:
        assert tt.load(folder / "run").compare("pair", permutations=19).p_value == 1
    assert "in only 1 way" in str(said[-1].message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by=conditon"], 'Did you mean "condition"'),
        (["--by=shool"], "data.workers has: school, age"),
        (["--by=age"], "takes 2 to 8 conditions"),
        (["--by=school", "--groups", "east", "wets"], 'Did you mean "west"'),
        (["--by=school", "--groups", "east"], "gives 1: east"),
        (["--by=day", "--permutations=5"], "from 19 to 100,000, got 5"),
        (["--by=day", "--data=moved.csv"], "moved.csv: no such file"),
        (["--by=day", "--out=FOLDER"], "not a new or empty folder"),
        (["--by=day", "--out=FOLDER/run/best"], "keeps its own results"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(folder, tmp_path, capsys, options, message):
    options = [each.replace("FOLDER", str(folder)) for each in options]
    assert compare.main([str(folder / "run"), f"--out={tmp_path / 'out'}", *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
