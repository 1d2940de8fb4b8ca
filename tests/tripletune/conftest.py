from contextlib import contextmanager, redirect_stdout
from io import StringIO

import pytest

import tripletune as tt
from search.engine import backends
from search.pipeline import derived_files, searching
from search.reporting.terminal import Terminal
from tripletune import _searching


@contextmanager
def searching_here():
    """`tt.search` runs its packs in this process, and draws no report."""

    def run(plan, folder, address, on_notice, on_progress):
        with redirect_stdout(StringIO()):
            searching.run_search(plan, folder, address, Terminal())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_searching, "run_in_child", run)
        patch.setattr(derived_files, "try_report", lambda run: [])
        patch.setattr(backends, "connect", backends.in_process)
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with searching_here():
        yield


@pytest.fixture(scope="module")
def crowd():
    return tt.simulate(objects=12, workers=6, answers=2400, difficulty_spread=0, seed=3)


@pytest.fixture(scope="module")
def numbered(crowd):
    """The crowd's answers with the ids 1 to 12, which sort differently as numbers and as text."""
    table = crowd.answers.apply(lambda ids: ids.str.extract(r"(\d+)")[0].astype(int))
    table.attrs = {}
    return table
