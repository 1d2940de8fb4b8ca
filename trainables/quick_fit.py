"""Two models with fixed hyperparameters: a quick test for any signal, and a reference model."""

from collections.abc import Sequence

import numpy as np

from trainables.contract import Fit, Folds
from trainables.data.answers import PAIRS, Answers, Floats, Mask
from trainables.registry import FAMILIES
from trainables.settings import Configuration

_MODEL: Configuration = {
    "kernel": "student_t",
    "dim": 3,
    "alpha": 2.0,
    "lambda0": 0.3,
    "max_iterations": 60,
}
#: A Bayesian model that learns its own dimension and does not model individual workers.
_REFERENCE: Configuration = {"steps": 250}


def held_out_predictions(answers: Answers, held_out: Sequence[Mask]) -> Floats:
    """Return cross-validated log-probabilities, with the shape (answers, pairs).

    The answers of each mask are predicted by a fit to all other answers. A row is all zeros if no
    mask holds it out, or if its fit fails.
    """
    found, folds = np.zeros((len(answers), len(PAIRS[answers.query]))), Folds(answers, held_out)
    pack = [Fit(fold, fold, _MODEL, seed=0) for fold in range(len(held_out))]
    for reports in FAMILIES["crowdste"].fit(pack, folds, (), "cpu"):
        for report in reports:
            if report.log_probabilities is not None:
                found[held_out[report.fold]] = report.log_probabilities
    return found


def reference_predictions(answers: Answers, held_out: Mask, seed: int) -> Floats | None:
    """Return the reference model's held-out log-probabilities, or None if its fit fails."""
    pack, folds = [Fit(0, 0, _REFERENCE, seed)], Folds(answers, [held_out])
    return next(FAMILIES["bayes"].fit(pack, folds, (), "cpu"))[0].log_probabilities
