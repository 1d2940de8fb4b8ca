"""Answers grouped by question, regardless of the side on which each option was shown."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trainables.data.answers import Answers, Floats, Indices, Query
from trainables.data.ordering import ranks


@dataclass(frozen=True, eq=False)
class Questions:
    """The distinct questions. The options are the objects other than the anchor, sorted by id."""

    query: Query
    asked: Indices  # (questions, 3): the anchor and the options, or the three options
    question: Indices  # (answers,)
    given: Indices  # (answers,): the option that was chosen, or found odd
    _columns: Indices  # (answers, options): each option's column among an answer's pairs

    @classmethod
    def of(cls, answers: Answers) -> Questions:
        anchored = answers.query == "anchored"
        options = answers.triplets[:, 1:] if anchored else answers.triplets[:, ::-1]
        columns = np.argsort(options, axis=1)
        shown = np.take_along_axis(options, columns, axis=1)
        if anchored:
            shown = np.column_stack([answers.triplets[:, 0], shown])
        question = ranks(list(shown.T))
        asked = np.empty((question.max(initial=-1) + 1, 3), np.int64)
        asked[question] = shown
        return cls(answers.query, asked, question, columns.argmin(axis=1), columns)

    def __len__(self) -> int:
        return len(self.asked)

    @property
    def options(self) -> Indices:
        return self.asked[:, 1:] if self.query == "anchored" else self.asked

    def votes(self) -> Indices:
        """Count the answers for each option, with shape (questions, options)."""
        count = self._columns.shape[1]
        cells = np.bincount(self.question * count + self.given, minlength=len(self) * count)
        return cells.reshape(-1, count)

    @cached_property
    def firsts(self) -> Indices:
        """Return the index of each question's first answer."""
        return np.unique(self.question, return_index=True)[1]

    def of_firsts(self, log_probabilities: Floats) -> Floats:
        """Return a model's log-probabilities for each question, taken from its first answer.

        The input has the shape (answers, pairs), and the result has (questions, options).
        """
        return np.take_along_axis(
            log_probabilities[self.firsts], self._columns[self.firsts], axis=1
        )

    def by_option(self, log_probabilities: Floats) -> Floats:
        """Put the columns of a model's log-probabilities for `asked` in the options' order."""
        return log_probabilities if self.query == "anchored" else log_probabilities[:, ::-1]
