"""`tripletune design`: the objects that it reads, the folder that it writes, and a second batch."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tripletune as tt
from search.collection.stimuli import read_stimuli
from search.reporting.sentences import models
from tests.helpers import snapshot
from tests.tripletune.conftest import searching_here
from tripletune.__main__ import main

SIZE = ["--workers", "4", "--questions", "20"]
TREES = ["ash", "birch", "cedar", "elm", "fir"]
ROLES = ["anchor", "left", "right"]


def pictures(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (40 * number, 0, 0)).save(folder / name)
    return folder


def test_a_folder_of_images_gives_lists_a_page_and_what_to_expect(tmp_path, capsys):
    folder, out = (
        pictures(tmp_path / "trees", [f"{tree}.png" for tree in TREES]),
        tmp_path / "study",
    )
    assert main(["design", str(folder), *SIZE, "--checks", "2", "--out", str(out)]) == 0
    said = capsys.readouterr().out
    assert "Objects 5, shown as images" in said
    assert "4 of 20 anchored questions: 15 random, 2 shared, 1 repeat, 2 checks" in said
    assert "about 2 minutes for each worker" in said
    assert "Correlation of distances" in said
    table = tt.design(folder, 4, 20, checks=2)
    assert pd.read_csv(out / "questions.csv").to_numpy().tolist() == table.to_numpy().tolist()
    assert table.attrs["summary"] in said
    assert (out / "site" / "index.html").is_file()


def test_lists_that_workers_may_have_begun_and_edited_texts_are_never_replaced(write, tmp_path):
    command = ["design", str(write("\n".join(TREES), "trees.txt")), *SIZE]
    assert main(command) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["trees.txt"]
    out = tmp_path / "study"
    assert main([*command, "--out", str(out)]) == 0
    (out / "site" / "settings.js").write_text("// Our consent form.")
    before = snapshot(out)
    assert main([*command, "--out", str(out)]) == 0
    assert main([*command, "--out", str(out), "--seed", "1"]) == 2
    assert snapshot(out) == before
    assert main([*command, "--out", str(tmp_path)]) == 2


def test_the_page_is_not_written_among_the_images(tmp_path):
    folder = pictures(tmp_path, [f"{tree}.png" for tree in TREES])
    with pytest.raises(tt.InputError, match="lies within the input"):
        tt.design(folder, 4, 20, out=folder / "study")


def test_images_of_one_name_get_ids_by_which_a_search_finds_them(tmp_path):
    names = ["a/1.png", "b/1.png", "b/2.png", "3.png", "3.jpg"]
    table = tt.design(folder := pictures(tmp_path, names), 4, 20, checks=0)
    assert set(table["anchor"]) == {"a/1", "b/1", "2", "3.png", "3.jpg"}
    assert len(tt.read_answers(table.assign(choice=table["left"]), images=folder)) == 80


@pytest.mark.parametrize(
    ("content", "ids", "shown"),
    [
        ("word\nash\nelm\nNA\n", ["NA", "ash", "elm"], ["NA", "ash", "elm"]),
        (
            "ID;Name;size\n01;Ash;3\n02;;4\n03;Elm, red;5\n",
            ["01", "02", "03"],
            ["Ash", "02", "Elm, red"],
        ),
        (
            "\ufeffobject\r\n=1+1\r\n\r\n<b>\r\ncafé \r\n",
            ["<b>", "=1+1", "café"],
            ["<b>", "=1+1", "café"],
        ),
    ],
)
def test_a_table_gives_ids_and_words(write, content, ids, shown):
    stimuli = read_stimuli(write(content, "objects.csv"))
    assert (list(stimuli.ids), list(stimuli.words), stimuli.images) == (ids, shown, ())


@pytest.mark.parametrize("header", ["", "Word \n"])
def test_a_text_file_has_an_object_on_each_line(write, header):
    path = write(f"{header}ice cream\n\nimage\n007 \nname tag\n", "words.txt")
    assert read_stimuli(path).words == ("007", "ice cream", "image", "name tag")
    assert ("read as a header" in str(read_stimuli(path).notices)) == bool(header)


def test_images_that_cannot_be_shown_are_named(tmp_path):
    folder = pictures(tmp_path, ["a.png", "b.jpg", "c.webp", "d.gif"])
    assert read_stimuli(folder).notices[0].endswith("not PNG, JPEG or WebP: d.gif.")


def test_a_table_names_images_beside_it(write, tmp_path):
    pictures(tmp_path / "pictures", ["x.png", "y.png", "z.png"])
    stimuli = read_stimuli(write("image\npictures/z.png\npictures/x.png\npictures/y.png", "o.csv"))
    assert stimuli.ids == ("x", "y", "z")
    assert stimuli.images == tuple(tmp_path / "pictures" / f"{name}.png" for name in "xyz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ash\nelm\nfir\noak\n", "no column holds the objects. Begin the table with a header"),
        ("ash\nimage\nelm\nfir\noak\n", "no column holds the objects"),
        ("id\n", "has 0 objects"),
        ("id\nash\nelm\nash\n", 'line 4: the id "ash" is on line 2 too'),
        ("id,name\n1,ash\n2,elm\n3,ash\n", 'line 4: the word "ash" is on line 2 too'),
        ("id,name\n1,ash\n,elm\n3,fir\n", "line 3: this object has no id"),
        ("id,image\n1,a.png\n2,\n3,c.png\n", "line 3: this object has no image"),
        ("id,image\n1,a.png\n2,b.png\n3,c.png\n", "a.png: cannot be read"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(write, content, message):
    with pytest.raises(tt.InputError, match=message):
        read_stimuli(write(content, "objects.csv"))


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    """A run on the answers to a first batch, about objects that lie on a line."""
    lists = tt.design(range(14), 6, 60)
    anchor, left, right = (lists[role].astype(int) for role in ROLES)
    nearer = np.where(abs(anchor - left) < abs(anchor - right), lists["left"], lists["right"])
    answers = lists.assign(choice=nearer, worker=lists["list"])
    with searching_here():
        out = tmp_path_factory.mktemp("runs") / "pilot"
        return lists, tt.search(
            answers, {"dim": 1}, out=out, overrides={"search.diagnostics": False}
        )


def test_the_shared_questions_give_the_report_a_noise_ceiling(tmp_path):
    lists, random = tt.design(range(40), 20, 120), np.random.default_rng(0)
    anchor, left, right = (lists[role].astype(int) for role in ROLES)
    is_left = (abs(anchor - left) < abs(anchor - right)) ^ (random.random(len(lists)) < 0.2)
    answers = lists.assign(
        choice=lists["left"].where(is_left, lists["right"]), worker=lists["list"]
    )
    with searching_here():
        keys = {"search.diagnostics": False}
        run = tt.search(answers, {"dim": 1}, out=tmp_path / "run", overrides=keys)._run
    assert "On the 12 test and validation questions that were repeated" in models.ceiling(run)
    assert run.winner_on_repeats[0].accuracy.mean == pytest.approx(0.8, abs=0.06)


def triplets(table):
    return {frozenset(shown) for shown in table[ROLES].to_numpy()}


def test_a_second_batch_has_chosen_and_new_random_questions_and_spares_the_test_split(pilot):
    first, run = pilot
    before = snapshot(run.path)
    second = tt.design(range(14), 6, 60, start_from=run)
    assert snapshot(run.path) == before
    assert second.equals(tt.design(range(14), 6, 60, start_from=run.path))
    kinds = second.groupby("list")["kind"].value_counts().unstack()
    assert (kinds["adaptive"] > 20).all()
    assert (kinds["random"] >= 0.2 * (kinds["adaptive"] + kinds["random"])).all()
    stored = pd.read_parquet(run.path / "answers.parquet")
    tested = triplets(stored[stored["fold"] == "test"])
    assert not triplets(second[second["kind"] == "adaptive"]) & tested
    assert triplets(second[second["kind"] == "shared"]) != triplets(
        first[first["kind"] == "shared"]
    )


def test_chosen_questions_leave_the_future_test_triplets_to_chance(pilot, tmp_path):
    """If they used up the hard triplets, later test triplets would be the easy rest."""
    known = pd.read_parquet(pilot[1].path / "answers.parquet")[[*ROLES, "choice", "worker"]]
    second = tt.design(range(14), 12, 60, start_from=pilot[1])
    chosen = triplets(second[second["kind"] == "adaptive"]) - triplets(known)
    every = pd.DataFrame(combinations(map(str, range(14)), 3), columns=ROLES)
    answers = pd.concat([known, every.assign(choice=every["left"], worker="new")])
    with searching_here():
        keys = {"overrides": {"search.diagnostics": False}, "question": "more_alike"}
        run = tt.search(answers, {"dim": 1}, out=tmp_path, start_from=pilot[1], **keys)
    stored = pd.read_parquet(run.path / "answers.parquet")
    assert len(chosen) > 50
    assert len(chosen & triplets(stored[stored["fold"] == "test"])) < 0.07 * len(chosen)


def test_after_a_very_small_pilot_all_questions_are_random(pilot):
    with pytest.warns(tt.Notice) as notices:  # Few of its answers are about these objects alone.
        second = tt.design(range(4), 6, 10, start_from=pilot[1])
    assert any("All questions are random" in str(notice.message) for notice in notices)
    assert "adaptive" not in set(second["kind"])


def test_a_second_batch_may_add_and_drop_objects(pilot):
    with pytest.warns(tt.Notice) as notices:
        second = tt.design(range(1, 16), 6, 60, start_from=pilot[1])
    assert [str(notice.message) for notice in notices] == [
        "The run has no answers about 2 objects: 14, 15.",
        "This batch leaves out 1 of the run's objects: 0.",
    ]
    times = second.loc[second["kind"] == "adaptive", ROLES].stack().value_counts()
    assert set(second[ROLES].stack()) == set(map(str, range(1, 16)))
    assert times[["14", "15"]].min() > times.median()


@pytest.mark.parametrize(
    ("objects", "size", "more", "message"),
    [
        (TREES, (4, 20), {}, "has no answers about these objects"),
        (range(14), (4, 20), {"query": "odd_one_out"}, "its answers are anchored"),
        (range(200), (1, 10), {}, "unconnected to the rest. Raise workers or questions"),
    ],
)
def test_a_batch_that_cannot_continue_the_run_is_refused(pilot, objects, size, more, message):
    with pytest.raises(tt.InputError, match=message):
        tt.design(objects, *size, start_from=pilot[1], **more)
