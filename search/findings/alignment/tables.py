"""The tables that compare the candidates with each other, and with the noise ceiling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from search.findings.alignment.choice import held_out_log_probabilities, scores_of
from search.findings.alignment.scoring import Row, Runner
from search.ranking.comparisons import chance
from trainables.data.answers import Answers, Floats, Indices
from trainables.stats.ceiling import Ceiling, noise_ceiling
from trainables.stats.crossed import CrossedSampling
from trainables.stats.intervals import Z_95, Interval
from trainables.stats.rsa import ChoiceRates

LEVEL = 0.05
_SCORES = ("accuracy", "log_loss")
_ENDS = ("", "_low", "_high")
#: The range of each score, to which its interval is cut.
_RANGES = {"accuracy": (0, 1), "log_loss": (0, math.inf), "rsa": (-1, 1)}
_COLUMNS = [
    *("candidate", "transform"),
    *(name + end for name in _RANGES for end in _ENDS),
    *("tie_best", *(f"diff_best{end}" for end in _ENDS)),
    *(f"gain_{name}{end}" for name in _SCORES for end in _ENDS),
    *(f"repeated_{name}" for name in _SCORES),
    *(f"{of}_{name}{end}" for of in ("ceiling", "embedding") for name in _SCORES for end in _ENDS),
    *(f"chance_{name}" for name in _SCORES),
]


@dataclass(frozen=True, eq=False)
class Tables:
    """The `rows`, best first, with the scores of the reference `embedding` on the same answers."""

    answers: Answers
    rows: Sequence[Row]
    embedding: pd.DataFrame | None
    rates: ChoiceRates
    fold: Indices
    run: Runner

    @cached_property
    def sampling(self) -> CrossedSampling:
        return CrossedSampling(self.answers)

    @cached_property
    def ceiling(self) -> Ceiling | None:
        return noise_ceiling(self.answers)

    @cached_property
    def are_repeats_typical(self) -> bool:
        """Whether the ceiling is comparable with scores on all answers, and not only on repeats."""
        if not self.ceiling:
            return False
        scores = self.rows[0].scores if self.embedding is None else self.embedding
        accuracy, repeated = scores["accuracy"].to_numpy(), self.ceiling.repeated
        on_repeats = CrossedSampling(self.answers.take(repeated)).interval(accuracy[repeated])
        return bool(on_repeats.low <= accuracy.mean() <= on_repeats.high)

    @cached_property
    def alignment(self) -> pd.DataFrame:
        common = {f"chance_{name}": chance(self.answers, name) for name in ("accuracy", "log_loss")}
        if self.embedding is not None:
            common |= self._intervals(self.embedding, "embedding_")
        found = self.run(
            "comparing with the best",
            [partial(self._columns_of, row, self.ceiling) for row in self.rows],
        )
        table = pd.DataFrame([own | common for own in found], columns=_COLUMNS)
        return table.astype(dict.fromkeys(_COLUMNS[2:], float) | {"tie_best": bool})

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The difference in accuracy of every two rows, as the better minus the worse."""

        def columns(row: Row, other: Row) -> list[Any]:
            between = self._difference(row, other)
            keys = [row.candidate, row.transform, other.candidate, other.transform]
            return [*keys, between.mean, between.low, between.high, between.holds_zero]

        tasks = [partial(columns, *rows) for rows in combinations(self.rows, 2)]
        names = ["candidate", "transform", "other_candidate", "other_transform"]
        names += [*(f"diff{end}" for end in _ENDS), "tie"]
        return pd.DataFrame(self.run("comparing all pairs", tasks), columns=names)

    @cached_property
    def by_object(self) -> pd.DataFrame:
        """Each row's accuracy on the answers that show each object, its worst failure first.

        Where people disagree, every model is often wrong. So a failure is a shortfall from the
        embedding, and failures are ordered by the lower end of its interval.
        """
        shown, counts = self.answers.triplets.T.ravel(), self.answers.per_object()

        def means(values: Floats) -> Floats:
            return np.bincount(shown, np.tile(values, 3), len(counts)) / counts

        reference = np.full(len(self.answers), np.nan)
        if self.embedding is not None:
            reference = self.embedding["accuracy"].to_numpy()
        parts = []
        for row in self.rows:
            own = row.scores["accuracy"].to_numpy()
            shortfall = means(reference - own)
            # The last term keeps a few equal answers from seeming exact.
            variance = means(np.square(reference - own)) - shortfall**2 + 1 / counts
            part = pd.DataFrame(
                _keys(row)
                | {"object": pd.Series(self.answers.objects, dtype=object), "answers": counts}
                | {"accuracy": means(own), "embedding_accuracy": means(reference)}
            ).assign(
                shortfall=shortfall, shortfall_low=shortfall - Z_95 * np.sqrt(variance / counts)
            )
            parts.append(part.sort_values(["shortfall_low", "accuracy"], ascending=[False, True]))
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """People's similarities, with which RSA compares a candidate's."""
        first, second = np.array(self.answers.objects, object)[self.rates.pairs.ends.T]
        columns = {"offers": self.rates.offers, "similarity": self.rates.rates}
        return pd.DataFrame({"object_1": first, "object_2": second} | columns)

    def _columns_of(self, row: Row, ceiling: Ceiling | None) -> dict[str, Any]:
        best = self.rows[0]
        between = self._difference(row, best)
        found = _keys(row) | self._intervals(row.scores) | between.columns("diff_best")
        found |= {"tie_best": between.holds_zero}
        found |= ceiling.columns(row.scores) if ceiling else {}
        if row is not best:
            joint = held_out_log_probabilities([best.similarities, row.similarities], self.fold)
            gains = (scores_of(joint, joint) - best.scores[list(_SCORES)]) * [1, -1]
            for name, values in gains.items():
                interval = self.sampling.interval(values.to_numpy(), self._joint_level)
                ends = interval.columns(f"gain_{name}").items()
                # Further decimals would show the optimiser's error where the weight is 0.
                found |= {column: round(value, 5) + 0 for column, value in ends}
        return found

    def _intervals(self, scores: pd.DataFrame, prefix: str = "") -> dict[str, float]:
        found: dict[str, float] = {}
        for name in scores.columns:
            ends = vars(self.sampling.interval(scores[name].to_numpy())).values()
            found |= Interval(*np.clip([*ends], *_RANGES[name])).columns(prefix + name)
        return found

    def _difference(self, row: Row, other: Row) -> Interval:
        values = row.scores["accuracy"] - other.scores["accuracy"]
        return self.sampling.interval(values.to_numpy(), self._joint_level)

    @property
    def _joint_level(self) -> float:
        """The level with Bonferroni's correction for comparing one row with all others."""
        return LEVEL / max(len(self.rows) - 1, 1)


def _keys(row: Row) -> dict[str, Any]:
    return {"candidate": row.candidate, "transform": row.transform}
