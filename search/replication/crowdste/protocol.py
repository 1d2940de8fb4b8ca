"""Section 3.3 of the Crowd-STE paper: one repeat of one cell of its Tables 2 and 3.

Training and validation share no triplet, and every repeat draws its own subsets. Aggregation
accuracy on validation selects each method's fit. The reported aggregation accuracy uses all
answers, including the training answers, as in the paper. A tied vote earns half a credit, whereas
the paper gives it to the second option. Models answer as the average worker, with object
difficulty, and are fitted by this project's L-BFGS.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from search.config.space import Variant
from search.ranking.records import Proposal
from trainables.data.answers import Answers, Indices
from trainables.data.ordering import sorting
from trainables.data.questions import Questions
from trainables.registry import FAMILIES
from trainables.stats import metrics
from trainables.stats.categories import category_triplets

#: (u, r): the answers kept of each triplet, and the share of the triplets.
TABLE_2 = ((5, 0.05), (5, 0.1), (5, 0.2))
TABLE_3 = ((3, 0.1), (5, 0.1), (10, 0.1))
CELLS = tuple(dict.fromkeys(TABLE_2 + TABLE_3))


@dataclass(frozen=True, eq=False)
class Experiment:
    """What all repeats share. `truth` has the category triplets, if the objects have labels."""

    answers: Answers
    truth: Indices | None
    grid: Sequence[Proposal]
    seed: int


def grid_of(variants: Sequence[Variant]) -> list[Proposal]:
    """List every configuration of variants whose domains are all `Choices`."""
    return [
        Proposal(0, variant.name, variant.family.name, configuration, 0)
        for variant in variants
        for configuration in variant.configurations(
            {name: domain.extremes for name, domain in variant.sampled.items()}
        )
    ]


def truth_of(objects: Sequence[str], labels: Sequence[str]) -> Indices:
    """Return the category triplets, with a pair's lower id as anchor, as in the paper's files."""
    order = sorted(range(len(objects)), key=lambda at: (len(objects[at]), objects[at]))
    return np.array(order)[category_triplets([labels[at] for at in order])]


def subsets(answers: Answers, u: int, r: float, seed: int) -> tuple[Answers, Answers]:
    """Draw training and validation answers.

    Each set gets a share `r` of the triplets, and at most `u` answers to each triplet.
    """
    random, questions = np.random.RandomState(seed), Questions.of(answers)
    order = sorting([questions.question, random.permutation(len(answers))])
    question = questions.question[order]
    kept = order[np.arange(len(order)) - np.searchsorted(question, question) < u]
    part = random.permutation(len(questions)) // max(round(r * len(questions)), 1)
    training, validation = (kept[part[questions.question[kept]] == each] for each in (0, 1))
    return answers.take(training), answers.take(validation)


def fit_grid(experiment: Experiment, u: int, r: float, repeat: int) -> list[dict[str, Any]]:
    """Fit every point of the grid, and return a row of the average worker's scores for each."""
    with threadpool_limits(1):
        return _fit_grid(experiment, u, r, repeat)


def _fit_grid(experiment: Experiment, u: int, r: float, repeat: int) -> list[dict[str, Any]]:
    seed = zlib.crc32(f"{experiment.seed} {u} {r} {repeat}".encode())
    training, validation = subsets(experiment.answers, u, r, seed)
    judges = {"val_accuracy": validation, "aggregation_accuracy": experiment.answers}
    asked = {name: Questions.of(answers) for name, answers in judges.items()}
    votes = {name: questions.votes() for name, questions in asked.items()}
    rows = []
    for point in experiment.grid:
        model, report = FAMILIES[point.family].fit_model(point.configuration, training, seed)
        row: dict[str, Any] = {"u": u, "r": r, "repeat": repeat, "variant": point.variant}
        row |= {"converged": report.converged, "seconds": report.seconds, "error": report.error}
        if model:
            for name, questions in asked.items():
                scored = questions.by_option(model.for_average_worker(questions.asked))
                row[name] = float(metrics.majority_credit(scored, votes[name]).mean())
        if model and experiment.truth is not None:
            # Of an odd-one-out model's three pairs, the first two are the anchor's.
            scored = model.for_average_worker(experiment.truth)[:, :2]
            row["category_accuracy"] = metrics.accuracy(scored)
        rows.append(row | {f"params_{key}": value for key, value in point.configuration.items()})
    return rows
