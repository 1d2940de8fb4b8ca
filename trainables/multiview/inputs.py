"""The encoders' inputs: object indices, features, augmented images or a frozen trunk's output."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from weakref import WeakKeyDictionary

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample

from trainables.contract import Folds
from trainables.data.images import Pixels
from trainables.devices import gpu_half_dtype, without_tf32
from trainables.feature_space import FeatureSpace
from trainables.multiview.encoders import Heads, Network, Table
from trainables.multiview.settings import Settings

_CHUNK_PIXELS = 2**17  # Bounds the memory of a pass that needs no gradient.
# The largest augmentations at a strength of 1. The scale is a logarithm, and the shift is a
# fraction of the image's side.
_ROTATION, _SCALE, _SHEAR, _SHIFT = math.radians(12), 0.12, 0.12, 0.07

# A process runs many fits on the same folds, so it caches a frozen trunk's feature maps, keyed by
# the pretrained weights and the device.
_MAPS: WeakKeyDictionary[Folds, dict[tuple[str, str], Tensor]] = WeakKeyDictionary()


class Encoding:
    """An encoder with its inputs, which embeds objects given their indices.

    `trained` is the module whose parameters are learnt. `known` lists the objects that have
    training answers.
    """

    def __init__(self, settings: Settings, folds: Folds, known: Tensor, device: str) -> None:
        self._settings, self._device = settings, device
        self.network: Network | None = None
        self.space: FeatureSpace | None = None
        self.trained: nn.Module
        self._forward: Callable[[Tensor], Tensor]
        self._chunk = count = len(folds.answers.objects)
        if settings.encoder == "resnet18":
            self._read_images(folds)
        elif settings.encoder == "table":
            self.trained = self._forward = Table(settings.views, settings.dim, count).to(device)
            self._inputs = torch.arange(count, device=device)
        elif folds.features is None:
            raise ValueError("encoder: features needs the objects' features, and there are none")
        else:
            self.space = FeatureSpace.of((vectors := torch.tensor(folds.features))[known])
            self.scaled = self.space.scaled(vectors)
            self._inputs = self.space.components(self.scaled)[0].to(device)
            heads = Heads(settings.views, settings.dim, self._inputs.shape[1])
            self.trained = self._forward = heads.to(device)

    def _read_images(self, folds: Folds) -> None:
        settings, device = self._settings, self._device
        if folds.images is None:
            raise ValueError("the encoder resnet18 needs images")
        size, file = folds.images.shape[1], folds.files.get(settings.weights)
        pretrained = None if settings.weights == "none" else safetensors.torch.load(file or b"")
        self.network = Network(settings.views, settings.dim, size, pretrained)
        if settings.start == "smooth" and not pretrained:
            self.network.start_smooth()
        self.network.to(device)
        self._chunk = images_per_chunk(size)
        if not settings.freeze:
            self.trained = self._forward = self.network
            self._inputs = as_tensor(folds.images).to(device)
            return
        self.trained, self._forward = self.network.heads, self.network.views
        kept, key = _MAPS.setdefault(folds, {}), (settings.weights, device)
        if key not in kept:
            self.network.eval()
            with torch.no_grad(), without_tf32():
                chunks = as_tensor(folds.images).split(self._chunk)
                kept[key] = torch.cat([self.network.features(each.to(device)) for each in chunks])
        self._inputs = kept[key]

    def for_training(self, objects: Tensor, generator: torch.Generator) -> Tensor:
        self.trained.train()
        inputs = self._inputs[objects]
        if self.trained is self.network:
            inputs = augmented(inputs.float(), self._settings.augment, generator)
        with mixed_precision(self._device) if self.network else nullcontext():
            return self._forward(inputs).float()

    @torch.no_grad()
    @without_tf32()
    def for_scoring(self, objects: Tensor) -> Tensor:
        """Embed objects in float32 and without augmentation, as a saved model does."""
        self.trained.eval()
        return torch.cat([self._forward(self._inputs[each]) for each in objects.split(self._chunk)])

    def penalised(self, points: Tensor) -> Tensor:
        """Return what `embedding_penalty` applies to: the points, or a feature encoder's heads."""
        return self.trained.whole if isinstance(self.trained, Heads) else points


def mixed_precision(device: str) -> torch.autocast:
    """Return an autocast context: bfloat16 where supported, and float16 on other GPUs.

    The autocast cache is disabled. Inside another autocast context, even a disabled one, the cache
    would reuse the first step's weights in all later steps.
    """
    if device != "cuda":
        return torch.autocast("cpu", torch.bfloat16, cpu_has_bfloat16(), cache_enabled=False)
    return torch.autocast("cuda", gpu_half_dtype(), cache_enabled=False)


def cpu_has_bfloat16() -> bool:
    """Return True if the CPU has bfloat16 instructions. Without them float32 is faster."""
    # This call is private, but older releases of torch lack `torch.cpu.get_capabilities`.
    return torch.cpu._is_avx512_bf16_supported()


def as_tensor(images: Pixels) -> Tensor:
    """Return (images, 3, side, side) bytes. They are copied, as Ray's arrays are read-only."""
    return torch.tensor(images).permute(0, 3, 1, 2)


def images_per_chunk(size: int) -> int:
    return max(_CHUNK_PIXELS // size**2, 1)


def augmented(images: Tensor, strength: float, generator: torch.Generator) -> Tensor:
    """Return (images, 3, side, side) pixels, each image under a small random affine change.

    Edges are extended outwards. Colours are never changed, since workers judge by them.
    """
    if not strength:
        return images
    draws = strength * (2 * torch.rand(6, len(images), generator=generator) - 1)
    rotation, shear = _ROTATION * draws[0], _SHEAR * draws[1]
    (wide, tall), (right, down) = (_SCALE * draws[2:4]).exp(), 2 * _SHIFT * draws[4:]
    rows = [wide * rotation.cos(), shear - tall * rotation.sin(), right]
    rows += [wide * rotation.sin(), tall * rotation.cos(), down]
    matrices = to_device(torch.stack(rows, dim=1).view(-1, 2, 3), images.device).to(images.dtype)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, padding_mode="border", align_corners=False)


def to_device(values: Tensor, device: str | torch.device) -> Tensor:
    """Copy values to a device without waiting for its queued work, which needs pinned memory."""
    if torch.device(device).type == "cuda":
        values = values.pin_memory()
    return values.to(device, non_blocking=True)
