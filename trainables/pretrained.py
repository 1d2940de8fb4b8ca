"""Features from a pretrained model: of the objects' images, or of their names.

They are computed once for each version of a model, and kept in the user's cache. A model is always
loaded from a folder on this machine, so that only its download needs a network.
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
from trainables.model_files import (
    OWN_VECTORS,
    ModelFiles,
    model_files,
    refused,
    require_transformers,
)

#: The name of the model that needs no weights: each image's pixels at `_PIXELS_SIDE`.
PIXELS = "pixels"
_SIDE, _PIXELS_SIDE, _BATCH = 224, 16, 16


def pretrained_features(
    model: str, names: Sequence[str], images: Images | None, revision: str | None = None
) -> Features:
    """Return what a model makes of the images, or of the names if it is a model of text.

    With a `revision`, no other version of the model will do. The fingerprint covers the model's
    name and its input, as results differ between processors.
    """
    files = None if model == PIXELS or revision else model_files(model)
    revision = files.revision if files else revision
    inputs = {"names": list(names), "images": images and images.fingerprint}
    keys = {reads: _digest(model, reads, given) for reads, given in inputs.items()}
    # A model of both images and text reads the names only if there are no images.
    paths = {
        reads: cache_folder() / "features" / f"{_digest(key, revision, bool(images))}.npy"
        for reads, key in keys.items()
    }
    for reads, path in paths.items():
        with suppress(OSError, ValueError, EOFError):
            return Features(np.load(path), keys[reads], model=model, reads=reads, revision=revision)
    if model == PIXELS:
        pixels = _required(images, model).resized(slice(None), _PIXELS_SIDE)
        reads, vectors = "images", pixels.reshape(len(pixels), -1).astype(np.float32) / 255
    else:
        reads, vectors = _computed(files or model_files(model, revision), names, images)
    with suppress(OSError):  # Then they are computed again next time.
        paths[reads].parent.mkdir(parents=True, exist_ok=True)
        np.save(content := io.BytesIO(), vectors)
        paths[reads].write_bytes(content.getvalue())
    return Features(vectors, keys[reads], model=model, reads=reads, revision=revision)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _computed(files: ModelFiles, names: Sequence[str], images: Images | None) -> tuple[str, Any]:
    import torch

    with torch.random.fork_rng(devices=[]):
        model, prepare, missing = _loaded(files)
        reads_images = model.main_input_name == "pixel_values" or (_has_both(model) and images)
        reads = "images" if reads_images else "names"
        inputs = _required(images, files.name) if reads_images else _words(files, prepare, names)
        try:
            first, again = (next(_vectors(model, prepare, inputs, 1)) for _ in range(2))
            is_sound = np.allclose(first, again, rtol=1e-3, atol=1e-5)
            vectors = np.vstack([*_vectors(model, prepare, inputs, _BATCH)]) if is_sound else first
        except InputError:
            raise
        except Exception as error:  # Each architecture fails in its own way.
            raise refused(
                files.name,
                f"gives no vector for each of the {reads} ({type(error).__name__}). Name a vision "
                f"transformer, a text encoder or a CLIP model, or {OWN_VECTORS}",
            ) from None
    if not np.isfinite(vectors).all():
        lack = f"lacks weights that it needs ({listing(missing, 3)})" if missing else "overflows"
        raise refused(files.name, f"{lack}. Name another model, or {OWN_VECTORS}")
    if not is_sound:
        raise refused(
            files.name,
            "gives other vectors each time, as a model does that masks its input at random. Name "
            f"another model, or {OWN_VECTORS}",
        )
    return reads, vectors


def _required(images: Images | None, name: str) -> Images:
    if not images:
        raise refused(
            name, "reads images, and there are none. Pass a folder with --images or data.images"
        )
    return images


def _words(files: ModelFiles, prepare: Any, names: Sequence[str]) -> list[str]:
    """Return the names as a model of text reads them. An underscore is a space."""
    if all(each.isdecimal() for each in names):
        raise refused(
            files.name,
            f"reads the objects' names, and they are numbers ({listing(names, 3)}). Give them "
            "names: in a search, by data.objects",
        )
    tokenizer = getattr(prepare, "tokenizer", prepare)
    if getattr(tokenizer, "vocab_size", np.inf) <= len(getattr(tokenizer, "all_special_ids", ())):
        raise refused(files.name, f"has no vocabulary in {files.folder}. Add its tokenizer's files")
    return [each.replace("_", " ") for each in names]


def _loaded(files: ModelFiles) -> tuple[Any, Any, list[str]]:
    """Return a model, what prepares its input, and the weights that its files lack.

    Those are NaN in place of random numbers, and so show in the vectors if they matter. No pickle
    is opened, and no code is fetched: a config may name a kernel on the hub, which None overrules.
    """
    require_transformers(files.name)
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    local: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    kernels = {"attn_implementation": None, "experts_implementation": None}
    try:
        model, info = transformers.AutoModel.from_pretrained(
            files.folder,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
            **kernels,
            **local,
        )
        prepare = transformers.AutoProcessor.from_pretrained(files.folder, **local)
    except Exception as error:  # Each architecture fails in its own way.
        raise refused(
            files.name,
            f"could not be loaded from its files ({type(error).__name__}). It needs a config, "
            f"a processor or tokenizer, and weights in safetensors. Or {OWN_VECTORS}",
        ) from None
    missing = sorted(info["missing_keys"])
    for name, weights in model.named_parameters():
        if name in missing:
            weights.detach().fill_(torch.nan)
    return model.eval(), prepare, missing


def _has_both(model: Any) -> bool:
    """Say whether a model puts both images and text in one space, as CLIP does."""
    return hasattr(model, "get_image_features") and hasattr(model, "get_text_features")


def _vectors(model: Any, prepare: Any, inputs: Images | list[str], batch: int) -> Iterator[Vectors]:
    import torch

    count = len(inputs.pixels if isinstance(inputs, Images) else inputs)
    for some in (slice(start, start + batch) for start in range(0, count, batch)):
        with torch.inference_mode():
            if isinstance(inputs, Images):
                found = _of_images(model, prepare, inputs, some)
            else:
                found = _of_words(model, prepare, inputs[some])
        yield found.float().numpy()


def _of_images(model: Any, prepare: Any, images: Images, some: slice) -> Any:
    """Return CLIP's own vector, or the class token beside the patches' mean. Nothing is cropped."""
    import torch

    side = model.config.vision_config.image_size if _has_both(model) else _SIDE
    given = getattr(prepare, "image_processor", prepare)(
        list(images.resized(some, side)), do_resize=False, do_center_crop=False, return_tensors="pt"
    )
    if _has_both(model):
        return model.get_image_features(**given).pooler_output
    tokens = model(**given).last_hidden_state
    if tokens.ndim != 3:  # A convolutional network has no tokens.
        raise TypeError
    return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)


def _of_words(model: Any, prepare: Any, words: list[str]) -> Any:
    """Return CLIP's own vector, or the mean of each name's tokens."""
    tokenizer = getattr(prepare, "tokenizer", prepare)
    if _has_both(model):  # SigLIP reads the last token, and so needs the length it was trained on.
        length = model.config.text_config.max_position_embeddings
        fixed = {"padding": "max_length", "max_length": length, "truncation": True}
        return model.get_text_features(
            **tokenizer(words, return_tensors="pt", **fixed)
        ).pooler_output
    given = tokenizer(words, padding=True, truncation=True, return_tensors="pt")
    real = given["attention_mask"][..., None]
    return (model(**given).last_hidden_state * real).sum(1) / real.sum(1)
