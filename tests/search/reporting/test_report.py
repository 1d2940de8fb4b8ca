"""report.html and its figures, also in a real browser; and the tutorial that leads to it."""

import base64
import html
import importlib
import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from search import report, results, run
from search.analysis import AnalysedRun
from search.engine import backends
from search.reporting.figures import charts, search_charts
from search.store.locking import locked
from tests.helpers import ROOT, planted_views, prose_of, snapshot
from tests.shortcuts import undrawn_figures

HOSTILE = {
    "o00": "</script><script>x()//",
    "o01": "$a_1$ & $\\bad{$",
    "o02": '"><img src=x.png>',
    "o03": "猫\x1b]]>",
    "w00": "<b id=bold>{{7*7}}",
}


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Two views of two groups, with ids and labels that are markup."""
    folder = tmp_path_factory.mktemp("hostile")
    table = planted_views("odd_one_out", objects=10, count=1500).table
    small = planted_views("odd_one_out", objects=4, count=200).table + "'"
    table = pd.concat([table.replace(HOSTILE), small])
    table.to_csv(folder / "answers.csv", index=False)
    ids = sorted(set(table["a"]))
    known = {"label": np.resize(["_<i>", "$x$"], 14), "</script><u>": np.arange(14) ** 2}
    pd.DataFrame({"id": ids} | known).to_csv(folder / "objects.csv", index=False)
    (folder / "space.yaml").write_text(
        "data: {path: answers.csv, objects: objects.csv}\nsplit: {folds: 1}\n"
        "search: {pruner: none}\n"
        "space: {multiview: {encoder: table, views: {low: 1, high: 2}, dim: 1, epochs: 8,"
        " learning_rate: 0.1, preference_rate: 0.3}}"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        assert run.main([str(folder / "space.yaml"), "--out", str(folder / "<u>run")]) == 0
    return folder / "<u>run"


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Every command and line of Python on its page, without Ray."""
    folder, page = tmp_path_factory.mktemp("tutorial"), (ROOT / "docs" / "tutorial.md").read_text()
    (folder / "docs").symlink_to(ROOT / "docs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "connect", backends.in_process)
        patch.chdir(folder)
        for kind, text in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
            if kind == "python":
                exec(text, {})
            else:
                python, option, module, *arguments = shlex.split(text)
                assert (python, option) == ("python", "-m")
                assert importlib.import_module(module).main(arguments) == 0
    return folder / "runs" / "colours"


def texts(path):
    return ["".join(each.itertext()) for each in ElementTree.parse(path).findall(".//{*}text")]


def test_the_tutorial_shows_what_it_promises(tutorial):
    timed = pd.read_csv(tutorial.parent / "colour-workers.csv")
    workers, board = (
        pd.read_csv(tutorial / name) for name in ("best/workers.csv", "leaderboard.csv")
    )
    hasty = set(timed["worker"][timed["mean_time"] < 1])
    assert (len(hasty), set(workers["worker"][workers["careless"]])) == (4, hasty)
    assert ("care" in board["description"][0], board["diff_baseline"][0] < 0) == (True, True)
    assert abs(board["diff_baseline_high"][0]) < 0.01
    assert board["tie_winner"].sum() > 1
    assert (tutorial.parent / "colours-tste" / "similarities.csv").exists()
    assert b"data:image/png" in (tutorial / "figures" / "map-t-sne.svg").read_bytes()


def test_the_page_has_this_runs_figures_and_every_picture(tutorial):
    page, winner = (
        (tutorial / "report.html").read_text(),
        pd.read_csv(tutorial / "leaderboard.csv").iloc[0],
    )
    methods = re.search(r'id="methods">(.*?)</p>', page, re.DOTALL)[1]
    for said in (
        "3,200 anchored",
        "18 objects by 40 workers",
        "96 configurations",
        f"{winner['test_log_loss']:.4f}",
    ):
        assert said in methods
    cited = {
        int(each) for group in re.findall(r"\[([\d, ]+)\]", methods) for each in group.split(",")
    }
    assert cited == set(
        range(1, page.partition('id="references"')[2].partition("</ol>")[0].count("<li>") + 1)
    )
    assert len(re.findall("^@", (tutorial / "references.bib").read_text(), re.M)) == len(cited)
    assert (tutorial / "methods.txt").read_text().startswith(html.unescape(methods))
    inside = {base64.b64decode(each) for each in re.findall(r"svg\+xml;base64,([^\"]+)", page)}
    assert inside == {path.read_bytes() for path in tutorial.glob("figures/*.svg")}
    names = {path.stem for path in tutorial.glob("figures/*")}
    assert names >= {
        "leaderboard",
        "calibration",
        "learning-curve",
        "progress",
        "objects",
        "workers-ability",
    }
    assert names >= {"setting-crowdste-dim", "setting-crowdste-lambda1", "map-principal-axes"}
    assert not any(
        "mathdefault" in each for path in tutorial.glob("figures/*.svg") for each in texts(path)
    )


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
            for span, text in re.findall(r'<t[hd](?:[^>]*colspan="(\d)")?[^>]*>([^<]*)', row)
            for _ in range(int(span or 1))
        ]
        for row in table[1].split("</tr>")[:-1]
    )
    above = [name for name, cell in zip(head, ceiling, strict=True) if cell.startswith("0.")]
    assert above == ["On repeats: log&nbsp;loss", "accuracy"]
    found = pd.read_csv(tmp_path / "run" / "leaderboard.csv").filter(like="ceiling_acc").iloc[0]
    assert "{:.4f}<small>{:.4f} to {:.4f}<".format(*found) in table[1]


def test_maps_are_by_group_and_view_and_ids_in_them_are_text(hostile):
    assert json.loads((hostile / "run.json").read_text())["notices"] == []
    maps = sorted(hostile.glob("figures/map-*.svg"))
    assert [path.stem.removeprefix("map-group-") for path in maps] == [
        *(f"1-view-{view}-{how}" for view in (1, 2) for how in ("principal-axes", "t-sne")),
        *(f"2-view-{view}-principal-axes" for view in (1, 2)),
    ]
    shown = {each for path in maps[:4] for each in texts(path)}
    assert shown >= {*(HOSTILE[f"o0{at}"] for at in range(3)), "猫\\x1b]]>", "_<i>", "$x$"}
    assert not any("'" in each for each in shown)
    assert all(len({*texts(path)} & {f"o0{at}" for at in range(4, 10)}) == 6 for path in maps[:4])
    assert all(path.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for path in maps)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page apart from its folder. At the end, it has had no error and made no request."""
    seen, pages = [], []

    def opened(folder, width=1200, **options):
        alone = shutil.copy(folder / "report.html", tmp_path)
        # If wide, without the page's own policy, which would hide a request by blocking it.
        size = {"width": width, "height": 900}
        pages.append(page := browser.new_page(viewport=size, bypass_csp=width > 999, **options))
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: seen.append(what))
        own = ("data:", f"file://{alone}")
        page.on("request", lambda each: each.url.startswith(own) or seen.append(each.url))
        page.goto(f"file://{alone}")
        return page

    yield opened
    for page in pages:
        page.close()
    assert seen == []


def drawn(page):
    """The places of the dots that the explorer shows, by the objects' names."""
    return page.evaluate(
        """() => {
          const names = JSON.parse(document.getElementById("explorer-data").textContent).names;
          const traces = document.getElementById("plot").data.filter((each) => each.showlegend);
          return Object.fromEntries(traces.flatMap(({ customdata, x, y }) =>
            customdata.map((object, at) => [names[object], [x[at], y[at]]])));
        }"""
    )


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("which", ["hostile", "tutorial"])
def test_a_browser_shows_it_without_an_error_or_a_request(request, opened, which, width):
    page = opened(request.getfixturevalue(which), width)
    page.wait_for_selector("#print:not([open])")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert (
        page.evaluate("[...document.images].filter(each => each.naturalWidth).length")
        == page.locator("img").count()
        > 8
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script").count() == 3
    assert page.locator("#bold, i, u, img:not([src^='data:'])").count() == 0
    if which == "hostile":
        assert all(HOSTILE[key] in page.inner_text("body") for key in ("o00", "o01", "o02", "w00"))


def test_without_scripts_the_maps_for_print_remain(opened, tutorial):
    page = opened(tutorial, java_script_enabled=False)
    assert page.locator("#explorer").is_hidden()
    assert [each.is_visible() for each in page.locator("#print img").all()] == [True, True]


def test_a_reader_changes_the_axes_zooms_searches_and_reads_an_objects_neighbours(opened, tutorial):
    page, found = opened(tutorial), results.load(tutorial)
    places, neighbours = found.places().set_index("object"), found.neighbours()
    page.wait_for_selector("#print:not([open])")
    assert page.locator("#plot image").count() == len(places) == 18
    page.select_option("#show", "dots")
    page.select_option("#across", "1")
    page.select_option("#up", "0")
    expect(page.locator(".ytitle")).to_contain_text("axis 1")
    shown = pd.DataFrame(drawn(page)).T
    np.testing.assert_allclose(shown, places.loc[shown.index, ["x2", "x1"]], rtol=1e-3)

    page.fill("#find", "PALE")
    expect(page.locator("#panel")).to_contain_text("6 objects match")
    page.get_by_role("button", name="pale-red").click()
    expect(page.locator("#panel h3")).to_have_text("pale-red")
    expected = neighbours.query("object == 'pale-red'")["neighbour"].tolist()
    assert page.locator("#neighbours button").all_inner_texts() == expected
    low, high = places.loc["pale-red", ["x2_low", "x2_high"]]
    assert f"95% interval {low:.2f} to {high:.2f}" in page.inner_text("#panel")
    assert page.locator("#panel > img").evaluate("image => image.naturalWidth") > 0

    dots = page.locator("#plot .scatterlayer .trace").first.locator(".point")
    dots.nth(shown.index.get_loc(expected[-1])).click(force=True)
    expect(page.locator("#panel h3")).to_have_text(expected[-1])

    span = "() => { const [low, high] = plot.layout.xaxis.range; return high - low; }"
    before = page.evaluate(span)
    page.locator('[data-title="Zoom in"]').click()
    page.wait_for_function(f"({span})() < 0.6 * {before}")
    page.select_option("#colour", label="difficulty")
    expect(page.locator("#plot .colorbar")).to_have_count(1)
    assert page.evaluate(span) < 0.6 * before
    page.select_option("#layout", "tsne")
    expect(page.locator(".xtitle")).to_contain_text("t-SNE")


def test_in_the_explorer_ids_that_hold_markup_stay_text(opened, hostile):
    page = opened(hostile)
    page.wait_for_selector("#print:not([open])")
    assert page.locator("#plot .legendtext").all_text_contents() == ["$x$", "_<i>"]
    for key in ("o00", "o01", "o02"):
        page.fill("#find", HOSTILE[key])
        expect(page.locator("#panel h3")).to_have_text(HOSTILE[key])
        assert HOSTILE[key] in page.locator("#plot .annotation-text").all_text_contents()
    assert "</script><u>: " in page.inner_text("#panel")
    assert HOSTILE["o00"] in drawn(page)
    page.select_option("#colour", label="</script><u>")
    page.fill("#find", "o01'")  # It is in the other group.
    expect(page.locator("#neighbours li")).to_have_count(3)
    assert page.locator("#map option:checked").inner_text() == "group 2, view 1"
    assert page.locator("#bold, i, u, #plot a, img:not([src^='data:'])").count() == 0


def test_the_command_rebuilds_what_is_lost_and_mid_run_leaves_the_tables_to_the_search(
    tutorial, tmp_path, capsys
):
    copy = shutil.copytree(tutorial, tmp_path / "colours")
    (copy / "figures" / "mine.svg").write_text("mine")
    before = snapshot(copy)
    for name in ("report.html", "leaderboard.csv", "trials.parquet", "best/similarities.csv"):
        (copy / name).unlink()
    assert report.main([str(copy)]) == 0
    assert snapshot(copy) == before

    manifest = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(manifest | {"status": "running"}))
    with (copy / "state" / "study.journal").open("a") as journal:
        journal.write('{"op_code": 4, "wor')
    tables = {
        path: content for path, content in snapshot(copy).items() if "fig" not in str(path.parent)
    }
    with locked(copy):
        assert report.main([str(copy)]) == 0
    assert "leads so far" in capsys.readouterr().out
    changed = {path.name for path, content in tables.items() if path.read_bytes() != content}
    assert changed == {"report.html", "methods.txt", "references.bib"}
    with pytest.warns(UserWarning, match="earlier winner"):
        results.load(copy).embedding()
    assert "has not finished" in (copy / "report.html").read_text()
    assert [path.name for path in copy.glob("figures/m*")] == ["mine.svg"]
    assert report.main([str(copy)]) == 0
    assert pd.read_csv(copy / "leaderboard.csv")["diff_winner"].isna().all()

    (copy / "state" / "study.journal").unlink()
    assert report.main([str(copy)]) == 0
    assert len(pd.read_csv(copy / "trials.csv")) == 96
    (copy / "trials.parquet").unlink()
    assert report.main([str(copy)]) == 0
    assert "No trial has completed" in (copy / "report.html").read_text()
    (copy / "answers.parquet").write_bytes(b"junk")
    assert report.main([str(copy)]) == report.main([str(tmp_path / "nowhere")]) == 2
    assert not (tmp_path / "nowhere").exists()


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
    assert "Not estimable" in page
    assert not re.search(r"\b(nan|None|NA|Workers|Do people)\b", page)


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
