"""A run's input/: what its fits read beside the answers, so that it resumes without other files."""

import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from search.config.plan import Plan
from search.store import files
from search.store.formats import INPUT, checksum, digest

PIXELS, FEATURES = "pixels.npy", "features.npy"


def write_inputs(folder: Path, plan: Plan) -> dict[str, str]:
    """Write those of the plan's inputs that the run lacks, and return the checksums of all."""
    dataset = plan.dataset
    contents = {file_name(number): each for number, each in enumerate(plan.files.values())}
    if dataset.images and plan.reads_images:
        contents[PIXELS] = as_npy(dataset.images.pixels)
    if dataset.features:
        contents[FEATURES] = as_npy(dataset.features.vectors)
    checksums = {name: digest(io.BytesIO(content)) for name, content in contents.items()}
    for name, content in contents.items():
        if checksum(folder / INPUT / name) != checksums[name]:
            files.write_bytes(folder / INPUT / name, content)
    return checksums


def read_input(folder: Path, manifest: Mapping[str, Any], name: str) -> bytes | None:
    """Return one of a run's inputs, or None if it is missing or has another checksum."""
    found = checksum(folder / INPUT / name)
    is_whole = found and found == manifest.get("input", {}).get(name, found)
    return (folder / INPUT / name).read_bytes() if is_whole else None


def read_array(folder: Path, manifest: Mapping[str, Any], name: str) -> np.ndarray | None:
    with suppress(EOFError, ValueError):
        return np.asarray(np.load(io.BytesIO(read_input(folder, manifest, name) or b"")))
    return None


def file_name(number: int) -> str:
    """Return the name under which the file that a hyperparameter names is kept."""
    return f"file-{number}"


def as_npy(array: np.ndarray) -> bytes:
    np.save(content := io.BytesIO(), array)
    return content.getvalue()
