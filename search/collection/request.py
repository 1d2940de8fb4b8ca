"""The size of a study as the user asks for it, and whether such lists can be made."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, get_args

from trainables.data.answers import Query
from trainables.errors import InputError, counted, listing

MOST_QUESTIONS = 1_000_000
#: The shares of a list that these kinds take by default.
DEFAULT_SHARES = {"checks": 0.03, "repeats": 0.05, "shared": 0.1}
_LIMITS = {"workers": (1, 10_000), "questions": (1, 10_000), "seed": (0, 2**32 - 1)}


@dataclass(frozen=True)
class Request:
    """Each worker's list has `questions` questions, including `checks`, `repeats` and `shared`."""

    query: Query
    workers: int
    questions: int
    checks: int
    repeats: int
    shared: int
    seed: int

    @classmethod
    def parse(cls, query: Any, **numbers: Any) -> Self:
        """Check the user's values. A count that is None gets its default share."""
        faults = []
        if query not in get_args(Query):
            faults.append(f"query must be one of {listing(get_args(Query))}, got {query!r}.")
        for name, value in numbers.items():
            low, high = _LIMITS.get(name, (0, _LIMITS["questions"][1]))
            is_whole = isinstance(value, Integral) and not isinstance(value, bool)
            is_default = value is None and name in DEFAULT_SHARES
            if not (is_default or (is_whole and low <= value <= high)):
                faults.append(f"{name} must be a whole number from {low} to {high:,}, got {value}.")
        if faults:
            raise InputError(*faults)
        defaults = {
            name: round(share * numbers["questions"]) for name, share in DEFAULT_SHARES.items()
        }
        defaults["shared"] *= numbers["workers"] > 1
        given = {name: int(value) for name, value in numbers.items() if value is not None}
        request = cls(query, **defaults | given)
        request._require_valid_counts()
        return request

    @property
    def own(self) -> int:
        """How many questions of a list are drawn or chosen for that list alone."""
        return self.questions - self.checks - self.repeats - self.shared

    @property
    def distinct(self) -> int:
        """The number of questions in all lists, without checks and with each repeated one once."""
        return self.workers * self.own + self.shared

    def require_enough_triplets(self, objects: int) -> None:
        """Refuse lists that are longer than the number of different questions."""
        possible = math.comb(objects, 3) * (3 if self.query == "anchored" else 1)
        if (needed := self.own + self.shared) > possible:
            raise InputError(
                f"{objects:,} objects give only {counted(possible, 'different question')}, and a "
                f"list needs {needed:,} besides its checks and repeats. Lower questions to "
                f"{possible:,}, or add objects."
            )

    def require_enough_questions(self, objects: int) -> None:
        """Refuse a study that cannot show every object in each of the three positions."""
        if self.distinct >= objects:
            return
        workers = math.ceil((objects - self.shared) / self.own) if self.own else 0
        more = f"workers to at least {workers:,}, raise " if workers else ""
        raise InputError(
            f"These lists hold {counted(self.distinct, 'different question')}, and connecting and "
            f"balancing {objects:,} objects takes at least {objects:,}. Raise {more}questions, or "
            "use fewer objects."
        )

    def _require_valid_counts(self) -> None:
        if self.workers * self.questions > MOST_QUESTIONS:
            raise InputError(
                f"{self.workers:,} workers with {self.questions:,} questions each make more than "
                f"the limit of {MOST_QUESTIONS:,}. Lower one of them, and collect in batches."
            )
        counts = f"{counted(self.checks, 'check')}, {counted(self.repeats, 'repeat')}"
        counts += f" and {self.shared:,} shared"
        if self.own < 0 or not self.own + self.shared:
            raise InputError(
                f"A list of {counted(self.questions, 'question')} is too short for {counts} "
                "questions, which count towards its length. Raise questions, or lower those counts."
            )
        if self.repeats > self.own + self.shared:
            raise InputError(
                f"A list with {counts} questions has only {self.own + self.shared:,} that could be "
                "repeated. Lower repeats, or raise questions."
            )
