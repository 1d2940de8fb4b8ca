"""The statistics behind the findings: attributes, the projection, viewpoints and places."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import orthogonal_procrustes

from benchmarks.findings.crowds import study
from tests.helpers import planted_views
from trainables.data.answers import ROLES, Answers
from trainables.registry import FAMILIES
from trainables.stats.associations import associations
from trainables.stats.extrapolation import projected_gains
from trainables.stats.viewpoints import HeldOutFit, Viewpoints, examine, memberships

WITH_VIEWPOINTS = {
    "crowdste": {"ability": "matrix", "dim": 2},
    "bayes": {"ability": "weights", "dim": 3, "steps": 150, "pair_terms": False},
    "multiview": {"encoder": "table", "views": 2, "dim": 1, "epochs": 10}
    | {"learning_rate": 0.1, "preference_rate": 0.3},
}


def test_associations_are_scipys_regression_and_analysis_of_variance_under_holms_correction():
    random = np.random.default_rng(0)
    size, kind = random.normal(size=40), np.resize(list("abc"), 40)
    axis = size + (kind == "a") + random.normal(size=40)
    known = pd.DataFrame({"size": size, "kind": kind, "own": map(str, range(40)), "same": "x"})
    known.loc[:3, "size"] = np.nan
    found = associations({"axis": axis}, known).set_index("attribute")
    line, means = (
        stats.linregress(size[4:], axis[4:]),
        stats.f_oneway(*(axis[kind == k] for k in "abc")),
    )
    assert found["count"].to_dict() == {"size": 36, "kind": 40}
    assert found["r2"]["size"] == pytest.approx(1 - (1 - line.rvalue**2) * 35 / 34)
    assert found["p_value"].tolist() == pytest.approx([2 * line.pvalue, means.pvalue])


def test_associations_have_a_direction_unless_the_finding_has_several_columns():
    random = np.random.default_rng(0)
    size, side, kind = (
        random.normal(size=30),
        np.resize(["up", "down"], 30),
        np.resize([*"abc"], 30),
    )
    axis = 3 * (kind == "b") - 3 * (kind == "c") - size - (side == "up")
    known = pd.DataFrame({"size": size, "side": side, "kind": kind, "is_up": side == "up"})
    table = associations({"axis": axis, "cluster": np.eye(2)[(axis > 0) * 1]}, known)
    found = table[table["finding"] == "axis"]
    of_size, of_side = (
        stats.pearsonr(axis, each).statistic for each in (size, 1.0 * (side == "up"))
    )
    np.testing.assert_allclose(found["r"], [of_size, of_side, np.nan, of_side])
    assert found["highest"].fillna("").tolist() == ["", "down", "b", ""]
    assert found["lowest"].fillna("").tolist() == ["", "up", "c", ""]
    assert table.loc[table["finding"] == "cluster", "r":].isna().all(axis=None)


def test_attributes_that_are_noise_are_named_in_about_one_study_of_twenty():
    random, named = np.random.default_rng(0), 0
    for _ in range(60):
        known = pd.DataFrame(
            {"size": random.normal(size=30), "kind": random.choice(list("abc"), 30)}
        )
        findings = {
            "axis": random.normal(size=30),
            "groups": np.eye(3)[random.integers(3, size=30)],
        }
        named += (associations(findings, known)["p_value"] < 0.05).any()
    assert named <= 7


@pytest.mark.parametrize("power", [0.5, 1, 1.5])
@pytest.mark.parametrize("sizes", [[1000, 2000, 4000, 8000], [800, 2300, 3700, 8000]])
def test_a_power_law_is_carried_on(power, sizes):
    def loss(size):
        return 0.4 + 0.02 * (size / 8000) ** -power

    gains = projected_gains(sizes, [*map(loss, sizes)], 0.0005, 2)
    for times, gain in zip((2, 4), gains, strict=True):
        assert gain.low < (truth := loss(8000) - loss(8000 * times)) < gain.high
        assert gain.mean == pytest.approx(truth, rel=0.45)


def test_a_flat_curve_promises_nothing():
    (gain,) = projected_gains([1, 2, 4, 8], [0.5, 0.501, 0.499, 0.5], 0.002, 1)
    assert (gain.holds_zero, gain.mean < 0.001) == (True, True)


def held_out(family, answers, configuration):
    masks = [np.arange(len(answers)) % 2 == half for half in (0, 1)]
    models = (
        FAMILIES[family].fit_model(configuration, answers.take(~each), 0)[0] for each in masks
    )
    return [HeldOutFit(model, ~each, each) for model, each in zip(models, masks, strict=True)]


@pytest.mark.parametrize(("family", "configuration"), WITH_VIEWPOINTS.items())
def test_every_family_with_viewpoints_finds_two_planted_ones(family, configuration):
    planted = planted_views("anchored", objects=12, workers=12, count=3600)
    answers, fits = planted.answers, held_out(family, planted.answers, configuration)
    evidence = examine(fits, answers, answers.question_clusters(), seed=0)
    assert (evidence.differ, evidence.groups) == (True, 2)
    assert evidence.own.log_loss < evidence.care.log_loss < evidence.shuffled.log_loss

    viewpoints = Viewpoints.of(fits[0].model, answers.take(fits[0].training))
    own = fits[0].model.log_probabilities(answers.triplets, answers.worker)[:, 0]
    np.testing.assert_allclose(viewpoints.log_likelihoods(viewpoints.own, answers), own, atol=1e-3)
    membership = memberships(viewpoints, 2, seed=0)
    assert len(set(zip(membership.argmax(axis=1), planted.preferred, strict=True))) == 2
    for group, centre in enumerate(viewpoints.centres(membership)):
        seen = viewpoints.seen_from(centre)
        attribute = planted.attributes[:, planted.preferred[membership[:, group].argmax()]]
        widest = np.linalg.svd(seen, full_matrices=False)[0][:, 0]
        assert seen.var(axis=0).sum() == pytest.approx(1)
        assert abs(np.corrcoef(widest, attribute)[0, 1]) > 0.9


def test_workers_who_differ_only_in_care_are_not_divided():
    said = []
    for seed in range(10):
        table = study(seed, spread=1, answers=4000, objects=15).table
        answers = Answers.from_table(list(ROLES)[seed % 2], table)
        fits = held_out("crowdste", answers, {"ability": "matrix", "dim": 6})
        said.append(examine(fits, answers, answers.question_clusters(), seed).differ)
    assert sum(said) <= 1


def test_workers_who_were_held_out_whole_have_no_viewpoint_to_test():
    answers = planted_views("anchored", count=600).answers
    model, _ = FAMILIES["crowdste"].fit_model(
        {"ability": "matrix"}, answers.take(answers.worker > 1), 0
    )
    fit = HeldOutFit(model, answers.worker > 1, answers.worker <= 1)
    assert examine([fit], answers, answers.worker, 0) is None


def test_the_slopes_by_place_add_up_to_what_moving_an_object_does():
    answers = planted_views("odd_one_out", objects=6, count=200).answers
    settings = {"kernel": "student_t", "ability": "matrix", "difficulty": True, "dim": 2}
    model, _ = FAMILIES["crowdste"].fit_model(settings, answers, 0)
    step = np.zeros_like(model.embedding)
    step[3, 1] = 1e-5
    ahead, behind = (
        replace(model, embedding=model.embedding + each).log_probabilities(
            answers.triplets, answers.worker
        )
        for each in (step, -step)
    )
    slopes = zip(model.coordinate_gradients(answers), answers.triplets.T, strict=True)
    total = sum(each[..., 1] * (shown == 3)[:, None] for each, shown in slopes)
    np.testing.assert_allclose(total, (ahead - behind) / 2e-5, atol=1e-3)


def test_the_intervals_of_places_hold_most_planted_ones():
    held = []
    for seed in range(6):
        planted, settings = study(seed), {"ability": "scalar", "dim": 2 + seed // 2, "lambda0": 0.3}
        answers = Answers.from_table(list(ROLES)[seed % 2], planted.table)
        model, _ = FAMILIES["crowdste"].fit_model(settings, answers, 0)
        points, truth = (
            each - each.mean(axis=0) for each in (model.points[:, 0], planted.points[0])
        )
        turn, size = orthogonal_procrustes(truth, points)
        errors = truth @ turn * size / np.square(truth).sum() - points
        spread = np.sqrt(
            np.diagonal(model.coordinate_covariances(answers, settings), axis1=1, axis2=2)
        )
        held.append((np.abs(errors) < 1.96 * spread).mean())
    assert 0.87 < np.mean(held) < 0.98
