"""A space's YAML as nested dicts, lists and text, with the command line's changes applied.

Scalars stay text until their key gives them a type. YAML's own guesses would turn the id `007`
into 7, `no` into false and `1e-3` into a word.
"""

import os
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from trainables.errors import InputError, collecting, listing

Document = dict[str, Any]
#: The names that lead to a key, and the value that a user gave it.
Change = tuple[list[str], Any]

_MOST_NODES = 100_000  # Aliases can make a short file expand without end.


def shipped_spaces() -> dict[str, Path]:
    """Return the spaces by name. They are inside an installed package, and beside a checkout's."""
    package = Path(__file__).parents[1]
    folder = package / "spaces" if (package / "spaces").is_dir() else package.parent / "spaces"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def locate(space: str) -> Path:
    """Return the file that SPACE names: a path, or else the name of a shipped space."""
    shipped = shipped_spaces()
    if os.path.isfile(space):
        return Path(space)
    if space in shipped:
        return shipped[space]
    raise InputError(
        f"{space}: no such file. Give a YAML file, or a shipped space: {listing(shipped)}."
    )


def load(path: Path, faults: list[str]) -> Document:
    """Read a file. Faults that leave the rest readable are added to `faults`; others raise."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    document = _parse(content, str(path), faults)
    if not isinstance(document, dict):
        raise InputError(
            f"{path}: a space is a YAML mapping with the keys data, split, space, search and "
            "resources. Answers go after --data."
        )
    return document


def parse_changes(assignments: Sequence[str], faults: list[str]) -> list[Change]:
    """Return the change that each `--set KEY=VALUE` asks for, or add to `faults` why not."""
    changes = []
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        names = key.strip().split(".")
        if not text.strip() or not all(names):
            faults.append(f"--set {assignment}: write KEY=VALUE, as in search.trials=100.")
            continue
        with collecting(faults):
            changes.append((names, _parse(text, f"--set {key}", faults)))
    return changes


def put(document: Document, names: list[str], value: Any) -> None:
    """Set a nested key, replacing whatever stands in its way."""
    for name in names[:-1]:
        if not isinstance(document.get(name), dict):
            document[name] = {}
        document = document[name]
    document[names[-1]] = deepcopy(value)


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null")


def _parse(content: str | bytes, source: str, faults: list[str]) -> Any:
    budget = iter(range(_MOST_NODES))

    def build(node: yaml.Node) -> Any:
        if next(budget, None) is None:
            raise RecursionError
        if isinstance(node, yaml.SequenceNode):
            return [item.value if _is_null(item) else build(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return None if _is_null(node) else node.value
        mapping: Document = {}
        for key, value in node.value:
            place = f"{source}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                faults.append(f"{place}: a key must be a name. Look for doubled braces.")
            elif key.value in mapping:
                faults.append(f'{place}: the key "{key.value}" is given twice. Keep one.')
            else:
                mapping[key.value] = build(value)
        return mapping

    try:
        root = yaml.compose(content, Loader=yaml.SafeLoader)
        return None if root is None else build(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{source}{line}: not valid YAML ({problem}).") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: not YAML text. Save it in UTF-8.") from None
    except RecursionError:
        raise InputError(f"{source}: too deeply nested or too large for a space.") from None
