"""An alignment's scores and claims, against plain formulas and planted truth."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist

import tripletune as tt
from benchmarks.alignment.crowds import Design
from search.findings.alignment import transform
from search.findings.alignment.choice import held_out_log_probabilities
from tests.helpers import QUERIES
from tests.search.alignment.conftest import named_study
from trainables.data.answers import Answers
from trainables.stats.crossed import CrossedSampling
from trainables.stats.rsa import ChoiceRates

pytestmark = pytest.mark.filterwarnings("ignore::tripletune.Notice", "error::RuntimeWarning")


def offered(answers):
    """Yield each answer's chosen pair, and all pairs that were on offer."""
    for row in answers.itertuples():
        if "anchor" in answers:
            chosen, pairs = (
                (row.anchor, row.choice),
                [(row.anchor, row.left), (row.anchor, row.right)],
            )
        else:
            chosen, pairs = (
                {row.a, row.b, row.c} - {row.odd},
                combinations((row.a, row.b, row.c), 2),
            )
        yield tuple(sorted(chosen)), [tuple(sorted(pair)) for pair in pairs]


def rows_of(result):
    return result.table().set_index(["candidate", "transform"])


@pytest.mark.parametrize("query", QUERIES)
def test_raw_scores_follow_their_definitions(query):
    study = named_study(query)
    objects = pd.DataFrame({"size": study.vectors[0].round(), "side": study.vectors[1] > 0})
    objects["side"] = objects["side"].map({True: "left", False: "right"})
    size, side = objects["size"].to_numpy(), objects["side"].to_numpy()
    similarities = {
        "vectors": -cdist(study.vectors, study.vectors, "cosine"),
        "coarse": -study.distances.round().to_numpy(),
        "tiny": np.exp(-40 * study.distances.to_numpy()),
        "both": -(abs(size[:, None] - size) / np.ptp(size) + (side[:, None] != side)).round(9),
    }
    candidates = {
        "vectors": study.vectors,
        "coarse": {"distances": study.distances.round()},
        "tiny": {"similarities": np.exp(-40 * study.distances)},
        "both": {"attribute": ["size", "side"]},
    }
    result = tt.align(study.answers, candidates, objects=objects)
    questions = list(offered(study.answers))
    wins = Counter(chosen for chosen, _ in questions)
    offers = Counter(pair for _, pairs in questions for pair in pairs)
    for name, matrix in similarities.items():
        of = pd.DataFrame(matrix, study.names, study.names).stack().to_dict()
        shown = np.array([[of[pair] for pair in pairs] for _, pairs in questions])
        own, top = np.array([of[chosen] for chosen, _ in questions]), shown.max(axis=1)
        accuracy = np.mean((own == top) / (shown == top[:, None]).sum(axis=1))
        rho = stats.spearmanr([of[pair] for pair in offers], [wins[p] / offers[p] for p in offers])
        row = rows_of(result).loc[name, "raw"]
        assert (row["accuracy"], row["rsa"]) == pytest.approx((accuracy, rho.statistic), abs=1e-9)
        if name != "tiny":
            least = optimize.minimize_scalar(
                lambda weight: np.mean(special.logsumexp(weight * shown, 1) - weight * own)  # noqa: B023
            ).fun
            assert least < row["log_loss"] < least + 0.01
    table = result.table()
    assert table["accuracy"].is_monotonic_decreasing
    for name in ("accuracy", "log_loss", "rsa"):
        assert table[name].between(table[f"{name}_low"], table[f"{name}_high"], "neither").all()
    pairs = result.table("pairs").set_index(["object_1", "object_2"])["similarity"]
    assert pairs.to_dict() == {pair: wins[pair] / count for pair, count in offers.items()}


def test_a_temperature_never_sees_the_answers_that_it_scores():
    similarities, fold = np.tile([1.0, 0.0], (200, 1)), np.arange(200) % 2
    similarities[(fold == 0) & (np.arange(200) < 50)] = 0, 1  # Right in 75% of one fold,
    similarities[(fold == 1) & (np.arange(200) < 20)] = 0, 1  # and in 90% of the other.
    found = np.exp(held_out_log_probabilities([similarities], fold))
    assert found[-2:, 0] == pytest.approx([0.9, 0.75], abs=1e-3)


@given(st.integers(transform.GROUPS, 30), st.integers(0, 99))
def test_any_three_objects_are_held_out_together(objects, seed):
    halves = np.array(transform.held_out_objects(objects, seed))
    assert halves[:, list(combinations(range(objects), 3))].all(axis=2).any(axis=0).all()
    assert len(halves) == transform.FOLDS
    assert np.abs(halves.sum(axis=1) - objects / 2).max() <= 2


def test_no_answer_about_a_held_out_object_reaches_its_transform(monkeypatch):
    study, random = named_study(objects=40, questions=3000), np.random.default_rng(0)
    answers = Answers.from_table("anchored", study.answers.astype(str))
    vectors = np.hstack([study.vectors, study.noise / 3])[study.names.argsort()]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    half = transform.held_out_objects(40, 0)[0]
    scored, found = transform.held_out_similarities(vectors, answers, half, 0)
    assert scored.tolist() == half[answers.triplets].all(axis=1).tolist()
    plain = np.vecdot(vectors[answers.triplets[scored, :1]], vectors[answers.triplets[scored, 1:]])
    assert 0.5 < np.corrcoef(plain.ravel(), found.ravel())[0, 1] < 0.999

    turned = half[answers.triplets].any(axis=1) & (random.random(len(answers)) < 0.5)
    answers.triplets[turned] = answers.triplets[turned][:, [0, 2, 1]]
    monkeypatch.setattr(transform, "_MOST_FOR_ALL_PAIRS", 0)  # As for many objects.
    _, again = transform.held_out_similarities(vectors, answers, half, 0)
    np.testing.assert_allclose(
        np.where(turned[scored, None], again[:, ::-1], again), found, atol=1e-6
    )


@pytest.mark.parametrize("query", QUERIES)
def test_a_transform_finds_what_larger_columns_hide_and_nothing_in_noise(query):
    study = named_study(query, objects=60, questions=8000, repeats=1)
    hidden = np.hstack([study.vectors, 3 * study.noise.iloc[:, :4]])
    wide = np.random.default_rng(1).normal(size=(60, 300))
    rows = rows_of(tt.align(study.numbered, {"hidden": hidden, "random": wide}))
    assert rows.index[0] == ("hidden", "linear")
    assert rows["tie_best"].tolist() == [True, False, False, False]
    assert rows.loc["hidden", "linear"]["accuracy"] > rows.loc["hidden", "raw"]["accuracy"] + 0.08
    random = rows.loc["random"]
    assert random["accuracy"].tolist() == pytest.approx(
        random["chance_accuracy"].tolist(), abs=0.03
    )
    assert (random["log_loss"] > random["chance_log_loss"] - 0.003).all()


def test_what_a_candidate_adds_and_where_it_fails():
    study = named_study(objects=200, workers=30, questions=12000, repeats=1)
    points = study.vectors.to_numpy()
    swapped, far = points.copy(), np.unravel_index(study.distances.to_numpy().argmax(), (200, 200))
    swapped[list(far)] = points[list(far[::-1])]

    def aligned(**known):
        return tt.align(study.numbered, {k: {"distances": cdist(v, v)} for k, v in known.items()})

    result = aligned(most=points[:, :3], rest=points[:, 3:], copy=points[:, :3], noise=study.noise)
    rows = result.table().set_index("candidate")
    assert rows["tie_best"].to_dict() == {"most": True, "copy": True, "rest": False, "noise": False}
    assert rows.index[rows["gain_log_loss_low"] > 0].tolist() == ["rest"]
    assert rows.loc["rest", "gain_accuracy"] > 0.01
    assert "rest adds the most" in " ".join(str(result).split())
    assert result.table("differences")["tie"].sum() == 1
    worst = aligned(swapped=swapped).table("by_object")
    assert set(worst["object"][:2]) == set(far)


def test_the_references_stand_where_the_truth_does():
    study = named_study(objects=20, workers=30, questions=1500, repeats=4)
    row = tt.align(study.answers, {"truth": {"distances": study.distances}}).table().iloc[0]
    assert row["ceiling_accuracy"] == pytest.approx(row["accuracy"], abs=0.015)
    assert row["accuracy"] - 0.03 < row["embedding_accuracy"] < row["accuracy"] + 0.005
    assert row["repeated_accuracy"] == pytest.approx(row["accuracy"], abs=0.005)


def test_a_ceiling_of_unusually_easy_questions_is_not_drawn():
    study = named_study(objects=80, questions=3000, repeats=1)
    shown, distances = study.numbered, study.distances.to_numpy()
    margin = distances[shown["anchor"], shown["left"]] - distances[shown["anchor"], shown["right"]]
    again = shown[abs(margin) > 1.5].assign(worker=shown["worker"] + 12)
    result = tt.align(pd.concat([shown, again]), {"truth": {"distances": distances}})
    assert "does not hold for all answers" in " ".join(str(result).split())
    assert not result.plot().patches


@pytest.mark.parametrize("favour", [1, 6], ids=["objects differ", "workers differ too"])
def test_equally_good_candidates_rarely_differ_and_rsa_covers(favour):
    design, differ, correlations = Design("anchored", 20, 15, 1000, favour=favour), [], []
    for seed in range(150):
        table, points = design.draw(np.random.default_rng(seed))
        answers = Answers.from_table("anchored", table.astype(str))
        shown, sampling = (
            points[np.array(answers.objects, int)[answers.triplets]],
            CrossedSampling(answers),
        )
        one, other = (
            -np.square(part[:, :1] - part[:, 1:]).sum(2) for part in np.split(shown, 2, 2)
        )
        lead = (one[:, 0] > one[:, 1]).astype(float) - (other[:, 0] > other[:, 1])
        differ.append(not sampling.interval(lead).holds_zero)
        correlations.append(sampling.interval(ChoiceRates(answers).correlation(one)))
    assert np.mean(differ) <= 0.08
    usual = np.mean([rho.mean for rho in correlations])
    assert 0.88 <= np.mean([rho.low <= usual <= rho.high for rho in correlations]) < 1


def test_the_result_does_not_depend_on_the_order_of_the_answers_or_the_cores(study, monkeypatch):
    candidates = {"truth": study.vectors, "noise": study.noise}
    first = tt.align(study.answers, candidates).table()
    monkeypatch.setattr("search.engine.allowance.cores", lambda: 1)
    again = tt.align(study.answers[::-1], dict(reversed(candidates.items()))).table()
    pd.testing.assert_frame_equal(again, first)
    assert not tt.align(study.answers, candidates, seed=1).table().equals(first)


def test_word2vec_and_clip_on_things(real_data):
    """The transforms are left to the benchmark, as they take half a minute."""
    from search.findings.alignment.candidates import Candidate
    from search.findings.alignment.choice import scores_of
    from trainables.data.features import Features

    triplets = np.loadtxt(real_data / "things" / "test_10_ID.txt", int)[:, :3]
    ends = triplets[:, [(0, 1), (0, 2), (1, 2)]].reshape(-1, 2)
    for name, accuracy in {"word2vec": 0.4673, "clip-vit-base-p32": 0.4830}.items():
        vectors = Features.of(np.load(real_data / "things" / f"{name}-embeddings.npy"))
        cosines = Candidate.of_vectors("", vectors).similarities(ends).reshape(-1, 3)
        assert round(scores_of(cosines, cosines)["accuracy"].mean(), 4) == accuracy
