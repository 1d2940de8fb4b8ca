"""A run's input/ folder: the images, features and files that it needs in order to resume."""

import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from search.store import files
from search.store.formats import INPUT, checksum, digest
from trainables.data.features import Features
from trainables.data.images import Images

PIXELS, FEATURES = "pixels.npy", "features.npy"


def write_inputs(
    folder: Path, images: Images | None, features: Features | None, named: Mapping[str, bytes]
) -> dict[str, str]:
    """Write the inputs that the run does not have yet, and return the checksums of all inputs."""
    contents = {file_name(number): content for number, content in enumerate(named.values())}
    if images:
        contents[PIXELS] = as_npy(images.pixels)
    if features:
        contents[FEATURES] = as_npy(features.vectors)
    checksums = {name: digest(io.BytesIO(content)) for name, content in contents.items()}
    for name, content in contents.items():
        if checksum(folder / INPUT / name) != checksums[name]:
            files.write_bytes(folder / INPUT / name, content)
    return checksums


def read_input(folder: Path, checksums: Mapping[str, str], name: str) -> bytes | None:
    """Return one of a run's inputs, or None if it is missing or has another checksum."""
    found = checksum(folder / INPUT / name)
    is_whole = found and found == checksums.get(name, found)
    return (folder / INPUT / name).read_bytes() if is_whole else None


def read_array(folder: Path, checksums: Mapping[str, str], name: str) -> np.ndarray | None:
    with suppress(EOFError, ValueError):
        return np.asarray(np.load(io.BytesIO(read_input(folder, checksums, name) or b"")))
    return None


def file_name(number: int) -> str:
    """Return the stored name of a file that a hyperparameter refers to."""
    return f"file-{number}"


def as_npy(array: np.ndarray) -> bytes:
    np.save(content := io.BytesIO(), array)
    return content.getvalue()
