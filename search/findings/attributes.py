"""How the objects' attributes relate to the axes, and the workers' to the way that they answer."""

import numpy as np
import pandas as pd

from search.findings.people import People
from search.findings.space import Space
from trainables.stats.associations import associations

#: An attribute is named in the report if its corrected p-value is below this.
LEVEL = 0.05
#: An axis is named after an attribute only if that explains this share of its variance.
NAMING_R2 = 0.25
#: The findings about workers: their cluster, and what precedes the name of an axis.
VIEWPOINT, WEIGHT_ON = "viewpoint", "weight on "


def of_axes(space: Space, attributes: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each axis and attribute. It is empty if components have separate axes."""
    axes = {space.axis_name(*key): each for key, each in space.coordinates.items()}
    return associations(axes if space.has_common_axes else {}, attributes)


def of_workers(people: People, agreement: "pd.Series[float]", known: pd.DataFrame) -> pd.DataFrame:
    """Relate each attribute to the workers' agreement, and to any clusters and weights.

    Weights enter as their ranks among the workers. They are skewed, and one extreme worker would
    otherwise make an unrelated attribute significant far too often.
    """
    findings = {"agreement": agreement.to_numpy()}
    if people.is_known and len(people.sizes) > 1:
        findings[VIEWPOINT] = np.eye(len(people.sizes))[people.membership.argmax(axis=1)]
    space = people.space
    for key, shares in zip(space.coordinates, people.worker_shares.T, strict=True):
        # The shares of a model's only axis differ by rounding error alone.
        if space.has_common_axes and pd.Series(shares).std() > 1e-9:
            findings[WEIGHT_ON + space.axis_name(*key)] = pd.Series(shares).rank().to_numpy()
    return associations(findings, known)


def clear(table: pd.DataFrame) -> pd.DataFrame:
    """Return the significant rows, the strongest first."""
    return table[table["p_value"] < LEVEL].sort_values("r2", ascending=False, kind="stable")


def of_each_axis(table: pd.DataFrame) -> dict[str, str]:
    """Return the attribute that explains each axis best, for the axes that one explains well."""
    found = clear(table[table["about"] == "objects"])
    best = found[found["r2"] >= NAMING_R2].drop_duplicates("finding").sort_index()
    return dict(zip(best["finding"], best["attribute"], strict=True))


def beside(table: pd.DataFrame, known: pd.DataFrame, whose: str) -> pd.DataFrame:
    """Join the user's columns to a table. A name that is taken gets `whose` as a prefix."""
    names = list(table)
    for name in known:
        while name in names:
            name = f"{whose}_{name}"
        names.append(name)
    return pd.concat([table, known], axis=1).set_axis(names, axis=1) if known.size else table
