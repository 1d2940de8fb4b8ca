"""Studies in which each question keeps the pair that was just chosen, and replaces the third.

A later question of such a chain gives away the answer before it. A split must therefore keep each
chain together, or held-out answers leak into training and inflate the scores.
"""

import numpy as np
import pandas as pd

from trainables.data.answers import Answers, Indices, Mask, Query
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.layouts import CHAIN

#: In the layout "stim and selected": the chain's number, and the answer before this one.
_NUMBER, _PREVIOUS = "trial_index", "last_selected"
_FEWEST_ROWS, _MOST_ROWS = 50, 20_000


def chain_split(query: Query, table: pd.DataFrame, file: AnswerTable) -> list[str] | str | None:
    """Return the `split.by` that keeps chains together, or None if there seem to be no chains.

    `table` has the rows in the order read, and `file` is the first that they came from.
    """
    header, worker = file.table.header, file.worker_name
    if {_NUMBER, _PREVIOUS} <= set(header) and worker in (None, *header):
        return sorted(filter(None, [worker, _NUMBER]))
    if _follow_each_other(Answers.from_table(query, table.head(_MOST_ROWS))):
        return "worker" if "worker" in table else [CHAIN]
    return None


def chain_numbers(answers: Answers) -> Indices:
    """Number the chains: runs of consecutive answers that each show the pair chosen just before."""
    return np.cumsum(np.concatenate([[False], ~_links(answers)[1]]))


def _links(answers: Answers) -> tuple[Mask, Mask]:
    """Return two masks that compare each answer with the next, if both are by the same worker.

    The first marks the answers that share exactly two objects with the next. The second marks those
    whose chosen pair is shown again in the next.
    """
    before, after = answers.triplets[:-1], answers.triplets[1:]
    stays = (before[:, :, None] == after[:, None, :]).any(axis=2)
    overlaps = (stays.sum(axis=1) >= 2) & (answers.worker[:-1] == answers.worker[1:])
    return overlaps & ~stays.all(axis=1), overlaps & stays[:, :2].all(axis=1)


def _follow_each_other(answers: Answers) -> bool:
    """Say whether most rows keep the pair just chosen, and not just any two of the objects."""
    overlaps, keeps = _links(answers)
    keeps, pairs = keeps & overlaps, np.sort(answers.triplets[:, :2])
    moves_on = keeps & (pairs[:-1] != pairs[1:]).any(axis=1)
    return bool(
        len(answers) >= _FEWEST_ROWS
        and keeps.sum() > max(len(answers) / 2, 0.9 * overlaps.sum())
        and moves_on.sum() >= 0.1 * keeps.sum()
    )
