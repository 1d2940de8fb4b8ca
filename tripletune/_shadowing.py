"""Detecting a user's search.py or trainables.py that Python would import instead of our package."""

import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("search", "trainables")
_FOLDER = Path(__file__).parents[1]


def require_own_packages() -> None:
    """Raise an ImportError that names any such file, without running the file."""
    if shadowing := _shadowing():
        name = shadowing.parent.name if shadowing.stem == "__init__" else shadowing.stem
        raise ImportError(
            f"{shadowing} hides tripletune's own package {name}, because Python finds it first. "
            "Rename it, or work in another folder. The tripletune command is not affected.",
            name=name,
            path=str(shadowing),
        )


def prefer_own_packages() -> None:
    """Put our folder first on `sys.path` if needed. Only for commands, which own their process."""
    if _shadowing():
        sys.path.insert(0, str(_FOLDER))


def _shadowing() -> Path | None:
    for name in _PACKAGES:
        origin = getattr(find_spec(name), "origin", None)
        if origin and Path(origin).resolve() != (_FOLDER / name / "__init__.py").resolve():
            return Path(origin)
    return None
