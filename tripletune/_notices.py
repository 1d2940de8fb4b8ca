"""Notices, which the commands print and the Python interface issues as warnings."""

import inspect
import warnings
from collections.abc import Iterable

_OWN_PACKAGES = ("tripletune", "tripletune._runs", "search.remote")


class Notice(UserWarning):
    """A warning about the answers or a result, which a command prints as a `Note`.

    >>> import warnings
    >>> import tripletune as tt
    >>> with warnings.catch_warnings(record=True, action="always", category=tt.Notice) as notices:
    ...     answers = tt.read_answers([[1, 2, 3], [1, 1, 3]])
    >>> print(notices[0].message)
    Skipped 1 attention check.
    """


def notify(notices: Iterable[str | None]) -> None:
    """Issue each notice as a warning, attributed to the user's line that called the library."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") in _OWN_PACKAGES:
        frame, level = frame.f_back, level + 1
    for notice in filter(None, notices):
        warnings.warn(notice, Notice, level)
