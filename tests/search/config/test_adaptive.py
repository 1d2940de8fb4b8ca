"""Answers to adaptive questions train the models, and score none."""

import numpy as np
import pandas as pd
import pytest

import tripletune as tt
from search import run
from search.config.plan import make_plan
from search.config.summary import notices
from search.study.scoring import validation_folds
from trainables.data.splits import TEST, make_split

ONE_MODEL = "space: {crowdste: {dim: 2}}\nsearch: {diagnostics: false}\n"


def marked(random=900, count=2400, column="kind", cells=("random", "adaptive")):
    answers = tt.simulate(objects=24, workers=12, answers=count).answers
    return answers.assign(**{column: np.where(np.arange(count) < random, *cells)})


@pytest.fixture
def plan_with(write):
    def plan_with(table, *keys):
        return make_plan(
            str(write(ONE_MODEL, "one.yaml")), [str(write(table.to_csv(index=False)))], keys
        )

    return plan_with


@pytest.mark.parametrize(
    ("column", "cells", "count"),
    [
        ("kind", ("shared", "Adaptive "), 30),
        ("sampler", ("Random", "ARR"), 30),
        ("sampler", ("Validation", "my_tste-2"), 30),
        ("alg_ident", ("RoundRobin", "RR"), 30),
        ("Alg Label", ("Test", "UncertaintySampling"), 30),
        ("alg_label", ("RandomSampling", "CrowdKernel"), 30),
        ("sampleAlg", ("validation", "active"), 30),
        ("sampler", ("Random", "master list"), 0),
        ("kind", ("fruit", "active"), 0),
        ("mood", ("random", "adaptive"), 0),
    ],
)
def test_the_marks_of_each_platform_are_read(column, cells, count):
    table = tt.read_answers(marked(20, 50, column, cells))
    kinds = table.get("kind", pd.Series("random", table.index)).tolist()
    assert kinds == ["random"] * (50 - count) + ["adaptive"] * count


def test_the_real_exports_are_marked_as_their_labels_say(real_data):
    files = {"fruit/next-fig3.json.zip": (11_000, 12_300), "eggs/responses.csv.zip": (7598, 7598)}
    for name, (fewest, most) in (files | {"shapes/responses.csv": (0, 0)}).items():
        assert (
            fewest <= make_plan("crowdste", [str(real_data / name)]).dataset.adaptive.sum() <= most
        )


@pytest.mark.parametrize("folds", [1, 4])
@pytest.mark.parametrize("by", ["triplet", "worker", "object"])
def test_no_score_counts_them_and_no_fit_sees_what_it_is_scored_on(plan_with, by, folds):
    plan = plan_with(marked())
    split, adaptive = make_split(plan.dataset, by, 0.2, folds, 0), plan.dataset.adaptive
    assert adaptive.sum() == 1500
    assert split.scored(TEST).sum() == pytest.approx(180, rel=0.03 if by == "triplet" else 0.4)
    sent = validation_folds(plan.dataset.answers, split)
    for part in (TEST, *range(folds)):
        scored, trained = split.scored(part), split.training(part)
        assert not (scored & adaptive).any()
        assert not set(split.cluster[scored]) & set(split.cluster[trained])
        assert (trained & adaptive).sum() > 300
        if part != TEST:
            assert (len(sent.validation(part)), len(sent.training(part))) == (
                scored.sum(),
                trained.sum(),
            )


def test_too_few_random_answers_leave_the_split_as_it_is_without_marks(plan_with):
    table = marked(random=150)
    plan = plan_with(table)
    assert plan.split.fingerprint() == plan_with(table.drop(columns="kind")).split.fingerprint()
    assert any("the scores understate the models" in notice for notice in notices(plan))


@pytest.mark.usefixtures("without_ray")
def test_a_run_says_so_stores_it_and_resumes(write, tmp_path, capsys):
    data, space = write(marked().to_csv(index=False)), write(ONE_MODEL, "one.yaml")
    out = tmp_path / "run"
    assert run.main([str(space), "--data", str(data), "--out", str(out)]) == 0
    assert "1,500 answers are to adaptive questions" in capsys.readouterr().out
    stored, scores = (
        pd.read_parquet(out / f"{name}.parquet") for name in ("answers", "predictions")
    )
    assert set(stored["kind"][stored["fold"] == "test"]) == {"random"}
    assert set(stored["kind"][stored["fold"] == "withheld"]) == {"adaptive"}
    assert sorted(scores["answer"]) == stored["answer"][stored["kind"] == "random"].tolist()
    assert "1,500 answers to adaptively chosen questions" in tt.load(out).methods()
    assert run.main([str(out)]) == 0
    assert "this run has finished" in capsys.readouterr().out


@pytest.mark.usefixtures("without_ray")
def test_a_run_that_began_without_the_marks_keeps_its_split(write, tmp_path, capsys):
    data = write(marked().drop(columns="kind").to_csv(index=False))
    command = [
        str(write(ONE_MODEL, "one.yaml")),
        "--data",
        str(data),
        "--out",
        str(tmp_path / "run"),
    ]
    assert run.main(command) == 0
    write(marked().to_csv(index=False))
    assert run.main(command) == 0
    assert "This run keeps its split" in capsys.readouterr().out
