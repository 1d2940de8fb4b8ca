"""A map labels every object that it can label legibly, and no label hides another."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from search.reporting.figures.drawing import styled
from search.reporting.figures.labels import free_spots
from search.reporting.figures.maps import map_picture
from tests.search.reporting.legibility import drawn_texts, faults


def overlaps(low, high):
    apart = ((low[:, None] >= high - 1e-9) | (high[:, None] <= low + 1e-9)).any(axis=2)
    return int(np.triu(~apart, 1).sum())


@given(st.integers(0, 2**16), st.integers(1, 60), st.sampled_from([0, 0.02, 0.3]), st.booleans())
def test_boxes_stay_inside_and_apart_even_if_all_dots_are_at_one_point(seed, count, spread, avoid):
    random = np.random.default_rng(seed)
    dots = 300 * (0.5 + spread * random.normal(size=(count, 2))).clip(0, 0.999)
    boxes = np.column_stack([random.uniform(5, 70, count), np.full(count, 8)])
    centres = free_spots(dots, boxes, 300, avoid)
    low, high = centres - boxes / 2, centres + boxes / 2
    assert (overlaps(low, high), low.min() >= 0, high.max() <= 300) == (0, True, True)


def test_a_box_with_free_space_stands_on_its_dot():
    dots = np.array([[50.0, 50], [200, 120]])
    np.testing.assert_allclose(free_spots(dots, np.full((2, 2), 30), 300, False), dots, atol=1)


@pytest.mark.parametrize("count", [12, 400])
def test_the_names_of_a_crowded_map_are_all_there_legible_and_apart(count):
    places = np.random.default_rng(0).normal(size=(count, 2)) ** 3
    names = [f"{'W' * (at % 9)}il {at}" for at in range(count)]
    picture = map_picture(
        "map", "", lambda: (places, ["x", "y"]), pd.DataFrame({"name": names}), None
    )
    with styled():
        figure = Figure(figsize=(picture.width, picture.height), layout="tight")
        axes = picture.on(figure.add_subplot())
        figure.draw_without_rendering()
        boxes = np.array(
            [each.get_window_extent().padded(-0.7).get_points() for each in axes.texts]
        )
    assert [each.get_text() for each in axes.texts] == names
    assert all(each.get_visible() for each in axes.texts)
    assert min(each.get_fontsize() for each in axes.texts) == 7
    assert overlaps(boxes[:, 0], boxes[:, 1]) == 0


@pytest.mark.parametrize("images", [False, True], ids=["names", "images"])
def test_a_small_map_labels_as_many_objects_as_fit_and_more_when_it_grows(images):
    points = np.random.default_rng(0).normal(size=(60, 2))
    looks = pd.DataFrame({"name": [f"object number {at}" for at in range(60)]})
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    looks = looks.assign(thumbnail=png.getvalue()) if images else looks
    figure, counts = Figure(figsize=(2, 2)), []
    map_picture("map", "", lambda: (points, ["", ""]), looks, None).with_pyplot(
        figure.add_subplot()
    )
    for side in (2, 6):
        figure.set_size_inches(side, side)
        assert faults(figure) == []
        counts.append(len(drawn_texts(figure)))
    assert 8 <= counts[0] < counts[1] == 60
