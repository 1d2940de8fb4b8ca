import itertools
import math

import numpy as np
import pandas as pd
import pytest

from search.predict import main
from search.store.models import write_model
from trainables.crowdste.model import CrowdSTEModel
from trainables.data.answers import PAIRS
from trainables.fitted.model import FittedModel

#: Objects on a line; `mid` is as far from `=lo` as from `hi`. The average lies at 1.
PLACES = {"=lo": 0.0, "far": 4.0, "hi": 2.0, "mid": 1.0}


@pytest.fixture
def predict(write, tmp_path):
    def predict(text, query="anchored", columns=None, out="out.parquet", ids=tuple(PLACES)):
        embedding = np.array([*PLACES.values(), 1.0])[:, None]
        model = CrowdSTEModel(len(PAIRS[query]), None, embedding, np.array([2, 0.5, 1]), None)
        fit = "crowdste", "crowd-ste-s", {}, 0, model.to_bytes()
        fitted = FittedModel(*fit, query, ids, ("keen", "lax"), [0] * 4, columns=columns or {})
        write_model(tmp_path / "run" / "best", fitted)
        status = main([str(tmp_path / "run"), str(write(text)), "--out", str(tmp_path / out)])
        return pd.read_parquet(tmp_path / out) if status == 0 and "parquet" in out else status

    return predict


def logistic(margin):
    return 1 / (1 + math.exp(-margin))


def test_rows_keep_their_order_and_use_their_worker_or_the_average(predict, capsys):
    rows = ["mid,keen", "hi,lax", "mid,stranger", "mid,", ",keen"]
    text = "".join(f"=lo,hi,mid,{row}\n" for row in rows) + "hi,hi,mid,hi,keen\n"
    found = predict("anchor,left,right,choice,worker\n" + text)
    assert ",".join(found) == "anchor,left,right,choice,worker,predicted,p_answer,p_predicted"
    np.testing.assert_allclose(found["p_predicted"], list(map(logistic, (6, 1.5, 3, 3, 6))))
    assert found["predicted"].tolist() == ["mid"] * 5
    expected = [logistic(6), logistic(-1.5), logistic(3), logistic(3), math.nan]
    np.testing.assert_allclose(found["p_answer"], expected)
    said = capsys.readouterr().out
    assert "1 attention check" in said
    assert "1 worker (stranger)" in said


def test_an_unknown_object_is_the_average_with_a_notice(predict, capsys):
    found = predict("anchor,left,right,choice\n=lo,new,hi,new\n")
    assert found["p_answer"].item() == pytest.approx(logistic(3))
    assert "1 object (new)" in capsys.readouterr().out


def test_an_id_is_read_as_the_model_spells_it(predict):
    text = "anchor,left,right\n1.0,2.0,3.0\n"
    assert predict(text, ids=("1.0", "2.0", "2.5", "3.0"))["predicted"].item() == "3.0"
    assert predict(text, ids=("1", "2", "25", "3"))["predicted"].item() == "3"


def test_columns_that_were_not_understood_get_a_notice(predict, capsys):
    predict("anchor,left,right,Answer,Participant\nhi,mid,far,far,keen\n")
    said = capsys.readouterr().out
    assert "no answers" in said
    assert "no workers" in said


def test_a_tie_follows_neither_side_nor_answer(predict):
    rows = [f"mid,{sides},{choice}" for sides in ("=lo,hi", "hi,=lo") for choice in ("=lo", "hi")]
    found = predict("\n".join(["anchor,left,right,choice", *rows]))
    assert set(found["predicted"]) == {"=lo"}
    assert set(found["p_answer"]) == {0.5}


def test_odd_one_out_in_any_order(predict):
    orders = itertools.permutations(["=lo", "mid", "far"])
    rows = [f"{','.join(order)},{odd}" for order in orders for odd in ("far", "=lo", "mid")]
    found = predict("\n".join(["a,b,c,odd", *rows]), "odd_one_out")
    assert set(found["predicted"]) == {"far"}
    odds = np.exp([-1, -9, -16])
    np.testing.assert_allclose(found["p_answer"], np.tile(odds / odds.sum(), 6))


@pytest.mark.parametrize("header", ["C,L,R,Who", "anchor,left,right,worker", "A,B,C,worker"])
def test_questions_without_answers_in_the_runs_columns_or_a_known_layout(predict, header):
    columns = {"anchor": "C", "left": "L", "right": "R", "choice": "Pick", "worker": "Who"}
    found = predict(f"{header}\nfar,=lo,hi,lax\n", columns=columns)
    assert found.drop(columns="p_predicted").to_dict("records") == [
        {"anchor": "far", "left": "=lo", "right": "hi", "worker": "lax", "predicted": "hi"}
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Center;Left;Right;Participant ID\nfar;=lo;hi;lax\n",
        '[{"head": "far", "left": "=lo", "right": "hi", "puid": "lax"}]',
        "head_filename,left_filename,right_filename,puid\nfar.png,=lo.png,hi.png,lax\n",
    ],
)
def test_questions_in_a_platforms_layout_and_any_format(predict, text):
    assert predict(text).iloc[:, :5].to_numpy().tolist() == [["far", "=lo", "hi", "lax", "hi"]]


def test_the_runs_own_columns_win_over_a_layout_that_has_other_ids(predict):
    columns = {"anchor": "head", "left": "winner", "right": "loser", "choice": "winner"}
    text = "head,winner,loser,worker_id,Center,Left,Right,Answer\nfar,hi,mid,lax,a,b,c,b\n"
    assert predict(text, columns=columns)["predicted"].item() == "hi"


def test_the_csv_holds_no_formula(predict, tmp_path):
    assert predict("anchor,left,right\nmid,=lo,far\n", out="out.csv") == 0
    assert "\nmid,'=lo,far,'=lo,0.999" in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize(
    ("text", "out", "message"),
    [
        ("a,b,c,odd\nhi,mid,far,far\n", "out.csv", "fitted to anchored answers"),
        ("a,b,c\nhi,mid,far\n", "out.csv", "fitted to anchored answers"),
        ("anchor,left,right,choice\nhi,mid,far,hi\n", "out.csv", "line 2"),
        ("anchor,left,right\nhi,mid,far\n", "answers.csv", "would be lost"),
        ("anchor,left,right\nhi,mid,far\n", "out.XLSX", "End --out in .csv"),
        ("anchor,left,right\nhi,mid,far\n", "run/best/embedding.csv", "its own results"),
        ("anchor,left,right\nhi,mid,far\n", "run", "not a regular file"),
        ("anchor,left,right\nhi,mid,far\n", "answers.csv/out.csv", "cannot be written"),
    ],
)
def test_bad_input_gives_status_2(predict, tmp_path, capsys, text, out, message):
    assert predict(text, out=out) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "answers.csv").read_text() == text
    assert not (tmp_path / "out.csv").exists()


def test_a_missing_or_damaged_model_gives_status_2(predict, tmp_path, capsys):
    predict("anchor,left,right\nhi,mid,far\n")
    (tmp_path / "run" / "best" / "model.safetensors").write_bytes(b"junk")
    for run, message in (("run", "damaged"), ("nowhere", "not a run folder")):
        assert main([str(tmp_path / run), str(tmp_path / "answers.csv"), "--out", "x.csv"]) == 2
        assert message in capsys.readouterr().err
