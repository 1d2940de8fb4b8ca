"""The rules of the layout that import contracts cannot state."""

import ast
import re
from importlib import import_module
from pkgutil import resolve_name

import pytest

from tests.helpers import ROOT, simulated_answers
from trainables.registry import FAMILIES

SOURCE = ("search", "trainables", "tripletune")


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
    named = re.findall(r"`([\w.]+)`", said)
    assert named
    for name in named:
        resolve_name(f"{dotted(folder)}.{name}")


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
    configurations = {
        "crowdste": {"ability": "scalar"},
        "multiview": {"encoder": "table", "views": 2, "epochs": 1},
        "bayes": {"ability": "weights", "steps": 1},
    }
    assert FAMILIES.keys() - configurations.keys() == {"custom"}  # A search space defines those.
    for name in configurations:
        model, _ = FAMILIES[name].fit_model(configurations[name], answers, seed=0)
        own |= {name, *(trait.column for trait in model.worker_traits)}
    pattern = re.compile(
        rf"\b({'|'.join(own | {'kernel', 'lambda0', 'geometry', 'sparse', 'lapse'})})"
    )
    files = [*(ROOT / "search").rglob("*.py"), *(ROOT / "search").rglob("*.jinja")]
    # The papers' experiments are about particular families.
    files = [path for path in files if not {"paper.py", "replication"} & set(path.parts[-3:])]
    assert [
        (path.name, text) for path in files for text in texts(path) if pattern.search(text)
    ] == []


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_source_patches_nothing_and_imports_private_parts_in_one_module_only():
    files = [path for root in SOURCE for path in (ROOT / root).rglob("*.py")]
    found = {
        (path.relative_to(ROOT).as_posix(), name.split(".")[0])
        for path in files
        for name in imported_names(path)
        if name.startswith("unittest") or ("._" in name and name.split(".")[0] not in SOURCE)
    }
    assert found == {("search/engine/ray/private.py", "ray")}
