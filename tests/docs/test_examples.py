"""Every example in the README and the manual runs. `running` and `shell` say how."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import tripletune as tt
from tests.docs import shell
from tests.docs.inputs import NEW_COLOURS, write_inputs
from tests.docs.pages import DOCS, PAGES, blocks, prose
from tests.docs.running import Reader, less_work
from tests.helpers import ROOT
from tests.trainables.data.readers.studies import named, study_of
from tests.tripletune.test_tuning import own_ray  # noqa: F401

# A warning in an example is a fault. Scikit-learn, for one, reports a failed fit as a warning.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "ignore::tripletune.Notice"
)
TUTORIAL = DOCS / "tutorial.md"
#: These have tests of their own below, which also look at what the examples did.
OWN_TESTS = {"layouts.md", "search.md", "results.md", "python.md", "extending.md"}
OTHERS = [page for page in PAGES if page != TUTORIAL and page.name not in OWN_TESTS]
MINE = (
    "tripletune run auto --data answers.csv --images pictures/ --trials 18 --out runs/mine "
    "--set data.objects=objects.csv --set data.workers=participants.csv"
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture(scope="module")
def mine(inputs, tmp_path_factory):
    """A finished run, with one trial of each variant."""
    folder = shutil.copytree(inputs, tmp_path_factory.mktemp("mine"), dirs_exist_ok=True)
    with less_work(), pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        shell.run_command(MINE.split())
    return folder / "runs" / "mine"


@pytest.fixture
def open_page(inputs, tmp_path, monkeypatch, request):
    """Return a reader of a page, in a folder of its own with the files that the manual assumes."""

    def refuse(*arguments, **options):
        pytest.fail("An example may use Ray only under the fixture own_ray.")

    def open_page(page):
        code = "".join(block.text for block in blocks(page) if block.language != "text")
        if "runs/mine" in code and not re.search(r'out[ =]"?runs/mine(?![\w-])', code):
            shutil.copytree(request.getfixturevalue("mine"), tmp_path / "runs" / "mine")
        return Reader(page)

    monkeypatch.chdir(shutil.copytree(inputs, tmp_path, dirs_exist_ok=True))
    if "own_ray" not in request.fixturenames:
        monkeypatch.setattr("ray.init", refuse)
    with less_work():
        yield open_page


@pytest.mark.usefixtures("unsaved_figures")
@pytest.mark.parametrize("page", OTHERS, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(open_page, page):
    open_page(page).finish()


def test_only_the_tutorial_is_left_to_the_tests_of_the_report():
    source = (ROOT / "tests" / "search" / "reporting" / "test_report.py").read_text()
    assert set(re.findall(r"[\w-]+\.md\b", source)) == {TUTORIAL.name}
    # That fixture knows only these languages, and saves no block as a file.
    assert {block.language for block in blocks(TUTORIAL)} <= {"sh", "python", "text"}
    assert not any(block.file for block in blocks(TUTORIAL))


def test_the_layouts_and_recipes_give_the_answers_that_they_show(open_page):
    reader, made, plain = open_page(DOCS / "layouts.md"), {}, Path("plain.csv")
    for block in reader.steps():
        if block.language == "python":
            made[block.heading] = study_of(plain).answers
            plain.unlink()
    one = ["cat dog car w1"]
    assert {
        heading: [*map(" ".join, named(answers))]
        for heading, answers in (reader.tables | made).items()
    } == {
        "Input files": one,
        "Mechanical Turk": one,
        "jsPsych": one,
        "Qualtrics": one,
        "Rankings": ["cat cow car", "cat dog car", "cat dog cow"],
        "Votes": ["cat dog car"] * 4,
        "Packed cells": ["car cow cat w1", *one],
        "Parallel lists": ["car cow cat"] * 2 + ["cat dog car"] * 3,
        "Several rows for a question": one,
        "Questions in a second table": one,
        "Votes for the odd one": ["car dog cat", *["cat dog car"] * 2],
        "A line for each worker": ["car cow cat 1", "cat dog car 1", "dog cat car 2"],
        "Label Studio": ["cat dog car 1"],
        "Anchors that are paths": ["cat dog car"],
    }


@pytest.mark.usefixtures("unsaved_figures")
def test_the_guide_to_searching_extends_its_run(open_page):
    first, extended = (
        len(tt.load("runs/first").trials()) for _ in open_page(DOCS / "search.md").steps()
    )
    assert 0 < first < extended


@pytest.mark.usefixtures("unsaved_figures")
def test_the_guide_to_results_writes_its_files(open_page):
    open_page(DOCS / "results.md").finish()
    assert Path("figure-1.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv("predictions.csv")["p_predicted"].ge(0.5).tolist() == [True] * 20
    assert set(pd.read_csv("coordinates.csv").iloc[:, 0]) == NEW_COLOURS.keys()


@pytest.mark.usefixtures("unsaved_figures")
def test_the_guide_to_python_searches_and_draws(open_page):
    open_page(DOCS / "python.md").finish()
    assert Path("runs/python/leaderboard.csv").is_file()
    assert pyplot.gca().has_data()


@pytest.mark.usefixtures("own_ray")
def test_the_guide_to_extending_uses_its_own_model_sampler_and_tuner(open_page):
    reader = open_page(DOCS / "extending.md")
    assert max(block.text.count("\n") for block in reader.steps()) <= 15  # Each is short.
    assert set(tt.load("runs/own").leaderboard()["variant"]) == {"tste", "votes"}
    assert "sampler TPESampler" in tt.load("runs/tuned").methods()
    assert not reader.names["tuner"].get_results().errors


FENCE = "```"


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("", "tripletune --version", 'the language ""'),
        ("bash", "tripletune --version", 'the language "bash"'),
        ("sh", "ls runs", "no test knows how to check this: ls runs"),
        ("sh", "tripletune paper crowdste", "no test knows how to check"),
        ("sh", "make test && make run", "needs a shell"),
        ("sh", "make tests", "no target tests"),
        ("sh", "pip install '.[feature]'", "nor one of its extras"),
        ("sh", "sbatch --node=2 cluster/slurm.sbatch auto", "unknown option of sbatch"),
        ("sh", "sbatch cluster/slurm.sbatch auto --data none.csv", "exit status 2"),
        ("sh", "tripletune run auto \\\n  --trails 3", "exit status 2"),
        ("python", "assert 1 > 2, 'wrong'", "wrong"),
        ("yaml", "search: {trails: 3}", "search.trails"),
    ],
)
def test_a_wrong_or_unknown_example_fails(open_page, write, language, text, said):
    page = write(f"# Title\n\n{FENCE}{language}\n{text}\n{FENCE}\n", "page.md")
    with pytest.raises(AssertionError, match=re.escape(said)):
        open_page(page).finish()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_fence_or_file_is_left_unread(page):
    assert re.findall(r"```|~~~|<!-- file", prose(page)) == []
