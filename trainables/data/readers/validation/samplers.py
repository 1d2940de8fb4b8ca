"""Find the adaptively chosen questions, from a file's column `kind` or its sampler column."""

import re
from collections.abc import Sequence

import numpy as np

from trainables.data.answers import ADAPTIVE, KIND, Mask
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.tables.header import Field, squashed
from trainables.data.text_columns import per_cell

#: The squashed names of the column in the exports of Salmon, NEXT and tripletTools.
_SAMPLER_COLUMN = re.compile(r"sampler|samplealg|algid(ent)?|.*alglabel")
#: The adaptive samplers of Salmon and NEXT. Users label them freely, as in `ARR-2` or `my_tste`.
_ADAPTIVE_SAMPLER = re.compile(
    r"adaptive|uncertainty|crowd.?kernel|(?<![a-z])(active|[as]?rr|t?ste|soe|ckl|gnmds)(?![a-z])"
)


def adaptive_rows(files: Sequence[AnswerTable]) -> Mask:
    """Mark the rows of adaptive questions, in the concatenated rows of all files."""
    return np.concatenate([_adaptive_rows_of(file) for file in files])


def _adaptive_rows_of(file: AnswerTable) -> Mask:
    found = np.zeros(file.table.rows, dtype=bool)
    for position, name in enumerate(map(squashed, file.table.header)):
        if name == KIND or _SAMPLER_COLUMN.fullmatch(name):
            pattern = re.compile(f"^{ADAPTIVE}$") if name == KIND else _ADAPTIVE_SAMPLER
            found |= _matches(file, Field(position, name), pattern)
    return found[file.table_rows]


def _matches(file: AnswerTable, field: Field, pattern: re.Pattern[str]) -> Mask:
    return per_cell(field.read(file.table), lambda cell: bool(pattern.search(cell.casefold())))
