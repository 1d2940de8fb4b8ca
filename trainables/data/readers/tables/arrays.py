"""Parquet files, and the arrays of NumPy and MATLAB, whose columns have types."""

import io
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.frames import with_native_types
from trainables.data.readers.tables.table import (
    HeaderTest,
    NoHeaderError,
    SourceTable,
    labelled,
    named_table,
    numbered,
    refusing_damage,
)
from trainables.errors import InputError

PARQUET = b"PAR1"
NUMPY = b"\x93NUMPY"
MATLAB = b"MATLAB 5.0"
_REMEDY = "Copy or save it again"


def parquet_table(source: str, content: bytes, is_header: HeaderTest) -> SourceTable:
    """Return the table of a Parquet file, whose declared size is checked before it is read."""
    import pyarrow.parquet

    with refusing_damage(source, "Parquet file", _REMEDY):
        meta = pyarrow.parquet.read_metadata(pa.BufferReader(content))
        size = sum(meta.row_group(group).total_byte_size for group in range(meta.num_row_groups))
        limits.refuse_above(limits.BYTES, size, source, "bytes in all after unpacking")
        limits.refuse_above(limits.ROWS, meta.num_rows, source, "rows")
        # Text stays dictionary-encoded, as a long cell repeated in every row may not fit in memory.
        file = pyarrow.parquet.ParquetFile(
            pa.BufferReader(content),
            read_dictionary=[meta.schema.column(index).path for index in range(meta.num_columns)],
            page_checksum_verification=True,
        )
        table = file.read()
        table.validate(full=True)
        if len(table) != meta.num_rows:
            raise ValueError(f"{len(table)} of {meta.num_rows} rows")
    # `to_pandas` would round long ids beside a missing value, and convert unused columns too.
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, table.columns))))
    header = [name.strip() for name in table.column_names]
    return named_table(SourceTable(source, labelled(frame, header)), is_header)


def matlab_arrays(source: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each variable of a MATLAB file by name, as a `.npy` file. Text is left out."""
    from scipy.io import loadmat, whosmat

    with refusing_damage(source, "MATLAB file", _REMEDY):
        listed = [variable for variable in whosmat(io.BytesIO(content)) if variable[2] != "char"]
        size = sum(8 * math.prod(shape) for _, shape, _ in listed)
        limits.refuse_above(limits.BYTES, size, source, "bytes in all after unpacking")
        for name, shape, kind in listed:
            is_vector = min(shape) == 1 < max(shape)
            if is_vector or kind in ("cell", "struct", "object", "sparse", "function"):
                raise InputError(
                    f"{source}: its variable {name} is not a matrix of numbers, and may hold "
                    "answers that would be missed. Save one matrix with a row per answer, and "
                    "nothing else."
                )
            matrix = loadmat(io.BytesIO(content), variable_names=[name])[name]
            np.save(saved := io.BytesIO(), matrix)
            yield name, saved.getvalue()


def numpy_table(source: str, content: bytes, is_header: HeaderTest) -> SourceTable:
    """Return the table of a `.npy` file, whose declared shape is checked before it is loaded."""
    with refusing_damage(source, "NumPy file", _REMEDY):
        stream = io.BytesIO(content)
        first = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(stream)
        if dtype.hasobject:
            raise InputError(
                f"{source}: holds pickled objects, which are never opened as they can run code. "
                "Save the array as numbers or text, as with np.save(path, array.astype(str))."
            )
        if math.prod(shape) == 1 and not dtype.names:  # Such as a note stored in the same archive.
            raise NoHeaderError(source, [], why="holds a single value, not a table")
        if len(shape) != (1 if dtype.names else 2):
            raise InputError(
                f"{source}: the array has the shape {shape}. Save one array with a row per answer, "
                "as with np.column_stack([triplets, responses])."
            )
        limits.refuse_above(limits.ROWS, shape[0], source, "rows")
        limits.refuse_above(limits.COLUMNS, len(dtype.names or range(shape[1])), source, "columns")
        array = np.load(io.BytesIO(content), allow_pickle=False)
        header = dtype.names or numbered(shape[1])
        if is_header and not dtype.names:
            raise NoHeaderError(source, header, is_data=True)
        columns = [array[name] for name in dtype.names] if dtype.names else array.T
        frame = with_native_types(pd.DataFrame(dict(enumerate(columns))))
    return named_table(SourceTable(source, labelled(frame, header)), is_header)
