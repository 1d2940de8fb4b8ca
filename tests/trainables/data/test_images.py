"""Images as people have them, and the table of objects."""

import unicodedata

import numpy as np
import pytest
from PIL import Image

from trainables.data.images import decode_images
from trainables.data.objects import with_objects
from trainables.data.readers.reading import read_answers
from trainables.errors import InputError

RED, BLUE, WHITE, GREY = (255, 0, 0), (0, 0, 255), (255, 255, 255), (100, 100, 100)


def halves(left, right, mode="RGB"):
    image = Image.new(mode, (32, 32), right)
    image.paste(Image.new(mode, (16, 32), left))
    return image


def palette(*colours):
    image = halves(0, 1, "P")
    image.putpalette([value for colour in colours for value in colour])
    return image


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif}


SIDEWAYS = halves(RED, BLUE).rotate(90)
#: A file's name, image and options, and the colours that it shows on the left and on the right.
FILES = [
    ("rgb.png", halves(RED, BLUE), {}, RED, BLUE),
    ("rgb.jpg", halves(RED, BLUE), {}, RED, BLUE),
    ("rgb.webp", halves(RED, BLUE), {"lossless": True}, RED, BLUE),
    ("cmyk.jpg", halves(RED, BLUE).convert("CMYK"), {}, RED, BLUE),
    ("grey.png", halves(100, 255, "L"), {}, GREY, WHITE),
    ("deep.png", halves(100 * 257, 65535, "I;16"), {}, GREY, WHITE),
    ("bits.png", halves(0, 1, "1"), {}, (0, 0, 0), WHITE),
    ("palette.png", palette(RED, BLUE), {}, RED, BLUE),
    ("clear-palette.png", palette(RED, BLUE), {"transparency": 1}, RED, WHITE),
    ("clear-grey.png", halves((100, 255), (0, 0), "LA"), {}, GREY, WHITE),
    ("clear.png", halves((*RED, 255), (0, 0, 0, 155), "RGBA"), {}, RED, GREY),
    ("clear.webp", halves((*RED, 255), (0, 0, 0, 0), "RGBA"), {"lossless": True}, RED, WHITE),
    ("sideways.jpg", SIDEWAYS, turned(6), RED, BLUE),
    ("sideways.png", SIDEWAYS, turned(6), RED, BLUE),
    ("mirrored.webp", halves(BLUE, RED), turned(2) | {"lossless": True}, RED, BLUE),
    ("bad-exif.png", halves(RED, BLUE), {"exif": b"Exif\0\0garbagegarbage"}, RED, BLUE),
    ("really-a-png.jpg", halves(RED, BLUE), {"format": "PNG"}, RED, BLUE),
]


@pytest.mark.parametrize(
    ("name", "image", "options", "left", "right"), FILES, ids=[each[0] for each in FILES]
)
def test_a_file_shows_what_a_browser_would(tmp_path, name, image, options, left, right):
    image.save(tmp_path / name, **options)
    (pixels,) = decode_images([tmp_path / name]).pixels
    assert pixels.shape == (32, 32, 3)
    np.testing.assert_allclose(pixels[[2, 29], 4], [left] * 2, atol=8)
    np.testing.assert_allclose(pixels[[2, 29], 27], [right] * 2, atol=8)


def test_mixed_sizes_become_squares_and_keep_their_proportions(tmp_path):
    sizes = {"wide": (400, 100), "tall": (4, 8), "line": (900, 1)}
    for name, size in sizes.items():
        Image.new("RGB", size, RED).save(tmp_path / f"{name}.png")
    paths = [tmp_path / f"{name}.png" for name in sizes]
    usual, small = decode_images(paths), decode_images(paths, 16)
    red = (usual.pixels == RED).all(axis=3)
    assert red.any(axis=1).sum(axis=1).tolist() == [64, 32, 64]
    assert red.any(axis=2).sum(axis=1).tolist() == [16, 64, 1]
    assert (usual.pixels[~red] == 255).all()
    assert small.size == 16
    assert small.fingerprint != usual.fingerprint == decode_images(paths, 64).fingerprint
    np.testing.assert_array_equal(decode_images(paths[1:2], 64).pixels[0], usual.pixels[1])


@pytest.fixture
def study(write, tmp_path):
    """The study of one answer about every three ids, with a table of objects and red images."""

    def study(ids, table=None, images=None, folder="images"):
        lines = [",".join([*ids[at : at + 3], ids[at + 1]]) for at in range(len(ids) - 2)]
        rows = read_answers([write("\n".join(["anchor,left,right,choice", *lines]))])
        for red, name in enumerate(images or ()):
            path = write(b"", f"images/{name}")
            Image.new("RGB", (8, 8), (red, 0, 0)).save(path, "PNG")
        file = table and write(table, "objects.csv")
        return with_objects(rows, file, tmp_path / folder if images and folder else None)

    return study


def reds(dataset):
    return dict(zip(dataset.answers.objects, dataset.images.pixels[:, 0, 0, 0], strict=True))


def test_an_id_is_a_stem_a_file_name_or_a_path(study):
    apart = unicodedata.normalize("NFD", "café.png")
    files = ["007.PNG", "7.jpg", "1.10.webp", "sub/b.jpeg", "x/c.png", "y/c.png", apart, "._7.jpg"]
    ids = ["007", "7", "1.10", "b.jpeg", "x/c", "y/c.png", "café"]
    assert reds(study(ids, images=files)) == {name: red for red, name in enumerate(ids)}


def test_every_missing_or_unreadable_image_is_named(study, write, tmp_path, monkeypatch):
    write("<html>", "images/text.png")
    noise = np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "whole.png")
    write((tmp_path / "whole.png").read_bytes()[:600], "images/cut.png")
    write(b"", "images/empty.jpg")
    Image.new("L", (30, 30)).save(tmp_path / "images" / "vast.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500)
    ids = ["cut", "empty", "fine", "gone", "lost", "text", "twice", "vast"]
    with pytest.raises(InputError) as error:
        study(ids, images=["fine.png", "twice.png", "twice.jpg"])
    expected = ['no image of "gone"', 'no image of "lost"', '"twice" has several images']
    expected += ["cut.png: damaged image", "empty.jpg: not a PNG", "text.png: not a PNG"]
    expected += ["vast.png: has more than 500 pixels"]
    for fault, words in zip(error.value.faults, expected, strict=True):
        assert words in fault


def test_names_stand_for_ids_and_labels_and_images_follow_them(study):
    table = (
        "ID;Name;Label;image\n1.0;pear;fruit;\n2.0;apple;fruit;other.png\n3.0;;;\n9.0;unused;x;\n"
    )
    dataset = study(["1", "2", "3"], table, images=["1.png", "other.png", "3.png"])
    assert reds(dataset) == {"3": 2, "apple": 1, "pear": 0}
    assert dataset.labels == ("", "fruit", "fruit")
    assert dataset.names == {"1": "pear", "2": "apple"}
    assert dataset.rows.table.iloc[0].tolist() == ["pear", "apple", "3", "apple"]


def test_without_a_folder_images_are_beside_the_table(study):
    table = "id,image\na,images/x.png\nb,images\\y.png\nc,images/x.png\n"
    dataset = study(list("abc"), table, images=["x.png", "y.png"], folder=None)
    assert reds(dataset) == {"a": 0, "b": 1, "c": 0}
    assert dataset.labels is None


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("key,class\nz,x\n", "no column holds the objects .* The header is key, class"),
        ("id,label\na,x\n", "no row for 2 objects of the answers: b, c"),
        ("id,label\na,x\nb,x\nc,y\na,y\n", 'line 5: the id "a" is on line 2 too'),
        ("id,name\na,x\nb,c\nc,\n", 'line 4: the name "c" is on line 3 too'),
        ("id,image\na,a.png\nb,b.png\nc,c.png\n", r"(?s)a.png: cannot be read.*c.png: cannot"),
        ("\n", "no header found"),
    ],
)
def test_a_faulty_table_of_objects_is_refused(study, table, message):
    with pytest.raises(InputError, match=message):
        study(list("abc"), table)


def test_the_real_images_are_found_by_their_ids(real_data):
    roles = ("anchor", "left", "right", "choice")
    names = ("head_filename", "left_filename", "right_filename", "winner_filename")
    shapes = read_answers(
        [real_data / "shapes/responses.csv"], dict(zip(roles, names, strict=True))
    )
    fruit = read_answers([real_data / "fruit/answers.csv"])
    for name, rows, count in (("fruit", fruit, 30), ("shapes", shapes, 64)):
        pixels = with_objects(rows, None, real_data / name / "images").images.pixels
        assert len(np.unique(pixels, axis=0)) == count
