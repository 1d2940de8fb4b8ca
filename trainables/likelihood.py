"""The kernels of all families, and the likelihood of Crowd-(t)STE (Li, Endo and Kashima, 2021).

Worker l sees objects i and j at the squared distance

    z = (h_i . h_j) (x_i - x_j)' W_l (x_i - x_j)

and chooses a pair of a triplet with probability proportional to a kernel of z. Equation numbers are
the paper's. `xp` is the array namespace: NumPy, or one for torch where gradients are needed.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

#: A NumPy array or a torch tensor.
Array = Any


def log_kernel(distance: Array, alpha: Array | None, xp: Any = np) -> Array:
    """Return the log Student-t kernel, or without `alpha` the Gaussian (equations 13 and 14)."""
    return -distance if alpha is None else -(alpha + 1) / 2 * xp.log1p(distance / alpha)


@dataclass(frozen=True, eq=False)
class CrowdLikelihood:
    """The probability of each answer under Crowd-(t)STE. Without W and H it is plain (t)STE."""

    alpha: float | None  # None for the Gaussian kernel
    embedding: Array  # X: (objects, dim)
    ability: Array | None  # W: (workers,) or (workers, dim, dim)
    clarity: Array | None  # H, the paper's difficulty vectors; long means easy: (objects, dim)
    xp: ClassVar[Any] = np

    def log_probabilities(self, i: Array, j: Array, worker: Array) -> Array:
        """Return the log-probability that each answer's worker chooses each pair (equation 12).

        `i` and `j` are the pairs' objects. They and the result have the shape (pairs, answers).
        """
        logits = self.log_kernels(i, j, worker)
        logits -= self.xp.amax(logits, 0)
        return logits - self.xp.log(self.xp.exp(logits).sum(0))

    def log_kernels(self, i: Array, j: Array, worker: Array) -> Array:
        """Return the log kernel of z for (pairs, answers), as each answer's worker sees them."""
        take, ability = self.xp.take, self.ability
        difference = take(self.embedding, i, 0) - take(self.embedding, j, 0)
        if ability is not None and ability.ndim == 3:
            weighted = (difference.swapaxes(0, 1) @ take(ability, worker, 0)).swapaxes(0, 1)
            distance = self.xp.maximum(
                self.dot(weighted, difference), 0
            )  # Rounding can go below 0.
        else:
            distance = self.dot(difference, difference)
        if ability is not None and ability.ndim == 1:
            distance *= take(ability, worker, 0)
        if self.clarity is not None:
            distance *= self.dot(take(self.clarity, i, 0), take(self.clarity, j, 0))
        return log_kernel(distance, self.alpha, self.xp)

    def dot(self, first: Array, second: Array) -> Array:
        return self.xp.einsum("pad,pad->pa", first, second)
