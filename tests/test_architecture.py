"""The rules of the layout that import contracts cannot state."""

import ast
import re
from importlib import import_module

import pytest

from tests.helpers import ROOT, simulated_answers
from trainables.registry import FAMILIES


def packages(*roots):
    return sorted(path.parent for root in roots for path in (ROOT / root).rglob("__init__.py"))


def dotted(folder):
    return ".".join(folder.relative_to(ROOT).parts)


def test_no_folder_holds_more_than_16_modules():
    folders = packages("search", "trainables", "tripletune", "benchmarks", "tests")
    assert [dotted(each) for each in folders if len(list(each.glob("*.py"))) > 16] == []


@pytest.mark.parametrize("folder", packages("search", "trainables"), ids=dotted)
def test_a_package_says_what_it_offers_and_has_it(folder):
    said = import_module(dotted(folder)).__doc__
    modules = {path.stem for path in folder.iterdir()}
    named = [each for each in re.findall(r"`(\w+)(?:\.(\w+))?`", said) if each[0] in modules]
    assert named
    for module, name in named:
        assert hasattr(import_module(f"{dotted(folder)}.{module}"), name or "__name__"), name


def texts(path):
    """The strings of a module other than its docstrings, or the code of a template."""
    if path.suffix == ".jinja":
        return re.findall(r"\{[{%].*?[}%]\}", path.read_text())
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node for node in nodes if isinstance(node, ast.Constant))
    return [
        each.value for each in constants if isinstance(each.value, str) and each not in docstrings
    ]


def test_the_search_names_no_family_setting_or_column():
    answers, own = simulated_answers(objects=6, workers=3, answers=60), {"crowd-", "view_"}
    for family, configuration in (
        ("crowdste", {"ability": "scalar"}),
        ("multiview", {"encoder": "table", "views": 2, "epochs": 1}),
    ):
        model, _ = FAMILIES[family].fit_model(configuration, answers, seed=0)
        own |= {family, *(trait.column for trait in model.worker_traits)}
    pattern = re.compile(rf"\b({'|'.join(own | {'kernel', 'lambda0'})})")
    files = [*(ROOT / "search").rglob("*.py"), *(ROOT / "search").rglob("*.jinja")]
    assert [
        (path.name, text) for path in files for text in texts(path) if pattern.search(text)
    ] == []
