"""One small t-STE model, by which the reader tells whether answers hold any signal."""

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


def held_out_predictions(answers: Answers, held_out: Sequence[Mask]) -> Floats:
    """Return the (answers, pairs) log-probabilities of each mask's answers, fitted to the others.

    They are equal in the rows that no mask holds out, and where a fit fails.
    """
    found, folds = np.zeros((len(answers), len(PAIRS[answers.query]))), Folds(answers, held_out)
    pack = [Fit(fold, fold, _MODEL, seed=0) for fold in range(len(held_out))]
    for reports in FAMILIES["crowdste"].fit(pack, folds, (), "cpu"):
        for report in reports:
            if report.log_probabilities is not None:
                found[held_out[report.fold]] = report.log_probabilities
    return found
