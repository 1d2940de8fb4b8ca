"""Pretrained weights of ResNet18, from the Hugging Face hub or a safetensors file."""

import os
from collections.abc import Sequence
from pathlib import Path

from trainables.errors import InputError, listing

REPOSITORY, FILE = "timm/resnet18.a1_in1k", "model.safetensors"


def fetch_weights(value: str, folders: Sequence[Path]) -> bytes | None:
    """Return the checked content of the file that `weights` names, as `Setting.fetch` describes."""
    if value == "none":
        return None
    path = _download() if value == "imagenet" else _find(value, folders)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"names {path}, which cannot be read ({error.strerror}).") from None
    _check(path, content)
    return content


def _download() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # The hub's client also raises its HTTP library's errors.
        raise InputError(
            f"is imagenet, and {FILE} of {REPOSITORY} could not be fetched from the Hugging Face "
            f"hub ({type(error).__name__}). Connect to the internet for the first download, copy "
            "that file to this machine and give its path, or use none."
        ) from None


def _find(value: str, folders: Sequence[Path]) -> Path:
    for folder in folders:
        if os.path.isfile(path := folder / os.path.expanduser(value)):
            return path
    raise InputError(f'must be none, imagenet or a safetensors file, and there is no "{value}".')


def _check(path: Path, content: bytes) -> None:
    import safetensors.torch

    from trainables.multiview.encoders import pretrained_shapes

    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError:
        raise InputError(
            f"names {path}, which is not a valid safetensors file. Pickled files such as .pth are "
            "not read: save the state dict with safetensors.torch.save_file."
        ) from None
    if wrong := [
        name
        for name, shape in pretrained_shapes().items()
        if name not in tensors or tensors[name].shape != shape
    ]:
        raise InputError(
            f"names {path}, which does not hold a ResNet18 under torchvision's names. Missing or "
            f"of another shape: {listing(wrong, most=3)}."
        )
