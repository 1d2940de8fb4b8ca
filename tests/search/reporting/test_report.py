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
import pypdfium2
import pytest
from playwright.sync_api import expect

from search import report, results, run
from search.engine import backends
from search.store.locking import locked
from tests.helpers import ROOT, planted_views, prose_of, snapshot, wait_until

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
                command, module, *arguments = shlex.split(text.replace("\\\n", " "))
                assert command == "tripletune"
                assert importlib.import_module(f"search.{module}").main(arguments) == 0
    return folder / "runs" / "colours"


def texts(path):
    return ["".join(each.itertext()) for each in ElementTree.parse(path).findall(".//{*}text")]


def test_the_tutorial_shows_what_it_promises(tutorial):
    timed = pd.read_csv(tutorial.parent / "colour-workers.csv")
    workers, board = (pd.read_csv(tutorial / name) for name in ("best/care.csv", "leaderboard.csv"))
    hasty = set(timed["worker"][timed["mean_time"] < 1])
    assert (len(hasty), set(workers["worker"][workers["careless"]])) == (4, hasty)
    assert board["description"][0].split(" + ")[1] in ("ability", "dimension weights")
    assert board["tie_winner"].sum() > 1
    summary = summary_of(tutorial)
    assert "Three dimensions are enough." in summary
    assert "Participants are not shown to differ in what they attend to." in summary
    assert "Of the 40 participants, four look careless" in summary
    assert (tutorial.parent / "colours-tste" / "similarities.csv").exists()
    assert b"data:image/png" in (tutorial / "figures" / "map-t-sne.svg").read_bytes()


def summary_of(folder):
    found = re.search(r'(?s)id="summary".*?>(.*?)</section>', prose_of(folder / "report.html"))
    return " ".join(html.unescape(re.sub("<.*?>", "", found[1])).split())


def test_the_summary_begins_with_accuracy_and_has_no_code_names(tutorial):
    summary, board = summary_of(tutorial), pd.read_parquet(tutorial / "leaderboard.parquet")
    assert summary.startswith(
        f"The best model predicts {board['test_accuracy'][0]:.0%} of held-out answers, where "
        "guessing gives 50%."
    )
    assert not set(re.findall(r"[\w-]+", summary)) & set(board["variant"])
    assert not re.search(r"viewpoint|data\.|=\S|_", summary)


def test_the_methods_cite_what_the_bibtex_holds_and_state_no_result(tutorial):
    text = (tutorial / "methods.txt").read_text("utf-8")
    body, _, listed = text.partition("\nReferences\n")
    trials = len(pd.read_csv(tutorial / "trials.csv"))
    for said in ("3,200 answers", "18 objects, from 40 participants", f"{trials} configurations"):
        assert said in body
    assert "The baseline was the standard stochastic triplet embedding" in body
    cited = re.findall(r"(\w+)(?: & \w+| et al\.)?, (\d{4})[;)]", body)
    keys = re.findall(r"^@\w+\{(\w+),", (tutorial / "references.bib").read_text("utf-8"), re.M)
    assert sorted({name.lower() + year for name, year in cited}) == keys
    assert re.findall(r"^\[(\w+)\]", listed, re.M) == keys
    assert {"tripletune2026", "bergstra2011", "li2018"} < set(keys)
    assert not re.search(r"\w=\w|_|\d\.\d{4}|better than|enough", body)
    assert max(len(paragraph.split()) for paragraph in body.split("\n\n")) < 170


def test_the_leaderboards_csv_is_rounded_and_begins_with_the_main_columns(tutorial):
    exact = pd.read_parquet(tutorial / "leaderboard.parquet")
    shown = pd.read_csv(tutorial / "leaderboard.csv")
    assert list(shown) == list(exact)
    assert {"description", "hyperparameters", "test_accuracy", "tie_winner"} < set(
        shown.iloc[:, :10]
    )
    assert not re.search(r"[1-9]\d{4}(?!\d*\.)", (tutorial / "leaderboard.csv").read_text())
    numbers = exact.select_dtypes("float64")
    np.testing.assert_allclose(shown[list(numbers)], numbers, rtol=0, atol=5.1e-5)
    assert (np.sign(shown["diff_winner_low"]) == np.sign(exact["diff_winner_low"])).all()
    assert exact["test_log_loss"].tolist() != shown["test_log_loss"].tolist()


def test_the_page_has_every_figure_and_links_to_its_files(tutorial):
    page = (tutorial / "report.html").read_text("utf-8")
    links = set(re.findall(r'href="([^"#:]+)"', prose_of(tutorial / "report.html")))
    assert {name for name in links if not (tutorial / name).is_file()} == set()
    assert links >= {f"figures/{path.name}" for path in tutorial.glob("figures/*")}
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
        "tree",
    }
    assert names >= {"setting-crowdste-dim", "setting-crowdste-lambda1", "map-principal-axes"}
    assert not any(
        "mathdefault" in each for path in tutorial.glob("figures/*.svg") for each in texts(path)
    )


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
    page.wait_for_selector("#explorer[data-ready]")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert (
        page.evaluate("[...document.images].filter(each => each.naturalWidth).length")
        == page.locator("img").count()
        > 8
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script").count() == 4
    assert page.locator("#bold, i, u, img:not([src^='data:'])").count() == 0
    assert re.findall(r"[a-z)]\.[A-Z]\w+", page.inner_text("body")) == []  # No lost space.
    if which == "hostile":
        assert all(HOSTILE[key] in page.inner_text("body") for key in ("o00", "o01", "o02", "w00"))


def test_without_scripts_the_maps_for_print_remain(opened, tutorial):
    page = opened(tutorial, java_script_enabled=False)
    assert page.locator("#explorer").is_hidden()
    assert [each.is_visible() for each in page.locator("#print img").all()] == [True, True]


def test_a_reader_changes_the_axes_zooms_searches_and_reads_an_objects_neighbours(opened, tutorial):
    page, found = opened(tutorial), results.load(tutorial)
    places, neighbours = found.places().set_index("object"), found.neighbours()
    page.wait_for_selector("#explorer[data-ready]")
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
    page.wait_for_selector("#explorer[data-ready]")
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
    assert page.locator("#map option:checked").inner_text() == "component 2, view 1"
    assert page.locator("#bold, i, u, #plot a, img:not([src^='data:'])").count() == 0


def column(page, table, number):
    return page.locator(f"#{table} tbody tr:visible td:nth-child({number})").all_inner_texts()


def test_a_reader_sorts_and_searches_the_tables(opened, tutorial):
    page, found = opened(tutorial, 1280), results.load(tutorial)
    frame = page.locator("#leaderboard").locator("..")
    assert frame.evaluate("frame => frame.scrollWidth <= frame.clientWidth")
    board = found.leaderboard()
    heading = page.locator("#leaderboard").get_by_role("button", name="Trials")
    last = page.locator("#leaderboard th").count()
    for is_reversed in (False, True):
        heading.click()
        assert [*map(int, column(page, "leaderboard", last))] == sorted(
            board["trials"], reverse=is_reversed
        )
    page.locator("#leaderboard").get_by_role("button", name="against the baseline").click()
    ranks = [*map(int, column(page, "leaderboard", 1))]
    in_order = board.set_index("rank")["diff_baseline"][ranks].round(4)
    assert (in_order.is_monotonic_increasing, in_order.iloc[0] < 0) == (True, True)
    assert "Guessing" in page.locator("#leaderboard tfoot tr").first.inner_text()

    workers = found.workers()
    page.locator("#worker-table").get_by_role("button", name="Participant").click()
    names = [text.split()[0] for text in column(page, "worker-table", 1)]
    assert names == sorted(workers["worker"])
    search = page.locator("#worker-table").locator("../..").get_by_role("searchbox")
    search.fill("LIKELY careless")
    names = [text.split()[0] for text in column(page, "worker-table", 1)]
    assert names == sorted(workers["worker"][workers["careless"]])
    expect(search.locator("..")).to_contain_text("4 of 40 rows")


def test_a_printed_page_holds_every_worker_and_column_and_the_whole_map(opened, tutorial, hostile):
    page, found = opened(tutorial), results.load(tutorial)
    page.wait_for_selector("#explorer[data-ready]")
    page.locator("#worker-table").locator("../..").get_by_role("searchbox").fill("nobody")
    sheets = printed(page)
    whole = " ".join(sheets)
    assert [name for name in found.workers()["worker"] if name not in whole] == []
    for row in found.leaderboard().itertuples():  # From the first column to the last.
        assert re.search(rf"{row.variant} .{{0,200}}{row.val_log_loss:.4f} {row.trials}", whole)
    assert page.locator("#print").get_attribute("open") is None

    # The tutorial's map has images, and this one has names that the PDF keeps as text.
    sheets = printed(opened(hostile))
    for path in hostile.glob("figures/map-*.svg"):
        labels = [text for text in texts(path) if text.isascii()]
        assert any(all(label in sheet for label in labels) for sheet in sheets), path.name


def printed(page):
    """The text that lies within each page of an A4 print."""
    sheets = pypdfium2.PdfDocument(page.pdf(format="A4"))
    return [" ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in sheets]


def test_enter_selects_the_first_match_and_escape_clears_it(opened, tutorial):
    page = opened(tutorial)
    page.wait_for_selector("#explorer[data-ready]")
    page.fill("#find", "pale")
    first = page.locator("#panel button").first.inner_text()
    page.keyboard.press("Enter")
    expect(page.locator("#panel h3")).to_have_text(first)
    expect(page.locator("#neighbours li").first).to_contain_text("similarity 0.")
    page.keyboard.press("Escape")
    expect(page.locator("#panel h3")).to_have_count(0)
    assert page.input_value("#find") == ""


def test_on_a_dark_phone_the_page_is_dark_and_a_swipe_over_the_map_scrolls(opened, tutorial):
    page = opened(tutorial, 390, has_touch=True, is_mobile=True, color_scheme="dark")
    page.wait_for_selector("#explorer[data-ready]")
    for part in ("body", "#plot .main-svg"):
        colour = page.locator(part).first.evaluate("part => getComputedStyle(part).backgroundColor")
        assert max(map(int, re.findall(r"\d+", colour))) < 60
    page.locator("#plot").evaluate("plot => plot.scrollIntoView({block: 'center'})")
    before, zoom = page.evaluate("scrollY"), page.evaluate("plot.layout.xaxis.range")
    touch = page.context.new_cdp_session(page)
    for kind, y in [("Start", 520), *(("Move", y) for y in range(500, 300, -20)), ("End", None)]:
        points = [{"x": 200, "y": y}] if y else []
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    wait_until(lambda: page.evaluate("scrollY") > before + 100)
    assert page.evaluate("plot.layout.xaxis.range") == zoom


def test_the_button_copies_the_methods(opened, tutorial):
    page = opened(tutorial, permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy the methods").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    written = (tutorial / "methods.txt").read_text("utf-8").partition("\n\nHyperparameters of")[0]
    assert copied.startswith(written)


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
    assert "The best model so far" in capsys.readouterr().out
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
    assert len(pd.read_csv(copy / "trials.csv")) == len(results.load(tutorial).trials())
    (copy / "trials.parquet").unlink()
    assert report.main([str(copy)]) == 0
    assert "No trial has completed" in (copy / "report.html").read_text()
    (copy / "answers.parquet").write_bytes(b"junk")
    assert report.main([str(copy)]) == report.main([str(tmp_path / "nowhere")]) == 2
    assert not (tmp_path / "nowhere").exists()
