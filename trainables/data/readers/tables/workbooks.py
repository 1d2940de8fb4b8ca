"""Excel's two formats. A cell gives its value, and a formula the value that was saved with it."""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from trainables.data.readers import limits
from trainables.data.readers.tables.table import MisfitError, Table, Wanted, grid_table
from trainables.errors import InputError, suggest

XLS = b"\xd0\xcf\x11\xe0"
Grid = list[Sequence[Any]]


def workbook_tables(
    source: str, content: bytes, wanted: Wanted, sheets: Sequence[str], key: str | None
) -> list[Table]:
    """The named `sheets`, or else the only one that fits. `key` is where a space names them."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of styles and extensions, which change no value.
            grids = dict(_xls(content) if content.startswith(XLS) else _xlsx(source, content))
    except InputError:
        raise
    except Exception as error:  # Both libraries raise many kinds.
        raise InputError(
            f"{source}: damaged or encrypted workbook ({error or type(error).__name__}). "
            "Save it again, without a password."
        ) from None
    if absent := [name for name in sheets if name not in grids]:
        raise InputError(f'{source}: no sheet "{absent[0]}" for {key}. {suggest(absent[0], grids)}')
    tables, misfits = {}, []
    for name in sheets or grids:
        try:
            place = f"{source}, sheet {name}" if sum(map(any, grids.values())) > 1 else source
            tables[name] = grid_table(place, grids[name], wanted, "row")
        except MisfitError as error:
            misfits.append(error)
    if misfits and (sheets or not tables):
        raise max(misfits, key=lambda error: len(error.header))
    if len(tables) > 1 and not sheets:  # One may well be a cleaned copy of another.
        names = ", ".join(tables)
        remedy = f"Name those to read, as in --set '{key}=[{names}]'" if key else "Keep one"
        raise InputError(f"{source}: several sheets could be meant ({names}). {remedy}.")
    if not tables:
        raise MisfitError(source, [])
    next(iter(tables.values())).beside.extend(error for error in misfits if error.header)
    return list(tables.values())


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
