"""Image files as squares of RGB pixels, as a worker would have seen them on a white page."""

import hashlib
import io
import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps, UnidentifiedImageError

from trainables.errors import InputError, listing

#: RGB values with shape (images, side, side, 3).
Pixels = NDArray[np.uint8]

FORMATS = ("PNG", "JPEG", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
#: Larger images are shrunk to this side unless the user asks for more, to keep a CPU fit short.
USUAL_SIZE = 64
SMALLEST_SIZE, LARGEST_SIZE = 8, 512
#: With at most this many objects, thumbnails have twice the usual size.
_MOST_LARGE_THUMBNAILS = 300


@dataclass(frozen=True, eq=False)
class Images:
    """Decoded images, all of one size.

    The fingerprint hashes the files and the size, because the pixels may vary between decoders.
    Images read from files on this machine keep their `paths`. Images that were copied without their
    files carry the `previews` that `thumbnails` made instead.
    """

    pixels: Pixels
    fingerprint: str
    paths: Sequence[Path] = ()
    previews: Sequence[bytes] = ()

    @property
    def size(self) -> int:
        return int(self.pixels.shape[1])

    def resized(self, some: slice, size: int) -> Pixels:
        """Return some of the images at another size, decoded again from their files if possible."""
        if self.paths:
            return decode_images(self.paths[some], size).pixels
        return np.stack([_square(Image.fromarray(image), size) for image in self.pixels[some]])

    @classmethod
    def of(cls, pixels: Pixels) -> "Images":
        return cls(pixels, hashlib.sha256(pixels.tobytes()).hexdigest())


def decode_images(paths: Sequence[Path], size: int | None = None) -> Images:
    """Decode image files, or raise InputError that names every one which cannot be read.

    Without `size`, the side is that of the largest image, up to USUAL_SIZE.
    """
    with warnings.catch_warnings(), ThreadPoolExecutor() as pool:
        warnings.simplefilter("ignore")  # These concern odd metadata, which affects no pixel.
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        results = list(pool.map(lambda path: _decode(path, size or USUAL_SIZE), paths))
    if faults := [result for result in results if isinstance(result, str)]:
        raise InputError(*dict.fromkeys(faults))
    images, digests = zip(*(each for each in results if not isinstance(each, str)), strict=True)
    size = size or max(SMALLEST_SIZE, *(max(image.size) for image in images))
    pixels = np.stack([_square(image, size) for image in images])
    return Images(pixels, hashlib.sha256(b"".join([*digests, b"%d" % size])).hexdigest(), paths)


def thumbnails(images: Images) -> list[bytes]:
    """Return small PNG files, without the white margin that all of the images have.

    Shrinking fades thin lines, so grey line drawings are thickened and their contrast is restored.
    """
    if images.previews:
        return list(images.previews)
    side, every = USUAL_SIZE, images.pixels
    if images.paths and len(every) <= _MOST_LARGE_THUMBNAILS:
        with suppress(InputError):  # The files may have moved while the search ran.
            side, every = 2 * side, images.resized(slice(None), 3 * side)
    ink = np.argwhere(every.min(axis=(0, 3)) < 250)
    margin = max(min(ink.min(), len(every[0]) - 1 - ink.max()) - 2, 0) if len(ink) else 0
    grey, found = all((pixels == pixels[..., :1]).all() for pixels in every), []
    is_drawing = grey and np.mean([(pixels > 200).mean() for pixels in every]) > 0.85
    for pixels in every:
        image, file = ImageOps.crop(Image.fromarray(pixels), int(margin)), io.BytesIO()
        if is_drawing and image.width > side:
            image = image.filter(ImageFilter.MinFilter(3))
        image.thumbnail((side, side))
        image = ImageOps.autocontrast(image) if is_drawing else image
        image.save(file, "PNG")
        found.append(file.getvalue())
    return found


def _decode(path: Path, size: int) -> tuple[Image.Image, bytes] | str:
    """Return an upright RGB image of at most `size` and its file's hash, or an error message."""
    try:
        content = path.read_bytes()
    except OSError as error:
        return f"{path}: cannot be read ({error.strerror}). Check the path of the image."
    try:
        image = _on_white(upright(Image.open(io.BytesIO(content), formats=FORMATS)))
    except UnidentifiedImageError:
        return f"{path}: not a PNG, JPEG or WebP image. Save it as one."
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        return f"{path}: has more than {Image.MAX_IMAGE_PIXELS:,} pixels. Save a smaller copy."
    except Exception as error:  # Pillow's decoders raise many kinds of exception.
        return f"{path}: damaged image ({error}). Copy it again."
    if max(image.size) > size:
        image = _scaled(image, size)
    return image, hashlib.sha256(content).digest()


def upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # Damaged EXIF data do not affect the pixels.
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale.
        levels = np.asarray(image)
        levels = np.where(levels == image.info.get("transparency", -1), 65535, levels)
        image = Image.fromarray((levels / 257).round().astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    page = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(page, image.convert("RGBA")).convert("RGB")


def _scaled(image: Image.Image, size: int) -> Image.Image:
    width, height = (max(round(side * size / max(image.size)), 1) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _square(image: Image.Image, size: int) -> Pixels:
    """Centre an image on a white square, as stretching or cropping would change what it shows."""
    image, page = _scaled(image, size), Image.new("RGB", (size, size), "white")
    page.paste(image, ((size - image.width) // 2, (size - image.height) // 2))
    return np.asarray(page)


def image_files(folder: Path) -> list[Path]:
    """List the images in a folder and below it, sorted, without hidden files and folders."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: no such folder. Give the folder that holds the images.")
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    ]
    if not found:
        raise InputError(f"{folder}: holds no {listing(SUFFIXES)} file. Check the path.")
    return found


class ImageFolder:
    """A folder whose images are found by stem, by name, or by path with or without the suffix."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, list[Path]] = defaultdict(list)
        for path in image_files(folder):
            inside = path.relative_to(folder)
            for key in {path.stem, path.name, inside.as_posix(), inside.with_suffix("").as_posix()}:
                self._files[composed(key)].append(path)

    def find(self, spellings: Sequence[str]) -> Path:
        """Return the image of one object, under the first of its spellings that has any."""
        for spelling in spellings:
            files = self._files.get(composed(spelling), [])
            if len(files) == 1:
                return files[0]
            if files:
                raise InputError(
                    f'{self._folder}: "{spelling}" has several images ({listing(files)}). Keep '
                    "one, or name it in an image column of data.objects."
                )
        raise InputError(
            f'{self._folder}: no image of "{spellings[0]}". Add {spellings[0]}.png (or .jpg, '
            ".webp), or name its file in an image column of data.objects."
        )


def composed(text: str) -> str:
    """Normalise to NFC, as macOS stores accents apart from their letters and CSV files do not."""
    return unicodedata.normalize("NFC", text)
