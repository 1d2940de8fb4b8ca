"""What is said of a file that does not say what it means: each line works, none is preferred."""

import json
import random as randomness

import pytest
import yaml

from tests.helpers import code_blocks
from tests.trainables.data.readers import test_questions
from tests.trainables.data.readers.studies import (
    FORMS,
    grid,
    named,
    refusal_of,
    saved,
    study_of,
    text,
)

IDS = [f"pic{each}" for each in range(12)]


def offers(path, **keys):
    """The readings that a refusal lists, each with its sentence."""
    lines = refusal_of(path, **keys).splitlines()
    return [
        (yaml.load(line, yaml.BaseLoader)["data"], below.strip("# "))
        for line, below in zip(lines, [*lines[1:], ""], strict=True)
        if below.lstrip().startswith("#")
    ]


def renamed(kind, names, change=lambda row: {}):
    rows, truth = test_questions.written(kind, randomness.Random(kind), IDS, 40)
    rows = [row | change(row) for row in rows]
    return [{names.get(name, name): cell for name, cell in row.items()} for row in rows], truth


SHOWN = {"anchor": "X", "left": "Y", "right": "Z"}
UNKNOWN = {
    "ids": renamed("less alike", SHOWN),
    "sides": renamed(
        "less alike",
        {"anchor": "pivot"},
        lambda row: {"choice": "left" if row["choice"] == row["left"] else "right"},
    ),
    "keys": renamed(
        "less alike", SHOWN, lambda row: {"choice": "j" if row["choice"] == row["left"] else "f"}
    ),
    "codes under a known header": renamed(
        "less alike", {}, lambda row: {"choice": int(row["choice"] == row["left"])}
    ),
    "the winner first": (
        [
            {"ref": anchor, "near": near, "far": far, "trial": at, "rt": 900 + at, "worker": worker}
            for at, (anchor, near, far, worker) in enumerate(renamed("less alike", {})[1])
        ],
        renamed("less alike", {})[1],
    ),
    "central": renamed("cars", dict(zip(test_questions.CARS, "PQRS", strict=True))),
    "positions": renamed("central by position", {}),
    "ranking": renamed("2 of 8 by column", {"anchor": "query"}),
    "votes": renamed("votes of all", {"anchor": "ref", "right_votes": "n"}),
}


@pytest.mark.parametrize("form", ["csv", "title", "xlsx", "json", "parquet"])
@pytest.mark.parametrize("kind", UNKNOWN)
def test_the_right_reading_and_its_reverse_are_offered_and_work(tmp_path, kind, form):
    rows, truth = UNKNOWN[kind]
    path, readings = saved(tmp_path, FORMS[form](rows)), []
    for keys, sentence in offers(path):
        study = study_of(path, **keys)
        assert study.rows.example == sentence
        readings.append(named(study.answers))
    assert truth in readings
    reverse = sorted((anchor, other, chosen, worker) for anchor, chosen, other, worker in truth)
    if kind in ("central", "positions"):
        reverse = sorted((*sorted([a, c]), b, worker) for a, b, c, worker in truth if a < c)
    assert reverse in readings


@pytest.mark.parametrize(
    ("last", "layouts"),
    [
        ([], {"cblearn", "things"}),
        ([0, 1, 2, 3], {"cblearn", "things", "cblearn_count"}),
        ([0, 1], {"cblearn", "things", "cblearn_boolean"}),
        (["ann", "bob", "cy"], {"cblearn", "things"}),
    ],
)
def test_without_a_header_only_layouts_that_the_rows_agree_with_are_offered(write, last, layouts):
    random = randomness.Random(0)
    rows = [
        [*random.sample(range(10, 20), 3), *random.choices(last, k=bool(last))] for _ in IDS * 3
    ]
    path = write(text(rows, delimiter=" "))
    offered = offers(path)
    assert {keys["layout"] for keys, _ in offered if "layout" in keys} == layouts
    assert sum("question" in keys for keys, _ in offered if "layout" in keys) == len(layouts)
    for keys, sentence in offered:
        assert study_of(path, **keys).rows.example == sentence
    if last:
        assert {"layout": "things", "columns": {"worker": "4"}} in [keys for keys, _ in offered]


@pytest.mark.parametrize(
    ("header", "answers", "offered"),
    [
        (
            "anchor,left,right,choice",
            "0 1 1",
            [{"0": "left", "1": "right"}, {"0": "right", "1": "left"}],
        ),
        (
            "anchor,left,right,choice",
            "1 2 1",
            [{"1": "left", "2": "right"}, {"1": "right", "2": "left"}],
        ),
        (
            "anchor,left,right,choice",
            "f j f",
            [{"f": "left", "j": "right"}, {"f": "right", "j": "left"}],
        ),
        ("a,b,c,odd", "1 2 1", ["from_0", "from_0", "from_1", "from_1"]),
        ("a,b,c,odd", "0 1 1", ["from_0", "from_0"]),
    ],
)
def test_other_codes_are_never_guessed(write, header, answers, offered):
    path = write("\n".join([header, *(f"x,y,z,{each}" for each in answers.split())]))
    assert [keys["choice"] for keys, _ in offers(path)] == offered
    template = yaml.load(refusal_of(path).splitlines()[-2], yaml.BaseLoader)
    assert set(template["data"]["choice"]) == set(answers.split())


def test_rs_table_with_a_column_for_each_worker(write):
    random = randomness.Random(0)
    rows = [[at, *random.sample(IDS, 3), *random.choices([1, 2, 3], k=2)] for at in range(1, 21)]
    path = write(text([["i", "j", "k", "P1", "P2"], *rows], delimiter="\t"))
    (odd, _), (central, _), *_ = offers(path)
    assert (len(study_of(path, **odd).answers), central["question"]) == (40, "most_central")
    assert study_of(path, **odd).answers.workers == ("P1", "P2")


def test_a_survey_with_many_questions_in_a_row(write):
    random, rows = randomness.Random(0), []
    for person in range(20):
        rows.append({"ResponseId": f"R_{person}"})
        for at in range(1, 31):
            cells = [*random.sample(IDS, 3), random.choice([1, 2])]
            rows[-1] |= zip([f"ref{at}", f"l{at}", f"r{at}", f"Q{at}"], cells, strict=True)
    path = write(text(grid(rows)))
    one, other = (study_of(path, **keys).answers for keys, _ in offers(path))
    assert (len(one), len(one.workers)) == (600, 20)
    assert named(one) == sorted((a, c, b, worker) for a, b, c, worker in named(other))


def test_two_sides_are_not_offered_as_three_places(write):
    rows = [dict(zip("pqr", randomness.Random(at).sample(IDS, 3), strict=True)) for at in range(40)]
    path = write(
        text(grid([row | {"side": ["left", "right"][at % 2]} for at, row in enumerate(rows)]))
    )
    assert {study_of(path, **keys).answers.query for keys, _ in offers(path)} == {"anchored"}


def test_small_counts_are_not_taken_for_objects_that_are_numbers(write):
    random = randomness.Random(0)
    rows = [[*random.sample(range(1, 9), 3), random.randrange(6), 5] for _ in range(16)]
    offered = offers(write(text([["ref", "x", "y", "won", "asked"], *rows])))
    assert offered[0][0]["columns"].keys() == {"anchor", "left", "right", "left_votes", "votes"}


def test_a_word_among_counts_is_no_traceback(write):
    rows = ["cat,dog,car,3,1", "dog,car,cat,2,5", "car,cat,dog,skip,4", "cow,dog,car,7,9"]
    assert "left_votes" in refusal_of(write("\n".join(["ref,x,y,n1,n2", *rows])))


@pytest.mark.parametrize(
    "files",
    [
        ["head,winner,loser,observer\n" + "a,b,c,\n" * 11 + "a,b,c,me\n"],
        ["head,winner,loser,subj,subj\n" + "a,b,c,1,1\n" * 12],
        ["head,winner,loser,pid\n" + "".join(f"a,b,c,{at}\n" for at in range(12))],
        ["head,winner,loser,subj\n" + "a,b,c,1\n" * 6, "head,winner,loser\n" + "a,c,b\n" * 6],
        ["head,winner,loser\n" + "a,b,c\n" * 12, "resp,S1,S2,S3\n1,b,a,c\n"],
        ["head,winner,loser\n" + "a,b,c\n" * 12, "resp,S1,S2,S3,S4\n1,b,a,c,d\n"],
    ],
    ids=["mostly blank", "twice", "row numbers", "in one file", "beside MLDS", "beside quadruples"],
)
def test_newer_names_and_layouts_take_nothing_from_a_study_that_was_read(write, tmp_path, files):
    for at, content in enumerate(files):
        write(content, f"study/{at}.csv")
    answers = study_of(tmp_path / "study").answers
    assert (len(answers), answers.workers) == (12, ())


def test_a_layout_counts_only_if_its_rows_agree(write):
    path = write("head,winner,loser,left,right\n" + "1,2,3,b.png,c.png\n" * 5)
    study = study_of(path)
    assert set(named(study.answers)) == {("1", "2", "3")}
    assert "also fits the layout Salmon, but the rows do not" in study.rows.notes[0]


def test_layouts_of_two_kinds_are_told_apart_by_their_rows_or_not_at_all(write):
    header = "head,winner,loser,stim_0,stim_1,stim_2,selected\n"
    first, anchored, odd = refusal_of(write(header + "1,2,3,1,2,3,0")).splitlines()
    assert "several layouts" in first
    assert '"1" more like "2" than like "3"' in anchored
    assert '"1" the odd one' in odd
    assert study_of(write(header + "1,2,3,1,2,3,slow")).answers.query == "anchored"


@pytest.mark.parametrize(
    ("header", "worker", "note"),
    [
        ("Center,Left,Right,Answer,p_id", ("w",), None),
        ("Center,Left,Right,Answer,p_id,rater", ("r",), None),
        ("Center,Left,Right,Answer,participation", (), '"participation" is the worker'),
        ("anchor,left,right,choice,p_id,UserName", (), '"p_id" or "UserName" is the worker'),
    ],
)
def test_workers_are_found_or_their_likely_columns_named(write, header, worker, note):
    path = write(f"{header}\n" + ",".join("xyzywr"[: header.count(",") + 1]))
    study = study_of(path)
    assert study.answers.workers == worker
    assert [note in each for each in study.rows.notes] == [True] * bool(note)
    nobody = study_of(path, columns={"worker": "$none"})
    assert (nobody.answers.workers, nobody.rows.notes) == ((), [])


RECIPES = code_blocks("recipes.md")
TURK = {"anchor": "Input.ref", "left": "Input.t1", "right": "Input.t2", "choice": "Answer.question"}


@pytest.mark.parametrize(
    ("at", "name", "expected"),
    [
        (0, "batch.csv", [("car", "cow", "cat", "w1"), ("cat", "dog", "car", "w1")]),
        (2, "study.json", [("car", "cow", "cat")] * 2 + [("cat", "dog", "car")] * 3),
        (4, "study/w1.csv", [("cat", "dog", "car", "w1")]),
    ],
)
def test_the_recipes_in_the_docs(write, tmp_path, monkeypatch, at, name, expected):
    monkeypatch.chdir(tmp_path)
    write(RECIPES[at].text, name)
    exec(RECIPES[at + 1].text, {})
    assert named(study_of(tmp_path / "answers.csv").answers) == expected


SCREENS = "trial_type,trial_index,time_elapsed,stimulus,key,names\n" + "".join(
    f"audio,{at},{900 * at},{IDS[at % 11]},"
    + (f'{at % 8 // 4},"y,z"\n' if at % 4 == 3 else "null,NA\n")
    for at in range(20)
)


@pytest.mark.parametrize(
    ("content", "keys", "found", "recipe"),
    [
        (RECIPES[0].text, {}, "each pack up to 2 items", "Packed cells"),
        (RECIPES[0].text, {"columns": TURK}, "each pack up to 2 items", "Packed cells"),
        (RECIPES[2].text, {}, "(answers, agreement)", "Parallel lists"),
        (RECIPES[2].text, {"layout": "cblearn"}, "(answers, agreement)", "Parallel lists"),
        (SCREENS, {}, "take 4 rows", "Several rows for a question"),
        (
            SCREENS,
            {
                "columns": {
                    "anchor": "stimulus",
                    "left": "names.0",
                    "right": "names.1",
                    "choice": "key",
                }
            },
            'text such as "y,z"',
            "Several rows for a question",
        ),
    ],
    ids=range(6),
)
def test_a_shape_that_no_key_reads_is_named_with_its_recipe(write, content, keys, found, recipe):
    message = refusal_of(write(content), **keys)
    assert found in message
    assert f'"{recipe}" in docs/recipes.md' in message
    assert recipe in [block.heading for block in RECIPES]


def test_dates_are_no_packed_cells(write):
    rows = [dict.fromkeys("pqrs", f"Wed Apr {day} 18:29:32 GMT 2010") for day in range(9)]
    assert "pack" not in refusal_of(write(text(grid(rows)))).partition(": ")[2]


def test_a_list_beside_the_one_that_is_read_gets_a_note(write):
    path = write(json.dumps({"triplets": [[1, 2, 3], [2, 3, 4]], "responses": [1, 0]}))
    assert "only triplets is read" in study_of(path, layout="cblearn").rows.notes[0]
