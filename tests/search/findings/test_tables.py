"""What is exported of a model: turning, similarities, aggregated answers, workers and groups."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.manifold import TSNE

from benchmarks import clickers
from search import results, run
from search.findings import tables as module
from search.findings.attributes import of_each_axis
from search.findings.space import Map
from search.findings.tables import Findings
from search.reporting import notices
from search.reporting.sentences import embedding
from tests.helpers import QUERIES, SWITCHES, planted_views, simulated_answers, variant_id
from trainables.bayes.posterior import Normal
from trainables.contract import Fit, Folds
from trainables.data.answers import ROLES, Answers
from trainables.data.sources.simulate import Simulation, simulate
from trainables.fitted.model import FittedModel
from trainables.multiview.likelihood import Likelihood
from trainables.multiview.model import MultiviewModel
from trainables.registry import FAMILIES


def fitted(answers, **settings):
    return FAMILIES["crowdste"].fit_model(settings, answers, 0)[0]


def findings_of(model, answers, family="crowdste", configuration=None, **more):
    fit = family, "variant", configuration or {}, 0, model.to_bytes()
    return Findings(
        FittedModel(*fit, answers.query, answers.objects, answers.workers), answers, **more
    )


def assert_turned(model, answers):
    """Also for the unknown object and worker, and once stored."""
    turned = FAMILIES["multiview" if isinstance(model, MultiviewModel) else "crowdste"].load(
        model.on_principal_axes().to_bytes()
    )
    triplets, worker = answers.triplets.copy(), answers.worker.copy()
    triplets[::7, 1], worker[::5] = -1, -1
    np.testing.assert_allclose(
        turned.log_probabilities(triplets, worker),
        model.log_probabilities(triplets, worker),
        atol=1e-9,
    )
    for view in turned.points.swapaxes(0, 1):
        spread = view.T @ view
        np.testing.assert_allclose(view.mean(axis=0), 0, atol=1e-9)
        np.testing.assert_allclose(spread, np.diag(np.sort(np.diag(spread))[::-1]), atol=1e-8)
    return turned


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
def test_turning_changes_no_prediction(switches):
    answers = simulated_answers(objects=10, workers=4, answers=600, dim=3)
    model = fitted(answers, dim=3, lambda1=0.1, **switches)
    assert_turned(replace(model, embedding=model.embedding + 1), answers)


def test_a_networks_new_images_turn_with_its_embedding(monkeypatch):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 1)
    planted, family = planted_views("odd_one_out", objects=8, count=200), FAMILIES["multiview"]
    folds = Folds(planted.answers, [np.zeros(200, bool)], images=planted.images)
    *_, (report,) = family.fit([Fit(0, 0, {"epochs": 1, "dim": 3}, 0, True)], folds, (), "cpu")
    turned = assert_turned(family.load(report.state), planted.answers)
    np.testing.assert_allclose(turned.embed(planted.images), turned.points, atol=1e-4)


@pytest.mark.parametrize("query", QUERIES)
def test_similarities_give_the_average_workers_choices_and_these_the_aggregated_answers(query):
    answers = simulated_answers(query=query, objects=7, workers=5, answers=400)
    model = fitted(answers, kernel="student_t", ability="matrix", difficulty=True, lambda2=0.1)
    tables = findings_of(model, answers).tables()
    pairs = tables["similarities"]
    assert len(pairs) == 21
    similar = {frozenset(row[:2]): row[3] for row in pairs.itertuples(index=False)}
    given = pd.Series(
        [frozenset([answers.objects[at] for at in row]) for row in answers.triplets]
    ).value_counts()
    asked = tables["aggregated"]
    assert asked["answers"].sum() == 400
    for row in asked.to_dict("records"):
        *shown, answer = (row[role] for role in ROLES[query])
        if query == "anchored":
            odds = {each: similar[frozenset([shown[0], each])] for each in shown[1:]}
        else:
            odds = {each: similar[frozenset(shown) - {each}] for each in shown}
            assert row["answers"] == given[frozenset(shown)]
        assert answer == max(odds, key=odds.get)
        assert row["probability"] == pytest.approx(odds[answer] / sum(odds.values()))
    agreeing = model.log_probabilities(answers.triplets, answers.worker * 0 - 1).argmax(axis=1) == 0
    assert (asked["agreement"] * asked["answers"]).sum() == pytest.approx(agreeing.sum())


def of_points(points, **known):
    """The findings of a Bayesian model, which keeps its axes, with the objects at these points."""
    answers = simulated_answers(objects=len(points), answers=50 * len(points))
    model, _ = FAMILIES["bayes"].fit_model({"steps": 1, "dim": points.shape[1]}, answers, 0)
    places = Normal(points.astype(np.float32), np.full(points.shape, 0.01, np.float32))
    model = replace(model, terms={**model.terms, "deviation": places}, in_use=points.shape[1])
    return findings_of(model, answers, "bayes", objects=pd.DataFrame(known))


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_the_tsne_layout_has_settled_as_far_as_a_long_exact_one(seed):
    points = 1.5 * np.eye(7)[np.arange(36) % 3] + np.random.default_rng(seed).normal(
        0, 0.3, (36, 7)
    )
    layout = Map(0, 0, np.arange(36), points, np.ones(7), None, 0).tsne

    def divergence(**options):
        return TSNE(perplexity=35 / 3, method="exact", **options).fit(points).kl_divergence_

    unmoved = divergence(init=layout, learning_rate=1e-9, max_iter=260)
    assert unmoved < 1.1 * divergence(init="random", learning_rate=5, max_iter=1500, random_state=0)


def test_the_summary_names_every_axis_that_an_attribute_explains():
    random, mood = np.random.default_rng(0), np.arange(36) % 3
    size, age, hue = random.normal(size=(3, 36))
    planted = np.column_stack([4 * (mood == 0), size, (mood == 1) * 1 - (mood == 2), age, hue])
    known = {"size": size, "age": age, "hue": hue, "mood": np.array(list("abc"))[mood]}
    findings = of_points(planted + random.normal(0, 0.1, (36, 5)), **known)
    named = ["mood", "size", "mood", "age", "hue"]
    assert of_each_axis(findings.attributes) == {f"axis {n}": at for n, at in enumerate(named, 1)}
    assert embedding.meaning(findings).endswith(
        "two reflect mood, one reflects size, one reflects age and one reflects hue."
    )


def test_nothing_is_said_between_groups():
    table = simulate(Simulation(objects=5, workers=3, answers=200)).rows.table
    bridge = pd.concat([table[:9], table[:9] + "'"]).assign(worker="both")
    answers = Answers.from_table("anchored", pd.concat([table, table + "'", bridge]))
    tables = findings_of(fitted(answers, ability="scalar"), answers).tables()
    pairs = tables["similarities"]
    apart = pairs["object_1"].str.endswith("'") != pairs["object_2"].str.endswith("'")
    assert (len(pairs), apart.sum()) == (45, 25)
    assert (pairs.drop(columns=["object_1", "object_2"]).isna().eq(apart, axis=0)).all(axis=None)
    assert sorted(tables["difficulty"]["rank"]) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    workers = tables["workers"].set_index("worker")
    assert pd.isna(workers["group"]["both"])
    assert sorted(workers["rank"]) == [1, 1, 1, 2, 2, 3, 3]


def test_ability_intervals_hold_the_planted_abilities_and_narrow_with_answers():
    widths = []
    for count in (6000, 24000):
        crowd = simulate(
            Simulation(workers=150, answers=count, ability_spread=0.7, difficulty_spread=0)
        )
        answers, settings = (
            Answers.from_table("anchored", crowd.rows.table),
            {"ability": "scalar", "dim": 2},
        )
        table = findings_of(fitted(answers, **settings), answers, "crowdste", settings).workers()
        truth = crowd.ability / np.exp(np.log(crowd.ability).mean())
        assert 0.9 <= ((table["ability_low"] < truth) & (truth < table["ability_high"])).mean() < 1
        widths.append(np.log(table["ability_high"] / table["ability_low"]).median())
    assert widths[1] < 0.7 * widths[0]


def test_preference_intervals_are_laplaces():
    answers, generator = (
        planted_views("anchored", count=300).answers,
        torch.Generator().manual_seed(0),
    )
    points, liking = (
        torch.randn(*shape, generator=generator).double() for shape in ((25, 2, 2), (7, 2))
    )
    likelihood = Likelihood(2, False, None, True)
    table = findings_of(
        MultiviewModel(likelihood, points, liking),
        answers,
        "multiview",
        {"preference_penalty": 0.5},
    ).workers()
    own = torch.tensor(answers.triplets[answers.worker == 0])
    weights = likelihood.log_probabilities(points, liking[0].expand(len(own), 2), own).exp()

    def expected_loss(w):
        return -(weights * likelihood.log_probabilities(points, w.expand(len(own), 2), own)).sum()

    covariance = (torch.func.hessian(expected_loss)(liking[0]) + torch.eye(2)).inverse()
    margin = 1.96 * (covariance.trace() - 2 * covariance[0, 1]).sqrt()
    bounds = [(liking[0, 0] - liking[0, 1] + side * margin).sigmoid().item() for side in (-1, 1)]
    assert [table["low_1"][0], table["high_1"][0]] == pytest.approx(bounds, abs=1e-4)
    np.testing.assert_allclose(table["low_2"], 1 - table["high_1"])


def test_clickers_among_the_workers_of_fruit_are_found(real_data, tmp_path, without_ray):
    clickers.with_clickers(seed=9).to_csv(tmp_path / "answers.csv", index=False)
    space = "--set=space.crowdste={kernel: student_t, ability: scalar}"
    data = ["--data", str(tmp_path / "answers.csv"), "--out", str(tmp_path / "run")]
    assert run.main(["crowdste", space, *data, "--trials=24", "--set=search.diagnostics=no"]) == 0
    found = clickers.found(results.load(tmp_path / "run").workers())
    assert min(found["AUC of ability"], found["AUC of p_careless"]) >= 0.95


def test_too_many_pairs_are_left_to_python_and_the_neighbours_stay(monkeypatch):
    answers = simulated_answers(objects=6, answers=200)
    model = fitted(answers)
    every = findings_of(model, answers).tables()
    distances = [np.linalg.norm(a - b) for a, b in itertools.combinations(model.points[:, 0], 2)]
    np.testing.assert_allclose(every["similarities"]["distance"], distances)
    for each in (module, notices):
        monkeypatch.setattr(each, "MOST_PAIRED", 5)
    findings = findings_of(model, answers)
    assert "no similarities.csv" in notices.notices_on_model(findings)[0]
    assert every.keys() - findings.tables().keys() == {"similarities", "similarity_matrix"}
    pd.testing.assert_frame_equal(findings.tables()["neighbours"], every["neighbours"])
