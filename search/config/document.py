"""A search space's YAML as nested dicts, lists and text, with any command-line changes.

Scalars stay text until their key gives them a type. YAML's own type inference would turn the id
`007` into 7, `no` into false and `1e-3` into a string.
"""

import os
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from trainables.errors import InputError, collecting, listing

Document = dict[str, Any]
#: The path of names to a key, and the value that the user gave it.
Change = tuple[list[str], Any]

#: The source of a search space that Python passed as a dict. No such file exists.
FROM_PYTHON = "space"
_MOST_NODES = 100_000  # Aliases can make a short file expand without end.


def shipped_spaces() -> dict[str, Path]:
    """Return the built-in search spaces by name, from the installed package or the checkout."""
    package = Path(__file__).parents[1]
    folder = package / "spaces" if (package / "spaces").is_dir() else package.parent / "spaces"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def locate(space: str) -> Path:
    """Return the file that SPACE names: a path, or else the name of a built-in search space."""
    shipped = shipped_spaces()
    if os.path.isfile(space):
        return Path(space)
    if space in shipped:
        return shipped[space]
    raise InputError(
        f"{space}: no such file. Give a YAML file, or a built-in search space: {listing(shipped)}."
    )


def source_name(source: Path) -> str:
    """Return how messages name a search space: by its file, or as "space" if it was a dict.

    A dict's source is stored as an absolute path, because its folder is searched for other files.
    """
    return FROM_PYTHON if source.name == FROM_PYTHON and not source.is_file() else str(source)


def load(path: Path, faults: list[str]) -> Document:
    """Read a YAML file. Errors that leave the rest readable go to `faults`, and others raise."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    document = _parse(content, str(path), faults)
    if not isinstance(document, dict):
        raise InputError(
            f"{path}: a search space is a YAML mapping with the keys data, split, space, search "
            "and resources. Answers go after --data."
        )
    return document


def parse_changes(assignments: Sequence[str], faults: list[str]) -> list[Change]:
    """Parse each `--set KEY=VALUE` into a change, and add any errors to `faults`."""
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
    """Set a nested key. Any parent that is not a mapping is replaced by one."""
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
        raise InputError(f"{source}: too deeply nested or too large for a search space.") from None
