"""Warnings and refusals reach the user with the reading, and new readings reach a whole run."""

import json
import re

import pandas as pd
import pytest

from search import predict
from search.analysis import AnalysedRun
from search.config.plan import make_plan
from search.config.warnings import warnings_on
from search.pipeline.derived_files import write_report
from search.reporting.methods import methods
from search.run import main
from trainables.data.sources.simulate import Simulation, simulate
from trainables.data.splits import TEST

TABLE = simulate(Simulation(objects=12, workers=7, answers=1500)).rows.table.astype(str)
OPPOSITE = TABLE.assign(choice=TABLE["left"].mask(TABLE["choice"] == TABLE["left"], TABLE["right"]))
TOY = "space: {toy: {skill: 0.7}}\nsplit: {folds: 2}\n"
FIXED = "anchor,left,right,choice,worker\n" + "".join(
    f"cue{at},up{at},down{at},up{at},w{worker}\n" for at in range(10) for worker in range(6)
)


def check(capsys, path, *options):
    status = main(["crowdste", "--data", str(path), "--check", *options])
    return status, *capsys.readouterr()


def test_reversed_answers_are_refused_until_the_question_is_given(write, capsys, tmp_path):
    path = write(OPPOSITE.to_csv(index=False))
    status, said, errors = check(capsys, path)
    assert (status, "1,500 anchored answers" in said) == (2, True)
    assert errors.startswith("The answers look reversed")
    assert main(["crowdste", "--data", str(path), "--out", str(tmp_path / "run")]) == 2
    assert not (tmp_path / "run").exists()
    status, said, _ = check(capsys, path, "--set=data.question=more_alike")
    assert (status, "No problems" in said) == (0, False)
    assert "\nWarning The answers look reversed" in said
    turned = json.loads(check(capsys, path, "--json", "--set=data.question=less_alike")[1])
    right = json.loads(check(capsys, write(TABLE.to_csv(index=False)), "--json")[1])
    assert (turned["fingerprint"], turned["warnings"]) == (right["fingerprint"], [])


def test_check_shows_a_quick_score_and_warns_where_it_is_at_chance(write, capsys):
    said = check(capsys, write(TABLE.to_csv(index=False)))[1]
    assert int(re.search(r"Signal  a quick fit predicts (\d+)%", said)[1]) > 65
    assert said.endswith("No problems found.\n")
    found = json.loads(
        check(capsys, write(TABLE.to_csv()), "--json", "--set=data.columns.choice=left")[1]
    )
    assert found["quick_fit"] == {"accuracy": pytest.approx(0.5, abs=0.05), "chance": 0.5}
    assert "not clearly better than chance" in found["warnings"][0]
    first = TABLE.assign(choice=TABLE[["left", "right"]].min(axis=1))
    assert "Warning One fixed order of the objects" in check(capsys, write(first.to_csv()))[1]


@pytest.mark.parametrize("anchor", ["img/{}.png", '<img src="../img/{}.jpg" width=200>'])
def test_anchors_that_are_never_options_are_warned_of(write, capsys, anchor):
    path = write(TABLE.assign(anchor=TABLE["anchor"].map(anchor.format)).to_csv())
    (warning,) = json.loads(check(capsys, path, "--json")[1])["warnings"]
    assert "count as 24 different objects" in warning
    assert '"object01" seem to be one object' in warning


@pytest.mark.usefixtures("toy", "without_ray")
def test_the_warning_reaches_the_search_and_its_report(write, tmp_path, capsys):
    path, run = write(OPPOSITE.to_csv(index=False)), tmp_path / "run"
    space = write(TOY + "data: {question: more_alike}", "toy.yaml")
    assert main([str(space), "--data", str(path), "--out", str(run)]) == 0
    before, after = capsys.readouterr().out.split("Chance")
    assert "Warning The answers look reversed" in before
    assert "Warning The answers look reversed" in after
    write_report(stored := AnalysedRun(run))
    assert "look reversed" in (run / "report.html").read_text().partition('id="verdict"')[0]
    earlier = json.loads((run / "run.json").read_text())
    del earlier["warnings"], earlier["from_inputs"]
    (run / "run.json").write_text(json.dumps(earlier))
    assert AnalysedRun(run).manifest.warnings == stored.manifest.warnings


def test_a_split_that_cannot_score_the_study_names_one_that_can(write):
    path = str(write(FIXED))
    (warning,) = warnings_on(make_plan("crowdste", [path], ["split.by=triplet"]))
    assert "100% of the validation answers" in warning
    assert "Set split.by: worker," in warning
    assert not warnings_on(make_plan("crowdste", [path], ["split.by=worker"]))
    (warning,) = warnings_on(make_plan("crowdste", [path], ["data.columns.worker=$none"]))
    assert "name their column in data.columns.worker" in warning


def test_workers_with_their_own_objects_need_a_split_by_triplet(write):
    own = TABLE[list(TABLE)[:4]].add(TABLE["worker"], axis=0).assign(worker=TABLE["worker"])
    plan = make_plan("crowdste", [str(write(own.to_csv(index=False)))], ["split.by=worker"])
    assert "Set split.by: triplet," in warnings_on(plan)[0]


@pytest.mark.parametrize(
    ("more", "option", "fault"),
    [
        ("", "--set=split.folds=20", "too few for 20 folds"),
        ("", "--set=space.crowdste.dim=0", "dim must be"),
        ("", "--set=data.screen.min_answers=99", "all workers with answers are left out"),
        ("", "--images=nowhere", "nowhere"),
        ("", "--out=/", "holds other files"),
        ("a,b,c,d,w\n", "--seed=0", "bad_rows: skip"),
    ],
)
def test_check_shows_the_reading_before_it_refuses(write, capsys, tmp_path, more, option, fault):
    path, option = write(FIXED + more), option.replace("=/", f"={tmp_path}")
    status, said, errors = check(capsys, path, option)
    assert (status, fault in errors) == (2, True)
    assert said.count("60 anchored answers, 30 objects, 6 workers") == 1
    assert 'line 2: worker "w0" found "cue0" more like "up0" than like "down0"' in said
    status, said, _ = check(capsys, path, option, "--json")
    assert (status, json.loads(said)["answers"]) == (2, 60)


@pytest.mark.parametrize("name", ["test_set", "test_set.csv"])
def test_a_studys_own_test_file_is_the_test_split(write, tmp_path, name):
    write(TABLE[:100].to_csv(index=False), "study/test_set.csv")
    write(TABLE[100:].to_csv(index=False), "study/train_set.csv")
    pooled = make_plan("crowdste", [str(tmp_path / "study")])
    assert "{column: $file, values: [test_set]}" in pooled.dataset.rows.notes[0]
    plan = make_plan(
        "crowdste", pooled.spec.data.path, [f"split.test={{column: $file, values: {name}}}"]
    )
    tested = plan.dataset.rows.table[plan.split.fold == TEST]
    assert sorted(tested.to_numpy().tolist()) == sorted(TABLE[:100].to_numpy().tolist())
    assert not plan.dataset.rows.notes


@pytest.mark.usefixtures("toy", "without_ray")
def test_a_run_of_the_less_alike_records_its_strays_and_predicts_the_right_way(
    write, tmp_path, capsys
):
    names = {"anchor": "ref", "choice": "far"}
    own = write(OPPOSITE.rename(columns=names).to_csv(index=False) + "a,b,c,d,w\n")
    keys = "{path: answers.csv, question: less_alike, bad_rows: skip, "
    keys += "columns: {anchor: ref, choice: far}}"
    run, out = tmp_path / "run", tmp_path / "out.parquet"
    assert main([str(write(f"{TOY}data: {keys}", "toy.yaml")), "--out", str(run)]) == 0
    data = (stored := AnalysedRun(run)).data
    assert (data.skipped, len(data.stray_rows)) == ({"stray": 1}, 1)
    assert "line 1502" in data.stray_rows[0]
    paragraph = methods(stored).text
    assert "we reversed their answers" in paragraph
    assert "do not include 1 invalid row" in paragraph
    for file, picked in ((own, "less"), (write(TABLE.to_csv(index=False), "plain.csv"), "more")):
        assert predict.main([str(run), str(file), "--out", str(out)]) == 0
        assert pd.read_parquet(out)["choice"].tolist() == TABLE["choice"].tolist()
        assert f"read as the {picked} alike option" in capsys.readouterr().out


@pytest.mark.usefixtures("toy", "without_ray")
def test_a_run_of_rankings_is_split_and_judged_by_question(write, tmp_path):
    rows = "".join(f"{at % 9},a{at % 7},b{at % 5},c{at % 4},b{at % 5},w\n" for at in range(200))
    own = write("anchor,o1,o2,o3,pick,worker\n" + rows)
    space = write(
        TOY + "data: {path: answers.csv, columns: {options: o*, ranking: pick}}", "toy.yaml"
    )
    run, out = tmp_path / "run", tmp_path / "out.parquet"
    assert main([str(space), "--out", str(run)]) == main([str(run)]) == 0
    stored = AnalysedRun(run)
    assert stored.rows.groupby("from_question")["fold"].nunique().tolist() == [1] * 200
    assert len(set(stored.test_set.kinds["question"])) == 40
    assert "200 rankings" in (paragraph := methods(stored).text)
    assert "answers to the same question were kept together" in paragraph
    assert predict.main([str(run), str(own), "--out", str(out)]) == 0
    assert pd.read_parquet(out)["choice"].tolist() == [f"b{at // 2 % 5}" for at in range(400)]
