"""cblearn's TSTE on each fold: `python cblearn_fit.py SPLIT.npz RESULT.npz DIM`.

cblearn needs NumPy 1, so this runs in an environment of its own and imports nothing of ours.
"""

import sys
import time

import numpy as np
from cblearn.embedding import TSTE


def credit(model: TSTE, triplets: np.ndarray) -> np.ndarray:
    anchor, *options = model.embedding_[triplets.T]
    chosen, other = (((anchor - option) ** 2).sum(axis=1) for option in options)
    return (np.sign(other - chosen) + 1) / 2


def main(source: str, target: str, dim: str) -> None:
    split = np.load(source)
    triplets, fold = split["triplets"], split["fold"]
    seconds, credits = [], np.empty(len(fold))
    for held_out in np.unique(fold):
        training, began = triplets[fold != held_out], time.perf_counter()
        model = TSTE(int(dim), random_state=0).fit(training)
        seconds.append(time.perf_counter() - began)
        credits[fold == held_out] = credit(model, triplets[fold == held_out])
    np.savez(target, seconds=seconds, credits=credits)


if __name__ == "__main__":
    main(*sys.argv[1:])
