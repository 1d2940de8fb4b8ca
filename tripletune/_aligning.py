"""Ranking external models by how well they explain the answers."""

from __future__ import annotations

import operator
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from search.pipeline import aligning
from search.reporting.alignment import sentences
from search.reporting.alignment.methods import methods
from search.reporting.alignment.study import AlignedStudy
from search.reporting.progress import progress_bar
from search.store.formats import ALIGNMENT
from search.store.locking import require_writable
from search.store.outputs import require_room
from trainables.errors import InputError, about, quoted, suggest
from tripletune._inputs import (
    FileName,
    Source,
    as_document,
    as_path,
    as_side_table,
    data_spec,
    is_table,
    with_answers,
)
from tripletune._notices import notify

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def align(
    answers: Source,
    candidates: Mapping[str, Any],
    *,
    out: FileName | None = None,
    seed: int = 0,
    progress: bool | None = None,
    **data: Any,
) -> Alignment:
    """Rank external models by how well they explain the answers, as `tripletune align` does.

    Parameters
    ----------
    answers
        A file, a data frame or an array, as for `read_answers`.
    candidates
        A dict from a name to a model. Each model is one of the following:

        - vectors, as an array, a data frame or a path;
        - `{"model": NAME}` for a pretrained model of images or text, with an optional `"layer"`;
        - `{"distances": MATRIX}` or `{"similarities": MATRIX}`, where the matrix is an array, a
          data frame or a path;
        - `{"attribute": COLUMN}` for a column of the `objects` table, or a list of columns.
    out
        A folder in which to write the tables, the vectors of pretrained models, the figures and the
        report. By default nothing is written.
    seed
        The seed of the folds and the fits.
    progress
        Whether to show a progress bar. By default it is shown in a notebook or a terminal.
    **data
        Keys of the `data` block, as for `read_answers`, such as `images` and `objects`.

    Returns
    -------
    An `Alignment`, with the methods `table`, `plot` and `methods`. Printing it gives a summary.

    Examples
    --------
    >>> import numpy as np
    >>> import tripletune as tt
    >>> crowd = tt.simulate(objects=20, workers=10, answers=2000)
    >>> noise = crowd.embedding * 0 + np.random.default_rng(0).normal(size=crowd.embedding.shape)
    >>> table = tt.align(crowd.answers, {"truth": crowd.embedding, "noise": noise}).table()
    >>> table["candidate"].tolist()
    ['truth', 'truth', 'noise', 'noise']
    """
    if not isinstance(candidates, Mapping):
        raise InputError(
            'candidates must be a dict from names to models, as in {"clip": vectors}, got '
            f"{type(candidates).__name__}."
        )
    given = {str(name): _as_candidate(str(name), value) for name, value in candidates.items()}
    if len(given) < len(candidates) or not all(name.strip() for name in given):
        raise InputError("Give each candidate a different name that is not blank.")
    keys, frame = with_answers(as_document(data), answers)
    if "features" not in data:  # Features attached to the answers are only meant for fits.
        keys.pop("features", None)
    if folder := None if out is None else as_path(out, "out"):
        require_room(folder, "an alignment")
        require_writable(folder)
    with suppress(TypeError):
        seed = operator.index(seed)
    with progress_bar(progress, "steps", 1) as advance:
        study = aligning.align(data_spec(keys, frame), frame, given, seed, advance)
        advance(1, 1, "done")
    notices = [*study.warnings, *study.notices]
    if folder:
        from search.reporting.alignment.folder import write_alignment

        notices += write_alignment(study, folder)
    notify(notices)
    return Alignment(study)


def _as_candidate(name: str, value: Any) -> Any:
    def converted(item: Any, kind: str) -> Any:
        is_data = kind in ("vectors", "distances", "similarities") and is_table(item)
        return (
            as_side_table(item, "table" if kind == "vectors" else "matrix")
            if is_data
            else as_document(item)
        )

    with about(f"Candidate {quoted(name)}"):
        if isinstance(value, Mapping):
            return {str(key): converted(item, str(key)) for key, item in value.items()}
        return converted(value, "vectors")


class Alignment:
    """The result of `align`."""

    def __init__(self, study: AlignedStudy) -> None:
        self._study = study

    def table(self, name: str = ALIGNMENT) -> pd.DataFrame:
        """Return the table in alignment.csv, or the table called `name`.

        The other tables are `differences`, `by_object`, `pairs`, and `vectors/NAME` for each
        pretrained model.
        """
        vectors = {f"vectors/{name}": table for name, table in self._study.vectors.items()}
        if name not in (tables := {**self._study.tables, **vectors}):
            raise InputError(f'An alignment has no table "{name}". {suggest(name, tables)}')
        return tables[name].copy()

    def plot(self, figure: str = ALIGNMENT, ax: Axes | None = None) -> Axes:
        """Draw a figure on `ax`, or on new axes if `ax` is None.

        The default figure shows the accuracies. The others are `log_loss`, `rsa` and `gains`.
        """
        from search.reporting.alignment.charts import pictures

        if figure not in (known := pictures(self._study)):
            raise InputError(f'This alignment has no figure "{figure}". {suggest(figure, known)}')
        return known[figure].with_pyplot(ax)

    def methods(self) -> str:
        """Return a paragraph for a paper's methods, and its references."""
        return methods(self._study).text

    def __repr__(self) -> str:
        paragraphs = (textwrap.fill(text, 79) for text in sentences.summary(self._study))
        return "\n\n".join(["\n".join(sentences.table_lines(self._study)), *paragraphs])

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(text)}</p>" for text in sentences.summary(self._study))
        return paragraphs + self.table().loc[:, :"tie_best"].round(4).to_html(index=False)
