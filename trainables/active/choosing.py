"""A batch of questions, chosen by the information that their answers are expected to give."""

import numpy as np

from trainables.active.candidates import candidate_questions
from trainables.data.answers import Answers, Indices
from trainables.errors import InputError
from trainables.registry import FAMILIES

#: The share of a batch that should be random questions.
RANDOM_SHARE = 0.25


def informative_questions(
    answers: Answers, count: int, seed: int, barred: Indices | None = None
) -> Indices:
    """Return (count, 3) questions, the best first. An anchored question starts with its anchor."""
    barred = np.empty((0, 3), np.int64) if barred is None else barred
    random = np.random.default_rng(seed)
    candidates = candidate_questions(answers.query, len(answers.objects), 5 * count, barred, random)
    if not len(candidates):
        raise InputError("Every triplet of these objects is in the test split.")
    return candidates[choose_among(answers, candidates, count, seed)]


def choose_among(answers: Answers, candidates: Indices, count: int, seed: int) -> Indices:
    """Return the row numbers of `count` candidates, the best first."""
    model, report = FAMILIES["bayes"].fit_model({"steps": 250}, answers, seed)
    if model is None:
        raise InputError(f"No model could be fitted to choose the questions: {report.error}")
    logs = model.for_average_worker(candidates)
    return np.resize((np.exp(logs) * logs).sum(axis=1).argsort(kind="stable"), count)
