"""cblearn's TSTE on each fold: `python cblearn_fit.py SPLIT.npz RESULT.npz DIM`.

cblearn needs NumPy 1, so this runs in an environment of its own and imports nothing of ours.
"""

import sys
import time

import numpy as np
from cblearn.embedding import TSTE
from cblearn_grid import credit


def main(source: str, target: str, dim: str) -> None:
    split = np.load(source)
    triplets, fold = split["triplets"], split["fold"]
    seconds, credits = [], np.empty(len(fold))
    for each in np.unique(fold):
        training, began = triplets[fold != each], time.perf_counter()
        model = TSTE(int(dim), random_state=0).fit(training)
        seconds.append(time.perf_counter() - began)
        credits[fold == each] = credit(model, triplets[fold == each])
    np.savez(target, seconds=seconds, credits=credits)


if __name__ == "__main__":
    main(*sys.argv[1:])
