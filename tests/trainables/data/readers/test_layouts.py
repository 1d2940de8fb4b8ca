"""What each layout means, where several fit, and what is said where none does."""

import json
import re

import pytest

from search.config.plan import make_plan
from tests.trainables.data.readers import examples
from tests.trainables.data.readers.studies import answers_of, faults_of, named, study_of, xlsx
from trainables.data.readers.form import Form
from trainables.data.readers.reading import read_answers
from trainables.errors import InputError

SALMON = "head,left,right,winner,loser,head_filename,left_filename,right_filename,winner_filename\n"


@pytest.mark.parametrize(("text", "keys"), examples.LAYOUTS, ids=range(len(examples.LAYOUTS)))
def test_an_example_of_each_layout(write, text, keys):
    (answer,) = named(study_of(write(text, "w1.csv"), **keys).answers)
    assert answer == ("cat", "dog", "car", "w1")[: 3 if "layout" in keys else 4]


def test_a_plain_header_wins_and_takes_no_other_column_for_its_workers(write):
    rows = read_answers(
        [write("head,winner,loser,anchor,left,right,choice,rater\n1,2,3,a,b,c,c,r")]
    )
    assert rows.table.to_numpy().tolist() == [["a", "b", "c", "c"]]
    assert rows.notes == ['If the column "rater" is the worker, name it in data.columns.worker.']


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a.png,x/b.JPG,c d.mp4", ("a", "b", "c d")),
        ("a.png,a.jpg,Dr. Who", ("a.png", "a.jpg", "Dr. Who")),
        ("m.png,m.png,c.png", ("m (0)", "m (1)", "c")),
        (",b.png,c.png", ("0", "b", "c")),
    ],
)
def test_salmons_names_are_stems_where_they_tell_objects_apart(write, names, expected):
    rows = read_answers([write(f"{SALMON}0,1,2,1,2,{names},{names.split(',')[1]}")])
    assert tuple(rows.table.iloc[0]) == (*expected, expected[1])
    assert bool(rows.notes) == ("0" in expected[0])


def test_a_shared_name_is_told_apart_in_all_files_and_named(write, tmp_path):
    write(SALMON + "0,4,7,4,7,Ash,Elm,Fir,Elm\n", "study/one.csv")
    write(SALMON + "0,5,7,7,5,Ash,Elm,Fir,Fir\n", "study/two.csv")
    study = study_of(tmp_path / "study")
    assert named(study.answers) == [("Ash", "Elm (4)", "Fir"), ("Ash", "Fir", "Elm (5)")]
    assert '"Elm" (4 and 5)' in study.rows.notes[0]


def test_names_win_where_experiments_with_other_indices_were_put_together(write):
    path = write(SALMON + "0,1,2,1,2,a,b,c,b\n2,0,1,0,1,a,b,c,b\n3,0,1,0,1,a,b,c,b\n")
    assert named(answers_of(path)) == [("a", "b", "c")] * 3


def test_columns_that_are_named_keep_their_file_names_whole(write):
    roles = {"anchor": "head", "left": "left", "right": "right", "choice": "winner"}
    columns = {role: f"{name}_filename" for role, name in roles.items()}
    path = write(SALMON + "0,1,2,1,2,a.png,b.png,c.png,b.png")
    assert answers_of(path, columns=columns).objects == ("a.png", "b.png", "c.png")


def test_a_loser_that_is_not_the_other_option_is_a_contradiction(write):
    (fault,) = faults_of(write("head,left,right,winner,loser\n0,1,2,1,2\n0,1,2,2,2\n0,1,2,1,\n"))
    assert 'line 3: winner "2" and loser "2" are not left ("1") and right ("2")' in fault


@pytest.mark.parametrize(
    ("header", "answers", "chosen"),
    [
        ("anchor,left,right,choice", "Left right", "yz"),
        ("a,b,c,odd", "0 1 2", "xyz"),
        ("a,b,c,odd", "3 1 2", "zxy"),
        ("a,b,c,odd", "3.0 1.0", "zx"),
        ("a,b,c,odd", "centre right", "yz"),
    ],
)
def test_sides_and_evident_positions_need_no_key(write, header, answers, chosen):
    path = write("\n".join([header, *(f"x,y,z,{each}" for each in answers.split())]))
    assert "".join(read_answers([path]).table.iloc[:, 3]) == chosen
    assert faults_of(path, form=Form(choice="id"))


def test_positions_are_told_from_all_files_together(write):
    paths = [write(f"a,b,c,odd\nx,y,z,{at}\n", f"{at}.csv") for at in (1, 3)]
    assert "".join(read_answers(paths).table["odd"]) == "xz"


def test_ids_that_look_like_positions_or_sides_are_ids(write):
    assert list(read_answers([write("a,b,c,odd\n2,0,1,0\n1,2,0,2\n")]).table["odd"]) == ["0", "2"]
    path = write("anchor,left,right,choice\nup,right,left,left\n")
    assert named(answers_of(path)) == [("up", "left", "right")]
    (fault,) = faults_of(write("a,b,c,odd\n2,0,1,0\n1,2,0,2\n3,4,5,1\n"))
    assert "line 4" in fault


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("HITId,WorkerId,Input.q,Answer.x", ["Mechanical Turk", "worker: WorkerId}"]),
        ("trial_type,rt,stimulus,response", ["jsPsych", "worker: $file}", "where:"]),
        ("StartDate,ResponseId,Q1,Q2", ["Qualtrics", "worker: ResponseId}"]),
        (",one,two,three", ["(one, two, three) fits no known layout", "data.columns"]),
    ],
)
def test_a_platform_is_named_with_the_lines_to_add(write, header, said):
    message = "\n".join(faults_of(write(f"My study\n{header}\n1,2,3,4\n5,6,7,8\n")))
    assert all(each in message for each in said), message


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("0 1 2 1\n", {"form": Form(layout="cblearn")}, "no meaning to column 4"),
        ("0 1 2\n", {"form": Form(layout="cblearn_boolean")}, 'no column "4" for data.layout'),
        ("0 1 2 -1\n", {"form": Form(layout="cblearn_boolean")}, 'line 1: 4 "-1" must be 1 for 2'),
        ("i j k\n0 1 2\n", {"form": Form(layout="spose")}, "line 1: i, j, k looks like a header"),
        ("0 1 2\n0 1\n", {"form": Form(layout="spose")}, "line 2: 2 cells where the first row has"),
        (
            "3,1,2\n1,2,3\n",
            {"columns": dict(zip(["a", "b", "c", "odd"], "1233", strict=True))},
            "no header",
        ),
        ("head,winner,loser\n0,1,2\n", {"form": Form(choice="from_0")}, "choice does not apply"),
        ("a,b,c,odd\nx,y,z,f\n", {"form": Form(choice={"f": "left"})}, "must be one of a, b, c"),
        (
            "a,b,c,odd\nx,y,z,3\n",
            {"form": Form(choice="from_0")},
            'line 2: odd "3" must be 0 for a',
        ),
        (
            "subject_id,image1,image2,image3,choice\n" + "w,x,y,z,1\nw,x,y,z,2\n" * 15,
            {},
            "never the odd",
        ),
        (
            SALMON + "0,1,2,1,2,a,b,c,c\n",
            {},
            'line 2: winner "1" and winner_filename "c" are different',
        ),
        (
            "a1,b1,c1,o1,x2,b2,c2,o2\nx,y,z,x,x,y,z,x\n",
            {"columns": {"a": "a*", "b": "b*", "c": "c*", "odd": "o*"}},
            'no column "a2"',
        ),
        ("a,b,c,pick\nx,y,z,x\n", {"columns": {"odd": "pick.0"}}, 'no column "pick.0"'),
        (
            "a1,b1,c1,odd\nx,y,z,x\n",
            {"columns": {"a": "a*", "b": "b*", "c": "d*"}},
            'no column "d1"',
        ),
    ],
)
def test_keys_that_do_not_fit_the_file(write, text, settings, message):
    assert message in "\n".join(faults_of(write(text), **settings))


def test_a_count_is_that_many_answers(write):
    rows = read_answers([write("0 1 2 2\n0 1 2 -3\n0 1 2 0\n")], form=Form(layout="cblearn_count"))
    assert ("".join(rows.table["choice"]), rows.skipped) == ("11222", {"tie": 1})


WIDE = {"anchor": "a*", "left": "l*", "right": "r*_", "choice": "Q*", "worker": "ResponseId"}
QUALTRICS = [
    ["ResponseId", "Duration (in seconds)", "a1", "l1", "r1_", "Q1", "a2", "l2", "r2_", "Q2"],
    ["Antwort-ID", "Dauer", "a1", "l1", "r1", "Was ist,\nnäher?", "a2", "l2", "r2", "Was?"],
    ["R_1", 10, "x", "y", "z", 1, "y", "z", "x", 2],
    ["R_2", 8, "", "", "", "", "z", "x", "y", 1],
]


def test_a_qualtrics_workbook_with_several_questions_in_a_row(write):
    settings = {"columns": WIDE, "form": Form(choice="from_1")}
    respelt = [[None, *map(str.lower, QUALTRICS[0])], *([None, *row] for row in QUALTRICS[1:])]
    rows = read_answers([write(xlsx(data=respelt))], **settings)
    assert ["".join(row) for row in rows.table.to_numpy()] == ["xyzyR_1", "yzxxR_1", "zxyxR_2"]
    assert (rows.skipped, list(rows.conduct["mean_time"])) == ({"blank": 1}, [5, 8])
    (fault,) = faults_of(write(xlsx(data=[*QUALTRICS[:3], [*QUALTRICS[3][:-1], 3]])), **settings)
    assert 'row 4, question 2: Q* "3" must be' in fault


def test_a_folder_of_jspsych_files(write, tmp_path):
    def screen(response):
        return {"trial_type": "pick", "stimulus": "x", "choices": ["y", "z"], "response": response}

    welcome = {"trial_type": "instructions", "response": " "}
    write(json.dumps([welcome, screen(1), screen(None)]), "study/p.1.json")
    write(
        'trial_type,stimulus,choices,response\npick,x,"[""y"",""z""]",0\npick,x,"[""y"",""z""]",null',
        "study/p2.csv",
    )
    write(json.dumps([welcome | {"stimulus": "Hello"}]), "study/gave up.json")
    write(json.dumps([welcome | {"stimulus": "Hello", "choices": ["Go"]}]), "study/left.json")
    columns = {
        "anchor": "stimulus",
        "left": "choices.0",
        "right": "choices.1",
        "choice": "response",
    }
    settings = {"columns": columns | {"worker": "$file"}, "form": Form(choice="from_0")}
    rows = read_answers([tmp_path / "study"], where={"trial_type": ["pick"]}, **settings)
    assert rows.table[["choice", "worker"]].to_numpy().tolist() == [["z", "p.1"], ["y", "p2"]]
    assert (rows.skipped, rows.filtered) == ({"blank": 2}, 2)
    assert "gave up.json" in rows.notes[0]

    write(json.dumps([screen(0)]), "study/again/p2.json")
    assert answers_of(tmp_path / "study", **settings).workers == ("again/p2", "p.1", "p2")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("{layout: salmon}", "must be one of cblearn,"),
        ("{layout: things, columns: {a: 1}}", "Keep the layout, or header and columns"),
        ("{header: false}", "nothing says what the columns are"),
        ("{choice: position}", "data.choice must be id, side, from_0, from_1, or a map"),
        ("{choice: {f: up}}", "got {f: up}"),
        ("{question: farther}", "data.question must be more_alike, less_alike or most_central"),
        ("{bad_rows: drop}", "data.bad_rows must be refuse or skip"),
        ("{checks: {values: [x]}}", "data.checks.column is missing"),
        ("{checks: {column: x, values: x, answers: y}}", 'Did you mean "answer"?'),
        ("{columns: {votes: n}}", "must have two of left_votes, right_votes, votes"),
        ("{columns: {left: [x, y]}}", "must give left one column, got [x, y]"),
        ("{columns: {ranking: x, ranks: y}}", "must take its keys from"),
        ("{columns: {a: x, choice: y}}", "do not say what was chosen"),
        ("{time_unit: min}", "data.time_unit must be s or ms"),
        ("{screen: {min_second: 1}}", 'Did you mean "min_seconds"?'),
        ("{screen: {min_pass_rate: 80}}", "data.screen.min_pass_rate must be at most 1"),
    ],
)
def test_a_bad_reading_key_is_named(write, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_plan("crowdste", [str(write(""))], [f"data={keys}"])
