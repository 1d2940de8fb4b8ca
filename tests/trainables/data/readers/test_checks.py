"""Attention checks that a column marks, and checks as a sign that the answers are reversed."""

import pytest

from tests.trainables.data.readers.studies import refusal_of, study_of

MARKED = {"column": "kind", "values": "catch", "answer": "correct"}
HEADER = "worker,kind,anchor,left,right,choice,correct\n"


@pytest.mark.parametrize(
    ("rows", "keys", "answer"),
    [
        (["a,b,c,b,", "Pick x,x,y,x,x", "Pick y,x,y,x,y"], {}, "correct"),
        (["a,b,c,b,", "Pick x,x,y,x,", "Pick x,x,y,y,"], {}, "left"),
        (["a,b,c,b,", ",,,seven,seven", "What is 3 + 4?,,,six,seven"], {}, "correct"),
        (
            ["a,b,c,f,", "Pick x,x,y,f,f", "Pick y,x,y,f,j"],
            {"choice": {"f": "left", "j": "right"}},
            "correct",
        ),
        (["a,b,c,0,", "Pick x,x,y,0,x", "Pick y,x,y,0,y"], {"choice": "from_0"}, "correct"),
        (["5,6,7,0,", "Pick 1,1,0,0,", "Pick 1,1,0,1,"], {"choice": "from_0"}, "left"),
        (["a,b,c,b,", "Pick x,x,y,x,x", "Pick y,x,y,x,y"], {"question": "less_alike"}, "correct"),
    ],
    ids=["id", "an option", "no objects", "key", "id beside codes", "numbers", "less alike"],
)
def test_a_marked_check_is_no_answer_and_is_judged_by_its_right_one(write, rows, keys, answer):
    answered, passed, failed = rows
    lines = [f"keen,main,{answered}", f"lax,main,{answered}"]
    path = write(HEADER + "\n".join([*lines, f"keen,catch,{passed}", f"lax,catch,{failed}"]))
    keys = keys | {"checks": MARKED | {"answer": answer}}
    study = study_of(path, **keys)
    assert (len(study.answers), len(study.answers.objects)) == (2, 3)
    assert study.rows.skipped == {"attention_check": 2}
    assert study.rows.conduct["pass_rate"].tolist() == [1, 0]
    screened = study_of(path, screen={"min_pass_rate": 0.8}, **keys)
    assert screened.rows.excluded == {"lax": "failed checks"}


def test_a_marked_ranking_is_one_check(write):
    path = write(
        "worker,kind,anchor,o1,o2,o3,pick,correct\n"
        + "w,,q,x,y,z,x,\n"
        + "w,catch,q,x,y,z,z,z\nw,catch,q,x,y,z,z,y\n"
    )
    rows = study_of(path, columns={"options": "o*", "ranking": "pick"}, checks=MARKED).rows
    assert (len(rows.table), rows.skipped, rows.filtered) == (2, {"attention_check": 2}, 0)
    assert rows.conduct["pass_rate"].tolist() == [0.5]


@pytest.mark.parametrize(("answer", "rates"), [("correct", [0, 1]), ("o1", [1, 0])])
def test_a_rankings_right_answer_is_written_as_its_picks_or_is_an_option(write, answer, rates):
    rows = ["v,,1,2,3,4,1,", "w,catch,1,3,4,2,3,3", "v,catch,1,3,4,2,1,3"]
    path = write("\n".join(["worker,kind,anchor,o1,o2,o3,pick,correct", *rows]))
    keys = {"columns": {"options": "o*", "ranking": "pick"}, "choice": "from_1"}
    study = study_of(path, checks=MARKED | {"answer": answer}, **keys)
    assert study.rows.conduct["pass_rate"].tolist() == rates


def test_guessing_passes_a_rankings_check_as_seldom_as_it_has_many_options(write):
    def reversal(passed):
        checks = "q,q,x,y,z,q\n" * passed + "q,q,x,y,z,x\n" * (100 - passed)
        path = write("anchor,o1,o2,o3,o4,pick\nq,v,x,y,z,x\n" + checks)
        return study_of(path, columns={"options": "o*", "ranking": "pick"}).reversal

    assert reversal(30) is None
    assert "guessing would pass 25%" in reversal(3)


def test_checks_that_are_not_marked_get_a_note_and_wrong_marks_an_error(write):
    path = write(HEADER + "w,main,a,b,c,b,\nw,catch,Pick x,x,y,x,x\n")
    assert '"kind" is "catch" count as answers' in study_of(path).rows.notes[0]
    assert not study_of(path, checks=MARKED).rows.notes
    assert "holds: main, catch" in refusal_of(path, checks=MARKED | {"values": "trap"})
    assert "does not name an option in any attention check" in refusal_of(
        path, checks=MARKED | {"answer": "kind"}
    )
    assert "for data.checks.answer" in refusal_of(path, checks=MARKED | {"answer": "truth"})


@pytest.mark.parametrize(
    ("passed", "failed", "ties", "is_warned"),
    [(0, 7, 0, True), (0, 6, 0, False), (0, 6, 20, False), (20, 80, 0, True), (450, 550, 0, False)],
)
def test_the_warning_needs_far_more_failures_than_guessing_gives(
    write, passed, failed, ties, is_warned
):
    checks = "a,a,c,a\n" * passed + "a,a,c,c\n" * failed + "a,a,c,tie\n" * ties
    path = write("anchor,left,right,choice\na,b,c,b\n" + checks)
    assert bool(study_of(path).reversal) == is_warned
    assert not study_of(path, question="less_alike").reversal


@pytest.mark.parametrize(
    ("text", "right", "wrong", "remedy"),
    [
        (
            "anchor,left,right,choice\na,b,c,b\n" + "a,a,c,c\n" * 12,
            "less_alike",
            None,
            "less_alike",
        ),
        ("head,winner,loser\na,b,c\n" + "a,a,c\n" * 12, None, "less_alike", "more_alike"),
        ("a,b,c,odd\nx,y,z,x\n" + "x,x,y,x\n" * 12, "most_central", None, "most_central"),
        ("a,b,c,odd\nx,y,z,x\n" + "x,x,y,y\n" * 12, None, "most_central", "remove data.question"),
    ],
    ids=range(4),
)
def test_the_warning_names_the_other_direction(write, text, right, wrong, remedy):
    assert study_of(write(text), question=right).reversal is None
    assert remedy in study_of(write(text), question=wrong).reversal


def test_mlds_that_is_named_backwards_is_warned_of(write):
    path = write("resp,S1,S2,S3\n1,1,2,3\n")
    columns = {"anchor": "S2", "left": "S1", "right": "S3", "choice": "resp"}
    assert "MLDS" in study_of(path, columns=columns, choice="from_0").reversal
    assert not study_of(path, columns=columns, choice={"1": "left", "0": "right"}).reversal
    assert not study_of(path, question="more_alike").reversal
    assert not study_of(
        path, columns=columns | {"anchor": "S1", "left": "S2"}, choice="from_0"
    ).reversal


def test_screening_does_not_hide_the_warning(write):
    text = "anchor,left,right,choice,worker\na,b,c,b,keen\n" + "a,a,c,c,keen\n" * 12
    screen = {"min_pass_rate": 0.8}
    assert "look reversed" in refusal_of(write(text), screen=screen)
    with_lax = write(text + "a,b,c,b,lax\na,a,c,a,lax\n")
    assert study_of(with_lax, screen=screen).reversal
    assert not study_of(with_lax, exclude_workers="keen").reversal
