"""The tables of a run, as pure functions of its records."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from search.records import Record
from trainables import metrics
from trainables.data.answers import Floats
from trainables.data.splits import TEST, Split
from trainables.registry import FAMILIES

_VALIDATION = dict.fromkeys(["val_log_loss", "val_log_loss_se", "val_accuracy"], "float64")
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
}
LEADERBOARD = {
    "rank": "int64",
    "selected": "bool",
    **dict.fromkeys(["variant", "family"], "string"),
    **dict.fromkeys(["trial", "trials"], "int64"),
    **_VALIDATION,
    **dict.fromkeys(["test_log_loss", "test_accuracy", "seconds"], "float64"),
    "converged": "boolean",
    "warning": "string",
}


def trials_table(records: Collection[Record]) -> pd.DataFrame:
    return _table(TRIALS, [_row(each) for each in sorted(records, key=lambda r: r.proposal.trial)])


def leaderboard_table(
    leaders: Sequence[Record], records: Collection[Record], test: Mapping[int, Floats]
) -> pd.DataFrame:
    """`test` has the log-probabilities of the test answers by trial, and is empty mid-run."""
    trials, rows = Counter(record.proposal.variant for record in records), []
    for rank, record in enumerate(leaders, 1):
        row = _row(record) | {"rank": rank, "selected": rank == 1}
        row["trials"] = trials[record.proposal.variant]
        if (scored := test.get(record.proposal.trial)) is not None:
            row["test_log_loss"] = metrics.log_loss(scored)
            row["test_accuracy"] = metrics.accuracy(scored)
        rows.append(row)
    return _table(LEADERBOARD, rows)


def predictions_table(
    leaders: Sequence[Record],
    split: Split,
    validation: Mapping[int, Floats],
    test: Mapping[int, Floats],
) -> pd.DataFrame:
    """A row per leaderboard row and held-out answer; `answer` is its row in answers.parquet."""
    validated = np.concatenate([np.flatnonzero(split.fold == fold) for fold in range(split.folds)])
    labels, parts = np.array(split.labels()), []
    for record in leaders:
        trial = record.proposal.trial
        answers, scored = validated, validation[trial]
        if trial in test:
            answers = np.concatenate([answers, np.flatnonzero(split.fold == TEST)])
            scored = np.concatenate([scored, test[trial]])
        part = {"variant": record.proposal.variant, "trial": trial, "answer": answers}
        part |= {"fold": labels[answers], "p_answer": np.exp(scored[:, 0])}
        part |= {"log_loss": -scored[:, 0], "accuracy": metrics.credit(scored)}
        parts.append(pd.DataFrame(part).sort_values("answer"))
    return pd.concat(parts, ignore_index=True)


def _row(record: Record) -> dict[str, Any]:
    settings = {f"params_{name}": value for name, value in record.proposal.configuration.items()}
    return vars(record.proposal) | asdict(record.outcome) | settings


def _table(columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The fixed columns, then a column for each setting that some row has."""
    table = {
        name: pd.Series([row.get(name) for row in rows], dtype=kind)
        for name, kind in columns.items()
    }
    for family in FAMILIES.values():
        for name in (f"params_{setting.name}" for setting in family.settings):
            values = [row.get(name) for row in rows]
            if kinds := {type(value) for value in values if value is not None}:
                table[name] = pd.Series(values, dtype=_column_type(kinds))
    return pd.DataFrame(table)


def _column_type(kinds: set[type]) -> str:
    if kinds <= {int, float}:
        return "float64" if float in kinds else "Int64"
    return "boolean" if kinds == {bool} else "string"
