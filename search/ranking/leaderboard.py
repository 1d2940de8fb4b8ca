"""The leaderboard, and the tables of trials and predictions. All follow from the records."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from search.config.space import Variant
from search.config.spec import SearchSpec
from search.ranking import selection
from search.ranking.comparisons import NAMES, HeldOutSet, chance, standings
from search.ranking.records import Record
from trainables.data.answers import Answers, Floats
from trainables.data.questions import Questions
from trainables.data.splits import TEST, Split
from trainables.registry import CUSTOM, FAMILIES
from trainables.settings import as_assignments
from trainables.stats import metrics


def _numbers(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "float64")


def _against(name: str) -> dict[str, str]:
    differences = _numbers(f"diff_{name}", f"diff_{name}_low", f"diff_{name}_high")
    return differences | {f"tie_{name}": "boolean"}


def _ceiling(name: str) -> dict[str, str]:
    return _numbers(f"repeated_{name}", *(f"ceiling_{name}{end}" for end in ("", "_low", "_high")))


_VALIDATION = _numbers("val_log_loss", "val_log_loss_se", "val_accuracy")
TRIALS = {
    "trial": "int64",
    **dict.fromkeys(["state", "variant", "family"], "string"),
    **_VALIDATION,
    "fits": "int64",
    "seconds": "float64",
    "seed": "int64",
    **dict.fromkeys(["node", "error"], "string"),
    "converged": "boolean",
    "warning": "string",
    "dimensions": "Int64",
}
#: The first ten columns are those that most readers need.
LEADERBOARD = {
    "rank": "int64",
    **dict.fromkeys(["description", "variant"], "string"),
    "selected": "bool",
    **_numbers("test_accuracy", "test_log_loss"),
    "tie_winner": "boolean",
    **_numbers("val_log_loss"),
    "trials": "int64",
    "hyperparameters": "string",
    "family": "string",
    "trial": "int64",
    **_VALIDATION,
    "seconds": "float64",
    "converged": "boolean",
    "warning": "string",
    **_against("winner"),
    "baseline": "string",
    **_against("baseline"),
    **_numbers("chance_log_loss", "chance_accuracy"),
    **_ceiling("log_loss"),
    **_ceiling("accuracy"),
    **_numbers("test_aggregation_accuracy"),
    "dimensions": "Int64",
}


def trials_table(records: Collection[Record]) -> pd.DataFrame:
    return _table(TRIALS, [_row(each) for each in sorted(records, key=lambda r: r.proposal.trial)])


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Return a leaderboard for its CSV: numbers keep four decimals, or three significant digits."""

    def number(value: float) -> float:
        return float(f"{value:.3g}") if abs(value) < 0.01 else round(value, 4)

    def text(value: str) -> str:
        return str(number(float(value))) if re.fullmatch(r"-?\d+\.\d{5,}", value) else value

    # A hyperparameter that may be a word or a number, such as alpha, has a column of text.
    mixed = [name for name in table.filter(regex="^params_") if table[name].dtype == "string"]
    return table.assign(
        **{str(name): table[name].map(number) for name in table.select_dtypes("float64")},
        **{str(name): table[name].map(text, na_action="ignore") for name in mixed},
    )


def scores_table(log_probabilities: Floats, questions: Questions | None = None) -> pd.DataFrame:
    """Return a row of scores for each answer.

    With `questions`, and the average worker's log-probabilities after the workers' own, each row
    also has its question's aggregation-based accuracy.
    """
    own, for_average_worker = np.split(
        log_probabilities, [len(questions.given if questions else log_probabilities)]
    )
    majority: Floats | float = np.nan
    if questions and len(for_average_worker):
        majority = metrics.aggregation_credit(for_average_worker, questions)[questions.question]
    return pd.DataFrame(
        {"p_answer": np.exp(own[:, 0]), "log_loss": -own[:, 0], "accuracy": metrics.credit(own)}
        | {"aggregation_accuracy": majority, "p_predicted": np.exp(own.max(axis=1))}
    )


def predictions_table(
    leaders: Sequence[Record],
    answers: Answers,
    split: Split,
    validation: Mapping[int, Floats],
    test: Mapping[int, Floats],
) -> pd.DataFrame:
    """Return a row for each variant's best trial and each held-out answer, by its number."""
    labels, tested, tables = np.array(split.labels()), np.flatnonzero(split.scored(TEST)), []
    validated, questions = split.validated(), Questions.of(answers.take(tested)) if test else None
    for proposal in (record.proposal for record in leaders):
        rows, scores = [validated], [scores_table(validation[proposal.trial])]
        if proposal.trial in test:
            rows.append(tested)
            scores.append(scores_table(test[proposal.trial], questions))
        answer = np.concatenate(rows)
        about = {"variant": proposal.variant, "trial": proposal.trial}
        table = pd.DataFrame(about | {"answer": answer, "fold": labels[answer]})
        tables.append(table.join(pd.concat(scores, ignore_index=True)).sort_values("answer"))
    return pd.concat(tables, ignore_index=True)


def _row(record: Record) -> dict[str, Any]:
    settings = {f"params_{name}": value for name, value in record.proposal.configuration.items()}
    # A shared column may change a value's type, and an estimator must get its own again.
    is_custom = record.proposal.family == CUSTOM.name
    exact = {"arguments": json.dumps(record.proposal.configuration) if is_custom else None}
    return vars(record.proposal) | asdict(record.outcome) | settings | exact


def _table(columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Return the fixed columns, and then a column for each hyperparameter that some row has."""
    if any(row["val_aggregation_accuracy"] is not None for row in rows):
        columns = {**columns, **_numbers("val_aggregation_accuracy")}
    if any(row["arguments"] for row in rows):
        columns = {**columns, "arguments": "string"}
    table = {
        name: pd.Series([row.get(name) for row in rows], dtype=kind)
        for name, kind in columns.items()
    }
    declared = [f"params_{own.name}" for family in FAMILIES.values() for own in family.settings]
    custom = {
        name for row in rows if row["arguments"] for name in row if name.startswith("params_")
    }
    for name in dict.fromkeys([*declared, *sorted(custom)]):
        values = [row.get(name) for row in rows]
        if kinds := {type(value) for value in values if value is not None}:
            table[name] = pd.Series(values, dtype=_column_type(kinds))
    return pd.DataFrame(table)


def _column_type(kinds: set[type]) -> str:
    if kinds <= {int, float}:
        return "float64" if float in kinds else "Int64"
    return "boolean" if kinds == {bool} else "string"


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """The best trial of each variant. `selected` is the winner of a finished run."""

    records: Collection[Record]
    variants: Sequence[Variant]
    search: SearchSpec
    answers: Answers
    selected: int | None = None

    @cached_property
    def ordered(self) -> list[Record]:
        """All complete trials, the best on validation first."""
        return self._in_order(self.records)

    @cached_property
    def rows(self) -> list[Record]:
        """The trial that stands for each variant, the winner first."""
        first = self.ordered[:1]
        if chosen := [each for each in self.ordered if each.proposal.trial == self.selected]:
            first = chosen
        elif first and self.search.select == "one_se":
            size = selection.size_on(self.answers)
            first = [selection.within_one_error(self.ordered, size, self.search.metric)]
        return selection.first_of_each([*first, *self.ordered])

    @property
    def ranked(self) -> list[Record]:
        return self._in_order(self.rows)

    @property
    def winner(self) -> Record:
        return self.rows[0]

    @cached_property
    def baseline(self) -> Record | None:
        """The baseline that is best on validation, so that the test split chooses nothing.

        A trial with more than its paper's baseline has, such as abilities, is the last choice.
        """
        rows = [each for each in self.ranked if self.variant(each).is_baseline]
        plain = (
            each
            for each in rows
            if self.variant(each).family.describe(each.proposal.configuration).is_baseline
        )
        return next(plain, rows[0] if rows else None)

    def variant(self, record: Record) -> Variant:
        return next(each for each in self.variants if each.name == record.proposal.variant)

    def hyperparameters(self, record: Record) -> str:
        """Return a trial's hyperparameters as short text, without constants at their defaults."""
        variant, values = self.variant(record), record.proposal.configuration
        shown = [
            setting.name
            for setting in variant.family.settings
            if not setting.switch and setting.name != CUSTOM.ESTIMATOR
            if variant.size == 1
            or setting.coordinates
            or set(variant.values(setting.name)) - {setting.default}
        ]
        return ", ".join(as_assignments({name: values[name] for name in shown if name in values}))

    def table(
        self,
        test_set: HeldOutSet | None = None,
        scores: Mapping[int, pd.DataFrame] | None = None,
    ) -> pd.DataFrame:
        """Return the rows as a table, with the test answers' `scores` by trial if there are any."""
        baseline = self.baseline.proposal if self.baseline else None
        tested: dict[int, dict[str, Any]] = {}
        if test_set and scores:
            winner = self.winner.proposal.trial
            tested = standings(test_set, scores, winner, baseline.trial if baseline else None)
        trials = Counter(record.proposal.variant for record in self.records)
        shared = {f"chance_{name}": chance(self.answers, name) for name in NAMES}
        rows = [
            _row(record)
            | shared
            | {"rank": rank, "selected": record is self.winner}
            | {"description": self.variant(record).description.plain_name}
            | {"hyperparameters": self.hyperparameters(record)}
            | {"trials": trials[record.proposal.variant], "baseline": baseline and baseline.variant}
            | tested.get(record.proposal.trial, {})
            for rank, record in enumerate(self.ranked, 1)
        ]
        return _table(LEADERBOARD, rows)

    def _in_order(self, records: Collection[Record]) -> list[Record]:
        names = [variant.name for variant in self.variants]
        return selection.in_order(records, names, self.search.metric)
