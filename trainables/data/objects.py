"""Information about the objects: their names, labels, images and attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data.answers import ROLES, Query
from trainables.data.attributes import attributes_in
from trainables.data.dataset import Dataset
from trainables.data.images import ImageFolder, Images, decode_images
from trainables.data.readers.ids import as_ids, stems
from trainables.data.readers.rows import Rows
from trainables.data.readers.tables.header import Field, Header
from trainables.data.readers.tables.table import SourceTable
from trainables.data.side_tables.reading import (
    RowKind,
    SideTable,
    Source,
    near_matches,
    read_side_table,
)
from trainables.errors import InputError, about, collecting, counted, listing, without_repeats

COLUMNS = ("id", "name", "label", "image")
_OBJECTS = RowKind("object", ("id", "object"))


def with_objects(
    rows: Rows,
    source: Source | None,
    folder: Path | None,
    size: int | None = None,
    given_names: Mapping[str, str] | None = None,
) -> Dataset:
    """Return a dataset of the rows, adding the table of objects and the images if given.

    `given_names` maps ids to the names that have already replaced them in the rows.
    """
    if not source and not folder:
        return replace(Dataset.from_rows(rows), names=dict(given_names or {}))
    raw_ids = {name: raw_id for raw_id, name in (given_names or {}).items()}
    rows = replace(rows, table=renamed(rows.table, rows.query, raw_ids))
    ids = sorted({cell for role in ROLES[rows.query] for cell in rows.table[role].unique()})
    names = [(given_names or {}).get(raw_id, raw_id) for raw_id in ids]
    table = pd.DataFrame({"id": ids, "name": names, "label": "", "image": ""}, dtype=object)
    attributes = pd.DataFrame(index=table.index)
    notices: list[str] = []
    if source:
        table, attributes, notices = read_objects(source, ids)
    new = {old: name for old, name in zip(table["id"], table["name"], strict=True) if old != name}
    dataset = Dataset.from_rows(replace(rows, table=renamed(rows.table, rows.query, new)))
    order = pd.Index(table["name"]).get_indexer(pd.Index(dataset.answers.objects))
    table, attributes = table.take(order), attributes.take(order).reset_index(drop=True)
    if not folder and (table["image"] != "").any():
        folder = source.parent if isinstance(source, Path) else Path()
    images = _images(table, folder, size) if folder else None
    labels = tuple(table["label"]) if (table["label"] != "").any() else None
    dataset = replace(dataset, images=images, labels=labels, names=new, attributes=attributes)
    return dataset.noting(*notices)


def renamed(table: pd.DataFrame, query: Query, names: Mapping[str, str]) -> pd.DataFrame:
    """Return a table in the plain layout with names in place of the ids that have one."""
    if not names:
        return table
    return table.assign(
        **{role: table[role].map(lambda cell: names.get(cell, cell)) for role in ROLES[query]}
    )


def read_objects(
    source: Source, ids: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Read the rows with the given ids. Return their COLUMNS, their attributes and any notices.

    An object without a name is named by its id.
    """
    side = read_side_table(source, _OBJECTS, [[raw_id] for raw_id in ids])
    raw, wanted, faults = side.table, set(ids), []
    with about(source):
        found = _described_columns(side)
    table = pd.DataFrame(dict.fromkeys(COLUMNS, ""), index=range(raw.rows), dtype=object)
    table["id"] = pd.Series(side.ids, dtype=object)
    for name, field in found.items():
        table[name] = np.asarray(as_ids(field.read(raw)))
    if "filename" in found:
        files = table.pop("filename")
        table["name"] = table["name"].mask(table["name"] == "", files.map(stems(set(files))))
    table = table.assign(name=table["name"].mask(table["name"] == "", table["id"]))
    if missing := sorted(wanted - set(side.ids)):
        faults.append(
            f"{source}: no row for {counted(len(missing), 'object')} of the answers: "
            f"{listing(missing)}. "
            + (near_matches(missing, set(side.ids) - wanted) or "Give every object a row.")
        )
    table = table[table["id"].isin(wanted)].drop_duplicates()
    faults += repeat_faults(raw, table, "id", "Keep one row for each id.")
    faults += repeat_faults(
        raw, table.drop_duplicates("id"), "name", "Give each object a different name."
    )
    if faults:
        raise InputError(*without_repeats(faults))
    taken = [field.position for field in found.values()]
    return table, *attributes_in(side, np.asarray(table.index), taken)


def _described_columns(side: SideTable) -> dict[str, Field]:
    """Find the columns that hold the name, the label and the image.

    The tables of published data sets use other headers. There, `category` is the label, and if the
    ids are under `index`, then `filename` is the object's name rather than a path.
    """
    header, key = Header(side.table.header), side.key_name.casefold()
    spelt = {"name": "name", "label": "label", "image": "image"}
    if key == "index":
        spelt = {"name": "name", "label": "category", "filename": "filename"}
    elif key != "id" and not header.has("label"):
        spelt["label"] = "category"
    found = {role: field for role, name in spelt.items() if (field := header.find(name))}
    # Ids in a column called "image" are also paths only if they have a file extension.
    is_path = "image" in found and "." in str(found["image"].read(side.table)[0])
    return {
        role: field
        for role, field in found.items()
        if field.position != side.key or (role == "image" and is_path)
    }


def repeat_faults(raw: SourceTable, table: pd.DataFrame, column: str, remedy: str) -> list[str]:
    """Return a fault for each row that repeats an earlier row's cell in `column`.

    The index of `table` holds the row numbers in `raw`.
    """
    table = table[table.duplicated(column, keep=False)]
    cells = list(zip(map(raw.place, table.index), table[column], strict=True))
    first = {cell: place for place, cell in reversed(cells)}
    return [
        f'{raw.source}, {place}: the {column} "{cell}" is on {first[cell]} too. {remedy}'
        for place, cell in cells
        if place != first[cell]
    ]


def _images(table: pd.DataFrame, folder: Path, size: int | None) -> Images:
    """Decode the objects' images, or raise InputError that names every missing or bad one."""
    files = ImageFolder(folder) if (table["image"] == "").any() else None
    paths: list[Path] = []
    faults: list[str] = []
    for row in table.to_dict("records"):
        with collecting(faults):
            if row["image"] or not files:
                paths.append(folder / row["image"].replace("\\", "/"))
            else:
                paths.append(files.find([row["id"], row["name"]]))
    with collecting(faults):
        images = decode_images(paths, size) if paths else None
    if faults or not images:
        raise InputError(*faults)
    return images
