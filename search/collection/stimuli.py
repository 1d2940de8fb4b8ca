"""The objects of a study as workers will see them, from a folder of images or from a table."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data.images import SMALLEST_SIZE, composed, decode_images, image_files
from trainables.data.objects import repeat_faults
from trainables.data.readers.ids import as_ids, stems
from trainables.data.readers.tables.archives import File
from trainables.data.readers.tables.formats import as_utf8, only_file, read_tables
from trainables.data.readers.tables.frames import Frame
from trainables.data.readers.tables.header import Header
from trainables.data.readers.tables.table import NoHeaderError, SourceTable, labelled
from trainables.errors import InputError, about, counted, listing, quoted, without_repeats

MOST_OBJECTS = 100_000
#: The names of a table's columns, in order of preference.
_IDS, _WORDS, _IMAGES = ("id", "object"), ("name", "word"), ("image",)
_NOT_SHOWN = (".avif", ".bmp", ".gif", ".heic", ".svg", ".tif", ".tiff")


@dataclass(frozen=True)
class Stimuli:
    """The objects' `ids` in the questions, with their `images` or else the `words` to show."""

    ids: tuple[str, ...]
    words: tuple[str, ...]
    images: tuple[Path, ...] = ()
    notices: tuple[str, ...] = ()


def read_stimuli(source: Path | Frame) -> Stimuli:
    """Read the objects, in the order of their ids, and check that every image can be shown."""
    if isinstance(source, Path) and source.is_dir():
        table, notices = _of_folder(source)
    else:
        table, notices = _of_table(source)
    if not 3 <= len(table) <= MOST_OBJECTS:
        raise InputError(
            f"{source}: has {counted(len(table), 'object')}, and a study takes from 3 to "
            f"{MOST_OBJECTS:,}."
        )
    table = table.sort_values("id")
    if images := tuple(table.get("image", ())):
        decode_images(images, SMALLEST_SIZE)
    return Stimuli(tuple(table["id"]), tuple(table["word"]), images, tuple(notices))


def _of_folder(folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """Name each image by its stem. If stems collide, add the folder and then the suffix."""
    paths = image_files(folder)
    inside = [path.relative_to(folder) for path in paths]
    spellings = [(path.stem, path.with_suffix("").as_posix(), path.as_posix()) for path in inside]
    uses = Counter(composed(name) for own in spellings for name in set(own))
    ids = [next((name for name in own if uses[composed(name)] == 1), own[-1]) for own in spellings]
    if odd := [name for name in ids if name != name.strip() or not name.isprintable()]:
        raise InputError(
            f"{folder}: these names begin or end with a space, or have a character that cannot be "
            f"printed: {listing(map(ascii, odd), 5)}. Rename the files."
        )
    ids = [*map(composed, ids)]
    table = pd.DataFrame({"id": ids, "word": ids, "image": paths}, dtype=object)
    others = sorted(
        path.name for path in folder.rglob("[!.]*") if path.suffix.lower() in _NOT_SHOWN
    )
    left_out = f"These files are left out, as they are not PNG, JPEG or WebP: {listing(others, 5)}."
    return table, [left_out] if others else []


def _of_table(source: Path | Frame) -> tuple[pd.DataFrame, list[str]]:
    raw = _table(source)
    if faults := [*raw.faults, *raw.malformed]:
        raise InputError(*without_repeats(faults))
    with about(raw.source):
        ids, words, images = (_column(raw, names) for names in (_IDS, _WORDS, _IMAGES))
    ids = ids or words or [*map(stems(images).__getitem__, images)]
    table = pd.DataFrame({"id": ids}, dtype=object)
    table["word"] = [word or own for word, own in zip(words or ids, ids, strict=True)]
    faults = _blanks(raw, ids, "id")
    if any(images):
        folder = source.parent if isinstance(source, Path) else Path()
        table["image"] = pd.Series([folder / image.replace("\\", "/") for image in images])
        faults += _blanks(raw, images, "image")
    for column in table.columns:
        faults = faults or repeat_faults(
            raw, table, column, "Give each object its own, and one row."
        )
    if faults:
        raise InputError(*without_repeats(faults))
    return table, list(raw.notices)


def _table(source: Path | Frame) -> SourceTable:
    """Return a table with one of the known columns, or the lines of a text file without any."""
    file = source if isinstance(source, Frame) else only_file(source, "object")
    known = (*_IDS, *_WORDS, *_IMAGES)

    def is_header(names: Sequence[str]) -> bool:
        return any(map(Header(names).has, known))

    is_text = file.source.lower().endswith(".txt")
    if isinstance(file, File) and is_text:
        text = as_utf8(file.source, file.content)[0].decode()
        lines = pd.Series(text.splitlines(), dtype=object).str.strip()
        lines = lines[lines != ""]
        if len(lines) and "\t" not in lines.iloc[0] and not is_header(lines.iloc[0].split(",")):
            frame = labelled(lines.to_frame(), ["id"], lines.index + 1)
            return SourceTable(file.source, frame, "line")
    with suppress(NoHeaderError):
        table = read_tables(file, is_header)[0]
        # In a list of words, a later line such as "image" may be a word and not a header.
        if len(table.header) > 1 or not table.rows_above:
            said = f"{source}: its first line, {quoted(table.header[0])}, is read as a header."
            is_doubtful = is_text and len(table.header) == 1
            return replace(table, notices=[*table.notices, said]) if is_doubtful else table
    raise InputError(
        f"{source}: no column holds the objects. Begin the table with a header in which that "
        f"column is called one of {listing(known)}. A .txt file with an object on each line needs "
        "none."
    )


def _column(table: SourceTable, names: Sequence[str]) -> list[str]:
    field = next(filter(None, map(Header(table.header).find, names)), None)
    return list(np.asarray(as_ids(field.read(table)))) if field else []


def _blanks(table: SourceTable, cells: Sequence[str], noun: str) -> list[str]:
    return [
        f"{table.source}, {table.place(row)}: this object has no {noun}. Give it one."
        for row, cell in enumerate(cells)
        if not cell
    ]
