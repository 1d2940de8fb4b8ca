"""How much of a finding, such as an axis, a known attribute of the objects or workers explains."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

COLUMNS = {"attribute": "string", "count": "int64", "r2": "float64", "p_value": "float64"}
COLUMNS |= {"r": "float64", "highest": "string", "lowest": "string"}
_FEWEST = 5


def associations(findings: Mapping[Any, Any], attributes: pd.DataFrame) -> pd.DataFrame:
    """Regress each finding on each attribute: linearly for numbers, and by ANOVA for classes.

    A finding has a value, or a row of values, for each row of `attributes`. `r2` is adjusted for
    the number of classes, and `p_value` has Holm's correction over all rows of the result.
    Attributes with one class, or with fewer than two members per class on average, are left out.

    A finding with one value per row also gets a direction. `r` is its Pearson correlation with a
    numeric attribute, or with two classes, coded as 0 for the one that sorts first and 1 for the
    other. `highest` and `lowest` are the classes with the highest and the lowest mean.
    """
    rows = [
        {"finding": key, "attribute": name} | found
        for key, values in findings.items()
        for name, column in attributes.items()
        if (found := _regression(np.asarray(values, float).reshape(len(column), -1), column))
    ]
    table = pd.DataFrame(rows, columns=["finding", *COLUMNS]).astype(COLUMNS)
    ascending = table["p_value"].sort_values(kind="stable")
    return table.assign(p_value=(ascending * np.arange(len(table), 0, -1)).cummax().clip(upper=1))


def _regression(values: np.ndarray, column: "pd.Series[Any]") -> dict[str, Any] | None:
    known = column.notna().to_numpy() & np.isfinite(values).all(axis=1)
    if (count := int(known.sum())) < _FEWEST or (classes := column[known].nunique()) < 2:
        return None
    centred = values[known] - values[known].mean(axis=0)
    if pd.api.types.is_numeric_dtype(column):
        numbers = column[known].to_numpy(float)
        numbers = numbers / np.abs(numbers).max()
        numbers = numbers - numbers.mean()
        terms, fitted = 1, np.outer(numbers, numbers @ centred) / (numbers @ numbers)
    else:
        by_class = pd.DataFrame(centred).groupby(column[known].to_numpy())
        terms, fitted = classes - 1, by_class.transform("mean").to_numpy()
    if not (total := np.square(centred).sum()) or terms + 1 > count / 2:
        return None
    share, left = min(np.square(fitted).sum() / total, 1 - 1e-12), count - terms - 1
    rank = int(np.linalg.matrix_rank(centred))
    chance = fdtrc(terms * rank, left * rank, share / terms / (1 - share) * left)
    found = {"count": count, "r2": max(1 - (1 - share) * (count - 1) / left, 0), "p_value": chance}
    if values.shape[1] > 1:
        return found
    if pd.api.types.is_numeric_dtype(column):
        return found | {"r": np.copysign(np.sqrt(share), numbers @ centred[:, 0])}
    means = pd.Series(centred[:, 0]).groupby(column[known].astype(str).to_numpy()).mean()
    r = np.copysign(np.sqrt(share), means.iloc[-1]) if classes == 2 else np.nan
    return found | {"r": r, "highest": means.idxmax(), "lowest": means.idxmin()}
