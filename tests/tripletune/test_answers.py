"""`read_answers`, which must give the same result for a data frame as for its file."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import tripletune as tt
from search import run
from tests.helpers import ROOT

TUTORIAL = ROOT / "docs" / "tutorial"


def test_a_frame_gives_what_its_file_gives():
    path, screen = TUTORIAL / "responses.csv.gz", {"min_seconds": 1}
    with pytest.warns(tt.Notice, match="Left out 4 workers") as said:
        from_file = tt.read_answers(path, screen=screen)
    with pytest.warns(tt.Notice, match="Left out 4 workers"):
        from_frame = tt.read_answers(frame := pd.read_csv(path), screen=screen)
    assert said[0].filename == __file__
    assert_frame_equal(from_frame.reset_index(drop=True), from_file)
    assert from_frame["worker"].equals(frame["puid"][from_frame.index])


@pytest.mark.filterwarnings("ignore::tripletune.Notice")
@pytest.mark.parametrize(
    "file", ["fruit/answers.csv", "shapes/responses.csv", "faces/cfd36_triplets_individual.csv"]
)
def test_real_exports_read_by_pandas_give_their_files_answers(real_data, file):
    from_frame = tt.read_answers(pd.read_csv(real_data / file)).astype(str)
    assert_frame_equal(from_frame.reset_index(drop=True), tt.read_answers(real_data / file))


@pytest.mark.parametrize(
    "held",
    [
        lambda table: table.astype("Int64"),
        lambda table: table.astype(float),
        lambda table: table.astype("uint8"),
        lambda table: table.astype("category"),
        lambda table: table.astype(object),
        lambda table: table.astype("int64[pyarrow]"),
        lambda table: table.rename(columns=str.upper).assign(extra=[[1]] * len(table)),
        lambda table: table.set_index("worker"),
        lambda table: table.to_dict("records"),
        lambda table: table.to_dict("list"),
        lambda table: table.to_records(index=False),
        lambda table: pa.Table.from_pandas(table[table.columns[::-1]]),
    ],
)
def test_integers_stay_integers_however_they_are_held(numbered, held):
    assert_frame_equal(tt.read_answers(held(numbered)).reset_index(drop=True), numbered)


def test_text_stays_text_and_the_frame_is_not_changed():
    frame = pd.DataFrame({"anchor": ["007"], "left": ["7"], "right": ["8"], "choice": ["8"]})
    before = frame.copy()
    with pytest.warns(tt.Notice, match="look alike"):
        assert tt.read_answers(frame).iloc[0].tolist() == ["007", "7", "8", "8"]
    assert_frame_equal(frame, before)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_rows_with_a_missing_value_are_skipped_and_counted(numbered, missing):
    frame = numbered[:5].astype(object).set_axis(list("vwxyz"))
    frame.loc["w", "choice"] = missing
    with pytest.warns(tt.Notice, match="Skipped 1 incomplete row"):
        read = tt.read_answers(frame)
    assert read["choice"].to_dict() == frame["choice"].drop("w").to_dict()


def test_keys_take_integers_and_booleans(numbered):
    frame = numbered.assign(main=numbered.index < 100, block=numbered.index % 2)
    with warnings.catch_warnings(action="ignore"):
        read = tt.read_answers(frame, where={"main": True, "block": 1}, exclude_workers=[2, 3])
    assert_frame_equal(
        read, numbered.loc[frame.query("main and block == 1 and worker not in [2, 3]").index]
    )


@pytest.mark.parametrize(
    ("array", "keys", "row"),
    [
        ([[0, 1, 2]], {}, {"anchor": 0, "left": 1, "right": 2, "choice": 1}),
        ([["x", "y", "z"]], {"layout": "things"}, {"a": "x", "b": "y", "c": "z", "odd": "z"}),
        (
            np.array([[5, 6, 7, 9]]),
            {"columns": {"worker": 4}},
            {"anchor": 5, "left": 6, "right": 7, "choice": 6, "worker": 9},
        ),
        (
            np.array([[7, 5, 6, 7]]),
            {"columns": {"anchor": 2, "left": 3, "right": 4, "choice": 1}},
            {"anchor": 5, "left": 6, "right": 7, "choice": 7},
        ),
    ],
)
def test_an_array_is_in_cblearns_order_unless_keys_say_otherwise(array, keys, row):
    assert tt.read_answers(array, **keys).to_dict("records") == [row]


def test_a_fault_has_the_commands_message(write, capsys):
    path = write("anchor,left,right,choice\na,b,c,b\na,b,c,d\n")
    assert run.main(["crowdste", "--data", str(path), "--check"]) == 2
    with pytest.raises(ValueError, match="neither") as raised:
        tt.read_answers(path)
    assert (type(raised.value), f"{raised.value}\n") == (tt.InputError, capsys.readouterr().err)
    with pytest.raises(tt.InputError, match=r'^the data frame, index 11: choice "d" is neither'):
        tt.read_answers(pd.read_csv(path).set_axis([10, 11]))


@pytest.mark.parametrize(
    ("given", "keys", "message"),
    [
        (None, {}, "names no answers"),
        ("nowhere.csv", {}, "nowhere.csv: no such file"),
        ([], {}, "is empty"),
        (3, {}, "must be a data frame.*got int"),
        (np.ones((2, 3, 4)), {}, r"got ndarray\(2, 3, 4\)"),
        (np.array([[1, 2, 3, 1]]), {}, "the array: has 4 columns without names"),
        (np.array([1, 2, 3]), {}, "has 1 column without names"),
        (np.random.default_rng(0).random((9, 3)), {}, "measurements rather than ids"),
        (sparse.eye(3), {}, "sparse"),
        (pd.DataFrame({"x": [1], "y": [2], "z": [3]}), {}, "fits no known layout"),
        (
            [[1, 2, 3]],
            {"dataset": "food"},
            "Both the answers and dataset were given. Give only one of them",
        ),
        ([[1, 2, 3]], {"colums": {}}, 'Did you mean "columns"'),
        ([[1, 2, 3]], {"screen": {"min_answers": -1}}, "must be at least 0, got -1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(given, keys, message):
    with pytest.raises(tt.InputError, match=message):
        tt.read_answers(given, **keys)


def test_names_are_given_once_even_if_they_are_other_objects_ids(write):
    objects = write("id,name\n1,2\n2,3\n3,1\n", "objects.csv")
    named = tt.read_answers([[1, 2, 3]], objects=objects)
    assert named.iloc[0].tolist() == [2, 3, 1, 3]
    assert_frame_equal(tt.read_answers(named), named)
    objects.unlink()
    with pytest.raises(tt.InputError, match=r"no longer exists.*attrs\.clear"):
        tt.read_answers(named)


def test_a_simulated_crowd_is_the_one_that_a_space_simulates(crowd):
    keys = {"objects": 12, "workers": 6, "answers": 2400, "difficulty_spread": 0, "seed": 3}
    assert_frame_equal(tt.read_answers(simulate=keys), crowd.answers)
    assert set(crowd.embedding.index) == set(crowd.answers["anchor"])
    assert tt.simulate(objects=6, categories=2).objects["label"].value_counts().tolist() == [3, 3]


def test_answers_that_were_turned_are_not_turned_back_by_a_space():
    picked = pd.DataFrame([list("abcc")] * 3, columns=["anchor", "left", "right", "choice"])
    answers = tt.read_answers(picked, question="less_alike")
    assert answers["choice"].tolist() == ["b"] * 3
    for again in (answers, tt.read_answers(answers)):
        assert tt.read_answers(again, question="less_alike")["choice"].tolist() == ["b"] * 3


def test_the_doubt_of_failed_checks_goes_along_without_the_checks():
    with pytest.warns(tt.Notice, match="passed 0 of 9 attention checks|Skipped"):
        answers = tt.read_answers([[1, 2, 3], *[[1, 3, 1]] * 9])
    answers.attrs.clear()
    with pytest.raises(tt.InputError, match="look reversed"):
        tt.TripletEmbedding(dim=1).fit(answers)
    assert tt.read_answers(answers, question="less_alike")["choice"].tolist() == [3]
    tt.TripletEmbedding(dim=1).fit(tt.read_answers(answers, question="more_alike"))


def test_a_ranking_stays_together_in_folds_and_votes_can_be_scored():
    rankings = pd.DataFrame(
        {"anchor": range(20), "options": [np.arange(21, 24)] * 20, "ranking": [(23, 21)] * 20}
    )
    answers = tt.read_answers(rankings, columns={"ranking": "ranking"})
    assert (len(answers), answers["choice"].value_counts().to_dict()) == (60, {23: 40, 21: 20})
    for train, test in tt.TripletKFold(4).split(answers):
        assert set(answers["anchor"][train]).isdisjoint(answers["anchor"][test])
    votes = pd.DataFrame([{"anchor": 1, "left": 2, "right": 3, "left_votes": 1, "right_votes": 3}])
    assert tt.TripletEmbedding(dim=1, lambda0=0.01).fit(votes).score(votes) == 0.75
