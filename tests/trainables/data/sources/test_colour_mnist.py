"""The paper's data set and simulated workers, against its sections 4.1 and 4.2 and its Table 2."""

from collections import Counter

import numpy as np
import pytest

from trainables.data.sources.colour_mnist import (
    COLOUR_WEIGHTS,
    COLOURS,
    INVALID,
    ColourMnist,
    chosen_pair,
    colour_mnist,
    distances,
)

WHEEL = list(COLOURS)
# The queries are (red 1, red 2, green 2) and (red 1, orange 2, green 3).
COLOUR = np.array([[WHEEL.index(name) for name in ("red", x, "green")] for x in ("red", "orange")])
DIGIT = np.array([[1, 2, 2], [1, 2, 3]])
FIRST_TWO, LAST_TWO = 0, 2
#: By setting and worker: for each query d(i, ii), d(i, iii), d(ii, iii) and the more similar pair.
#: Setting 1's "same" is 0.
TABLE_2 = {
    (1, 1): [(0, 1, 1, FIRST_TWO), (1, 1, 1, INVALID)],
    (1, 2): [(1, 1, 0, LAST_TWO), (1, 1, 1, INVALID)],
    (2, 1): [(0, 4, 4, FIRST_TWO), (1, 4, 3, FIRST_TWO)],
    (2, 2): [(1, 1, 0, LAST_TWO), (1, 2, 1, INVALID)],
    (3, 1): [(0, 4, 4, FIRST_TWO), (1, 4, 3, FIRST_TWO)],
    (3, 2): [(0.3, 3.1, 2.8, FIRST_TWO), (1, 3.4, 2.4, FIRST_TWO)],
    (3, 3): [(0.7, 1.9, 1.2, FIRST_TWO), (1, 2.6, 1.6, FIRST_TWO)],
    (3, 4): [(1, 1, 0, LAST_TWO), (1, 2, 1, INVALID)],
}


@pytest.mark.parametrize(("setting", "worker"), TABLE_2)
def test_table_2(setting, worker):
    found = distances(setting, COLOUR_WEIGHTS[setting][worker - 1], COLOUR, DIGIT)
    table = np.column_stack([found / 10, chosen_pair(found)])
    np.testing.assert_allclose(table, TABLE_2[setting, worker])


def test_colours_lie_on_a_wheel_and_digits_on_a_line():
    colour = np.array([[WHEEL.index(name) for name in ("red", "yellow-green", "red-purple")]])
    assert distances(2, 10, colour, np.array([[0, 0, 0]])).tolist() == [[30, 10, 40]]
    assert distances(2, 0, colour, np.array([[9, 0, 9]])).tolist() == [[90, 0, 90]]


def test_each_part_has_ten_images_of_each_digit_in_each_colour_and_shares_none():
    digits = colour_mnist(ColourMnist())
    parts = [name.partition("-")[0] for name in digits.ids]
    assert set(Counter(zip(parts, digits.labels, strict=True)).values()) == {10}
    assert len(set(digits.labels)) == 100
    assert digits.pixels.shape == (2000, 28, 28, 3)
    assert len(np.unique(digits.pixels.any(axis=3).reshape(2000, -1), axis=0)) == 2000
    for label, image in zip(digits.labels, digits.pixels, strict=True):
        np.testing.assert_allclose(image.max(axis=(0, 1)), COLOURS[label.split()[0]], atol=3)
    ink = digits.pixels.any(axis=3).sum(axis=(1, 2))
    by_digit = [
        ink[[label[-1] == str(each) for label in digits.labels]].mean() for each in range(10)
    ]
    assert (np.argmin(by_digit), np.argmax(by_digit)) == (1, 0)


@pytest.mark.parametrize("setting", [1, 2, 3])
def test_every_answer_is_its_workers_one_nearest_pair(setting):
    digits = colour_mnist(ColourMnist(setting=setting))
    table = digits.rows.table.assign(part=digits.rows.extra["part"])
    assert set(table.value_counts(["part", "worker"])) == {1000 if setting == 3 else 2000}
    label = dict(zip(digits.ids, map(str.split, digits.labels), strict=True))
    weights = [1, 0.7, 0.3, 0] if setting == 3 else [1, 0]

    def distance(one, other, weight):
        hue = abs(WHEEL.index(label[one][0]) - WHEEL.index(label[other][0]))
        apart = np.array([min(hue, 10 - hue), abs(int(label[one][1]) - int(label[other][1]))])
        return np.dot(apart > 0 if setting == 1 else apart, [weight, 1 - weight])

    for *shown, odd, worker, part in table.itertuples(index=False):
        assert all(each.startswith(part) for each in shown)
        one, other = set(shown) - {odd}
        weight = weights[int(worker[-1]) - 1]
        rivals = distance(one, odd, weight), distance(other, odd, weight)
        assert distance(one, other, weight) < min(rivals) - 0.01
