"""The usable rows of a study as `Rows`, with the counts and descriptions of what was read."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from trainables.data.answers import ADAPTIVE, KIND, Answers, Mask
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.choices import REASONS, USABLE
from trainables.data.readers.conduct.chains import chain_numbers
from trainables.data.readers.ids import doubts
from trainables.data.readers.layouts import CHAIN
from trainables.data.readers.rows import Rows, describe_skipped
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.data.readers.validation.plain_table import plain_table
from trainables.data.text_columns import distinct, from_codes
from trainables.errors import InputError, counted, listing

_ASKED = {
    "more_alike": "",
    "less_alike": ", where workers picked the less alike",
    "most_central": ", where workers picked the most central",
}


def require_usable(joined: JoinedRows, source: str) -> Mask:
    """Return which rows are usable, or raise InputError that says why none is."""
    if (usable := np.asarray(joined.reason == USABLE)).any():
        return usable
    if skipped := _skipped(joined):
        columns = dict(zip(joined.files[0].names[:4], joined.files[0].columns, strict=False))
        empty = listing(f'"{name}"' for name, column in columns.items() if (column == "").all())
        reason = f"every row was skipped ({describe_skipped(skipped)}). "
        reason += f"Every cell is empty in {empty}" if empty else "Check data.columns"
    elif len(joined.kept):
        reason = (
            f"data.where keeps none of its {counted(joined.filtered, 'row')}. Loosen the filter"
        )
    else:
        reason = "there is a header and nothing else"
    raise InputError(f"{source}: no usable rows: {reason}.")


def require_three_positions(joined: JoinedRows) -> None:
    """Refuse odd-one-out codes that never pick one of the positions, as they may be anchored."""
    file, positions = joined.files[0], joined.position[joined.answered]
    if file.layout.query == "odd_one_out" and joined.codes[file] and len(positions) >= 30:
        chosen = np.bincount(positions, minlength=3)
        if np.count_nonzero(chosen) == 2:
            raise InputError(
                f'{file.source}: the object in "{file.names[int(chosen.argmin())]}" is never the '
                "odd one, so these may be anchored answers. If they are, name their columns in "
                "data.columns. Either way, say in data.choice how positions are counted."
            )


def as_rows(
    joined: JoinedRows,
    usable: Mask,
    notices: Sequence[str] = (),
    keep: Collection[str] = (),
    adaptive: Mask | None = None,
) -> Rows:
    """Return the `usable` rows in the plain layout, with the further columns to `keep`.

    If any of them is `adaptive`, the table has the column KIND.
    """
    table, origin = plain_table(joined, usable)
    if adaptive is not None and adaptive[origin].any():
        table[KIND] = from_codes(adaptive[origin].astype(np.int8), ["random", ADAPTIVE])
    doubted = doubts(sorted(distinct(*(column[usable] for column in joined.shown))), "object")
    if joined.worker is not None:
        doubted += doubts(distinct(joined.worker[usable]), "worker")
    extra = {name: joined.extra(name)[origin] for name in keep}
    if CHAIN in keep:
        numbers = chain_numbers(Answers.from_table(joined.layout.plain_query, table))
        extra[CHAIN] = pd.Categorical(numbers.astype(str))
    used, layout = joined.kept.copy(), joined.layout
    used[joined.kept] = usable
    answered = usable & (joined.position >= 0)
    return Rows(
        layout.plain_query,
        table,
        pd.DataFrame(extra, index=table.index),
        _skipped(joined),
        joined.filtered,
        layout=_describe_layouts(joined.files),
        example=joined.example(answered) if answered.any() else None,
        notes=[*notices, *doubted],
        used=None if layout.implies_answers or joined.files[0].first is not None else used,
        integer_ids=joined.files[0].integer_ids,
        asked=layout.asked,
        questions=len(np.unique(joined.question[usable])) if layout.implies_answers else None,
    )


def _skipped(joined: JoinedRows) -> dict[str, int]:
    counts = Counter({name: int((joined.reason == key).sum()) for key, name in REASONS.items()})
    counts["stray"] += sum(len(file.table.malformed) for file in joined.files)
    return dict(counts + Counter(joined.unwanted))


def _describe_layouts(files: Sequence[AnswerTable]) -> str:
    """Name each layout with its columns, as in `NEXT (anchor = Center, left = Left, ...)`."""
    said = []
    for file in {file.layout.columns: file for file in files}.values():
        names = [file.names[role] for role in (0, 1, 3)] if file.layout.ranking else file.names
        roles = dict(zip(file.layout.roles, names, strict=False))
        roles |= {"worker": file.worker_name} if file.worker_name else {}
        columns = (name if name == role else f"{role} = {name}" for role, name in roles.items())
        said.append(f"{file.layout.name} ({listing(columns)}){_ASKED[file.layout.asked]}")
    return "; ".join(said) + (f", in {counted(len(files), 'table')}" if len(files) > 1 else "")
