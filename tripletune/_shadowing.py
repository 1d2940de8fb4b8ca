"""A user's own search.py or trainables.py, which Python would import in place of our packages."""

import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("search", "trainables")
_FOLDER = Path(__file__).parents[1]


def require_own_packages() -> None:
    """Raise ImportError that names any such file, without running it."""
    if shadowing := _shadowing():
        name = shadowing.parent.name if shadowing.stem == "__init__" else shadowing.stem
        raise ImportError(
            f"{shadowing} hides tripletune's own package {name}, as Python looks there first. "
            "Rename it, or work in another folder. The command tripletune works beside it.",
            name=name,
            path=str(shadowing),
        )


def prefer_own_packages() -> None:
    """Put our folder first on the path, if need be. Only a program that owns its process may."""
    if _shadowing():
        sys.path.insert(0, str(_FOLDER))


def _shadowing() -> Path | None:
    for name in _PACKAGES:
        origin = getattr(find_spec(name), "origin", None)
        if origin and Path(origin).resolve() != (_FOLDER / name / "__init__.py").resolve():
            return Path(origin)
    return None
