"""The errors of a search beside bad input, and ways to fit other text into a message."""

from pathlib import Path

from trainables.errors import InputError

RESTORE = "Restore it from a copy, or search again with another --out."
REPEAT = "Repeat the search's command, which makes it again and keeps every trial."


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
    """Return the last line of another program's output, fit to stand inside a sentence."""
    return (str(text).strip() or "no message").splitlines()[-1].strip().rstrip(".")


def one_line(fault: str) -> str:
    """Spell out line breaks and other unseen characters, which may well be the fault."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in fault)


class DamagedError(InputError):
    """A stored file is missing, cannot be read, or belongs to another run."""


def damaged(path: Path, remedy: str = RESTORE, described_by: str | None = None) -> DamagedError:
    """Return the error for a stored file. `described_by` is what it was checked against."""
    other = f"not the file that {described_by} describes" if described_by else "not tripletune's"
    return DamagedError(
        f"{path}: {f'damaged, or {other}' if path.exists() else 'missing'}. {remedy}"
    )
