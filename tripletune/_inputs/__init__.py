"""Conversion of Python arguments into the answers and keys that the commands read."""

import json
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from search.config.sources import home, whole_paths
from search.config.spec import NO_SOURCE, DataSpec, parse_section
from trainables.data.answers import Query
from trainables.data.dataset import Dataset
from trainables.data.readers.form import COMMON_ROLES, Columns, Form
from trainables.data.readers.reading import read_questions
from trainables.data.readers.rows import Rows
from trainables.data.readers.tables.frames import Frame
from trainables.errors import InputError, listing
from tripletune._inputs.arrays import ARRAY_LAYOUTS, with_layout

FileName: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = pd.DataFrame | ArrayLike | FileName | Sequence[FileName]
#: A table of features, objects or workers.
SideTable: TypeAlias = pd.DataFrame | ArrayLike | FileName

#: The key in `attrs` under which `read_answers` records the `data` keys that describe the objects.
ORIGIN = "tripletune"
SOURCES = ("path", "dataset", "simulate")
_SIDE_TABLES = ("features", "objects", "workers")


class _TableReference(str):
    """A reference to a side table that can be stored in a data frame's `attrs`.

    It is a short string, because pandas copies, compares and saves `attrs`.
    """

    PREFIX = "in memory: "
    table: Frame

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @classmethod
    def of(cls, table: Frame) -> Self:
        held = cls(cls.PREFIX + uuid.uuid4().hex)
        held.table = table
        return held


def as_document(value: Any) -> Any:
    """Convert a value to dicts, lists and strings, as if read from YAML. Side tables are kept."""
    if isinstance(value, Mapping):
        return {
            as_document(key): as_side_table(item, name)
            if (name := str(key).removeprefix("data.")) in _SIDE_TABLES and is_table(item)
            else as_document(item)
            for key, item in value.items()
        }
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, type):  # A custom estimator.
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [as_document(item) for item in value]
    return None if value is None else str(value)


def with_answers(
    keys: Mapping[str, Any], answers: Source | None, y: ArrayLike | None = None
) -> tuple[dict[str, Any], Frame | None]:
    """Return a `data` block that reads the given answers, and their frame if they are in memory."""
    if answers is None:
        return dict(keys), None
    keys = {key: value for key, value in keys.items() if key not in SOURCES and value is not None}
    if paths := _paths(answers, y):
        return keys | {"path": paths}, None
    frame, named = _frame(answers), keys.get("columns")
    if not keys.keys() & {"layout", "columns"}:
        frame, layout = with_layout(frame, y, "anchored")
        keys |= {"layout": layout} if layout else {}
    elif not frame.has_header:
        numbered = isinstance(named, dict) and named.keys() - set(COMMON_ROLES)
        keys = ({"header": "false"} if numbered else {"layout": ARRAY_LAYOUTS["anchored"]}) | keys
    origin = dict(frame.frame.attrs.get(ORIGIN, {}))
    names = json.loads(origin.pop("names", "{}"))
    for key in (origin.keys() & {*_SIDE_TABLES, "images"}) - keys.keys():
        if isinstance(source := origin[key], _TableReference):
            origin[key] = source.table
        elif isinstance(source, str) and source.startswith(_TableReference.PREFIX):
            del origin[key]  # Saving the answers as Parquet lost the table itself.
        elif isinstance(source, str) and not os.path.exists(source):
            raise InputError(
                f"{source}: no longer exists, but read_answers recorded it in the data frame's "
                f"attrs as its {key}. Restore it, or call answers.attrs.clear() to do without it."
            )
    return origin | keys, replace(frame, names={} if "objects" in keys else names)


def data_spec(keys: Mapping[str, Any], frame: Frame | None) -> DataSpec:
    faults: list[str] = []
    if not (data := parse_section(DataSpec, "data", keys, faults)):
        raise InputError(*faults)
    if not (data.has_source or frame):
        raise InputError(NO_SOURCE)
    return data


def origin_of(data: DataSpec, dataset: Dataset | None = None) -> dict[str, Any]:
    """Return the `data` keys that a later fit or search needs.

    They describe the objects, and name the data's source so that it can be credited.
    """
    keys = data.model_dump(include={"simulate", "dataset", "image_size"}, exclude_none=True)
    keys |= whole_paths(data) | {
        key: _TableReference.of(getattr(data, key)) for key in data.in_memory
    }
    if dataset and dataset.names:
        keys["names"] = json.dumps(dict(dataset.names))
    if dataset and (features := dataset.features) and not features.model:
        # Index the table by id, so that it also works for a subset of the answers that lacks the
        # first object.
        ids = pd.Index(dataset.ids, name="id")
        table = pd.DataFrame(features.vectors, ids, list(features.columns) or None)
        if "features" in data.in_memory or not features.columns:
            keys["features"] = _TableReference.of(Frame(table, "the features"))
    return keys


def questions(
    given: Source,
    y: ArrayLike | None,
    query: Query,
    columns: Columns,
    form: Form,
    objects: Sequence[str],
    workers: Sequence[str],
) -> tuple[Rows, Frame | None]:
    """Read the rows that a model is asked about, as `read_questions` does."""
    if paths := _paths(given, y):
        if len(paths) > 1:
            raise InputError(f"Give one file or folder to predict for, got {listing(paths)}.")
        return read_questions(home(paths[0]), query, columns, objects, workers, form), None
    frame, layout = with_layout(_frame(given), y, query)
    if layout:
        columns, form = {}, Form(layout)
    return read_questions(frame, query, columns, objects, workers, form), frame


def labels_of(rows: Rows, frame: Frame | None) -> "pd.Index[Any] | None":
    """Return the data frame's index, or None unless each row read was one row of the frame."""
    one_each = frame and rows.used is not None and len(rows.used) == len(frame.frame)
    return frame.frame.index if frame and one_each else None


def as_path(given: FileName, name: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        shown = type(given).__name__ if is_table(given) else repr(given)
        raise InputError(f"{name} must be a path, got {shown}.")
    return home(os.fspath(given))


def as_features(given: SideTable) -> Path | Frame:
    if isinstance(given, str | os.PathLike):
        return as_path(given, "features")
    return as_side_table(given, "features")


def as_side_table(given: Any, name: str) -> Frame:
    """Return a copy of a data frame or an array of features, objects or workers."""
    given = given.float() if str(getattr(given, "dtype", "")) == "torch.bfloat16" else given
    given = given.detach().cpu().numpy() if hasattr(given, "detach") else given
    given = given.toarray() if hasattr(given, "nnz") else given
    try:
        table = pd.DataFrame(given.to_pandas() if hasattr(given, "to_pandas") else given, copy=True)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a data frame, an array with two dimensions or a path, got "
            f"{type(given).__name__}{getattr(given, 'shape', '')}."
        ) from None
    if table.columns.size == 0 or not len(table):
        raise InputError(f"{name} is empty, with the shape {table.shape}.")
    return Frame(table, f"the {name}")


def is_table(given: Any) -> bool:
    is_nested = isinstance(given, list) and bool(given) and isinstance(given[0], list | tuple)
    return is_nested or bool(getattr(given, "shape", ()))


def _paths(given: Any, y: ArrayLike | None) -> list[str]:
    several = given if isinstance(given, list | tuple) else [given]
    are_paths = all(isinstance(item, str | os.PathLike) for item in several)
    if several and are_paths and y is not None:
        raise InputError("y cannot be used with a file, which holds its own answers. Leave y out.")
    return [os.fspath(item) for item in several] if are_paths else []


def _frame(given: Any) -> Frame:
    if isinstance(given, list | tuple) and any(isinstance(item, pd.DataFrame) for item in given):
        raise InputError("The answers are a list of data frames. Join them with pandas.concat.")
    if hasattr(given, "nnz"):
        raise InputError(
            "The answers are a sparse array. Give a row for each answer, as cblearn's "
            'check_query_response(X, None, result_format="list-order") returns them.'
        )
    if hasattr(given, "to_pandas"):  # Polars or Arrow. An array would lose the column names.
        given = given.to_pandas()
    try:
        table = given if isinstance(given, pd.DataFrame) else pd.DataFrame(given)
    except (TypeError, ValueError):
        raise InputError(
            "The answers must be a data frame, an array with a row for each answer, or the path "
            f"of a file, got {type(given).__name__}{getattr(given, 'shape', '')}."
        ) from None
    frame = Frame(table, "the data frame")
    if not (frame.has_header or table is given):
        frame = Frame(table, "the array")
    if table.empty:
        raise InputError(f"{frame}: is empty, with the shape {table.shape}. Give some answers.")
    return frame
