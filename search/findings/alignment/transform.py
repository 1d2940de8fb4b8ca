"""A linear transform of unit vectors that is learnt from answers, and applied to other objects.

After a transform W, the similarity of x and y is x'My with M = W'W. A pair is chosen by a softmax
of the similarities. The fit is of M = bI + A, for which it is convex. Only A is penalised, so as in
gLocal (Muttenthaler et al., 2023) a transform that learns nothing gives the plain cosine.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.utils.extmath import randomized_svd

from trainables.data.answers import Answers, Floats, Indices, Mask
from trainables.data.pairs import pairs_of

#: The objects are divided into this many blocks, so a transform needs at least as many objects.
GROUPS = 8
FOLDS = 14
#: A acts on this many principal components of the training vectors. The others keep the weight b.
COMPONENTS = 64
#: The strengths of the penalty are tried in turn, until the log loss is clearly above the least.
_STRENGTHS = (100, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003)
_CLEARLY_WORSE = 0.001
#: Up to this many vectors, it is faster to multiply all pairs than to pick out those in use.
_MOST_FOR_ALL_PAIRS = 2500
_CHUNK_NUMBERS = 2**20


def dot_products(first: Floats, second: Floats, ends: Indices) -> Floats:
    """Return `first[i] @ second[j]` for each row (i, j) of `ends`."""
    if len(first) <= _MOST_FOR_ALL_PAIRS:
        return np.asarray((first @ second.T).take(ends[:, 0] * len(first) + ends[:, 1]))
    chunks = np.array_split(ends, 1 + len(ends) * first.shape[1] // _CHUNK_NUMBERS)
    return np.concatenate([np.vecdot(first[some[:, 0]], second[some[:, 1]]) for some in chunks])


def held_out_objects(objects: int, seed: int) -> list[Mask]:
    """Return `FOLDS` halves of the objects, such that any three objects are together in one.

    The blocks are the corners of a cube, and the halves are its planes in arithmetic modulo 2.
    """
    corners = np.array(list(product((0, 1), repeat=3)))
    side = corners[1:] @ corners[np.random.default_rng(seed).permutation(objects) % GROUPS].T % 2
    return [*(side == 0), *(side == 1)]


def held_out_similarities(
    vectors: Floats, answers: Answers, held_out: Mask, seed: int
) -> tuple[Mask, Floats]:
    """Learn a transform of unit vectors without some objects, and apply it to those objects.

    Return a mask of the answers that show no other object, and their (answers, pairs) similarities.
    These are standardised, so that those of different transforms can be pooled.
    """
    shown = held_out[answers.triplets].sum(axis=1)
    training, scored = answers.take(shown == 0), shown == 3
    if not scored.any():
        return scored, np.empty((0, 1))
    basis, shapes = _components(vectors[~held_out], seed)
    weights = np.append(np.zeros(basis.shape[1] ** 2), 1)
    if tuned := _tuned(vectors, training, seed):
        shape, strength = tuned
        weights = _Pairs.of(vectors, basis, training).fit(strength * shapes[shape], 0 * weights)
    found = _Pairs.of(vectors, basis, answers.take(scored)).similarities(_as_transform(weights))
    found = found.T.round(12)  # Standardising equal values would scale up their rounding errors.
    return scored, (found - found.mean()) / (found.std() or 1)


def _tuned(vectors: Floats, answers: Answers, seed: int) -> tuple[int, float] | None:
    """Return the shape and the strength of the penalty, or None if the answers are too few.

    They are chosen by the log loss on the answers that show a held-out quarter of the objects.
    """
    seen = np.random.default_rng(seed).permutation(np.flatnonzero(answers.per_object()))
    aside, kept = np.split(seen, [len(seen) // 4])
    validates = np.isin(answers.triplets, aside).sum(axis=1) > 0
    if validates.all() or not validates.any():
        return None
    basis, shapes = _components(vectors[kept], seed)
    training, validation = (
        _Pairs.of(vectors, basis, answers.take(rows)) for rows in (~validates, validates)
    )
    losses = {}
    for shape, penalties in enumerate(shapes):
        weights, least = np.zeros(len(penalties)), np.inf
        for strength in _STRENGTHS:
            weights = training.fit(strength * penalties, weights)
            loss = losses[shape, strength] = validation.log_loss(_as_transform(weights))
            if loss > (least := min(least, loss)) + _CLEARLY_WORSE:
                break
    return min(losses, key=losses.__getitem__)


def _components(vectors: Floats, seed: int) -> tuple[Floats, list[Floats]]:
    """Return a basis of uncentred principal components, and two shapes of the penalty in it.

    The first shape suits a network's vectors, whose large components matter most. The largest is
    mostly their mean, and counts as the next one does. The second shape treats all components
    alike, which suits columns in arbitrary units.
    """
    _, sizes, axes = randomized_svd(vectors, COMPONENTS, n_iter=2, random_state=seed)
    used = sizes >= 1e-6 * sizes[0]
    sizes, shapes = sizes[used].clip(min=1e-12) / np.sqrt(len(vectors)), []
    for prior in (sizes.clip(max=sizes[:2].min()), np.ones(len(sizes))):
        precisions = np.square(sizes / prior) * np.square(prior).sum()
        shapes.append(np.append(np.outer(precisions, precisions), 0))
    return axes[used].T, shapes


def _as_transform(weights: Floats) -> Floats:
    """Return the nearest weights whose M has no negative eigenvalue, and so is W'W for some W."""
    identity, multiple = np.eye(round(np.sqrt(len(weights) - 1))), max(weights[-1], 0)
    values, axes = np.linalg.eigh(weights[:-1].reshape(identity.shape) + weights[-1] * identity)
    return np.append(axes * values.clip(min=0) @ axes.T - multiple * identity, multiple)


@dataclass(frozen=True, eq=False)
class _Pairs:
    """The pairs that some answers choose among. Weights are the entries of A, and then b."""

    components: Floats  # (objects in the answers, components)
    ends: Indices  # (pairs, 2)
    of_answer: Indices  # (2 or 3, answers)
    cosines: Floats  # (pairs,)

    @classmethod
    def of(cls, vectors: Floats, basis: Floats, answers: Answers) -> Self:
        seen, triplets = np.unique(answers.triplets, return_inverse=True)
        ends, of_answer = pairs_of(triplets.reshape(-1, 3), answers.query, len(seen))
        vectors = vectors[seen]
        return cls(vectors @ basis, ends, of_answer, dot_products(vectors, vectors, ends))

    def similarities(self, weights: Floats) -> Floats:
        """Return the similarities with the shape (2 or 3, answers), the chosen pair's first."""
        mapped = self.components @ weights[:-1].reshape((self.components.shape[1],) * 2)
        of_pairs = weights[-1] * self.cosines + dot_products(mapped, self.components, self.ends)
        return np.asarray(of_pairs[self.of_answer])

    def log_loss(self, weights: Floats) -> float:
        return float(-log_softmax(self.similarities(weights), axis=0)[0].mean())

    def loss_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(self.similarities(weights), axis=0)
        errors, count = np.exp(log_probabilities), len(self.components)
        errors[0] -= 1
        slopes = np.bincount(self.of_answer.ravel(), errors.ravel()) / errors.shape[1]
        starts = np.searchsorted(self.ends[:, 0], np.arange(count + 1))
        links = csr_array((slopes, self.ends[:, 1], starts), shape=(count, count))
        one_way = self.components.T @ (links @ self.components)
        gradient = np.append((one_way + one_way.T) / 2, slopes @ self.cosines)
        return float(-log_probabilities[0].mean()), gradient

    def fit(self, penalties: Floats, start: Floats) -> Floats:
        """Minimise the mean log loss plus the penalised squares of the weights.

        Penalties are divided by the number of objects, which limits what carries over to new ones.
        L-BFGS works in units that even out the curvature.
        """
        penalties = penalties / len(self.components)
        variances = np.square(self.components).mean(axis=0)
        spread = self.cosines[self.of_answer].var(axis=0).mean() + 1e-18
        units = (2 * penalties + np.append(np.outer(variances, variances) / 4, spread)) ** -0.5

        def objective(scaled: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss_and_gradient(weights := scaled * units)
            return loss + penalties @ weights**2, (gradient + 2 * penalties * weights) * units

        options = {"maxiter": 50, "maxcor": 5, "ftol": 1e-5}
        found = minimize(objective, start / units, method="L-BFGS-B", jac=True, options=options)
        return np.asarray(found.x * units)
