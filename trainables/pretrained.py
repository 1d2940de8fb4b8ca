"""Features from a pretrained model: of the objects' images, or of their names.

They are computed once and kept in the user's cache, so only the first call needs the model.
"""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from trainables.data.cache import cache_folder
from trainables.data.features import Features, Vectors
from trainables.data.images import Images
from trainables.errors import InputError, listing

#: The name of the model that needs no weights: each image's pixels at `_PIXELS_SIDE`.
PIXELS = "pixels"
_SIDE, _PIXELS_SIDE, _BATCH = 224, 16, 16
_OWN_VECTORS = "save your own vectors to a file and name that in data.features"


def pretrained_features(model: str, names: Sequence[str], images: Images | None) -> Features:
    """Return what a model makes of the images, or of the names if it is a model of text.

    The fingerprint covers the model's name and its input, as results differ between processors.
    """
    inputs = {"names": list(names), "images": images and images.fingerprint}
    keys = {
        reads: hashlib.sha256(json.dumps([model, reads, given]).encode()).hexdigest()
        for reads, given in inputs.items()
    }
    folder = cache_folder() / "features"
    for reads, key in keys.items():
        with suppress(OSError, ValueError, EOFError):
            return Features(np.load(folder / f"{key}.npy"), key, model=model, reads=reads)
    reads, vectors = _computed(model, names, images)
    with suppress(OSError):  # Then they are computed again next time.
        folder.mkdir(parents=True, exist_ok=True)
        np.save(content := io.BytesIO(), vectors)
        (folder / f"{keys[reads]}.npy").write_bytes(content.getvalue())
    return Features(vectors, keys[reads], model=model, reads=reads)


def _computed(name: str, names: Sequence[str], images: Images | None) -> tuple[str, Vectors]:
    if name == PIXELS:
        pixels = _required(images, name).resized(slice(None), _PIXELS_SIDE)
        return "images", pixels.reshape(len(pixels), -1).astype(np.float32) / 255
    import torch

    model, prepare = _loaded(name)
    if model.main_input_name == "pixel_values":
        reads, batches = "images", _of_images(model, prepare, _required(images, name))
    else:
        if all(each.isdecimal() for each in names):
            raise InputError(
                f"data.features.model is {name}, which reads the objects' names, and they are "
                f"numbers ({listing(names, 3)}). Give them names: in a search, by data.objects."
            )
        reads, batches = "names", _of_names(model, prepare, names)
    try:
        with torch.inference_mode():
            return reads, torch.cat(list(batches)).float().numpy()
    except InputError:
        raise
    except Exception as error:  # Each architecture fails in its own way.
        raise InputError(
            f"data.features.model is {name}, which gives no vector for each of the {reads} "
            f"({type(error).__name__}). Name a vision transformer or a text encoder, or "
            f"{_OWN_VECTORS}."
        ) from None


def _required(images: Images | None, name: str) -> Images:
    if not images:
        raise InputError(
            f"data.features.model is {name}, which reads images, and there are none. Pass a "
            "folder with --images or data.images."
        )
    return images


def _loaded(name: str) -> tuple[Any, Any]:
    """Return a model and what prepares its input. No pickle is opened, and no code is fetched."""
    try:
        import transformers
    except ImportError:
        raise InputError(
            f"data.features.model is {name}, which needs the package transformers. Install it "
            f'with pip install "tripletune[features]", or {_OWN_VECTORS}.'
        ) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safe: dict[str, Any] = {"trust_remote_code": False}
    try:
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **safe)
        return model.eval(), transformers.AutoProcessor.from_pretrained(name, **safe)
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        raise InputError(
            f"data.features.model is {name}, which could not be loaded from the Hugging Face hub "
            f"or a folder ({type(error).__name__}). Check its name and connect once, or "
            f"{_OWN_VECTORS}."
        ) from None


def _of_images(model: Any, prepare: Any, images: Images) -> Iterator[Any]:
    """Yield each image's class token beside the mean of its patches. No image is cropped."""
    import torch

    for start in range(0, len(images.pixels), _BATCH):
        pixels = images.resized(slice(start, start + _BATCH), _SIDE)
        given = prepare(list(pixels), do_resize=False, do_center_crop=False, return_tensors="pt")
        tokens = model(**given).last_hidden_state
        if tokens.ndim != 3:  # A convolutional network has no tokens.
            raise TypeError
        yield torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


def _of_names(model: Any, prepare: Any, names: Sequence[str]) -> Iterator[Any]:
    """Yield the mean of each name's tokens. An underscore is read as a space."""
    for start in range(0, len(names), _BATCH):
        words = [each.replace("_", " ") for each in names[start : start + _BATCH]]
        given = prepare(words, padding=True, truncation=True, return_tensors="pt")
        real = given["attention_mask"][..., None]
        yield (model(**given).last_hidden_state * real).sum(1) / real.sum(1)
