"""The leaderboard's intervals, metrics, the simplest model, notices and diagnostics."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from search import export, results
from search.analysis import AnalysedRun
from search.config.plan import make_plan
from search.findings import diagnostics
from search.ranking.leaderboard import Leaderboard
from search.ranking.records import Outcome, Proposal, Record
from search.reporting.notices import edge_notices
from search.run import main
from search.store.models import load_model
from tests.helpers import planted_views, simulated_answers, snapshot
from trainables.crowdste.model import CrowdSTEModel
from trainables.data.dataset import Dataset
from trainables.data.sources.simulate import Simulation, simulate
from trainables.data.splits import TEST, Split, make_split
from trainables.errors import InputError

SPACE = """
data: {simulate: {objects: 12, workers: 8, answers: 2400, repeats: 4, categories: 2}}
split: {folds: 2}
space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar]}
    dim: {choices: [1, 2, 3, 4, 5]}
search: {sampler: grid, pruner: none}
"""


@pytest.fixture
def search(write, tmp_path, without_ray):
    def search(*assignments, out="run"):
        arguments = [str(write(SPACE, "space.yaml")), "--out", str(tmp_path / out)]
        assert main([*arguments, *(f"--set={each}" for each in assignments)]) == 0
        return tmp_path / out

    return search


def read(run, name):
    return pd.read_parquet(run / f"{name}.parquet")


@pytest.mark.parametrize("metric", ["log_loss", "accuracy"])
def test_differences_are_paired_on_the_test_answers_and_clustered_by_triplet(
    search, metric, capsys
):
    run = search(f"search.metric={metric}")
    board, answers = read(run, "leaderboard").set_index("variant"), read(run, "answers")
    tested = read(run, "predictions").query("fold == 'test'")
    scores = tested.pivot(index="answer", columns="variant", values=metric)
    triplet = answers[["anchor", "left", "right"]].apply(lambda ids: str(sorted(ids)), axis=1)[
        scores.index
    ]
    validated = board[f"val_{metric}"] * (1 if metric == "log_loss" else -1)
    assert validated.is_monotonic_increasing
    baseline = validated[["ste", "tste"]].idxmin()
    assert set(board["baseline"]) == {baseline}
    for variant, row in board.iterrows():
        for name, other in (("winner", board.index[0]), ("baseline", baseline)):
            paired, kinds = scores[variant] - scores[other], triplet.unique()
            without = np.array([paired[triplet != each].mean() for each in kinds])
            error = np.sqrt((len(kinds) - 1) * np.mean((without - paired.mean()) ** 2))
            margin = stats.t.ppf(0.975, len(kinds) - 1) * error
            found = row[[f"diff_{name}_low", f"diff_{name}", f"diff_{name}_high"]].tolist()
            assert found == pytest.approx([paired.mean() + side * margin for side in (-1, 0, 1)])
            assert row[f"tie_{name}"] == (abs(paired.mean()) <= margin)
    assert (board["chance_accuracy"] == 0.5).all()
    assert (board["ceiling_accuracy_low"] < board["ceiling_accuracy_high"]).all()
    assert board["repeated_log_loss"].tolist() == pytest.approx(board["test_log_loss"].tolist())
    said = " ".join(capsys.readouterr().out.split())
    assert ("beats the best baseline" in said) == (not board["tie_baseline"].iloc[0])
    assert read(run, "evaluation")["category_accuracy"].between(0.6, 1).all()


def test_workers_count_as_clusters_where_there_are_enough(search):
    few = ["space.crowdste.dim=2", "search.diagnostics=false"]
    many = AnalysedRun(search(*few, "data.simulate.workers=60", out="many"))
    assert (list(many.test_set.kinds), many.manifest.diagnostics) == (["triplet", "worker"], {})
    once = search(*few, "data.simulate={objects: 60, answers: 500}", out="once")
    assert read(once, "leaderboard")["ceiling_accuracy_low"].isna().all()


def test_aggregation_based_accuracy_selects_and_is_that_of_the_majority(search):
    run = search("search.metric=aggregation_accuracy", "search.pruner=median")
    board, answers = read(run, "leaderboard"), read(run, "answers")
    complete = read(run, "trials").query("state == 'complete'")
    assert board["val_aggregation_accuracy"][0] == complete["val_aggregation_accuracy"].max()
    own = read(run, "predictions").query("trial == @board.trial[0]").set_index("answer")
    question = answers["anchor"] + answers[["left", "right"]].apply(
        lambda ids: str(sorted(ids)), axis=1
    )
    for name, rows in (("val", own["fold"] != "test"), ("test", own["fold"] == "test")):
        agreeing = own["accuracy"][rows].groupby(question).mean()
        assert board[f"{name}_aggregation_accuracy"][0] == pytest.approx(
            (np.sign(agreeing - 0.5).mean() + 1) / 2
        )
    assert board["tie_winner"].notna().all()


def test_aggregation_is_the_average_workers_also_where_workers_have_their_own_views(search, write):
    planted = planted_views("anchored", objects=8, workers=12, count=2500)
    data = f"data={{path: {write(planted.table.to_csv())}}}"
    keys = ["split.folds=1", "search.refit=false", "search.metric=aggregation_accuracy"]
    run = search(data, "space.crowdste={ability: matrix, dim: 2, lambda1: 0.01}", *keys)
    answers, (row,) = read(run, "answers"), read(run, "leaderboard").to_dict("records")
    sides = np.sort(answers[["left", "right"]].to_numpy(), axis=1)
    answers = answers.assign(left=sides[:, 0], right=sides[:, 1])
    both = answers.merge(read(run / "best", "aggregated"), on=["anchor", "left", "right"])
    both["agrees"] = both["choice_x"] == both["choice_y"]
    for name, fold in (("val", "0"), ("test", "test")):
        agreeing = both[both["fold"] == fold].groupby(["anchor", "left", "right"])["agrees"].mean()
        assert row[f"{name}_aggregation_accuracy"] == pytest.approx(
            (np.sign(agreeing - 0.5).mean() + 1) / 2
        )


def test_a_split_by_columns_still_respects_triplets_and_unseen_workers_stay_unknown(search, write):
    table = simulate(Simulation(objects=8, workers=12, answers=2400)).rows.table
    data = f"data={{path: {write(table.assign(day=table['worker']).to_csv())}}}"
    keys = [
        "split.by=[day]",
        "search.refit=false",
        "space.crowdste={ability: scalar, lambda1: 0.5}",
    ]
    run = AnalysedRun(search(data, *keys))
    assert list(run.test_set.kinds) == ["triplet", "day"]
    assert "too narrow" in run.manifest.notices[-1]
    workers = read(run.path / "best", "workers").set_index("worker")
    unseen = workers.loc[run.rows["worker"][run.rows["fold"] == "test"].unique()]
    np.testing.assert_allclose(unseen["ability_high"], np.exp(1.96), rtol=1e-3)  # The prior's.


def test_the_simplest_trial_within_one_standard_error_is_selected(search, tmp_path):
    run = search("search.select=one_se")
    trials, board = read(run, "trials"), read(run, "leaderboard")
    best = trials.loc[trials["val_log_loss"].idxmin()]
    near = trials[trials["val_log_loss"] <= best["val_log_loss"] + best["val_log_loss_se"]]
    sizes = 12 * near["params_dim"] + 8 * (near["params_ability"] == "scalar").astype(int)
    expected = near.assign(size=sizes).sort_values(["size", "val_log_loss"]).iloc[0]
    assert expected["trial"] != best["trial"]
    (selected,) = board[board["selected"]].to_dict("records")
    assert (selected["trial"], selected["diff_winner"]) == (expected["trial"], 0)
    assert board["val_log_loss"].is_monotonic_increasing
    assert load_model(run)[0].configuration["dim"] == expected["params_dim"]
    assert main([str(tmp_path / "space.yaml"), "--out", str(run)]) == 2


def test_exact_ties_break_by_log_loss_then_variant_then_trial():
    plan = make_plan("crowdste", (), ["search.metric=accuracy"])
    rows = [("tste", 0.5), ("ste", 0.6), ("crowd-ste-s", 0.5), ("crowd-ste-s", 0.5)]
    records = [
        Record(
            Proposal(trial, variant, "crowdste", {}, 0), Outcome("complete", 1, 0, "", loss, 0, 0.8)
        )
        for trial, (variant, loss) in enumerate(rows)
    ]
    for given in (records, records[::-1]):
        board = Leaderboard(given, plan.variants, plan.search, plan.dataset.answers)
        assert [each.proposal.trial for each in board.rows] == [2, 0, 1]


@pytest.mark.parametrize(
    ("domain", "value", "edge"),
    [
        ("dim: {low: 1, high: 8}", 8, "upper"),
        ("dim: {low: 1, high: 8}", 7, None),
        ("dim: {low: 1, high: 8}", 1, None),
        ("dim: {choices: [2, 4, 8]}", 2, "lower"),
        ("dim: {choices: [2, 4]}", 2, None),
        ("lambda0: {low: 0.001, high: 100, log: true}", 0.0015, "lower"),
        ("lambda0: {low: 0.001, high: 100, log: true}", 0.01, None),
        ("lambda0: {low: 0, high: 100}", 97.0, "upper"),
        ("lambda0: {low: 0, high: 100}", 0.1, None),
    ],
)
def test_a_value_on_the_edge_of_its_range_gets_a_notice(plan_of, domain, value, edge):
    plan = plan_of(f"space: {{crowdste: {{{domain}}}}}")
    found = edge_notices(
        plan.variants[0], {domain.split(":")[0]: value}, plan.spec.space["crowdste"]
    )
    assert [f"{edge} edge" in each for each in found] == ([True] if edge else [])


def test_halves_are_of_whole_workers_and_shares_of_training_answers():
    dataset = Dataset.from_rows(simulate(Simulation(answers=4000)).rows)
    answers, split = dataset.answers, make_split(dataset, "triplet", 0.2, 5, 0)
    parts = diagnostics.parts(answers, split, 0)
    first, second = (parts[name].training for name in diagnostics.HALVES)
    assert (first != second).all()
    assert not set(answers.worker[first]) & set(answers.worker[second])
    assert first.mean() == pytest.approx(0.5, abs=0.03)
    for share in diagnostics.SHARES:
        assert parts[share].training.sum() == pytest.approx(share * 3200, abs=10)
        assert not parts[share].training[split.fold == TEST].any()
        np.testing.assert_array_equal(parts[share].scored, split.fold == TEST)


def test_stability_is_spearmans_correlation_of_the_distances():
    answers = simulated_answers(objects=9, answers=600)
    halves = diagnostics.parts(answers, Split(1, np.zeros(600, int), np.arange(600)), 0)
    places = np.random.default_rng(0).normal(size=(2, 10, 2))
    models = [CrowdSTEModel(2, None, each, None, None) for each in places]
    found = diagnostics.stability(
        answers, halves, dict(zip(diagnostics.HALVES, models, strict=True))
    )
    expected = stats.spearmanr(*(pdist(each[:9]) for each in places)).statistic
    assert found == {"halves": "workers", "pairs": 36, "correlation": pytest.approx(expected)}


def test_a_real_map_is_stable_and_one_of_random_answers_is_not(search, write, capsys):
    one = ["space.crowdste={dim: 2}"]
    table = simulate(Simulation(objects=20, answers=12000)).rows.table
    noise = table.assign(choice=table["left"])
    found = []
    for name, each in (("real", table), ("noise", noise)):
        data = f"data={{path: {write(each.to_csv(index=False), f'{name}.csv')}}}"
        run = search(*one, data, out=name)
        found.append(
            (
                json.loads((run / "run.json").read_text())["diagnostics"],
                " ".join(capsys.readouterr().out.split()),
            )
        )
    (real, about_real), (noise, about_noise) = found
    assert real["stability"]["correlation"] > 0.9 > 0.3 > noise["stability"]["correlation"]
    assert real["learning_curve"]["scores"] == sorted(
        real["learning_curve"]["scores"], reverse=True
    )
    assert real["learning_curve"]["scores"][-1] == pytest.approx(
        read(run.parent / "real", "leaderboard")["test_log_loss"][0]
    )
    assert "nearly the same similarities" in about_real
    assert "not shown to be better" not in about_real
    assert "No model is shown to beat chance" in about_noise
    assert "random halves" not in about_noise


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.slow
def test_an_export_of_the_winner_is_best_and_python_gives_the_same_tables(search, tmp_path, refit):
    run, out = search(f"search.refit={refit}", "split.folds=1"), tmp_path / "export"
    winner = read(run, "leaderboard").iloc[0]
    assert export.main([str(run), "--variant", winner["variant"], "--out", str(out)]) == 0
    exported, best = ({path.name for path in folder.iterdir()} for folder in (out, run / "best"))
    assert (exported - best, best - exported) == ({"figures", "report.html"}, {"config.yaml"})
    assert (out / "figures" / "map-principal-axes.pdf").read_bytes().startswith(b"%PDF")
    loaded = results.load(str(run))
    for name in ("embedding", "similarities", "workers", "aggregated"):
        pd.testing.assert_frame_equal(read(out, name), read(run / "best", name))
        pd.testing.assert_frame_equal(getattr(loaded, name)(), read(out, name), check_dtype=False)
    pd.testing.assert_frame_equal(loaded.leaderboard(), read(run, "leaderboard"))
    pd.testing.assert_frame_equal(loaded.objects(), read(out, "difficulty"), check_dtype=False)

    plain = read(run, "trials").query("variant == 'ste' and params_dim == 4")["trial"].item()
    assert export.main([str(run), "--trial", str(plain), "--out", str(out)]) == 0
    assert not (out / "workers.csv").exists()
    assert not list(out.glob("figures/workers-ability*"))
    other = results.load(run, out)
    assert list(other.embedding())[-1] == "x4"
    assert len(other.similarities(other.embedding()["object"][:3])) == 3
    with pytest.raises(InputError, match="'cat'"):
        other.similarities(["cat"])


def test_an_export_refuses_what_is_not_there_and_replaces_nothing_else(search, tmp_path, capsys):
    run = search("space.crowdste.dim=2")
    before = snapshot(tmp_path)
    for arguments, message in (
        ([run, "--variant", "tset", "--out", tmp_path / "x"], 'Did you mean "tste"?'),
        ([run, "--trial", 99, "--out", tmp_path / "x"], "no finished trial 99"),
        ([run, "--variant", "ste", "--out", run / "best"], "another --out"),
        ([run, "--variant", "ste", "--out", tmp_path / "space.yaml"], "another --out"),
        ([tmp_path, "--variant", "ste", "--out", tmp_path / "x"], "not a run folder"),
    ):
        assert export.main(list(map(str, arguments))) == 2
        assert message in capsys.readouterr().err
    assert snapshot(tmp_path) == before


def test_a_simulated_crowd_with_repeats_has_them():
    answers = simulated_answers(objects=8, workers=9, answers=400, repeats=4)
    table = pd.DataFrame(np.sort(answers.triplets[:, 1:])).assign(
        anchor=answers.triplets[:, 0], worker=answers.worker
    )
    assert table.groupby([0, 1, "anchor"])["worker"].nunique().tolist() == [4] * 100
    with pytest.raises(InputError, match="multiple of 7"):
        make_plan("crowdste", (), ["data.simulate.repeats=7"])
