"""The Crowd-STE paper's Food and Scene sets, downloaded once and verified at every use.

Only their git blob ids are known. The pooch library cannot verify those, because git hashes a
prefix together with the file's content.
"""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from trainables.data.cache import cache_folder
from trainables.errors import InputError

CREDIT = (
    "Jiyi Li, Lucas Ryo Endo and Hisashi Kashima, Label Aggregation for Crowdsourced Triplet "
    "Similarity Comparisons, ICONIP 2021. From garfieldpigljy/CrowdTSC2021 on GitHub, CC BY 4.0."
)
_SOURCE = (
    "https://raw.githubusercontent.com/garfieldpigljy/CrowdTSC2021/"
    "133085fb238b846fdd01a712d33bca8590021276"
)
#: Git's blob ids at that commit.
BLOBS = {
    "food_tsclabels.csv": "a25b1e87eb28ab318642fb0fd4197cfbad978583",
    "food_category_list.csv": "91ac06761f923c3084057100f51a1d3dfdb9bb6b",
    "scene_tsclabels.csv": "87c0d8a7e614a32d37bc9b466997c13bdc7ac81b",
    "scene_category_list.csv": "76a8575fb47856f4706500c2e262020cb002985a",
}
_MOST_BYTES = 200_000_000
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class NamedSet:
    """The files of a set. If its table of categories could not be fetched, `note` says why."""

    answers: Path
    categories: Path | None
    note: str | None = None


def named_set(name: str) -> NamedSet:
    """Return the files of `food` or `scene`, which are downloaded unless the cache has them."""
    answers, categories = f"{name}_tsclabels.csv", f"{name}_category_list.csv"
    try:
        path = _fetched(name, answers)
    except InputError as error:
        raise InputError(
            f"data.dataset: {name}: {error} Put the file of labels, {categories}, in the same "
            "folder."
        ) from None
    try:
        return NamedSet(path, _fetched(name, categories))
    except InputError as error:
        return NamedSet(path, None, f"The objects have no labels: {error}")


def _fetched(name: str, file: str) -> Path:
    source = (os.environ.get("TRIPLETUNE_MIRROR") or _SOURCE).rstrip("/")
    path, url = cache_folder() / file, f"{source}/CrowdTSC2021/{name}/{file}"
    try:
        if (present := path.is_file()) and _blob_id(path.read_bytes()) == BLOBS[file]:
            return path
        try:
            content = _download(url, BLOBS[file])
        except InputError as error:
            other = (
                " The file that is there now is damaged or is a different file." if present else ""
            )
            raise InputError(
                f"{file} {error}. Try again, or fetch {url} elsewhere and put it at {path}.{other}"
            ) from None
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            Path(scratch, file).write_bytes(content)
            Path(scratch, file).replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read or saved ({error.strerror}). Set TRIPLETUNE_CACHE to another "
            "folder."
        ) from None
    return path


def _download(url: str, blob: str) -> bytes:
    import requests

    content = bytearray()
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.ok:
                raise InputError(f"was refused by the server (status {response.status_code})")
            for chunk in response.iter_content(2**16):
                content += chunk
                if len(content) > _MOST_BYTES:
                    break
    except requests.exceptions.ChunkedEncodingError:
        raise InputError("was cut off while it was downloaded") from None
    except requests.RequestException as error:
        raise InputError(f"could not be downloaded ({type(error).__name__})") from None
    if (found := _blob_id(bytes(content))) != blob:
        raise InputError(f"arrived damaged, with the blob id {found} in place of {blob}")
    return bytes(content)


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
