"""What a run says must be what its answers show."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

from benchmarks.no_signal import CLAIMS, claims, crowd, without_signal
from search import export, predict, results, run
from search.analysis import AnalysedRun
from search.config.plan import make_plan
from search.config.summary import notices
from search.engine import backends
from search.ranking.comparisons import follows_the_layout
from search.reporting.methods import methods
from tests.helpers import prose_of
from trainables.data.answers import ROLES, UNKNOWN, Answers
from trainables.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("unsaved_figures")
ONE = "space.crowdste={ability: scalar, dim: 2}"


@pytest.fixture
def search(write, tmp_path, capsys):
    """Gives the run's folder, and what the terminal said on one line."""

    def search(table, *assignments, out="run"):
        file = write(table.to_csv(index=False), f"{out}.csv")
        options = [f"--set={each}" for each in assignments]
        assert (
            run.main(["crowdste", "--data", str(file), "--out", str(tmp_path / out), *options]) == 0
        )
        return tmp_path / out, " ".join(capsys.readouterr().out.split())

    return search


@pytest.fixture
def with_report(monkeypatch):
    monkeypatch.setattr(backends, "connect", backends.in_process)


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize("seed", range(6))
def test_a_study_without_signal_claims_nothing(search, seed):
    """One study of each kind. `benchmarks.no_signal` measures the rate of false claims."""
    table, options = without_signal(seed)
    options += ["search.trials=12", "split.folds=3", "space.crowdste.max_iterations=100"]
    assert not claims(*search(table, *options, "search.diagnostics=false"))


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize(
    "option", ["split.test=0.2", "split.test=0", "split={by: worker, folds: 2}"]
)
def test_a_small_study_with_a_signal_is_told_so_also_with_the_chosen_option_first(search, option):
    table = crowd(objects=10, workers=5, answers=500, ability_spread=0.3)
    other = table["left"].where(table["left"] != table["choice"], table["right"])
    folder, said = search(table.assign(left=table["choice"], right=other), ONE, option)
    assert "Winner " in said
    assert results.load(folder).workers()["p_careless"].notna().all()


@pytest.mark.usefixtures("with_report")
@pytest.mark.parametrize(
    ("seed", "reason"), [(0, "did best in validation"), (4, "presses the same key")]
)
def test_the_report_says_first_that_no_model_beats_chance(search, tmp_path, capsys, seed, reason):
    folder, said = search(without_signal(seed)[0], "search.trials=12")
    page = prose_of(folder / "report.html")
    assert re.search(f'id="verdict"><b>No model is shown to beat chance.*{reason}', page)
    assert said.index("No model is shown") < said.index("variant acc.")
    assert not CLAIMS.search(page + said)
    assert not re.search(
        "against the winner|Do participants differ|How many dimensions|edge of its range",
        page + said,
    )
    assert predict.main([str(folder), str(tmp_path / "run.csv"), "--out", str(tmp_path / "p")]) == 0
    assert "only guesses" in capsys.readouterr().out
    assert export.main([str(folder), "--trial=0", "--out", str(tmp_path / "export")]) == 0
    assert pd.read_csv(tmp_path / "export" / "care.csv")["p_careless"].isna().all()


@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize("stray", [0.001, 0.2])
def test_stray_clicks_do_not_make_a_crowd_that_presses_left_a_finding(search, stray):
    table = crowd(objects=20, answers=2000)
    table[["left", "right"]] = np.sort(table[["left", "right"]], axis=1)
    assert "Winner " in search(table, ONE, out="honest")[1]
    pressed = table["left"].where(np.random.default_rng(0).random(2000) > stray, table["right"])
    assert not claims(*search(table.assign(choice=pressed), "space.crowdste={dim: 3}"))


def test_options_that_occur_once_each_follow_no_layout():
    rows = pd.DataFrame(np.arange(900).reshape(-1, 3), columns=["anchor", "left", "right"])
    rows = rows.assign(choice=rows["left"]).astype(str)
    assert not follows_the_layout(rows, Answers.from_table("anchored", rows), [])


@pytest.mark.usefixtures("without_ray")
def test_workers_are_judged_on_answers_that_the_fit_has_not_seen(search):
    folder, _ = search(crowd(objects=15, workers=6, answers=900), ONE, "split.folds=2")
    rows, seed = (
        pd.read_parquet(folder / "answers.parquet"),
        results.load(folder).trials()["seed"][0],
    )
    answers, agrees = Answers.from_table("anchored", rows), np.zeros(len(rows))
    for fold, training in (("0", ["1"]), ("1", ["0"]), ("test", ["0", "1"])):
        seen = answers.take(rows["fold"].isin(training).to_numpy())
        model, _ = FAMILIES["crowdste"].fit_model({"ability": "scalar", "dim": 2}, seen, seed)
        scored = model.log_probabilities(answers.triplets, np.full(len(rows), UNKNOWN))
        agrees += (rows["fold"] == fold) & (scored[:, 0] > scored[:, 1])
    expected = pd.Series(agrees).groupby(rows["worker"]).mean()
    np.testing.assert_allclose(results.load(folder).workers()["agreement"], expected)


@pytest.mark.usefixtures("without_ray")
def test_a_map_of_three_objects_is_not_called_stable(search):
    table = crowd(objects=3, workers=30, answers=900)
    _, said = search(table, ONE, "split.by=worker")
    assert "Winner " in said
    assert "reliability cannot be estimated" in said


@pytest.mark.usefixtures("without_ray")
def test_no_prediction_between_groups_that_no_triplet_connects(search, write, tmp_path, capsys):
    one, columns = crowd(objects=5, answers=300), list(ROLES["anchored"])
    folder, _ = search(pd.concat([one, one.assign(**("x" + one[columns]))]), ONE)
    rows = ["object1,object2,object3", "object1,xobject2,object3", "xobject1,xobject2,new"]
    text = "anchor,left,right,choice\n" + "".join(f"{row},{row.split(',')[1]}\n" for row in rows)
    description = json.loads((folder / "best" / "model.json").read_text())
    older = {key: description[key] for key in description.keys() - {"checksum", "groups", "care"}}
    for stored in (description, older | {"format": 3}):
        (folder / "best" / "model.json").write_text(json.dumps(stored))
        assert predict.main([str(folder), str(write(text)), "--out", str(tmp_path / "p")]) == 0
        found = pd.read_csv(tmp_path / "p")[["predicted", "p_answer", "p_predicted"]]
        assert found.isna().sum(axis=1).tolist() == [0, 3, 0]
        assert (
            "In 1 row the objects are in different connected components" in capsys.readouterr().out
        )


@pytest.mark.usefixtures("without_ray")
def test_the_methods_say_what_happened_and_nothing_else(search):
    def paragraph(*arguments, **out):
        return methods(AnalysedRun(search(*arguments, **out)[0])).text

    table = crowd(objects=10, workers=8, answers=1000).assign(
        block=["main"] * 700 + ["pilot"] * 300
    )
    few = int((table[:700]["worker"].value_counts() < 85).sum())
    one = paragraph(table, ONE, "data={where: {block: main}, screen: {min_answers: 85}}")
    assert "rows in which block was main, which left out 300 rows" in one
    assert f"gave fewer than 85 answers. We excluded {few} further participant" in one
    assert not re.search("TPE|Hyperband|Optuna|counted as tied|We selected", one)

    space = "space.crowdste={ability: {choices: [none, scalar]}, lambda0: {low: 0.1, high: 99}}"
    short = paragraph(table, space, "search={trials: 6, pruner: none}", out="long")
    assert ("counted as tied" in short, bool(re.search("TPE|abandoned", short))) == (True, False)
    longer = paragraph(table, space, "search={trials: 40, pruner: median}", out="long")
    assert ("we extended" in short, "was scored 2 times" in longer) == (False, True)
    assert re.search(r"and later by the tree.*TPE.* abandoned \d+ .* because the median", longer)


def test_flipping_every_test_answer_changes_no_trial_and_not_the_winner(
    search, without_ray, monkeypatch
):
    monkeypatch.setattr(backends, "connect", backends.in_process)
    options = ["search={trials: 60, select: one_se}", "split.folds=3"]
    first, _ = search(crowd(objects=12, workers=8, answers=1500), *options, out="first")
    rows = pd.read_parquet(first / "answers.parquet")
    other = rows["left"].where(rows["left"] != rows["choice"], rows["right"])
    flipped = rows.assign(choice=rows["choice"].where(rows["fold"] != "test", other))
    second, _ = search(flipped[[*ROLES["anchored"], "worker"]], *options, out="second")
    one, two = results.load(first), results.load(second)
    pd.testing.assert_frame_equal(*(each.trials().drop(columns="seconds") for each in (one, two)))
    before, after = one.leaderboard(), two.leaderboard()
    chosen = ["rank", "selected", "variant", "trial", "trials", *before.filter(regex="^val_")]
    pd.testing.assert_frame_equal(before[chosen], after[chosen])
    np.testing.assert_allclose(after["test_accuracy"], 1 - before["test_accuracy"])
    assert before["test_accuracy"].max() > 0.6


def chained(random, workers=6, chains=10, length=8):
    for worker, _ in itertools.product(range(workers), range(chains)):
        shown = list(random.choice(30, 3, replace=False))
        for _ in range(length):
            odd = random.integers(3)
            yield (*shown, shown[odd], f"w{worker}")
            shown[odd] = random.choice(np.setdiff1d(np.arange(30), shown))


def test_chains_of_questions_are_noticed_and_a_list_of_all_triplets_is_not(write):
    def about(rows, *assignments):
        table = pd.DataFrame(rows, columns=[*ROLES["odd_one_out"], "worker"])
        plan = make_plan("crowdste", [str(write(table.to_csv(index=False)))], assignments)
        return [notice for notice in notices(plan) if "chains" in notice]

    rows = list(chained(np.random.default_rng(0)))
    assert "So the split is by worker" in about(rows)[0]
    assert "its scores are too optimistic" in about(rows, "split.by=triplet")[0]
    assert not about(rows, "split.by=worker")
    for place in range(3):
        listed = [(*each, each[place], "w") for each in itertools.combinations(range(14), 3)]
        # Where the middle one is always odd, the answers look reversed.
        assert not about(listed, "data.question=more_alike")
