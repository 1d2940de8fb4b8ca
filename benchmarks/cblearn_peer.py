"""cblearn's embeddings on a given split: `python cblearn_peer.py SPLIT.npz RESULT.npz`.

cblearn needs NumPy 1, so this runs in an environment of its own and imports nothing of ours.
"""

import sys
import warnings

import numpy as np
from cblearn import embedding

# Left out: MLDS, which is for stimuli with a known order, and the neural OENN.
METHODS = ("STE", "TSTE", "CKL", "GNMDS", "SOE", "FORTE", "LORE")
DIMENSIONS = (1, 2, 3, 5, 8, 12, 16)
TEST = -1


def credit(method: str, dim: int, train: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Score each answer 1 if the chosen object is nearer the anchor, and 0.5 for a tie."""
    objects = int(max(train.max(), scored.max())) + 1
    model = getattr(embedding, method)(n_components=dim, random_state=0)
    points = model.fit(train, n_objects=objects).embedding_
    chosen, other = (((points[scored[:, 0]] - points[scored[:, k]]) ** 2).sum(1) for k in (1, 2))
    return (np.sign(other - chosen) + 1) / 2


def main(source: str, target: str) -> None:
    warnings.simplefilter("ignore")
    split = np.load(source)
    triplets, fold = split["triplets"], split["fold"]

    def validated(method: str, dim: int) -> float:
        parts = [
            credit(method, dim, triplets[(fold != part) & (fold != TEST)], triplets[fold == part])
            for part in range(fold.max() + 1)
        ]
        return float(np.nan_to_num(np.concatenate(parts)).mean())

    dims, validation, test = [], [], []
    for method in METHODS:
        scores = [validated(method, dim) for dim in DIMENSIONS]
        dims.append(DIMENSIONS[int(np.argmax(scores))])
        validation.append(max(scores))
        test.append(credit(method, dims[-1], triplets[fold != TEST], triplets[fold == TEST]))
    np.savez(target, method=METHODS, dim=dims, validation=validation, test=test)


if __name__ == "__main__":
    main(*sys.argv[1:])
