"""What is known of the objects beside the answers: their names, labels and images."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trainables.data.answers import ROLES, Query
from trainables.data.dataset import Dataset
from trainables.data.faults import InputError, counted, listing
from trainables.data.ids import as_ids
from trainables.data.image_folder import ImageFolder
from trainables.data.images import Images, decode_images
from trainables.data.layouts import find_column
from trainables.data.reading import Rows
from trainables.data.text_table import read_text_table

COLUMNS = ("id", "name", "label", "image")


def with_objects(
    rows: Rows, file: Path | None, folder: Path | None, size: int | None = None
) -> Dataset:
    """The study, with what a table of objects and a folder of images say. Either may be absent."""
    if not file and not folder:
        return Dataset.from_rows(rows)
    ids = sorted(set(rows.table[list(ROLES[rows.query])].to_numpy().ravel()))
    table = pd.DataFrame({"id": ids, "name": ids, "label": "", "image": ""}, dtype=object)
    if file:
        table = read_objects(file, ids)
    names = {old: new for old, new in zip(table["id"], table["name"], strict=True) if old != new}
    dataset = Dataset.from_rows(replace(rows, table=renamed(rows.table, rows.query, names)))
    table = table.set_index("name", drop=False).loc[list(dataset.answers.objects)]
    images = None
    if file and not folder and (table["image"] != "").any():
        folder = file.parent
    if folder:
        images = _images(table, folder, size)
    labels = tuple(table["label"]) if (table["label"] != "").any() else None
    return replace(dataset, images=images, labels=labels, names=names)


def renamed(table: pd.DataFrame, query: Query, names: Mapping[str, str]) -> pd.DataFrame:
    """A table in the plain layout, with names in place of the ids that have one."""
    if not names:
        return table
    return table.assign(
        **{role: table[role].map(lambda cell: names.get(cell, cell)) for role in ROLES[query]}
    ).astype(object)


def read_objects(path: Path, ids: Collection[str]) -> pd.DataFrame:
    """The rows of these ids, with all COLUMNS. An object without a name goes by its id."""
    faults: list[str] = []
    raw = read_text_table(path, faults, "object")
    try:
        found = {name: find_column(list(raw.columns), name) for name in COLUMNS}
    except InputError as error:
        raise InputError(*(f"{path}: {fault}" for fault in error.faults), *faults) from None
    if not found["id"] or not any(found[name] for name in COLUMNS[1:]):
        raise InputError(
            f"{path}: a table of objects has the column id, and any of name, label and image. "
            f"This has: {listing(raw.columns)}."
        )
    wanted = set(ids)
    table = pd.DataFrame(
        {
            name: as_ids(raw[column], wanted if name == "id" else ()) if column else ""
            for name, column in found.items()
        },
        dtype=object,
    )
    if missing := sorted(wanted - set(table["id"])):
        faults.append(
            f"{path}: no row for {counted(len(missing), 'object')} of the answers: "
            f"{listing(missing)}. Give every object a row."
        )
    table = table[table["id"].isin(wanted)].drop_duplicates()
    table = table.assign(name=table["name"].mask(table["name"] == "", table["id"]))
    faults += _repeats(path, table, "id", "Keep one row for it.")
    faults += _repeats(path, table.drop_duplicates("id"), "name", "Give each object its own.")
    if faults:
        raise InputError(*faults)
    return table


def _repeats(path: Path, table: pd.DataFrame, column: str, remedy: str) -> list[str]:
    lines = {cell: line for line, cell in reversed(list(table[column].items()))}
    return [
        f'{path}, line {line}: the {column} "{cell}" is on line {lines[cell]} too. {remedy}'
        for line, cell in table[column].items()
        if line != lines[cell]
    ]


def _images(table: pd.DataFrame, folder: Path, size: int | None) -> Images:
    """Raises InputError that names every image which is missing or cannot be read."""
    files = ImageFolder(folder) if (table["image"] == "").any() else None
    paths, faults = [], []
    for row in table.to_dict("records"):
        try:
            if row["image"] or not files:
                paths.append(folder / row["image"].replace("\\", "/"))
            else:
                paths.append(files.find([row["id"], row["name"]]))
        except InputError as error:
            faults += error.faults
    try:
        images = decode_images(paths, size) if paths else None
    except InputError as error:
        raise InputError(*faults, *error.faults) from None
    if faults or not images:
        raise InputError(*faults)
    return images
