"""cblearn under GridSearchCV: `python cblearn_grid.py SPLIT.npz RESULT.npz STARTS DIM...`.

cblearn needs NumPy 1, so this runs in an environment of its own and imports nothing of ours. Its
STE and TSTE have no penalty, so the grid has STARTS random starts instead.
"""

import sys

import numpy as np
from cblearn.embedding import STE, TSTE
from sklearn.model_selection import GridSearchCV, PredefinedSplit

TEST = -1


def credit(model: STE, triplets: np.ndarray) -> np.ndarray:
    anchor, *options = model.embedding_[triplets.T]
    chosen, other = (((anchor - option) ** 2).sum(axis=1) for option in options)
    return (np.sign(other - chosen) + 1) / 2


def accuracy(model: STE, triplets: np.ndarray, _: object = None) -> float:
    return float(credit(model, triplets).mean())


def main(source: str, target: str, starts: str, *dims: str) -> None:
    split = np.load(source)
    triplets, fold = split["triplets"], split["fold"]
    searches = [
        GridSearchCV(
            method(),
            {"n_components": [*map(int, dims)], "random_state": [*range(int(starts))]},
            scoring=accuracy,
            cv=PredefinedSplit(fold[fold != TEST]),
            n_jobs=-1,
            error_score="raise",
        ).fit(triplets[fold != TEST])
        for method in (STE, TSTE)
    ]
    best = max(searches, key=lambda search: search.best_score_)
    fits = sum(len(search.cv_results_["params"]) * search.n_splits_ for search in searches)
    np.savez(target, fits=fits, test=credit(best.best_estimator_, triplets[fold == TEST]))


if __name__ == "__main__":
    main(*sys.argv[1:])
