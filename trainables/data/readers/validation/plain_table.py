"""The usable rows of a study as a table in the plain layout, whatever workers were asked."""

import numpy as np
import pandas as pd

from trainables.data.answers import FROM_QUESTION, ROLES, Indices, Mask, triplet_clusters
from trainables.data.ordering import ranks
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.data.text_columns import TextColumn, factorize, from_codes

#: For each position of the most central object, the positions of the anchor, left and right objects
#: in the two anchored answers that it implies.
_AROUND = np.array([[[1, 0, 2], [2, 0, 1]], [[0, 1, 2], [2, 0, 1]], [[0, 1, 2], [1, 0, 2]]])


def plain_table(joined: JoinedRows, usable: Mask) -> tuple[pd.DataFrame, Indices]:
    """Return the table of answers, and for each answer the row that it came from.

    The most central of three gives two anchored answers: each of the other two objects is more like
    the central one than like the remaining one.
    """
    rows, query = np.flatnonzero(usable), joined.layout.plain_query
    position, values = joined.meant[rows], joined.shown[0].categories.tolist()
    codes = [column.codes[rows].astype(np.int32) for column in joined.shown]
    if position.min() < 0 and values[0]:  # A question without an answer needs the empty value.
        values, codes = ["", *values], [own + 1 for own in codes]
    codes.append(np.select([position == option for option in range(3)], codes, 0))
    if is_central := joined.layout.asked == "most_central":
        places = _AROUND[position].reshape(-1, 3)
        shown = np.take_along_axis(np.column_stack(codes[:3]).repeat(2, axis=0), places, axis=1)
        rows, codes = rows.repeat(2), [*shown.T, codes[3].repeat(2)]
    cells = {role: from_codes(own, values) for role, own in zip(ROLES[query], codes, strict=True)}
    if joined.worker is not None:
        cells["worker"] = joined.worker[rows]
    if joined.layout.ranking:
        cells[FROM_QUESTION] = _as_text(_same_rankings(joined, rows))
    elif is_central:
        cells[FROM_QUESTION] = _as_text(triplet_clusters(np.column_stack(codes[:3])))
    elif any(FROM_QUESTION in file.extra for file in joined.files):
        cells |= _given_questions(joined.extra(FROM_QUESTION)[rows], codes[:3])
    return pd.DataFrame(cells, copy=False), rows


def _same_rankings(joined: JoinedRows, rows: Indices) -> Indices:
    """Number the rankings by their anchor and their set of options, whatever the file's order."""
    codes, objects = factorize([column[rows] for column in joined.shown])
    anchor, *options = codes.reshape(3, -1)
    ranking, count = ranks([joined.question[rows]]), len(objects)
    offered = np.unique(ranking * count + np.array(options))
    # A set of options is hashed as the sum of its members' random numbers. Overflow is harmless.
    weights = np.random.RandomState(0).randint(2**62, size=count, dtype=np.int64)
    sums = np.zeros(ranking[-1] + 1, np.int64)
    np.add.at(sums, offered // count, weights[offered % count])
    return ranks([anchor, np.unique(sums, return_inverse=True)[1][ranking]])


def _given_questions(given: TextColumn, shown: list[np.ndarray]) -> dict[str, TextColumn]:
    """Return the file's own `from_question` column. Blank cells are grouped by their triplet."""
    if not (filled := given != "").any():
        return {}
    triplets = _as_text(triplet_clusters(np.column_stack(shown)), "triplet ")
    codes, values = factorize([given, triplets])
    own, by_triplet = codes.reshape(2, -1)
    return {FROM_QUESTION: from_codes(np.where(filled, own, by_triplet), values)}


def _as_text(numbers: Indices, prefix: str = "") -> TextColumn:
    return from_codes(numbers, [f"{prefix}{number + 1}" for number in range(numbers.max() + 1)])
