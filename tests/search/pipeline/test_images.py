"""Searches with images, names and labels, and embedding new images."""

import json
import re
import shutil
import time
from contextlib import redirect_stdout, suppress
from io import StringIO

import numpy as np
import pandas as pd
import psutil
import pytest
import safetensors.torch
import torch
from PIL import Image
from torchvision.models import resnet18

from search import embed, predict, run
from search.config.plan import make_plan
from search.config.summary import notices
from search.study.scoring import validation_folds
from tests.helpers import finish, open_search, planted_views, snapshot, start
from trainables.devices import NO_GPU
from trainables.errors import InputError

PLANTED = planted_views("anchored")
IDS = PLANTED.answers.objects
OBJECTS = pd.DataFrame(
    {
        "id": IDS,
        "name": [f"tile {number}" for number in range(len(IDS))],
        "label": np.where(PLANTED.attributes[:, 0] > 0.5, "red", "dark"),
    }
)
DATA = "data: {path: answers.csv, objects: objects.csv, images: images}\n"
BOTH = """space:
  crowdste: {}
  bayes: {dim: 2, steps: 50, ability: none}
  multiview: {views: {choices: [1, 2]}, epochs: 6, augment: 0}
"""
QUICK = "space: {crowdste: {dim: {choices: [1, 3]}}}\nsplit: {folds: 2}\n"


def lay_out(folder, space):
    PLANTED.table.to_csv(folder / "answers.csv", index=False)
    OBJECTS.to_csv(folder / "objects.csv", index=False)
    (folder / "images").mkdir(exist_ok=True)
    for name, pixels in zip(IDS, PLANTED.images, strict=True):
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
    (folder / "space.yaml").write_text(DATA + space)
    return str(folder / "space.yaml")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, shared_ray, unsaved_figures):
    """All families, on real Ray."""
    folder = tmp_path_factory.mktemp("both")
    options = [f"--out={folder / 'run'}", f"--address={shared_ray.address}"]
    with redirect_stdout(StringIO()) as said:
        assert run.main([lay_out(folder, BOTH), *options, "--set=search.diagnostics=no"]) == 0
    return folder / "run", said.getvalue()


def test_all_families_share_a_split_and_a_leaderboard(finished):
    folder, _ = finished
    board = pd.read_csv(folder / "leaderboard.csv")
    assert board["variant"][0] == "multiview-2"
    assert set(board["variant"]) == {"multiview-2", "multiview-1", "ste", "bayes"}
    assert board["test_log_loss"][0] < 0.8 * board["test_log_loss"][1:].min()
    assert board["params_lambda0"].isna().tolist() == (board["family"] != "crowdste").tolist()
    scored = pd.read_parquet(folder / "predictions.parquet").groupby("variant")
    assert len({tuple(zip(rows["answer"], rows["fold"], strict=True)) for _, rows in scored}) == 1
    assert set(pd.read_parquet(folder / "answers.parquet")["fold"]) == {"train", "0", "test"}
    assert not list((folder / "state").glob("checkpoint-[0-9]*"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("gpus", ["auto", 0.5])
@pytest.mark.usefixtures("real_ray")
def test_networks_run_on_a_real_gpu(tmp_path, gpus):
    options = ["--out=run", f"--set=resources.gpus={gpus}"]
    process, held = start("search.run", lay_out(tmp_path, BOTH), *options, cwd=tmp_path), set()
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for each in psutil.Process(process.pid).children(recursive=True):
                fitting = "".join(each.cmdline()).endswith(".train")
                if fitting and any("/dev/nvidia" in area.path for area in each.memory_maps()):
                    held.add(each.pid)
        time.sleep(0.2)
    done = finish(process)
    assert (done.returncode, done.stderr, bool(held)) == (0, "", True)
    assert NO_GPU not in done.stdout
    assert pd.read_csv(tmp_path / "run" / "leaderboard.csv")["variant"][0] == "multiview-2"


def test_best_has_every_view_and_each_workers_preference(finished):
    embedding, workers = (
        pd.read_csv(finished[0] / "best" / name) for name in ("embedding.csv", "workers.csv")
    )
    assert embedding.columns[:4].tolist() == ["object", "view", "group", "x1"]
    assert set(zip(embedding["object"], embedding["view"], strict=True)) == {
        (name, view) for name in OBJECTS["name"] for view in (1, 2)
    }
    assert workers.columns.tolist()[:5] == ["worker", "answers", "view_1", "view_2", "low_1"]
    assert abs(np.corrcoef(workers["view_1"], PLANTED.preferred)[0, 1]) > 0.95


def test_every_row_is_evaluated_against_the_labels(finished):
    folder, stdout = finished
    table = pd.read_csv(folder / "evaluation.csv")
    assert table["variant"].tolist() == pd.read_csv(folder / "leaderboard.csv")["variant"].tolist()
    assert table.iloc[0, 3:6].tolist() == ["all", 24, 2]
    assert table.notna().all(axis=None)
    assert table["linear"][0] > 0.85
    assert "2 classes of 24 objects" in stdout


def test_predict_places_a_new_image_like_the_known_one_that_it_copies(finished, write, tmp_path):
    folder, out = finished[0], tmp_path / "out.csv"
    write((folder.parent / "images" / "o03.png").read_bytes(), "new/copy.png")
    questions = write("anchor,left,right\no01,o02,o03\no01,o02,copy\n")
    options = [f"--images={tmp_path / 'new'}", f"--out={out}"]
    assert predict.main([str(folder), str(questions), *options]) == 0
    known, new = pd.read_csv(out)["p_predicted"]
    assert new == pytest.approx(known, abs=1e-3)


def test_embed_places_new_images_like_the_known_ones(finished, tmp_path, capsys):
    folder, _ = finished
    (tmp_path / "new").mkdir()
    shutil.copy(folder.parent / "images" / "o03.png", tmp_path / "new")
    larger = Image.fromarray(PLANTED.images[5]).resize((90, 90))
    larger.save(tmp_path / "new" / "=other.webp", lossless=True)
    arguments = [str(folder), str(tmp_path / "new"), "--out", str(tmp_path / "out.csv")]
    assert embed.main(arguments) == 0
    found = pd.read_csv(tmp_path / "out.csv", index_col="object")
    assert found.index.tolist() == ["'=other", "o03"]
    assert found.columns[[0, -1]].tolist() == ["view1_x1", "view2_x10"]
    known = pd.read_csv(folder / "best" / "embedding.csv", index_col="object").filter(like="x")
    expected = [known.loc[name].to_numpy().ravel() for name in ("tile 5", "tile 3")]
    np.testing.assert_allclose(found, expected, atol=1e-3)

    (tmp_path / "new" / "more").mkdir()
    larger.save(tmp_path / "new" / "more" / "o03.jpg")
    assert embed.main(arguments) == 0
    assert pd.read_csv(tmp_path / "out.csv")["object"][1:].tolist() == ["more/o03.jpg", "o03.png"]
    larger.save(tmp_path / "new" / "more" / "o03.png")
    assert embed.main([arguments[0], *arguments[2:], arguments[1]]) == 0
    assert pd.read_csv(tmp_path / "out.csv")["object"][2:].tolist() == ["more/o03.png", "o03.png"]
    (tmp_path / "new" / "bad.png").write_text("no")
    assert embed.main(arguments) == 2
    assert "bad.png: not a PNG" in capsys.readouterr().err


def test_predict_takes_ids_or_names(finished, tmp_path):
    names = dict(zip(OBJECTS["id"], OBJECTS["name"], strict=True))
    results = []
    for table in (PLANTED.table, PLANTED.table.replace(names)):
        table.to_csv(tmp_path / "in.csv", index=False)
        paths = [finished[0], tmp_path / "in.csv", "--out", tmp_path / "out.csv"]
        assert predict.main(list(map(str, paths))) == 0
        results.append(pd.read_csv(tmp_path / "out.csv"))
    pd.testing.assert_frame_equal(*results)
    assert (results[0]["predicted"] == results[0]["choice"]).mean() > 0.85


@pytest.mark.usefixtures("without_ray")
def test_labels_steer_nothing_and_images_that_no_model_reads_may_change(tmp_path, capsys):
    space, first, second = lay_out(tmp_path, QUICK), tmp_path / "first", tmp_path / "second"
    assert run.main([space, "--out", str(first)]) == 0
    before = pd.read_csv(first / "evaluation.csv")
    OBJECTS.assign(label=list("abc") * 8).to_csv(tmp_path / "objects.csv", index=False)
    assert run.main([space, "--out", str(second)]) == 0
    assert run.main([space, "--out", str(first)]) == 0
    for name in ("leaderboard.csv", "evaluation.csv"):
        one, other = (
            pd.read_csv(each / name).filter(regex="^(?!seconds)") for each in (first, second)
        )
        pd.testing.assert_frame_equal(one, other)
    assert (before["classes"][0], one["classes"][0]) == (2, 3)
    assert json.loads((first / "run.json").read_text())["test_scorings"] == 1

    assert embed.main([str(first), str(tmp_path / "images"), "--out", str(tmp_path / "x.csv")]) == 2
    assert "ste, has no image encoder" in capsys.readouterr().err
    Image.new("RGB", (8, 8)).save(tmp_path / "images" / "o00.png")
    files = snapshot(first)
    assert run.main([space, "--out", str(first)]) == 0
    assert "The images have changed" in capsys.readouterr().out
    changed = {path.name for path, then in files.items() if path.read_bytes() != then}
    assert changed == {"catalogue.parquet", "run.json"}


@pytest.mark.usefixtures("without_ray")
def test_a_file_of_weights_reaches_the_fit_and_is_part_of_the_run(tmp_path, capsys):
    space = "space: {multiview: {views: 1, weights: mine.safetensors, freeze: true, epochs: 1}}"
    arguments = [lay_out(tmp_path, space), "--out", str(tmp_path / "run")]
    weights = resnet18().state_dict()
    safetensors.torch.save_file(weights, tmp_path / "mine.safetensors")
    assert run.main(arguments) == 0
    saved = safetensors.torch.load_file(tmp_path / "run" / "best" / "model.safetensors")
    assert (saved["network.trunk.conv1.weight"] == weights["conv1.weight"]).all()
    assert run.main([*arguments, "--set=data.image_size=16"]) == 2
    assert "the images or their size differ" in capsys.readouterr().err
    safetensors.torch.save_file(resnet18().state_dict(), tmp_path / "mine.safetensors")
    assert run.main(arguments) == 2
    assert "a file that the search space names has changed" in capsys.readouterr().err


@pytest.mark.usefixtures("without_ray")
def test_the_digits_are_tested_and_evaluated_on_images_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 1)
    options = [
        "data.simulate.objects=300",
        "search.diagnostics=no",
        "space.multiview={views: 1, epochs: 1}",
        "search.refit=no",
    ]
    assert run.main(["multiview", "--out", str(tmp_path), *(f"--set={x}" for x in options)]) == 0
    answers = pd.read_parquet(tmp_path / "answers.parquet")
    assert (answers["a"].str.startswith("test") == (answers["fold"] == "test")).all()
    assert pd.read_csv(tmp_path / "evaluation.csv").iloc[0, 3:6].tolist() == ["unseen", 300, 100]
    assert "MNIST" in json.loads((tmp_path / "run.json").read_text())["data"]["credit"]


@pytest.mark.usefixtures("without_ray")
def test_collapsed_views_are_in_the_tables_and_the_terminal(write, tmp_path, capsys):
    planted_views("odd_one_out", attributes=1).table.to_csv(tmp_path / "one.csv", index=False)
    text = (
        "data: {path: one.csv}\nsplit: {folds: 1}\nspace: {multiview: {encoder: table, epochs: 10}}"
    )
    assert run.main([str(write(text, "space.yaml")), "--out", str(tmp_path / "run")]) == 0
    assert re.search("Note .*: Views collapsed", capsys.readouterr().out)
    for name in ("leaderboard.csv", "trials.csv"):
        assert pd.read_csv(tmp_path / "run" / name)["warning"][0].startswith("Views collapsed")


@pytest.mark.parametrize("space", ["multiview", "both"])
def test_the_shipped_spaces_take_a_users_answers_and_images(tmp_path, space):
    lay_out(tmp_path, QUICK)
    assert make_plan(space).dataset.images.size == 28
    many = ["small_study.most_images=10"]
    plan = make_plan(space, [str(tmp_path / "answers.csv")], many, str(tmp_path / "images"))
    np.testing.assert_array_equal(plan.dataset.images.pixels, PLANTED.images)
    assert (plan.split.folds, plan.spec.split.test) == (1, 0.2)


def test_folds_by_object_train_on_none_of_their_objects(tmp_path):
    plan = make_plan(lay_out(tmp_path, "space: {multiview: {}}\nsplit: {by: object, folds: 4}"))
    folds = validation_folds(plan.dataset.answers, plan.split)
    for fold in range(4):
        seen = folds.training(fold).triplets
        assert not np.isin(folds.validation(fold).triplets, seen).all(axis=1).any()


def test_a_table_has_five_folds_and_none_of_a_networks_settings(plan_of):
    plan = plan_of("space: {multiview: {encoder: table, views: 1, augment: {low: 0, high: 1}}}")
    assert (plan.split.folds, plan.configurations) == (5, 1)
    assert not {"augment", "weights", "entropy", "alpha"} & set(plan.variants[0].configuration({}))


@pytest.mark.parametrize("sampler", ["grid", "tpe"])
def test_a_setting_without_effect_makes_no_second_trial(tmp_path, sampler):
    space = """space:
      multiview:
        encoder: {choices: [resnet18, table]}
        augment: {choices: [0, 1, 2]}
        kernel: {choices: [gaussian, student_t]}
        alpha: {choices: [1, 2, 3]}"""
    plan = make_plan(lay_out(tmp_path, space), (), [f"search.sampler={sampler}"])
    assert plan.budget == (3 + 1) * (1 + 3)
    study, _ = open_search(plan, tmp_path / "state")
    proposals = study.ask([*study.upcoming(plan.budget, ["multiview"])])
    assert len({str(each.configuration) for each in proposals}) == 16


def test_a_value_that_no_variant_can_use_is_pointed_out(tmp_path):
    plan = make_plan(lay_out(tmp_path, "space: {multiview: {freeze: true}}"))
    assert any("space.multiview.freeze has no effect" in notice for notice in notices(plan))


@pytest.mark.parametrize("label", ["same", IDS], ids=["one class", "a class each"])
def test_labels_that_group_nothing_are_not_evaluated_against(tmp_path, label):
    space = lay_out(tmp_path, QUICK)
    OBJECTS.assign(label=label).to_csv(tmp_path / "objects.csv", index=False)
    assert not make_plan(space).dataset.has_classes
    assert any("not scored on them" in notice for notice in notices(make_plan(space)))


def test_labels_that_differ_in_case_only_are_pointed_out(tmp_path):
    space = lay_out(tmp_path, QUICK)
    OBJECTS.assign(label=["red", "Red", "dark"] * 8).to_csv(tmp_path / "objects.csv", index=False)
    assert any(notice.endswith("different: Red, red.") for notice in notices(make_plan(space)))


def test_variants_that_are_left_out_ask_for_nothing(tmp_path):
    space = lay_out(tmp_path, "space: {crowdste: {}, multiview: {views: 2}}")
    PLANTED.table.drop(columns="worker").to_csv(tmp_path / "answers.csv", index=False)
    plan = make_plan(space, (), ["data.images=null"])
    assert ([variant.name for variant in plan.variants], plan.split.folds) == (["ste"], 5)


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["data.images=null"], "read images, and there are none: multiview-1, multiview-2"),
        (["data.images=absent"], "absent: no such folder"),
        (["data.objects=absent.csv"], "absent.csv: no such file. Check the path of the objects"),
        (["data.image_size=4"], "data.image_size must be at least 8, got 4"),
        (
            ["split.by=object", "space.multiview.encoder={choices: [table, resnet18]}"],
            "cannot embed them: ste, multiview-1, multiview-2, bayes. Split by triplet",
        ),
        (["space.multiview.weights=absent"], "space.multiview.weights must be none, imagenet or"),
        (["space.multiview.weights=" + "x" * 300], "there is no"),
        (["data={simulate: {kind: digits}}"], "kind crowd or colour_mnist, got digits"),
        (["data={simulate: {kind: colour_mnist, seting: 1}}"], 'seting .* mean "setting"'),
        (["data={simulate: {kind: colour_mnist, objects: 150}}"], "multiple of 100, got 150"),
        (["data={simulate: {kind: colour_mnist}, images: x}"], "colour_mnist provides its own"),
    ],
)
def test_faults_are_found_before_any_training(tmp_path, assignments, message):
    with pytest.raises(InputError, match=message):
        make_plan(lay_out(tmp_path, BOTH), (), assignments)


def test_a_split_by_object_leaves_out_what_has_no_encoder(tmp_path):
    plan = make_plan(lay_out(tmp_path, BOTH), (), ["split.by=object"])
    assert [each.name for each in plan.left_out] == ["ste", "bayes"]
