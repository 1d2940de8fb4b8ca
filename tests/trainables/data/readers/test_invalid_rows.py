"""Invalid rows are refused, or skipped on request, but never skipped if a file is misread."""

import pytest

from tests.trainables.data.readers.studies import named, refusal_of, study_of

HEADER, SOUND = "anchor,left,right,choice\n", "a,b,c,b\n"


@pytest.mark.parametrize("stray", ["a,b,c,x{}\n", "a,b,c,b,{}\n"])
def test_a_fault_that_repeats_is_shown_three_times_and_then_counted(write, stray):
    path = write(HEADER + "".join(map(stray.format, range(10))) + SOUND * 90)
    *shown, rest = refusal_of(path).splitlines()
    assert [line.split("line ")[1][0] for line in shown] == ["2", "3", "4"]
    assert "7 more" in rest
    assert "these 10 rows" in rest
    assert "bad_rows: skip" in rest
    rows = study_of(path, bad_rows="skip").rows
    assert (len(rows.table), rows.skipped) == (90, {"stray": 10})
    assert [int(each.split("line ")[1].split(":")[0]) for each in rows.strays] == [*range(2, 12)]


def test_a_fault_of_every_file_is_shown_three_times(write, tmp_path):
    for number in range(9):
        write(HEADER + SOUND, f"study/{number}.csv")
    *shown, rest = refusal_of(tmp_path / "study", where={"phase": "main"}).splitlines()
    assert (len(shown), rest) == (3, "... and 6 more faults like these.")


def test_skipping_does_not_hide_positions_that_are_counted_wrongly(write):
    path = write("a,b,c,odd\n" + "x,y,z,1\nx,y,z,2\nx,y,z,3\n" * 10)
    assert "bad_rows" not in refusal_of(path, choice="from_0")
    assert "10 of 30 rows are invalid" in refusal_of(path, choice="from_0", bad_rows="skip")


def test_a_broken_quote_is_not_skipped_as_it_swallows_other_rows(write):
    path = write(HEADER + SOUND * 20 + 'a,"b,c,b\n' + SOUND * 20)
    assert "not valid CSV" in refusal_of(path, bad_rows="skip")


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("anchor,left,right,left_votes,right_votes\na,b,c,1,0\na,b,c,many,1\n", {}),
        ("anchor,o1,o2,p\na,b,c,b\na,b,c,d\n", {"columns": {"options": "o*", "ranking": "p"}}),
        (
            "head,left,right,winner,head_filename,left_filename,right_filename,winner_filename\n"
            "0,1,2,1,a,b,c,b\n0,1,2,1,a,b,c,c\n",
            {},
        ),
    ],
    ids=["votes", "ranking", "names against indices"],
)
def test_each_kind_of_invalid_row_can_be_skipped(write, text, keys):
    assert "line 3" in refusal_of(write(text), **keys)
    study = study_of(write(text), bad_rows="skip", **keys)
    assert (named(study.answers), study.rows.skipped) == ([("a", "b", "c")], {"stray": 1})


def test_words_for_a_tie_or_a_blank_are_valid_unless_an_object_has_them(write):
    rows = study_of(write(HEADER + "a,b,c,left\na,b,c,notsure\na,b,c,Skip\n")).rows
    assert rows.skipped == {"blank": 1, "tie": 1}
    assert named(study_of(write(HEADER + "run,hop,skip,skip\n")).answers) == [
        ("run", "skip", "hop")
    ]
