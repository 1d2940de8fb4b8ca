"""Features from the hub's models. Without the hub, the tests that need it skip."""

import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

from trainables.data.images import decode_images
from trainables.errors import InputError
from trainables.pretrained import pretrained_features

TEXT, VISION = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIPLETUNE_CACHE", str(tmp_path / "cache"))


def from_the_hub(*arguments):
    try:
        return pretrained_features(*arguments)
    except InputError as error:
        if "could not be loaded" not in str(error):
            raise
        pytest.skip("the Hugging Face hub is out of reach")


def nearest(vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.argsort(-unit @ unit.T)[:, 1].tolist()


def test_names_of_like_things_get_like_vectors_once(monkeypatch):
    names = ["puppy", "delivery_van", "dog", "a large red truck"]
    found = from_the_hub(TEXT, names, None)
    assert (found.reads, found.vectors.shape, nearest(found.vectors)) == (
        "names",
        (4, 384),
        [2, 3, 0, 1],
    )
    alone = pretrained_features(
        TEXT, ["puppy"], None
    )  # Padding to the longest name changes nothing.
    np.testing.assert_allclose(alone.vectors[0], found.vectors[0], atol=1e-4)
    with pytest.raises(InputError, match=r"they are numbers \(1, 2\)"):
        pretrained_features(TEXT, ["1", "2"], None)

    monkeypatch.setitem(sys.modules, "transformers", None)
    again = pretrained_features(TEXT, names, None)
    assert (again.fingerprint, again.vectors.tolist()) == (
        found.fingerprint,
        found.vectors.tolist(),
    )
    with pytest.raises(InputError, match=r'pip install "tripletune\[features\]"'):
        pretrained_features(TEXT, ["kitten"], None)


def test_images_of_like_shapes_get_like_vectors_whatever_size_a_network_would_see(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(4)]
    for number, path in enumerate(paths):
        image, box = Image.new("RGB", (300, 300), "white"), (40 + 9 * number, 40, 250, 250)
        getattr(ImageDraw.Draw(image), ("ellipse", "rectangle")[number % 2])(box, None, "black", 6)
        image.save(path)
    found = from_the_hub(VISION, "abcd", decode_images(paths, 8))
    assert (found.reads, found.vectors.shape, nearest(found.vectors)) == (
        "images",
        (4, 768),
        [2, 3, 0, 1],
    )
    larger = pretrained_features(VISION, "a", decode_images(paths[:1]))
    np.testing.assert_allclose(larger.vectors[0], found.vectors[0], atol=1e-3)
    with pytest.raises(InputError, match="reads images, and there are none"):
        pretrained_features(VISION, "abcd", None)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(
        InputError, match="could not be loaded from the Hugging Face hub or a folder"
    ):
        pretrained_features(str(tmp_path), ["cat"], None)
