"""Errors other than invalid input, and helpers that fit outside text into a message."""

from pathlib import Path

from trainables.errors import InputError

RESTORE = "Restore it from a copy, or search again with another --out."
REPEAT = "Repeat the search's command, which recreates the file and keeps every trial."


class RunError(Exception):
    """A run could not deliver its result, though nothing was wrong with its input.

    >>> import tripletune as tt
    >>> try:
    ...     raise tt.RunError("No trial completed.")
    ... except tt.RunError as error:
    ...     print(error)
    No trial completed.
    """


def last_line(text: object) -> str:
    """Return the last line of another program's output, ready to be quoted in a sentence."""
    return (str(text).strip() or "no message").splitlines()[-1].strip().rstrip(".")


def one_line(fault: str) -> str:
    """Escape line breaks and other invisible characters, which may be the cause of an error."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in fault)


class DamagedError(InputError):
    """A stored file is missing, cannot be read, or belongs to another run."""


def damaged(path: Path, remedy: str = RESTORE, described_by: str | None = None) -> DamagedError:
    """Return the error for a missing or damaged file, which was checked against `described_by`."""
    other = f"not the file that {described_by} describes" if described_by else "not tripletune's"
    return DamagedError(
        f"{path}: {f'damaged, or {other}' if path.exists() else 'missing'}. {remedy}"
    )
