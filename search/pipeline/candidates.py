"""Loading an alignment's candidates from files, pretrained models and attributes."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from search.config.sources import home, located, model_name
from search.config.spec import FeatureModel, shown
from search.errors import one_line
from search.findings.alignment.candidates import Candidate
from search.reporting.progress import Advance
from trainables.data.dataset import Dataset
from trainables.data.features import FeatureFile, Features, examine
from trainables.data.matrices import ROUNDING, MatrixFile
from trainables.data.readers.tables.frames import Frame
from trainables.data.side_tables.reading import Source, Spellings
from trainables.errors import InputError, about, collecting, counted, listing, quoted, suggest
from trainables.pretrained import PIXELS, pretrained_features

MOST_CANDIDATES = 100
_MOST_OF_ONE_COLUMN = 0.95
KINDS = ("vectors", "distances", "similarities", "model", "attribute")
_OR_VECTORS = ' If it holds vectors, put vectors: before its name, or write {"vectors": ...}.'
_HUB_NAME = re.compile(r"[\w-]+/[\w.-]+")
_DATA_FILE = re.compile(
    r".*\.(np[yz]|[ct]sv|txt|parquet|xlsx?|jsonl?|mat|gz|zip|pth?|pkl|h5)", re.I
)


@dataclass(frozen=True)
class _Request:
    """A parsed candidate. `kind` is one of `KINDS`, or None if a table's kind must be inferred."""

    kind: str | None
    value: Any
    layer: int | None = None


def load_candidates(
    given: Mapping[str, Any], dataset: Dataset, advance: Advance
) -> tuple[dict[str, Candidate], list[str]]:
    """Return the candidates by name and any notices, or raise InputError with all their errors.

    A value is a string, a `Frame`, or a dict with one of the `KINDS`. Pretrained models are slow,
    so they run only after all other candidates have been read without error.
    """
    if not 1 <= len(given) <= MOST_CANDIDATES:
        raise InputError(f"Give from 1 to {MOST_CANDIDATES} candidates, got {len(given):,}.")
    faults, requests, found, notices = list[str](), {}, {}, []
    for name, value in given.items():
        with collecting(faults), about(f"Candidate {quoted(name)}"):
            requests[name] = _request(value, dataset)
    for name, request in sorted(requests.items(), key=lambda item: item[1].kind == "model"):
        if faults and request.kind == "model":
            break
        with collecting(faults), about(prefix := f"Candidate {quoted(name)}"):
            found[name], said = _candidate(name, request, dataset, advance)
            notices += [f"{prefix}: {notice}" for notice in said]
    if faults:
        raise InputError(*faults)
    return {name: found[name] for name in given}, notices


def _request(value: Any, dataset: Dataset) -> _Request:
    if not isinstance(value, dict):
        if not (value and isinstance(value, str | Frame)):
            raise InputError(
                "give an array, a data frame, a path, or a dict with one of the keys "
                f"{listing(KINDS)}."
            )
        return _Request(None if isinstance(value, Frame) else _kind_of(value, dataset), value)
    if unknown := [key for key in value if key not in (*KINDS, "layer")]:
        remedy = suggest(unknown[0], KINDS) if len(value) < 3 else "Give vectors as a data frame."
        raise InputError(f"{unknown[0]} is not a known key. {remedy}")
    if len(kinds := [key for key in value if key in KINDS]) != 1:
        raise InputError(f"give exactly one of the keys {listing(KINDS)}.")
    kind, layer = kinds[0], value.get("layer")
    if layer is not None and (kind != "model" or not re.fullmatch(r"-?\d{1,6}", str(layer))):
        raise InputError(
            "layer applies only to a model, and is a whole number such as -1 for the last. Got "
            f"{shown(layer)}."
        )
    types, what = {
        "model": (str, "a name on the Hugging Face hub or a folder"),
        "attribute": (str | list, "the name of a column, or a list of names"),
    }.get(kind, (str | Frame, "an array, a data frame or a path"))
    if not (value[kind] and isinstance(value[kind], types)):
        raise InputError(f"{kind} must be {what}, got {shown(value[kind])}.")
    return _Request(kind, value[kind], None if layer is None else int(layer))


def _kind_of(text: str, dataset: Dataset) -> str | None:
    """Infer a candidate's kind from a string. A mistyped path is never sent to the model hub."""
    if os.path.isfile(path := home(text)):
        return None
    if text in (attributes := _attributes(dataset)):
        return "attribute"
    is_path = _DATA_FILE.fullmatch(text) or os.path.isdir(path.parent)
    if text == PIXELS or os.path.isdir(path) or (_HUB_NAME.fullmatch(text) and not is_path):
        return "model"
    if _DATA_FILE.fullmatch(text):
        prefix, colon, _ = text.partition(":")
        remedy = f" {suggest(prefix, KINDS)}" if colon and prefix[1:].isalpha() else ""
        raise InputError(f"{text}: no such file.{remedy}")
    known = f" The objects' attributes are {listing(attributes)}." if attributes.size else ""
    raise InputError(
        f"{text}: no such file, and no column of a table of objects (data.objects).{known} If it "
        f'is a pretrained model, write model:{text}, or in Python {{"model": "{text}"}}.'
    )


def _candidate(
    name: str, request: _Request, dataset: Dataset, advance: Advance
) -> tuple[Candidate, list[str]]:
    objects, spellings = dataset.answers.objects, dataset.spellings
    if request.kind == "attribute":
        names = [request.value] if isinstance(request.value, str) else request.value
        return _of_attributes([*map(str, names)], dataset), []
    if request.kind == "model":
        model, stage = model_name(FeatureModel(model=request.value)), one_line(f"running {name}")
        features = pretrained_features(
            model,
            objects,
            dataset.images,
            layer=request.layer,
            on_done=lambda done: advance(done, len(objects), stage),
        )
        return _of_vectors(_in_words(features, request.layer), features, dataset, model)
    source = located(request.value)
    origin = "" if isinstance(source, Frame) else f" from {_readable(source).name}"
    if file := _matrix_file(request.kind, source, spellings):
        try:
            matrix = file.matrix(spellings)
        except InputError as error:
            raise InputError(f"{error}{'' if request.kind else _OR_VECTORS}") from None
        kind = request.kind or _by_diagonal(matrix, source)
        similarities = matrix if kind == "similarities" else -matrix
        return Candidate.of_similarities(f"a matrix of {kind}{origin}", similarities), []
    features = (table := FeatureFile.read(source, spellings)).features(spellings)
    description = f"vectors of {counted(features.vectors.shape[1], 'number')}{origin}"
    candidate, notices = _of_vectors(description, features, dataset, source)
    return candidate, [*filter(None, [table.doubt]), *notices]


def _readable(path: Path) -> Path:
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file.")
    if path.suffix.lower() in (".npz", ".pt", ".pth", ".h5"):
        raise InputError(f"{path}: such files are not read. Save one array with numpy.save.")
    return path


def _matrix_file(kind: str | None, source: Source, spellings: Spellings) -> MatrixFile | None:
    if kind:
        return None if kind == "vectors" else MatrixFile.read(source, spellings)
    with suppress(InputError):  # It is then read as vectors, and that reader reports errors.
        if (file := MatrixFile.read(source, spellings)).is_matrix(spellings):
            return file
    return None


def _of_vectors(
    description: str, features: Features, dataset: Dataset, source: object
) -> tuple[Candidate, list[str]]:
    objects = np.array(dataset.answers.objects, object)
    if features.vectors.shape[1] == 1:
        raise InputError(
            f"{source}: has a single column, so cosine similarities are meaningless. If it is a "
            "quantity, put it in the table of objects and name that column as an attribute. If it "
            "lists the distances of all pairs, make it square with "
            "scipy.spatial.distance.squareform."
        )
    notices = examine(features, list(objects), source, uses_constants=True)
    if len(zeros := objects[~features.vectors.any(axis=1)]):
        notices.append(f"These vectors are all zeros, and get a cosine of 0: {listing(zeros, 5)}.")
    squares = np.square(features.vectors, dtype=float).sum(axis=0)
    if len(squares) > 2 and squares.max() > _MOST_OF_ONE_COLUMN * squares.sum():
        column = features.columns[squares.argmax()] if features.columns else squares.argmax()
        notices.append(
            f"The column {quoted(str(column))} is so large that the others hardly count in a "
            "cosine. If it is an id or in another unit, drop it or standardise the columns."
        )
    return Candidate.of_vectors(description, features), notices


def _in_words(features: Features, layer: int | None) -> str:
    if features.model == PIXELS:
        return "the images' RGB values at 16 by 16 pixels"
    name = f"{features.model} at revision {str(features.revision)[:7]}"
    if os.path.isabs(folder := str(features.model)):  # Reports are shared, and so show no path.
        name = os.path.basename(folder)
    part = {None: "the output", -1: "the last layer"}.get(layer, f"layer {layer}")
    return f"{part} of {name}, applied to the {features.reads}"


def _by_diagonal(matrix: Any, source: object) -> str:
    """Tell distances from similarities, given that every object is most similar to itself."""
    lead, rounding = matrix.diagonal()[:, None] - matrix, ROUNDING * np.abs(matrix).max()
    if (lead <= rounding).all() == (lead >= -rounding).all():
        raise InputError(
            f"{source}: is a square matrix, and its diagonal does not show whether it holds "
            "distances or similarities. Put distances:, similarities: or vectors: before its "
            'name, or in Python write {"distances": ...} and so on.'
        )
    return "distances" if (lead <= rounding).all() else "similarities"


def _attributes(dataset: Dataset) -> pd.DataFrame:
    """Return the objects' attributes, and their labels under both names that a table may use."""
    table = dataset.attributes.copy()
    for name in ("label", "category") if dataset.labels else ():
        if name not in table:
            table[name] = pd.Series(dataset.labels, dtype="string").replace("", None)
    return table


def _of_attributes(names: list[str], dataset: Dataset) -> Candidate:
    table, objects = _attributes(dataset), np.array(dataset.answers.objects, object)
    for name in names:
        if name not in table:
            remedy = "Give a table of objects that has it, as data.objects."
            raise InputError(
                f"the objects have no attribute {quoted(name)}. "
                f"{suggest(name, table.columns) if table.size else remedy}"
            )
        if len(blank := objects[table[name].isna().to_numpy()]):
            raise InputError(
                f"{quoted(name)} is blank for {counted(len(blank), 'object')}: {listing(blank)}. "
                "Fill it in, in the table of objects."
            )
        if table[name].nunique() == 1:
            raise InputError(f"all objects have the same {quoted(name)}. Name another attribute.")
    kinds = {name: pd.api.types.is_numeric_dtype(table[name]) for name in names}
    read = (f"{name} as {'a quantity' if kinds[name] else 'classes'}" for name in kinds)
    description = f"the attribute{'s' if len(kinds) > 1 else ''} {listing(read)}"
    return Candidate.of_attributes(description, table[list(kinds)])
