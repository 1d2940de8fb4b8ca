"""The public names, their examples, and the command."""

import doctest
import inspect
import subprocess
import sys
from importlib import metadata

import matplotlib
import pytest
from matplotlib import pyplot

import tripletune as tt
from search import run
from tests.helpers import ROOT
from tripletune.__main__ import main


def public():
    """Every public name with its object, a class's own methods among them. `search` is first."""
    found = {name: getattr(tt, name) for name in ["search", *tt.__all__]} | {"tripletune": tt}
    for owner in filter(inspect.isclass, list(found.values())):
        ours = [each for each in owner.__mro__ if not each.__module__.startswith(("sk", "built"))]
        found |= {
            f"{owner.__name__}.{name}": getattr(owner, name)
            for each in ours
            for name, member in vars(each).items()
            if not name.startswith("_") and "sklearn" not in getattr(member, "__module__", "")
        }
    return found


@pytest.mark.usefixtures("here")
def test_every_public_name_has_an_example_that_runs():
    matplotlib.use("agg")
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for name, each in public().items():
        test = parser.get_doctest(inspect.getdoc(each) or "", {}, name, None, None)
        assert test.examples, name
        assert runner.run(test).failed == 0, name
    pyplot.close("all")
    assert {"Run.workers", "TripletEmbedding.load", "TripletKFold.split"} < public().keys()


def test_fitting_and_loading_import_nothing_heavy():
    code = (
        "import sys, tripletune as tt; assert 'pandas' not in sys.modules; "
        "tt.search, tt.TripletEmbedding().fit([[1, 2, 3]]); "
        "print({'ray', 'optuna', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_command_has_a_version_and_every_command_under_its_own_name(capsys):
    def said(entry, *arguments):
        with pytest.raises(SystemExit, match="0"):
            entry(arguments)
        return capsys.readouterr().out

    assert said(main, "--version") == f"tripletune {metadata.version('tripletune')}\n"
    for path in (ROOT / "search").glob("*.py"):
        if "def main" in path.read_text():
            assert said(main, path.stem, "--help").startswith(f"usage: tripletune {path.stem} ")
    assert said(run.main, "--help").startswith("usage: python -m search.run ")
    assert main(["run", "crowdste", "--trials", "0"]) == 2
