import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.trainables.data.readers.studies import answers_of, faults_of, named
from trainables.data.readers.reading import read_answers
from trainables.data.readers.rows import describe_skipped, notices_on

HEADER = "anchor,left,right,choice,worker\n"
CLEAN = HEADER + "cat,dog,fox,dog,w1\nfox,cat,dog,dog,w2\ndog,fox,cat,fox,w1\n"


def test_anchored_rows_become_anchor_chosen_rejected(write):
    assert named(answers_of(write(CLEAN))) == [
        ("cat", "dog", "fox", "w1"),
        ("dog", "fox", "cat", "w1"),
        ("fox", "dog", "cat", "w2"),
    ]


def test_odd_one_out_rows_put_the_odd_object_last(write):
    answers = answers_of(write("a,b,c,odd,worker\nx,y,z,x,w\nz,y,x,y,w\ny,x,z,z,w\n"))
    assert answers.query == "odd_one_out"
    assert named(answers) == [("x", "y", "z", "w"), ("x", "z", "y", "w"), ("y", "z", "x", "w")]


def test_the_papers_eval_is_1_for_b(write):
    answers = answers_of(write("A,B,C,eval,worker\n0,1,2,1,w\n1,0,2,0,w\n"))
    assert answers.query == "anchored"
    assert named(answers) == [("0", "1", "2", "w"), ("1", "2", "0", "w")]


def test_columns_and_where_read_any_csv(write):
    path = write("phase,Who,C,L,R,Pick\npractice,p,?,?,!,-\nmain,p,cat,dog,fox,fox\n")
    columns = {"anchor": "C", "left": "L", "right": "R", "choice": "Pick", "worker": "Who"}
    rows = read_answers([path], columns, {"phase": ["main"]})
    assert rows.table.to_numpy().tolist() == [["cat", "dog", "fox", "fox", "p"]]
    assert (rows.filtered, rows.skipped) == (1, {})


def test_a_winner_column_may_serve_twice(write):
    columns = {"anchor": "head", "left": "winner", "right": "loser", "choice": "winner"}
    answers = answers_of(write("head,winner,loser,worker\na,c,b,w\n"), columns=columns)
    assert named(answers) == [("a", "c", "b", "w")]


@pytest.mark.parametrize("wanted", ["2", "2.0"])
@pytest.mark.parametrize("cells", [("1", "2"), ("1.0", "2.0")])
def test_where_matches_whole_numbers_however_saved(write, cells, wanted):
    path = write("anchor,left,right,choice,block\na,b,c,b,{}\na,b,c,c,{}\n".format(*cells))
    assert read_answers([path], where={"block": [wanted]}).table["choice"].tolist() == ["c"]


def test_ids_are_text(write):
    text = HEADER + "007,7,NA,NA,null\n1.10,1.1,Cat,1.1,007\n cat ,3.0,3,3.0,7\n"
    answers = answers_of(write(text))
    assert set(answers.objects) == {"007", "7", "NA", "1.10", "1.1", "Cat", "cat", "3.0", "3"}
    assert answers.workers == ("007", "7", "null")


def test_point_zero_goes_where_the_whole_column_has_it(write):
    answers = answers_of(write(HEADER + "1,2,3,2.0,10.0\n3,1,2,,11.0\n2,1,3,3.0,11.0\n"))
    assert named(answers) == [("1", "2", "3", "10"), ("2", "3", "1", "11")]


def test_an_id_that_is_meant_to_end_in_point_zero_keeps_it_in_every_column_and_file(write):
    mixed = write(HEADER + "0.5,2.0,4.0,2.0,w\n1.0,1.5,4.0,4.0,w\n4.0,2.0,1.0,1.0,w\n", "1.csv")
    short = write(HEADER + "1.0,2.0,4.0,2.0,w\n", "2.csv")
    assert answers_of(mixed, short).objects == ("0.5", "1.0", "1.5", "2.0", "4.0")
    assert answers_of(write(HEADER + "1,2,4,4,w\n"), short).objects == ("1", "2", "4")


def test_where_may_keep_nothing_of_one_file(write):
    paths = write(CLEAN), write(HEADER + "a,b,c,b,w9\n", "practice.csv")
    assert len(answers_of(*paths, where={"worker": ["w1"]})) == 2


def test_a_broken_quote_does_not_hide_the_faults_before_it(write):
    assert len(faults_of(write(HEADER + 'a,b,c,x,w\na,"b,c,b,w\n'))) == 2


def test_a_skipped_row_counts_once_under_its_first_reason(write):
    rows = ["a,a,c,,w", "a,b,c,b,", "a,a,a,a,w", "a,b,a,tie,w", "a,b,b,b,w", "a,b,c,TIE,w"]
    read = read_answers([write(HEADER + "\n".join([*rows, "a,b,c,b,w", "a,b,c,b,w"]))])
    assert read.skipped == {"blank": 2, "attention_check": 2, "tie": 2}
    assert len(read.table) == 2
    assert notices_on(read) == ["Skipped 2 incomplete rows, 2 attention checks and 2 ties."]


@pytest.mark.parametrize(
    ("skipped", "phrase"),
    [
        ({"stray": 1}, "1 invalid row"),
        ({"attention_check": 2234, "tie": 5}, "2,234 attention checks and 5 ties"),
        ({"preview": 1, "rejected": 3}, "1 survey preview answer and 3 rejected answers"),
    ],
)
def test_skipped_rows_are_counted_in_words(skipped, phrase):
    assert describe_skipped(skipped) == phrase


def test_an_object_called_tie_is_an_object(write):
    assert named(answers_of(write(HEADER + "hat,tie,sock,tie,w\n"))) == [
        ("hat", "tie", "sock", "w")
    ]
    (fault,) = faults_of(write(HEADER + "hat,tie,sock,tie,w\nhat,cap,sock,tie,w\n"))
    assert "line 3" in fault


@pytest.mark.parametrize("text", ["anchor,left,right,choice\na,b,c,b\n", HEADER + "a,b,c,b,\n"])
def test_workers_are_optional(write, text):
    answers = answers_of(write(text))
    assert (len(answers), answers.workers) == (1, ())


def test_every_bad_row_is_named_by_its_line(write):
    path = write(
        HEADER + 'a,b,c,b,"two\nlines"\n\nfox,dog,owl,cat,w\na,b,c\na,b,c,a,w\na,b,c,b,w,x\n'
    )
    faults = faults_of(path)
    assert f'{path}, line 5: choice "cat" is neither left ("dog") nor right ("owl").' in faults
    assert sorted(fault.split("line ")[1][0] for fault in faults) == ["5", "6", "7", "8"]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "no header"),
        (HEADER, {}, "a header and nothing else"),
        (HEADER + "a,a,b,a,w\n", {}, "1 attention check"),
        ("x,y,z\n1,2,3\n", {}, "fits no known layout"),
        ("a,b,c,odd,eval\n1,2,3,1,1\n", {}, "several layouts"),
        ("anchor,left,right,choice,choice\na,b,c,b,c\n", {}, '2 columns are called "choice"'),
        ("A,B,C,eval\nx,y,z,2\n", {}, 'line 2: eval "2" must be 1 for B or 0 for C'),
        ("a,b,c,odd\nx,y,z,q\n", {}, 'line 2: odd "q" is none of'),
        (CLEAN, {"columns": {"worker": "wroker"}}, 'Did you mean "worker"?'),
        (CLEAN, {"columns": {"anchor": "head"}}, 'no column "head" for data.columns.anchor'),
        (CLEAN, {"where": {"phase": ["main"]}}, 'no column "phase" for data.where'),
        (CLEAN, {"where": {"worker": ["w9"]}}, "The column holds: w1, w2"),
        (HEADER + 'a,"b,c,b,w\na,b,c,b,w\n', {}, "line 2: not valid CSV"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "damaged gzip"),
        ('"head","winner","loser" \n1,2,3\n', {}, "line 1: the header is not valid CSV"),
        (b"PK\x03\x04...", {}, "damaged zip"),
    ],
)
def test_bad_files_name_their_cause(write, content, settings, message):
    path = write(content)
    assert any(message in fault and str(path) in fault for fault in faults_of(path, **settings))


def test_several_files_are_one_study(write, tmp_path):
    first, *rest = CLEAN.splitlines(keepends=True)[1:]
    parts = write(HEADER + first, "1.csv"), write(HEADER + "".join(rest), "2.csv")
    assert answers_of(*parts).fingerprint() == answers_of(write(CLEAN)).fingerprint()
    assert "twice" in faults_of(parts[0], parts[0])[0]
    assert "same kind of question" in faults_of(parts[0], write("a,b,c,odd\nx,y,z,x\n", "3.csv"))[0]
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "empty").mkdir()
    unreadable = [tmp_path / name for name in ("absent.csv", "empty", "loop", "nul\0", "x" * 999)]
    assert len(faults_of(*unreadable)) == 5


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("w1\n", "w1,\n"),
        CLEAN.replace(HEADER, HEADER.title()),
    ],
)
def test_other_ways_to_save_a_file_give_its_fingerprint(write, content):
    clean = answers_of(write(CLEAN, "clean.csv"))
    assert answers_of(write(content)).fingerprint() == clean.fingerprint()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("ids", ["5€,café,naïve", "½,°,©"])
def test_unusual_ids_in_a_short_file_do_not_change_its_encoding(write, ids, encoding):
    path = write(f"head,winner,loser\n{ids}\n".encode(encoding))
    assert named(answers_of(path)) == [tuple(ids.split(","))]


@pytest.mark.parametrize(
    "change",
    [("dog,w1", "fox,w1"), ("w2", "w3"), ("cat", "cow"), ("w2\n", "w2\nfox,cat,dog,dog,w2\n")],
)
def test_other_answers_give_another_fingerprint(write, change):
    changed = answers_of(write(CLEAN.replace(*change), "changed.csv"))
    assert changed.fingerprint() != answers_of(write(CLEAN)).fingerprint()


IDS = st.text('abAB01 ,;"=é猫\n', min_size=1, max_size=3).filter(lambda id: id == id.strip())
ANSWERS = st.lists(st.tuples(st.lists(IDS, min_size=3, max_size=3, unique=True), IDS), min_size=1)


@given(answers=ANSWERS, random=st.randoms(use_true_random=False), odd=st.booleans())
def test_layout_order_and_sides_change_nothing(tmp_path_factory, answers, random, odd):
    def read_shuffled(paper):
        text = io.StringIO()
        writer = csv.writer(text)
        header = "a,b,c,odd" if odd else "A,B,C,eval" if paper else "anchor,left,right,choice"
        writer.writerow([*header.split(","), "worker"])
        for (first, second, third), worker in random.sample(answers, len(answers)):
            if odd:
                writer.writerow([*random.sample([first, second, third], 3), third, worker])
            else:
                left, right = random.sample([second, third], 2)
                writer.writerow(
                    [first, left, right, int(left == second) if paper else second, worker]
                )
        path = tmp_path_factory.mktemp("shuffled") / "answers.csv"
        path.write_bytes(text.getvalue().encode())
        return answers_of(path)

    one, other = read_shuffled(paper=False), read_shuffled(paper=True)
    expected = [(*(sorted(ids[:2]) if odd else ids[:2]), ids[2], worker) for ids, worker in answers]
    assert named(one) == named(other) == sorted(expected)
    assert one.fingerprint() == other.fingerprint()
