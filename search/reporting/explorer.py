"""The data of the map that a reader explores in the page. templates/explorer.js shows them."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from search.errors import one_line
from search.findings.attributes import beside, of_each_axis
from search.findings.space import Map
from search.findings.tables import Findings
from search.reporting.figures.drawing import CLASSES
from search.reporting.figures.maps import telling_classes, titles
from trainables.data.answers import Floats


def explorer_data(findings: Findings, looks: pd.DataFrame) -> dict[str, Any]:
    """Return the drawn objects and their maps. Objects are indices into `names`."""
    space = findings.space
    drawn = np.unique(np.concatenate([each.members for each in space.maps]))
    own = findings.difficulty[["answers", "difficulty"]].round(3)
    columns = beside(findings.object_columns, own, "model").iloc[drawn]
    nearest, colour = space.nearest, telling_classes(findings, 0, (0, 1))
    pairs = zip(
        drawn.searchsorted(nearest["neighbour"]).tolist(),
        _rounded(nearest["similarity"].to_numpy()),
        strict=True,
    )
    neighbours: list[list[Any]] = [[] for _ in drawn]
    for row, pair in zip(drawn.searchsorted(nearest["object"]), pairs, strict=True):
        neighbours[row].append(pair)
    return {
        "names": [*map(one_line, looks["name"].iloc[drawn])],
        "images": [*map(as_address, looks["thumbnail"].iloc[drawn])]
        if "thumbnail" in looks
        else None,
        "columns": [_column(str(name), column) for name, column in columns.items()],
        "colour": None if colour is None else list(columns).index(colour.name),
        "palette": CLASSES,
        "neighbours": neighbours,
        "maps": [
            _map(findings, each) | {"members": drawn.searchsorted(each.members).tolist()}
            for each in space.maps
        ],
    }


def as_address(png: bytes) -> str:
    """Return a thumbnail as a data URL in WebP, which takes about a tenth of the space."""
    Image.open(io.BytesIO(png)).save(file := io.BytesIO(), "WEBP", quality=80)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _column(name: str, column: "pd.Series[Any]") -> dict[str, Any]:
    is_number = pd.api.types.is_numeric_dtype(column)
    values = [
        None if pd.isna(each) else each if is_number else one_line(each) for each in column.tolist()
    ]
    return {
        "name": one_line(name),
        "values": values,
        "isQuantity": bool(is_number and column.nunique() > 2),
    }


def _map(findings: Findings, own: Map) -> dict[str, Any]:
    named = of_each_axis(findings.attributes)
    axes = (findings.space.axis_name(own.view + 1, axis + 1) for axis in range(len(own.shares)))
    return {
        "attributes": [one_line(named.get(axis, "")) for axis in axes],
        "title": ", ".join(titles(findings, own)),
        "shares": _rounded(own.shares),
        "widest": own.widest,
        "axes": _rounded(own.points.T),
        "intervals": None if own.intervals is None else _rounded(own.intervals.swapaxes(1, 2)),
        "tsne": _rounded(own.tsne.T) if own.has_tsne else None,
    }


def _rounded(values: Floats) -> list[Any]:
    """Return nested lists with four digits of each number, which keeps the page small."""
    return [_rounded(each) if values.ndim > 1 else float(f"{each:.4g}") for each in values]
