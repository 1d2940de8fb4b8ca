"""A run's results as data frames. `load` and the tables of what it returns are public."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pandas as pd

from search.findings.ids import indices_of, with_integer_ids
from search.findings.tables import Findings
from search.store.reader import StoredRun
from search.store.saved_model import OUTDATED
from trainables.errors import InputError

__all__ = ["InputError", "Results", "load"]


def load(run: str | os.PathLike[str], model: str | os.PathLike[str] | None = None) -> Results:
    """Open a run folder with its selected model, or with a `model` that `search.export` wrote."""
    return Results(StoredRun(Path(run)), None if model is None else Path(model))


class Results:
    """A run's tables. Each method returns a new data frame, or an InputError says why not."""

    def __init__(self, run: StoredRun, model: Path | None) -> None:
        self._run, self._model = run, model

    def leaderboard(self) -> pd.DataFrame:
        """Return each variant's best trial, ranked on validation, with its test scores.

        >>> import tripletune as tt
        >>> tt.load("runs/example").leaderboard()["rank"].tolist()
        [1, 2]
        """
        return self._run.leaderboard.copy()

    def trials(self) -> pd.DataFrame:
        """Return every trial, with its settings and validation scores.

        >>> import tripletune as tt
        >>> len(tt.load("runs/example").trials())
        6
        """
        return self._run.trials.copy()

    def embedding(self) -> pd.DataFrame:
        """Return the coordinates, with a row for each object and view.

        >>> import tripletune as tt
        >>> tt.load("runs/example").embedding().columns[:4].tolist()
        ['object', 'view', 'group', 'x1']
        """
        return self._typed(self._findings.own["embedding"])

    def similarities(self, objects: Iterable[str | int] | None = None) -> pd.DataFrame:
        """Return a row for each pair of all objects, or of some.

        >>> import tripletune as tt
        >>> len(tt.load("runs/example").similarities(["object01", "object02", "object03"]))
        3
        """
        indices = indices_of(self._findings.answers.objects, objects, "run")
        return self._typed(self._findings.similarities(indices))

    def workers(self) -> pd.DataFrame:
        """Return what the model learnt of each worker, and who is likely careless.

        >>> import tripletune as tt
        >>> len(tt.load("runs/example").workers())
        8
        """
        if not self._findings.answers.workers:
            raise InputError(f"{self._run.path}: its answers have no workers.")
        return self._typed(self._findings.workers())

    def objects(self) -> pd.DataFrame:
        """Return how hard each object is to judge, and what else the model learnt of it.

        >>> import tripletune as tt
        >>> "difficulty" in tt.load("runs/example").objects()
        True
        """
        table, own = self._findings.difficulty, self._findings.own.get("objects")
        if own is not None:
            table = table.join(own[own.columns.difference(table.columns, sort=False)])
        return self._typed(table)

    def axes(self) -> pd.DataFrame:
        """Return a Bayesian model's axes in use, with their reproducibility under another seed.

        >>> import tripletune as tt
        >>> try:
        ...     tt.load("runs/example").axes()
        ... except tt.InputError as error:
        ...     print(str(error).rpartition(": ")[2])
        its model has no axes of its own. A Bayesian variant has.
        """
        if "axes" not in self._findings.own:
            raise InputError(
                f"{self._run.path}: its model has no axes of its own. A Bayesian variant has."
            )
        return self._findings.own["axes"].copy()

    def aggregated(self) -> pd.DataFrame:
        """Return the average worker's likeliest answer to each question that was asked.

        >>> import tripletune as tt
        >>> tt.load("runs/example").aggregated().columns[:4].tolist()
        ['anchor', 'left', 'right', 'choice']
        """
        return self._typed(self._findings.aggregated())

    def _typed(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_integer_ids(table, self._run.data.get("integer_ids", ()))

    @cached_property
    def _findings(self) -> Findings:
        if not (findings := self._run.findings_of(self._model)):
            raise InputError(f"{self._run.path}: its model has no map of the objects.")
        if not self._run.finished and not self._model:
            warnings.warn(OUTDATED, stacklevel=4)
        return findings
