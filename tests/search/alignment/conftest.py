from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from benchmarks.alignment.crowds import Design
from trainables.data.answers import ROLES


def named_study(query="anchored", objects=16, workers=12, questions=700, repeats=2, seed=0):
    """Answers about objects whose names are in another order than their rows, and the truth."""
    random = np.random.default_rng(seed)
    table, points = Design(query, objects, workers, questions, repeats).draw(random)
    names = pd.Index([f"thing {number}" for number in random.permutation(objects)])
    answers = table.assign(**{role: names[table[role]] for role in ROLES[query]})
    return SimpleNamespace(
        answers=answers,
        numbered=table,
        names=names,
        vectors=pd.DataFrame(points, names),
        noise=pd.DataFrame(random.normal(size=(objects, 40)), names),
        distances=pd.DataFrame(cdist(points, points), names, names),
    )


@pytest.fixture(scope="session")
def study():
    return named_study()
