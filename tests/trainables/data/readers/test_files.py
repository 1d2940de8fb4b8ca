"""Formats, folders and archives: what is particular to each, and the limits."""

import datetime
import gzip
import json
import os
import pickle
import threading

import numpy as np
import pandas as pd
import pytest

from tests.trainables.data.readers.studies import (
    answers_of,
    faults_of,
    named,
    npy,
    xls,
    xlsx,
    zipped,
)
from trainables.data.readers.form import Form
from trainables.data.readers.reading import read_answers
from trainables.data.readers.tables import limits

HEADER = ["anchor", "left", "right", "choice"]
CLEAN = "anchor,left,right,choice\n" + "a,b,c,b\n" * 30
RECORD = dict(zip(HEADER, "abcb", strict=True))
WRONG = dict(zip(HEADER, "abcx", strict=True))


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ('Title\n\nanchor,left,right,choice\n"a\n",b,c,b\n,,,\n \n\na,b,c,x\n', ", line 9:"),
        ('Title\r\ranchor,left,right,choice\r"a\r",b,c,b,\r\ra,b,c,x', ", line 7:"),
        (
            zipped({"in/a.csv.gz": gzip.compress(b"anchor,left,right,choice\na,b,c,x", mtime=0)}),
            "/in/a.csv.gz, line 2:",
        ),
        (json.dumps([RECORD, WRONG]), ", record 2:"),
        (f"{json.dumps(RECORD)}\n\n{json.dumps([RECORD, WRONG][1])}", ", line 3:"),
        (f"{json.dumps([RECORD])}\n{json.dumps([RECORD, WRONG])}", ", line 2:"),
        (pd.DataFrame([RECORD, WRONG]).to_parquet(), ", row 2:"),
        (
            xlsx(notes=[["Hello"]], data=[["Title"], [], HEADER, [], list("abcx")]),
            ", sheet data, row 5:",
        ),
    ],
    ids=range(8),
)
def test_a_contradiction_is_named_by_its_place(write, content, place):
    path = write(content)
    (fault,) = faults_of(path)
    assert fault.startswith(f'{path}{place} choice "x" is neither')


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: xlsx(data=[HEADER, *rows]),
        lambda rows: xls([HEADER, *rows]),
        lambda rows: json.dumps([HEADER, *rows]),
    ],
    ids=["xlsx", "xls", "json"],
)
def test_a_typed_number_loses_its_point_zero_and_text_does_not(write, save):
    path = write(save([[3.0, "3.0", 1.5, 1.5], ["007", "x", 2.0, 2]]))
    assert answers_of(path).objects == ("007", "1.5", "2", "3", "3.0", "x")


def test_true_and_1_in_one_column_stay_apart_and_long_ids_stay_whole(write):
    records = [RECORD | {"worker": worker} for worker in (True, 1, 2**60 + 1, None)]
    assert answers_of(write(json.dumps(records))).workers == ("1", str(2**60 + 1), "true")


def test_more_objects_and_workers_than_small_integer_codes_can_add_up(write):
    rows = [(f"{row:03}", f"{row + 1:03}", f"{row + 2:03}", f"w{row:03}") for row in range(120)]
    lines = [f"{one},{other},{chosen},{chosen},{worker}" for one, chosen, other, worker in rows]
    path = write("\n".join(["anchor,left,right,choice,worker", *lines]))
    assert named(answers_of(path)) == rows
    assert set(read_answers([path]).conduct["answers"]) == {1}


def test_an_id_that_excel_shows_as_an_error_is_kept(write):
    path = write(xlsx(data=[[*HEADER, "worker"], [*"abcb", "#NAME?"]]))
    assert answers_of(path).workers == ("#NAME?",)


def test_parquets_types(write):
    table = pd.DataFrame(
        {
            "anchor": np.array([1.1, 2, np.nan], np.float32),
            "left": pd.Categorical(["b"] * 3, categories=["unused", "b"]),
            "right": [2**60 + 1] * 3,
            "choice": [b"b"] * 3,
            "worker": pd.period_range("2026-01", periods=3, freq="M"),
        }
    )
    rows = read_answers([write(table.to_parquet())])
    assert rows.table[HEADER].to_numpy().tolist() == [
        [each, "b", str(2**60 + 1), "b"] for each in ("1.1", "2")
    ]
    assert rows.skipped == {"blank": 1}


def test_rs_row_names_are_an_index_and_a_surplus_cell_is_not(write):
    rows = [f'"{number}" "a" "b" "c"' for number in (1, 2, 3)]
    assert (
        named(answers_of(write("\n".join(['"head" "winner" "loser"', *rows]))))
        == [("a", "b", "c")] * 3
    )
    assert len(faults_of(write("head,winner,loser\n1,2,3,4\n5,6,7,8\n3,2,1,0\n"))) == 3


def test_objects_that_are_called_as_the_columns_are_no_header(write):
    path = write("head,winner,loser\nhead,winner,loser\nfoot,head,loser\n")
    assert len(answers_of(path)) == 2
    assert len(answers_of(write("a,b,c,odd\na,b,c,c\nx,y,z,x\n"))) == 2


def test_what_is_passed_over_or_doubtful_gets_a_note(write):
    header = ",".join(HEADER)
    text = f"Title\n{header}\ncafé,Café,NA,NA\n{header}\n3,3.0,b,b\nb,c,3,c"
    notes = "\n".join(read_answers([write(text.encode("cp1252"))]).notes)
    for said in (
        "1 row above the table",
        '1252. Check that "café" is spelt',
        "1 repeat",
        "'3' and '3.0'",
        "names: NA",
    ):
        assert said in notes
    path = write(xlsx(data=[HEADER, [datetime.datetime(2002, 1, 3), "b", "c", "b"]]))
    assert "are dates" in read_answers([path]).notes[0]


def test_several_sheets_that_fit_must_be_named(write):
    path = write(xlsx(raw=[HEADER, list("abcb")], clean=[HEADER, list("abcc")], notes=[["Hello"]]))
    assert "data.sheet=[raw, clean]" in faults_of(path)[0]
    assert named(answers_of(path, form=Form(sheet=["clean"]))) == [("a", "c", "b")]
    assert len(answers_of(path, form=Form(sheet=["clean", "raw"]))) == 2
    assert 'Did you mean "clean"' in faults_of(path, form=Form(sheet=["claen"]))[0]
    assert "sheet notes" in faults_of(path, form=Form(sheet=["clean", "notes"]))[0]


def test_a_folder_names_what_it_passes_over_and_refuses_what_may_hold_answers(write, tmp_path):
    write(CLEAN, "study/1.csv")
    write(CLEAN, "study/1 (copy).CSV")
    write("id,label\na,x\n", "study/objects.csv")
    write("x", "study/answers.sav")
    for name in ("a.png", ".hidden/1.csv", "~$1.xlsx", "run/run.json", "run/state/x", "run/a.csv"):
        write(CLEAN, f"study/{name}")
    rows = read_answers([tmp_path / "study"])
    passed, copies = rows.notes[:2]
    assert len(rows.table) == 60
    assert passed.replace(f"{tmp_path}/study/", "").endswith(": run, answers.sav, objects.csv.")
    assert "are also in other files" in copies

    for text, message in (
        ("anchor,left,right,chioce\na,b,c,b\n", 'lacks "choice"'),
        ("head,winner,loser\na,b,c\n", "several layouts, which may be copies"),
        (gzip.compress(CLEAN.encode())[:-9], "2.csv: damaged"),
    ):
        write(text, "study/2.csv")
        assert message in faults_of(tmp_path / "study")[0]
    assert "twice" in faults_of(tmp_path / "study", tmp_path / "study" / "1.csv")[-1]


@pytest.mark.parametrize(
    "save",
    [lambda parts: xlsx(**parts), lambda parts: json.dumps(parts)],
    ids=["sheets", "lists"],
)
def test_a_part_that_almost_fits_is_refused_and_another_is_named(write, save):
    first = [HEADER, list("abcb")]
    almost = write(save({"one": first, "two": [[*HEADER[:3], "chosen"], list("abcb")]}))
    assert " two: the header (anchor, left, right, chosen)" in faults_of(almost)[0]
    other = write(save({"one": first, "two": [["id", "label"], ["a", "x"]]}))
    assert read_answers([other]).notes[0].endswith(" two.")


def test_an_earlier_download_is_named_and_a_part_without_its_header_is_refused(write, tmp_path):
    rows = [f"a,b,c,b,w{number}\n" for number in range(30)]
    write("anchor,left,right,choice,worker\n" + "".join(rows[:20]), "study/early.csv")
    write("anchor,left,right,choice,worker\n" + "".join(rows[::-1]), "study/late.csv")
    assert (
        read_answers([tmp_path / "study"])
        .notes[0]
        .endswith(f"counted: {tmp_path}/study/early.csv.")
    )
    write("".join(rows), "study/rest.csv")
    assert "rest.csv: has no header" in faults_of(tmp_path / "study")[0]


def test_a_second_header_in_another_order_is_refused(write):
    first = "head,winner,loser\n1,2,3\n"
    assert len(answers_of(write(first + first.title()))) == 2
    assert "line 3: another header" in faults_of(write(first + "head,loser,winner\n1,3,2\n"))[0]


@pytest.mark.parametrize(
    "content",
    [
        "# block 1\n#1 #2 #3\n# block 2\n#2 #3 #1\n",
        "Study 1, triplets\n\n;#1;#2;#3\n;#2;#3;#1\n",
        xlsx(data=[["Study 1"], [None, "#1", "#2", "#3"], [None, "#2", "#3", "#1"]]),
        pd.DataFrame([["#1", "#2", "#3"], ["#2", "#3", "#1"]]).to_json(),
        pd.DataFrame([["#1", "#2", "#3"], ["#2", "#3", "#1"]]).to_json(orient="split"),
    ],
    ids=range(5),
)
def test_titles_comments_and_names_of_columns_are_no_bare_answers(write, content):
    answers = answers_of(write(content), form=Form(layout="cblearn"))
    assert named(answers) == [("#1", "#2", "#3"), ("#2", "#3", "#1")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("head,loser,winner\n" + "a,b,c\n" * 20, "looks like a header"),
        ("Study 1 triplets\n" + "1 2 3\n" * 20, "looks like a header"),
        (npy(np.random.default_rng(0).normal(size=(5, 3))), "measurements"),
    ],
    ids=range(3),
)
def test_what_is_not_bare_answers_is_refused(write, content, message):
    assert message in faults_of(write(content), form=Form(layout="cblearn"))[0]


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("anchor,left,right,choice\n1.0,2.0,3.0,3.0\n1.0,2.0,3.0,NA\n", {}, "132"),
        ("anchor,left,right,choice\na,b,c,c\nNA,NA,NA,NA\na,b,c,NA\n", {}, "acb"),
        ("anchor,left,right,choice,x\na,b,c,b," + "x" * 221 + "mustard\n", {}, "abc"),
        ("Study 2: head, winner, loser\nhead,winner,loser\na,b,c\n", {}, "abc"),
        (
            "head,winner,loser,Approve,Reject\na,b,c,x,\na,c,b,,x\n",
            {"where": {"Approve": ["x"]}},
            "abc",
        ),
        ("head,winner,loser,File\na,b,c,list\n", {"columns": {"worker": "$file"}}, "abcanswers"),
        (
            xlsx(one=[HEADER, list("abcb")], two=[["Notes"]]),
            {"columns": {"worker": "$file"}},
            "abcanswers",
        ),
        (
            json.dumps([{"worker": "w", "trials": [RECORD]}, {"worker": "v", "trials": []}]),
            {},
            "abcw",
        ),
    ],
    ids=range(8),
)
def test_files_that_invite_a_misreading(write, text, settings, expected):
    assert list(map("".join, named(answers_of(write(text), **settings)))) == [expected]


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[CLEAN]).start()
    assert len(answers_of(pipe)) == 30


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_is_unpickled(write, tmp_path):
    trap = Trap(str(tmp_path / "sprung"))
    array = npy(np.array([[trap] * 3], dtype=object))
    for content in (pickle.dumps(trap), array, zipped({"a.npy": array}), gzip.compress(array)):
        assert "never opened" in faults_of(write(content), form=Form(layout="cblearn"))[0]
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "anchor,left,right,choice\né,b,c,b\n".encode() + b"\xe9,b,c,b\n",
            "line 3: byte 0xe9 is not",
        ),
        (b"anchor,left,right,choice\n\x81,b,c,b\n", "line 2: byte 0x81"),
        (CLEAN.encode("utf-16")[:-1], "not valid UTF-16"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
        (b"MATLAB 5.0 MAT-file", "damaged MATLAB file"),
        (b"MATLAB 7.3 MAT-file", "saved with -v7"),
        (zipped({}), "holds no file of answers"),
        (zipped({"mimetype": "", "content.xml": ""}), "Save it as .xlsx"),
        (zipped({"xl/workbook.xml": "<"}), "damaged or encrypted workbook"),
        ('[{"anchor": "a"},\n {"anchor": }]', "line 2, column 13: not valid JSON"),
        (json.dumps([RECORD, 7]), "record 2: 7 is not an object"),
        (json.dumps({"train": [RECORD], "test": [RECORD]}), "several lists could hold the data"),
        ('{"participant_responses": {"p": [{"targets": []}]}}', "participant p, query 1"),
        (npy(np.arange(3)), "the shape (3,)"),
        (npy(np.zeros((9, 3)))[:-5], "damaged NumPy"),
        (b"PAR1 and no more", "damaged Parquet"),
    ],
    ids=range(16),
)
def test_a_file_that_cannot_be_read_names_its_cause(write, content, message):
    assert message in faults_of(write(content))[0]


def test_half_a_character_in_json_is_spelt_out(write):
    path = write(json.dumps([RECORD | {"anchor": "\ud83d"}, RECORD | {"anchor": "\\ud83d 😀"}]))
    assert answers_of(path).objects[:2] == ("\\ud83d", "\\ud83d 😀")


def nested(content, times):
    return nested(gzip.compress(content, mtime=0), times - 1) if times else content


@pytest.mark.parametrize(
    ("limit", "most", "content"),
    [
        ("ROWS", 30, CLEAN),
        ("ROWS", 30, CLEAN.replace("b\n", "b,\n", 1)),
        ("ROWS", 30, json.dumps([RECORD] * 30)),
        ("ROWS", 30, pd.DataFrame([RECORD] * 30).to_parquet()),
        ("ROWS", 60, zipped({"1.csv": CLEAN, "2.csv": CLEAN})),
        ("COLUMNS", 4, CLEAN),
        ("BYTES", len(CLEAN), CLEAN),
        ("BYTES", len(CLEAN), nested(CLEAN.encode(), 2)),
        ("BYTES", 2 * len(CLEAN), zipped({"1.csv": CLEAN, "2.csv": CLEAN})),
        ("FILES", 3, zipped({"1.csv": CLEAN, "2.csv": CLEAN})),
        ("PACKINGS", 3, zipped({"a.gz": nested(CLEAN.encode(), 2)})),
        ("NESTING", 4, json.dumps([RECORD | {"more": [["[[[["]]}])),
        ("WORKBOOK_CELLS", 10, xlsx(data=[HEADER, list("abcb")])),
        ("ABSENT_CELLS", 2, json.dumps([RECORD | {"x": 1}, RECORD | {"y": 1}])),
        ("ABSENT_CELLS", 2, json.dumps([[*HEADER, "x", "y"], list("abcb")])),
    ],
    ids=range(15),
)
def test_a_file_is_read_at_a_limit_and_refused_beyond_it(write, monkeypatch, limit, most, content):
    monkeypatch.setattr(limits, limit, most)
    assert len(answers_of(write(content)))
    monkeypatch.setattr(limits, limit, most - 1)
    (fault,) = faults_of(write(content))
    assert f"more than {most - 1}" in fault


def test_sizes_that_a_file_only_declares_are_refused_before_they_are_believed(write):
    array = npy(np.zeros((1, 3))).replace(b"(1, 3), }" + b" " * 11, b"(100000000000, 3), }")
    assert "50,000,000 rows" in faults_of(write(array), form=Form(layout="spose"))[0]
    counts = write("0 1 2 999999999999")
    assert "50,000,000 rows" in faults_of(counts, form=Form(layout="cblearn_count"))[0]
    assert "levels of nesting" in faults_of(write("[" * 1_000_000))[0]
