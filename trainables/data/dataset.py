"""A study's answers in canonical order, beside the rows they were read from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from trainables.data.answers import ADAPTIVE, KIND, Answers, Mask
from trainables.data.direction import reversal_warning
from trainables.data.features import Features
from trainables.data.images import Images
from trainables.data.ordering import sorted_codes, sorting
from trainables.data.readers.ids import are_integers
from trainables.data.readers.rows import Rows
from trainables.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Row i of `rows.table` and `rows.extra` is answer i of `answers`.

    `images`, `labels`, `features` and `attributes` follow `answers.objects`; an empty label is
    none. `participants` follows `answers.workers`. `names` maps the ids in the file to the names
    that stand for them in `answers` and `rows`.
    """

    answers: Answers
    rows: Rows
    images: Images | None = None
    labels: tuple[str, ...] | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    features: Features | None = None
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    participants: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: What the user should know about how the study was put together. `rows` has the reader's.
    notices: tuple[str, ...] = ()

    def noting(self, *notices: str | None) -> Dataset:
        """Return the dataset with further notices. None and repeats are left out."""
        return replace(self, notices=tuple(dict.fromkeys(filter(None, [*self.notices, *notices]))))

    @property
    def ids(self) -> list[str]:
        """Each object's id as the file had it, before any name took its place."""
        raw_ids = {name: raw for raw, name in self.names.items()}
        return [raw_ids.get(name, name) for name in self.answers.objects]

    @property
    def spellings(self) -> list[list[str]]:
        """What another table may call each object: its id, its name and the stem of its image."""
        objects = self.answers.objects
        stems = [path.stem for path in self.images.paths] if self.images else []
        return [list(own) for own in zip(self.ids, objects, stems or objects, strict=True)]

    @property
    def adaptive(self) -> Mask:
        """Which answers are to questions that a model chose."""
        if KIND not in self.rows.table:
            return np.zeros(len(self.answers), dtype=bool)
        return np.asarray(self.rows.table[KIND] == ADAPTIVE)

    @property
    def classes(self) -> set[str]:
        return set(self.labels or ()) - {""}

    @property
    def has_classes(self) -> bool:
        """Whether the labels group the objects: neither all in one class, nor each in its own."""
        return 1 < len(self.classes) < sum(map(bool, self.labels or ()))

    @property
    def integer_ids(self) -> list[str]:
        """The kinds of id, "object" or "worker", that came as integers and go back as integers."""
        ids = {"object": self.answers.objects, "worker": self.answers.workers}
        return [kind for kind in self.rows.integer_ids if ids[kind] and are_integers(ids[kind])]

    @cached_property
    def reversal(self) -> str | None:
        """A warning, if the file or the pattern of the answers suggests that they are reversed."""
        return self.rows.reversal or reversal_warning(self.answers, self.rows.asked)

    def require_direction(self) -> None:
        """Refuse answers that look reversed, unless the user has said what workers were asked."""
        if not self.rows.is_direction_given and self.reversal:
            raise InputError(
                f"{self.reversal} If they are right as they were read, set data.question to "
                f'{self.rows.asked}. In Python, that is read_answers(..., question="...").'
            )

    @classmethod
    def from_rows(cls, rows: Rows) -> Dataset:
        """Sort the rows, so that no split or fit depends on their order in the file."""
        answers = Answers.from_table(rows.query, rows.table)
        # Equal answers may still differ in a column that the split uses.
        question = [] if answers.question is None else [answers.question]
        further, kind = sorted_codes(rows.extra), sorted_codes(rows.table.filter([KIND]))
        order = sorting([*answers.triplets.T, answers.worker, *further, *question, *kind])
        table, extra = (
            each.take(order).reset_index(drop=True) for each in (rows.table, rows.extra)
        )
        return cls(answers.take(order), replace(rows, table=table, extra=extra))
