"""What real exports hold beside their answers: previews, rejected work, pairs, flags and notes."""

import io

import numpy as np
import pytest
from scipy.io import savemat

from tests.trainables.data.readers.studies import named, refusal_of, study_of

PLAIN = "anchor,left,right,choice"
PAIR = {"a": "x", "b": "y", "c": "z", "pair": ["one", "two"]}


@pytest.mark.parametrize(
    ("header", "real", "unwanted", "reason"),
    [
        ("StartDate,ResponseId,Status", "1,R_1,IP Address", "1,R_2,Survey Preview", "preview"),
        ("StartDate,ResponseId,Status", "1,R_1,0", "1,R_2,1", "preview"),
        ("ResponseId,DistributionChannel", "R_1,anonymous", "R_2,preview", "preview"),
        ("WorkerId,AssignmentStatus", "A1,Submitted", "A2,Rejected", "rejected"),
    ],
)
def test_previews_and_rejected_work_are_left_out_and_counted(write, header, real, unwanted, reason):
    path = write(f"{header},{PLAIN}\n{real},a,b,c,b\n{unwanted},a,b,d,d\n{unwanted},a,b,c,oops\n")
    study = study_of(path)
    assert (named(study.answers), study.rows.skipped) == ([("a", "b", "c")], {reason: 2})
    column, marks = header.split(",")[-1], [each.split(",")[-1] for each in (real, unwanted)]
    kept = study_of(path, where={column: marks}, bad_rows="skip")
    assert (len(kept.answers), kept.rows.skipped) == (2, {"stray": 1})


def test_a_status_of_ones_own_is_no_preview(write):
    assert len(study_of(write(f"Status,{PLAIN}\n1,a,b,c,b\n")).answers) == 1


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("x,y,z,one,two\ncat,car,dog,dog,cat\n", {}),
        ("x,y,z,one,two\ncat,car,dog,1,3\n", {"choice": "from_1"}),
        ("x,y,z,both\ncat,car,dog,\"['cat', 'dog']\"\n", {"columns": PAIR | {"pair": "both"}}),
    ],
)
def test_the_pair_that_was_picked_leaves_the_odd_one(write, content, keys):
    study = study_of(write(content), **({"columns": PAIR} | keys))
    assert (study.answers.query, named(study.answers)) == ("odd_one_out", [("cat", "dog", "car")])
    assert study.rows.example.endswith('"cat" and "dog" most alike, and "car" the odd one.')


def test_half_a_pair_is_blank_and_a_wrong_one_is_named(write):
    rows = "x,y,z,one,two\n1,2,3,2.0,1.0\n1,2,3,1.0,\n1,1,3,1.0,1.0\n"
    study = study_of(write(rows), columns=PAIR)
    assert study.rows.skipped == {"blank": 1, "attention_check": 1}
    assert named(study.answers) == [("1", "2", "3")]
    for wrong in ("1,2,3,1.0,1.0", "1,2,3,1.0,4.0"):
        assert "line 5: the picks" in refusal_of(write(rows + wrong), columns=PAIR)


def test_a_flag_is_not_taken_for_a_count_of_votes(write):
    path = write("anchor,left,right,left_votes,votes\n" + "a,b,c,1,9\na,c,b,0,7\n" * 6)
    assert "seems to mark the winner" in refusal_of(path)
    study = study_of(path, columns={"choice": "left_votes"}, choice={"1": "left", "0": "right"})
    assert named(study.answers) == [("a", "b", "c")] * 12


@pytest.mark.parametrize("save", [lambda file, arrays: np.savez(file, **arrays), savemat])
def test_a_file_of_arrays_may_have_notes_but_no_second_column_of_answers(write, save):
    def saved(**more):
        save(file := io.BytesIO(), {"triplets": np.array([[2.0, 1, 6], [1, 2, 6]])} | more)
        return write(file.getvalue())

    study = study_of(saved(count=2, note="anchor, chosen, other"), layout="cblearn")
    assert named(study.answers) == [("1", "2", "6"), ("2", "1", "6")]
    assert "responses" in refusal_of(saved(responses=np.array([1, 0])), layout="cblearn")
