"""Each worker's dimension weights, their relation to the workers' attributes, and the tree."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import cophenet, leaves_list, linkage
from scipy.spatial.distance import squareform

from benchmarks.findings.crowds import study
from search.findings.ids import with_integer_ids
from search.findings.tables import Findings
from tests.helpers import simulated_answers
from trainables.data.answers import Answers
from trainables.fitted.model import FittedModel
from trainables.registry import FAMILIES

WITH_WEIGHTS = {
    "crowdste": {"ability": "matrix", "dim": 2},
    "bayes": {"ability": "weights", "dim": 3, "steps": 150, "pair_terms": False},
    "multiview": {"encoder": "table", "views": 2, "dim": 1, "epochs": 10}
    | {"learning_rate": 0.1, "preference_rate": 0.3},
}


def findings_of(answers, family="crowdste", configuration=None, training=None, **more):
    configuration = configuration or {"dim": 2}
    seen = answers if training is None else answers.take(training)
    _, report = FAMILIES[family].fit_model(configuration, seen, 0)
    fit = family, "variant", configuration, 0, report.state
    fitted = FittedModel(*fit, answers.query, answers.objects, answers.workers)
    return Findings(fitted, answers, training, **more)


@pytest.fixture(scope="module")
def planted():
    """Two dimensions, of which 14 workers attend to the second and 6 to the first."""
    truth = study(0, 6, second=0.7, objects=16, workers=20)
    return truth, Answers.from_table("anchored", truth.table)


@pytest.mark.parametrize("family", WITH_WEIGHTS)
def test_a_workers_shares_are_those_of_the_map_that_they_see(planted, family):
    truth, answers = planted
    findings = findings_of(answers, family, WITH_WEIGHTS[family])
    table, viewpoints = findings.tables()["worker_weights"], findings.people.viewpoints
    shares = table.pivot(index="worker", columns=["view", "axis"], values="share")
    assert list(shares) == list(findings.space.coordinates)
    seen = [viewpoints.seen_from(own).var(axis=0) for own in viewpoints.own]
    np.testing.assert_allclose(shares, seen, atol=1e-6)
    np.testing.assert_allclose(table["weight"], (shares / shares.mean()).to_numpy().ravel())
    fits = [
        abs(np.corrcoef(x, truth.points[0][:, 1])[0, 1])
        for x in findings.space.coordinates.values()
    ]
    assert np.corrcoef(shares.iloc[:, np.argmax(fits)], truth.of_worker)[0, 1] > 0.8


def test_only_a_worker_with_fitted_answers_under_a_model_with_weights_has_any(planted):
    _, answers = planted
    table = findings_of(answers, "crowdste", WITH_WEIGHTS["crowdste"], answers.worker > 0).tables()
    assert tuple(table["worker_weights"]["worker"].unique()) == tuple(answers.workers[1:])
    without = findings_of(answers, configuration={"dim": 2, "ability": "scalar"})
    assert without.people.worker_weights().empty
    assert "worker_weights" not in without.tables()


def test_the_table_of_merges_is_scipys_average_linkage_of_the_similarities():
    findings = findings_of(simulated_answers(objects=12, answers=1500))
    tables = findings.tables()
    tree, places = tables["tree"], tables["places"]
    merges = tree[["node_1", "node_2", "height", "size"]].to_numpy(float)
    distances = squareform(-np.log(tables["similarity_matrix"].iloc[:, 1:]), checks=False)
    np.testing.assert_allclose(cophenet(merges), cophenet(linkage(distances, "average")))
    assert leaves_list(merges).tolist() == places["matrix_order"].argsort().tolist()
    for side in (1, 2):
        names = places["object"].reindex(tree[f"node_{side}"])
        assert tree[f"object_{side}"].fillna("").tolist() == names.fillna("").tolist()


def test_integer_ids_keep_the_blanks_of_a_tree():
    table = pd.DataFrame({"object_1": pd.array(["7", None], "string")})
    assert with_integer_ids(table, ["object"])["object_1"].tolist() == [7, pd.NA]


def test_weights_go_with_a_planted_attribute_in_its_direction_and_files_name_no_class(planted):
    truth, answers = planted
    noise = np.random.default_rng(1).normal(size=(2, 20))
    workers = {"school": np.array(["east", "west"])[truth.of_worker], "noise": noise[0]}
    workers["age"] = 40 - 20 * truth.of_worker + noise[1]
    second = truth.points[0][:, 1]
    objects = pd.DataFrame({"side": np.where(second > np.median(second), "up", "down")})
    known = {"workers": pd.DataFrame(workers), "objects": objects}
    findings = findings_of(answers, "crowdste", WITH_WEIGHTS["crowdste"], **known)
    clear = findings.private_attributes.query("p_value < 0.05")
    axis = clear.query("attribute == 'side'")["finding"].item()
    rows = clear[clear["finding"] == f"weight on {axis}"].set_index("attribute")
    separated = np.corrcoef(np.arange(20), np.sort(truth.of_worker))[0, 1]
    assert rows["r"].to_dict() == pytest.approx({"school": separated, "age": -separated}, abs=0.03)
    assert rows.loc["school", ["highest", "lowest"]].tolist() == ["west", "east"]
    stored = findings.tables()["attributes"]
    assert (
        set(stored["highest"].dropna()) <= {"up", "down"} <= {*stored["highest"], *stored["lowest"]}
    )
    pd.testing.assert_series_equal(stored["r"], findings.private_attributes["r"])


def test_one_extreme_worker_does_not_make_a_small_class_significant(planted):
    _, answers = planted
    known = pd.DataFrame({"hand": ["left"] * 2 + ["right"] * 18})
    findings = findings_of(answers, "crowdste", WITH_WEIGHTS["crowdste"], workers=known)
    shares = np.array([0.9, *np.linspace(0.05, 0.1, 19)])
    vars(findings.people)["worker_shares"] = np.column_stack([shares, 1 - shares])
    assert findings.attributes.set_index("finding")["p_value"]["weight on axis 1"] > 0.5


def test_the_weight_on_a_models_only_axis_is_related_to_nothing(planted):
    _, answers = planted
    known = pd.DataFrame({"age": np.arange(20)})
    findings = findings_of(answers, "crowdste", {"ability": "matrix", "dim": 1}, workers=known)
    assert findings.attributes["finding"].tolist() == ["agreement"]
