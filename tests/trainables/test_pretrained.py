"""Features from the hub's models. Without the hub, the tests that need it skip."""

import json
import socket
import sys
from contextlib import nullcontext

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file, save_file

from trainables.data.images import Images, decode_images
from trainables.errors import InputError
from trainables.pretrained import pretrained_features

transformers = pytest.importorskip("transformers")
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
    with pytest.raises(InputError, match="could not be loaded from its files"):
        pretrained_features(str(tmp_path), ["cat"], None)


SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}
IMAGES = Images.of(np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8))


def tiny(folder, kind, seed=0, **keys):
    """Save a model of some kind with random weights, and what prepares its input."""
    torch.manual_seed(seed)
    if kind == "CLIP":
        config = transformers.CLIPConfig(
            text_config=SMALL | {"vocab_size": 9, "eos_token_id": 1, "bos_token_id": 0},
            vision_config=SMALL | {"image_size": 32, "patch_size": 16},
            projection_dim=5,
        )
        words = ["<|startoftext|>", "<|endoftext|>", "a</w>", "b</w>", "c</w>"]
        tokenizer = transformers.CLIPTokenizer(dict(zip(words, range(5), strict=True)), [])
        transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer).save_pretrained(
            folder
        )
    else:
        config = getattr(transformers, f"{kind}Config")(**SMALL, patch_size=56, **keys)
        transformers.ViTImageProcessor().save_pretrained(folder)
    (model := getattr(transformers, f"{kind}Model")(config)).save_pretrained(folder)
    return model.eval()


def test_clip_reads_the_images_if_there_are_any_and_else_the_names(tmp_path):
    model = tiny(tmp_path, "CLIP")
    of_names = pretrained_features(str(tmp_path), "abc", None)
    of_images = pretrained_features(str(tmp_path), "abc", IMAGES)
    assert (of_names.reads, of_images.reads, of_images.vectors.shape) == ("names", "images", (3, 5))
    text = model.text_model(torch.tensor([[0, 3, 1]])).pooler_output
    np.testing.assert_allclose(
        of_names.vectors[1], model.text_projection(text)[0].detach(), atol=1e-5
    )


def test_a_layer_is_that_hidden_state_and_all_come_from_one_pass(tmp_path, monkeypatch):
    model, done = tiny(tmp_path, "ViT"), []
    last = pretrained_features(str(tmp_path), "abc", IMAGES, layer=-1, on_done=done.append)
    with pytest.raises(InputError, match=r"has no layer 2\. Give one from 0 to 1"):
        pretrained_features(str(tmp_path), "abc", IMAGES, layer=2)
    pixels = torch.tensor(IMAGES.resized(slice(None), 224)).permute(0, 3, 1, 2) / 127.5 - 1
    states = model(pixels, output_hidden_states=True).hidden_states
    monkeypatch.setitem(sys.modules, "transformers", None)
    for layer, state in enumerate(states):
        found = pretrained_features(str(tmp_path), "abc", IMAGES, layer=layer).vectors
        expected = torch.cat([state[:, 0], state[:, 1:].mean(1)], 1).detach()
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert (last.vectors.tolist(), done) == (found.tolist(), [0])


def test_clips_layers_and_a_convolutional_networks_channels(tmp_path):
    tiny(tmp_path / "clip", "CLIP")
    of_images = pretrained_features(str(tmp_path / "clip"), "abc", IMAGES, layer=1)
    of_names = pretrained_features(str(tmp_path / "clip"), "abc", None, layer=1)
    assert (of_images.vectors.shape, of_names.vectors.shape) == ((3, 32), (3, 16))
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 12], depths=[1, 1])
    transformers.ResNetModel(config).save_pretrained(folder := tmp_path / "resnet")
    transformers.ViTImageProcessor().save_pretrained(folder)
    found = (pretrained_features(str(folder), "abc", IMAGES, None, layer) for layer in (0, 1, None))
    assert [features.vectors.shape[1] for features in found] == [4, 8, 12]


def test_a_model_that_masks_at_random_is_refused(tmp_path):
    tiny(tmp_path, "ViTMAE")
    before = torch.get_rng_state()
    with pytest.raises(InputError, match="gives different vectors each time"):
        pretrained_features(str(tmp_path), "abc", IMAGES)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("lacking", "matters"), [("pooler", False), ("layernorm.weight", True)])
def test_missing_weights_are_refused_if_the_vectors_depend_on_them(tmp_path, lacking, matters):
    tiny(tmp_path, "ViT")
    whole, path = pretrained_features(str(tmp_path), "abc", IMAGES), tmp_path / "model.safetensors"
    kept = {name: each for name, each in load_file(path).items() if not name.startswith(lacking)}
    save_file({name: each.clone() for name, each in kept.items()}, path, {"format": "pt"})
    with pytest.raises(InputError, match=f"lacks weights.*{lacking}") if matters else nullcontext():
        assert np.allclose(pretrained_features(str(tmp_path), "abc", IMAGES).vectors, whole.vectors)


def test_vectors_of_two_versions_are_never_mixed(tmp_path):
    tiny(tmp_path, "ViT")
    first = pretrained_features(str(tmp_path), "abc", IMAGES)
    tiny(tmp_path, "ViT", seed=1)
    second = pretrained_features(str(tmp_path), "abc", IMAGES)
    assert first.origin["revision"] != second.origin["revision"]
    assert not np.allclose(first.vectors, second.vectors)
    with pytest.raises(InputError, match="has changed since the features were made"):
        pretrained_features(str(tmp_path), "a", Images.of(IMAGES.pixels[:1]), first.revision)


def test_a_cached_model_loads_without_any_connection_even_if_it_names_a_kernel(
    tmp_path, monkeypatch
):
    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError("no network")

    commits, model = ["a" * 40, "b" * 40], tmp_path / "models--lab--tiny"
    for seed, commit in enumerate(commits):
        tiny(folder := model / "snapshots" / commit, "ViT", seed)
        config = json.loads((folder / "config.json").read_text())
        names = ("attn_implementation", "_attn_implementation_internal")
        (folder / "config.json").write_text(json.dumps(config | dict.fromkeys(names, "lab/kernel")))
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commits[1])
    attempts = []
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    latest = pretrained_features("lab/tiny", "abc", IMAGES)
    pinned = pretrained_features("lab/tiny", "abc", IMAGES, commits[0])
    assert ([pinned.revision, latest.revision], attempts) == (commits, [])
    assert not np.allclose(latest.vectors, pinned.vectors)
