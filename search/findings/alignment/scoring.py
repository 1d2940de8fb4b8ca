"""The score of every answer under each candidate, and under an embedding that is fitted to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from search.findings.alignment import transform
from search.findings.alignment.candidates import Candidate, unit_vectors
from search.findings.alignment.choice import held_out_log_probabilities, scores_of
from trainables.data.answers import PAIRS, Answers, Floats, Indices
from trainables.quick_fit import reference_predictions
from trainables.stats.rsa import ChoiceRates

#: Takes the name of a stage of the work and its tasks, and returns the tasks' results in order.
Runner = Callable[[str, Sequence[Callable[[], Any]]], list[Any]]


@dataclass(frozen=True, eq=False)
class Row:
    """A candidate under one transform. `scores` has each answer's accuracy, log_loss and rsa."""

    candidate: str
    transform: Literal["raw", "linear"]
    similarities: Floats  # (answers, pairs)
    scores: pd.DataFrame


def score_all(
    candidates: Mapping[str, Candidate],
    answers: Answers,
    rates: ChoiceRates,
    fold: Indices,
    seed: int,
    run: Runner,
) -> list[Row]:
    """Return the rows, the most accurate first. `fold` cross-validates the temperatures."""

    def row(name: str, kind: Literal["raw", "linear"], similarities: Floats) -> Row:
        scores = scores_of(similarities, held_out_log_probabilities([similarities], fold))
        return Row(name, kind, similarities, scores.assign(rsa=rates.correlation(similarities)))

    tasks = []
    for name, candidate in candidates.items():
        raw = candidate.similarities(rates.pairs.ends)[rates.pairs.of_answer].T
        tasks.append(partial(row, name, "raw", raw))
        if candidate.features and len(answers.objects) >= transform.GROUPS:
            linear = _transformed(name, unit_vectors(candidate.features), answers, seed, run)
            tasks.append(partial(row, name, "linear", linear))
    rows: list[Row] = run("scoring the candidates", tasks)
    return sorted(
        rows, key=lambda row: (-row.scores["accuracy"].mean(), row.scores["log_loss"].mean())
    )


def _transformed(name: str, vectors: Floats, answers: Answers, seed: int, run: Runner) -> Floats:
    """Return each answer's similarities under a transform that saw none of its objects."""
    tasks = [
        partial(transform.held_out_similarities, vectors, answers, half, seed)
        for half in transform.held_out_objects(len(vectors), seed)
    ]
    found = np.empty((len(answers), len(PAIRS[answers.query])))
    for scored, similarities in run(f"fitting transforms of {name}", tasks):
        found[scored] = similarities
    return found


def embedding_scores(
    answers: Answers, fold: Indices, seed: int, run: Runner
) -> pd.DataFrame | None:
    """Score each answer by an embedding of the other folds' answers, unless a fit fails."""
    folds = [fold == number for number in np.unique(fold)]
    tasks = [partial(reference_predictions, answers, held_out, seed) for held_out in folds]
    found = np.empty((len(answers), len(PAIRS[answers.query])))
    for held_out, part in zip(folds, run("fitting an embedding", tasks), strict=True):
        if part is None:
            return None
        found[held_out] = part
    return scores_of(found.round(12), found)
