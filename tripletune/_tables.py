"""A model's results as data frames, indexed by the user's ids."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from search.findings.ids import indices_of
from trainables.contract import MapModel
from trainables.errors import InputError, listing
from trainables.fitted.model import FittedModel, pair_measures

Quantity = Literal["similarity", "log_similarity", "distance"]
#: The most objects in a similarity matrix, which then takes 800 MB.
MOST_IN_MATRIX = 10_000


def embedding(fitted: FittedModel) -> pd.DataFrame:
    """Return a row for each object, with the views side by side if there are several."""
    count, views, dim = (points := _map(fitted).points).shape
    prefixes = [f"view{view}_" for view in range(1, views + 1)] if views > 1 else [""]
    columns = [f"{prefix}x{axis}" for prefix in prefixes for axis in range(1, dim + 1)]
    ids = _ids(fitted.objects, "object", fitted.integer_ids)
    return pd.DataFrame(points.reshape(count, -1), ids, columns, copy=True).sort_index()


def by_id(table: pd.DataFrame, kind: str, integer_ids: Sequence[str]) -> pd.DataFrame:
    """Return a table of objects or of workers, indexed by their ids in ascending order."""
    ids = _ids(table[kind].tolist(), kind, integer_ids)
    return table.drop(columns=kind).set_axis(ids).sort_index()


def similarity_matrix(
    fitted: FittedModel, quantity: Quantity, objects: Iterable[str | int] | None
) -> pd.DataFrame:
    if quantity not in get_args(Quantity):
        raise InputError(f"quantity must be one of {listing(get_args(Quantity))}, got {quantity}.")
    model, chosen = _map(fitted), np.array(indices_of(fitted.objects, objects, "model"), np.int64)
    if len(chosen) > MOST_IN_MATRIX:
        raise InputError(
            f"A similarity matrix can have at most {MOST_IN_MATRIX:,} objects, got "
            f"{len(chosen):,}. Select fewer with the argument objects."
        )
    every = _ids(fitted.objects, "object", fitted.integer_ids)
    chosen = every.argsort() if objects is None else chosen
    ids, groups = every[chosen].rename(None), np.array(fitted.groups or [0] * len(every))
    matrix = np.empty((len(ids), len(ids)))
    for row, first in enumerate(chosen):
        measures = pair_measures(model, groups, np.full(len(ids) - row, first), chosen[row:])
        matrix[row, row:] = matrix[row:, row] = measures[quantity]
    return pd.DataFrame(matrix, ids, ids, copy=False)


def _ids(ids: Sequence[str], kind: str, integer_ids: Sequence[str]) -> "pd.Index[Any]":
    return pd.Index([*map(int, ids)] if kind in integer_ids else list(ids), name=kind)


def _map(fitted: FittedModel) -> MapModel:
    if not isinstance(fitted.model, MapModel):
        raise InputError(f"{fitted.variant} has no embedding of the objects.")
    return fitted.model
