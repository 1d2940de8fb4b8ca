"""The shipped image searches on a study of few images, and how a search treats numbers of views."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tripletune as tt
from search import embed, predict, run
from search.config.plan import make_plan
from search.reporting.notices import edge_notices
from tests.helpers import planted_views
from tests.search.pipeline.test_images import PLANTED, QUICK, lay_out
from trainables import pretrained
from trainables.errors import InputError
from trainables.model_files import ModelFiles
from trainables.multiview.family import Multiview

STUDY = ["--data=answers.csv", "--images=images"]
BRIEF = ["--set=space.multiview.epochs=4", "--set=search.diagnostics=no", "--set=split.folds=2"]


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """A study in the working folder, and no pretrained model."""
    lay_out(tmp_path, QUICK)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pretrained, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setitem(sys.modules, "transformers", None)


def go_online(monkeypatch):
    def stand_in(files, names, images, layer, on_done):
        return "images", [images.resized(slice(None), 4).reshape(len(names), -1) / 255]

    monkeypatch.setattr(pretrained, "model_files", lambda name: ModelFiles(name, Path(), "abc"))
    monkeypatch.setattr(pretrained, "_computed", stand_in)


def plan_of(space, *changes):
    return make_plan(space, ["answers.csv"], changes, "images")


def encoders(plan):
    return {each for variant in plan.variants for each in variant.values("encoder")}


@pytest.mark.parametrize("space", ["multiview", "both"])
def test_few_images_get_a_pretrained_models_features_or_else_their_pixels(space, monkeypatch):
    plan = plan_of(space)
    assert (encoders(plan), plan.split.folds) == ({"features"}, 5)
    assert plan.dataset.features.model == "pixels"
    assert "pixels as features instead, since facebook/dinov2-small " in plan.dataset.notices[0]
    assert "pip install" in plan.dataset.notices[0]
    go_online(monkeypatch)
    plan = plan_of(space)
    assert plan.dataset.features.model == "facebook/dinov2-small"
    assert not any("pixels" in note for note in plan.dataset.notices)


@pytest.mark.parametrize(
    ("change", "encoder"),
    [
        ("space.multiview.views=2", "features"),
        ("space.multiview.epochs=3", "features"),
        ("space.multiview.alpha=3", "features"),
        ("space.multiview.encoder=table", "table"),
        ("space.multiview.encoder=resnet18", "resnet18"),
        ("space.multiview.augment=0", "resnet18"),
        ("space.multiview={views: 1}", "resnet18"),
        ("small_study.most_images=23", "resnet18"),
        ("small_study=null", "resnet18"),
    ],
)
def test_the_users_changes_hold_and_those_to_a_network_keep_the_network(change, encoder):
    plan = plan_of("multiview", change, "search.trials=2")
    assert (encoders(plan), plan.search.trials) == ({encoder}, 2)
    assert bool(plan.dataset.features) == (encoder == "features")
    if "epochs" in change:
        assert plan.variants[0].values("epochs") == (3,)


def test_objects_with_features_need_no_images_and_answers_no_workers(tmp_path):
    pd.DataFrame(PLANTED.attributes, pd.Index(PLANTED.answers.objects, name="id")).to_csv("f.csv")
    PLANTED.table.drop(columns="worker").to_csv("answers.csv", index=False)
    plan = make_plan("multiview", ["answers.csv"], features="f.csv")
    (variant,) = plan.variants
    assert (encoders(plan), variant.description.plain_name) == ({"features"}, "One view")
    assert any(note.endswith("ability is none.") for note in plan.dataset.notices)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("small_study.most_image=3", 'small_study.most_image .* mean "most_images"'),
        ("small_study.space.multiview.dim=0", "multiview.dim must be at least 1"),
        ("small_study.feature_models=[absent/model]", "absent/model needs the package"),
    ],
)
def test_faults_in_the_block_are_named(change, message):
    with pytest.raises(InputError, match=message):
        plan_of("multiview", change)


@pytest.mark.usefixtures("without_ray")
def test_a_run_on_pixels_places_new_images_and_resumes_once_a_hub_is_there(
    tmp_path, monkeypatch, capsys
):
    old = PLANTED.table[~PLANTED.table.isin(["o03", "o04"]).any(axis=1)]
    old.to_csv("answers.csv", index=False)
    PLANTED.table.drop(old.index).to_csv("new.csv", index=False)
    options = [*STUDY, *BRIEF, "--set=space.multiview.views=2", "--set=space.multiview.epochs=15"]
    assert run.main(["multiview", *options, "--trials=2"]) == 0
    (folder,) = (tmp_path / "runs").iterdir()
    assert predict.main([str(folder), "new.csv", "--images=images", "--out=out.csv"]) == 0
    predicted = pd.read_csv("out.csv")
    assert (predicted["predicted"] == predicted["choice"]).mean() > 0.8

    assert embed.main([str(folder), "images", "--out=out.csv"]) == 0
    placed = pd.read_csv("out.csv", index_col="object")
    known = pd.read_csv(folder / "best" / "embedding.csv", index_col="object").filter(like="x")
    assert (len(placed), placed.columns[0]) == (24, "view1_x1")
    np.testing.assert_allclose(placed.loc["o05"], known.loc["o05"].to_numpy().ravel(), atol=1e-5)

    go_online(monkeypatch)
    assert run.main(["multiview", *options, "--trials=2", f"--out={folder}"]) == 2
    assert capsys.readouterr().err.endswith(f"tripletune run {folder}\n")
    shutil.rmtree("images")
    assert run.main([str(folder), "--trials=3"]) == 0
    assert json.loads((folder / "run.json").read_text())["data"]["features"]["model"] == "pixels"


def test_the_estimator_fits_views_on_features():
    answers = tt.read_answers("answers.csv", images="images", features={"model": "pixels"})
    model = tt.TripletEmbedding("multiview-2", encoder="features", ability="scalar", epochs=10)
    assert model.fit(answers).score(answers) > 0.85
    assert {"ability", "view_2"} <= set(model.workers_)
    shutil.copy("images/o05.png", "images/copy.png")
    places = model.place(images="images").embedding_
    np.testing.assert_allclose(places.loc["copy"], places.loc["o05"], atol=1e-3)
    with pytest.raises(InputError, match="reads features, and there are none"):
        model.fit(PLANTED.table)


VIEWS = """
data: {path: answers.csv}
split: {folds: 1}
space:
  multiview:
    {encoder: table, views: {low: 1, high: 3}, epochs: 15, learning_rate: 0.008, entropy: false,
     embedding_penalty: 0.05}
search: {select: fewest_views, diagnostics: false}
"""


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize("attributes", [1, 2, 3])
def test_the_selected_number_of_views_is_the_planted_one(write, attributes, capsys):
    planted_views("odd_one_out", attributes=attributes).table.to_csv("answers.csv", index=False)
    assert run.main([str(write(VIEWS, "views.yaml")), "--out=run"]) == 0
    board, said = pd.read_csv("run/leaderboard.csv"), capsys.readouterr().out
    assert board["variant"][board["selected"]].item() == f"multiview-{attributes}"
    assert ("views = 3, at the upper edge" in said) == (attributes == 3)


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize(("lead", "selected"), [(0.002, 1), (0.2, 2)])
def test_more_views_win_only_by_more_than_luck(write, monkeypatch, capsys, lead, selected):
    def fit(self, pack, *rest):
        """Score each answer at random, and better by `lead` with two views."""
        for (report,) in real(self, pack, *rest):
            noise = np.random.default_rng(report.trial).normal(
                0, 0.1, len(report.log_probabilities)
            )
            own = (
                -0.68
                + noise
                - noise.sum() / max(len(noise), 1)
                + lead * (pack[0].configuration["views"] - 1)
            )
            yield [
                replace(report, log_probabilities=np.column_stack([own, np.log(-np.expm1(own))]))
            ]

    real = Multiview.fit
    monkeypatch.setattr(Multiview, "fit", fit)
    changes = ["--set=space.multiview.views={low: 1, high: 2}", "--set=space.multiview.epochs=1"]
    assert run.main([str(write(VIEWS, "views.yaml")), "--out=run", *changes]) == 0
    board, said = pd.read_csv("run/leaderboard.csv"), capsys.readouterr().out
    assert board["variant"].tolist() == ["multiview-2", "multiview-1"]
    assert board["variant"][board["selected"]].item() == f"multiview-{selected}"
    assert ("fewest views of the rows that tie" in said) == (selected == 1)


def test_collapsed_views_are_no_reason_to_try_more(write):
    plan = make_plan(str(write(VIEWS, "views.yaml")))
    given = plan.variants[-1], {"views": 3}, plan.spec.space["multiview"]
    assert (len(edge_notices(*given)), edge_notices(*given, warned=True)) == (1, [])


@pytest.mark.usefixtures("without_ray")
def test_an_extended_run_keeps_the_final_fits_of_a_winner_that_stays(write, monkeypatch):
    fitted, fit = [], Multiview.fit

    def watched(self, pack, *rest):
        fitted.extend(each.trial for each in pack)
        return fit(self, pack, *rest)

    monkeypatch.setattr(Multiview, "fit", watched)
    changes = ["space.multiview.views=2", "space.multiview.epochs=3", "search.diagnostics=yes"]
    changes += ["space.multiview.learning_rate={choices: [1e-7, 0.002]}"]
    arguments = [str(write(VIEWS, "views.yaml")), "--out=run", *(f"--set={x}" for x in changes)]
    assert run.main([*arguments, "--trials=1"]) == 0
    first, before = list(fitted), json.loads(Path("run/run.json").read_text())
    assert run.main([*arguments, "--trials=2"]) == 0
    after = json.loads(Path("run/run.json").read_text())
    assert (first, fitted[len(first) :]) == ([0] * 7, [1])
    assert after["diagnostics"] == before["diagnostics"]
    assert after["checksums"]["sources"] == before["checksums"]["sources"]
