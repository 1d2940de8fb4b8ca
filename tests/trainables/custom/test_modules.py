"""Which of the user's files travel with a search, and where they are imported from."""

import shutil
import sys
from importlib import import_module

import pytest

from trainables.custom.modules import find_modules, forgotten_afterwards, importable

FILES = {
    "lab/__init__.py": "",
    "lab/models.py": "import json, numpy, tripletune\nfrom . import parts\nimport lab_tools.sums",
    "lab/parts.py": "def late():\n    from lab_constants import SIZE\n    return SIZE",
    "lab_tools/sums.py": "",
    "lab_constants.py": "SIZE = 3",
}


@pytest.fixture
def modules(write, tmp_path):
    for name, text in (FILES | {"lab/unused.py": "", "secrets_of_the_lab.py": ""}).items():
        write(text, f"project/{name}")
    return find_modules(["lab.models", "sklearn.manifold"], [tmp_path / "project"])


def test_a_module_is_found_with_what_it_imports_and_is_not_run(modules, tmp_path):
    wanted = {name: text.encode() for name, text in FILES.items()}
    assert modules == {str(tmp_path / "project"): wanted}
    assert "lab" not in sys.modules


@pytest.mark.parametrize("since", ["unchanged", "edited", "deleted"])
def test_the_files_are_imported_as_they_were_when_the_search_began(modules, tmp_path, since):
    if since == "edited":
        (tmp_path / "project" / "lab_constants.py").write_text("SIZE = 400")
    elif since == "deleted":
        shutil.rmtree(tmp_path / "project")
    path = sys.path[:]
    with forgotten_afterwards(modules), importable(modules):
        models = import_module("lab.models")
        assert models.parts.late() == 3
        assert models.__file__.startswith(str(tmp_path)) == (since == "unchanged")
    sys.modules.pop("lab_tools")
    assert (sys.path, "lab.models" in sys.modules) == (path, False)
