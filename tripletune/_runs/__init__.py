"""A search's folder, opened from Python."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from html import escape
from importlib import import_module
from itertools import permutations as ordered_pairs
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from search.analysis import AnalysedRun
from search.findings.attributes import beside
from search.ranking.comparisons import NAMES
from search.reporting.sentences.models import verdict
from trainables.data.readers.tables.cells import as_text
from trainables.errors import InputError, counted, listing, quoted, suggest
from trainables.fitted.model import FittedModel
from trainables.settings import as_assignments
from tripletune import _tables
from tripletune._estimator import TripletEmbedding
from tripletune._inputs import FileName, Source, as_path, with_answers
from tripletune._notices import notify
from tripletune._runs.tables import RunTables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from search.findings.comparison import Comparison
    from search.findings.tables import Findings
    from search.reporting.figures.drawing import Picture
    from search.reporting.methods import Methods


def load(run: FileName, model: FileName | None = None) -> Run:
    """Open a run's folder, with its selected model or with a `model` exported from it.

    >>> import tripletune as tt
    >>> tt.load("runs/example").leaderboard()["selected"].sum().item()
    1
    """
    stored = AnalysedRun(as_path(run, "run").absolute())
    if not stored.finished:  # Its trials are in Optuna's journal.
        _import_optuna()
    return Run(stored, None if model is None else as_path(model, "model").absolute())


def folder_of(run: Run | FileName, name: str) -> Path:
    """Return the folder of a run that the argument `name` gives as an object or as a path."""
    return run.path if isinstance(run, Run) else as_path(run, name)


class Run(RunTables):
    """The results of a search. `search` and `load` return one, and a notebook shows its summary.

    Each of its CSV files is a method, such as `leaderboard()`, `axes()`, `dimensions()` and
    `viewpoints()`, with the same columns.

    >>> import tripletune as tt
    >>> run = tt.load("runs/example")
    >>> run.trials()["trial"].tolist()[:3]
    [0, 1, 2]
    """

    @property
    def path(self) -> Path:
        """The run's folder, which also has its report.html.

        >>> import tripletune as tt
        >>> tt.load("runs/example").path.name
        'example'
        """
        return self._run.path

    def model(self, variant: str | None = None, *, trial: int | None = None) -> TripletEmbedding:
        """Return the selected model as a fitted estimator, or else a `variant` or a `trial`.

        Only the selected model is stored. Any other is fitted again in this process, with the same
        hyperparameters and seed.

        >>> import tripletune as tt
        >>> run = tt.load("runs/example")
        >>> run.model().variant == run.leaderboard().query("selected")["variant"].item()
        True
        >>> run.model("ste").embedding_.shape[0]
        12
        """
        if variant is None and trial is None:
            return self._as_estimator(self._fitted)
        if variant is not None and trial is not None:
            raise InputError("Give a variant or a trial, but not both.")
        _import_optuna()
        from search.pipeline.exporting import find_record, prepare_refit
        from search.pipeline.saving import fitted_model

        record = find_record(self._run, variant, trial)
        if self._run.finished and record is self._run.board.winner:
            return self._as_estimator(self._run.model)
        results = prepare_refit(self._run, record)()
        notify([*results.notices, record.outcome.warning])
        return self._as_estimator(fitted_model(self._run, record.proposal, results))

    def similarity_matrix(
        self, quantity: _tables.Quantity = "similarity", objects: Iterable[str | int] | None = None
    ) -> pd.DataFrame:
        """Return the model's `TripletEmbedding.similarity_matrix`, with ids as rows and columns.

        >>> import tripletune as tt
        >>> dissimilarity = -tt.load("runs/example").similarity_matrix("log_similarity")
        >>> dissimilarity.equals(dissimilarity.T)
        True
        """
        return _tables.similarity_matrix(self._fitted, quantity, objects)

    def compare(
        self,
        by: str,
        groups: Iterable[object] = (),
        *,
        answers: Source | None = None,
        permutations: int = 999,
        out: FileName | None = None,
    ) -> Comparison:
        """Test whether conditions have different embeddings, as `tripletune compare` does.

        Parameters
        ----------
        by
            A column of the answers, or of `data.workers`.
        groups
            The conditions to compare, as values of that column. By default, all are compared.
        answers
            The run's answers with that column, if they were a data frame or have moved.
        permutations
            The number of permutations in the test.
        out
            A folder for the tables, the figures and the page.

        Returns
        -------
        An object with `groups`, `correlation`, `p_value`, the tables `objects` and `maps`, and the
        rest of comparison.json as `details`.

        Examples
        --------
        >>> import tripletune as tt
        >>> answers = tt.simulate(objects=12, workers=8, answers=1500).answers
        >>> answers["day"] = answers.index % 2
        >>> tt.load("runs/example").compare("day", answers=answers, permutations=19).groups
        ['0', '1']
        """
        from search.pipeline.comparing import compare
        from search.store.outputs import require_room

        keys, frame = with_answers({}, answers)
        if folder := None if out is None else as_path(out, "out"):
            require_room(folder, "a comparison")
        names = [*map(as_text, [groups] if isinstance(groups, str) else groups)]
        found = compare(self._run, str(by), names, frame or keys.get("path", ()), permutations)
        notify(found.details["notices"])
        if folder:
            from search.reporting.comparison import write_comparison

            write_comparison(self._run, found, folder)
        return found

    def methods(self) -> str:
        """Return the report's methods section, with its references below it.

        >>> import tripletune as tt
        >>> tt.load("runs/example").methods()[:23]
        'Data. We analysed 1,500'
        """
        return self._methods.text

    def bibtex(self) -> str:
        """Return the references of `methods` as BibTeX.

        >>> import tripletune as tt
        >>> "@inproceedings{li2021," in tt.load("runs/example").bibtex()
        True
        """
        return self._methods.bibtex

    def figures(self) -> list[str]:
        """Return the names of the report's figures, which `plot` draws.

        >>> import tripletune as tt
        >>> "calibration" in tt.load("runs/example").figures()
        True
        """
        return list(self._pictures)

    def plot(self, figure: str, ax: Axes | None = None) -> Axes:
        """Draw one of the report's `figures` on `ax`, or on a new pyplot figure.

        On a small `ax`, text is wrapped and thinned out, and is never smaller than 6 points. A
        figure with no layout engine and the default margins is given tight margins.

        >>> import tripletune as tt
        >>> tt.load("runs/example").plot("progress").get_title("left")
        'Progress of the search'
        """
        if figure not in self._pictures:
            remedy = suggest(figure, self._pictures) if self._pictures else "It has none yet."
            raise InputError(f'{self.path}: its report has no figure "{figure}". {remedy}')
        return self._pictures[figure].with_pyplot(ax)

    def plot_map(
        self,
        method: Literal["principal-axes", "t-sne"] = "principal-axes",
        *,
        group: int | None = None,
        view: int = 1,
        along: tuple[int, int] | None = None,
        color: str | Mapping[Any, Any] | pd.Series[Any] | Literal[False] | None = None,
        labels: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a map of the objects.

        Parameters
        ----------
        method
            Whether to draw two axes of the embedding, or its t-SNE layout.
        group
            The connected component to draw, counted from 1. The default is the largest.
        view
            The view to draw, for a model that has several.
        along
            Two of the axes in use, such as (1, 4). The default is the two widest.
        color
            A column of `data.objects`, "difficulty" or "answers", or else a series or mapping from
            object ids to values. Classes get a legend, and numbers a colour bar. Values such as
            "#ff0000" are used as the colours, and False draws one colour. The default is the column
            of classes that best explains the two axes, if any.
        labels
            Whether objects get their names or images. A small map labels as many as fit legibly.
        ax
            The Matplotlib axes to draw on, as in `plot`.

        Examples
        --------
        >>> import tripletune as tt
        >>> ax = tt.load("runs/example").plot_map(color="difficulty", labels=False)
        >>> len(ax.collections[0].get_offsets())
        12
        """
        from search.reporting.figures.maps import map_pictures

        findings = self._findings
        sizes, views = findings.space.sizes, findings.space.views
        group = int(sizes.argmax()) + 1 if group is None else group
        for name, value, count in (("group", group, len(sizes)), ("view", view, views)):
            if value not in range(1, count + 1):
                raise InputError(f"{name} must be from 1 to {count:,} in this run, got {value!r}.")
        own = findings.space.map(group - 1, view - 1)
        legal = list(ordered_pairs(range(1, len(own.shares) + 1), 2))
        if along is not None and (not isinstance(along, tuple | list) or tuple(along) not in legal):
            raise InputError(
                f"along must be two different axes from 1 to {len(own.shares)}, got {along!r}."
            )
        axes = [int(axis) - 1 for axis in along or ()]
        if labels not in (True, False):
            raise InputError(f"labels must be True or False, got {labels!r}.")
        colour = color if color is None or color is False else _colour_column(findings, color)
        maps = map_pictures(findings, self._run.looks, own, axes, colour, labels)
        if method not in maps:
            raise InputError(f"method must be {' or '.join(maps)} for these objects, got {method}.")
        return maps[method].with_pyplot(ax)

    def __reduce__(self) -> tuple[Callable[..., Run], tuple[Path, Path | None]]:
        """Pickle only the paths, so that a pickle holds no data, such as workers' attributes."""
        return load, (self.path, self._model)

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        said = "".join(f"<p>{escape(line)}</p>" for line in self._summary())
        if not self._run.board.rows:
            return said
        board, metric = self.leaderboard(), self._run.search.metric
        scores = dict.fromkeys(["accuracy", "log_loss", metric])
        shown = ["rank", "description", "variant", "selected", "tie_winner"]
        shown += [f"{part}_{score}" for part in ("test", "val") for score in scores]
        table = board.filter([*shown, "trials"]).dropna(axis=1, how="all")
        return said + table.to_html(index=False, na_rep="", float_format="{:.4f}".format)

    def _summary(self) -> list[str]:
        run = self._run
        head = f"{run.path.name}: {counted(len(run.records), 'trial')}"
        if not run.finished:
            return [f"{head} so far. Repeat the search to finish it."]
        winner, simulated = run.board.winner.proposal, " simulated" if run.data.simulated else ""
        return [
            f"{head} on {run.data.answers:,}{simulated} answers.",
            str(verdict(run)),
            f"The selected variant, by validation {NAMES[run.search.metric]}, is {winner.variant}. "
            f"Its hyperparameters are {listing(as_assignments(winner.configuration))}.",
            *([f"The model and tables in use are those of {self._model}."] if self._model else []),
        ]

    def _as_estimator(self, fitted: FittedModel) -> TripletEmbedding:
        findings = self._run.findings_of(fitted)
        return TripletEmbedding._of(fitted, findings.own if findings else {})

    @cached_property
    def _methods(self) -> Methods:
        _import_optuna()
        from search.reporting.methods import methods

        return methods(self._run)

    @cached_property
    def _pictures(self) -> dict[str, Picture]:
        _import_optuna()
        from search.reporting.sections import figures

        return figures(self._run, self._findings if self._model else None)


def _colour_column(findings: Findings, color: object) -> pd.Series[Any]:
    """Return a value for every object, from the name of a column or from values by object id."""
    if isinstance(color, str):
        own = findings.difficulty[["answers", "difficulty"]]
        columns = beside(findings.object_columns, own, "model")
        columns = columns if findings.object_columns.size else own
        if color not in columns:
            raise InputError(
                f"color: the objects have no column {quoted(color)}. They have {listing(columns)}. "
                "Add columns with data.objects, or give a series or mapping by object id."
            )
        return columns[color]
    if not isinstance(color, Mapping | pd.Series):
        raise InputError(
            "color must be the name of a column, or a series or mapping by object id, "
            f"got a value of type {type(color).__name__}."
        )
    values = color if isinstance(color, pd.Series) else pd.Series(dict(color))
    values, objects = values.set_axis([*map(as_text, values.index)]), findings.answers.objects
    values = values[values.index.isin(objects)]
    if len(repeated := values.index[values.index.duplicated()].unique()):
        raise InputError(f"color has more than one value for {listing(repeated, 5)}.")
    if values.isna().all():
        raise InputError(
            f"color has no value for any of the run's objects, which are {listing(objects, 3)}."
        )
    name = "" if values.name is None else str(values.name)
    return values.infer_objects().reindex(objects).rename(name)


def _import_optuna() -> None:
    """Import Optuna without the warning that a notebook lacks widgets for its progress bar."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        import_module("optuna")
