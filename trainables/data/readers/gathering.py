"""A study's files, each with its columns found, and what else lay beside them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from trainables.data.answers import ROLES
from trainables.data.readers import advice, limits
from trainables.data.readers.form import Form
from trainables.data.readers.locating import Locator
from trainables.data.readers.overlaps import overlaps
from trainables.data.readers.picked import Picked
from trainables.data.readers.picking import pick
from trainables.data.readers.tables.column import Column
from trainables.data.readers.tables.names import Header
from trainables.data.readers.tables.opening import tables_of
from trainables.data.readers.tables.table import MisfitError, Table
from trainables.data.readers.tables.unpacking import SUFFIXES, File, Unpacker
from trainables.errors import InputError, counted, listing

_SUFFIXES = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})+(?=$|, sheet )", re.I)


def gather(
    paths: Sequence[Path],
    locator: Locator,
    further: Mapping[str, str],
    faults: list[str],
    notes: list[str],
) -> list[Picked]:
    """The files that can be read. Beside one that can, a table of another kind is passed over."""
    unpacker = Unpacker("answer", faults)
    groups: dict[str, list[Picked]] = defaultdict(list)
    misfits: list[tuple[str, MisfitError]] = []
    rows = 0
    for file in unpacker.files(paths):
        group = file.within or file.source
        try:
            for table, reading in _tables(file, locator):
                faults += table.faults
                misfits += [(group, error) for error in table.beside]
                groups[group].append(pick(table, reading, further))
                rows += len(groups[group][-1])
        except MisfitError as error:
            misfits.append((group, error))
        except InputError as error:
            faults += error.faults
        limits.refuse_above(limits.ROWS, rows, file.source, "rows in all")

    passed = unpacker.passed_over
    shapes: dict[object, MisfitError] = {}
    for group, misfit in misfits:
        if groups[group] and not _related(misfit, groups[group]):
            passed.append(misfit.source)
        else:  # A thousand participants' files need one explanation.
            shapes.setdefault(len(misfit.header) if misfit.bare else tuple(misfit.header), misfit)
    faults += [fault for misfit in shapes.values() for fault in _explained(misfit, locator)]
    for group, files in groups.items():
        if len(layouts := {each.layout.named: each for each in files}) > 1:
            faults.append(
                f"{group}: holds answers in several layouts, which may be copies of each other: "
                f"{listing(f'{each.source} ({each.layout.name})' for each in layouts.values())}. "
                "Name the files to read."
            )
    files = [each for group in groups.values() for each in group]
    said = [note for each in files for note in each.notes]
    notes += [f"Passed over, as no answers were found there: {listing(passed, 5)}."] * bool(passed)
    notes += said[:5] + [f"{counted(len(said) - 5, 'more note')} on other files."] * (len(said) > 5)
    notes += overlaps(files)
    return _with_names_as_workers(files)


def _tables(file: File, locator: Locator) -> list[tuple[Table, Locator]]:
    """Questions need not come as the answers did: without a header, or on the same sheets."""
    form = locator.form
    if locator.query and not form.has_header:
        with suppress(MisfitError):
            return _tables(file, Locator({}, Form(), locator.query))
    wanted = locator.wanted if form.has_header else None
    try:
        tables = tables_of(file, wanted, form.sheet or (), "data.sheet")
    except InputError:
        if not (locator.query and form.sheet):
            raise
        tables = tables_of(file, wanted)
    return [(table, locator) for table in tables]


def _related(misfit: MisfitError, files: Sequence[Picked]) -> bool:
    """Whether a table has most of its neighbours' objects' columns, or lacks only their header."""
    header = Header(misfit.header)
    return any(
        sum(header.has(name) or header.has(name.rpartition(".")[0] or name) for name in names) > 1
        or (misfit.bare and len(misfit.header) == width)
        for names, width in {(tuple(file.names[:3]), len(file.header)) for file in files}
    )


def _explained(misfit: MisfitError, locator: Locator) -> list[str]:
    source, names = misfit.source, misfit.header
    if not names:
        return misfit.faults
    if locator.query:
        return [f"{source}: {locator.needs(names)}"]
    if misfit.bare:
        return advice.for_bare(source, len(names))
    try:
        absent = locator.absent(Header(names))
    except InputError as error:
        absent = error.faults
    return [f"{source}: {fault}" for fault in absent] or advice.for_header(source, names)


def _with_names_as_workers(files: Sequence[Picked]) -> list[Picked]:
    """A file's stem is its worker, or where stems repeat its path below the folder they share."""
    paths = [_SUFFIXES.sub("", file.source).replace(os.sep, "/") for file in files]
    books = Counter(path.partition(", sheet ")[0] for path in paths)
    paths = [book if books[book := path.partition(", sheet ")[0]] == 1 else path for path in paths]
    names = [path.rpartition("/")[2] for path in paths]
    if len(set(names)) < len(set(paths)):
        parts = [path.split("/") for path in paths]
        shared = next(at for at, same in enumerate(zip_longest(*parts)) if len(set(same)) > 1)
        names = ["/".join(each[shared:]) for each in parts]
    return [
        replace(file, worker=Column.filled(name.encode(errors="replace").decode(), len(file)))
        if file.worker is None and file.worker_name
        else file
        for file, name in zip(files, names, strict=True)
    ]


def describe_files(files: Sequence[Picked]) -> str:
    """`NEXT (anchor = Center, left = Left, ...)`, for each layout."""
    said = []
    for file in {each.layout.named: each for each in files}.values():
        roles = dict(zip(ROLES[file.layout.query], file.names, strict=False))
        roles |= {"worker": file.worker_name} if file.worker_name else {}
        columns = listing(
            name if name == role else f"{role} = {name}" for role, name in roles.items()
        )
        said.append(f"{file.layout.name} ({columns})")
    return "; ".join(said) + (f", in {counted(len(files), 'table')}" if len(files) > 1 else "")
