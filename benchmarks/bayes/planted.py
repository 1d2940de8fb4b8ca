"""Recovery of the true dimension, and coverage of the intervals, in simulated studies.

Each fit has 8,000 answers and default hyperparameters. Probabilities are checked on 1,000 other
questions. Coordinates are checked only where the dimension was found, after the true coordinates
have been rotated and scaled onto the fit. `bayes-w` models lapses, which these workers do not have,
so it misses probabilities very near 0 or 1.
"""

import multiprocessing
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.linalg import orthogonal_procrustes

from benchmarks.tables import print_table
from trainables.data.answers import PAIRS, Answers
from trainables.data.sources.simulate import Simulation, simulate
from trainables.likelihood import CrowdLikelihood
from trainables.registry import FAMILIES

STUDIES, FITTED, ASKED = 100, 8000, 1000
NEAR = 0.001
#: The method was worked out on seeds below this.
FIRST = 1000
#: The variant, and the spread of the objects' difficulty.
CASES = (("scalar", 0.5), ("weights", 0.5), ("scalar", 0.0))


def study(number: int, ability: str, difficulty: float, fitted: int = FITTED) -> Sequence[float]:
    """Return the error in dimension, and coverage of probabilities (exact, near) and points."""
    query, dim = ("anchored", "odd_one_out")[number // 6 % 2], number % 6 + 1
    given = {"query": query, "dim": dim, "difficulty_spread": difficulty, "seed": number}
    crowd = simulate(Simulation(answers=fitted + ASKED, **given))
    answers = Answers.from_table(query, crowd.rows.table)
    training, asked = answers.take(np.arange(fitted)), answers.take(np.arange(fitted, len(answers)))
    model, _ = FAMILIES["bayes"].fit_model({"ability": ability}, training, number)

    planted = CrowdLikelihood(None, crowd.embedding, crowd.ability, 1 / crowd.difficulty[:, None])
    i, j = asked.triplets.T[np.transpose(PAIRS[query])]
    truth = np.exp(planted.log_probabilities(i, j, asked.worker)).T
    low, high = model.probability_intervals(asked.triplets, asked.worker)
    held = [((low - slack <= truth) & (truth <= high + slack)).mean() for slack in (0, NEAR)]
    if model.dimensions != dim:
        return model.dimensions - dim, *held, np.nan

    # Answers fix no origin, rotation or scale, so the truth is brought onto the model's.
    points, centred = model.points[:, 0], crowd.embedding - crowd.embedding.mean(axis=0)
    rotation, size = orthogonal_procrustes(centred, points - points.mean(axis=0))
    places = centred @ rotation * size / np.square(centred).sum() + points.mean(axis=0)
    low, high = model.point_intervals()[:, :, 0]
    return 0, *held, ((low <= places) & (places <= high)).mean()


def measure() -> None:
    rows = []
    for ability, difficulty in CASES:
        with multiprocessing.get_context("spawn").Pool() as pool:
            numbers = range(FIRST, FIRST + STUDIES)
            found = pool.starmap(study, product(numbers, [ability], [difficulty]))
        errors, probabilities, nearly, places = np.transpose(found)
        rows.append(
            {
                "Variant": f"`{FAMILIES['bayes'].variant({'ability': ability})}`",
                "Objects differ in difficulty": "yes" if difficulty else "no",
                "Dimension found": str((errors == 0).sum()),
                "Too few": str((errors < 0).sum()),
                "Too many": str((errors > 0).sum()),
                "Probabilities covered": f"{probabilities.mean():.1%}",
                f"Covered to within {NEAR}": f"{nearly.mean():.1%}",
                "Coordinates covered": f"{np.nanmean(places):.1%}",
            }
        )
    print_table(rows)
