"""A study's answers in canonical order, together with the rows they were read from."""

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
    """A study's answers, with everything that is known about its objects and workers.

    Row i of `rows.table` and `rows.extra` is answer i of `answers`. `images`, `labels`, `features`
    and `attributes` are in the order of `answers.objects`, and an empty label means that the object
    has none. `participants` is in the order of `answers.workers`. `names` maps the ids in the file
    to the names that replace them in `answers` and `rows`.
    """

    answers: Answers
    rows: Rows
    images: Images | None = None
    labels: tuple[str, ...] | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    features: Features | None = None
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    participants: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Notices about how the dataset was assembled. Those from reading the answers are in `rows`.
    notices: tuple[str, ...] = ()

    def noting(self, *notices: str | None) -> Dataset:
        """Return the dataset with further notices. None and repeats are left out."""
        return replace(self, notices=tuple(dict.fromkeys(filter(None, [*self.notices, *notices]))))

    @property
    def ids(self) -> list[str]:
        """Each object's id as it was in the file, before any name replaced it."""
        raw_ids = {name: raw for raw, name in self.names.items()}
        return [raw_ids.get(name, name) for name in self.answers.objects]

    @property
    def spellings(self) -> list[list[str]]:
        """The ways another table may refer to each object: its id, name or image file's stem."""
        objects = self.answers.objects
        stems = [path.stem for path in self.images.paths] if self.images else []
        return [list(own) for own in zip(self.ids, objects, stems or objects, strict=True)]

    @property
    def adaptive(self) -> Mask:
        """A mask of the answers to adaptive questions, which are those that a model chose."""
        if KIND not in self.rows.table:
            return np.zeros(len(self.answers), dtype=bool)
        return np.asarray(self.rows.table[KIND] == ADAPTIVE)

    @property
    def classes(self) -> set[str]:
        return set(self.labels or ()) - {""}

    @property
    def has_classes(self) -> bool:
        """Whether the labels form classes: more than one, but fewer than one for each object."""
        return 1 < len(self.classes) < sum(map(bool, self.labels or ()))

    @property
    def integer_ids(self) -> list[str]:
        """The kinds of id ("object", "worker") that were given as integers and are returned so."""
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
                f"{self.reversal} If the answers were read correctly, confirm this by setting "
                f"data.question to {self.rows.asked}. In Python, use read_answers(..., "
                'question="...").'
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
            frame.take(order).reset_index(drop=True) for frame in (rows.table, rows.extra)
        )
        return cls(answers.take(order), replace(rows, table=table, extra=extra))
