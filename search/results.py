"""`search.results.load` is `tripletune.load`, which opens a run folder."""

from trainables.errors import InputError
from tripletune._runs import load

__all__ = ["InputError", "load"]
