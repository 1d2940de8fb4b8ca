"""Models that need no search: one to tell whether answers hold any signal, and a reference."""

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
#: A Bayesian model, which finds its own dimension and takes all workers to answer alike.
_REFERENCE: Configuration = {"steps": 250}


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


def reference_predictions(answers: Answers, held_out: Mask, seed: int) -> Floats | None:
    """Return the reference's log-probabilities of held-out answers, unless its fit fails."""
    pack, folds = [Fit(0, 0, _REFERENCE, seed)], Folds(answers, [held_out])
    return next(FAMILIES["bayes"].fit(pack, folds, (), "cpu"))[0].log_probabilities
