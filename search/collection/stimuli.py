"""The objects of a study, as workers will see them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Stimuli:
    """The objects' `ids` in the questions, with their `images` or else the `words` to show."""

    ids: tuple[str, ...]
    words: tuple[str, ...]
    images: tuple[Path, ...] = ()
