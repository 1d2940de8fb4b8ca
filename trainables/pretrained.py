"""Features that a pretrained model computes from the objects' images or names.

They are computed once for each version of a model, and kept in the user's cache. A model is always
loaded from a folder on this machine, so that only its download needs a network.
"""

import hashlib
import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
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

#: A pseudo-model without weights. Its features are the pixels of each image at `_PIXELS_SIDE`.
PIXELS = "pixels"
_SIDE, _PIXELS_SIDE, _BATCH = 224, 16, 16


def pretrained_features(
    model: str,
    names: Sequence[str],
    images: Images | None,
    revision: str | None = None,
    layer: int | None = None,
    on_done: Callable[[int], None] = lambda objects: None,
) -> Features:
    """Return a model's features of the images, or of the names if it is a text model.

    A `revision` requires that exact version of the model. `layer` is the index of one of its hidden
    states. The fingerprint is a hash of the model's name and input rather than of the features,
    because those differ slightly between CPUs.
    """
    files = None if model == PIXELS or revision else model_files(model)
    revision = files.revision if files else revision
    inputs = {"names": list(names), "images": images and images.fingerprint}
    keys = {reads: _digest(model, reads, given) for reads, given in inputs.items()}

    def path(reads: str, layer: int | None) -> Path:
        # A model of both images and text reads the names only if there are no images.
        stem = _digest(keys[reads], revision, bool(images))
        return cache_folder() / "features" / f"{stem}{'' if layer is None else f'_{layer}'}.npy"

    for reads, key in keys.items():
        with suppress(OSError, ValueError, EOFError):
            vectors = np.load(path(reads, layer))
            return Features(vectors, key, model=model, reads=reads, revision=revision)
    found: list[Vectors]
    if model == PIXELS:
        if layer is not None:
            raise refused(model, "has no layers. Leave the layer out")
        pixels = _required(images, model).resized(slice(None), _PIXELS_SIDE)
        reads, found = "images", [pixels.reshape(len(pixels), -1).astype(np.float32) / 255]
    else:
        files = files or model_files(model, revision)
        reads, found = _computed(files, names, images, layer, on_done)
    by_layer = {layer: found[layer or 0]} | ({} if layer is None else dict(enumerate(found)))
    with suppress(OSError):  # Without a cache, the features are computed again next time.
        path(reads, None).parent.mkdir(parents=True, exist_ok=True)
        for index, vectors in by_layer.items():
            np.save(content := io.BytesIO(), vectors)
            path(reads, index).write_bytes(content.getvalue())
    return Features(by_layer[layer], keys[reads], model=model, reads=reads, revision=revision)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _computed(
    files: ModelFiles,
    names: Sequence[str],
    images: Images | None,
    layer: int | None,
    on_done: Callable[[int], None],
) -> tuple[str, list[Vectors]]:
    """Return the kind of input ("images" or "names") and the model's output.

    If a `layer` is given, the outputs of all layers are returned.
    """
    import torch

    with torch.random.fork_rng(devices=[]):
        model, prepare, missing = _loaded(files)
        reads_images = model.main_input_name == "pixel_values" or (_has_both(model) and images)
        reads = "images" if reads_images else "names"
        inputs = _required(images, files.name) if reads_images else _words(files, prepare, names)
        vectors_of = partial(_vectors, model, prepare, inputs, layer is not None)
        try:
            first, again = (vectors_of(slice(1)) for _ in range(2))
            if not -len(first) <= (layer or 0) < len(first):
                raise refused(
                    files.name, f"has no layer {layer}. Give one from 0 to {len(first) - 1}"
                )
            is_sound = np.allclose(first[-1], again[-1], rtol=1e-3, atol=1e-5)
            batches = []
            for start in range(0, len(names) if is_sound else 0, _BATCH):
                on_done(start)
                batches.append(vectors_of(slice(start, start + _BATCH)))
        except InputError:
            raise
        except Exception as error:  # Each architecture fails in its own way.
            raise refused(
                files.name,
                f"could not compute vectors from the {reads} ({type(error).__name__}). Use an "
                f"image model, a text encoder or a CLIP model, or {OWN_VECTORS}",
            ) from None
    found = [np.vstack(parts) for parts in zip(*batches, strict=True)] or first
    if not all(np.isfinite(vectors).all() for vectors in found):
        lack = f"lacks weights that it needs ({listing(missing, 3)})"
        reason = lack if missing else "gives vectors that are not finite"
        raise refused(files.name, f"{reason}. Use another model, or {OWN_VECTORS}")
    if not is_sound:
        raise refused(
            files.name,
            "gives different vectors each time, perhaps because it masks its input at random. Use "
            f"another model, or {OWN_VECTORS}",
        )
    return reads, found


def _required(images: Images | None, name: str) -> Images:
    if not images:
        raise refused(
            name, "reads images, and there are none. Pass a folder with --images or data.images"
        )
    return images


def _words(files: ModelFiles, prepare: Any, names: Sequence[str]) -> list[str]:
    """Return the names as input for a text model, with underscores replaced by spaces."""
    if all(each.isdecimal() for each in names):
        raise refused(
            files.name,
            f"reads the objects' names, and they are numbers ({listing(names, 3)}). Give them "
            "names in a table of objects (data.objects)",
        )
    tokenizer = getattr(prepare, "tokenizer", prepare)
    if getattr(tokenizer, "vocab_size", np.inf) <= len(getattr(tokenizer, "all_special_ids", ())):
        raise refused(files.name, f"has no vocabulary in {files.folder}. Add its tokenizer's files")
    return [each.replace("_", " ") for each in names]


def _loaded(files: ModelFiles) -> tuple[Any, Any, list[str]]:
    """Return the model, its processor or tokenizer, and the names of any missing weights.

    Missing weights are set to NaN instead of random numbers, so that they show up in the output if
    they are used. No pickle is opened and no code is fetched. A config may name a compute kernel on
    the hub, and passing None for the implementations overrides it.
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
            "a processor or tokenizer, and weights in the safetensors format. If it lacks them, "
            f"{OWN_VECTORS}",
        ) from None
    missing = sorted(info["missing_keys"])
    for name, weights in model.named_parameters():
        if name in missing:
            weights.detach().fill_(torch.nan)
    return model.eval(), prepare, missing


def _has_both(model: Any) -> bool:
    """Return True if a model embeds both images and text, as CLIP does."""
    return hasattr(model, "get_image_features") and hasattr(model, "get_text_features")


def _vectors(
    model: Any, prepare: Any, inputs: Images | list[str], hidden: bool, some: slice
) -> list[Vectors]:
    """Return the vectors of some objects: the model's output, or with `hidden` every layer's."""
    import torch

    with torch.inference_mode():
        if isinstance(inputs, Images):
            output, pool = _of_images(model, prepare, inputs, some, hidden)
        else:
            output, pool = _of_words(model, prepare, inputs[some], hidden)
        if hidden:
            found = [*map(pool, output.hidden_states)]
        else:
            found = [output.pooler_output if _has_both(model) else pool(output.last_hidden_state)]
    return [vectors.float().numpy() for vectors in found]


def _of_images(
    model: Any, prepare: Any, images: Images, some: slice, hidden: bool
) -> tuple[Any, Callable[[Any], Any]]:
    """Return a model's output, and a function that pools a hidden state. No image is cropped."""
    import torch

    def pool(state: Any) -> Any:
        if state.ndim == 4:  # The channels of a convolutional network.
            return state.mean((2, 3))
        return torch.cat([state[:, 0], state[:, 1:].mean(1)], 1)

    side = model.config.vision_config.image_size if _has_both(model) else _SIDE
    given = getattr(prepare, "image_processor", prepare)(
        list(images.resized(some, side)), do_resize=False, do_center_crop=False, return_tensors="pt"
    )
    forward = model.get_image_features if _has_both(model) else model
    return forward(**given, output_hidden_states=hidden), pool


def _of_words(
    model: Any, prepare: Any, words: list[str], hidden: bool
) -> tuple[Any, Callable[[Any], Any]]:
    """Return a model's output, and a function that averages a hidden state over the tokens."""
    tokenizer, padding = getattr(prepare, "tokenizer", prepare), dict[str, Any](padding=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token  # GPT-2 has none.
    if _has_both(model):  # SigLIP reads the last token, and so needs the length it was trained on.
        length = model.config.text_config.max_position_embeddings
        padding = {"padding": "max_length", "max_length": length}
    given = tokenizer(words, truncation=True, return_tensors="pt", **padding)
    real = given.get("attention_mask", given["input_ids"] >= 0)[..., None]
    forward = model.get_text_features if _has_both(model) else model
    output = forward(**given, output_hidden_states=hidden)
    return output, lambda state: (state * real).sum(1) / real.sum(1)
