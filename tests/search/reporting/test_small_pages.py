"""The report's tables and charts on studies that are searched in a moment."""

import re

import numpy as np
import pandas as pd
import pytest

from search import run
from search.analysis import AnalysedRun
from search.engine import backends
from search.reporting.figures import charts, search_charts
from tests.helpers import planted_views, prose_of
from tests.shortcuts import undrawn_figures


@pytest.mark.parametrize("ability", ["none", "scalar"], ids=["a baseline", "no baseline"])
def test_the_noise_ceiling_stands_under_the_scores_on_repeats(ability, tmp_path, monkeypatch):
    undrawn_figures(monkeypatch)
    monkeypatch.setattr(backends, "connect", backends.in_process)
    (tmp_path / "space.yaml").write_text(
        "data: {simulate: {objects: 12, answers: 1500, repeats: 5}}\n"
        f"search: {{diagnostics: false}}\nspace: {{crowdste: {{ability: {ability}}}}}"
    )
    assert run.main([str(tmp_path / "space.yaml"), "--out", str(tmp_path / "run")]) == 0
    table = re.search(
        r'(?s)id="leaderboard">(.*?)</table>', prose_of(tmp_path / "run" / "report.html")
    )
    head, *_, ceiling = (
        [
            text
            for span, text in re.findall(r'<t[hd]\b(?:[^>]*colspan="(\d)")?[^>]*>([^<]*)', row)
            for _ in range(int(span or 1))
        ]
        for row in table[1].split("</tr>")[:-1]
    )
    above = [name for name, cell in zip(head, ceiling, strict=True) if re.match(r"\d", cell)]
    assert above == ["Accuracy on repeats", "Log loss on repeats"]
    found = (
        pd.read_parquet(tmp_path / "run" / "leaderboard.parquet").filter(like="ceiling_acc").iloc[0]
    )
    assert "{:.1%}<small>{:.1%} to {:.1%}<".format(*found) in table[1]


@pytest.mark.parametrize(
    "options",
    [
        ["--trials=1", "--set=search.metric=accuracy", "--set=split.test=0"],
        ["--set=space.crowdste={lambda0: 1e9}", "--set=search.metric=aggregation_accuracy"],
    ],
)
def test_a_single_trial_without_workers_or_with_a_collapsed_map(
    write, tmp_path, monkeypatch, options
):
    monkeypatch.setattr(backends, "connect", backends.in_process)
    table = planted_views("anchored", objects=6, count=100).table.drop(columns="worker")
    out = tmp_path / "run"
    assert (
        run.main(["crowdste", "--data", str(write(table.to_csv())), "--out", str(out), *options])
        == 0
    )
    page = prose_of(out / "report.html")
    assert "cannot be estimated" in page
    assert not re.search(r"\b(nan|None|NA|[Pp]articipants? differ|Participant)\b", page)


def test_calibration_is_the_identity_for_true_probabilities_and_blind_to_order():
    random = np.random.default_rng(0)
    said = random.uniform(0.5, 1, 50_000)
    bins = charts.calibration_bins(
        pd.DataFrame({"p_predicted": said, "accuracy": random.random(50_000) < said})
    )
    np.testing.assert_allclose(bins["seen"], bins["said"], atol=0.02)
    equal = pd.DataFrame({"p_predicted": 0.5, "accuracy": [0] * 500 + [1] * 500})
    assert charts.calibration_bins(equal)["seen"].tolist() == [0.5]


@pytest.mark.usefixtures("without_ray")
def test_the_setting_that_decides_is_the_most_important(tmp_path):
    space = "space.crowdste={dim: 2, lambda0: {low: 0.1, high: 1e4, log: true}, "
    space += "max_iterations: {low: 500, high: 999}}"
    options = [
        space,
        "search={sampler: random, pruner: none, trials: 60}",
        "split.folds=1",
        "data.simulate.answers=1000",
    ]
    assert (
        run.main(["crowdste", "--out", str(tmp_path), *(f"--set={each}" for each in options)]) == 0
    )
    assert search_charts.importances(AnalysedRun(tmp_path))["lambda0"] > 0.7
