"""A model's predictions, with one result for each row of the user's input."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from trainables.data.answers import ROLES, Floats, Mask
from trainables.data.readers.ids import are_integers
from trainables.errors import InputError
from trainables.fitted.model import FittedModel
from trainables.fitted.notices import check_direction, notices_on_predicting
from trainables.registry import FAMILIES
from tripletune._inputs import Source, labels_of, questions
from tripletune._notices import notify

Table = TypeVar("Table", pd.DataFrame, "pd.Series[Any]")


class Predictions:
    """A model's predictions for some questions. The constructor issues any notices about them."""

    def __init__(self, fitted: FittedModel, X: Source, y: ArrayLike | None) -> None:
        ids = [*fitted.objects, *fitted.names], fitted.workers
        self._given, frame = questions(X, y, fitted.query, fitted.columns, fitted.form, *ids)
        rows = fitted.under_its_names(self._given)
        # If the model ignores workers, unknown or missing workers need no notice.
        if not FAMILIES[fitted.family].describe(fitted.configuration).models_workers:
            rows = replace(rows, table=rows.table.assign(worker=""))
        notify(notices_on_predicting(fitted, rows, str(frame or "the file").capitalize()))
        notify([check_direction(fitted, rows)] if y is None else [])
        self._fitted, self._table, self._labels = fitted, rows.table, labels_of(rows, frame)
        self._frame = frame
        first, *others, self._answer = ROLES[fitted.query]
        self._options = others if fitted.query == "anchored" else [first, *others]

    def choices(self) -> "pd.Series[Any]":
        """Return each row's most probable option, spelt as in the input (a raw id or a name)."""
        predicted = self._fitted.predict(self._table, False)["predicted"]
        chosen = pd.Series(index=predicted.index, dtype=object, name=self._answer)
        for role in self._options:
            chosen = chosen.mask(self._table[role] == predicted, self._given.table[role])
        chosen = self._for_every_row(chosen)
        if "object" in self._given.integer_ids and are_integers(chosen.dropna().unique()):
            return chosen.astype("string").astype("Int64" if chosen.hasnans else "int64")
        if "object" in self._given.integer_ids and self._frame:
            with suppress(ValueError):  # Raised if only the anchors are numbers.
                return self._as_floats(chosen, self._frame.frame)
        return chosen.infer_objects()

    def labels(self, labels: NDArray[Any]) -> "pd.Series[Any]":
        """Return each row's most probable option, as the label for the option's position."""
        predicted = self._fitted.predict(self._table, False)["predicted"]
        is_chosen = self._table[self._options].to_numpy() == predicted.to_numpy()[:, None]
        found = pd.Series(labels[is_chosen.argmax(axis=1)], name=self._answer)
        return self._for_every_row(found.where(is_chosen.any(axis=1)))

    @staticmethod
    def _as_floats(chosen: "pd.Series[Any]", frame: pd.DataFrame) -> "pd.Series[Any]":
        """Convert ids back to floats, in float32 if the data frame stored them that way."""
        found = chosen.astype(float)
        narrow = frame.select_dtypes("float32").to_numpy()
        is_narrow = np.isin(found.dropna().astype("float32"), narrow).all()
        return found.astype("float32") if is_narrow else found

    def probabilities(self) -> pd.DataFrame:
        shown = np.exp(self._as_shown(self._table))
        shown[self._fitted.unrelated(self._table)] = np.nan
        return self._for_every_row(pd.DataFrame(shown, columns=self._options))

    def intervals(self) -> pd.DataFrame:
        if (ends := self._fitted.intervals(self._table)) is None:
            raise InputError(
                f"{self._fitted.variant} gives no intervals. Fit a Bayesian variant, such as bayes."
            )
        low, high = (self._in_columns(self._table, end) for end in ends)
        shown = np.stack([low, high], axis=2).reshape(len(low), -1)
        shown[self._fitted.unrelated(self._table)] = np.nan
        columns = [f"{option}_{end}" for option in self._options for end in ("low", "high")]
        return self._for_every_row(pd.DataFrame(shown, columns=columns))

    def answered(self) -> tuple[Floats, Mask]:
        """Return the log-probabilities of the rows that can be scored, and mark their answers."""
        table, answer = self._table, self._answer
        table = table[(table[answer] != "") & ~self._fitted.unrelated(table)]
        if table.empty:
            raise InputError(
                f"No row has both a prediction and an answer. Add the column {answer}, or pass y."
            )
        return self._as_shown(table), table[self._options].to_numpy() == table[[answer]].to_numpy()

    def _as_shown(self, table: pd.DataFrame) -> Floats:
        """Return the log-probabilities of the options, in the order of their columns."""
        return self._in_columns(table, self._fitted.scores(table)[1])

    def _in_columns(self, table: pd.DataFrame, by_id: Floats) -> Floats:
        """Reorder the options' values from the order of their ids to the order of their columns."""
        ranks = table[self._options].to_numpy(object).argsort(axis=1).argsort(axis=1)
        return np.take_along_axis(by_id, ranks, axis=1)

    def _for_every_row(self, table: Table) -> Table:
        """Expand the results to all input rows, with missing values for the unusable rows."""
        if (used := self._given.used) is None:  # An input row gave several answers.
            return table
        whole = table.set_axis(np.flatnonzero(used)).reindex(range(len(used)))
        return whole if self._labels is None else whole.set_axis(self._labels)
