"""Excel's two formats. A cell gives its value, and a formula the value that was saved with it.

`pandas.read_excel` is not used. It blanks the cells that Excel shows as errors, so a worker whose
id became `#NAME?` would lose all answers, and it fills a sheet's whole rectangle with no limit.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.table import (
    HeaderTest,
    NoHeaderError,
    SourceTable,
    grid_table,
    refusing_damage,
)
from trainables.errors import InputError, suggest

XLS = b"\xd0\xcf\x11\xe0"
Grid = list[Sequence[Any]]


def workbook_tables(
    source: str, content: bytes, is_header: HeaderTest, sheets: Sequence[str], key: str | None
) -> list[SourceTable]:
    """Return the named sheets, or else the only one that fits.

    `key` is the key of the search space that names sheets, for use in messages.
    """
    damage = refusing_damage(source, "or encrypted workbook", "Save it again, without a password")
    # The warnings concern styles and extensions, which affect no value.
    with damage, warnings.catch_warnings(action="ignore"):
        grids = dict(_xls(content) if content.startswith(XLS) else _xlsx(source, content))
    if absent := [name for name in sheets if name not in grids]:
        raise InputError(f'{source}: no sheet "{absent[0]}" for {key}. {suggest(absent[0], grids)}')
    tables, others = {}, []
    for name in sheets or grids:
        place = f"{source}, sheet {name}" if sum(map(any, grids.values())) > 1 else source
        try:
            tables[name] = grid_table(place, grids[name], is_header, "row")
        except NoHeaderError as error:
            others.append(error)
    if not tables or (sheets and others):
        raise max(others, key=lambda error: len(error.header), default=NoHeaderError(source, []))
    if len(tables) > 1 and not sheets:  # One may well be a cleaned copy of another.
        names = ", ".join(tables)
        remedy = f"Name those to read, as in --set '{key}=[{names}]'" if key else "Keep one"
        raise InputError(f"{source}: several sheets could hold the data ({names}). {remedy}.")
    other_parts = [error for error in others if error.header]
    return [replace(table, other_parts=other_parts) for table in tables.values()]


def _xlsx(source: str, content: bytes) -> Iterator[tuple[str, Grid]]:
    import openpyxl

    for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True):
        sheet.reset_dimensions()  # Some programs declare a wrong size, and rows would be lost.
        grid: Grid = []
        cells = 0
        for row in sheet.iter_rows(values_only=True):
            grid.append(row if any(cell is not None for cell in row) else ())
            cells += len(row) + 1
            limits.refuse_above(limits.WORKBOOK_CELLS, cells, source, "cells in a sheet")
        yield sheet.title, grid


def _xls(content: bytes) -> Iterator[tuple[str, Grid]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO(), ragged_rows=True)

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    for sheet in book.sheets():
        yield sheet.name, [[value(cell) for cell in row] for row in sheet.get_rows()]
