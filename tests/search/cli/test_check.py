"""`--check`, and how reading keys travel into a run and on to `search.predict`."""

import json
import re

import pandas as pd
import pytest

from search import predict
from search.config.plan import make_plan
from search.config.summary import dimension_limits, notices, overview
from search.run import main
from search.store.bundle import read_bundle, write_bundle
from tests.helpers import simulated_answers
from trainables.data.sources.simulate import Simulation, simulate

TABLE = simulate(Simulation(objects=8, workers=7, answers=200)).rows.table
TOY = "space: {toy: {skill: 0.7}}\nsplit: {folds: 2}\n"


def test_json_has_the_counts(write, capsys):
    path = write(TABLE.to_csv(index=False) + "a,a,b,a,w\n")
    assert main(["crowdste", "--data", str(path), "--check", "--json"]) == 0
    found, given = json.loads(capsys.readouterr().out), TABLE["worker"].value_counts()
    expected = {
        "query": "anchored",
        "answers": 200,
        "objects": 8,
        "workers": 7,
        "skipped": {"attention_check": 1},
        "filtered": 0,
        "simulated": False,
        "fingerprint": simulated_answers(objects=8, workers=7, answers=200).fingerprint(),
        "excluded_workers": {},
        "answers_per_worker": {"min": given.min(), "median": given.median(), "max": given.max()},
        "groups": 1,
    }
    assert {key: found[key] for key in expected} == expected
    assert "Skipped 1 attention check." in found["notices"]
    assert main(["crowdste", "--check"]) == 0
    assert "simulated" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("A,B,C,eval\n{0}x,{0}y,{0}z,0\n", '"0x" more like "0z" than like "0y" (eval is 0).'),
        ("a,b,c,odd\n{0}x,{0}y,{0}z,{0}y\n", '"0x" and "0z" most alike, and "0y" the odd one.'),
    ],
)
def test_a_row_is_read_back_and_groups_are_counted(write, capsys, text, sentence):
    header, row = text.splitlines(keepends=True)
    path = write(header + "".join(map(row.format, [*range(7), 0, 0])))
    assert main(["crowdste", "--data", str(path), "--check"]) == 0
    said = capsys.readouterr().out
    assert f"line 2: a worker found {sentence}" in said
    assert "Objects each in 1 to 3 (median 1) answers" in said
    assert "Graph   the objects form 7 connected components, of 3 objects" in said
    assert "Too few answers for the largest models" in said


def test_no_number_of_answers_is_called_enough_and_too_many_dimensions_are_noticed(capsys):
    check = ["crowdste", "--check", "--set=data.simulate={objects: 40, answers: 6000}"]
    assert main(check) == main([*check, "--json"]) == 0
    assert not re.search("enough|dimension", capsys.readouterr().out)
    assert main([*check, "--set=data.simulate.objects=10", "--set=space.crowdste.dim=200"]) == 0
    said = capsys.readouterr().out
    assert "span at most 9 dimensions, and the search space goes up to 200" in said


def test_the_amount_is_weighed_against_the_largest_model_without_images():
    small = ["data.simulate={objects: 20, answers: 1000}", "split={test: 0, folds: 2}"]
    plan = make_plan("crowdste", (), small)
    assert dimension_limits(plan) == (8, 16)  # 500 / (20 ln 20) is 8.3.
    assert "Too few answers" in notices(plan)[0]
    assert not notices(make_plan("crowdste", (), [*small, "space.crowdste.dim.high=8"]))
    table = "space={multiview: {encoder: table, views: {low: 1, high: 3}, dim: 4}}"
    assert dimension_limits(make_plan("crowdste", (), [*small, table])) == (8, 12)
    assert dimension_limits(make_plan("multiview"))[1] == 0


def test_the_table_of_workers_is_written_and_replaces_no_input(write, tmp_path, capsys):
    path = write(TABLE.replace({"worker1": "=evil"}).to_csv(index=False), "study/answers.csv")
    content, out = path.read_bytes(), tmp_path / "workers.csv"
    check = ["crowdste", "--check", "--set=data.exclude_workers=worker2", "--workers"]
    assert main([*check, str(out), "--data", str(path)]) == 0
    table = pd.read_csv(out, keep_default_na=False)
    assert table[["worker", "left_out"]][:2].to_numpy().tolist() == [
        ["'=evil", ""],
        ["worker2", "listed"],
    ]
    assert table["answers"].sum() == 200
    for data in (path, path.parent):
        assert main([*check, str(path), "--data", str(data)]) == 2
        assert "another --workers" in capsys.readouterr().err
    assert path.read_bytes() == content
    assert main(["crowdste", "--check", "--workers", str(out)]) == 2


@pytest.mark.parametrize(
    ("keys", "header"),
    [
        ("columns: {choice: key}, choice: from_1", ["anchor", "left", "right", "key", "worker"]),
        (
            "header: false, choice: from_1, "
            "columns: {anchor: 1, left: 2, right: 3, choice: 4, worker: 5}",
            False,
        ),
    ],
)
@pytest.mark.usefixtures("toy", "without_ray")
def test_a_run_records_whom_it_left_out_and_predicts_for_its_own_files(
    write, tmp_path, keys, header
):
    coded = TABLE.assign(choice=1 + (TABLE["choice"] == TABLE["right"]))
    own = write(coded.to_csv(index=False, header=header))
    data = f"data: {{path: answers.csv, exclude_workers: [worker3], {keys}}}"
    space, run = str(write(TOY + data, "space.yaml")), tmp_path / "run"
    assert main([space, "--out", str(run)]) == 0
    described = json.loads((run / "run.json").read_text())["data"]
    assert described["excluded_workers"] == {"worker3": "listed"}
    stored = pd.read_parquet(run / "answers.parquet")
    assert len(stored) == (TABLE["worker"] != "worker3").sum()
    assert stored["anchor"].dtype != "category"
    assert main([space, "--out", str(run), "--set", "data.exclude_workers=[]"]) == 2

    plain = write(TABLE.to_csv(index=False), "plain.csv")
    for file in (own, plain):
        assert predict.main([str(run), str(file), "--out", str(tmp_path / "out.parquet")]) == 0
        found = pd.read_parquet(tmp_path / "out.parquet")
        assert found[list(TABLE)].to_numpy().tolist() == TABLE.to_numpy().tolist()

    write_bundle(plan := make_plan(space), tmp_path / "bundle")
    arrived = read_bundle(tmp_path / "bundle")
    assert (overview(arrived), notices(arrived)) == (overview(plan), notices(plan))
