"""Choose among readings (interpretations of a file's columns) by cross-validating each."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from heapq import nlargest
from statistics import NormalDist
from typing import Self

import numpy as np

from trainables.data.answers import Answers, Floats, Indices
from trainables.data.direction import rough_transitivity
from trainables.data.questions import Questions
from trainables.data.readers.advice.proposals import Keys
from trainables.data.readers.answer_table import AnswerTable
from trainables.data.readers.validation.invalid_rows import InvalidRows
from trainables.data.readers.validation.joined_rows import JoinedRows, Where, validate
from trainables.data.readers.validation.plain_table import plain_table
from trainables.data.signal import Predict, Signal

#: At most this many readings are fitted: those with the highest `rough_transitivity`.
_MOST_FITTED = 24
#: An embedding predicts a rule based on the ids alone, such as "the larger of two", slightly better
#: than popularity does. To rule those out, the lead over popularity must be at least this share of
#: the lead over chance.
_BEYOND_POPULARITY = 0.4
#: With fewer rows for each object than this, a score's standard error is unreliable.
_ROWS_PER_OBJECT = 3
#: With this many repeats of questions, real workers would disagree at least once.
_MANY_REPEATS = 30
#: The leads that the best reading needs, in standard errors: over the objects' popularity, over any
#: other predictable reading, and over the same columns read as `less_alike`.
_OVER_POPULARITY, _OVER_OTHERS, _OVER_OPPOSITE = 2.0, 2.0, 1.0


@dataclass(frozen=True, eq=False)
class CandidateReading:
    """A table's answers as read with some `data` keys. `origin` is each answer's table row."""

    keys: Keys
    joined: JoinedRows
    invalid_rows: int
    origin: Indices
    answers: Answers
    predict: Predict

    @classmethod
    def of(
        cls,
        keys: Keys,
        files: Sequence[AnswerTable],
        where: Where,
        predict: Predict | None,
    ) -> Self | None:
        """Validate the answers. Return None if many are invalid, or there is no `predict`."""
        invalid = InvalidRows(joined := validate(files, where))
        usable = joined.answered
        if not (predict and invalid.are_few and usable.sum() > invalid.count):
            return None
        table, rows = plain_table(joined, usable)
        answers = Answers.from_table(joined.layout.plain_query, table)
        return cls(keys, joined, invalid.count, joined.question[rows], answers, predict)

    @cached_property
    def signal(self) -> Signal:
        is_central = self.joined.layout.asked == "most_central"
        return Signal.of(self.answers, self.answers.question_clusters(), self.predict, is_central)

    @property
    def example(self) -> str:
        return self.joined.example(self.joined.answered)

    @property
    def shown(self) -> set[str]:
        return set(self.joined.files[0].names[:3])

    @property
    def answer_column(self) -> str | None:
        """The one column that holds the answers, unless there are several or none."""
        layout = self.joined.layout
        return layout.answer if layout.has_sides and not (layout.votes or layout.pair) else None

    @property
    def is_unanimous(self) -> bool:
        """Whether many questions were repeated, and none ever got another answer."""
        votes = Questions.of(self.answers).votes()
        is_one_each = not (self.joined.layout.votes or self.joined.layout.implies_answers)
        has_repeats = len(self.answers) - len(votes) >= _MANY_REPEATS
        return bool(is_one_each and has_repeats and np.count_nonzero(votes) == len(votes))

    def gains(self) -> Floats:
        """Return the mean gain over guessing in each of the table's rows that was held out."""
        rows = self.origin[self.signal.rows]
        return np.asarray(np.bincount(rows, self.signal.gains)[rows] / np.bincount(rows)[rows])

    def tells_more_than_sides(self, least: float) -> bool:
        """Say whether the embedding explains the answers beyond a preference for one side.

        If a file's options are sorted with the chosen one first, any column that mostly says "left"
        would otherwise pass for the answer column.
        """
        position, layout = self.joined.meant[self.joined.answered], self.joined.layout
        if not layout.has_sides:
            return True
        if layout.query != "anchored":
            return bool(np.bincount(position).max() < 0.6 * len(position))
        side = 2 * position[self.signal.rows] - 3.0
        towards = self.signal.margins[:, 0] * side
        products = np.bincount(
            self.signal.cluster, (side - side.mean()) * (towards - towards.mean())
        )
        return bool(products.sum() > least * np.linalg.norm(products))

    def implies(self, other: Self) -> bool:
        """Say whether another reading has the same answers, perhaps under other or coarser ids."""
        own, theirs = self.answers, other.answers
        _, here, there = np.intersect1d(
            self._answer_keys(), other._answer_keys(), return_indices=True
        )
        if own.query != theirs.query or len(there) < 0.9 * len(theirs):
            return False
        ones, others = own.triplets[here], theirs.triplets[there]
        new_id = np.full(len(own.objects), -1)
        for column in (0, 1, 2) if own.query == "anchored" else (2,):
            new_id[ones[:, column]] = others[:, column]
        ones = new_id[ones]
        if own.query == "odd_one_out":
            ones[:, :2].sort(axis=1)
        return bool((ones == others)[(ones >= 0).all(axis=1)].all())

    def _answer_keys(self) -> Indices:
        """Give each answer a key made of its row and its position among that row's answers."""
        within = np.arange(len(self.origin)) - np.searchsorted(self.origin, self.origin)
        return np.asarray(self.origin * 2**20 + within)


@dataclass(frozen=True)
class Verdict:
    """The `best` reading, if the answers single one out. Otherwise `rivals` may all be right.

    `is_sparse` says that the likeliest reading has too few rows for its objects.
    """

    best: CandidateReading | None = None
    rivals: Sequence[CandidateReading] = ()
    is_sparse: bool = False


def verdict(readings: Sequence[CandidateReading]) -> Verdict | None:
    """Choose the reading that predicts held-out answers clearly better than any other.

    Return None if none of them predicts better than chance and the objects' popularity.
    """
    rows = max((reading.origin.max() + 1 for reading in readings), default=1)
    least = _significant(rows, 3 * max(len(readings), 1))
    fitted = list(readings)
    if len(readings) > _MOST_FITTED:
        likeliest = nlargest(
            _MOST_FITTED, readings, lambda reading: rough_transitivity(reading.answers)
        )
        fitted = [reading for reading in readings if reading in likeliest]
    passing = [reading for reading in fitted if reading.signal.over_chance >= least]
    distinct: list[CandidateReading] = []
    for reading in sorted(_without_single_workers(passing), key=_preference):
        if not any(earlier.implies(reading) for earlier in distinct):
            distinct.append(reading)
    with_signal = [
        reading for reading in distinct if reading.signal.over_popularity >= _OVER_POPULARITY
    ]
    if not with_signal:
        return None
    best, *others = sorted(with_signal, key=_evidence, reverse=True)
    if len(np.unique(best.origin)) < _ROWS_PER_OBJECT * len(best.answers.objects):
        return Verdict(is_sparse=True)
    if not best.tells_more_than_sides(_significant(rows)):
        return Verdict()
    if best.signal.over_popularity < max(least - 1, _BEYOND_POPULARITY * best.signal.over_chance):
        return Verdict()
    # Another reading of the same columns may be the right one, and the best may capture only a part
    # of it.
    others += [
        reading
        for reading in readings
        if (reading.shown, reading.answer_column) == (best.shown, best.answer_column)
        and reading not in others
        and not best.implies(reading)
    ]
    rivals = [
        reading
        for reading in others
        if _is_other_answer(reading, best) or not _leads(best, reading)
    ]
    return Verdict(rivals=[best, *rivals]) if rivals else Verdict(best)


def _significant(rows: int, tests: int = 1) -> float:
    """Return the z-score that counts as significant, at a level of 1 / (rows * tests).

    The level is stricter for larger files, because a correct reading of a large file passes it
    easily. At least 20 rows are assumed.
    """
    return -NormalDist().inv_cdf(1 / (max(int(rows), 20) * tests))


def _preference(reading: CandidateReading) -> tuple[int, ...]:
    """Sort key for equivalent readings. It prefers more objects, fewer keys and more answers."""
    answers, keys = reading.answers, reading.keys
    are_numbers = all(map(str.isdecimal, answers.objects))
    keys_first = "question" in keys, "choice" in keys, bool(reading.joined.layout.votes)
    return -len(answers.objects), reading.invalid_rows, are_numbers, *keys_first, -len(answers)


def _without_single_workers(readings: Sequence[CandidateReading]) -> list[CandidateReading]:
    """If several numbered columns are predictable, read them as one column for each worker."""
    columns = {reading.answer_column or "" for reading in readings}
    patterns = [name for name in columns if "*" in name]
    covered = {
        name for name in columns - {*patterns} for pattern in patterns if fnmatchcase(name, pattern)
    }
    dropped = covered if len(covered) > 1 else set(patterns) if covered else set()
    return [reading for reading in readings if reading.answer_column not in dropped]


def _is_other_answer(one: CandidateReading, other: CandidateReading) -> bool:
    """Say whether two readings use different answer columns for the same questions.

    One column may hold a model's answers or the correct answers. Those are easier to predict than
    people's, so the better score does not identify the workers' column.
    """
    columns = {one.answer_column, other.answer_column}
    return one.shown == other.shown and len(columns) == 2 and None not in columns


def _evidence(reading: CandidateReading) -> float:
    """Return the total gain over guessing, scaled from the held-out rows to all the rows."""
    return float(reading.gains().mean() * len(np.unique(reading.origin)))


def _leads(best: CandidateReading, other: CandidateReading) -> bool:
    """Return True if `best` predicts significantly better than `other`.

    Rows that both readings held out are compared in pairs, and the other rows by their means.
    """
    pair = best, other
    rows, firsts = zip(
        *(np.unique(reading.origin[reading.signal.rows], return_index=True) for reading in pair),
        strict=True,
    )
    shares = [
        len(np.unique(reading.origin)) / len(own) for reading, own in zip(pair, rows, strict=True)
    ]
    lead = np.zeros(max(own[-1] for own in rows) + 1)
    for reading, own, first, share, sign in zip(pair, rows, firsts, shares, (1, -1), strict=True):
        gains = reading.gains()[first]
        lead[own] += sign * share * (gains - gains.mean())
    is_opposite = other.keys == best.keys | {"question": "less_alike"}
    least = _OVER_OPPOSITE if is_opposite else _OVER_OTHERS
    return _evidence(best) - _evidence(other) > least * float(np.linalg.norm(lead))
