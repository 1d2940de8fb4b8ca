"""Every object on a map for print has a label, and none hides another."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from search.reporting.figures.drawing import styled
from search.reporting.figures.labels import free_spots
from search.reporting.figures.maps import map_picture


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


def test_a_box_with_room_stands_on_its_dot():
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
    assert min(each.get_fontsize() for each in axes.texts) == 7
    assert overlaps(boxes[:, 0], boxes[:, 1]) == 0
