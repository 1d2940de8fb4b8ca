"""The figures of Tables 2 and 3 in Li, Endo and Kashima (ICONIP 2021)."""

import pandas as pd

DATASETS = ("food", "scene")

#: Data set, u, r, method, selected variant, category-based and aggregation-based accuracy. None
#: marks a figure that our copy of the paper does not give reliably. Its extracted text lacks the
#: aggregation accuracy of tste and crowd-tste, contradicts the paper's prose for Food's category
#: accuracy at r = 0.2, and gives two values for the aggregation accuracy of ste on Food at u = 10.
_FIGURES = (
    ("food", 5, 0.05, "ste", "", 0.8700, 0.7915),
    ("food", 5, 0.05, "crowd-ste", "-s-d", 0.8927, 0.8168),
    ("food", 5, 0.05, "tste", "", 0.8397, None),
    ("food", 5, 0.05, "crowd-tste", "-s-d", 0.8833, None),
    ("food", 5, 0.1, "ste", "", 0.9023, 0.8276),
    ("food", 5, 0.1, "crowd-ste", "-s-d", 0.9155, 0.8494),
    ("food", 5, 0.1, "tste", "", 0.8943, None),
    ("food", 5, 0.1, "crowd-tste", "-s-d", 0.9116, None),
    ("food", 5, 0.2, "ste", "", None, 0.8484),
    ("food", 5, 0.2, "crowd-ste", "-s-d", None, 0.8630),
    ("food", 5, 0.2, "tste", "", None, None),
    ("food", 5, 0.2, "crowd-tste", "-s-d", None, None),
    ("food", 3, 0.1, "ste", "", 0.8911, 0.8152),
    ("food", 3, 0.1, "crowd-ste", "-s-d", 0.9132, 0.8365),
    ("food", 3, 0.1, "tste", "", 0.8824, None),
    ("food", 3, 0.1, "crowd-tste", "-s-d", 0.9066, None),
    ("food", 10, 0.1, "ste", "", 0.9097, None),
    ("food", 10, 0.1, "crowd-ste", "-s", 0.9109, 0.8622),
    ("food", 10, 0.1, "tste", "", 0.9001, None),
    ("food", 10, 0.1, "crowd-tste", "-s-d", 0.9108, None),
    ("scene", 5, 0.05, "ste", "", 0.8531, 0.7826),
    ("scene", 5, 0.05, "crowd-ste", "-s-d", 0.9083, 0.8165),
    ("scene", 5, 0.05, "tste", "", 0.8166, None),
    ("scene", 5, 0.05, "crowd-tste", "-s", 0.8904, None),
    ("scene", 5, 0.1, "ste", "", 0.8978, 0.8203),
    ("scene", 5, 0.1, "crowd-ste", "-s", 0.9174, 0.8381),
    ("scene", 5, 0.1, "tste", "", 0.8828, None),
    ("scene", 5, 0.1, "crowd-tste", "-s-d", 0.9203, None),
    ("scene", 5, 0.2, "ste", "", 0.9219, 0.8403),
    ("scene", 5, 0.2, "crowd-ste", "-s", 0.9312, 0.8567),
    ("scene", 5, 0.2, "tste", "", 0.9184, None),
    ("scene", 5, 0.2, "crowd-tste", "-s-d", 0.9268, None),
    ("scene", 3, 0.1, "ste", "", 0.8732, 0.8042),
    ("scene", 3, 0.1, "crowd-ste", "-s-d", 0.9167, 0.8302),
    ("scene", 3, 0.1, "tste", "", 0.8672, None),
    ("scene", 3, 0.1, "crowd-tste", "-s", 0.9078, None),
    ("scene", 10, 0.1, "ste", "", 0.9176, 0.8357),
    ("scene", 10, 0.1, "crowd-ste", "-s-d", 0.9364, 0.8568),
    ("scene", 10, 0.1, "tste", "", 0.9076, None),
    ("scene", 10, 0.1, "crowd-tste", "-s-d", 0.9299, None),
)


def figures(dataset: str) -> pd.DataFrame:
    """Return a data set's figures by u, r and method, in columns such as published_food_variant."""
    names = ("variant", "category_accuracy", "aggregation_accuracy")
    rows = [
        (u, r, method, method + suffix, *scores)
        for name, u, r, method, suffix, *scores in _FIGURES
        if name == dataset
    ]
    columns = ["u", "r", "method", *(f"published_{dataset}_{name}" for name in names)]
    return pd.DataFrame(rows, columns=columns)
