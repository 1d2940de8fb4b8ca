"""Which file in a folder shows which object."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from trainables.data.faults import InputError, listing

SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def image_files(folder: Path) -> list[Path]:
    """The images in a folder and below it, sorted, without hidden files and folders."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: no such folder. Give the folder that holds the images.")
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    if not found:
        raise InputError(f"{folder}: holds no {listing(SUFFIXES)} file. Check the path.")
    return found


class ImageFolder:
    """Finds a file by its stem, its name, or its path in the folder with or without the suffix."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, list[Path]] = defaultdict(list)
        for path in image_files(folder):
            inside = path.relative_to(folder)
            for key in {path.stem, path.name, inside.as_posix(), inside.with_suffix("").as_posix()}:
                self._files[_composed(key)].append(path)

    def find(self, spellings: Sequence[str]) -> Path:
        """The image of one object, under the first of its spellings that has any."""
        for spelling in spellings:
            files = self._files.get(_composed(spelling), [])
            if len(files) == 1:
                return files[0]
            if files:
                raise InputError(
                    f'{self._folder}: "{spelling}" has several images ({listing(files)}). Keep '
                    "one, or name it in an image column of data.objects."
                )
        raise InputError(
            f'{self._folder}: no image of "{spellings[0]}". Add {spellings[0]}.png (or .jpg, '
            ".webp), or name its file in an image column of data.objects."
        )


def _composed(text: str) -> str:
    """macOS stores an accent apart from its letter, and a CSV usually does not."""
    return unicodedata.normalize("NFC", text)
