"""Attention checks: which of them were passed, and whether they show the answers to be reversed."""

from dataclasses import dataclass

import numpy as np

from trainables.data.answers import Floats, Indices, Mask
from trainables.data.readers import choices
from trainables.data.readers.choices import CHECK, Positions
from trainables.data.readers.form import Checks
from trainables.data.readers.layouts import NEITHER, TIE
from trainables.data.readers.validation.joined_rows import JoinedRows
from trainables.data.text_columns import TextColumn, distinct
from trainables.errors import InputError, counted, listing

#: The checks suggest reversed answers if their pass rate is below _MOST_OF_CHANCE times the rate of
#: guessing, and guessing would do that badly with a probability below _SIGNIFICANCE.
_MOST_OF_CHANCE, _SIGNIFICANCE = 0.7, 0.01


@dataclass(frozen=True, eq=False)
class CheckResults:
    """The attention checks that have a correct answer: their `rows`, and the result of each."""

    rows: Indices
    passed: Mask
    tied: Mask
    chance: Floats  # of passing it by a guess

    def sign_of_reversal(self, excused: Mask) -> str | None:
        """Return a phrase if the checks were failed far more often than by guessing, or else None.

        Ties are not counted, because they point in neither direction. Nor are the `excused` rows.
        """
        counts = ~self.tied & ~excused[self.rows]
        passed, asked = int(self.passed[counts].sum()), int(counts.sum())
        if passed >= _MOST_OF_CHANCE * self.chance[counts].sum():
            return None
        from scipy.special import bdtr  # It is slow to import.

        if bdtr(passed, asked, chance := self.chance[counts].mean()) >= _SIGNIFICANCE:
            return None
        return (
            f"workers passed {passed:,} of {counted(asked, 'attention check')}, where guessing "
            f"would pass {chance:.0%}"
        )


def check_results(joined: JoinedRows, checks: Checks | None) -> CheckResults:
    """Score the checks against the correct answer in the file, or else by their repeated object.

    The repeated object is the correct choice in anchored and most-central questions. In an
    odd-one-out question, the correct choice is the other object.
    """
    rows, layout = np.flatnonzero(joined.reason == CHECK), joined.layout
    shown, position = [column[rows] for column in joined.shown], joined.meant[rows]
    ids = np.column_stack([column.codes for column in shown])
    times_shown = (ids[:, :, None] == ids[:, None, :]).sum(axis=2)
    is_odd = layout.query == "odd_one_out" and layout.asked != "most_central"
    right = times_shown == (1 if is_odd else 2)
    chance = right[:, layout.options].mean(axis=1)
    telling = (times_shown.max(axis=1) == 2) & (chance < 1)
    passed = right[np.arange(len(rows)), position.clip(0)] & (position >= 0)
    guess = np.full(len(rows), 1 / len(layout.options))
    if guesses := [file.guess for file in joined.files if file.guess is not None]:
        guess = np.concatenate(guesses)[joined.kept][rows]
        chance = 1 - guess if layout.asked == "less_alike" else guess
    if checks and checks["answer"]:
        expected = joined.extra(checks["answer"])[rows]
        own = joined.marked[rows] & (expected != "")
        passed = np.where(own, _as_expected(joined, rows, shown, expected, checks), passed)
        telling, chance = telling | own, np.where(own, guess, chance)
    return CheckResults(*(part[telling] for part in (rows, passed, position == TIE, chance)))


def _as_expected(
    joined: JoinedRows, rows: Indices, shown: list[TextColumn], expected: TextColumn, checks: Checks
) -> Mask:
    """Mark the checks whose answer is the expected one, which is written as an answer or an id."""
    file, marked = joined.files[0], joined.marked[rows]
    right: Positions = choices.by_id(file.layout, shown, expected, ())
    is_option = np.any([_same(expected, column)[marked].all() for column in shown])
    if (codes := joined.codes[file]) and not is_option:
        coded = choices.by_codes(expected, codes)
        right = right if NEITHER in coded[marked] else coded
    answer = joined.answer[rows]
    passed = np.where(right >= 0, right == joined.position[rows], _same(expected, answer))
    if marked.any() and not (passed | (right >= 0))[marked].any():
        raise InputError(
            f'data.checks.answer is the column "{checks["answer"]}", but it does not name an '
            f"option in any attention check. It holds: {listing(distinct(expected[marked]), 5)}. "
            "Name the column that holds the correct answer, written as an id or in the same way as "
            "the answers."
        )
    return np.asarray(passed)


def _same(one: TextColumn, other: TextColumn) -> Mask:
    return np.asarray(np.asarray(one) == np.asarray(other))
