"""What is known of the objects beside the answers: their names, labels, images and attributes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trainables.data.answers import ROLES, Query
from trainables.data.attributes import attributes_in
from trainables.data.dataset import Dataset
from trainables.data.images import ImageFolder, Images, decode_images
from trainables.data.readers.ids import as_ids, stems
from trainables.data.readers.rows import Rows
from trainables.data.readers.tables.formats import read_only_table
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import NoHeaderError, Table
from trainables.errors import InputError, collecting, counted, listing, without_repeats

COLUMNS = ("id", "name", "label", "image")
#: The columns of a table without `id`, as published beside answers that are indices.
_BY_INDEX = {"id": "index", "name": "name", "label": "category", "image": "filename"}


def with_objects(
    rows: Rows,
    file: Path | None,
    folder: Path | None,
    size: int | None = None,
    has_names: bool = False,
) -> Dataset:
    """Return the study with what a table of objects and a folder of images add, if given.

    With `has_names`, the rows already hold the names that the table gives.
    """
    if not file and not folder:
        return Dataset.from_rows(rows)
    ids = sorted({cell for role in ROLES[rows.query] for cell in rows.table[role].unique()})
    table = pd.DataFrame({"id": ids, "name": ids, "label": "", "image": ""}, dtype=object)
    attributes = pd.DataFrame(index=table.index)
    if file:
        table, attributes = read_objects(file, ids, rows.notes, "name" if has_names else "id")
    names = {old: new for old, new in zip(table["id"], table["name"], strict=True) if old != new}
    named = rows.table if has_names else renamed(rows.table, rows.query, names)
    dataset = Dataset.from_rows(replace(rows, table=named))
    order = pd.Index(table["name"]).get_indexer(pd.Index(dataset.answers.objects))
    table, attributes = table.take(order), attributes.take(order).reset_index(drop=True)
    if file and not folder and (table["image"] != "").any():
        folder = file.parent
    images = _images(table, folder, size) if folder else None
    labels = tuple(table["label"]) if (table["label"] != "").any() else None
    return replace(dataset, images=images, labels=labels, names=names, attributes=attributes)


def renamed(table: pd.DataFrame, query: Query, names: Mapping[str, str]) -> pd.DataFrame:
    """Return a table in the plain layout with names in place of the ids that have one."""
    if not names:
        return table
    return table.assign(
        **{role: table[role].map(lambda cell: names.get(cell, cell)) for role in ROLES[query]}
    )


def read_objects(
    path: Path, ids: Collection[str], notes: list[str], by: str = "id"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the objects with some ids, or names: all COLUMNS, and their further columns.

    An object without a name has its id.
    """
    try:
        raw = read_only_table(path, _is_header, "object")
    except NoHeaderError as error:
        if not error.header:
            raise
        raise InputError(
            f"{path}: a table of objects has the column id, and at least one more, such as name, "
            f"label or image. This has: {listing(error.header)}."
        ) from None
    header, wanted, faults = Header(raw.header), set(ids), [*raw.faults, *raw.misfits]
    spelt = {name: name for name in COLUMNS} if header.has("id") else _BY_INDEX
    try:
        found = {name: each for name in spelt if (each := header.find(spelt[name]))}
    except InputError as error:
        raise InputError(*(f"{path}: {fault}" for fault in error.faults), *faults) from None
    table = pd.DataFrame(dict.fromkeys(COLUMNS, ""), index=range(raw.rows), dtype=object)
    for name, each in found.items():
        table[name] = as_ids(each.read(raw), wanted if name == "id" else ()).each(str, object)
    if spelt is _BY_INDEX and "image" in found:  # Here a file is the object's name, and no path.
        files = table["image"]
        names = table["name"].mask(table["name"] == "", files.map(stems(set(files))))
        table = table.assign(name=names, image="")
    table = table.assign(name=table["name"].mask(table["name"] == "", table["id"]))
    if missing := sorted(wanted - set(table[by])):
        faults.append(
            f"{path}: no row for {counted(len(missing), 'object')} of the answers: "
            f"{listing(missing)}. Give every object a row."
        )
    table = table[table[by].isin(wanted)].drop_duplicates()
    faults += _repeats(raw, table, "id", "Keep one row for it.")
    faults += _repeats(raw, table.drop_duplicates("id"), "name", "Give each object its own.")
    if faults:
        raise InputError(*without_repeats(faults))
    taken = [each.position for each in found.values()]
    return table, attributes_in(raw, taken, notes).loc[table.index]


def _is_header(names: Sequence[str]) -> bool:
    header = Header(names)
    if header.has("id"):
        return sum(map(bool, names)) > 1
    key, *others = _BY_INDEX.values()
    return header.has(key) and any(map(header.has, others))


def _repeats(raw: Table, table: pd.DataFrame, column: str, remedy: str) -> list[str]:
    table = table[table.duplicated(column, keep=False)]
    cells = list(zip(raw.places(table.index.tolist()), table[column], strict=True))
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
