"""Finding or downloading the files of a pretrained model, and identifying their version."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from packaging.version import Version

from trainables.errors import InputError

OWN_VECTORS = "save your own vectors to a file and give its path instead"
#: The files of a model that are used. Pickles, code and copies in other formats are ignored.
_PATTERNS = (
    *("config.json", "*_config.json", "model*.safetensors*", "tokenizer*", "vocab.*"),
    *("special_tokens_map.json", "added_tokens.json", "merges.txt", "*.model"),
)
#: A model is complete if it has weights, and a processor or tokenizer.
_NEEDED = (("*.safetensors",), ("*processor_config.json", "tokenizer.json", "vocab.*", "*.model"))


@dataclass(frozen=True)
class ModelFiles:
    """The `folder` of a model. Its `revision` is its commit on the hub, or else a checksum."""

    name: str
    folder: Path
    revision: str


def refused(name: str, reason: str) -> InputError:
    return InputError(f"{name} {reason}.")


def require_transformers(name: str) -> None:
    """Require transformers 5.5 or later. In older versions a model's config could fetch code."""
    if not find_spec("transformers") or Version(version("transformers")) < Version("5.5"):
        raise refused(
            name,
            "needs the package transformers, from version 5.5. Install it with pip install "
            f'"tripletune[features]", or {OWN_VECTORS}',
        )


def model_files(name: str, revision: str | None = None) -> ModelFiles:
    """Find a model in a folder, in the hub's cache, or else on the hub, at a given `revision`."""
    if not Path(name).is_dir():
        folder = _from_the_hub(name, revision)
        return ModelFiles(name, folder, folder.name)
    found = _checksum(Path(name))
    if revision not in (None, found):
        raise refused(
            name,
            "has changed since the features were made, so new vectors would not be comparable with "
            "the old ones. Restore its files, or fit again",
        )
    return ModelFiles(name, Path(name), found)


def _from_the_hub(name: str, revision: str | None) -> Path:
    """Return the folder of a model's snapshot. The hub is contacted only if files are missing."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    def snapshot(is_cached: bool) -> Path:
        patterns = list(_PATTERNS)
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=patterns, local_files_only=is_cached
            )
        )

    with suppress(OSError, ValueError):
        folder = snapshot(is_cached=True)
        if all(any(any(folder.glob(each)) for each in part) for part in _NEEDED):
            return folder
    require_transformers(name)  # Check first, so that no download is wasted.
    disable_progress_bars()
    try:
        return snapshot(is_cached=False)
    except Exception as error:  # The hub's client also raises its HTTP library's errors.
        version = f" at revision {revision}" if revision else ""
        raise refused(
            name,
            f"could not be loaded{version} from the Hugging Face hub or a folder "
            f"({type(error).__name__}). Check its name, and connect to the internet for the first "
            f"download, or {OWN_VECTORS}",
        ) from None


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted({each for pattern in _PATTERNS for each in folder.glob(pattern)}):
        with suppress(IsADirectoryError), path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:32]}"
