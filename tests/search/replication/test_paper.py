"""The Crowd-STE paper's protocol."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from search.config.plan import make_plan
from search.config.spec import DataSpec
from search.paper import main
from search.replication.crowdste import experiment, protocol, published
from tests.helpers import simulated_answers, snapshot
from trainables.data.objects import with_objects
from trainables.data.questions import Questions
from trainables.data.readers.reading import read_answers

SMALL = [
    "--set=data.simulate={objects: 12, categories: 3, workers: 20, answers: 6000, repeats: 10}",
    "--set=space.crowdste.ability={choices: [none, scalar]}",
    "--set=space.crowdste.lambda0={choices: [0.01, 0.1]}",
    "--set=space.crowdste.dim=2",
    "--set=space.crowdste.max_iterations=30",
    "--set=resources.slots=1",
]


def test_the_shipped_space_is_the_papers_grid_on_a_crowd_of_its_shape():
    plan = make_plan("paper")
    grid, questions = protocol.grid_of(plan.variants), Questions.of(plan.dataset.answers)
    assert len(grid) == 12 * 5
    for point in grid:
        settings = point.configuration
        assert {settings.get(f"lambda{at}", settings["lambda0"]) for at in range(3)} == {
            settings["lambda0"]
        }
        assert (settings["dim"], settings.get("alpha", 9), settings.get("prior", "paper")) == (
            10,
            9,
            "paper",
        )
    assert questions.votes().sum(axis=1).tolist() == [20] * 20_000
    assert (len(plan.dataset.answers.objects), len(plan.dataset.classes)) == (50, 5)


@pytest.mark.parametrize("name", ["food", "scene"])
def test_the_category_triplets_are_the_papers(real_data, name):
    rows = read_answers([real_data / f"crowdtsc/{name}_tscgt_by_category.csv"])
    study = with_objects(rows, real_data / f"crowdtsc/{name}_category_list.csv", None)
    truth = protocol.truth_of(study.answers.objects, study.labels)
    assert sorted(truth.tolist()) == study.answers.triplets.tolist()


def test_subsets_have_u_answers_to_a_share_r_of_the_triplets_and_share_none():
    answers = simulated_answers(objects=12, answers=4000, repeats=10)
    training, validation = map(Questions.of, protocol.subsets(answers, 3, 0.2, seed=0))
    for each in (training, validation):
        assert each.votes().sum(axis=1).tolist() == [3] * 80
    assert len(np.unique(np.concatenate([training.asked, validation.asked]), axis=0)) == 160


def test_the_command_writes_both_tables_from_each_repeats_best_on_validation(tmp_path, capsys):
    arguments = [*SMALL, "--out", str(tmp_path), "--repeats"]
    assert main([*arguments, "1"]) == main(["crowdste", *arguments, "2"]) == 0
    assert capsys.readouterr().out.count("Repeats ") == 10
    fits, second, third = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("fits", "table2", "table3")
    )
    assert (list(second["r"].unique()), list(third["u"].unique())) == ([0.05, 0.1, 0.2], [3, 5, 10])
    assert list(second["method"].unique()) == ["ste", "crowd-ste", "tste", "crowd-tste"]
    own = fits[(fits["u"] == 3) & fits["variant"].str.startswith("crowd-tste")]
    best = own.sort_values("val_accuracy", ascending=False, kind="stable").groupby("repeat").head(1)
    (row,) = third.query("u == 3 and method == 'crowd-tste'").to_dict("records")
    for score in ("category_accuracy", "aggregation_accuracy"):
        assert row[score] == pytest.approx(best[score].mean())
        assert row[score] > 0.6
    assert row["variant"] in set(best["variant"])
    assert (row["published_food_category_accuracy"], row["published_scene_variant"]) == (
        0.9066,
        "crowd-tste-s",
    )
    text = " ".join((tmp_path / "tables.md").read_text("utf-8").split())
    assert "Table 3, simulated: r = 0.1" in text
    assert "| Category-based | crowd-ste | paper, Food | 0.8927 -s-d | 0.9155 -s-d | n/a |" in text
    assert "| Aggregation-based | ste | paper, Scene | 0.8042 | 0.8203 | 0.8357 |" in text
    assert "Our answers are simulated" in text
    assert "The grid differs from the paper's in space.crowdste.ability" in text

    before = snapshot(tmp_path)
    assert main([*arguments, "2", "--set=search.seed=1"]) == 2
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", published.DATASETS)
def test_every_published_crowd_model_beats_its_baseline_as_the_papers_text_says(name):
    figures = published.figures(name).drop(columns=f"published_{name}_variant")
    by_method = figures.set_index(["method", "u", "r"]).sort_index()
    for baseline in ("ste", "tste"):
        gains = by_method.loc[f"crowd-{baseline}"] - by_method.loc[baseline]
        assert set(gains.index) == set(protocol.CELLS)
        assert gains.min().min() > 0


def test_the_output_says_whose_answers_ours_are():
    plan = make_plan("paper", assignments=["data.simulate={objects: 12, answers: 600}"])

    def said(**data):
        spec = replace(plan.spec, data=DataSpec(**data))
        (sentences,) = experiment.differences(replace(plan, spec=spec))  # The grid is the paper's.
        return sentences

    assert "Our answers are your own" in said(path="answers.csv")
    assert "both from the Scene set" in said(dataset="scene")
    assert "through data.exclude_workers" in said(dataset="food", exclude_workers=["1"])


def test_a_misspelt_paper_is_corrected(capsys):
    assert main(["multi-view"]) == 2
    assert 'no such paper or file. Did you mean "multiview"?' in capsys.readouterr().err
