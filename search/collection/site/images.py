"""Copies of the images to publish: upright, small enough to load quickly, and without metadata."""

import hashlib
import io
import struct
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from trainables.data.images import FORMATS, upright

#: The page shows an image at up to 360 CSS pixels, and many screens have two pixels for each.
LARGEST_SIDE = 720
#: Each thread may hold a whole decoded photograph.
_THREADS = 4


def publish_images(paths: Sequence[Path], folder: Path) -> list[str]:
    """Write a copy of each image, and return their names, which are hashes of the content."""
    folder.mkdir()
    names = []
    with warnings.catch_warnings(), ThreadPoolExecutor(_THREADS) as pool:
        warnings.simplefilter("ignore")  # Pillow warns of odd metadata, which changes no pixel.
        for content, suffix in pool.map(_copy, paths):
            names.append(hashlib.sha256(content).hexdigest()[:16] + suffix)
            (folder / names[-1]).write_bytes(content)
    return names


def _copy(path: Path) -> tuple[bytes, str]:
    """Return a JPEG for a JPEG and otherwise a PNG, with only the metadata that define colours."""
    with Image.open(path, formats=FORMATS) as original:
        is_jpeg = original.format in ("JPEG", "MPO")
        original.draft(None, (2 * LARGEST_SIDE, 2 * LARGEST_SIDE))
        image, info = _resizable(upright(original)), original.info
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE), Image.Resampling.LANCZOS)
    image.info = {}
    file, profile = io.BytesIO(), info.get("icc_profile")
    if is_jpeg:
        image.save(file, "JPEG", icc_profile=profile, quality=92, subsampling=0)
    else:
        image.save(file, "PNG", icc_profile=profile, pnginfo=_colour_chunks(info))
    return file.getvalue(), ".jpg" if is_jpeg else ".png"


def _resizable(image: Image.Image) -> Image.Image:
    """Return a copy with 8 bits a channel, no palette, and any transparency as a channel."""
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale.
        levels = np.asarray(image)
        grey = Image.fromarray((levels / 257).round().astype(np.uint8))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
        return grey
    if image.mode == "CMYK":
        return image.copy()
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return image.convert(f"{mode}A" if image.has_transparency_data else mode)


def _colour_chunks(info: dict[Any, Any]) -> PngInfo:
    """Return a PNG's gamma and primaries, which browsers apply where there is no ICC profile."""
    chunks = PngInfo()
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    for name, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in info:
            values = [round(100_000 * value) for value in np.ravel(info[key])]
            chunks.add(name, struct.pack(f">{len(values)}I", *values))
    return chunks
