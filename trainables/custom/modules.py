"""The Python files of a user's estimator: finding them, and importing them on any machine.

Installed packages must be present on every node. The user's own modules are sent to the nodes with
the search.
"""

import ast
import importlib
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import resolve_name
from itertools import filterfalse
from pathlib import Path

from trainables.contract import Modules

_OUR_PACKAGES = ("search", "trainables", "tripletune")


def find_modules(names: Iterable[str], folders: Sequence[Path]) -> Modules:
    """Read the source of the user's own modules among `names`, and of those that they import.

    A module is the user's own if it is in one of `folders`, or on Python's path outside the
    installed packages. No code is run.
    """
    found: dict[str, dict[str, bytes]] = {}
    waiting, seen = list(names), set()
    own = filterfalse(_is_installation, map(Path, sys.path if waiting else ()))
    places = list(dict.fromkeys(folder.absolute() for folder in (*folders, *own)))
    while waiting:
        if (name := waiting.pop()) in seen or name.partition(".")[0] in ("", *_OUR_PACKAGES):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        stem = name.replace(".", "/")
        files = [
            (place, file) for place in places for file in (f"{stem}/__init__.py", f"{stem}.py")
        ]
        for place, file in files:
            if (place / file).is_file():
                source = found.setdefault(str(place), {})[file] = (place / file).read_bytes()
                waiting += _imports(source, package=".".join(Path(file).parts[:-1]))
                break
    return found


def _is_installation(folder: Path) -> bool:
    """Return True if a folder on Python's path holds the standard library or pip's packages."""
    return folder.is_relative_to(sysconfig.get_path("stdlib")) or any(folder.glob("*.dist-info"))


def _imports(source: bytes, package: str) -> list[str]:
    """Return every name that a file imports. Some of the names are not modules."""
    names = []
    with suppress(SyntaxError, ValueError, ImportError):  # Importing it will say what is wrong.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{module}.{alias.name}" for alias in node.names]
    return names


@contextmanager
def importable(modules: Modules) -> Iterator[None]:
    """Put the modules on Python's path, using a temporary copy if their folder lacks them."""
    before = sys.path[:]
    for folder, files in modules.items():
        paths = {Path(folder, file): source for file, source in files.items()}
        is_there = all(path.is_file() and path.read_bytes() == paths[path] for path in paths)
        sys.path.insert(0, folder if is_there else _copied(tuple(files.items())).name)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [
            *before,
            *(entry for entry in sys.path[len(modules) :] if entry not in before),
        ]


@contextmanager
def forgotten_afterwards(modules: Modules) -> Iterator[None]:
    """Unload any of these modules that the block imports, so that later edits take effect."""
    files = (file for some in modules.values() for file in some)
    names = {file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in files}
    new = names - sys.modules.keys()
    try:
        yield
    finally:
        for name in new:
            sys.modules.pop(name, None)


@cache
def _copied(files: tuple[tuple[str, bytes], ...]) -> tempfile.TemporaryDirectory[str]:
    """Write files to a folder that lasts as long as this process."""
    folder = tempfile.TemporaryDirectory(prefix="tt-")
    for file, source in files:
        (path := Path(folder.name, file)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source)
    return folder
