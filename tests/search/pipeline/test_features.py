"""The space auto and features, from the command line to new objects."""

import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tripletune as tt
from search import embed, export, predict, report, run
from search.config.plan import make_plan, read_space
from search.config.summary import notices
from search.engine import backends
from search.pipeline.folders import describe
from search.ranking.records import Outcome, Proposal, Record
from search.ranking.selection import size_on
from search.store import bundle
from tests.helpers import ROOT, planted_views, simulated_answers
from trainables.data.features import Features
from trainables.errors import InputError

pytestmark = pytest.mark.usefixtures("unsaved_figures")
BRIEF = [
    "--set=space.bayes={ability: {choices: [none, weights]}, features: {choices: [false, true]}}",
    "--set=space.bayes.dim=4",
    "--set=space.bayes.steps=200",
    "--set=split.folds=2",
]
BY_OBJECT = "--set=split.by=object"


def lay_out(folder):
    """Answers about 24 of 30 objects, questions about the other six, and the features of all."""
    planted = planted_views("odd_one_out", objects=30, count=12_000)
    new = (planted.answers.triplets >= 24).sum(axis=1)
    planted.table[new == 0][:2500].to_csv(folder / "answers.csv", index=False)
    planted.table[new == 3].to_csv(folder / "questions.csv", index=False)
    features = pd.DataFrame(planted.attributes, planted.answers.objects, ["red", "green"])
    features.assign(constant=1).rename_axis("id").to_csv(folder / "features.csv")
    given = [f"--data={folder / 'answers.csv'}", f"--features={folder / 'features.csv'}"]
    return SimpleNamespace(folder=folder, given=given, run=folder / "run", features=features)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = lay_out(tmp_path_factory.mktemp("features"))
    study.search = ["auto", *study.given, *BRIEF, BY_OBJECT, "--set=split.folds=3"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        assert run.main([*study.search, f"--out={study.run}"]) == 0
    return study


def names(plan):
    return {variant.name for variant in plan.variants}


def test_auto_leaves_out_what_the_data_cannot_support_and_says_why(study, write):
    answers, features = (str(study.folder / name) for name in ("answers.csv", "features.csv"))
    assert len(make_plan("auto", [answers], features=features).variants) == 24
    plain = write(pd.read_csv(answers).drop(columns="worker").to_csv(index=False))
    plan = make_plan("auto", [str(plain)])
    assert names(plan) == {"ste", "tste", "crowd-ste-d", "crowd-tste-d", "bayes", "sparse"}
    assert "so these variants are left out: bayes-f, sparse-f." in " ".join(notices(plan))

    plan = make_plan("auto", [answers], ["split.by=object"], features=features)
    assert names(plan) == {f"{a}{b}-f" for a in ("bayes", "sparse") for b in ("", "-s", "-w")}
    (said,) = (each for each in notices(plan) if each.startswith("A split by object"))
    assert "left out: ste, crowd-ste-d" in said
    unused = "These features are the same for all objects, so they are not used: constant."
    assert unused in notices(plan)
    with pytest.raises(InputError, match="Without features or an image encoder"):
        make_plan("auto", [answers], ["split.by=object"])
    with pytest.raises(InputError, match="every variant of the search space needs features"):
        make_plan(str(write("space: {bayes: {features: true}}", "s.yaml")), [answers])
    assert "No variant of this search space uses" in " ".join(
        notices(make_plan("crowdste", [answers], features=features))
    )


def test_auto_leaves_out_matrices_for_a_large_crowd_unless_it_is_told_not_to():
    large = ["data.simulate={workers: 1500, answers: 9000}"]
    plan = make_plan("auto", (), large)
    assert not any("-m" in name for name in names(plan))
    assert "(set search.skip_slow: false to allow it)" in " ".join(notices(plan))
    for other in (
        make_plan("crowdste", (), large),
        make_plan("auto", (), [*large, "search.skip_slow=false"]),
    ):
        assert "crowd-tste-m-d" in names(other)


@pytest.mark.parametrize("value", ["[a, b]", "{name: x}", "{model: [x]}", "{model: x, size: 3}"])
def test_features_are_a_file_or_a_model(value):
    with pytest.raises(InputError, match=r"data\.features must be the path of a file, or a"):
        make_plan("auto", (), [f"data.features={value}"])


def test_the_run_says_what_the_model_found(study):
    board, found = pd.read_csv(study.run / "leaderboard.csv"), tt.load(study.run)
    assert board["variant"].tolist() == ["bayes-w-f", "bayes-f"]
    assert board["test_accuracy"][0] > 0.75
    axes = pd.read_csv(study.run / "best" / "axes.csv")
    assert board["dimensions"][0] == len(axes) >= 2
    assert axes.columns.tolist() == [
        "axis",
        "share",
        "reproducibility",
        "highest",
        "lowest",
        "view",
    ]
    assert axes["reproducibility"][:2].between(0.9, 1, "left").all()  # Another seed is another fit.
    assert axes["share"].sum() == pytest.approx(1)
    pd.testing.assert_frame_equal(found.axes(), axes, check_dtype=False)
    objects, pairs = found.objects(), found.similarities()
    assert axes["highest"][0].startswith(objects["object"][objects["x1"].idxmax()])
    assert objects["x2"].between(objects["x2_low"], objects["x2_high"]).all()
    assert pairs["similarity"].between(pairs["similarity_low"], pairs["similarity_high"]).all()
    assert {"weight_2_high", "lapse_low", "ability", "p_careless"} < set(found.workers())
    back = (axes["reproducibility"] > 0.9).sum()
    page = (study.run / "report.html").read_text()
    assert "a fit from another random start. It is above 0.9 for every axis." in page
    assert back == len(axes)
    assert "The objects were described by 3 features." in page
    assert found.plot_map().get_title("left") == "The two widest axes"
    drawn = found.plot_map().collections[0].get_offsets()
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(objects[["x1", "x2"]], axis=0))


def test_predict_places_new_objects_and_gives_intervals(study, tmp_path, capsys):
    def predicted(*options):
        out = tmp_path / "out.csv"
        assert (
            predict.main(
                [str(study.run), str(study.folder / "questions.csv"), f"--out={out}", *options]
            )
            == 0
        )
        return pd.read_csv(out), capsys.readouterr().out

    (placed, said), (blind, hint) = predicted(study.given[1]), predicted()
    assert "Embedded from their features alone: 6 objects" in said
    assert "Given their features, this model can embed them." in hint
    assert (placed["predicted"] == placed["odd"]).mean() > 0.75
    assert placed["p_predicted"].between(placed["p_low"], placed["p_high"]).mean() > 0.95
    assert blind["p_predicted"].max() < 0.5
    assert (blind["p_high"] - blind["p_low"]).min() > 0.8

    model = tt.load(study.run).model().place(features=study.folder / "features.csv")
    model.save(tmp_path / "placed")
    for each in (model, tt.TripletEmbedding.load(tmp_path / "placed")):
        assert each.predict(placed).tolist() == placed["predicted"].tolist()
        assert len(each.embedding_) == len(each.objects_) == 30
    column = placed[["a", "b", "c"]].eq(placed["predicted"], axis=0).to_numpy()
    ends = model.predict_interval(placed)
    np.testing.assert_allclose(ends.filter(like="_low").to_numpy()[column], placed["p_low"])
    np.testing.assert_allclose(
        model.predict_proba(placed).to_numpy()[column], placed["p_predicted"]
    )


def test_embed_keeps_known_places_and_places_the_others_by_their_features(study, tmp_path):
    assert embed.main([str(study.run), study.given[1], f"--out={tmp_path / 'out.csv'}"]) == 0
    found, known = pd.read_csv(tmp_path / "out.csv"), tt.load(study.run).embedding()
    assert ",".join(found).startswith("object,new,x1,x1_low,x1_high,x2,x2_low,x2_high")
    assert found["new"].tolist() == [False] * 24 + [True] * 6
    np.testing.assert_allclose(found[["x1", "x2"]][:24], known[["x1", "x2"]], atol=1e-5)
    between = np.corrcoef(found[["x1", "x2"]][24:].T, study.features[24:].T)[:2, 2:]
    assert np.abs(between).max(axis=0).min() > 0.9


def test_what_cannot_place_the_objects_is_refused(study, write, tmp_path, capsys):
    questions, out = str(study.folder / "questions.csv"), f"--out={tmp_path / 'out.csv'}"
    few = write(study.features[:27].assign(constant=1).rename_axis("id").to_csv())
    other = ROOT / "tests" / "stored" / "format-4" / "run"
    for main, arguments, said in (
        (
            predict,
            [study.run, questions, f"--features={few}", out],
            "no features for 3 objects: o27",
        ),
        (
            predict,
            [study.run, questions, f"--images={tmp_path}", out],
            "from their features, and was given images",
        ),
        (predict, [other, questions, study.given[1], out], "cannot embed new objects"),
        (embed, [study.run, "--names", "cat", out], "from their features, and was given names"),
        (embed, [study.run, f"--features={few}", f"--out={few}"], "is the input"),
    ):
        assert main.main([*map(str, arguments)]) == 2
        assert said in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_a_model_of_names_places_new_ones_by_itself(study, tmp_path, monkeypatch, capsys):
    def stand_in(model, objects, images, revision):
        vectors = study.features.loc[list(objects)].to_numpy(np.float32)
        return Features(vectors, "0", model=model, reads="names")

    for module in ("search.config.sources", "trainables.fitted.new_objects"):
        monkeypatch.setattr(f"{module}.pretrained_features", stand_in)
    answers = tt.read_answers(study.folder / "answers.csv", features={"model": "some/encoder"})
    model = tt.TripletEmbedding("bayes-w-f", dim=3, steps=150).fit(answers)
    model.save(tmp_path / "model")
    questions, out = study.folder / "questions.csv", tmp_path / "out.csv"
    assert predict.main([str(tmp_path / "model"), str(questions), f"--out={out}"]) == 0
    assert "Embedded from their names alone" in capsys.readouterr().out
    accuracy = pd.read_csv(out).eval("predicted == odd").mean()
    assert model.place(names=study.features.index).score(questions) == accuracy > 0.75


def test_features_travel_in_a_bundle_and_belong_to_a_runs_identity(tmp_path, study, capsys):
    own = lay_out(tmp_path)
    plan = make_plan(
        "auto", [str(tmp_path / "answers.csv")], features=str(tmp_path / "features.csv")
    )
    bundle.write_bundle(plan, tmp_path / "bundle")
    (own.features * 2).rename_axis("id").to_csv(tmp_path / "features.csv")
    there = bundle.read_bundle(tmp_path / "bundle")
    assert (describe(there), notices(there)) == (describe(plan), notices(plan))
    np.testing.assert_array_equal(there.dataset.features.vectors, plan.dataset.features.vectors)
    assert run.main([*study.search, own.given[1], f"--out={study.run}"]) == 2
    assert "the features differ" in capsys.readouterr().err


@pytest.mark.usefixtures("without_ray")
def test_the_axes_reproducibility_outlives_lost_files_and_goes_into_an_export(study, tmp_path):
    folder = shutil.copytree(study.run, tmp_path / "run")
    axes = (folder / "best" / "axes.csv").read_text()
    for name in ("model.json", "model.safetensors", "axes.csv", "axes.parquet"):
        (folder / "best" / name).unlink()
    assert run.main([*study.search, f"--out={folder}"]) == 0
    assert report.main([str(folder)]) == 0
    assert export.main([str(folder), "--variant=bayes-w-f", f"--out={tmp_path / 'model'}"]) == 0
    for each in (folder / "best", tmp_path / "model"):
        assert (each / "axes.csv").read_text() == axes


def test_known_objects_stay_known_under_their_files_names(study, write):
    files = study.features.assign(constant=1).rename(index="{}.png".format).rename_axis("id")
    model = tt.load(study.run).model()
    placed = model.place(features=write(files.to_csv()))
    assert placed.embedding_.index.tolist() == study.features.index.tolist()
    pd.testing.assert_frame_equal(placed.embedding_[:24], model.embedding_, atol=1e-5)


def test_images_are_matched_to_the_objects_that_a_table_gave_them(study, tmp_path, monkeypatch):
    def stand_in(model, objects, images, revision):
        return Features(images.pixels[:, 0, 0].astype(float), "0", model=model, reads="images")

    for module in ("search.config.sources", "trainables.fitted.new_objects"):
        monkeypatch.setattr(f"{module}.pretrained_features", stand_in)
    (folder := tmp_path / "images").mkdir()
    for number, (red, green) in enumerate(255 * study.features.to_numpy()):
        Image.new("RGB", (8, 8), (int(red), int(green), number)).save(
            folder / f"pic{number:02}.png"
        )
    table = pd.DataFrame({"id": study.features.index, "image": sorted(os.listdir(folder))})
    table.to_csv(tmp_path / "objects.csv", index=False)
    keys = {"objects": tmp_path / "objects.csv", "images": folder}
    answers = tt.read_answers(study.folder / "answers.csv", features={"model": "a/b"}, **keys)
    tt.TripletEmbedding("bayes-f", dim=3, steps=30).fit(answers).save(tmp_path / "model")
    assert embed.main([str(tmp_path / "model"), f"--out={tmp_path / 'out.csv'}", str(folder)]) == 0
    found = pd.read_csv(tmp_path / "out.csv")
    assert found["object"].tolist()[22:26] == ["o22", "o23", "pic24", "pic25"]
    assert found["new"].sum() == 6

    study.features.set_axis(table["image"].rename("id")).to_csv(tmp_path / "by-file.csv")
    assert len(
        tt.read_answers(study.folder / "answers.csv", features=tmp_path / "by-file.csv", **keys)
    )


def test_placing_changes_nothing_among_known_objects_and_refuses_their_ids_for_others(tmp_path):
    random, crowd = np.random.default_rng(0), tt.simulate(objects=6, answers=300).answers
    numbers = crowd.drop(columns="worker").apply(lambda ids: ids.str[-1].astype(int) - 1)
    numbers.attrs = {}
    np.save(
        path := tmp_path / "f.npy", random.normal(size=(40, 2)) * np.r_[[1] * 12, [3] * 28][:, None]
    )
    answers = tt.read_answers(pd.concat([numbers, numbers + 6]), features=path)
    model = tt.TripletEmbedding("sparse-f", dim=4, steps=60).fit(answers)
    before, after = model.similarity_matrix(), model.place(features=path).similarity_matrix()
    pd.testing.assert_frame_equal(after.iloc[:12, :12], before, atol=1e-6)
    assert (before.isna().sum().sum(), after.isna().sum().sum()) == (72, 72)
    np.save(path, random.normal(size=(3, 2)))
    with pytest.raises(
        InputError, match=r"3 objects: 0, 1, 2\. Give new objects new ids, by putting"
    ):
        model.place(features=path)
    model.save(tmp_path / "model")
    (tmp_path / "questions.csv").write_text("a,b,c\n0,1,2\n")
    paths = [tmp_path / "model", tmp_path / "questions.csv", f"--features={path}"]
    assert predict.main([*map(str, paths), f"--out={tmp_path / 'out.csv'}"]) == 2
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.usefixtures("without_ray")
def test_unconnected_groups_have_no_common_axes(write, tmp_path):
    crowd = tt.simulate(objects=10, answers=2000, difficulty_spread=0).answers.drop(
        columns="worker"
    )
    answers = write(pd.concat([crowd, crowd + "b"]).to_csv(index=False))
    space = write("space: {bayes: {steps: 300}}", "s.yaml")
    options = ["--set=split.folds=1", "--set=search.diagnostics=false"]
    assert run.main([str(space), f"--data={answers}", *options, f"--out={tmp_path / 'run'}"]) == 0
    axes = pd.read_csv(tmp_path / "run" / "best" / "axes.csv")
    assert len(axes) == 2
    assert axes[["reproducibility", "highest", "lowest"]].isna().all(axis=None)


def test_the_size_of_a_bayesian_model_goes_by_the_dimensions_that_it_uses():
    size = size_on(simulated_answers(objects=10))
    outcome = Outcome("complete", 1, 0, "", dimensions=2)
    proposals = (Proposal(0, "", family, {"dim": 16}, 0) for family in ("bayes", "crowdste"))
    assert [size(Record(each, outcome)) for each in proposals] == [20, 160]


def test_a_models_folder_is_found_beside_the_space(write, tmp_path):
    write("{}", "spaces/encoder/config.json")
    for name, wanted in (("encoder", str(tmp_path / "spaces" / "encoder")), ("a/b", "a/b")):
        given = read_space(write(f"data: {{features: {{model: {name}}}}}", "spaces/s.yaml"), [])
        assert given["data"]["features"] == {"model": wanted}


@pytest.mark.parametrize("name", ["bayes-4", "multiview-4"])
def test_a_stored_model_predicts_as_it_did(tmp_path, name):
    stored, out = ROOT / "tests" / "stored" / name, tmp_path / "out.csv"
    given = [stored / "model", stored / "predicted.csv", f"--features={stored / 'features.csv'}"]
    assert predict.main([*map(str, given), f"--out={out}"]) == 0
    pd.testing.assert_frame_equal(
        pd.read_csv(out), pd.read_csv(stored / "predicted.csv"), atol=1e-3
    )


@pytest.mark.usefixtures("without_ray")
def test_both_families_share_a_leaderboard(tmp_path, capsys):
    study = lay_out(tmp_path)
    few = "--set=space.crowdste={kernel: gaussian, ability: none, difficulty: false}"
    options = ["--trials=5", "--set=search.diagnostics=no"]
    assert run.main(["auto", *study.given, *BRIEF, few, *options, f"--out={study.run}"]) == 0
    board = pd.read_csv(study.run / "leaderboard.csv")
    assert set(board["variant"]) == {"ste", "bayes", "bayes-f", "bayes-w", "bayes-w-f"}
    assert board["variant"][0].startswith("bayes-w")
    assert board["dimensions"].notna().all()
    assert json.loads((study.run / "run.json").read_text())["data"]["features"]["count"] == 3
    assert "…" not in capsys.readouterr().out
